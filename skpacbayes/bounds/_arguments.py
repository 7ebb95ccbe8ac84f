"""Turn the arguments of a bound into checked float64 arrays."""

from typing import Any, TypeAlias, cast

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats: TypeAlias = NDArray[np.float64]
# A float for scalar arguments and an array otherwise. A union would make every caller narrow it.
FloatOrArray: TypeAlias = Any

# The margins for rounding are checked against high-precision arithmetic up to here.
MAX_ROWS = 10**12


def in_interval(name: str, value: ArrayLike, low: float, high: float, ends: str = "[]") -> Floats:
    """Return `value` as float64 if it lies in the interval, whose brackets are `ends`."""
    if isinstance(value, int | float) and low < value < min(high, MAX_ROWS):
        return cast(Floats, np.float64(value))  # ten times as quick as an array without dimensions
    array = np.asarray(value)
    if array.dtype.kind not in "biuf":
        raise ValueError(f"{name} must be a real number or an array of them; got {value!r}.")
    array = array.astype(np.float64, copy=False)
    # NaN fails every comparison, so it is refused here too.
    inside = (array >= low if ends[0] == "[" else array > low) & (
        array <= high if ends[1] == "]" else array < high
    )
    if not inside.all():
        bad = array[~inside][0]
        raise ValueError(
            f"{name} must be in {ends[0]}{low:g}, {high:g}{ends[1]}; "
            f"got {'NaN' if np.isnan(bad) else bad}."
        )
    return array


def as_probability(name: str, value: ArrayLike) -> Floats:
    return in_interval(name, value, 0, 1)


def as_nonnegative(name: str, value: ArrayLike) -> Floats:
    return in_interval(name, value, 0, np.inf)


def as_delta(delta: ArrayLike) -> Floats:
    return in_interval("delta", delta, 0, 1, "()")


def as_count(name: str, value: ArrayLike, least: int = 1) -> Floats:
    array = in_interval(name, value, least, MAX_ROWS)
    if not isinstance(value, int) and (fractional := array != np.floor(array)).any():
        raise ValueError(f"{name} must be a whole number; got {array[fractional][0]}.")
    return array


def pac_bayes_terms(
    q: ArrayLike, kl: ArrayLike, n: ArrayLike, delta: ArrayLike
) -> tuple[Floats, Floats, Floats]:
    """Return what every PAC-Bayes bound is made of: q, KL + ln(1/δ), and n."""
    return (
        as_probability("q", q),
        as_nonnegative("kl", kl) - np.log(as_delta(delta)),
        as_count("n", n),
    )
