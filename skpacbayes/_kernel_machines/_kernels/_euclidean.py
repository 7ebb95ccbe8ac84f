"""Evaluate the kernels of the Euclidean distance by matrix products, and mend what cancels."""

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import DTypeLike, NDArray
from scipy import sparse
from sklearn.utils.extmath import row_norms, safe_sparse_dot

from ._basis import Basis, exponentiate, finite
from ._threads import loading

if TYPE_CHECKING:
    from ._functions import Kernel

_CACHED_BYTES = 2**19
_MOST_GROWTH = 250  # or at the default width, every pair would be mended
# Beyond these squared norms, |x|² - 2x·z + |z|² cancels too much for a near pair.
_FAR = {np.dtype(np.float32): 1e2, np.dtype(np.float64): 1e3}
# A root turns an error of ε|x|² into ε|x|²/distance. That is too much below these times |x|².
_NEAR = {np.dtype(np.float32): 1e-2, np.dtype(np.float64): 2e-3}


class _EuclideanBasis(Basis):
    """Squared distances, in units of the width, as one matrix product."""

    def __init__(self, kernel: "Kernel", Z: Any, index: NDArray, dtype: DTypeLike) -> None:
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

    def __init__(self, kernel: "Kernel", Z: Any, index: NDArray, dtype: DTypeLike) -> None:
        super().__init__(kernel, Z, index, dtype)
        self.far = _FAR[self.dtype] / self.growth
        # Rows that fit the cache, and have no far pairs to mend, take one compiled call a block.
        small = self.centre is not None and self.scaled.nbytes <= _CACHED_BYTES
        self.direct = small and self.norms.max() <= self.far
        self.columns = np.ascontiguousarray(self.scaled.T) if self.direct else self.scaled.T

    def _values(self, prepared: Any, out: NDArray, large: bool) -> None:
        if not (large and self.direct and self.dtype == np.float32 and out.flags.c_contiguous):
            return super()._values(prepared, out, large)
        with loading:
            from ._dense import single_values

        return single_values(prepared[1], self.columns, out)

    def _sums(self, prepared: Any, coef: NDArray, out: NDArray, large: bool) -> None:
        if not (large and self.direct and self.dtype == out.dtype == np.float64):
            return super()._sums(prepared, coef, out, large)
        with loading:
            from ._dense import double_sums

        return double_sums(prepared[1], self.columns, coef, out)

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
