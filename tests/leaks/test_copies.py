"""Rows that repeat by chance are independent, and copies are not."""

import numpy as np
import pytest
from sklearn.dummy import DummyClassifier
from sklearn.preprocessing import OneHotEncoder, scale

from skpacbayes import HoldoutClassifier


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
    "half_again": lambda rng, y: np.r_[np.arange(len(y)), np.arange(len(y) // 2)],
    "oversampled": oversampled,
    "rare_rows_tiled": lambda rng, y: np.r_[np.arange(len(y)), np.tile(np.flatnonzero(y), 3)],
    "bootstrap": lambda rng, y: rng.integers(len(y), size=len(y)),
}


@pytest.mark.parametrize("n", [200, 5000])
@pytest.mark.parametrize("kind", COPIED)
def test_copies_are_a_breach_unless_they_are_grouped(kind, n):
    rng = np.random.default_rng(0)
    y = rng.random(n) < 0.2
    rows = COPIED[kind](rng, y)
    # A bootstrap of whole numbers is just what a small population looks like.
    for X in (rng.normal(size=(n, 3)), rng.integers(5, size=(n, 12)))[: 2 - (kind == "bootstrap")]:
        assert fit(X[rows], y[rows]).certificate_.breaches == ("iid_rows",)
        assert not fit(X[rows], y[rows], groups=rows).certificate_.breaches


def test_copies_at_the_end_show_among_natural_repeats():
    rng = np.random.default_rng(0)
    X = rng.poisson(3, size=(1000, 4))
    y = X[:, 0] + rng.normal(size=1000) > 4
    rows = np.r_[np.arange(1000), rng.choice(np.flatnonzero(y), 100)]
    assert not fit(X, y).certificate_.breaches
    assert fit(X[rows], y[rows]).certificate_.breaches == ("iid_rows",)
