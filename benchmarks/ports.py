"""Stand PriorSVC in SVC's place: with its defaults, and in three ordinary scripts.

The scripts do the jobs of three of scikit-learn's examples of SVC, on its bundled data.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from protocol import (
    MORE_SETS,
    SETS,
    Ledger,
    arguments,
    geometric_mean,
    load,
    print_machine,
    print_table,
    scaled,
    short,
)
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_breast_cancer, load_digits, load_wine
from sklearn.decomposition import PCA
from sklearn.model_selection import GridSearchCV, train_test_split
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler
from sklearn.svm import SVC

from skpacbayes import PACBayesModelSelector, PriorSVC

_FLOOR = 0.002  # added to both errors of a ratio, since some sets have hardly any


def pipeline_with_grid(svm: Callable) -> tuple[Any, dict]:
    grid = {"svm__C": [0.1, 1, 10, 100], "svm__gamma": [0.001, 0.01, 0.1]}
    return Pipeline([("scale", StandardScaler()), ("svm", svm())]), grid


def digits(svm: Callable) -> tuple[Any, dict]:
    return svm(), {"C": [1, 10, 100, 1000], "gamma": [0.001, 0.0001]}


def column_transformer(svm: Callable) -> tuple[Any, dict]:
    reduced = Pipeline([("scale", StandardScaler()), ("pca", PCA(5))])
    columns = make_column_transformer((reduced, slice(0, 9)), (MinMaxScaler(), slice(9, 13)))
    return Pipeline([("columns", columns), ("svm", svm(gamma="scale"))]), {"svm__C": [0.1, 1, 10]}


SCRIPTS = {
    "a scaler and a grid, breast cancer": (pipeline_with_grid, load_breast_cancer),
    "a grid, ten digits": (digits, load_digits),
    "a ColumnTransformer, wine": (column_transformer, load_wine),
}


def port(script: Callable, loader: Callable, seed: int) -> dict:
    X, X_test, y, y_test = train_test_split(*loader(return_X_y=True), random_state=seed)
    original = GridSearchCV(*script(SVC)).fit(X, y)
    ours = PACBayesModelSelector(*script(partial(PriorSVC, random_state=seed)), refit=True).fit(
        X, y
    )
    half = GridSearchCV(*script(SVC)).fit(X[ours.prior_mask_], y[ours.prior_mask_])
    models = {"SVC": original, "refit": ours, "half": half, "certified": ours.certified_estimator_}
    errors = {name: 1 - model.score(X_test, y_test) for name, model in models.items()}
    return errors | {"bound": 1 - ours.best_score_}


def defaults(name: str, folder: Any, seed: int) -> dict:
    X, y = load(name, folder)
    n = min(1000, int(0.8 * len(y)))
    sizes = {"train_size": n, "test_size": min(5000, len(y) - n), "random_state": seed}
    X, X_test, y, y_test = train_test_split(X, y, **sizes)
    svm = PriorSVC(random_state=seed)
    models = {"SVC": scaled(name, SVC()), "ours": scaled(name, svm)}
    errors = {key: 1 - model.fit(X, y).score(X_test, y_test) for key, model in models.items()}
    return errors | {"bound": svm.certificate_.risk_bound}


def main() -> None:
    args = arguments(__doc__, 10, SETS + MORE_SETS, ()).parse_args()
    ledger, seeds = Ledger(args.results / "ports.jsonl"), range(2 if args.quick else args.splits)

    def means(name: str, measure: Callable) -> dict:
        records = [ledger.measure((name, seed), partial(measure, seed)) for seed in seeds]
        return {key: np.mean([record[key] for record in records]) for key in records[0]}

    print_machine()
    found = {name: means(name, partial(defaults, name, args.data)) for name in args.sets}
    ratios = {name: (m["ours"] + _FLOOR) / (m["SVC"] + _FLOOR) for name, m in found.items()}
    rows = [[name, *map(short, m.values()), f"{ratios[name]:.2f}"] for name, m in found.items()]
    rows.append(["geometric mean", "", "", "", f"{geometric_mean(ratios.values()):.2f}"])
    print_table("Defaults, on 1,000 rows", ["", "SVC()", "PriorSVC()", "risk_bound", "ratio"], rows)
    found = {name: means(name, partial(port, *script)) for name, script in SCRIPTS.items()}
    print_table(
        "Test errors of the ports",
        ["", "original", "refit=True", "original, prior rows", "certified", "risk_bound", "ratio"],
        (
            [name, *(short(v, 4) for v in m.values()), f"{m['refit'] / m['SVC']:.2f}"]
            for name, m in found.items()
        ),
    )


if __name__ == "__main__":
    main()
