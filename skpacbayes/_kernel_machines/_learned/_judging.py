"""Compare pilots on rows that neither they nor their metrics have seen."""

from collections.abc import Callable, Iterable, Sequence
from itertools import compress, islice

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr

from ..._core._scores import leads
from ._pilot import Fold, Pilot

N_FOLDS = 3
_SHARPNESS = 4.0
_MARGIN = 1.5  # standard errors by which a choice must beat the default
_ALLOWANCE = 1.0  # standard errors by which a choice may trail, and still go on to the next fold

# Pilots of one fold, each of which may build on the one before.
Run = Callable[[Fold], Iterable[Pilot]]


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

    def choose(self, runs: Sequence[Run]) -> tuple[int, int]:
        """Give the best run and its best round. Luck is allowed for in favour of the first pilot.

        Rounds that trail after a fold are not fitted on the next, unless a later round needs them.
        """
        losses: dict[tuple[int, int], NDArray] = {}
        lengths: list[int | None] = [None] * len(runs)
        for seen, fold in enumerate(self.folds, 1):
            losses = {
                (which, step): np.append(losses.get((which, step), []), self._losses(pilot))
                for which, run in enumerate(runs)
                if lengths[which] != 0
                for step, pilot in enumerate(islice(run(fold), lengths[which]))
            }
            table = np.array(list(losses.values()))
            # The margin is the one that will be asked after the last fold.
            margin = _MARGIN * (seen / N_FOLDS) ** 0.5 * _standard_errors(table - table[0])
            merit = table.mean(axis=1) + margin
            best = int(merit.argmin())
            close = merit < merit[best] + _ALLOWANCE * _standard_errors(table - table[best])
            close[[0, best]] = True
            lengths = [0] * len(runs)
            for which, step in compress(losses, close):
                lengths[which] = step + 1
            if close.sum() == 1:
                break
        return list(losses)[best]

    def _losses(self, pilot: Pilot) -> NDArray:
        """Give each held-out group's weighted errors, softened so that they are less noisy."""
        held, scores = ~pilot.fold.train, pilot.scores
        margins = leads(scores, self.y[held]).min(axis=1)
        unit = max(float(np.median(np.abs(margins))), 1e-12) / _SHARPNESS
        groups = np.unique(self.groups[held], return_inverse=True)[1]
        return np.bincount(groups, self.weight[held] * ndtr(-margins / unit))


def _standard_errors(table: NDArray) -> NDArray:
    return table.std(axis=1) / table.shape[1] ** 0.5
