"""Pick-to-learn's bound with weights tuned to a guess of the count."""

from itertools import product

import mpmath
import numpy as np
import pytest
from scipy.stats import binom

from skpacbayes.bounds import pick_to_learn_bound
from skpacbayes.bounds._binomial import _EVEN_WEIGHT, _WEIGHTS, tuned_sizes

mp = mpmath.mp.clone()
mp.dps = 50


def weighted_sum(k, n, delta, expected, risk):
    risk = mp.mpf(risk)

    def term(m):
        return mp.binomial(m, k) / mp.binomial(n, k) * (1 - risk) ** (m - n)

    if n <= 100:
        even = mp.fsum(map(term, range(k, n))) / n
    else:
        masses = [(1 - risk) ** n]
        for j in range(k):
            masses.append(masses[-1] * (n - j) / (j + 1) * risk / (1 - risk))
        even = (1 - mp.fsum(masses)) / (n * risk * masses[-1])
    sizes = tuned_sizes(*(np.array(float(value)) for value in (expected, n, delta)))
    assert ((sizes >= 0) & (sizes < n)).all()
    tuned = mp.fsum(float(w) * term(int(m)) for w, m in zip(_WEIGHTS, sizes, strict=True))
    return delta * (_EVEN_WEIGHT * even + tuned)


def test_the_weights_sum_to_one():
    assert _EVEN_WEIGHT + _WEIGHTS.sum() == 1


@pytest.mark.parametrize("n", [1, 2, 7, 60, 2000, 10**6, 10**12])
def test_it_is_just_above_the_root_of_its_defining_sum(n):
    slack = 1e-8 + 1e-13 * n  # the margin for SciPy's rounding grows with n
    for k, delta in product({0, min(3, n - 1), min(n - 1, 160)}, [1e-12, 0.05, 0.9]):
        guesses = np.minimum([0, 0.6 * k, k, 1.4 * k + 1, n], n)
        values = pick_to_learn_bound(k, n, delta, expected=guesses)
        for guess, value in zip(guesses, values, strict=True):
            assert value == 1 or weighted_sum(k, n, delta, guess, value) >= 1
            assert weighted_sum(k, n, delta, guess, value * (1 - slack)) < 1


@pytest.mark.parametrize("n", [200, 2000, 10**6])
def test_a_fair_guess_gains_and_a_wild_one_costs_little(n):
    k = np.array([[0], [1], [5], [n // 20], [n // 4]])
    plain = pick_to_learn_bound(k, n, 0.05)
    assert (pick_to_learn_bound(k, n, 0.05, expected=k * [0.6, 1, 1.4]) < plain).all()
    assert (pick_to_learn_bound(k, n, 0.05, expected=0) < 1.08 * plain).all()
    wild = pick_to_learn_bound(k, n, 0.05, expected=[0, 3, n / 2, n])
    assert (wild <= pick_to_learn_bound(k, n, 0.05 / 4) * (1 + 1e-9)).all()


def worst_failure(values):
    """Keeping every error of a fixed classifier is a preferent compression of binomial size."""
    risks, n = np.nextafter(values[values < 1], 1)[:, None], len(values) - 1
    return (binom.pmf(np.arange(n + 1), n, risks) * (values < risks)).sum(axis=1).max()


@pytest.mark.parametrize(("n", "delta"), list(product([1, 5, 40], [0.05, 0.5])))
@pytest.mark.parametrize("share", [0, 0.1, 0.5, 1])
def test_coverage(n, delta, share):
    k = np.arange(n + 1)
    values = pick_to_learn_bound(k, n, delta, expected=share * n)
    assert values[-1] == 1
    assert worst_failure(values) <= delta
    # Keeping the k largest of n uniform points has a risk that is distributed as Beta(k, n−k+1).
    assert (binom.cdf(k[1:] - 1, n, values[1:]) <= delta).all()


def test_a_guess_broadcasts():
    values = pick_to_learn_bound([[3], [9]], 50, 0.05, expected=[0, 4.5, 50])
    assert values.shape == (2, 3)
    assert values[1, 1] == pytest.approx(pick_to_learn_bound(9, 50, 0.05, expected=4.5))
    assert type(pick_to_learn_bound(9, 50, 0.05, expected=4.5)) is float


@pytest.mark.parametrize("expected", [-0.1, 50.5, np.inf, np.nan, "3"])
def test_a_bad_guess_is_named(expected):
    with pytest.raises(ValueError, match=r"^expected must"):
        pick_to_learn_bound(3, 50, 0.05, expected=expected)
