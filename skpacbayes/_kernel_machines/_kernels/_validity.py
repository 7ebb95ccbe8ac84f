"""Catch user-supplied kernels that are plainly not positive semidefinite."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._functions import Kernel

_TOLERANCE = 1e-5  # relative to the diagonal; lets a Gram matrix rounded to float32 through
_BLOCK = 2000
NOT_PSD = "The kernel is not positive semidefinite, so it has no feature space to certify in"


def check_kernel(kernel: Kernel, X: Any, index: NDArray) -> None:
    """Test diagonal blocks of a precomputed kernel, or one block of a callable."""
    if kernel.function == "precomputed":
        count = -(-len(index) // _BLOCK)
        for rows in (index[start::count] for start in range(count)):
            _check_block(X[np.ix_(rows, rows)])
    elif callable(kernel.function):
        rows = index[:: -(-len(index) // 500)]
        _check_block(kernel.against(X[rows], rows).matrix(X[rows]))


def _check_block(gram: NDArray) -> None:
    slack = _TOLERANCE * np.abs(gram.diagonal()).max() + np.finfo(float).tiny
    if np.abs(gram - gram.T).max() > slack:
        raise ValueError(f"{NOT_PSD}: its matrix is not symmetric.")
    try:
        np.linalg.cholesky(gram + slack * np.eye(len(gram)))
    except np.linalg.LinAlgError:
        raise ValueError(f"{NOT_PSD}: its matrix has a negative eigenvalue.") from None
