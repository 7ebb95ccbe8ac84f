"""The margins of the bound rows."""

from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from .._certifiers._gaussian import GaussianCertifier, gibbs_length
from .._certifiers._margins import expected_loss
from .._core._scores import leads
from ._axes import PLAIN_TEXT, axes_or_new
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
        the loss Φ(−μ · margin) is drawn too. Without it, they come from ``decision_function``.

    Attributes
    ----------
    ax_ : matplotlib Axes
        The axes of the histogram.
    figure_ : matplotlib Figure
        Their figure.
    """

    def __init__(self, *, margins: NDArray, labels: NDArray, mu: float | None = None) -> None:
        self.margins = margins
        self.labels = labels
        self.mu = mu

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
            Any certified model that has ``decision_function``.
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
        certificate, final, sample, _, evidence = audited(estimator, X, y, groups, subgroups)
        rows, mu = sample.bound, None
        if isinstance(evidence.certifier, GaussianCertifier):
            margins, mu = evidence.certifier.geometry.margins, gibbs_length(certificate.terms)
        elif hasattr(final, "decision_function"):
            scores = np.asarray(estimator.decision_function(X))[rows.index]
            margins = leads(scores.reshape(len(rows), -1), rows.y)
        else:
            raise ValueError("This model has no decision_function, so it has no margins to show.")
        return cls(margins=margins.min(axis=1), labels=sample.classes[rows.y], mu=mu).plot(ax)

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
        parts = {f"class {k}": shown[self.labels == k] for k in np.unique(self.labels)}
        if len(parts) > _MOST_COLOURS:
            parts = {"all classes": shown}
        ax.hist(list(parts.values()), edges, stacked=True, label=list(parts))
        ax.axvline(0, color="black", linewidth=0.8)
        ax.locator_params(axis="y", integer=True)
        handles, names = ax.get_legend_handles_labels()
        top = ax
        if self.mu is not None:
            top, x = ax.twinx(), np.linspace(edges[0], edges[-1], 801)
            handles += top.plot(x, expected_loss(self.mu * x[:, None], 0.0), "k--", linewidth=1)
            names.append("loss Φ(−μ · margin)")
            top.set(ylim=(0, 1.02), ylabel="loss")
        ax.margins(y=0.3)  # room for the legend
        legend = top.legend(
            handles, names, loc="upper right", fontsize="small", ncols=1 + len(names) // 5
        )
        for text in legend.get_texts():
            text.set(**PLAIN_TEXT)
        ax.set(xlabel="margin" if self.mu is None else "normalised margin", ylabel="bound rows")
        ax.set_title(f"{np.sum(self.margins <= 0)} of {len(shown)} margins are not positive")
        self.ax_, self.figure_ = ax, ax.figure
        return self


def _edges(margins: NDArray) -> NDArray:
    """Give even bins with an edge at zero, so that no bar mixes errors with correct rows."""
    # A hold-out scores a class that it never saw at about −1e30, which would flatten the rest.
    finite = margins[np.abs(margins) < 1e20]
    low, high = finite.min(initial=0), finite.max(initial=0)
    width = (high - low) / _BINS or 1.0
    return width * np.arange(np.floor(low / width) - 1, np.ceil(high / width) + 2)
