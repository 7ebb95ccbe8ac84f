import math

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.metrics.pairwise import pairwise_kernels
from threadpoolctl import threadpool_info, threadpool_limits

from skpacbayes import PACBayesSVC, PriorSVC
from skpacbayes._certifiers._gaussian import ROUNDING
from skpacbayes._kernel_machines._kernels._functions import Kernel, exponentiate
from skpacbayes._kernel_machines._kernels._threads import for_blocks
from skpacbayes._kernel_machines._kernels._weights import Weights
from skpacbayes._kernel_machines._space import data_width, ladder_width
from skpacbayes.datasets import make_ringnorm

ORACLES = {
    "rbf": {"gamma": 1 / 8},
    "laplacian": {"gamma": 1 / 2},
    "poly": {"gamma": 1 / 8, "degree": 3, "coef0": 0.5},
    "linear": {},
}


def wide_indices(X):
    X = sparse.csr_array(X)
    X.indices, X.indptr = X.indices.astype(np.int64), X.indptr.astype(np.int64)
    return X


CONTAINERS = [np.asarray, wide_indices]


def kernel(name, bias=0.0):
    return Kernel(name, 2.0, 3, 0.5, bias)


@pytest.mark.parametrize("name", ORACLES)
@pytest.mark.parametrize("left", CONTAINERS)
@pytest.mark.parametrize("right", CONTAINERS)
def test_blocks_match_scikit_learn(name, left, right):
    random = np.random.default_rng(0)
    X, Z, coef = (random.normal(size=shape) for shape in [(300, 4), (600, 4), (600, 2)])
    expected = pairwise_kernels(X, Z, name, **ORACLES[name])
    basis = kernel(name).against(right(Z), np.arange(600))
    np.testing.assert_allclose(basis.matrix(left(X)), expected, atol=1e-12)
    np.testing.assert_allclose(basis.apply(left(X), coef), expected @ coef, atol=1e-10)
    diagonal = pairwise_kernels(X, X, name, **ORACLES[name]).diagonal()
    np.testing.assert_allclose(kernel(name, 0.3).diagonal(left(X), None), diagonal + 0.3)


@pytest.mark.parametrize(("dtype", "error"), [(np.float64, 1e-13), (np.float32, 1e-5)])
@pytest.mark.parametrize("width", [3, 300])  # within the cache, and beyond it
def test_rbf_blocks_of_any_size_keep_the_digits_of_timestamps(dtype, error, width):
    random = np.random.default_rng(0)
    X, Z = (1.7e9 + random.normal(size=(n, width)) / width**0.5 for n in (289, 600))
    X[0] = 1e100
    coef, expected = random.normal(size=(600, 3)), np.exp(-cdist(X, Z, "sqeuclidean") / 8)
    basis = kernel("rbf").against(Z, np.arange(600), dtype)
    rows = slice(int(dtype == np.float32), None)  # float32 serves training rows only
    np.testing.assert_allclose(basis.matrix(X[rows]), expected[rows], rtol=0, atol=error)
    sums = basis.apply(np.asfortranarray(X[rows]), coef)
    np.testing.assert_allclose(sums, expected[rows] @ coef, rtol=0, atol=30 * error)


@pytest.mark.parametrize(("columns", "share"), [(1, 1.0), (26, 0.1), (26, 1.0), (3, 0.0)])
@pytest.mark.parametrize("n", [1, 257])
@pytest.mark.parametrize("width", [3, 100])
def test_compiled_rbf_sums_match_scipy_however_many_coefficients_are_zero(columns, share, n, width):
    random = np.random.default_rng(0)
    X, Z = (1.7e9 + random.normal(size=(rows, width)) / width**0.5 for rows in (n, 1100))
    X[1:2] = 1e100
    coef = random.normal(size=(1100, columns)) * (random.random((1100, columns)) < share)
    sums = kernel("rbf").against(np.asfortranarray(Z), np.arange(1100)).apply(X, coef)
    np.testing.assert_allclose(sums, np.exp(-cdist(X, Z, "sqeuclidean") / 8) @ coef, atol=1e-11)


@pytest.mark.parametrize("container", CONTAINERS)
@pytest.mark.parametrize(("dtype", "error"), [(np.float64, 1e-12), (np.float32, 1e-4)])
@pytest.mark.parametrize("distance", [30.0, 1e3, 1e9, 1e25])
def test_clusters_far_apart_keep_their_digits(container, dtype, error, distance):
    X = np.random.default_rng(0).normal(size=(60, 3))
    X[:25, 0] += distance
    values = kernel("rbf").against(container(X), np.arange(60), dtype).matrix(container(X))
    np.testing.assert_allclose(values, np.exp(-cdist(X, X, "sqeuclidean") / 8), atol=error)


@pytest.mark.parametrize("left", CONTAINERS)
@pytest.mark.parametrize("right", CONTAINERS)
def test_exponential_blocks_match_scipy(left, right):
    random = np.random.default_rng(0)
    X, Z, coef = (random.normal(size=shape) for shape in [(300, 4), (600, 4), (600, 2)])
    expected = np.exp(-cdist(X, Z) / 2)
    basis = kernel("exponential").against(right(Z), np.arange(600))
    np.testing.assert_allclose(basis.matrix(left(X)), expected, rtol=0, atol=1e-12)
    np.testing.assert_allclose(basis.apply(left(X), coef), expected @ coef, atol=1e-10)
    np.testing.assert_array_equal(kernel("exponential", 0.3).diagonal(left(X), None), 1.3)


@pytest.mark.parametrize("container", CONTAINERS)
@pytest.mark.parametrize(("dtype", "error"), [(np.float64, 1e-12), (np.float32, 1e-4)])
@pytest.mark.parametrize("distance", [0.0, 30.0, 1e3, 1e9, 1e19, 1e25, 1e60])
@pytest.mark.parametrize(("n_features", "spread"), [(1, 1.0), (3, 1e-4), (3, 1.0), (300, 0.1)])
def test_the_exponential_kernel_keeps_the_digits_of_near_pairs(
    container, dtype, error, distance, n_features, spread
):
    random = np.random.default_rng(0)
    X = spread * random.normal(size=(60, n_features))
    X[:25, 0] += distance
    gaps = np.geomspace(1e-15, 1, 60)[random.permutation(60), None]
    X = np.vstack([X, X[::6], X + gaps * random.normal(size=X.shape)])
    basis = kernel("exponential").against(container(X), np.arange(len(X)), dtype)
    values, distances = basis.matrix(container(X)), cdist(X, X)
    np.testing.assert_allclose(values, np.exp(-distances / 2), rtol=0, atol=error)
    np.testing.assert_array_equal(values[distances == 0], 1)


@pytest.mark.parametrize("container", CONTAINERS)
def test_the_exponential_width_is_euclidean(container):
    X = np.random.default_rng(0).normal(size=(50, 4)) * [1, 2, 3, 4]
    expected = np.sqrt(cdist(X, X, "sqeuclidean").mean() / 2)
    assert data_width(container(X), "exponential") == pytest.approx(expected)


@pytest.mark.parametrize("name", ["rbf", "linear"])
def test_inner_products_count_the_intercept(name):
    random = np.random.default_rng(0)
    X, index = random.normal(size=(40, 3)), np.arange(40)
    a, b = random.normal(size=(2, 40, 1)) * (random.random((2, 40, 1)) < 0.5)
    gram = pairwise_kernels(X, X, name, **ORACLES[name]) + 0.3
    one, other = (Weights.over(kernel(name, 0.3), X, index, dual) for dual in (a, b))
    np.testing.assert_allclose(one.inner(other, X, index), (a.T @ gram @ b)[0])
    np.testing.assert_allclose(one.plus(-2, other).scores(X), gram @ (a - 2 * b), atol=1e-12)


def test_the_weights_of_the_width_ladder_sum_to_at_most_one():
    X = np.array([[-1.0], [1.0]])
    rungs = dict(ladder_width(X * 2 ** (k / 8), "rbf") for k in range(-1600, 1600))
    assert len(rungs) == 801
    assert 0.99 < np.exp(-np.array(list(rungs.values()))).sum() <= 1


def test_results_do_not_depend_on_the_threads_and_blas_is_given_back():
    X, y = make_ringnorm(3000, random_state=0)
    fits = []
    for threads in (1, 2):
        with threadpool_limits(threads):
            before = threadpool_info()
            fits.append(PriorSVC(random_state=0).fit(X, y))
            assert all(library in threadpool_info() for library in before)
    assert fits[0].certificate_ == fits[1].certificate_


def test_an_error_in_any_block_reaches_the_caller():
    def task(block):
        if block.start == 7:
            raise ZeroDivisionError

    with threadpool_limits(2), pytest.raises(ZeroDivisionError):
        for_blocks(task, 20, 1, work=10**9)


@pytest.mark.parametrize("name", ["rbf", "exponential", "laplacian", "poly"])
@pytest.mark.parametrize("unit", [1e-120, 1e-90, 1, 1e90])
def test_one_row_scores_as_it_does_in_a_batch(name, unit):
    X = unit * np.random.default_rng(0).normal(size=(250, 3))
    model = PACBayesSVC(kernel=name).fit(X, X[:, 0] * X[:, 1] > 0)
    alone = [model.decision_function(row[None])[0] for row in X[:20]]
    np.testing.assert_allclose(alone, model.decision_function(X[:20]), atol=1e-10)


def test_one_row_is_checked_as_a_batch_is():
    X, y = make_ringnorm(100, random_state=0)
    model, row = PACBayesSVC().fit(X, y), X[:1]
    for same in (row.tolist(), np.asfortranarray(X)[:1], row.astype(object)):
        assert model.decision_function(same) == model.decision_function(row)
    faults = {"NaN": row * np.nan, "infinity": row + np.inf, "19 features": row[:, 1:], "2D": X[0]}
    for cause, bad in faults.items():
        with pytest.raises(ValueError, match=cause):
            model.predict(bad)
    model.fit(pd.DataFrame(X).add_prefix("x"), y)
    with pytest.warns(UserWarning, match="feature names"):
        model.predict(row)


@pytest.mark.parametrize("compiled", [True, False])
@pytest.mark.parametrize(("dtype", "least"), [(np.float64, -708), (np.float32, -30)])
def test_the_exponential_is_as_exact_as_its_argument(dtype, least, compiled):
    x = np.concatenate([-np.geomspace(1e-20, -least, 5000), np.linspace(least, 80, 5000)])
    x = x.astype(dtype)
    values, exact = x.copy(), np.array([math.exp(value) for value in x])
    exponentiate(values, compiled=compiled)
    assert (abs(values / exact - 1) <= 2 * (1 + abs(x)) * np.finfo(dtype).eps).all()


@pytest.mark.parametrize("compiled", [True, False])
def test_the_exponential_at_its_limits(compiled):
    x = np.tile([0, -720, -744, -745.5, -746, -1e300, -np.inf, np.nan], 5)
    values = x.copy()
    exponentiate(values, compiled=compiled)
    np.testing.assert_allclose(values, np.exp(x), rtol=1e-9, atol=5e-324)
    assert values[0] == 1
    single = np.tile(np.float32([0, -30, -31, -1e30, -np.inf, np.nan]), 5)
    expected = np.exp(np.maximum(single, -30))
    exponentiate(single, compiled=compiled)
    np.testing.assert_allclose(single, expected, rtol=1e-5)


@pytest.mark.parametrize("part", [np.s_[:, :7], np.s_[::2], np.s_[:, 3], np.s_[:0]])
@pytest.mark.parametrize("order", ["C", "F"])
def test_the_exponential_writes_into_a_view(part, order):
    values = np.array(-np.random.default_rng(0).random((9, 11)), order=order)
    expected = values.copy()
    expected[part] = np.exp(expected[part])
    exponentiate(values[part])
    np.testing.assert_allclose(values, expected, rtol=1e-15)


@pytest.mark.parametrize("container", CONTAINERS)
@pytest.mark.parametrize("name", ["rbf", "exponential"])
@pytest.mark.parametrize("width", [100, 784, 3000])
def test_wide_rows_of_like_terms_stay_within_the_rounding_allowance(container, name, width):
    # With features of ±1, the errors of a product's terms all have one sign.
    random = np.random.default_rng(0)
    signs = np.tile(random.choice([-1.0, 1.0], width), (12, 1))
    signs[np.arange(width) < 2 ** np.arange(12)[:, None] // 16] *= -1
    X = np.vstack([signs, -signs])
    for norm in np.geomspace(1, 990, 25):
        sigma = math.sqrt(width / norm)
        distances = cdist(X, X) / sigma
        expected = np.exp(-(distances**2) / 2 if name == "rbf" else -distances)
        basis = Kernel(name, sigma, 1, 0.0, 0.0).against(container(X), np.arange(24))
        assert np.abs(basis.apply(container(X), np.eye(24)) - expected).max() < ROUNDING
