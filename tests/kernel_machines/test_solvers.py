import os
import signal
import subprocess
import sys

import numpy as np
import pytest
from scipy import sparse
from sklearn.datasets import load_breast_cancer, make_blobs, make_classification
from sklearn.exceptions import ConvergenceWarning
from sklearn.svm import SVC, LinearSVC

from skpacbayes import CompressionSVC, EtaPriorSVC, PACBayesSVC, PriorSVC, ProbitClassifier
from skpacbayes._kernel_machines._kernels._functions import Kernel
from skpacbayes._kernel_machines._solvers._features import FeatureProblem
from skpacbayes._kernel_machines._solvers._primal import PrimalProblem
from skpacbayes._kernel_machines._solvers._probit import ProbitLoss
from skpacbayes._kernel_machines._solvers._problem import Effort, Hinge
from skpacbayes._kernel_machines._solvers._working_set import KernelProblem


def data(n, classes=2):
    return make_classification(
        n, 6, n_informative=4, n_classes=classes, flip_y=0.1, class_sep=1.2, random_state=0
    )


def primal_and_dual(gram, y, C, beta):
    scores = gram @ beta
    norm = beta @ scores / 2
    return norm + C * np.maximum(0, 1 - y * scores).sum(), y @ beta - norm


PROGRAMMES = [
    PACBayesSVC(),
    PriorSVC(posterior_C="tied", eta=1),
    PriorSVC(posterior_C=0.3, eta=2.5),
    EtaPriorSVC(posterior_C="tied"),
]


@pytest.mark.parametrize("model", PROGRAMMES, ids=repr)
@pytest.mark.parametrize(("kernel", "classes"), [("rbf", 2), ("linear", 2), ("poly", 3)])
def test_both_solvers_find_the_same_classifier(model, kernel, classes):
    X, y = data(90, classes)
    weight = np.random.default_rng(0).uniform(0.5, 2, len(y))
    settings = {**model.get_params(), "kernel": kernel, "C": 2.0, "tol": 1e-8, "random_state": 0}
    primal, dual = (
        type(model)(**{**settings, "solver": solver, "max_iter": 10_000}).fit(X, y, weight)
        for solver in ("cvxpy", "dual")
    )
    assert (primal.solver_, dual.solver_) == ("cvxpy", "dual")
    np.testing.assert_allclose(primal.decision_function(X), dual.decision_function(X), atol=2e-3)
    assert primal.certificate_.gibbs_bound == pytest.approx(dual.certificate_.gibbs_bound, abs=1e-3)


@pytest.mark.parametrize("solver", ["cvxpy", "dual"])
@pytest.mark.parametrize("intercept", [False, True])
@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_the_linear_kernel_agrees_with_liblinear(solver, intercept, container):
    X, y = data(150)
    oracle = LinearSVC(loss="hinge", fit_intercept=intercept, tol=1e-9, max_iter=10**6).fit(X, y)
    ours = PACBayesSVC(kernel="linear", fit_intercept=intercept, solver=solver, tol=1e-9)
    ours.fit(container(X), y)
    np.testing.assert_allclose(ours.coef_, oracle.coef_, atol=1e-4)
    np.testing.assert_allclose(ours.intercept_, oracle.intercept_, atol=1e-4)


@pytest.mark.parametrize(("kernel", "factor"), [("linear", 1), ("rbf", 2.5)])
def test_each_of_five_classes_is_a_binary_svm_against_the_rest(kernel, factor):
    X, y = data(150, classes=5)
    settings = {"kernel": kernel, "sigma": 3.0, "solver": "dual", "tol": 1e-9}
    binary = [PACBayesSVC(C=factor, **settings).fit(X, y == k) for k in range(5)]
    np.testing.assert_allclose(
        PACBayesSVC(**settings).fit(X, y).decision_function(X).T,
        [model.decision_function(X) for model in binary],
        atol=1e-3,
    )


def test_many_classes_are_as_accurate_as_in_svc():
    errors = np.zeros(2)
    for seed in range(6):
        X, y = make_blobs(2000, 6, centers=60, cluster_std=1.5, random_state=seed)
        ours = PACBayesSVC().fit(X[:1000], y[:1000])
        theirs = SVC(gamma=0.5 / ours.sigma_**2).fit(X[:1000], y[:1000])
        errors += [1 - model.score(X[1000:], y[1000:]) for model in (ours, theirs)]
    assert errors[0] <= 1.15 * errors[1]


@pytest.mark.parametrize("cache_bytes", [2**26, 2**19], ids=["whole", "active sets"])
@pytest.mark.parametrize("single", [True, False])
def test_the_gap_is_closed_along_a_warm_path(cache_bytes, single):
    X, labels = data(700)
    y, kernel = 2.0 * labels - 1, Kernel("rbf", 3.0, 3, 1.0, 0.5)
    effort = Effort(1e-3, 1000, cache_bytes)
    problem = KernelProblem(kernel, X, np.arange(700), effort, single=single)
    assert (problem.whole is None) == (cache_bytes == 2**19)
    assert problem.memory.nbytes <= cache_bytes
    gram = np.exp(-((X[:, None] - X) ** 2).sum(-1) / 18) + 0.5
    solution = None
    for C in (0.01, 1.0, 30.0, 0.1):
        solution = problem.solve(Hinge(y[None], np.full(700, C)), solution)
        beta = solution.beta[0]
        primal, dual = primal_and_dual(gram, y, C, beta)
        assert solution.converged
        assert ((y * beta >= 0) & (y * beta <= C)).all()
        # At an exact optimum, rounding can leave the gap just below zero.
        assert -1e-12 * primal <= primal - dual <= 1.1e-3 * primal


@pytest.mark.parametrize("kind", [PACBayesSVC, EtaPriorSVC, ProbitClassifier, CompressionSVC])
@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_max_iter_of_minus_one_sets_no_limit(kind, kernel):
    X, y = data(80)
    ample = kind(kernel=kernel, random_state=0).fit(X, y)
    for max_iter in (-1, 10**30):
        model = kind(kernel=kernel, max_iter=max_iter, random_state=0).fit(X, y)
        np.testing.assert_array_equal(model.dual_coef_, ample.dual_coef_)
    with pytest.raises(ValueError, match="-1 for no limit"):
        kind(max_iter=-2).fit(X, y)


def test_a_warm_start_saves_steps():
    X, labels = data(700)
    problem = KernelProblem(
        Kernel("rbf", 3.0, 3, 1.0, 0.0), X, np.arange(700), Effort(1e-3, 1000, 2**26), single=True
    )
    hinges = [Hinge(2.0 * labels[None] - 1, np.full(700, C)) for C in (10.0, 11.0)]
    warm = problem.solve(hinges[1], problem.solve(hinges[0]))
    assert warm.epochs < problem.solve(hinges[1]).epochs


def test_badly_scaled_linear_data_converges():
    X, labels = load_breast_cancer(return_X_y=True)
    y, kernel = 2.0 * labels - 1, Kernel("linear", 1.0, 3, 1.0, 1.0)
    problem = FeatureProblem(kernel, X, np.arange(len(y)), Effort(1e-3, 1000, 1), None)
    solution = problem.solve(Hinge(y[None], np.ones(len(y))))
    primal, dual = primal_and_dual(X @ X.T + 1, y, 1.0, solution.beta[0])
    assert solution.converged
    assert primal - dual <= 1e-3 * primal


def houses(n, seed=0, price=300_000):
    random = np.random.default_rng(seed)
    age, relative = random.uniform(20, 70, n), random.normal(1, 1 / 6, n)
    y = (age - 45) / 14 + 3 * (relative - 1) + random.normal(0, 0.2, n) > 0
    return np.column_stack([age, price * relative]), y.astype(int)


@pytest.mark.parametrize(
    ("kind", "n"),
    [
        (PriorSVC, 400),
        (EtaPriorSVC, 400),
        (PACBayesSVC, 200),
        (ProbitClassifier, 200),
        (CompressionSVC, 100),
    ],
)
@pytest.mark.parametrize("price", [3000, 300_000])
def test_cvxpy_matches_the_dual_solver_on_badly_scaled_features(kind, n, price):
    primal, dual = (
        kind(kernel="linear", solver=solver, random_state=0).fit(*houses(n, price=price))
        for solver in ("cvxpy", "dual")
    )
    test = houses(2000, 1, price)
    assert primal.score(*test) == pytest.approx(dual.score(*test), abs=0.02)
    assert primal.score(*test) > 0.75


@pytest.mark.parametrize("function", ["linear", "poly", "rbf", lambda A, B: A @ B.T])
@pytest.mark.parametrize("price", [3, 3000, 300_000, 3e8])
def test_cvxpy_says_converged_only_of_weights_that_are(function, price):
    X, labels = houses(60, price=price)
    y, kernel = 2.0 * labels - 1, Kernel(function, 100.0, 2, 1.0, 1.0)
    problem = PrimalProblem(kernel, X, np.arange(60), Effort(1e-3, 1000, 2**20))
    solution = problem.solve(Hinge(y[None], np.ones(60)))
    gram = kernel.against(X, np.arange(60)).matrix(X) + 1
    primal, dual = primal_and_dual(gram, y, 1.0, solution.beta[0])
    assert solution.converged or price > 3
    # Where the rows are all but separated the objective is tiny, and the gap is measured in losses.
    assert not solution.converged or primal - dual <= 2e-3 * max(primal, 1)


def test_features_beyond_both_solvers_warn():
    with pytest.warns(ConvergenceWarning, match="scale the features"):
        PACBayesSVC(kernel="linear", solver="cvxpy").fit(*houses(200, price=3e8))


@pytest.mark.parametrize("model", PROGRAMMES, ids=repr)
@pytest.mark.parametrize(("kernel", "C"), [("rbf", 1e-3), ("rbf", 1e4), ("linear", 2), ("poly", 2)])
def test_cvxpy_needs_no_help_on_scaled_features(model, kernel, C, monkeypatch):
    monkeypatch.delattr(PrimalProblem, "_dual")
    settings = {"kernel": kernel, "C": C, "solver": "cvxpy", "tol": 1e-8, "random_state": 0}
    type(model)(**model.get_params() | settings).fit(*data(90))


def test_landmarks_of_full_rank_give_the_exact_svm():
    X, y = data(250)
    exact = PACBayesSVC(sigma=2.0, tol=1e-5).fit(X, y)
    landmarks = PACBayesSVC(sigma=2.0, tol=1e-5, n_components=250, random_state=0).fit(X, y)
    np.testing.assert_allclose(
        landmarks.decision_function(X), exact.decision_function(X), atol=0.02
    )


@pytest.mark.parametrize("classes", [2, 4])
def test_the_probit_gradient_matches_differences(classes):
    random = np.random.default_rng(0)
    y = random.integers(classes, size=12)
    loss = ProbitLoss(y, random.uniform(1, 2, 12), random.dirichlet(np.ones(12)))
    scores, direction = random.normal(size=(2, 1 if classes == 2 else classes, 12))
    difference = (loss(scores + 1e-6 * direction)[0] - loss(scores - 1e-6 * direction)[0]) / 2e-6
    assert (loss(scores)[1] * direction).sum() == pytest.approx(difference, rel=1e-6)


def test_the_regularised_probit_loss_reaches_the_optimum_of_scipy():
    from scipy.optimize import minimize
    from scipy.stats import norm

    X, y = data(300)
    signed = (2 * y - 1)[:, None] * X / np.linalg.norm(X, axis=1, keepdims=True)
    best = minimize(lambda u: norm.cdf(-signed @ u).mean() + 3 * (u @ u) / 2 / 300, np.zeros(6))
    model = ProbitClassifier(prior="origin", lam=3.0, kernel="linear", fit_intercept=False)
    model.fit(X, y)
    np.testing.assert_allclose(model.coef_[0], best.x, atol=0.03)
    terms = model.certificate_.terms["gibbs_bound"]
    assert terms["empirical_loss"] + 3 * terms["kl"] / 300 == pytest.approx(best.fun, rel=1e-3)


@pytest.mark.parametrize("classes", [2, 3])
def test_minimising_the_bound_beats_the_svm_that_it_starts_from(classes):
    X, y = data(400, classes)
    svm, probit = PACBayesSVC(C=10).fit(X, y), ProbitClassifier(C=10, prior="origin").fit(X, y)
    assert probit.certificate_.gibbs_bound < svm.certificate_.gibbs_bound - 0.01


@pytest.mark.parametrize("kind", [PriorSVC, ProbitClassifier])
@pytest.mark.parametrize("kernel", ["rbf", "linear"])
@pytest.mark.parametrize("verbose", [False, True])
def test_progress_shows_only_on_request(kind, kernel, verbose, capsys):
    kind(kernel=kernel, solver="dual", verbose=verbose, random_state=0).fit(*data(100))
    assert ("SVM on 50 rows" in capsys.readouterr().err) == verbose


ENDLESS_FIT = """
import numpy as np
from skpacbayes import PACBayesSVC
from skpacbayes._kernel_machines._solvers import _steps, _working_set

def announce(*arguments, descend=_working_set._descend):
    result = descend(*arguments)
    if result[0] == _steps.PAUSED:
        _working_set._descend = descend
        print("solving", flush=True)
    return result

_working_set._descend = announce
random = np.random.default_rng(0)
model = PACBayesSVC(C=1e9, sigma=1.0, tol=1e-12, max_iter=10**9)
try:
    model.fit(random.normal(size=(1500, 2)), random.integers(2, size=1500))
except KeyboardInterrupt:
    print("interrupted", hasattr(model, "certificate_"))
"""


@pytest.mark.skipif(os.name != "posix", reason="sends SIGINT")
def test_ctrl_c_stops_the_dual_solver():
    # A shell that runs the tests in the background leaves SIGINT ignored.
    script = f"import signal; signal.signal(2, signal.default_int_handler)\n{ENDLESS_FIT}"
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE, text=True) as fit:
        try:
            assert fit.stdout.readline() == "solving\n"
            fit.send_signal(signal.SIGINT)
            assert fit.communicate(timeout=60)[0] == "interrupted False\n"
        finally:
            fit.kill()
