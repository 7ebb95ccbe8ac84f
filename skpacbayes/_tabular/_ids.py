"""Recognise a column that only names its rows.

An id says nothing of new rows. In a file that is sorted by label it seems to say everything.
"""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

_MIN_ROWS = 20
_DISTINCT = 0.9  # of the rows, which leaves room for some that were entered twice


def are_id_numbers(values: NDArray) -> bool:
    """Say whether whole numbers run in the rows' order, or repeat less than measurements would."""
    n = len(values)
    if n < _MIN_ROWS or (values % 1).any():
        return False
    distinct = np.unique(values)
    if len(distinct) < _DISTINCT * n:
        return False
    if (values[1:] >= values[:-1]).all() or (values[1:] <= values[:-1]).all():
        return True
    # Independent draws are neighbours, one step apart, twice as often as they are equal.
    steps = np.diff(distinct)
    neighbours = (steps == steps.min()).sum()
    return bool(neighbours >= 10 + 8 * (n - len(distinct)))


def are_id_texts(texts: pd.Series, n: int) -> bool:
    """Say whether the distinct texts of `n` cells are short codes, about one for each."""
    if n < _MIN_ROWS or len(texts) < _DISTINCT * n:
        return False
    # A decimal point marks a measurement with its unit.
    numbered = texts.str.contains(r"\d") & ~texts.str.contains(r"\d\.\d")
    return bool((numbered & (texts.str.count(" ") < 2)).mean() >= _DISTINCT)
