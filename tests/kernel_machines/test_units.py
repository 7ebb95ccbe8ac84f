"""A kernel model shows its weights in the units that it is given, whatever it does inside."""

import json
import pickle
from pathlib import Path

import numpy as np
import pytest
from samples import KERNEL, certified, each, make
from scipy import sparse
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MaxAbsScaler, MinMaxScaler, RobustScaler, StandardScaler

from skpacbayes import PACBayesModelSelector, verify_certificate

SCALERS = {
    "standard": StandardScaler,
    "uncentred": lambda: StandardScaler(with_mean=False),
    "unstretched": lambda: StandardScaler(with_std=False),
    "robust": RobustScaler,
    "max_abs": MaxAbsScaler,
    "min_max": lambda: MinMaxScaler((2, 5)),
    "pandas": lambda: StandardScaler().set_output(transform="pandas"),
}
SPARSE_SCALERS = [MaxAbsScaler(), StandardScaler(with_mean=False)]


def rows(n=150, seed=0, n_classes=2):
    """Draw skewed columns in several units, so that scalers of different rows disagree."""
    random = np.random.default_rng(seed)
    y = random.integers(n_classes, size=n)
    X = np.exp(random.normal(size=(n, 4)) / 2 + np.eye(4)[y])
    return X * [1, 30, 0.1, 5] + [0, -200, 0, 7], y


def dense(X):
    return X.toarray() if sparse.issparse(X) else np.asarray(X)


def check_units(model, X):
    final, Z = certified(model[-1]), model[0].transform(X)
    assert final._scaler_ is not None
    np.testing.assert_allclose(dense(final.support_vectors_), dense(Z)[final.support_], atol=1e-9)
    assert sparse.issparse(final.support_vectors_) == sparse.issparse(X)
    if final.kernel == "linear":
        scores = dense(Z) @ final.coef_.T + final.intercept_
        np.testing.assert_allclose(scores.squeeze(), model.decision_function(X), atol=1e-9)


@pytest.mark.parametrize("kernel", ["linear", "rbf", "poly"])
@each(SCALERS)
def test_behind_each_scaler(name, kernel):
    X, y = rows()
    model = make_pipeline(SCALERS[name](), make("prior", kernel=kernel)).fit(X, y)
    check_units(model, X)
    check_units(pickle.loads(pickle.dumps(model)), X)
    assert verify_certificate(model, X, y)


@each(KERNEL)
def test_each_estimator_with_several_classes(name):
    X, y = rows(n_classes=3)
    check_units(make_pipeline(RobustScaler(), make(name, kernel="linear")).fit(X, y), X)


@pytest.mark.parametrize("scaler", SPARSE_SCALERS)
def test_sparse_rows(scaler):
    X, y = rows()
    X = sparse.csr_array(np.where(X > 1, X, 0))
    check_units(make_pipeline(scaler, make("prior", kernel="linear")).fit(X, y), X)


@pytest.mark.parametrize("refit", [False, True])
def test_the_selector_behind_a_scaler(refit):
    X, y = rows()
    search = PACBayesModelSelector(make("prior", kernel="linear"), {"C": [1, 10]}, refit=refit)
    check_units(make_pipeline(MinMaxScaler(), search).fit(X, y), X)


def test_the_centring_of_a_polynomial_kernel_is_undone():
    X, y = rows()
    model = make("prior", kernel="poly").fit(X + 1000, y)
    assert model._feature_map_ is not None
    np.testing.assert_allclose(model.support_vectors_, X[model.support_] + 1000)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
def test_a_model_of_format_3_shows_them_too():
    folder = Path(__file__).parents[1] / "stored" / "v3"
    X = np.array(json.loads((folder / "record.json").read_text(encoding="utf-8"))["X"])
    check_units(pickle.loads((folder / "PriorSVC-scaled.pickle").read_bytes()), X)


def test_a_change_to_converted_weights_is_refused():
    X, y = rows()
    model = make_pipeline(MinMaxScaler(), make("prior", kernel="linear")).fit(X, y)
    with pytest.raises(AttributeError, match="coef_ cannot be set"):
        model[-1].coef_ = 2 * model[-1].coef_
    with pytest.raises(ValueError, match="read-only"):
        model[-1].coef_[0] = 0
    assert not hasattr(model[-1].set_params(kernel="rbf").fit(X, y), "coef_")


def check_as_prior(source, X, y):
    """With a step of almost no weight, the new model must score as its prior does."""
    Z = source[0].transform(X)
    model = make("prior", prior_model=FrozenEstimator(source[-1]), eta=1, posterior_C=1e-12)
    model.fit(Z, y)
    np.testing.assert_allclose(model.decision_function(Z), source.decision_function(X), atol=1e-7)
    assert verify_certificate(model, Z, y)
    return model, Z


@pytest.mark.parametrize("kernel", ["linear", "rbf", "poly", "learned", lambda A, B: A @ B.T])
@each(["standard", "max_abs", "min_max"])
def test_a_prior_model_means_what_its_scores_mean(name, kernel):
    source = make_pipeline(SCALERS[name](), make("prior", kernel=kernel)).fit(*rows(seed=1))
    model, Z = check_as_prior(source, *rows())
    if kernel == "linear":
        scores = Z @ model.coef_[0] + model.intercept_
        np.testing.assert_allclose(scores, model.decision_function(Z), atol=1e-9)
    if kernel != "learned":
        own = model.support_ < len(Z)
        np.testing.assert_allclose(model.support_vectors_[own], Z[model.support_[own]], atol=1e-9)


@pytest.mark.parametrize("kernel", ["linear", "rbf", "learned"])
def test_a_sparse_prior_model_of_several_classes(kernel):
    (A, a), (X, y) = rows(seed=1, n_classes=3), rows(n_classes=3)
    A, X = (sparse.csr_array(np.where(v > 1, v, 0)) for v in (A, X))
    source = make_pipeline(MaxAbsScaler(), make("prior", kernel=kernel)).fit(A, a)
    assert sparse.issparse(check_as_prior(source, X, y)[0].support_vectors_)
