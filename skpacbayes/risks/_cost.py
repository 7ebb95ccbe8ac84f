"""A cost matrix."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from math import inf
from numbers import Real
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from ._base import Detail, Needs, Risk, Scale
from ._targets import Outcomes, Places, distinct, plain


@dataclass(frozen=True)
class Cost(Risk):
    """The mean cost of a prediction, in your own units.

    Given to an estimator as its first risk, it also steers the model, unless ``class_weight``
    is set.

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
    _is_rate: ClassVar = False
    _meaning: ClassVar = "Per case, where {costs}."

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

    @cached_property
    def _needs(self) -> Needs:
        charges_right = any(cost and a == b for (a, b), cost in self.costs.items())
        return Needs(Detail.PREDICTIONS if charges_right else Detail.COSTS)

    @cached_property
    def _scale(self) -> Scale:
        high = float(max(self.costs.values()))
        return Scale(high=high, zero_one=all(cost in (0, high) for cost in self.costs.values()))

    def _constant_answers(self, outcomes: Outcomes, shares: NDArray) -> list[Any]:
        answers, matrix = self._table(outcomes)
        return [answers.labels[(np.bincount(outcomes.y, shares, len(matrix)) @ matrix).argmin()]]

    def _losses(self, outcomes: Outcomes) -> NDArray:
        answers, matrix = self._table(outcomes)
        first, codes = distinct(predicted := np.asarray(outcomes.predicted))
        given = predicted[first]
        columns = [answers.find(answer) for answer in given]
        if None in columns:
            answer = plain(given[columns.index(None)])
            raise ValueError(f"The model answers {answer!r}, for which Cost has no entry.")
        return matrix[outcomes.y, np.array(columns, np.intp)[codes]]

    def _error_costs(self, outcomes: Outcomes) -> NDArray | None:
        matrix = self._table(outcomes)[1]
        # What a right answer costs is no reason to avoid an error. No bound uses these then.
        costs = matrix[:, : len(matrix)].max(axis=1) - matrix.diagonal()
        return costs if costs.any() else None

    def _table(self, outcomes: Outcomes) -> tuple[Places, NDArray]:
        """Give the whole of `_listed`, for the classes that these rows hold."""
        answers, matrix = self._listed(outcomes.classes)
        # A label that the sample lacks must be listed in full, or it is probably misspelt.
        held = np.bincount(outcomes.y, minlength=len(matrix)) > 0
        for pair in np.argwhere(np.isnan(matrix) & held[:, None]):
            raise ValueError(
                f"Cost has no entry for {tuple(plain(answers.labels[k]) for k in pair)}. List "
                f"every kind of error; 0 will do. The classes are {outcomes.names}."
            )
        return answers, np.nan_to_num(matrix)

    def _listed(self, classes: NDArray) -> tuple[Places, NDArray]:
        """List the answers, classes first, and their scaled costs: a row a class, or NaN."""
        labels, pairs, costs = self._entries
        answers = Places(classes)
        places = np.array([answers.add(label) for label in labels])
        matrix = np.where(np.eye(len(answers.labels)), 0.0, np.nan)
        matrix[tuple(places[pairs].T)] = costs
        return answers, matrix[: len(classes)]

    @cached_property
    def _entries(self) -> tuple[list[Any], NDArray, NDArray]:
        """The labels, each entry's pair of positions among them, and its cost over the greatest."""
        seen: dict[Any, int] = {}
        pairs = [[seen.setdefault(label, len(seen)) for label in pair] for pair in self.costs]
        return (
            list(seen),
            np.array(pairs),
            np.array(list(self.costs.values()), float) / self._scale.high,
        )

    def _record(self) -> dict[str, Any]:
        costs = [[plain(a), plain(b), float(cost)] for (a, b), cost in self.costs.items()]
        return {"kind": self._code, "costs": costs}

    @classmethod
    def _from_settings(cls, **settings: Any) -> Risk:
        return cls({(true, predicted): cost for true, predicted, cost in settings["costs"]})
