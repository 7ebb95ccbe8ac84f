"""All that a certificate needs to know of some blocks of rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from math import prod
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._core._arguments import Targets, make_sample, read_subgroups
from .._core._containers import count_rows, stack, take
from .._core._fingerprint import digest, row_hashes, shares_rows, spelled_out, tallied_sketch
from .._core._sample import codes_of, needs_second_bound
from .._leaks import Case, record_of, run_checks
from .._leaks._case import CLEAR, Finding
from .._leaks._copies import COPIES, copied_rows, interpolated_rows, looks_copied, looks_stacked
from .._leaks._dependence import dependent_neighbours, numbered_rows, sliding_windows
from .._leaks._labels import drifting_labels, ids_in_blocks
from .._leaks._seen_rows import any_known, has_met
from .._wrapping._answers import answers_of, for_digest, read_targets, targets_of
from ..risks._base import Risk
from ..risks._targets import Classes, Outcomes, distinct
from ._blocks import Blocks

# Tables whose rows each stand for many.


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

    def firsts(self, size: int) -> "Tally":
        """Let one row stand for all that share its first column, for the `size` least of those."""
        _, first, codes = np.unique(self.columns[0], return_index=True, return_inverse=True)
        counts = np.bincount(codes, self.counts)[:size].astype(np.int64)
        return Tally(tuple(column[first[:size]] for column in self.columns), counts)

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


# Run the checks that compare rows with each other on an excerpt of every block.


_ROWS, _CELLS = 10_000, 2**18  # of all the excerpts together
_CHECKS = (
    copied_rows,
    interpolated_rows,
    drifting_labels,
    ids_in_blocks,
    dependent_neighbours,
    sliding_windows,
    numbered_rows,
)

Excerpt = tuple[Any, NDArray]


def excerpt_of(X: Any, y: NDArray, n_blocks: int) -> tuple[Excerpt, ...]:
    """Keep a table's last rows, since neighbours must stay so, and a sampler appends its rows."""
    if len(getattr(X, "shape", ())) < 2:
        return ()
    size = min(_ROWS, _CELLS // max(prod(X.shape[1:]), 1)) // n_blocks
    rows = np.arange(max(len(y) - size, 0), len(y))
    return ((take(X, rows), y[rows]),) if size else ()


def check_rows(model: Any, summary: "Summary") -> list[dict[str, Any]]:
    """Check the excerpts as one table, and the hashes. Of small data, the excerpts are all."""
    checks = []
    if summary.excerpts:
        X = stack(*(rows for rows, _ in summary.excerpts))
        y = _joined([own for _, own in summary.excerpts])
        targets = Targets(y)
        if summary.exact:
            first, codes = distinct(y)
            targets = Targets(codes, Classes(np.arange(len(first))))
        checks = run_checks(Case(model, make_sample(X, targets), is_streamed=True), _CHECKS)
    if summary.has_copies:
        return [record_of(copied_rows, Finding(COPIES)), *checks[1:]]
    return checks or [record_of(copied_rows, CLEAR)]


_HASHES = 2048
_DISTINCT = 2**17  # rows at most behind the second bound, where some rows are copies
_MOST_COPIES = 10**6
_EXAMPLES = 50_000  # rows in all, by which the best constant answer is judged without classes


@dataclass(frozen=True, eq=False)
class Summary:
    """Tallies of the bound rows, and what is needed to recognise the data again."""

    outcomes: Tally  # of target, answer and subgroup
    exact: bool  # else the targets are no classes, and `outcomes` holds only some examples
    losses: Mapping[str, Tally]  # of loss and subgroup, for each risk, unless one needs classes
    # Of row and label. The least hashes pick rows blindly, but always with all their copies.
    hashes: Tally
    # Of row, target, answer, subgroup and each of the `losses`: once for each of the least hashes.
    distinct: Tally
    drawn: NDArray  # the hashes of the rows that the model has trained on
    data: tuple[str, ...]  # digests, a block each
    answers: tuple[str, ...]
    seen: bool | None  # None if that cannot be told
    excerpts: tuple[Excerpt, ...]

    @staticmethod
    def merged(summaries: Sequence["Summary | None"]) -> "Summary | None":
        """Add up the summaries of blocks that have bound rows."""
        parts = [part for part in summaries if part is not None]
        if not parts:
            return None
        exact = all(part.exact for part in parts)
        return Summary(
            (Tally.merged if exact else Tally.joined)([part.outcomes for part in parts]),
            exact,
            {name: Tally.merged([part.losses[name] for part in parts]) for name in parts[0].losses},
            Tally.merged([part.hashes for part in parts]).least(_HASHES + 1),
            Tally.joined([part.distinct for part in parts]).firsts(_DISTINCT),
            np.concatenate([part.drawn for part in parts]),
            tuple(own for part in parts for own in part.data),
            tuple(own for part in parts for own in part.answers),
            any_known(part.seen for part in parts),
            tuple(own for part in parts for own in part.excerpts),
        )

    @property
    def has_copies(self) -> bool:
        """Whether rows repeat, over all the blocks, in a way that no bound allows for."""
        (hashes, labels), counts = self.hashes
        has_second_bound = self.without_copies() is not None
        if counts.sum() > _MOST_COPIES:
            return not has_second_bound and looks_stacked(self.by_row.counts)
        rows, codes = np.repeat(hashes, counts), np.repeat(codes_of(labels), counts)
        return looks_copied(rows, codes, has_second_bound=has_second_bound)

    def without_copies(self) -> tuple[tuple[NDArray, ...], int] | None:
        """Give the `distinct` rows that are new to the model, without hashes, and count the rest.

        It is None unless some rows are copies, and most are not.
        """
        (hashes, *columns), counts = self.distinct
        fresh = ~np.isin(hashes, self.drawn, kind="sort")
        if not needs_second_bound(counts, fresh):
            return None
        share = 1 - fresh.sum() / counts.sum()  # exact, unless these rows are only a sample
        return tuple(c[fresh] for c in columns), round(share * int(self.outcomes.counts.sum()))

    @property
    def by_row(self) -> Tally:
        """The least hashes, whatever their labels."""
        return Tally.of(self.hashes.columns[0], counts=self.hashes.counts)

    def sketch(self) -> dict[str, Any]:
        """Give the sketch by which the rows can be recognised later."""
        (hashes,), counts = self.by_row
        return tallied_sketch(hashes, counts, str(hashes.sum()), _HASHES)


def summarise(
    blocks: Blocks,
    model: Any,
    risks: Mapping[str, Risk],
    suspect: Any,
    *each: Sequence[Any],
    trained_on: NDArray | None = None,
) -> Summary:
    """Run a model over all the blocks, and look for signs that `suspect` has met their rows."""
    summariser = _Summariser(model, risks, suspect, len(blocks.parts), trained_on)
    if (summary := blocks.reduce(summariser, Summary.merged, *each)) is None:
        raise ValueError("X has no rows.")
    if suspect is None or summary.seen or len(blocks.parts) == 1:
        return summary
    # A forest, an SVM or X_train may show an overlap only when it meets the rows together.
    if (whole := blocks.whole_if_small(int(summary.outcomes.counts.sum()))) is not None:
        return replace(summary, seen=has_met(suspect, whole, row_hashes(whole), trained_on))
    (hashes,), counts = summary.by_row
    if trained_on is None or not len(alike := trained_on[trained_on <= hashes[-1]]):
        return summary
    return replace(summary, seen=shares_rows(np.repeat(hashes, np.minimum(counts, 100)), alike))


def drawn_digest(X: Any, drawn: NDArray) -> str:
    """Digest a block's drawn rows. Their hashes among the others' may differ, if one has a gap."""
    return digest(row_hashes(take(X, drawn))) if len(drawn) else ""


class _Summariser:
    """Run a model on one block, wherever that block is."""

    def __init__(
        self,
        model: Any,
        risks: Mapping[str, Risk],
        suspect: Any,
        n_blocks: int,
        trained_on: NDArray | None,
    ) -> None:
        self.model, self.risks, self.suspect = model, risks, suspect
        self.n_examples = max(_EXAMPLES // n_blocks, 10)
        self.n_blocks, self.trained_on = n_blocks, trained_on

    def __call__(
        self, X: Any, y: Any, subgroups: Any, drawn: NDArray | None = None, expected: str = ""
    ) -> Summary | None:
        """Summarise the rows but those at `drawn`, which the model has trained on."""
        if not (n := count_rows(X)):
            return None
        given, hashes = targets_of(y, X), row_hashes(X)
        if drawn is not None and drawn_digest(X, drawn) != expected:
            raise ValueError(
                "X gave other rows, or another order, when it was read again, so training rows "
                "could count towards the bound. Persist it or write it to disk first."
            )
        bound = np.ones(n, bool)
        bound[[] if drawn is None else drawn] = False
        if not bound.any():
            return None
        names, strata = (
            ((0,), np.zeros(n, int)) if subgroups is None else read_subgroups(subgroups, n)
        )
        rows = X if bound.all() else take(X, np.flatnonzero(bound))
        y, strata, predicted = given[bound], strata[bound], answers_of(self.model, rows)
        codes, kind = read_targets(self.model, y, predicted, list(self.risks.values()))
        columns = y, predicted, np.array(names)[strata]
        outcomes, exact = Outcomes(codes, kind, predicted), isinstance(kind, Classes)
        classes = kind.classes if exact else None  # as the digest's recipe has it
        measured = {} if any(risk._needs.classes for risk in self.risks.values()) else self.risks
        least = among_least(hashes, _HASHES + 1)
        labels = row_hashes(given[least] if exact else np.zeros(least.sum()))
        losses = {name: rounded_up(risk._losses(outcomes)) for name, risk in measured.items()}
        kept = (*columns, *losses.values())
        return Summary(
            Tally.of(*columns)
            if exact
            else Tally.thinned(*columns, strata=strata, size=self.n_examples),
            exact,
            {name: Tally.of(own, columns[2]) for name, own in losses.items()},
            Tally.of(hashes[least], labels),
            Tally((hashes[bound], *kept), np.ones(len(y))).firsts(_DISTINCT),
            hashes[~bound],
            (digest(X, bound, codes, classes, names, strata, text=spelled_out),),
            (digest(for_digest(predicted)),),
            has_met(self.suspect, X, hashes, self.trained_on),
            excerpt_of(rows, y, self.n_blocks),
        )
