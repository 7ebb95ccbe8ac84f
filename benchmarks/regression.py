"""Compare HoldoutRegressor's intervals with MAPIE's, and a capped MAE's bound with Student's t."""

import time
from collections.abc import Callable
from functools import cache, partial
from importlib.metadata import version
from importlib.util import find_spec
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from protocol import Ledger, arguments, geometric_mean, print_machine, print_table, short
from scipy import stats
from sklearn.base import clone
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import LinearRegression
from skrub import tabular_pipeline
from threadpoolctl import threadpool_limits

from skpacbayes import HoldoutRegressor
from skpacbayes.bounds import gaffke_bound

TABLES = ("ames", "concrete", "deliveries", "diamonds", "wages")
PARTS = ("widths", "coverage", "mae", "time")
COVERAGE, DELTA, DRAWS = 0.9, 0.05, 2000
FEW = 1500  # rows, of which 500 are bound rows
REDRAWN = 600  # rows of each redraw
CAP = 10  # times the mean error
ERRORS = {  # the sizes of errors, from light tails to heavy ones
    "half-normal": stats.halfnorm(),
    "exponential": stats.expon(),
    "lognormal, σ = 1": stats.lognorm(1),
    "lognormal, σ = 1.5": stats.lognorm(1.5),
}

Measure = Callable[[tuple, Callable[[], dict]], dict]


@cache
def read(name: str, folder: Path | None) -> tuple[pd.DataFrame, np.ndarray]:
    """Read a table, with its text as categories."""
    if folder is None:
        raise SystemExit(f"{name} has no download. Pass --data, or --methods mae.")
    table = pd.read_csv(
        folder / ("tables" if name == "diamonds" else "regression") / f"{name}.csv.gz"
    )
    y = table.pop("price" if name == "diamonds" else "target").to_numpy(float)
    return table.astype(dict.fromkeys(table.select_dtypes(exclude="number"), "category")), y


def split(name: str, folder: Path | None, n: int | None, seed: int, *, coded: bool = True) -> tuple:
    """Give n rows to fit on, or else four fifths, and all the others to test on."""
    X, y = read(name, folder)
    own, test = np.split(np.random.default_rng(seed).permutation(len(y)), [n or len(y) * 4 // 5])
    if not coded:
        return X.iloc[own], y[own], X.iloc[test], y[test]
    # As codes, since MAPIE tries a model on an array of zeros.
    X = np.column_stack([c.cat.codes if c.dtype == "category" else c for _, c in X.items()])
    return X[own], y[own], X[test], y[test]


def boosted(name: str, folder: Path | None, seed: int) -> HistGradientBoostingRegressor:
    categories = (read(name, folder)[0].dtypes == "category").to_numpy()
    return HistGradientBoostingRegressor(categorical_features=categories, random_state=seed)


def ours(model: Any, seed: int) -> HoldoutRegressor:
    return HoldoutRegressor(model, coverage=COVERAGE, delta=DELTA, random_state=seed)


def split_conformal(fitted: HoldoutRegressor, X: Any, y: np.ndarray) -> Callable:
    """Give MAPIE's intervals, from the same trained model and the same bound rows."""
    from mapie.regression import SplitConformalRegressor

    rival = SplitConformalRegressor(fitted.estimator_, confidence_level=COVERAGE, prefit=True)
    rival.conformalize(X[~fitted.prior_mask_], y[~fitted.prior_mask_])
    return lambda rows: rival.predict_interval(rows)[1][:, :, 0]


def quantile_regression(fitted: HoldoutRegressor, X: Any, y: np.ndarray) -> Callable:
    """Give MAPIE's intervals from two quantile models, trained on the same prior rows."""
    from mapie.regression import ConformalizedQuantileRegressor

    prior = fitted.prior_mask_
    ends = [
        clone(fitted.estimator).set_params(loss="quantile", quantile=level).fit(X[prior], y[prior])
        for level in ((1 - COVERAGE) / 2, (1 + COVERAGE) / 2)
    ]
    # The third model gives only the predictions.
    rival = ConformalizedQuantileRegressor([*ends, fitted.estimator_], COVERAGE, prefit=True)
    rival.conformalize(X[~prior], y[~prior])
    # One correction for both ends is the narrower of its two settings.
    return lambda rows: rival.predict_interval(rows, symmetric_correction=True)[1][:, :, 0]


def widths(name: str, folder: Path | None, n: int | None, seed: int) -> dict:
    X, y, X_test, y_test = split(name, folder, n, seed)
    fitted = ours(boosted(name, folder, seed), seed).fit(X, y)
    claim = fitted.certificate_.claims["coverage"]
    record = {"bound rows": claim.n, "certified": claim.bound >= COVERAGE}
    for method, intervals in {
        "ours": fitted.predict_interval,
        "split": split_conformal(fitted, X, y),
        "quantile": quantile_regression(fitted, X, y),
    }.items():
        low, high = intervals(X_test).T
        record[f"{method} width"] = np.maximum(high - low, 0).mean()
        record[f"{method} coverage"] = np.mean((low <= y_test) & (y_test <= high))
    return record


def report_widths(args: Any, measure: Measure) -> None:
    for n in (500,) if args.quick else (None, FEW):
        rows, ratios = [], []
        for name in (name for name in args.sets if (n or 0) < len(read(name, args.data)[1])):
            mean = pd.DataFrame(
                measure(("widths", name, n, seed), partial(widths, name, args.data, n, seed))
                for seed in range(args.splits)
            ).mean()
            over = [mean["ours width"] / mean[f"{rival} width"] for rival in ("split", "quantile")]
            shares = (mean[f"{method} coverage"] for method in ("ours", "split", "quantile"))
            figures = map(short, (*over, *shares, mean["certified"]))
            rows.append([name, f"{mean['bound rows']:,.0f}", f"{mean['ours width']:.4g}", *figures])
            if mean["bound rows"] >= 500:
                ratios.append(over)
        if ratios:
            means = map(short, map(geometric_mean, zip(*ratios, strict=True)))
            rows.append(["geometric mean, from 500 bound rows", "", "", *means, *[""] * 4])
        header = ["table", "bound rows", "mean width", "over split's", "over quantile's"]
        header += ["coverage", "split's", "quantile's", "certified"]
        print_table(
            f"Fitted on {n or 'four fifths of the'} rows, {args.splits} splits", header, rows
        )


class Simulated:
    """A line, with skewed noise that grows along a second column."""

    noise = stats.lognorm(0.75, loc=-1)
    steps = (np.arange(50) + 0.5) / 50
    grid = np.stack(np.meshgrid(steps, steps), axis=-1).reshape(-1, 2)

    def draw(self, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        X = rng.random((REDRAWN, 2))
        return X, 10 * X[:, 0] + (0.5 + 2 * X[:, 1]) * self.noise.rvs(REDRAWN, random_state=rng)

    def coverage(self, intervals: Callable) -> float:
        X = self.grid
        low, high = self.noise.cdf((intervals(X).T - 10 * X[:, 0]) / (0.5 + 2 * X[:, 1]))
        return float(np.mean(high - low))


class Listed:
    """A whole table as the population, with its ties and its repeated rows."""

    def __init__(self, name: str, folder: Path | None) -> None:
        X, self.y = read(name, folder)
        self.X = pd.get_dummies(X, drop_first=True).to_numpy(float)
        self.distinct, self.places = np.unique(self.X, axis=0, return_inverse=True)

    def draw(self, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        rows = rng.integers(len(self.y), size=REDRAWN)
        return self.X[rows], self.y[rows]

    def coverage(self, intervals: Callable) -> float:
        low, high = intervals(self.distinct)[self.places.ravel()].T
        return float(np.mean((low <= self.y) & (self.y <= high)))


def true_coverages(population: Any, seeds: range) -> dict:
    found: dict[str, list[float]] = {"HoldoutRegressor": [], "SplitConformalRegressor": []}
    for seed in seeds:
        X, y = population.draw(np.random.default_rng(seed))
        fitted = ours(LinearRegression(), seed).fit(X, y)
        found["HoldoutRegressor"].append(population.coverage(fitted.predict_interval))
        found["SplitConformalRegressor"].append(population.coverage(split_conformal(fitted, X, y)))
    return found


def report_coverage(args: Any, measure: Measure) -> None:
    rows, batch = [], 20
    for name, population in {"simulated": Simulated(), "wages": Listed("wages", args.data)}.items():
        batches = (range(start, start + batch) for start in range(0, args.draws, batch))
        found = pd.concat(
            pd.DataFrame(
                measure(("coverage", name, own[0]), partial(true_coverages, population, own))
            )
            for own in batches
        )
        rows += [
            [name, method, f"{np.mean(own < COVERAGE):.1%}", short(own.mean()), short(own.min())]
            for method, own in found.items()
        ]
    header = ["population", "method", "fits under 90%", "mean coverage", "least"]
    print_table(f"{args.draws} redraws of {REDRAWN} rows", header, rows)


def mae_bounds(law: Any, n: int, draws: int) -> dict:
    """Bound the capped mean of errors as `MAE` does, and by Student's t."""
    cap = CAP * law.mean()
    truth = law.expect(ub=cap) + cap * law.sf(cap)
    errors = np.minimum(law.rvs((draws, n), random_state=np.random.default_rng(n)), cap)
    means = errors.mean(axis=1)
    certified = cap * np.array([gaffke_bound(own / cap, DELTA) for own in errors])
    student = means + stats.t.isf(DELTA, n - 1) * stats.sem(errors, axis=1)
    return {
        "margin": np.mean(certified - means) / truth,
        "over Student's": np.mean(certified - means) / np.mean(student - means),
        "false": np.mean(certified < truth),
        "Student's false": np.mean(student < truth),
    }


def report_mae(args: Any, measure: Measure) -> None:
    rows = []
    for n in (1000, 100):
        for name, law in ERRORS.items():
            own = measure(("mae", name, n, args.draws), partial(mae_bounds, law, n, args.draws))
            margin, ratio, *failures = own.values()
            rows.append([name, n, f"{margin:.1%}", f"{ratio:.2f}", *(f"{f:.1%}" for f in failures)])
    print_table(f"A capped MAE, {args.draws} redraws", ["errors", "rows", *own], rows)


def seconds(name: str, folder: Path | None, n: int | None, seed: int, raw: bool) -> dict:
    X, y, *_ = split(name, folder, n, seed, coded=not raw)
    model = tabular_pipeline("regressor") if raw else boosted(name, folder, seed)
    clone(model).fit(X[:100], y[:100])  # a first fit imports things

    def timed(own: Any, rows: Any) -> float:
        start = time.process_time()
        own.fit(X[rows], y[rows])
        return time.process_time() - start

    wrapper, everyone = ours(model, seed), np.ones(len(y), bool)
    whole = timed(wrapper, everyone)
    return {
        "ours": whole,
        "all": timed(model, everyone),
        "prior": timed(model, wrapper.prior_mask_),
    }


def report_time(args: Any, measure: Measure) -> None:
    rows, n = [], 500 if args.quick else None
    for name, raw in product(args.sets, (False, True)):
        median = pd.DataFrame(
            measure(("time", name, raw, seed), partial(seconds, name, args.data, n, seed, raw))
            for seed in range(min(args.splits, 3))
        ).median()
        model = "skrub's pipeline" if raw else "boosted trees"
        ratios = (f"{median['ours'] / median[key]:.1f}" for key in ("all", "prior"))
        rows.append([name, model, f"{median['ours']:.2f}", *ratios])
    header = ["table", "model", "seconds", "over one fit on all the rows", "on the prior rows"]
    print_table("Time on one core", header, rows)


def main() -> None:
    parser = arguments(__doc__, 10, TABLES, PARTS)
    args = parser.parse_args()
    args.splits, args.draws = (2, 20) if args.quick else (args.splits, DRAWS)
    print_machine()
    if {"widths", "coverage"} & set(args.methods):
        if find_spec("mapie") is None:
            raise SystemExit(
                "Run pip install mapie to compare with it, or pass --methods mae time."
            )
        print(f"MAPIE {version('mapie')}")
    ledger = Ledger(args.results / f"regression{'-quick' if args.quick else ''}.jsonl")
    reports = dict(
        zip(PARTS, (report_widths, report_coverage, report_mae, report_time), strict=True)
    )
    with threadpool_limits(1):
        for part in args.methods:
            reports[part](args, ledger.measure)


if __name__ == "__main__":
    main()
