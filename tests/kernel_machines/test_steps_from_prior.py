"""PriorSVC spends time on steps away from its prior only where they can help."""

import pytest
from sklearn.datasets import make_moons

from skpacbayes import PriorSVC
from skpacbayes._kernel_machines._posteriors import SVMNearPrior


@pytest.mark.parametrize(
    ("params", "tries"),
    [
        ({}, False),
        ({"sigma": 0.01}, True),  # every row is a support vector
        ({"prior_fraction": 0.05}, True),  # a step would learn from far more rows
        ({"posterior_C": 1.0}, True),
        ({"eta": 0.5}, True),
    ],
)
def test_a_prior_with_few_vectors_is_kept_unless_the_settings_ask(monkeypatch, params, tries):
    calls, best_step = [], SVMNearPrior._best_step
    monkeypatch.setattr(
        SVMNearPrior, "_best_step", lambda *args: calls.append(args) or best_step(*args)
    )
    PriorSVC(random_state=0, **params).fit(*make_moons(400, noise=0.15, random_state=0))
    assert bool(calls) == tries
