"""ThresholdClassifier, against SciPy's binomial distribution and plain loops."""

import json
import pickle
import re
from contextlib import suppress
from functools import cache

import numpy as np
import pandas as pd
import polars as pl
import pytest
import skops.io
from samples import blobs
from scipy import sparse
from scipy.special import expit
from scipy.stats import beta, binom
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.ensemble import VotingClassifier
from sklearn.exceptions import NotFittedError
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LinearRegression, LogisticRegression, RidgeClassifier
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import GridSearchCV
from sklearn.multiclass import OneVsRestClassifier, OutputCodeClassifier
from sklearn.naive_bayes import GaussianNB, MultinomialNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.estimator_checks import parametrize_with_checks

from skpacbayes import (
    Certificate,
    CertificateWarning,
    HoldoutClassifier,
    PACBayesModelSelector,
    PriorSVC,
    ThresholdClassifier,
    transfer_certificate,
    verify_certificate,
)
from skpacbayes._certifiers._threshold_tests import likeliest_start, passing_counts, starts
from skpacbayes._core._nesting import unwrap
from skpacbayes._driver._uncertified import fit_without_holding_out
from skpacbayes.bounds import gaffke_bound
from skpacbayes.risks import Precision, Recall

X, Y = blobs(800, radius=1.0)
KINDS = {
    "recall": {"risk": Recall(1), "target": 0.9},
    "precision": {"risk": Precision(1), "target": 0.8},
    "abstention": {"risk": "error", "target": 0.12, "abstain": -1},
}
each_kind = pytest.mark.parametrize("kind", KINDS)


class FirstColumn(ClassifierMixin, BaseEstimator):
    """Score a row by its first feature, so that a test can set the scores."""

    def fit(self, X, y):
        self.classes_ = np.unique(y)
        return self

    def decision_function(self, X):
        return np.asarray(X)[:, 0]

    def predict(self, X):
        return self.classes_[(self.decision_function(X) > 0).astype(int)]


GIVEN = FrozenEstimator(FirstColumn().fit(None, [0, 1]))


def build(kind, estimator=None, **params):
    estimator = GaussianNB() if estimator is None else estimator
    return ThresholdClassifier(estimator, **{**KINDS[kind], "random_state": 0, **params})


@cache
def fitted(kind):
    return build(kind).fit(X, Y)


def logistic(n, seed=0, slope=2.5, decimals=12):
    """Draw a score to cut, and a second column that keeps rows with one score apart."""
    rng = np.random.default_rng(seed)
    rows = rng.normal(size=(n, 2))
    y = (rng.random(n) < expit(slope * rows[:, 0])).astype(int)
    rows[:, 0] = rows[:, 0].round(decimals)
    return rows, y


def most_misses(n, target, delta):
    return int((binom.cdf(np.arange(n), n, 1 - target) <= delta).sum()) - 1


def rows_named(error):
    return int(re.search(r"about ([\d,]+) rows", str(error))[1].replace(",", ""))


@pytest.mark.parametrize("decimals", [12, 0], ids=["distinct", "tied"])
@pytest.mark.parametrize(("target", "delta"), [(0.9, 0.05), (0.5, 0.3), (0.97, 0.01)])
@pytest.mark.parametrize("label", [0, 1])
def test_a_recall_cuts_at_the_order_statistic(label, target, delta, decimals):
    rows, y = logistic(500, decimals=decimals)
    model = ThresholdClassifier(GIVEN, Recall(label), target, delta=delta).fit(rows, y)
    score = rows[:, 0] if label else -rows[:, 0]
    own = np.sort(score[y == label])
    cut = own[most_misses(len(own), target, delta)]
    assert cut - 1e-8 < model.threshold_ < cut
    np.testing.assert_array_equal(model.predict(rows) == label, score >= cut)
    claim = model.certificate_.claims["recall"]
    assert (claim.bound, claim.n) == (target, len(own))
    assert claim.estimate == pytest.approx(np.mean(own >= cut))


def test_the_class_bounds_share_delta_and_give_the_specificity():
    model = fitted("recall")
    y, predicted = Y[~model.prior_mask_], model.predict(X[~model.prior_mask_])
    alarms, n = predicted[y == 0].sum(), np.bincount(y)
    misses = most_misses(n[1], 0.9, 0.05)
    assert list(model.certificate_.class_bounds.values()) == pytest.approx(
        [beta.isf(0.025, alarms + 1, n[0] - alarms), beta.isf(0.025, misses + 1, n[1] - misses)]
    )


@pytest.mark.parametrize("kind", ["recall", "precision"])
def test_a_risk_by_name_is_about_the_last_class(kind):
    assert build(kind, risk=kind).fit(X, Y).threshold_ == fitted(kind).threshold_


def test_a_recall_threshold_ignores_the_other_class():
    rows, y = logistic(300)
    moved = rows + np.where(y == 0, 0.7, 0)[:, None]
    one, other = (build("recall", GIVEN).fit(data, y).threshold_ for data in (rows, moved))
    assert one == other


def test_one_threshold_meets_a_recall_in_every_subgroup():
    rows, y = logistic(1500)
    site = np.where(rows[:, 1] > 0.5, "north", "south")
    rows[site == "north", 0] -= 1
    model = build("recall", GIVEN).fit(rows, y, subgroups=site)
    north = np.sort(rows[(y == 1) & (site == "north"), 0])
    assert model.threshold_ == pytest.approx(north[most_misses(len(north), 0.9, 0.05 / 4)])
    within = model.certificate_.claims["recall"].subgroups
    assert {name: claim.bound for name, claim in within.items()} == {"north": 0.9, "south": 0.9}
    assert verify_certificate(model, rows, y, subgroups=site)
    site[np.flatnonzero(y)[:10]] = "west"
    site[np.flatnonzero(y)[10:30]] = "east"
    with pytest.raises(ValueError, match=r"subgroup 'west' .* there are 10\."):
        model.fit(rows, y, subgroups=site)


def test_a_subgroup_of_prior_rows_only_is_not_passed_over():
    site = np.full(len(Y), "north")
    site[np.flatnonzero(fitted("recall").prior_mask_)[:3]] = "south"
    with pytest.raises(ValueError, match="subgroup 'south': it has no bound rows"):
        build("recall").fit(X, Y, subgroups=site)


def test_a_recall_by_groups_takes_the_last_cut_that_gaffkes_bound_allows():
    rows, y = logistic(600)
    groups = np.arange(600) // 4
    model = build("recall", GIVEN).fit(rows, y, groups=groups)
    score = pd.Series(rows[y == 1, 0])

    def bound(cut):
        return gaffke_bound((score < cut).groupby(groups[y == 1]).mean(), 0.05)

    kept, next_one = np.sort(score[score >= model.threshold_])[:2]
    assert bound(kept) < 0.1 <= bound(next_one)
    assert (model.certificate_.unit, model.certificate_.class_bounds) == ("groups", None)
    assert verify_certificate(model, rows, y, groups=groups)


def walk(wrong, limit, delta, begins=None):
    """List the counts that pass, taking one row at a time."""
    begins, level, passed = begins or starts(len(wrong), limit, delta), 0.0, []
    for k in range(1, len(wrong) + 1):
        p_value = binom.cdf(wrong[:k].sum(), k, limit)
        if p_value <= level:
            passed.append(k)
        else:
            level = 0.0
        if k in begins and p_value <= level + delta / len(begins):
            level += delta / len(begins)
    return passed


@pytest.mark.parametrize("seed", range(6))
def test_runs_stop_at_their_first_failure(seed):
    rng = np.random.default_rng(seed)
    wrong = rng.random(300) < np.repeat(rng.choice([0.02, 0.1, 0.7], 15), 20)
    assert np.flatnonzero(passing_counts(wrong, 0.35, 0.1)).tolist() == walk(wrong, 0.35, 0.1)


@pytest.mark.parametrize(("n", "limit"), [(100, 0.1), (5000, 0.01), (100_000, 0.3), (30, 0.1)])
def test_the_starts_double_from_the_least_count_that_can_pass(n, limit):
    begins = starts(n, limit, 0.05)
    assert begins == [begins[0] * 2**i for i in range(len(begins))]
    assert begins[-1] < n
    assert (1 - limit) ** begins[0] <= 0.05 / len(begins) < (1 - limit) ** (begins[0] - 1)


@pytest.mark.parametrize("kind", ["precision", "abstention"])
def test_the_lowest_passing_threshold_is_taken(kind):
    rows, y = logistic(600)
    model, abstains = build(kind, GIVEN).fit(rows, y), kind == "abstention"
    score, answer = (abs(rows[:, 0]), rows[:, 0] > 0) if abstains else (rows[:, 0], 1)
    order = np.argsort(-score)
    k = walk((answer != y)[order], 0.12 if abstains else 0.2, 0.05)[-1]
    assert score[order[k]] < model.threshold_ < score[order[k - 1]]
    expected = np.where(score > model.threshold_, answer, -1 if abstains else 0)
    np.testing.assert_array_equal(model.predict(rows), expected)
    (claim,) = model.certificate_.claims.values()
    assert (claim.bound, claim.n) == (KINDS[kind]["target"], k)
    assert model.certificate_.class_bounds is None


def start_of(model):
    return model.certificate_.terms["risk_bound"].get("start")


@pytest.mark.parametrize("kind", ["precision", "abstention"])
def test_a_learnt_start_gets_all_of_delta_and_sees_no_bound_row(kind):
    rows, y = logistic(1200)
    model, abstains = build(kind, FirstColumn()).fit(rows, y), kind == "abstention"
    bound, start = ~model.prior_mask_, start_of(model)
    x = rows[bound, 0]
    score, answer = (abs(x), x > 0) if abstains else (x, 1)
    wrong = (answer != y[bound])[np.argsort(-score)]
    k = walk(wrong, 0.12 if abstains else 0.2, 0.05, [int(start)])[-1]
    assert np.sum(score >= model.threshold_) == k
    assert verify_certificate(model, rows, y)
    rows[bound], y[bound] = logistic(bound.sum(), seed=1, slope=9)
    assert start_of(model.fit(rows, y, prior_mask=~bound)) == start


def test_a_class_that_only_a_bound_row_has_does_not_move_the_start():
    X, y = np.random.default_rng(0).normal(size=(120, 2)), np.array(["b"] + ["c"] * 119)
    model = ThresholdClassifier(RidgeClassifier(), Precision("c"), 0.8, random_state=0)
    starts = {
        model.fit(X, labels, prior_mask=np.arange(120) < 40)._rule_["start"]
        for labels in (y, np.append(y[:-1], "a"))
    }
    assert len(starts - {None}) == len(starts) == 1


def test_a_model_that_learns_its_rows_by_heart_does_not_mislead_the_start():
    rows, y = logistic(1600)
    neighbours = KNeighborsClassifier(25, weights="distance")  # never wrong on its own rows
    model = build("abstention", neighbours, target=0.12).fit(rows, y)
    assert start_of(model) < model.certificate_.claims["error"].n < 700


@pytest.mark.parametrize("share", [0.02, 0.3])
def test_the_start_lies_among_the_good_rows_however_few_they_are(share):
    wrong = np.arange(5000) >= share * 5000
    assert 0.3 * share < likeliest_start(wrong, 2000, 0.3, 0.05) / 2000 <= share
    assert likeliest_start(wrong, 9, 0.3, 0.05) is None  # 0.7 ** 8 > 0.05


def test_a_model_that_needs_all_the_prior_rows_gets_the_fixed_starts():
    mask = np.arange(len(Y)) < 50
    model = build("precision", KNeighborsClassifier(41)).fit(X, Y, prior_mask=mask)
    frozen = build("precision", FrozenEstimator(model.estimator_)).fit(X[~mask], Y[~mask])
    assert start_of(model) is start_of(frozen) is None
    assert model.threshold_ == frozen.threshold_


@pytest.mark.parametrize("kind", ["precision", "abstention"])
def test_tied_rows_stay_together_and_their_order_does_not_help(kind):
    rows, y = logistic(2000, decimals=0)
    order = np.argsort((rows[:, 0] > 0) != y, kind="stable")  # the errors last
    thresholds = [build(kind, GIVEN).fit(rows[i], y[i]).threshold_ for i in (order, order[::-1])]
    assert thresholds[0] == thresholds[1]
    assert thresholds[0] % 1 == 0.5


def test_a_target_that_all_rows_meet_needs_no_threshold():
    model = build("abstention", target=0.4).fit(X, Y)
    assert model.threshold_ == -np.inf
    np.testing.assert_array_equal(model.predict(X), model.estimator_.predict(X))
    json.dumps(model.certificate_.to_dict(), allow_nan=False)


class Wobbly(FirstColumn):
    def decision_function(self, X):
        return super().decision_function(X) - (1e-13 if len(X) == 1 else 0)


def test_rounding_in_another_batch_drops_no_tied_row():
    rows, y = logistic(300, decimals=0)
    model = build("recall", Wobbly()).fit(rows, y)
    alone = [model.predict(row[None])[0] for row in rows[:40]]
    np.testing.assert_array_equal(alone, model.predict(rows[:40]))


@pytest.mark.parametrize("target", [0.1, 0.3, 0.55, 0.7, 0.8, 0.85, 0.9, 0.93, 0.95])
def test_the_report_prints_the_target_itself(target):
    certificate = build("recall", GIVEN, target=target).fit(*logistic(150)).certificate_
    assert target <= certificate.claims["recall"].bound <= target + 1e-15
    assert f"recall of 1 on new data is at least {target:.2%}." in str(certificate)
    assert f" {1 - target:.2g} (predict" in str(certificate)


def test_an_abstaining_model_claims_nothing_about_all_the_rows():
    model = fitted("abstention")
    assert "error rate among answered rows on new data is at most 12.00%" in str(model.certificate_)
    assert model.score(X, Y) == np.mean(model.predict(X) == Y) < 0.85
    with pytest.raises(ValueError, match="Only a bound on the error rate"):
        transfer_certificate(model, model, blobs(50, seed=1)[0])


def test_too_few_rows_of_the_class_raise_and_say_how_many_it_takes():
    rows, _ = logistic(280)
    y = (np.arange(280) < 28).astype(int)
    model = build("recall", GIVEN)
    with pytest.raises(
        ValueError, match="takes 29 bound rows of that class, and there are 28"
    ) as e:
        model.fit(rows, y)
    assert 290 <= rows_named(e.value) <= 300
    assert not hasattr(model, "threshold_")
    y[28] = 1
    assert model.fit(rows, y).threshold_ == pytest.approx(rows[:29, 0].min())


@pytest.mark.parametrize(("kind", "target"), [("precision", 0.95), ("abstention", 0.03)])
def test_the_rows_that_an_error_names_are_about_enough(kind, target):
    model, named, enough = build(kind, GIVEN, target=target), [], 0
    for seed in range(8):
        with pytest.raises(ValueError, match="no threshold passes on the 150 bound rows") as error:
            model.fit(*logistic(150, seed))
        named.append(rows_named(error.value))
        with suppress(ValueError):
            model.fit(*logistic(named[-1], 100 + seed))
            enough += 1
    assert enough >= 4
    assert np.median(named) < 4000


def test_a_hopeless_target_asks_for_a_better_model():
    with pytest.raises(ValueError, match="a better model"):
        build("precision", GIVEN, target=0.95).fit(*logistic(500, slope=0))


SVM = PriorSVC(solver="dual", random_state=0)
MODELS = {
    "scores": SVC(),
    "tree": DecisionTreeClassifier(max_depth=3, random_state=0),
    "pipeline": make_pipeline(StandardScaler(), LogisticRegression()),
    "search": GridSearchCV(GaussianNB(), {"var_smoothing": [1e-9, 1]}, cv=2),
    "ours": SVM,
    "selector": PACBayesModelSelector(make_pipeline(StandardScaler(), SVM), {}),
}


@pytest.mark.parametrize("name", MODELS)
def test_any_scoring_model_trains_on_the_prior_rows_only(name):
    model = build("recall", MODELS[name]).fit(X, Y)
    mask = model.prior_mask_
    alone, _ = fit_without_holding_out(clone(MODELS[name]), X[mask], Y[mask])
    if hasattr(alone, "predict_proba"):
        score = alone.predict_proba(X)[:, 1]
    else:
        score = alone.decision_function(X)
    own = np.sort(score[~mask & (Y == 1)])
    np.testing.assert_array_equal(model.predict(X), score >= own[most_misses(len(own), 0.9, 0.05)])
    np.testing.assert_allclose(model.decision_function(X), score - model.threshold_, atol=1e-12)
    assert verify_certificate(model, X, Y)


def test_a_frozen_model_counts_every_row_and_must_not_have_seen_them():
    frozen = FrozenEstimator(SVC().fit(*blobs(200, seed=1, radius=1.0)))
    certificate = build("recall", frozen).fit(X, Y).certificate_
    assert (certificate.n_prior_rows, certificate.claims["recall"].n) == (0, Y.sum())
    assert "unseen_rows" in certificate.assumptions
    certificate = build("recall", FrozenEstimator(SVC().fit(X, Y))).fit(X, Y).certificate_
    with pytest.warns(CertificateWarning, match="trained on some of the rows"):
        str(certificate)


@pytest.mark.parametrize("estimator", [GaussianNB(), SVC()], ids=["probabilities", "scores"])
@each_kind
def test_several_classes_with_text_labels(kind, estimator):
    rows, codes = blobs(900, shares=(0.3, 0.3, 0.4), radius=1.8)
    names = np.array(["cat", "dog", "eel"])
    own = {"recall": Recall("dog"), "precision": Precision("dog")}
    params = {"risk": own[kind]} if kind in own else {"abstain": "no answer"}
    model = build(kind, estimator, **params).fit(rows, names[codes])
    inner = model.estimator_
    table = getattr(inner, "predict_proba", None) or inner.decision_function
    table, lead = table(rows), not hasattr(inner, "predict_proba")
    if kind in own:
        score = table[:, 1] - lead * table[:, ::2].max(axis=1)
        above, below = "dog", names[::2][table[:, ::2].argmax(axis=1)]
    else:
        score = table.max(axis=1) - lead * np.median(table, axis=1)
        above, below = names[table.argmax(axis=1)], "no answer"
    expected = np.where(score >= model.threshold_, above, below)
    np.testing.assert_array_equal(model.predict(rows), expected)
    assert len(set(expected)) == 3 + (kind not in own)
    assert verify_certificate(model, rows, names[codes])
    if kind in own:
        np.testing.assert_array_equal(names[model.decision_function(rows).argmax(axis=1)], expected)


@pytest.mark.parametrize("label", [0, 1])
def test_the_sign_is_the_answer_even_on_the_threshold(label):
    model = build("recall", GIVEN, risk=Recall(label)).fit(*logistic(300))
    near = np.nextafter(model.threshold_, [-np.inf, model.threshold_, np.inf])
    rows = np.column_stack([near if label else -near, near])
    assert model.predict(rows).tolist() == [1 - label, label, label]
    np.testing.assert_array_equal(model.decision_function(rows) > 0, model.predict(rows))


def test_scores_keep_their_order_where_every_row_is_an_alarm():
    rows, y = logistic(300)
    model = build("precision", GIVEN, target=0.2).fit(rows, y)
    scores = model.decision_function(rows)
    assert model.threshold_ == -np.inf
    assert (scores > 0).all()
    np.testing.assert_array_equal(np.argsort(scores), np.argsort(rows[:, 0]))


@pytest.mark.parametrize("kind", ["recall", "precision"])
def test_one_against_the_rest_gives_the_certified_answers(kind):
    tags = np.column_stack([Y, 1 - Y])
    model = OneVsRestClassifier(build(kind)).fit(X, tags)
    expected = np.column_stack([member.predict(X) for member in model.estimators_])
    np.testing.assert_array_equal(model.predict(X), expected)
    assert (expected[:, 0] != model.estimators_[0].estimator_.predict(X)).any()


def test_scores_that_cannot_follow_the_answers_are_not_offered():
    with pytest.raises(AttributeError, match=r"Call estimator_\.predict_proba"):
        VotingClassifier([("only", build("recall"))], voting="soft").fit(X, Y).predict(X)
    for model in (build("abstention", LogisticRegression()), fitted("abstention")):
        assert not hasattr(model, "decision_function")
        assert not hasattr(model, "predict_proba")


@pytest.mark.parametrize("name", ["threshold_", "estimator_"])
def test_the_certified_rule_cannot_be_replaced(name):
    model = pickle.loads(pickle.dumps(fitted("recall")))
    with pytest.raises(AttributeError, match=f"{name} cannot be set"):
        setattr(model, name, 0.5)
    assert verify_certificate(model, X, Y)
    assert model.set_params(target=0.8).fit(X, Y).threshold_ > fitted("recall").threshold_


@pytest.mark.parametrize(
    ("labels", "abstain"), [([0, 1], "?"), (["a", "b"], -1), ([False, True], -1), ([1, 2], 0)]
)
def test_abstaining_changes_no_label(labels, abstain):
    y = np.array(labels)[Y]
    model = build("abstention", abstain=abstain).fit(X, y)
    expected = [[*labels, abstain][k] for k in fitted("abstention").predict(X)]
    assert list(map(repr, model.predict(X).tolist())) == list(map(repr, expected))
    assert model.score(X, y) == fitted("abstention").score(X, Y)
    assert verify_certificate(model, X, y)


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_data_frames_reach_the_model_whole(frame):
    if frame is pl.DataFrame:  # an older ColumnTransformer cannot read today's polars
        pytest.importorskip("sklearn", minversion="1.9")
    table = frame({"size": X[:, 0], "colour": np.where(X[:, 1] > 0, "red", "blue")})
    columns = make_column_transformer((OneHotEncoder(), ["colour"]), remainder="passthrough")
    y = pd.Series(np.array(["well", "sick"])[Y], dtype="category")
    model = build("recall", make_pipeline(columns, GaussianNB()), risk=Recall("sick")).fit(table, y)
    assert model.feature_names_in_.tolist() == ["size", "colour"]
    assert np.mean(model.predict(table)[Y == 1] == "sick") > 0.9
    assert verify_certificate(model, table, y)


@pytest.mark.parametrize("kind", ["recall", "precision"])
@pytest.mark.parametrize("form", ["texts", "sparse", "kernel", "single"])
def test_other_forms_of_rows(form, kind):
    words = [f"level{round(3 * a + 20)} row{i}" for i, a in enumerate(X[:, 0])]
    rows, estimator = {
        "texts": (words, make_pipeline(CountVectorizer(), MultinomialNB())),
        "sparse": (sparse.coo_array(X), LogisticRegression()),
        "kernel": (rbf_kernel(X), SVC(kernel="precomputed")),
        "single": (X.astype(np.float32), LogisticRegression()),
    }[form]
    model = build(kind, estimator, target=0.9 if kind == "recall" else 0.7).fit(rows, Y)
    if kind == "recall":
        assert 0.9 < model.predict(rows)[Y == 1].mean() < 1
    else:
        assert start_of(model)
        assert Y[model.predict(rows) == 1].mean() > 0.7
    assert verify_certificate(model, rows, Y)


def test_weights_steer_the_training_only():
    weight = 1 + 3.0 * (X[:, 1] > 0)
    model = build("recall").fit(X, Y, weight)
    mask = model.prior_mask_
    alone = FrozenEstimator(GaussianNB().fit(X[mask], Y[mask], weight[mask]))
    assert model.threshold_ == build("recall", alone).fit(X[~mask], Y[~mask]).threshold_


@pytest.mark.parametrize("library", [pickle, skops.io], ids=["pickle", "skops"])
@each_kind
def test_storing_and_cloning(kind, library):
    model = fitted(kind)
    stored, trust = library.dumps(model), {}
    if library is skops.io:
        trust = {"trusted": skops.io.get_untrusted_types(data=stored)}
        ours = {name.rpartition(".")[2] for name in trust["trusted"] if "skpacbayes" in name}
        assert ours <= {"ThresholdClassifier", "Certificate", "Recall", "Precision"}
    loaded = library.loads(stored, **trust)
    np.testing.assert_array_equal(loaded.predict(X), model.predict(X))
    record = json.loads(json.dumps(clone(loaded).fit(X, Y).certificate_.to_dict()))
    assert verify_certificate(loaded, X, Y, certificate=Certificate.from_dict(record))


@each_kind
def test_verification_notices_a_moved_threshold_or_target(kind):
    model = pickle.loads(pickle.dumps(fitted(kind)))
    vars(model)["threshold_"] += 1e-9
    with pytest.raises(ValueError, match="weights have changed"):
        verify_certificate(model, X, Y)
    vars(model)["threshold_"] = fitted(kind).threshold_
    model.target += -0.03 if kind == "abstention" else 0.03
    with pytest.raises(ValueError, match="the threshold does not guarantee the target"):
        verify_certificate(model, X, Y)


def test_the_selector_runs_its_steps_but_cannot_rank_targets():
    pipeline = make_pipeline(PCA(), build("recall"))
    assert verify_certificate(PACBayesModelSelector(pipeline).fit(X, Y), X, Y)
    with pytest.raises(ValueError, match="Search inside it"):
        PACBayesModelSelector(build("recall"), {"target": [0.8, 0.9]}).fit(X, Y)
    with pytest.raises(ValueError, match="use refit=False"):
        PACBayesModelSelector(build("recall"), refit=True).fit(X, Y)
    assert pipeline.fit(X, Y)[-1].certificate_.breaches == ("no_earlier_fit",)


class Centred(FirstColumn):
    def predict_proba(self, X):
        return expit(np.outer(X[:, 0] - X[:, 0].mean(), [-1, 1]))


class Gaps(FirstColumn):
    def predict_proba(self, X):
        return np.where(X[:, :1] > 2, np.nan, [0.5, 0.5])


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"target": 90}, "target of ThresholdClassifier must be a number strictly between"),
        ({"risk": "error"}, "A threshold serves one risk"),
        ({"risk": "balanced", "abstain": -1}, "A threshold serves one risk"),
        ({"abstain": -1}, "A threshold serves one risk"),
        ({"risk": {"a": Recall(0), "b": Recall(1)}}, "A threshold serves one risk"),
        ({"risk": "brier"}, "risk must be"),
        ({"risk": Recall("1")}, "not among the classes"),
        ({"risk": "error", "abstain": 1}, "must not be one of the classes"),
        ({"risk": "error", "abstain": np.nan}, "a text or a finite number"),
        ({"estimator": LinearRegression()}, "must be a classifier"),
        ({"estimator": OutputCodeClassifier(SVC())}, "needs predict_proba or decision_function"),
        ({"estimator": Centred()}, "differently alone and in a batch"),
        ({"estimator": Gaps()}, "a finite score"),
        ({"estimator": FrozenEstimator(FirstColumn().fit(X, ["0", "1"]))}, "has the classes"),
        (
            {"estimator": FrozenEstimator(SVC(kernel="precomputed").fit(np.eye(2), [0, 1]))},
            "cannot take a precomputed kernel",
        ),
    ],
)
def test_bad_parameters_are_named(params, message):
    with pytest.raises(ValueError, match=message):
        build("recall").set_params(**params).fit(X, Y)


def test_a_frozen_model_must_be_trained():
    with pytest.raises(NotFittedError):
        build("recall", FrozenEstimator(SVC())).fit(X, Y)


@pytest.mark.parametrize("argument", ["groups", "subgroups"])
@pytest.mark.parametrize("kind", ["precision", "abstention"])
def test_only_a_recall_takes_groups(kind, argument):
    with pytest.raises(ValueError, match="only a Recall's threshold is proved"):
        build(kind).fit(X, Y, **{argument: np.arange(len(Y)) % 100})


SVM = PriorSVC(random_state=0)


@pytest.mark.parametrize(
    "inner",
    [
        SVM,
        HoldoutClassifier(LogisticRegression()),
        make_pipeline(PCA(), SVM),
        PACBayesModelSelector(SVM, {"C": [1, 10]}),
        GridSearchCV(SVM, {"C": [1, 10]}, cv=2),
    ],
    ids=lambda inner: type(inner).__name__,
)
def test_a_certified_estimator_inside_holds_no_rows_out_again(inner):
    model = pickle.loads(pickle.dumps(build("recall", inner).fit(X, Y)))
    final = unwrap(model.estimator_).final
    assert final.prior_mask_.tolist() == [True] * model.prior_mask_.sum()
    assert not hasattr(final, "certificate_")
    assert verify_certificate(model, X, Y)
    if isinstance(inner, HoldoutClassifier):
        assert model.threshold_ == build("recall", inner.estimator).fit(X, Y).threshold_


def excused(estimator):
    reason = "a repeated row is another draw, and a weight is not"
    return {
        "check_sample_weight_equivalence_on_dense_data": reason,
        "check_sample_weight_equivalence_on_sparse_data": reason,
    }


# The checks choose their own labels, and have few rows. So it abstains, for a very loose target.
@pytest.mark.filterwarnings("ignore:Many rows of X are exact copies")
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@parametrize_with_checks(
    [
        build(
            "abstention",
            LogisticRegression(),
            target=0.999,
            delta=0.9,
            abstain=-9,
            prior_fraction=0.3,
        )
    ],
    expected_failed_checks=excused,
)
def test_estimator_checks(estimator, check):
    check(estimator)
