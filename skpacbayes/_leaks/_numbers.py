"""Read the numeric columns of any table, for the checks that measure how alike rows are."""

from contextlib import suppress
from typing import Any, NamedTuple

import narwhals as nw
import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from .._core._fingerprint import as_array, is_numeric

_LARGE = 1e50


class Numbers(NamedTuple):
    """Some columns of X, with the mean for what is missing or too large to square."""

    table: NDArray  # it may be X itself, so must not be changed
    columns: NDArray  # their positions in X


def numbers_of(X: Any) -> Numbers | None:
    """Read X, if it has any such columns."""
    if (found := _columns(X)) is None:
        return None
    table = found.table
    if float(table.min()) > -_LARGE and float(table.max()) < _LARGE:
        return found
    usable = np.abs(table := table.astype(float)) < _LARGE
    means = table.sum(axis=0, where=usable) / np.maximum(usable.sum(axis=0), 1)
    return found._replace(table=np.where(usable, table, means))


def _columns(X: Any) -> Numbers | None:
    """Keep the columns of numbers or dates; of a sparse matrix, those that are mostly filled."""
    if sparse.issparse(X):
        X = sparse.csr_array(X)
        filled = np.flatnonzero(2 * np.bincount(X.indices, minlength=X.shape[1]) > X.shape[0])
        return Numbers(X[:, filled].toarray(), filled) if len(filled) else None
    if hasattr(X, "columns") and hasattr(X, "iloc"):
        plain = all(isinstance(kind, np.dtype) and kind.kind in "biuf" for kind in X.dtypes)
        cells = X.to_numpy(float).T if plain else [column for _, column in X.items()]
    elif hasattr(X, "columns") and isinstance(
        frame := nw.from_native(X, pass_through=True), nw.DataFrame
    ):
        cells = [column.to_numpy() for column in frame.iter_columns()]
    else:
        cells = (table := as_array(X)).reshape(len(table), -1).T
    if isinstance(cells, np.ndarray) and is_numeric(cells):
        return Numbers(cells.T, np.arange(len(cells))) if len(cells) else None
    found = {j: values for j, column in enumerate(cells) if (values := _floats(column)) is not None}
    return Numbers(np.column_stack([*found.values()]), np.array([*found])) if found else None


def _floats(column: Any) -> NDArray | None:
    values = np.asarray(column)
    if values.dtype.kind in "mM":
        return np.where(np.isnat(values), np.nan, values.astype(np.int64))
    if values.dtype.kind in "biufO" and not isinstance(values[0], str):
        with suppress(TypeError, ValueError, OverflowError):
            return values.astype(float)
    return None


def spread(count: int, size: int) -> NDArray:
    """Pick at most `size` of `count` positions, evenly."""
    size = min(size, count)
    return np.arange(size) * count // max(size, 1)
