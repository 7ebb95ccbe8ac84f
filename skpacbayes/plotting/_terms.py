"""The Gibbs bound against the posterior's scale μ, split into its terms."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from .._certifiers._gaussian import GaussianCertifier, gibbs_length
from .._core._scope import Scope
from .._reporting._figures import round_up
from ._axes import axes_or_new
from ._training import audited

_POINTS = 120


class BoundTermsDisplay:
    """``gibbs_bound`` against the length μ of the posterior's mean, as a stack of its terms.

    A greater μ lowers the empirical loss and raises the KL. The inequality is not a sum, so the
    terms are added in a fixed order, and each band is what the bound gains at that step.
    Create it with `from_estimator`.

    Parameters
    ----------
    mu : ndarray of shape (n_points,)
        Rising values of μ.
    empirical_loss : ndarray of shape (n_points,)
        The risk of the randomised classifier on the bound rows.
    without_kl : ndarray of shape (n_points,)
        What the bound would be if the KL were zero: it adds δ and every choice that is paid for.
    bound : ndarray of shape (n_points,)
        The bound.
    best : int
        The position of the certificate's own μ.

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
        mu: NDArray,
        empirical_loss: NDArray,
        without_kl: NDArray,
        bound: NDArray,
        best: int,
    ) -> None:
        self.mu = mu
        self.empirical_loss = empirical_loss
        self.without_kl = without_kl
        self.bound = bound
        self.best = best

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
        """Recompute the bound along μ, and draw it.

        Parameters
        ----------
        estimator : fitted estimator, Pipeline or selector
            It must hold a `PACBayesSVC`, `PriorSVC`, `EtaPriorSVC`, `ProbitClassifier` or
            `ParzenClassifier`.
        X, y : array-like
            What ``fit`` was given, in the same order.
        groups, subgroups : array-like, optional
            Likewise, if ``fit`` was given any.
        ax : matplotlib Axes, optional
            Where to draw. By default, in a new figure.

        Returns
        -------
        BoundTermsDisplay
            The display, already drawn.
        """
        certificate, final, _, task, evidence = audited(estimator, X, y, groups, subgroups)
        certifier = evidence.certifier
        if not isinstance(certifier, GaussianCertifier):
            raise ValueError(
                f"The certificate of {type(final).__name__} has no scale μ to vary. This plot is "
                "for the kernel classifiers with a Gibbs bound, such as PriorSVC."
            )
        scopes = task.paying(**evidence.costs).scopes("gibbs_bound", task.first)
        chosen = gibbs_length(certificate.terms)
        mu = _scales(certifier, chosen)
        loss, without_kl, bound = np.array([_stack(certifier, scopes, m) for m in mu]).T
        best = int(np.abs(mu - chosen).argmin())
        display = cls(mu=mu, empirical_loss=loss, without_kl=without_kl, bound=bound, best=best)
        return display.plot(ax)

    def plot(self, ax: Any = None) -> Self:
        """Draw the stored curves.

        Parameters
        ----------
        ax : matplotlib Axes, optional
            Where to draw. By default, in a new figure.

        Returns
        -------
        BoundTermsDisplay
            This display.
        """
        ax = axes_or_new(ax)
        levels = np.array([0 * self.mu, self.empirical_loss, self.without_kl, self.bound])
        names = ["empirical loss", "+ δ and paid choices", "+ KL"]
        bands = ax.stackplot(self.mu, np.diff(levels, axis=0), labels=names, alpha=0.55)
        ax.plot(self.mu, self.bound, color="black", linewidth=0.8)
        mu, value = self.mu[self.best], self.bound[self.best]
        point = ax.plot(mu, value, "o", color="red", label=f"gibbs_bound = {round_up(value)}")
        ax.set(xscale="log", xlim=self.mu[[0, -1]], ylim=(0, min(4 * value, 1.05)))
        ax.set(xlabel="μ, the length of the posterior's mean", ylabel="risk")
        ax.tick_params(which="minor", labelbottom=False)
        ax.set_title("The Gibbs bound and its terms")
        ax.legend(handles=[*point, *bands[::-1]], loc="upper right", framealpha=0.95)
        self.ax_, self.figure_ = ax, ax.figure
        return self


def _scales(certifier: GaussianCertifier, chosen: float) -> NDArray:
    """List values of μ around the chosen one, densely where a rung's narrow valley lies."""
    centre = chosen if 1e-6 < chosen < 1e12 else 1.0
    floors = certifier.ladder.eta * max(certifier.geometry.cos, 0.0)
    # Far up the ladder the loss is flat, so reach down to where it still falls.
    low, high = floors[floors > 1].min(initial=centre / 16), centre * 4
    valleys = (floors[:, None] + np.array([-16, -8, -4, -2, 0, 2, 4, 8, 16])).ravel()
    inside = valleys[(low < valleys) & (valleys < high)]
    return np.unique([*np.geomspace(low, high, _POINTS), *inside, centre])


def _stack(certifier: GaussianCertifier, scopes: Sequence[Scope], mu: float) -> NDArray:
    """Give the loss, the bound without KL and the bound, under the cheapest rung for this μ."""
    # A class without bound rows has the bound 1.
    return np.mean([certifier.decompose(s, mu) if s.n else (0, 1, 1) for s in scopes], axis=0)
