"""cvxpy in blocks reaches the optimum of the whole programme, with no other solver's help."""

import cvxpy as cp
import numpy as np
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.datasets import make_blobs, make_classification
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics.pairwise import rbf_kernel

from skpacbayes import EtaPriorSVC, PACBayesModelSelector, PACBayesSVC, PriorSVC, verify_certificate
from skpacbayes._kernel_machines._kernels._functions import Kernel
from skpacbayes._kernel_machines._solvers import _primal
from skpacbayes._kernel_machines._solvers._problem import Effort, Hinge

BLOCK = 40
MODELS = [PACBayesSVC(), PriorSVC(posterior_C="tied", eta=1), EtaPriorSVC(posterior_C="tied")]


@pytest.fixture(autouse=True)
def small_blocks_and_no_help(monkeypatch):
    monkeypatch.setattr(_primal, "BLOCK_ROWS", BLOCK)
    monkeypatch.delattr(_primal.PrimalProblem, "_dual")


def data(n, classes=2):
    return make_classification(n, 6, n_informative=4, n_classes=classes, flip_y=0.1, random_state=0)


def both(model, **settings):
    return [
        clone(model).set_params(solver=solver, random_state=0, **settings)
        for solver in ("cvxpy", "dual")
    ]


@pytest.mark.parametrize("free_eta", [False, True])
@pytest.mark.parametrize("classes", [2, 3])
def test_the_blocks_reach_the_optimum_of_one_whole_programme(free_eta, classes):
    n, random = 100, np.random.default_rng(0)
    X, labels = data(n, classes)
    y = np.where(labels == np.arange(classes if classes > 2 else 1)[:, None], 1.0, -1.0)
    prior = 0.5 * y + random.normal(size=y.shape)
    cost = random.choice([0.0, 0.5, 3.0], n, p=[0.1, 0.5, 0.4])
    gram = rbf_kernel(X, gamma=1 / 8) + 1

    v = cp.Variable(y.shape)
    scores = (cp.Variable() if free_eta else 1) * prior + v @ np.linalg.cholesky(gram).T
    objective = cp.sum_squares(v) / 2 + cp.sum(cp.pos(1 - cp.multiply(y, scores)) @ cost)
    optimum = cp.Problem(cp.Minimize(objective)).solve(cp.CLARABEL)

    kernel, effort = Kernel("rbf", 2.0, 3, 1.0, 1.0), Effort(1e-4, 1000, 2**20)
    problem = _primal.PrimalProblem(kernel, X, np.arange(n), effort)
    # A start from another prior and a greater C is outside the box, and breaks η's constraint.
    start = problem.solve(Hinge(y, 2 * cost, -prior))
    if free_eta:
        eta, found = problem.solve_with_free_scale(Hinge(y, cost), prior, start, 1.0)
    else:
        eta, found = 1, problem.solve(Hinge(y, cost, prior), start)
    step = found.beta @ gram
    losses = np.maximum(0, 1 - y * (eta * prior + step))
    assert found.converged
    assert np.vdot(found.beta, step) / 2 + (losses @ cost).sum() == pytest.approx(optimum, rel=1e-4)
    assert not found.beta[:, cost == 0].any()


@pytest.mark.parametrize("model", MODELS, ids=repr)
@pytest.mark.parametrize("case", ["sparse", "precomputed", "linear", "weighted", "copies"])
def test_each_kind_of_input_gives_the_dual_solvers_model(model, case):
    X, y = data(120, 3 if case == "weighted" else 2)
    settings = {"tol": 1e-4}
    if case == "sparse":
        X = sparse.csr_array(np.maximum(X, 0))
    elif case == "precomputed":
        X, settings["kernel"] = rbf_kernel(X, gamma=0.1), case
    elif case == "linear":
        settings["kernel"] = case
    elif case == "weighted":
        settings["class_weight"] = {0: 3.0, 1: 1.0, 2: 0.5}
    else:
        X[-6:] = X[:6]
    primal, dual = (m.fit(X, y) for m in both(model, **settings))
    np.testing.assert_allclose(primal.decision_function(X), dual.decision_function(X), atol=0.05)
    assert primal.certificate_.gibbs_bound == pytest.approx(dual.certificate_.gibbs_bound, rel=0.01)
    assert verify_certificate(primal, X, y)


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("seed", range(4))
def test_a_prior_that_separates_the_rows_needs_no_step(classes, seed):
    X, y = make_blobs(120, centers=10 * np.eye(classes), random_state=seed)
    model = EtaPriorSVC(posterior_C="tied", solver="cvxpy", random_state=seed).fit(X, y)
    assert model.prior_mask_[model.support_].all()
    assert model.score(X, y) == 1


@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_a_search_finds_the_dual_solvers_bound(model):
    grid = {"C": [1, 5], "sigma_factor": [0.5, 2]}
    searches = [PACBayesModelSelector(m, grid, criterion="gibbs_bound") for m in both(model)]
    primal, dual = (search.fit(*data(160)).certificate_.gibbs_bound for search in searches)
    assert primal == pytest.approx(dual, rel=0.01)


def test_no_programme_grows_with_the_rows(monkeypatch):
    sizes, solve = [], _primal.Programme.solve

    def record(programme, max_iter):
        sizes.append(len(programme.y))
        return solve(programme, max_iter)

    monkeypatch.setattr(_primal.Programme, "solve", record)
    model = PACBayesSVC(solver="cvxpy")
    model.fit(*data(400))
    assert len(sizes) > 3
    assert max(sizes) == BLOCK


def test_max_iter_stops_the_blocks_with_a_warning():
    with pytest.warns(ConvergenceWarning, match="raise max_iter"):
        model = PACBayesSVC(C=100, solver="cvxpy", max_iter=3).fit(*data(200))
    assert verify_certificate(model, *data(200))
