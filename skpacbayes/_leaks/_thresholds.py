"""Trees that split exactly halfway between two of the rows, as they do between training rows."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.special import pdtrc

_ROWS = 200_000  # passed through a tree, in all


def splits_between(trees: list[Any], X: Any) -> bool:
    """Count such splits against chance. It shows a partial overlap, but only in fine columns."""
    if sparse.issparse(X):
        return False
    grains = np.array([_grain(column) for column in X.T])
    found: dict[tuple[int, float], tuple[bool, float]] = {}  # trees may share a split
    for tree in trees[: max(_ROWS // len(X), 1)]:
        rows, nodes = tree.decision_path(X).nonzero()
        values, cuts = X[rows, np.maximum(tree.feature[nodes], 0)], tree.threshold
        below, above = np.full((2, tree.node_count), [[-np.inf], [np.inf]])
        left, right = values <= cuts[nodes], values > cuts[nodes]
        np.maximum.at(below, nodes[left], values[left].astype(float))
        np.minimum.at(above, nodes[right], values[right].astype(float))
        inner = np.flatnonzero((tree.feature >= 0) & np.isfinite(above - below))
        low, high, columns, cuts = below[inner], above[inner], tree.feature[inner], cuts[inner]
        # New rows hit the middle about once in as many tries as values fit between them.
        chances, hits = 2 * grains[columns] / (high - low), low / 2 + high / 2 == cuts
        fine = chances < 0.5
        splits = zip(columns[fine], cuts[fine], strict=True)
        found |= zip(splits, zip(hits[fine], chances[fine], strict=True), strict=True)
    count = sum(hit for hit, _ in found.values())
    expected = sum(2 * chance + 0.005 for _, chance in found.values())  # a few rows repeat
    return bool(count and pdtrc(count - 1, expected) < 1e-6)


def _grain(column: NDArray) -> float:
    """Give the step between close values, or infinity where values often repeat."""
    values = np.unique(column[np.isfinite(column)]).astype(float)
    return np.quantile(np.diff(values), 0.05) if len(values) > 0.75 * len(column) + 5 else np.inf
