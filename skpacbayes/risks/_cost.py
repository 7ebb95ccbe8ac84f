"""A cost matrix."""

from collections.abc import Mapping
from dataclasses import dataclass
from math import inf
from numbers import Real
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from ._base import Detail, Outcomes, Risk, plain


@dataclass(frozen=True)
class Cost(Risk):
    """The mean cost of a prediction, in your own units.

    Given to an estimator as its first risk, it also weighs the classes in training, unless
    ``class_weight`` is set.

    Parameters
    ----------
    costs : dict
        ``{(true, predicted): cost}``, for every kind of error; 0 is allowed. A right answer
        costs nothing unless it is listed.

    Examples
    --------
    >>> from skpacbayes import certify
    >>> from skpacbayes.risks import Cost
    >>> cost = Cost({("bad", "good"): 5, ("good", "bad"): 1})
    >>> y = ["good"] * 900 + ["bad"] * 100
    >>> certify(lambda X: ["good"] * len(X), range(1000), y, risk=cost).claims["cost"].estimate
    0.5
    """

    costs: Mapping[tuple[Any, Any], float]

    _code: ClassVar = "cost"

    def __post_init__(self) -> None:
        costs = self.costs
        if not isinstance(costs, Mapping) or not all(
            isinstance(pair, tuple) and len(pair) == 2 for pair in costs
        ):
            raise ValueError(f"Cost takes a dict {{(true, predicted): cost}}; got {costs!r}.")
        if not all(isinstance(c, Real) and 0 <= float(c) < inf for c in costs.values()):
            raise ValueError(f"Every cost must be a finite number of at least 0; got {costs!r}.")
        if not any(costs.values()):
            raise ValueError("At least one cost must be above 0.")
        object.__setattr__(self, "costs", dict(costs))

    def __hash__(self) -> int:
        return hash(frozenset(self.costs.items()))

    def _wording(self) -> str:
        return "mean cost"

    def _constants(self, outcomes: Outcomes, shares: NDArray) -> list[Any]:
        assert outcomes.classes is not None
        frequency = np.bincount(outcomes.y, shares, len(outcomes.classes))
        return [outcomes.classes[(frequency @ self._matrix(outcomes)).argmin()]]

    def _losses(self, outcomes: Outcomes) -> NDArray:
        answers, codes = np.unique(outcomes.predicted, return_inverse=True)
        columns = np.array([outcomes.position(answer) for answer in answers], np.intp)
        return self._matrix(outcomes)[outcomes.y, columns[codes]]

    def _error_costs(self, outcomes: Outcomes) -> NDArray:
        return self._matrix(outcomes).max(axis=1)

    def _matrix(self, outcomes: Outcomes) -> NDArray:
        assert outcomes.classes is not None
        matrix = np.where(np.eye(len(outcomes.classes)), 0.0, np.nan)
        for (true, predicted), cost in self.costs.items():
            matrix[outcomes.position(true), outcomes.position(predicted)] = cost / self._high
        for missing in np.argwhere(np.isnan(matrix)):
            pair = tuple(map(plain, outcomes.classes[missing]))
            raise ValueError(f"Cost has no entry for {pair}. List every kind of error; 0 will do.")
        return matrix

    @property
    def _high(self) -> float:
        return float(max(self.costs.values()))

    @property
    def _zero_one(self) -> bool:
        return all(cost in (0, self._high) for cost in self.costs.values())

    @property
    def _detail(self) -> Detail:
        charges_right = any(cost and a == b for (a, b), cost in self.costs.items())
        return Detail.PREDICTIONS if charges_right else Detail.COSTS

    def _record(self) -> dict[str, Any]:
        costs = [[plain(a), plain(b), float(cost)] for (a, b), cost in self.costs.items()]
        return {"kind": self._code, "costs": costs}

    @classmethod
    def _from_settings(cls, **settings: Any) -> Risk:
        return cls({(true, predicted): cost for true, predicted, cost in settings["costs"]})
