"""RiskMonitor: when it rings, what it measures, and what it refuses."""

import json
import re

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

from skpacbayes import Certificate, RiskMonitor, certify_predictions
from skpacbayes._certificate import amended
from skpacbayes._monitor._watch import Mark, figure_between
from skpacbayes.risks import (
    AUC,
    F1,
    MAE,
    RMSE,
    Cost,
    Loss,
    Precision,
    Recall,
    Within,
)
from skpacbayes.risks._error import AnsweredError
from skpacbayes.risks._regression import Coverage


def labelled(n, error, seed=0, labels=(0, 1)):
    random = np.random.default_rng(seed)
    y = random.integers(2, size=n)
    return np.take(labels, y), np.take(labels, y ^ (random.random(n) < error))


def numbers(n, error, seed=0):
    random = np.random.default_rng(seed)
    y = random.normal(size=n)
    return y, y + 10 * error * random.normal(size=n)


def fed(monitor, *columns, size=50):
    for start in range(0, len(columns[0]), size):
        y, answers, *subgroups = (column[start : start + size] for column in columns)
        monitor.update(y, answers, subgroups=subgroups[0] if subgroups else None)
    return monitor


def measured(monitor, k=0):
    watch = monitor._watches[k]
    return figure_between(Mark(), watch.now, monitor._risks[watch.name]._scale)


def squared(y, answers):
    return np.minimum((y - answers) ** 2, 50)


COST = Cost({(1, 0): 5, (0, 1): 1})
# A risk, its data, the figure by an oracle, and a limit between the errors 0.05 and 0.2.
CASES = {
    "error": ("error", labelled, metrics.zero_one_loss, 0.1),
    "recall": ("recall", labelled, metrics.recall_score, 0.9),
    "precision": ("precision", labelled, metrics.precision_score, 0.9),
    "f1": ("f1", labelled, metrics.f1_score, 0.9),
    "cost": (COST, labelled, lambda y, a: np.mean((y != a) * (1 + 4 * y)), 0.3),
    "loss": (Loss(squared, 50), numbers, lambda y, a: squared(y, a).mean(), 1),
    "mae": (MAE(20), numbers, metrics.mean_absolute_error, 0.8),
    "rmse": (RMSE(20), numbers, metrics.root_mean_squared_error, 1),
    "within": (Within(1), numbers, lambda y, a: np.mean(abs(y - a) <= 1), 0.9),
}


@pytest.mark.parametrize("name", CASES)
def test_it_measures_each_risk_and_rings_only_after_it_has_broken(name):
    risk, draw, oracle, limit = CASES[name]
    good, bad = draw(3000, 0.05), draw(2000, 0.2, seed=1)
    monitor = fed(RiskMonitor(limit, risk=risk), *good)
    assert monitor.alarm_at is None
    assert measured(monitor) == pytest.approx(oracle(*good))
    assert str(monitor).startswith("No alarm in 3,000 rows.")
    assert 3000 < fed(monitor, *bad).alarm_at < 4500
    text = " ".join(str(monitor).split())
    began = int(re.search(r"about row ([\d,]+)\.", text)[1].replace(",", ""))
    assert abs(began - 3000) < 300
    since = float(re.search(r"it has been ([\d.]+)%?,", text)[1])
    expected = oracle(*(np.append(a, b)[began - 1 :] for a, b in zip(good, bad, strict=True)))
    assert since == pytest.approx(expected * (100 if "%, on" in text else 1), rel=1e-3)
    assert "Silence proves nothing" in text


@pytest.mark.parametrize(
    ("risk", "limit", "mean"),
    [
        ("error", 0.1, 0.1),
        ("recall", 0.8, 0.2),
        ("f1", 0.8, 1 / 3),
        (RMSE(10), 2, 0.04),
        (COST, 1, 0.2),
    ],
)
def test_a_limit_becomes_a_mean_loss_that_is_rounded_up(risk, limit, mean):
    assert mean <= RiskMonitor(limit, risk=risk)._watches[0].mean <= mean * (1 + 1e-13)


def test_false_alarms_of_several_claims_with_subgroups_are_within_delta():
    def share_that_rings(error):
        rung = []
        for seed in range(100):
            y, answers = labelled(2000, error, seed)
            limits = {"error": 0.2, "recall": 0.8}
            monitor = RiskMonitor(limits, risk=list(limits), delta=0.2)
            # Each batch has its errors first.
            order = np.lexsort([y == answers, np.arange(2000) // 400])
            rung.append(fed(monitor, y[order], answers[order], order % 3, size=400).alarm_at)
        return np.mean([row is not None for row in rung])

    assert share_that_rings(0.2) <= 0.2 < share_that_rings(0.23)


def test_the_shares_of_delta_sum_to_at_most_delta_however_subgroups_turn_up():
    monitor = RiskMonitor({"a": 0.1, "b": 0.2}, risk={"a": "error", "b": "error"})
    for name in range(200):
        monitor.update([1], [1], subgroups=[name])
    assert sum(watch.delta for watch in monitor._watches) == pytest.approx(0.05)
    with pytest.raises(ValueError, match="201 subgroups"):
        monitor.update([1], [1], subgroups=[200])
    together = RiskMonitor(0.1).update([1] * 3, [1] * 3, subgroups=list("abc"))
    assert {watch.delta for watch in together._watches[1:]} == {2 * monitor._watches[6].delta}


def test_the_order_within_a_batch_changes_nothing():
    y, answers = numbers(500, 0.1)
    order = np.argsort(abs(y - answers))
    one, other = (RiskMonitor(1, risk=MAE(5)) for _ in range(2))
    assert one.update(y, answers).to_dict() == other.update(y[order], answers[order]).to_dict()


def test_once_it_has_rung_it_stays_so_and_goes_on_measuring():
    monitor = RiskMonitor(0.1).update([1] * 50, [0] * 50)
    fed(monitor, *labelled(100_000, 0), size=10_000)
    assert monitor.alarm_at == 50
    assert "row 1. Since then it has been 0.05%" in " ".join(str(monitor).split())


def test_a_long_good_past_does_not_hide_a_bad_stretch():
    monitor = fed(RiskMonitor(0.1), *labelled(200_000, 0), size=50_000)
    assert 200_000 < fed(monitor, *labelled(1000, 0.3)).alarm_at < 200_300


@pytest.mark.parametrize(("risk", "limit"), [("error", 0), ("recall", 1), (MAE(10), 0)])
def test_a_perfect_limit_rings_at_the_first_loss(risk, limit):
    monitor = RiskMonitor(limit, risk=risk).update([1] * 10_000, [1] * 10_000)
    assert monitor.alarm_at is None
    assert monitor.update([1], [0]).alarm_at == 10_001


@pytest.mark.parametrize(
    "labels",
    [(0, 1), (False, True), (0.0, 1.0), ("no", "yes"), np.array(["2020", "2021"], "M8[ns]")],
)
@pytest.mark.parametrize("kind", [Recall, Precision, F1])
def test_single_rows_that_lack_a_class_measure_as_one_batch_does(kind, labels):
    y, answers = labelled(40, 0.3, labels=labels)
    whole = RiskMonitor(0.1, risk=kind(labels[1])).update(y, answers)
    monitor = RiskMonitor(0.1, risk=kind(labels[1]))
    for row in range(40):
        monitor = RiskMonitor.from_dict(json.loads(json.dumps(monitor.to_dict())))
        monitor.update(y[row : row + 1], answers[row : row + 1])
    assert (
        measured(monitor)
        == measured(whole)
        == certify_predictions(y, answers, risk=kind(labels[1])).claims[kind._code].estimate
    )


def test_a_new_class_counts_and_an_empty_batch_does_not():
    monitor = RiskMonitor(0.5, risk=Precision("a")).update(["a", "b"], ["a", "b"])
    assert measured(monitor.update(["c"], ["a"]).update([], [])) == 0.5


def test_a_batch_may_hold_nothing_but_abstentions():
    cost = Cost({(1, 0): 5, (0, 1): 1, (0, "refer"): 0.5, (1, "refer"): 0.5})
    monitor = RiskMonitor({"c": 1, "e": 0.1}, risk={"c": cost, "e": AnsweredError("refer")})
    monitor.update([0], ["refer"]).update([1, 1], [0, "refer"])
    assert (measured(monitor, 0), measured(monitor, 1)) == (pytest.approx(2), 1)


def test_several_labels_or_a_sequence_in_a_row():
    assert measured(RiskMonitor(0.5).update([[0, 1], [1, 1]], [[0, 1], [1, 0]])) == 0.5
    assert measured(RiskMonitor(0.5).update([[0], [1, 1]], [[0], [1, 0]])) == 0.5


def test_intervals_serve_the_coverage_and_the_other_risks():
    random = np.random.default_rng(0)
    answers = random.integers(-50, 50, 500).astype(float)
    y, widths = answers + random.integers(-3, 4, 500), 4 * random.random(500)
    intervals = np.column_stack([answers - widths, answers + widths])
    monitor = RiskMonitor({"c": 0.2, "w": 0.2}, risk={"c": Coverage(), "w": Within(2)})
    monitor.update(y, intervals)
    assert measured(monitor, 0) == pytest.approx(np.mean(abs(y - answers) <= widths))
    assert measured(monitor, 1) == pytest.approx(np.mean(abs(y - answers) <= 2))
    with pytest.raises(ValueError, match=r"shape \(n, 2\)"):
        monitor.update(y, answers)
    with pytest.raises(ValueError, match="infinite"):
        monitor.update([0.5], [[-np.inf, np.inf]])
    assert RiskMonitor(0.9, risk="coverage").update(y, intervals).alarm_at == 500


def test_a_late_subgroup_rings_although_all_the_rows_are_fine():
    monitor = fed(RiskMonitor(0.2), *labelled(1000, 0.02), ["old"] * 1000)
    y, answers = labelled(2000, 0.02)
    is_new = np.arange(2000) % 10 == 0
    fed(monitor, y, np.where(is_new, 0, answers), np.where(is_new, "new\nline", "old"))
    assert [watch.subgroup for watch in monitor._watches if watch.alarm_at] == ["new\nline"]
    assert "in the subgroup 'new\\nline'" in str(monitor)
    assert "\nline" not in str(monitor)


def test_a_certificate_is_watched_claim_by_claim():
    y, answers = labelled(2001, 0.05, labels=("no", "yes"))
    y[-1], answers[-1] = "yes", "no"
    sites = np.append(np.arange(2000) % 2, 7)  # the last has one row, and a trivial bound
    risk = {"error": "error", "found": Recall("yes")}
    certificate = certify_predictions(y, answers, risk=risk, subgroups=sites)
    monitor = RiskMonitor.from_certificate(certificate, delta=0.01)
    assert {(w.name, w.subgroup): w.limit for w in monitor._watches} == {
        (name, site): own.bound
        for name, claim in certificate.claims.items()
        for site, own in {None: claim, **claim.subgroups}.items()
        if site != 7
    }
    assert sum(watch.delta for watch in monitor._watches) == pytest.approx(0.01)
    monitor.update(["no"] * 3, ["no"] * 3, subgroups=[0, 7, 8])
    assert "subgroups that have no limit of their own: 2." in str(monitor)
    with pytest.raises(ValueError, match="subgroup '0', but the monitor knows 0"):
        monitor.update(["no"], ["no"], subgroups=["0"])
    with pytest.raises(ValueError, match="label 'No', but the monitor knows 'no'"):
        monitor.update(["No"], ["No"], subgroups=[0])
    assert monitor.update(["yes"] * 40, ["no"] * 40, subgroups=[1] * 40).alarm_at == 43


def test_a_certificate_of_a_loss_needs_that_loss_again():
    y, answers = numbers(500, 0.1)
    loss = Loss(squared, 50)
    certificate = certify_predictions(y, answers, risk={"mine": loss, "mae": MAE(9)})
    for risk in (loss, {"mine": loss}, {"mine": loss, "mae": MAE(9)}):
        assert RiskMonitor.from_certificate(certificate, risk=risk).update(y, y + 5).alarm_at == 500
    for risk in (None, Loss(squared, 60), Loss(np.subtract, 50)):
        with pytest.raises(ValueError, match="same risk="):
            RiskMonitor.from_certificate(certificate, risk=risk)
    with pytest.raises(ValueError, match="no claim is about"):
        RiskMonitor.from_certificate(certificate, risk={"mine": loss, "mae": MAE(10)})


def test_certificates_that_cannot_be_watched_name_what_can():
    y, answers = labelled(200, 0.1)
    plain = certify_predictions(y, answers)
    breach = {"code": "iid_rows", "subject": "order", "cause": "Sorted.", "fix": "Shuffle."}
    for certificate, message in [
        (certify_predictions(y, answers, groups=np.arange(200) // 2), "one row of each new group"),
        (certify_predictions(y, answers, risk="balanced"), "a Recall for each class"),
        (certify_predictions(y, y_score=answers, risk=AUC(1)), "a Recall and a Precision"),
        (certify_predictions([0, 1], [1, 0]), "trivial"),
        (amended(plain, breaches=("iid_rows",), checks=(breach,)), "Shuffle"),
        (certify_predictions(y, answers, baseline=0 * y), "without baseline="),
        (plain.to_dict(), "takes a Certificate"),
    ]:
        with pytest.raises(ValueError, match=message):
            RiskMonitor.from_certificate(certificate)
    with pytest.raises(ValueError, match="no claims about subgroups"):
        RiskMonitor.from_certificate(plain).update(y, answers, subgroups=y)
    with pytest.raises(ValueError, match="from_certificate"):
        RiskMonitor(plain)


def test_a_period_is_watched_after_its_certificate_has_been_through_json():
    y, answers = labelled(1000, 0.05, labels=("no", "yes"))
    made = certify_predictions(y, answers, risk=["error", F1("yes")], time=np.arange(1000))
    stored = Certificate.from_dict(json.loads(json.dumps(made.to_dict())))
    monitor = fed(RiskMonitor.from_certificate(stored), *labelled(2000, 0.05, 1, ("no", "yes")))
    assert monitor.alarm_at is None
    assert fed(monitor, *labelled(500, 0.3, 2, ("no", "yes"))).alarm_at > 2000


def test_a_trivial_claim_is_left_out_and_named():
    y, _ = labelled(200, 0.1)
    certificate = certify_predictions(y, 0 * y, risk={"error": "error", "found": "recall"})
    assert "bounds on ['found'] are trivial" in str(RiskMonitor.from_certificate(certificate))


@pytest.mark.parametrize(
    ("limit", "settings", "message"),
    [
        (5, {}, "from 0 to 1"),
        (np.nan, {}, "from 0 to 1"),
        ("0.1", {}, "from 0 to 1"),
        (11, {"risk": MAE(10)}, "from 0 to 10"),
        (1, {}, "ceiling, and at 1 it can never"),
        (0, {"risk": "f1"}, "floor, and at 0 it can never"),
        (0.1, {"delta": 1}, "delta must"),
        (0.1, {"risk": "nonsense"}, "risk must"),
        (0.9, {"risk": "accuracy"}, 'risk="error"'),
        (0.9, {"risk": "roc_auc"}, "a Recall and a Precision"),
        (0.1, {"risk": "balanced"}, "a Recall for each class"),
        (0.1, {"risk": {"a": "error", "b": "recall"}}, "a number for each name"),
        ({"a": 0.1}, {"risk": {"b": "error"}}, "a number for each name"),
    ],
)
def test_bad_settings_are_named(limit, settings, message):
    with pytest.raises(ValueError, match=message):
        RiskMonitor(limit, **settings)


@pytest.mark.parametrize(
    ("y", "answers", "subgroups", "message"),
    [
        ([0, 1], [0], ["a", "a"], "y_pred has 1"),
        (1, 1, ["a"], "each row"),
        ([0, np.nan], [0, 1], ["a", "new"], "missing"),
        ([0, 1], [0, None], ["a", "new"], "missing"),
        ([0, 1], [0.3, 0.8], ["a", "a"], "continuous"),
        ([0, 1], ["0", "1"], ["a", "a"], "'0'"),
        (["no", "yes"], ["no", "yes"], ["a", "a"], "Name the class"),
        ([0, 2], [0, 2], ["a", "a"], "among two classes"),
        ([2], [2], ["new"], "Cost has no entry"),
        ([0, 1], [0, 1], None, "needs subgroups="),
        ([0, 1], [0, 1], ["new", None], "missing"),
        ([0, 1], [0, 1], ["new", "A "], "knows 'a'"),
        ([0, 1], [0, 1], ["a"], "subgroups has 1"),
        ([], [0], ["a"], "y_pred has 1"),
        ([0], None, ["a"], "needs both"),
        (pd.Series([0, 1]), pd.Series([0, 1], [1, 0]), ["a", "a"], "index"),
    ],
)
def test_a_bad_batch_is_refused_whole(y, answers, subgroups, message):
    risk = {"error": "error", "recall": "recall", "cost": COST}
    monitor = RiskMonitor(dict.fromkeys(risk, 0.5), risk=risk).update([1], [1], subgroups=["a"])
    before = monitor.to_dict()
    with pytest.raises(ValueError, match=message):
        monitor.update(y, answers, subgroups=subgroups)
    assert monitor.to_dict() == before


def test_a_label_that_could_never_turn_up_is_refused():
    with pytest.raises(ValueError, match="not among the classes"):
        RiskMonitor(0.9, risk=Recall("sick")).update([0, 1], [0, 1])
    with pytest.raises(ValueError, match="Case, spaces and type count"):
        RiskMonitor(0.9, risk=Recall("sick")).update(["Sick"], ["well"])


def test_a_misspelt_answer_counts_as_wrong_with_a_hint():
    monitor = RiskMonitor(0.9, risk=Recall("sick"))
    with pytest.warns(UserWarning, match="answer 'Sick', but the monitor knows 'sick'"):
        monitor.update(["well"], ["Sick"])
    with pytest.warns(UserWarning, match="spaces"):
        assert monitor.update(["sick"] * 9, ["Sick"] * 9).alarm_at == 10


def test_an_error_that_ties_with_a_tolerance_does_not_ring_from_the_intervals():
    random = np.random.default_rng(0)
    y, predicted = random.choice([0.7, 0.8], (2, 2000))
    intervals = predicted[:, None] + np.outer(1 + random.random(2000), [-1, 1])
    within = np.mean(np.abs(y - predicted) <= 0.1)
    risks = {"near": Within(0.1), "coverage": "coverage"}
    monitor = RiskMonitor({"near": within - 0.01, "coverage": 0.9}, risk=risks)
    assert monitor.update(y, intervals).alarm_at is None
