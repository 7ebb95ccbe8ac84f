"""Spread fixed blocks of work over the cores.

BLAS is held to one thread and the blocks never depend on the number of cores, so neither do the
results. Threading whole blocks also spreads the exponentials, which BLAS would leave on one core.
"""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import cache

from threadpoolctl import ThreadpoolController

_MIN_THREADED_WORK = (
    400_000  # kernel values; below this, starting a thread costs more than it saves
)


class _Cores:
    """The process-wide hold on BLAS, which the first caller takes and the last gives back."""

    lock = threading.Lock()
    hold = ExitStack()
    users = 0
    count = 1
    local = threading.local()


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


@contextmanager
def own_cores() -> Iterator[None]:
    """Take over the threads that BLAS was allowed, for the length of the block."""
    if getattr(_Cores.local, "inside", False):
        yield
        return
    with _Cores.lock:
        if not _Cores.users:
            _Cores.count = min((lib["num_threads"] for lib in _blas().info()), default=1)
            _Cores.hold.enter_context(_blas().limit(limits=1))
        _Cores.users += 1
    _Cores.local.inside = True
    try:
        yield
    finally:
        _Cores.local.inside = False
        with _Cores.lock:
            _Cores.users -= 1
            if not _Cores.users:
                _Cores.hold.close()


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

        with ThreadPoolExecutor(helpers) as pool:
            futures = [pool.submit(drain) for _ in range(helpers)]
            drain()
            for future in futures:
                future.result()
