"""Labels as a file leaves them: with gaps where its rows are empty, and with stray spaces."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from .._core._containers import count_rows
from ._cells import distinct_texts
from ._frames import columns_of


def filled_rows(X: Any, y: Any) -> NDArray | None:
    """Mark the rows that are not wholly empty, if any is. Refuse other rows without a label."""
    labels = np.asarray(y, dtype=object if isinstance(y, list) else None)
    if labels.shape not in ((n := count_rows(X),), (n, 1)):
        return None  # for the usual checks to refuse
    codes, names = pd.factorize(labels.ravel())
    blank = [isinstance(name, str) and not name.strip() for name in names]
    missing = np.append(blank, True).astype(bool)[codes]
    if not missing.any():
        return None
    empty = missing.copy()
    for column in columns_of(X).values():
        empty[empty] = distinct_texts(column[empty])[0] < 0
    if len(lacking := np.flatnonzero(missing & ~empty)):
        raise ValueError(
            f"y is missing (NaN or blank) in {len(lacking)} of {n} rows, first at position "
            f"{lacking[0]}. Label them, or drop them from X and y; the certificate is then about "
            "rows like those that have a label."
        )
    return ~empty


def refuse_two_spellings(y: Any) -> None:
    """Refuse labels that differ only in stray spaces."""
    labels = np.asarray(y)
    if labels.dtype.kind not in "OU" or not labels.ndim:
        return
    spellings: dict[str, str] = {}
    for name in pd.unique(labels.ravel()).tolist():
        if isinstance(name, str) and spellings.setdefault(name.strip(), name) != name:
            raise ValueError(
                f"y has the labels {spellings[name.strip()]!r} and {name!r}, which differ only in "
                "spaces. Strip them, as with y.str.strip()."
            )
