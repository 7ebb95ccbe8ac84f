"""F1 and AUC against scikit-learn's metrics, and scikit-learn's names for the risks."""

import json
import pickle
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.stats import beta, norm, rankdata
from sklearn.ensemble import BaggingClassifier
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.metrics import f1_score, get_scorer, roc_auc_score
from sklearn.model_selection import GridSearchCV
from sklearn.multiclass import OutputCodeClassifier
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier

from skpacbayes import (
    Certificate,
    CompressionSVC,
    HoldoutClassifier,
    PACBayesModelSelector,
    PriorSVC,
    TabularClassifier,
    ThresholdClassifier,
    certify,
    verify_certificate,
)
from skpacbayes.risks import AUC, F1, Cost, Precision, Recall

NAMES = ["accuracy", "balanced_accuracy", "recall", "precision", "f1", "roc_auc"]


def rows(n, seed, cuts=(1.2,)):
    random = np.random.default_rng(seed)
    X = random.normal(size=(n, 2))
    return X, np.array(["a", "b", "c"])[np.searchsorted(cuts, X[:, 0] + random.normal(size=n))]


X, Y = rows(900, 0)
X3, Y3 = rows(900, 0, cuts=(-1.5, -0.5))
SITE = np.arange(900) % 2
MODEL = LogisticRegression().fit(*rows(300, 1))


def only(certificate):
    (claim,) = certificate.claims.values()
    return claim


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("inner", [RidgeClassifier(), DecisionTreeClassifier(max_depth=2)])
def test_a_name_means_what_it_does_in_scikit_learn(name, inner):
    rest, labels = rows(300, 1)
    model, y = inner.fit(rest, labels == "b"), Y == "b"
    certificate = certify(model, X, y, risk=name, subgroups=SITE)
    claim = only(certificate)
    for own, kept in ((claim, SITE < 2), (claim.subgroups[1], SITE == 1)):
        estimate = own.estimate if own.side == "lower" else 1 - own.estimate
        assert estimate == pytest.approx(get_scorer(name)(model, X[kept], y[kept]), abs=1e-12)
    assert list(certificate.claims) == [name if claim.side == "lower" else certificate.risk]
    stored = Certificate.from_dict(json.loads(json.dumps(certificate.to_dict())))
    assert verify_certificate(model, X, y, subgroups=SITE, certificate=stored)
    assert claim.description in str(certificate)


@pytest.mark.parametrize("label", ["a", "b", "c"])
def test_one_of_three_classes_is_set_against_the_others(label):
    model = LogisticRegression().fit(*rows(300, 1, cuts=(-1.5, -0.5)))
    claims = certify(model, X3, Y3, risk={"f1": F1(label), "auc": AUC(label)}).claims
    truth, said = label == Y3, model.predict(X3) == label
    scores = model.predict_proba(X3)[:, "abc".index(label)]
    assert claims["f1"].estimate == pytest.approx(f1_score(truth, said))
    assert claims["auc"].estimate == pytest.approx(roc_auc_score(truth, scores))
    assert claims["auc"].n == min(truth.sum(), (~truth).sum())
    assert claims["auc"].constant == 0.5
    assert claims["f1"].constant == pytest.approx(f1_score(truth, truth | True))


def test_the_f1_floor_is_that_of_clopper_and_pearson():
    truth, said = Y == "b", MODEL.predict(X) == "b"
    share = beta.ppf(0.05, (truth & said).sum(), (truth ^ said).sum() + 1)
    certificate = certify(MODEL, X, Y, risk=F1("b"))
    assert only(certificate).bound == pytest.approx(2 * share / (1 + share))
    assert certificate.risk_bound == pytest.approx(1 - only(certificate).bound)
    assert only(certificate).risk == {"kind": "f1", "label": "b"}


def delong_gap(y, scores):
    ranks = rankdata(scores)
    places = [(ranks[own] - rankdata(scores[own])) / (~own).sum() for own in (y, ~y)]
    return norm.isf(0.05) * np.sqrt(sum(own.var(ddof=1) / len(own) for own in places))


@pytest.mark.parametrize(("auc", "most"), [(0.7, 2.2), (0.8, 2.2), (0.9, 2.6), (0.95, 3.2)])
def test_the_auc_floor_is_near_delongs_limit(auc, most, draws, table_row):
    medians = {}
    for share in (0.05, 0.3, 0.5):
        ratios = []
        for seed in range(draws or 9):
            random = np.random.default_rng(seed)
            y = random.random(2000) < share
            scores = np.sqrt(2) * norm.ppf(auc) * y + random.normal(size=2000)
            claim = only(certify(lambda s: s, scores, y, risk="roc_auc"))
            ratios.append((claim.estimate - claim.bound) / delong_gap(y, scores))
        medians[share] = np.median(ratios)
    row = {f"{share:.0%} positive": f"{ratio:.2f}" for share, ratio in medians.items()}
    table_row("The AUC floor's distance over DeLong's", {"AUC": str(auc), **row})
    assert all(1 < ratio < most for ratio in medians.values())


@pytest.mark.parametrize("sign", [1, -1])
def test_rows_that_are_sorted_by_score_get_a_fair_deal(sign):
    false = 0
    for seed in range(100):  # one deal for all samples of this size is false in a fifth of them
        random = np.random.default_rng(seed)
        scores, y = np.sort(random.normal(size=260)), random.permutation(260) % 2
        false += only(certify(lambda s: s, scores[::sign], y, risk="roc_auc")).bound > 0.5
    assert false <= 5


@pytest.mark.parametrize("first", [F1("b"), "balanced"], ids=repr)
def test_the_auc_is_that_of_the_scores_that_a_hold_out_shows(first):
    inner = BaggingClassifier(RidgeClassifier(), random_state=0)  # its votes rank otherwise
    model = HoldoutClassifier(inner, risk={"first": first, "auc": "roc_auc"}, random_state=0)
    bound = ~model.fit(X, Y).prior_mask_
    shown = get_scorer("roc_auc")(model, X[bound], Y[bound])
    assert model.certificate_.claims["auc"].estimate == pytest.approx(shown)


def test_a_function_gives_the_scores_of_the_label_or_of_each_class():
    expected = roc_auc_score(Y, X[:, 0])
    for function, risk in ((lambda X: -X[:, 0], AUC("a")), (MODEL.predict_proba, "roc_auc")):
        certificate = certify(function, X, Y, risk=risk)
        assert only(certificate).estimate == pytest.approx(expected, abs=0.01)
        assert verify_certificate(function, X, Y, certificate=certificate)


def test_other_scores_with_the_same_answers_do_not_verify():
    certificate = certify(MODEL, X, Y, risk="roc_auc")
    other = pickle.loads(pickle.dumps(MODEL))
    other.decision_function = lambda X: np.sign(MODEL.decision_function(X))
    with pytest.raises(ValueError, match="answers have changed"):
        verify_certificate(other, X, Y, certificate=certificate)


def test_a_subgroup_of_one_class_has_no_auc():
    claim = only(certify(MODEL, X, Y, risk="roc_auc", subgroups=Y)).subgroups["a"]
    assert (claim.bound, claim.estimate, claim.n) == (0, None, 0)


HOLD_OUTS = {
    "wrapped": (HoldoutClassifier(LogisticRegression()), {"estimator__tol": [1e-2, 1e-4]}),
    "svm": (CompressionSVC(max_picks=0, kernel="linear"), {"C": [0.1, 1]}),
}


@pytest.mark.parametrize("name", HOLD_OUTS)
@pytest.mark.parametrize("order", [("roc_auc", "f1"), ("f1", "roc_auc")])
def test_a_searched_hold_out_claims_what_certify_would(name, order):
    (model, grid), risk = HOLD_OUTS[name], {key: F1("b") if key == "f1" else key for key in order}
    search = PACBayesModelSelector(model.set_params(random_state=0), grid, scoring=risk)
    held = ~search.fit(X, Y, subgroups=SITE).prior_mask_
    bare = SimpleNamespace(predict=search.predict, decision_function=search.decision_function)
    alone = certify(bare, X[held], Y[held], risk=risk, subgroups=SITE[held])
    for key, claim in search.certificate_.claims.items():
        assert claim.bound == pytest.approx(alone.claims[key].bound)
        assert claim.subgroups[0].bound == pytest.approx(alone.claims[key].subgroups[0].bound)
    first = search.certificate_.claims[order[0]]
    assert search.best_score_ == pytest.approx(first.bound)
    assert 1 - search.results_["prior_risk"].min() == pytest.approx(first.estimate, abs=0.15)
    assert repr(risk) in search.certificate_.model
    assert verify_certificate(pickle.loads(pickle.dumps(search)), X, Y, subgroups=SITE)


@pytest.mark.parametrize("name", NAMES)
def test_a_selectors_score_is_its_scoring_as_in_grid_search(name):
    model, y = HoldoutClassifier(LogisticRegression(), random_state=0), (Y == "b").astype(int)
    search = PACBayesModelSelector(model, {}, scoring=name).fit(X[:600], y[:600])
    expected = get_scorer(name)(search, X[600:], y[600:])
    assert search.score(X[600:], y[600:]) == pytest.approx(expected)
    with pytest.raises(ValueError, match="no sample_weight"):
        search.score(X, y, np.ones(len(y)))


def test_a_selectors_score_of_a_cost_is_minus_its_mean():
    model, cost = HoldoutClassifier(LogisticRegression()), Cost({("a", "b"): 1, ("b", "a"): 5})
    search = PACBayesModelSelector(model, {}, scoring=cost).fit(X, Y)
    costs = (search.predict(X) != Y) * np.where(Y == "b", 5, 1)
    assert search.score(X, Y) == pytest.approx(-costs.mean())


def test_a_raw_table_gets_every_named_risk():
    model = TabularClassifier(risk=["balanced_accuracy", F1("b"), "roc_auc"], random_state=0)
    held = np.flatnonzero(~model.fit(X[:300], Y[:300]).prior_mask_)
    claims, truth, said = model.certificate_.claims, Y[held] == "b", model.predict(X[held]) == "b"
    scores = model.predict_proba(X[held])[:, 1]
    assert claims["f1"].estimate == pytest.approx(f1_score(truth, said))
    assert claims["roc_auc"].estimate == pytest.approx(roc_auc_score(truth, scores))
    assert said.sum() > (scores > 0.5).sum()  # the rare class is favoured
    assert verify_certificate(model, X[:300], Y[:300])


def test_the_order_of_the_risks_is_stored():
    io = pytest.importorskip("skops.io")
    risk = {f"a long name for {name}": name for name in NAMES[::-1]}
    model = HoldoutClassifier(LogisticRegression(), risk=risk).fit(X, Y == "b")
    stored = io.dumps(model)
    loaded = io.loads(stored, trusted=io.get_untrusted_types(data=stored))
    record = json.loads(json.dumps(loaded.certificate_.to_dict(), sort_keys=True))
    assert list(loaded.risk) == list(Certificate.from_dict(record).claims) == list(risk)
    assert repr(risk) in record["model"]
    assert repr(risk) in certify(make_pipeline(model), rows(50, 2)[0], np.arange(50) < 9).model


def test_a_hold_outs_answers_follow_f1():
    data = rows(4000, 2, cuts=(2.2,))
    steered, plain = (
        HoldoutClassifier(LogisticRegression(), risk=risk, random_state=0).fit(*data)
        for risk in (F1("b"), ["error", F1("b")])
    )
    assert steered.certificate_.claims["f1"].bound > 1.3 * plain.certificate_.claims["f1"].bound


def test_a_wrapped_search_ranks_by_auc():
    search = GridSearchCV(DecisionTreeClassifier(random_state=0), {"max_depth": [1, 3]}, cv=2)
    ours = HoldoutClassifier(search, risk="roc_auc", random_state=0).fit(X, Y)
    prior = ours.prior_mask_
    expected = search.set_params(scoring="roc_auc").fit(X[prior], Y[prior]).best_score_
    assert 1 + ours.estimator_.best_score_ == pytest.approx(expected)


@pytest.mark.parametrize(("name", "kind"), [("recall", Recall), ("precision", Precision)])
def test_a_threshold_takes_the_names(name, kind):
    named, given = (
        ThresholdClassifier(LogisticRegression(), risk, 0.4, random_state=0).fit(X, Y == "b")
        for risk in (name, kind(True))
    )
    assert named.threshold_ == given.threshold_
    assert named.certificate_.claims == given.certificate_.claims
    assert verify_certificate(named, X, Y == "b")


@pytest.mark.parametrize("name", ["f1", "roc_auc"])
def test_a_method_without_the_proof_names_one_that_has_it(name):
    threshold = ThresholdClassifier(LogisticRegression(), name, 0.5)
    for model in (PriorSVC(risk=name), CompressionSVC(risk=name), threshold):
        with pytest.raises(ValueError, match=r"(or|call) certify"):
            model.fit(X, Y)
    with pytest.raises(ValueError, match="not proved for groups"):
        certify(LogisticRegression().fit(-X, Y == "b"), X, Y == "b", risk=name, groups=SITE)
    with pytest.raises(ValueError, match="not proved for groups"):
        HoldoutClassifier(MODEL, risk=name).fit(X, Y == "b", groups=np.arange(900) // 3)


@pytest.mark.parametrize("name", NAMES[2:])
def test_a_name_is_about_two_classes(name):
    y = np.unique(Y3, return_inverse=True)[1]
    with pytest.raises(ValueError, match=r"two classes.*\[0, 1, 2\].*\(label\)"):
        certify(LogisticRegression().fit(-X3, y), X3, y, risk=name)
    with pytest.raises(ValueError, match="two classes"):
        HoldoutClassifier(MODEL, risk=name).fit(X3, y)


@pytest.mark.parametrize("name", ["recall", "precision", "f1"])
@pytest.mark.parametrize("labels", [[2, 1], [-1, 1], [0.0, 1.0], [False, True]], ids=str)
def test_the_positive_class_is_the_label_1(name, labels):
    y = np.array(labels)[(Y == "b").astype(int)]
    model = LogisticRegression().fit(X[:300], y[:300])
    claim = only(certify(model, X[300:], y[300:], risk=name))
    assert claim.estimate == pytest.approx(get_scorer(name)(model, X[300:], y[300:]))


@pytest.mark.parametrize("name", ["recall", "precision", "f1"])
@pytest.mark.parametrize("labels", [["normal", "fraud"], ["0", "1"], [2, 3]], ids=str)
def test_other_labels_name_no_positive_class(name, labels):
    y = np.array(labels)[(Y == "b").astype(int)]
    with pytest.raises(ValueError, match=r"Recall\(label\)"):
        HoldoutClassifier(LogisticRegression(), risk=name).fit(X, y)


def test_a_stored_model_keeps_the_class_that_its_claim_names():
    """Release 0.3.0 took "f1" to mean the last class, and stored it so."""
    model = HoldoutClassifier(LogisticRegression(), risk=F1("b"), random_state=0).fit(X, Y)
    assert verify_certificate(model.set_params(risk="f1"), X, Y)


@pytest.mark.parametrize(
    ("model", "risk", "message"),
    [
        (OutputCodeClassifier(MODEL, code_size=4, random_state=0).fit(X3, Y3), AUC("a"), "neither"),
        (lambda X: X[:, 0], {"a": "roc_auc", "b": "f1"}, "the only risk"),
        (MODEL.predict, "roc_auc", "needs a number"),
        (lambda X: np.where(X[:, 0] > 2, np.nan, 1), "roc_auc", "missing values"),
        (lambda X: X[:, 0] - X[:, 0].mean(), "roc_auc", "alone and in a batch"),
        (MODEL, AUC("z"), "not among the classes"),
    ],
)
def test_what_is_no_ranking_is_refused(model, risk, message):
    with pytest.raises(ValueError, match=message):
        certify(model, X, Y, risk=risk)


def test_partitions_give_the_same_f1_and_no_auc():
    lazy = pytest.importorskip("dask.array").from_array(X, chunks=(300, 2))
    streamed, whole = (only(certify(MODEL, data, Y, risk=F1("b"))) for data in (lazy, X))
    assert (streamed.bound, streamed.estimate) == pytest.approx((whole.bound, whole.estimate))
    with pytest.raises(ValueError, match="across partitions"):
        certify(MODEL, lazy, Y, risk="roc_auc")
    svm = CompressionSVC(max_picks=0, kernel="linear", risk="roc_auc", random_state=0)
    assert svm.fit(lazy, Y).certificate_.risk_bound == svm.fit(X, Y).certificate_.risk_bound


@pytest.mark.parametrize(
    ("no", "yes", "unsure"), [(0, 1, "?"), (0.0, 1.0, "?"), (False, True, "?"), ("n", "y", -1)]
)
def test_an_abstaining_model_is_certified_whatever_its_labels(no, yes, unsure):
    y, (rest, labels) = np.where(Y == "b", yes, no), rows(1500, 1)
    model = ThresholdClassifier(LogisticRegression(), "error", 0.12, abstain=unsure, random_state=0)
    answers = model.fit(rest, np.where(labels == "b", yes, no)).predict(X)
    cost = Cost({(no, yes): 5, (yes, no): 5, (no, unsure): 1, (yes, unsure): 1})
    risk = {"cost": cost, "f1": F1(yes), "error": "error"}
    losses = np.where(answers == unsure, 1, 5 * (answers != y))
    first = np.argsort(answers != unsure, kind="stable")  # it starts by abstaining
    for judge in (model, model.predict, lambda X: model.predict(X).tolist()):
        certificate = certify(judge, X[first], y[first], risk=risk)
        assert certificate.claims["cost"].estimate == pytest.approx(losses.mean())
        assert certificate.claims["error"].estimate == pytest.approx((losses > 0).mean())
        assert certificate.classes == (no, yes)
    unanswered = answers == unsure
    claim = only(certify(model, X[unanswered], y[unanswered], risk=cost))
    assert claim.estimate == pytest.approx(1)


@pytest.mark.parametrize("gap", [None, np.nan])
def test_one_missing_answer_is_no_abstention(gap):
    answers = [gap, *Y[1:].tolist()]
    with pytest.raises(ValueError, match="missing"):
        certify(lambda at: [answers[i] for i in at], np.arange(900), Y)


def test_a_cost_of_a_hundred_classes():
    random = np.random.default_rng(0)
    matrix, (y, said) = random.random((100, 100)), random.integers(100, size=(2, 2000))
    cost = Cost(dict(np.ndenumerate(matrix)))
    claim = only(certify(lambda at: said[at], np.arange(2000), y, risk=cost))
    assert claim.estimate == pytest.approx(matrix[y, said].mean())
