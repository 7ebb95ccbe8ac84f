"""A bound on the mean of any loss in [0, 1] that adapts to the losses' variance."""

from math import expm1, fsum, log, log1p

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import brentq

from ._numbers import EPS, Floats, as_losses, as_probability, as_risk, tally


def betting_bound(losses: ArrayLike, delta: float) -> float:
    """Bound the risk of one predictor from its losses, more tightly the less they vary.

    It is the least R at which Π (1 − c + c(1 − ℓᵢ)/(1 − R)) reaches 1/δ for some c in [0, 1].
    That equals `chernoff_bound` of the mean if every loss is 0 or 1, and is below it otherwise.
    The order of the losses does not matter. `gaffke_bound` is at least as tight, under the same
    assumptions, and this one has the shorter proof.

    Parameters
    ----------
    losses : array-like of shape (n,)
        Losses in [0, 1] on independent rows, or mean losses on independent groups, of a
        predictor that was fixed before seeing them.
    delta : float
        Probability that the bound fails, in (0, 1).

    Returns
    -------
    float
        Upper bound on the risk, at most 1. With no losses it is 1.

    Examples
    --------
    >>> round(betting_bound([0.1, 0.3] * 250, 0.05), 4)
    0.2109
    """
    losses, delta = as_losses(losses, delta)
    return tallied_betting_bound(losses, None, delta) if len(losses) else 1.0


def tallied_betting_bound(losses: ArrayLike, counts: ArrayLike | None, delta: float) -> float:
    """Give `betting_bound` for losses that each occurred `counts` times."""
    values, totals = tally(as_probability("losses", losses), counts)
    shares, budget = totals / totals.sum(), -log(delta) / totals.sum()
    # With c = λ(1 − R)/(1 − λR) a factor is (1 − λℓ)/(1 − λR), and R has a closed form. The
    # guarantee holds for all c at once (docs/theory/risks.md), so any λ is valid.
    lam = _best_lambda(values, shares, budget)
    # The logarithm magnifies the rounding of λℓ near 1, so that is rounded up. Nothing else
    # cancels.
    log_mean = fsum(shares * np.log1p(-np.nextafter(lam * values, 1)))
    return as_risk(np.asarray(-expm1(log_mean - budget) / lam))


def _best_lambda(values: Floats, shares: Floats, budget: float) -> float:
    """Minimise (1 − exp(mean ln(1 − λℓ) − budget))/λ over λ in (0, 1). It is convex in 1/λ."""

    def slope(lam: float) -> float:
        """Give a number with the derivative's sign, which rises with λ."""
        x = lam * values
        # Unlike BLAS, these sums round alike on any number of threads.
        return (shares * np.log1p(-x)).sum() + log1p((shares * x / (1 - x)).sum()) - budget

    least, greatest = EPS**2, 1 - EPS
    if slope(greatest) <= 0:
        return greatest
    return brentq(slope, least, greatest, xtol=EPS, disp=False)
