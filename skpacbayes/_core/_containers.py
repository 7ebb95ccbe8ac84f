"""Handle rows in any container that scikit-learn accepts, in memory or in Dask."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import narwhals as nw
import numpy as np
from numpy.typing import NDArray
from scipy import sparse

# Select rows from any container that scikit-learn accepts.


def take(X: Any, index: NDArray) -> Any:
    """Select rows by position."""
    if isinstance(X, np.ndarray) or sparse.issparse(X):
        return X[index]
    if isinstance(X, list | tuple):
        return [X[i] for i in index]
    if hasattr(X, "iloc"):  # narwhals refuses repeated column names
        return X.iloc[index]
    rows = nw.from_native(X, pass_through=True, eager_only=True, allow_series=True)
    return nw.to_native(rows[index], pass_through=True)


def stack(*parts: Any) -> Any:
    """Join containers of rows of one kind."""
    if sparse.issparse(parts[0]):
        return sparse.vstack(parts, "csr")
    if isinstance(parts[0], list | tuple):
        return [row for part in parts for row in part]
    if isinstance(nw.from_native(parts[0], pass_through=True), nw.DataFrame):
        return nw.concat(map(nw.from_native, parts)).to_native()
    return np.concatenate(parts)


def with_column_of(X: Any, other: Any, position: int) -> Any:
    """Copy X, with one column taken from as many `other` rows in the same kind of container."""
    if len(getattr(X, "shape", ())) == 1:
        return other
    if isinstance(X, list):
        return with_column_of(np.array(X, object), np.array(other, object), position).tolist()
    if hasattr(X, "iloc"):
        (X := X.copy()).isetitem(position, other.iloc[:, position].array)
    elif isinstance(frame := nw.from_native(X, pass_through=True), nw.DataFrame):
        X = frame.with_columns(nw.from_native(other)[frame.columns[position]]).to_native()
    elif sparse.issparse(X):
        (X := X.tolil())[:, [position]] = other[:, [position]]
        X = X.tocsr()
    else:
        cells = (slice(None), *np.unravel_index(position, X.shape[1:]))
        (X := X.copy())[cells] = other[cells]
    return X


def column_names(X: Any) -> list[Any] | None:
    """Give a table's names, if it has any."""
    names = getattr(X, "column_names", getattr(X, "columns", None))  # pyarrow's columns are arrays
    return None if names is None else list(names)


def count_rows(X: Any) -> int:
    """Count rows; a sparse matrix has no ``len``."""
    return X.shape[0] if hasattr(X, "shape") else len(X)


def is_lazy(X: Any) -> bool:
    """Say whether this is a Dask array or frame, without importing Dask."""
    return hasattr(X, "__dask_graph__") and hasattr(X, "npartitions")


def partitions(values: Any) -> list[Any]:
    """Give a Dask collection's blocks of whole rows, as tasks."""
    if not hasattr(values, "rechunk"):
        # Optimised one by one, a frame's X and y would each run their own copy of a merge.
        return values.to_delayed(optimize_graph=False)
    if values.npartitions > values.numblocks[0]:
        values = values.rechunk(dict.fromkeys(range(1, values.ndim), -1))
    return list(values.to_delayed().ravel())


def is_outside_memory(X: Any) -> bool:
    """Say whether rows are read only when they are asked for."""
    return is_lazy(X) or isinstance(X, np.memmap)


def indexable_rows(X: Any) -> Any:
    """Return `X` itself wherever its rows can be selected, else the nearest such container."""
    X = X.compute() if is_lazy(X) else X
    if sparse.issparse(X):
        return X.tocsr()
    return X if hasattr(X, "__getitem__") and not isinstance(X, range) else np.asarray(X)


@contextmanager
def unseen_categories() -> Iterator[None]:
    """Explain an encoder's refusal of a category that only the split has hidden from it."""
    try:
        yield
    except ValueError as error:
        if "unknown categor" not in str(error):
            raise
        raise ValueError(
            f"{error}. The pipeline's steps are fitted on prior rows alone, which lack this "
            'category. Give OneHotEncoder handle_unknown="ignore" (or OrdinalEncoder '
            'handle_unknown="use_encoded_value"), or list the categories beforehand.'
        ) from error


# Keep each row with its label, its group and its subgroup.


# Dask's tasks that collect a partition's rows in the order in which they happen to arrive.
_SHUFFLES = ("diskshuffle", "p2pshuffle", "shuffle_p2p", "hashjoinp2p", "hash-join")


def refuse_misaligned(X: Any, y: Any, **by_row: Any) -> None:
    """Refuse values that would be dealt to other rows than their own, since position counts."""
    refuse_other_shuffles(X=X, y=y, **by_row)
    # A pipeline's step may have made an array of X, and left y its index.
    owner, rows = ("X", X) if hasattr(X, "iloc") else ("y", y)
    for name, values in by_row.items():
        if hasattr(rows, "iloc") and hasattr(values, "iloc") and not is_lazy(values):
            own, index = values.index, rows.index.compute() if is_lazy(rows) else rows.index
            same_size = len(own) == len(index) and own.nlevels == index.nlevels
            if same_size and not own.equals(index) and own.isin(index).all():
                raise ValueError(
                    f"The index of {name} holds the labels of {owner}'s in another order. Pass "
                    f"{name}.loc[{owner}.index] to match them by label, or {name}.to_numpy() to "
                    "match them by position."
                )


def refuse_other_shuffles(**by_row: Any) -> None:
    """Refuse Dask collections whose rows would not come in the order of the first argument's."""
    (first, rows), *others = by_row.items()
    for name, values in ((name, values) for name, values in others if values is not None):
        is_sorted = all(is_lazy(v) and getattr(v, "known_divisions", False) for v in (rows, values))
        if not is_sorted and _shuffles(rows) != _shuffles(values):
            raise ValueError(
                f"{first} and {name} do not come from one evaluation of a merged or shuffled Dask "
                "frame, whose rows have another order each time. Pass columns of that one frame, "
                "not arrays; or call persist() on it before you take them."
            )


def _shuffles(values: Any) -> set[str]:
    keys = values.__dask_graph__() if is_lazy(values) else ()
    names = {str(key[0] if isinstance(key, tuple) else key) for key in keys}
    return {name for name in names if any(kind in name for kind in _SHUFFLES)}


def computed_together(*items: Any) -> list[Any]:
    """Load any Dask collections among these in one evaluation."""
    if not any(map(is_lazy, items)):
        return list(items)
    import dask

    def task(item: Any) -> Any:
        if hasattr(item, "rechunk"):
            return item
        join, arguments = item.__dask_postcompute__()
        return dask.delayed(join)(partitions(item), *arguments)

    loaded = iter(dask.compute(*(task(item) for item in items if is_lazy(item))))
    return [next(loaded) if is_lazy(item) else item for item in items]
