"""Certify and fit on more rows than memory holds, and measure the memory and the time.

The rows are ringnorm's, made a partition at a time. Each case runs in a new process. Memory is
what a process holds apart from mapped files, which the system can always take back. It needs
Linux, Dask, an idle machine, and 4 GB of disk for the largest memory map.
"""

import argparse
import multiprocessing
import tempfile
import threading
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import psutil
from dask.distributed import Client, LocalCluster
from protocol import RESULTS, Ledger, print_machine, print_table, short

from skpacbayes import PriorSVC, certify
from skpacbayes.datasets import make_ringnorm

PARTITION = 250_000
COPIES = 5  # of the 20 features in a fit's rows, so that ten million of them pass 3 GB
TEST_ROWS = 20_000_000  # with fewer, the test error is less exact than the bound
MODELS = {"low rank": {"n_components": 256}, "linear": {"kernel": "linear"}}


class Peak:
    """Watch the greatest memory of any one of some processes, in GB."""

    def __init__(self, *pids: int | None) -> None:
        self.processes, self.value = [psutil.Process(pid) for pid in pids], 0.0
        self.done = threading.Event()

    def __enter__(self) -> "Peak":
        threading.Thread(target=self._watch).start()
        return self

    def __exit__(self, *_: object) -> None:
        self.done.set()

    def _watch(self) -> None:
        while not self.done.wait(0.01):
            held = (process.memory_info() for process in self.processes)
            self.value = max(self.value, *((own.rss - own.shared) / 1e9 for own in held))


def partition(seed: int, copies: int = 1) -> tuple[np.ndarray, np.ndarray]:
    X, y = make_ringnorm(PARTITION, random_state=seed)
    return np.tile(X.astype(np.float32), copies), y


def as_arrays(n: int, copies: int = 1) -> tuple[Any, Any]:
    parts = [dask.delayed(partition)(seed, copies) for seed in range(n // PARTITION)]
    X = [da.from_delayed(part[0], (PARTITION, 20 * copies), np.float32) for part in parts]
    y = [da.from_delayed(part[1], (PARTITION,), np.int64) for part in parts]
    return da.concatenate(X), da.concatenate(y)


def table(seed: int) -> pd.DataFrame:
    X, y = partition(seed)
    return pd.DataFrame(X).add_prefix("x").assign(y=y)


def as_frames(n: int) -> tuple[Any, Any]:
    frame = dd.from_map(table, range(n // PARTITION))
    return frame.drop(columns="y"), frame["y"]


def run_certify(form: str, n: int) -> dict:
    training = table(10**6)[:5000]
    X, y = training.drop(columns="y"), training["y"]
    model = PriorSVC(n_components=64, random_state=0).fit(X if form == "frame" else X.to_numpy(), y)
    data = as_frames(n) if form == "frame" else as_arrays(n)
    options = {"n_workers": 2, "threads_per_worker": 1, "memory_limit": "2GB"}
    with (
        LocalCluster(host="127.0.0.1", dashboard_address="127.0.0.1:0", **options) as cluster,
        Client(cluster),
        Peak(*(nanny.pid for nanny in cluster.workers.values())) as peak,
    ):
        start = time.perf_counter()
        certificate = certify(model, *data)
        seconds = time.perf_counter() - start
    error = certificate.claims["error"].estimate
    return {
        "seconds": seconds,
        "memory": peak.value,
        "bound": certificate.risk_bound,
        "error": error,
    }


def run_fit(form: str, name: str, n: int) -> dict:
    X, y = as_arrays(n, COPIES)
    model = PriorSVC(random_state=0, **MODELS[name])
    model.fit(*make_ringnorm(2000, random_state=0))  # compiles the solver
    with tempfile.TemporaryDirectory() as folder:
        if form == "memory map":
            path = Path(folder) / "X.npy"
            da.store(X, np.lib.format.open_memmap(path, "w+", X.dtype, X.shape))
            X, y = np.load(path, mmap_mode="r"), y.compute()
        with Peak(None) as peak:
            start = time.perf_counter()
            model.fit(X, y)
            seconds = time.perf_counter() - start
    seeds = range(10**6, 10**6 + TEST_ROWS // PARTITION)
    error = 1 - np.mean([model.score(*partition(seed, COPIES)) for seed in seeds])
    bound = model.certificate_.risk_bound
    return {"seconds": seconds, "memory": peak.value, "bound": bound, "error": error}


def alone(*call: Any) -> dict:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(*call).result()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--results", type=Path, default=RESULTS, help="where to keep the ledger")
    ledger = Ledger(parser.parse_args().results / "large.jsonl")
    cases = {
        **{
            (f"certify, Dask {form}", 10**8): partial(run_certify, form)
            for form in ("array", "frame")
        },
        **{
            (f"{name} fit, {form}", n): partial(run_fit, form, name)
            for name, form in (
                ("low rank", "Dask array"),
                ("low rank", "memory map"),
                ("linear", "memory map"),
            )
            for n in (2_500_000, 5_000_000, 10_000_000)
        },
    }
    rows = []
    for (title, n), run in cases.items():
        r = ledger.measure((title, n), partial(alone, run, n))
        figures = (
            f"{r['seconds']:.1f}",
            f"{r['memory']:.2f}",
            short(r["bound"], 5),
            short(r["error"], 5),
        )
        rows.append([title, f"{n:,}", *figures])
    print_machine()
    print_table("Past memory", ["", "rows", "seconds", "peak, GB", "risk_bound", "error"], rows)


if __name__ == "__main__":
    main()
