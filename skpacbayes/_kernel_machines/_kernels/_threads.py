"""Spread fixed blocks of work over the cores.

BLAS is held to one thread and the blocks never depend on the number of cores, so neither do the
results. Threading whole blocks also spreads the exponentials, which BLAS would leave on one core.
"""

import os
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from typing import ClassVar

from joblib import cpu_count
from threadpoolctl import LibController, ThreadpoolController

_MIN_THREADED_WORK = 400_000  # kernel values of wide rows; for fewer, a helper does not pay


class _Cores:
    """The process-wide hold on BLAS, which the first caller takes and the last gives back."""

    lock = threading.Lock()
    shared_limits: ClassVar[dict[LibController, int]] = {}  # for the last caller to restore
    users = 0
    count = 1
    local = threading.local()


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


@cache
def _threads_without_blas() -> int:
    """Count the threads allowed where threadpoolctl finds no BLAS, as with macOS's Accelerate."""
    # joblib sets both variables in its worker processes.
    for name in ("VECLIB_MAXIMUM_THREADS", "OMP_NUM_THREADS"):
        value = os.environ.get(name, "").partition(",")[0].strip()
        if value.isdecimal() and int(value):
            return min(int(value), cpu_count())
    return cpu_count()


def _limits() -> dict[LibController, int]:
    return {library: library.num_threads for library in _blas().lib_controllers}


def _set_limits(limits: dict[LibController, int]) -> None:
    # Under threadpoolctl 3.8 the thread that sets OpenBLAS's limit owns it, and other threads are
    # ignored, until it leaves a `with limit()`. Our last caller need not be the first, so leave
    # one at once. It restores the limits that it finds, which are the new ones.
    if changes := {lib: count for lib, count in limits.items() if lib.num_threads != count}:
        for library, count in changes.items():
            library.set_num_threads(count)
        with _blas().limit():
            pass


@contextmanager
def own_cores() -> Iterator[None]:
    """Take over the threads that BLAS was allowed, for the length of the block."""
    if getattr(_Cores.local, "inside", False):
        yield
        return
    with _Cores.lock:
        found = _limits()
        if not _Cores.users:
            _Cores.count = min(found.values()) if found else _threads_without_blas()
            _Cores.shared_limits = found
        else:
            # A limit that has not reached this thread is kept per thread, as MKL's and OpenMP's
            # are, and each caller restores its own.
            shared = _Cores.shared_limits
            _Cores.shared_limits = {lib: shared[lib] for lib in shared if found[lib] == 1}
        _set_limits(dict.fromkeys(found, 1))
        _Cores.users += 1
    _Cores.local.inside = True
    try:
        yield
    finally:
        _Cores.local.inside = False
        with _Cores.lock:
            _Cores.users -= 1
            own = {lib: found[lib] for lib in found if lib not in _Cores.shared_limits}
            _set_limits(own if _Cores.users else own | _Cores.shared_limits)


@cache
def _helpers() -> ThreadPoolExecutor:
    """Keep the helpers between calls: starting one takes as long as a small block."""
    return ThreadPoolExecutor(cpu_count() + 4, "skpacbayes")  # each starts when first needed


if hasattr(os, "register_at_fork"):  # a forked child has none of its parent's threads
    os.register_at_fork(after_in_child=_helpers.cache_clear)


def for_blocks(task: Callable[[slice], None], n: int, step: int, *, work: int) -> None:
    """Run `task` on consecutive slices of ``range(n)``, on this caller's share of the cores."""
    blocks = [slice(start, min(start + step, n)) for start in range(0, n, step)]
    with own_cores():
        helpers = min(_Cores.count // _Cores.users, len(blocks)) - 1
        if helpers < 1 or work < _MIN_THREADED_WORK:
            for block in blocks:
                task(block)
            return
        queue = iter(blocks)

        def drain() -> None:
            try:
                for block in queue:
                    task(block)
            finally:
                blocks.clear()  # an error or Ctrl-C stops the other threads too

        def help_out() -> None:
            with _Cores.lock:
                # For limits that are kept per thread, unless the caller has given BLAS back.
                if blocks:
                    _set_limits(dict.fromkeys(_blas().lib_controllers, 1))
            drain()

        futures: list[Future] = []
        try:
            futures += (_helpers().submit(help_out) for _ in range(helpers))
            drain()
        finally:
            blocks.clear()  # Ctrl-C within `submit` leaves a job that is not in `futures`
            started = [future for future in futures if not future.cancel()]
            errors = [future.exception() for future in started]  # waits for them all
        for error in filter(None, errors):
            raise error
