"""What a PAC-Bayes certificate pays for, and how that changes with the posterior's scale μ."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr

from .._certificate import Certificate
from .._certifiers._gaussian import GaussianCertifier, gibbs_length
from .._core._scope import Scope
from .._core._task import Task
from .._reporting._claims import round_up, rounded
from ..bounds import catoni_bound, kl_bound
from ._axes import FONT, LEGEND, NO_GUARANTEE, axes_or_new, make_room, small_text
from ._training import audited

# Build a Gaussian posterior's ``risk_bound`` up again, one term of its certificate at a time.


_CHARGES = {
    "+ the search": ("search_cost",),
    "+ sharing δ": ("claim_cost", "class_cost"),
    "+ choice of prior": ("rung_cost", "theta_cost", "width_cost"),
    "+ KL": ("kl",),
}
_NAMES = ["errors seen", "+ small margins", "+ finite sample", *_CHARGES]
BREACH = "+ a broken condition"
_COLOURS = {**dict.fromkeys(_NAMES[:2], "C0"), _NAMES[-1]: "C2", BREACH: "C3"}


def paid_steps(
    certificate: Certificate, certifier: GaussianCertifier, task: Task
) -> dict[str, float]:
    """Give the bound after each term, in the first risk's units. The last is ``risk_bound``."""
    scopes = replace(task, recorded=certificate).scopes("risk_bound", task.first)
    levels = np.mean([_levels(certifier, scope, task.delta) for scope in scopes], axis=0)
    steps = dict(zip(_NAMES, (task.first._scale.high * levels).tolist(), strict=True))
    if scopes[0].distinct is not None:
        steps["+ copies of rows"] = vars(certificate)["risk_bound"]
    return steps


def breached_steps(steps: Mapping[str, float], trivial: float) -> dict[str, float]:
    """Go from the errors that were seen straight to the trivial bound."""
    return {_NAMES[0]: steps[_NAMES[0]], BREACH: trivial}


def _levels(certifier: GaussianCertifier, scope: Scope, delta: float) -> Any:
    if not scope.n:  # a class without bound rows has the bound 1
        return [0, 0, *[1] * (len(_NAMES) - 2)]
    terms = scope.recorded
    assert terms is not None
    q = terms["empirical_loss"]
    nats = np.cumsum([0, *(sum(terms.get(key, 0) for key in keys) for keys in _CHARGES.values())])
    if "catoni_c" in terms:
        bounds = catoni_bound(q, nats, scope.n, delta, terms["catoni_c"])
    else:
        bounds = kl_bound(q, nats, scope.n, delta)
    shifted = np.minimum(np.append(q, bounds) / ndtr(terms["theta"]), 1)
    return [certifier.bound(scope).estimate, *shifted]


def draw_steps(ax: Any, steps: Mapping[str, float]) -> None:
    """Draw each step as a bar that begins where the last one ended, and then their sum."""
    ends = np.array(list(steps.values()))
    gains, total = np.maximum(np.diff(ends, prepend=0), 0), ends[-1]
    colours = [*(_COLOURS.get(name, "C1") for name in steps), "0.4"]
    bars = ax.barh(
        [*steps, "risk_bound"], [*gains, total], left=[*(ends - gains), 0], color=colours
    )
    figures = [rounded(gain if gain > 1e-4 * total else 0, None, 2) for gain in gains]
    ax.bar_label(bars, [*figures, round_up(total)], padding=2, fontsize=FONT)
    ax.set(xlim=(0, 1.5 * total), xlabel="risk", title="What the certificate pays")
    ax.locator_params(axis="x", nbins=4)
    ax.yaxis.set_inverted(True)
    small_text(ax)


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
        certificate, winner = audited(estimator, X, y, groups, subgroups)
        final, task, certifier = winner.estimator, winner.task, winner.proof.certifier
        if not isinstance(certifier, GaussianCertifier):
            raise ValueError(
                f"The bound of {type(final).__name__} has no such terms to draw. This plot is for "
                "SVMs such as PriorSVC; ClaimsDisplay.from_certificate draws any certificate."
            )
        scopes = task.paying(**winner.proof.costs).scopes("gibbs_bound", task.first)
        terms, breached = vars(certificate)["terms"], bool(certificate.breaches)
        steps = paid_steps(certificate, certifier, task) if kind == "steps" else None
        chosen = gibbs_length(terms)
        mu = _scales(certifier, chosen)
        stacks = np.array([_stack(certifier, scopes, m) for m in mu])
        loss, without_kl, bound = task.first._scale.high * stacks.T
        if breached:
            without_kl = bound = np.full(len(mu), task.first._scale.high)
            steps = steps and breached_steps(steps, task.first._scale.high)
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
