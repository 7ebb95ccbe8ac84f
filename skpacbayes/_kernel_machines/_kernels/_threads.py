"""Spread fixed blocks of work over the cores.

BLAS is held to one thread and the blocks never depend on the number of cores, so neither do the
results. Threading whole blocks also spreads the exponentials, which BLAS would leave on one core.
"""

import os
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import cache
from typing import ClassVar

from joblib import cpu_count
from threadpoolctl import LibController, ThreadpoolController

from ..._core._cancellation import checkpoint

_MIN_THREADED_WORK = 400_000  # kernel values of wide rows; for fewer, a helper does not pay

# Held while a thread imports or compiles for a first use. A fork waits for it, since the child
# would inherit Python's or numba's lock without the thread that gives it back.
loading = threading.RLock()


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


def _forget_other_threads() -> None:
    """In a forked child, drop the helpers and the holds on BLAS of threads that it lacks."""
    _helpers.cache_clear()
    users = int(getattr(_Cores.local, "inside", False))
    if _Cores.users and not users:
        _set_limits(_Cores.shared_limits)
    _Cores.users = users


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_other_threads)
    for lock in (_Cores.lock, loading):  # a fork takes the last one first
        os.register_at_fork(
            before=lock.acquire, after_in_parent=lock.release, after_in_child=lock.release
        )


def for_blocks(task: Callable[[slice], None], n: int, step: int, *, work: int) -> None:
    """Run `task` on consecutive slices of ``range(n)``, on this caller's share of the cores."""
    blocks = [slice(start, min(start + step, n)) for start in range(0, n, step)]
    with own_cores():
        helpers = min(_Cores.count // _Cores.users, len(blocks)) - 1
        if helpers < 1 or work < _MIN_THREADED_WORK:
            for block in blocks:
                checkpoint()
                task(block)
            return
        queue, errors = iter(blocks), list[BaseException]()

        def drain() -> None:
            try:
                for block in queue:
                    checkpoint()
                    task(block)
            finally:
                blocks.clear()  # an error or Ctrl-C stops the other threads too

        def help_out(busy: threading.Lock) -> None:
            with busy:
                try:
                    with _Cores.lock:
                        # For limits that are kept per thread, unless the caller has left.
                        if blocks:
                            _set_limits(dict.fromkeys(_blas().lib_controllers, 1))
                    drain()
                except BaseException as error:
                    errors.append(error)

        # Not futures: a `submit` that fails or is interrupted may still have queued its job.
        locks = [threading.Lock() for _ in range(helpers)]
        try:
            # The pool closes when the main thread ends, and the system may refuse a thread.
            with suppress(RuntimeError):
                for busy in locks:
                    _helpers().submit(help_out, busy)
            drain()
        finally:
            blocks.clear()  # a helper that starts after this finds nothing to do
            for busy in locks:
                with busy:
                    pass
        if errors:
            raise errors[0]
