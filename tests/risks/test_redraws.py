"""Count the redraws in which any claim of a certificate is false.

The population is finite, so each risk is a plain mean over it. The claims share δ. Where many of
them are nearly independent, they fail far more often as soon as one payment for that is left out.
The PAC-Bayes bounds have too much slack to show that, so test_risks.py recomputes their payments.
``--draws`` makes longer runs, and prints a table.
"""

from dataclasses import replace
from functools import cache
from math import exp

import numpy as np
import pytest
from scipy.stats import binom
from sklearn import config_context
from sklearn.naive_bayes import GaussianNB

from skpacbayes import HoldoutClassifier, PriorSVC, ProbitClassifier, certify
from skpacbayes._core._task import Task
from skpacbayes.risks import Cost, Loss, Precision, Recall

# Draws from a finite population repeat by chance.
pytestmark = pytest.mark.filterwarnings("ignore:Many rows of X are exact copies")

DELTA = 0.1
SIZE = 8000
LEAK_DRAWS, MOST_LEAK_DRAWS = 12, 100
MATRIX = np.array([[0, 3, 2], [4, 0, 1], [6, 3, 0]])
EVERY_RISK = {
    "error": "error",
    "balanced": "balanced",
    "cost": Cost(dict(np.ndenumerate(MATRIX))),
    "recall 1": Recall(1),
    "precision 2": Precision(2),
    "loss": Loss(lambda y, answer: np.abs(y - answer), high=2),
}


def allowed(draws):
    """Give the count of failures that true claims exceed at most once in 1,000 runs."""
    return int(binom.isf(1e-3, draws, DELTA))


@cache
def population(n_classes, n_subgroups):
    """Give rows, labels, subgroups and groups. A group's rows share their noise."""
    rng = np.random.default_rng(0)
    groups = np.sort(rng.integers(SIZE // 4, size=SIZE))
    y, subgroups = rng.integers(n_classes, size=SIZE), rng.integers(n_subgroups, size=SIZE)
    X = 0.8 * rng.normal(size=(SIZE, n_classes))[groups] + 0.6 * rng.normal(size=(SIZE, n_classes))
    X[np.arange(SIZE), y] += np.log(n_classes) + subgroups / n_subgroups
    return X, y, subgroups, groups


def true_risk(name, y, answers, weights):
    """Compute a risk over the population; `weights` weighs the rows that a mask picks."""
    kind, _, label = name.partition(" ")

    def mean(values, rows=True):
        return np.average(values, weights=weights(np.broadcast_to(rows, len(y))))

    if kind == "balanced":
        return np.mean([mean(answers != y, y == k) for k in np.unique(y)])
    if label:
        return mean(answers == y, (y if kind == "recall" else answers) == int(label))
    if kind == "cost":
        return mean(MATRIX[y, answers])
    return mean(np.abs(y - answers) if kind == "loss" else answers != y)


def truths(names, y, answers, subgroups, groups):
    """Map each risk and subgroup to its true value. The subgroup None is everybody."""
    found = {}
    for k in [None, *([] if subgroups is None else np.unique(subgroups))]:
        part = slice(None) if k is None else np.flatnonzero(subgroups == k)

        def weights(rows, part=part):
            if groups is None:
                return rows
            return rows / np.maximum(np.bincount(groups[part], rows), 1)[groups[part]]

        found |= {(name, k): true_risk(name, y[part], answers[part], weights) for name in names}
    return found


def is_false(certificate, truth):
    return any(
        truth[name, k] > own.bound if own.side == "upper" else truth[name, k] < own.bound
        for name, claim in certificate.claims.items()
        for k, own in [(None, claim), *claim.subgroups.items()]
    )


def rule(rows):
    return rows.argmax(axis=1)


def estimator(method, risk, seed):
    shared = {"risk": risk, "delta": DELTA, "random_state": seed}
    if method == "holdout":
        return HoldoutClassifier(GaussianNB(), **shared)
    kind = PriorSVC if method == "prior" else ProbitClassifier
    return kind(kernel="linear", solver="dual", **shared)


def failures(method, risk, draws, *, n, n_classes=3, n_subgroups=1, grouped=False):
    """Count the draws with a false claim, and those with a false bound on a class."""
    X, y, subgroups, groups = population(n_classes, n_subgroups)
    subgroups, groups = subgroups if n_subgroups > 1 else None, groups if grouped else None
    count, truth = np.zeros(2, int), None
    with config_context(assume_finite=True, skip_parameter_validation=True):  # for speed
        for seed in range(draws):
            rng, by_row = np.random.default_rng(seed), {}
            rows = rng.integers(SIZE, size=n)
            if grouped:
                members = [np.flatnonzero(groups == g) for g in rng.choice(np.unique(groups), n)]
                rows = np.concatenate(members)
                by_row["groups"] = np.repeat(np.arange(n), list(map(len, members)))
            if subgroups is not None:
                by_row["subgroups"] = subgroups[rows]
            if method == "certify":
                certificate = certify(rule, X[rows], y[rows], risk=risk, delta=DELTA, **by_row)
                answers = rule(X)
            else:
                model = estimator(method, risk, seed).fit(X[rows], y[rows], **by_row)
                certificate, answers, truth = model.certificate_, model.predict(X), None
            truth = truth or truths(risk, y, answers, subgroups, groups)
            by_class = np.bincount(y, answers != y) / np.bincount(y)
            bounds = certificate.class_bounds or {}
            count += is_false(certificate, truth), any(by_class[k] > bounds[k] for k in bounds)
    return count


def only(*names):
    return {name: EVERY_RISK[name] for name in names}


RATES = {f"{kind.__name__.lower()} {k}": kind(k) for kind in (Recall, Precision) for k in range(16)}
BY_GROUP = only("error", "cost", "recall 1", "precision 2", "loss")
CASES = {
    **{f"{name} alone": (only(name), {"n": 150}) for name in EVERY_RISK},
    "every risk": (EVERY_RISK, {"n": 300, "n_subgroups": 2}),
    "groups": (BY_GROUP, {"n": 80, "n_subgroups": 2, "grouped": True}),
    "many risks": (RATES, {"n": 1600, "n_classes": 16}),
    "many classes": (only("balanced"), {"n": 1600, "n_classes": 16}),
    "many subgroups": (only("error"), {"n": 4000, "n_subgroups": 60}),
    "costs": (only("cost", "recall 1", "balanced"), {"n": 300, "n_subgroups": 2}),
}


@pytest.mark.parametrize(
    ("method", "case", "times"),
    [("certify", f"{name} alone", 3) for name in EVERY_RISK]
    + [("certify", f"many {what}", 1) for what in ("risks", "classes", "subgroups")]
    + [(method, case, 1) for method in ("certify", "holdout") for case in ("every risk", "groups")]
    + [("prior", "costs", 1), ("probit", "costs", 1)],
)
def test_all_claims_hold_together(method, case, times, draws, table_row):
    risk, settings = CASES[case]
    draws *= times
    claims, classes = failures(method, risk, draws, **settings)
    rates = {"claims": f"{claims / draws:.4f}", "classes": f"{classes / draws:.4f}"}
    table_row(
        f"Share of draws with a false claim; δ = {DELTA}",
        {"method": method, "case": case, "draws": str(draws), **rates},
    )
    assert max(claims, classes) <= allowed(draws)


@pytest.mark.parametrize(
    ("method", "case", "payment"),
    [
        *[(method, "many risks", "claim_cost") for method in ("certify", "holdout")],
        ("certify", "many classes", "class_cost"),
        *[(method, "many subgroups", "subgroup_cost") for method in ("certify", "holdout")],
    ],
)
def test_leaving_out_a_payment_is_caught(method, case, payment, monkeypatch, draws, table_row):
    honest = Task.scopes

    def unpaid(*arguments):
        return [
            replace(s, delta=s.delta * exp(s.costs.get(payment, 0))) for s in honest(*arguments)
        ]

    monkeypatch.setattr(Task, "scopes", unpaid)
    risk, settings = CASES[case]
    draws = min(max(draws, LEAK_DRAWS), MOST_LEAK_DRAWS)
    claims, classes = failures(method, risk, draws, **settings)
    count = classes if payment == "class_cost" else claims
    row = {"method": method, "case": case, "left out": payment, "draws": str(draws)}
    table_row(f"The same without a payment; δ = {DELTA}", row | {"false": f"{count / draws:.4f}"})
    assert count > allowed(draws)


def test_charging_a_class_its_cheapest_error_is_caught(monkeypatch):
    cheapest = np.sort(MATRIX, axis=1)[:, 1] / MATRIX.max()
    monkeypatch.setattr(Cost, "_error_costs", lambda cost, outcomes: cheapest)
    assert failures("prior", only("cost"), LEAK_DRAWS, n=3000)[0] > allowed(LEAK_DRAWS)
