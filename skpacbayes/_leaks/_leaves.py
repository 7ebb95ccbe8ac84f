"""Trees whose leaves hold the rows as only their training rows would fill them."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import pdtr

_SURE_MISSES = 25  # of the leaves, which new rows would be expected not to reach
_SURE_SHORTFALLS = 12  # of the leaves, which they would be expected not to fill


def fills_leaves(trees: list[Any], X: Any) -> bool:
    """Say whether X holds about all the training rows, which fill every leaf to its size.

    If new rows reach f₁ leaves once and f₂ twice, they are expected to miss at least f₁²/2f₂,
    whatever their distribution (Chao's bound). And their counts vary at least as Poisson's do.
    """
    spared, filled, alone = 0.0, [], []
    for tree in trees:
        reached, leaves = tree.apply(X), tree.children_left < 0
        by_node: NDArray = np.bincount(reached, minlength=tree.node_count)
        counts, sizes = by_node[leaves], tree.n_node_samples[leaves]
        once, twice, missed = ((counts == k).sum() for k in (1, 2, 0))
        spared += once * (once - 1) / (2 * twice + 2) - 4 * missed
        expected = pdtr(sizes - 1, sizes * len(reached) / sizes.sum()).sum()
        filled.append(expected - 4 * (counts < sizes).sum())
        alone.append(by_node[reached] == 1)
    # Trees that single out the same rows repeat one piece of evidence.
    novelty = np.any(alone, axis=0).sum() / max(np.sum(alone), 1)
    bootstraps = min(len({tree.n_node_samples[0] for tree in trees}), 3)  # each adds some
    return bool(spared * novelty > _SURE_MISSES or bootstraps * np.mean(filled) > _SURE_SHORTFALLS)
