"""Rows that are most like those next to them in X, as in a series or one patient's visits."""

import numpy as np
from numpy.typing import NDArray

from ._case import CLEAR, Case, Finding, finding
from ._numbers import spread

_PLACES = 5  # within which a row is a neighbour
_SHARE = 0.6  # real tables of independent rows reach about 0.5
_FIRST, _PROBES, _COLUMNS = 32, 192, 64
_FEWEST = 40  # rows of a class. With fewer, sorting by label makes most of them neighbours


def dependent_neighbours(case: Case) -> Finding | None:
    """Ask of some bound rows whether the row that is most like each is one of its neighbours."""
    sample = case.sample
    if sample.rows.groups is not None or case.numbers is None:
        return None
    table, counted = case.numbers.table, ~sample.prior_mask
    far = min(max(len(table) // 32, 2 * _PLACES), 50)
    if sample.classes is not None:
        counted &= (np.bincount(sample.rows.y) >= _FEWEST)[sample.rows.y]
    if len(rows := np.flatnonzero(counted[far:-far]) + far) < _FEWEST:
        return None
    table = table[:, :: -(-table.shape[1] // _COLUMNS)]
    # Independent rows, sorted or not, are as like those some way off. That spares them the search.
    if _compare(table, rows[spread(len(rows), _FIRST)], far)[1] < 0.45:
        return CLEAR
    rows = rows[spread(len(rows), _PROBES)]
    weights, closer = _compare(table, rows, far)
    ranks = np.argsort(np.argsort(table[rows], axis=0), axis=0)
    weights[np.abs(np.corrcoef(rows, ranks.T)[0, 1:]) > 0.95] = 0  # it follows the sorting
    if closer < 0.5 or np.count_nonzero(weights) < 2:
        return CLEAR
    table = table[:, weights > 0].astype(float, copy=False) * np.sqrt(weights[weights > 0])
    share = np.mean([_is_like_a_neighbour(table, row, far) for row in rows])
    return finding(
        share > _SHARE,
        f"{share:.0%} of the rows are most like a row next to them in X, as in a time series, or "
        "where one subject's rows stand together",
    )


def _compare(table: NDArray, rows: NDArray, far: int) -> tuple[NDArray, float]:
    """Weigh the columns, and give the share of rows far closer to the next than to those `far`."""
    around = table[rows + np.array([[0], [-1], [1], [-far], [far]])].astype(float, copy=False)
    steps, variance = around[1:] - around[0], around[0].var(axis=0)
    # A column by which X is sorted, or a function of it, keeps its direction, and is left out.
    turns = np.sign(steps[2] * steps[3])
    wanders = (turns + 0.2 * np.abs(turns)).sum(axis=0) > 0
    weights = wanders / np.where(variance > 1e-100, variance, np.inf)
    distances = (steps * steps) @ weights
    return weights, np.mean(distances[:2].min(axis=0) < distances[2:].min(axis=0) / 2)


def _is_like_a_neighbour(table: NDArray, row: int, far: int) -> bool:
    steps, places = table - table[row], np.abs(np.arange(len(table)) - row)
    distances = np.einsum("ij,ij->i", steps, steps)
    # Sorted rows on a curve with several branches lie between their like before and after.
    sides = (row + sign * np.arange(far // 2, far + 1) for sign in (-1, 1))
    before, after = (side[distances[side].argmin()] for side in sides)
    if steps[before] @ steps[after] < -0.7 * np.sqrt(distances[before] * distances[after]):
        return False
    # Sorting brings exact repeats together, and a lattice's rows that differ in one column.
    on_lattice = (steps[places > far] == 0).any(axis=0).all()
    near = np.flatnonzero(places <= _PLACES)
    nearest = distances[near[np.count_nonzero(steps[near], axis=1) > on_lattice]].min(
        initial=np.inf
    )
    # In a long block the most similar row may be further off, but all are far closer than others.
    return bool(nearest < max(distances[places > _PLACES].min(), distances[places > far].min() / 4))
