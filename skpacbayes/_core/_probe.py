"""Try whether a step or a model treats each row by itself. It is a probe, not a proof."""

import re
from collections.abc import Callable
from contextlib import suppress
from copy import deepcopy
from numbers import Real
from typing import Any
from zlib import crc32

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from ._containers import count_rows, take
from ._fingerprint import as_array, is_numeric

_BATCH = 128
_ALONE = 4
MIXING_FIX = (
    "Learn statistics in a step's fit (StandardScaler, not FunctionTransformer(scale)), and keep "
    "transform and predict deterministic."
)


def mixes_rows(function: Callable[[Any], Any], X: Any, *, labels: bool = False) -> bool:
    """Say whether some row comes out differently in a batch, in half of it, and alone.

    With `labels`, one row of each answer is among those tried alone.
    """
    X = take(X, _spread(X))
    n = count_rows(X)
    everyone = np.arange(n)

    def run(rows: NDArray) -> Any:
        with np.errstate(all="ignore"):  # a single row has no variance to divide by
            return _numbers(function(deepcopy(take(X, rows))), len(rows))  # it may work in place

    whole = run(everyone)
    # Halves show what touches only a few rows, such as filling gaps with the batch's mean.
    for rows in np.array_split(everyone, 2) if n > 3 else ():
        try:
            if _differ(whole, rows, run(rows)):
                return True
        except Exception:  # it took these very rows among the others
            return True
    alone = everyone[:: -(-n // _ALONE)]
    if labels and not sparse.issparse(whole):
        alone = np.union1d(alone, np.unique(whole[:, :1], return_index=True)[1][:_ALONE])
    for rows in alone[:, None]:
        with suppress(Exception):  # what cannot take one row gives no wrong answer for it
            if _differ(whole, rows, run(rows)):
                return True
    return False


def gives_other_rows(function: Callable[[Any], Any], X: Any, expected: Any) -> bool:
    """Say whether a function's output differs from `expected` by more than rounding."""
    rows = _spread(X)
    found = _numbers(function(take(X, rows)), len(rows))
    wanted = _numbers(take(expected, rows), len(rows))
    return _differ(wanted, np.arange(len(rows)), found)


def _spread(X: Any) -> NDArray:
    """Pick some rows evenly, since sorted ones would make a leading block look constant."""
    n = min(count_rows(X), _BATCH)
    return np.arange(n) * count_rows(X) // n


def _numbers(output: Any, n_rows: int) -> Any:
    """Write any output as a table of floats, with a line for each row."""
    if sparse.issparse(output):
        table = sparse.csr_array(output, dtype=float)
    elif isinstance(output, list | tuple):  # its rows may differ in length, as lists of words do
        lines = [_floats(row).ravel() for row in output]
        width = max(map(len, lines), default=0)
        table = np.array([np.pad(line, (0, width - len(line))) for line in lines])
    else:
        table = _floats(output)
        table = table.reshape(len(table) if n_rows > 1 and table.ndim else 1, -1)
    if table.shape[0] != n_rows:
        raise ValueError(f"Expected one output for each of {n_rows} rows; got {table.shape[0]}.")
    return table


def _floats(item: Any) -> NDArray:
    values = as_array(item)
    if is_numeric(values):
        return values.astype(float)
    return np.reshape([_float(cell) for cell in values.flat], values.shape)


def _float(cell: Any) -> float:
    if cell is None or isinstance(cell, Real | np.bool_):
        return np.nan if cell is None else float(cell)
    # A copy of an object has another address.
    return crc32(ascii(re.sub(r" at 0x\w+", "", str(cell))).encode()) / 2**32


def _differ(whole: Any, rows: NDArray, part: Any) -> bool:
    """Compare column by column, so that a large one cannot hide a small one."""
    whole, part = _aligned(whole, part)
    finite = np.where(np.isfinite(whole), whole, 0)
    size = np.abs(finite).max(axis=0)
    # Rounding changes with the size of the batch. In a column that is zero but for rounding, such
    # as a surplus principal component, that noise follows the size of the others.
    with np.errstate(over="ignore"):
        single = (finite.astype(np.float32) == finite).all(axis=0)
    noise = np.minimum(np.where(single, 1e-5, 1e-10) * size.max(initial=0), 1e-2)
    slack = 1e-3 * np.ptp(finite, axis=0) + 1e-5 * size + noise
    return not np.isclose(whole[rows], part, rtol=0, atol=slack, equal_nan=True).all()


def _aligned(*tables: Any) -> list[NDArray]:
    """Make tables dense, with the same columns."""
    width = max(table.shape[1] for table in tables)
    if not any(map(sparse.issparse, tables)):
        return [np.pad(table, [(0, 0), (0, width - table.shape[1])]) for table in tables]
    # A hashed text has a million columns, nearly all empty.
    packed = [sparse.csr_array(table) for table in tables]
    used = np.unique(np.concatenate([table.indices for table in packed]))
    layouts = ((t.data, np.searchsorted(used, t.indices), t.indptr) for t in packed)
    return [sparse.csr_array(own, (len(own[2]) - 1, len(used))).toarray() for own in layouts]
