"""The two bounds on a network: errors and divergences in, bounds out."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from .._core._scope import Bound, Certifier, Scope
from ..bounds import chernoff_bound, kl_bound, log_xi

# The part of δ that pays for estimating the Gibbs error by sampling: 0.01 of 0.035.
_SAMPLING_SHARE = 2 / 7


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
        sampling_delta = _SAMPLING_SHARE * scope.delta
        estimate, n_draws = scope.mean(self.gibbs_errors), scope.n * self.n_passes
        q = float(chernoff_bound(estimate, n_draws, sampling_delta))
        value = kl_bound(q, self.kl, scope.n, scope.delta - sampling_delta)
        terms = {
            "sampled_loss": estimate,
            "n_draws": n_draws,
            "sampling_delta": sampling_delta,
            "empirical_loss": q,
            "kl": self.kl,
            "log_xi": float(log_xi(scope.n)),
        }
        return Bound(float(value), estimate, terms)
