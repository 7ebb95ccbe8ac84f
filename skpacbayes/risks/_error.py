"""Error rates: plain, balanced, and among the rows that were answered."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from ._base import Detail, Outcomes, Risk
from ._labels import distinct

# The plain and the balanced error rate.


@dataclass(frozen=True)
class Error(Risk):
    """The share of rows that are misclassified; ``risk="error"``, or ``"accuracy"``.

    A row with several labels, or a sequence, is misclassified if any part of it is.

    Examples
    --------
    >>> from skpacbayes import PriorSVC
    >>> from skpacbayes.risks import Error
    >>> PriorSVC(risk=Error())
    PriorSVC(risk=Error())
    """

    _code: ClassVar = "error"
    _needs_classes: ClassVar = False

    def _wording(self) -> str:
        return "error rate"

    def _constants(self, outcomes: Outcomes, shares: NDArray) -> list[Any]:
        first, codes = distinct(outcomes.y)
        return [outcomes.true[first[np.bincount(codes, shares).argmax()]]]


@dataclass(frozen=True)
class BalancedError(Risk):
    """The mean of the classes' error rates; ``risk="balanced"``, or ``"balanced_accuracy"``.

    Examples
    --------
    >>> from skpacbayes import PriorSVC
    >>> from skpacbayes.risks import BalancedError
    >>> PriorSVC(risk=BalancedError())
    PriorSVC(risk=BalancedError())
    """

    _code: ClassVar = "balanced"
    _for_groups: ClassVar = 'risk="error", or a Recall for each class'
    _assumptions: ClassVar = ("known_classes",)  # it is a mean over them

    def _wording(self) -> str:
        return "balanced error"

    def _constants(self, outcomes: Outcomes, shares: NDArray) -> list[Any]:
        return [outcomes.true[0]]

    def _parts(self, outcomes: Outcomes) -> list[NDArray]:
        assert outcomes.classes is not None
        return [outcomes.y == k for k in range(len(outcomes.classes))]

    def _steers(self, classes: NDArray) -> bool:
        return True

    def _decision_costs(self, classes: NDArray, probabilities: NDArray, shares: NDArray) -> NDArray:
        return (1 - np.eye(len(classes))) / np.maximum(shares @ probabilities, 1e-12)[:, None]


# The error of a classifier that may abstain. Only `ThresholdClassifier` claims it.


@dataclass(frozen=True)
class AnsweredError(Risk):
    """The share of wrong answers, among the rows whose answer is not `abstain`."""

    abstain: Any

    _code: ClassVar = "answered_error"
    _conditional: ClassVar = True

    def _wording(self) -> str:
        return "error rate among answered rows"

    def _constants(self, outcomes: Outcomes, shares: NDArray) -> list[Any]:
        return Error()._constants(outcomes, shares)

    def _parts(self, outcomes: Outcomes) -> list[NDArray]:
        return [np.asarray(outcomes.predicted, object) != self.abstain]

    @property
    def _detail(self) -> Detail:
        return Detail.PREDICTIONS
