"""Try whether a step or a model treats each row by itself. It is a probe, not a proof."""

from collections.abc import Callable, Iterable
from copy import deepcopy
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from ._containers import count_rows, take

_BATCH, _ALONE = 64, 4
MIXING_FIX = (
    "Learn statistics in a step's fit (StandardScaler, not FunctionTransformer(scale)), and keep "
    "transform and predict deterministic."
)


def mixes_rows(function: Callable[[Any], Any], X: Any, *, labels: bool = False) -> bool:
    """Say whether some row comes out differently alone and in a batch.

    With `labels`, one row of each answer is among those tried.
    """
    X = take(X, np.arange(min(count_rows(X), _BATCH)))
    together = _table(function(deepcopy(X)), count_rows(X))  # it may work in place
    rows: Iterable[int] = range(min(together.shape[0], _ALONE))
    if labels:
        rows = {*rows, *np.unique(together[:, 0].astype(str), return_index=True)[1][: 2 * _ALONE]}
    alone = {row: _table(function(deepcopy(take(X, np.array([row])))), 1) for row in rows}
    if any(values.shape[1] != together.shape[1] for values in alone.values()):
        return True
    if sparse.issparse(together):  # a hashed text has a million columns, nearly all empty
        alone = {row: sparse.csr_array(values) for row, values in alone.items()}
        used = np.unique(np.concatenate([t.indices for t in (together, *alone.values())]))
        together, alone = together[:, used], {row: t[:, used] for row, t in alone.items()}
    return not _agree(_dense(together), {row: _dense(t)[0] for row, t in alone.items()})


def _table(output: Any, n_rows: int) -> Any:
    if sparse.issparse(output):
        return sparse.csr_array(output)
    try:
        values = np.asarray(output)
    except ValueError:  # rows of unequal length, such as lists of words
        values = np.fromiter(output, object)
    if values.size % n_rows or (n_rows > 1 and values.shape[:1] != (n_rows,)):
        raise ValueError(f"Expected one output for each of {n_rows} rows; got {values.shape}.")
    if isinstance(output, list) and values.dtype.kind in "OU" and isinstance(output[0], list):
        values = np.array([str(row) for row in output])
    return values.reshape(n_rows, -1)


def _dense(table: Any) -> NDArray:
    return table.toarray() if sparse.issparse(table) else table


def _agree(together: NDArray, alone: dict[int, NDArray]) -> bool:
    """Compare column by column, so that a large one cannot hide a small one."""
    rows, single = list(alone), np.array(list(alone.values()))
    if together.dtype.kind == "O":
        numeric = np.array([all(isinstance(v, float) for v in column) for column in together.T])
    else:
        numeric = np.full(together.shape[1], together.dtype.kind == "f")
    if (together[rows][:, ~numeric].astype(str) != single[:, ~numeric].astype(str)).any():
        return False
    batch, single = together[:, numeric].astype(float), single[:, numeric].astype(float)
    sizes = np.abs(np.where(np.isfinite(batch), batch, 0)).max(axis=0)
    # Single precision rounds differently with the size of the batch. In a column that is zero
    # but for rounding, that noise follows the size of the others.
    slack = 1e-3 * sizes + min(1e-5 * sizes.max(initial=0), 1e-2)
    return bool(np.isclose(batch[rows], single, rtol=0, atol=slack, equal_nan=True).all())
