"""Rows that repeat in a way that independent draws would not."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from .._core._containers import take
from .._core._fingerprint import as_array, is_numeric
from ._case import Case, Finding, finding

COPIES = "many rows of X are exact copies of other rows, in a pattern that chance does not explain"


def copied_rows(case: Case) -> Finding | None:
    """Look for the patterns that stacking files, oversampling and the bootstrap leave."""
    rows = case.sample.rows
    if rows.groups is not None:
        return None
    labels = None if case.sample.classes is None else rows.y
    X, hashes = rows.X, case.hashes
    if case.sample.mask_given:  # the user may copy the prior rows at will
        # NumPy 2.0 overflows on 64-bit hashes with its other method.
        kept = np.flatnonzero(np.isin(hashes, hashes[~case.sample.prior_mask], kind="sort"))
        X, hashes, labels = take(X, kept), hashes[kept], None if labels is None else labels[kept]
    return finding(looks_copied(X, hashes, labels), COPIES)


def looks_copied(X: Any, hashes: NDArray, labels: NDArray | None) -> bool:
    """Say whether many rows repeat, and in a way that independent draws would not."""
    ordered = np.sort(hashes)
    if (ordered[1:] != ordered[:-1]).all():
        return False
    counts = np.unique(ordered, return_counts=True)[1]
    if not _often_repeated(counts):
        return False
    _, first, kinds = np.unique(hashes, return_index=True, return_inverse=True)
    # A copy has the label of its original; another case with the same features often has not.
    if labels is not None and np.mean(labels != labels[first][kinds]) > 0.01:
        return False
    return (
        _too_even(counts)
        or (labels is not None and _in_some_classes_only(counts, labels[first]))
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
