"""Fingerprints of data: digests for the audit trail, and hashes by which rows are known again."""

import hashlib
import re
from collections.abc import Callable, Mapping, Set
from dataclasses import fields, is_dataclass
from hashlib import blake2b
from typing import Any

import narwhals as nw
import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.special import bdtrc

# Digests of data and of models, for the audit trail.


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
        try:
            return np.asarray(item)
        except TypeError:  # pyarrow and polars find no common type for dates and numbers
            columns = nw.from_native(item, eager_only=True).iter_columns()
            return np.column_stack([np.fromiter(own.to_list(), object) for own in columns])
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


# Hash rows, so that those that a model has met before can be recognised again.


_SKETCH = 256
_HASH_BLOCK = 2**16
_CERTAIN = 1e-6  # the chance of a false alarm that a test may have


def row_hashes(X: Any) -> NDArray:
    """Hash each row's values into 64 bits, whatever the container."""
    table: Any = sparse.csr_array(X) if sparse.issparse(X) else as_array(X)
    n = table.shape[0]
    if not is_numeric(table):
        texts = (ascii(list(map(spelled_out, row))).encode() for row in table.reshape(n, -1))
        return np.frombuffer(b"".join(blake2b(t, digest_size=8).digest() for t in texts), "<u8")
    if sparse.issparse(table):
        sums: Any = np.append(np.uint64(0), np.cumsum(_bits(table.data) * _factors(table.indices)))
        return _scrambled(np.diff(sums[table.indptr]))
    table = table.reshape(n, -1)
    factors, step = (
        _factors(np.arange(table.shape[1])),
        max(1, _HASH_BLOCK // max(table.shape[1], 1)),
    )
    return _scrambled(
        np.concatenate([_bits(table[i : i + step]) @ factors for i in range(0, n, step)])
    )


def _bits(values: NDArray) -> NDArray:
    # Whole numbers differ only in their high bits, which a product would push out.
    bits = np.add(values, 0.0, dtype=np.float64).view(np.uint64)
    return bits ^ (bits >> np.uint64(32))


def _factors(columns: NDArray) -> NDArray:
    return _scrambled(columns.astype(np.uint64) + np.uint64(1)) | np.uint64(1)


def _scrambled(bits: NDArray) -> NDArray:
    for _ in range(2):
        bits = bits * np.uint64(0x9E3779B97F4A7C15)
        bits ^= bits >> np.uint64(29)
    return bits


def sketch(hashes: NDArray, size: int | None = _SKETCH) -> dict[str, Any]:
    """Keep a few rows' hashes, with the chance that a new row repeats some row of the sample."""
    distinct, counts = np.unique(hashes, return_counts=True)
    return tallied_sketch(distinct, counts, _total(hashes, len(distinct)), size)


def tallied_sketch(
    distinct: NDArray, counts: NDArray, total: str, size: int | None
) -> dict[str, Any]:
    """Make a sketch from the least hashes, in order, and how often each occurs."""
    return {
        "hashes": distinct[:size].copy(),
        "complete": size is None or len(distinct) <= size,
        "repeats": float(1 - (counts == 1).sum() / counts.sum()),  # Good and Turing's estimate
        "total": total,
    }


def _total(hashes: NDArray, n_distinct: int) -> str:
    """Sum a sample up in any order, unless a new one might well have the same few rows as often."""
    return str(hashes.sum() if n_distinct >= 20 else hashes @ _factors(np.arange(len(hashes))))


def overlaps(known: dict[str, Any] | None, hashes: NDArray) -> bool:
    """Say whether these rows repeat a sketched sample's far more often than new rows would."""
    if known is None:
        return False
    kept, distinct = known["hashes"], np.unique(hashes)
    if known["total"] == _total(hashes, len(distinct)):
        return True
    comparable = distinct if known["complete"] else distinct[distinct <= kept[-1]]
    hits, chance = (
        int(np.isin(comparable, kept, kind="sort").sum()),
        min(2 * known["repeats"] + 0.03, 1.0),
    )
    return hits > 0 and bool(bdtrc(hits - 1, len(comparable), chance) < _CERTAIN)


def shares_rows(hashes: NDArray, others: NDArray) -> bool:
    """Say the same where all the hashes of both samples are at hand, which shows a few rows.

    In two independent samples, a row that occurs twice is as likely to be any pair of rows.
    """
    if overlaps(sketch(hashes, None), others):
        return True
    n, m = len(hashes), len(others)
    (own, own_counts), (other, counts) = (
        np.unique(h, return_counts=True) for h in (hashes, others)
    )
    across = len(np.intersect1d(own[own_counts == 1], other[counts == 1], assume_unique=True))
    twins, other_twins = int((own_counts == 2).sum()), int((counts == 2).sum())
    # Each sample's twins predict those across. One of them may have had its repeats dropped.
    if across < max(5, 3 * 2 * max(twins * m / n, other_twins * n / m)):
        return False
    chance = 2 * n * m / (n + m) ** 2
    return bool(bdtrc(across - 1, across + twins + other_twins, chance) < 1e-3)
