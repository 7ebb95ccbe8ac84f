"""The F1 score, as a rising function of one conditional mean."""

from dataclasses import dataclass
from math import nextafter
from typing import Any, ClassVar

from numpy.typing import NDArray

from ._base import Detail, Needs, OfClass, Scale
from ._targets import Outcomes, plain


@dataclass(frozen=True)
class F1(OfClass):
    """The F1 score of one class, as ``f1_score`` computes it. The bound is a floor.

    It needs a model that has not seen the bound rows: `certify`, or `HoldoutClassifier`. The rows
    that count are those that have the label or are given it. It does not take ``groups``.

    Parameters
    ----------
    label : object
        The positive class. ``risk="f1"`` takes the label 1, or True.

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
    _is_rate: ClassVar = False
    _meaning: ClassVar = "Near 1 if the model finds most {label!r} cases, with few false alarms."

    def _wording(self) -> str:
        return f"F1 score for {plain(self.label)!r}"

    @property
    def _needs(self) -> Needs:
        return Needs(
            Detail.PREDICTIONS,
            instead_for_groups="a Recall and a Precision",
            instead_for_baseline="a Recall for each class, or a Cost of both kinds of error",
        )

    @property
    def _scale(self) -> Scale:
        return Scale(side="lower", zero_one=True, of_mean=_shortfall)

    def _constant_answers(self, outcomes: Outcomes, shares: NDArray) -> list[Any]:
        return [outcomes.classes[outcomes.position(self.label)]]

    def _parts(self, outcomes: Outcomes) -> list[NDArray]:
        k = outcomes.position(self.label)
        return [(outcomes.y == k) | (outcomes.predicted == outcomes.classes[k])]


def _shortfall(mean: float) -> float:
    """Give 1 − F1, from the share of wrong answers among the rows that count."""
    # Two operations round, so it moves up by two steps.
    return mean and min(nextafter(nextafter(mean / (2 - mean), 2), 2), 1.0)
