"""A scaler in a plain pipeline is fitted again on the prior rows, so the bound rows cancel out."""

import pickle

import numpy as np
import pandas as pd
import pytest
from samples import ESTIMATORS, SOLVED, blobs, each, figures, make
from scipy import sparse
from scipy.stats import binom, norm
from sklearn.base import clone
from sklearn.decomposition import PCA
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import (
    FunctionTransformer,
    MaxAbsScaler,
    MinMaxScaler,
    Normalizer,
    RobustScaler,
    StandardScaler,
)

from skpacbayes import CertificateWarning, PACBayesModelSelector, verify_certificate
from skpacbayes._driver import _steps

SCALERS = {
    "standard": StandardScaler(),
    "uncentred": StandardScaler(with_mean=False),
    "unscaled": StandardScaler(with_std=False),
    "in_place": StandardScaler(copy=False),
    "robust": RobustScaler(),
    "robust_unit": RobustScaler(quantile_range=(10, 80), unit_variance=True, with_centering=False),
    "max_abs": MaxAbsScaler(),
    "min_max": MinMaxScaler((-1, 2)),
}
MASK = make("prior").fit(*blobs(120)).prior_mask_


def table(seed=0, n=120):
    """Two useful columns of other units, a rare flag, and one that the prior rows leave flat."""
    (X, y), rng = blobs(n, seed), np.random.default_rng(seed)
    quiet = np.where(np.resize(MASK, n), 2.0, rng.normal(size=n))
    return np.column_stack([X * [3, 0.2] + [5, -1], rng.random(n) < 0.1, quiet]), y


X, y = table()
FRESH = table(seed=1, n=50)[0]


def assert_equals_the_selectors(model, rows=X, fresh=FRESH):
    safe = PACBayesModelSelector(model, {}).fit(rows, y)
    plain = pickle.loads(pickle.dumps(clone(model).fit(rows.copy(), y)))
    assert plain[-1].certificate_.breaches == ()
    assert figures(plain[-1]) == pytest.approx(figures(safe), rel=1e-3)
    scores = [own.decision_function(fresh.copy()) for own in (plain, safe)]
    np.testing.assert_allclose(*scores, atol=1e-3 * np.abs(scores[1]).max())
    assert verify_certificate(plain, rows, y)


@each(SCALERS)
def test_each_scaler_gives_the_selectors_model(name):
    assert_equals_the_selectors(make_pipeline(SCALERS[name], make("prior", tol=1e-6)))


@each(ESTIMATORS)
def test_each_estimator_gives_the_selectors_model(name):
    exact = {"tol": 1e-6} if name in SOLVED else {}
    assert_equals_the_selectors(make_pipeline(StandardScaler(), make(name, **exact)))


def test_other_containers_and_layouts(tmp_path):
    def svm():
        return make("prior", tol=1e-6)

    frames = [pd.DataFrame(rows, columns=list("abcd")) for rows in (X, FRESH)]
    named = make_pipeline(StandardScaler(), svm()).set_output(transform="pandas")
    assert_equals_the_selectors(named, *frames)
    assert_equals_the_selectors(
        make_pipeline(MaxAbsScaler(), svm()), *map(sparse.csr_array, (X, FRESH))
    )
    assert_equals_the_selectors(make_pipeline(MinMaxScaler(), svm()), *map(np.float32, (X, FRESH)))
    blind = make_pipeline(FunctionTransformer(np.arcsinh), StandardScaler())
    assert_equals_the_selectors(make_pipeline(blind, "passthrough", svm(), memory=str(tmp_path)))


def test_the_selector_behind_a_scaler():
    model = make_pipeline(StandardScaler(), make("selector")).fit(X, y)
    grid = {"priorsvc__C": [1.0, 10.0]}
    safe = PACBayesModelSelector(make_pipeline(StandardScaler(), make("prior")), grid).fit(X, y)
    assert figures(model[-1]) == pytest.approx(figures(safe), rel=1e-3)
    assert verify_certificate(model, X, y)


def test_the_callers_pipeline_is_never_changed():
    scaler, svm = StandardScaler(), make("prior")
    model = make_pipeline(scaler, svm).fit(X, y)
    assert [step for _, step in model.steps] == [scaler, svm]
    np.testing.assert_allclose(scaler.mean_, X.mean(axis=0))
    assert svm.fit(X, y).certificate_ == make("prior").fit(X, y).certificate_


def prior_moves_with_the_bound_rows(scaler):
    model = make_pipeline(clone(scaler), make("compression", max_picks=0, tol=1e-8))
    other = np.where(MASK[:, None], X, 7 * table(seed=2)[0] - 3)
    scores = [model.fit(rows.copy(), y).decision_function(FRESH.copy()) for rows in (X, other)]
    return not np.allclose(*scores, atol=1e-5)


@each(SCALERS)
def test_replacing_the_bound_rows_leaves_the_prior_alone(name):
    assert not prior_moves_with_the_bound_rows(SCALERS[name])


@each(["standard", "robust", "min_max"])
def test_leaving_a_column_in_the_first_fits_units_is_caught(name, monkeypatch):
    monkeypatch.setattr(_steps, "second_scaler", lambda first, prior: clone(first).fit(prior))
    assert prior_moves_with_the_bound_rows(SCALERS[name])


def test_bounds_hold_over_redraws(pytestconfig, table_row):
    """The classes are unit Gaussians, so a linear model's risk has a closed form."""
    draws, failures, unit = pytestconfig.getoption("draws") or 60, 0, np.geomspace(0.1, 10, 20)
    shift = np.eye(20)[0]
    for seed in range(draws):
        rng = np.random.default_rng(seed)
        labels = rng.integers(2, size=60)
        rows = (rng.normal(size=(60, 20)) + np.outer(2 * labels - 1, shift)) * unit
        final = make("holdout", estimator=LogisticRegression(), delta=0.1, random_state=seed)
        model = make_pipeline(MinMaxScaler(), final).fit(rows, labels)
        b, *ends = model.decision_function(np.vstack([np.zeros(20), np.diag(unit)]))
        w = np.array(ends) - b
        risk = norm.cdf((np.array([-b, b]) - w @ shift) / np.linalg.norm(w)).mean()
        failures += final.certificate_.risk_bound < risk
    table_row("Share of false bounds behind a scaler; δ = 0.1", {"": f"{failures / draws:.4f}"})
    assert failures <= binom.isf(1e-3, draws, 0.1)


@pytest.mark.parametrize(("dtype", "outlier"), [(np.float64, 1e20), (np.float32, 1e8)])
@each(["standard", "min_max"])
def test_an_outlier_that_swamps_the_prior_rows_is_a_breach(name, dtype, outlier):
    rows = X.astype(dtype)
    rows[np.flatnonzero(~MASK)[0], 1] = -outlier
    model = make_pipeline(clone(SCALERS[name]), make("prior")).fit(rows, y)
    with pytest.warns(CertificateWarning, match="digits in column 1"):
        assert model[-1].certificate_.risk_bound == 1


@pytest.mark.parametrize("copy", [True, False])
@pytest.mark.parametrize(("dtype", "tiny"), [(np.float32, 1e-12), (np.float64, 1e-30)])
def test_a_spike_that_flattens_a_column_is_a_breach(dtype, tiny, copy):
    rows = np.column_stack([X[:, :2], tiny * (1 + X[:, 0] ** 2)]).astype(dtype)
    rows[np.flatnonzero(~MASK)[0], 2] = 1
    scaler = StandardScaler(copy=copy)
    model = make_pipeline(FunctionTransformer(np.negative), scaler, make("prior")).fit(rows, y)
    with pytest.warns(CertificateWarning, match="digits in column 2"):
        assert model[-1].certificate_.risk_bound == 1


@pytest.mark.parametrize("dtype", [np.float32, np.float64, int])
@each(["standard", "unscaled", "robust", "min_max"])
def test_the_prior_rows_value_in_a_flat_column_comes_out_as_exactly_zero(name, dtype):
    rng = np.random.default_rng(0)
    flags = np.where(MASK[:, None], 0, rng.integers(-3, 9, size=(120, 40)))
    rows = np.column_stack([10 * X[:, :2], flags]).astype(dtype)
    scaler = MinMaxScaler() if name == "min_max" else clone(SCALERS[name])
    model = make_pipeline(scaler, make("prior")).fit(rows, y)
    assert model[-1].certificate_.breaches == ()
    assert not model[-1]._scaler_.transform(scaler.transform(rows[MASK]))[:, 2:].any()


def test_so_does_a_value_that_is_the_prior_rows_mean():
    levels = np.random.default_rng(0).integers(9, size=(120, 40))
    levels[MASK] = np.resize([0, 1, 2], MASK.sum())[:, None]
    rows = np.column_stack([X[:, :2], levels])
    model = make_pipeline(StandardScaler(), make("prior")).fit(rows, y)
    assert rows[MASK, 2].mean() == 1
    assert not model[-1]._scaler_.transform(model[0].transform(np.ones((1, 42))))[:, 2:].any()


class OwnScaler(StandardScaler):
    pass


def trained():
    return FrozenEstimator(LogisticRegression().fit(*table(seed=3)))


UNCOVERED = {
    "clip": lambda: [MinMaxScaler(clip=True), make("prior")],
    "subclass": lambda: [OwnScaler(), make("prior")],
    "not_last": lambda: [StandardScaler(), Normalizer(), make("prior")],
    "not_alone": lambda: [PCA(), StandardScaler(), make("prior")],
    "two_scalers": lambda: [MinMaxScaler(), StandardScaler(), make("prior")],
    "outer_pipeline": lambda: [PCA(), make_pipeline(StandardScaler(), make("prior"))],
    "prior_model": lambda: [StandardScaler(), make("prior", prior_model=trained())],
    "ensemble": lambda: [StandardScaler(), OneVsRestClassifier(make("prior"))],
}


@each(UNCOVERED)
def test_anything_else_is_a_breach(name):
    final = make_pipeline(*UNCOVERED[name]()).fit(X, y)[-1]
    final = final[-1] if name == "outer_pipeline" else getattr(final, "estimators_", [final])[0]
    assert final.certificate_.breaches == ("no_earlier_fit",)
