import tracemalloc

import numpy as np
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist
from scipy.stats import rankdata
from sklearn.datasets import make_moons
from sklearn.kernel_ridge import KernelRidge
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from threadpoolctl import threadpool_limits

from skpacbayes._kernel_machines._learned import FeatureMap, _search, learn_feature_map
from skpacbayes._kernel_machines._learned._map import _interpolate, candidate_scales
from skpacbayes._kernel_machines._learned._pilot import CrossValidation, Fold, Pilot, Setting
from skpacbayes._kernel_machines._space import data_width

CONTAINERS = [np.asarray, sparse.csr_array]


def learn(X, y, weight=None, groups=None):
    weight = np.ones(len(y)) if weight is None else weight
    return learn_feature_map(X, y, weight, groups, np.random.default_rng(0))


def dense(X):
    return X.toarray() if sparse.issparse(X) else X


def moons_in_noise(n):
    X, y = make_moons(n, noise=0.2, random_state=0)
    return np.hstack([X, np.random.default_rng(0).normal(size=(n, 8))]) * np.arange(1, 11), y


def oblique(n):
    """Classes that differ along a thin direction, under a large shared factor."""
    random = np.random.default_rng(0)
    y = random.integers(5, size=n)
    X = random.normal(size=(5, 8))[y] + 0.5 * random.normal(size=(n, 8))
    return X + 10 * random.normal(size=(n, 3)) @ random.normal(size=(3, 8)), y


def heavy_tails(n):
    X = np.random.default_rng(0).normal(size=(n, 4))
    return np.exp(4 * X), (X.sum(axis=1) > 0).astype(int)


def svm_error(X, y, function="rbf", n=300):
    distances = cdist(X, X[:n]) / data_width(X[:n], function)
    gram = np.exp(-(distances**2) / 2 if function == "rbf" else -distances)
    return 1 - SVC(kernel="precomputed").fit(gram[:n], y[:n]).score(gram[n:], y[n:])


@pytest.mark.parametrize(
    ("make", "container"),
    [
        (moons_in_noise, np.asarray),
        (moons_in_noise, sparse.csr_array),
        (oblique, np.asarray),
        (heavy_tails, np.asarray),
    ],
)
def test_the_map_beats_standardising_where_there_is_something_to_learn(make, container):
    X, y = make(1300)
    mapping = learn(container(X[:300]), y[:300])
    plain = svm_error(StandardScaler().fit(X[:300]).transform(X), y)
    assert svm_error(dense(mapping(X)), y, mapping.function) < 0.6 * plain


def patches(n):
    """Classes with sharp edges at many scales, which a smooth kernel must blur or overfit."""
    X = np.random.default_rng(0).normal(size=(n, 2))
    return X, (np.sin(5 * np.log(np.hypot(*X.T))) > 0).astype(int)


def test_the_shape_is_exponential_only_where_that_helps():
    X, y = patches(2600)
    mapping = learn(X[:600], y[:600])
    assert mapping.function == "exponential"
    assert svm_error(mapping(X), y, "exponential", 600) < svm_error(mapping(X), y, "rbf", 600)
    random = np.random.default_rng(0)
    y = random.integers(2, size=300)
    assert learn(random.normal(size=(300, 5)) + y[:, None], y).function == "rbf"


@pytest.mark.parametrize("container", CONTAINERS)
def test_the_exponential_pilot_matches_scikit_learn(container):
    (X, y), train = patches(60), np.arange(60) < 40
    fold = Fold(train, y[train], np.ones(40), 2, seed=0)
    pilot = Pilot(container(X), fold, Setting("exponential", 2.0, 0.03))
    gram = np.exp(-cdist(X, X[train]) / (2 * X.var(axis=0).sum() ** 0.5))
    mean = y[train].mean()
    oracle = KernelRidge(alpha=0.03, kernel="precomputed").fit(gram[train], y[train] - mean)
    expected = oracle.predict(gram[~train]) + mean - 0.5
    np.testing.assert_allclose(pilot.scores[:, 0], expected, atol=1e-3)


def test_no_metric_is_learnt_where_it_could_only_fit_noise():
    random = np.random.default_rng(0)
    y = random.integers(2, size=150)
    assert learn(random.normal(size=(150, 40)) + 0.35 * y[:, None], y).metric is None


@pytest.mark.parametrize("container", CONTAINERS)
def test_importances_find_the_features_that_matter(container):
    X, y = moons_in_noise(300)
    X[:, -1] = 7
    importances = learn(container(X), y).importances
    assert importances[:2].sum() > 0.9
    assert importances[-1] == 0
    assert importances.sum() == pytest.approx(1)


@pytest.mark.parametrize("container", CONTAINERS)
@pytest.mark.parametrize("make", [moons_in_noise, oblique, heavy_tails])
def test_a_row_maps_alike_alone_in_either_container_and_from_the_record(make, container):
    X, y = make(150)
    mapping = learn(container(X), y)
    record = mapping.to_record()
    assert all(value is None or isinstance(value, str | np.ndarray) for value in record.values())
    expected = dense(mapping(X))
    for query in (X, np.asfortranarray(X), sparse.csr_array(X)):
        mapped = FeatureMap.from_record(record)(query)
        assert sparse.issparse(mapped) == (container is sparse.csr_array)
        np.testing.assert_array_equal(dense(mapped), expected)
    np.testing.assert_array_equal(np.vstack([dense(mapping(x[None])) for x in X]), expected)
    np.testing.assert_array_equal(X, make(150)[0])
    assert mapping(X[:0]).shape == (0, X.shape[1])


@pytest.mark.parametrize("container", CONTAINERS)
@pytest.mark.parametrize("n", [0, 1, 2, 19, 20, 60])
@pytest.mark.parametrize(
    "case", ["extreme", "constant", "zero", "one class", "all classes", "rare"]
)
def test_awkward_data_gives_a_finite_map(container, n, case):
    random = np.random.default_rng(0)
    X, y, weight = random.normal(size=(n, 6)), 3 * (np.arange(n) % 2), np.ones(n)
    if case == "extreme":
        X = X * [1e307, 1e-320, 1e-200, 1, 0, 1] + [0, 0, 0, 1e15, -1e308, 0]
        weight = 10 ** random.uniform(-200, 200, n)
    X = {"constant": 0 * X + 0.1, "zero": 0 * X}.get(case, X)
    y = {"one class": 0 * y, "all classes": np.arange(n), "rare": np.arange(n) // 59}.get(case, y)
    mapping = learn(container(X), y, weight)
    queries = np.vstack([X, np.finfo(float).max * random.choice([-1, 0, 1], (20, 6))])
    assert np.isfinite(dense(mapping(queries)) ** 2).all()
    assert (mapping.importances >= 0).all()
    assert mapping.importances.sum() == pytest.approx(1)


@pytest.mark.parametrize("container", CONTAINERS)
def test_a_huge_offset_changes_no_distance(container):
    X, y = moons_in_noise(200)
    near, far = (dense(learn(container(rows), y)(rows)) for rows in (X, X + 1e9))
    np.testing.assert_allclose(cdist(far, far), cdist(near, near), rtol=1e-2)


def test_rows_of_no_weight_are_not_read():
    X, y = moons_in_noise(200)
    weight = (np.arange(200) < 150) * 1.0
    spoilt = learn(np.where(weight[:, None], X, 1e9), np.where(weight, y, 2), weight)
    np.testing.assert_array_equal(spoilt(X), learn(X[:150], y[:150])(X))


def test_the_heavy_rows_decide():
    X = np.random.default_rng(0).normal(size=(300, 4))
    heavy = np.arange(300) < 150
    y = (np.where(heavy, X[:, 0], X[:, 1]) > 0).astype(int)
    assert learn(X, y, np.where(heavy, 100.0, 1.0)).importances[0] > 0.8


def test_folds_keep_groups_whole_and_hold_each_row_out_once():
    groups = np.random.default_rng(0).permutation(100) // 7
    validation = CrossValidation(np.arange(100) % 2, np.ones(100), groups, np.random.default_rng(0))
    np.testing.assert_array_equal(sum(~fold.train for fold in validation.folds), 1)
    for fold in validation.folds:
        assert not set(groups[fold.train]) & set(groups[~fold.train])
    X, y = moons_in_noise(100)
    assert learn(X, y, groups=groups * 10**9 - 5).metric is not None
    assert learn(X, y, groups=groups % 2).metric is None  # too few to fill the folds


def test_the_map_does_not_depend_on_the_threads():
    X, y = oblique(300)
    mapped = []
    for threads in (1, 2):
        with threadpool_limits(threads):
            mapped.append(learn(X, y)(X))
    np.testing.assert_array_equal(*mapped)


def test_the_pilot_and_its_gradients_match_scikit_learn():
    random = np.random.default_rng(0)
    X, train = random.normal(size=(60, 3)), np.arange(60) < 40
    y, weight = (X[train, 0] > X[train, 1] ** 2).astype(int), random.uniform(0.5, 2, 40)
    pilot = Pilot(X, Fold(train, y, weight, 2, seed=0))
    mean = np.average(y, weights=weight)
    oracle = KernelRidge(alpha=0.1, kernel="rbf", gamma=0.5 / X.var(axis=0).sum())
    predict = oracle.fit(X[train], y - mean, weight).predict
    np.testing.assert_allclose(pilot.scores[:, 0], predict(X[~train]) + mean - 0.5, atol=1e-4)
    slopes = np.array([predict(X[train] + h) - predict(X[train] - h) for h in 1e-5 * np.eye(3)])
    expected = (weight * slopes) @ slopes.T * X.var(axis=0).sum() / 2e-5**2
    np.testing.assert_allclose(pilot.gradient_products(), expected, rtol=1e-3, atol=1e-3)
    np.testing.assert_allclose(pilot.gradient_squares(), expected.diagonal(), rtol=1e-3)


def test_ranks_match_scipy_and_interpolation_matches_numpy():
    random = np.random.default_rng(0)
    X = np.exp(random.poisson([0.1, 3, 20], size=(200, 3)))
    scale = candidate_scales(X)[-1]
    np.testing.assert_allclose(scale(X), (rankdata(X, axis=0) - 0.5) / 200 - 0.5, atol=1e-12)
    knots, levels = np.sort(random.normal(size=(2, 3, 64)))
    queries = 2 * random.normal(size=(1500, 3))
    expected = np.transpose(list(map(np.interp, queries.T, knots, levels)))
    np.testing.assert_allclose(_interpolate(queries, knots, levels), expected, atol=1e-12)


def test_wide_sparse_rows_stay_sparse_and_keep_words_that_were_never_met():
    random = np.random.default_rng(0)
    n, d = 120, 2**20
    y = random.integers(2, size=n)
    columns = np.column_stack([y, np.sort(random.integers(2, d - 1, (n, 9)))]).ravel()
    X = sparse.csr_array((np.ones(10 * n), columns, 10 * np.arange(n + 1)), shape=(n, d))
    tracemalloc.start()
    mapping = learn(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20 * 8 * d
    assert mapping(X).nnz == X.nnz
    assert mapping.importances[:2].sum() > 0.9
    assert mapping(sparse.csr_array(([1.0], [d - 1], [0, 1]), shape=(1, d))).sum() > 0


def test_pilots_see_a_bounded_sample(monkeypatch):
    monkeypatch.setattr(_search, "_search", lambda X, scales, validation: X.shape[0])
    assert learn(*moons_in_noise(50_000)) == learn(*moons_in_noise(5000)) < 5000
