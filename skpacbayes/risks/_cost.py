"""A cost matrix."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import product
from math import inf
from numbers import Real
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from ._base import Detail, Outcomes, Risk
from ._labels import find, plain


@dataclass(frozen=True)
class Cost(Risk):
    """The mean cost of a prediction, in your own units.

    Given to an estimator as its first risk, it also weighs the classes in training, unless
    ``class_weight`` is set.

    Parameters
    ----------
    costs : dict
        ``{(true, predicted): cost}``, for every kind of error; 0 is allowed. A right answer
        costs nothing unless it is listed. An answer that is never the truth, such as "refer",
        needs a cost for each class.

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
            raise ValueError(
                f"Every cost must be a finite number of at least 0; got {costs!r}. For gains, add "
                "one constant to every entry, the right answers too."
            )
        if not any(costs.values()):
            raise ValueError("At least one cost must be above 0.")
        object.__setattr__(self, "costs", dict(costs))

    def __hash__(self) -> int:
        return hash(frozenset(self.costs.items()))

    # skops takes no tuple as a key.
    def __getstate__(self) -> dict[str, Any]:
        return {"entries": [(*pair, cost) for pair, cost in self.costs.items()]}

    def __setstate__(self, state: Mapping[str, Any]) -> None:
        vars(self)["costs"] = {(true, answer): cost for true, answer, cost in state["entries"]}

    def _wording(self) -> str:
        return "mean cost"

    def _constants(self, outcomes: Outcomes, shares: NDArray) -> list[Any]:
        answers, matrix = self._table(outcomes)
        return [answers[(np.bincount(outcomes.y, shares, len(matrix)) @ matrix).argmin()]]

    def _losses(self, outcomes: Outcomes) -> NDArray:
        answers, matrix = self._table(outcomes)
        given, codes = np.unique(outcomes.predicted, return_inverse=True)
        columns = [find(answer, answers) for answer in given]
        if None in columns:
            answer = plain(given[columns.index(None)])
            raise ValueError(f"The model answers {answer!r}, for which Cost has no entry.")
        return matrix[outcomes.y, np.array(columns, np.intp)[codes]]

    def _error_costs(self, outcomes: Outcomes) -> NDArray | None:
        matrix = self._table(outcomes)[1]
        # What a right answer costs is no reason to avoid an error. No bound uses these then.
        costs = matrix[:, : len(matrix)].max(axis=1) - matrix.diagonal()
        return costs if costs.any() else None

    def _class_weights(self, classes: NDArray) -> NDArray | None:
        # From the table alone: which classes the sample holds may rest on one bound row.
        truths = list(dict.fromkeys(true for true, _ in self.costs))
        worst = [max(self.costs.get((a, b), 0) for b in truths) for a in truths]
        costs = np.subtract(worst, [self.costs.get((a, a), 0) for a in truths]) / self._high
        if not costs.any():
            return None
        # A class that costs nothing is still needed to place the boundary.
        weights = np.maximum(costs, 1e-3) / costs.mean()
        places = [find(true, classes) for true in truths]
        by_place = dict(zip(places, weights, strict=True))
        return np.array([by_place.get(k, 1.0) for k in range(len(classes))])

    def _table(self, outcomes: Outcomes) -> tuple[list[Any], NDArray]:
        """List the answers, classes first, and their costs over `_high` with a row a class."""
        assert outcomes.classes is not None
        answers, n_classes = list(outcomes.classes), len(outcomes.classes)
        for label in (label for pair in self.costs for label in pair):
            answers += [label] if find(label, answers) is None else []
        listed = {(find(a, answers), find(b, answers)): c for (a, b), c in self.costs.items()}
        # A label that the sample lacks must be listed in full, or it is probably misspelt.
        truths = np.flatnonzero(np.bincount(outcomes.y))
        for pair in product(truths, range(len(answers))):
            if pair[0] != pair[1] and pair not in listed:
                raise ValueError(
                    f"Cost has no entry for {tuple(plain(answers[k]) for k in pair)}. List every "
                    f"kind of error; 0 will do. The classes are {outcomes.names}."
                )
        matrix = np.zeros((len(answers), len(answers)))
        for entry, cost in listed.items():
            matrix[entry] = cost / self._high
        return answers, matrix[:n_classes]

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
