"""The selector's refit, lists of estimators and certify_all, and passing a certificate on."""

import pickle
from math import exp, log

import numpy as np
import pytest
from samples import ESTIMATORS, SOLVED, blobs, certified, each, make, parabola
from scipy.stats import beta, binom
from sklearn.base import clone
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from skpacbayes import (
    Certificate,
    CertificateWarning,
    PACBayesModelSelector,
    transfer_certificate,
    verify_certificate,
)
from skpacbayes._certifiers import _held_out

X, y = parabola(200)
UNLABELLED = parabola(2000, seed=1)[0]
CS = {"C": [1.0, 10.0]}


@pytest.mark.parametrize("steps", [[], [StandardScaler()]], ids=["bare", "piped"])
@each(SOLVED)
def test_refit_is_the_svm_of_all_the_rows_at_the_winners_settings(name, steps):
    A, labels = blobs(150, shares=(0.4, 0.3, 0.3))
    model = make_pipeline(*steps, make(name, tol=1e-8, fit_intercept=True))
    grid = {f"{model.steps[-1][0]}__C": [1.0, 10.0]}
    search = PACBayesModelSelector(model, grid, refit=True).fit(A, labels)
    final, features = search.best_estimator_[-1], A
    if steps:
        features = StandardScaler().fit_transform(A)
    settings = {"C": final.C, "sigma": np.sqrt(features.var(axis=0).sum()), "tol": 1e-8}
    svm = make("origin", fit_intercept=True, **settings).fit(features, labels)
    assert search.decision_function(A) == pytest.approx(svm.decision_function(features), abs=1e-3)


def test_refit_trains_a_wrapped_model_on_all_the_rows():
    search = PACBayesModelSelector(make("holdout"), {"estimator__C": [1.0, 10.0]}, refit=True)
    direct = SVC(C=search.fit(X, y).best_params_["estimator__C"]).fit(X, y)
    np.testing.assert_array_equal(search.decision_function(X), direct.decision_function(X))


@each(ESTIMATORS)
def test_a_refitted_model_has_no_certificate_and_the_certified_one_is_kept(name):
    plain = PACBayesModelSelector(make(name), {}).fit(X, y)
    search = pickle.loads(pickle.dumps(clone(plain).set_params(refit=True).fit(X, y)))
    with pytest.raises(AttributeError, match=r"certified_estimator_.*transfer_certificate"):
        _ = search.certificate_
    assert not hasattr(search.best_estimator_, "certificate_")
    assert not hasattr(search, "predict_gibbs")
    assert plain.certified_estimator_ is plain.best_estimator_
    assert search.certified_estimator_.certificate_ == plain.certificate_
    assert search.score(X, y) > 0.75
    assert verify_certificate(search.certified_estimator_, X, y)
    for refitted in (search, search.best_estimator_):
        with pytest.raises(ValueError, match="refitted model has none"):
            verify_certificate(refitted, X, y)


def test_a_transferred_bound_adds_the_tail_of_the_disagreements():
    model = make_pipeline(StandardScaler(), make("prior", delta=0.03))
    search = PACBayesModelSelector(model, {}, refit=True).fit(X, y)
    first = search.certified_estimator_[-1].certificate_
    k = np.sum(search.predict(UNLABELLED) != search.certified_estimator_.predict(UNLABELLED))
    passed = transfer_certificate(search, search, UNLABELLED, delta=0.02)
    assert k > 0
    assert passed.risk_bound == pytest.approx(first.risk_bound + beta.isf(0.02, k + 1, 2000 - k))
    assert (passed.delta, passed.claims["error"].bound) == (0.05, passed.risk_bound)
    assert (passed.gibbs_bound, passed.class_bounds, passed.breaches) == (None, None, ())
    assert Certificate.from_dict(passed.to_dict()) == passed
    assert str(passed).startswith("With probability at least 95%")
    assert (
        transfer_certificate(search.certified_estimator_, search.predict, UNLABELLED, delta=0.02)
        == passed
    )


def test_a_transfer_on_the_training_rows_is_no_guarantee():
    search = PACBayesModelSelector(make("prior"), CS, refit=True).fit(X, y)
    passed = transfer_certificate(search, search, X)
    assert passed.breaches == ("unseen_rows",)
    with pytest.warns(CertificateWarning):
        _ = passed.risk_bound


def test_a_transfer_refuses_what_it_cannot_prove():
    balanced, by_group = make("prior", risk="balanced").fit(X, y), make("prior")
    for model in (balanced, by_group.fit(X, y, groups=np.arange(200) // 2)):
        with pytest.raises(ValueError, match="error rate over rows"):
            transfer_certificate(model, model, UNLABELLED)
    with pytest.raises(ValueError, match="has a certificate_"):
        transfer_certificate(SVC().fit(X, y), balanced, UNLABELLED)


def false_transfers(draws=60, delta=0.1):
    """The certified model is nearly perfect, and the other errs on exactly a fifth more."""
    centre = np.array([[-9.0], [9.0]])
    labels = np.arange(4000) % 2
    rows = centre[labels] + np.random.default_rng(0).normal(size=(4000, 1))
    exact = make("holdout", estimator=LogisticRegression(), delta=1e-3).fit(rows, labels)

    def other(A):
        return (A[:, 0] > 0) ^ (A[:, 0] * 1000 % 1 < 0.2)

    fresh = (np.random.default_rng(seed + 1).normal(9, size=(100, 1)) for seed in range(draws))
    failures = sum(
        transfer_certificate(exact, other, A, delta=delta).risk_bound < 0.2 for A in fresh
    )
    return failures > binom.isf(1e-3, draws, delta)


def test_transferred_bounds_cover_the_risk(monkeypatch):
    assert not false_transfers()
    monkeypatch.setattr(_held_out, "binomial_tail_bound", lambda k, n, delta: k / n)
    assert false_transfers()


def rivals():
    return [
        make_pipeline(StandardScaler(), make("holdout", estimator=LogisticRegression())),
        make("holdout", estimator=HistGradientBoostingClassifier(max_iter=5)),
        make("compression"),
    ]


def test_each_estimator_of_a_list_gets_one_bound_at_its_share_of_delta():
    search = PACBayesModelSelector(rivals()).fit(X, y)
    results = search.results_
    assert len(results["params"]) == 1 + 1 + 35
    assert search.certificate_.n_priors == 3
    for row, model in zip(np.flatnonzero(results["status"] == "ok"), rivals(), strict=True):
        certified(model).set_params(delta=0.05 / 3)
        alone = PACBayesModelSelector(model).fit(X, y).certificate_
        assert results["risk_bound"][row] == pytest.approx(alone.risk_bound)
    assert search.best_params_["estimator"] is search.estimator[2]
    assert search.certificate_.risk_bound == results["risk_bound"].min()
    assert verify_certificate(search, X, y)
    assert clone(search).fit(X, y).certificate_ == search.certificate_


def test_families_weigh_alike_whatever_their_grids():
    grids = [{"sigma_factor": [0.5, 1.0, 2.0]}, {"estimator__C": [1e-4, 1e-3]}]
    search = PACBayesModelSelector([make("eta"), make("holdout")], grids).fit(X, y)
    assert search.certificate_.n_priors == 4
    assert exp(-search.certificate_.terms["risk_bound"]["search_cost"]) == pytest.approx(1 / 6)


@each(["compression", "holdout", "learned"])
def test_certify_all_bounds_every_candidate_and_pays(name, monkeypatch):
    monkeypatch.setattr("skpacbayes._kernel_machines._path.is_behind", lambda *figures: True)
    grid = {"estimator__C" if name == "holdout" else "C": [0.1, 1.0, 100.0, 1000.0]}
    search = PACBayesModelSelector(make(name), grid, certify_all=True).fit(*blobs(80, radius=1))
    assert set(search.results_["status"]) == {"ok"}
    assert search.certificate_.terms["risk_bound"]["search_cost"] == pytest.approx(log(4))


@pytest.mark.parametrize(
    ("estimators", "grid", "cause"),
    [
        ([], "auto", "empty"),
        ([make("prior"), make("holdout", delta=0.1)], "auto", "same delta"),
        ([make("prior"), make("holdout", risk="balanced")], "auto", "same risk"),
        ([make("prior"), make("holdout", prior_fraction=0.8)], "auto", "same prior_fraction"),
        ([make("prior"), make("eta")], [CS], "one for each"),
        ([make("prior", kernel="precomputed"), make("holdout")], "auto", "cannot mix precomputed"),
        (make("prior"), {"kernel": ["precomputed", "rbf"]}, "cannot mix precomputed"),
        ([make("prior"), SVC()], "auto", "HoldoutClassifier certifies any other"),
    ],
)
def test_a_list_that_disagrees_is_refused(estimators, grid, cause):
    with pytest.raises(ValueError, match=cause):
        PACBayesModelSelector(estimators, grid).fit(X, y)


def test_the_default_ranks_by_risk_bound_and_breaks_ties_by_the_gibbs_bound():
    noise = np.arange(8) % 2
    search = PACBayesModelSelector(make("origin"), {"sigma": [1.0, 0.01, 0.1]}).fit(X[:8], noise)
    assert search.criterion == "risk_bound"
    assert set(search.results_["risk_bound"]) == {1.0}
    assert search.best_index_ == search.results_["gibbs_bound"].argmin() != 0


@each(["origin", "learned", "eta"])
def test_the_tables_estimators_start_at_c_1_for_normalised_kernels(name):
    def grid(kernel):
        return make(name, kernel=kernel).default_grid()

    assert min(grid("rbf")["C"]) == min(grid("learned")["C"]) == 1
    assert min(grid("linear")["C"]) == min(grid("poly")["C"]) == 0.01


def test_a_stated_prior_fraction_overrides_the_defaults_of_the_others():
    learnt = make("compression", kernel="learned")
    for others, rows in (([], 120), ([make("holdout", prior_fraction=0.3)], 60)):
        assert PACBayesModelSelector([learnt, *others], {}).fit(X, y).prior_mask_.sum() == rows
