"""The selector on a real Dask cluster, on the loopback interface."""

import os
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

distributed = pytest.importorskip("distributed")

X, y = parabola(300)
WIDTHS = list(np.geomspace(0.25, 4, 12))


@pytest.fixture(scope="module")
def client():
    with (
        distributed.LocalCluster(
            host="127.0.0.1",
            scheduler_port=0,
            dashboard_address=None,
            n_workers=2,
            threads_per_worker=1,
            processes=True,
        ) as cluster,
        distributed.Client(cluster) as client,
    ):
        yield client


def on_cluster(search, rows=X):
    with parallel_config(backend="dask"):
        return clone(search).fit(rows, y)


def traced(arrive):
    """Give X in a form that calls `arrive` wherever it is unpickled."""

    class Traced(np.ndarray):
        def __reduce_ex__(self, protocol):
            return arrive, (np.asarray(self),)

    return X.view(Traced)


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
def test_the_data_reaches_each_worker_once_a_stage(client, tmp_path, name, stages):
    log = tmp_path / "arrivals"

    def arrive(values):
        with log.open("a") as file:
            print(os.getpid(), file=file)
        return values

    on_cluster(PACBayesModelSelector(make(name), {"sigma_factor": WIDTHS}), traced(arrive))
    arrivals = Counter(map(int, log.read_text().split()))
    assert [arrivals[pid] for pid in client.run(os.getpid).values()] == [stages, stages]


@pytest.mark.parametrize("moment", ["sending", "solving"])
def test_a_lost_worker_changes_nothing(client, tmp_path, moment):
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
    assert_same_search(on_cluster(search, traced(arrive)), search.fit(X, y))
    client.wait_for_workers(2, timeout=120)
    assert len(before - set(client.run(os.getpid).values())) == 1
    assert not parcels_held(client)
