"""The one pruning rule: drop what is more than a standard error behind the best so far.

It ends a walk up C, whether that estimates risks or bounds them, and `LearntWeights` applies it to
the finished estimates. It only saves time: a candidate that is dropped has been paid for.
"""

from math import sqrt
from typing import Any


def standard_error(risk: float, n: int) -> float:
    """Give that of a mean of n losses in [0, 1], and no less than one row's share."""
    return sqrt(max(risk * (1 - risk), 1 / n) / n)


def is_behind(risk: Any, best: float, n: int, allowance: float = 1.0) -> Any:
    """Compare figures from n rows. `allowance` multiplies the standard error."""
    return risk > best + allowance * standard_error(best, n)
