"""The two bounds on a network: errors and divergences in, bounds out."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from .._core._task import Bound, Bounds, Scope, Task
from ..bounds import chernoff_bound, kl_bound, log_xi

# The part of δ that pays for estimating the Gibbs error by sampling: 0.01 of 0.035.
_SAMPLING_SHARE = 2 / 7


def mistakes(scores: NDArray, y: NDArray) -> NDArray:
    """Mark the rows whose true class does not lead outright. Ties and NaN count as errors."""
    is_true = y[:, None] == np.arange(scores.shape[1])
    return ~(scores[is_true] > np.where(is_true, -np.inf, scores).max(axis=1))


def certify_network(
    task: Task, wrong: NDArray, log_ratio: float, gibbs_errors: NDArray, n_passes: int, kl: float
) -> Bounds:
    """Certify one drawn network and the randomised one.

    `wrong` marks the bound rows on which the draw errs, and `log_ratio` is ln dQ/dP at it.
    `gibbs_errors` is each row's error rate over `n_passes` draws that no other row shares.
    """

    def single_draw(scope: Scope) -> Bound:
        q = scope.mean(wrong)
        # The ratio may be negative. Raising it to zero only loosens the bound.
        value = kl_bound(q, max(log_ratio, 0.0), scope.n, scope.delta)
        terms = {
            "empirical_loss": q,
            "log_density_ratio": log_ratio,
            "log_xi": float(log_xi(scope.n)),
        }
        return Bound(float(value), terms)

    def gibbs(scope: Scope) -> Bound:
        sampling_delta = _SAMPLING_SHARE * scope.delta
        estimate, n_draws = scope.mean(gibbs_errors), scope.n * n_passes
        q = float(chernoff_bound(estimate, n_draws, sampling_delta))
        value = kl_bound(q, kl, scope.n, scope.delta - sampling_delta)
        terms = {
            "sampled_loss": estimate,
            "n_draws": n_draws,
            "sampling_delta": sampling_delta,
            "empirical_loss": q,
            "kl": kl,
            "log_xi": float(log_xi(scope.n)),
        }
        return Bound(float(value), terms)

    def gibbs_bounds(scopes: Sequence[Scope]) -> list[Bound]:
        return [gibbs(scope) for scope in scopes]

    return task.certify(single_draw, gibbs_bounds)
