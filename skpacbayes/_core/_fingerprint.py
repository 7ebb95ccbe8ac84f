"""Recognise data again: digests for the audit trail, and copied rows."""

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
        values = _as_array(item)
        state.update(repr(values.shape).encode())
        values = np.atleast_1d(values)
        step = max(1, _BLOCK * len(values) // max(values.size, 1))
        for start in range(0, len(values), step):
            block = values[start : start + step]
            if _is_numeric(block):
                state.update(np.ascontiguousarray(block, dtype="<f8").data)
            else:
                state.update(ascii([str(cell) for cell in block.ravel()]).encode())
    return state.hexdigest()


def looks_copied(X: Any) -> bool:
    """Say whether many rows repeat, although the features are too varied to collide by chance."""
    table = X if sparse.issparse(X) else _as_array(X)
    n = table.shape[0]
    if n < 10:
        return False
    if not sparse.issparse(table):
        table = table.reshape(n, -1)
    if _is_numeric(table):
        direction = np.random.default_rng(0).uniform(1, 2, table.shape[1]) / _column_sizes(table)
        # Unlike BLAS, einsum rounds alike wherever a row stands.
        keys = table @ direction if sparse.issparse(table) else np.einsum("ij,j", table, direction)
    else:
        keys = np.array([hash(tuple(map(str, row))) for row in table])
    _, first, counts = np.unique(keys, return_index=True, return_counts=True)
    # One common row, such as an empty text, is a feature of the population.
    if n - len(first) - (counts.max() - 1) < 0.3 * n:
        return False
    # Discrete features repeat by chance, but then some values are far commoner than others.
    if len(first) >= 10 and counts.min() == counts.max():
        return True
    return _collision_chance(table[first[:1000]]) * n < 0.1


def _column_sizes(table: Any) -> NDArray:
    """Give divisors that keep a huge column, such as nanoseconds, from drowning the others."""
    sizes = np.ones(table.shape[1])
    if sparse.issparse(table):
        np.fmax.at(sizes, table.indices, np.abs(table.data, dtype=float))
        return sizes
    ends = [end.reduce(table).astype(float) for end in (np.fmin, np.fmax)]
    return np.fmax.reduce([sizes, *np.abs(ends)])


def _collision_chance(table: Any) -> float:
    """Estimate the chance that two rows are equal, were the columns independent."""
    n, chance = table.shape[0], 1.0
    if sparse.issparse(table):
        table = table[:, np.unique(table.indices)[:2000]].toarray()
    for column in table.T:
        counts = np.unique(column.astype(str), return_counts=True)[1]
        chance *= (counts * (counts - 1)).sum() / (n * (n - 1)) if n > 1 else 1.0
    return chance


def _is_numeric(values: Any) -> bool:
    return values.dtype.kind in "biuf"


def _as_array(item: Any) -> NDArray:
    if not isinstance(item, list | tuple):
        return np.asarray(item)
    # Going through objects keeps texts and ragged records from being padded or refused.
    values = np.array(item, dtype=object)
    numbers = all(isinstance(cell, int | float | np.number | np.bool_) for cell in values.flat)
    return values.astype(float) if numbers else values
