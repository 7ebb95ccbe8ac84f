"""`skpacbayes.pipeline` stands wherever scikit-learn's does, and certifies as the selector does."""

import pickle

import numpy as np
import pandas as pd
import pytest
from samples import ESTIMATORS, blobs, each, make
from sklearn import config_context, pipeline
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.exceptions import NotFittedError
from sklearn.feature_selection import SelectKBest
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.multiclass import OneVsRestClassifier
from sklearn.preprocessing import OneHotEncoder, StandardScaler, TargetEncoder
from sklearn.utils.estimator_checks import parametrize_with_checks

from skpacbayes import PACBayesModelSelector, PriorSVC, transfer_certificate, verify_certificate
from skpacbayes.pipeline import Pipeline, make_pipeline

X, y = blobs(160)
GROUPS, WEIGHTS = np.arange(160) // 2, 1.0 + np.arange(160) % 3


@each(ESTIMATORS)
def test_it_is_the_selector_with_one_candidate(name):
    model = make_pipeline(PCA(), StandardScaler(), make(name))
    safe = PACBayesModelSelector(pipeline.Pipeline(model.steps), {}).fit(X, y)
    model = pickle.loads(pickle.dumps(model.fit(X, y)))
    assert model.certificate_ == model[-1].certificate_ == safe.certificate_
    np.testing.assert_array_equal(model.decision_function(X), safe.decision_function(X))
    assert verify_certificate(model, X, y)


@pytest.mark.parametrize(
    "final",
    [make("prior"), make("selector"), GridSearchCV(make("prior"), {"C": [1, 10]}, cv=2)],
    ids=["estimator", "selector", "grid"],
)
def test_features_selected_on_noise_certify_nothing(final):
    rng = np.random.default_rng(0)
    noise, coin = rng.normal(size=(200, 3000)), rng.integers(2, size=200)
    model = make_pipeline(SelectKBest(k=100), clone(final)).fit(noise, coin)
    assert model.certificate_.breaches == ()
    assert 0.5 < model.certificate_.risk_bound < 1
    assert verify_certificate(model, noise, coin)


def test_steps_are_fitted_on_the_prior_rows_and_can_be_sliced():
    scaler, svm = StandardScaler(), make("prior")
    model = make_pipeline(scaler, PCA(1), svm)
    with pytest.raises(NotFittedError):
        _ = model.certificate_
    model.fit(X, y)
    np.testing.assert_allclose(model[0].mean_, X[svm.prior_mask_].mean(axis=0))
    np.testing.assert_array_equal(svm.predict(model[:-1].transform(X)), model.predict(X))
    assert isinstance(model[1:], Pipeline)
    assert list(model[:-1].get_feature_names_out()) == ["pca0"]


def test_fitting_a_shared_step_or_a_slice_leaves_a_certified_pipeline_as_it_was():
    shared = PCA(1)
    model = make_pipeline(shared, make("prior")).fit(X, y)
    make_pipeline(model[0], make("prior", random_state=1)).fit(X, y)
    model[:-1].fit(-X).fit_transform(X[::2])
    assert not hasattr(shared, "mean_")
    assert verify_certificate(model, X, y)
    make_pipeline(PCA(2), model[-1]).fit(X, y)
    assert model.certificate_.breaches == ("same_model",)


@pytest.mark.parametrize("kind", [GridSearchCV, PACBayesModelSelector])
def test_the_winner_of_a_search_behind_steps_keeps_its_payment(kind):
    searched = make_pipeline(PCA(), kind(make("eta"), {"C": [1, 2, 3]})).fit(X, y)
    again = make_pipeline(PCA(), clone(searched[-1].best_estimator_)).fit(X, y)
    assert searched.certificate_.n_priors == again.certificate_.n_priors == 3


def test_a_pipeline_inside_the_last_step_is_refused():
    inner = make_pipeline(StandardScaler(), make("prior"))
    for last in (inner, GridSearchCV(inner, {})):
        with pytest.raises(ValueError, match="List all the steps in one pipeline"):
            make_pipeline(PCA(), last).fit(X, y)


def test_frames_columns_and_set_output():
    frame = pd.DataFrame({"a": X[:, 0], "b": X[:, 1], "kind": np.array(list("uv"))[y]})
    encoder = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    columns = make_column_transformer((encoder, ["kind"]), remainder=StandardScaler())
    model = make_pipeline(columns, make("prior")).set_output(transform="pandas").fit(frame, y)
    assert list(model[-1].feature_names_in_) == list(model[:-1].get_feature_names_out())
    assert model.score(frame, y) == 1
    assert verify_certificate(model, frame, y)


def test_it_runs_in_scikit_learns_tools_and_in_the_selector():
    model, grid = make_pipeline(PCA(), make("prior")), {"pca__n_components": [1, 2]}
    assert cross_val_score(model, X, y, cv=2, scoring="roc_auc").min() > 0.95
    for search in (GridSearchCV(model, grid, cv=2), PACBayesModelSelector(model, grid)):
        certificate = search.fit(X, y).best_estimator_.certificate_
        assert (certificate.breaches, certificate.n_priors) == ((), 2)
        assert verify_certificate(search, X, y)


def test_parameters_reach_their_steps_by_name_or_by_routing():
    model = make_pipeline(StandardScaler(), make("prior"))
    params = {"standardscaler__sample_weight": WEIGHTS, "priorsvc__sample_weight": WEIGHTS}
    named, mask = model.fit(X, y, groups=GROUPS, **params).certificate_, model[-1].prior_mask_
    np.testing.assert_allclose(model[0].mean_, np.average(X[mask], 0, WEIGHTS[mask]))
    assert named.unit == "groups"
    assert named != model.fit(X, y, groups=GROUPS).certificate_
    with config_context(enable_metadata_routing=True):
        for _, step in model.steps:
            step.set_fit_request(sample_weight=True)
        assert model.fit(X, y, groups=GROUPS, sample_weight=WEIGHTS).certificate_ == named
    with pytest.raises(TypeError, match="unexpected arguments"):
        model.fit(X, y, colour=1)


@pytest.mark.parametrize("given", [{}, {"groups": GROUPS, "sample_weight": WEIGHTS}])
@each(["prior", "compression", "holdout"])
def test_a_step_that_cross_fits_gives_the_prior_its_crossed_rows(name, given):
    """Each shop has one row, so without cross-fitting its code is that row's label."""
    shops = np.random.default_rng(0).choice(10**6, 160, replace=False)
    frame = pd.DataFrame({"a": X[:, 0], "shop": [f"shop {number}" for number in shops]})
    encoder = TargetEncoder(smooth=0.1)
    columns = make_column_transformer((encoder, ["shop"]), remainder="passthrough")
    final = make(name, **{"max_picks": 0} if name == "compression" else {})
    model = make_pipeline(columns, StandardScaler(), final).fit(frame, y, **given)
    bound = ~final.prior_mask_
    assert model.score(frame[bound], y[bound]) > 0.9
    assert verify_certificate(model, frame, y, groups=given.get("groups"))


def test_samplers_are_kept_and_skipped():
    sampling = pytest.importorskip("imblearn.under_sampling")
    rows, rare = blobs(600, shares=(0.92, 0.08), radius=0.7)
    model = make_pipeline(sampling.RandomUnderSampler(random_state=0), PCA(), make("prior"))
    assert clone(model.fit(rows, rare)).fit(rows, rare).certificate_ == model.certificate_
    assert model.predict(rows)[rare == 1].mean() > 0.6
    assert model[:-1].transform(rows).shape == rows.shape
    assert verify_certificate(model, rows, rare)


def test_with_another_last_step_it_is_scikit_learns():
    steps = PCA(1), LogisticRegression()
    ours, theirs = (m(*clone(steps)).fit(X, y) for m in (make_pipeline, pipeline.make_pipeline))
    np.testing.assert_array_equal(ours.predict_proba(X), theirs.predict_proba(X))
    assert not hasattr(ours, "certificate_")
    hidden = make_pipeline(PCA(), OneVsRestClassifier(make("prior"))).fit(X, y)
    assert hidden[-1].estimators_[0].certificate_.breaches == ("no_earlier_fit",)


def test_a_failed_fit_leaves_no_certificate_behind():
    model = make_pipeline(PCA(), make("prior")).fit(X, y)
    with pytest.raises(ValueError, match="NaN"):
        model.fit(X * np.nan, y)
    assert not hasattr(model[-1], "certificate_")


@parametrize_with_checks(
    [make_pipeline(StandardScaler(), PriorSVC(solver="dual", random_state=0))],
    expected_failed_checks=lambda model: dict.fromkeys(
        ["check_dont_overwrite_parameters", "check_estimators_overwrite_params"],
        "scikit-learn's own pipeline fits its steps in place too",
    ),
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_transform_input_is_refused_only_where_it_would_act():
    steps = [("scale", StandardScaler()), ("svm", make("prior"))]
    assert not Pipeline(steps).fit(X, y).certificate_.breaches
    model = Pipeline(steps, transform_input=["X_val"])
    assert not model.fit(X, y).certificate_.breaches
    with pytest.raises(ValueError, match="transform_input cannot"):
        model.fit(X, y, svm__X_val=X)


def test_it_vouches_only_for_the_steps_that_its_model_was_certified_behind():
    fitted = make_pipeline(StandardScaler(), make("holdout")).fit(X, y)
    assert not fitted[:].certificate_.breaches
    other = Pipeline([("other", StandardScaler().fit(X + 5)), fitted.steps[-1]])
    assert other.certificate_.breaches == ("same_model",)
    for model in (fitted[-1], make("holdout").fit(X, y)):
        frozen = make_pipeline(StandardScaler(), FrozenEstimator(model)).fit(X + 5, y)
        assert not hasattr(frozen, "certificate_")
        theirs = pipeline.Pipeline(frozen.steps)
        with pytest.raises(ValueError, match="has a certificate_"):
            transfer_certificate(theirs, theirs.predict, X)
        with pytest.raises(ValueError, match="frozen"):
            verify_certificate(theirs, X + 5, y)


def test_a_target_encoder_is_refused_before_a_search():
    codes = np.random.default_rng(0).integers(40, size=(len(y), 1))
    model = make_pipeline(TargetEncoder(), PACBayesModelSelector(make("prior"), {"C": [1, 10]}))
    with pytest.raises(ValueError, match="Search over the pipeline"):
        model.fit(codes, y)
