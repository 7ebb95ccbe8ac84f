"""Features without gaps or codes, for the members that take neither."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._target import Target

_MAX_CELLS = 20_000_000


def learn_dense(X: NDArray, levels: NDArray, target: Target, most: float) -> tuple[NDArray, dict]:
    """Take as many rows as fit in memory, up to `most`, and learn their `dense` form."""
    sample = target.sample(min(most, _MAX_CELLS / np.maximum(levels, 1).sum()))
    X, numbers = X[sample], np.flatnonzero(levels == 0)
    gaps = np.isnan(X[:, numbers])
    fill = np.nanmedian(np.where(gaps.all(axis=0), 0, X[:, numbers].astype(float)), axis=0)
    pairs = []
    for j in np.flatnonzero(levels):
        codes = np.unique(X[:, j]).astype(int)
        pairs += [(j, code) for code in (codes[1:] if len(codes) == 2 else codes)]
    return sample, {
        "numbers": numbers,
        "fill": fill,
        "gaps": numbers[gaps.any(axis=0)],
        "indicators": np.array(pairs, int).reshape(-1, 2),
    }


def dense(X: NDArray, form: dict[str, Any]) -> NDArray:
    """Fill each gap with the median, and give gaps and categories indicators."""
    numbers, (columns, codes) = X[:, form["numbers"]], form["indicators"].T
    filled = np.where(np.isnan(numbers), form["fill"], numbers)
    return np.hstack([filled, np.isnan(X[:, form["gaps"]]), X[:, columns] == codes], dtype=float)
