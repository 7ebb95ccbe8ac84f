"""Coordinates in the span of a few landmark rows."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._functions import Kernel
from ._weights import Weights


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
