"""Count the breaches that the checks report on real tables, in every order of their rows."""

import argparse
import warnings
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from protocol import RESULTS, Ledger, print_table
from sklearn.ensemble import HistGradientBoostingClassifier

from skpacbayes import HoldoutClassifier, TabularClassifier
from skpacbayes._core._arguments import Targets, make_sample, read_labels
from skpacbayes._core._containers import take
from skpacbayes._leaks import Case, run_checks

FOLDERS = ("uci", "more", "extra", "tables", "regression", "series")
SERIES_FORMS = ("raw", "dates as ordinal codes", "without its dates")
AS_SAVED = "(as saved)"
TRAINING_ROWS = 300  # enough for TabularClassifier to learn how to read the columns


class Parsed:
    """Stands for a TabularClassifier whose reading of the columns is known already."""

    def _checked_columns(self, X: pd.DataFrame) -> pd.DataFrame:
        return X


def ignoring(X: Any) -> np.ndarray:
    """Stands for any other model."""
    return np.zeros(len(X))


def encoded(X: pd.DataFrame) -> pd.DataFrame:
    """Put ordinal codes in the place of text."""
    texts = X.select_dtypes(exclude=["number", "bool"])
    return X.assign(**{name: pd.factorize(X[name], sort=True)[0] for name in texts})


def forms_of(X: pd.DataFrame, y: pd.Series) -> Iterator[tuple[str, Any, Any]]:
    """Yield the table in each form, with the model that would meet it so."""
    rows = np.random.default_rng(0).permutation(len(y))[:TRAINING_ROWS]
    with warnings.catch_warnings(action="ignore"):  # of ids that it leaves out
        model = TabularClassifier(random_state=0).fit(X.iloc[rows], rows % 2)
    yield "parsed", model._checked_columns(X), Parsed()
    yield "raw", X, ignoring
    if len(texts := X.select_dtypes(exclude=["number", "bool"]).columns):
        few = [name for name in texts if X[name].nunique() <= 100]
        yield "one-hot", pd.get_dummies(encoded(X), columns=few).to_numpy(float), ignoring
        yield "ordinal", encoded(X).to_numpy(float), ignoring


def sweep(X: pd.DataFrame, y: pd.Series, *, numeric: bool) -> dict[str, Any]:
    """Run the checks on every form in every order, and list what they report."""
    X, y = X.reset_index(drop=True), y.reset_index(drop=True)
    orders = {AS_SAVED: np.arange(len(y)), "(target)": y.sort_values(kind="stable").index}
    orders |= {name: column.sort_values(kind="stable").index for name, column in X.items()}
    targets = Targets(y.to_numpy(float)) if numeric else read_labels(y.to_numpy())
    runs, found = 0, []
    for form, table, model in forms_of(X, y):
        sample = make_sample(table, targets, prior_fraction=2 / 3)
        for name, order in orders.items():
            # Sorting moves the rows and their hashes, and the split stays with the positions.
            rows = np.asarray(order)
            ordered = replace(sample, rows=sample.rows.take(rows), hashes=take(sample.hashes, rows))
            checks = run_checks(Case(model, ordered))
            found += [(form, name, c["subject"], c["cause"]) for c in checks if c["cause"]]
            runs += 1
    return {"rows": len(y), "runs": runs, "found": found}


def sweep_file(path: Path) -> dict[str, Any]:
    table = pd.read_csv(path).dropna(subset="target")
    numeric = path.parent.name == "regression"
    return sweep(table.drop(columns="target"), table["target"], numeric=numeric)


def next_tenth(path: Path, form: str) -> dict[str, Any]:
    """Certify on the first nine tenths of a series, and measure the error on the rest."""
    X = pd.read_csv(path)
    y, n = X.pop("target"), len(X) * 9 // 10
    model = TabularClassifier(random_state=0)
    if form != "raw":
        model = HoldoutClassifier(HistGradientBoostingClassifier(random_state=0), random_state=0)
        X = encoded(X.iloc[:, 1:] if form == "without its dates" else X)
    with warnings.catch_warnings(action="ignore"):  # of columns left out, and of the breach
        certificate = model.fit(X[:n], y[:n]).certificate_
        bound = "breach" if certificate.breaches else f"{certificate.risk_bound:.3f}"
    return {"bound": bound, "error": f"{1 - model.score(X[n:], y[n:]):.3f}"}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help=f"holds {', '.join(FOLDERS)}")
    parser.add_argument("--sets", nargs="+", help="by default, all that are there")
    parser.add_argument("--results", type=Path, default=RESULTS, help="the folder for results")
    options = parser.parse_args()
    ledger = Ledger(options.results / "false_alarms.jsonl")
    lines, breaches, series = [], [], []
    for path in (p for folder in FOLDERS for p in sorted(options.data.glob(f"{folder}/*.csv.gz"))):
        name = path.name.removesuffix(".csv.gz")
        if options.sets and name not in options.sets:
            continue
        if path.parent.name == "series":
            for form in SERIES_FORMS:
                found = ledger.measure((name, form), partial(next_tenth, path, form))
                series.append([name, form, found["bound"], found["error"]])
            continue
        record = ledger.measure((name,), partial(sweep_file, path))
        breached = {(form, order) for form, order, _, _ in record["found"]}
        lines.append([f"{path.parent.name}/{name}", record["rows"], record["runs"], len(breached)])
        breaches += [[name, *found] for found in record["found"]]
    print_table("Runs of the checks", ["set", "rows", "runs", "breached"], lines)
    print_table("Breaches", ["set", "form", "sorted by", "check", "cause"], breaches)
    print_table("Series", ["set", "form", "bound", "error on the next tenth"], series)


if __name__ == "__main__":
    main()
