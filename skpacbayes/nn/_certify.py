"""The two bounds on a network: errors and divergences in, bounds out."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from .._certifiers._sampled import sampled_loss
from .._core._scope import Bound, Certifier, Scope
from ..bounds import kl_bound, log_xi


def mistakes(scores: NDArray, y: NDArray) -> NDArray:
    """Mark the rows whose true class does not lead outright. Ties and NaN count as errors."""
    is_true = y[:, None] == np.arange(scores.shape[1])
    return ~(scores[is_true] > np.where(is_true, -np.inf, scores).max(axis=1))


@dataclass(frozen=True, eq=False)
class NetworkCertifier(Certifier):
    """Bounds on one drawn network, and on the randomised one."""

    wrong: NDArray  # the bound rows on which the draw errs
    log_ratio: float  # ln dQ/dP at the draw
    gibbs_errors: NDArray  # each row's error rate over `n_passes` draws that no other row shares
    n_passes: int
    kl: float
    randomised = True

    def method(self, scope: Scope) -> str:
        """Name the inequality."""
        return "single_draw_kl"

    def bound(self, scope: Scope) -> Bound:
        """Bound the mean loss of the draw."""
        q = scope.mean(self.wrong)
        # The ratio may be negative. Raising it to zero only loosens the bound.
        value = kl_bound(q, max(self.log_ratio, 0.0), scope.n, scope.delta)
        terms = {
            "empirical_loss": q,
            "log_density_ratio": self.log_ratio,
            "log_xi": float(log_xi(scope.n)),
        }
        return Bound(float(value), q, terms)

    def gibbs_bounds(self, scopes: Sequence[Scope]) -> list[Bound]:
        """Bound the mean loss of the posterior over each scope."""
        return [self._gibbs_bound(scope) for scope in scopes]

    def _gibbs_bound(self, scope: Scope) -> Bound:
        estimate = scope.mean(self.gibbs_errors)
        q, delta, terms = sampled_loss(estimate, scope.n * self.n_passes, scope.delta)
        terms |= {"kl": self.kl, "log_xi": float(log_xi(scope.n))}
        return Bound(float(kl_bound(q, self.kl, scope.n, delta)), estimate, terms)
