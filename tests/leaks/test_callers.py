"""Habits that void a certificate must be told, and right use must stay quiet."""

import copy
import pickle
from functools import cache, wraps

import joblib
import numpy as np
import pandas as pd
import pytest
from samples import ESTIMATORS, blobs, certified, each, figures, make
from sklearn import config_context
from sklearn.base import BaseEstimator, TransformerMixin, clone
from sklearn.compose import ColumnTransformer, make_column_selector, make_column_transformer
from sklearn.decomposition import PCA
from sklearn.ensemble import AdaBoostClassifier, StackingClassifier
from sklearn.feature_extraction.text import CountVectorizer, HashingVectorizer
from sklearn.feature_selection import RFE, SelectFromModel, SelectKBest
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import (
    GridSearchCV,
    GroupKFold,
    TimeSeriesSplit,
    cross_val_score,
    cross_validate,
)
from sklearn.pipeline import FeatureUnion, Pipeline, make_pipeline, make_union
from sklearn.preprocessing import (
    FunctionTransformer,
    Normalizer,
    PolynomialFeatures,
    StandardScaler,
    scale,
)
from sklearn.random_projection import GaussianRandomProjection
from sklearn.utils import estimator_html_repr

from skpacbayes import (
    Certificate,
    CertificateWarning,
    HoldoutClassifier,
    PACBayesModelSelector,
    PriorSVC,
    verify_certificate,
)
from skpacbayes.risks import Cost, Recall

X, y = blobs(120)
NEW = blobs(120, seed=1)
GRID = {"C": [1.0, 10.0]}


def svm(**params):
    return make("prior", **params)


def holder(model):
    while not hasattr(model, "certificate_"):
        model = model[-1] if isinstance(model, Pipeline) else model.best_estimator_
    return model


def assert_told(model, *codes, X=X, y=y):
    certificate = holder(model).certificate_
    assert certificate.breaches == codes
    assert not certificate.informative
    assert len(model.predict(X)) == len(y)
    with pytest.warns(CertificateWarning, match="not a guarantee"):
        assert str(certificate).startswith("This is not a guarantee")
    with pytest.warns(CertificateWarning):
        assert set(figures(holder(model))) == {1}
    with pytest.raises(ValueError, match="not a guarantee"):
        verify_certificate(model, X, y)


def assert_quiet(model, X=X, y=y):
    certificate = holder(model).certificate_
    assert certificate.breaches == ()
    assert str(certificate).startswith("With probability")
    assert verify_certificate(model, X, y)


def test_features_selected_on_noise_are_told_and_the_fix_gives_a_true_bound():
    rng = np.random.default_rng(0)
    noise, coin = rng.normal(size=(200, 3000)), rng.integers(2, size=200)
    model = make_pipeline(SelectKBest(k=100), svm()).fit(noise, coin)
    assert_told(model, "no_earlier_fit", X=noise, y=coin)
    with pytest.warns(CertificateWarning, match=r"SelectKBest.*from skpacbayes.pipeline import"):
        assert model[-1].certificate_.terms["risk_bound"]["bound"] < 0.4
    assert PACBayesModelSelector(model, {}).fit(noise, coin).certificate_.risk_bound > 0.5


@each([*ESTIMATORS, "selector"])
def test_every_estimator_sees_a_step_that_learns(name):
    assert_told(make_pipeline(PCA(), make(name)).fit(X, y), "no_earlier_fit")


class Stateless(TransformerMixin, BaseEstimator):
    def __init__(self, factor=2.0):
        self.factor = factor
        self.table = {"a": np.arange(3)}

    def fit(self, X, y=None):
        """Learn nothing."""
        return self

    def transform(self, X):
        return self.factor * X


class Bare(TransformerMixin):
    def __init__(self, factor=2.0):
        self.factor = factor

    def fit(self, X, y=None):
        return self

    transform = Stateless.transform


class BareLearner(Bare):
    def fit(self, X, y=None):
        self.mean = X.mean()
        return self


class Unmarked(Stateless):
    def fit(self, X, y=None):
        self.table["a"] = X.mean(axis=0)
        return self


class HoldsAScaler(TransformerMixin, BaseEstimator):
    def __init__(self):
        self.scaler = StandardScaler()

    def fit(self, X, y=None):
        self.scaler.fit(X)
        return self

    def transform(self, X):
        return self.scaler.transform(X)


class FitsItsParameter(HoldsAScaler):
    def __init__(self, scaler):
        self.scaler = scaler


class InItsClass(Stateless):
    def fit(self, X, y=None):
        InItsClass.mean = X.mean()
        return self


class InFitTransform(Stateless):
    def fit_transform(self, X, y=None):
        self.factor = X.std()
        return self.transform(X)


class GetsTheLabels(Stateless):
    def fit_transform(self, X, y=None):
        return self.transform(X, y)

    def transform(self, X, y=None):
        return X if y is None else X + y[:, None]


class AtItsFirstCall(Stateless):
    def transform(self, X):
        if not hasattr(self, "mean"):
            self.mean = X.mean()
        return X - self.mean


def also_learning(method):
    @wraps(method)
    def fit(self, X, y=None):
        self.factor = X.std()
        return method(self, X, y)

    return fit


class Decorated(Stateless):
    fit = also_learning(Stateless.fit)


class OwnFitTransform(Stateless):
    def fit_transform(self, X, y=None, **params):
        return self.fit(X, y, **params).transform(X)


class OnlyTransforms(Stateless):
    def fit_transform(self, X, y=None):
        return self.transform(X)


def subclass(kind):
    return type(kind.__name__, (kind,), {"__module__": __name__})


def frozen():
    return FrozenEstimator(StandardScaler().fit(NEW[0]))


LEARNING = {
    "nested": lambda: make_pipeline(Normalizer(), make_pipeline(PCA())),
    "union": lambda: make_union(Normalizer(), PCA()),
    "columns": lambda: make_column_transformer((Normalizer(), [0]), (PCA(), [1])),
    "remainder": lambda: make_column_transformer(("drop", [0]), remainder=StandardScaler()),
    "picked_columns": lambda: make_column_transformer(("passthrough", lambda A: A.std(0) > 1.5)),
    "imputer": SimpleImputer,
    "bare": BareLearner,
    "unmarked": Unmarked,
    "holds_a_scaler": HoldsAScaler,
    "fits_its_parameter": lambda: FitsItsParameter(StandardScaler()),
    "in_its_class": InItsClass,
    "in_fit_transform": InFitTransform,
    "gets_the_labels": GetsTheLabels,
    "at_its_first_call": AtItsFirstCall,
    "decorated": Decorated,
    "sub_function": subclass(FunctionTransformer),
    "sub_frozen": lambda: subclass(FrozenEstimator)(frozen().estimator),
    "sub_pipeline": lambda: subclass(Pipeline)([("a", Normalizer())]),
    "sub_union": lambda: subclass(FeatureUnion)([("a", Normalizer())]),
    "sub_columns": lambda: subclass(ColumnTransformer)([("a", Normalizer(), [0, 1])]),
}
BLIND = {
    "passthrough": lambda: "passthrough",
    "function": lambda: FunctionTransformer(np.tanh),
    "polynomial": PolynomialFeatures,
    "projection": lambda: GaussianRandomProjection(2),
    "constant": lambda: SimpleImputer(strategy="constant"),
    "frozen": frozen,
    "own": Stateless,
    "bare": Bare,
    "own_fit_transform": OwnFitTransform,
    "only_transforms": OnlyTransforms,
    "nested": lambda: make_pipeline(Stateless(), frozen()),
    "union": lambda: make_union(Normalizer(), frozen(), Stateless()),
    "columns": lambda: make_column_transformer((Stateless(), [0]), remainder="passthrough"),
}


# scikit-learn 1.7 warns of any pipeline with a step that is no BaseEstimator.
bare_steps = pytest.mark.filterwarnings("ignore:.*__sklearn_tags__:DeprecationWarning")


@bare_steps
@pytest.mark.parametrize("step", LEARNING)
def test_a_step_that_learns_is_told(step):
    assert_told(make_pipeline(LEARNING[step](), svm()).fit(X, y), "no_earlier_fit")


@bare_steps
@pytest.mark.parametrize("step", BLIND)
def test_a_step_that_learns_nothing_is_quiet_anywhere(step):
    model = Pipeline([("step", BLIND[step]()), ("svm", svm())])
    assert_quiet(model.fit(X, y))
    assert_quiet(PACBayesModelSelector(model, {}).fit(X, y))


def test_blind_steps_on_frames_and_texts_are_quiet():
    texts = [f"{'good' if label else 'poor'} item{i}" for i, label in enumerate(y)]
    frame = pd.DataFrame({"a": X[:, 0], "text": texts})
    columns = make_column_transformer(
        (Stateless(), make_column_selector(dtype_include="number")),
        (CountVectorizer(vocabulary=["good", "poor"]), "text"),
    )
    assert_quiet(make_pipeline(columns, svm()).fit(frame, y), frame)
    words = FunctionTransformer(lambda rows: [text.split() * (len(text) % 3 + 1) for text in rows])
    hashing = HashingVectorizer(analyzer=list, n_features=2**12)
    assert_quiet(make_pipeline(words, hashing, svm(kernel="linear")).fit(texts, y), texts)


def test_pipelines_are_seen_however_they_are_run(tmp_path):
    assert_told(make_pipeline(PCA(), make_pipeline(svm())).fit(X, y), "no_earlier_fit")
    for _ in range(2):  # the second fit comes from the cache
        assert_told(make_pipeline(PCA(), svm(), memory=str(tmp_path)).fit(X, y), "no_earlier_fit")
        assert_quiet(make_pipeline(Normalizer(), svm(), memory=str(tmp_path)).fit(X, y))

    class WithFitPredict(PriorSVC):
        def fit_predict(self, X, y):
            return self.fit(X, y).predict(X)

    model = make_pipeline(PCA(), WithFitPredict(solver="dual"))
    model.fit_predict(X, y)
    assert_told(model, "no_earlier_fit")


@pytest.mark.parametrize("cached", [False, True])
def test_inside_a_step_only_the_steps_before_it_count(cached, tmp_path):
    for first, breaches in ((Normalizer(), ()), (PCA(), ("no_earlier_fit",))):
        steps = first, SelectFromModel(svm(kernel="linear")), PCA(), LogisticRegression()
        model = make_pipeline(*steps, memory=str(tmp_path) if cached else None).fit(X, y)
        assert model[1].estimator_.certificate_.breaches == breaches


def test_a_step_that_mixes_rows_is_told():
    assert_told(make_pipeline(FunctionTransformer(scale), svm()).fit(X, y), "row_by_row")


def test_resampling_in_a_plain_pipeline_is_told():
    imblearn = pytest.importorskip("imblearn")
    rows, labels = blobs(300, shares=(0.9, 0.1))
    for sampler in (imblearn.over_sampling.SMOTE(), imblearn.under_sampling.RandomUnderSampler()):
        model = imblearn.pipeline.make_pipeline(sampler, svm()).fit(rows, labels)
        assert_told(model, "iid_rows", X=rows, y=labels)


def optuna_search(model, **params):
    optuna = pytest.importorskip("optuna")
    integration = pytest.importorskip("optuna_integration")
    space = {"C": optuna.distributions.FloatDistribution(1, 10)}
    return integration.OptunaSearchCV(model, space, cv=2, random_state=0, **params)


class Adaptive(GridSearchCV):
    """A subclass may invent candidates from the rows."""


SEARCHES = {
    "optuna": lambda: optuna_search(svm(), n_trials=2),
    "subclass": lambda: Adaptive(svm(), GRID, cv=2),
    "delta": lambda: GridSearchCV(svm(), {"delta": [0.01, 0.5]}, cv=2),
    "deltas": lambda: GridSearchCV(Pipeline([("c", svm())]), {"c": [svm(), svm(delta=0.5)]}, cv=2),
    "pipeline": lambda: Adaptive(make_pipeline(Stateless(), svm()), {"priorsvc__C": [1, 2]}),
    "selector": lambda: Adaptive(make("selector"), {"estimator__sigma": [1, 2]}, cv=2),
}


@pytest.mark.filterwarnings("ignore:.*([Oo]ptuna|experimental)")
@pytest.mark.parametrize("kind", SEARCHES)
def test_a_search_that_cannot_be_paid_for_is_told_until_the_rows_are_new(kind):
    search = SEARCHES[kind]().fit(X, y)
    assert_told(search, "no_outer_search")
    winner = pickle.loads(pickle.dumps(search.best_estimator_))
    assert_told(clone(winner).fit(X, y), "no_outer_search")
    assert_told(winner.fit(X, y), "no_outer_search")
    assert_quiet(clone(winner).fit(*NEW), *NEW)
    assert_quiet(winner.fit(*NEW), *NEW)
    assert_told(winner.fit(X, y), "no_outer_search")


def test_searched_settings_are_told_wherever_they_go():
    search = Adaptive(make_pipeline(PCA(), svm()), {"priorsvc__C": [1, 2]}, cv=2)
    winner = search.fit(X, y).best_estimator_
    assert_told(search, "no_earlier_fit", "no_outer_search")
    assert_told(PACBayesModelSelector(winner, {}).fit(X, y), "no_outer_search")
    assert_told(HoldoutClassifier(winner).fit(X, y), "no_outer_search")
    assert_quiet(PACBayesModelSelector(winner, {}).fit(*NEW), *NEW)


def test_refitting_the_selectors_winner_voids_the_selector():
    search = make("selector").fit(X, y)
    assert_quiet(search)
    assert_quiet(search.best_estimator_.fit(*NEW), *NEW)
    assert search.certificate_.breaches == ("same_model",)
    with pytest.warns(CertificateWarning, match="refit"):
        found = search.results_["risk_bound"], search.best_score_, search.cv_results_
    assert (set(found[0]), found[1], set(found[2]["mean_test_score"])) == ({1}, 0, {0})
    assert_quiet(search.fit(X, y))


def test_groups_or_time_that_only_the_search_knows_of_are_told():
    groups = np.arange(len(y)) // 4
    search = GridSearchCV(svm(), GRID, cv=GroupKFold(2))
    assert_told(search.fit(X, y, groups=groups), "iid_rows")
    assert_told(GridSearchCV(svm(), GRID, cv=TimeSeriesSplit(2)).fit(X, y), "iid_rows")
    with config_context(enable_metadata_routing=True):
        certificate = search.fit(X, y, groups=groups).best_estimator_.certificate_
    assert (certificate.breaches, certificate.unit, certificate.n_priors) == ((), "groups", 2)


def test_meta_estimators_that_shape_the_input_are_told():
    rfe = RFE(svm(kernel="linear"), n_features_to_select=1).fit(X, y)
    assert rfe.estimator_.certificate_.breaches == ("no_earlier_fit",)
    boosted = AdaBoostClassifier(make("origin", C=100.0), n_estimators=2).fit(X, y)
    assert boosted.estimators_[-1].certificate_.breaches == ("row_by_row",)
    stack = StackingClassifier([("svm", svm())], make_pipeline(svm()), cv=2).fit(X, y)
    assert stack.final_estimator_[-1].certificate_.breaches == ("no_earlier_fit",)
    assert stack.estimators_[0].certificate_.breaches == ()


def test_a_users_wrapper_around_the_selector_is_no_search():
    class Wrapper(BaseEstimator):
        def __init__(self, param_grid):
            self.param_grid = param_grid

        def fit(self, X, y):
            return PACBayesModelSelector(svm(), self.param_grid).fit(X, y)

    assert_quiet(Wrapper(GRID).fit(X, y))


def test_anything_inside_a_holdout_is_quiet():
    inner = GridSearchCV(make_pipeline(PCA(), svm()), {"priorsvc__C": [1, 2]}, cv=2)
    assert_quiet(HoldoutClassifier(inner).fit(X, y))
    assert_quiet(PACBayesModelSelector(make_pipeline(PCA(), HoldoutClassifier(inner))).fit(X, y))


@pytest.mark.parametrize("n_jobs", [None, 2])
def test_whoever_reads_no_bound_hears_nothing(n_jobs):
    with joblib.parallel_config("threading"):
        for model in (make_pipeline(PCA(), svm()), GridSearchCV(svm(), GRID, cv=2)):
            assert cross_val_score(model, X, y, cv=2, n_jobs=n_jobs).min() > 0.8
        folds = cross_validate(make("selector"), X, y, cv=2, n_jobs=n_jobs, return_estimator=True)
    assert not any(search.certificate_.breaches for search in folds["estimator"])


@cache
def void():
    return make_pipeline(PCA(), make("selector")).fit(X, y)


READERS = {
    **{
        name: lambda c, name=name: getattr(c, name)
        for name in ("risk_bound", "gibbs_bound", "class_bounds", "claims", "terms")
    },
    "to_dict": Certificate.to_dict,
    "to_html": Certificate.to_html,
    "notebook": Certificate._repr_html_,
    "print": str,
    "format": "{}".format,
    "table": lambda c: void()[-1].results_,
    "winner": lambda c: certified(void()[-1]).certificate_.risk_bound,
}


@pytest.mark.parametrize("reader", READERS)
def test_nobody_reads_a_void_bound_without_a_warning(reader):
    certificate = void()[-1].certificate_
    for twin in (certificate, copy.copy(certificate), pickle.loads(pickle.dumps(certificate))):
        with pytest.warns(CertificateWarning, match="earlier step, PCA, was fitted"):
            READERS[reader](twin)


def test_every_bound_of_a_void_certificate_is_trivial_in_its_own_units():
    risks = {"cost": Cost({(0, 1): 5, (1, 0): 1}), "found": Recall(1)}
    model = make_pipeline(PCA(), svm(risk=risks)).fit(X, y, priorsvc__subgroups=X[:, 1] > 0)
    with pytest.warns(CertificateWarning):
        record = model[-1].certificate_.to_dict()
    assert (record["risk_bound"], record["gibbs_bound"], record["class_bounds"]) == (5, 5, [1, 1])
    for claim, trivial in zip(record["claims"], (5, 0), strict=True):
        assert {own["bound"] for own in (claim, *claim["subgroups"])} == {trivial}
    assert record["terms"]["risk_bound"]["bound"] < 0.5
    with pytest.warns(CertificateWarning):  # nor does a stored figure come back
        assert Certificate.from_dict(record | {"risk_bound": 0.1}).risk_bound == 5


def test_a_void_certificate_travels_quietly_and_stays_void():
    model = void()
    certificate = model[-1].certificate_
    for twin in (copy.deepcopy(model), pickle.loads(pickle.dumps(model))):
        assert twin[-1].certificate_ == certificate
        assert hash(twin[-1].certificate_) == hash(certificate)
        assert_told(twin, "no_earlier_fit")
    assert "risk_bound" not in repr(certificate)
    assert "risk_bound" not in estimator_html_repr(model[-1].best_estimator_)
    with pytest.warns(CertificateWarning):
        record, page = certificate.to_dict(), certificate.to_html()
    assert Certificate.from_dict(record).breaches == ("no_earlier_fit",)
    assert "This is not a guarantee" in page
