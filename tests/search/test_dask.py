"""The selector on a real Dask cluster, on the loopback interface."""

import os
import threading
from collections import Counter
from contextlib import suppress

import numpy as np
import pytest
from joblib import parallel_config
from samples import assert_same_search, make, parabola
from sklearn.base import clone
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skpacbayes import PACBayesModelSelector
from skpacbayes._driver import _parallel
from skpacbayes._driver._batches import batched
from skpacbayes._selection._grid import list_candidates

distributed = pytest.importorskip("distributed")

X, y = parabola(300)
WIDTHS = list(np.geomspace(0.25, 4, 12))


@pytest.fixture(scope="module")
def client():
    with (
        distributed.LocalCluster(
            host="127.0.0.1",
            scheduler_port=0,
            dashboard_address="127.0.0.1:0",
            n_workers=2,
            threads_per_worker=1,
            processes=True,
        ) as cluster,
        distributed.Client(cluster) as client,
    ):
        yield client


def in_process(n_workers):
    """Start workers as threads, which costs next to nothing."""
    return distributed.LocalCluster(
        host="127.0.0.1",
        protocol="tcp",
        scheduler_port=0,
        dashboard_address="127.0.0.1:0",
        n_workers=n_workers,
        threads_per_worker=1,
        processes=False,
    )


def on_cluster(search, rows=X, **options):
    with parallel_config(backend="dask", **options):
        return clone(search).fit(rows, y)


def trace(monkeypatch, arrive):
    """Have the sample call `arrive` wherever it is unpickled."""

    class Traced(np.ndarray):
        def __reduce_ex__(self, protocol):
            return arrive, (np.asarray(self),)

    monkeypatch.setattr(_parallel, "replace", lambda s: s.with_features(s.rows.X.view(Traced)))


def parcels_held(client):
    def held(dask_worker):
        return [name for name in dask_worker.plugins if name.startswith("skpacbayes")]

    return [name for names in client.run(held).values() for name in names]


@pytest.mark.parametrize(
    ("model", "grid"),
    [
        (
            make_pipeline(StandardScaler(), make("prior")),
            {"standardscaler__with_std": [True, False], "priorsvc__sigma_factor": WIDTHS[::4]},
        ),
        (make("compression"), {"C": [1.0, 10.0], "sigma_factor": WIDTHS[::4]}),
        (make("holdout"), {"estimator__C": [0.1, 1.0, 10.0]}),
    ],
)
def test_results_equal_a_serial_run(client, model, grid):
    search = PACBayesModelSelector(model, grid)
    assert_same_search(on_cluster(search), search.fit(X, y))
    assert not parcels_held(client)


# A search that screens sends the prior rows ahead, so that screening never holds a bound row.
@pytest.mark.parametrize(("name", "stages"), [("origin", 1), ("prior", 2)])
def test_the_data_reaches_each_worker_once_a_stage(client, tmp_path, monkeypatch, name, stages):
    log = tmp_path / "arrivals"

    def arrive(values):
        with log.open("a") as file:
            print(os.getpid(), file=file)
        return values

    trace(monkeypatch, arrive)
    on_cluster(PACBayesModelSelector(make(name), {"sigma_factor": WIDTHS}))
    arrivals = Counter(map(int, log.read_text().split()))
    assert [arrivals[pid] for pid in client.run(os.getpid).values()] == [stages, stages]


@pytest.mark.parametrize("moment", ["sending", "solving"])
def test_a_lost_worker_changes_nothing(client, tmp_path, monkeypatch, moment):
    home = os.getpid()

    def lose_one_worker(now):
        if now and os.getpid() != home:
            with suppress(FileExistsError):
                (tmp_path / "lost").touch(exist_ok=False)
                os._exit(1)

    def arrive(values):
        lose_one_worker(moment == "sending")
        return values

    def kernel(width):
        def gaussian(A, B):
            lose_one_worker(moment == "solving" and width == WIDTHS[5])
            return np.exp(-((A[:, None] - B) ** 2).sum(axis=2) / width)

        return gaussian

    search = PACBayesModelSelector(make("prior"), {"kernel": [kernel(width) for width in WIDTHS]})
    before = set(client.run(os.getpid).values())
    serial = clone(search).fit(X, y)
    trace(monkeypatch, arrive)
    assert_same_search(on_cluster(search), serial)
    client.wait_for_workers(2, timeout=120)
    assert len(before - set(client.run(os.getpid).values())) == 1
    assert not parcels_held(client)


def test_a_batch_that_kills_its_workers_raises(client):
    home = os.getpid()

    def deadly(A, B):
        return A @ B.T if os.getpid() == home else os._exit(1)

    def allow(count, dask_scheduler):
        dask_scheduler.allowed_failures = count

    client.run_on_scheduler(allow, 0)  # each further death would cost a worker's start
    try:
        with pytest.raises(RuntimeError, match="killed every worker") as caught:
            on_cluster(PACBayesModelSelector(make("origin", kernel=deadly), {"C": [1.0]}))
    finally:
        client.run_on_scheduler(allow, 3)
    assert isinstance(caught.value.__cause__, distributed.KilledWorker)
    client.wait_for_workers(1, timeout=120)  # a restarted worker holds nothing, and may come late
    assert not parcels_held(client)


def test_a_search_raises_if_its_workers_never_come_back(monkeypatch):
    over = threading.Event()

    def leave(batch):
        worker = distributed.get_worker()
        worker.loop.add_callback(worker.close, executor_wait=False)
        over.wait(60)

    monkeypatch.setattr(_parallel, "_PATIENCE", 0)
    monkeypatch.setattr(_parallel._Batch, "__call__", leave)
    with in_process(1) as cluster, distributed.Client(cluster):
        with pytest.raises(RuntimeError, match="Every worker has died"):
            on_cluster(PACBayesModelSelector(make("origin"), {}), wait_for_workers_timeout=0.1)
        over.set()


def test_small_batches_keep_seven_workers_busy_at_once(monkeypatch):
    search = PACBayesModelSelector(make("learned"), {"C": list(np.logspace(-2, 2, 7))})
    search.set_params(batch_size=1).fit(X, y)
    everyone, run = threading.Barrier(7), _parallel._Batch.__call__

    def meet(batch):
        everyone.wait(60)
        return run(batch)

    monkeypatch.setattr(_parallel._Batch, "__call__", meet)
    with in_process(7) as cluster, distributed.Client(cluster):
        assert_same_search(on_cluster(search), search)


def test_a_search_inside_a_worker_gives_up_its_thread():
    search = PACBayesModelSelector(make("origin"), {"sigma_factor": [0.5, 1.0]})
    with in_process(1) as cluster, distributed.Client(cluster) as client:
        nested = client.submit(on_cluster, search).result(timeout=60)
    assert_same_search(nested, search.fit(X, y))


@pytest.mark.parametrize(
    ("name", "grid", "size", "lengths"),
    [
        ("prior", "auto", None, [7] * 5),
        ("prior", "auto", 3, [3, 3, 1] * 5),
        ("origin", "auto", 1, [1] * 25),
        # Each C is one prior, which is paid for once and so must be learnt once.
        ("prior", {"C": [1.0, 10.0], "eta": [0.5, 1.0, 2.0]}, 1, [3, 3]),
    ],
)
def test_batch_size_never_parts_the_candidates_of_a_learnt_prior(name, grid, size, lengths):
    assert [len(batch) for batch in batched(list_candidates(make(name), grid), size)] == lengths
