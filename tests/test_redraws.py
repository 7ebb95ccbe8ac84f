"""Count false certificates over redraws from a population whose risks are known exactly.

The population is finite, so a risk is a plain mean over it. Its labels are noisy and the models
can memorise them, so each planted leak gives false certificates.
"""

import numpy as np
import pytest
from oracle import gibbs_losses
from samples import KERNEL, certified, each, make
from scipy.stats import binom

from skpacbayes import PACBayesModelSelector
from skpacbayes._certifiers._ladder import Ladder
from skpacbayes._core import _arguments
from skpacbayes._core._sample import Sample

DELTA, DRAWS = 0.1, 16
ALLOWED = binom.isf(1e-3, DRAWS, DELTA)
SHARES = {"plain": (0.5, 0.5), "balanced": (0.7, 0.3), "three": (0.4, 0.3, 0.3)}


def population(shares, size=800):
    rng = np.random.default_rng(0)
    kind = rng.choice(len(shares), size, p=shares)
    X = rng.normal(size=(size, 8))
    X[np.arange(size), kind] += 3
    return X, np.where(rng.random(size) < 0.3, rng.choice(len(shares), size, p=shares), kind)


def memoriser(name, **params):
    if name.endswith("_search"):
        model = memoriser(name.removesuffix("_search"), **params)
        key = "estimator__C" if name == "holdout_search" else "C"
        return PACBayesModelSelector(model, {key: [30.0, 300.0]})
    if name == "holdout":
        return make(name, estimator__C=100, estimator__gamma=0.2, **params)
    if name == "parzen":
        return make(name, sigma=0.7, fit_intercept=False, **params)
    return make(name, C=100, sigma=1.5, **params)


def false_bounds(model, X, y):
    """Say which of the bounds on predict, on predict_gibbs and on the classes are false."""
    certificate = model.certificate_

    def by_class(losses):
        return np.bincount(y, losses) / np.bincount(y)

    def risk(losses):
        return by_class(losses).mean() if certificate.risk == "balanced" else losses.mean()

    wrong, gibbs, classes = model.predict(X) != y, certificate.gibbs_bound, certificate.class_bounds
    return [
        risk(wrong) > certificate.risk_bound,
        gibbs is not None and risk(gibbs_losses(certified(model), X, y)) > gibbs,
        classes is not None and (by_class(wrong) > list(classes.values())).any(),
    ]


def count_failures(name, scenario):
    X, y = population(SHARES.get(scenario, SHARES["plain"]))
    risk = "balanced" if scenario == "balanced" else "error"
    failures = np.zeros(3, int)
    for seed in range(DRAWS):
        rng = np.random.default_rng(seed)
        # A group is one draw, recorded several times.
        groups = np.repeat(np.arange(40), rng.integers(2, 8, 40)) if scenario == "groups" else None
        rows = rng.integers(len(y), size=160)[slice(None) if groups is None else groups]
        model = memoriser(name, risk=risk, delta=DELTA, random_state=seed)
        failures += false_bounds(model.fit(X[rows], y[rows], groups=groups), X, y)
    return failures


SEARCHES = ["prior_search", "probit_search", "compression_search", "holdout_search"]
CASES = [(name, "plain") for name in [*KERNEL, "holdout", *SEARCHES]] + [
    (name, scenario)
    for scenario in ("balanced", "three", "groups")
    for name in ("prior", "probit", "compression", "holdout")
    if (name, scenario) != ("compression", "groups")
]


@pytest.mark.parametrize(("name", "scenario"), CASES)
def test_failures_are_consistent_with_delta(name, scenario):
    assert count_failures(name, scenario).max() <= ALLOWED


@pytest.mark.parametrize(
    ("name", "scenario"),
    [
        ("prior", "three"),
        ("probit", "plain"),
        ("compression_search", "plain"),
        ("holdout_search", "balanced"),
    ],
)
def test_certifying_on_the_prior_rows_is_caught(name, scenario, monkeypatch):
    monkeypatch.setattr(Sample, "bound", property(lambda sample: sample.prior))
    predict, gibbs, classes = count_failures(name, scenario) > ALLOWED
    assert predict
    assert classes
    assert gibbs or name.endswith("_search")


@each(["origin", "parzen"])
def test_dropping_the_divergence_is_caught(name, monkeypatch):
    honest = Ladder.divergence
    monkeypatch.setattr(Ladder, "divergence", lambda *arguments: 0 * honest(*arguments))
    assert count_failures(name, "plain")[:2].min() > ALLOWED


@pytest.mark.filterwarnings("ignore:Many rows of X are exact copies")
@each(["prior", "holdout"])
def test_ignoring_the_groups_is_caught(name, monkeypatch):
    monkeypatch.setattr(_arguments, "_read_groups", lambda groups, n: np.arange(n))
    assert count_failures(name, "groups")[0] > ALLOWED
