"""Write a loop once, for NumPy to run on whole vectors and for numba to compile.

In Python, ``for k in lanes(n)`` runs once, with k a slice. Compiled, it counts from 0 to n. So no
pass of such a loop may read what another writes, except through `total` and `greatest`. Both
ways round alike, provided that every mix of float32 and float64 is spelt out with NumPy's types.

numba does not notice that callers are stale, so after a change here delete ``__pycache__``.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

# What compiled code runs in each function's place.
BODIES: dict[Callable, Callable] = {}


def built_in(function: Callable) -> Any:
    """Let compiled code call `function`, which stays plain Python for other callers."""
    BODIES[function] = function
    return function


def lanes(n: int) -> Any:
    """Give every position below `n` at once."""
    return (slice(n),)


def where(condition: Any, yes: Any, no: Any) -> Any:
    """Choose in each lane."""
    return np.where(condition, yes, no) if condition.ndim else yes if condition else no


def total(values: Any) -> Any:
    """Add the lanes up. The order differs between the two ways, and so may the last digits."""
    return values.sum()


def greatest(values: Any) -> Any:
    """Give the greatest lane."""
    return values.max()


BODIES[lanes] = lambda n: range(np.uint64(n))  # an index that may be negative does not vectorise
BODIES[where] = lambda condition, yes, no: yes if condition else no
BODIES[total] = BODIES[greatest] = lambda values: values
