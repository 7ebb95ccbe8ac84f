"""Take a table apart into named columns, whichever library holds it, and check its labels."""

from collections.abc import Sequence
from itertools import islice
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.utils.validation import check_array

from .._core._containers import count_rows
from ._cells import GAP_MARKS, Column, tidied
from ._readings import kind_of_quantity

Columns = dict[Any, Column]

_NESTED = (list, tuple, dict, set, np.ndarray)
_PEEK = 100  # cells, by which a column is seen to be nested
_CLASSES = 20, 100  # up to the first, any labels are classes; above the second, no amounts are
_CLASS_ROWS = 30  # that amounts must have in the mean, to be classes in between


def is_frame(X: Any) -> bool:
    """Say whether X has named columns."""
    return isinstance(X, pd.DataFrame) or nw.dependencies.is_into_dataframe(X)


def as_table(X: Any) -> Any:
    """Leave a data frame as it is, and make anything else an array of two dimensions."""
    if is_frame(X):
        if 0 in X.shape:
            raise ValueError(f"X needs a row and a column at least; got shape {X.shape}.")
        return X
    if isinstance(X, list | tuple):  # NumPy would turn numbers beside text into text
        X = np.array(X, dtype=object)
    if isinstance(X, np.ndarray) and X.ndim == 2 and X.size and X.dtype.kind != "c":
        return np.asarray(X)  # check_array would touch the warning filters
    return check_array(X, dtype=None, ensure_all_finite=False, input_name="X")


def names_of(table: Any) -> list[Any]:
    """Give a frame's own names, or an array's positions."""
    if isinstance(table, pd.DataFrame):
        return table.columns.tolist()
    return nw.from_native(table).columns if is_frame(table) else list(range(table.shape[1]))


def columns_of(X: Any) -> Columns:
    """Key the columns by their names without stray spaces, or else by their positions."""
    X = as_table(X)
    if isinstance(X, np.ndarray):
        series: Any = X.T
    elif isinstance(X, pd.DataFrame):
        series = [own for _, own in X.items()]
    else:
        series = [own.to_native() for own in nw.from_native(X, eager_only=True).iter_columns()]
    columns: Columns = {}
    spellings = set()
    for name, own in zip(names_of(X), series, strict=True):
        spelling = _spelled(name)
        key = name if isinstance(name, int | tuple) else spelling
        if spelling in spellings:
            raise ValueError(f"X has two columns named {key!r}. Rename or drop one.")
        spellings.add(spelling)
        columns[key] = Column.of(key, own)
        if columns[key].array.dtype.kind == "c":
            raise ValueError(f"Complex data not supported, as in column {key!r}.")
    return columns


def _spelled(name: Any) -> str:
    """Write a name as a file would, so that 2019 finds "2019"."""
    return tidied(str(name))


def refuse_nested(columns: Columns) -> None:
    """Refuse a column of lists or records, of which the model would see only a spelling."""
    for name, column in columns.items():
        if column.array.dtype == object:
            filled = (cell for cell in column.array if pd.isna(cell) is not True)
            are_nested = [isinstance(cell, _NESTED) for cell in islice(filled, _PEEK)]
            if 2 * sum(are_nested) > len(are_nested):
                raise ValueError(
                    f"Column {name!r} is nested: its cells are lists or records. Give each of "
                    "their fields a column, as with pandas.json_normalize, or drop it."
                )


def matched(X: Any, known: list[Any], needed: Sequence[Any], *, had_names: bool) -> Columns:
    """Key the `needed` columns of X as the `known` ones: by name if both sides have names."""
    columns = columns_of(X)
    if list(columns) == known:
        return columns
    exact = {_spelled(name): column for name, column in columns.items()}
    others = exact.keys() - set(map(_spelled, known))
    loose = {name.casefold(): column for name, column in exact.items() if name in others}
    found = {own: exact.get(_spelled(own)) or loose.get(_spelled(own).casefold()) for own in needed}
    lacking = [name for name, column in found.items() if column is None]
    # pandas numbers columns that have no names. Those count as names only if both sides agree.
    is_numbered = list(columns) == list(range(len(columns)))
    was_numbered = known == list(range(len(known)))
    is_by_position = (is_numbered and bool(others)) or (was_numbered and bool(lacking))
    if had_names and is_frame(X) and not is_by_position:
        if lacking:
            raise ValueError(f"X lacks columns that the model was trained on: {lacking}.")
        return {name: column for name, column in found.items() if column is not None}
    if len(columns) != len(known):
        raise ValueError(
            f"X has {len(columns)} features, but TabularClassifier is expecting {len(known)} "
            "features as input."
        )
    return {own: Column(own, new.array) for own, new in zip(known, columns.values(), strict=True)}


def filled_rows(X: Any, y: Any) -> NDArray | None:
    """Mark the rows that are not wholly empty, if any is. Refuse other rows without a label."""
    labels = np.asarray(y, dtype=object if isinstance(y, list) else None)
    n = count_rows(X)
    if labels.shape not in ((n,), (n, 1)):
        return None  # for the usual checks to refuse
    codes, names = pd.factorize(labels.ravel())
    blank = [isinstance(name, str) and not name.strip() for name in names]
    missing = np.append(blank, True).astype(bool)[codes]
    if not missing.any():
        return None
    empty = missing.copy()
    for name, column in columns_of(X).items():
        rest = Column(name, column.array[empty])
        empty[empty] = rest.spread([cell is None or cell in GAP_MARKS for cell in rest.cells])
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


def refuse_quantities(classes: NDArray, n: int) -> None:
    """Refuse prices, dates or free text as labels. Each would cost a set of trees and weights."""
    k = len(classes)
    if k <= _CLASSES[0] or classes.dtype.kind in "biuf":  # numbers are checked by all classifiers
        return
    kind = kind_of_quantity(Column.of("y", classes))
    if n < 1.5 * k or (kind and (k > _CLASSES[1] or n < _CLASS_ROWS * k)):
        raise ValueError(
            f"y has {k} distinct {kind or 'texts'} in {n} training rows, such as "
            f"{str(classes[k // 2])!r}, so it is no set of classes. To predict a quantity, make y "
            "numbers and use HoldoutRegressor. If these are classes, number them from 0."
        )
