"""Gaffke's bound on the mean of any loss in [0, 1].

Add one loss of 1 to the sample, and let U be the mean of the losses under weights that are uniform
on the simplex. The bound is the u at which P(U > u) = δ. That is the chance that S = Σ (ℓ − u) E is
positive, for independent unit exponentials E. docs/theory/bounds.md derives how it is computed.
"""

from math import ceil, exp, expm1, inf, log, nextafter, pi, sqrt
from typing import NamedTuple

import numpy as np
from numpy.polynomial.polynomial import polyval
from numpy.typing import ArrayLike, NDArray
from scipy.special import betainccinv

from ._binomial import binomial_tail_bound, tail_is_below
from ._numbers import EPS, Floats, as_losses, as_probability, as_risk, tally

# These set how tight and how quick the bound is. Its truth depends on none of them.
_TOLERANCE = 1e-8  # for each relative error in P(U > u)
_MOST_TERMS = 2**16
_MOST_STEPS = 100
_SERIES_RADIUS = 0.25
_SERIES_FROM = 20_000  # logarithms, below which a power series saves no time

# The relative error of a pairwise sum of any length, whose terms each took a few operations.
_ROUNDING = 128 * EPS


def gaffke_bound(losses: ArrayLike, delta: float) -> float:
    """Bound the risk of one predictor from its losses, as the binomial tail does from its errors.

    It is the 1 − δ quantile of W₀ + Σ Wᵢℓᵢ, for weights that are uniform on the simplex. That
    equals `binomial_tail_bound` if every loss is 0 or 1, and is at most `betting_bound`. It is
    computed without random draws and rounded up. The order of the losses does not matter.

    Parameters
    ----------
    losses : array-like of shape (n,)
        Losses in [0, 1] on independent rows, or mean losses on independent groups, of a
        predictor that was fixed before seeing them. Their number must be fixed beforehand too.
    delta : float
        Probability that the bound fails, in (0, 1).

    Returns
    -------
    float
        Upper bound on the risk, at most 1. With no losses it is 1.

    References
    ----------
    Gaffke (2005) proposed the bound. Vlassis and Thomas (arXiv:2607.08415) proved it.

    Examples
    --------
    >>> round(gaffke_bound([0.1, 0.3] * 250, 0.05), 4)
    0.2095
    """
    losses, delta = as_losses(losses, delta)
    return tallied_gaffke_bound(losses, None, delta)


def tallied_gaffke_bound(losses: ArrayLike, counts: ArrayLike | None, delta: float) -> float:
    """Give `gaffke_bound` for losses that each occurred `counts` times."""
    values, totals = tally(as_probability("losses", losses), counts)
    below_one = values < 1
    if not below_one.any():
        return 1.0
    n, ones = totals.sum(), totals[~below_one].sum()
    values, totals = values[below_one], totals[below_one]
    if values[-1] == 0:
        return binomial_tail_bound(ones, n, delta)

    bound, is_exact = 1.0, False
    if not ones:
        # P(U > u) is at most Π (1 − u)/(1 − ℓ), with equality where no loss is above u.
        logs = np.log1p(-values)
        exponent = ((totals * logs).sum() + log(delta)) / n
        bound = as_risk(np.asarray(-expm1(exponent * (1 + _ROUNDING))))
        is_exact = exponent <= logs[-1]
    if not is_exact:
        bound = _quantile(np.append(values, 1.0), np.append(totals, ones + 1), delta, bound)

    # Two models' differences in error are 0, ½ or 1, and P(U > ½) is McNemar's p-value. So that no
    # tolerance decides which model is better, the side of ½ is settled by that exact figure.
    if bound >= 0.5 and np.array_equal(values, [0, 0.5]):
        # One float below ½, P(U > u) is greater by a factor of less than 1 + nε.
        level = delta * (1 - n * EPS)
        if tail_is_below(ones, ones + totals[0], np.asarray(0.5), level):
            return nextafter(0.5, 0)
    return bound


class _Tail(NamedTuple):
    log_chance: float  # at least ln P(U > u)
    error: float  # about how far above it
    tilt: float  # the c at which it was computed
    hazard: float  # about the density of S at 0, over P(S > 0)


def _quantile(values: Floats, counts: Floats, delta: float, bound: float) -> float:
    """Lower `bound` by Newton's method, to points only where P(U > u) ≤ δ has been shown."""
    n = float(counts.sum()) - 1
    low, high = float(values[0]), min(bound, nextafter(1, 0))
    u, tilt = _guess(values, counts, delta), inf
    for _ in range(_MOST_STEPS):
        u = min(u if u > low else (low + high) / 2, high)
        tail = _tail(values - u, counts, tilt)
        excess, tilt = tail.log_chance - log(delta), tail.tilt
        window = 10 * _TOLERANCE + tail.error
        if excess <= 0:
            bound = high = u
        else:
            low = u
        if -window <= excess <= 0 or nextafter(low, 1) >= high:
            break
        # The step is in ln(1 − u), of which ln P(U > u) is a linear function near 1.
        step = -(excess + window / 2) / (n * tail.hazard * (1 - u))
        moved = u - (1 - u) * expm1(min(step, 50))
        if excess <= 0 and moved >= u:
            break
        u = moved if excess <= 0 else max(moved, nextafter(u, 1))
    return bound


def _guess(values: Floats, counts: Floats, delta: float) -> float:
    """Give the quantile of the beta distribution that has the range, mean and variance of U."""
    least, size = values[0], counts.sum()
    scaled = (values - least) / (1 - least)
    mean = (counts * scaled).sum() / size
    variance = (counts * (scaled - mean) ** 2).sum() / size / (size + 1)
    total = mean * (1 - mean) / variance - 1
    return float(least + (1 - least) * betainccinv(mean * total, (1 - mean) * total, delta))


def _tail(scales: Floats, counts: Floats, start: float) -> _Tail:
    """Bound P(S > 0) from above, where S adds `counts` exponentials of each of the rising `scales`.

    For any tilt c it is E exp(cS) times the density at 0 of another such sum.
    """
    tilt = _saddle(scales, counts, start)
    x = tilt * scales
    x += 4 * EPS * np.abs(x)  # the chance rises with each scale, so these are rounded up
    logs = counts * np.log1p(-x)
    rounding = _ROUNDING * float(np.abs(logs).sum() + 1)
    density, error, hazard = _density_at_zero(np.append(-1, x / (1 - x)), np.append(1, counts))
    log_chance = log(density + error) - float(logs.sum()) + rounding
    return _Tail(log_chance, error / (density + error) + rounding, tilt, tilt * hazard)


def _saddle(scales: Floats, counts: Floats, start: float) -> float:
    """Find roughly the c that minimises E exp(cS) / c. It centres the other sum on 0."""
    pole = 1 / float(scales[-1])
    c = start
    if not c < pole:
        weighted = counts * scales
        mean, variance = float(weighted.sum()), float((weighted * scales).sum())
        c = min((1 + max(-mean, 0) / sqrt(variance)) / sqrt(variance), 0.75 * pole)
    for _ in range(_MOST_STEPS):
        tilted = scales / (1 - c * scales)
        weighted = counts * tilted
        slope = float(weighted.sum()) - 1 / c
        curvature = float((weighted * tilted).sum()) + 1 / c**2
        if slope**2 < 0.01 * curvature:
            break
        # Damped by the nearest pole ahead, Newton's step passes neither it nor the minimum.
        step = -slope / curvature
        c += step / (1 + max(step * float(tilted[-1]), -step / c))
    return c


def _density_at_zero(scales: Floats, counts: Floats) -> tuple[float, float, float]:
    """Give the density at 0 of a sum of exponentials, the most that it may be short by, and a rate.

    The trapezoid rule on the characteristic function adds the density at every multiple of a
    period, and so errs upwards. The rate is 1 minus the slope of the density's logarithm.
    """
    sizes = np.abs(scales)
    squares = sizes * sizes
    deviation = sqrt((counts * squares).sum())
    nats = -log(_TOLERANCE)
    # By Bernstein's inequality the sum is seldom this far from 0.
    period = abs((counts * scales).sum()) + deviation * sqrt(2 * nats) + sizes.max() * nats
    spacing = 2 * pi / float(period)

    terms = ceil(sqrt(2 * nats) / deviation / spacing)
    while True:
        rest, decay = _rest_of_integral(squares, counts, terms * spacing)
        excess = rest * deviation / _TOLERANCE
        if excess <= 1 or terms == _MOST_TERMS:
            break
        terms = min(ceil(terms * min(2, excess ** (1 / max(decay, 1)))), _MOST_TERMS)

    t = spacing * np.arange(1, terms + 1, dtype=np.float64)
    logs, remainder = _log_characteristic(scales, counts, t)
    phi = np.exp(logs)
    slack = expm1(remainder + _ROUNDING * (1 + t[-1] * (counts * sizes).sum()))
    total = 0.5 + float(phi.real.sum())
    error = rest + spacing * slack * (0.5 + float(np.abs(phi).sum()))
    rate = 1 - float((t * phi.imag).sum()) / total
    return spacing * total / pi, error / pi, max(rate, _TOLERANCE)


def _rest_of_integral(squares: Floats, counts: Floats, end: float) -> tuple[float, float]:
    """Bound the integral of |φ| from `end` on, and give the power of `end` by which that falls.

    ln |φ(t)| is concave in ln t, so beyond `end` |φ| is below a power of t.
    """
    x = squares * end**2
    decay = float((counts * x / (1 + x)).sum()) * (1 - _ROUNDING) - 1
    if decay <= 0:
        return inf, 0.0
    log_modulus = -0.5 * float((counts * np.log1p(x)).sum()) * (1 - _ROUNDING)
    return exp(log_modulus) * end / decay, decay


def _log_characteristic(scales: Floats, counts: Floats, t: Floats) -> tuple[NDArray, float]:
    """Give ln φ(t) = −Σ count · ln(1 − i · scale · t), and a bound on what a series left out."""
    logs, remainder = np.zeros(len(t), complex), 0.0
    if len(scales) * len(t) > _SERIES_FROM:
        small = np.abs(scales) * t[-1] <= _SERIES_RADIUS
        coefficients, remainder = _series(scales[small] * t[-1], counts[small])
        logs += polyval(1j * t / t[-1], coefficients)
        scales, counts = scales[~small], counts[~small]
    x = np.multiply.outer(t, scales)
    # Unlike BLAS, these sums round alike on any number of threads.
    logs.real -= 0.5 * (counts * np.log1p(x * x)).sum(axis=1)
    logs.imag += (counts * np.arctan(x)).sum(axis=1)
    return logs, remainder


def _series(x: Floats, counts: Floats) -> tuple[list[float], float]:
    """Expand −Σ count · ln(1 − xz) in powers of z, and bound the remainder for |z| ≤ 1."""
    radius = float(np.abs(x).max(initial=0))
    powers = counts * x
    remainder = float((powers * x).sum()) / (1 - radius)
    coefficients = [0.0, float(powers.sum())]
    while remainder > _TOLERANCE:
        powers *= x
        coefficients.append(float(powers.sum()) / len(coefficients))
        remainder *= radius
    return coefficients, remainder
