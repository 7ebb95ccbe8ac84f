"""Count false certificates over redraws from a population whose risks are known exactly.

The population is finite, so a risk is a plain mean over it. Its labels are noisy and the models
can memorise them, so each planted leak gives false certificates.

Sixteen draws catch gross faults. ``pytest`` on this file with ``--draws 2000`` also catches a
failure rate of 0.15 where δ is 0.1, and prints a table. It resumes an interrupted run of the same
code; ``--cache-clear`` starts afresh, and ``-k`` picks cases.
"""

import hashlib
from functools import cache
from importlib.metadata import distributions
from pathlib import Path

import numpy as np
import pytest
from oracle import gibbs_losses
from samples import KERNEL, certified, each, make
from scipy.stats import binom
from sklearn import config_context

import skpacbayes
from skpacbayes import PACBayesModelSelector
from skpacbayes._certifiers._ladder import Ladder
from skpacbayes._core import _arguments
from skpacbayes._core._sample import Sample

DELTA = 0.1
LEAK_DRAWS = 16
BLOCK = 100  # draws between two saves
BOUNDS = ("predict", "predict_gibbs", "classes")
SHARES = {"plain": (0.5, 0.5), "balanced": (0.7, 0.3), "three": (0.4, 0.3, 0.3)}


def allowed(draws):
    """Give the count of failures that a true bound exceeds at most once in 1,000 runs."""
    return int(binom.isf(1e-3, draws, DELTA))


@cache
def population(shares, size=800):
    rng = np.random.default_rng(0)
    kind = rng.choice(len(shares), size, p=shares)
    X = rng.normal(size=(size, 8))
    X[np.arange(size), kind] += 3
    return X, np.where(rng.random(size) < 0.3, rng.choice(len(shares), size, p=shares), kind)


def memoriser(name, **params):
    if name == "list_search":
        models = [memoriser(kind, **params) for kind in ("holdout", "learnt_kernel")]
        models[1].set_params(kernel="exponential")
        grids = [{"estimator__gamma": [0.1, 0.4]}, {"sigma": [1.1, 2.0]}]
        return PACBayesModelSelector(models, grids, certify_all=True)
    if name == "screened_list_search":
        models = [memoriser(kind, **params) for kind in ("compression", "probit")]
        return PACBayesModelSelector(models, {"sigma": [1.1, 2.0]})
    if name == "gibbs_search":
        return memoriser("prior_search", **params).set_params(criterion="gibbs_bound")
    if name.endswith("_search"):
        model = memoriser(name.removesuffix("_search"), **params)
        # Widths, since every large C gives the same model and would leave nothing to choose.
        if name == "holdout_search":
            return PACBayesModelSelector(model, {"estimator__gamma": [0.1, 0.4]})
        return PACBayesModelSelector(model, {"sigma": [1.1, 2.0]})
    if name == "learnt_kernel":
        return make("compression", kernel="learned", C=100, max_picks=0, **params)
    if name.startswith("learnt_kernel_"):
        return make(name.removeprefix("learnt_kernel_"), kernel="learned", C=100, **params)
    if name == "no_picks":
        return memoriser("compression", max_picks=0, **params)
    if name == "holdout":
        return make(name, estimator__C=100, estimator__gamma=0.2, **params)
    if name == "parzen":
        return make(name, sigma=0.7, fit_intercept=False, **params)
    return make(name, C=100, sigma=1.5, **params)


def slacks(model, X, y):
    """Subtract the true risk from each of `BOUNDS`, or give NaN where there is no such bound."""
    certificate = model.certificate_

    def by_class(losses):
        return np.bincount(y, losses) / np.bincount(y)

    def risk(losses):
        return by_class(losses).mean() if certificate.risk == "balanced" else losses.mean()

    wrong, gibbs, classes = model.predict(X) != y, certificate.gibbs_bound, certificate.class_bounds
    found = [
        certificate.risk_bound - risk(wrong),
        None if gibbs is None else gibbs - risk(gibbs_losses(certified(model), X, y)),
        None if classes is None else (list(classes.values()) - by_class(wrong)).min(),
    ]
    assert np.isfinite([slack for slack in found if slack is not None]).all()
    return np.array(found, float)


def redraw(name, scenario, seeds):
    """Give the slacks of one fit for each seed."""
    X, y = population(SHARES.get(scenario, SHARES["plain"]))
    risk = "balanced" if scenario == "balanced" else "error"
    model, found = memoriser(name, risk=risk, delta=DELTA), []
    seeded = model.estimator if name.endswith("_search") else model
    with config_context(assume_finite=True, skip_parameter_validation=True):  # for speed
        for seed in seeds:
            rng, groups = np.random.default_rng(seed), None
            if scenario == "groups":  # a group is one draw, recorded several times
                groups = np.repeat(np.arange(40), rng.integers(2, 8, 40))
            rows = rng.integers(len(y), size=160)[slice(None) if groups is None else groups]
            for estimator in seeded if isinstance(seeded, list) else [seeded]:
                estimator.random_state = seed
            found.append(slacks(model.fit(X[rows], y[rows], groups=groups), X, y))
    return np.array(found)


@cache
def code_digest():
    """Identify all that a draw depends on, so that no saved draw outlives a change."""
    source, tests = Path(skpacbayes.__file__).parent, Path(__file__).parents[1]
    files = [Path(__file__), tests / "samples.py", tests / "oracle.py"]
    files += sorted(source.rglob("*.py"))
    versions = repr(sorted(f"{package.name} {package.version}" for package in distributions()))
    return hashlib.sha256(b"".join([versions.encode(), *map(Path.read_bytes, files)])).hexdigest()


def resumed(name, scenario, draws, store):
    """Redraw, keeping each block of a long run in pytest's cache."""
    if draws < BLOCK or store is None:
        return redraw(name, scenario, range(draws))
    key = f"redraws/{code_digest()[:16]}/{name}-{scenario}"
    found = store.get(key, [])
    while len(found) < draws:
        found += redraw(name, scenario, range(len(found), min(len(found) + BLOCK, draws))).tolist()
        store.set(key, found)
    return np.array(found[:draws])


def caught(name, scenario):
    """Say which of `BOUNDS` fail too often."""
    return (redraw(name, scenario, range(LEAK_DRAWS)) < 0).sum(axis=0) > allowed(LEAK_DRAWS)


SEARCHES = ["prior_search", "probit_search", "compression_search", "holdout_search", "list_search"]
SEARCHES += ["screened_list_search", "gibbs_search"]
LEARNT = ["learnt_kernel", "learnt_kernel_prior", "learnt_kernel_compression"]
CASES = [(name, "plain") for name in [*KERNEL, "holdout", *LEARNT, *SEARCHES]]
CASES += [("no_picks", "groups")] + [
    (name, scenario)
    for scenario in ("balanced", "three", "groups")
    for name in ("prior", "probit", "compression", "holdout")
    if (name, scenario) != ("compression", "groups")
]


# A rare draw stops a solver early, and its certificate must hold all the same.
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize(("name", "scenario"), CASES)
def test_failures_are_consistent_with_delta(name, scenario, draws, table_row, pytestconfig):
    found = resumed(name, scenario, draws, getattr(pytestconfig, "cache", None))
    failures = (found < 0).sum(axis=0)
    rates = {
        bound: "-" if np.isnan(column).all() else f"{count / draws:.4f}"
        for bound, column, count in zip(BOUNDS, found.T, failures, strict=True)
    }
    table_row(
        f"Share of {draws} draws with a false bound; δ = {DELTA}, "
        f"and the test allows {allowed(draws) / draws:.4f}",
        {"method": name, "scenario": scenario, **rates, "mean slack": f"{found[:, 0].mean():.3f}"},
    )
    assert failures.max() <= allowed(draws)


def test_2000_draws_tell_a_subtle_fault_from_a_true_bound():
    assert binom.sf(allowed(2000), 2000, DELTA) <= 1e-3
    assert binom.sf(allowed(2000), 2000, 1.5 * DELTA) > 0.999


@pytest.mark.parametrize(
    ("name", "scenario"),
    [
        ("prior", "three"),
        ("probit", "plain"),
        ("learnt_kernel", "plain"),
        ("list_search", "plain"),
        ("compression_search", "plain"),
        ("holdout_search", "balanced"),
    ],
)
def test_certifying_on_the_prior_rows_is_caught(name, scenario, monkeypatch):
    monkeypatch.setattr(Sample, "bound", property(lambda sample: sample.prior))
    predict, gibbs, classes = caught(name, scenario)
    assert predict
    assert classes
    assert gibbs or name not in ("prior", "probit")


@each(["origin", "parzen"])
def test_dropping_the_divergence_is_caught(name, monkeypatch):
    honest = Ladder.divergence
    monkeypatch.setattr(Ladder, "divergence", lambda *arguments: 0 * honest(*arguments))
    assert caught(name, "plain")[:2].all()


@pytest.mark.filterwarnings("ignore:Many rows of X are exact copies")
@each(["prior", "holdout"])
def test_ignoring_the_groups_is_caught(name, monkeypatch):
    monkeypatch.setattr(_arguments, "_read_groups", lambda groups, n: np.arange(n))
    assert caught(name, "groups")[0]
