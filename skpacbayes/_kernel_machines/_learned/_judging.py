"""Compare pilots on rows that neither they nor their metrics have seen."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr

from ._pilot import Fold

N_FOLDS = 3
_SHARPNESS = 4.0
_MARGIN = 1.5  # standard errors by which a choice must beat the default


class Judge:
    """Folds that keep groups whole. Labels and groups are codes that count from zero."""

    def __init__(
        self, y: NDArray, weight: NDArray, groups: NDArray, rng: np.random.Generator
    ) -> None:
        self.y, self.weight, self.groups = y, weight, groups
        part = rng.permutation(groups.max() + 1)[groups] % N_FOLDS
        seed = int(rng.integers(2**32))
        # No row is in the last part, so the last fold trains on all of them.
        *self.folds, self.whole = (
            Fold(train, y[train], weight[train], int(y.max()) + 1, seed)
            for train in (part != held_out for held_out in range(N_FOLDS + 1))
        )

    def losses(self, scores_by_fold: Sequence[NDArray]) -> NDArray:
        """Give each row's weighted error when held out, softened so that it is less noisy."""
        scores = np.empty((len(self.y), scores_by_fold[0].shape[1]))
        for fold, held_out in zip(self.folds, scores_by_fold, strict=True):
            scores[~fold.train] = held_out
        if scores.shape[1] == 1:
            scores = np.hstack([-scores, scores])
        own = np.arange(len(scores)), self.y
        margins = scores[own]
        scores[own] = -np.inf
        margins -= scores.max(axis=1)
        unit = max(float(np.median(np.abs(margins))), 1e-12) / _SHARPNESS
        return self.weight * ndtr(-margins / unit)

    def choose(self, losses: Sequence[NDArray]) -> int:
        """Give the position of the best losses, allowing for luck in favour of the first."""
        excess = [np.bincount(self.groups, loss - losses[0]) for loss in losses]
        return int(np.argmin([e.mean() + _MARGIN * e.std() / len(e) ** 0.5 for e in excess]))
