"""Bounds for a classifier that was fixed beforehand, or taken from a weighted list."""

import numpy as np
from numpy.typing import ArrayLike

from ._arguments import FloatOrArray, Floats, as_count, as_delta, as_probability, in_interval
from ._kl import invert_kl
from ._rounding import as_risk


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
