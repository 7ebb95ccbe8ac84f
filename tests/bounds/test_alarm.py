"""The alarm's bets: their definition, and their false alarms against an adversary."""

from itertools import product

import numpy as np
import pytest

from skpacbayes.bounds._alarm import Wealth, log_gains, stakes_against


def test_the_wealth_is_the_sum_of_a_bet_from_each_batch():
    random, limit = np.random.default_rng(0), 0.3
    stakes, sizes = stakes_against(limit), [1, 7, 400, 2, 90]
    batches = [random.beta(1, 2, size) for size in sizes]
    wealth = Wealth.start(len(stakes))
    for batch, seen in zip(batches, np.cumsum(sizes), strict=True):
        wealth = wealth.after(log_gains(batch, 1, limit, stakes), seen)
    left = np.append(1, 0.5 / np.sqrt(1 + np.cumsum([0, *sizes[:-1]]) / 1000))
    bets = [
        np.prod(1 - stakes + stakes * np.concatenate(batches[k:])[:, None] / limit, axis=0).mean()
        for k in range(len(batches))
    ]
    assert np.exp(wealth.log_total()) == pytest.approx(-np.diff(left) @ bets + left[-1])


def mean_wealth(limit, chance, ends_batch, n=8):
    """Average the final wealth over every stream of n rows, whose past sets chances and batches."""
    stakes, total = stakes_against(limit), 0
    for stream in product([0.0, 1.0], repeat=n):
        wealth, start, mass = Wealth.start(len(stakes)), 0, 1
        for t, loss in enumerate(stream, 1):
            mass *= chance(stream[: t - 1]) if loss else 1 - chance(stream[: t - 1])
            if t == n or ends_batch(stream[:t]):
                gains = log_gains(np.array(stream[start:t]), 1, limit, stakes)
                # Many rows, so that the later bets have weight.
                wealth, start = wealth.after(gains, 1000 * t), t
        total += mass * np.exp(wealth.log_total())
    return total


@pytest.mark.parametrize("ends_batch", [lambda past: True, lambda past: past[-1] == 0])
def test_it_is_a_fair_game_at_the_limit_even_if_the_losses_cut_the_batches(ends_batch):
    assert mean_wealth(0.2, lambda past: 0.2, ends_batch) == pytest.approx(1)
    assert mean_wealth(0.2, lambda past: 0.2 if sum(past) % 2 else 0.1, ends_batch) < 1
    assert mean_wealth(0.2, lambda past: 0.21, ends_batch) > 1


def test_the_limit_need_only_hold_on_average_within_each_batch():
    def chance(past):
        return 0.25 if len(past) % 2 else 0.15

    assert mean_wealth(0.2, chance, lambda past: len(past) % 2 == 0) < 1
    assert mean_wealth(0.2, chance, lambda past: True, n=2) > 1


def false_alarms(limit, watched, delta=0.1):
    random, stakes = np.random.default_rng(0), stakes_against(watched)
    wealth, rung = Wealth.start(len(stakes)), np.zeros(1000, bool)
    for seen in range(100, 20_001, 100):
        errors = random.binomial(100, limit, len(rung))
        counts = np.stack([100 - errors, errors], axis=1)
        wealth = wealth.after(log_gains(np.array([0.0, 1.0]), counts, watched, stakes), seen)
        rung |= wealth.log_total() >= -np.log(delta)
    return rung.mean()


@pytest.mark.parametrize("limit", [0.005, 0.1, 0.6])
def test_false_alarms_are_within_delta_and_a_limit_that_is_too_low_is_caught(limit):
    assert false_alarms(limit, limit) <= 0.1
    assert false_alarms(limit, 0.85 * limit) > 0.1


@pytest.mark.parametrize("limit", [0, 1e-30, 1e-6, 0.005, 0.1, 0.9, 1 - 1e-15])
def test_a_trillion_rows_overflow_nothing_at_any_limit(limit):
    stakes = stakes_against(limit)
    for counts in ([1e12, 0], [0, 1e12]):
        gains = log_gains(np.array([0.0, 1.0]), np.array(counts), limit, stakes)
        wealth = Wealth.start(len(stakes)).after(gains, 10**12)
        assert np.isfinite([*wealth.logs, wealth.log_total()]).all()
