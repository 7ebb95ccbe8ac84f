"""Send a search's sample to each Dask worker once, in place of once for every batch.

joblib would scatter a large argument, but scattered data dies with the worker that holds it and
takes the waiting batches along. A worker plugin is kept by the scheduler, which hands it to every
worker, also to one that joins or restarts later.
"""

import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from typing import Any
from uuid import uuid4

from joblib.parallel import get_active_backend

from .._core._sample import Sample

_RETRIES = 3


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
