"""Margins, and the expected loss of a Gaussian posterior as a function of them."""

from functools import cache
from math import pi, sqrt

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr

_NEGLIGIBLE = 1e-9
_STEPS = 16  # grid points for each doubling of μ
_BINS = 512
_LOWEST = -4  # log2 of the least μ times the greatest margin


def expected_loss(margins: NDArray, theta: float) -> NDArray:
    """Bound, for each row, the chance that a draw's lead over some rival is at most `theta`."""
    singles = ndtr(theta - margins)
    loss = np.minimum(singles.sum(axis=1), 1.0)
    # The union bound is exact enough unless two rivals both matter.
    crowded = np.flatnonzero(loss - singles.max(axis=1) > _NEGLIGIBLE)
    for rows in np.array_split(crowded, len(crowded) // 2048 + 1):
        loss[rows] = np.minimum(loss[rows], _several_rivals(sqrt(2) * (margins[rows] - theta)))
    return loss


def _several_rivals(gaps: NDArray) -> NDArray:
    """Bound 1 − ∫ Φ′(t) Πₖ Φ(t + gapₖ) dt from above by the trapezoid rule.

    With K factors the integrand's modulus along Im t = a integrates to at most exp(K a²/2), so
    step h errs by at most 2 exp(K a²/2)/(exp(2πa/h) − 1). With a = 2π/(hK) and this h, that
    is under the amount added. Cutting the tails only raises the result.
    """
    step = pi * sqrt(2 / ((gaps.shape[1] + 1) * -np.log(_NEGLIGIBLE / 4)))
    nodes = step * np.arange(-int(6.5 / step) - 1, int(6.5 / step) + 2)
    mass = np.tile(step * np.exp(-(nodes**2) / 2) / sqrt(2 * pi), (len(gaps), 1))
    for column in gaps.T:
        near = np.flatnonzero(column < 15)  # further out, the factor is 1 to float64's precision
        mass[near] *= ndtr(nodes + column[near, None])
    return 1 - mass.sum(axis=1) + _NEGLIGIBLE


class LossCurves:
    """Estimates of the mean loss for every μ at once. They guide the search and certify nothing.

    The loss depends on μ times a margin, so on a logarithmic axis the mean over the rows is a
    convolution of their histogram: one pass over the rows serves all μ and θ.
    """

    def __init__(self, margins: NDArray, share: NDArray, thetas: NDArray) -> None:
        # Weighing the r-th closest rival by 2/(r(r + 1)) is exact at μ = 0 and as μ grows.
        rank = np.arange(1, margins.shape[1] + 1)
        mass = (share[:, None] * (2 / (rank * (rank + 1)))).ravel()
        values = (np.sort(margins, axis=1) if len(rank) > 1 else margins).ravel()
        finite = np.isfinite(values)
        lost, mass, values = mass[~finite].sum(), mass[finite], values[finite]
        top = max(float(np.abs(values).max(initial=0)), 1e-100)
        depth = -_STEPS * np.log2(np.maximum(np.abs(values) / top, 2.0 ** ((2 - _BINS) / _STEPS)))
        bins = depth.astype(np.intp)
        part, bins = depth - bins, bins + _BINS * (values <= 0)
        counts = np.bincount(bins, mass * (1 - part), 2 * _BINS)
        counts += np.bincount(bins + 1, mass * part, 2 * _BINS)
        spectrum = np.fft.rfft(counts.reshape(2, 1, _BINS), 2 * _BINS) * _spectra(tuple(thetas))
        curves = np.fft.irfft(spectrum.sum(axis=0), 2 * _BINS)[:, _BINS - 1 : -1]
        self.grid = 2.0 ** (np.arange(_BINS) / _STEPS + _LOWEST) / top
        self._curves = np.clip(curves + lost, 0, 1)

    def at(self, mu: NDArray) -> NDArray:
        """Estimate the mean loss, with one row for each θ."""
        return np.array([np.interp(mu, self.grid, curve) for curve in self._curves])


@cache
def _spectra(thetas: tuple[float, ...]) -> NDArray:
    """Transform the loss of positive and of negative margins along the logarithmic axis."""
    size = 2.0 ** (np.arange(1 - _BINS, _BINS) / _STEPS + _LOWEST)
    signs = np.array([1.0, -1.0])[:, None, None]
    return np.fft.rfft(ndtr(np.array(thetas)[:, None] - signs * size), 2 * _BINS)
