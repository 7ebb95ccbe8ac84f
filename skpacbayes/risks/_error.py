"""Error rates: plain, balanced, and among the rows that were answered."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from ._base import Detail, Needs, Risk, Scale
from ._targets import Outcomes, distinct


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
    _meaning: ClassVar = "The share of answers that are wrong."

    def _wording(self) -> str:
        return "error rate"

    @property
    def _needs(self) -> Needs:
        return Needs(Detail.ERRORS, classes=False)

    @property
    def _scale(self) -> Scale:
        return Scale(zero_one=True)

    def _constant_answers(self, outcomes: Outcomes, shares: NDArray) -> list[Any]:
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
    _meaning: ClassVar = "The share of wrong answers within each class, averaged over the classes."

    def _wording(self) -> str:
        return "balanced error"

    @property
    def _needs(self) -> Needs:
        return Needs(
            Detail.ERRORS,
            instead_for_groups='risk="error", or a Recall for each class',
            assumptions=("known_classes",),  # it is a mean over them
        )

    @property
    def _scale(self) -> Scale:
        return Scale(zero_one=True)

    def _constant_answers(self, outcomes: Outcomes, shares: NDArray) -> list[Any]:
        return [outcomes.true[0]]

    def _parts(self, outcomes: Outcomes) -> list[NDArray]:
        return [outcomes.y == k for k in range(len(outcomes.classes))]


@dataclass(frozen=True)
class AnsweredError(Risk):
    """The share of wrong answers, among the rows whose answer is not `abstain`.

    Only `ThresholdClassifier` claims it.
    """

    abstain: Any

    _code: ClassVar = "answered_error"
    _meaning: ClassVar = "The share of answers that are wrong, where the model does not abstain."

    def _wording(self) -> str:
        return "error rate among answered rows"

    @property
    def _needs(self) -> Needs:
        return Needs(Detail.PREDICTIONS, instead_for_baseline='"error"')

    @property
    def _scale(self) -> Scale:
        return Scale(zero_one=True)

    def _constant_answers(self, outcomes: Outcomes, shares: NDArray) -> list[Any]:
        return Error()._constant_answers(outcomes, shares)

    def _parts(self, outcomes: Outcomes) -> list[NDArray]:
        return [np.asarray(outcomes.predicted, object) != self.abstain]
