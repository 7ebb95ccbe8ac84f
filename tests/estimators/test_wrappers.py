"""The hold-out and the selector around real models: frozen, grouped, or with fit parameters."""

import pickle

import numpy as np
import pandas as pd
import pytest
from samples import blobs, make
from sklearn import config_context
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.calibration import CalibratedClassifierCV
from sklearn.cluster import KMeans
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier, VotingClassifier
from sklearn.feature_extraction import FeatureHasher
from sklearn.feature_extraction.text import HashingVectorizer
from sklearn.feature_selection import RFECV
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier, GridSearchCV, GroupKFold
from sklearn.multiclass import OneVsRestClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler, scale
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from skpacbayes import (
    CertificateWarning,
    HoldoutClassifier,
    PACBayesModelSelector,
    certify,
    verify_certificate,
)

X, y = blobs(600, radius=0.7)
NEW = blobs(600, seed=1, radius=0.7)
GROUPS = np.arange(600) // 10
quiet_optuna = pytest.mark.filterwarnings("ignore:.*([Oo]ptuna|experimental)")


def holdout(model, **params):
    return HoldoutClassifier(model, random_state=0, **params)


def frozen_fit(model, *rows, **params):
    with pytest.warns(CertificateWarning, match="frozen, so it was trained elsewhere"):
        return model.fit(*rows, **params)


def forest(kind=RandomForestClassifier):
    return kind(20, random_state=0)


SHOWING = {
    "forest": forest,
    "extra_trees": lambda: forest(ExtraTreesClassifier),
    "svc": SVC,
    "pipeline": lambda: make_pipeline(StandardScaler(), SVC()),
    "search": lambda: GridSearchCV(SVC(), {"C": [1, 2]}, cv=2),
    "one_against_rest": lambda: OneVsRestClassifier(SVC()),
    "calibrated": lambda: CalibratedClassifierCV(SVC(), cv=2),
    "ours": lambda: make("prior"),
    "selector": lambda: PACBayesModelSelector(make_pipeline(PCA(), make("prior")), {}),
}


@pytest.mark.parametrize("kind", SHOWING)
def test_a_frozen_model_always_warns_and_is_told_on_its_own_rows(kind):
    model = holdout(FrozenEstimator(SHOWING[kind]().fit(X, y)))
    assert frozen_fit(model, X, y).certificate_.breaches == ("unseen_rows",)
    cause = (
        "given to its own fit" if kind in ("ours", "selector") else "trained on some of the rows"
    )
    with pytest.raises(ValueError, match=cause):
        verify_certificate(model, X, y)
    certificate = frozen_fit(model, *NEW).certificate_
    assert "unseen_rows" in certificate.assumptions
    assert not certificate.breaches
    assert verify_certificate(model, *NEW)


def test_a_frozen_forest_is_told_inside_other_models_and_among_more_rows():
    frozen = FrozenEstimator(forest().fit(X, y))
    for model in (
        holdout(FixedThresholdClassifier(frozen)),
        holdout(make_pipeline(FunctionTransformer(), frozen)),
        PACBayesModelSelector(holdout(frozen)),
    ):
        assert frozen_fit(model, X, y).certificate_.breaches == ("unseen_rows",)
    more = np.vstack([X, NEW[0][:150]]), np.r_[y, NEW[1][:150]]
    assert frozen_fit(holdout(frozen), *more).certificate_.breaches == ("unseen_rows",)


@pytest.mark.parametrize("kind", [forest, SVC])
def test_a_model_frozen_on_the_prior_rows_is_no_breach(kind):
    mask = np.arange(600) < 400
    model = holdout(FrozenEstimator(kind().fit(X[mask], y[mask])))
    assert not frozen_fit(model, X, y, prior_mask=mask).certificate_.breaches


@pytest.mark.parametrize("n", [500, 3000])
def test_new_rows_that_fill_every_leaf_by_repeating_are_no_sign(n):
    rng = np.random.default_rng(0)
    (old, labels), new = [(rng.integers(16, size=(n, 2)), rng.integers(2, size=n)) for _ in "ab"]
    for model in (forest(), DecisionTreeClassifier(), forest(ExtraTreesClassifier), SVC()):
        assert not certify(model.fit(old, labels), *new).breaches


def test_a_frozen_step_is_quiet():
    step = FrozenEstimator(KMeans(3, random_state=0).fit(NEW[0]))
    model = holdout(make_pipeline(step, LogisticRegression())).fit(X, y)
    assert "unseen_rows" not in model.certificate_.assumptions


def test_a_frozen_classifier_that_also_transforms_warns_unless_it_is_a_step():
    frozen = FrozenEstimator(LinearDiscriminantAnalysis().fit(*NEW))
    for inner in (
        FixedThresholdClassifier(frozen),
        VotingClassifier([("old", frozen), ("new", SVC())]),
        GridSearchCV(Pipeline([("last", SVC())]), {"last": [frozen]}, cv=2),
    ):
        assert "unseen_rows" in frozen_fit(holdout(inner), X, y).certificate_.assumptions
    model = holdout(make_pipeline(frozen, SVC())).fit(X, y)
    assert "unseen_rows" not in model.certificate_.assumptions


def test_a_trained_model_is_never_replaced_and_a_stand_in_warns():
    trained, rows = LogisticRegression().fit(*NEW), (X[:100], y[:100])
    for inner in (FrozenEstimator(trained), make_pipeline(FrozenEstimator(trained))):
        model = frozen_fit(holdout(inner, prior_fraction=0.01), *rows)
        np.testing.assert_array_equal(model.predict(X), trained.predict(X))
        assert model.certificate_.n_bound_rows == 99
    model = holdout(LogisticRegression(), prior_fraction=0.01)
    for wrapper in (model, PACBayesModelSelector(model)):
        with pytest.warns(UserWarning, match="a constant classifier stands in"):
            wrapper.fit(*rows)
    assert isinstance(model.estimator_, DummyClassifier)


def beside_a_price(step):
    return make_column_transformer((step, [0, 1]), remainder="passthrough")


def fill_with_mean(A):
    return np.where(A > 2.2, A[A <= 2.2].mean(), A)


MIXING = {
    "scale": scale,
    "centre": lambda A: A - A.mean(axis=0),
    "by_hand": lambda A: (A - A.mean(axis=0)) / A.std(axis=0),
    "tiny": lambda A: 1e-3 * (A - A.mean(axis=0)),
    "rank": lambda A: A.argsort(axis=0).argsort(axis=0),
    "lag": lambda A: np.roll(A, 1, axis=0),
    "few_rows": fill_with_mean,
    "noise": lambda A: A + np.random.default_rng().normal(size=A.shape),
}


@pytest.mark.parametrize("kind", MIXING)
def test_mixing_rows_is_refused_even_beside_a_large_column(kind):
    rows = np.column_stack([X, 50_000 + 1000 * NEW[0][:, 0]])
    steps = beside_a_price(FunctionTransformer(MIXING[kind])), StandardScaler()
    for model in (
        holdout(make_pipeline(*steps, LogisticRegression())),
        holdout(make_pipeline(*steps, DecisionTreeClassifier(random_state=0))),
        PACBayesModelSelector(make_pipeline(steps[0], make("prior")), {}),
    ):
        with pytest.raises(ValueError, match="differently alone and in a batch"):
            model.fit(rows, y)


def test_mixing_is_seen_in_sorted_rows():
    flag = (np.arange(600.0) >= 400)[:, None] * 1.0
    model = make_pipeline(FunctionTransformer(scale), make("prior"))
    with pytest.raises(ValueError, match="differently alone and in a batch"):
        PACBayesModelSelector(model, {}).fit(flag, y)


def test_rounding_and_ties_are_not_taken_for_mixing():
    rng = np.random.default_rng(0)
    flat = (1000 * X @ rng.normal(size=(2, 40))).astype(np.float32)
    PACBayesModelSelector(make_pipeline(PCA(10), make("prior")), {}).fit(flat, y)
    holdout(make_pipeline(PCA(2), LogisticRegression())).fit(flat, y)
    items = rng.permuted(np.tile(np.arange(600) % 2, (20, 1)), axis=1).T
    for rows in (items, items / 10 + 0.3, (items / 10 + 0.3).astype(np.float32)):
        holdout(KNeighborsClassifier(algorithm="ball_tree")).fit(rows, y)
        holdout(make_pipeline(StandardScaler(), KNeighborsClassifier())).fit(rows, y)
    holdout(KNeighborsClassifier()).fit(items, y)
    frame = pd.DataFrame({"a": X[:, 0], "b": np.where(y, "yes", None)})
    records = FunctionTransformer(lambda rows: pd.DataFrame(rows))
    model = make_pipeline(records, holdout(DummyClassifier()))
    PACBayesModelSelector(model).fit(frame.to_dict("records"), y)


def test_a_model_with_several_outputs_can_be_probed():
    model = RandomForestClassifier(3).fit(X, np.column_stack([y, 1 - y]))
    assert certify(model, NEW[0], np.column_stack([NEW[1], 1 - NEW[1]])).risk_bound < 0.5


class SpyingFolds(GroupKFold):
    seen = []  # noqa: RUF012

    def split(self, X, y=None, groups=None):
        self.seen.append(groups)
        return super().split(X, y, groups)


def optuna_search(**params):
    optuna = pytest.importorskip("optuna")
    integration = pytest.importorskip("optuna_integration")
    space = {"tol": optuna.distributions.FloatDistribution(1e-4, 1e-3)}
    return integration.OptunaSearchCV(LogisticRegression(), space, n_trials=2, **params)


BY_GROUP = {
    "search": lambda cv: GridSearchCV(LogisticRegression(), {"tol": [1e-4, 1e-3]}, cv=cv),
    "pipeline": lambda cv: make_pipeline(PCA(), BY_GROUP["search"](cv)),
    "step": lambda cv: make_pipeline(RFECV(LogisticRegression(), cv=cv), SVC()),
    "optuna": lambda cv: optuna_search(cv=cv),
}


@quiet_optuna
@pytest.mark.parametrize(  # with routing, the last two take no groups by themselves either
    ("kind", "routing"), [("search", True), ("pipeline", True), *((k, False) for k in BY_GROUP)]
)
def test_a_wrapped_search_gets_the_prior_rows_groups(kind, routing):
    model = holdout(BY_GROUP[kind](SpyingFolds(3)))
    for wrapper in (model, PACBayesModelSelector(model)):
        SpyingFolds.seen.clear()
        with config_context(enable_metadata_routing=routing):
            wrapper.fit(X, y, groups=GROUPS)
        np.testing.assert_array_equal(SpyingFolds.seen[0], GROUPS[wrapper.prior_mask_])
        assert verify_certificate(wrapper, X, y, groups=GROUPS)


@pytest.mark.parametrize("routing", [False, True])
def test_a_wrapped_model_that_needs_no_groups_gets_none(routing):
    with config_context(enable_metadata_routing=routing):
        for inner in (SVC(), make_pipeline(PCA(), SVC()), BY_GROUP["search"](2)):
            assert holdout(inner).fit(X, y, groups=GROUPS).certificate_.unit == "groups"


@quiet_optuna
def test_a_wrapped_optuna_search_fits():
    model = holdout(optuna_search(cv=2)).fit(X, y)
    assert model.certificate_.informative
    assert model.predict_proba(X).shape == (600, 2)
    assert verify_certificate(model, X, y)


class Spy(ClassifierMixin, BaseEstimator):
    def __init__(self, C=1.0):
        self.C = C

    def fit(self, X, y, **params):
        assert all(len(params[name]) == len(y) for name in params if name.startswith("row"))
        self.classes_, self.params_ = np.unique(y), params
        return self

    def predict(self, X):
        return np.zeros(X.shape[0] if hasattr(X, "shape") else len(X), int)


def test_fit_parameters_are_forwarded_and_cut_to_the_prior_rows():
    ids = np.arange(600)
    given = {"row_a": ids, "row_b": ids.tolist(), "row_c": pd.Series(ids, ids[::-1]), "flag": 3}
    steps = make_pipeline(StandardScaler(), holdout(Spy()))
    for model, prefix in (
        (holdout(Spy()), ""),
        (PACBayesModelSelector(holdout(Spy()), {"estimator__C": [1, 2]}), ""),
        (PACBayesModelSelector(steps), "holdoutclassifier__"),
    ):
        model.fit(X, y, eval_set=[NEW], **{prefix + name: v for name, v in given.items()})
        winner = getattr(model, "best_estimator_", model)
        params = (winner[-1] if prefix else winner).estimator_.params_
        for name in ("row_a", "row_b", "row_c"):
            np.testing.assert_array_equal(params[name], ids[model.prior_mask_])
        assert params["flag"] == 3
        assert params["eval_set"][0][0] is NEW[0]
        assert "blind_fit_params" in model.certificate_.assumptions
        assert verify_certificate(model, X, y)
        told = model.fit(X, y, eval_set=[(X[:150], y[:150])]).certificate_
        assert told.breaches == ("blind_fit_params",)
    with pytest.raises(TypeError, match="Only a step, or a wrapped model"):
        make("selector").fit(X, y, eval_set=[NEW])


def test_bound_rows_are_seen_in_any_fit_parameter():
    texts = [f"text {i}" for i in range(600)]
    words = make_pipeline(HashingVectorizer(n_features=8), Spy())
    for inner, rows, params in (
        (Spy(), X, {"X_val": X[::-1]}),
        (Spy(), X, {"sets": {"valid": (pd.DataFrame(X[:50]), y[:50])}}),
        (Spy(), X, {"eval_set": [(X[:50].tolist(), y[:50].tolist())]}),
        (words, texts, {"spy__eval_set": [(texts[:50], y[:50])]}),
    ):
        assert holdout(inner).fit(rows, y, **params).certificate_.breaches == ("blind_fit_params",)
    mask = np.arange(600) < 300
    model = holdout(Spy()).fit(X, y, prior_mask=mask, eval_set=[(X[:50], y[:50])])
    assert not model.certificate_.breaches


def test_xgboost_stops_early_on_other_rows():
    xgboost = pytest.importorskip("xgboost")
    inner = xgboost.XGBClassifier(early_stopping_rounds=2, n_jobs=1)
    model = holdout(inner).fit(X, y, eval_set=[NEW], verbose=False, base_margin=np.zeros(600))
    assert model.estimator_.best_iteration < 50
    assert verify_certificate(model, X, y)


@pytest.mark.parametrize("hidden", [0, 1, 2])
def test_xgboost_fits_where_the_split_hides_a_class(hidden):
    xgboost = pytest.importorskip("xgboost")
    rows, easy = blobs(200)
    labels = np.delete(np.arange(3), hidden)[easy]
    model = holdout(xgboost.XGBClassifier(n_estimators=3, n_jobs=1))
    labels[np.flatnonzero(~model.fit(rows, easy).prior_mask_)[:2]] = hidden
    for wrapper in (model, PACBayesModelSelector(model, {"estimator__max_depth": [1, 2]})):
        loaded = pickle.loads(pickle.dumps(wrapper.fit(rows, labels)))
        assert loaded.score(rows, labels) > 0.9
        np.testing.assert_array_equal(loaded.predict_proba(rows).argmax(1), loaded.predict(rows))
        assert loaded.certificate_.class_bounds[hidden] == 1
        assert verify_certificate(loaded, rows, labels)


def test_rows_may_be_lists_of_tokens():
    rows = [["yes" if label else "no"] + ["very"] * (i % 7) for i, label in enumerate(y)]
    model = holdout(make_pipeline(FeatureHasher(64, input_type="string"), LogisticRegression()))
    np.testing.assert_array_equal(model.fit(rows, y).predict(rows[1:4]), y[1:4])
    assert holdout(LogisticRegression()).fit(X.tolist(), y).n_features_in_ == X.shape[1]


def test_a_models_own_error_about_its_labels_is_passed_on():
    with pytest.raises(ValueError, match="class_weight"):
        holdout(LogisticRegression(class_weight={0: 1, 1: 50})).fit(X, y + 1)


def test_a_model_that_works_in_place_does_not_spoil_the_next_candidates_rows():
    def bounds(copy):
        model = holdout(make_pipeline(StandardScaler(copy=copy), LogisticRegression()))
        grid = {"estimator__logisticregression__tol": [1e-3, 1e-4]}
        return (
            PACBayesModelSelector(model, grid, certify_all=True)
            .fit(X + 5, y)
            .results_["risk_bound"]
        )

    np.testing.assert_array_equal(bounds(False), bounds(True))
