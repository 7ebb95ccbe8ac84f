"""A hold-out's model follows its first risk, once, and from the prior rows alone."""

import pickle

import numpy as np
import pytest
from sklearn import config_context
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import AdaBoostClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.model_selection import FixedThresholdClassifier, GridSearchCV
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler

from skpacbayes import HoldoutClassifier, ThresholdClassifier, verify_certificate
from skpacbayes._core._aims import class_weights
from skpacbayes.risks import Cost, Recall

COST = Cost({(1, 0): 10, (0, 1): 1})


def rare(n, cut=1.8, seed=0):
    random = np.random.default_rng(seed)
    X = random.normal(size=(n, 2))
    return X, (X[:, 0] + random.normal(size=n) > cut).astype(int)


X, Y = rare(3000)


def fit(model, risk, y=Y):
    return HoldoutClassifier(model, risk=risk, random_state=0).fit(X, y)


def estimate(model):
    return next(iter(model.certificate_.claims.values())).estimate


def scaled(model):
    return Pipeline([("scale", StandardScaler()), ("last", model)])


MODELS = {
    "logistic": LogisticRegression(),
    "no probabilities": RidgeClassifier(),
    "no weights": KNeighborsClassifier(60),
    "votes": AdaBoostClassifier(n_estimators=10, random_state=0),
    "forest": RandomForestClassifier(10, min_samples_leaf=30, random_state=0),
    "already balanced": GaussianNB(priors=[0.5, 0.5]),
    # Plain accuracy prefers the first of each grid.
    "search": GridSearchCV(scaled(LogisticRegression()), {"last__tol": [1e9, 1e-4]}, cv=2),
    "weighted search": GridSearchCV(scaled(RidgeClassifier()), {"last__alpha": [1e9, 1]}, cv=2),
    "search at the end": scaled(GridSearchCV(RidgeClassifier(), {"alpha": [1e9, 1]}, cv=2)),
    "search of weights": GridSearchCV(RidgeClassifier(), {"class_weight": [None, "balanced"]}),
    "search of models": GridSearchCV(
        scaled(RidgeClassifier()), {"last": [RidgeClassifier(), KNeighborsClassifier(60)]}, cv=2
    ),
}


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("risk", ["balanced", COST])
def test_the_model_comes_near_the_best_rule(name, risk):
    model = fit(MODELS[name], risk)
    y, best = Y[~model.prior_mask_], X[~model.prior_mask_, 0] > 0.5  # P(y = 1) is 0.1 there
    missed, alarms = (y > best).sum(), (y < best).sum()
    least = (missed / y.sum() + alarms / (1 - y).sum()) / 2
    assert estimate(model) < 1.2 * (
        least if risk == "balanced" else (10 * missed + alarms) / len(y)
    )
    stored = pickle.dumps(model)
    assert b"_aiming" not in stored
    assert verify_certificate(pickle.loads(stored), X, Y)


def test_the_answer_has_the_least_expected_cost():
    matrix, y = np.array([[0, 1, 4], [2, 0, 1], [9, 3, 0.5]]), Y + (X[:, 1] + X[:, 0] ** 2 > 1.5)
    names = np.array(["a", "b", "c"])
    cost = Cost({(names[i], names[j]): c for (i, j), c in np.ndenumerate(matrix)})
    model = fit(LogisticRegression(tol=1e-8), cost, names[y])
    plain = LogisticRegression(tol=1e-8).fit(X[model.prior_mask_], y[model.prior_mask_])
    np.testing.assert_allclose(model.predict_proba(X), plain.predict_proba(X))
    expected = names[(plain.predict_proba(X) @ matrix).argmin(axis=1)]
    np.testing.assert_array_equal(model.predict(X), expected)
    np.testing.assert_array_equal(names[model.decision_function(X).argmax(axis=1)], expected)


@pytest.mark.parametrize(
    "own",
    [
        make_pipeline(LogisticRegression(class_weight={0: 1, 1: 2})),
        FixedThresholdClassifier(LogisticRegression(), threshold=0.4),
        ThresholdClassifier(KNeighborsClassifier(15), Recall(1), 0.5, random_state=0),
    ],
)
def test_the_users_own_weights_or_threshold_stand(own):
    np.testing.assert_array_equal(fit(own, COST).predict(X), fit(own, "error").predict(X))


@pytest.mark.parametrize("last", [LogisticRegression(), RidgeClassifier()])
def test_a_sampler_is_not_applied_twice(last):
    pipeline = pytest.importorskip("imblearn.pipeline")
    from imblearn.over_sampling import RandomOverSampler

    model = pipeline.make_pipeline(RandomOverSampler(random_state=0), last)
    steered, plain = (fit(model, risk).predict(X) for risk in ("balanced", "error"))
    assert (steered != plain).mean() < 0.02


def test_a_search_keeps_the_users_scoring():
    search = GridSearchCV(LogisticRegression(), {"tol": [1e-4]}, scoring="roc_auc", cv=2)
    assert fit(search, COST).estimator_.best_score_ == fit(search, "error").estimator_.best_score_


def test_weights_are_routed():
    with config_context(enable_metadata_routing=True):
        inner = RidgeClassifier().set_fit_request(sample_weight=True)
        inner.set_score_request(sample_weight=False)
        assert estimate(fit(GridSearchCV(inner, {"alpha": [1e9, 1]}), "balanced")) < 0.25


@pytest.mark.parametrize("inner", [DummyClassifier(), RidgeClassifier(), LogisticRegression()])
@pytest.mark.parametrize(
    "risk", ["balanced", Cost({(0, 1): 1, (1, 0): 0, (2, 0): 1, (2, 1): 0, (0, 2): 1, (1, 2): 1})]
)
def test_a_class_among_the_bound_rows_does_not_steer_training(inner, risk):
    rows, y = X[:500], (np.arange(500) % 5 > 0).astype(int)
    model = HoldoutClassifier(inner, risk=risk, prior_fraction=0.1, random_state=0)
    before = model.fit(rows, y).predict(X)
    y[np.flatnonzero(~(mask := model.prior_mask_))[:100]] = 2
    np.testing.assert_array_equal(model.fit(rows, y, prior_mask=mask).predict(X), before)


def test_the_weights_of_a_cost_are_the_same_whichever_classes_turn_up():
    cost = Cost({(0, 1): 1, (1, 0): 3, (2, 0): 8, (2, 1): 0, (0, 2): 2, (1, 2): 1})
    np.testing.assert_allclose(class_weights(cost, np.arange(3)), np.array([2, 3, 8]) * 3 / 13)
    np.testing.assert_allclose(class_weights(cost, np.arange(2)), np.array([2, 3]) * 3 / 13)


def test_a_model_that_answers_in_a_column():
    class Column(LogisticRegression):
        def predict(self, X):
            return super().predict(X)[:, None]

    expected = fit(LogisticRegression(), "error").predict(X)
    np.testing.assert_array_equal(fit(Column(), "error").predict(X), expected, strict=True)


@pytest.mark.parametrize("name", ["logistic", "forest", "search", "no probabilities"])
def test_onnx_writes_the_same_rule(name):
    runtime = pytest.importorskip("onnxruntime")
    to_onnx = pytest.importorskip("skpacbayes.onnx", exc_type=ImportError).to_onnx

    model = fit(MODELS[name], "balanced", np.array(["no", "yes"])[Y])
    session = runtime.InferenceSession(to_onnx(model, X[:50]).SerializeToString())
    labels = session.run(None, {session.get_inputs()[0].name: X})[0]
    np.testing.assert_array_equal(labels, model.predict(X))
