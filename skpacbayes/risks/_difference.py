"""A model's figure minus a baseline's, on the same rows."""

from dataclasses import dataclass, replace
from math import nextafter, sqrt
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._base import Needs, Risk, Scale, Units
from ._regression import RMSE
from ._targets import Outcomes


@dataclass(frozen=True)
class Difference(Risk):
    """The mean of the rows' differences of loss, which run from minus the greatest loss to plus it.

    Pairing is what makes it tight: a row that both models get right, or both wrong, adds no noise.
    """

    risk: Risk

    def __post_init__(self) -> None:
        if (instead := self.risk._needs.instead_for_baseline) is not None:
            raise ValueError(f"{self._refusal} Claim {instead}.")

    @property
    def _refusal(self) -> str:
        return (
            f"The {self.risk._wording()} cannot be compared with a baseline's, since other rows "
            "count for each model."
        )

    def _wording(self) -> str:
        return f"{self.risk._wording()} minus the baseline's"

    @property
    def _needs(self) -> Needs:
        return self.risk._needs

    @property
    def _scale(self) -> Scale:
        own = self.risk._scale
        return Scale(own.low - own.high, own.high - own.low, own.side)

    def _parts(self, outcomes: Outcomes) -> list[NDArray]:
        assert outcomes.baseline is not None
        parts = self.risk._parts(outcomes)
        swapped = replace(outcomes, predicted=outcomes.baseline.predicted)
        if not np.array_equal(parts, self.risk._parts(swapped)):
            raise ValueError(self._refusal)
        return parts

    def _losses(self, outcomes: Outcomes) -> NDArray:
        return _shifted(*self._both(outcomes))

    def _units(self, outcomes: Outcomes, rows: NDArray, dealer: Outcomes) -> Units | None:
        assert outcomes.baseline is not None
        own, other = (self.risk._units(o, rows, dealer) for o in (outcomes, outcomes.baseline))
        if own is None or other is None or own.estimate is None or other.estimate is None:
            return own
        estimate = _shifted(own.estimate, other.estimate)
        return Units(own.rows, _shifted(own.losses, other.losses), float(estimate))

    def _constant_answers(self, outcomes: Outcomes, shares: NDArray) -> list[Any]:
        return []  # the mark to beat is the baseline

    def _details(self, outcomes: Outcomes, rows: NDArray) -> dict[str, Any]:
        details = self.risk._details(outcomes, rows)
        details.pop("uncapped", None)  # it is one model's figure, and the claim's is a difference
        if self.risk._units(outcomes, rows, outcomes) is None:  # else no row has a loss of its own
            own, other = (np.asarray(losses, float)[rows] for losses in self._both(outcomes))
            details |= {"worse": int(np.sum(own > other)), "better": int(np.sum(own < other))}
        return details

    def _record(self) -> dict[str, Any]:
        return self.risk._record()

    def _both(self, outcomes: Outcomes) -> tuple[NDArray, NDArray]:
        assert outcomes.baseline is not None
        return self.risk._losses(outcomes), self.risk._losses(outcomes.baseline)


class RootDifference(Difference):
    """The difference of two square roots of means, as of two RMSEs.

    With b the baseline's mean and d the mean difference, it is √(b + d) − √b. That rises with d. It
    falls with b where d is positive, and else rises. So bound d, and b from both sides.
    """

    def _parts(self, outcomes: Outcomes) -> list[NDArray]:
        return 3 * super()._parts(outcomes)

    def _losses(self, outcomes: Outcomes) -> NDArray:
        own, other = self._both(outcomes)
        return np.array([_shifted(own, other), other, 1 - other])

    @property
    def _scale(self) -> Scale:
        return super()._scale._replace(of_parts=_difference_of_roots)


def _difference_of_roots(bounds: Any) -> float:
    d, most, least = 2 * bounds[0] - 1, bounds[1], 1 - bounds[2]
    b = least if d > 0 else max(most, -d)
    # As a quotient it does not cancel, and keeps the sign of d.
    difference = d and d / (sqrt(b + d) + sqrt(b))
    return min(nextafter(_shifted(difference + 1e-15 * abs(difference), 0.0), 2), 1.0)


def _shifted(own: Any, other: Any) -> Any:
    """Move a difference of losses into [0, 1]. Equal losses give exactly a half."""
    return (np.subtract(own, other, dtype=float) + 1) / 2


def against_baseline(risk: Risk) -> Risk:
    """Give the risk that compares `risk` with a baseline's."""
    return RootDifference(risk) if isinstance(risk, RMSE) else Difference(risk)
