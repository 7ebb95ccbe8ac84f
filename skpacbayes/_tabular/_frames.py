"""Read a table and its labels, whichever library holds them."""

from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.utils.validation import check_array

from .._core._containers import count_rows
from ._cells import distinct_texts, tidied

# Take a table apart into named columns, whichever library holds it.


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


# Labels as a file leaves them: with gaps where its rows are empty, and with stray spaces.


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
