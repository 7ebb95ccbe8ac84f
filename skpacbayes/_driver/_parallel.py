"""Run a search's batches in threads, in processes or on a Dask cluster.

joblib's settings choose among those, and joblib runs the batches, with two exceptions. A kernel
machine's go to plain threads, because joblib looks for results only every 10 ms, and a whole search
may take 100. And under Dask they go straight to the cluster, for two reasons. joblib's Dask backend
never hears of a task that the scheduler has given up, and waits for ever. And it would scatter the
sample, which then dies with the worker that holds it. Here the sample is a worker plugin, which the
scheduler hands to every worker, also to one that joins later.
"""

import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from queue import SimpleQueue
from threading import Event, Semaphore, Thread
from time import monotonic
from typing import Any
from uuid import uuid4

from joblib import parallel_config
from joblib.parallel import ThreadingBackend, get_active_backend
from sklearn import config_context, get_config
from sklearn.utils.parallel import Parallel, delayed

from .._core._cancellation import Cancellable
from .._core._sample import Sample

_HEAD_START = 0.1  # seconds until other threads join the caller's
_RETRIES = 3
_PATIENCE = 30.0  # seconds without any worker; a restart takes a few
_ADVICE = "If memory ran out, lower cache_size or give the workers more."


@dataclass(frozen=True, eq=False)
class SampleHandle:
    """A sample. If the workers hold it under a `name`, only that name travels with a batch."""

    sample: Sample | None
    name: str | None = None

    def get(self) -> Sample:
        """Give the sample, in whichever process this runs."""
        if self.sample is not None:
            return self.sample
        from distributed import get_worker

        plugin: Any = get_worker().plugins[str(self.name)]
        return plugin.sample

    def __reduce__(self) -> tuple[Any, ...]:
        return SampleHandle, (None if self.name else self.sample, self.name)


def dask_backend() -> Any:
    """Give joblib's active backend if it is Dask's, and else None."""
    distributed, backend = sys.modules.get("distributed"), get_active_backend()[0]
    client = getattr(backend, "client", None)
    return backend if distributed is not None and isinstance(client, distributed.Client) else None


@contextmanager
def broadcast(sample: Sample) -> Iterator[SampleHandle]:
    """Make `sample` available to the active joblib backend for the length of the block."""
    sample = replace(sample)  # without its cached parts, which would be sent as well
    if (backend := dask_backend()) is None:
        yield SampleHandle(sample)
        return
    from distributed import WorkerPlugin

    client, name = backend.client, f"skpacbayes-{uuid4().hex}"
    plugin: Any = WorkerPlugin()
    plugin.sample = sample
    try:
        _register(client, plugin, name)
        yield SampleHandle(sample, name)
    finally:
        # A worker that is lost or restarts just now has nothing to drop.
        with suppress(OSError, KeyError, ValueError):
            client.unregister_worker_plugin(name)


def _register(client: Any, plugin: Any, name: str) -> None:
    """Hand a plugin to the workers, and try again if one is lost on the way."""
    for _ in range(_RETRIES):
        with suppress(OSError):
            client.register_plugin(plugin, name=name)
            return
    client.register_plugin(plugin, name=name)


def results_of(
    work: Callable, calls: Iterable[Sequence[Any]], n_jobs: int | None, *, threads: bool
) -> Iterator[Any]:
    """Yield what `work` returns for each list of arguments, in order."""
    if (backend := dask_backend()) is not None:
        yield from _on_cluster(backend, work, calls)
        return
    prefer = "threads" if threads else None
    backend, default = get_active_backend(prefer=prefer)
    if threads and type(backend) is ThreadingBackend:
        count = backend.effective_n_jobs(default if n_jobs is None else n_jobs)
        if count > 1:
            yield from _in_threads(count, work, calls)
            return
    lazy = backend.supports_return_generator
    parallel = Parallel(n_jobs, prefer=prefer, return_as="generator" if lazy else "list")
    with Cancellable() as cancellable:  # joblib cannot stop a thread
        yield from parallel(delayed(cancellable.run)(work, *arguments) for arguments in calls)


def _in_threads(count: int, work: Callable, calls: Iterable[Sequence[Any]]) -> Iterator[Any]:
    """Begin in this thread alone. Short batches are mostly Python, and are slower side by side."""
    config, slots, ended = get_config(), Semaphore(count), Event()
    waiting = deque((Future[Any](), arguments) for arguments in calls)
    unclaimed: SimpleQueue = SimpleQueue()
    for job in (*waiting, *[None] * count):
        unclaimed.put(job)

    def run(arguments: Sequence[Any]) -> Any:
        with config_context(**config):
            return cancellable.run(work, *arguments)

    def help_out() -> None:
        ended.wait(_HEAD_START)
        for future, arguments in iter(unclaimed.get, None):
            with slots:
                if not ended.is_set() and future.set_running_or_notify_cancel():
                    try:
                        future.set_result(run(arguments))
                    except BaseException as error:
                        future.set_exception(error)

    def run_here(arguments: Sequence[Any]) -> Any:
        slots.acquire()
        result = run(arguments)
        slots.release()  # after an error, not until the work is called off
        return result

    with Cancellable() as cancellable:
        try:
            for _ in range(count):  # no executor, which refuses work once the main thread has ended
                Thread(target=help_out, daemon=True).start()
            while waiting:
                future, arguments = waiting.popleft()
                yield run_here(arguments) if future.cancel() else future.result()
        finally:
            ended.set()
            slots.release()


def _on_cluster(backend: Any, work: Callable, calls: Iterable[Sequence[Any]]) -> Iterator[Any]:
    client, options = backend.client, {**backend.submit_kwargs, "pure": False}
    backend.effective_n_jobs(-1)  # it raises if no worker comes up in time
    patience = max(_PATIENCE, backend.wait_for_workers_timeout or 0)
    futures = [client.submit(_Batch(work, own, get_config()), **options) for own in calls]
    try:
        # A search that itself runs on a worker must give up its thread while it waits.
        with backend.retrieval_context():
            for future in futures:
                yield _awaited(future, client, patience)
    finally:
        for future in futures:
            future.release()


class _Batch:
    """A call whose arguments Dask does not look into, under the caller's scikit-learn settings."""

    def __init__(self, work: Callable, arguments: Sequence[Any], config: dict[str, Any]) -> None:
        self.work, self.arguments, self.config = work, arguments, config
        self.__name__ = work.__name__  # for the dashboard

    def __call__(self) -> Any:
        with config_context(**self.config), parallel_config(backend="dask"):
            return self.work(*self.arguments)


def _awaited(future: Any, client: Any, patience: float) -> Any:
    from distributed import KilledWorker, wait

    last_seen = monotonic()
    while True:
        with suppress(TimeoutError):
            wait(future, timeout=1)
        if future.done():
            try:
                return future.result()
            except KilledWorker as error:
                raise RuntimeError(
                    f"A batch of candidates killed every worker that ran it. {_ADVICE}"
                ) from error
        if client.nthreads():
            last_seen = monotonic()
        elif monotonic() - last_seen > patience:
            raise RuntimeError(
                f"Every worker has died, and none has come back in {patience:g} seconds. {_ADVICE} "
                "To wait longer, set wait_for_workers_timeout in joblib's parallel_config."
            )
