"""scikit-learn's searches are paid for: the winner's bound is that of a lone fit at δ over G."""

import pickle
import warnings
from math import log

import joblib
import numpy as np
import pytest
from samples import ESTIMATORS, blobs, each, figures, make
from scipy.stats import binom, loguniform
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.experimental import enable_halving_search_cv  # noqa: F401
from sklearn.model_selection import (
    GridSearchCV,
    HalvingGridSearchCV,
    HalvingRandomSearchCV,
    RandomizedSearchCV,
)
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skpacbayes import HoldoutClassifier, PACBayesModelSelector, verify_certificate
from skpacbayes._callers import _stack
from skpacbayes._core._fingerprint import row_hashes

X, y = blobs(120)
NEW = blobs(120, seed=1)
CS = {"C": [0.3, 1.0, 3.0, 10.0]}
SEEDED = {"cv": 2, "random_state": 0}


def winner_of(model):
    while not hasattr(model, "certificate_"):
        model = model.best_estimator_ if hasattr(model, "cv") else model[-1]
    return model


def count_of(model):
    certificate = winner_of(model).certificate_
    assert certificate.breaches == ()
    return certificate.n_priors


def assert_pays(search, count):
    winner = winner_of(search)
    alone = type(winner)(**winner.get_params(deep=False) | {"delta": 0.05 / count}).fit(X, y)
    assert count_of(search) == count
    assert winner.certificate_.delta == 0.05
    assert figures(winner) == pytest.approx(figures(alone), rel=1e-9)
    assert verify_certificate(pickle.loads(pickle.dumps(search)), X, y)


@each(ESTIMATORS)
def test_every_estimator_pays_for_a_grid(name):
    grid = {"estimator__gamma" if name == "holdout" else "gamma": [0.1, 0.3, 1.0]}
    assert_pays(GridSearchCV(make(name), grid, cv=2).fit(X, y), 3)


SEARCHES = {
    "one": (lambda svm: GridSearchCV(svm, {"C": [2.0]}, cv=2), 1),
    "lists": (lambda svm: GridSearchCV(svm, [CS, {"sigma": [1, 2]}], cv=2), 6),
    "random": (lambda svm: RandomizedSearchCV(svm, {"C": loguniform(1, 9)}, n_iter=3, **SEEDED), 3),
    "halving": (lambda svm: HalvingGridSearchCV(svm, CS, factor=2, **SEEDED), 4),
    "halving_random": (
        lambda svm: HalvingRandomSearchCV(svm, CS, n_candidates=3, min_resources=40, **SEEDED),
        3,
    ),
    "halving_by_parameter": (
        lambda svm: HalvingGridSearchCV(
            svm, CS, factor=2, resource="max_iter", max_resources=800, **SEEDED
        ),
        4 * 3,
    ),
    "nested": (
        lambda svm: GridSearchCV(GridSearchCV(svm, CS, cv=2), {"estimator__sigma": [1, 2]}, cv=2),
        8,
    ),
}


@each(SEARCHES)
def test_each_kind_of_search_is_counted(name):
    build, count = SEARCHES[name]
    assert_pays(build(make("prior")).fit(X, y), count)


def test_folds_in_other_processes_change_nothing():
    with joblib.parallel_config("multiprocessing"), warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*fork")
        assert_pays(GridSearchCV(make("prior"), CS, cv=2, n_jobs=2).fit(X, y), 4)


def test_a_search_over_the_selector_pays_for_both():
    inner = PACBayesModelSelector(make("eta"), {"C": [1.0, 10.0]})
    search = GridSearchCV(inner, {"estimator__sigma": [1, 2, 3]}, cv=2).fit(X, y)
    selector = search.best_estimator_
    assert selector.certificate_.terms["risk_bound"]["search_cost"] == pytest.approx(log(6))
    assert count_of(clone(selector).fit(X, y)) == 6
    assert count_of(clone(selector.best_estimator_).fit(X, y)) == 6
    assert count_of(clone(selector).fit(*NEW)) == 2


def test_a_winner_keeps_its_payment_on_the_same_rows_and_only_there():
    search = GridSearchCV(make("prior"), CS, cv=2).fit(X, y)
    winner, before = (
        pickle.loads(pickle.dumps(search.best_estimator_)),
        winner_of(search).certificate_,
    )
    more = np.vstack([X, NEW[0]]), np.r_[y, NEW[1]]
    for rows in ((X[::-1], y[::-1]), (X[:60], y[:60]), more):
        assert count_of(clone(winner).fit(*rows)) == 4
    assert count_of(winner.fit(*NEW)) == 1
    assert winner.fit(X, y).certificate_ == winner.fit(X, y).certificate_ == before
    assert count_of(HoldoutClassifier(winner).fit(X, y)) == 4
    assert count_of(PACBayesModelSelector(winner, {}).fit(X, y)) == 4


@pytest.mark.parametrize("kind", [GridSearchCV, PACBayesModelSelector])
def test_successive_searches_multiply(kind):
    first = GridSearchCV(make("eta"), {"C": [1, 2]}, cv=2).fit(X, y).best_estimator_
    second = kind(first, {"sigma": [1, 2]}).fit(X, y).best_estimator_
    assert count_of(second) == count_of(clone(second).fit(X, y)) == 4
    elsewhere = kind(first, {"sigma": [1, 2, 3]}).fit(*NEW).best_estimator_
    assert [count_of(clone(elsewhere).fit(*rows)) for rows in ((X, y), NEW)] == [2, 3]


@pytest.mark.parametrize("refit", [False, True])
def test_the_selectors_winner_pays_for_its_grid_when_fitted_again(refit):
    search = PACBayesModelSelector(make("compression"), CS, refit=refit).fit(X, y)
    assert count_of(clone(search.best_estimator_).fit(X, y)) == 4


def test_a_winner_that_cannot_tell_whether_it_has_met_the_rows_pays():
    rng = np.random.default_rng(0)
    lattice = rng.integers(2, size=(120, 6))
    winner = make("selector").fit(lattice[:110], y[:110]).best_estimator_
    assert count_of(clone(winner).fit(lattice, y)) == 2
    winner = make("selector").fit(X, y).best_estimator_
    assert count_of(clone(winner).fit(2 * X[:, :1], y)) == 2  # the targets show the same rows
    many, labels = blobs(6000, seed=2)
    winner = make("selector", kernel="linear").fit(many, labels).best_estimator_
    unknown = ~np.isin(row_hashes(many), winner._rows_["hashes"])
    assert count_of(clone(winner).fit(many[unknown][:100], labels[unknown][:100])) == 2
    assert count_of(clone(winner).fit(*blobs(1000, seed=3))) == 1


def test_a_scaler_may_stand_inside_the_search_or_before_it():
    grid = {"priorsvc__C": CS["C"]}
    inside = GridSearchCV(make_pipeline(StandardScaler(), make("prior")), grid, cv=2).fit(X, y)
    before = make_pipeline(StandardScaler(), GridSearchCV(make("prior"), CS, cv=2)).fit(X, y)
    for model in (inside, before):
        assert count_of(model) == 4
        assert verify_certificate(model, X, y)
    assert count_of(clone(inside.best_estimator_).fit(X, y)) == 4


def test_a_streamed_fit_pays_on_all_its_rows(tmp_path):
    rows, labels = blobs(900)
    np.save(tmp_path / "X.npy", rows)
    mapped = np.load(tmp_path / "X.npy", mmap_mode="r")
    model = make("prior", kernel="linear", cache_size=0.01)
    winner = GridSearchCV(model, CS, cv=2).fit(mapped, labels).best_estimator_
    assert hasattr(winner, "_drawn_")
    assert winner.certificate_.terms["risk_bound"]["search_cost"] == pytest.approx(log(4))
    assert verify_certificate(winner, mapped, labels)


class Column(ClassifierMixin, BaseEstimator):
    """Answer with the sign of one column."""

    def __init__(self, column=0):
        self.column = column

    def fit(self, X, y):
        self.classes_ = np.array([0, 1])
        return self

    def predict(self, X):
        return (X[:, self.column] > 0).astype(int)


def false_winners(draws, delta=0.1, count=8):
    """Every column errs half the time, and the search keeps the luckiest on all the rows."""
    rows, failures = np.arange(100), 0
    for seed in range(draws):
        rng = np.random.default_rng(seed)
        model = HoldoutClassifier(Column(), prior_fraction=0.1, delta=delta, random_state=seed)
        search = GridSearchCV(model, {"estimator__column": range(count)}, cv=[(rows, rows)])
        search.fit(rng.normal(size=(100, count)), rng.integers(2, size=100))
        failures += search.best_estimator_.certificate_.risk_bound < 0.5
    return failures


def test_the_luckiest_candidates_bound_holds_over_redraws(pytestconfig, table_row):
    draws = pytestconfig.getoption("draws") or 50
    failures = false_winners(draws)
    table_row(
        "Share of false bounds of a search's winner; δ = 0.1", {"": f"{failures / draws:.4f}"}
    )
    assert failures <= binom.isf(1e-3, draws, 0.1)


def test_an_unpaid_search_is_caught(monkeypatch):
    monkeypatch.setattr(_stack, "count_candidates", lambda search: 1)
    assert false_winners(50) > binom.isf(1e-3, 50, 0.1)
