"""The members, and how they are blended."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax
from sklearn.ensemble import ExtraTreesClassifier, HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression

from skpacbayes._tabular import _boosting, _forest, _kernel, _logistic, _target, _trees
from skpacbayes._tabular._stack import Stack
from skpacbayes._tabular._target import Target, blend, by_class


def target_of(y, groups=None):
    return Target.of(y, np.ones(len(y)), groups, 0)


def train(member, X, target):
    levels = np.zeros(X.shape[1], int)
    others = [[]] if member is _boosting else []
    return member.train(X.astype(np.float32), levels, target, *others)


def test_the_blend_is_a_logistic_regression_without_negative_factors():
    rng = np.random.default_rng(0)
    scores = rng.normal(size=(4000, 3))
    y = (scores @ [2, 0.5, -1] + 1 > rng.logistic(size=4000)).astype(int)
    target = target_of(y)
    rows = np.concatenate(target.held_out)
    found = blend([by_class(own[rows]) for own in scores.T], target)
    oracle = LogisticRegression().fit(scores[:, :2], y, np.full(len(y), 1e6))  # no penalty
    assert found.factors[2] == found.spreads[2] == 0
    assert_allclose(found.factors[:2], oracle.coef_[0], rtol=0.01)
    assert_allclose(np.diff(found.intercept), oracle.intercept_, rtol=0.01)


@pytest.mark.parametrize("member", [_logistic, _kernel, _forest, _boosting])
def test_a_member_learns_and_its_held_out_scores_tell_its_error(member):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2300, 3))
    y = (X + rng.normal(size=X.shape) * 0.7).argmax(axis=1)
    target = target_of(y[:300])
    record, held_out = train(member, X[:300], target)
    error = (member.scores(record, X[300:]).argmax(axis=1) != y[300:]).mean()
    assert error < (X.argmax(axis=1) != y).mean() + 0.07  # over the least possible
    wrong = held_out.argmax(axis=1) != y[np.concatenate(target.held_out)]
    assert wrong.mean() == pytest.approx(error, abs=0.07)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_boosting_grows_scikit_learn_s_trees(n_classes, monkeypatch):
    monkeypatch.setattr(_boosting, "_FEATURE_SHARE", 1)  # which leaves nothing to chance
    monkeypatch.setattr(_boosting, "_TREES", (10, 10))
    rng = np.random.default_rng(0)
    X = rng.integers([20, 20, 20, 8], size=(2000, 4)).astype(np.float32)
    signal = X[:, 0] / 10 + X[:, 1] * X[:, 2] / 200 + X[:, 3] % 3 + rng.normal(size=2000)
    y = np.searchsorted([2, 3][: n_classes - 1], signal)
    X[rng.random(2000) < 0.1 * y, 0] = np.nan
    weight = rng.uniform(0.5, 1.5, 2000)
    target, everywhere = Target.of(y, weight, None, 0), np.ones(2000, bool)
    bins = _boosting._binned(X, np.array([0, 0, 0, 8]), everywhere)
    fold = _boosting._boost(X, bins, target, 512, 0, everywhere)
    trees = _trees.joined(fold.trees, np.arange(len(fold.trees)) % len(fold.start))
    oracle = HistGradientBoostingClassifier(
        learning_rate=0.13 * (n_classes / 2) ** 0.5,
        max_iter=10,
        max_leaf_nodes=8,
        min_samples_leaf=5,
        l2_regularization=3,
        categorical_features=[3],
    ).fit(X, y, target.weight)
    X[::7, 1] = np.nan  # where training had no gap
    logits = _boosting.scores({"start": fold.start, "trees": trees}, X)
    assert_allclose(softmax(logits, axis=1), oracle.predict_proba(X), atol=1e-5)


def test_copied_forests_vote_as_scikit_learn_s():
    X = np.random.default_rng(0).normal(size=(300, 3))
    y = X.argmax(axis=1)
    forests = [ExtraTreesClassifier(3, min_samples_leaf=n).fit(X[:200], y[:200]) for n in (2, 150)]
    expected = np.mean([forest.predict_proba(X) for forest in forests], axis=0)
    assert_allclose(_trees.summed(_trees.of_forests(forests), X), expected, atol=1e-12)


def test_folds_keep_groups_whole():
    groups = np.random.default_rng(0).integers(30, size=200)
    fold = target_of(np.arange(200) % 2, groups).fold
    assert len(set(zip(groups, fold, strict=True))) == 30
    assert set(fold) == set(range(5))


def test_members_take_subsamples_of_many_rows(monkeypatch):
    for member in (_kernel, _forest):
        monkeypatch.setattr(member, "_MAX_ROWS", 100)
    for member in (_logistic, _boosting):
        monkeypatch.setattr(member, "_MAX_WORK", 600)
    monkeypatch.setattr(_target, "_FOLD_ROWS", 100)
    monkeypatch.setattr(_target, "_ENOUGH_HELD_OUT", 100)
    X = np.random.default_rng(0).normal(size=(2000, 2))
    y = np.append(2, X[1:, 0] > 0)  # with a class that a subsample would miss
    assert len(train(_kernel, X, target_of(y))[0]["vectors"]) <= 100
    assert Stack(random_state=0).fit(X, y).score(X, y) > 0.95


def test_boosting_stands_down_where_others_are_far_better():
    X = np.random.default_rng(0).normal(size=(300, 8))
    model = Stack(random_state=0).fit(X, X.sum(axis=1) > 0)
    assert "boosted_trees" not in model.members_
    assert model.weights_.keys() == model.members_.keys()
    assert model.weights_["logistic"] + model.weights_.get("kernel", 0) > 0.9


def test_rows_of_no_weight_are_not_there():
    X = np.random.default_rng(0).normal(size=(80, 2))
    y, weight = np.where(np.arange(80) < 60, X[:, 0] > 0, 2), np.arange(80) < 60
    weighted, cut = (
        Stack(random_state=0).fit(X, y, weight),
        Stack(random_state=0).fit(X[:60], y[:60]),
    )
    assert_array_equal(weighted.predict_proba(X), cut.predict_proba(X))


ODD = {
    "two rows": ({"a": [0.0, 1.0]}, [0, 1]),
    "only a gap tells": ({"a": [7.0, np.nan] * 20}, [0, 1] * 20),
    "one cell": ({"a": [0, 1] * 20, "b": [1.0] + [np.nan] * 39}, [0, 1] * 20),
    "huge": ({"a": [-3e38, 3e38] * 20}, [0, 1] * 20),
    "durations": ({"a": pd.to_timedelta([1, 50] * 20, "s")}, [0, 1] * 20),
    "many classes": ({"a": [f"{i} kind" for i in range(12)] * 6}, list(range(12)) * 6),
}


@pytest.mark.parametrize("name", ODD)
def test_odd_tables_are_learnt(name):
    X, y = pd.DataFrame(ODD[name][0]), ODD[name][1]
    assert Stack(random_state=0).fit(X, y).predict(X).tolist() == y


def test_a_table_that_says_nothing_gives_the_classes_shares():
    X = pd.DataFrame({"a": ["same"] * 100, "b": np.nan})
    with pytest.warns(UserWarning, match=r"leaves out the columns \['a', 'b'\]"):
        model = Stack(random_state=0).fit(X, np.arange(100) < 20)
    assert model.weights_ == {}
    assert_allclose(model.predict_proba(X[:1]), [[0.8, 0.2]], atol=0.01)
