"""Trees whose leaves get rows in proportion to their sizes, more exactly than chance allows."""

from typing import Any

import numpy as np
from scipy.special import chdtr

_LEFT_OUT = np.exp(-1)  # the share of the rows that a bootstrap misses, at least


def matches_leaf_sizes(trees: list[Any], X: Any) -> bool:
    """Say whether X is mostly the training rows. New rows' counts vary at least as Poisson's do."""
    bootstrapped = len({tree.n_node_samples[0] for tree in trees}) > 1
    squares, noise, count = 0.0, 0.0, 0
    for tree in trees:
        sizes, ratio = tree.n_node_samples, X.shape[0] / tree.n_node_samples[0]
        large = (tree.children_left < 0) & (ratio * sizes >= 3)
        found, expected = (
            np.bincount(tree.apply(X), minlength=len(sizes))[large],
            ratio * sizes[large],
        )
        squares += ((found - expected) ** 2 / expected).sum()
        # A bootstrap blurs the sizes, whichever rows come.
        noise += bootstrapped * _LEFT_OUT * ratio * (1 - sizes[large] / sizes[0]).sum()
        count += large.sum()
    if (freedom := count / len(trees) - 1) < 10:
        return False
    left = max(squares - noise, 0) + 2 * noise * np.sqrt(2 / count)
    # The trees meet the same rows, so together they count as one.
    return bool(chdtr(freedom, left / len(trees)) < 1e-5)
