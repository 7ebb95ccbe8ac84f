"""Rows that depend on their place in X: series, blocks of one subject, and row numbers."""

from copy import deepcopy
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.stats import kendalltau

from .._core._containers import take, with_column_of
from .._core._fingerprint import digest, spelled_out
from ._case import CLEAR, Case, Finding, finding, never_collides
from ._columns import spread

_NEIGHBOUR_PLACES = 5  # within which a row is a neighbour
_NEIGHBOUR_SHARE = 0.6  # real tables of independent rows reach about 0.5
_NEIGHBOUR_GLANCE, _NEIGHBOUR_PROBES, _NEIGHBOUR_COLUMNS = 32, 192, 64
_NEIGHBOUR_CLASS = 40  # rows at least. With fewer, sorting by label makes most of them neighbours

_WINDOW_PROBES, _WINDOW_COLUMNS = 40, 32

_NUMBERED_PROBES = 256
_ANSWERS = "predict", "decision_function", "predict_proba"  # for an AUC, there may be only scores


def dependent_neighbours(case: Case) -> Finding | None:
    """Ask of some bound rows whether the row that is most like each is one of its neighbours."""
    sample = case.sample
    if sample.rows.groups is not None or case.numbers is None:
        return None
    table, counted = case.numbers.table, ~sample.prior_mask
    far = min(max(len(table) // 32, 2 * _NEIGHBOUR_PLACES), 50)
    counted &= (np.bincount(case.labels) >= _NEIGHBOUR_CLASS)[case.labels]
    if len(rows := np.flatnonzero(counted[far:-far]) + far) < _NEIGHBOUR_CLASS:
        return None
    table = table[:, :: -(-table.shape[1] // _NEIGHBOUR_COLUMNS)]
    # Independent rows, sorted or not, are as like those some way off. That spares them the search.
    if _compare(table, rows[spread(len(rows), _NEIGHBOUR_GLANCE)], far)[1] < 0.45:
        return CLEAR
    rows = rows[spread(len(rows), _NEIGHBOUR_PROBES)]
    weights, closer = _compare(table, rows, far)
    ranks = np.argsort(np.argsort(table[rows], axis=0), axis=0)
    weights[np.abs(np.corrcoef(rows, ranks.T)[0, 1:]) > 0.95] = 0  # it follows the sorting
    if closer < 0.5 or np.count_nonzero(weights) < 2:
        return CLEAR
    key = _sorting_measurement(case.numbers.table)
    table = table[:, weights > 0].astype(float, copy=False) * np.sqrt(weights[weights > 0])
    share = np.mean([_is_like_a_neighbour(table, row, far, key) for row in rows])
    return finding(
        share > _NEIGHBOUR_SHARE,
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


def _sorting_measurement(table: NDArray) -> NDArray | None:
    """Find a column by which X is sorted, and which is no id or clock: those have even steps."""
    for column in table.T:
        steps = np.diff(column.astype(float, copy=False))
        is_sorted = (steps >= 0).all() or (steps <= 0).all()
        if is_sorted and (steps % 1).any() and not never_collides(np.unique(column)):
            return column
    return None


def _is_like_a_neighbour(table: NDArray, row: int, far: int, key: NDArray | None) -> bool:
    steps, places = table - table[row], np.abs(np.arange(len(table)) - row)
    distances = np.einsum("ij,ij->i", steps, steps)
    # Sorted rows on a curve with several branches lie between their like before and after.
    sides = (row + sign * np.arange(far // 2, far + 1) for sign in (-1, 1))
    before, after = (side[distances[side].argmin()] for side in sides)
    if steps[before] @ steps[after] < -0.7 * np.sqrt(distances[before] * distances[after]):
        return False
    # Sorting brings exact repeats together, and a lattice's rows that differ in one column.
    on_lattice = (steps[places > far] == 0).any(axis=0).all()
    near = np.flatnonzero(places <= _NEIGHBOUR_PLACES)
    if key is not None:  # and rows that have the same value of what X is sorted by
        near = near[key[near] != key[row]]
    nearest = distances[near[np.count_nonzero(steps[near], axis=1) > on_lattice]].min(
        initial=np.inf
    )
    # In a long block the most similar row may be further off, but all are far closer than others.
    return bool(
        nearest
        < max(distances[places > _NEIGHBOUR_PLACES].min(), distances[places > far].min() / 4)
    )


def sliding_windows(case: Case) -> Finding | None:
    """Look for a column that holds what another held in the row before.

    It matches their rises and falls, which survive scaling.
    """
    if case.sample.rows.groups is not None or case.numbers is None:
        return None
    table = case.numbers.table
    if len(rows := np.flatnonzero(~case.sample.prior_mask[2:]) + 2) < 32 or table.shape[1] < 2:
        return None
    rows = rows[spread(len(rows), _WINDOW_PROBES)]
    values = table[rows + np.array([[-2], [-1], [0]])].astype(float, copy=False)
    before, after = np.sign(values[1:] - values[:-1])
    some = spread(table.shape[1], _WINDOW_COLUMNS)  # overlapping windows share many columns
    matches = after[:, some].T @ before
    # A few rows may stand where one series ends and the next begins.
    for a, b in zip(*np.nonzero(matches >= max(0.8 * len(rows), 30)), strict=True):
        # A cycle of few values matches too. Columns that follow a sorting match at any lag.
        varied = len(np.unique(values[0, :, b])) > len(rows) / 2
        others = after[:, b] @ after[:, some[a]], *(before * after)[:, [some[a], b]].sum(axis=0)
        if not varied or max(abs(before[:, b].sum()), *others) > matches[a, b] - 12:
            continue
        # Steps that share a row match by chance in correlated columns; the values do not.
        if kendalltau(values[2, :, some[a]], values[1, :, b]).statistic >= 0.7:
            later, earlier = map(case.column_name, case.numbers.columns[[some[a], b]])
            return Finding(
                f"column {later!r} follows column {earlier!r} of the row before, as in sliding "
                "windows over a series"
            )
    return CLEAR


def numbered_rows(case: Case) -> Finding | None:
    """See whether the model uses a column that numbers the rows, by swapping some numbers."""
    if case.table.numbers is None or len(case.sample.rows) < 32:
        return None
    if not hasattr(case.model, "fit") and np.shape(case.sample.rows.X)[1:] in ((), (1,)):
        return None  # a function of the numbers alone looks up rows, or answers, kept elsewhere
    for position in case.ids.numbering:
        if case.parses_columns or _answers_depend(case, position):
            return Finding(
                f"column {case.column_name(position)!r} numbers the rows, and the model's answers "
                "depend on it"
            )
    return CLEAR


def _answers_depend(case: Case, position: int) -> bool:
    X, model = case.sample.rows.X, case.model
    predict = next((getattr(model, name) for name in _ANSWERS if hasattr(model, name)), model)
    rows = spread(len(case.sample.rows), _NUMBERED_PROBES)
    own, others = take(X, rows), take(X, np.roll(rows, len(rows) // 2))

    def answers(table: Any) -> str:
        return digest(predict(deepcopy(table)), text=spelled_out)

    expected = answers(own)
    try:
        return answers(with_column_of(own, others, position)) != expected
    except Exception:  # it takes each row with its own number only
        return True
