"""Failure probabilities, summed exactly over every possible sample."""

from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import rel_entr
from scipy.stats import binom

from skpacbayes import bounds

PAC_BAYES = {
    "kl": bounds.kl_bound,
    "kl 2sqrt(n)": partial(bounds.kl_bound, xi="2sqrt(n)"),
    "kl n+1": partial(bounds.kl_bound, xi="n+1"),
    "mcallester": bounds.mcallester_bound,
    "older mcallester": partial(bounds.mcallester_bound, older=True),
    "quadratic": bounds.quadratic_bound,
    "lambda": partial(bounds.lambda_bound, lam=0.8),
    "catoni": partial(bounds.catoni_bound, c=2),
    "catoni, tight at no errors": partial(bounds.catoni_bound, c=20),
    "linear catoni": partial(bounds.catoni_bound, c=2, linear=True),
    "catoni lambda": partial(bounds.catoni_lambda_bound, lam=2),
    "alquier": partial(bounds.alquier_bound, lam=20),
    "convex": partial(bounds.convex_bound, divergence=lambda q, p: 3 * (q - p) ** 2),
}
ONE_CLASSIFIER = {
    "hoeffding": lambda k, n, delta: bounds.hoeffding_bound(k / n, n, delta),
    "chernoff": lambda k, n, delta: bounds.chernoff_bound(k / n, n, delta),
    "binomial": bounds.binomial_tail_bound,
    **{
        name: lambda k, n, delta, bound=bound: bound(k / n, 0, n, delta)
        for name, bound in PAC_BAYES.items()
    },
}


def worst_failure(values, n):
    """Largest P(values[errors] < risk) over all risks: it peaks just above one of the values."""
    risks = np.nextafter(values[values < 1], 1)[:, None]
    mass = binom.pmf(np.arange(n + 1), n, risks)
    return (mass * (values < risks)).sum(axis=1).max(initial=0)


@pytest.mark.parametrize("name", ONE_CLASSIFIER)
@pytest.mark.parametrize("n", [1, 2, 5, 40])
def test_one_classifier(name, n):
    for delta in (0.01, 0.3, 0.9):
        assert worst_failure(ONE_CLASSIFIER[name](np.arange(n + 1), n, delta), n) <= delta


def test_the_binomial_tail_wastes_nothing():
    values = bounds.binomial_tail_bound(np.arange(41), 40, 0.05)
    assert worst_failure(values, 40) == pytest.approx(0.05)
    assert worst_failure(values * (1 - 1e-6), 40) > 0.05


def failure_over_posteriors(bound, n, delta, risks):
    """P(the bound fails for any posterior), for two classifiers with independent errors."""
    first, second, weight = np.ix_(np.arange(n + 1), np.arange(n + 1), np.linspace(0, 1, 11))
    q = np.minimum((weight * first + (1 - weight) * second) / n, 1)
    kl = np.maximum(rel_entr(weight, 0.5) + rel_entr(1 - weight, 0.5), 0)
    values = bound(q, kl, n, delta)
    return max(
        np.sum(
            binom.pmf(first, n, a)
            * binom.pmf(second, n, b)
            * (values < weight * a + (1 - weight) * b).any(axis=2, keepdims=True)
        )
        for a, b in risks
    )


RISK_PAIRS = [(a, b) for a in np.linspace(0.05, 0.95, 19) for b in (a, 0.5)]


@pytest.mark.parametrize("name", PAC_BAYES)
def test_all_posteriors_at_once(name):
    assert failure_over_posteriors(PAC_BAYES[name], 16, 0.2, RISK_PAIRS) <= 0.2


def test_the_enumeration_notices_an_unpaid_divergence():
    def unpaid(q, kl, n, delta):
        return PAC_BAYES["catoni, tight at no errors"](q, 0, n, delta)

    assert failure_over_posteriors(unpaid, 16, 0.2, RISK_PAIRS) > 0.2


@pytest.mark.parametrize("bound", [bounds.hoeffding_bound, bounds.chernoff_bound])
def test_a_finite_class_must_pay_its_weight(bound):
    def failure(weight):
        each = worst_failure(bound(np.arange(41) / 40, 40, 0.05, weight=weight), 40)
        return 1 - (1 - each) ** 100

    assert failure(1 / 100) <= 0.05 < failure(1)


@pytest.mark.parametrize("n", [1, 2, 10, 200, 10**6])
@pytest.mark.parametrize("delta", [0.01, 0.5])
def test_pick_to_learn_on_order_statistics(n, delta):
    # Keeping the k largest of n uniform points is a preferent compression, and a new point
    # changes it with a probability that is distributed as Beta(k, n − k + 1).
    k = np.arange(1, min(n, 200) + 1)
    assert (binom.cdf(k - 1, n, bounds.pick_to_learn_bound(k, n, delta)) <= delta).all()


def test_pick_to_learn_when_the_size_is_random():
    # Keeping every error of a fixed classifier is a preferent compression too.
    assert worst_failure(bounds.pick_to_learn_bound(np.arange(41), 40, 0.2), 40) <= 0.2


def test_pick_to_learn_by_hand():
    # With k = n − 1 the sum has one term: δ/(n²(1 − ε)) = 1.
    assert_allclose(bounds.pick_to_learn_bound([4, 5], 5, 0.1), [1 - 0.1 / 25, 1])
