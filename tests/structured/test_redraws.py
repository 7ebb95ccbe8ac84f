"""Count false certificates of structured predictors over redraws from a finite population.

Its labels are noisy and its rows wide enough to be memorised, so each planted leak gives false
certificates. ``pytest tests/structured/test_redraws.py --draws 2000`` prints the failure rates.
"""

from functools import cache

import numpy as np
import pytest
from redrawing import DELTA, SPARE, allowed, negative, redraw, unbreached
from structures import chains, f1_loss, label_sets, mean_loss, quick

from skpacbayes._certifiers import _sampled
from skpacbayes._core import _arguments
from skpacbayes._core._sample import Sample
from skpacbayes.structured import Chain, Multilabel, _method, _training

GROUPS, FAMILY = 24, 8
PROBLEMS = {
    "chain": Chain(labels=[0, 1, 2]),
    "multilabel": Multilabel(),
    "multilabel_f1": Multilabel(f1_loss),
}


@cache
def population(name, size, grouped):
    """Give structures and labels. With groups, each run of `FAMILY` records one case."""
    X, y = (chains if name == "chain" else label_sets)(size, width=200, noise=0.6)
    if not grouped:
        return X, y
    rng, cases = np.random.default_rng(0), np.arange(size).repeat(FAMILY)
    return [X[i] + 0.05 * rng.normal(size=X[i].shape) for i in cases], [y[i] for i in cases]


def slacks(name, prior, draws=None, *, n=80, grouped=False, **params):
    """Subtract the true losses from both bounds, for one fit a draw."""
    X, y = population(name, SPARE * (GROUPS if grouped else n), grouped)

    def draw(seed):
        rng = np.random.default_rng(seed)
        rows, groups = rng.integers(len(y), size=n), None
        if grouped:  # a group is one family
            groups, members = np.divmod(rng.permutation(GROUPS * FAMILY), FAMILY)
            rows = FAMILY * rng.integers(len(y) // FAMILY, size=GROUPS)[groups] + members
        model = quick(PROBLEMS[name], prior=prior, delta=DELTA, random_state=seed, **params)
        model.fit([X[i] for i in rows], [y[i] for i in rows], groups=groups)
        # The Gibbs loss is itself sampled, with a standard error below 0.02.
        gibbs = mean_loss(model.problem, y, model.predict_gibbs(X, seed))
        certificate = unbreached(model.certificate_)
        return certificate.risk_bound - (1 - model.score(X, y)), certificate.gibbs_bound - gibbs

    return redraw(draw, draws, is_false=negative)


def caught(name, prior, **options):
    """Say whether each of the two bounds fails too often."""
    return slacks(name, prior, **options).too_often


CASES = [
    (name, prior, False) for name in ("chain", "multilabel") for prior in ("learned", "origin")
]
CASES += [("multilabel_f1", "learned", False), ("multilabel", "origin", True)]


@pytest.mark.parametrize(("name", "prior", "grouped"), CASES)
def test_failures_are_consistent_with_delta(name, prior, grouped, draws, table_row):
    found, rates, too_often = slacks(name, prior, draws, grouped=grouped)
    table_row(
        f"Structured prediction: share of {draws} draws with a false bound; δ = {DELTA}",
        {
            "problem": f"{name}, by group" if grouped else name,
            "prior": prior,
            "predict": f"{rates[0]:.4f}",
            "predict_gibbs": f"{rates[1]:.4f}",
            "mean slack": f"{found[:, 0].mean():.3f}",
        },
    )
    assert not too_often.any()


@pytest.mark.parametrize("name", ["chain", "multilabel"])
def test_a_prior_that_has_seen_the_bound_rows_is_caught(name, monkeypatch):
    monkeypatch.setattr(Sample, "prior", property(lambda sample: sample.bound))
    assert caught(name, "learned", n=160, hinge_epochs=4, n_draws=2000).all()


@pytest.mark.parametrize("name", ["chain", "multilabel"])
def test_dropping_the_divergence_is_caught(name, monkeypatch):
    for module in (_method, _training):
        monkeypatch.setattr(module, "divergence", lambda mean, centre: 0.0)
    assert caught(name, "origin", lam=0.001, hinge_epochs=5, n_draws=1000).all()


@pytest.mark.parametrize("name", ["chain", "multilabel"])
def test_ignoring_the_groups_is_caught(name, monkeypatch):
    monkeypatch.setattr(_arguments, "read_groups", lambda groups, n: np.arange(n))
    assert caught(name, "learned", grouped=True).all()


def false_choices(draws, kl):
    """Count false bounds on the best of 200 predictors, whose graded losses all have mean 0.3."""
    rng, share = np.random.default_rng(0), np.full(100, 0.01)
    samples = (rng.binomial(4, 0.3, (200, 100)) / 4 for _ in range(draws))
    best = (losses[losses.mean(axis=1).argmin()] for losses in samples)
    return sum(_sampled.best_discount(own, share, kl, 100, DELTA).bound < 0.3 for own in best)


def test_the_discounted_bound_covers_a_chosen_predictor(draws):
    draws = 10 * (draws or 16)
    assert false_choices(draws, np.log(200)) <= allowed(draws)


def test_discounting_too_deeply_is_caught(monkeypatch):
    honest = _sampled.discounted
    monkeypatch.setattr(_sampled, "discounted", lambda losses, c: honest(losses, 2 * c))
    assert false_choices(50, np.log(200)) > allowed(50)
