"""The bound for a period: its definition, its margin, and its failures against an adversary."""

import mpmath
import numpy as np
import pytest

from skpacbayes.bounds import binomial_tail_bound, gaffke_bound
from skpacbayes.bounds._period import _stakes, period_bound

mp = mpmath.mp.clone()
mp.dps = 50


@pytest.mark.parametrize("delta", [1e-290, 1e-8, 0.05, 0.9])
@pytest.mark.parametrize("planned", [1, 100])
@pytest.mark.parametrize(
    ("values", "counts"),
    [([0], [1]), ([1], [9]), ([0], [10**5]), ([0, 1], [900, 100]), ([0, 0.5, 1], [40, 940, 20])],
)
def test_it_is_just_above_the_root_of_its_definition(values, counts, planned, delta):
    n = sum(counts)
    bound = period_bound(np.repeat(values, counts), delta, planned * n)

    def wealth(mean):
        stakes = [mp.mpf(stake) for stake in _stakes(delta, planned * n)]
        pairs = list(zip(values, counts, strict=True))
        each = (mp.fprod(((1 - s * v) / (1 - s * mean)) ** k for v, k in pairs) for s in stakes)
        return mp.fsum(each) / len(stakes)

    assert bound == 1 or wealth(bound) * delta >= 1
    assert wealth(bound * (1 - 1e-9)) * delta < 1


@pytest.mark.parametrize("k", [0, 3, 10, 100, 500, 900])
def test_its_margin_is_within_a_factor_of_the_binomial_tails(k):
    margin = period_bound(np.arange(1000) < k, 0.05, 1000) - k / 1000
    assert 1 < margin / (binomial_tail_bound(k, 1000, 0.05) - k / 1000) < 1.8


def test_it_gains_from_losses_that_vary_little_and_serves_a_rare_condition():
    differences = np.repeat([0, 0.5, 1], [40, 940, 20])
    assert period_bound(differences, 0.05, 1000) - 0.49 < 2 * (
        gaffke_bound(differences, 0.05) - 0.49
    )
    rare = np.arange(100) < 10
    assert period_bound(rare, 0.05, 10**5) - 0.1 < 2 * (binomial_tail_bound(10, 100, 0.05) - 0.1)


def worst_failure(bounds, steps=4):
    """Give the failures of `bounds[k]` on the worst stream whose chances are multiples of 1/steps.

    Each row's chance of an error may depend on the whole past. Going back from the last row,
    `fails[k, s]` is the greatest chance to fail after k errors and chances that sum to s/steps.
    """
    n = len(bounds) - 1
    fails = (np.arange(n * steps + 1) / (n * steps) > bounds[:, None]).astype(float)
    for _ in range(n):
        width = fails.shape[1] - steps
        shifted = [(i / steps, fails[:, i : i + width]) for i in range(steps + 1)]
        fails = np.max([m * after[1:] + (1 - m) * after[:-1] for m, after in shifted], axis=0)
    return fails.item()


@pytest.mark.parametrize("n", [1, 5, 30, 100])
@pytest.mark.parametrize("delta", [0.05, 0.5])
def test_no_dependent_stream_breaks_it(n, delta):
    bounds = np.array([period_bound(np.arange(n) < k, delta, n) for k in range(n + 1)])
    assert worst_failure(bounds, steps=10) <= delta


def test_a_dependent_stream_breaks_the_binomial_tail_and_a_delta_that_is_too_large():
    assert worst_failure(binomial_tail_bound(np.arange(101), 100, 0.05)) > 0.15
    bounds = np.array([period_bound(np.arange(100) < k, 0.15, 100) for k in range(101)])
    assert worst_failure(bounds, steps=10) > 0.05


def test_no_losses_certify_nothing_and_bad_input_is_named():
    assert period_bound([], 0.05, 100) == 1
    with pytest.raises(ValueError, match=r"^losses must"):
        period_bound([2], 0.05, 100)
    with pytest.raises(ValueError, match=r"^n_planned must"):
        period_bound([0], 0.05, 0)
