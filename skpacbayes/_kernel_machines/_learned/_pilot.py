"""Kernel ridge regression on the labels: its held-out scores and its gradients."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.linalg import LinAlgError, cho_factor, cho_solve
from sklearn.utils.extmath import row_norms, safe_sparse_dot

from .._kernels._basis import exponentiate
from .._kernels._width import data_width

_RIDGE = 0.1
_MIN_RIDGE = 3e-3  # what a single-precision factorisation needs
_DRAWS = 3  # gradients for each row, however many classes there are
_BLOCK = 2048  # columns of gradients held at once


@dataclass(frozen=True, eq=False)
class Fold:
    """The rows that a pilot trains on. It scores the others."""

    train: NDArray  # a mask over all rows
    y: NDArray  # of the training rows, as is `weight`
    weight: NDArray
    n_classes: int
    seed: int

    def targets(self) -> NDArray:
        """Write labels as indicators: one column for two classes, else one for each."""
        positive = np.arange(self.n_classes) if self.n_classes > 2 else np.array([1])
        return (self.y[:, None] == positive) - 0.5


class Pilot:
    """A fit in single precision, which is enough because no certificate rests on it."""

    def __init__(self, X: Any, fold: Fold) -> None:
        centred = X if sparse.issparse(X) else X - X.mean(axis=0)
        X = (centred / data_width(X, "rbf")).astype(np.float32)
        self.fold, self.X = fold, X[fold.train]
        self.gram = _kernel(self.X, self.X)
        np.fill_diagonal(self.gram, 1)
        targets = fold.targets()
        mean = np.average(targets, axis=0, weights=fold.weight)
        ridge = np.maximum(_RIDGE / fold.weight, _MIN_RIDGE)
        self.dual = _solve(self.gram, ridge, (targets - mean).astype(np.float32))
        self.scores = np.empty((0, len(mean)))
        if not fold.train.all():
            self.scores = _kernel(X[~fold.train], self.X) @ self.dual + mean

    def gradient_products(self) -> NDArray:
        """Sum the outer products of the gradients, up to a constant factor."""
        gradients = np.vstack([pull @ self.X for pull in self._pulls()]).astype(np.float64)
        return gradients.T @ gradients

    def gradient_squares(self) -> NDArray:
        """Give the diagonal of `gradient_products`, for any number of features."""
        rows = self.X.T.tocsr() if sparse.issparse(self.X) else self.X.T
        squares = np.zeros(rows.shape[0])
        for pull in self._pulls():
            across = np.ascontiguousarray(pull.T) if sparse.issparse(rows) else pull.T
            for start in range(0, len(squares), _BLOCK):
                block = slice(start, start + _BLOCK)
                squares[block] += row_norms(rows[block] @ across, squared=True)
        return squares

    def _pulls(self) -> Iterator[NDArray]:
        """Yield matrices that turn the rows into gradients: Σⱼ kᵢⱼ aⱼ (xⱼ − xᵢ) at row i."""
        n, columns = self.dual.shape
        random = np.random.default_rng(self.fold.seed)
        root = np.sqrt(self.fold.weight).astype(np.float32)[:, None]
        for draw in range(min(columns, _DRAWS)):
            if columns <= _DRAWS:
                pull = root * self.dual[:, draw]
            else:
                # Sums of the classes' gradients with random signs have the same mean outer product.
                signs = random.choice(np.array([-1, 1], np.float32), (n, columns))
                pull = (root * signs) @ self.dual.T
            pull *= self.gram
            np.fill_diagonal(pull, 0)
            np.fill_diagonal(pull, -pull.sum(axis=1))
            yield pull


def _kernel(X: Any, Z: Any) -> NDArray:
    """Evaluate the RBF kernel of unit width, without the costly care that certificates need."""
    values = safe_sparse_dot(X, Z.T.copy(), dense_output=True)  # a view would take BLAS's slow syrk
    values -= row_norms(X, squared=True)[:, None] / 2
    values -= row_norms(Z, squared=True) / 2
    exponentiate(values.clip(-20, 0, out=values))  # denormal numbers are slow
    return values


def _solve(gram: NDArray, ridge: NDArray, targets: NDArray) -> NDArray:
    """Solve the ridge system, with a larger ridge if rounding has made it indefinite."""
    while True:
        matrix = gram.copy()
        np.fill_diagonal(matrix, 1 + ridge)
        try:
            factor = cho_factor(matrix.T, lower=True, overwrite_a=True, check_finite=False)
        except LinAlgError:
            ridge = 10 * ridge
        else:
            return cho_solve(factor, targets, check_finite=False)
