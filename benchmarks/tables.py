"""Compare TabularClassifier with hold-outs of LightGBM and of a logistic regression."""

import resource
import time
import warnings
from collections.abc import Callable, Sequence
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from protocol import (
    MORE_SETS,
    SETS,
    Ledger,
    arguments,
    geometric_mean,
    load,
    print_machine,
    print_table,
    short,
)
from sklearn.exceptions import ConvergenceWarning
from table_rivals import TunedLightGBM, tuned_logistic
from threadpoolctl import threadpool_limits

from skpacbayes import TabularClassifier
from skpacbayes.bounds import binomial_tail_bound
from skpacbayes.datasets import make_waveform

TABLES = ("adult", "chile", "churn", "credit", "diamonds", "hpc", "juice", "mortgages")
WHOLE = ("all-adult", "all-diamonds")
MILLION = "million"
ROWS, TEST_ROWS, DELTA = 3000, 10_000, 0.05
SERVED_ROWS = 200
OURS, RIVAL = "TabularClassifier", "LightGBM"
METHODS: dict[str, Callable[..., Any]] = {
    OURS: partial(TabularClassifier, delta=DELTA),
    RIVAL: TunedLightGBM,
    "logistic": tuned_logistic,
}

Found = dict[tuple[str, str], dict[str, float]]


@cache
def read(name: str, folder: Path | None) -> tuple[pd.DataFrame, np.ndarray]:
    """Read a table with no preparation, except that rows without a label are left out."""
    if name == MILLION:
        return generated(1_000_000 + TEST_ROWS)
    if name in SETS:
        X, y = load(name, folder)
        return pd.DataFrame(X).add_prefix("x"), y
    if folder is None:
        raise SystemExit(f"{name} has no download. Pass --data, or --sets {' '.join(SETS)}.")
    place = folder / ("more" if name in MORE_SETS else "tables")
    table = pd.read_csv(place / f"{name.removeprefix('all-')}.csv.gz").dropna(subset="target")
    return table.drop(columns="target"), table["target"].to_numpy()


def generated(n: int) -> tuple[pd.DataFrame, np.ndarray]:
    """Make 20 columns of waveform, five of them binned as text and one with gaps."""
    X, y = make_waveform(n, binary=True, random_state=0)
    table = pd.DataFrame(X[:, :20]).add_prefix("x")
    for name, levels in zip(table.columns[::4], (3, 10, 30, 300, 3000), strict=True):
        table[name] = pd.qcut(table[name], levels, [f"c{i}" for i in range(levels)]).astype(str)
    table["x1"] = table["x1"].where(table["x19"] < 1)
    return table, y


def split(name: str, folder: Path | None, seed: int, most: int) -> tuple:
    """Give X, y, the mask of their prior rows, and the test rows with their labels."""
    X, y = read(name, folder)
    rng = np.random.default_rng(seed)
    n = len(y) - TEST_ROWS if name == MILLION else int(0.8 * len(y))
    n = n if name in (*WHOLE, MILLION) and most == ROWS else min(n, most)
    train, test = np.split(rng.permutation(len(y))[: n + TEST_ROWS], [n])
    return X.iloc[train], y[train], rng.permutation(n) < round(2 * n / 3), X.iloc[test], y[test]


def measure(method: str, name: str, folder: Path | None, seed: int, most: int) -> dict:
    """Train on one core, and give the certificate, the test error and the time of both steps."""
    X, y, prior, X_test, y_test = split(name, folder, seed, most)
    model = METHODS[method](random_state=seed)
    with threadpool_limits(1), warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # certificates hold regardless
        warnings.filterwarnings("ignore", "The model leaves out")  # the digits' blank corners
        start = time.process_time()
        if method == OURS:
            bound = model.fit(X, y, prior_mask=prior).certificate_.risk_bound
        else:
            wrong = model.fit(X[prior], y[prior]).predict(X[~prior]) != y[~prior]
            bound = float(binomial_tail_bound(wrong.sum(), len(wrong), DELTA))
        seconds = time.process_time() - start
        error = 1 - model.score(X_test, y_test)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6  # of the process; GB on Linux
    weights = getattr(model, "weights_", None)
    return {"bound": bound, "error": error, "seconds": seconds, "peak": peak, "weights": weights}


def serving(name: str, folder: Path | None, most: int) -> dict:
    """Give the median CPU milliseconds for one row: ours from the raw frame, LightGBM's encoded."""
    X, y, prior, X_test, _ = split(name, folder, 0, most)
    with threadpool_limits(1), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The model leaves out")
        ours = TabularClassifier(random_state=0).fit(X, y, prior_mask=prior)
        tuned = TunedLightGBM().fit(X[prior], y[prior])
        rival = tuned.on_codes(X[prior], y[prior])
        coded = tuned.codes(X_test)
        calls = {
            OURS: (ours.predict, X_test),
            "LGBMClassifier": (rival.predict, coded),
            "its booster": (partial(rival.booster_.predict, num_threads=1), coded),
        }
        times: dict[str, list[float]] = {title: [] for title in calls}
        for place in range(min(SERVED_ROWS, len(X_test))):  # in turns, so that all meet one load
            for title, (predict, table) in calls.items():
                row = table.iloc[[place]]
                start = time.process_time()
                predict(row)
                times[title].append(1000 * (time.process_time() - start))
    return {title: float(np.median(own)) for title, own in times.items()}


def print_serving(found: dict[str, dict]) -> None:
    titles = list(next(iter(found.values())))
    rows = [[name, *(f"{own[title]:.2f}" for title in titles)] for name, own in found.items()]
    means = [geometric_mean(own[title] for own in found.values()) for title in titles]
    rows.append(["geometric mean", *(f"{mean:.2f}" for mean in means)])
    print_table("CPU milliseconds for one row", ["", *titles], rows)


def ratios(found: Found, sets: Sequence[str], method: str, field: str) -> list[float]:
    return [found[name, method][field] / found[name, RIVAL][field] for name in sets]


def print_summary(found: Found, sets: Sequence[str], methods: Sequence[str]) -> None:
    parts = {"8 raw tables": TABLES, "11 other sets": SETS + MORE_SETS}
    parts = {title: part for title, part in parts.items() if set(part) <= set(sets)}
    if not parts or RIVAL not in methods:
        return
    every = [name for part in parts.values() for name in part]
    rows = []
    for method in (method for method in methods if method != RIVAL):
        means = [
            [geometric_mean(ratios(found, part, method, field)) for field in ("bound", "error")]
            for part in parts.values()
        ]
        worst, where = max(zip(ratios(found, every, method, "bound"), every, strict=True))
        rows.append([method, *(f"{b:.3f} / {e:.3f}" for b, e in means), f"{worst:.3f}, {where}"])
    title = f"risk_bound / test error over {RIVAL}'s (geometric mean)"
    print_table(title, ["", *parts, "worst risk_bound"], rows)


def print_sets(found: Found, sets: Sequence[str], methods: Sequence[str]) -> None:
    def cell(mean: dict[str, float]) -> str:
        return f"{short(mean['bound'], 4)} / {short(mean['error'], 4)} / {mean['seconds']:.1f}"

    rows = ([name, *(cell(found[name, method]) for method in methods)] for name in sets)
    print_table("risk_bound / test error / CPU seconds", ["", *methods], rows)
    if (MILLION, OURS) in found:
        print(f"\nPeak memory with a million rows: {found[MILLION, OURS]['peak']:.1f} GB")


def main() -> None:
    small = TABLES + SETS + MORE_SETS
    parser = arguments(__doc__, 10, (*small, *WHOLE, MILLION), METHODS)
    parser.add_argument("--serving", action="store_true", help="time one row instead")
    parser.set_defaults(sets=None)
    args = parser.parse_args()
    source = "folder" if args.data else "openml"
    ledger = Ledger(args.results / f"tables-{source}{'-quick' if args.quick else ''}.jsonl")
    most = 500 if args.quick else ROWS
    args.sets = args.sets or (TABLES if args.serving else small)
    if args.serving:
        runs = {name: partial(serving, name, args.data, most) for name in args.sets}
        print_machine()
        print_serving({name: ledger.measure((name, "serving"), runs[name]) for name in runs})
        return
    if OURS in args.methods:  # so that no measured fit compiles or loads code
        measure(OURS, args.sets[0], args.data, 0, 500)
    records: dict[tuple[str, str], list[dict]] = {}
    for seed in range(2 if args.quick else args.splits):
        for name in args.sets:
            for method in args.methods:
                run = partial(measure, method, name, args.data, seed, most)
                record = ledger.measure((name, method, seed), run)
                records.setdefault((name, method), []).append(record)
    fields = ("bound", "error", "seconds", "peak")
    found = {key: {f: np.mean([r[f] for r in rs]) for f in fields} for key, rs in records.items()}
    print_machine()
    print_summary(found, args.sets, args.methods)
    print_sets(found, args.sets, args.methods)


if __name__ == "__main__":
    main()
