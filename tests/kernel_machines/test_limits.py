"""Inputs at the edge of what fits: quick refusals, memory, and the choice of a solver."""

import tracemalloc

import joblib
import numpy as np
import pytest
from samples import ALL, assert_same_search, blobs, each, make
from scipy import sparse
from sklearn.datasets import load_diabetes
from sklearn.dummy import DummyClassifier
from sklearn.pipeline import Pipeline

from skpacbayes import PACBayesModelSelector, verify_certificate
from skpacbayes._kernel_machines._kernels import _weights


@each(ALL)
def test_a_regression_target_is_refused(name):
    X, y = load_diabetes(return_X_y=True)
    for target in (y, y.astype(int), np.arange(len(y))):
        with pytest.raises(ValueError, match="looks like a regression target"):
            make(name).fit(X, target)
    with pytest.raises(ValueError, match="continuous"):
        make(name).fit(X, y / 7)


def test_many_true_classes_are_not_refused():
    X, y = blobs(600)[0], np.arange(600) % 150
    for labels in (y, np.where(y == 70, 0, y), (7 * y).astype(str), 7 * (y % 50)):
        make("holdout", estimator=DummyClassifier()).fit(X, labels)


def hashed(width, n=260, n_classes=26):
    rng, y = np.random.default_rng(0), np.arange(n) % n_classes
    words = rng.integers(width, size=(n_classes, 10))[y[:, None], rng.integers(10, size=(n, 4))]
    columns = np.hstack([words, rng.integers(width, size=(n, 4))]).ravel()
    return sparse.csr_array((np.full(8 * n, 0.35), (np.arange(8 * n) // 8, columns)), (n, width)), y


def peak(model, X, y):
    tracemalloc.start()
    try:
        model.fit(X, y)
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_a_fit_copies_the_prior_rows_once():
    X = np.random.default_rng(0).normal(size=(1000, 2000))
    model, y = make("prior", kernel="linear"), X[:, 0] > 0
    # Half of X each for the prior and the bound rows, and under one X to work in.
    assert peak(model.fit(X, y), X, y) < 2 * X.nbytes


def test_a_linear_search_over_hashed_features_takes_little_more_memory_than_one_fit():
    X, y = hashed(2**17)
    model = make("prior", kernel="linear").fit(X, y)  # compiles, outside the measurement
    search = PACBayesModelSelector(model)
    assert peak(search, X, y) < min(1.5 * peak(model, X, y), 3 * model.coef_.nbytes)
    assert verify_certificate(search, X, y)


@each(["origin", "prior", "eta", "probit", "parzen", "compression"])
def test_weights_that_are_kept_sparse_give_the_same_model(name, monkeypatch):
    X, y = hashed(2**8, 90, 3)
    plain = make(name, kernel="linear").fit(X, y)
    monkeypatch.setattr(_weights, "_WIDE", 0)
    model = make(name, kernel="linear").fit(X, y)
    assert type(model.coef_) is np.ndarray
    # Rounding can choose between two lengths of one direction, which are the same classifier.
    np.testing.assert_allclose(*(m.coef_ / abs(m.coef_).max() for m in (model, plain)), atol=1e-9)
    assert model.certificate_.risk_bound == pytest.approx(plain.certificate_.risk_bound)
    assert verify_certificate(model, X, y)


@pytest.mark.filterwarnings("ignore:.*fork")
@each(["prior", "holdout"])
def test_a_search_runs_on_joblibs_multiprocessing_backend(name):
    X, y = blobs(80)
    grid = {"sigma_factor": [1, 2]} if name == "prior" else {"estimator__C": [1, 2]}
    with joblib.parallel_config("multiprocessing"):
        search = PACBayesModelSelector(make(name), grid, n_jobs=2).fit(X, y)
    assert_same_search(search, PACBayesModelSelector(make(name), grid).fit(X, y))


def test_estimators_with_different_splits_cannot_be_searched_together():
    models = [make("prior", prior_fraction=share) for share in (0.2, 0.8)]
    for search in (
        PACBayesModelSelector(models, {}),
        PACBayesModelSelector(Pipeline([("last", models[0])]), {"last": models}),
    ):
        with pytest.raises(ValueError, match="same prior_fraction"):
            search.fit(*blobs())
