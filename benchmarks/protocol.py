"""What the benchmarks share: the UCI protocol, a ledger for resuming, and Markdown tables."""

import argparse
import json
import os
import platform
import time
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import sklearn
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

from skpacbayes import PACBayesModelSelector
from skpacbayes.datasets import load_uci

SETS = ("digits", "waveform", "pima", "ringnorm", "spam")
DELTA = 0.01
PENALTIES = [10.0**k for k in range(-2, 5)]
FACTORS = [0.25, 0.5, 1.0, 2.0, 4.0]
RESULTS = Path(__file__).parent / "results"

# Takes a set's name and a seed, and gives an unfitted model.
Method = Callable[[str, int], Any]


class Ledger:
    """Finished measurements, one JSON line each. Delete the file to measure again."""

    def __init__(self, path: Path) -> None:
        self.path = path
        path.parent.mkdir(parents=True, exist_ok=True)

    def records(self) -> dict[tuple, dict]:
        text = self.path.read_text(encoding="utf-8") if self.path.exists() else ""
        # A line that an interruption cut short has no end mark, and is measured again.
        rows = [json.loads(line[:-1]) for line in text.splitlines() if line.endswith(";")]
        return {tuple(key): record for key, record in rows}

    def measure(self, key: tuple, run: Callable[[], dict]) -> dict:
        """Give the stored record, or run the measurement and store it."""
        record = self.records().get(key)
        if record is None:
            record = run()
            with self.path.open("a", encoding="utf-8") as file:
                file.write(f"\n{json.dumps([key, record])};")
        return record


def uci_arguments(description: str | None, splits: int, methods: Iterable[str]) -> Any:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--data", type=Path, help="a folder of NAME.csv.gz files; else OpenML")
    parser.add_argument("--splits", type=int, default=splits)
    parser.add_argument("--sets", nargs="+", choices=SETS, default=SETS)
    parser.add_argument("--methods", nargs="+", choices=list(methods), default=list(methods))
    parser.add_argument("--quick", action="store_true", help="two splits of 500 rows")
    parser.add_argument("--results", type=Path, default=RESULTS, help="where to keep the ledger")
    return parser.parse_args()


@cache
def _load(name: str, folder: Path | None) -> tuple:
    return load_uci(name, folder)


def split(name: str, folder: Path | None, seed: int, *, quick: bool = False) -> list:
    """Give X_train, X_test, y_train and y_test of one random 80/20 split."""
    sizes = {"train_size": 400, "test_size": 100} if quick else {"test_size": 0.2}
    return train_test_split(*_load(name, folder), random_state=seed, **sizes)


def scaled(name: str, estimator: Any) -> Any:
    """Standardise each feature first, except for digits, whose pixels share one scale."""
    return estimator if name == "digits" else make_pipeline(StandardScaler(), estimator)


def searched(kind: type, **params: Any) -> Method:
    """Search the default grid by the bound. The scaler sees the prior rows only."""
    return lambda name, seed: PACBayesModelSelector(
        scaled(name, kind(delta=DELTA, random_state=seed, **params))
    )


def run_uci(methods: Mapping[str, Method], args: Any) -> dict[tuple[str, str], dict]:
    """Run what is missing, and give each (set, method) its figures as arrays over the splits."""
    # The two tables share a ledger, so a column that both have is run once.
    source = "folder" if args.data else "openml"
    ledger = Ledger(args.results / f"uci-{source}{'-quick' if args.quick else ''}.jsonl")
    found: dict[tuple[str, str], list[dict]] = {}
    for seed in range(2 if args.quick else args.splits):
        for name in args.sets:
            data = split(name, args.data, seed, quick=args.quick)
            for method in args.methods:
                model = methods[method](name, seed)
                record = ledger.measure((name, method, seed), lambda: _fit(model, *data))  # noqa: B023
                found.setdefault((name, method), []).append(record)
    return {
        key: {field: np.array([r[field] for r in records], float) for field in records[0]}
        for key, records in found.items()
    }


def _fit(model: Any, X: Any, X_test: Any, y: Any, y_test: Any) -> dict:
    with threadpool_limits(1), warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # certificates hold regardless
        start = time.process_time()
        model.fit(X, y)
        seconds = time.process_time() - start
    certificate = getattr(model, "certificate_", None)
    return {
        "gibbs_bound": certificate and certificate.gibbs_bound,
        "risk_bound": certificate and certificate.risk_bound,
        "error": 1 - model.score(X_test, y_test),
        "seconds": seconds,
    }


def short(value: float, digits: int = 3) -> str:
    return f"{value:.{digits}f}".removeprefix("0")


def spread(values: Any) -> str:
    return "" if np.isnan(values).all() else f"{short(values.mean())} ± {short(values.std(ddof=0))}"


def geometric_mean(values: Iterable[float]) -> float:
    return float(np.exp(np.mean(np.log(list(values)))))


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    print(f"\n{title}\n")
    for row in [header, ["---"] * len(header), *rows]:
        print("| " + " | ".join(map(str, row)) + " |")


def print_machine() -> None:
    print(
        f"{platform.machine()}, {os.cpu_count()} cores, Python {platform.python_version()}, "
        f"NumPy {np.__version__}, scikit-learn {sklearn.__version__}"
    )
