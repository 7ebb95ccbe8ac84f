"""The numbers that bounds take and give: checked arguments, and safe rounding."""

from collections.abc import Callable
from typing import Any, TypeAlias, cast

import numpy as np
from numpy.typing import ArrayLike, NDArray

# Turn the arguments of a bound into checked float64 arrays.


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


def as_losses(losses: ArrayLike, delta: float) -> tuple[Floats, float]:
    """Check the arguments of a bound that takes one list of losses and one δ."""
    losses, failure = as_probability("losses", losses), as_delta(delta)
    if losses.ndim != 1:
        raise ValueError(f"losses must be a list, one loss per row; got shape {losses.shape}.")
    if failure.ndim:
        raise ValueError(f"delta must be a single number; got shape {failure.shape}.")
    return losses, float(failure)


def tally(losses: Floats, counts: ArrayLike | None) -> tuple[Floats, Floats]:
    """Give the distinct losses that occurred, and how often each did.

    They are sorted, so that not even a bound's rounding depends on the order of the rows.
    """
    if counts is None:
        values, occurrences = np.unique(losses, return_counts=True)
        return values, occurrences.astype(np.float64)
    values, codes = np.unique(losses, return_inverse=True)
    totals = np.bincount(codes, counts).astype(np.float64)
    return values[totals > 0], totals[totals > 0]


def pac_bayes_terms(
    q: ArrayLike, kl: ArrayLike, n: ArrayLike, delta: ArrayLike
) -> tuple[Floats, Floats, Floats]:
    """Return what every PAC-Bayes bound is made of: q, KL + ln(1/δ), and n."""
    return (
        as_probability("q", q),
        as_nonnegative("kl", kl) - np.log(as_delta(delta)),
        as_count("n", n),
    )


# Arithmetic that errs upwards, so that rounding never makes a bound false.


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
