"""A prior's mean from a model that was trained on other data."""

import pickle

import numpy as np
import oracle
import pandas as pd
import pytest
from samples import blobs, each, make, parabola
from scipy import sparse
from scipy.stats import binom
from sklearn.base import clone
from sklearn.ensemble import RandomForestClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, LinearSVC

from skpacbayes import (
    CertificateWarning,
    PACBayesModelSelector,
    ThresholdClassifier,
    certify,
    verify_certificate,
)
from skpacbayes.risks import Recall

TAKERS = ["origin", "prior", "eta", "probit"]
THREE = (0.4, 0.3, 0.3)
SOURCES = {
    "ours": (make("prior"), THREE),
    "learnt_kernel": (make("compression", kernel="learned"), THREE),
    "linear_kernel": (make("origin", kernel="linear"), THREE),
    "refitted_search": (make("selector").set_params(refit=True), THREE),
    "logistic": (LogisticRegression(), THREE),
    "no_intercept": (LinearSVC(fit_intercept=False), (0.5, 0.5)),
    "ridge": (RidgeClassifier(), (0.5, 0.5)),
    "rbf_svc": (SVC(gamma=0.3), (0.5, 0.5)),
    "linear_svc": (SVC(kernel="linear"), (0.5, 0.5)),
}
X, y = blobs(100)


def trained(model, shares=(0.5, 0.5)):
    return FrozenEstimator(clone(model).fit(*blobs(300, seed=1, shares=shares)))


@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
@each(SOURCES)
def test_the_prior_is_the_model_and_every_row_counts(name, layout):
    source, (A, labels) = trained(*SOURCES[name]), blobs(100, shares=SOURCES[name][1])
    # So small a step leaves the model's own scores.
    model = make("prior", prior_model=source, eta=1, posterior_C=1e-9).fit(layout(A), labels)
    assert model.decision_function(A) == pytest.approx(source.decision_function(A), abs=1e-5)
    certificate = model.certificate_
    assert (certificate.n_bound_rows, certificate.n_prior_rows) == (100, 0)
    assert "unseen_rows" in certificate.assumptions
    assert certificate.breaches == ()
    assert verify_certificate(pickle.loads(pickle.dumps(model)), layout(A), labels)


@pytest.mark.parametrize("source", [make("origin", C=10), SVC(C=10, gamma=0.5)])
@each(TAKERS)
def test_a_good_model_tightens_the_bound(name, source):
    A, labels = parabola(150)
    source = FrozenEstimator(clone(source).fit(*parabola(1500, seed=1)))
    model = make(name, prior_model=source).fit(A, labels)
    assert model.certificate_.gibbs_bound < make(name).fit(A, labels).certificate_.gibbs_bound
    assert verify_certificate(model, A, labels)


@each(TAKERS)
def test_the_terms_match_an_independent_computation(name):
    source = make("origin", fit_intercept=True).fit(*blobs(200, seed=1, shares=THREE))
    A, labels = blobs(120, shares=THREE, radius=1.5)
    settings = {"posterior_C": 1.0} if name in ("prior", "eta") else {}
    model = make(name, prior_model=source, **settings).fit(A + 0.5, labels)
    terms = model.certificate_.terms["gibbs_bound"]
    mu, eta, tau = terms["mu"], terms["eta"], terms["tau"]
    norms = np.sqrt(oracle.inner(model, model) * oracle.inner(source, source))
    along = mu * oracle.inner(model, source) / norms
    kl = (np.log(tau**2) + tau**-2 - 1 + (along - eta) ** 2 / tau**2 + mu**2 - along**2) / 2
    assert terms["kl"] == pytest.approx(kl, rel=1e-4, abs=1e-3)
    q = oracle.gibbs_losses(model, A + 0.5, labels).mean()
    assert terms["empirical_loss"] == pytest.approx(q, abs=1e-6)


@each(TAKERS)
def test_no_row_moves_the_prior(name):
    def prior_of(A, labels):
        model = make(name, prior_model=source).fit(A, labels)
        return model._ladder_, model._prior_ | {"eta": 0}, model._kernel_, model.sigma_

    source = trained(SVC(gamma=0.3))
    np.testing.assert_equal(prior_of(X, y), prior_of(3 * X + 1, np.sort(y)))


def false_bounds(leak, draws=16, delta=0.1):
    """Count bounds below one half, where the labels are coin flips."""
    failures = 0
    for seed in range(draws):
        rng = np.random.default_rng(seed)
        A, labels = rng.normal(size=(2, 80, 150)), rng.integers(2, size=(2, 80))
        source = RidgeClassifier().fit(A[int(not leak)], labels[int(not leak)])
        model = make("prior", prior_model=source, delta=delta).fit(A[0], labels[0])
        failures += min(model.certificate_.risk_bound, model.certificate_.gibbs_bound) < 0.5
    return failures > binom.isf(1e-3, draws, delta)


def test_bounds_cover_the_risk_unless_the_model_has_seen_the_rows():
    assert not false_bounds(leak=False)
    assert false_bounds(leak=True)


@pytest.mark.parametrize("source", [make("origin"), SVC(gamma=0.3)])
@pytest.mark.parametrize("search", [False, True])
def test_a_model_that_shows_these_rows_is_told(source, search):
    A, labels = blobs(200, radius=1)
    model = make("prior", prior_model=FrozenEstimator(clone(source).fit(A, labels)))
    model = (PACBayesModelSelector(model) if search else model).fit(A, labels)
    assert model.certificate_.breaches == ("unseen_rows",)
    with pytest.warns(CertificateWarning):
        assert model.certificate_.risk_bound == 1


def test_rows_that_an_ancestor_has_seen_are_told():
    (A, labels), other = blobs(200, radius=1), blobs(200, radius=1, seed=1)
    old = FrozenEstimator(make("origin").fit(A, labels))
    child = make("prior", prior_model=old)
    adapted = FrozenEstimator(clone(child).fit(*other))
    cut = ThresholdClassifier(old, Recall(1), 0.8).fit(*other)

    def breaches(rows, labels):
        models = make("prior", prior_model=adapted), ThresholdClassifier(child, Recall(1), 0.8)
        found = [m.set_params(random_state=0).fit(rows, labels).certificate_ for m in models]
        return {c.breaches for c in (*found, *(certify(m, rows, labels) for m in (adapted, cut)))}

    assert breaches(A, labels) == {("unseen_rows",)}
    assert breaches(*blobs(200, radius=1, seed=2)) == {()}


@each(TAKERS)
def test_a_search_over_the_posterior_is_free_and_refits(name):
    search = PACBayesModelSelector(make(name, prior_model=trained(LogisticRegression()))).fit(X, y)
    assert (search.certificate_.n_priors, search.certificate_.n_bound_rows) == (1, 100)
    assert verify_certificate(search, X, y)
    assert search.set_params(refit=True).fit(X, y).score(X, y) > 0.9


def test_a_search_over_models_pays():
    models = [trained(LogisticRegression()), trained(SVC(gamma=1.0))]
    search = PACBayesModelSelector(make("prior"), {"prior_model": models}).fit(X, y)
    assert search.certificate_.n_priors == 2


def test_frozen_steps_may_stand_before_it():
    old = make_pipeline(StandardScaler(), LogisticRegression()).fit(*blobs(300, seed=1))
    model = make_pipeline(FrozenEstimator(old[:-1]), make("prior", prior_model=old[-1])).fit(X, y)
    assert verify_certificate(model, X, y)


def test_a_changed_prior_is_noticed():
    model = make("prior", prior_model=trained(SVC(gamma=0.3)), posterior_C=1.0).fit(X, y)
    model._prior_["vectors"] = model._prior_["vectors"] + 1
    with pytest.raises(ValueError, match="weights have changed"):
        verify_certificate(model, X, y)


def test_the_posterior_corrects_a_stale_model():
    source, (A, labels) = trained(LogisticRegression()), blobs(600, seed=2)
    moved = A + np.array([2.5, 0])
    model = make("prior", prior_model=source).fit(moved, labels)
    assert model.certificate_.gibbs_bound < 1 - source.score(moved, labels)


@pytest.mark.parametrize(
    ("source", "settings", "cause"),
    [
        (LogisticRegression(), {}, "not fitted.*FrozenEstimator"),
        (trained(make_pipeline(StandardScaler(), LinearSVC())), {}, "cannot be a Pipeline"),
        (trained(RandomForestClassifier(2)), {}, "must be a kernel estimator"),
        (trained(SVC()), {}, "a number for gamma"),
        (trained(SVC(kernel="linear"), THREE), {}, "two-class SVC"),
        (trained(LinearSVC(), THREE), {}, "has classes_"),
        (LinearSVC().fit(X[:, :1], y), {}, "has n_features_in_"),
        (LinearSVC(fit_intercept=False).fit(0 * X, y), {}, "are zero"),
        (trained(LinearSVC()), {"kernel": "poly"}, "leave kernel"),
        (trained(LinearSVC()), {"sigma": 2.0}, "leave kernel"),
    ],
)
def test_what_cannot_be_a_prior_is_refused(source, settings, cause):
    with pytest.raises(ValueError, match=cause):
        make("prior", prior_model=source, **settings).fit(X, y)


def test_columns_in_another_order_are_refused():
    source = LogisticRegression().fit(pd.DataFrame(X, columns=["a", "b"]), y)
    with pytest.raises(ValueError, match="has feature_names_in_"):
        make("prior", prior_model=source).fit(pd.DataFrame(X, columns=["b", "a"]), y)
