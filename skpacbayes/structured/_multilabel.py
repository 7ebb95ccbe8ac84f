"""Sets of labels."""

from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from scipy import sparse
from scipy.special import ndtr
from sklearn.preprocessing import normalize
from sklearn.utils.validation import validate_data

from ._examples import Examples, HammingByDefault, checked_losses, is_hamming

_PEAK = 1 / np.sqrt(2 * np.pi)  # of the normal density


class Multilabel(HammingByDefault):
    """Give each row any number of labels. X is a table, dense or sparse, and y a 0-1 matrix.

    Each label has a linear score with an intercept, and is given where that is positive.

    Parameters
    ----------
    loss : callable, optional
        ``loss(y_true, y_predicted)`` takes the two 0-1 vectors of one row, and gives a number in
        [0, 1]. The default is the Hamming loss: the share of the labels that are wrong.

    Examples
    --------
    >>> from skpacbayes.structured import Multilabel
    >>> Multilabel().loss([1, 0, 0, 1], [1, 0, 1, 1])
    0.25
    """

    def features(self, x: Any, y: Any) -> NDArray:
        """Give a block for each label: the row and a 1, at length 1, or zeros if y lacks it."""
        return np.outer(y, _unit_rows(_as_table(x))).ravel()

    def decode(self, x: Any, weights: NDArray) -> NDArray:
        """Give the labels whose score is positive, as a 0-1 vector."""
        return MultilabelExamples(self, _as_table(x), None, None).decode(weights)[0]


def _as_table(x: Any) -> NDArray:
    return np.atleast_2d(x.toarray() if sparse.issparse(x) else x)


class MultilabelExamples(Examples):
    """Rows of length 1, whose scores thus have independent standard noise."""

    def __init__(self, problem: Any, X: Any, y: Any, labels: NDArray | None) -> None:
        super().__init__(problem, _unit_rows(X), y, labels)

    @staticmethod
    def read_inputs(estimator: Any, X: Any, *, reset: bool) -> Any:
        """Take a table of numbers."""
        return validate_data(estimator, X, reset=reset, dtype=np.float64, accept_sparse="csr")

    @staticmethod
    def read_outputs(y: Any) -> NDArray:
        """Take a 0-1 matrix."""
        try:
            matrix = y.toarray() if sparse.issparse(y) else np.asarray(y, dtype=np.float64)
        except (TypeError, ValueError):
            matrix = np.empty(0)
        if matrix.ndim != 2 or not matrix.size or not np.isin(matrix, (0, 1)).all():
            raise ValueError(
                "For Multilabel, y must be a matrix of zeros and ones, with a column for each "
                "label. MultiLabelBinarizer makes one from sets of labels."
            )
        return matrix.astype(np.int64)

    @staticmethod
    def constants(problem: Any, y: NDArray, shares: NDArray) -> list[Any]:
        """Try the k commonest labels: the best k for the Hamming loss, and for another a few."""
        rates = shares @ y
        rank, sizes = (-rates).argsort().argsort(), np.geomspace(1, len(rates), 8).round()
        counts = {(rates > 0.5).sum(), *(() if is_hamming(problem) else (0, *sizes))}
        return [(rank < k).astype(np.int64) for k in sorted(counts)]

    @property
    def n_weights(self) -> int:
        """A weight for each label and feature."""
        return self.y.shape[1] * self.X.shape[1]

    def decode(self, weights: NDArray) -> NDArray:
        """Give the labels of positive score."""
        return (self._scores(self.X, weights) > 0).astype(np.int64)

    def decode_noisy(self, mean: NDArray, rng: Generator) -> NDArray:
        """Draw the scores, which is the same as drawing the weights."""
        return (rng.normal(self._scores(self.X, mean)) > 0).astype(np.int64)

    def losses(self, outputs: NDArray) -> NDArray:
        """Give every row's loss."""
        if outputs.shape != self.y.shape:
            raise ValueError(f"y has {self.y.shape[1]} labels, but fit saw {outputs.shape[1]}.")
        if is_hamming(self.problem):
            return (outputs != self.y).mean(axis=1)
        return super().losses(outputs)

    def hinge_gradient(self, w: NDArray, rows: NDArray, weight: NDArray, rng: Generator) -> NDArray:
        """Average the labels' own hinges, which is the structured hinge of the Hamming loss."""
        X, sign = self.X[rows], 2 * self.y[rows] - 1
        slopes = -sign * (sign * self._scores(X, w) < 1) / sign.shape[1]
        return (X.T @ (weight[:, None] * slopes)).T.ravel()

    def probit_gradient(
        self, w: NDArray, rows: NDArray, weight: NDArray, rng: Generator
    ) -> tuple[NDArray, NDArray]:
        """Multiply each score's density at 0 by what switching its label on adds to the loss."""
        X, y = self.X[rows], self.y[rows]
        scores = self._scores(X, w)
        nearness = np.exp(-(scores**2) / 2)
        if is_hamming(self.problem):  # a label's effect does not depend on the others
            sign = 2 * y - 1
            slopes, losses = -sign * nearness / y.shape[1], ndtr(-sign * scores).mean(axis=1)
        else:
            drawn = (rng.normal(scores) > 0).astype(np.int64)
            losses, slopes = checked_losses(self.problem.loss, y, drawn), np.zeros(y.shape)
            # A label is tried with the chance that would otherwise be its factor.
            i, k = np.nonzero(rng.random(y.shape) < nearness)
            switched = drawn[i] ^ (k[:, None] == np.arange(y.shape[1]))
            jumps = checked_losses(self.problem.loss, y[i], switched) - losses[i]
            slopes[i, k] = jumps * (1 - 2 * drawn[i, k])
        return (X.T @ (_PEAK * weight[:, None] * slopes)).T.ravel(), losses

    @staticmethod
    def _scores(X: Any, weights: NDArray) -> NDArray:
        return X @ np.reshape(weights, (-1, X.shape[1])).T


def _unit_rows(X: Any) -> Any:
    """Append a constant 1 to each row and scale it to length 1, so that its noise is standard."""
    ones = np.ones((X.shape[0], 1))
    if sparse.issparse(X):
        X = sparse.hstack([X, ones], "csr")
        X.sum_duplicates()
        return normalize(normalize(X, "max"))
    X = np.hstack([X, ones])
    X /= np.abs(X).max(axis=1, keepdims=True)  # or the squares could overflow
    X /= np.sqrt(np.einsum("ij,ij->i", X, X))[:, None]
    return X
