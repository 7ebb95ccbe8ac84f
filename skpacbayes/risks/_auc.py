"""The area under the ROC curve, as the mean of independent losses."""

from dataclasses import dataclass
from math import sqrt
from typing import Any, ClassVar
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from ._base import Detail, Needs, OfClass, Scale, Units
from ._targets import Outcomes, plain


@dataclass(frozen=True)
class AUC(OfClass):
    """The chance that a row of one class outscores a row of another. The bound is a floor.

    A tie counts half, as in ``roc_auc_score``. It reads the model's ``decision_function`` or
    ``predict_proba``: with two classes the first if it has both, and with more the second. The
    model must not have seen the bound rows: use `certify`, or `HoldoutClassifier`. The sample size
    is the count of the rarer side. It does not take ``groups``.

    Parameters
    ----------
    label : object
        The positive class, set against all the others. ``risk="roc_auc"`` takes the last of two.

    Examples
    --------
    >>> from sklearn.linear_model import LogisticRegression
    >>> from skpacbayes import certify
    >>> from skpacbayes.datasets import make_waveform
    >>> from skpacbayes.risks import AUC
    >>> model = LogisticRegression().fit(*make_waveform(1000, binary=True, random_state=0))
    >>> X, y = make_waveform(2000, binary=True, random_state=1)
    >>> certify(model, X, y, risk=AUC(1)).claims["auc"].bound > 0.9
    True
    """

    _code: ClassVar = "auc"
    _is_rate: ClassVar = False
    _meaning: ClassVar = (
        "The chance that a {label!r} case scores higher than a case of another class."
    )

    def _wording(self) -> str:
        return f"AUC for {plain(self.label)!r}"

    @property
    def _needs(self) -> Needs:
        return Needs(Detail.SCORES, instead_for_groups="a Recall for each class")

    @property
    def _scale(self) -> Scale:
        return Scale(side="lower")

    def _constant_answers(self, outcomes: Outcomes, shares: NDArray) -> list[Any]:
        return [outcomes.true[0]]

    def _losses(self, outcomes: Outcomes) -> NDArray:
        return np.zeros(len(outcomes))  # no row has a loss by itself; see `_units`

    def _units(self, outcomes: Outcomes, rows: NDArray, dealer: Outcomes) -> Units:
        few, own, rivals = self._sides(outcomes, rows)
        if not len(few):
            return Units(few, np.zeros(0), None)
        places = _places(own, rivals)
        seeding = places if dealer is outcomes else _places(*self._sides(dealer, rows)[1:])
        hands = _deal(len(rivals), np.sort(seeding))
        wrong = (rivals > own[hands]) + 0.5 * (rivals == own[hands])
        estimate = 1 - int(places.sum()) / (2 * len(few) * len(rivals))
        return Units(few, np.bincount(hands, wrong) / np.bincount(hands), estimate)

    def _sides(self, outcomes: Outcomes, rows: NDArray) -> tuple[NDArray, NDArray, NDArray]:
        """Give the smaller side's rows, its scores, and the other side's, which should be lower."""
        k, scores = outcomes.position(self.label), outcomes.scores
        assert scores is not None
        scores = scores if scores.ndim == 1 else scores[:, k]
        positive, negative = rows[outcomes.y[rows] == k], rows[outcomes.y[rows] != k]
        if len(positive) > len(negative):
            return negative, -scores[negative], -scores[positive]
        return positive, scores[positive], scores[negative]


def is_reversed(auc: float, n: int) -> bool:
    """Say whether an AUC is over three standard errors below ½, given the rarer side's size."""
    return 0.5 - auc > 1.3 / sqrt(n)


def _places(own: NDArray, rivals: NDArray) -> NDArray:
    """Count, for each score, twice the rivals below it, and once those that tie with it."""
    ranked = np.sort(rivals)
    return np.searchsorted(ranked, own, "left") + np.searchsorted(ranked, own, "right")


def _deal(n_rows: int, places: NDArray) -> NDArray:
    """Give each row one of some nearly equal hands, one for each of the sorted `places`.

    The seed knows nothing of the rows' order, yet differs among samples. One deal for all samples
    would be unfair to rows that come sorted by score.
    """
    seed = [n_rows, len(places), crc32(places.astype("<i8").tobytes())]
    # Verification deals again, and only RandomState promises the same stream in every release.
    return np.random.RandomState(seed).permutation(n_rows) % len(places)
