"""Cut data that is not in memory into blocks of rows, and run a function on each."""

from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import accumulate, pairwise
from math import isnan, prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._core._containers import count_rows, indexable_rows, is_lazy, partitions
from .._core._fingerprint import row_hashes
from .._wrapping._answers import values_of

_BLOCK_CELLS = 2**23
_BLOCK_ROWS = 2**19
_FAN_IN = 8
_SMALL_BYTES = 2**27


def is_large(X: Any) -> bool:
    """Say whether this is a memory map of several blocks."""
    return isinstance(X, np.memmap) and len(X) > 2 * _block_rows(X)


def hashes_of(X: Any) -> NDArray:
    """Hash all the rows, of a Dask collection a partition at a time."""
    if not is_lazy(X):
        return row_hashes(indexable_rows(X))
    return Blocks(X, X, None).reduce(_block_hashes, np.concatenate)


def _block_hashes(X: Any, *others: Any) -> NDArray:
    return row_hashes(X) if count_rows(X) else np.zeros(0, np.uint64)


class Blocks:
    """X, y and the subgroups, cut at the same rows."""

    def __init__(self, X: Any, y: Any, subgroups: Any) -> None:
        if y is None:
            raise ValueError("This requires y to be passed, but the target y is None.")
        self.lazy = is_lazy(X)
        self.X = X if self.lazy else indexable_rows(X)
        first = partitions(X) if self.lazy else _slices(self.X, self.sizes)
        others = self._cut(y, "y", len(first)), self._cut(subgroups, "subgroups", len(first))
        self.parts = list(zip(first, *others, strict=True))

    @cached_property
    def sizes(self) -> Sequence[int]:
        """The rows in each block. For a Dask frame, this takes a pass over the data."""
        if not self.lazy:
            n, step = count_rows(self.X), _block_rows(self.X)
            return [min(step, n - start) for start in range(0, n, step)]
        import dask

        return _known_sizes(self.X) or dask.compute(
            *map(dask.delayed(count_rows), partitions(self.X))
        )

    def reduce(self, function: Callable, merge: Callable, *each: Sequence[Any]) -> Any:
        """Merge, in order, what `function` gives for each block and its entries of `each`."""
        calls = [(*part, *own) for part, *own in zip(self.parts, *each, strict=True)]
        if not self.lazy:
            total: list[Any] = []
            for call in calls:
                total = [merge([*total, _on_block(function, *call)])]
            return total[0]
        import dask

        # As a task of its own, the model is sent once, and Dask does not look into it.
        shared = dask.delayed(function, traverse=False)
        level = [dask.delayed(_on_block)(shared, *call) for call in calls]
        while len(level) > 1:
            level = [
                dask.delayed(merge)(level[i : i + _FAN_IN]) for i in range(0, len(level), _FAN_IN)
            ]
        return level[0].compute()

    def whole_if_small(self, n_rows: int) -> Any:
        """Load Dask data of about two blocks or less. Give None for any other."""
        if not self.lazy or n_rows > 2 * _block_rows(self.X):
            return None
        from dask.sizeof import sizeof

        small = self.reduce(lambda X, *_: sizeof(X), sum) <= _SMALL_BYTES  # a cell may be a book
        return indexable_rows(self.X) if small else None

    def _cut(self, values: Any, name: str, n_blocks: int) -> Sequence[Any]:
        if values is None:
            return [None] * n_blocks
        if self.lazy and is_lazy(values):
            own, wanted = _known_sizes(values), _known_sizes(self.X)
            if len(parts := partitions(values)) == n_blocks and not (
                own and wanted and own != wanted
            ):
                return parts
            array = (
                values.copy() if hasattr(values, "rechunk") else values.map_partitions(np.asarray)
            )
            values = array.compute_chunk_sizes()
        else:
            values = values_of(values)
        if len(values) != (n := sum(self.sizes)):
            raise ValueError(f"{name} must have one entry for each of {n} rows; got {len(values)}.")
        if is_lazy(values):
            return partitions(values.rechunk({0: tuple(self.sizes)}))
        return _slices(values, self.sizes)


def _on_block(function: Callable, X: Any, y: Any, subgroups: Any, *rest: Any) -> Any:
    for name, values in {"y": y, "subgroups": subgroups}.items():
        if values is None:
            continue
        # After a shuffle, two computations of one partition may order its rows differently.
        labelled = hasattr(X, "iloc") and hasattr(values, "iloc")
        if count_rows(values) != count_rows(X) or (labelled and not X.index.equals(values.index)):
            raise ValueError(
                f"A partition of {name} has other rows than that of X. Take both from one frame, "
                "and persist it or write it to disk first if it has been shuffled."
            )
    return function(indexable_rows(X), y, subgroups, *rest)


def _block_rows(X: Any) -> int:
    return min(max(_BLOCK_CELLS // max(prod(getattr(X, "shape", ())[1:]), 1), 1), _BLOCK_ROWS)


def _slices(values: Any, sizes: Sequence[int]) -> list[Any]:
    values = np.asarray(values) if isinstance(values, np.memmap) else values  # still only a view
    return [values[start:stop] for start, stop in pairwise(accumulate(sizes, initial=0))]


def _known_sizes(values: Any) -> Sequence[int] | None:
    known = hasattr(values, "rechunk") and not any(map(isnan, values.chunks[0]))
    return values.chunks[0] if known else None
