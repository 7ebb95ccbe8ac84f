"""Rows that repeat by chance are independent, and copies are not."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.dummy import DummyClassifier
from sklearn.preprocessing import OneHotEncoder, scale

from skpacbayes import HoldoutClassifier, TabularClassifier, certify


def survey(rng, n, items, levels):
    answers = rng.normal(size=(n, 1)) + 0.6 * rng.normal(size=(n, items))
    return np.digitize(answers, np.linspace(-1.2, 1.2, levels - 1))


NATURAL = {
    "ages": lambda rng, n: rng.integers(18, 90, size=(n, 1)),
    "ages_and_sex": lambda rng, n: rng.integers([18, 0], [90, 2], size=(n, 2)),
    "counts": lambda rng, n: rng.poisson([0.5, 2, 8], size=(n, 3)),
    "long_tails": lambda rng, n: rng.geometric(0.3, size=(n, 4)),
    "few_items": lambda rng, n: survey(rng, n, 4, 5),
    "many_items": lambda rng, n: survey(rng, n, 12, 3),
    "symptoms": lambda rng, n: rng.random((n, 24)) < rng.choice([0.03, 0.5], (n, 1)),
    "rounded": lambda rng, n: rng.normal(size=(n, 2)).round(1),
}
FORMS = (np.asarray, scale, lambda A: OneHotEncoder().fit_transform(A))


def fit(X, y, **params):
    return HoldoutClassifier(DummyClassifier(), random_state=0).fit(X, y, **params)


@pytest.mark.parametrize("n", [60, 500, 8000])
@pytest.mark.parametrize("kind", NATURAL)
def test_natural_repeats_are_no_breach(kind, n):
    rng = np.random.default_rng(n)
    X = NATURAL[kind](rng, n).astype(float)
    total = X.sum(axis=1)
    exact = total > np.median(total)
    for form in FORMS:
        for y in (exact, total > 0.75 * total.max(), exact ^ (rng.random(n) < 0.1)):
            if 10 < y.sum() < n - 10:
                assert not fit(form(X), y).certificate_.breaches


def oversampled(rng, y):
    rare = np.flatnonzero(y)
    return np.r_[np.arange(len(y)), rng.choice(rare, len(y) - 2 * len(rare))]


COPIED = {
    "twice": lambda rng, y: np.tile(np.arange(len(y)), 2),
    "five_times_shuffled": lambda rng, y: rng.permutation(np.repeat(np.arange(len(y)), 5)),
    "most_again": lambda rng, y: np.r_[np.arange(len(y)), np.arange(len(y) * 3 // 4)],
    "oversampled": oversampled,
    "rare_rows_tiled": lambda rng, y: np.r_[np.arange(len(y)), np.tile(np.flatnonzero(y), 3)],
    "bootstrap": lambda rng, y: rng.integers(len(y), size=2 * len(y)),
    "joined": lambda rng, y: np.repeat(np.arange(len(y)), rng.geometric(0.3, len(y))),
}


@pytest.mark.parametrize("n", [200, 5000])
@pytest.mark.parametrize("kind", COPIED)
def test_copies_are_a_breach_unless_they_are_grouped(kind, n):
    rng = np.random.default_rng(0)
    y = rng.random(n) < 0.2
    rows = COPIED[kind](rng, y)
    for X in (rng.normal(size=(n, 3)), rng.integers(5, size=(n, 12))):
        assert fit(X[rows], y[rows]).certificate_.breaches == ("iid_rows",)
        assert not fit(X[rows], y[rows], groups=rows).certificate_.breaches


def prose(X):
    return [f"Order of {a:.4f} crates, to be sent at a price of {b:.4f} each" for a, b, _ in X]


FINE = {
    "one_column": lambda X: X[:, :1],
    "sparse": lambda X: sparse.csr_array(np.c_[X, X > 2]),
    "texts": prose,
    "saved_index": lambda X: pd.DataFrame(X).add_prefix("x").assign(shop="north").reset_index(),
}


@pytest.mark.parametrize("form", FINE)
def test_a_join_shows_in_any_form(form):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(300, 3)), rng.integers(2, size=300)
    rows = rng.permutation(COPIED["joined"](rng, y))
    assert fit(FINE[form](X[rows]), y[rows]).certificate_.breaches == ("iid_rows",)


def test_copies_behind_a_saved_index_of_a_raw_table():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(150, 3)), rng.integers(2, size=150)
    rows = np.tile(np.arange(150), 3)
    frame = pd.DataFrame(X[rows], columns=list("abc")).reset_index(names="Unnamed: 0")
    with pytest.warns(UserWarning, match="Unnamed: 0"):
        model = TabularClassifier(random_state=0).fit(frame, y[rows])
    assert model.certificate_.breaches == ("iid_rows",)


@pytest.mark.parametrize("share", [0.02, 0.1, 0.3, 0.45, 0.5, 0.55, 0.7, 1])
def test_at_any_share_there_is_a_second_bound_or_a_breach(share):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(1000, 3)), rng.integers(2, size=1000)
    rows = np.r_[:1000, : int(1000 * share)]
    model = fit(X[rows], y[rows])
    left = set(rows[~model.prior_mask_]) - set(rows[model.prior_mask_])
    assert bool(model.certificate_.breaches) == (2 * len(left) <= np.sum(~model.prior_mask_))


def test_a_rare_class_is_oversampled_though_most_rows_are_no_copies():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(1000, 3)), np.arange(1000) < 30
    rows = rng.permutation(np.r_[:1000, rng.integers(30, size=100)])
    assert fit(X[rows], y[rows]).certificate_.breaches == ("iid_rows",)


def test_copies_at_the_end_show_among_natural_repeats():
    rng = np.random.default_rng(0)
    X = rng.poisson(3, size=(1000, 4))
    y = X[:, 0] + rng.normal(size=1000) > 4
    assert not fit(X, y).certificate_.breaches
    rows = oversampled(rng, y)
    assert fit(X[rows], y[rows]).certificate_.breaches == ("iid_rows",)


def test_a_lattice_that_is_listed_twice():
    rng = np.random.default_rng(0)
    X, y = rng.integers(2, size=(3000, 5)), rng.integers(2, size=3000)
    assert not fit(X, y).certificate_.breaches
    assert fit(np.r_[X, X], np.r_[y, y]).certificate_.breaches == ("iid_rows",)


def test_a_category_with_its_attributes_repeats_by_chance():
    rng = np.random.default_rng(0)
    towns = rng.integers(200, size=2000)
    X = rng.normal(size=(200, 3))[towns]
    assert not fit(X, X[:, 0] + rng.normal(size=2000) > 1).certificate_.breaches


def zeros(rows):
    return np.zeros(len(rows), int)


@pytest.mark.parametrize("kind", ["five_times_shuffled", "oversampled", "joined", "some"])
def test_streamed_rows_are_judged_alike(kind):
    da = pytest.importorskip("dask.array")
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(600, 3)), (rng.random(600) < 0.1).astype(int)
    rows = np.r_[:600, :300] if kind == "some" else COPIED[kind](rng, y)
    found = certify(zeros, da.from_array(X[rows], 400), da.from_array(y[rows], 400))
    assert found.breaches == (() if kind == "some" else ("iid_rows",))
    assert [check["subject"] for check in found.checks].count("copies of rows") == 1
