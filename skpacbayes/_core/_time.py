"""Rows in time: read each row's date or number, and describe the period that they cover."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..risks._targets import plain
from ._arguments import one_per_row
from ._fingerprint import is_numeric

_STRETCHES = 5


def read_time(time: Any, n: int) -> NDArray:
    """Check the argument ``time``, and give numbers or dates."""
    values = one_per_row(np.asarray(time), n, "time")
    if values.dtype.kind not in "iufM":
        from .._tabular._dates import as_dates  # pandas is slow to import

        if (dates := as_dates(time)) is None:
            raise ValueError(
                f"time must hold a date or a number for each row; got {plain(values[0])!r}. "
                "Convert it with pandas.to_datetime."
            )
        values = dates
    if missing := int(np.sum(~np.isfinite(values))):
        raise ValueError(f"time has {missing} missing values, among {n} rows.")
    return values


def span(time: NDArray) -> tuple[Any, Any]:
    """Give the first and the last time, with JSON types."""
    return plain(time.min()), plain(time.max())


def in_one_unit(time: NDArray) -> NDArray:
    """Write times as numbers that do not depend on their dtype, for a digest."""
    return time if is_numeric(time) else time.astype("datetime64[us]").view(np.int64)


def fifths(time: NDArray) -> list[NDArray]:
    """Cut the rows, in order of time, into five about equal stretches. Equal times stay in one."""
    earlier = np.searchsorted(np.sort(time), time)
    stretches = earlier * _STRETCHES // len(time)
    return [np.flatnonzero(stretches == k) for k in np.unique(stretches)]
