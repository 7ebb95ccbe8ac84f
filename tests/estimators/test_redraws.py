"""Count false certificates over redraws from a population whose risks are known exactly.

The population is finite, so a risk is a plain mean over it. Its labels are noisy and the models
can memorise them, so each planted leak gives false certificates.

A quick run catches a failure rate of 0.3 where δ is 0.1. ``pytest`` on this file with
``--draws 2000`` also catches one of 0.15, and prints a table. It resumes an interrupted run of the
same code; ``--cache-clear`` starts afresh, and ``-k`` picks cases.
"""

import hashlib
from dataclasses import replace
from functools import cache, partial
from importlib.metadata import distributions
from pathlib import Path

import numpy as np
import pytest
from oracle import gibbs_losses
from redrawing import DELTA, SPARE, negative, redraw, unbreached
from samples import KERNEL, certified, each, make
from sklearn import config_context

import skpacbayes
from skpacbayes import PACBayesModelSelector
from skpacbayes._certifiers._gaussian import Ladder
from skpacbayes._core import _arguments
from skpacbayes._core._sample import Sample
from skpacbayes._core._task import Task

ROWS, GROUPS, FAMILY = 160, 40, 8
BLOCK = 100  # draws between two saves
BOUNDS = ("predict", "predict_gibbs", "classes")
SHARES = {"plain": (0.5, 0.5), "balanced": (0.7, 0.3), "three": (0.4, 0.3, 0.3)}


@cache
def population(scenario):
    """Give rows and labels. With groups, each run of `FAMILY` rows records one case."""
    rng, shares = np.random.default_rng(0), SHARES.get(scenario, SHARES["plain"])
    size = SPARE * (GROUPS if scenario == "groups" else ROWS)
    kind = rng.choice(len(shares), size, p=shares)
    X = rng.normal(size=(size, 8))
    X[np.arange(size), kind] += 3
    y = np.where(rng.random(size) < 0.3, rng.choice(len(shares), size, p=shares), kind)
    if scenario != "groups":
        return X, y
    return X.repeat(FAMILY, axis=0) + 0.05 * rng.normal(size=(size * FAMILY, 8)), y.repeat(FAMILY)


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
    certificate = unbreached(model.certificate_)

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


def draw(name, scenario, seed):
    """Give the slacks of one fit."""
    (X, y), rng = population(scenario), np.random.default_rng(seed)
    rows, groups = rng.integers(len(y), size=ROWS), None
    if scenario == "groups":  # a group is some of one family's rows
        some = np.arange(FAMILY) < rng.integers(2, FAMILY, (GROUPS, 1))
        groups, members = rng.permutation(np.argwhere(rng.permuted(some, axis=1))).T
        rows = FAMILY * rng.integers(len(y) // FAMILY, size=GROUPS)[groups] + members
    model = memoriser(name, risk="balanced" if scenario == "balanced" else "error", delta=DELTA)
    seeded = model.estimator if name.endswith("_search") else model
    for estimator in seeded if isinstance(seeded, list) else [seeded]:
        estimator.random_state = seed
    with config_context(assume_finite=True, skip_parameter_validation=True):  # for speed
        return slacks(model.fit(X[rows], y[rows], groups=groups), X, y)


@cache
def code_digest():
    """Identify all that a draw depends on, so that no saved draw outlives a change."""
    source, tests = Path(skpacbayes.__file__).parent, Path(__file__).parents[1]
    files = [Path(__file__), *(tests / f"{name}.py" for name in ("samples", "oracle", "redrawing"))]
    files += sorted(source.rglob("*.py"))
    versions = repr(sorted(f"{package.name} {package.version}" for package in distributions()))
    return hashlib.sha256(b"".join([versions.encode(), *map(Path.read_bytes, files)])).hexdigest()


def resumable(name, scenario, draws, store):
    """Give `draw` for one case, keeping each block of a long run in pytest's cache."""
    if draws is None or store is None:
        return partial(draw, name, scenario)
    key = f"redraws/{code_digest()[:16]}/{name}-{scenario}"
    found = store.get(key, [])

    def saved(seed):
        if seed == len(found):
            found.append(draw(name, scenario, seed).tolist())
            if len(found) % BLOCK == 0:
                store.set(key, found)
        return found[seed]

    return saved


def caught(name, scenario):
    """Say which of `BOUNDS` fail too often."""
    return redraw(partial(draw, name, scenario), is_false=negative).too_often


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
    case = resumable(name, scenario, draws, getattr(pytestconfig, "cache", None))
    found, rates, too_often = redraw(case, draws, is_false=negative)
    shares = {
        bound: "-" if np.isnan(column).all() else f"{rate:.4f}"
        for bound, column, rate in zip(BOUNDS, found.T, rates, strict=True)
    }
    table_row(
        f"Share of {draws} draws with a false bound; δ = {DELTA}",
        {"method": name, "scenario": scenario, **shares, "mean slack": f"{found[:, 0].mean():.3f}"},
    )
    assert not too_often.any()


def test_a_bound_that_is_false_in_three_draws_of_ten_is_caught(monkeypatch):
    honest = Task.scopes
    monkeypatch.setattr(Task, "scopes", lambda *a: [replace(s, delta=0.35) for s in honest(*a)])
    assert caught("holdout", "plain")[0]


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


@each(["prior", "holdout"])
def test_ignoring_the_groups_is_caught(name, monkeypatch):
    monkeypatch.setattr(_arguments, "read_groups", lambda groups, n: np.arange(n))
    assert caught(name, "groups")[0]
