"""ThresholdClassifier against the order statistic and MAPIE, at the same confidence.

Every method gets one logistic regression, trained on half the rows, and sets its threshold on the
other half. ThresholdClassifier trains it itself, or else is given it frozen, without that half.
The rows of MAPIE need ``pip install mapie``, and are left out without it.
"""

import warnings
from collections.abc import Callable
from functools import cache, partial
from importlib.metadata import version
from importlib.util import find_spec
from typing import Any, NamedTuple

import numpy as np
from protocol import Ledger, arguments, load, print_machine, print_table, scaled, short, spread
from scipy.stats import binom
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_predict

from skpacbayes import ThresholdClassifier
from skpacbayes.risks import Precision, Recall

DELTA = 0.05
ROWS = {"pima": 600, "spam": 3000}
TARGETS = {
    "pima": {"recall": 0.9, "precision": 0.6, "abstention": 0.15},
    "spam": {"recall": 0.95, "precision": 0.9, "abstention": 0.05},
}
GAINS = {"recall": "specificity", "precision": "recall", "abstention": "share answered"}


class Scored(NamedTuple):
    score: Any
    good: Any  # whether a row is positive; for abstention, whether the model gets it right


class Trial(NamedTuple):
    kind: str
    target: float
    model: Any
    X: Any  # the rows that set the threshold
    y: Any
    training: tuple  # X and y
    out_of_fold: Scored  # the training rows

    def rows(self, X: Any, y: Any) -> Scored:
        return scored(self.kind, self.model.predict_proba(X)[:, 1], y)

    @property
    def floor(self) -> float:
        return 1 - self.target if self.kind == "abstention" else self.target


def scored(kind: str, probability: Any, y: Any) -> Scored:
    """Write abstention as a precision: of "the model is right", by its confidence."""
    if kind == "abstention":
        return Scored(np.abs(2 * probability - 1), (probability > 0.5) == y)
    return Scored(probability, y == 1)


# A method marks the new rows that reach its threshold. It gives None if it finds none.
def ours(trial: Trial, X: Any, y: Any, *, frozen: bool = False) -> Any:
    risk = {"recall": Recall(1), "precision": Precision(1), "abstention": "error"}[trial.kind]
    abstain = -1 if trial.kind == "abstention" else None
    inner, rows, mask = FrozenEstimator(trial.model), (trial.X, trial.y), None
    if not frozen:
        inner, rows = (
            trial.model,
            tuple(map(np.concatenate, zip(trial.training, rows, strict=True))),
        )
        mask = np.arange(len(rows[1])) < len(trial.training[1])
    model = ThresholdClassifier(inner, risk, trial.target, abstain=abstain, delta=DELTA)
    try:
        answers = model.set_params(random_state=0).fit(*rows, prior_mask=mask).predict(X)
    except ValueError as error:
        if "Cannot guarantee" not in str(error):
            raise
        return None
    return answers != -1 if abstain else answers == 1


def order_statistic(trial: Trial, X: Any, y: Any) -> Any:
    score, good = trial.rows(trial.X, trial.y)
    own = np.sort(score[good])
    misses = (binom.cdf(np.arange(len(own)), len(own), 1 - trial.target) <= DELTA).sum() - 1
    return trial.rows(X, y).score >= own[misses] if misses >= 0 else None


def empirical(trial: Trial, X: Any, y: Any) -> Any:
    score, good = trial.rows(trial.X, trial.y)
    order = np.argsort(-score)
    counted = good.sum() if trial.kind == "recall" else np.arange(1, len(good) + 1)
    cuts = score[order][np.cumsum(good[order]) >= trial.floor * counted]
    if not len(cuts):
        return None
    return trial.rows(X, y).score >= cuts[0 if trial.kind == "recall" else -1]


def mapie(settings: Callable[[Trial], dict] | None, trial: Trial, X: Any, y: Any) -> Any:
    from mapie.risk_control import BinaryClassificationController

    options = {} if settings is None else settings(trial)
    if options and trial.kind == "recall":
        options["best_predict_param_choice"] = "fpr"
    controller = BinaryClassificationController(
        lambda score: np.column_stack([1 - score, score]),
        "recall" if trial.kind == "recall" else "precision",
        trial.floor,
        confidence_level=1 - DELTA,
        **options,
    )
    if options.get("fwer_method") == "split_fixed_sequence":
        controller.learn_fixed_sequence_order(*trial.out_of_fold, np.logspace(-25, 0, 250), True)
    controller.calibrate(*trial.rows(trial.X, trial.y))
    if controller.best_predict_param is None:
        return None
    return controller.predict(trial.rows(X, y).score) == 1


def on_quantiles(fwer: str | int, size: int, top: float = 1.0) -> Callable:
    """Run MAPIE on quantiles of the training rows' scores. A number for `fwer` counts starts."""

    def settings(trial: Trial) -> dict:
        from mapie.risk_control.fwer_control import FWERFixedSequenceTesting

        levels = np.linspace(0, top, size, endpoint=False)
        return {
            "list_predict_params": np.quantile(trial.out_of_fold.score, levels),
            "fwer_method": fwer if isinstance(fwer, str) else FWERFixedSequenceTesting(fwer),
        }

    return partial(mapie, settings)


METHODS = {
    "ThresholdClassifier": ours,
    "ThresholdClassifier, frozen": partial(ours, frozen=True),
    "order statistic": order_statistic,
    "no guarantee": empirical,
    "MAPIE, defaults": partial(mapie, None),
    "MAPIE, Holm on 10": on_quantiles("bonferroni_holm", 10),
    "MAPIE, sequence of 1000": on_quantiles(1, 1000),
    "MAPIE, sequence of 100 below the top fifth": on_quantiles(1, 100, 0.8),
    "MAPIE, sequence of 100 with 5 starts": on_quantiles(5, 100),
    "MAPIE, learnt sequence of 100": on_quantiles("split_fixed_sequence", 100),
}


@cache
def prepared(name: str, folder: Any, n: int, seed: int, redraw: bool) -> tuple:
    """Split a set; or redraw from it, so that the whole set is the population."""
    X, y = load(name, folder)
    rng = np.random.default_rng(seed)
    order = rng.integers(len(y), size=n) if redraw else rng.permutation(len(y))
    train, held, test = order[: n // 2], order[n // 2 : n], slice(None) if redraw else order[n:]
    model = scaled(name, LogisticRegression()).fit(X[train], y[train])
    folds = cross_val_predict(model, X[train], y[train], method="predict_proba")[:, 1]
    return model, (X[held], y[held]), (X[train], y[train]), folds, (X[test], y[test])


def measure(method: str, kind: str, name: str, *sampling: Any) -> dict:
    model, held, training, folds, test = prepared(name, *sampling)
    trial = Trial(
        kind, TARGETS[name][kind], model, *held, training, scored(kind, folds, training[1])
    )
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)  # of redrawn rows, or of no threshold
        above = METHODS[method](trial, *test)
    if above is None or not above.any():
        return {"found": False, "missed": False, "gain": 0.0}
    good = trial.rows(*test).good
    rate = above[good].mean() if kind == "recall" else good[above].mean()
    gain = {"recall": ~above[~good], "precision": above[good], "abstention": above}[kind].mean()
    return {"found": True, "missed": bool(rate < trial.floor), "gain": float(gain)}


def main() -> None:
    parser = arguments(__doc__, 50, list(ROWS), METHODS)
    args = parser.parse_args()
    print_machine()
    has_mapie = find_spec("mapie") is not None
    print(f"MAPIE {version('mapie')}" if has_mapie else "Run pip install mapie to compare with it.")
    methods = [m for m in args.methods if has_mapie or not m.startswith("MAPIE")]
    source = "folder" if args.data else "openml"
    ledger = Ledger(args.results / f"thresholds-{source}{'-quick' if args.quick else ''}.jsonl")
    seeds = range(2 if args.quick else args.splits)

    def run(method: str, kind: str, name: str, n: int, redraw: bool) -> dict:
        def figures() -> dict:
            found = [measure(method, kind, name, args.data, n, seed, redraw) for seed in seeds]
            return {field: [record[field] for record in found] for field in found[0]}

        record = ledger.measure((method, kind, name, redraw, len(seeds)), figures)
        return {field: np.array(values) for field, values in record.items()}

    for name in args.sets:
        n = 500 if args.quick else ROWS[name]
        for kind, target in TARGETS[name].items():
            rows = []
            for method in (m for m in methods if m != "order statistic" or kind == "recall"):
                split, redrawn = (run(method, kind, name, n, redraw) for redraw in (False, True))
                shares = split["found"], split["missed"], redrawn["missed"]
                rows.append([method, spread(split["gain"]), *(short(s.mean(), 2) for s in shares)])
            print_table(
                f"{name}, {n} rows, {kind} at {target}, δ = {DELTA}, {len(seeds)} splits",
                ["method", GAINS[kind], "found", "missed on test rows", "missed in truth"],
                rows,
            )


if __name__ == "__main__":
    main()
