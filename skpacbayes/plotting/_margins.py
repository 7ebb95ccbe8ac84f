"""The margins of the bound rows."""

from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from .._certifiers._gaussian import GaussianCertifier, gibbs_length
from .._certifiers._margins import expected_loss
from .._core._scores import is_ordinary, leads
from .._wrapping._trained import TrainedModel
from ._axes import LEGEND, NO_GUARANTEE, PLAIN_TEXT, axes_or_new, label, make_room, small_text
from ._training import audited

_BINS = 40
_MOST_COLOURS = 10  # matplotlib's colours repeat after that


class MarginDisplay:
    """A histogram of the bound rows' margins, stacked by class. Errors lie left of zero.

    Create it with `from_estimator`.

    Parameters
    ----------
    margins : ndarray of shape (n_bound_rows,)
        The lead of each row's class over its closest rival; −∞ where φ(x) = 0.
    labels : ndarray of shape (n_bound_rows,)
        Each row's class.
    mu : float, optional
        The scale of a Gaussian posterior. With it, `margins` are divided by ‖w‖ and ‖φ(x)‖, and
        the loss Φ(−μ · margin) is drawn too. Without it, they come from ``decision_function``,
        or else from ``predict_proba``, weighed by any costs by which the model answers.
    breached : bool, default=False
        Whether the certificate has ``breaches``, which the title then says.

    Attributes
    ----------
    ax_ : matplotlib Axes
        The axes of the histogram.
    figure_ : matplotlib Figure
        Their figure.
    """

    def __init__(
        self, *, margins: NDArray, labels: NDArray, mu: float | None = None, breached: bool = False
    ) -> None:
        self.margins = margins
        self.labels = labels
        self.mu = mu
        self.breached = breached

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
        """Measure the margins of the bound rows, and draw them.

        Parameters
        ----------
        estimator : fitted estimator, Pipeline or selector
            Any certified model that has ``decision_function`` or ``predict_proba``.
        X, y : array-like
            What ``fit`` was given, in the same order.
        groups, subgroups : array-like, optional
            Likewise, if ``fit`` was given any. The histogram still counts rows.
        ax : matplotlib Axes, optional
            Where to draw. By default, in a new figure.

        Returns
        -------
        MarginDisplay
            The display, already drawn.
        """
        certificate, winner = audited(estimator, X, y, groups, subgroups)
        final, fitted, sample = winner.estimator, winner.fitted, winner.sample
        rows, mu = sample.bound, None
        places = (
            rows.index if sample.counted is None else np.flatnonzero(sample.counted)[rows.index]
        )
        if isinstance(certifier := winner.proof.certifier, GaussianCertifier):
            margins = certifier.geometry.margins
            mu = gibbs_length(vars(certificate)["terms"])
        elif hasattr(final, "decision_function"):
            scores = np.asarray(estimator.decision_function(X))[places]
            margins = leads(scores.reshape(len(rows), -1), rows.y)
        elif isinstance(fitted, TrainedModel) and fitted.costs is not None:
            scores = fitted.decision_function(rows.X, sample.classes)
            margins = leads(scores.reshape(len(rows), -1), rows.y)
        elif hasattr(final, "predict_proba"):
            # Undo the scaling that `leads` gives a difference of scores.
            margins = np.sqrt(2) * leads(np.asarray(estimator.predict_proba(X))[places], rows.y)
        else:
            raise ValueError(
                "This model has no decision_function and no predict_proba, so it has no margins."
            )
        labels, breached = sample.classes[rows.y], bool(certificate.breaches)
        return cls(margins=margins.min(axis=1), labels=labels, mu=mu, breached=breached).plot(ax)

    def plot(self, ax: Any = None) -> Self:
        """Draw the stored margins.

        Parameters
        ----------
        ax : matplotlib Axes, optional
            Where to draw. By default, in a new figure.

        Returns
        -------
        MarginDisplay
            This display.
        """
        ax = axes_or_new(ax)
        edges = _edges(self.margins)
        # Errors go left of zero even if they are ties, and infinite ones into the first bar.
        nudged = np.where(self.margins == 0, (edges[0] - edges[1]) / 2, self.margins)
        shown = np.clip(nudged, edges[0], edges[-1])
        classes = np.unique(self.labels)
        parts = [shown[self.labels == k] for k in classes]
        names = [f"class {label(k, 24 if len(classes) < 4 else 8)}" for k in classes]
        if len(parts) > _MOST_COLOURS:
            parts, names = [shown], ["all classes"]
        counts = ax.hist(parts, edges, stacked=True, label=names)[0]
        ax.axvline(0, color="black", linewidth=0.8)
        ax.locator_params(axis="x", nbins=5)
        ax.locator_params(axis="y", integer=True)
        handles, names = ax.get_legend_handles_labels()
        top = ax
        if self.mu is not None:
            top, x = ax.twinx(), np.linspace(edges[0], edges[-1], 801)
            handles += top.plot(x, expected_loss(self.mu * x[:, None], 0.0), "k--", linewidth=1)
            names.append("loss")
            top.set(ylim=(0, 1.02), ylabel="loss Φ(−μ · margin)")
            small_text(top)
        legend = top.legend(handles, names, ncols=1 + (len(names) > 4), **LEGEND)
        for text in legend.get_texts():
            text.set(**PLAIN_TEXT)
        ax.set(xlabel="margin" if self.mu is None else "normalised margin", ylabel="bound rows")
        count = f"{np.sum(self.margins <= 0)} of {len(shown)} margins are not positive"
        ax.set_title(f"{NO_GUARANTEE}\n{count}" if self.breached else count)
        small_text(ax)
        make_room(ax, legend, counts.max())
        self.ax_, self.figure_ = ax, ax.figure
        return self


def _edges(margins: NDArray) -> NDArray:
    """Give even bins with an edge at zero, so that no bar mixes errors with correct rows."""
    finite = margins[is_ordinary(margins)]
    low, high = finite.min(initial=0), finite.max(initial=0)
    width = (high - low) / _BINS or 1.0
    return width * np.arange(np.floor(low / width) - 1, np.ceil(high / width) + 2)
