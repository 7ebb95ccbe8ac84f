"""Take a table apart into named columns, whichever library holds it."""

from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
from sklearn.utils.validation import check_array

from ._cells import tidied

Columns = dict[Any, pd.Series]


def as_table(X: Any) -> Any:
    """Leave a data frame as it is, and make anything else an array of two dimensions."""
    if nw.dependencies.is_into_dataframe(X):
        if 0 in X.shape:
            raise ValueError(f"X needs a row and a column at least; got shape {X.shape}.")
        return X
    if isinstance(X, list | tuple):  # NumPy would turn numbers beside text into text
        X = np.array(X, dtype=object)
    return check_array(X, dtype=None, ensure_all_finite=False, input_name="X")


def columns_of(X: Any) -> Columns:
    """Key the columns by their names without stray spaces, or else by their positions."""
    X = as_table(X)
    if isinstance(X, np.ndarray | pd.DataFrame):
        named = list(pd.DataFrame(X, copy=False).reset_index(drop=True).items())
    else:
        frame = nw.from_native(X, eager_only=True)
        named = [(column.name, pd.Series(column.to_numpy())) for column in frame.iter_columns()]
    has_names = any(isinstance(name, str) for name, _ in named)
    columns: Columns = {}
    for position, (name, column) in enumerate(named):
        key = tidied(str(name)) if has_names else position
        if key in columns:
            raise ValueError(f"X has two columns named {key!r}. Rename or drop one.")
        if column.dtype.kind == "c":
            raise ValueError(f"Complex data not supported, as in column {key!r}.")
        columns[key] = column.infer_objects().rename(key)
    return columns


def matched(columns: Columns, known: list[Any], needed: list[Any]) -> Columns:
    """Key new columns as the `known` ones: by name if both have names, else by position."""
    if isinstance(known[0], str) and isinstance(next(iter(columns)), str):
        if lacking := [name for name in dict.fromkeys(needed) if name not in columns]:
            raise ValueError(f"X lacks columns that the model was trained on: {lacking}.")
        return columns
    if len(columns) != len(known):
        raise ValueError(
            f"X has {len(columns)} features, but TabularClassifier is expecting {len(known)} "
            "features as input."
        )
    return dict(zip(known, columns.values(), strict=True))
