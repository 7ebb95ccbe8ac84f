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
from redrawing import DELTA, SPARE, redraw, unbreached
from sklearn import config_context
from sklearn.metrics import f1_score, roc_auc_score
from sklearn.naive_bayes import GaussianNB

from skpacbayes import HoldoutClassifier, PriorSVC, ProbitClassifier, certify
from skpacbayes._core._task import Task
from skpacbayes.risks import AUC, F1, Cost, Loss, Precision, Recall
from skpacbayes.risks._base import Units

MOST_LEAK_DRAWS = 100
MATRIX = np.array([[0, 3, 2], [4, 0, 1], [6, 3, 0]])
EVERY_RISK = {
    "error": "error",
    "balanced": "balanced",
    "cost": Cost(dict(np.ndenumerate(MATRIX))),
    "recall 1": Recall(1),
    "precision 2": Precision(2),
    "loss": Loss(lambda y, answer: np.abs(y - answer), high=2),
}


@cache
def population(size, n_classes, n_subgroups):
    """Give rows, labels, subgroups and groups. A group's rows share their noise."""
    rng = np.random.default_rng(0)
    groups = np.sort(rng.integers(size // 4, size=size))
    y, subgroups = rng.integers(n_classes, size=size), rng.integers(n_subgroups, size=size)
    X = 0.8 * rng.normal(size=(size, n_classes))[groups] + 0.6 * rng.normal(size=(size, n_classes))
    X[np.arange(size), y] += np.log(n_classes) + subgroups / n_subgroups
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


def failures(
    method, risk, draws=None, *, n, n_classes=3, n_subgroups=1, grouped=False, first_seed=0
):
    """Redraw, and note whether any claim is false, and whether any bound on a class is."""
    X, y, subgroups, groups = population(SPARE * n * (4 if grouped else 1), n_classes, n_subgroups)
    subgroups, groups = subgroups if n_subgroups > 1 else None, groups if grouped else None
    of_rule = cache(lambda: truths(risk, y, rule(X), subgroups, groups))

    def draw(seed):
        rng, by_row = np.random.default_rng(seed), {}
        rows = rng.integers(len(y), size=n)
        if grouped:
            members = [np.flatnonzero(groups == g) for g in rng.choice(np.unique(groups), n)]
            rows = np.concatenate(members)
            by_row["groups"] = np.repeat(np.arange(n), list(map(len, members)))
        if subgroups is not None:
            by_row["subgroups"] = subgroups[rows]
        if method == "certify":
            certificate = certify(rule, X[rows], y[rows], risk=risk, delta=DELTA, **by_row)
            answers, truth = rule(X), of_rule()
        else:
            model = estimator(method, risk, seed).fit(X[rows], y[rows], **by_row)
            certificate, answers = model.certificate_, model.predict(X)
            truth = truths(risk, y, answers, subgroups, groups)
        by_class = np.bincount(y, answers != y) / np.bincount(y)
        bounds = unbreached(certificate).class_bounds or {}
        return is_false(certificate, truth), any(by_class[k] > bounds[k] for k in bounds)

    with config_context(assume_finite=True, skip_parameter_validation=True):  # for speed
        return redraw(draw, draws, first_seed=first_seed)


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
    found, (claims, classes), too_often = failures(
        method, risk, draws and draws * times, **settings
    )
    rates = {"claims": f"{claims:.4f}", "classes": f"{classes:.4f}"}
    table_row(
        f"Share of draws with a false claim; δ = {DELTA}",
        {"method": method, "case": case, "draws": str(len(found)), **rates},
    )
    assert not too_often.any()


def test_a_bound_that_is_false_in_three_draws_of_ten_is_caught_in_19_runs_of_20(monkeypatch):
    honest = Task.scopes
    monkeypatch.setattr(Task, "scopes", lambda *a: [replace(s, delta=0.35) for s in honest(*a)])
    # With 60 rows, the greatest binomial tail within that δ is 0.300.
    runs = [failures("certify", only("error"), n=60, first_seed=1000 * k) for k in range(20)]
    assert 0.27 < np.concatenate([run.found[:, 0] for run in runs]).mean() < 0.33
    assert sum(run.too_often[0] for run in runs) >= 19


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
    draws = draws and min(draws, MOST_LEAK_DRAWS)
    _, rates, too_often = failures(method, risk, draws, **settings)
    which = int(payment == "class_cost")
    row = {"method": method, "case": case, "left out": payment, "draws": str(draws)}
    table_row(f"The same without a payment; δ = {DELTA}", row | {"false": f"{rates[which]:.4f}"})
    assert too_often[which]


def test_charging_a_class_its_cheapest_error_is_caught(monkeypatch):
    cheapest = np.sort(MATRIX, axis=1)[:, 1] / MATRIX.max()
    monkeypatch.setattr(Cost, "_error_costs", lambda cost, outcomes: cheapest)
    assert failures("prior", only("cost"), n=3000).too_often[0]


class Graded:
    """A model whose score is its first feature, rounded to a grid."""

    classes_ = np.arange(2)

    def __init__(self, step):
        self.step = step

    def decision_function(self, X):
        return np.round(X[:, 0] / self.step)

    def predict(self, X):
        return (X[:, 0] > 1).astype(int)


# The positive class's share, its lead in standard deviations, and the step between scores.
RANKINGS = {
    "rare": (0.04, 1.5, 1e-9),
    "rare and tied": (0.04, 2.5, 1.5),
    "common and tied": (0.9, 1, 1),
    "even": (0.5, 1, 1e-9),
}


def ranking_failures(risk, case, draws, n=400):
    (share, lead, step), rng = RANKINGS[case], np.random.default_rng(0)
    y, model = (rng.random(100 * n) < share).astype(int), Graded(step)
    X = (lead * y + rng.normal(size=len(y)))[:, None]
    f1, auc = f1_score(y, model.predict(X)), roc_auc_score(y, model.decision_function(X))

    def draw(seed):
        rows = np.random.default_rng(seed).integers(len(y), size=n)
        certificate = certify(model, X[rows], y[rows], risk={"": risk}, delta=DELTA)
        return unbreached(certificate).claims[""].bound > (f1 if risk == F1(1) else auc)

    return redraw(draw, draws)


@pytest.mark.parametrize("case", RANKINGS)
@pytest.mark.parametrize("risk", [F1(1), AUC(1)], ids=["f1", "auc"])
def test_the_f1_and_auc_floors_hold(risk, case, draws, table_row):
    found, (rate,), too_often = ranking_failures(risk, case, draws and 10 * draws)
    row = {"risk": repr(risk), "case": case, "draws": str(len(found)), "false": f"{rate:.4f}"}
    table_row(f"Share of draws with a false floor; δ = {DELTA}", row)
    assert not too_often.any()


@pytest.mark.parametrize("case", ["rare", "common and tied"])
def test_counting_pairs_as_rows_is_caught(case, monkeypatch, draws, table_row):
    def pairs(risk, outcomes, rows, dealer):
        scores, y = outcomes.scores.reshape(len(outcomes), -1)[:, -1], outcomes.y
        losses = (1 + np.sign(scores[y == 0] - scores[y == 1, None])).ravel() / 2
        return Units(np.zeros(len(losses), int), losses, losses.mean())

    monkeypatch.setattr(AUC, "_units", pairs)
    found, (rate,), too_often = ranking_failures(AUC(1), case, draws)
    row = {"case": case, "draws": str(len(found)), "false": f"{rate:.4f}"}
    table_row(f"The same, with pairs counted as rows; δ = {DELTA}", row)
    assert too_often.all()
