"""A model on its own rows is a breach, and on new rows it is none."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.decomposition import PCA
from sklearn.ensemble import (
    BaggingClassifier,
    ExtraTreesClassifier,
    GradientBoostingClassifier,
    HistGradientBoostingClassifier,
    RandomForestClassifier,
)
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from skpacbayes import (
    HoldoutClassifier,
    PACBayesModelSelector,
    PriorSVC,
    ThresholdClassifier,
    certify,
)
from skpacbayes.risks import Recall

RNG = np.random.default_rng(0)
X, Y = RNG.normal(size=(1600, 6)), RNG.integers(2, size=1600)
OLD, NEW = slice(800), slice(800, None)
FOREST = RandomForestClassifier(15, min_samples_leaf=5, random_state=0)
MODELS = {
    "neighbours": KNeighborsClassifier(),
    "scaled_neighbours": make_pipeline(StandardScaler(), KNeighborsClassifier(1)),
    "svm": SVC(),
    "tree": DecisionTreeClassifier(min_samples_leaf=5, random_state=0),
    "forest": FOREST,
    "bagging": BaggingClassifier(random_state=0),
    "boosting": GradientBoostingClassifier(n_estimators=20, max_depth=5, random_state=0),
}


def seen(certificate):
    """True or False, or None where it was not checked."""
    found = [check["cause"] for check in certificate.checks if check["code"] == "unseen_rows"]
    assert ("unseen_rows" in certificate.breaches) == any(found)
    return any(found) if found else None


@pytest.mark.parametrize("name", MODELS)
def test_any_large_overlap_shows(name):
    model = clone(MODELS[name]).fit(X[OLD], Y[OLD])
    for rows in (OLD, slice(1100), slice(400), slice(300, 1100)):
        assert seen(certify(model, X[rows], Y[rows])), rows
    assert seen(certify(model.predict, X[OLD], Y[OLD]))
    assert seen(certify(model, X[NEW], Y[NEW])) is False


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("model", [FOREST, ExtraTreesClassifier(15, min_samples_leaf=5)])
def test_a_forest_on_whole_numbers(model, form):
    table = form((2 * X).round())
    model = clone(model).set_params(random_state=0).fit(table[OLD], Y[OLD])
    assert seen(certify(model, table[OLD], Y[OLD]))
    assert seen(certify(model, table[NEW], Y[NEW])) is False


@pytest.mark.parametrize("early_stopping", [False, True])
def test_histogram_boosting_shows_when_it_is_given_all_its_rows(early_stopping):
    boosting = HistGradientBoostingClassifier(max_iter=20, n_iter_no_change=20, random_state=0)
    boosting.set_params(early_stopping=early_stopping)
    model = make_pipeline(StandardScaler(), boosting).fit(X[:500], Y[:500])
    assert seen(certify(model, X[:500], Y[:500]))
    for stop in range(700, 1601, 100):
        assert seen(certify(model, X[500:stop], Y[500:stop])) is None


def test_the_last_step_knows_its_rows_without_the_others():
    search = PACBayesModelSelector(make_pipeline(PCA(3), PriorSVC(random_state=0)), {})
    winner = search.fit(X[OLD], Y[OLD]).best_estimator_
    assert seen(certify(winner[-1], winner[0].transform(X[OLD]), Y[OLD]))
    assert seen(certify(winner[-1], winner[0].transform(X[NEW]), Y[NEW])) is False


@pytest.mark.filterwarnings("ignore::skpacbayes.CertificateWarning")
@pytest.mark.parametrize("name", ["neighbours", "forest"])
def test_a_frozen_model_under_a_threshold(name):
    frozen = FrozenEstimator(clone(MODELS[name]).fit(X[OLD], Y[OLD]))
    model = ThresholdClassifier(frozen, Recall(1), 0.8, random_state=0)
    assert seen(model.fit(X[OLD], Y[OLD]).certificate_)
    assert seen(model.fit(X[NEW], Y[NEW]).certificate_) is False
    assert seen(certify(model, X[OLD], Y[OLD]))


def test_a_model_on_its_own_bound_rows_is_not_said_to_have_trained_on_them():
    model = HoldoutClassifier(LogisticRegression(), random_state=0).fit(X, Y)
    bound = ~model.prior_mask_
    causes = [check["cause"] for check in certify(model, X[bound], Y[bound]).checks]
    [cause] = filter(None, causes)
    assert "given to its own fit" in cause
    assert "was trained" not in cause


def rule(rows):
    return np.zeros(np.shape(rows)[0], int)


def as_dask(table):
    return pytest.importorskip("dask.dataframe").from_pandas(pd.DataFrame(table), npartitions=3)


def as_texts(table):
    return [f"row {row}" for row in table.tolist()]


@pytest.mark.parametrize("form", [np.asarray, pd.DataFrame, sparse.csr_array, as_texts, as_dask])
def test_the_training_rows_can_be_given_for_any_model(form):
    train = form(X[OLD])
    assert seen(certify(rule, form(X[OLD]), Y[OLD])) is None
    assert seen(certify(rule, form(X[NEW]), Y[NEW], X_train=train)) is False
    for rows in (OLD, slice(50), slice(785, None)):
        assert seen(certify(rule, form(X[rows]), Y[rows], X_train=train))


def test_a_model_without_a_trace_is_not_said_to_be_checked():
    assert seen(certify(LogisticRegression().fit(X, Y), X, Y)) is None


@pytest.mark.parametrize("levels", [2, 5, 12, 40, 150])
def test_rows_that_repeat_by_chance_are_no_overlap(levels):
    rng = np.random.default_rng(levels)
    for n, m in [(100, 5000), (2000, 2000), (4000, 200)]:
        new, old = (rng.poisson(levels**2 / 16, size=(size, 3)) for size in (n, m))
        assert seen(certify(rule, new, np.arange(n) % 2, X_train=old)) is False


@pytest.mark.parametrize(
    "train", [X[:, :3], X[:0], 3, "train.csv", pd.DataFrame(X, columns=list("fedcba"))]
)
def test_training_rows_of_another_form_are_refused(train):
    with pytest.raises(ValueError, match="X_train must"):
        certify(rule, pd.DataFrame(X, columns=list("abcdef")), Y, X_train=train)
