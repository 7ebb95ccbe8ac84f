"""Read dates."""

from ._cells import _as_dates as as_dates

__all__ = ["as_dates"]
