"""Arithmetic that errs upwards, so that rounding never makes a bound false."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._arguments import FloatOrArray, Floats

EPS = float(np.finfo(np.float64).eps)
# Covers a few dozen operations that do not cancel, each wrong by half a unit in the last place.
ROUND_UP = 1 + 32 * EPS


def unwrap(value: ArrayLike) -> FloatOrArray:
    """Return a Python scalar for a result without dimensions, and otherwise the array."""
    array = np.asarray(value)
    return array.item() if array.ndim == 0 else array


def as_risk(value: Floats) -> FloatOrArray:
    """Round a computed bound up, and clip it to 1."""
    return unwrap(np.minimum(np.minimum(value, 1.0) * ROUND_UP, 1.0))


def first_integer(
    holds: Callable[[NDArray[np.int64]], NDArray[np.bool_]],
    low: NDArray[np.int64],
    high: NDArray[np.int64],
) -> NDArray[np.int64]:
    """Bisect for the first integer in (low, high] at which `holds`, taken as true at `high`.

    The result is `high` or a point where `holds` was seen to be true, even if it is not monotone.
    """
    while (is_open := high - low > 1).any():
        middle = high - (high - low) // 2
        found = holds(middle)
        low, high = np.where(is_open & ~found, middle, low), np.where(found, middle, high)
    return high


def first_float(holds: Callable[[Floats], NDArray[np.bool_]], low: Floats) -> Floats:
    """Bisect for the first float in (low, 1] at which `holds`, taken as true at 1."""
    # Non-negative floats are ordered like their bits, so 62 steps resolve a root of any size.
    # The absolute value clears the sign bit of -0.0.
    bits = first_integer(
        lambda middle: holds(np.asarray(middle).view(np.float64)),
        np.asarray(np.abs(low)).view(np.int64),
        np.ones(np.shape(low)).view(np.int64),
    )
    return bits.view(np.float64)
