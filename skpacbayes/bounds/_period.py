"""A bound on the mean risk of a period, whose rows may depend on each other in any way.

The proof is in docs/theory/time.md.
"""

from math import ceil, expm1, log, log2, sqrt

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._numbers import EPS, Floats, as_count, as_losses, first_float, tally

_GREATEST_STAKE = 0.85  # suits a period with one error


def period_bound(losses: ArrayLike, delta: float, n_planned: int) -> float:
    """Bound the mean, over these rows, of each one's expected loss given all that came before it.

    The losses are in [0, 1], from a model that had seen only earlier rows. Their order does not
    matter. They may be those of the rows that meet a condition, among `n_planned` rows. That number
    sets the stakes, so it must not depend on the losses. With no losses the bound is 1.
    """
    losses, delta = as_losses(losses, delta)
    if not len(losses):
        return 1.0
    stakes = _stakes(delta, float(as_count("n_planned", n_planned)))
    values, counts = tally(losses, None)
    # Each product is rounded against us before the logarithm magnifies its error.
    paid = np.array([(counts * np.log1p(-np.nextafter(s * values, 1))).sum() for s in stakes])
    needed = log(len(stakes)) - log(delta)

    def is_refuted(mean: Floats) -> NDArray[np.bool_]:
        won = -len(losses) * np.log1p(-np.nextafter(stakes * mean, 0))
        log_wealth = won + paid - 64 * EPS * (won - paid + needed + 1)
        return np.logaddexp.reduce(log_wealth) >= needed

    return float(first_float(is_refuted, np.asarray(0.0)))


def _stakes(delta: float, n: float) -> Floats:
    """List stakes that at most double, from the one that suits n tosses of a fair coin."""
    least = min(-expm1(-sqrt(-8 * log(delta) / n)), 1 - 1e-9)
    greatest = max(least, _GREATEST_STAKE)
    return np.geomspace(least, greatest, 1 + ceil(log2(greatest / least)))
