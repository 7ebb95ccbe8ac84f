"""Where some rows are copies, each bound is the greater of two."""

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from scipy.stats import beta, binom
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeRegressor

from skpacbayes import (
    CompressionSVC,
    HoldoutClassifier,
    HoldoutRegressor,
    PACBayesModelSelector,
    PACBayesSVC,
    PriorSVC,
    ThresholdClassifier,
    certify,
    pipeline,
    transfer_certificate,
    verify_certificate,
)
from skpacbayes.risks import MAE

NEAREST = KNeighborsClassifier(1, algorithm="kd_tree")


def listed_twice(seed, n=600, copies=200, signal=0.0):
    random = np.random.default_rng(seed)
    X = random.normal(size=(n, 4))
    y = (signal * X[:, 0] + random.normal(size=n) > 0).astype(int)
    rows = random.permutation(np.r_[:n, :copies])
    return X[rows], y[rows], rows


def tail(wrong):
    return beta.isf(0.05, wrong.sum() + 1, len(wrong) - wrong.sum())


@pytest.mark.parametrize("copies", [20, 200])
def test_a_hold_out_gives_the_greater_of_two_binomial_tails(copies):
    X, y, rows = listed_twice(0, copies=copies)
    model = HoldoutClassifier(NEAREST, random_state=0).fit(X, y)
    prior, wrong = model.prior_mask_, pd.Series(model.predict(X) != y, rows)
    left = wrong[~prior & ~np.isin(rows, rows[prior])].groupby(level=0).first()
    certificate = model.certificate_
    assert certificate.risk_bound == pytest.approx(max(tail(wrong[~prior]), tail(left)))
    assert f"copies of other rows: {np.sum(~prior) - len(left)}." in str(certificate)
    assert verify_certificate(model, X, y)


@pytest.mark.parametrize(
    "model",
    [
        HoldoutClassifier(NEAREST),
        PriorSVC(C=100, gamma=30),
        CompressionSVC(C=100, gamma=30),
        PACBayesModelSelector(PriorSVC(gamma=30), {"C": [10, 100]}, certify_all=True),
    ],
    ids=lambda model: type(model).__name__,
)
def test_a_model_that_memorises_noise_is_not_certified_by_its_copies(model):
    X, y, _ = listed_twice(1, 1000, 400)
    seed = {name: 0 for name in model.get_params() if name.endswith("random_state")}
    certificate = model.set_params(**seed).fit(X, y).certificate_
    assert min(certificate.risk_bound, certificate.gibbs_bound or 1) > 0.49
    assert np.all(getattr(model, "results_", {"risk_bound": 1})["risk_bound"] > np.float64(0.49))
    assert verify_certificate(model, X, y)


def false_bounds(draws=60):
    fits = (
        HoldoutClassifier(NEAREST, delta=0.1, random_state=0).fit(*listed_twice(seed)[:2])
        for seed in range(draws)
    )
    return sum(model.certificate_.risk_bound < 0.5 for model in fits)


def test_the_greater_bound_holds_and_the_usual_one_alone_does_not(monkeypatch):
    most = binom.isf(1e-3, 60, 0.1)
    assert false_bounds() <= most
    monkeypatch.setattr("skpacbayes._core._sample.find_originals", lambda *hashes: None)
    assert false_bounds() > most


@pytest.mark.parametrize(("risk", "target"), [("recall", 0.8), ("precision", 0.8)])
@pytest.mark.parametrize("with_id", [False, True])
def test_a_threshold_meets_its_target_both_ways(risk, target, with_id):
    X, y, _ = listed_twice(2, 1500, 300, signal=3)
    X, inner = pd.DataFrame(X).add_prefix("x"), LogisticRegression()
    if with_id:
        inner = make_pipeline(make_column_transformer(("passthrough", list(X))), inner)
        X["id"] = np.arange(len(X))
    model = ThresholdClassifier(inner, risk, target, random_state=0).fit(X, y)
    certificate = model.certificate_
    assert certificate.claims[risk].bound == target
    assert certificate.terms["risk_bound.distinct"]["n"] < certificate.terms["risk_bound"]["n"]
    assert verify_certificate(model, X, y)


@pytest.mark.parametrize("risk", ["error", "balanced", MAE(2)], ids=repr)
def test_streamed_rows_get_the_second_bound_too(risk):
    X, y, _ = listed_twice(3, signal=2)
    y = X[:, 1] if isinstance(risk, MAE) else y

    def model(rows):
        return (rows[:, 0] > 0).astype(int)

    whole, streamed = (
        certify(model, rows, y, risk=risk, subgroups=X[:, 2] > 0)
        for rows in (X, da.from_array(X, (150, 4)))
    )
    assert streamed.terms.keys() == whole.terms.keys()
    for name, terms in whole.terms.items():
        assert streamed.terms[name]["n"] == terms["n"]
        assert streamed.terms[name]["bound"] == pytest.approx(terms["bound"], rel=1e-3)
    assert "copies of other rows: 200." in str(streamed)


def test_on_a_small_lattice_the_usual_bound_stands_alone():
    X = np.random.default_rng(0).integers(3, size=(600, 2))
    certificate = HoldoutClassifier(NEAREST, random_state=0).fit(X, X[:, 0] > 0).certificate_
    assert certificate.risk_bound < 0.02
    assert "risk_bound.distinct" not in certificate.terms


def test_one_very_common_row_does_not_hide_the_other_copies():
    X, y, _ = listed_twice(4)
    X, y = np.r_[X, np.zeros((900, 4))], np.r_[y, np.zeros(900, int)]
    assert HoldoutClassifier(NEAREST, random_state=0).fit(X, y).certificate_.risk_bound > 0.4


def test_copies_still_count_where_a_dropped_column_leaves_a_lattice():
    X, y, _ = listed_twice(5)
    X[:, :3] = X[:, :3].round()
    model = make_pipeline(make_column_transformer(("passthrough", [0, 1, 2])), NEAREST)
    certificate = HoldoutClassifier(model, random_state=0).fit(X, y).certificate_
    assert "risk_bound.distinct" in certificate.terms


def test_the_gibbs_classifier_is_the_one_that_is_bounded_where_an_id_hid_copies():
    X, y, _ = listed_twice(6, 300, 120, signal=2)
    X = pd.DataFrame(X).add_prefix("x")
    columns = make_column_transformer(("passthrough", list(X)))
    model = pipeline.make_pipeline(columns, PACBayesSVC(random_state=0))
    terms = model.fit(X.assign(id=range(420)), y).certificate_.terms["gibbs_bound.distinct"]
    assert model[-1]._gibbs_scale_ == terms["mu"] / terms["norm"]


def test_unlabelled_copies_do_not_tighten_a_transferred_bound():
    X, y, _ = listed_twice(7, copies=0, signal=3)
    model = HoldoutClassifier(LogisticRegression(), random_state=0).fit(X, y)
    new = np.random.default_rng(8).normal(size=(60, 4))
    once = transfer_certificate(model, model.predict, new)
    assert (
        transfer_certificate(model, model.predict, np.r_[new, new[:20]]).risk_bound
        == once.risk_bound
    )
    assert transfer_certificate(model, model.predict, np.tile(new, (50, 1))).breaches


def test_streamed_copies_behind_an_id_are_a_breach():
    X, y, _ = listed_twice(9, 1000, 600)
    rows = da.from_array(np.c_[np.arange(1600), X], (400, 5))
    assert certify(lambda rows: (rows[:, 1] > 0).astype(int), rows, y).breaches == ("iid_rows",)


@pytest.mark.parametrize("kind", ["measured three times", "bootstrap of a lattice"])
def test_a_regressors_rows_that_are_mostly_copies_are_a_breach(kind):
    random = np.random.default_rng(0)
    X = random.normal(size=(900, 4)) if "three" in kind else random.integers(8, size=(900, 4))
    y, rows = X[:, 0] + random.normal(size=900), random.integers(900, size=2700)
    if "three" in kind:
        rows = random.permutation(np.tile(np.arange(900), 3))
    noise = 0.1 * random.normal(size=2700) if "three" in kind else 0
    model = HoldoutRegressor(DecisionTreeRegressor(), random_state=0)
    assert model.fit(X[rows], y[rows] + noise).certificate_.breaches == ("iid_rows",)


@pytest.mark.parametrize("noise", [0, 1])
def test_a_lattice_with_a_numeric_target_is_none(noise):
    random = np.random.default_rng(0)
    X = random.integers(5, size=(2700, 4))
    y = X @ random.random(4) + noise * random.normal(size=2700)
    assert not HoldoutRegressor(DecisionTreeRegressor()).fit(X, y).certificate_.breaches
