"""Compiled loops for eˣ = 2ᵏeʳ, and for whole blocks of the RBF kernel. This file imports numba.

NumPy vectorises its own eˣ in float64 only with AVX-512. Without these loops a search takes 10 to
20% longer in the mean, on a processor with AVX2. A block in one call never waits for the GIL.
"""

from math import factorial, log
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._jit import compiled

_HEIGHT = 128  # vectors whose values stay in the cache from the product to the sum
_DOUBLE_FLOOR = -746.0  # exp of this rounds to 0
_LN2 = log(2)
# With |r| ≤ ln(2)/2, the terms that these series leave out are under the type's precision.
_DOUBLE_SERIES = tuple(1 / factorial(k) for k in range(13, -1, -1))
_SINGLE_SERIES = tuple(np.float32(term) for term in _DOUBLE_SERIES[-8:])


@compiled
def _series(terms: tuple, r: Any) -> Any:
    """Sum the odd and the even powers apart, so that neither waits for the other."""
    odd, even, square = terms[0], terms[1], r * r
    for k in range(2, len(terms), 2):
        odd, even = odd * square + terms[k], even * square + terms[k + 1]
    return odd * r + even


@compiled
def exp_double(values: NDArray) -> None:
    """Exponentiate a float64 vector in place."""
    for i in range(len(values)):
        x = values[i]
        held = x if x > _DOUBLE_FLOOR else 0.0
        k = np.rint(held * (1 / _LN2))
        # 2ᵏ may be a denormal, whose bits are laid out otherwise.
        power = np.int64(np.int64(np.int32(k) + 1023 + 64) << 52).view(np.float64) * 2.0**-64
        values[i] = 0.0 if x <= _DOUBLE_FLOOR else _series(_DOUBLE_SERIES, x - k * _LN2) * power


@compiled
def exp_single(values: NDArray, least: float) -> None:
    """Exponentiate a float32 vector in place, with any value below `least` raised to it."""
    floor = np.float32(least)
    for i in range(len(values)):
        x = floor if values[i] < floor else values[i]
        k = np.rint((x if x > floor else floor) * np.float32(1 / _LN2))  # never NaN
        power = np.int32((np.int32(k) + 127) << 23).view(np.float32)
        values[i] = _series(_SINGLE_SERIES, x - k * np.float32(_LN2)) * power


@compiled
def single_values(wide: NDArray, columns: NDArray, least: float, out: NDArray) -> None:
    """Write exp(wide @ columns) in float32."""
    np.dot(wide, columns, out)
    exp_single(out.reshape(out.size), least)


@compiled
def double_sums(
    vectors: NDArray, across: NDArray, coef: NDArray, dense: bool, sums: NDArray
) -> None:
    """Add coef.T @ exp(vectors @ across) to `sums`. Unless `dense`, skip the zeros of `coef`."""
    columns, n = sums.shape
    buffer, product = np.empty(_HEIGHT * n), np.empty((columns, n))
    for start in range(0, len(vectors), _HEIGHT):
        part = coef[start : start + _HEIGHT]
        values = buffer[: len(part) * n]
        tile = values.reshape(len(part), n)
        np.dot(vectors[start : start + _HEIGHT], across, tile)
        exp_double(values)
        if dense:
            np.dot(part.T, tile, product)
            for k in range(columns):
                for i in range(n):
                    sums[k, i] += product[k, i]
            continue
        for j in range(len(part)):
            for k in range(columns):
                factor = part[j, k]
                if factor != 0:
                    for i in range(n):
                        sums[k, i] += factor * tile[j, i]
