"""What a PAC-Bayes certificate pays for, and how that changes with the posterior's scale μ."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from .._certifiers._gaussian import GaussianCertifier, gibbs_length
from .._core._scope import Scope
from .._reporting._figures import round_up
from ._axes import axes_or_new
from ._steps import BREACH, breached_steps, draw_steps, paid_steps
from ._text import LEGEND, NO_GUARANTEE, make_room, small_text
from ._training import audited

_POINTS = 120


class BoundTermsDisplay:
    """The steps from the errors that were seen up to ``risk_bound``, or the Gibbs bound along μ.

    The inequality is not a sum, so its terms are added in a fixed order, and each bar or band is
    what the bound gains at that step. μ is the length of the posterior's mean: a greater one
    lowers the empirical loss. Create it with `from_estimator`.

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
    steps : dict, optional
        For each term of ``risk_bound``, the bound once it has been added. If these are given,
        they are drawn in place of the curves.
    breached : bool, default=False
        Whether the certificate has ``breaches``. Then every bound is the trivial one.

    Attributes
    ----------
    ax_ : matplotlib Axes
        The axes of the bars or the curves.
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
        steps: Mapping[str, float] | None = None,
        breached: bool = False,
    ) -> None:
        self.mu = mu
        self.empirical_loss = empirical_loss
        self.without_kl = without_kl
        self.bound = bound
        self.best = best
        self.steps = steps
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
        kind: str = "steps",
        ax: Any = None,
    ) -> Self:
        """Recompute the bound term by term, and draw it.

        Parameters
        ----------
        estimator : fitted estimator, Pipeline or selector
            It must hold a `PACBayesSVC`, `PriorSVC`, `EtaPriorSVC`, `ProbitClassifier` or
            `ParzenClassifier`.
        X, y : array-like
            What ``fit`` was given, in the same order.
        groups, subgroups : array-like, optional
            Likewise, if ``fit`` was given any.
        kind : {"steps", "curves"}, default="steps"
            What the certificate pays at its own μ, or ``gibbs_bound`` at every μ.
        ax : matplotlib Axes, optional
            Where to draw. By default, in a new figure.

        Returns
        -------
        BoundTermsDisplay
            The display, already drawn.
        """
        if kind not in ("steps", "curves"):
            raise ValueError(f'kind must be "steps" or "curves"; got {kind!r}.')
        certificate, final, _, task, evidence = audited(estimator, X, y, groups, subgroups)
        certifier = evidence.certifier
        if not isinstance(certifier, GaussianCertifier):
            raise ValueError(
                f"The certificate of {type(final).__name__} has no scale μ to vary. This plot is "
                "for the kernel classifiers with a Gibbs bound, such as PriorSVC."
            )
        scopes = task.paying(**evidence.costs).scopes("gibbs_bound", task.first)
        terms, breached = vars(certificate)["terms"], bool(certificate.breaches)
        steps = paid_steps(terms, certifier, task) if kind == "steps" else None
        chosen = gibbs_length(terms)
        mu = _scales(certifier, chosen)
        stacks = np.array([_stack(certifier, scopes, m) for m in mu])
        loss, without_kl, bound = task.first._high * stacks.T
        if breached:
            without_kl = bound = np.full(len(mu), task.first._high)
            steps = steps and breached_steps(steps, task.first._high)
        return cls(
            mu=mu,
            empirical_loss=loss,
            without_kl=without_kl,
            bound=bound,
            best=int(np.abs(mu - chosen).argmin()),
            steps=steps,
            breached=breached,
        ).plot(ax)

    def plot(self, ax: Any = None) -> Self:
        """Draw the stored steps or curves.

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
        if self.steps is None:
            self._draw_curves(ax)
        else:
            draw_steps(ax, self.steps)
        if self.breached:
            ax.title.set_text(NO_GUARANTEE)
        self.ax_, self.figure_ = ax, ax.figure
        return self

    def _draw_curves(self, ax: Any) -> None:
        levels = np.array([0 * self.mu, self.empirical_loss, self.without_kl, self.bound])
        names = ["empirical loss", "+ δ and paid choices", "+ KL"]
        if self.breached:
            levels, names = levels[:3], [names[0], BREACH]
        bands = ax.stackplot(self.mu, np.diff(levels, axis=0), labels=names, alpha=0.55)
        ax.plot(self.mu, self.bound, color="black", linewidth=0.8)
        mu, value = self.mu[self.best], self.bound[self.best]
        point = ax.plot(mu, value, "o", color="red", label=f"gibbs_bound = {round_up(value)}")
        ax.set(xscale="log", xlim=self.mu[[0, -1]])
        ax.set(xlabel="μ, the length of the posterior's mean", ylabel="risk")
        ax.tick_params(which="minor", labelbottom=False)
        ax.set_title("The Gibbs bound and its terms")
        small_text(ax)
        legend = ax.legend(handles=[*point, *bands[::-1]], framealpha=0.95, **LEGEND)
        make_room(ax, legend, min(2.5 * value, self.bound.max()))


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
