"""Run the descent in NumPy until numba is worth its wait: seconds to compile, tenths to load.

Both ways take the same steps to the last bit, so no result depends on when a process changes over.
"""

import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._kernels._functions import FEW_ROWS
from .._kernels._threads import loading
from . import _steps

_steps_left = 6000  # in NumPy these take about as long as loading the compiled code


def descend(gram: NDArray, slot: NDArray, *arguments: Any) -> tuple[int, int, int]:
    """Call `_steps.descend`."""
    global _steps_left
    if _steps_left > 0 and len(slot) <= FEW_ROWS and "numba" not in sys.modules:
        with np.errstate(all="ignore"):  # as compiled code is silent
            status, steps, size = _steps.descend(gram, slot, *arguments)
        _steps_left -= steps
        return status, steps, size
    with loading:
        from . import _compiled

    return _compiled.descend(gram, slot, *arguments)
