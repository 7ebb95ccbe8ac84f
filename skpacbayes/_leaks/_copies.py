"""Rows that were made from other rows, by copying or by interpolation.

While most bound rows are no copies, the certificate allows for those that are, and nothing here
objects. Beyond that, it is either a breach or a small lattice, whose rows repeat by chance.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from .._core._fingerprint import is_numeric, row_hashes
from .._core._sample import codes_of
from ._case import CLEAR, Case, Finding, finding, never_collides
from ._columns import Table, spread

COPIES = "many rows of X are exact copies of other rows, in a pattern that chance does not explain"

_COPY_PROBES = 32  # repeated rows, whose near misses are counted
_NEAR_MISSES = 3  # at least, of a typical row that repeats by chance
_FINE_VALUES, _FINE_LENGTH = 40, 40  # of a column of measurements, and of a text in prose

_LINE_GLANCE, _LINE_PROBES = 15, 300  # rows that are tried at first, and where one is in line
_LINE_NEAREST, _LINE_COLUMNS = 4, 24
_LINE_CELLS = 2**20


def copied_rows(case: Case) -> Finding | None:
    """Where most bound rows are copies, or most of one class, ask whether chance explains it."""
    sample = case.sample
    if sample.rows.groups is not None:
        return None
    hashes, labels, bound = case.hashes, case.labels, ~sample.prior_mask
    ordered = np.sort(hashes)
    if (ordered[1:] != ordered[:-1]).all():
        return CLEAR
    own = np.flatnonzero(bound)
    left = own[np.unique(hashes[own], return_index=True)[1]]
    # NumPy 2.0 overflows on 64-bit hashes with its other method.
    left = left[~np.isin(hashes[left], hashes[~bound], kind="sort")]
    allowed_for = hashes is sample.hashes or not case.is_streamed
    suspects = _suspects(labels[own], labels[left], allowed_for)
    if len(left) == len(own) or not suspects:
        return CLEAR
    rows = np.arange(len(hashes))
    if sample.mask_given:  # the user may copy the prior rows at will
        rows = np.flatnonzero(np.isin(hashes, hashes[own], kind="sort"))
    y = sample.rows.y
    if len(sample.classes):
        repeats = _Repeats(hashes[rows], labels[rows], labels[rows])
    elif isinstance(y, np.ndarray) and y.ndim == 1 and is_numeric(y):
        repeats = _RepeatsOfNumbers(hashes[rows], y[rows])
    else:
        repeats = _Repeats(hashes[rows], labels[rows], row_hashes(y)[rows])
    are_apart = partial(_lack_near_misses, sample.rows.X, case.cells, rows[repeats.first])
    return finding(any(repeats.defy_chance(label, are_apart) for label in suspects), COPIES)


def looks_copied(hashes: NDArray, labels: NDArray, *, has_second_bound: bool) -> bool:
    """Ask the same of streamed rows, of which only hashes and labels are at hand."""
    repeats = _Repeats(hashes, labels, labels)
    suspects = _suspects(labels, repeats.labels, has_second_bound)
    return any(repeats.defy_chance(label, lambda kinds: False) for label in suspects)


def looks_stacked(counts: NDArray) -> bool:
    """Ask it of the counts alone, which show stacked files but not oversampling."""
    return _often_repeated(counts) and _too_even(counts)


def _suspects(labels: NDArray, left: NDArray, has_second_bound: bool) -> list[int | None]:
    """List the classes, and None for all rows, whose copies no bound allows for.

    `left` holds the labels of the rows that are no copies. The second bound fails where one class
    was copied far more than the others, since it then all but leaves that class out.
    """
    sizes = np.bincount(labels)
    own = np.bincount(left, minlength=len(sizes))
    is_far_more = 2 * own * (len(labels) - sizes) < (len(left) - own) * sizes
    classes: list[Any] = np.flatnonzero(is_far_more).tolist()
    # A file that is listed twice leaves exactly half, and is a breach with any estimator.
    return classes if has_second_bound and 2 * len(left) > len(labels) else [None, *classes]


class _Repeats:
    """The distinct rows, which are called kinds here, and how often each occurs."""

    def __init__(self, hashes: NDArray, labels: NDArray, targets: NDArray) -> None:
        _, self.first, self.kinds, self.counts = np.unique(
            hashes, return_index=True, return_inverse=True, return_counts=True
        )
        self.labels = labels[self.first]
        self.targets = codes_of(targets)

    def defy_chance(self, label: int | None, are_apart: Callable[[NDArray], bool]) -> bool:
        """Say whether the rows of one class, or all rows, repeat as independent ones would not."""
        scope = (
            np.arange(len(self.counts)) if label is None else np.flatnonzero(self.labels == label)
        )
        counts = self.counts[scope]
        if len(self.counts) < 20 or not _often_repeated(counts):
            return False
        if self._repeat_with_targets() or self._come_last():
            return True
        if self._share_targets():
            if _in_some_classes_only(self.counts, self.labels):
                return True
        elif not _too_even(counts):  # as where each case was measured three times
            return False
        return are_apart(scope[counts > 1])

    def _pairs(self) -> tuple[NDArray, NDArray]:
        """Give each distinct pair of a kind and a target: its kind, and its count."""
        n_targets = self.targets.max() + 1
        pairs, counts = np.unique(self.kinds * n_targets + self.targets, return_counts=True)
        return pairs // n_targets, counts

    def _repeat_with_targets(self) -> bool:
        """Say whether whole rows, with their targets, repeat as chance would not have them."""
        return _too_even(self._pairs()[1])

    def _share_targets(self) -> bool:
        """A copy has the target of its original. Another case with equal features often has not."""
        differing = np.count_nonzero(self.targets != self.targets[self.first][self.kinds])
        by_chance = 1 - ((np.bincount(self.targets) / len(self.targets)) ** 2).sum()
        return bool(differing <= 0.1 * by_chance * (len(self.kinds) - len(self.first)))

    def _come_last(self) -> bool:
        """Spot copies that were appended: new rows stop at once, where by chance they peter out."""
        end = self.first.max() + 1
        originals = self.first[self.kinds[end:]]
        return bool(
            len(np.unique(originals)) >= 40
            and np.count_nonzero(self.first >= end - 40) >= 20
            and np.mean(self.targets[end:] == self.targets[originals]) > 0.75
        )


class _RepeatsOfNumbers(_Repeats):
    """The same where the targets are numbers, which may be nearly equal."""

    def __init__(self, hashes: NDArray, y: NDArray) -> None:
        super().__init__(hashes, np.zeros(len(y), np.intp), y)
        self.y = y.astype(float)

    def _repeat_with_targets(self) -> bool:
        """Where equal rows may differ in their targets, a fine target does not repeat by chance."""
        kinds, counts = self._pairs()
        noisy = counts[np.bincount(kinds)[kinds] > 1]
        is_fine = 2 * (self.targets.max() + 1) > len(counts)
        return _too_even(counts) or bool(is_fine and len(noisy) >= 10 and np.mean(noisy > 1) > 0.6)

    def _share_targets(self) -> bool:
        differing = np.sum((self.y - self.y[self.first][self.kinds]) ** 2)
        by_chance = 2 * self.y.var() * (len(self.kinds) - len(self.first))
        return bool(differing <= 0.1 * by_chance)


def _often_repeated(counts: NDArray) -> bool:
    # A few common rows, such as an empty text, are a feature of the population.
    if np.count_nonzero(counts > 1) < 5:
        return False
    return bool(counts.sum() - len(counts) - (counts.max() - 1) >= 0.2 * counts.sum())


def _too_even(counts: NDArray) -> bool:
    """Spot stacked files. By chance, rows seen k times come with rows seen k − 1 or k + 1 times."""
    k = np.bincount(counts, minlength=3)[2:].argmax() + 2
    fewer, usual, more = (int((counts == k + shift).sum()) for shift in (-1, 0, 1))
    if len(counts) >= 30 and np.gcd.reduce(counts) > 1:
        return True
    return usual >= 20 and usual**2 > 16 * (fewer + 1) * (more + 1)


def _in_some_classes_only(counts: NDArray, labels: NDArray) -> bool:
    """Spot oversampling: one class's rows hardly ever repeat, and another's do, all about alike."""
    distinct, repeated = np.bincount(labels), np.bincount(labels, counts > 1)
    never = (distinct >= 50) & (repeated <= 0.02 * distinct)
    mostly = np.flatnonzero((repeated >= 10) & (repeated >= 0.5 * distinct))
    by_class = (counts[labels == k] for k in mostly)
    return bool(never.any()) and any(own.var() < 1.5 * (own.mean() - 1) for own in by_class)


def _lack_near_misses(X: Any, table: Table, distinct: NDArray, repeated: NDArray) -> bool:
    """Say whether few other rows nearly equal a repeated one.

    Rows that often agree in every column by chance agree in all but one still more often.
    `distinct` holds a position in X for each distinct row, and `repeated` picks among those.
    """
    if sparse.issparse(X) and (table.numbers is None or len(table.numbers.columns) < X.shape[1]):
        cells, weights = sparse.csr_array(X)[distinct], np.full(X.shape[1], 0.5)
    else:
        cells, weights = _weighted_cells(table, distinct)
    if not len(weights):
        return False
    near = []
    for kind in repeated[spread(len(repeated), _COPY_PROBES)]:
        own = cells[np.full(len(distinct), kind)] if sparse.issparse(cells) else cells[kind]
        near.append(np.count_nonzero((cells != own) @ weights <= 1) - 1)
    return bool(np.median(near) < _NEAR_MISSES)


def _weighted_cells(table: Table, rows: NDArray) -> tuple[NDArray, NDArray]:
    """Give some rows' cells, and what a difference in each column counts towards a miss of 1."""
    columns, weights = [], []
    numbers = table.numbers
    for values in () if numbers is None else numbers.table[rows].T:
        levels = np.unique(values)
        columns.append(values)
        if len(levels) <= 2:  # another category moves two indicators
            weights.append(0.5)
        elif len(levels) > _FINE_VALUES and not never_collides(levels):  # they are on no lattice
            weights.append(2.0)
        else:
            weights.append(1.0)
    for position, text in table.texts.items():
        if numbers is None or position not in numbers.columns:
            is_prose = np.mean([0, *map(len, text.examples)]) > _FINE_LENGTH
            columns.append(text.codes[rows])
            weights.append(2.0 if is_prose and len(text.cells) > _FINE_VALUES else 1.0)
    return np.transpose(columns), np.array(weights)


def interpolated_rows(case: Case) -> Finding | None:
    """Look for a class whose rows often lie exactly in line, as SMOTE's do, beside one without."""
    sample = case.sample
    if sample.rows.groups is not None or not len(sample.classes) or case.numbers is None:
        return None
    table, bound = case.numbers.table, np.flatnonzero(~sample.prior_mask)
    if len(bound) < 40:
        return None
    rows = bound[spread(len(bound), _LINE_PROBES)]
    some = table[rows[:: 1 + len(rows) // 48]].astype(float, copy=False)
    # Columns of whole numbers or of categories are rounded again, and show nothing.
    ordered = np.sort(some, axis=0)
    kinds = ((ordered[1:] != ordered[:-1]) & (ordered[1:] != np.rint(ordered[1:]))).sum(axis=0)
    columns = np.argsort(-kinds, kind="stable")[:_LINE_COLUMNS]
    if (n_fine := int((kinds[columns] >= max(len(some) / 10, 3)).sum())) < 2:
        return None
    values = table.T[columns].astype(float, copy=False)  # a line for each column, which is quicker
    values -= some[0, columns, None]
    spans = (ordered[-1] - ordered[0])[columns, None]
    values *= 1 / np.where(spans > 1e-50, spans, np.inf)
    first = np.append(rows[:: len(rows) // _LINE_GLANCE], bound[-6:])  # a sampler appends its rows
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
    step = max(_LINE_CELLS // values.shape[1], 1)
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
    for _ in range(_LINE_NEAREST):
        closeness[each, found[-1]] = -np.inf
        found.append(closeness.argmax(axis=1))
    return np.array(found[1:]).T
