"""A certificate dies with its model, wherever it is read, and with nothing else."""

import copy
import json
import pickle

import numpy as np
import pandas as pd
import pytest
import skops.io
from samples import blobs, each, make
from sklearn import pipeline as plain
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeClassifier

from skpacbayes import (
    CertificateWarning,
    HoldoutClassifier,
    PACBayesModelSelector,
    PriorSVC,
    TabularClassifier,
    transfer_certificate,
    verify_certificate,
)
from skpacbayes.pipeline import Pipeline, make_pipeline

X, y = blobs(120)
OTHER = blobs(120, seed=1)


def svm():
    return make("prior")


def through_skops(model):
    stored = skops.io.dumps(model)
    return skops.io.loads(stored, trusted=skops.io.get_untrusted_types(data=stored))


COPIES = {
    "itself": lambda model: model,
    "pickle": lambda model: pickle.loads(pickle.dumps(model)),
    "deepcopy": copy.deepcopy,
    "skops": through_skops,
}
copies = pytest.mark.parametrize("copied", COPIES.values(), ids=COPIES)

MODELS = {
    "ours": lambda: make_pipeline(PCA(), svm()),
    "selector": lambda: PACBayesModelSelector(plain.make_pipeline(PCA(), svm()), {}),
    "plain": lambda: plain.make_pipeline(StandardScaler(), svm()),
    "frozen": lambda: plain.make_pipeline(FrozenEstimator(PCA().fit(OTHER[0])), svm()),
    "before_a_selector": lambda: make_pipeline(PCA(), make("selector")),
    "plain_before_a_selector": lambda: plain.make_pipeline(StandardScaler(), make("selector")),
}


def pipeline_of(model):
    return getattr(model, "best_estimator_", model)


def breaches(model):
    """Read the certificate wherever it is held."""
    last = pipeline_of(model)[-1]
    holders = model, last, pipeline_of(last)
    return {own.certificate_.breaches for own in holders if hasattr(own, "certificate_")}


def transferred(model):
    return transfer_certificate(model, model, blobs(200, seed=2)[0]).breaches


@copies
@each(MODELS)
def test_refitting_a_step_voids_the_certificate_for_good(name, copied):
    model = copied(MODELS[name]().fit(X, y))
    model.predict(OTHER[0])
    assert breaches(model) == {()}
    assert transferred(model) == ()
    step = pipeline_of(model)[0]
    getattr(step, "estimator", step).fit(X[y == 0])
    assert breaches(model) == breaches(copied(model)) == {("same_model",)}
    assert transferred(model) == ("same_model",)
    with pytest.raises(ValueError, match="refitted or replaced"):
        verify_certificate(model, X, y)


@pytest.mark.parametrize("step", ["passthrough", PCA(whiten=True).fit(X)])
@each(MODELS)
def test_replacing_a_step_voids_it(name, step):
    model = MODELS[name]().fit(X, y)
    loaded = COPIES["pickle"](model)
    for own in (model, loaded):
        pipeline_of(own).set_params(**{pipeline_of(own).steps[0][0]: step})
        assert transferred(own) == ("same_model",)
    assert breaches(model) == breaches(COPIES["pickle"](model)) == {("same_model",)}
    if hasattr(loaded, "certificate_"):  # a plain pipeline cannot tell its last step of a loading
        assert breaches(loaded) == {("same_model",)}


@copies
def test_a_last_step_that_is_fitted_apart_no_longer_speaks_for_a_plain_pipeline(copied):
    model = copied(MODELS["plain"]().fit(X, y))
    model[-1].fit(*OTHER)
    assert transferred(model[-1]) == ()
    assert transferred(copied(model)) == ("same_model",)
    assert transferred(model.fit(X, y)) == ()


def test_a_setting_that_changes_the_answers_voids_it():
    model = make_pipeline(PCA(), FunctionTransformer(np.tanh), svm()).fit(X, y)
    for change in ({"pca__whiten": True}, {"functiontransformer__func": np.sin}):
        assert breaches(copy.deepcopy(model).set_params(**change)) == {("same_model",)}


WRAPPED = {
    "linear": LogisticRegression(),
    "tree": DecisionTreeClassifier(),
    "forest": RandomForestClassifier(20),
    "boosted": HistGradientBoostingClassifier(max_iter=3),
    "neighbours": KNeighborsClassifier(algorithm="ball_tree"),
    "search": GridSearchCV(plain.make_pipeline(PCA(), GaussianNB()), {}, cv=2),
    "ours": svm(),
}


@pytest.mark.parametrize("copied", [COPIES["itself"], COPIES["pickle"]])
@each(WRAPPED)
def test_refitting_a_wrapped_model_voids_it(name, copied):
    model = copied(HoldoutClassifier(WRAPPED[name], random_state=0).fit(X, y))
    model.predict(OTHER[0])
    pickle.dumps(model)
    assert model.certificate_.breaches == ()
    model.estimator_.fit(*OTHER)
    with pytest.warns(CertificateWarning, match="refitted or replaced"):
        assert copied(model).certificate_.risk_bound == 1
    assert model.fit(X, y).certificate_.breaches == ()


def test_so_does_training_it_further_or_replacing_it():
    def holdout(model):
        return HoldoutClassifier(model, random_state=0).fit(X, y)

    bayes, forest, replaced = map(holdout, (GaussianNB(), WRAPPED["forest"], GaussianNB()))
    bayes.estimator_.partial_fit(*OTHER)
    forest.estimator_.set_params(n_jobs=2, verbose=1)
    assert forest.certificate_.breaches == ()
    forest.estimator_.estimators_[7].fit(*OTHER)
    replaced.estimator_ = GaussianNB().fit(X, y)
    trained = LogisticRegression().fit(*OTHER)
    frozen = make("threshold", estimator=FrozenEstimator(trained)).fit(X, y)
    assert frozen.certificate_.breaches == ()
    trained.fit(X, y)
    for model in (bayes, forest, replaced, frozen):
        assert model.certificate_.breaches == ("same_model",)


def test_ordinary_use_raises_no_alarm():
    words = np.array(["good fine", "poor bad", "fine so so"])[(y + (X[:, 1] > 1)) % 3]
    frame = pd.DataFrame({"a": X[:, 0], "kind": np.where(X[:, 1] > 0, "u", "v"), "text": words})
    columns = make_column_transformer(
        (OneHotEncoder(sparse_output=False), ["kind"]), (StandardScaler(), ["a"])
    )
    texts = make_column_transformer((TfidfVectorizer(), "text"), (StandardScaler(), ["a"]))
    for model in (make_pipeline(columns, svm()), make_pipeline(texts, svm()), TabularClassifier()):
        certificate = model.fit(frame, y).certificate_
        assert certificate.breaches == ()
        for copied in (COPIES["pickle"], copy.deepcopy, copy.copy):
            own = copied(model)
            own.predict(frame)
            own._repr_html_()
            clone(own)
            assert own.certificate_ == model.certificate_ == certificate
    named = make_pipeline(columns, svm()).fit(frame, y).set_output(transform="pandas")
    assert breaches(named) == {()}


def test_a_step_that_is_fitted_again_to_the_same_state_is_the_same():
    scaler = StandardScaler()
    first, second = (plain.make_pipeline(scaler, svm()).fit(X, y) for _ in range(2))
    assert breaches(first) == breaches(second) == {()}
    joined = plain.make_pipeline(*map(COPIES["pickle"], first))
    assert transferred(joined) == transferred(first[-1]) == ()


def test_a_last_step_can_be_stored_without_a_function_in_front():
    model = plain.make_pipeline(FunctionTransformer(lambda rows: 2 * rows), svm()).fit(X, y)
    assert COPIES["pickle"](model[-1]).certificate_ == model[-1].certificate_


@pytest.mark.parametrize("refitted", [0, -1])
@each(["ours", "selector"])
def test_a_file_carries_the_verdict(name, refitted):
    to_onnx = pytest.importorskip("skpacbayes.onnx", exc_type=ImportError).to_onnx
    model = MODELS[name]().fit(X, y)
    pipeline_of(model)[refitted].fit(*OTHER)
    with pytest.warns(CertificateWarning):
        (entry,) = to_onnx(model, X).metadata_props
    assert json.loads(entry.value)["breaches"] == ["same_model"]


@pytest.mark.parametrize(
    ("parent", "argument"), [(Pipeline, [("a", PriorSVC())]), (PACBayesModelSelector, PriorSVC())]
)
def test_a_subclass_that_answers_in_its_own_way_is_refused(parent, argument):
    class Contrary(parent):
        def predict(self, X):
            return 1 - super().predict(X)

    with pytest.raises(TypeError, match="Contrary writes predict"):
        Contrary(argument).fit(X, y)
