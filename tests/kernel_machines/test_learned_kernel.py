"""kernel="learned" and kernel="exponential" on the estimators, and the hold-out of the SVM."""

import pickle

import numpy as np
import pytest
import skops.io
from samples import KERNEL, each, make, parabola
from scipy import sparse
from scipy.spatial.distance import cdist
from scipy.stats import beta

from skpacbayes import Certificate, PACBayesModelSelector, verify_certificate
from skpacbayes._kernel_machines import _method


def raw(n, seed):
    """Hide the parabola among six columns of noise, all in units of their own."""
    X, y = parabola(n, seed)
    noise = np.random.default_rng(seed + 1).normal(size=(n, 6))
    return np.column_stack([X, noise]) * 10.0 ** np.arange(-3, 5) + 1e3, y


X, y = raw(400, 0)
NEW = raw(1000, 5)


@each(KERNEL)
def test_raw_numbers_need_no_pipeline(name):
    model = make(name, kernel="learned").fit(X, y)
    assert model.score(*NEW) > 0.8 > make(name).fit(X, y).score(*NEW)
    assert set(np.argsort(model.feature_importances_)[-2:]) == {0, 1}
    assert model.feature_importances_.sum() == pytest.approx(1)
    stored = skops.io.loads(skops.io.dumps(model), trusted=[Certificate, type(model)])
    for copy in (pickle.loads(pickle.dumps(model)), stored):
        assert verify_certificate(copy, X, y)
        np.testing.assert_array_equal(copy.decision_function(X), model.decision_function(X))


@each(["prior", "compression"])
def test_a_changed_map_is_noticed(name):
    model = make(name, kernel="learned").fit(X, y)
    model._feature_map_["metric"] = model._feature_map_["metric"] * (1 + 1e-9)
    with pytest.raises(ValueError, match="weights have changed"):
        verify_certificate(model, X, y)


@each(["origin", "prior", "probit", "compression"])
def test_a_search_learns_the_map_once_and_from_the_prior_rows(name, monkeypatch):
    honest, seen = _method.learn_feature_map, []
    monkeypatch.setattr(
        _method, "learn_feature_map", lambda A, *rest: seen.append(A) or honest(A, *rest)
    )
    grid = {"kernel": ["learned", "rbf"], "C": [1.0, 10.0], "sigma_factor": [0.5, 1.0]}
    search = PACBayesModelSelector(make(name), grid).fit(X, y)
    np.testing.assert_array_equal(seen, [X[search.prior_mask_]])
    assert name == "origin" or search.best_params_["kernel"] == "learned"
    assert verify_certificate(search, X, y)


def test_a_refit_learns_the_map_from_all_the_rows():
    search = PACBayesModelSelector(make("prior", kernel="learned"), {"C": [10.0]}, refit=True)
    assert search.fit(X, y).score(*NEW) > search.certified_estimator_.score(*NEW) - 0.01
    importances = (
        m.feature_importances_ for m in (search.best_estimator_, search.certified_estimator_)
    )
    assert not np.array_equal(*importances)


@each(["prior", "compression"])
def test_sparse_rows_stay_sparse(name):
    rows = sparse.random_array((200, 5000), density=0.002, rng=0, format="lil")
    rows[:, 7] = y[:200, None]
    model = make(name, kernel="learned").fit(rows.tocsr(), y[:200])
    assert sparse.issparse(model.support_vectors_)
    assert model.feature_importances_.argmax() == 7
    assert verify_certificate(model, rows.tocsr(), y[:200])


@each(KERNEL)
def test_the_exponential_kernel_is_its_formula(name):
    A, labels = parabola(100)
    model = make(name, kernel="exponential", sigma=1.5).fit(A, labels)
    gram = np.exp(-cdist(A, model.support_vectors_) / 1.5)
    assert model.decision_function(A) == pytest.approx(
        gram @ model.dual_coef_[0] + model.intercept_
    )
    assert verify_certificate(model, A, labels)


def test_no_picks_is_the_hold_out_of_the_same_svm():
    A, labels = parabola(300)
    model = make("compression", max_picks=0, tol=1e-8).fit(A, labels)
    mask = model.prior_mask_
    svm = make("origin", sigma=model.sigma_, fit_intercept=True, tol=1e-8).fit(
        A[mask], labels[mask]
    )
    assert model.decision_function(A) == pytest.approx(svm.decision_function(A), abs=1e-4)
    k = np.sum(svm.predict(A[~mask]) != labels[~mask])
    assert model.certificate_.risk_bound == pytest.approx(beta.isf(0.05, k + 1, 150 - k))
    assert (model.certificate_.method, len(model.picks_)) == ("binomial_tail", 0)
    groups = np.arange(300) // 3
    assert model.fit(A, labels, groups=groups).certificate_.method == "gaffke"
    assert verify_certificate(model, A, labels, groups=groups)
