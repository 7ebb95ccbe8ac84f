"""The kernel functions."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.utils.extmath import row_norms

from ._basis import Basis, finite
from ._euclidean import ExponentialBasis, GaussianBasis

NAMES = ("rbf", "linear", "poly", "laplacian", "exponential", "precomputed")
WITH_WIDTH = ("rbf", "poly", "laplacian", "exponential")
UNIT_NORM = ("rbf", "laplacian", "exponential")  # so C means the same on all data
_METRICS = {"rbf": "sqeuclidean", "exponential": "euclidean", "laplacian": "cityblock"}


@dataclass(frozen=True)
class Kernel:
    """A kernel, and the constant `bias` = b² that gives it an intercept."""

    function: str | Callable[..., Any]
    sigma: float
    degree: int
    coef0: float
    bias: float

    def against(self, Z: Any, index: NDArray, dtype: DTypeLike = np.float64) -> Basis:
        """Prepare the rows `Z`, which stand at `index` in the training data."""
        if self.function == "exponential":
            return ExponentialBasis(self, Z, index, dtype)
        return (GaussianBasis if self.function == "rbf" else Basis)(self, Z, index, dtype)

    def directly(self, X: Any, Z: Any) -> NDArray | None:
        """Compute a small dense block pair by pair, without the bias, if the kernel allows."""
        if callable(self.function) or sparse.issparse(X) or sparse.issparse(Z):
            return None
        if self.function == "poly":
            return finite(self.from_products(X @ Z.T))
        metric = _METRICS.get(self.function)
        if not (metric and 1e-100 < self.sigma < 1e100):  # its square must be a number
            return None
        scale = 2 * self.sigma**2 if self.function == "rbf" else self.sigma
        with np.errstate(over="ignore"):  # an infinite distance gives the right value
            return np.exp(cdist(X, Z, metric) / -scale)

    def diagonal(self, X: Any, index: NDArray | None) -> NDArray:
        """Compute ‖φ(x)‖², with the bias. Only a precomputed kernel needs the `index`."""
        n = X.shape[0]
        if self.function in UNIT_NORM or not n:
            values = np.ones(n)
        elif self.function in ("linear", "poly"):
            values = self.from_products(row_norms(X, squared=True))
        elif self.function == "precomputed":
            if index is None:
                raise ValueError("A precomputed kernel lacks k(x, x) of new rows; use a callable.")
            values = X[np.arange(n), index]
        else:
            parts = (X[start : start + 64] for start in range(0, n, 64))
            values = np.concatenate([self.call(part, part).diagonal() for part in parts])
        return finite(values) + self.bias

    def from_products(self, products: NDArray) -> NDArray:
        """Turn dot products into values of the linear or polynomial kernel."""
        if self.function == "linear":
            return products
        base = products / (2 * self.sigma**2) + self.coef0
        values = base.copy()
        with np.errstate(over="ignore"):  # reported by the check for finite values
            for _ in range(self.degree - 1):
                values *= base
        return values

    def call(self, X: Any, Z: Any) -> NDArray:
        """Run the user's kernel."""
        assert callable(self.function)
        values = self.function(X, Z)
        values = np.asarray(values.toarray() if sparse.issparse(values) else values, np.float64)
        if values.shape != (X.shape[0], Z.shape[0]):
            raise ValueError(
                "A callable kernel must map matrices of n and m rows to shape (n, m); "
                f"got {values.shape} for {X.shape[0]} and {Z.shape[0]} rows."
            )
        return values
