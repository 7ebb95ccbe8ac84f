"""Digests of data and of models, for the audit trail."""

import hashlib
import re
from collections.abc import Callable, Mapping, Set
from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

_BLOCK = 2**20


def digest(*items: Any, text: Callable[[Any], str] = str) -> str:
    """Hash tables and arrays by value, whatever their dtype or memory order.

    Stored certificates hold these digests, so the recipe is part of the stored format. `text`
    writes out a cell that is no number.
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
                state.update(ascii([text(cell) for cell in block.ravel()]).encode())
    return state.hexdigest()


def spelled_out(cell: Any) -> str:
    """Write any value in full. ``str`` shortens and rounds arrays, and shows objects' addresses."""
    if cell is None or isinstance(cell, str | int | float | np.generic):
        return str(cell)
    if isinstance(cell, list | tuple) or hasattr(cell, "__array__") or sparse.issparse(cell):
        return digest(cell, text=spelled_out)
    if isinstance(cell, Mapping | Set):  # a set's order differs from one process to the next
        parts = cell.items() if isinstance(cell, Mapping) else ([part] for part in cell)
        return str(sorted([spelled_out(value) for value in part] for part in parts))
    if is_dataclass(cell):
        return spelled_out({own.name: getattr(cell, own.name) for own in fields(cell) if own.repr})
    return re.sub(r" at 0x\w+", "", str(cell))


def is_numeric(values: Any) -> bool:
    """Say whether an array holds real numbers."""
    return values.dtype.kind in "biuf"


def as_array(item: Any) -> NDArray:
    """Make an array of any container, with objects where it has no better type."""
    if not isinstance(item, list | tuple):
        return np.asarray(item)
    tables = all(isinstance(row, np.ndarray) and is_numeric(row) for row in item)
    if tables and len({row.shape for row in item}) == 1:
        return np.array(item, dtype=float)
    # Going through objects keeps texts and ragged records from being padded or refused.
    try:
        values = np.array(item, dtype=object)
    except ValueError:  # arrays that agree in their first length only
        return np.fromiter(item, object)
    numbers = all(isinstance(cell, int | float | np.number | np.bool_) for cell in values.flat)
    return values.astype(float) if numbers else values
