"""Bounds from a count of rows out of n, which need a 0-1 loss."""

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import betainc, betaincc, gammaln, xlogy

from ._arguments import FloatOrArray, Floats, as_count, as_delta
from ._kl import relative_entropy
from ._rounding import EPS, as_risk, first_float


def _margin(n: Floats) -> Floats:
    """Return the relative error that a comparison of binomial probabilities must allow for."""
    # For small k, SciPy raises a rounded 1 − p to the power n, so its error grows like n.
    return 1e-10 + 8 * EPS * n


def _checked(k: ArrayLike, n: ArrayLike, delta: ArrayLike) -> tuple[Floats, Floats, Floats]:
    k, n, delta = np.broadcast_arrays(as_count("k", k, least=0), as_count("n", n), as_delta(delta))
    if (over := k > n).any():
        raise ValueError(f"k must be at most n; got k={k[over][0]:.0f} and n={n[over][0]:.0f}.")
    return k, n, delta


def tail_is_below(k: Floats, n: Floats, p: Floats, delta: Floats) -> NDArray[np.bool_]:
    """Tell whether P(Bin(n, p) ≤ k) is surely below `delta`, for real k < n."""
    # The floor keeps a tail that has underflowed from passing for a small one.
    return np.maximum(betaincc(k + 1, n - k, p), 1e-305) < delta * (1 - _margin(n))


def binomial_tail_bound(k: ArrayLike, n: ArrayLike, delta: ArrayLike) -> FloatOrArray:
    """Clopper and Pearson's bound: the largest p with P(Bin(n, p) ≤ k) ≥ δ.

    It is the tightest bound for one classifier that was fixed before seeing the n rows.

    Parameters
    ----------
    k : int or array-like
        Number of errors, from 0 to `n`.
    n : int or array-like
        Number of independent rows.
    delta : float or array-like
        Probability that the bound fails, in (0, 1).

    Returns
    -------
    float or ndarray
        Upper bound on the error rate, at most 1.

    Examples
    --------
    >>> round(binomial_tail_bound(0, 100, 0.05), 4)
    0.0295
    """
    k, n, delta = _checked(k, n, delta)
    # SciPy's inverse does not say on which side of the root it lands; bisection does.
    fewer = np.minimum(k, n - 1)
    root = first_float(lambda p: tail_is_below(fewer, n, p, delta), np.zeros(k.shape))
    return as_risk(np.where(k == n, 1.0, root))


def _stirling_rest(m: Floats) -> Floats:
    """Return ln m! − m ln m + m, whose three terms would cancel for large m."""
    large = np.maximum(m, 100)
    series = np.log(2 * np.pi * large) / 2 + 1 / (12 * large) - 1 / (360 * large**3)
    return np.where(m < 100, gammaln(m + 1) - xlogy(m, m) + m, series)


def pick_to_learn_bound(k: ArrayLike, n: ArrayLike, delta: ArrayLike) -> FloatOrArray:
    """Campi and Garatti's bound ε for a classifier that was built from k of n rows.

    ε is 1 if k = n, and otherwise solves
    (δ/n) Σ C(m, k)/C(n, k) · (1 − ε)^−(n − m) = 1, the sum running over m = k, …, n − 1.
    It holds for a preferent compression scheme, such as pick-to-learn, whose classifier
    gets the other n − k rows right.

    Parameters
    ----------
    k : int or array-like
        Size of the compression set, from 0 to `n`: rows picked, plus rows still wrong.
    n : int or array-like
        Number of independent rows that could have been picked.
    delta : float or array-like
        Probability that the bound fails, in (0, 1).

    Returns
    -------
    float or ndarray
        Upper bound on the error rate, at most 1.
    """
    k, n, delta = _checked(k, n, delta)
    fewer = np.minimum(k, n - 1)
    share = fewer / n
    log_peak = _stirling_rest(n) - _stirling_rest(fewer) - _stirling_rest(n - fewer)

    # The sum is a negative binomial distribution function in disguise, which turns the equation
    # into δ P(Bin(n, ε) > k) = nε P(Bin(n, ε) = k).
    @np.errstate(divide="ignore")
    def is_above_root(risk: Floats) -> NDArray[np.bool_]:
        log_tail = np.log(betainc(fewer + 1, n - fewer, risk))
        log_mass = log_peak - n * relative_entropy(share, risk)
        return np.log(delta) + log_tail > np.log(n * risk) + log_mass + _margin(n)

    return as_risk(np.where(k == n, 1.0, first_float(is_above_root, share)))
