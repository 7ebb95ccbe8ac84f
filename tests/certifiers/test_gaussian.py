import mpmath
import numpy as np
import pytest
from scipy.optimize import minimize_scalar
from scipy.special import ndtr

from skpacbayes import PACBayesSVC, PriorSVC, bounds, verify_certificate
from skpacbayes._certifiers import _margins
from skpacbayes._certifiers._gaussian import (
    RUNGS,
    GaussianCertifier,
    Geometry,
    Ladder,
    catoni_tangent,
)
from skpacbayes._certifiers._margins import LossCurves, _several_rivals, expected_loss
from skpacbayes._core._scores import leads
from skpacbayes._core._task import Task
from skpacbayes.risks import Error
from skpacbayes.risks._targets import Classes, Outcomes


@pytest.mark.parametrize("classes", [3, 10, 30])
@pytest.mark.parametrize(("spread", "theta"), [(0.0, 0.0), (1.0, 0.0), (4.0, 1.5)])
def test_the_quadrature_rounds_up_and_is_tight(classes, spread, theta):
    f = spread * np.random.default_rng(classes).normal(size=classes)
    f[0] += spread
    gaps = f[0] - f[1:] - np.sqrt(2) * theta
    right = mpmath.quad(
        lambda t: mpmath.npdf(t) * mpmath.fprod(mpmath.ncdf(t + gap) for gap in gaps),
        [-9, -3, 0, 3, 9],
    )
    (loss,) = expected_loss(leads(f[None], np.array([0])), theta)
    assert -1e-15 <= loss - float(1 - right) <= 1e-8


def test_the_table_of_the_quadrature_rounds_up_at_its_edges():
    gaps = np.array([[-10.5, 0], [-10, 0], [-9.999, 1], [0.3, 14.999], [0.3, 15], [0.3, 40]])
    exact = [
        1
        - mpmath.quad(
            lambda t, a=a, b=b: mpmath.npdf(t) * mpmath.ncdf(t + a) * mpmath.ncdf(t + b),
            [-9, 0, 9, 20],
        )
        for a, b in gaps
    ]
    excess = _several_rivals(gaps) - np.array(exact, float)
    assert ((excess >= 0) & (excess <= 1e-8)).all()


def test_the_loss_of_many_classes_matches_draws():
    random = np.random.default_rng(0)
    f = np.array([0.3, 1.5, -1.0, 1.0])
    draws = f + random.normal(size=(200_000, 4))
    lead = draws[:, 1] - np.delete(draws, 1, axis=1).max(axis=1)
    (loss,) = expected_loss(leads(f[None], np.array([1])), 0.5)
    assert loss == pytest.approx(np.mean(lead <= np.sqrt(2) * 0.5), abs=0.004)


def test_the_histogram_follows_the_exact_loss():
    margins = np.random.default_rng(0).normal(0.1, 0.1, size=(500, 1))
    margins[:5] = -np.inf
    mu, thetas = np.geomspace(0.5, 1e6, 40), np.array([0.0, 2.0])
    exact = ndtr(thetas[:, None, None] - mu[:, None] * margins.T).mean(axis=2)
    estimate = LossCurves(margins, np.full(500, 1 / 500), thetas).at(mu)
    np.testing.assert_allclose(estimate, exact, atol=3e-4)


@pytest.mark.parametrize("classes", [3, 9, 30])
def test_the_histogram_counts_a_row_once_however_many_rivals_beat_it(classes):
    margins = leads(np.random.default_rng(0).normal(size=(500, classes)), np.zeros(500, int))
    margins[:5] = -np.inf
    estimate = LossCurves(margins, np.full(500, 1 / 500), np.array([0.0, 4.0])).at(np.array([1e7]))
    np.testing.assert_allclose(estimate, np.mean(margins.min(axis=1) <= 0), atol=3e-4)


@pytest.mark.parametrize("seed", range(3))
def test_many_overlapping_classes_get_about_a_hold_outs_bound(seed):
    random = np.random.default_rng(seed)
    y = random.integers(12, size=1200)
    X = random.normal(size=(1200, 12)) + 0.9 * np.eye(12)[y]
    model = PriorSVC(C=0.1, random_state=seed).fit(X, y)
    unseen = ~model.prior_mask_
    errors = np.sum(model.predict(X[unseen]) != y[unseen])
    held_out = bounds.binomial_tail_bound(errors, unseen.sum(), 0.05)
    assert max(model.certificate_.risk_bound, model.certificate_.gibbs_bound) < held_out + 0.04


def test_the_divergence_is_that_of_two_gaussians():
    random = np.random.default_rng(0)
    u, direction = random.normal(size=(2, 5))
    direction /= np.linalg.norm(direction)
    covariance = np.eye(5) + (7.0**2 - 1) * np.outer(direction, direction)
    inverse, offset = np.linalg.inv(covariance), u - 7.0 * direction
    expected = (np.trace(inverse) + offset @ inverse @ offset - 5 + np.log(7.0**2)) / 2
    along = u @ direction
    across = np.linalg.norm(u - along * direction)
    assert Ladder.stretched(np.array([7.0])).divergence(along, across) == pytest.approx(expected)


@pytest.mark.parametrize(
    "ladder",
    [Ladder(), Ladder.mixture(RUNGS), Ladder.mixture(RUNGS, 0.85), Ladder.stretched(RUNGS)],
)
def test_weights_sum_to_one(ladder):
    assert np.exp(-ladder.cost).sum() == pytest.approx(1, abs=1e-12)
    assert np.exp(-ladder.theta_cost).sum() == pytest.approx(1, abs=1e-12)


@pytest.mark.parametrize(
    ("ladder", "angle"),
    [
        (Ladder(), 1.0),
        (Ladder.mixture(10 * RUNGS), 0.05),
        (Ladder.stretched(np.array([50.0])), 0.2),
    ],
)
def test_the_search_finds_the_least_bound_over_mu(ladder, angle):
    n, cos, sin = 800, np.cos(angle), np.sin(angle)
    margins = np.random.default_rng(1).normal(0.12, 0.08, size=(n, 1))

    def bound(log_mu):
        mu = np.exp(log_mu)
        kl = (ladder.divergence(mu * cos, mu * sin)[:, 0] + ladder.cost).min()
        return bounds.kl_bound(ndtr(-mu * margins).mean(), kl, n, 0.05)

    grid = np.linspace(0, 8, 1500)
    start = grid[np.argmin([bound(point) for point in grid])]
    least = minimize_scalar(bound, bounds=(start - 0.01, start + 0.01), method="bounded").fun
    task = Task(Outcomes(np.zeros(n, int), Classes(np.arange(2))), {"error": Error()}, 0.05)
    found = task.certify(GaussianCertifier(Geometry(margins, cos, sin, 1.0), ladder))
    assert least - 1e-7 <= found.gibbs_bound <= least * 1.001


def test_catoni_at_its_tangent_is_the_kl_bound_without_xi():
    c = catoni_tangent(0.08, np.log(100) / 1000)
    assert bounds.catoni_bound(0.08, 0, 1000, 0.01, c) == pytest.approx(
        bounds.chernoff_bound(0.08, 1000, 0.01)
    )


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("kind", [PACBayesSVC, PriorSVC])
@pytest.mark.parametrize(("C", "size"), [(5e-164, 1.0), (1e-162, 1.0), (1.0, 1e-162)])
def test_norms_that_underflow_certify_nothing(kind, C, size):
    random = np.random.default_rng(0)
    X, y = size * random.normal(size=(300, 600)), random.integers(2, size=300)
    model = kind(C=C, kernel="linear", fit_intercept=False, solver="dual", random_state=0)
    assert model.fit(X, y).certificate_.gibbs_bound >= 0.5


def many_classes():
    random = np.random.default_rng(0)
    y = random.integers(6, size=600)
    return random.normal(size=(600, 6)) + 2 * np.eye(6)[y], y


def test_a_trivial_bound_gets_no_quadrature_and_no_figure_changes(monkeypatch):
    X, y = many_classes()
    calls = []
    monkeypatch.setattr(
        _margins, "_several_rivals", lambda g: calls.append(1) or _several_rivals(g)
    )
    quick = PACBayesSVC(C=10, random_state=0).fit(X, y)
    assert len(calls) <= 2
    with monkeypatch.context() as patch:  # as releases up to 0.3.0 did
        patch.setattr(GaussianCertifier, "_is_hopeless", lambda *arguments: False)
        full = PACBayesSVC(C=10, random_state=0).fit(X, y)
    assert len(calls) >= 8
    for name in ("risk_bound", "gibbs_bound", "class_bounds"):
        assert getattr(quick.certificate_, name) == getattr(full.certificate_, name)
    assert verify_certificate(quick, X, y)
    assert verify_certificate(full, X, y)
