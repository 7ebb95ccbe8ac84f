"""Risks as values, and ``risk=`` on the estimators and the selector."""

import datetime
import json
import pickle
from dataclasses import dataclass
from functools import partial
from typing import ClassVar

import numpy as np
import pytest
import skops.io
from oracle import shifted_losses
from samples import ALL, GAUSSIAN, blobs, each, make
from scipy.special import ndtr, rel_entr
from scipy.stats import beta
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.metrics import (
    balanced_accuracy_score,
    confusion_matrix,
    get_scorer,
    precision_score,
    recall_score,
    roc_auc_score,
)
from sklearn.model_selection import FixedThresholdClassifier, cross_val_score
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skpacbayes import HoldoutClassifier, PACBayesModelSelector, certify, verify_certificate
from skpacbayes.risks import BalancedError, Cost, Error, Loss, Precision, Recall
from skpacbayes.risks._base import from_record

X, Y = blobs(400, shares=(0.75, 0.25), radius=0.6)
X3, Y3 = blobs(400, shares=(0.5, 0.3, 0.2), radius=1.5)
SITE = np.random.default_rng(1).choice(["north", "south"], len(Y))
COST = Cost({(1, 0): 5, (0, 1): 1})
MATRIX = np.array([[0, 1, 2], [4, 0, 1], [8, 3, 0]])
COST3 = Cost(dict(np.ndenumerate(MATRIX)))


def echo(rows):
    return rows


def priced(y, answer, price):
    return price * (y != answer)


def mean_cost(y, answers, matrix=((0, 1), (5, 0))):
    return (confusion_matrix(y, answers) * matrix).sum() / len(y)


def test_estimates_are_the_usual_metrics():
    answers = LogisticRegression().fit(X3, Y3).predict(X3)
    risk = {"e": Error(), "b": BalancedError(), "c": COST3, "r": Recall(2), "p": Precision(1)}
    claims = certify(echo, answers, Y3, risk=risk).claims
    assert {name: claim.estimate for name, claim in claims.items()} == pytest.approx(
        {
            "e": np.mean(answers != Y3),
            "b": 1 - balanced_accuracy_score(Y3, answers),
            "c": mean_cost(Y3, answers, MATRIX),
            "r": recall_score(Y3, answers, average=None)[2],
            "p": precision_score(Y3, answers, average=None)[1],
        }
    )
    shares = np.bincount(Y3) / len(Y3)
    assert {name: claim.constant for name, claim in claims.items()} == pytest.approx(
        {"e": 1 - shares[0], "b": 2 / 3, "c": min(shares @ MATRIX), "r": None, "p": shares[1]}
    )
    errors, sizes = np.bincount(Y3, answers != Y3), np.bincount(Y3)
    tails = beta.isf(0.05 / 5 / 3, errors + 1, sizes - errors)
    assert claims["b"].bound == pytest.approx(tails.mean())


def test_risk_bound_is_one_minus_a_floor():
    certificate = certify(echo, X[:, 0] < 0, Y, risk=Recall(1))
    assert certificate.risk == "recall"
    assert certificate.risk_bound == pytest.approx(1 - certificate.claims["recall"].bound)


def test_a_cost_may_price_an_answer_that_is_never_true():
    y = ["bad"] * 20 + ["good"] * 80
    answers = ["bad"] * 10 + ["good"] * 2 + ["refer"] * 18 + ["good"] * 70
    errors = {("bad", "good"): 5, ("good", "bad"): 1}
    cost = Cost(errors | {("bad", "refer"): 0.5, ("good", "refer"): 0.25})

    class Referring:
        classes_ = np.array(["bad", "good"])
        predict = staticmethod(echo)

    for model in (echo, Referring()):
        claim = certify(model, answers, y, risk=cost).claims["cost"]
        assert claim.estimate == pytest.approx((2 * 5 + 8 * 0.5 + 10 * 0.25) / 100)
        assert claim.constant == pytest.approx(0.2 * 0.5 + 0.8 * 0.25)
        with pytest.raises(ValueError, match="refer"):
            certify(model, answers, y, risk=Cost(errors))


def test_a_class_that_the_sample_lacks_still_sets_the_greatest_cost():
    certificate = certify(echo, Y, Y, risk=COST3)
    assert certificate.risk_bound == pytest.approx(8 * (1 - 0.05 ** (1 / len(Y))))


@pytest.mark.parametrize(
    ("costs", "message"),
    [
        ({(1, 0): 5}, r"no entry for \(0, 1\)"),
        ({("1", "0"): 5, ("0", "1"): 1}, r"The classes are \[0, 1\]"),
        ({(1, 0): 5, (0, 1): 1, (1, 7): 1}, r"no entry for \(0, 7\)"),
    ],
)
def test_a_gap_or_a_slip_in_the_costs_is_refused(costs, message):
    with pytest.raises(ValueError, match=message):
        certify(echo, Y, Y, risk=Cost(costs))
    with pytest.raises(ValueError, match=message):
        make("prior", risk=Cost(costs)).fit(X, Y)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: Cost(MATRIX), "takes a dict"),
        (lambda: Cost({1: 5}), "takes a dict"),
        (lambda: Cost({(0, 0): -1, (0, 1): 1}), "add one constant"),
        (lambda: Cost({(0, 1): np.nan}), "finite"),
        (lambda: Cost({(0, 1): 0}), "above 0"),
        (lambda: Loss("mae"), "takes a function"),
        (lambda: Loss(priced, high=np.inf), "positive finite"),
        (lambda: Loss(priced, high=0), "positive finite"),
    ],
)
def test_bad_settings_are_refused_at_once(build, message):
    with pytest.raises(ValueError, match=message):
        build()


@dataclass(frozen=True)
class AnyOf(Recall):
    """A risk two steps from the base class, with settings that are no single value."""

    note: object = None
    _code: ClassVar = "any_of"

    def _parts(self, outcomes):
        return [np.isin(outcomes.true, self.label)]


@pytest.mark.parametrize(
    "risk", [Error(), BalancedError(), COST3, Recall(np.int64(1)), Precision("a"), AnyOf((1, 2))]
)
def test_a_risk_is_a_value(risk):
    stored = json.loads(json.dumps(risk._record()))
    for again in (from_record(stored), pickle.loads(pickle.dumps(risk)), clone(risk, safe=False)):
        assert again == risk
        assert hash(again) == hash(risk)


def test_verification_rebuilds_any_risk_or_asks_for_it():
    answers = np.roll(Y3, 1)
    certificate = certify(echo, answers, Y3, risk=AnyOf((1, 2), note=np.arange(2)))
    assert certificate.claims["any_of"].n == np.sum(Y3 > 0)
    assert verify_certificate(echo, answers, Y3, certificate=certificate)
    with pytest.raises(ValueError, match="unknown risk, 'brier'"):
        from_record({"kind": "brier"})


def test_labels_that_json_lacks_are_matched_by_their_text():
    days = [datetime.date(2020, 1, 1), datetime.date(2021, 1, 1)]
    y = np.array(days)[Y]
    risk = {"r": Recall(days[1]), "c": Cost({(*days,): 1, (*days[::-1],): 2})}
    assert verify_certificate(echo, y, y, certificate=certify(echo, y, y, risk=risk))


def test_a_model_with_risks_goes_through_skops():
    model = make("prior", risk={"cost": COST, "caught": Recall(1)}).fit(X, Y, subgroups=SITE)
    stored = skops.io.dumps(model)
    loaded = skops.io.loads(stored, trusted=[type(model), type(model.certificate_), Cost, Recall])
    assert loaded.risk == model.risk
    assert verify_certificate(loaded, X, Y, subgroups=SITE)


@each(ALL)
def test_every_estimator_claims_recall_by_subgroup(name):
    risk = {"error": "error", "caught": Recall(1)}
    model = make(name, risk=risk).fit(X, Y, subgroups=SITE)
    claim, held = model.certificate_.claims["caught"], ~model.prior_mask_ & (Y == 1)
    for own, rows in [
        (claim, held),
        *((c, held & (k == SITE)) for k, c in claim.subgroups.items()),
    ]:
        assert own.n == rows.sum()
        assert 0 <= own.bound <= own.estimate <= np.mean(model.predict(X[rows]) == 1) + 1e-12
    assert list(claim.subgroups) == ["north", "south"]
    assert verify_certificate(model, X, Y, subgroups=SITE)


@pytest.mark.parametrize("name", ["origin", "prior"])
def test_gaussian_claims_weigh_a_class_by_its_dearest_error_and_share_delta(name):
    model = make(name, risk={"cost": COST3, "balanced": "balanced"}).fit(X3, Y3, subgroups=SITE)
    certificate, held = model.certificate_, ~model.prior_mask_
    cost, dearest = certificate.claims["cost"], MATRIX.max(axis=1) / 8
    assert certificate.risk_bound == cost.bound == 8 * certificate.terms["risk_bound"]["bound"]
    for section, rows, weights, shares in [
        ("risk_bound", held, dearest, 2 * 2),
        ("risk_bound.subgroups[1]", held & (SITE == "south"), dearest, 2 * 2 * 2),
        ("claims[1].subgroups[0][0]", held & (SITE == "north") & (Y3 == 0), np.ones(3), 8 * 3),
    ]:
        terms = certificate.terms[section]
        losses = shifted_losses(model, X3[rows], Y3[rows], terms["mu"], terms["theta"])
        q, p = np.mean(losses * weights[Y3[rows]]), terms["bound"] * ndtr(terms["theta"])
        own = sum(terms.get(key, 0) for key in ("rung_cost", "theta_cost", "width_cost"))
        budget = (terms["kl"] + terms["log_xi"] + own + np.log(shares / 0.05)) / rows.sum()
        assert p > q
        assert rel_entr(q, p) + rel_entr(1 - q, 1 - p) == pytest.approx(budget, rel=1e-4)


BEYOND_GAUSSIAN = [Precision(1), Loss(partial(priced, price=1)), Cost({**COST.costs, (1, 1): 1})]


@pytest.mark.parametrize(
    ("name", "risk"),
    [(name, risk) for name in [*GAUSSIAN, "compression", "selector"] for risk in BEYOND_GAUSSIAN]
    + [("compression", COST)],
)
def test_a_method_refuses_a_risk_that_its_proof_does_not_reach(name, risk):
    with pytest.raises(ValueError, match=r"cannot certify .* Use .*HoldoutClassifier"):
        make(name, risk={"first": "error", "second": risk}).fit(X, Y)


@pytest.mark.parametrize("risk", [COST, *BEYOND_GAUSSIAN])
@pytest.mark.parametrize(
    ("model", "grid"),
    [
        (make("compression", max_picks=0), {"C": [1e-3, 1]}),
        (HoldoutClassifier(LogisticRegression(), random_state=0), {"estimator__tol": [1e9, 1e-4]}),
    ],
    ids=["compression", "holdout"],
)
def test_a_hold_out_takes_every_risk_and_agrees_with_certify(model, grid, risk):
    search = PACBayesModelSelector(clone(model).set_params(risk=risk), grid).fit(X, Y)
    held = ~search.prior_mask_
    alone = certify(lambda rows: search.predict(rows), X[held], Y[held], risk=risk)
    assert search.certificate_.risk_bound == pytest.approx(alone.risk_bound)
    assert verify_certificate(search, X, Y)


@each(["prior", "eta", "probit", "origin", "holdout"])
def test_a_cost_matrix_steers_training(name):
    X_new, y_new = blobs(3000, seed=1, shares=(0.75, 0.25), radius=0.6)
    steered, plain = (make(name, risk=risk).fit(X, Y).predict(X_new) for risk in (COST, "error"))
    assert mean_cost(y_new, steered) < 0.8 * mean_cost(y_new, plain)


@pytest.mark.parametrize(
    ("risk", "own", "weights"),
    [
        (COST, None, (1 / 3, 5 / 3)),
        (Cost({(1, 0): 6, (1, 1): 4, (0, 1): 6}), None, (1.5, 0.5)),  # what an error adds
        (COST, {0: 2, 1: 1}, (2, 1)),
        ({"first": "error", "second": COST}, None, (1, 1)),
        (Recall(1), None, (1, 1)),
    ],
)
def test_the_first_risk_weighs_the_classes_unless_the_user_has(risk, own, weights):
    model = HoldoutClassifier(RidgeClassifier(class_weight=own), risk=risk, random_state=0)
    prior = model.fit(X, Y).prior_mask_
    expected = RidgeClassifier(class_weight=dict(enumerate(weights))).fit(X[prior], Y[prior])
    np.testing.assert_allclose(model.estimator_.coef_, expected.coef_, rtol=1e-6)


def test_a_cost_matrix_steers_the_search():
    grid, inner = {"estimator__threshold": [0.5, 1 / 6]}, FixedThresholdClassifier(GaussianNB())
    data = blobs(2000, shares=(0.75, 0.25), radius=0.6)
    by_error, by_cost = (
        PACBayesModelSelector(HoldoutClassifier(inner, risk=risk, random_state=0), grid)
        for risk in ("error", COST)
    )
    assert (by_error.fit(*data).best_index_, by_cost.fit(*data).best_index_) == (0, 1)
    results, claim = by_cost.results_, by_cost.certificate_.claims["cost"]
    assert results["risk_bound"].tolist() == [5, claim.bound]
    assert results["prior_risk"][1] == pytest.approx(claim.estimate, rel=0.2)


def test_a_model_that_takes_no_weights_is_still_certified_for_its_cost():
    model = HoldoutClassifier(KNeighborsClassifier(), risk=COST, random_state=0).fit(X, Y)
    held = ~model.prior_mask_
    estimate = model.certificate_.claims["cost"].estimate
    assert estimate == pytest.approx(mean_cost(Y[held], model.predict(X[held])))


def test_a_search_by_precision_passes_over_a_model_that_never_gives_the_answer():
    model = HoldoutClassifier(LogisticRegression(), risk=Precision(1), random_state=0)
    assert PACBayesModelSelector(model, {"estimator__tol": [1e9, 1e-4]}).fit(X, Y).best_index_ == 1


@pytest.mark.parametrize("searched", [False, True])
def test_roc_auc_works_from_the_wrapped_probabilities(searched):
    model = HoldoutClassifier(GaussianNB(), random_state=0)
    if searched:
        model = PACBayesModelSelector(make_pipeline(StandardScaler(), model), {})
    assert not hasattr(model, "decision_function")
    assert cross_val_score(model, X, Y, cv=2, scoring="roc_auc", error_score="raise").min() > 0.7
    for data, scoring in (((X, Y), "roc_auc"), ((X3, Y3), "roc_auc_ovr")):
        rows, y = data
        prior = model.fit(rows, y).prior_mask_
        own = GaussianNB().fit(rows[prior], y[prior]).predict_proba(rows)
        np.testing.assert_allclose(model.predict_proba(rows), own, atol=1e-6)
        expected = roc_auc_score(y, own[:, 1] if y is Y else own, multi_class="ovr")
        assert get_scorer(scoring)(model, rows, y) == pytest.approx(expected)


def test_a_class_that_the_prior_rows_lack_has_probability_zero():
    y = np.append(2 * Y[:-1], 1)
    model = HoldoutClassifier(GaussianNB()).fit(X, y, prior_mask=np.arange(len(y)) < 200)
    probabilities = model.predict_proba(X)
    assert not probabilities[:, 1].any()
    np.testing.assert_array_equal(model.classes_[probabilities.argmax(axis=1)], model.predict(X))


@each(["holdout", "prior", "selector"])
def test_probabilities_are_not_invented(name):
    assert not hasattr(make(name), "predict_proba")
    assert not hasattr(make(name).fit(X, Y), "predict_proba")
