"""Rows of some classes that were made on the line between two others, as SMOTE makes them."""

import numpy as np
from numpy.typing import NDArray

from ._case import CLEAR, Case, Finding, finding
from ._numbers import spread

_FIRST, _PROBES = 15, 300  # rows that are tried at first, and where one of those is in line
_NEAREST, _COLUMNS = 4, 24
_CELLS = 2**20


def interpolated_rows(case: Case) -> Finding | None:
    """Look for a class whose rows often lie exactly in line, beside one whose rows do not."""
    sample = case.sample
    if sample.rows.groups is not None or sample.classes is None or case.numbers is None:
        return None
    table, bound = case.numbers.table, np.flatnonzero(~sample.prior_mask)
    if len(bound) < 40:
        return None
    rows = bound[spread(len(bound), _PROBES)]
    some = table[rows[:: 1 + len(rows) // 48]].astype(float, copy=False)
    # Columns of whole numbers or of categories are rounded again, and show nothing.
    ordered = np.sort(some, axis=0)
    kinds = ((ordered[1:] != ordered[:-1]) & (ordered[1:] != np.rint(ordered[1:]))).sum(axis=0)
    columns = np.argsort(-kinds, kind="stable")[:_COLUMNS]
    if (n_fine := int((kinds[columns] >= max(len(some) / 10, 3)).sum())) < 2:
        return None
    values = table.T[columns].astype(float, copy=False)  # a line for each column, which is quicker
    values -= some[0, columns, None]
    spans = (ordered[-1] - ordered[0])[columns, None]
    values *= 1 / np.where(spans > 1e-50, spans, np.inf)
    first = np.append(rows[:: len(rows) // _FIRST], bound[-6:])  # a sampler appends its rows
    if not _lines(values, first, n_fine).any():
        return CLEAR
    lines = _lines(values, rows, n_fine)
    # On a lattice rows are in line too, but they share their values with others.
    for k in np.flatnonzero(lines.any(axis=1)):
        own = (values[:n_fine] == values[:n_fine, rows[k], None]).sum(axis=1) == 1
        lines[k] *= np.count_nonzero(lines[k, own]) >= 2
    labels, in_line = sample.rows.y[rows], lines.any(axis=1)
    tried = np.bincount(labels)
    shares = (np.bincount(labels, in_line) / np.maximum(tried, 1))[tried >= 10]
    # Columns that are tied by a formula put rows on a few lines only.
    many = len(np.unique(np.abs(lines[in_line]).round(3), axis=0)) >= 8
    return finding(
        many and len(shares) and shares.max() > 0.03 + 5 * shares.min(),
        "many rows of one class lie exactly between two others, as those that SMOTE makes do",
    )


def _lines(values: NDArray, rows: NDArray, n_fine: int) -> NDArray:
    """Give, for each row, the direction that it shares with two of its nearest rows, or zeros."""
    step = max(_CELLS // values.shape[1], 1)
    sizes = np.einsum("ij,ij->j", values, values) / 2
    nearest = [_nearest(values, sizes, rows[i : i + step]) for i in range(0, len(rows), step)]
    ends = values.T[np.concatenate(nearest), :n_fine]
    arms = ends - values.T[rows, None, :n_fine]
    arms /= np.sqrt(np.einsum("ijk,ijk->ij", arms, arms) + 1e-300)[..., None]
    place = np.einsum("ijk->ij", ends)  # to tell copies of one row, which are in line with any
    straight = (np.abs(arms @ arms.swapaxes(1, 2)) > 1 - 1e-10) & (
        place[:, None] != place[..., None]
    )
    paired = straight.any(axis=2)
    return arms[np.arange(len(rows)), paired.argmax(axis=1)] * paired.any(axis=1, keepdims=True)


def _nearest(values: NDArray, sizes: NDArray, rows: NDArray) -> NDArray:
    each, found = np.arange(len(rows)), [rows]
    closeness = values.T[rows] @ values
    closeness -= sizes
    for _ in range(_NEAREST):
        closeness[each, found[-1]] = -np.inf
        found.append(closeness.argmax(axis=1))
    return np.array(found[1:]).T
