"""What the benchmarks share: data and splits, a ledger for resuming, and Markdown tables."""

import argparse
import json
import os
import platform
import time
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache, partial
from pathlib import Path
from typing import Any, Self

import numpy as np
import sklearn
from scipy.stats import binomtest
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.compose import make_column_transformer
from sklearn.dummy import DummyClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import train_test_split
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from threadpoolctl import threadpool_limits

from skpacbayes import HoldoutClassifier, PACBayesModelSelector
from skpacbayes.datasets import load_uci

SETS = ("digits", "waveform", "pima", "ringnorm", "spam")
MORE_SETS = ("chess", "german", "letter", "marketing", "texture", "vehicle")
PENALTIES = [10.0**k for k in range(-2, 5)]
FACTORS = [0.25, 0.5, 1.0, 2.0, 4.0]
_ONE_SCALE = ("digits", "chess")  # pixels, and indicators of categories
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


class PlainHoldout(ClassifierMixin, BaseEstimator):
    """The habit: train on some rows, and take SciPy's interval on the rest. It checks nothing."""

    def __init__(self, model: Any, share: float, seed: int, delta: float = 0.05) -> None:
        self.model, self.share, self.seed, self.delta = model, share, seed, delta

    def fit(self, X: Any, y: Any) -> Self:
        # It is cut where our estimators cut, so that less of a comparison is luck.
        cut = HoldoutClassifier(
            DummyClassifier(), prior_fraction=self.share, random_state=self.seed
        )
        seen = cut.fit(X, y).prior_mask_
        self.model_ = clone(self.model).fit(X[seen], y[seen])
        self.wrong_ = self.predict(X[~seen]) != y[~seen]
        return self

    def predict(self, X: Any) -> Any:
        return self.model_.predict(X)


def scipy_bound(errors: float, rows: float, delta: float) -> float:
    return binomtest(int(errors), int(rows), alternative="less").proportion_ci(1 - delta).high


def arguments(
    description: str | None, splits: int, sets: Sequence[str], methods: Iterable[str]
) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--data", type=Path, help="a folder with uci/ and more/; else OpenML")
    parser.add_argument("--splits", type=int, default=splits)
    parser.add_argument("--sets", nargs="+", choices=sets, default=sets)
    parser.add_argument("--methods", nargs="+", choices=list(methods), default=list(methods))
    parser.add_argument("--quick", action="store_true", help="two splits of 500 rows")
    parser.add_argument("--results", type=Path, default=RESULTS, help="the folder for results")
    return parser


@cache
def load(name: str, folder: Path | None) -> tuple:
    """Read a set, with each category as an indicator."""
    if name in SETS:
        return load_uci(name, folder and folder / "uci")
    if folder is None:
        raise SystemExit(f"{name} has no download. Pass --data, or --sets {' '.join(SETS)}.")
    import pandas as pd

    table = pd.read_csv(folder / "more" / f"{name}.csv.gz")
    y = np.unique(table.pop("target"), return_inverse=True)[1]
    categories = table.select_dtypes(exclude="number").columns
    encoder = OneHotEncoder(drop="if_binary", sparse_output=False)
    columns = make_column_transformer((encoder, categories), remainder="passthrough")
    return columns.fit_transform(table).astype(float), y


def split(name: str, folder: Path | None, seed: int, *, quick: bool = False) -> list:
    """Give X_train, X_test, y_train and y_test of one random 80/20 split."""
    sizes = {"train_size": 400, "test_size": 100} if quick else {"test_size": 0.2}
    return train_test_split(*load(name, folder), random_state=seed, **sizes)


def scaled(name: str, estimator: Any) -> Any:
    """Standardise each feature first, unless they all share one scale."""
    return estimator if name in _ONE_SCALE else make_pipeline(StandardScaler(), estimator)


def searched(kind: type, search: Mapping[str, Any] | None = None, **params: Any) -> Method:
    """Search by the bound. Any scaler sees the prior rows only; a learnt kernel needs none."""

    def build(name: str, seed: int) -> Any:
        model = kind(random_state=seed, **params)
        model = model if params.get("kernel") == "learned" else scaled(name, model)
        options = dict(search or {})
        if "param_grid" in options and isinstance(model, Pipeline):
            last = model.steps[-1][0]
            options["param_grid"] = {f"{last}__{k}": v for k, v in options["param_grid"].items()}
        return PACBayesModelSelector(model, **options)

    return build


def run(title: str, methods: Mapping[str, Method], args: Any) -> dict[tuple[str, str], dict]:
    """Run what is missing, and give each (set, method) its figures as arrays over the splits."""
    if args.quick:
        print("--quick takes two splits of 500 rows. It shows that the script runs, and is not the")
        print("reproduction: its figures cannot be compared with published ones.")
    source = "folder" if args.data else "openml"
    ledger = Ledger(args.results / f"{title}-{source}{'-quick' if args.quick else ''}.jsonl")
    found: dict[tuple[str, str], list[dict]] = {}
    for seed in range(2 if args.quick else args.splits):
        for name in args.sets:
            data = split(name, args.data, seed, quick=args.quick)
            for method in args.methods:
                model = methods[method](name, seed)
                record = ledger.measure((name, method, seed), partial(measure, model, *data))
                found.setdefault((name, method), []).append(record)
    return {
        key: {field: np.array([r[field] for r in records], float) for field in records[0]}
        for key, records in found.items()
    }


def measure(model: Any, X: Any, X_test: Any, y: Any, y_test: Any) -> dict:
    """Fit a model on one core, and give its bounds, its test error and its time."""
    with threadpool_limits(1), warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # certificates hold regardless
        start = time.process_time()
        model.fit(X, y)
        seconds = time.process_time() - start
        # A search that refits holds two models, and only one of them is certified.
        certified = getattr(model, "certified_estimator_", model)
        error = 1 - certified.score(X_test, y_test)
        refitted = {"refit_error": 1 - model.score(X_test, y_test)} if _refits(model) else {}
    return {**_bounds(certified), "error": error, "seconds": seconds, **refitted}


def _bounds(model: Any) -> dict:
    if isinstance(model, PlainHoldout):
        errors, rows = int(model.wrong_.sum()), len(model.wrong_)
        bound = scipy_bound(errors, rows, model.delta)
        # The counts give its bound at any other δ.
        return {"risk_bound": bound, "held_out_errors": errors, "held_out_rows": rows}
    final = model[-1] if isinstance(model, Pipeline) else model
    certificate = getattr(final, "certificate_", None)
    return {name: getattr(certificate, name, None) for name in ("gibbs_bound", "risk_bound")}


def _refits(model: Any) -> bool:
    return isinstance(model, PACBayesModelSelector) and model.refit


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
