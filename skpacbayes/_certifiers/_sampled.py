"""From sampled losses to the empirical loss of a posterior that has no closed form."""

from typing import NamedTuple

from ..bounds import chernoff_bound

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
