"""Tables whose rows each stand for many."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..risks._labels import distinct

_BITS = 13  # of a tallied loss, which is thus at most 0.025% too high
_LEAST_LOSS = 2.0**-30


class Tally(NamedTuple):
    """Rows, by column, and how often each occurred."""

    columns: tuple[NDArray, ...]
    counts: NDArray

    @classmethod
    def of(cls, *columns: NDArray, counts: NDArray | None = None) -> "Tally":
        """Count the distinct rows, in sorted order."""
        first, codes = distinct(columns[0])
        for column in columns[1:]:
            kinds, own = distinct(column)
            first, codes = distinct(codes * len(kinds) + own)
        return cls(tuple(c[first] for c in columns), np.bincount(codes, counts).astype(np.int64))

    @classmethod
    def joined(cls, tallies: Sequence["Tally"]) -> "Tally":
        """Put tallies one after the other."""
        columns = zip(*(tally.columns for tally in tallies), strict=True)
        return cls(tuple(map(_joined, columns)), np.concatenate([t.counts for t in tallies]))

    @classmethod
    def merged(cls, tallies: Sequence["Tally"]) -> "Tally":
        """Add tallies up."""
        columns, counts = cls.joined(tallies)
        return cls.of(*columns, counts=counts)

    @classmethod
    def thinned(cls, *columns: NDArray, strata: NDArray, size: int) -> "Tally":
        """Let evenly spaced rows stand for those after them, `size` of them in each stratum."""
        kept, counts = [], []
        for stratum in np.unique(strata):
            rows = np.flatnonzero(strata == stratum)
            edges = np.unique(np.arange(size + 1) * len(rows) // size)
            kept.append(rows[edges[:-1]])
            counts.append(np.diff(edges))
        return cls(tuple(c[np.concatenate(kept)] for c in columns), np.concatenate(counts))

    def least(self, size: int) -> "Tally":
        """Keep the rows that have one of the `size` least values of the first column."""
        kept = among_least(self.columns[0], size)
        return Tally(tuple(c[kept] for c in self.columns), self.counts[kept])


def among_least(values: NDArray, size: int) -> NDArray:
    """Mark every occurrence of the `size` least distinct values."""
    return values <= np.unique(values)[:size][-1]


def rounded_up(losses: NDArray) -> NDArray:
    """Raise losses in [0, 1] to a fixed grid, so that few are distinct. 0 and 1 stay."""
    fraction, exponent = np.frexp(np.where(losses > 0, np.maximum(losses, _LEAST_LOSS), 0.0))
    return np.ldexp(np.ceil(np.ldexp(fraction, _BITS)), exponent - _BITS)


def _joined(parts: Sequence[NDArray]) -> NDArray:
    if len({part.shape[1:] for part in parts}) == 1:
        return np.concatenate(parts)
    # One block's sequences may all happen to have the same length.
    return np.fromiter((row for part in parts for row in part), object)
