"""The error of a classifier that may abstain. Only `ThresholdClassifier` claims it."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from ._base import Detail, Outcomes, Risk
from ._error import Error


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
