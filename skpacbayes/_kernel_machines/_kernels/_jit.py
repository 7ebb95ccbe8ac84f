"""Compile with numba, and cache the result where that is possible."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

from numba import njit

# No "nnan" or "ninf": the compiler must not assume away an overflow.
_njit: Any = partial(
    njit, nogil=True, error_model="numpy", fastmath={"reassoc", "contract", "arcp", "nsz"}
)


def compiled(function: Callable) -> Any:
    """Compile `function` at its first call. A cache that cannot be used only costs time."""
    try:
        dispatcher = _njit(function, cache=True)
    except RuntimeError:  # no folder can be written to
        return _njit(function)
    # A folder that passed numba's trial may still fill up, or hold another user's files. numba has
    # no setting for that, and raises from inside the compilation of the caller.
    cache = getattr(dispatcher, "_cache", None)
    for name in ("load_overload", "save_overload"):
        if hasattr(cache, name):
            setattr(cache, name, partial(_none_on_os_error, getattr(cache, name)))
    return dispatcher


def _none_on_os_error(method: Callable, *arguments: Any) -> Any:
    with suppress(OSError):
        return method(*arguments)
    return None
