"""Certificates from answers alone, against a baseline, and for a period."""

import json
from functools import partial

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from redrawing import DELTA, redraw
from scipy.stats import beta, binomtest
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import confusion_matrix, recall_score, roc_auc_score
from sklearn.tree import DecisionTreeClassifier

from skpacbayes import Certificate, RiskMonitor, certify, certify_predictions, verify_certificate
from skpacbayes.bounds import gaffke_bound
from skpacbayes.risks import AUC, F1, MAE, RMSE, Cost, Loss, Precision, Recall, Within


def draw(n, seed):
    random = np.random.default_rng(seed)
    X = random.normal(size=(n, 3))
    return X, (X[:, 0] + X[:, 1] + random.normal(size=n) > 0.5).astype(int)


X, Y = draw(600, 0)
NEW = LogisticRegression().fit(*draw(300, 1))
OLD = DecisionTreeClassifier(max_depth=1).fit(*draw(300, 1))
ANSWERS, SCORES, FORMER = NEW.predict(X), NEW.decision_function(X), OLD.predict(X)
SITE = np.array(["north", "south"])[np.arange(600) % 2]
DAYS = np.datetime64("2025-01-01") + (np.arange(600) // 2).astype("m8[D]")
COST = Cost({(1, 0): 5, (0, 1): 1})
RISKS = ["error", "balanced", "recall", "precision", "f1", "roc_auc", COST, Loss(np.not_equal)]


def only(certificate):
    (claim,) = certificate.claims.values()
    return claim


def stored(certificate):
    return Certificate.from_dict(json.loads(json.dumps(certificate.to_dict(), allow_nan=False)))


def text_of(certificate):
    return " ".join(str(certificate).split())


@pytest.mark.parametrize("kind", [list, np.asarray, pd.Series])
def test_answers_give_the_claims_that_their_model_gives(kind):
    given = {"risk": RISKS, "subgroups": kind(SITE)}
    certificate = certify_predictions(kind(Y), kind(ANSWERS), y_score=kind(SCORES), **given)
    assert certificate.claims == certify(NEW, X, Y, **given).claims
    assert (certificate.breaches, certificate.checks) == ((), ())
    assert verify_certificate(
        ANSWERS, None, Y, certificate=stored(certificate), y_score=SCORES, **given
    )


def test_groups_of_answers_get_gaffkes_bound():
    certificate = certify_predictions(Y, ANSWERS, groups=np.arange(600) // 4)
    losses = (Y != ANSWERS).reshape(-1, 4).mean(axis=1)
    assert (certificate.method, certificate.n_bound_rows) == ("gaffke", 150)
    assert certificate.risk_bound == gaffke_bound(losses, 0.05)


def test_a_loss_of_booleans_gets_the_binomial_tail():
    k = np.sum(Y != ANSWERS)
    certificate = certify_predictions(Y, ANSWERS, risk=Loss(np.not_equal))
    assert certificate.risk_bound == pytest.approx(beta.isf(0.05, k + 1, 600 - k), rel=1e-9)


def test_the_report_names_the_model_and_what_nobody_checked():
    certificate = certify_predictions(Y, ANSWERS, name="<b>vendor</b>")
    assert "Nobody checked what the model was trained on" in text_of(certificate)
    assert "&lt;b&gt;vendor" in certificate.to_html()
    table = np.zeros((2, 2), int)
    for true, answer, count in certificate.confusion:
        table[true, answer] = count
    np.testing.assert_array_equal(table, confusion_matrix(Y, ANSWERS))


def test_changed_answers_or_targets_do_not_verify():
    verify = partial(verify_certificate, certificate=certify_predictions(Y, ANSWERS))
    for arguments, cause in [
        ((FORMER, None, Y), "answers have changed"),
        ((ANSWERS, None, Y[::-1]), "data has changed"),
        ((NEW, X, Y), r"verify_certificate\(y_pred, None, y_true"),
    ]:
        with pytest.raises(ValueError, match=cause):
            verify(*arguments)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"y_pred": ANSWERS[:-1]}, "y_true has 600 rows, but y_pred has 599"),
        ({"y_pred": [None] * 3 + [*ANSWERS[3:]]}, "y_pred has 3 missing values"),
        ({"y_pred": np.r_[np.nan, ANSWERS[1:]]}, "y_pred has 1 missing values"),
        ({"y_pred": pd.array([pd.NA] * 2 + [*"a" * 598], "string")}, "y_pred has 2 missing"),
        ({"y_pred": ["a"] * 596 + [np.nan] * 4}, "y_pred has 4 missing"),
        ({"y_true": np.r_[np.nan, Y[1:]]}, "y_true has 1 missing values"),
        ({"y_true": pd.Series(Y), "y_pred": pd.Series(ANSWERS)[::-1]}, "index.* in 600 of 600"),
        ({"y_true": pd.Series(Y), "subgroups": pd.Series(SITE, SITE)}, "index of subgroups"),
        ({"y_pred": ANSWERS.astype(str)}, "labels like [01], but the model answers like '"),
        ({"y_true": [], "y_pred": []}, "no rows"),
        ({"y_pred": None}, "y_pred"),
        ({"y_pred": NEW}, "For a model, use certify"),
        ({"baseline": OLD}, "For a model, use certify"),
        ({"y_pred": SCORES}, "continuous.*MAE"),
        ({"risk": "roc_auc"}, "pass y_score"),
        ({"risk": [Recall(0), Recall(1)]}, "name them in a dict"),
        ({"risk": Precision(1), "baseline": FORMER}, "Claim a Recall for each class"),
        ({"risk": F1(1), "baseline": FORMER}, "Claim a Recall for each class"),
        ({"risk": ["error", AUC(1)], "y_score": SCORES, "baseline": FORMER}, "call of its own"),
        ({"risk": AUC(0), "y_score": -SCORES, "baseline": SCORES}, "Negate them"),
        ({"y_true": DAYS, "y_pred": pd.Series(DAYS).dt.tz_localize("UTC")}, "labels like"),
        ({"time": DAYS, "groups": SITE}, "time or groups"),
        ({"time": DAYS, "risk": "roc_auc", "y_score": SCORES}, "not proved with time"),
        ({"time": SITE}, "a date or a number"),
        ({"time": np.r_[np.datetime64("NaT", "D"), DAYS[1:]]}, "time has 1 missing"),
    ],
)
def test_refusals_name_their_cause(changes, cause):
    with pytest.raises(ValueError, match=cause):
        certify_predictions(**{"y_true": Y, "y_pred": ANSWERS, **changes})


@pytest.mark.parametrize(
    ("truth", "answers", "hint"),
    [
        (["yes", "no"], ["Yes", "no"], "case or spaces"),
        (["yes", "no"], ["yes ", "no"], "case or spaces"),
        ([1, 0], ["1", 0], "only in type"),
    ],
)
def test_labels_that_nearly_match_get_a_hint_and_count_as_wrong(truth, answers, hint):
    with pytest.warns(UserWarning, match=hint):
        assert only(certify_predictions(truth * 10, answers * 10)).estimate == 0.5


@pytest.mark.parametrize("risk", ["balanced", "recall", "roc_auc"])
def test_an_answer_that_fills_a_gap_is_wrong_and_no_class(risk):
    filled, wrong = (np.r_[first, ANSWERS[1:]] for first in (-1, 1 - Y[0]))
    one, other = (certify_predictions(Y, own, y_score=SCORES, risk=risk) for own in (filled, wrong))
    assert (one.claims, one.classes) == (other.claims, (0, 1))


def test_a_baseline_that_is_never_right_gets_a_hint():
    truth = [f"kind {k}" for k in range(300)]
    with pytest.warns(UserWarning, match="No answer equals its label: the baseline's"):
        certify_predictions(truth, truth, baseline=[label.upper() for label in truth])


@pytest.mark.filterwarnings("ignore:The labels")
def test_a_baseline_with_its_own_name_for_a_class_is_refused():
    names = np.array(["ok", "fraud"])
    truth, answers = names[Y], names[ANSWERS]
    for renamed in (["legit", "fraud"], ["ok", "Fraud"]):
        with pytest.raises(ValueError, match="which is no label"):
            certify_predictions(truth, answers, baseline=np.array(renamed)[ANSWERS])
    with pytest.raises(ValueError, match="answers 2, which is no label"):
        certify(NEW, X, Y, baseline=lambda X: NEW.predict(X) + 1)
    # Answers that are missing in every class are simply wrong.
    gaps = np.where(np.arange(600) % 3, answers, "none")
    assert certify_predictions(truth, answers, baseline=gaps).informative


def test_scores_of_the_other_class_are_pointed_out():
    certificate = certify_predictions(Y, y_score=-SCORES, risk="roc_auc")
    assert "those of another class" in text_of(certificate)


@pytest.mark.parametrize("delta", [0.05, 0.3])
def test_fewer_errors_are_proved_exactly_when_mcnemars_test_rejects(delta):
    for worse in range(7):
        for better in range(1, 16):
            own = np.repeat([1, 0, 0], [worse, better, 30])
            other = np.repeat([0, 1, 0], [worse, better, 30])
            certificate = certify_predictions(0 * own, own, baseline=other, delta=delta)
            rejects = binomtest(worse, worse + better, alternative="less").pvalue < delta
            assert (certificate.risk_bound < 0) == certificate.informative == rejects


@pytest.mark.parametrize(
    ("risk", "figure"),
    [
        ("error", lambda model: np.mean(model.predict(X) != Y)),
        ("balanced", lambda model: 1 - recall_score(Y, model.predict(X), average="macro")),
        ("recall", lambda model: recall_score(Y, model.predict(X))),
        ("roc_auc", lambda model: roc_auc_score(Y, model.predict_proba(X)[:, 1])),
        (COST, lambda model: np.mean((model.predict(X) != Y) * np.where(Y, 5, 1))),
    ],
)
def test_a_claim_is_about_the_difference_and_keeps_its_side(risk, figure):
    given = {"risk": risk, "subgroups": SITE}
    certificate = certify(NEW, X, Y, baseline=OLD, **given)
    claim = only(certificate)
    assert claim.estimate == pytest.approx(figure(NEW) - figure(OLD))
    assert claim.side == only(certify(NEW, X, Y, **given)).side
    sign = 1 if claim.side == "upper" else -1
    assert sign * claim.estimate < sign * claim.bound == pytest.approx(certificate.risk_bound)
    assert set(claim.subgroups) == {"north", "south"}
    answers = OLD.predict_proba(X)[:, 1] if risk == "roc_auc" else FORMER
    assert certify(NEW, X, Y, baseline=answers, **given).claims == certificate.claims
    assert verify_certificate(NEW, X, Y, certificate=stored(certificate), baseline=OLD, **given)
    for baseline, cause in ((None, "pass baseline"), (NEW, "answers have changed")):
        with pytest.raises(ValueError, match=cause):
            verify_certificate(NEW, X, Y, certificate=certificate, baseline=baseline, **given)


@pytest.mark.parametrize("risk", [MAE(4), RMSE(4), Within(0.5)], ids=repr)
def test_regressors_are_compared_in_the_targets_units(risk):
    y, noise = X[:, 0], X[:, 1:]
    own, other = y + 0.5 * noise[:, 0], y + noise[:, 1]
    alone = [only(certify_predictions(y, answers, risk=risk)) for answers in (own, other)]
    certificate = certify_predictions(y, own, baseline=other, risk=risk)
    claim = only(certificate)
    assert claim.estimate == pytest.approx(alone[0].estimate - alone[1].estimate)
    assert 0.5 < claim.bound / claim.estimate < 1
    assert (claim.n, certificate.informative) == (600, True)
    assert not certify_predictions(y, other, baseline=own, risk=risk).informative


def test_the_report_says_which_model_is_better_and_where_each_alone_erred():
    worse, better = np.sum((ANSWERS != Y) & (FORMER == Y)), np.sum((ANSWERS == Y) & (FORMER != Y))
    text = text_of(certify(NEW, X, Y, baseline=OLD))
    assert "proved better than the baseline, by at least" in text
    assert f"only this model got wrong: {worse}; only the baseline: {better}." in text
    text = text_of(certify(OLD, X, Y, baseline=NEW))
    assert "not proved better, and at worst" in text
    assert "uninformative" not in text


@pytest.mark.filterwarnings("ignore::skpacbayes.CertificateWarning")
def test_a_baseline_that_has_seen_the_rows_voids_the_comparison():
    seen = ExtraTreesClassifier(5, random_state=0).fit(X, Y)
    certificate = certify(NEW, X, Y, baseline=seen, risk=["error", "recall"])
    assert certificate.breaches == ("unseen_rows",)
    assert "the baseline" in str(certificate).partition("\n")[0]
    assert [claim.bound for claim in certificate.claims.values()] == [1, -1]


@pytest.mark.parametrize(
    "time", [DAYS, DAYS.astype(str), pd.Series(DAYS).dt.tz_localize("UTC"), DAYS.tolist()]
)
def test_a_period_is_named_and_cut_into_fifths(time):
    certificate = certify_predictions(Y, ANSWERS, time=time, risk=["error", "f1"])
    assert (certificate.method, certificate.period) == ("period", ("2025-01-01", "2025-10-27"))
    fifths = [figure for *_, figure in certificate.claims["error"].details["fifths"]]
    assert fifths == pytest.approx((Y != ANSWERS).reshape(5, -1).mean(axis=1))
    assert "promises nothing about the future" in str(certificate).partition("\n")[0]
    assert "iid_rows" not in certificate.assumptions
    assert verify_certificate(ANSWERS, None, Y, certificate=stored(certificate), time=DAYS)
    with pytest.raises(ValueError, match="data has changed"):
        verify_certificate(ANSWERS, None, Y, certificate=certificate, time=DAYS[::-1])


def test_a_period_does_not_depend_on_the_order_of_the_rows():
    order = np.random.default_rng(0).permutation(600)
    shuffled = certify_predictions(Y[order], ANSWERS[order], time=order)
    in_order = certify_predictions(Y, ANSWERS, time=np.arange(600))
    assert shuffled.risk_bound == pytest.approx(in_order.risk_bound)
    assert only(shuffled).details == only(in_order).details


def test_with_time_the_checks_for_dependent_rows_stand_down():
    walk = np.cumsum(X, axis=0)
    y = (walk[:, 0] > np.median(walk[:, 0])).astype(int)
    assert certify(NEW, walk, y).breaches == ("iid_rows",)
    assert certify(NEW, walk, y, time=DAYS).breaches == ()
    assert certify(NEW, walk, y, time=DAYS, X_train=walk[:300]).breaches == ("unseen_rows",)


def difference(name, random):
    """Give the arguments of one redraw, and the true figure."""
    n = 120
    if name == "rmse":
        # Errors of 0 or 1: the model's with chance .1, and the baseline's with chance .2.
        own, other = (random.random((2, n)) < [[0.1], [0.2]]).astype(float)
        arguments = {"y_true": np.zeros(n), "y_pred": own, "baseline": other, "risk": RMSE(1)}
        return arguments, 0.1**0.5 - 0.2**0.5
    y = (random.random(n) < 0.4).astype(int)
    if name == "roc_auc":  # a coin picks a uniform score, or the label itself
        own, other = np.where(random.random((2, n)) < [[0.2], [0.5]], random.random((2, n)), y)
        truth = (0.5**2 - 0.2**2) / 2
        return {"y_true": y, "y_score": own, "baseline": other, "risk": name}, truth
    own, other = y ^ (random.random((2, n)) < [[0.15], [0.25]])
    risk = {"cost": COST, "loss": Loss(lambda y, a: 2.0 * (y != a), 3)}.get(name, name)
    truth = {"recall": 0.1, "cost": -0.1 * (0.4 * 5 + 0.6), "loss": -0.2}.get(name, -0.1)
    return {"y_true": y, "y_pred": own, "baseline": other, "risk": risk}, truth


def redrawn(name, draws=None):
    def is_false(seed):
        arguments, truth = difference(name, np.random.default_rng(seed))
        claim = only(certify_predictions(**arguments, delta=DELTA))
        return claim.bound < truth if claim.side == "upper" else claim.bound > truth

    return redraw(is_false, draws)


DIFFERENCES = ["error", "balanced", "recall", "cost", "loss", "roc_auc", "rmse"]


@pytest.mark.parametrize("name", DIFFERENCES)
def test_redraws_of_a_difference_fail_within_delta(name, draws, table_row):
    result = redrawn(name, draws)
    table_row("Against a baseline", {"risk": name, "false": f"{result.rates[0]:.4f}"})
    assert not result.too_often.any()


@pytest.mark.parametrize("name", DIFFERENCES)
def test_a_difference_with_a_tenth_of_its_margin_is_caught(name, monkeypatch):
    def careless(losses, counts, delta):
        return 0.9 * np.mean(losses) + 0.1 * gaffke_bound(losses, delta)

    monkeypatch.setattr("skpacbayes._certifiers._held_out.tallied_gaffke_bound", careless)
    assert redrawn(name).too_often.all()


def test_the_columns_of_a_merged_dask_frame_stay_together():
    left = pd.DataFrame({"id": range(600), "y": Y, "site": SITE})
    right = pd.DataFrame({"id": range(600), "answer": np.where(SITE == "north", 1 - Y, Y)})
    log = dd.from_pandas(left, 4).merge(dd.from_pandas(right.iloc[::-1], 4, sort=False), on="id")
    for _ in range(5):  # its rows come in another order each time
        sites = only(certify_predictions(log.y, log.answer, subgroups=log.site)).subgroups
        assert (sites["north"].estimate, sites["south"].estimate) == (1, 0)
    monitor = RiskMonitor(0.1)
    monitor.update(log.y, log.answer)
    assert monitor.alarm_at == 600
    with pytest.raises(ValueError, match="y_true and subgroups do not come from one evaluation"):
        certify_predictions(Y, ANSWERS, subgroups=log.site)


def test_a_difference_is_not_set_beside_one_models_uncapped_error():
    certificate = certify_predictions(SCORES, 0 * SCORES, baseline=-SCORES, risk=MAE(1))
    assert only(certificate).details["at_cap"] == np.sum(np.abs(SCORES) >= 1)
    assert "with none" not in text_of(certificate)
