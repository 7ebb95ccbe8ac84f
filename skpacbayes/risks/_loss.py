"""The user's own bounded loss."""

from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass
from math import inf
from numbers import Real
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from ._base import Detail, Needs, Risk, Scale
from ._targets import Outcomes, distinct, is_structured

_CONSTANTS = 33  # answers to try in the search for the best constant one


@dataclass(frozen=True)
class Loss(Risk):
    """The mean of your own loss, for a classifier, a regressor or a multilabel model.

    It needs a model that has not seen the bound rows: `certify`, or `HoldoutClassifier`.

    Parameters
    ----------
    function : callable
        ``function(y_true, y_predicted)`` takes two arrays and gives one loss for each row, from
        that row alone.
    high : float, default=1.0
        The greatest loss that any row could have, chosen before you see the data. A loss outside
        [0, `high`] raises an error; it is never clipped.

    Examples
    --------
    >>> import numpy as np
    >>> from skpacbayes import certify
    >>> from skpacbayes.risks import Loss
    >>> capped = Loss(lambda y, guess: np.minimum(np.abs(y - guess), 10), high=10)
    >>> X = np.arange(500.0)
    >>> round(certify(lambda X: X + 2, X, X, risk=capped).risk_bound, 2)
    2.05
    """

    function: Callable[[Any, Any], Any]
    high: float = 1.0

    _code: ClassVar = "loss"
    _is_rate: ClassVar = False
    _meaning: ClassVar = "The mean of the function {function}, from 0 to {high:.15g}."

    def __post_init__(self) -> None:
        if not callable(self.function):
            raise ValueError(f"Loss takes a function(y_true, y_predicted); got {self.function!r}.")
        if not (isinstance(self.high, Real) and 0 < self.high < inf):
            raise ValueError(f"high must be a positive finite number; got {self.high!r}.")

    def __deepcopy__(self, memo: Any) -> Self:
        return self  # a copy of a partial, as clone would make, would not compare equal

    def _wording(self) -> str:
        return "mean loss"

    @property
    def _needs(self) -> Needs:
        return Needs(Detail.PREDICTIONS, classes=False)

    @property
    def _scale(self) -> Scale:
        return Scale(high=float(self.high))

    def _constant_answers(self, outcomes: Outcomes, shares: NDArray) -> list[Any]:
        # The model's own answers are sure to be of a form that the function takes.
        if is_structured(outcomes.predicted):
            return []  # one sequence cannot answer rows of every length
        answers, true = np.asarray(outcomes.predicted), np.asarray(outcomes.true)
        kinds = answers[distinct(answers)[0]]
        spread = np.linspace(0, len(kinds) - 1, min(len(kinds), _CONSTANTS)).astype(int)
        tried = list(kinds[spread])
        if answers.ndim > 1 and answers.dtype != object:
            tried.append(np.sort(answers, axis=0)[len(answers) // 2])
        # A regressor's answers may all lie to one side of the targets.
        continuous = answers.dtype.kind == "f" and len(kinds) > _CONSTANTS
        if continuous and true.dtype.kind in "biuf" and true.shape[1:] == answers.shape[1:]:
            tried.append(np.average(true, axis=0, weights=shares))
        return tried

    def _losses(self, outcomes: Outcomes) -> NDArray:
        true, predicted = outcomes.true, outcomes.predicted
        losses = self._call(true, predicted)
        for row in {0, len(losses) // 2, int(losses.argmax())}:
            alone = self._call(true[row : row + 1], predicted[row : row + 1])
            if abs(alone[0] - losses[row]) > 1e-6 * self.high:
                raise ValueError(
                    "The loss function gives a row another loss alone than in a batch. It must "
                    "not use statistics of the other rows, such as their mean or their range."
                )
        return losses / self.high

    def _details(self, outcomes: Outcomes, rows: NDArray) -> dict[str, Any]:
        losses = self._call(outcomes.true[rows], outcomes.predicted[rows])
        return {"at_cap": int(np.sum(losses == self.high))}

    def _call(self, true: Any, predicted: Any) -> NDArray:
        # Copies, since the function may work in place.
        losses = np.asarray(self.function(deepcopy(true), deepcopy(predicted)), dtype=np.float64)
        if losses.shape != (len(true),):
            raise ValueError(
                f"The loss function must give one loss for each row, shape ({len(true)},); got "
                f"{losses.shape}. A metric that averages over the rows will not do."
            )
        for row in np.flatnonzero(~((losses >= 0) & (losses <= self.high))):
            raise ValueError(
                f"The loss function gave {losses[row]}, outside [0, high={self.high}], for the "
                f"target {true[row]} and the answer {predicted[row]}. Cap the loss inside the "
                "function, or state a high that no target and no answer could ever pass."
            )
        return losses

    def _record(self) -> dict[str, Any]:
        function = getattr(self.function, "func", self.function)  # of a partial
        name = getattr(function, "__name__", type(function).__name__)
        return {"kind": self._code, "function": name, "high": float(self.high)}

    @classmethod
    def _from_settings(cls, **settings: Any) -> Risk:
        raise ValueError("A certificate cannot hold a Loss's function, so pass the same risk=.")
