"""Count false certificates of structured predictors over redraws from a finite population.

Its labels are noisy and its rows wide enough to be memorised, so each planted leak gives false
certificates. ``pytest tests/structured/test_redraws.py --draws 2000`` prints the failure rates.
"""

from functools import cache

import numpy as np
import pytest
from scipy.stats import binom
from structures import chains, f1_loss, label_sets, mean_loss, quick

from skpacbayes._certifiers import _discounted
from skpacbayes._core import _arguments
from skpacbayes._core._sample import Sample
from skpacbayes.structured import Chain, Multilabel, _fitted, _posterior

DELTA = 0.1
LEAK_DRAWS = 6
SIZE = 500
PROBLEMS = {
    "chain": Chain(labels=[0, 1, 2]),
    "multilabel": Multilabel(),
    "multilabel_f1": Multilabel(f1_loss),
}


def allowed(draws):
    """Give the count of failures that a true bound exceeds at most once in 1,000 runs."""
    return int(binom.isf(1e-3, draws, DELTA))


@cache
def population(name):
    return (chains if name == "chain" else label_sets)(SIZE, width=200, noise=0.6)


def redraw(name, prior, draws, *, n=80, grouped=False, **params):
    """Subtract the true losses from both bounds, for one fit a draw."""
    (X, y), found = population(name), []
    for seed in range(draws):
        rng = np.random.default_rng(seed)
        groups = np.repeat(np.arange(24), 8) if grouped else None  # a group is one row, repeated
        rows = rng.integers(SIZE, size=n)[slice(None) if groups is None else groups]
        model = quick(PROBLEMS[name], prior=prior, delta=DELTA, random_state=seed, **params)
        model.fit([X[i] for i in rows], [y[i] for i in rows], groups=groups)
        # The Gibbs loss is itself sampled, with a standard error below 0.02.
        gibbs = mean_loss(model.problem, y, model.predict_gibbs(X, seed))
        bounds = np.array([model.certificate_.risk_bound, model.certificate_.gibbs_bound])
        found.append(bounds - [1 - model.score(X, y), gibbs])
    return np.array(found)


def caught(name, prior, **options):
    """Say whether each of the two bounds fails too often."""
    return (redraw(name, prior, LEAK_DRAWS, **options) < 0).sum(axis=0) > allowed(LEAK_DRAWS)


CASES = [
    (name, prior, False) for name in ("chain", "multilabel") for prior in ("learned", "origin")
]
CASES += [("multilabel_f1", "learned", False), ("multilabel", "origin", True)]


@pytest.mark.parametrize(("name", "prior", "grouped"), CASES)
def test_failures_are_consistent_with_delta(name, prior, grouped, draws, table_row):
    found = redraw(name, prior, draws, grouped=grouped)
    failures = (found < 0).sum(axis=0)
    table_row(
        f"Structured prediction: share of {draws} draws with a false bound; δ = {DELTA}",
        {
            "problem": f"{name}, by group" if grouped else name,
            "prior": prior,
            "predict": f"{failures[0] / draws:.4f}",
            "predict_gibbs": f"{failures[1] / draws:.4f}",
            "mean slack": f"{found[:, 0].mean():.3f}",
        },
    )
    assert failures.max() <= allowed(draws)


@pytest.mark.parametrize("name", ["chain", "multilabel"])
def test_a_prior_that_has_seen_the_bound_rows_is_caught(name, monkeypatch):
    monkeypatch.setattr(Sample, "prior", property(lambda sample: sample.bound))
    assert caught(name, "learned", n=160, hinge_epochs=4, n_draws=2000).all()


@pytest.mark.parametrize("name", ["chain", "multilabel"])
def test_dropping_the_divergence_is_caught(name, monkeypatch):
    for module in (_fitted, _posterior):
        monkeypatch.setattr(module, "divergence", lambda mean, centre: 0.0)
    assert caught(name, "origin", lam=0.001, hinge_epochs=5, n_draws=1000).all()


@pytest.mark.filterwarnings("ignore:Many rows of X are exact copies")
@pytest.mark.parametrize("name", ["chain", "multilabel"])
def test_ignoring_the_groups_is_caught(name, monkeypatch):
    monkeypatch.setattr(_arguments, "_read_groups", lambda groups, n: np.arange(n))
    assert caught(name, "learned", grouped=True).all()


def false_choices(draws, kl):
    """Count false bounds on the best of 200 predictors, whose graded losses all have mean 0.3."""
    rng, share = np.random.default_rng(0), np.full(100, 0.01)
    samples = (rng.binomial(4, 0.3, (200, 100)) / 4 for _ in range(draws))
    best = (losses[losses.mean(axis=1).argmin()] for losses in samples)
    return sum(_discounted.best_discount(own, share, kl, 100, DELTA).bound < 0.3 for own in best)


def test_the_discounted_bound_covers_a_chosen_predictor(draws):
    assert false_choices(10 * draws, np.log(200)) <= allowed(10 * draws)


def test_discounting_too_deeply_is_caught(monkeypatch):
    honest = _discounted.discounted
    monkeypatch.setattr(_discounted, "discounted", lambda losses, c: honest(losses, 2 * c))
    assert false_choices(50, np.log(200)) > allowed(50)
