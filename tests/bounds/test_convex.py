import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import logsumexp
from scipy.stats import binom

from skpacbayes import bounds
from skpacbayes.bounds import _convex

Q = np.array([0, 0.01, 0.3, 0.9, 1])


def catoni(q, p):
    return -np.log1p(p * np.expm1(-1.5)) - 1.5 * q


def squared(q, p):
    return 2 * (q - p) ** 2


@pytest.mark.parametrize("n", [1, 3, 60])
def test_kl_gives_the_kl_bound(n):
    value = bounds.convex_bound(Q, 2, n, 0.05, bounds.binary_kl)
    assert (bounds.kl_bound(Q, 2, n, 0.05) <= value).all()
    assert (value <= bounds.kl_bound(Q, 2.011, n, 0.05) + 1e-8).all()


def test_catonis_function_gives_catonis_bound_for_each_n():
    n = np.array([[200], [1], [200], [15]])
    value = bounds.convex_bound(Q, 2, n, 0.05, catoni)
    assert (bounds.catoni_bound(Q, 2, n, 0.05, 1.5) <= value).all()
    assert (value <= bounds.catoni_bound(Q, 2.011, n, 0.05, 1.5)).all()


@pytest.mark.parametrize("n", [1, 500, 10**9])
def test_a_closed_form_serves_any_n(n):
    value = bounds.convex_bound(Q, 2, n, 0.05, bounds.binary_kl, log_moment=bounds.log_xi(n))
    assert_allclose(value, bounds.kl_bound(Q, 2, n, 0.05), rtol=1e-8)
    value = bounds.convex_bound(Q, 2, n, 0.05, catoni, log_moment=0)
    assert_allclose(value, bounds.catoni_bound(Q, 2, n, 0.05, 1.5), rtol=1e-8)


@pytest.mark.parametrize(
    "divergence",
    [squared, lambda q, p: np.abs(q - p), lambda q, p: 9 * np.maximum(p - q - 0.1, 0) ** 2],
)
@pytest.mark.parametrize("n", [1, 7, 80])
def test_the_bracket_is_above_a_fine_grid(divergence, n):
    k, risk = np.arange(n + 1), np.linspace(0, 1, 4001)[:, None]
    grid = logsumexp(binom.logpmf(k, n, risk) + n * divergence(k / n, risk), axis=1).max()
    lower, upper = _convex.bracket_log_moment(divergence, n)
    # The bracket is for Δ with p drawn in from the ends, which moves the moment by a hair.
    assert grid - 1e-5 <= upper <= lower + 0.01
    assert lower <= grid + 1e-4


def test_the_bracket_holds_a_peak_that_no_grid_point_hits():
    # For Δ = c(p − q) the moment is (exp(cr)(1 − r + r exp(−c)))ⁿ, largest at this r.
    n, c = 10_000, 3.0
    r = 1 / -np.expm1(-c) - 1 / c
    exact = n * (c * r + np.log1p(r * np.expm1(-c)))
    lower, upper = _convex.bracket_log_moment(lambda q, p: c * (p - q), n)
    assert lower < exact < upper <= lower + 0.01


def test_a_divergence_that_works_in_place_gives_the_same_bound():
    def in_place(q, p):
        p -= q
        return 2 * p**2

    terms = 0.1, 2, 20, 0.05
    assert bounds.convex_bound(*terms, in_place) == bounds.convex_bound(*terms, squared)


@pytest.mark.parametrize(
    ("divergence", "cause"),
    [
        (lambda q, p: np.sqrt(np.abs(q - p)), "jointly convex"),
        (lambda q, p: q * p, "jointly convex"),
        (lambda q, p: np.where(q == 0, np.nan, p - q), "must be finite"),
        (lambda q, p: np.sum(p - q), "elementwise"),
        ("kl", "must be a function"),
    ],
)
def test_an_unfit_divergence_is_refused(divergence, cause):
    with pytest.raises(ValueError, match=cause):
        bounds.convex_bound(0.1, 2, 20, 0.05, divergence)


def test_too_many_rows_name_the_limit():
    with pytest.raises(ValueError, match=r"up to 10000.*log_moment"):
        bounds.convex_bound(0.1, 2, 10_001, 0.05, squared)


def test_a_bracket_that_does_not_close_is_refused(monkeypatch):
    monkeypatch.setattr(_convex, "_MAX_INTERVALS", 4)
    with pytest.raises(ValueError, match="could not be bracketed"):
        bounds.convex_bound(0.1, 2, 50, 0.05, bounds.binary_kl)


@pytest.mark.parametrize("kl", [0, 1000])
def test_an_impossible_closed_form_is_refused(kl):
    with pytest.raises(ValueError, match="log_moment is too small"):
        bounds.convex_bound(0.1, kl, 20, 0.05, squared, log_moment=-1)
