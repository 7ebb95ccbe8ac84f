"""Score the same rows under one expansion after another, computing each kernel value once."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._weights import Weights

_BLOCK = 512  # vectors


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
        for first in range(0, len(new), _BLOCK):
            some = new[first : first + _BLOCK]
            basis = weights.kernel.against(weights.vectors[some], weights.index[some])
            self.values[start + first : start + first + len(some)] = basis.matrix(self.X).T
        self.slots |= {index[place]: slot for slot, place in enumerate(new, start)}
        dual = np.zeros((weights.dual.shape[1], stop))
        dual[:, [self.slots[i] for i in index]] = weights.dual.T
        return (dual @ self.values[:stop]).T + weights.intercept
