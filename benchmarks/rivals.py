"""The tuned scikit-learn models that the certified ones are measured against."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from protocol import FACTORS, PENALTIES, Method, PlainHoldout, scaled
from sklearn import config_context
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics.pairwise import euclidean_distances
from sklearn.model_selection import GridSearchCV, ShuffleSplit, StratifiedKFold
from sklearn.svm import SVC

_FIVE_FOLDS_UP_TO = 3000
_ONE_FOLD_FROM = 8000  # a third of so many rows ranks the grid well enough


def gammas(X: Any, factors: Sequence[float] = FACTORS) -> list[float]:
    """Write the grid's widths as SVC's gamma."""
    return [1 / (2 * factor**2 * X.var(axis=0).sum()) for factor in factors]


def voted(svc: SVC, kernel: Any) -> Any:
    """Give ``svc.predict(kernel)`` by matrix products; libsvm's loop is slow on many classes."""
    k = len(svc.classes_)
    if k == 2:
        return svc.predict(kernel)
    own = np.split(np.arange(len(svc.support_)), np.cumsum(svc.n_support_)[:-1])
    parts = np.array([svc.dual_coef_[:, at] @ kernel.take(svc.support_[at], 1).T for at in own])
    i, j = np.triu_indices(k, 1)
    winners = np.where((parts[i, j - 1] + parts[j, i]).T + svc.intercept_ > 0, i, j)
    return svc.classes_[np.argmax([(winners == c).sum(1) for c in range(k)], 0)]


class TunedSVC(ClassifierMixin, BaseEstimator):
    """``GridSearchCV(SVC())`` with short cuts that save hours.

    The folds share one Gram matrix a width. At each width, C stops rising once it has made the
    error worse, or no longer limits any coefficient.
    """

    def __init__(
        self,
        folds: int | None = None,
        penalties: Sequence[float] = tuple(PENALTIES[1:]),
        factors: Sequence[float] = tuple(FACTORS),
    ) -> None:
        self.folds, self.penalties, self.factors = folds, penalties, factors

    def fit(self, X: Any, y: Any) -> Self:
        splitter = StratifiedKFold(self.folds or (5 if len(y) <= _FIVE_FOLDS_UP_TO else 3))
        folds = list(splitter.split(X, y))[: 1 if len(y) >= _ONE_FOLD_FROM else None]
        distances, errors = euclidean_distances(X, squared=True), {}
        for gamma in gammas(X, self.factors):
            for C, error in self._path(np.exp(-gamma * distances), y, folds):
                errors[C, gamma] = error
        C, gamma = min(sorted(errors), key=errors.get)
        self.model_ = SVC(C=C, gamma=gamma, cache_size=1000).fit(X, y)
        self.classes_ = self.model_.classes_
        return self

    def predict(self, X: Any) -> Any:
        return self.model_.predict(X)

    def _path(self, gram: Any, y: Any, folds: list) -> list[tuple[float, int]]:
        blocks = [[gram[rows].take(train, 1) for rows in (train, test)] for train, test in folds]
        path: list[tuple[float, int]] = []
        for C in self.penalties:
            errors, limited = 0, False
            for (train, test), (seen, unseen) in zip(folds, blocks, strict=True):
                with config_context(assume_finite=True):
                    svc = SVC(C=C, kernel="precomputed", cache_size=1000).fit(seen, y[train])
                    errors += int((voted(svc, unseen) != y[test]).sum())
                limited |= np.abs(svc.dual_coef_).max() >= C * (1 - 1e-9)
            path.append((C, errors))
            if not limited or errors > min(error for _, error in path):
                break
        return path


def tuned_trees(seed: int) -> Any:
    """Choose between the default trees and shallow ones, which suit noisy data."""
    grid = [{}, {"max_depth": [3], "max_features": [0.3], "l2_regularization": [1.0]}]
    validation = ShuffleSplit(1, test_size=0.25, random_state=seed)
    return GridSearchCV(HistGradientBoostingClassifier(random_state=seed), grid, cv=validation)


def cross_validated(*settings: Any) -> Method:
    return lambda name, seed: scaled(name, TunedSVC(*settings))


def svc_holdout(share: float) -> Method:
    return lambda name, seed: PlainHoldout(scaled(name, TunedSVC()), share, seed)


def trees_holdout(share: float) -> Method:
    return lambda name, seed: PlainHoldout(tuned_trees(seed), share, seed)
