"""A block of the RBF kernel in one compiled call, which never waits for the GIL."""

import numpy as np
from numpy.typing import NDArray

from . import _exp
from ._jit import compiled

_HEIGHT = 32  # rows whose values stay in the cache from the product to the sum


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
