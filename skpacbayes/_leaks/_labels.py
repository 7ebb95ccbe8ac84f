"""Targets that go with a date or with an id, where new rows will have other dates and ids."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray
from scipy.special import chdtrc

from .._core._fingerprint import as_array, is_numeric
from .._core._sample import find_originals
from ._case import CLEAR, Case, Finding, never_collides, runs_with_rows
from ._columns import spread

_TARGET_LEVELS = 4  # into which a numeric target is cut

_DRIFT_ALARM = 1e-4  # nominally, the chance of a false one, for a column
_DRIFT_SPELLS = 3, 12, 48, 192, 768  # into which the period is cut, for slow and quick changes
_DRIFT_ROWS, _DRIFT_COLUMNS = 50_000, 8
_DRIFT_CELL = 2  # rows that a level needs in a spell, on average

# A category, such as a state, may have some 50 levels, or more if they differ much in size.
_FEWEST_BLOCKS, _FEWEST_UNEVEN_BLOCKS = 60, 100
_SHORTEST_BLOCK, _LONGEST_BLOCK = 1.5, 50  # on average, and that of a typical row
_BLOCK_GLANCE, _BLOCK_PROBES = 32, 2000
_BLOCK_SURE = 5  # standard errors
_WORD_AGREEMENT, _NUMBER_AGREEMENT = 0.25, 0.5  # beyond that of adjacent blocks, as a share


def drifting_labels(case: Case) -> Finding | None:
    """Test the targets against dates that run with the rows, or that make a row for each day."""
    if case.sample.rows.groups is not None or not case.dates:
        return None
    if (levels := _levels(case)) is None:
        return None
    for name, dates in case.dates:
        known = np.flatnonzero(~np.isnat(dates))
        if runs_with_rows(dates[known]):
            sign = f"the rows are in the order of the dates in {name}"
        elif never_collides(dates[known].astype(np.int64)):
            sign = f"each row has a date of its own in {name}, as in a series"
        else:
            continue
        rows = known[spread(len(known), _DRIFT_ROWS)]
        if _depend(levels[rows], dates[rows], list(_halves(case, rows))):
            return Finding(f"{sign}, and the targets change with the date")
    return CLEAR


def _levels(case: Case) -> NDArray | None:
    """Number each row's class, or the quarter in which its numeric target lies."""
    if len(case.sample.classes):
        return case.labels
    targets = as_array(case.sample.rows.y)
    if not is_numeric(targets) or targets.size != len(targets):
        return None
    return _cut(targets.ravel(), _TARGET_LEVELS)


def _cut(values: NDArray, parts: int) -> NDArray:
    """Cut values into parts of about equal size, by their middle ranks, so that ties stay whole."""
    _, positions, counts = np.unique(values, return_inverse=True, return_counts=True)
    return ((2 * np.cumsum(counts) - counts) * parts // (2 * len(values)))[positions]


def _halves(case: Case, rows: NDArray) -> Iterator[NDArray]:
    """Mark the rows that are low, and high, in each of some features, whose effect may drift."""
    numbers = case.numbers and case.numbers.without(case.table.dates)
    if numbers is None:
        return
    for j in spread(len(numbers.columns), _DRIFT_COLUMNS):
        high = _cut(numbers.table[rows, j], 2) == 1
        yield from (high, ~high)


def _depend(levels: NDArray, dates: NDArray, halves: list[NDArray]) -> bool:
    """Compare the levels' shares from spell to spell, in all the rows and in each half."""
    alarm = _DRIFT_ALARM / len(_DRIFT_SPELLS) / 2
    for count in _DRIFT_SPELLS:
        spells = _cut(dates, count)
        if _chance_of_table(spells, levels) < alarm:
            return True
        if any(_chance_of_table(spells[own], levels[own]) < alarm / len(halves) for own in halves):
            return True
    return False


def _chance_of_table(spells: NDArray, levels: NDArray) -> float:
    """Give the p-value of a chi-squared test, without the spells and levels that are too thin."""
    if not len(spells):
        return 1.0
    sizes = np.bincount(spells)
    full = 2 * sizes * np.count_nonzero(sizes) >= len(spells)
    common = np.bincount(levels) >= _DRIFT_CELL * np.count_nonzero(sizes)
    pooled = np.where(common, np.cumsum(common), 0)[levels]
    table = np.zeros((len(sizes), pooled.max() + 1))
    np.add.at(table, (spells, pooled), 1)
    table = table[full]
    table = table[:, table.sum(axis=0) >= 0.8 * _DRIFT_CELL * len(table)]
    table = table[table.any(axis=1)]
    if min(table.shape) < 2:
        return 1.0
    expected = np.outer(table.sum(axis=1), table.sum(axis=0)) / table.sum()
    freedom = (table.shape[0] - 1) * (table.shape[1] - 1)
    return float(chdtrc(freedom, ((table - expected) ** 2 / expected).sum()))


def ids_in_blocks(case: Case) -> Finding | None:
    """Look for a column whose many values each fill a short block of rows.

    Sorting by a category or a count does that too. So unless the cells are codes, the targets
    must agree within the blocks far more than from one block to the next.
    """
    if case.sample.rows.groups is not None or len(case.sample.rows) < _FEWEST_BLOCKS:
        return None
    for position, values, agreement in _possible_ids(case):
        starts = np.append(0, np.flatnonzero(values[1:] != values[:-1]) + 1)
        if not _are_short_blocks(values, starts) or _are_allowed_copies(case, values):
            continue
        if agreement is None or _agree_within(_levels(case), starts, agreement):
            return Finding(
                f"column {case.column_name(position)!r} holds ids in blocks of about "
                f"{len(values) / len(starts):.0f} rows, as where one subject's rows stand together"
            )
    return CLEAR if case.table.texts or case.numbers else None


def _are_short_blocks(values: NDArray, starts: NDArray) -> bool:
    """Say whether the runs that begin at `starts` are many and short, and seldom share a value."""
    sizes = np.diff(starts, append=len(values))
    if sizes.mean() < _SHORTEST_BLOCK or np.average(sizes, weights=sizes) > _LONGEST_BLOCK:
        return False
    fewest = _FEWEST_BLOCKS if sizes.var() < 2 * sizes.mean() else _FEWEST_UNEVEN_BLOCKS
    return len(np.unique(values[starts])) >= max(fewest, len(starts) / 2)


def _are_allowed_copies(case: Case, values: NDArray) -> bool:
    """Say whether the blocks are rows that were listed twice, for which the bound allows."""
    hashes, prior = case.hashes, case.sample.prior_mask
    are_copies = (hashes[1:] == hashes[:-1])[values[1:] == values[:-1]].mean() > 0.9
    return bool(are_copies) and find_originals(hashes[~prior], hashes[prior]) is not None


def _possible_ids(case: Case) -> Iterator[tuple[int, NDArray, float | None]]:
    """Yield columns of text or of whole numbers, each with the agreement that it must show."""
    table = case.table
    for position, text in table.texts.items():
        if table.numbers is None or position not in table.numbers.columns:
            yield position, text.codes, None if text.looks_coded else _WORD_AGREEMENT
    if table.numbers is None:
        return
    values, positions = table.numbers
    rows = spread(len(values) - 1, _BLOCK_GLANCE)
    some = values[rows].astype(float, copy=False)
    stays = (some == values[rows + 1]).sum(axis=0) >= _BLOCK_GLANCE / 5
    if not stays.any():
        return
    varies = (some[1:] != some[:-1]).sum(axis=0) >= 0.8 * _BLOCK_GLANCE
    for j in np.flatnonzero(stays & varies & (some == np.rint(some)).all(axis=0)):
        if positions[j] not in table.dates:
            yield positions[j], values[:, j], _NUMBER_AGREEMENT


def _agree_within(levels: NDArray | None, starts: NDArray, least: float) -> bool:
    """Compare how often two targets agree within a block, and between it and the next."""
    if levels is None:
        return False
    sizes = np.diff(starts, append=len(levels))
    blocks = np.flatnonzero(sizes[:-1] > 1)
    within, between = [], []
    for k in blocks[spread(len(blocks), _BLOCK_PROBES)]:
        own, following = (levels[starts[j] : starts[j] + min(sizes[j], 100)] for j in (k, k + 1))
        within.append((np.sum(own == own[:, None]) - len(own)) / (len(own) * (len(own) - 1)))
        between.append(np.mean(own == following[:, None]))
    gains = np.subtract(within, between)
    is_sure = gains.sum() > _BLOCK_SURE * np.linalg.norm(gains)
    return bool(is_sure and gains.mean() > least * (1 - np.mean(between)))
