"""Set the ladder of priors along a learnt direction, from the prior rows alone."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._certifiers._ladder import RUNGS, Ladder
from .._core._sample import SampleRows
from ._folds import expected_error
from ._priors import Prior
from ._space import Space

# A stretched prior covers a range of scales by itself, so a few typical margins are enough.
_STRETCHED_RUNGS = np.array([2.0, 16.0, 256.0])
_PROBIT_RUNGS = np.array([2.0, 8.0, 32.0, 4096.0])
_TOP_WEIGHT = 0.85  # of the greatest rung and θ, where the bound is nearly a hold-out's


class PriorRows(NamedTuple):
    """All that a ladder may depend on, besides the prior."""

    space: Space
    rows: SampleRows
    classes: NDArray
    seed: int
    expected_risk: float  # of this prior, if it has been estimated from those rows


LadderRule = Callable[[Prior, PriorRows], Ladder]


def mixture(prior: Prior, source: PriorRows) -> Ladder:
    """Mix round Gaussians at many scales."""
    return Ladder.mixture(RUNGS / prior.typical_margin)


def hold_out_mixture(prior: Prior, source: PriorRows) -> Ladder:
    """Mix the same, with the top rung tuned for a posterior that stays at the prior."""
    ladder = Ladder.mixture(RUNGS / prior.typical_margin, top=_TOP_WEIGHT)
    return replace(ladder, expected_risk=source.expected_risk, catoni_from=len(RUNGS) - 1)


@dataclass(frozen=True)
class Stretched:
    """One Gaussian that is stretched by `tau`, or a mixture of three."""

    tau: float | None

    def __call__(self, prior: Prior, source: PriorRows) -> Ladder:
        """Stretch by `tau`, or by three multiples of the prior's typical margin."""
        if self.tau is None:
            return Ladder.stretched(_STRETCHED_RUNGS / prior.typical_margin)
        return Ladder.stretched(np.array([self.tau]))


@dataclass(frozen=True, eq=False)
class CatoniMixture:
    """A few round Gaussians, with Catoni's c given or set from a cross-validated error."""

    catoni_c: float | None
    C: float
    class_weight: Any

    def __call__(self, prior: Prior, source: PriorRows) -> Ladder:
        """Scale the rungs by the prior's typical margin, and tune Catoni's inequality."""
        ladder = Ladder.mixture(_PROBIT_RUNGS / prior.typical_margin, top=_TOP_WEIGHT)
        if self.catoni_c is not None:
            return replace(ladder, catoni_c=self.catoni_c)
        if prior.given:  # nothing says what risk to expect of it, so the kl bound serves
            return ladder
        space, rows, classes, seed, _ = source
        expected = expected_error(space, rows, classes, self.class_weight, self.C, seed)
        return replace(ladder, expected_risk=expected)
