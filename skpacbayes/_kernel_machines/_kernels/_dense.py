"""Compiled passes over dense rows, for the kernels of the Euclidean distance.

A block of the RBF kernel in one call never waits for the GIL.
"""

import numpy as np
from numpy.typing import NDArray

from . import _exp
from ._jit import compiled, compiled_in_order

_HEIGHT = 32  # rows whose values stay in the cache from the product to the sum


@compiled
def _square(u: NDArray) -> float:
    total = 0.0
    for k in range(len(u)):
        total += u[k] * u[k]
    return total


@compiled_in_order
def widen(X: NDArray, centre: NDArray, sigma: float, last: bool, wide: NDArray) -> NDArray:
    """Write u = (x − centre)/σ, then 1 and −|u|²/2 with the norm `last` or first. Give |u|²."""
    d = X.shape[1]
    u, norms = np.empty(d), np.empty(len(X))
    for i in range(len(X)):
        for k in range(d):
            u[k] = (X[i, k] - centre[k]) / sigma
        for k in range(d):
            wide[i, k] = u[k]
        norms[i] = _square(u)
        wide[i, d + last], wide[i, d + 1 - last] = -norms[i] / 2, 1
    return norms


@compiled
def single_values(wide: NDArray, columns: NDArray, out: NDArray) -> None:
    """Write exp(wide @ columns) in float32."""
    np.dot(wide, columns, out)
    _exp.single(out.reshape(out.size))


@compiled
def double_sums(wide: NDArray, columns: NDArray, coef: NDArray, out: NDArray) -> None:
    """Write exp(wide @ columns) @ coef in float64."""
    n = columns.shape[1]
    buffer = np.empty(_HEIGHT * n)
    for start in range(0, len(wide), _HEIGHT):
        rows = wide[start : start + _HEIGHT]
        values = buffer[: len(rows) * n]
        tile = values.reshape(len(rows), n)
        np.dot(rows, columns, tile)
        _exp.double(values)
        np.dot(tile, coef, out[start : start + _HEIGHT])
