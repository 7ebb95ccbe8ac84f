"""Bounds from a count of rows out of n, which need a 0-1 loss."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import betainc, betaincc, gammaln, xlogy

from ._kl import chernoff_bound, relative_entropy
from ._numbers import (
    EPS,
    FloatOrArray,
    Floats,
    as_count,
    as_delta,
    as_nonnegative,
    as_risk,
    first_float,
)

# Pick-to-learn's weights, given a guess of the count. A share is spread evenly, which limits what
# a wrong guess costs. The rest goes to the m that are best for factor · guess + offset. The
# second is larger since an m below k counts for nothing, and a guess of 0 is often too low.
_EVEN_WEIGHT = 0.25
_FACTORS, _OFFSETS, _WEIGHTS = np.array([(1, 0, 0.5), (2, 2, 0.25)]).T


def _margin(n: Floats) -> Floats:
    """Return the relative error that a comparison of binomial probabilities must allow for."""
    # For small k, SciPy raises a rounded 1 − p to the power n, so its error grows like n.
    return 1e-10 + 8 * EPS * n


def _refuse_above(name: str, count: Floats, n: Floats) -> None:
    if (over := count > n).any():
        raise ValueError(
            f"{name} must be at most n; got {name}={count[over][0]:.15g} and n={n[over][0]:.0f}."
        )


def _checked(k: ArrayLike, n: ArrayLike, delta: ArrayLike) -> tuple[Floats, Floats, Floats]:
    k, n, delta = np.broadcast_arrays(as_count("k", k, least=0), as_count("n", n), as_delta(delta))
    _refuse_above("k", k, n)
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


def _log_mass(k: Floats, n: Floats) -> Callable[[Floats], Floats]:
    """Return ln P(Bin(n, p) = k) as a function of p, for k ≤ n."""
    share = k / np.maximum(n, 1)
    log_peak = _stirling_rest(n) - _stirling_rest(k) - _stirling_rest(n - k)
    return lambda p: log_peak - n * relative_entropy(share, p)


def tuned_sizes(expected: Floats, n: Floats, delta: Floats) -> Floats:
    """Return, along a new last axis, the m < n that get `_WEIGHTS`. They never depend on k."""
    expected, n, delta = expected[..., None], n[..., None], delta[..., None]
    counts = np.minimum(_FACTORS * expected + _OFFSETS, n)
    # C(m, k)(1 − ε)ᵐ is greatest at m = ⌊k/ε⌋, and Chernoff's bound is near the ε to come.
    return np.minimum(np.floor(counts / chernoff_bound(counts / n, n, delta)), n - 1)


def pick_to_learn_bound(
    k: ArrayLike, n: ArrayLike, delta: ArrayLike, *, expected: ArrayLike | None = None
) -> FloatOrArray:
    """Campi and Garatti's bound ε for a classifier that was built from k of n rows.

    ε is 1 if k = n, and otherwise solves
    δ Σ wₘ C(m, k)/C(n, k) · (1 − ε)^−(n − m) = 1, the sum running over m = k, …, n − 1.
    The weights wₘ are 1/n, unless `expected` tunes them. It holds for a preferent compression
    scheme, such as pick-to-learn, whose classifier gets the other n − k rows right.

    Parameters
    ----------
    k : int or array-like
        Size of the compression set, from 0 to `n`: rows picked, plus rows still wrong.
    n : int or array-like
        Number of independent rows that could have been picked.
    delta : float or array-like
        Probability that the bound fails, in (0, 1).
    expected : float or array-like, default=None
        A guess of `k`, from 0 to `n`, **made without seeing the n rows**. A fair guess brings ε
        near `chernoff_bound` of k/n. The worst one costs no more than dividing `delta` by 4.

    Returns
    -------
    float or ndarray
        Upper bound on the error rate, at most 1.

    Examples
    --------
    >>> round(pick_to_learn_bound(160, 2000, 0.05), 4)
    0.1003
    >>> round(pick_to_learn_bound(160, 2000, 0.05, expected=150), 4)
    0.0966
    """
    k, n, delta = _checked(k, n, delta)
    tune = None
    if expected is not None:
        k, n, delta, guess = np.broadcast_arrays(k, n, delta, as_nonnegative("expected", expected))
        _refuse_above("expected", guess, n)
        tune = _tuning(k, n, tuned_sizes(guess, n, delta))
    fewer = np.minimum(k, n - 1)
    log_mass = _log_mass(fewer, n)

    # Term m is P(Bin(m, ε) = k) / P(Bin(n, ε) = k), and the numerators add up to a negative
    # binomial distribution function. For even weights that turns the equation into
    # δ P(Bin(n, ε) > k) = nε P(Bin(n, ε) = k).
    @np.errstate(divide="ignore", invalid="ignore")
    def is_above_root(risk: Floats) -> NDArray[np.bool_]:
        log_left = np.log(betainc(fewer + 1, n - fewer, risk))
        if tune is not None:
            log_left = tune(log_left, risk)
        return np.log(delta) + log_left > np.log(n * risk) + log_mass(risk) + _margin(n)

    return as_risk(np.where(k == n, 1.0, first_float(is_above_root, fewer / n)))


def _tuning(k: Floats, n: Floats, sizes: Floats) -> Callable[[Floats, Floats], Floats]:
    """Return the map from ln P(Bin(n, ε) > k) and ε to ln(nε Σ wₘ P(Bin(m, ε) = k))."""
    k = k[..., None]
    log_weights = np.where(sizes >= k, np.log(_WEIGHTS), -np.inf)
    log_masses = _log_mass(k, np.maximum(sizes, k))

    def tune(log_tail: Floats, risk: Floats) -> Floats:
        log_tuned = np.logaddexp.reduce(log_weights + log_masses(risk[..., None]), axis=-1)
        return np.logaddexp(np.log(_EVEN_WEIGHT) + log_tail, np.log(n * risk) + log_tuned)

    return tune
