"""Time fits, searches and prediction beside scikit-learn and scikit-learn-intelex.

Each contender runs in a process of its own, after a small warm-up fit, so that peak memory is
its own and compilation is counted apart. A case's contenders run back to back. Each measurement is
stored, so a run can be resumed, and --again measures our side afresh beside the rivals' stored
times. Keep the machine otherwise idle, and a ledger to one machine.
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
from protocol import RESULTS, SETS, Ledger, geometric_mean, print_machine, print_table, short
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from speed_cases import CASES, LARGE_SETS, ONE_SPLIT, SCALING, Winner, is_ours

_TIMES = ("fit", "predict", "one row")
_FIRST = "first-fit"
_FIRST_FIT = """
import sys
from time import perf_counter as now

times = [now()]
import sklearn.svm
times.append(now())
from skpacbayes import PriorSVC, datasets
times.append(now())
model = PriorSVC(random_state=0).fit(*datasets.make_ringnorm(int(sys.argv[1]), random_state=0))
times.append(now())
error = 1 - model.score(*datasets.make_ringnorm(10_000, random_state=1))
print(*(end - start for start, end in zip(times, times[1:])), error)
"""
_WARM_UP_ROWS = 2500  # enough to load the compiled code
_CVXPY_WARM_UP_ROWS = 1200


def timed(work: Any, seconds: float) -> float:
    """Give the median time of as many runs as fit in `seconds`, and at least one."""
    times: list[float] = []
    while sum(times) < seconds:
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return float(np.median(times))


def winner_of(search: Any, X: Any, y: Any) -> Any:
    """Give a search's winner, unfitted. The search runs apart, so its memory does not count."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        params = pool.submit(_best_params, search, X, y).result()
    return clone(search.estimator).set_params(**params)


def _best_params(search: Any, X: Any, y: Any) -> dict:
    return search.fit(X, y).best_params_


def run_contender(case: str, name: str, folder: Path | None, seed: int) -> dict:
    warnings.simplefilter("ignore")
    if is_ours(name):  # or a small case would begin with the solver in NumPy, as `first_fits` does
        importlib.import_module("numba")
    load, contenders = CASES[case]
    X, X_test, y, y_test = load(folder, seed)
    model = contenders[name](X)
    if isinstance(model, Winner):
        model = winner_of(model, X, y)
    warm = clone(model)
    if hasattr(warm, "param_grid") and not isinstance(warm.param_grid, str):
        warm.param_grid = {key: values[:1] for key, values in warm.param_grid.items()}
    rows = _CVXPY_WARM_UP_ROWS if "cvxpy" in name else _WARM_UP_ROWS
    warm.fit(X[:rows], y[:rows])
    error, used = [], [time.process_time()]

    def fit() -> None:
        model.fit(X, y)
        used.append(time.process_time())

    last = model[-1] if isinstance(model, Pipeline) else model
    record = {
        "fit": timed(fit, 1.5),
        "cpu": float(np.median(np.diff(used))),  # of all threads, but not of worker processes
        "predict": timed(lambda: error.append(np.mean(model.predict(X_test) != y_test)), 0.3),
        "one row": timed(partial(model.predict, X_test[:1]), 0.2),
        "error": float(error[0]),
        "bound": getattr(getattr(last, "certificate_", None), "risk_bound", None),
    }
    get_reusable_executor().shutdown()  # or this process would wait minutes for idle workers
    unit = 1 if sys.platform == "darwin" else 1024
    return {**record, "memory": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e9}


def run_case(case: str, seed: int, args: argparse.Namespace, ledgers: dict[bool, Ledger]) -> dict:
    """Measure those of a case's contenders that are not in their ledger yet."""

    def run(name: str) -> dict:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            return pool.submit(run_contender, case, name, args.data, seed).result()

    names = [name for name in CASES[case][1] if not any(word in name for word in args.without)]
    if not importlib.util.find_spec("sklearnex"):
        names = [name for name in names if "intelex" not in name]
    return {
        name: ledgers[is_ours(name)].measure((case, seed, name), partial(run, name))
        for name in names
    }


def forget(ledger: Ledger, cases: list[str]) -> None:
    """Drop some cases from a ledger, so that they are measured again."""
    kept = {key: record for key, record in ledger.records().items() if key[0] not in cases}
    ledger.path.unlink(missing_ok=True)
    for key, record in kept.items():
        ledger.measure(key, record.copy)


def over_splits(runs: list[dict]) -> dict[str, dict]:
    """Average a case's splits: times geometrically, so that their ratios are the mean ratios."""

    def mean(field: str, values: list) -> float | None:
        if None in values:
            return None
        return geometric_mean(values) if field in _TIMES else float(np.mean(values))

    return {
        name: {field: mean(field, [run[name][field] for run in runs]) for field in record}
        for name, record in runs[0].items()
    }


def first_fits(n_rows: int) -> dict:
    """Time imports and a fit in two new processes that share a new, empty compilation cache."""
    command = [sys.executable, "-c", _FIRST_FIT, str(n_rows)]
    with tempfile.TemporaryDirectory() as cache:
        env = {**os.environ, "NUMBA_CACHE_DIR": cache}
        return {
            process: [float(word) for word in subprocess.check_output(command, env=env).split()]
            for process in ("first", "later")
        }


def report_first_fits(found: dict[int, list[dict]]) -> None:
    rows = []
    for n_rows, runs in found.items():
        for process in runs[0]:
            theirs, ours, fit, error = np.median([run[process] for run in runs], axis=0)
            ratios = [f"{seconds / theirs:.2f}" for seconds in (ours, fit)]
            rows.append([n_rows, process, f"{theirs:.2f}", *ratios, short(error, 4)])
    header = ["rows", "process", "import sklearn.svm, s", "our import", "the fit", "test error"]
    print_table("A new process, as multiples of scikit-learn's import", header, rows)


def report_solvers(found: dict[str, dict]) -> None:
    rows = []
    for name in SETS:
        records = found.get(f"cvxpy-{name}", {})
        for contender in (contender for contender in records if "cvxpy" in contender):
            own, dual = records[contender], records[contender.replace("cvxpy", "dual")]
            times = [f"{record['cpu']:.3g}" for record in (own, dual)]
            rows.append([name, contender, *times, f"{own['bound'] / dual['bound']:.4f}"])
    if rows:
        header = ["set", "estimator", "CPU s", "the dual solver's", "risk_bound over the dual's"]
        print_table("One fit with cvxpy", header, rows)


def report(found: dict[str, dict]) -> None:
    rows = []
    for case, records in found.items():
        rival = next(iter(records.values()))
        for name, r in records.items():
            times = [f"{r[k]:.3g}" for k in ("fit", "cpu")]
            times += [f"{rival[k] / r[k]:.3g}×" for k in _TIMES]
            bound = "–" if r["bound"] is None else short(r["bound"], 4)
            title = case if r is rival else ""
            rows.append([title, name, *times, short(r["error"], 4), bound, f"{r['memory']:.2f}"])
    header = ["case", "contender", "fit, s", "CPU s", *_TIMES]
    header += ["test error", "risk_bound", "peak, GB"]
    print_table("Speed-ups over each case's first row", header, rows)

    report_solvers(found)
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


def plot(found: dict[str, dict], path: Path) -> None:
    """Draw each search's time against its errors, both over GridSearchCV's."""
    from matplotlib.figure import Figure

    searches = [found[f"search-{name}"] for name in LARGE_SETS]
    figure = Figure(figsize=(7, 3.8), layout="constrained")
    ax = figure.subplots()
    for name in searches[0]:
        time_ratio, errors = (
            geometric_mean(s[name][k] / s["GridSearchCV"][k] for s in searches)
            for k in ("fit", "error")
        )
        colour, where = "0.35" if "GridSearchCV" in name else "C0", (1 / time_ratio, errors)
        ax.plot(*where, "o", color=colour)
        below = "intelex" in name or "learned" in name
        ax.annotate(
            name,
            where,
            xytext=(0, -14 if below else 6),
            textcoords="offset points",
            color=colour,
            ha="center",
        )
    ax.set(
        xscale="log",
        xlabel="times faster than GridSearchCV",
        ylabel="test errors over GridSearchCV's",
    )
    ax.xaxis.set_major_formatter("{x:g}×")
    ax.margins(0.17)
    figure.savefig(path, dpi=110)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="a folder with mnist.npz, uci/ and more/")
    parser.add_argument("--splits", type=int, default=3)
    every = [*CASES, _FIRST]
    parser.add_argument("--cases", nargs="+", choices=every, default=every)
    parser.add_argument("--without", nargs="+", default=[], help="words in contenders to skip")
    parser.add_argument("--again", action="store_true", help="measure our side of the cases afresh")
    parser.add_argument("--results", type=Path, default=RESULTS, help="where to keep the ledgers")
    args = parser.parse_args()
    ours = Ledger(args.results / "speed-ours.jsonl")
    ledgers = {True: ours, False: Ledger(args.results / "speed-rivals.jsonl")}
    if args.again:
        forget(ours, args.cases)
    runs: dict[str, list[dict]] = {case: [] for case in args.cases if case != _FIRST}
    for seed in range(args.splits):
        for case in (case for case in runs if not seed or case not in ONE_SPLIT):
            runs[case].append(run_case(case, seed, args, ledgers))
    found = {case: over_splits(own) for case, own in runs.items()}
    print_machine()
    report(found)
    if all(f"search-{name}" in found for name in LARGE_SETS):
        plot(found, args.results / "speed.png")
    if _FIRST in args.cases:
        report_first_fits(
            {
                n: [
                    ours.measure((_FIRST, n, k), partial(first_fits, n)) for k in range(args.splits)
                ]
                for n in (1000, 4000)
            }
        )


if __name__ == "__main__":
    main()
