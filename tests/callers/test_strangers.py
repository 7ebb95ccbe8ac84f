"""A caller is harmless only if it is listed, or is no search and hands on what it was given."""

import time

import numpy as np
import pandas as pd
import pytest
from samples import blobs, each, make
from sklearn import pipeline as plain
from sklearn.base import BaseEstimator, clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import VotingClassifier
from sklearn.feature_selection import f_classif
from sklearn.model_selection import (
    FixedThresholdClassifier,
    TimeSeriesSplit,
    TunedThresholdClassifierCV,
    cross_val_score,
)
from sklearn.multiclass import OneVsRestClassifier, OutputCodeClassifier
from sklearn.multioutput import ClassifierChain, MultiOutputClassifier
from sklearn.preprocessing import Normalizer, StandardScaler
from sklearn.utils.validation import check_X_y, validate_data

from skpacbayes import CertificateWarning, HoldoutClassifier, PACBayesModelSelector, PriorSVC
from skpacbayes.pipeline import Pipeline

X, y = blobs(80)
WEIGHTS = 1.0 + np.arange(80) % 3


def svm(**params):
    return make("prior", **params)


def fit_for(model, X, y):
    return model.fit(X, y)


def centre(X):
    X -= X.mean(axis=0)
    return X


class Harmless:
    """Each method is the ``fit`` of one caller, and gives the certified model."""

    def plain(self, X, y, sample_weight=None):
        return svm().fit(X, y, sample_weight=sample_weight)

    def validates(self, X, y, sample_weight=None):
        X, y = check_X_y(X, y, accept_sparse=["csr"])
        self.classes_, self.n_features_in_ = np.unique(y), X.shape[1]
        return svm().fit(X, y, sample_weight)

    def converts(self, rows, labels, sample_weight=None):
        table = np.asarray(rows, dtype=float).copy()
        return svm().fit(table, np.ravel(labels), sample_weight)

    def keeps_a_log(self, X, y, **params):
        self.note, start = f"{len(X)} rows", time.perf_counter()
        model = svm().fit(X, y, **params)
        self.seconds, self.accuracy = time.perf_counter() - start, np.mean(model.predict(X) == y)
        return model

    def branches(self, X, y, sample_weight=None):
        if sample_weight is None:
            return svm().fit(X, y)
        params = {}
        params["sample_weight"] = sample_weight
        with np.errstate(all="raise" if len(X) < 5 else "ignore"):
            return svm().fit(X, y, **params)

    def takes_anything(self, *args, **kwargs):
        return svm().fit(*args, **kwargs)

    def has_a_helper(self, X, y, sample_weight=None):
        return fit_for(svm(), X, y)

    def holds_a_pipeline(self, X, y, sample_weight=None):
        return plain.make_pipeline(StandardScaler(), svm()).fit(X, y)[-1]

    def holds_a_selector(self, X, y, sample_weight=None):
        return make("selector").fit(X, y, sample_weight)


class Learning:
    def picks_columns(self, X, y):
        return svm().fit(X[:, np.argsort(-f_classif(X, y)[0])[:1]], y)

    def rebinds(self, X, y):
        X = X[:, np.argsort(-f_classif(X, y)[0])[:1]]
        return svm().fit(X, y)

    def works_in_place(self, X, y):
        X -= X.mean(axis=0)
        return svm().fit(X, y)

    def writes_a_column(self, X, y):
        X[:, 0] = y
        return svm().fit(X, y)

    def has_it_done_in_place(self, X, y):
        return svm().fit(centre(X), y)

    def works_on_another_name(self, X, y):
        table = np.asarray(X)
        np.subtract(table, 1, out=table)
        return svm().fit(X, y)

    def works_on_one_branch(self, X, y):
        if len(X) > 5:
            centre(X)
        return svm().fit(X, y)

    def cleans_the_labels(self, X, y):
        y = (X[:, 0] < X[:, 0].mean()).astype(int)
        return svm().fit(X, y)

    def weighs(self, X, y):
        return svm().fit(X, y, sample_weight=1 / np.bincount(y)[y])

    def has_other_rows(self, X, y):
        return svm().fit(blobs(80, seed=1)[0], y)

    def swaps_the_rows(self, X, y):
        X = blobs(80, seed=1)[0]
        return svm().fit(X, y)

    def counts_the_classes(self, X, y):
        _, counts = np.unique(y, return_counts=True)
        return svm(class_weight=dict(enumerate(1 / counts))).fit(X, y)

    def sets_a_width(self, X, y):
        return svm(sigma=X.std()).fit(X, y)

    def cross_validates(self, X, y):
        best = max([1, 10], key=lambda C: cross_val_score(svm(C=C), X, y, cv=2).mean())
        return svm(C=best).fit(X, y)

    def lists_its_tries(self, X, y):
        return [svm(C=C).fit(X, y) for C in (1, 10)][-1]


class Searching:
    def loops(self, X, y):
        tries = []
        for C in (1, 10):
            model = svm(C=C).fit(X, y)
            tries.append(model)
        return tries[0]

    def tries_twice(self, X, y):
        first = fit_for(svm(C=1), X, y)
        self.second = fit_for(svm(C=10), X, y)
        return first


def methods(kind):
    return [name for name in vars(kind) if not name.startswith("_")]


def caller(kind, name, base):
    method = getattr(kind, name)
    fit = type(method)(method.__code__.replace(co_name="fit"), globals(), None, method.__defaults__)
    return type("Mine", (base,), {"fit": fit})()


bases = pytest.mark.parametrize("base", [BaseEstimator, object])


@bases
@each(methods(Harmless))
def test_a_caller_that_hands_on_its_values_is_harmless(name, base):
    for rows, params in ((X, {}), (pd.DataFrame(X), {"sample_weight": WEIGHTS})):
        assert caller(Harmless, name, base).fit(rows, y, **params).certificate_.breaches == ()


@bases
@each(methods(Learning))
def test_a_caller_that_works_on_the_rows_is_a_breach(name, base):
    certificate = caller(Learning, name, base).fit(X.copy(), y).certificate_
    with pytest.warns(CertificateWarning, match="HoldoutClassifier"):
        assert certificate.risk_bound == 1


@each(methods(Searching))
def test_a_home_made_search_is_not_paid_for(name):
    winner = caller(Searching, name, object).fit(X, y)
    assert winner.certificate_.breaches == ("no_outer_search",)
    assert clone(winner).fit(X, y).certificate_.breaches == ("no_outer_search",)


def test_a_function_or_a_script_in_a_class_is_no_caller():
    class Experiment:
        def fit(self):
            return svm().fit(X[:, :1], y)

        @staticmethod
        def fit_one(model, rows):
            return model.fit(rows[:, :1], y)

    assert not Experiment().fit().certificate_.breaches
    assert not Experiment.fit_one(svm(), X).certificate_.breaches


@pytest.mark.parametrize(
    ("parent", "arguments"),
    [
        (PriorSVC, ()),
        (HoldoutClassifier, (svm(),)),
        (PACBayesModelSelector, (svm(), {})),
        (Pipeline, ([("a", StandardScaler()), ("b", svm())],)),
    ],
)
def test_a_subclass_of_ours_is_judged_by_its_own_fit(parent, arguments):
    class Changes(parent):
        def fit(self, X, y):
            X = X - X.mean(axis=0)
            return super().fit(X, y)

    class HandsOn(parent):
        def fit(self, X, y, **params):
            return super().fit(X, y, **params)

    assert Changes(*clone(arguments, safe=False)).fit(X, y).certificate_.breaches
    assert not HandsOn(*clone(arguments, safe=False)).fit(X, y).certificate_.breaches


def test_a_scaler_is_cancelled_through_a_subclass():
    class Validates(PriorSVC):
        def fit(self, X, y):
            X, y = validate_data(self, X, y)
            return super().fit(X, y)

    model = plain.make_pipeline(StandardScaler(), Validates()).fit(X, y)
    assert not model[-1].certificate_.breaches


def test_a_subclass_of_a_listed_caller_is_not_listed():
    class Steps(plain.Pipeline):
        pass

    class Rest(OneVsRestClassifier):
        pass

    assert Steps([("a", Normalizer()), ("b", svm())]).fit(X, y)[-1].certificate_.breaches
    assert Rest(svm()).fit(X, y).estimators_[0].certificate_.breaches


def is_ours(member):
    return isinstance(member, PriorSVC)


TWO = np.column_stack([y, X[:, 1] > 0])
LISTED = {
    "rest": lambda: OneVsRestClassifier(svm()).fit(X, np.arange(80) % 3).estimators_[0],
    "codes": lambda: next(
        filter(
            is_ours, OutputCodeClassifier(svm(), code_size=5, random_state=0).fit(X, y).estimators_
        )
    ),
    "voting": lambda: VotingClassifier([("a", svm())]).fit(X, y + 5).estimators_[0],
    "outputs": lambda: MultiOutputClassifier(svm()).fit(X, TWO).estimators_[1],
    "fixed": lambda: FixedThresholdClassifier(svm()).fit(X, y).estimator_,
    "tuned": lambda: TunedThresholdClassifierCV(svm(), cv=2).fit(X, y).estimator_,
    "calibrated": lambda: (
        CalibratedClassifierCV(svm(), cv=2).fit(X, y).calibrated_classifiers_[0].estimator
    ),
}


@each(LISTED)
def test_a_listed_caller_is_harmless(name):
    assert LISTED[name]().certificate_.breaches == ()


def test_a_chain_and_folds_in_time_are_breaches():
    assert ClassifierChain(svm(), cv=2).fit(X, TWO).estimators_[1].certificate_.breaches
    tuned = TunedThresholdClassifierCV(svm(), cv=TimeSeriesSplit(2)).fit(X, y)
    assert tuned.estimator_.certificate_.breaches == ("iid_rows",)


def test_imbalanced_learns_pipeline_is_a_plain_one():
    make_pipeline = pytest.importorskip("imblearn.pipeline").make_pipeline
    assert (
        not make_pipeline(Normalizer(), StandardScaler(), svm()).fit(X, y)[-1].certificate_.breaches
    )
    assert make_pipeline(StandardScaler(), Normalizer(), svm()).fit(X, y)[-1].certificate_.breaches
