"""Recompute certificates from public attributes, without the library's formulas."""

from math import exp, log, sqrt

import numpy as np
import pytest
from oracle import bias, inner, shifted_losses
from samples import GAUSSIAN, blobs, each, make, parabola
from scipy.optimize import brentq
from scipy.special import comb, ndtr, rel_entr
from scipy.stats import beta, binom

from skpacbayes.bounds._binomial import tuned_sizes

DELTA = 0.03
DATA = {"two": parabola(), "three": blobs(shares=(0.5, 0.3, 0.2))}
SETTINGS = {
    "two": {},
    "three": {"fit_intercept": True, "intercept_scaling": 0.5},
    "balanced": {"risk": "balanced"},
    "groups": {},
}


def kl_inverse(q, budget):
    def excess(p):
        return rel_entr(q, p) + rel_entr(1 - q, 1 - p) - budget

    return 1.0 if excess(1 - 1e-14) < 0 else brentq(excess, q, 1 - 1e-14, xtol=1e-14)


def divergence(model, X, y, terms):
    mu, eta, tau, mask = terms["mu"], terms["eta"], terms["tau"], model.prior_mask_
    if not mask.any():
        return mu**2 / 2
    shared = {name: getattr(model, name) for name in ("C", "intercept_scaling", "tol")}
    svm = make("origin", sigma=model.sigma_, fit_intercept=bool(bias(model)), **shared)
    svm.fit(X[mask], y[mask])
    along = mu * inner(model, svm) / sqrt(inner(model, model) * inner(svm, svm))
    return (log(tau**2) + tau**-2 - 1 + (along - eta) ** 2 / tau**2 + mu**2 - along**2) / 2


def scopes(model, y, groups):
    """Yield each section of the terms, with its rows, their units and its share of δ."""
    for section, terms in model.certificate_.terms.items():
        rows, delta = ~model.prior_mask_, DELTA
        if section.endswith("]"):
            rows, delta = rows & (y == int(section[-2])), DELTA / len(model.classes_)
        yield section, terms, rows, np.flatnonzero(rows) if groups is None else groups[rows], delta


def unit_mean(losses, units):
    return np.mean([losses[units == unit].mean() for unit in set(units)]), len(set(units))


def assert_headlines_are(certificate, found, rel=1e-6):
    def among(name):
        return [value for section, value in found.items() if section.startswith(name)]

    assert certificate.risk_bound == pytest.approx(np.mean(among("risk_bound")), rel=rel)
    if certificate.gibbs_bound is not None:
        assert certificate.gibbs_bound == pytest.approx(np.mean(among("gibbs_bound")), rel=rel)
    if certificate.unit == "rows":
        classes = among("risk_bound" if certificate.risk == "balanced" else "class_bounds")
        assert list(certificate.class_bounds.values()) == pytest.approx(classes, rel=rel)


def fit(name, case, **params):
    X, y = DATA.get(case, DATA["two"])
    groups = np.random.default_rng(0).integers(60, size=len(y)) if case == "groups" else None
    model = make(name, delta=DELTA, **params)
    settings = {k: v for k, v in SETTINGS[case].items() if k in model.get_params()}
    return model.set_params(**settings).fit(X, y, groups=groups), X, y, groups


@pytest.mark.parametrize("case", SETTINGS)
@pytest.mark.parametrize(
    ("name", "params"),
    [
        *((name, {}) for name in GAUSSIAN),
        ("prior", {"posterior_C": "tied", "eta": 1}),
        ("eta", {"posterior_C": 0.5, "tau": 20.0}),
        ("eta", {"posterior_C": 0.5, "prior": "mixture"}),
        ("probit", {"lam": 2.0}),
    ],
)
def test_pac_bayes_bounds(name, params, case):
    model, X, y, groups = fit(name, case, **params, **({} if name == "parzen" else {"tol": 1e-9}))
    found = {}
    for section, terms, rows, units, delta in scopes(model, y, groups):
        theta = terms.get("theta", 0.0)
        q, n = unit_mean(shifted_losses(model, X[rows], y[rows], terms["mu"], theta), units)
        assert terms["empirical_loss"] == pytest.approx(q, abs=1e-6)
        assert terms["n"] == n
        costs = sum(terms.get(f"{choice}_cost", 0) for choice in ("rung", "theta", "width"))
        paid = divergence(model, X, y, terms) + costs - log(delta)
        if c := terms.get("catoni_c"):
            value = (1 - exp(-c * q - paid / n)) / (1 - exp(-c))
        else:
            k = np.arange(n + 1)
            value = kl_inverse(q, (paid + log(binom.pmf(k, n, k / n).sum())) / n)
        found[section] = min(value / ndtr(theta) if "theta" in terms else value, 1.0)
    assert_headlines_are(model.certificate_, found, rel=1e-4)


@each(GAUSSIAN)
def test_the_weights_of_rungs_and_shifts_sum_to_at_most_one(name):
    model = make(name).fit(*parabola())
    ladder, terms = model._ladder_, model.certificate_.terms["risk_bound"]
    assert np.exp(-ladder["cost"]).sum() <= 1 + 1e-12
    assert np.exp(-ladder["theta_cost"]).sum() <= 1 + 1e-12
    assert terms["rung_cost"] == ladder["cost"][ladder["eta"] == terms["eta"]].item()
    assert terms["theta_cost"] == ladder["theta_cost"][ladder["theta"] == terms["theta"]].item()


def gaffke(wrong, units, delta):
    """Draw the quantile of a mean, with random weights, of the units' errors and one loss of 1."""
    losses = [1.0, *(wrong[units == unit].mean() for unit in set(units))]
    weights = np.random.default_rng(0).dirichlet(np.ones(len(losses)), 100_000)
    return np.quantile(weights @ losses, 1 - delta)


@pytest.mark.parametrize("case", SETTINGS)
def test_holdout_bounds(case):
    model, X, y, groups = fit("holdout", case)
    found = {}
    for section, _, rows, units, delta in scopes(model, y, groups):
        wrong = model.predict(X[rows]) != y[rows]
        n = len(set(units))
        tail = beta.isf(delta, wrong.sum() + 1, n - wrong.sum())
        found[section] = tail if groups is None else gaffke(wrong, units, delta)
    assert_headlines_are(model.certificate_, found, rel=1e-6 if groups is None else 0.01)


@pytest.mark.parametrize("max_picks", [None, 2])
@pytest.mark.parametrize("case", ["two", "three", "balanced"])
def test_compression_bounds(case, max_picks):
    model, X, y, groups = fit("compression", case, max_picks=max_picks)
    counted = np.isin(np.arange(len(y)), model.picks_) | (model.predict(X) != y)

    def excess(epsilon, k, n, delta, expected):
        weights = np.full(n, 1 / n)
        if expected is not None:
            weights /= 4
            np.add.at(
                weights, tuned_sizes(*np.array([expected, n, delta])).astype(int), [0.5, 0.25]
            )
        m = np.arange(k, n)
        return delta * np.sum(weights[m] * comb(m, k) / comb(n, k) * (1 - epsilon) ** (m - n)) - 1

    found = {
        section: brentq(
            excess, 0, 0.99, (counted[rows].sum(), rows.sum(), delta, terms.get("expected"))
        )
        for section, terms, rows, _, delta in scopes(model, y, groups)
    }
    assert ("expected" in model.certificate_.terms.get("risk_bound", {})) == (case != "balanced")
    assert_headlines_are(model.certificate_, found)


@pytest.mark.parametrize(("case", "kernel"), [("two", "rbf"), ("two", "poly"), ("three", "linear")])
@each([*GAUSSIAN, "selector"])
def test_predict_gibbs_errs_as_often_as_the_certificate_states(name, case, kernel):
    X, y = DATA[case]
    model = make(name, kernel=kernel, sigma_factor=2).fit(X, y)
    rows = np.tile(np.flatnonzero(~model.prior_mask_), 100)
    predicted = model.predict_gibbs(X[rows], random_state=0)
    q = model.certificate_.terms["gibbs_bound"]["empirical_loss"]
    assert np.mean(predicted != y[rows]) == pytest.approx(q, abs=4 * sqrt(q / len(rows)) + 1e-4)
    np.testing.assert_array_equal(predicted, model.predict_gibbs(X[rows], random_state=0))
