"""Where a list of scores may be cut, so that a mean loss is at most `limit`.

The proofs are in docs/theory/thresholds.md.
"""

from bisect import bisect_left
from itertools import pairwise
from math import inf
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.stats import binom

from .._core._scope import unit_means
from ..bounds import gaffke_bound, rows_needed
from ..bounds._binomial import tail_is_below

_FEWEST = 10  # rows from which to extrapolate an error rate
_TRIED = 2000  # counts, of which one becomes the start


def _passes(errors: Any, n: Any, limit: float, delta: Any) -> Any:
    """Run the exact binomial test of "the error rate is at least `limit`"."""
    k, size, p = (np.asarray(v, float) for v in (np.minimum(errors, n - 1), n, limit))
    return (errors < n) & tail_is_below(k, size, p, delta)


def allowed_misses(n: int, limit: float, delta: float) -> int:
    """Give the most errors in n rows that still pass the test; −1 if not even 0 does."""
    return bisect_left(range(n), True, key=lambda k: not _passes(k, n, limit, delta)) - 1


def recall_cut(scores: NDArray, groups: NDArray | None, limit: float, delta: float) -> float:
    """Give the greatest score below which rows may be missed; −∞ if there are too few rows."""
    ordered = np.sort(scores)
    if groups is None:
        last = allowed_misses(len(scores), limit, delta)
    else:

        def fails(cut: float) -> bool:
            misses = unit_means(scores < cut, groups)
            return misses.mean() >= limit or gaffke_bound(misses, delta) >= limit

        last = bisect_left(ordered, True, key=fails) - 1
    return float(ordered[last]) if last >= 0 else -inf


def starts(n: int, limit: float, delta: float) -> list[int]:
    """List the counts at which a run of tests may begin, doubling from the least that can pass."""
    # The more starts share δ, the more rows the first one needs. Take as many as fit below n.
    numbers = np.arange(1, n.bit_length() + 1)
    first = rows_needed(limit, delta / numbers)
    number = int((first * 2.0 ** (numbers - 1) < n).sum())
    return [int(first[number - 1]) << i for i in range(number)]


def likeliest_start(wrong: NDArray, n: int, limit: float, delta: float) -> int | None:
    """Give the count below n that is likeliest to pass; None if none can.

    `wrong` is of other rows than those n, in order of falling score.
    """
    counts = np.unique(np.geomspace(1, max(n - 1, 1), _TRIED).round().astype(int))
    allowed = binom.ppf(delta, counts, limit) - 1
    if allowed[-1] < 0:
        return None
    # A row's chance of error is the mean of the widest window around it, so that the start does
    # not follow a lucky stretch, and a rare class at the very top is still seen.
    ranks, errors = np.arange(len(wrong)), np.append(0, np.cumsum(wrong))
    half = np.minimum(ranks, ranks[::-1])
    chances = (errors[ranks + half + 1] - errors[ranks - half]) / (2 * half + 1)
    rates = np.interp(counts / n, (ranks + 1) / len(wrong), np.cumsum(chances) / (ranks + 1))
    room = (allowed + 0.5 - counts * rates) / np.sqrt(counts)
    return int(counts[np.where(allowed < 0, -inf, room).argmax()])


def passing_counts(wrong: NDArray, limit: float, delta: float, first: int | None = None) -> NDArray:
    """Mark each k from 0 to n for which the k first rows may be answered.

    `wrong` is in order of falling score, with ties in random order. Each start has an equal share
    of δ. A run of tests ends at its first failure, and collects the share of each start it passes.
    `first` is the only start, if one was fixed before these rows were seen.
    """
    n, errors = len(wrong), np.append(0, np.cumsum(wrong))
    begins = starts(n, limit, delta) if first is None else [first]
    passed, shares = np.zeros(n + 1, bool), 0
    for start, stop in pairwise([*begins, n]):
        share = delta / len(begins)
        if passed[start]:
            shares += 1
        elif _passes(errors[start], start, limit, share):
            shares = 1
        else:
            continue
        # The start itself is left out: its test holds only for a cut at the next row's score.
        counts = np.arange(start + 1, stop + 1)
        tests = _passes(errors[counts], counts, limit, shares * share)
        passed[counts] = np.logical_and.accumulate(tests)
    return passed


def growth_needed(wrong: NDArray, counts: NDArray, limit: float, delta: float) -> float:
    """Estimate how many times as many rows would let one of `counts` pass; ∞ if none would."""
    counts = counts[counts >= min(_FEWEST, len(wrong))]
    # A short stretch without errors is no sign that there will be none.
    rates = np.maximum(np.cumsum(wrong)[counts - 1] / counts, limit / 4)
    passable = rates < 0.99 * limit
    if not passable.any():
        return inf
    share = delta / max(len(starts(len(wrong), limit, delta)), 2)
    factors = rows_needed(limit, share, q=rates[passable]) / counts[passable]
    # The best count is a lucky one, and the nearest start may be half of it.
    return 2 * max(float(factors.min()), 1.0)
