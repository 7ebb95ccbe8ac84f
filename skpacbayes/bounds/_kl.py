"""The binary relative entropy, and the bounds that follow straight from it."""

from functools import cache, lru_cache

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import rel_entr

from ._numbers import (
    EPS,
    ROUND_UP,
    FloatOrArray,
    Floats,
    as_count,
    as_delta,
    as_nonnegative,
    as_probability,
    as_risk,
    in_interval,
    unwrap,
)

# The binary relative entropy and its upper inverse.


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


# The moment ξ(n) that the kl bound pays for.


_SUMMED_UP_TO = 1000


def log_xi(n: ArrayLike) -> FloatOrArray:
    """Logarithm of ξ(n) = Σₖ C(n, k) (k/n)ᵏ (1 − k/n)ⁿ⁻ᵏ, which is about √(πn/2) + 2/3.

    Parameters
    ----------
    n : int or array-like
        Number of rows, at least 1.

    Returns
    -------
    float or ndarray
        A value that is never below ln ξ(n), and above it by less than 1e-10.
    """
    return unwrap(log_kl_moment(as_count("n", n)))


def log_kl_moment(n: Floats) -> Floats:
    """Compute `log_xi` of a checked argument."""
    return _of_one(float(n)) if isinstance(n, float) else _of_many(n)


@lru_cache
def _of_one(n: float) -> Floats:
    """Remember the few sizes that a search asks for again and again."""
    return _of_many(np.asarray(n))


def _of_many(n: Floats) -> Floats:
    # ξ = 1 + Q with Ramanujan's Q(n) = n! eⁿ/(2nⁿ) − θ(n). Stirling bounds the first term from
    # above, and θ(n) ≥ 1/3 + 4/(135(n + 8/45)) (Flajolet, Grabner, Kirschenhofer and Prodinger).
    xi = np.sqrt(np.pi / 2 * n) * np.exp(1 / (12 * n)) + 2 / 3 - 4 / (135 * (n + 8 / 45))
    small = n <= _SUMMED_UP_TO
    if small.any():
        xi = np.where(small, _summed_xi()[np.where(small, n, 1).astype(np.intp) - 1], xi)
    return np.log(xi) * ROUND_UP


@cache
def _summed_xi() -> Floats:
    """Tabulate ξ(n) = Σⱼ n!/((n − j)! nʲ), rounded up by the worst error of n terms."""
    return np.array(
        [
            (1 + np.cumprod(np.arange(n, 0, -1) / n).sum()) * (1 + 2 * n * EPS)
            for n in range(1, _SUMMED_UP_TO + 1)
        ]
    )


# Bounds for a classifier that was fixed beforehand, or taken from a weighted list.


def _budget(n: ArrayLike, delta: ArrayLike, weight: ArrayLike) -> Floats:
    weight = in_interval("weight", weight, 0, 1, "(]")
    return -(np.log(as_delta(delta)) + np.log(weight)) / as_count("n", n)


def hoeffding_bound(
    q: ArrayLike, n: ArrayLike, delta: ArrayLike, *, weight: ArrayLike = 1.0
) -> FloatOrArray:
    """Hoeffding's bound q + √(ln(1/(δ·weight)) / 2n) on the risk of one classifier.

    Parameters
    ----------
    q : float or array-like
        Empirical risk: the mean of a loss in [0, 1].
    n : int or array-like
        Number of independent rows behind `q`.
    delta : float or array-like
        Probability that the bound fails, in (0, 1).
    weight : float or array-like, default=1.0
        The classifier's weight in a list that was fixed before seeing the n rows, and whose
        weights sum to at most 1. For a finite class H, use 1/|H|.

    Returns
    -------
    float or ndarray
        Upper bound on the risk, at most 1.
    """
    return as_risk(as_probability("q", q) + np.sqrt(_budget(n, delta, weight) / 2))


def chernoff_bound(
    q: ArrayLike, n: ArrayLike, delta: ArrayLike, *, weight: ArrayLike = 1.0
) -> FloatOrArray:
    """Chernoff's bound kl⁻¹(q, ln(1/(δ·weight)) / n) on the risk of one classifier.

    It is never looser than `hoeffding_bound`.

    Parameters
    ----------
    q : float or array-like
        Empirical risk: the mean of a loss in [0, 1].
    n : int or array-like
        Number of independent rows behind `q`.
    delta : float or array-like
        Probability that the bound fails, in (0, 1).
    weight : float or array-like, default=1.0
        The classifier's weight in a list that was fixed before seeing the n rows, and whose
        weights sum to at most 1. For a finite class H, use 1/|H|.

    Returns
    -------
    float or ndarray
        Upper bound on the risk, at most 1.
    """
    return invert_kl(as_probability("q", q), _budget(n, delta, weight))
