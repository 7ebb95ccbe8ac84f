"""The F1 score, as a rising function of one conditional mean."""

from dataclasses import dataclass
from math import nextafter
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from ._base import Detail, OfClass, Outcomes
from ._labels import find, plain

_OTHER_ERRORS = 1e-3  # F1 ignores them; a small price picks the likeliest of the other classes


@dataclass(frozen=True)
class F1(OfClass):
    """The F1 score of one class, as ``f1_score`` computes it. The bound is a floor.

    It needs a model that has not seen the bound rows: `certify`, or `HoldoutClassifier`. The rows
    that count are those that have the label or are given it. It does not take ``groups``.

    Parameters
    ----------
    label : object
        The positive class. ``risk="f1"`` takes the last of two.

    Examples
    --------
    >>> from skpacbayes import certify
    >>> from skpacbayes.risks import F1
    >>> y = ["sick"] * 100 + ["well"] * 900
    >>> claim = certify(lambda X: X, y, y, risk=F1("sick")).claims["f1"]
    >>> round(claim.bound, 3)
    0.985
    """

    _code: ClassVar = "f1"
    _for_groups: ClassVar = "a Recall and a Precision"

    def _wording(self) -> str:
        return f"F1 score for {plain(self.label)!r}"

    def _constants(self, outcomes: Outcomes, shares: NDArray) -> list[Any]:
        assert outcomes.classes is not None
        return [outcomes.classes[outcomes.position(self.label)]]

    def _parts(self, outcomes: Outcomes) -> list[NDArray]:
        assert outcomes.classes is not None
        k = outcomes.position(self.label)
        return [(outcomes.y == k) | (outcomes.predicted == outcomes.classes[k])]

    def _of_mean(self, mean: float) -> float:
        # 1 − F1, from 1 − J. Two operations round, so it moves up by two steps.
        return mean and min(nextafter(nextafter(mean / (2 - mean), 2), 2), 1.0)

    def _steers(self, classes: NDArray) -> bool:
        return find(self.label, classes) is not None

    def _decision_costs(self, classes: NDArray, probabilities: NDArray, shares: NDArray) -> NDArray:
        # The best F1 comes from answering wherever the probability is above half of that F1.
        k = find(self.label, classes)
        order = np.argsort(-probabilities[:, k])
        hits = np.cumsum((shares * probabilities[:, k])[order])
        cut = (hits / np.maximum(np.cumsum(shares[order]) + hits[-1], 1e-300)).max()
        errors = 1 - np.eye(len(classes))
        costs = _OTHER_ERRORS * errors
        costs[:, k] += cut * errors[:, k]
        costs[k] += (1 - cut) * errors[k]
        return costs

    @property
    def _detail(self) -> Detail:
        return Detail.PREDICTIONS
