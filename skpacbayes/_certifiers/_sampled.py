"""Bounds for a posterior whose loss has no closed form, and must be sampled."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import exp, log
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._core._scope import Bound, Certifier, Scope
from ..bounds import catoni_bound, chernoff_bound

# From sampled losses to the empirical loss of a posterior that has no closed form.


# The part of δ that pays for estimating the Gibbs loss by sampling: 0.01 of 0.035.
_SAMPLING_SHARE = 2 / 7


class SampledLoss(NamedTuple):
    """An upper bound on the posterior's empirical loss, the δ that is left, and the terms."""

    q: float
    delta: float
    terms: dict[str, float]


def sampled_loss(estimate: float, n_draws: int, delta: float) -> SampledLoss:
    """Allow for the error in a mean of independent values in [0, 1] that cover the rows evenly."""
    sampling_delta = _SAMPLING_SHARE * delta
    q = float(chernoff_bound(estimate, n_draws, sampling_delta))
    terms = {
        "sampled_loss": estimate,
        "n_draws": n_draws,
        "sampling_delta": sampling_delta,
        "empirical_loss": q,
    }
    return SampledLoss(q, delta - sampling_delta, terms)


# PAC-Bayes bounds that gain from a loss being *graded*: often strictly between 0 and 1.
#
# Catoni's bound with parameter c still holds when each loss ℓ is *discounted* to −ln(1 − (1 −
# e⁻ᶜ)ℓ)/c, which is ℓ at 0 and 1 and less in between. The proof is in docs/theory/structured.md.


_CS = 2.0 ** (np.arange(-12, 9) / 2)  # each has an equal part of δ
_C_COST = log(len(_CS))
_ROUNDING = 1e-12


class Discount(NamedTuple):
    """The bound at the best c, and the mean discounted loss there."""

    bound: float
    c: float
    q: float


def discounted(losses: NDArray, c: float) -> NDArray:
    """Discount losses, in a form that does not cancel near 1."""
    return -np.log(1 - losses + losses * exp(-c)) / c


def discounted_means(losses: NDArray, share: NDArray) -> NDArray:
    """Average the discounted losses, for each c of the list. `share` sums to 1."""
    values, codes = np.unique(losses, return_inverse=True)
    totals = np.bincount(codes.ravel(), np.broadcast_to(share, losses.shape).ravel())
    return np.minimum([(totals * discounted(values, c)).sum() + _ROUNDING for c in _CS], 1.0)


def best_discount(losses: NDArray, share: NDArray, kl: float, n: int, delta: float) -> Discount:
    """Give the least bound over the list of c, which it pays for."""
    means = discounted_means(losses, share)
    # A log density ratio may be negative. Raising it to zero only loosens the bound.
    bounds = np.asarray(catoni_bound(means, max(kl, 0.0), n, delta / len(_CS), c=_CS))
    best = bounds.argmin()
    return Discount(float(bounds[best]), float(_CS[best]), float(means[best]))


@dataclass(frozen=True, eq=False)
class DrawCertifier(Certifier):
    """The bound on a predictor that was chosen among some draws from a posterior."""

    losses: NDArray  # of the bound rows
    log_ratio: float  # ln dQ/dP at the draw
    n_choices: int

    def method(self, scope: Scope) -> str:
        """Name the inequality."""
        return "single_draw_catoni"

    def bound(self, scope: Scope) -> Bound:
        """Bound the mean loss of the draw."""
        delta = scope.delta / self.n_choices
        best = best_discount(self.losses[scope.rows], scope.share, self.log_ratio, scope.n, delta)
        terms = {
            "empirical_loss": best.q,
            "log_density_ratio": self.log_ratio,
            "catoni_c": best.c,
            "c_cost": _C_COST,
            "draw_cost": log(self.n_choices),
        }
        return Bound(best.bound, scope.mean(self.losses), terms)


class GibbsCertifier(Certifier):
    """Add the bound on a sampled posterior to those that `fixed` gives for ``predict``.

    `losses` has a line for each pass over the bound rows, and every entry had a draw of its own.
    The posterior is `kl` from a prior that was chosen among `n_priors`.
    """

    randomised = True

    def __init__(self, fixed: Certifier, losses: NDArray, kl: float, n_priors: int) -> None:
        self.fixed, self.predicted = fixed, fixed.predicted
        self.losses, self.kl, self.n_priors = losses, kl, n_priors

    def method(self, scope: Scope) -> str:
        """Name the inequality for ``predict``."""
        return self.fixed.method(scope)

    def bound(self, scope: Scope) -> Bound:
        """Bound the mean loss of ``predict``."""
        return self.fixed.bound(scope)

    def gibbs_bounds(self, scopes: Sequence[Scope]) -> list[Bound]:
        """Bound the mean loss of the posterior over each scope."""
        return [self._gibbs_bound(scope) for scope in scopes]

    def _gibbs_bound(self, scope: Scope) -> Bound:
        n_passes, delta = len(self.losses), scope.delta / (len(_CS) * self.n_priors)
        # A group's rows have separate draws, so each is discounted before they are averaged.
        means = discounted_means(self.losses[:, scope.rows], scope.share / n_passes)
        sampled = [sampled_loss(float(mean), scope.n * n_passes, delta) for mean in means]
        q, left = [own.q for own in sampled], sampled[0].delta
        bounds = np.asarray(catoni_bound(q, self.kl, scope.n, left, c=_CS))
        best = bounds.argmin()
        terms = {
            **sampled[best].terms,
            "kl": self.kl,
            "catoni_c": _CS[best],
            "c_cost": _C_COST,
            "prior_cost": log(self.n_priors),
        }
        return Bound(float(bounds[best]), scope.mean(self.losses.mean(axis=0)), terms)
