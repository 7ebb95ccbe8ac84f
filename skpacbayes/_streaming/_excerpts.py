"""Run the checks that compare rows with each other on an excerpt of every block."""

from collections.abc import Sequence
from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._core._arguments import Targets, make_sample
from .._core._containers import stack, take
from .._leaks import Case, run_checks
from .._leaks._interpolation import interpolated_rows
from .._leaks._neighbours import dependent_neighbours
from .._leaks._row_numbers import numbered_rows
from .._leaks._windows import sliding_windows
from ..risks._labels import distinct

_ROWS, _CELLS = 10_000, 2**18  # of all the excerpts together
_CHECKS = interpolated_rows, dependent_neighbours, sliding_windows, numbered_rows

Excerpt = tuple[Any, NDArray]


def excerpt_of(X: Any, y: NDArray, n_blocks: int) -> tuple[Excerpt, ...]:
    """Keep a table's last rows, since neighbours must stay so, and a sampler appends its rows."""
    if len(getattr(X, "shape", ())) < 2:
        return ()
    size = min(_ROWS, _CELLS // max(prod(X.shape[1:]), 1)) // n_blocks
    rows = np.arange(max(len(y) - size, 0), len(y))
    return ((take(X, rows), y[rows]),) if size else ()


def check_excerpts(
    model: Any, excerpts: Sequence[Excerpt], *, with_classes: bool
) -> list[dict[str, Any]]:
    """Check the excerpts as one table. Where the data is small, they are all of it."""
    if not excerpts:
        return []
    X = stack(*(rows for rows, _ in excerpts))
    targets = Targets(np.zeros(X.shape[0]))
    if with_classes:
        first, codes = distinct(stack(*(y for _, y in excerpts)))
        targets = Targets(codes, np.arange(len(first)))
    return run_checks(Case(model, make_sample(X, targets)), _CHECKS)
