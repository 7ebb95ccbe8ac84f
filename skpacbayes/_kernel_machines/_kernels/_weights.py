"""Weight vectors in the kernel's feature space, evaluated exactly in float64."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.utils.extmath import safe_sparse_dot

from ._functions import Kernel
from ._ties import settled_scores

_FEW = 4  # rows, which are scored sooner than the vectors are prepared for a matrix product
_WIDE = 2**20  # entries, beyond which the vectors of sparse rows stay sparse until they are stored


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
        return settled_scores(self, X)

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
