"""The moment ξ(n) that the kl bound pays for."""

from functools import cache, lru_cache

import numpy as np
from numpy.typing import ArrayLike

from ._arguments import FloatOrArray, Floats, as_count
from ._rounding import EPS, ROUND_UP, unwrap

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
