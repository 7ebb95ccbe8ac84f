"""Time fits, searches and prediction beside scikit-learn and scikit-learn-intelex.

Each contender runs in a process of its own, after a small warm-up fit, so that peak memory is
its own and compilation is counted apart. A case's contenders run back to back and are stored
together, so every ratio comes from one run. Keep the machine otherwise idle.
"""

import argparse
import importlib.util
import multiprocessing
import os
import resource
import subprocess
import sys
import tempfile
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from joblib.externals.loky import get_reusable_executor
from protocol import RESULTS, Ledger, geometric_mean, print_machine, print_table, short
from speed_cases import CASES, LARGE_SETS, SCALING

_REPEAT_SECONDS = 2.0
_FIRST_FIT = """
import time
start = time.perf_counter()
from skpacbayes import PriorSVC, datasets
PriorSVC(random_state=0).fit(*datasets.make_ringnorm(2000, random_state=0))
print(time.perf_counter() - start)
"""


def timed(work: Any) -> float:
    """Give the median time of as many runs as fit in two seconds, and at least one."""
    times: list[float] = []
    while sum(times) < _REPEAT_SECONDS:
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return float(np.median(times))


def run_contender(case: str, name: str, folder: Path | None) -> dict:
    warnings.simplefilter("ignore")
    load, contenders = CASES[case]
    X, X_test, y, y_test = load(folder)
    model = contenders[name](X)
    warm = contenders[name](X)
    if hasattr(warm, "param_grid") and not isinstance(warm.param_grid, str):
        warm.param_grid = {key: values[:1] for key, values in warm.param_grid.items()}
    warm.fit(X[:1000], y[:1000])
    answers = []
    record = {
        "fit": timed(lambda: model.fit(X, y)),
        "predict": timed(lambda: answers.append(model.predict(X_test))),
        "error": float(np.mean(answers[0] != y_test)),
        "bound": getattr(getattr(model, "certificate_", None), "risk_bound", None),
    }
    get_reusable_executor().shutdown()  # or this process would wait minutes for idle workers
    unit = 1 if sys.platform == "darwin" else 1024
    return {**record, "memory": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e9}


def run_case(case: str, folder: Path | None) -> dict:
    records = {}
    for name in CASES[case][1]:
        if "intelex" in name and not importlib.util.find_spec("sklearnex"):
            continue
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            records[name] = pool.submit(run_contender, case, name, folder).result()
    return records


def first_fits() -> dict:
    """Time import and fit in two new processes that share a new, empty compilation cache."""
    with tempfile.TemporaryDirectory() as cache:
        command, env = [sys.executable, "-c", _FIRST_FIT], {**os.environ, "NUMBA_CACHE_DIR": cache}
        return {run: float(subprocess.check_output(command, env=env)) for run in ("first", "later")}


def report(found: dict[str, dict]) -> None:
    rows = []
    for case, records in found.items():
        rival = next(iter(records.values()))
        for name, r in records.items():
            times = [f"{r[k]:.3g} ({rival[k] / r[k]:.3g}×)" for k in ("fit", "predict")]
            bound = "–" if r["bound"] is None else short(r["bound"], 4)
            title = case if r is rival else ""
            rows.append([title, name, *times, short(r["error"], 4), bound, f"{r['memory']:.2f}"])
    header = ["Case", "Contender", "Fit, s", "Predict, s", "Test error", "risk_bound", "Peak, GB"]
    print_table("Times, with the speed-up over the case's first row", header, rows)

    searches = [found[case] for name in LARGE_SETS if (case := f"search-{name}") in found]
    rows = [
        [
            name,
            f"{geometric_mean(s['GridSearchCV']['fit'] / s[name]['fit'] for s in searches):.3g}×",
            short(np.mean([s[name]["error"] for s in searches]), 4),
        ]
        for name in (searches[0] if searches else ())
    ]
    if rows:
        print_table("Searches", ["", "Speed-up (geometric mean)", "Mean test error"], rows)

    print()
    for series, sizes in SCALING.items():
        cases = {n: found[case] for n in sizes if (case := f"{series}-{n}") in found}
        for name in dict.fromkeys(name for records in cases.values() for name in records):
            points = [(n, records[name]["fit"]) for n, records in cases.items() if name in records]
            if len(points) > 1:
                exponent = np.polyfit(*np.log(points).T, 1)[0]
                span = f"{points[0][0]} to {points[-1][0]} rows"
                print(f"{series}, {name}: time grows as n^{exponent:.2f} from {span}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="a folder with mnist.npz and uci/; else OpenML")
    parser.add_argument("--cases", nargs="+", choices=list(CASES), default=list(CASES))
    parser.add_argument("--results", type=Path, default=RESULTS, help="where to keep the ledger")
    args = parser.parse_args()
    ledger = Ledger(args.results / "speed.jsonl")
    first = ledger.measure(("first fit",), first_fits)
    found = {c: ledger.measure((c,), partial(run_case, c, args.data)) for c in args.cases}
    print_machine()
    report(found)
    print(f"Import and first fit: {first['first']:.1f} s, and {first['later']:.1f} s once compiled")


if __name__ == "__main__":
    main()
