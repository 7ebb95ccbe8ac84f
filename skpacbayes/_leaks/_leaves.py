"""Trees whose every leaf is reached, as it is by their training rows and by no others."""

from typing import Any

import numpy as np

_SURE_MISSES = 25  # of the leaves, which new rows would be expected not to reach


def fills_leaves(trees: list[Any], X: Any) -> bool:
    """Say whether rows reach far more leaves than new ones would.

    If new rows reach f₁ leaves once and f₂ twice, they are expected to miss at least f₁²/2f₂,
    whatever their distribution (Chao's bound).
    """
    spared, alone = 0.0, []
    for tree in trees:
        counts = np.bincount(reached := tree.apply(X))
        once, twice = (counts == 1).sum(), (counts == 2).sum()
        spared += once * (once - 1) / (2 * twice + 2) - 4 * (tree.n_leaves - (counts > 0).sum())
        alone.append(counts[reached] == 1)
    # Trees that single out the same rows repeat one piece of evidence.
    novelty = np.any(alone, axis=0).sum() / max(np.sum(alone), 1)
    return bool(spared * novelty > _SURE_MISSES)
