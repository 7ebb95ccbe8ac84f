"""Rows that were made from other rows, by copying or by interpolation."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from .._core._containers import take
from .._core._fingerprint import as_array, is_numeric
from ._case import CLEAR, Case, Finding, finding
from ._columns import spread

# Rows that repeat in a way that independent draws would not.


COPIES = "many rows of X are exact copies of other rows, in a pattern that chance does not explain"


def copied_rows(case: Case) -> Finding | None:
    """Look for the patterns that stacking files, oversampling and the bootstrap leave."""
    rows = case.sample.rows
    if rows.groups is not None:
        return None
    labels = case.labels
    X, hashes = rows.X, case.hashes
    if case.sample.mask_given:  # the user may copy the prior rows at will
        # NumPy 2.0 overflows on 64-bit hashes with its other method.
        kept = np.flatnonzero(np.isin(hashes, hashes[~case.sample.prior_mask], kind="sort"))
        X, hashes, labels = take(X, kept), hashes[kept], labels[kept]
    return finding(looks_copied(X, hashes, labels), COPIES)


def looks_copied(X: Any, hashes: NDArray, labels: NDArray) -> bool:
    """Say whether many rows repeat, and in a way that independent draws would not."""
    ordered = np.sort(hashes)
    if (ordered[1:] != ordered[:-1]).all():
        return False
    counts = np.unique(ordered, return_counts=True)[1]
    if not _often_repeated(counts):
        return False
    _, first, kinds = np.unique(hashes, return_index=True, return_inverse=True)
    # A copy has the label of its original; another case with the same features often has not.
    if np.mean(labels != labels[first][kinds]) > 0.01:
        return False
    return (
        _too_even(counts)
        or _in_some_classes_only(counts, labels[first])
        or (counts.mean() < 2.5 and _equally_likely(counts) and _continuous(X, first))
    )


def looks_stacked(counts: NDArray) -> bool:
    """Say the same from the counts alone, which show stacked files but not oversampling."""
    return _often_repeated(counts) and _too_even(counts)


def _often_repeated(counts: NDArray) -> bool:
    # One common row, such as an empty text, is a feature of the population.
    n = counts.sum()
    return len(counts) >= 10 and bool(n - len(counts) - (counts.max() - 1) >= 0.2 * n)


def _equally_likely(counts: NDArray) -> bool:
    """Say whether rows repeat as if drawn from a list. Natural ones have common and rare kinds."""
    return bool(counts.var() < 1.5 * (counts.mean() - 1))


def _too_even(counts: NDArray) -> bool:
    """Spot stacked files. By chance, rows seen k times come with rows seen k − 1 or k + 1 times."""
    k = np.bincount(counts)[2:].argmax() + 2
    fewer, usual, more = (int((counts == k + shift).sum()) for shift in (-1, 0, 1))
    return usual >= 20 and usual**2 > 16 * (fewer + 1) * (more + 1)


def _in_some_classes_only(counts: NDArray, labels: NDArray) -> bool:
    """Spot oversampling: one class's rows hardly ever repeat, and most of another's do."""
    distinct, repeated = np.bincount(labels), np.bincount(labels, counts > 1)
    never = (distinct >= 50) & (repeated <= 0.02 * distinct)
    mostly = np.flatnonzero((repeated >= 10) & (repeated >= 0.5 * distinct))
    return bool(never.any()) and any(_equally_likely(counts[labels == k]) for k in mostly)


def _continuous(X: Any, distinct: NDArray) -> bool:
    """Say whether two unrelated columns each tell nearly all the distinct rows apart."""
    if sparse.issparse(X) or len(distinct) < 100 or not is_numeric(table := as_array(X)):
        return False
    table = table[distinct[:1000]].reshape(min(len(distinct), 1000), -1)[:, :200]
    ranks = [c.argsort().argsort() for c in table.T if len(np.unique(c)) > 0.95 * len(c)]
    return len(ranks) > 1 and bool(np.abs(np.corrcoef(ranks)).min() < 0.5)


# Copies of earlier rows at the end of X, where an oversampler puts them.


_WINDOW = 40


def appended_copies(case: Case) -> Finding | None:
    """See whether new rows stop at once. Where rows repeat by chance, they peter out."""
    sample, hashes = case.sample, case.hashes
    if sample.rows.groups is not None or not len(sample.classes):
        return None
    if sample.prior_mask[-_WINDOW:].all() or not (hashes[:-1] == hashes[-1]).any():
        return CLEAR
    _, first, kinds = np.unique(hashes, return_index=True, return_inverse=True)
    end, labels = first.max() + 1, case.labels
    tail = np.arange(end, len(hashes))
    originals = first[kinds[tail]]
    return finding(
        len(np.unique(originals)) >= _WINDOW
        and (first >= end - _WINDOW).sum() >= _WINDOW / 2
        and (labels[tail] == labels[originals]).mean() > 0.9,
        f"the last {len(tail)} rows of X are all exact copies of earlier ones",
    )


# Rows of some classes that were made on the line between two others, as SMOTE makes them.


_FIRST, _PROBES = 15, 300  # rows that are tried at first, and where one of those is in line
_NEAREST, _COLUMNS = 4, 24
_CELLS = 2**20


def interpolated_rows(case: Case) -> Finding | None:
    """Look for a class whose rows often lie exactly in line, beside one whose rows do not."""
    sample = case.sample
    if sample.rows.groups is not None or not len(sample.classes) or case.numbers is None:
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
