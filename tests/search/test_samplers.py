"""A sampler in the selector resamples the prior rows, and no others."""

import pickle

import numpy as np
import pandas as pd
import pytest
from samples import ESTIMATORS, blobs, certified, each, make
from scipy import sparse
from sklearn import pipeline
from sklearn.preprocessing import MaxAbsScaler, StandardScaler
from sklearn.svm import SVC

from skpacbayes import HoldoutClassifier, PACBayesModelSelector, verify_certificate

imblearn = pytest.importorskip("imblearn")
make_pipeline = imblearn.pipeline.make_pipeline

SHARES = (0.85, 0.15)
X, y = blobs(240, shares=SHARES, radius=1.2)
TEST = blobs(3000, seed=1, shares=SHARES, radius=1.2)


def smote():
    return imblearn.over_sampling.SMOTE(k_neighbors=2, random_state=0)


def under(share="auto"):
    return imblearn.under_sampling.RandomUnderSampler(sampling_strategy=share, random_state=0)


def search(*steps, name="prior", several=False, **options):
    model = make_pipeline(*steps, make(name, prior_fraction=0.5))
    key = {"holdout": "estimator__C", "parzen": "sigma_factor"}.get(name, "C")
    grid = {f"{model.steps[-1][0]}__{key}": [1.0, 2.0]} if several else {}
    return PACBayesModelSelector(model, grid, **options)


def assert_sound(model, rows=X, form=np.asarray, **groups):
    model = pickle.loads(pickle.dumps(model))
    certificate, unit = model.certificate_, 4 if groups else 1
    assert len(model.prior_mask_) == len(y)
    assert certificate.n_bound_rows == certificate.n_prior_rows == len(y) // 2 // unit
    assert 1 - model.score(form(TEST[0]), TEST[1]) < certificate.risk_bound
    assert verify_certificate(model, rows, y, **groups)


@pytest.mark.parametrize("several", [False, True])
@each(ESTIMATORS)
def test_every_estimator_takes_a_sampler(name, several):
    model = search(StandardScaler(), smote(), name=name, several=several).fit(X, y)
    assert_sound(model)
    rare = TEST[0][TEST[1] == 1]
    assert np.mean(model.predict(rare) != 1) < min(model.certificate_.class_bounds[1], 0.4)
    certificate = model.certificate_
    model.set_params(refit=True).fit(X, y)
    assert np.mean(model.predict(rare) != 1) < 0.3
    assert model.certified_estimator_[-1].certificate_ == certificate
    assert verify_certificate(model.certified_estimator_, X, y)


def test_the_sampler_sees_the_prior_rows_alone_and_the_model_trains_on_its_output():
    seen = []
    spy = imblearn.FunctionSampler(func=lambda A, b: seen.append(A) or (A, b))
    model = search(spy, smote(), StandardScaler(), name="holdout").fit(X, y)
    mask = model.prior_mask_
    np.testing.assert_array_equal(seen, [X[mask]])
    oracle = make_pipeline(smote(), StandardScaler(), SVC()).fit(X[mask], y[mask])
    np.testing.assert_allclose(model.decision_function(X), oracle.decision_function(X))
    errors = (oracle.predict(X[~mask]) != y[~mask]).sum()
    assert model.certificate_.terms["risk_bound"]["errors"] == errors


def test_no_bound_row_shapes_the_resampled_prior():
    one = search(StandardScaler(), smote()).fit(X, y)
    mask = one.prior_mask_
    rows = np.where(mask[:, None], X, TEST[0][:240]), np.where(mask, y, TEST[1][:240])
    other = search(StandardScaler(), smote()).fit(*rows, prior_mask=mask)
    np.testing.assert_array_equal(certified(one)._prior_["dual"], certified(other)._prior_["dual"])


def frame(rows):
    return pd.DataFrame(rows, columns=["a", "b"], index=np.arange(len(rows))[::-1])


@pytest.mark.parametrize("form", [frame, sparse.csr_matrix, np.ndarray.tolist])
@each(["prior", "holdout"])
def test_samplers_go_anywhere_among_the_steps_and_take_any_container(name, form):
    for steps in ([under()], [under(0.5), MaxAbsScaler(), smote()], [smote(), MaxAbsScaler()]):
        assert_sound(search(*steps, name=name).fit(form(X), y), form(X), form)


@each(["origin", "prior", "holdout"])
def test_a_sampler_leaves_the_groups_alone(name):
    groups = np.arange(len(y)) // 4
    model = search(smote(), name=name, several=True).fit(X, y, groups=groups)
    assert_sound(model, groups=groups)


def test_samplers_can_be_searched_and_stand_in_scikit_learns_pipeline():
    model = pipeline.Pipeline([("sampler", smote()), ("svm", make("prior"))])
    selector = PACBayesModelSelector(model, {"sampler": [smote(), under(), "passthrough"]})
    assert_sound(selector.fit(X, y))
    assert selector.certificate_.n_priors == 3


def test_a_sampler_inside_a_holdout_is_quiet():
    assert_sound(HoldoutClassifier(make_pipeline(smote(), SVC()), random_state=0).fit(X, y))


def test_what_cannot_be_resampled_is_refused():
    with pytest.raises(ValueError, match="cannot resample sample_weight"):
        search(smote()).fit(X, y, sample_weight=1.0 + y)
    model = make_pipeline(smote(), make("prior", kernel="precomputed"))
    with pytest.raises(ValueError, match="cannot resample a precomputed kernel"):
        PACBayesModelSelector(model, {}).fit(X @ X.T, y)


def test_a_nested_pipeline_may_hold_samplers_or_transformers_but_not_both():
    for steps in ((StandardScaler(), under()), (under(), StandardScaler())):
        for nested in (make_pipeline(*steps), pipeline.make_pipeline(make_pipeline(*steps))):
            model = PACBayesModelSelector(pipeline.make_pipeline(nested, make("prior")), {})
            with pytest.raises(ValueError, match="List the sampler and the transformers"):
                model.fit(X, y)
    nested, flat = (
        PACBayesModelSelector(pipeline.make_pipeline(*steps, make("prior")), {}).fit(X, y)
        for steps in ([make_pipeline(under(0.5), smote())], [under(0.5), smote()])
    )
    assert nested.certificate_ == flat.certificate_
