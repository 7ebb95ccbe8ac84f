"""Compile with numba, and cache the result where that is possible."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

from numba import njit

# No "nnan" or "ninf": the compiler must not assume away an overflow.
_LIBERTIES = {"reassoc", "contract", "arcp", "nsz"}


def compiled(function: Callable) -> Any:
    """Compile `function` at its first call, with leave to reorder its arithmetic."""
    return _cached(function, _LIBERTIES)


def compiled_in_order(function: Callable) -> Any:
    """Compile `function` at its first call, with its arithmetic as it is written."""
    return _cached(function, False)


def _cached(function: Callable, fastmath: set[str] | bool) -> Any:
    """Compile with a cache. One that cannot be used only costs time."""
    jit: Any = partial(njit, function, nogil=True, error_model="numpy", fastmath=fastmath)
    try:
        dispatcher = jit(cache=True)
    except RuntimeError:  # no folder can be written to
        return jit()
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
