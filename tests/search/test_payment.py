"""Every choice that looks at the bound rows is paid for, once."""

from dataclasses import replace
from math import exp, log

import numpy as np
import pytest
from samples import each, figures, make, parabola
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler

from skpacbayes import PACBayesModelSelector
from skpacbayes._core._sample import Sample
from skpacbayes._core._task import Task
from skpacbayes._driver._search import Search
from skpacbayes._kernel_machines import _space
from skpacbayes._kernel_machines._gaussian import GaussianMachine

X, y = parabola(120)
DELTA = 0.06
TWELVE = {"C": [0.3, 1.0, 3.0, 10.0], "sigma_factor": [0.5, 1.0, 2.0]}
WIDTHS = {"sigma_factor": list(np.geomspace(0.3, 2, 12))}
EXACT = {"tol": 1e-8, "delta": DELTA}


def piped(final):
    return Pipeline([("scale", StandardScaler()), ("clf", final)])


def among_others(final):
    """Mix in estimators that cannot screen and will lose, so that `final` has to pay."""
    hopeless = make("prior", posterior_C=1e-3, eta=1, **EXACT)
    grid = [{}, {"clf": [hopeless], "clf__sigma": list(np.geomspace(1e-3, 1e-2, 11))}]
    return piped(final), grid


SEARCHES = {
    "origin": (make("origin", **EXACT), {**WIDTHS, "C": [1.0, 3.0]}),
    "learned": (make("learned", **EXACT), TWELVE),
    "prior": (make("prior", eta=1, **EXACT), {**TWELVE, "posterior_C": [0.1, 1.0]}),
    "balanced": (make("prior", eta=1, posterior_C="tied", risk="balanced", **EXACT), TWELVE),
    "eta": (make("eta", posterior_C=1.0, **EXACT), TWELVE),
    "probit_origin": (make("probit_origin", lam=1.0, **EXACT), WIDTHS),
    "parzen": (make("parzen", delta=DELTA), WIDTHS),
    "compression": among_others(make("compression", **EXACT)),
    "holdout": among_others(make("holdout", delta=DELTA)),
}


def alone(search, params, delta):
    """Fit one point of a search by itself, on the search's split."""
    model = clone(search.estimator).set_params(**clone(params, safe=False))
    (model[-1] if isinstance(model, Pipeline) else model).set_params(delta=delta)
    return PACBayesModelSelector(model, {}).fit(X, y)


def weights_given(monkeypatch):
    """Record the weights that each strategy gives."""
    honest, weights = Search._shares, []

    def shares(*arguments):
        weights.append((found := honest(*arguments)).weights)
        return found

    monkeypatch.setattr(Search, "_shares", shares)
    return weights


def pays_for_twelve(name, monkeypatch):
    """Say whether each exposed bound is that of a single fit at δ times its prior's weight."""
    shared = weights_given(monkeypatch)
    search = PACBayesModelSelector(*SEARCHES[name]).fit(X, y)
    results, (shares,) = search.results_, shared
    assert shares.sum() == pytest.approx(1, abs=1e-9)
    assert (len(set(shares)) > 1) == (name in ("prior", "balanced"))
    # Candidates that differ only in a free parameter share a prior.
    free = ("posterior_C", *["C"] * (name == "origin"))
    keys = [repr({k: v for k, v in p.items() if k not in free}) for p in results["params"]]
    weights = [shares[list(dict.fromkeys(keys)).index(key)] for key in keys]
    exposed = figures(search)
    due = figures(alone(search, search.best_params_, DELTA * weights[search.best_index_]))
    for row in np.flatnonzero(results["status"] == "ok")[::5]:
        single = alone(search, results["params"][row], DELTA * weights[row]).certificate_
        exposed += [results["risk_bound"][row], results["gibbs_bound"][row]]
        due += [single.risk_bound, single.gibbs_bound or np.nan]
    assert search.certificate_.n_priors == 12
    assert search.certificate_.delta == DELTA
    return exposed == pytest.approx(due, rel=2e-3, nan_ok=True)


@each(SEARCHES)
def test_twelve_priors_share_delta_once_in_every_bound(name, monkeypatch):
    assert pays_for_twelve(name, monkeypatch)


def weights_move_with_the_bound_rows(monkeypatch):
    paid = weights_given(monkeypatch)
    search, bound = PACBayesModelSelector(make("prior"), TWELVE), np.arange(len(y)) % 2 == 0
    search.fit(X, y, prior_mask=~bound)
    search.fit(np.where(bound[:, None], -2 * X, X), y ^ bound, prior_mask=~bound)
    return (paid[0] != paid[1]).any()


def test_the_weights_of_a_grid_follow_the_prior_rows_alone(monkeypatch):
    assert not weights_move_with_the_bound_rows(monkeypatch)


def test_weights_from_all_the_rows_are_caught(monkeypatch):
    def everything(sample):
        return replace(sample, prior_mask=np.ones(len(sample.rows), bool))

    monkeypatch.setattr(Sample, "prior_only", everything)
    assert weights_move_with_the_bound_rows(monkeypatch)


@pytest.mark.parametrize("times", [0, 2])
@each(["prior", "parzen", "holdout"])
def test_paying_never_or_twice_is_caught(name, times, monkeypatch):
    honest = Task.of

    def task_of(estimator, sample, paid=None):
        return honest(estimator, sample, paid and paid._replace(cost=times * paid.cost))

    monkeypatch.setattr(Task, "of", task_of)
    assert not pays_for_twelve(name, monkeypatch)


def test_the_payment_stands_in_every_term_and_inside_the_winner():
    grid = {f"clf__{name}": values for name, values in TWELVE.items()}
    search = PACBayesModelSelector(piped(make("eta")), grid).fit(X, y)
    assert search.best_estimator_[-1].certificate_ == search.certificate_
    assert {row["search_cost"] for row in search.certificate_.terms.values()} == {log(12)}


def paid(estimator, grid):
    return PACBayesModelSelector(estimator, grid).fit(X, y).certificate_.n_priors


FREE = {
    "prior": {"posterior_C": [0.1, "tied", "auto"], "eta": [1, "auto"]},
    "eta": {"posterior_C": [0.1, 1.0]},
    "origin": {"C": [1.0, 10.0], "tol": [1e-2, 1e-3], "n_components": [None, 10]},
    "probit_origin": {"C": [1.0, 10.0]},
    "probit": TWELVE,
    "compression": {**TWELVE, "max_picks": [3]},
    "holdout": {"estimator__C": [1.0, 10.0]},
}


@each(FREE)
def test_choices_of_the_posterior_or_inside_the_prior_rows_are_free(name):
    search = PACBayesModelSelector(make(name), FREE[name]).fit(X, y)
    single = alone(search, search.best_params_, search.certificate_.delta)
    assert search.certificate_.n_priors == 1
    assert figures(search) == pytest.approx(figures(single), rel=0.03)


def priors_behind(estimator, grid):
    """Count the priors that differ when each point of the grid is fitted by itself."""
    search = PACBayesModelSelector(estimator, grid).fit(X, y)
    found = set()
    for params in search.results_["params"]:
        model = clone(estimator).set_params(**params).fit(X, y)
        centre = (model._prior_ or {}).get("dual")
        found.add(repr([model.sigma_, model._kernel_, model._ladder_, centre]))
    return len(found), search.certificate_.n_priors


@each(["prior", "eta", "origin", "probit_origin"])
def test_free_parameters_leave_the_prior_alone(name):
    assert priors_behind(make(name), FREE[name]) == (1, 1)


def test_calling_a_parameter_of_the_prior_free_is_caught(monkeypatch):
    monkeypatch.setattr(GaussianMachine, "free_parameters", frozenset({"C"}))
    assert priors_behind(make("prior"), {"C": [1.0, 10.0]}) == (2, 1)


CS = [0.1, 1.0, 10.0]


@pytest.mark.parametrize(
    ("estimator", "grid", "count"),
    [
        (make("origin"), {"prior": ["origin", "learned"], "C": CS}, 4),
        (make("learned"), {"prior": ["origin", "learned"], "C": CS}, 4),
        (make("probit"), {"prior": ["origin", "learned"], "C": CS}, 4),
        (make("learned"), [{"prior": ["origin"], "C": CS}, {"C": CS}], 4),
        (make("origin"), [{"prior": ["learned"], "C": CS}, {"C": CS}], 4),
        (make("origin"), {"fit_intercept": [False, True], "kernel": ["rbf", "poly"], "C": CS}, 4),
        (make("probit_origin"), {"lam": [1.0, 2.0, "auto"], "C": [1.0, 2.0]}, 3),
        (make("eta"), [{"tau": [5.0, 50.0]}, {"prior": ["mixture"]}], 3),
        (make("prior"), {"tol": [1e-2, 1e-3], "n_components": [None, 10]}, 4),
        (make("prior"), [{"C": CS}, {"C": CS, "sigma": [1.0]}, {}], 7),
        (make("prior", risk="balanced"), {"class_weight": [None, {0: 2}, {0: 3}]}, 3),
        (piped(make("origin")), {"scale": [MinMaxScaler(), "passthrough", None], "clf__C": CS}, 3),
        (piped(make("origin")), {"scale__with_std": [True, False], "clf__C": CS}, 2),
        (piped(make("origin")), {"clf": [make("origin"), make("prior")], "clf__C": CS}, 4),
        (piped(make("prior")), {"clf": [make("prior"), make("prior", C=9)], "clf__eta": CS}, 2),
        (piped(make("prior")), {"clf": [make("compression"), make("prior")], "clf__C": CS}, 6),
        (piped(make("prior")), {"clf": [make("compression"), make("probit")], "clf__C": CS}, 1),
        # A classifier may be random, so each fit of a repeated point is another try.
        (piped(make("prior")), [{}, {"clf": [make("holdout")] * 3}], 4),
    ],
)
def test_the_count_of_priors(estimator, grid, count):
    assert paid(estimator, grid) == count


def test_a_grid_over_all_the_steps_counts_by_each_candidates_own_names():
    class Shift(StandardScaler):
        def __init__(self, C=0.0):
            super().__init__()
            self.C = C

    steps = [("clf", Shift()), ("last", make("origin"))]
    assert paid(piped(make("origin")), {"steps": [steps], "clf__C": CS, "last__C": CS}) == 3


def test_without_prior_rows_a_search_cannot_screen_and_pays():
    search = PACBayesModelSelector(make("compression"), {"C": CS})
    certificate = search.fit(X, y, prior_mask=np.zeros(len(y), bool)).certificate_
    assert certificate.n_priors == 3
    assert certificate.terms["risk_bound"]["width_cost"] > 0


def weight_of_the_widths(model):
    """Add up the weights of all the widths that the bound rows can steer a fit to."""
    weights = {}
    for scale in np.geomspace(0.2, 5, 14):
        fitted = model.fit(scale * X[:40], y[:40])
        final = getattr(fitted, "best_estimator_", fitted)
        costs = {row.get("width_cost", 0.0) for row in final.certificate_.terms.values()}
        weights[final.sigma_] = exp(-min(costs))
    return sum(weights.values())


UNSPLIT = {
    **{name: make(name) for name in ("origin", "probit_origin", "parzen")},
    "laplacian": make("origin", kernel="laplacian"),
    "poly": make("parzen", kernel="poly"),
    "search": PACBayesModelSelector(make("origin"), {"C": CS}),
}


@each(UNSPLIT)
def test_the_width_ladder_is_paid(name):
    assert weight_of_the_widths(UNSPLIT[name]) <= 1


@pytest.mark.parametrize("fault", ["unpaid", "unrounded"])
def test_a_free_width_is_caught(fault, monkeypatch):
    honest = _space.ladder_width

    def width(rows, kernel, measure):
        sigma = honest(rows, kernel)[0]
        return (sigma, 0.0) if fault == "unpaid" else (rows.std(), log(2))

    monkeypatch.setattr(_space, "ladder_width", width)
    assert weight_of_the_widths(make("origin")) > 1


@each(["origin", "parzen"])
def test_the_width_costs_its_share_of_delta(name):
    model = make(name).fit(3 * X, y)
    share = exp(-model.certificate_.terms["risk_bound"]["width_cost"])
    fixed = make(name, sigma=model.sigma_, delta=model.delta * share).fit(3 * X, y)
    assert share < 1
    assert figures(model) == pytest.approx(figures(fixed))


def test_with_groups_a_subgroup_that_the_bound_rows_lack_is_paid_for():
    """Where groups span subgroups, how many turn up can tell of the losses."""
    rows = np.arange(len(y))
    prior, site = rows < 40, np.where(rows < 10, "rare", np.where(rows % 2, "east", "west"))
    for groups, count in ((None, 2), (rows // 2, 3)):
        model = make("holdout").fit(X, y, groups=groups, subgroups=site, prior_mask=prior)
        certificate = model.certificate_
        assert certificate.terms["risk_bound.subgroups[0]"]["subgroup_cost"] == log(count)
        assert ("known_subgroups" in certificate.assumptions) == (groups is not None)
