"""Weight vectors in the kernel's feature space, evaluated exactly in float64.

`Weights` are sums over training rows. A `Rescorer` scores the same rows under one such sum after
another, and `Landmarks` turn coordinates of low rank into one.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.utils.extmath import row_norms, safe_sparse_dot

from ..._core._scores import in_doubt
from ._functions import UNIT_NORM, Kernel

_FEW = 4  # rows, which are scored sooner than the vectors are prepared for a matrix product
_WIDE = 2**20  # entries, beyond which the vectors of sparse rows stay sparse until they are stored
# Far above the rounding of a score, as a share of the size of its terms. More only costs time.
_ROUNDING = 1e-10
_USERS_ROUNDING = 1e-6  # a callable may work in single precision
_BLOCK = 2**20  # kernel values
_RESCORED = 512  # vectors


@dataclass(frozen=True, eq=False)
class Weights:
    """One vector per column: Σᵢ dualᵢ φ(vectorsᵢ), plus intercept/b on the constant feature.

    For the linear kernel `primal` holds that sum, and is what counts.
    """

    kernel: Kernel
    index: NDArray  # positions of the vectors in the training data
    vectors: Any
    dual: NDArray  # (vectors, columns)
    intercept: NDArray  # (columns,)
    primal: Any = None  # (features, columns); sparse where a search could not afford it dense

    @classmethod
    def over(
        cls, kernel: Kernel, X: Any, index: NDArray, dual: NDArray, intercept: NDArray | None = None
    ) -> "Weights":
        """Keep the rows that have a coefficient. The intercept defaults to the SVM's, b² Σ dual."""
        used = np.flatnonzero(dual.any(axis=1))
        if intercept is None:
            intercept = kernel.bias * dual.sum(axis=0)
        vectors = kept_rows(kernel, X, used)
        primal = None
        if kernel.function == "linear":
            wide = sparse.issparse(X) and X.shape[1] * dual.shape[1] > _WIDE
            primal = vectors.T @ (sparse.csr_array(dual[used]) if wide else dual[used])
        return cls(kernel, index[used], vectors, dual[used], intercept, primal)

    @cached_property
    def dense_primal(self) -> Any:
        """`primal` as it is stored."""
        return dense(self.primal)

    def scores(self, X: Any) -> NDArray:
        """Compute w·φ(x), with one column per vector."""
        if self.primal is not None:
            return safe_sparse_dot(X, self.primal, dense_output=True) + self.intercept
        if X.shape[0] <= _FEW and (values := self.kernel.directly(X, self.vectors)) is not None:
            return values @ self.dual + self.intercept
        return self.kernel.against(self.vectors, self.index).apply(X, self.dual) + self.intercept

    def class_scores(self, X: Any) -> NDArray:
        """Score a classifier's columns, so that no row's winner depends on its batch."""
        return _settled_scores(self, X)

    def inner(
        self, other: "Weights", X: Any, index: NDArray, scores: NDArray | None = None
    ) -> NDArray:
        """Compute the inner product of each column with the same column of `other`.

        `X` holds the training rows at the sorted `index`, among them every vector of this
        expansion. `scores` holds what is known of `other` on them, and NaN elsewhere.
        """
        bias = self.kernel.bias
        constant = self.intercept * other.intercept / bias if bias else 0.0
        if self.primal is not None:
            return (self.primal * other.primal).sum(axis=0) + constant
        rows = np.searchsorted(index, self.index)
        values = np.full(self.dual.shape, np.nan) if scores is None else scores[rows]
        unknown = np.isnan(values[:, 0])
        values[unknown] = other.scores(X[rows[unknown]])
        return (self.dual * (values - other.intercept)).sum(axis=0) + constant

    def extent(self, row_norms: NDArray) -> float:
        """Bound the norm that the terms would have without cancelling. Rounding scales with it.

        `row_norms` holds ‖φ(x)‖ of this expansion's vectors.
        """
        if self.primal is not None:
            columns = np.sqrt((self.primal * self.primal).sum(axis=0))
        else:
            columns = row_norms @ np.abs(self.dual)
        if self.kernel.bias:
            columns = columns + np.abs(self.intercept) / self.kernel.bias**0.5
        return float(np.linalg.norm(columns))

    def plus(self, factor: float, other: "Weights") -> "Weights":
        """Add a multiple of `other`."""
        index, vectors, (own, added) = _align([self, other])
        dual = own + factor * added
        used = np.flatnonzero(dual.any(axis=1))
        intercept = self.intercept + factor * other.intercept
        primal = None
        if self.primal is not None and other.primal is not None:
            primal = self.primal + factor * other.primal
        return Weights(self.kernel, index[used], vectors[used], dual[used], intercept, primal)


def dense(primal: Any) -> Any:
    """Make a linear kernel's vectors an array, if there are any."""
    return primal.toarray(order="C") if sparse.issparse(primal) else primal


def kept_rows(kernel: Kernel, X: Any, rows: NDArray) -> Any:
    """Select the rows that an expansion stores. A precomputed kernel needs none of their values."""
    return X[rows, :0] if kernel.function == "precomputed" else X[rows]


def side_by_side(parts: Sequence[Weights]) -> Weights:
    """Join the columns of several expansions, so that one pass over the kernel scores them all."""
    if len(parts) == 1:
        return parts[0]
    index, vectors, duals = _align(parts)
    primals = [part.primal for part in parts if part.primal is not None]
    intercept = np.concatenate([part.intercept for part in parts])
    primal = None
    if primals:
        primal = sparse.hstack(primals) if sparse.issparse(primals[0]) else np.hstack(primals)
    return Weights(parts[0].kernel, index, vectors, np.hstack(duals), intercept, primal)


def _align(parts: Sequence[Weights]) -> tuple[NDArray, Any, list[NDArray]]:
    """Write expansions over the union of their vectors."""
    index = np.unique(np.concatenate([part.index for part in parts]))
    duals, order, pieces = [], [], []
    seen = np.zeros(len(index), bool)
    for part in parts:
        places = np.searchsorted(index, part.index)
        duals.append(np.zeros((len(index), part.dual.shape[1])))
        duals[-1][places] = part.dual
        new = np.flatnonzero(~seen[places])
        seen[places] = True
        order.append(places[new])
        pieces.append(part.vectors[new])
    stack = sparse.vstack(pieces, "csr") if sparse.issparse(pieces[0]) else np.concatenate(pieces)
    return index, stack[np.argsort(np.concatenate(order))], duals


def _settled_scores(w: Weights, X: Any) -> NDArray:
    """Compute ``w.scores(X)``, with the same winner for a row in any batch.

    BLAS rounds a row according to the rows that come with it, which decides a tie. So a row whose
    winner is in doubt is scored again as it would be alone. Any other row is too far from a tie
    for rounding to matter, and has the same winner by either route.
    """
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


def _alone(w: Weights, X: Any) -> NDArray:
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


def _with_slack(w: Weights, X: Any) -> tuple[NDArray, NDArray]:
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


class Rescorer:
    """Keeps the kernel's values between `X` and every vector so far, while they fit the cache."""

    def __init__(self, X: Any, max_vectors: int, cache_bytes: int) -> None:
        n = X.shape[0]
        self.X, self.values = X, np.empty((min(max_vectors, cache_bytes // (8 * max(n, 1))), n))
        self.slots: dict[int, int] = {}  # by the vector's position in the training data

    def scores(self, weights: Weights) -> NDArray:
        """Compute ``weights.scores(X)``, up to rounding."""
        index, start = weights.index.tolist(), len(self.slots)
        new = [place for place, i in enumerate(index) if i not in self.slots]
        stop = start + len(new)
        if weights.primal is not None or stop > len(self.values):
            return weights.scores(self.X)
        for first in range(0, len(new), _RESCORED):
            some = new[first : first + _RESCORED]
            basis = weights.kernel.against(weights.vectors[some], weights.index[some])
            self.values[start + first : start + first + len(some)] = basis.matrix(self.X).T
        self.slots |= {index[place]: slot for slot, place in enumerate(new, start)}
        dual = np.zeros((weights.dual.shape[1], stop))
        dual[:, [self.slots[i] for i in index]] = weights.dual.T
        return (dual @ self.values[:stop]).T + weights.intercept


def factorise(gram: NDArray, cutoff: float) -> tuple[NDArray, NDArray]:
    """Give the eigenvectors, and the roots of the eigenvalues above `cutoff` times the largest."""
    values, vectors = np.linalg.eigh(gram)
    kept = values > max(cutoff * values[-1], 0)
    return vectors[:, kept], np.sqrt(values[kept])


class Landmarks:
    """An orthonormal basis of the landmarks' span.

    A weight vector in these coordinates is an exact kernel expansion over the landmarks, so its
    certificate needs no correction for the low rank.
    """

    def __init__(self, kernel: Kernel, Z: Any, index: NDArray) -> None:
        self.kernel, self.Z, self.index = kernel, Z, index
        # Smaller directions would only amplify the rounding of single-precision features.
        vectors, roots = factorise(kernel.against(Z, index).matrix(Z), cutoff=1e-8)
        self.whitening = vectors / roots

    def features(self, X: Any) -> NDArray:
        """Project rows onto the span, in single precision."""
        basis = self.kernel.against(self.Z, self.index, np.float32)
        return basis.apply(X, self.whitening, np.float32)

    def weights(self, coordinates: NDArray, intercept: NDArray) -> Weights:
        """Turn coordinates into an expansion over the landmarks."""
        dual = self.whitening @ coordinates
        return Weights.over(self.kernel, self.Z, self.index, dual, intercept)
