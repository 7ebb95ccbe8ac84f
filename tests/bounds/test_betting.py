"""The betting bound: its definition, its relation to Chernoff's, and its exact coverage."""

from itertools import product

import mpmath
import numpy as np
import pytest
from scipy.stats import multinomial

from skpacbayes.bounds import betting_bound, chernoff_bound

mp = mpmath.mp.clone()
mp.dps = 50


def greatest_log_product(values, counts, risk):
    """Maximise ln Π (1 − c + c(1 − ℓ)/(1 − R)), which is concave in c, by bisection."""
    gains = [(1 - mp.mpf(value)) / (1 - mp.mpf(risk)) - 1 for value in values]
    terms, low, high = list(zip(counts, gains, strict=True)), mp.mpf(0), mp.mpf(1)
    for _ in range(130):
        c = (low + high) / 2
        low, high = (c, high) if sum(k * g / (1 + c * g) for k, g in terms) > 0 else (low, c)
    return sum(k * mp.log1p(low * g) for k, g in terms)


@pytest.mark.parametrize("delta", [1e-100, 1e-9, 0.05, 0.9, 1 - 1e-15])
@pytest.mark.parametrize(
    ("values", "counts"),
    [
        ([0.0], [1]),
        ([0.0], [10**6]),
        ([0.3], [40]),
        ([1e-200, 1e-12], [500, 500]),
        ([0, 1], [1, 30]),
        ([0, 1], [10**6 - 1, 1]),
        ([0, 1], [500_000, 500_000]),
        ([0.1, 0.3], [250, 250]),
        ([0, 1 / 3, 2 / 3, 1], [70, 20, 7, 3]),
        ([0.2, 1 - 1e-12], [3, 4]),
    ],
)
def test_it_is_just_above_the_root_of_its_definition(values, counts, delta):
    bound = betting_bound(np.repeat(values, counts), delta)
    assert bound == 1 or greatest_log_product(values, counts, bound) >= -mp.log(delta)
    assert greatest_log_product(values, counts, bound * (1 - 1e-12)) < -mp.log(delta)


@pytest.mark.parametrize("n", [1, 20, 1000, 10**6])
@pytest.mark.parametrize("rate", [0, 0.001, 0.1, 0.5, 1])
def test_it_is_chernoffs_bound_on_errors(n, rate):
    errors = np.arange(n) < rate * n
    expected = chernoff_bound(errors.mean(), n, 0.05)
    assert betting_bound(errors, 0.05) == pytest.approx(expected, rel=1e-12)


@pytest.mark.parametrize("size", [2, 3, 5, 20])
@pytest.mark.parametrize("correlation", [0.05, 0.8])
def test_it_is_under_chernoffs_on_the_error_rates_of_groups(size, correlation):
    random, total = np.random.default_rng(0), 1 / correlation - 1
    for n, rate in product([20, 5000], [0.01, 0.1, 0.5]):
        losses = random.binomial(size, random.beta(rate * total, (1 - rate) * total, n)) / size
        gap = chernoff_bound(losses.mean(), n, 0.05) - losses.mean()
        share = (betting_bound(losses, 0.05) - losses.mean()) / gap
        # With many groups it is the ratio of the standard deviations.
        limit = np.sqrt(correlation + (1 - correlation) / size)
        assert share <= (1 + 1e-9 if n == 20 else min(limit + 0.05, 1))


def worst_failure(values, n, delta):
    """Sum the failures over every sample from three values, for many distributions on them."""
    samples = np.array([(a, b, n - a - b) for a in range(n + 1) for b in range(n + 1 - a)])
    bounds = np.array([betting_bound(np.repeat(values, sample), delta) for sample in samples])
    chances = np.random.default_rng(0).dirichlet([0.5] * 3, 300)
    mass = multinomial.pmf(samples, n, chances[:, None])
    return (mass * (bounds < (chances @ values)[:, None])).sum(axis=1).max()


@pytest.mark.parametrize("values", [(0, 0.5, 1), (0, 0.05, 1), (0.2, 0.3, 1), (0, 0.9, 1)])
@pytest.mark.parametrize("n", [1, 2, 5, 16])
@pytest.mark.parametrize("delta", [0.05, 0.5, 0.9])
def test_coverage_is_exact_with_c_chosen_from_the_losses(values, n, delta):
    assert worst_failure(values, n, delta) <= delta


def test_the_enumeration_notices_a_delta_that_is_too_large():
    assert worst_failure((0, 0.5, 1), 5, 0.075) > 0.05


def test_coverage_on_continuous_losses_and_with_a_leak():
    draws = np.random.default_rng(0).beta(0.5, 2, (200, 30, 50))
    assert np.mean([betting_bound(draw[0], 0.1) < 0.2 for draw in draws]) <= 0.1
    best_of_many = draws[np.arange(200), draws.mean(axis=2).argmin(axis=1)]
    assert np.mean([betting_bound(losses, 0.1) < 0.2 for losses in best_of_many]) > 0.1


def test_the_order_does_not_matter_and_the_losses_stay_unchanged():
    losses = np.random.default_rng(0).random(1000, dtype=np.float32)
    losses.flags.writeable = False
    bound = betting_bound(losses, 0.05)
    assert type(bound) is float
    assert bound == betting_bound(losses[::-1].tolist(), 0.05)


def test_no_losses_certify_nothing():
    assert betting_bound([], 0.05) == 1


@pytest.mark.parametrize("losses", [[-1e-9], [1.001], [np.nan], ["0.1"], 0.1, [[0.1, 0.2]]])
def test_bad_losses_are_named(losses):
    with pytest.raises(ValueError, match=r"^losses must"):
        betting_bound(losses, 0.05)


@pytest.mark.parametrize("delta", [0, 1, np.nan, [0.05, 0.1]])
def test_a_bad_delta_is_named(delta):
    with pytest.raises(ValueError, match=r"^delta must"):
        betting_bound([0.1], delta)
