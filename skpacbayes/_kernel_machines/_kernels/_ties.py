"""Scores whose winner does not depend on the other rows of the batch.

BLAS rounds a row according to the rows that come with it, which decides a tie. So a row whose
winner is in doubt is scored again as it would be alone. Any other row is too far from a tie for
rounding to matter, and has the same winner by either route.
"""

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.utils.extmath import row_norms

from ..._core._scores import in_doubt
from ._functions import UNIT_NORM

if TYPE_CHECKING:
    from ._weights import Weights

# Far above the rounding of a score, as a share of the size of its terms. More only costs time.
_ROUNDING = 1e-10
_USERS_ROUNDING = 1e-6  # a callable may work in single precision
_BLOCK = 2**20  # kernel values


def settled_scores(w: "Weights", X: Any) -> NDArray:
    """Compute ``w.scores(X)``, with the same winner for a row in any batch."""
    if not len(w.dual) or (w.primal is not None and sparse.issparse(X)):
        return w.scores(X)  # no BLAS takes part
    if X.shape[0] == 1:
        return _alone(w, X)
    with np.errstate(over="ignore", invalid="ignore"):  # huge rows get an infinite slack
        scores, slack = _with_slack(w, X)
        doubtful = np.flatnonzero(in_doubt(scores, slack + _ROUNDING * np.abs(w.intercept)))
    for block in _blocks(len(doubtful), len(w.dual)):
        scores[doubtful[block]] = _alone(w, X[doubtful[block]])
    return scores


def _alone(w: "Weights", X: Any) -> NDArray:
    """Score each row by the very operations that it gets as a batch of one."""
    if sparse.issparse(w.vectors) and w.primal is None and not callable(w.kernel.function):
        # Sparse products treat each row apart, and a stack of rows takes one BLAS call for each.
        values = w.kernel.against(w.vectors, w.index).matrix(X)
        return (values[:, None] @ w.dual)[:, 0] + w.intercept
    if X.shape[0] == 1:
        return w.scores(X.toarray() if sparse.issparse(X) and not sparse.issparse(w.vectors) else X)
    return np.vstack([_alone(w, X[i : i + 1]) for i in range(X.shape[0])])


def _blocks(n: int, width: int) -> list[slice]:
    height = max(_BLOCK // max(width, 1), 1)
    return [slice(start, start + height) for start in range(0, n, height)]


def _with_slack(w: "Weights", X: Any) -> tuple[NDArray, NDArray]:
    """Score quickly, and bound each score's rounding by the kernel's greatest value."""
    kernel = w.kernel
    if w.primal is not None:
        return w.scores(X), np.outer(_ROUNDING * row_norms(w.primal.T), row_norms(X)).T
    mass = np.abs(w.dual).sum(axis=0)
    if kernel.function in UNIT_NORM:
        return w.scores(X), _ROUNDING * mass
    if kernel.function == "poly":
        greatest = kernel.from_products(row_norms(X) * row_norms(w.vectors).max())
        return w.scores(X), _ROUNDING * greatest[:, None] * mass
    # Nothing bounds a user's kernel but its values.
    basis, n = kernel.against(w.vectors, w.index), X.shape[0]
    scores, greatest = np.empty((n, len(mass))), np.empty(n)
    for block in _blocks(n, len(basis)):
        values = basis.matrix(X[block])
        scores[block], greatest[block] = values @ w.dual, np.abs(values).max(axis=1)
    rounding = _USERS_ROUNDING if callable(kernel.function) else _ROUNDING
    return scores + w.intercept, rounding * greatest[:, None] * mass
