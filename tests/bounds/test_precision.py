"""Each function against its definition in high-precision arithmetic: never below, and close."""

from fractions import Fraction
from itertools import product
from math import comb

import mpmath
import numpy as np
import pytest

from skpacbayes import bounds

mp = mpmath.mp.clone()
mp.dps = 60

RISKS = [0, 1e-200, 1e-18, 1e-9, 1e-3, 0.1, 0.3, 0.5, 0.9, 1 - 1e-9, 1 - 2**-53, 1]
SIZES = [1, 2, 7, 1000, 1001, 10**6, 10**9]


def kl(q, p):
    q, p = mp.mpf(q), mp.mpf(p)
    if q != p and p in (0, 1):
        return mp.inf
    ones = q * mp.log(q / p) if q > 0 else 0
    return ones + ((1 - q) * (mp.log1p(-q) - mp.log1p(-p)) if q < 1 else 0)


def assert_inverts_kl(p, q, budget, rel=1e-13):
    assert q <= p <= 1
    assert p == 1 or kl(q, p) >= budget, (q, budget)
    assert kl(q, max(q, p * (1 - rel) - 1e-290)) <= budget, (q, budget)


def xi(n):
    """Ramanujan's integral for 1 + Q(n), which shares nothing with the code under test."""
    n = mp.mpf(n)
    points = [0, *(mp.sqrt(n) * 2**j for j in range(8))]
    with mp.workdps(30):
        return mp.quad(lambda t: mp.exp(n * mp.log1p(t / n) - t), points, method="gauss-legendre")


def log_mass(k, n, p):
    choose = mp.loggamma(n + 1) - mp.loggamma(k + 1) - mp.loggamma(n - k + 1)
    return choose + k * mp.log(p) + (n - k) * mp.log1p(-p)


def binomial_cdf(k, n, p):
    p = mp.mpf(p)
    term = total = mp.mpf(1)
    for j in range(k, 0, -1):
        term *= j * (1 - p) / ((n - j + 1) * p)
        total += term
        if term < 1e-20 * total:
            break
    return total * mp.exp(log_mass(k, n, p))


def test_binary_kl():
    pairs = [*product(RISKS, RISKS)]
    pairs += product([0.3], 0.3 * (1 + np.outer([-1, 1], np.geomspace(1e-15, 0.9, 60)).ravel()))
    for q, p in pairs:
        assert bounds.binary_kl(q, p) == pytest.approx(float(kl(q, p)), rel=1e-13, abs=0)


def test_kl_inverse_at_the_extremes():
    budgets = [0, 5e-324, 1e-220, 1e-40, 1e-30, 1e-20, 1e-9, 1e-3, 0.5, 5, 36, 800, 1e308, np.inf]
    for q, budget in product([5e-324, *RISKS], budgets):
        assert_inverts_kl(bounds.kl_inverse(q, budget), q, budget)


def test_kl_inverse_at_random():
    rng = np.random.default_rng(0)
    small = 10 ** rng.uniform(-14, 0, 1000)
    q = np.r_[small, 1 - small, rng.random(1000)]
    budget = q * (1 - q) * 10 ** rng.uniform(-12, 4, len(q))
    for row in zip(bounds.kl_inverse(q, budget), q, budget, strict=True):
        assert_inverts_kl(*row)


@pytest.mark.parametrize("n", [1, 2, 3, 50])
def test_log_xi_against_its_defining_sum(n):
    exact = Fraction(sum(comb(n, k) * k**k * (n - k) ** (n - k) for k in range(n + 1)), n**n)
    assert 0 <= bounds.log_xi(n) - mp.log(mp.mpf(exact.numerator) / exact.denominator) < 1e-13


@pytest.mark.parametrize("n", [*SIZES, 999, 5000, 10**12])
def test_log_xi_against_an_integral(n):
    assert 0 <= bounds.log_xi(n) - mp.log(xi(n)) < 1e-10


def maurer(kl, n, delta):
    return kl + mp.log(2 * mp.sqrt(n) / delta)


def catoni_exponent(q, kl, n, delta, c):
    return c * q + (kl + mp.log(1 / delta)) / n


# The function, values of its free parameter, and the formula as published.
CLOSED_FORMS = {
    "hoeffding": (
        lambda q, kl, n, d, w: bounds.hoeffding_bound(q, n, d, weight=w),
        [1, 1e-200],
        lambda q, kl, n, d, w: q + mp.sqrt(mp.log(1 / (d * w)) / (2 * n)),
    ),
    "mcallester": (
        bounds.mcallester_bound,
        [],
        lambda q, kl, n, d: q + mp.sqrt(maurer(kl, n, d) / (2 * n)),
    ),
    "older mcallester": (
        lambda *terms: bounds.mcallester_bound(*terms, older=True),
        [],
        lambda q, kl, n, d: q + mp.sqrt((kl + mp.log(n / d)) / (2 * (n - 1))) if n > 1 else 1,
    ),
    "quadratic": (
        bounds.quadratic_bound,
        [],
        lambda q, kl, n, d: (
            (mp.sqrt(q + maurer(kl, n, d) / (2 * n)) + mp.sqrt(maurer(kl, n, d) / (2 * n))) ** 2
        ),
    ),
    "lambda": (
        bounds.lambda_bound,
        [1e-5, 0.7, 2 - 1e-6],
        lambda q, kl, n, d, lam: q / (1 - lam / 2) + maurer(kl, n, d) / (n * lam * (1 - lam / 2)),
    ),
    "catoni": (
        bounds.catoni_bound,
        [1e-6, 0.7, 800],
        lambda *t: (1 - mp.exp(-catoni_exponent(*t))) / (1 - mp.exp(-t[-1])),
    ),
    "linear catoni": (
        lambda *terms: bounds.catoni_bound(*terms, linear=True),
        [1e-6, 0.7, 800],
        lambda *t: catoni_exponent(*t) / (1 - mp.exp(-t[-1])),
    ),
    "catoni lambda": (
        bounds.catoni_lambda_bound,
        [0.5 + 1e-7, 3, 1e5],
        lambda q, kl, n, d, lam: (q + lam * (kl + mp.log(1 / d)) / n) / (1 - 1 / (2 * lam)),
    ),
    "alquier": (
        bounds.alquier_bound,
        [0.1, 90, 1e6],
        lambda q, kl, n, d, lam: q + (kl + mp.log(1 / d) + lam**2 / (8 * n)) / lam,
    ),
}


@pytest.mark.parametrize("name", CLOSED_FORMS)
def test_closed_forms(name):
    bound, free, formula = CLOSED_FORMS[name]
    axes = [[0, 1e-7, 0.13], [0, 11.3], SIZES, [1e-200, 0.05, 0.999], *([free] if free else [])]
    for terms in product(*axes):
        exact = min(formula(*map(mp.mpf, terms)), 1)
        assert exact <= bound(*terms) <= exact * (1 + 1e-13), terms


@pytest.mark.parametrize("n", SIZES)
def test_bounds_that_invert_kl(n):
    moments = {"exact": xi(n), "2sqrt(n)": 2 * mp.sqrt(n), "n+1": mp.mpf(n + 1)}
    for q, delta in product([0, 1e-7, 0.13], [1e-200, 0.05]):
        p = bounds.chernoff_bound(q, n, delta, weight=1e-150)
        assert_inverts_kl(p, q, -mp.log(mp.mpf(delta) * 1e-150) / n)
        for name, moment in moments.items():
            p = bounds.kl_bound(q, 2.5, n, delta, xi=name)
            assert_inverts_kl(p, q, (2.5 + mp.log(moment / delta)) / n, rel=1e-10)


def just_below(p, k, n):
    return p - p * (1e-12 + (1 - p) * (1e-8 + 1e-13 * n / np.sqrt(k + 1)))


def counts(n, deltas):
    ks = sorted(k for k in {0, 1, 7, 38, 120, 999, min(n // 3, 10**5), n - 50} if 0 <= k < n)
    return np.array([*product(ks, deltas)]).T


@pytest.mark.parametrize("n", [*SIZES, 10**8 + 7, 10**12])
def test_binomial_tail(n):
    ks, deltas = counts(n, [1e-100, 1e-12, 0.01, 0.5, 0.9])
    for k, delta, p in zip(ks, deltas, bounds.binomial_tail_bound(ks, n, deltas), strict=True):
        assert p == 1 or binomial_cdf(int(k), n, p) <= delta
        assert binomial_cdf(int(k), n, just_below(p, k, n)) > delta


@pytest.mark.parametrize("n", [1, 2, 7, 60, 250])
def test_pick_to_learn_against_its_defining_sum(n):
    def psi(k, delta, risk):
        terms = (comb(m, k) * (1 - mp.mpf(risk)) ** (m - n) for m in range(k, n))
        return delta / mp.mpf(n) * mp.fsum(terms) / comb(n, k)

    ks, deltas = counts(n, [1e-12, 0.01, 0.9])
    for k, delta, p in zip(ks, deltas, bounds.pick_to_learn_bound(ks, n, deltas), strict=True):
        assert psi(int(k), delta, p * (1 - 1e-8)) < 1 <= psi(int(k), delta, p)


@pytest.mark.parametrize("n", [10**4, 10**6, 10**8 + 7, 10**9, 10**12])
def test_pick_to_learn_for_many_rows(n):
    def psi(k, delta, risk):
        risk = mp.mpf(risk)
        return delta * (1 - binomial_cdf(k, n, risk)) / (n * risk * mp.exp(log_mass(k, n, risk)))

    ks, deltas = counts(n, [1e-100, 0.01, 0.5])
    for k, delta, p in zip(ks, deltas, bounds.pick_to_learn_bound(ks, n, deltas), strict=True):
        assert psi(int(k), delta, p) >= 1
        assert psi(int(k), delta, just_below(p, k, n)) < 1
