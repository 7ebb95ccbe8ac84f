"""Gaffke's bound: its definition by two oracles, its special cases, and its exact coverage."""

from fractions import Fraction
from math import comb

import mpmath
import numpy as np
import pytest
from scipy.stats import binom, multinomial

from skpacbayes.bounds import _gaffke, betting_bound, binomial_tail_bound, gaffke_bound
from skpacbayes.bounds._gaffke import tallied_gaffke_bound

mp = mpmath.mp.clone()
mp.dps = 400


def exact_tail(values, counts, u):
    """Give P(U > u) as the sum of the residues of (z − u)ⁿ / Π (z − ℓ) at the losses above u.

    Its time grows with the square of their counts.
    """
    knots = {1.0: 1}
    for value, count in zip(values, counts, strict=True):
        knots[float(value)] = knots.get(float(value), 0) + int(count)
    powers = [(mp.mpf(knot), -count) for knot, count in knots.items()]
    powers.append((mp.mpf(u), sum(knots.values()) - 1))
    total = 0
    for pole, power in powers[:-1]:
        if pole <= u:
            continue
        others = [(pole - at, p) for at, p in powers if at != pole]
        slopes = [-sum(p / (-gap) ** k for gap, p in others) for k in range(1, -power)]
        series = [mp.fprod(gap**p for gap, p in others)]
        for k in range(1, -power):
            series.append(mp.fdot(slopes[:k], series[::-1]) / k)
        total += series[-1]
    return total


def assert_just_above(values, counts, delta, within=1e-6):
    bound = tallied_gaffke_bound(values, counts, delta)
    assert exact_tail(values, counts, bound) <= delta
    assert exact_tail(values, counts, bound * (1 - within)) > delta


@pytest.mark.parametrize("delta", [1e-290, 1e-8, 0.05, 0.9])
@pytest.mark.parametrize(
    ("values", "counts"),
    [
        ([0.0], [1]),
        ([0.7], [1]),
        ([0.3], [40]),
        ([0.0], [10**6]),
        ([1e-9], [10**9]),
        ([0.1, 0.9], [1, 1]),
        ([0.0, 1.0], [970, 30]),
        ([0.3, 1.0], [1, 30]),
        ([1e-200, 1e-12], [500, 500]),
        ([0.1, 0.3], [60, 60]),
        ([0, 1 / 3, 2 / 3, 1], [70, 20, 7, 3]),
        ([0, 0.5, 0.9], [5 * 10**9, 3, 2]),
        ([0, 0.05], [10**4, 1]),
        ([0.2, 1 - 1e-12], [3, 4]),
        ([0, 0.49, 0.5, 0.51], [1, 20, 20, 20]),
    ],
)
def test_it_is_just_above_the_exact_quantile(values, counts, delta):
    assert_just_above(values, counts, delta)


@pytest.mark.parametrize("seed", range(30))
def test_it_is_just_above_the_exact_quantile_of_random_losses(seed):
    random = np.random.default_rng(seed)
    n = random.integers(2, 40)
    losses = random.beta(*10 ** random.uniform(-1, 1, 2), n)
    assert_just_above(losses, np.ones(n), 10 ** -random.exponential(2))


@pytest.mark.parametrize("delta", [1e-290, 1e-8, 0.05])
def test_a_few_small_losses_among_billions(delta):
    assert_just_above([0, 1e-5, 1e-4], [10**9, 2, 1], delta, within=1e-4)


@pytest.mark.parametrize(
    ("name", "value"), [("_TOLERANCE", 0.1), ("_MOST_TERMS", 12), ("_MOST_STEPS", 2)]
)
def test_less_work_only_loosens_it(monkeypatch, name, value):
    monkeypatch.setattr(_gaffke, name, value)
    monkeypatch.setattr(_gaffke, "_SERIES_FROM", 0)
    random = np.random.default_rng(0)
    for n in [3, 5, 10, 30] * 5:
        losses = random.beta(0.3, 1, n)
        assert exact_tail(losses, np.ones(n), gaffke_bound(losses, 0.2)) <= 0.2


@pytest.mark.parametrize("shape", [0.001, 0.1, 1, 30])
def test_the_series_for_many_losses_changes_nothing(monkeypatch, shape):
    losses = np.random.default_rng(0).beta(shape, 2, 5000)
    bound = gaffke_bound(losses, 0.01)
    monkeypatch.setattr(_gaffke, "_SERIES_FROM", np.inf)
    assert bound == pytest.approx(gaffke_bound(losses, 0.01), rel=1e-7)


@pytest.mark.parametrize("n", [2, 30, 200])
def test_it_is_the_quantile_of_dirichlet_draws(n):
    random = np.random.default_rng(n)
    losses, draws = random.beta(0.5, 1, n), 20_000
    means = random.dirichlet(np.ones(n + 1), draws) @ np.append(1, losses)
    for delta in (0.5, 0.05):
        above = (means > gaffke_bound(losses, delta)).sum()
        assert binom.ppf(1e-4, draws, delta) <= above <= binom.isf(1e-4, draws, delta)


@pytest.mark.parametrize("delta", [1e-8, 0.05])
@pytest.mark.parametrize(("k", "n"), [(0, 1), (0, 50), (3, 20), (19, 20), (10**8, 10**9)])
def test_it_is_the_binomial_tail_on_errors(k, n, delta):
    expected = binomial_tail_bound(k, n, delta)
    assert tallied_gaffke_bound([0, 1], [n - k, k], delta) == expected
    # Losses that are not quite 0 or 1 take the general route.
    for values in ([1e-300, 1], [0, 1 - 2e-16]):
        nearly = tallied_gaffke_bound(values, [n - k, k], delta)
        assert nearly == pytest.approx(expected, rel=1e-7)


def test_it_rises_with_each_loss_and_stays_under_the_betting_bound():
    random = np.random.default_rng(0)
    losses, last = np.zeros(40), 0
    for _ in range(200):
        row = random.integers(40)
        losses[row] = min(losses[row] + 10 ** random.uniform(-5, 0), 1)
        bound = gaffke_bound(losses, 0.05)
        assert last * (1 - 1e-7) <= bound <= betting_bound(losses, 0.05) * (1 + 1e-7)
        last = bound


def mcnemar(worse, better):
    return Fraction(sum(comb(worse + better, k) for k in range(worse + 1)), 2 ** (worse + better))


@pytest.mark.parametrize("same", [0, 1, 50, 10**6])
def test_it_is_below_a_half_exactly_when_mcnemars_test_rejects(same):
    for worse in range(6):
        for better in range(14):
            p = mcnemar(worse, better)
            # The last three put δ on the p-value, and far nearer to it than the tolerance.
            for delta in (0.05, float(p), float(p) * (1 - 1e-9), float(p) * (1 + 1e-9)):
                if delta < 1:
                    bound = tallied_gaffke_bound([0, 0.5, 1], [better, same, worse], delta)
                    assert (bound < 0.5) == (p < delta)


def worst_failure(values, n, delta):
    """Sum the failures over every sample from three values, for many distributions on them."""
    samples = np.array([(a, b, n - a - b) for a in range(n + 1) for b in range(n + 1 - a)])
    bounds = np.array([tallied_gaffke_bound(values, sample, delta) for sample in samples])
    random = np.random.default_rng(0)
    # A third of them are on two values.
    chances = random.dirichlet([0.5] * 3, 900) * np.tile(1 - np.eye(9, 3), (100, 1))
    chances /= chances.sum(axis=1, keepdims=True)
    mass = multinomial.pmf(samples, n, chances[:, None] * (1 - 1e-16))
    return (mass * (bounds < (chances @ values)[:, None])).sum(axis=1).max()


@pytest.mark.parametrize(
    "values", [(0, 0.5, 1), (0, 0.05, 1), (0.2, 0.3, 1), (0, 0.9, 1), (0, 0.2, 0.6)]
)
@pytest.mark.parametrize("n", [1, 2, 5, 10])
@pytest.mark.parametrize("delta", [0.05, 0.5])
def test_it_fails_with_a_chance_of_at_most_delta(values, n, delta):
    assert worst_failure(values, n, delta) <= delta


def test_the_enumeration_notices_a_delta_that_is_too_large():
    assert worst_failure((0, 0.5, 1), 5, 0.055) > 0.05


def test_order_and_tallies_do_not_matter_and_the_losses_stay_unchanged():
    losses = np.random.default_rng(0).random(1000, dtype=np.float32).round(1)
    losses.flags.writeable = False
    bound = gaffke_bound(losses, 0.05)
    assert type(bound) is float
    assert bound == gaffke_bound(losses[::-1].tolist(), 0.05)
    values, counts = np.unique(losses, return_counts=True)
    assert bound == tallied_gaffke_bound([*values, 0.987], [*counts, 0], 0.05)


@pytest.mark.parametrize("losses", [[], [1], [1.0] * 100])
def test_no_losses_or_only_the_greatest_certify_nothing(losses):
    assert gaffke_bound(losses, 0.05) == 1


@pytest.mark.parametrize("losses", [[-1e-9], [1.001], [np.nan], ["0.1"], 0.1, [[0.1, 0.2]]])
def test_bad_losses_are_named(losses):
    with pytest.raises(ValueError, match=r"^losses must"):
        gaffke_bound(losses, 0.05)


@pytest.mark.parametrize("delta", [0, 1, np.nan, [0.05, 0.1]])
def test_a_bad_delta_is_named(delta):
    with pytest.raises(ValueError, match=r"^delta must"):
        gaffke_bound([0.1], delta)
