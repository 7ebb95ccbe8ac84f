"""Compile with numba, and cache the result where that is possible."""

from collections.abc import Callable
from contextlib import nullcontext, suppress
from functools import partial, wraps
from typing import Any

import numpy as np
from numba import config, njit
from numba.extending import overload

from ._threads import loading

# No "nnan" or "ninf": the compiler must not assume away an overflow.
_LIBERTIES = {"reassoc", "contract", "arcp", "nsz"}


def compiled(function: Callable, *, in_order: bool = False) -> Any:
    """Compile `function` at its first call. Unless `in_order`, its arithmetic may be reordered."""
    if config.DISABLE_JIT:  # type: ignore[attr-defined]
        return np.errstate(all="ignore")(function)  # compiled code overflows in silence
    call = wraps(function)(_with_cache(partial(njit, function, nogil=True, **_options(in_order))))
    build_in(call, function, in_order=in_order)  # so only a call from Python ever meets the cache
    return call


def build_in(function: Callable, body: Callable, *, in_order: bool) -> None:
    """Make compiled callers of `function` run `body`."""
    overload(function, jit_options=_options(in_order), strict=False)(lambda *types: body)


def _options(in_order: bool) -> Any:
    return {"error_model": "numpy", "fastmath": False if in_order else _LIBERTIES}


def _with_cache(jit: Callable) -> Callable:
    """Run from numba's cache. One that cannot be used only costs time."""
    current = uncached = jit()
    with suppress(RuntimeError):  # no folder can be written to
        current = jit(cache=True)
    loaded = set()

    def call(*arguments: Any) -> Any:
        nonlocal current
        types = tuple([getattr(argument, "dtype", None) for argument in arguments])
        with nullcontext() if types in loaded else loading:
            try:
                result = current(*arguments)
            except Exception:
                # A damaged or full cache raises anything, before the function runs. An error
                # of the function's own comes again.
                current = uncached
                result = current(*arguments)
                with suppress(RuntimeError, OSError):
                    jit(cache=True).recompile()  # empties the index, for the next process to fill
        loaded.add(types)
        return result

    return call
