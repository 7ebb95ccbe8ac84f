"""The kernel functions, and how blocks of their values are computed.

A `Kernel` prepares a `Basis` of fixed rows, which evaluates it against any others tile by tile.
The two kernels of the Euclidean distance have a basis of their own, which takes the distances from
a matrix product and then mends the pairs in which that cancels.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.metrics.pairwise import manhattan_distances
from sklearn.utils.extmath import row_norms, safe_sparse_dot

from ._threads import for_blocks, loading

NAMES = ("rbf", "linear", "poly", "laplacian", "exponential", "precomputed")
WITH_WIDTH = ("rbf", "poly", "laplacian", "exponential")
UNIT_NORM = ("rbf", "laplacian", "exponential")  # so C means the same on all data
_METRICS = {"rbf": "sqeuclidean", "exponential": "euclidean", "laplacian": "cityblock"}

_TILE_ROWS, _TILE_COLUMNS = 256, 512  # a tile stays in the second-level cache
# Up to these, NumPy loses less than it takes to load compiled code.
FEW_ROWS, _FEW_VALUES = 1000, 2**20
_SINGLE_FLOOR = -30.0  # its exp is far below float32's precision, yet its square is no denormal
_CACHED_BYTES = 2**19
_DENSE = 0.4  # the share of coefficients above which a matrix product beats skipping the zeros
_MOST_GROWTH = 250  # or at the default width, every pair would be mended
# Beyond these squared norms, |x|² - 2x·z + |z|² cancels too much for a near pair.
_FAR = {np.dtype(np.float32): 1e2, np.dtype(np.float64): 1e3}
# A root turns an error of ε|x|² into ε|x|²/distance. That is too much below these times |x|².
_NEAR = {np.dtype(np.float32): 1e-2, np.dtype(np.float64): 2e-3}


@dataclass(frozen=True)
class Kernel:
    """A kernel, and the constant `bias` = b² that gives it an intercept."""

    function: str | Callable[..., Any]
    sigma: float
    degree: int
    coef0: float
    bias: float

    def against(self, Z: Any, index: NDArray, dtype: DTypeLike = np.float64) -> "Basis":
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


class Basis:
    """Kernel values, without the bias, between any rows and the rows `Z`."""

    def __init__(self, kernel: Kernel, Z: Any, index: NDArray, dtype: DTypeLike) -> None:
        self.kernel, self.Z, self.index = kernel, Z, index
        self.dtype: np.dtype = np.dtype(dtype)

    def __len__(self) -> int:
        return len(self.index)

    def matrix(self, X: Any, out: NDArray | None = None) -> NDArray:
        """Compute the whole block, one row for each row of `X`."""
        values = np.empty((X.shape[0], len(self)), self.dtype) if out is None else out

        def fill(rows: slice) -> None:
            self._values(self._prepare(X[rows]), values[rows], self._is_large(X))

        # Against a few rows, low blocks would be all overhead.
        height = max(_TILE_ROWS // 4, _TILE_ROWS * _TILE_COLUMNS // max(len(self), X.shape[-1], 1))
        for_blocks(fill, len(values), height, work=self._work(X))
        return values

    def apply(self, X: Any, coef: NDArray, dtype: DTypeLike = np.float64) -> NDArray:
        """Multiply the block by `coef` without holding more than a tile of it."""
        coef = np.ascontiguousarray(coef, self.dtype)
        out = np.zeros((X.shape[0], coef.shape[1]), dtype)

        def fill(rows: slice) -> None:
            self._sums(self._prepare(X[rows]), coef, out[rows], self._is_large(X))

        if len(self):
            for_blocks(fill, len(out), _TILE_ROWS, work=self._work(X))
        return out

    def _is_large(self, X: Any) -> bool:
        return len(self) > FEW_ROWS or X.shape[0] * len(self) > _FEW_VALUES

    def _values(self, prepared: Any, out: NDArray, large: bool) -> None:
        self._tile(prepared, slice(None), out, large)

    def _sums(self, prepared: Any, coef: NDArray, out: NDArray, large: bool) -> None:
        buffer = np.empty(len(out) * min(_TILE_COLUMNS, len(self)), self.dtype)
        for start in range(0, len(self), _TILE_COLUMNS):
            columns = slice(start, min(start + _TILE_COLUMNS, len(self)))
            tile = buffer[: len(out) * (columns.stop - start)].reshape(len(out), -1)
            self._tile(prepared, columns, tile, large)
            out += tile @ coef[columns]

    def _work(self, X: Any) -> int:
        if callable(self.kernel.function):  # it need not be safe to call from two threads
            return 0
        # With 20 features a value takes a fifth of the time, and waking a helper no less.
        return X.shape[0] * len(self) * min(X.shape[1] + 20, 200) // 200

    def _prepare(self, X: Any) -> Any:
        if self.kernel.function == "precomputed" or sparse.issparse(X) == sparse.issparse(self.Z):
            return X
        return X.toarray() if sparse.issparse(X) else sparse.csr_array(X)

    def _tile(self, prepared: Any, columns: slice, out: NDArray, large: bool) -> None:
        kernel = self.kernel
        if kernel.function == "precomputed":
            values = prepared[:, self.index[columns]]
        elif kernel.function == "laplacian":
            distances = manhattan_distances(_int32(prepared), _int32(self.Z[columns]))
            with np.errstate(over="ignore"):  # an infinite distance gives the right value
                values = (distances / -kernel.sigma).astype(self.dtype, copy=False)
            exponentiate(values, compiled=large)
        elif callable(kernel.function):
            values = kernel.call(prepared, self.Z[columns])
        else:
            products = safe_sparse_dot(prepared, self.Z[columns].T, dense_output=True)
            values = kernel.from_products(products)
        with np.errstate(over="ignore"):
            out[...] = values
        finite(out)


class _EuclideanBasis(Basis):
    """Squared distances, in units of the width, as one matrix product."""

    def __init__(self, kernel: Kernel, Z: Any, index: NDArray, dtype: DTypeLike) -> None:
        super().__init__(kernel, Z, index, dtype)
        # Centring keeps the digits of data far from the origin, such as timestamps.
        self.centre = None if sparse.issparse(Z) or not len(index) else Z.mean(axis=0)
        self.scaled, self.norms = self._scale(Z, norm_last=True)
        # The errors of like terms, as of features that are all ±1, add up with their number.
        certifies = self.centre is not None and self.dtype == np.float64
        self.growth = min(max(Z.shape[1] / 20, 1), _MOST_GROWTH) if certifies else 1

    def _scale(self, X: Any, norm_last: bool) -> tuple[Any, NDArray]:
        """Append 1 and -|x|²/2 to dense rows, so that one product gives -|x - z|²/2."""
        if self.centre is None:
            scaled = X / self.kernel.sigma
            return scaled, finite(row_norms(scaled, squared=True))
        d = X.shape[1]
        wide = np.empty((len(X), d + 2), self.dtype)
        with np.errstate(over="ignore"):  # a row that overflows in `wide` is far, and is mended
            scaled = X - self.centre
            scaled /= self.kernel.sigma
            norms = finite(np.einsum("ij,ij->i", scaled, scaled))
            wide[:, :d], wide[:, d + norm_last], wide[:, d + 1 - norm_last] = scaled, norms / -2, 1
        return wide, norms

    def _prepare(self, X: Any) -> Any:
        X = super()._prepare(X)
        return X, *self._scale(X, norm_last=False)

    def _expand(self, scaled: Any, norms: NDArray, columns: slice, out: NDArray) -> None:
        """Write -|x - z|²/2 as x·z - |x|²/2 - |z|²/2, which is quick but cancels."""
        with np.errstate(over="ignore", invalid="ignore"):
            if self.centre is None:
                products = safe_sparse_dot(scaled, self.scaled[columns].T, dense_output=True)
                out[...] = products - (norms[:, None] + self.norms[columns]) / 2
            else:
                np.matmul(scaled, self.scaled[columns].T, out=out)

    def _subtract(self, X: Any, columns: slice, i: NDArray, j: NDArray, out: NDArray) -> None:
        """Write -|x - z|²/2 again for the pairs (i, j), from the rows' differences."""
        Z = self.Z[columns]
        for start in range(0, len(i), 4096):
            a, b = i[start : start + 4096], j[start : start + 4096]
            distances = row_norms((X[a] - Z[b]) / self.kernel.sigma, squared=True)
            out[a, b] = np.maximum(-distances / 2, -1e30)


class GaussianBasis(_EuclideanBasis):
    """The RBF kernel as one matrix product and one exponential."""

    def __init__(self, kernel: Kernel, Z: Any, index: NDArray, dtype: DTypeLike) -> None:
        super().__init__(kernel, Z, index, dtype)
        self.far = _FAR[self.dtype] / self.growth
        # With no far pairs to mend, a block's sums take one compiled call. So do its values in
        # float32, if these rows fit the cache.
        self.near = self.centre is not None and self.norms.max() <= self.far
        self.direct = self.near and self.dtype == np.float32 and self.scaled.nbytes <= _CACHED_BYTES
        self.columns = np.ascontiguousarray(self.scaled.T) if self.direct else self.scaled.T

    def _values(self, prepared: Any, out: NDArray, large: bool) -> None:
        if not (large and self.direct and out.flags.c_contiguous):
            return super()._values(prepared, out, large)
        with loading:
            from ._compiled import single_values

        return single_values(prepared[1], self.columns, _SINGLE_FLOOR, out)

    def _sums(self, prepared: Any, coef: NDArray, out: NDArray, large: bool) -> None:
        if not (large and self.near and self.dtype == out.dtype == np.float64):
            super()._sums(prepared, coef, out, large)
            return
        with loading:
            from ._compiled import double_sums

        # With many classes a vector supports only a few of them. A sample of the rows tells.
        dense = coef.shape[1] > 2 and np.mean(coef[::16] != 0) > _DENSE
        sums = np.zeros(out.shape[::-1])
        double_sums(self.scaled, np.ascontiguousarray(prepared[1].T), coef, bool(dense), sums)
        out[...] = sums.T

    def _tile(self, prepared: Any, columns: slice, out: NDArray, large: bool) -> None:
        X, scaled, norms = prepared
        self._expand(scaled, norms, columns, out)
        if min(norms.max(), self.norms[columns].max()) > self.far:
            self._mend_far_pairs(X, norms, columns, out)
        exponentiate(out, compiled=large)

    def _mend_far_pairs(self, X: Any, norms: NDArray, columns: slice, out: NDArray) -> None:
        """Subtract rows directly where both lie far from the centre and may be near each other."""
        own = self.norms[columns]
        i, j = (np.flatnonzero(values > self.far) for values in (norms, own))
        rounding_error = 100 * np.finfo(self.dtype).eps * (norms[i, None] + own[j])
        # The error shrinks with the value, so a row that is only just far has few pairs to mend.
        least = np.where(norms[i] > _FAR[self.dtype], -60, np.log(self.far / norms[i]))
        near_i, near_j = np.nonzero(~(out[np.ix_(i, j)] < least[:, None] - rounding_error))
        self._subtract(X, columns, i[near_i], j[near_j], out)


class ExponentialBasis(_EuclideanBasis):
    """The kernel exp(-|x - z|/σ) as one matrix product, a root and an exponential."""

    def _tile(self, prepared: Any, columns: slice, out: NDArray, large: bool) -> None:
        X, scaled, norms = prepared
        self._expand(scaled, norms, columns, out)
        self._mend_near_pairs(X, norms, columns, out)
        with np.errstate(over="ignore"):  # an infinite distance gives the right value
            out *= -2
        np.negative(np.sqrt(out, out=out), out=out)
        exponentiate(out, compiled=large)

    def _mend_near_pairs(self, X: Any, norms: NDArray, columns: slice, out: NDArray) -> None:
        """Subtract rows directly where the root would magnify the rounding error.

        Only rows of like norm cancel, so the norm of x can stand for both.
        """
        precision = np.finfo(self.dtype)
        distance = _NEAR[self.dtype] * max(self.growth / 5, 1) * norms
        distance = np.minimum(distance, 60)  # beyond 60 the value is nil anyway
        limit = distance**2 / 2 + 200 * precision.eps * norms
        limit[norms > precision.max / 8] = np.inf  # the product may have overflowed
        near = np.flatnonzero(~(out < -limit.astype(self.dtype)[:, None]))
        if len(near):
            self._subtract(X, columns, *np.divmod(near, out.shape[1]), out)


def exponentiate(values: NDArray, *, compiled: bool = True) -> None:
    """Replace each x ≤ 80 by eˣ, with a relative error of about 1 + |x| times the type's ε.

    In float32, on which no certificate rests, an x below −30 counts as −30.
    """
    if not compiled:
        if values.dtype == np.float32:
            np.maximum(values, _SINGLE_FLOOR, out=values)
        with np.errstate(under="ignore"):
            np.exp(values, out=values)
        return
    with loading:
        from ._compiled import exp_double, exp_single  # numba is slow to import

    flat = values.ravel()
    if values.dtype == np.float32:
        exp_single(flat, _SINGLE_FLOOR)
    else:
        exp_double(flat)
    if not values.flags.c_contiguous:
        values[...] = flat.reshape(values.shape)


def _int32(X: Any) -> Any:
    """Narrow a sparse block's indices, as scikit-learn's L1 distance requires."""
    if not sparse.issparse(X):
        return X
    return sparse.csr_array((X.data, *sparse.safely_cast_index_arrays(X)), shape=X.shape)


def finite(values: NDArray) -> NDArray:
    """Refuse values that have overflowed."""
    if not np.isfinite(values).all():
        raise ValueError("The kernel gave NaN or infinity. Check its settings and the scale of X.")
    return values
