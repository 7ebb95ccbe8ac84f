"""The binary relative entropy and its upper inverse."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import rel_entr

from ._arguments import FloatOrArray, Floats, as_nonnegative, as_probability
from ._rounding import EPS, as_risk, unwrap

_TINY = 1e-300
# The start is within 30% of the root, and each step squares the relative error.
_NEWTON_STEPS = 4


def binary_kl(q: ArrayLike, p: ArrayLike) -> FloatOrArray:
    """Relative entropy kl(q‖p) = q ln(q/p) + (1 − q) ln((1 − q)/(1 − p)) of two coins.

    Parameters
    ----------
    q, p : float or array-like
        Probabilities in [0, 1].

    Returns
    -------
    float or ndarray
        The divergence in nats, accurate even where `p` is close to `q`. It is infinite
        where `p` is 0 or 1 and `q` differs from it.
    """
    return unwrap(relative_entropy(as_probability("q", q), as_probability("p", p)))


def relative_entropy(q: Floats, p: Floats) -> Floats:
    """Compute `binary_kl` of checked arguments."""
    return _deviance(q, p, q - p) + _deviance(1 - q, 1 - p, p - q)


def _deviance(a: Floats, b: Floats, gap: Floats) -> Floats:
    """Return a ln(a/b) − gap, where gap = a − b, without cancelling when a is close to b."""
    # With v = gap/(a + b), ln(a/b) = 2 artanh(v), whose first term cancels on paper.
    v = gap / np.where(gap == 0, 1.0, a + b)
    series = np.zeros_like(v)
    for power in range(17, 1, -2):
        series = (series + 1 / power) * v * v
    return np.where(np.abs(v) < 0.1, v * (gap + 2 * a * series), rel_entr(a, b) - gap)


def kl_inverse(q: ArrayLike, budget: ArrayLike) -> FloatOrArray:
    """Largest p with kl(q‖p) ≤ budget.

    Parameters
    ----------
    q : float or array-like
        Empirical risk, in [0, 1].
    budget : float or array-like
        Allowed divergence in nats, at least 0. Infinity gives 1.

    Returns
    -------
    float or ndarray
        A value that is never below the true root, and above it by a relative 1e-13 at most
        (for roots above 1e-250).

    Examples
    --------
    >>> round(kl_inverse(0.1, 0.05), 4)
    0.2201
    """
    return invert_kl(as_probability("q", q), as_nonnegative("budget", budget))


def invert_kl(q: Floats, budget: Floats) -> FloatOrArray:
    """Compute `kl_inverse` of checked arguments."""
    # The root grows with both arguments, so raising them out of the range where kl is all
    # rounding noise is safe. Lowering them is harmless where the result rounds up to 1 anyway.
    q = np.minimum(np.maximum(q, _TINY), 1 - EPS)
    budget = np.minimum(np.maximum(budget, 1e-28 * q + _TINY), 1e3)
    rest = 1 - q

    # In t = ln((1 − q)/(1 − p)), kl = (1 − q)t − q ln(p/q) has slope 1 − q/p and no pole. It is
    # convex, so every Newton step lands at or above the root, converged or not.
    t = budget / rest
    t = t + np.sqrt(2 * q) * np.sqrt(t)
    gap = -rest * np.expm1(-t)
    for _ in range(_NEWTON_STEPS):
        t = t - (rest * t - q * np.log1p(gap / q) - budget) * (1 + q / gap)
        gap = -rest * np.expm1(-t)
    # Rounding in the last step moves p by a few units in its last place, which as_risk covers.
    return as_risk(q + gap)
