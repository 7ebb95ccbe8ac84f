"""Margins, and the expected loss of a Gaussian posterior as a function of them."""

from functools import cache, lru_cache
from math import pi, sqrt

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.special import log_ndtr, ndtr

_NEGLIGIBLE = 1e-9
# The table of ln Φ(t + gap). Above it Φ is 1 to float64's precision; below, a row counts as lost.
_LEAST_GAP, _GREATEST_GAP, _SPACING = -10.0, 15.0, 1 / 256
# Cubic interpolation errs by 3h⁴/128 times the fourth derivative, which for ln Φ is within ±6.
_INTERPOLATION_ERROR = 6 * 3 / 128 * _SPACING**4
_STEPS = 16  # grid points for each doubling of μ
_BINS = 512
_LOWEST = -4  # log2 of the least μ times the greatest margin
_SIZES = 2.0 ** (np.arange(1 - _BINS, _BINS) / _STEPS + _LOWEST)


def expected_loss(margins: NDArray, theta: float) -> NDArray:
    """Bound, for each row, the chance that a draw's lead over some rival is at most `theta`."""
    singles = ndtr(theta - margins)
    if singles.shape[1] == 1:
        return singles[:, 0]
    loss = np.minimum(singles.sum(axis=1), 1.0)
    # The union bound is exact enough unless two rivals both matter.
    crowded = np.flatnonzero(loss - singles.max(axis=1) > _NEGLIGIBLE)
    for start in range(0, len(crowded), 2048):
        rows = crowded[start : start + 2048]
        loss[rows] = np.minimum(loss[rows], _several_rivals(sqrt(2) * (margins[rows] - theta)))
    return loss


def _several_rivals(gaps: NDArray) -> NDArray:
    """Bound 1 − ∫ Φ′(t) Πₖ Φ(t + gapₖ) dt from above by the trapezoid rule.

    With K factors the integrand's modulus along Im t = a integrates to at most exp(K a²/2), so
    step h errs by at most 2 exp(K a²/2)/(exp(2πa/h) − 1). With a = 2π/(hK) and this h, that
    is under the amount added. Cutting the tails only raises the result.
    """
    weights, table = _quadrature(gaps.shape[1])
    near = gaps < _GREATEST_GAP
    counts = near.sum(axis=1)
    place = (np.maximum(gaps[near], _LEAST_GAP) - _LEAST_GAP) / _SPACING
    cell = place.astype(np.int32)
    b = place - cell
    a, c, d = b + 1, b - 1, b - 2
    lagrange = np.column_stack([b * c * d / -6, a * c * d / 2, a * b * d / -2, a * b * c / 6])
    columns = cell[:, None] + np.arange(4, dtype=np.int32)
    layout = lagrange.ravel(), columns.ravel(), 4 * np.append(0, counts.cumsum())
    logs = sparse.csr_array(layout, shape=(len(gaps), len(table))) @ table
    right = np.exp(logs - _INTERPOLATION_ERROR * counts[:, None]) @ weights
    right[~(gaps >= _LEAST_GAP).all(axis=1)] = 0
    return 1 - right + _NEGLIGIBLE


@lru_cache(maxsize=4)
def _quadrature(n_rivals: int) -> tuple[NDArray, NDArray]:
    """Give the trapezoid rule's weights, and ln Φ(t + gap) at its nodes for a grid of gaps."""
    step = pi * sqrt(2 / ((n_rivals + 1) * -np.log(_NEGLIGIBLE / 4)))
    nodes = step * np.arange(-int(6.5 / step) - 1, int(6.5 / step) + 2)
    gaps = np.arange(_LEAST_GAP - _SPACING, _GREATEST_GAP + 3 * _SPACING, _SPACING)
    return step * np.exp(-(nodes**2) / 2) / sqrt(2 * pi), log_ndtr(gaps[:, None] + nodes)


class LossCurves:
    """Estimates of the mean loss for every μ at once. They guide the search and certify nothing.

    The loss depends on μ times a margin, so on a logarithmic axis the mean over the rows is a
    convolution of their histogram: one pass over the rows serves all μ and θ.
    """

    def __init__(self, margins: NDArray, share: NDArray, thetas: NDArray) -> None:
        # Weighing the r-th closest rival by 2/(r(r + 1)) is exact at μ = 0 and as μ grows.
        rank = np.arange(1, margins.shape[1] + 1)
        mass = (share[:, None] * (2 / (rank * (rank + 1)))).ravel()
        if len(rank) > 1:
            margins = np.sort(margins, axis=1)
            # A row is lost only once, however many rivals beat it, so the others' terms must fade.
            margins[:, 1:] = np.abs(margins[:, 1:])
        values = margins.ravel()
        finite = np.isfinite(values)
        lost = mass[np.isneginf(values)].sum()
        mass, values = mass[finite], values[finite]
        top = max(float(np.abs(values).max(initial=0)), 1e-100)
        depth = -_STEPS * np.log2(np.maximum(np.abs(values) / top, 2.0 ** ((2 - _BINS) / _STEPS)))
        bins = depth.astype(np.intp)
        part = depth - bins
        bins[values <= 0] += _BINS
        counts = np.bincount(bins, mass * (1 - part), 2 * _BINS)
        counts += np.bincount(bins + 1, mass * part, 2 * _BINS)
        spectrum = np.fft.rfft(counts.reshape(2, 1, _BINS), 2 * _BINS) * _spectra(tuple(thetas))
        curves = np.fft.irfft(spectrum.sum(axis=0), 2 * _BINS)[:, _BINS - 1 : -1]
        self.grid = _SIZES[-_BINS:] / top
        self._curves = np.clip(curves + lost, 0, 1)

    def at(self, mu: NDArray) -> NDArray:
        """Estimate the mean loss, with one row for each θ."""
        return np.array([np.interp(mu, self.grid, curve) for curve in self._curves])


@cache
def _spectra(thetas: tuple[float, ...]) -> NDArray:
    """Transform the loss of positive and of negative margins along the logarithmic axis."""
    signs = np.array([1.0, -1.0])[:, None, None]
    return np.fft.rfft(ndtr(np.array(thetas)[:, None] - signs * _SIZES), 2 * _BINS)
