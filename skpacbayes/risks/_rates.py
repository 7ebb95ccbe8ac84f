"""Recall and precision: the share of right answers among the rows that meet a condition."""

from dataclasses import dataclass
from typing import Any, ClassVar

from numpy.typing import NDArray

from ._base import Detail, Needs, OfClass
from ._targets import Outcomes, plain


@dataclass(frozen=True)
class Recall(OfClass):
    """The share of one class's rows that are recognised: its sensitivity. The bound is a floor.

    Always answering that class has a recall of 1, so certify it beside a second risk, such as
    the other class's recall (the specificity).

    Parameters
    ----------
    label : object
        The class. ``risk="recall"`` takes the label 1, or True.

    Examples
    --------
    >>> from skpacbayes import certify
    >>> from skpacbayes.risks import Recall
    >>> y = ["sick"] * 100 + ["well"] * 900
    >>> claim = certify(lambda X: X, y, y, risk=Recall("sick")).claims["recall"]
    >>> claim.side, round(claim.bound, 4), claim.n
    ('lower', 0.9705, 100)
    """

    _code: ClassVar = "recall"
    _meaning: ClassVar = "Of the cases that really are {label!r}, the share that the model finds."

    def _wording(self) -> str:
        return f"recall of {plain(self.label)!r}"

    @property
    def _needs(self) -> Needs:
        return Needs(Detail.ERRORS)

    def _constant_answers(self, outcomes: Outcomes, shares: NDArray) -> list[Any]:
        return []  # a perfect recall is to be had for nothing, so it is no mark to beat

    def _parts(self, outcomes: Outcomes) -> list[NDArray]:
        return [outcomes.y == outcomes.position(self.label)]


@dataclass(frozen=True)
class Precision(OfClass):
    """The share of the answers `label` that are right. The bound is a floor.

    It needs a model that has not seen the bound rows: `certify`, or `HoldoutClassifier`.

    Parameters
    ----------
    label : object
        The class. ``risk="precision"`` takes the label 1, or True.

    Examples
    --------
    >>> from skpacbayes import certify
    >>> from skpacbayes.risks import Precision
    >>> y = ["sick"] * 100 + ["well"] * 900
    >>> certify(lambda X: X, y, y, risk=Precision("sick")).claims["precision"].n
    100
    """

    _code: ClassVar = "precision"
    _meaning: ClassVar = "Of the cases that the model calls {label!r}, the share that really are."

    def _wording(self) -> str:
        return f"precision for {plain(self.label)!r}"

    @property
    def _needs(self) -> Needs:
        return Needs(
            Detail.PREDICTIONS,
            instead_for_baseline="a Recall for each class, or a Cost of both kinds of error",
        )

    def _constant_answers(self, outcomes: Outcomes, shares: NDArray) -> list[Any]:
        return [outcomes.classes[outcomes.position(self.label)]]

    def _parts(self, outcomes: Outcomes) -> list[NDArray]:
        return [outcomes.predicted == outcomes.classes[outcomes.position(self.label)]]
