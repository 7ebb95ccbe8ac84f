"""What each threshold would give on the bound rows, and the one that was chosen."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from .._certifiers._threshold import ThresholdCertifier
from .._core._scores import is_ordinary
from ._axes import NO_GUARANTEE, PLAIN_TEXT, axes_or_new
from ._training import audited


class ThresholdDisplay:
    """A target's rate and its price against the threshold, as measured on the bound rows.

    The curves are estimates; only the target is guaranteed, at the chosen threshold. The gap
    between the two is what the guarantee costs. Create it with `from_estimator`.

    Parameters
    ----------
    thresholds : ndarray of shape (n_thresholds,)
        The distinct scores, in rising order.
    curves : mapping of str to ndarray of shape (n_thresholds,)
        Rates by name. The first is the one that `target` is about.
    threshold : float
        The chosen threshold; −∞ if every row has the answer.
    target : float or None
        The guaranteed rate; None if the certificate has ``breaches``.
    score_name : str, default="score"
        What the threshold cuts.

    Attributes
    ----------
    ax_ : matplotlib Axes
        The axes of the curves.
    figure_ : matplotlib Figure
        Their figure.
    """

    def __init__(
        self,
        *,
        thresholds: NDArray,
        curves: Mapping[str, NDArray],
        threshold: float,
        target: float | None,
        score_name: str = "score",
    ) -> None:
        self.thresholds = thresholds
        self.curves = curves
        self.threshold = threshold
        self.target = target
        self.score_name = score_name

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        X: Any,
        y: Any,
        *,
        groups: Any = None,
        subgroups: Any = None,
        ax: Any = None,
    ) -> Self:
        """Measure every threshold on the bound rows, and draw the rates.

        Parameters
        ----------
        estimator : fitted ThresholdClassifier
            Or a Pipeline or selector that ends in one.
        X, y : array-like
            What ``fit`` was given, in the same order.
        groups, subgroups : array-like, optional
            Likewise, if ``fit`` was given any. The curves still count all the rows alike.
        ax : matplotlib Axes, optional
            Where to draw. By default, in a new figure.

        Returns
        -------
        ThresholdDisplay
            The display, already drawn.
        """
        certificate, winner = audited(estimator, X, y, groups, subgroups)
        certifier = winner.proof.certifier
        if not isinstance(certifier, ThresholdCertifier):
            raise ValueError("This model has no threshold to show; fit a ThresholdClassifier.")
        (claim,) = vars(certificate)["claims"].values()
        rows, label = certifier.scored, claim.risk.get("label")
        thresholds, curves = _curves(rows.score, rows.above == certifier.y, certificate.risk)
        return cls(
            thresholds=thresholds,
            curves=curves,
            threshold=certifier.threshold,
            target=None if certificate.breaches else claim.bound,
            score_name="score of the best class" if label is None else f"score of class {label}",
        ).plot(ax)

    def plot(self, ax: Any = None) -> Self:
        """Draw the stored curves.

        Parameters
        ----------
        ax : matplotlib Axes, optional
            Where to draw. By default, in a new figure.

        Returns
        -------
        ThresholdDisplay
            This display.
        """
        ax = axes_or_new(ax)
        shown = is_ordinary(self.thresholds)
        style = {"drawstyle": "steps-pre", "marker": "." if shown.sum() < 30 else ""}
        lines = [
            ax.plot(self.thresholds[shown], rates[shown], label=name, **style)[0]
            for name, rates in self.curves.items()
        ]
        if self.target is not None:
            name = f"target {self.target:.6g}"
            ax.axhline(self.target, color=lines[0].get_color(), linestyle=":", label=name)
        if is_ordinary(self.threshold):
            name = f"threshold {self.threshold:.3g}"
            ax.axvline(self.threshold, color="black", linestyle="--", linewidth=1, label=name)
        # Above the axes, since the curves may run anywhere inside.
        legend = ax.legend(
            title=NO_GUARANTEE if self.target is None else None,
            loc="lower center",
            bbox_to_anchor=(0.5, 1),
            ncols=2,
            fontsize="small",
            frameon=False,
            columnspacing=1,
            handlelength=1.4,
        )
        for text in legend.get_texts():
            text.set(**PLAIN_TEXT)
        ax.set_xlabel(self.score_name, **PLAIN_TEXT)
        ax.set(ylabel="rate on the bound rows", ylim=(-0.02, 1.02))
        self.ax_, self.figure_ = ax, ax.figure
        return self


def _curves(score: NDArray, right: NDArray, risk: str) -> tuple[NDArray, dict[str, NDArray]]:
    """Measure a cut at each distinct score. `right` marks the rows that should reach it."""
    thresholds, codes = np.unique(score, return_inverse=True)
    hits, errors = (np.bincount(codes, part)[::-1].cumsum()[::-1] for part in (right, ~right))
    answered = hits + errors
    if risk == "answered_error":
        return thresholds, {"error": errors / answered, "share answered": answered / len(score)}
    recall = {"recall": hits / hits[0]}
    if risk == "precision":
        return thresholds, {"precision": hits / answered, **recall}
    return thresholds, recall | ({"specificity": 1 - errors / errors[0]} if errors[0] else {})
