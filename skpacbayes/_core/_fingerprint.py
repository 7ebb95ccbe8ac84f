"""Digests of data and of models, for the audit trail."""

import hashlib
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

_BLOCK = 2**20


def digest(*items: Any) -> str:
    """Hash tables and arrays by value, whatever their dtype or memory order.

    Stored certificates hold these digests, so the recipe is part of the stored format.
    """
    state = hashlib.sha256()
    for item in items:
        if sparse.issparse(item):
            table = sparse.csr_array(item, copy=True)
            table.sum_duplicates()
            table.eliminate_zeros()
            state.update(digest(table.shape, table.indptr, table.indices, table.data).encode())
            continue
        values = as_array(item)
        state.update(repr(values.shape).encode())
        values = np.atleast_1d(values)
        step = max(1, _BLOCK * len(values) // max(values.size, 1))
        for start in range(0, len(values), step):
            block = values[start : start + step]
            if is_numeric(block):
                state.update(np.ascontiguousarray(block, dtype="<f8").data)
            else:
                state.update(ascii([str(cell) for cell in block.ravel()]).encode())
    return state.hexdigest()


def is_numeric(values: Any) -> bool:
    """Say whether an array holds real numbers."""
    return values.dtype.kind in "biuf"


def as_array(item: Any) -> NDArray:
    """Make an array of any container, with objects where it has no better type."""
    if not isinstance(item, list | tuple):
        return np.asarray(item)
    # Going through objects keeps texts and ragged records from being padded or refused.
    try:
        values = np.array(item, dtype=object)
    except ValueError:  # arrays that agree in their first length only
        return np.fromiter(item, object)
    numbers = all(isinstance(cell, int | float | np.number | np.bool_) for cell in values.flat)
    return values.astype(float) if numbers else values
