"""Evaluate any kernel in blocks, against a fixed set of rows."""

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import DTypeLike, NDArray
from scipy import sparse
from sklearn.metrics.pairwise import manhattan_distances
from sklearn.utils.extmath import safe_sparse_dot

from ._threads import for_blocks, loading

if TYPE_CHECKING:
    from ._functions import Kernel

_TILE_ROWS, _TILE_COLUMNS = 256, 512  # a tile stays in the second-level cache
# Up to these, NumPy loses less than it takes to load compiled code.
FEW_ROWS, _FEW_VALUES = 1000, 2**20
SINGLE_FLOOR = -30.0  # exp of this is far below float32's precision, yet its square is no denormal


class Basis:
    """Kernel values, without the bias, between any rows and the rows `Z`."""

    def __init__(self, kernel: "Kernel", Z: Any, index: NDArray, dtype: DTypeLike) -> None:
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


def exponentiate(values: NDArray, *, compiled: bool = True) -> None:
    """Replace each x ≤ 80 by eˣ, with a relative error of about 1 + |x| times the type's ε.

    In float32, on which no certificate rests, an x below −30 counts as −30.
    """
    if not compiled:
        if values.dtype == np.float32:
            np.maximum(values, SINGLE_FLOOR, out=values)
        with np.errstate(under="ignore"):
            np.exp(values, out=values)
        return
    with loading:
        from . import _exp  # numba is slow to import

    flat = values.ravel()
    (_exp.single if values.dtype == np.float32 else _exp.double)(flat)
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
