"""A scaler whose first fit has cost digits, so that fitting it again does not cancel it."""

import numpy as np

from .._callers._scaler import rounding_left
from .._core._containers import take
from ._case import Case, Finding, finding

_TOLERANCE = 1e-4  # of a scaled column, whose spread is about 1


def scaler_rounding(case: Case) -> Finding | None:
    """Name the column that rounding moves the most, if that is by more than the tolerance."""
    if (first := case.callers.scaler) is None:
        return None
    row = take(case.sample.rows.X, np.arange(1))
    dtype = row.dtype if hasattr(row, "dtype") else np.asarray(row).dtype
    moved = np.nan_to_num(rounding_left(first, case.estimator._scaler_, dtype), posinf=1.0)
    column = getattr(first, "feature_names_in_", range(len(moved)))[int(moved.argmax())]
    return finding(
        moved.max() > _TOLERANCE,
        f"the pipeline's scaler has rounded away the prior rows' digits in column {column!r}, as "
        "an extreme value among the other rows, or float32, can make it do",
    )
