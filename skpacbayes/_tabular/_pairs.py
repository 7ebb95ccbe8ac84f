"""Find the pairs of features whose difference is worth a feature of its own."""

import numpy as np
from numpy.typing import NDArray

from ._target import Target

_PAIR_ROWS, _MAX_PAIRS = 2000, 10
_PAIR_FEATURES = 1000  # the most that are compared, each with each
_CLOSE = 0.25  # a difference's variance over the lesser of the two features' own
_TAILS = 0.01, 0.99  # beyond which a value is cut off, so that a misprint hides no pair


def close_pairs(X: NDArray, levels: NDArray, target: Target) -> NDArray:
    """Find features that nearly agree, such as two prices, or a start and an end.

    What tells them apart is a sliver of their range. Trees split on one feature at a time and
    would need a long staircase for it, and to a kernel it is hardly a distance.
    """
    numbers = np.flatnonzero(levels == 0)[:_PAIR_FEATURES]
    if len(numbers) < 2:
        return np.empty((0, 2), int)
    rows = X[target.sample(_PAIR_ROWS)][:, numbers].astype(float)
    known = ~np.isnan(rows)
    rows[:, ~known.any(axis=0)] = 0
    low, middle, high = np.nanquantile(rows, [_TAILS[0], 0.5, _TAILS[1]], axis=0)
    rows, both = np.where(known, rows.clip(low, high) - middle, 0), known.astype(float)
    # Entry i, j is of the rows that have both features.
    counts = np.maximum(both.T @ both, 1)
    means = rows.T @ both / counts
    own = (rows**2).T @ both / counts - means**2
    apart = own + own.T - 2 * (rows.T @ rows / counts - means * means.T)
    lesser = np.minimum(own, own.T)
    ratios = np.divide(apart, lesser, np.full_like(apart, np.inf), where=lesser > 0)
    ratios[ratios < 1e-9] = np.inf  # itself, or a copy
    pairs = np.unique(np.sort(list(enumerate(ratios.argmin(axis=1)))), axis=0)
    closeness = ratios[*pairs.T]
    best = np.argsort(closeness, kind="stable")[: min((closeness < _CLOSE).sum(), _MAX_PAIRS)]
    return numbers[pairs[best]]
