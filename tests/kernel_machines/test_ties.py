"""A row's answer does not depend on its batch, even at a tie."""

from itertools import product

import numpy as np
import pytest
from samples import KERNEL, each, make
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.metrics.pairwise import rbf_kernel
from ties import assert_same_in_any_batch, rows_at_ties

from skpacbayes._kernel_machines._fitted import KernelFit

BUILT_IN = ["rbf", "exponential", "laplacian", "poly", "linear"]
CLASSES = pytest.mark.parametrize("k", [2, 3])


def clusters(k):
    rng = np.random.default_rng(0)
    y = rng.integers(k, size=200)
    return rng.normal(size=(200, 9)) + 2 * np.eye(k, 9)[y], y


def single_precision(X, Z):
    return rbf_kernel(X.astype(np.float32), Z.astype(np.float32))


@CLASSES
@pytest.mark.parametrize(
    ("kernel", "trained_on", "asked_with"),
    [
        *product(BUILT_IN, [np.asarray, sparse.csr_array], [np.asarray, sparse.csr_array]),
        *product(["learned", rbf_kernel, single_precision], [np.asarray], [np.asarray]),
    ],
)
def test_rows_on_the_boundary(kernel, trained_on, asked_with, k):
    X, y = clusters(k)
    model = make("origin" if kernel != "learned" else "prior", kernel=kernel).fit(trained_on(X), y)

    def predict(rows):
        return model.predict(asked_with(rows))

    rows = rows_at_ties(predict, X, pairs=10)
    assert_same_in_any_batch(predict, rows)
    # Scoring a row again changes only its last digits.
    fit, rows = KernelFit.stored_in(model), asked_with(np.vstack([rows, X]))
    quick = fit.weights.scores(fit.features(rows)).squeeze()
    error = 1e-4 if kernel is single_precision else 1e-10
    np.testing.assert_allclose(model.decision_function(rows), quick, atol=error)


@CLASSES
def test_rows_on_the_boundary_of_a_precomputed_kernel(k):
    X, y = clusters(k)
    gram = rbf_kernel(X)
    model = make("origin", kernel="precomputed").fit(gram, y)
    assert_same_in_any_batch(model.predict, rows_at_ties(model.predict, gram))


@CLASSES
@each(KERNEL)
@pytest.mark.parametrize("kernel", ["rbf", "poly"])
def test_unseen_categories_and_far_rows(name, kernel, k):
    y = np.arange(120) % k
    X = np.eye(12)[y + k * (np.arange(120) // k % 2)]
    model = make(name, kernel=kernel).fit(X, y)
    unseen = np.eye(12)[6:]
    assert_same_in_any_batch(model.predict, np.vstack([unseen, 0 * unseen, 30 * unseen]))


@CLASSES
@pytest.mark.parametrize("kernel", BUILT_IN)
def test_a_symmetric_lattice(kernel, k):
    lattice = np.array(list(product(np.arange(-2, 3) / 10, repeat=3)))
    leads = cdist(lattice, np.eye(3)[:k]).round(9)
    tied = (leads == leads.min(axis=1, keepdims=True)).sum(axis=1) > 1
    model = make("parzen", kernel=kernel).fit(lattice[~tied], leads[~tied].argmin(axis=1))
    assert_same_in_any_batch(model.predict, lattice[tied])
