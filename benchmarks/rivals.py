"""The cross-validated SVMs that the certified ones are measured against."""

from typing import Any, Self

import numpy as np
from protocol import DELTA, FACTORS, PENALTIES, Method, scaled
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import GridSearchCV
from sklearn.svm import SVC

from skpacbayes import HoldoutClassifier, PACBayesSVC
from skpacbayes._core._sample import Rows
from skpacbayes._kernel_machines._priors import held_out_margins, is_slow


def gammas(X: Any) -> list[float]:
    """Write the grid's widths as SVC's gamma."""
    return [1 / (2 * factor**2 * X.var(axis=0).sum()) for factor in FACTORS]


class _Tuned(ClassifierMixin, BaseEstimator):
    def __init__(self, folds: int, seed: int = 0) -> None:
        self.folds, self.seed = folds, seed

    def fit(self, X: Any, y: Any) -> Self:
        self.model_ = self._best(X, y).fit(X, y)
        self.classes_ = self.model_.classes_
        return self

    def predict(self, X: Any) -> Any:
        return self.model_.predict(X)


class CrossValidatedSVM(_Tuned):
    """Our offset-free SVM, tuned by cross-validation. The folds share their kernel rows.

    At each width, C stops rising once a solve is slow and has made the error worse.
    """

    def _best(self, X: Any, y: Any) -> Any:
        classes, codes = np.unique(y, return_inverse=True)
        rows = Rows(X, codes, np.ones(len(y)), None, np.arange(len(y)))
        errors = {}
        for factor in FACTORS:
            svm = PACBayesSVC(sigma_factor=factor)
            space = svm._space(rows, self.seed, paid=False, primal_rows=None)
            path = held_out_margins(space, rows, classes, None, PENALTIES, self.seed, self.folds)
            least = 1.0
            for C, (margins, solution) in zip(PENALTIES, path, strict=True):
                error = errors[C, space.kernel.sigma] = np.mean(margins <= 0)
                if is_slow(solution) and error > least:
                    break
                least = min(least, error)
        C, sigma = min(errors, key=errors.get)
        return PACBayesSVC(C=C, sigma=sigma, solver="dual")


class TunedSVC(_Tuned):
    """scikit-learn's SVC, tuned over the whole grid. One Gram matrix a width saves hours."""

    def _best(self, X: Any, y: Any) -> Any:
        search = GridSearchCV(SVC(kernel="precomputed"), {"C": PENALTIES}, cv=self.folds)
        search.set_params(refit=False)
        found = {}
        for gamma in gammas(X):
            search.fit(rbf_kernel(X, gamma=gamma), y)
            found[search.best_params_["C"], gamma] = search.best_score_
        C, gamma = max(found, key=found.get)
        return SVC(C=C, gamma=gamma)


def cross_validated(folds: int) -> Method:
    return lambda name, seed: scaled(name, CrossValidatedSVM(folds, seed))


def holdout(name: str, seed: int) -> Any:
    return HoldoutClassifier(scaled(name, TunedSVC(5)), delta=DELTA, random_state=seed)
