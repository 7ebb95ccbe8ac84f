"""Count the candidates of other tools' searches, now or earlier, so that a certificate can pay.

If G candidates are fixed before the rows are seen and each is certified at δ/G, all the bounds hold
at once, however the winner is picked. Nested and successive searches multiply.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator
from sklearn.model_selection import ParameterGrid

from .._core._containers import indexable_rows, is_outside_memory
from .._core._fingerprint import digest, row_hashes, sketch
from .._core._nesting import exact_type, grid_of

_ENOUGH = 10  # rows that a sketch must be able to speak of, to call a sample new


class RemembersSearches:
    """Keep, through refits and clones, which searches chose the settings, and on which rows."""

    # Each has a "count" of candidates, None if it has none, sketches of its "rows", and from
    # format 4 a digest of their "targets".
    _searches: Sequence[Mapping[str, Any]] = ()

    def __sklearn_clone__(self) -> Any:
        twin = super().__sklearn_clone__()  # type: ignore[misc]
        if self._searches:
            twin._searches = self._searches
        return twin


@dataclass(frozen=True, eq=False)
class Searches:
    """The counts of the searches on a fit's rows. None stands for one that cannot be paid for."""

    now: int | None = 1
    earlier: int | None = 1
    inputs: tuple[Any, ...] = ()  # the X of those that are under way, and of any pipelines

    @classmethod
    def under_way(cls, counts: Sequence[int | None], inputs: Sequence[Any]) -> "Searches":
        """Start from the searches that are fitting an estimator."""
        return cls(_product(counts), 1, tuple(inputs))

    def with_earlier(self, holder: Any, estimators: Sequence[Any], X: Any, y: Any) -> "Searches":
        """Add those that chose any of `holder`'s settings, unless these rows are surely new."""
        own = _remembered(holder) if all(holder is not e for e in estimators) else []
        records = [[*own, *_remembered(*_with_wrapped(estimator))] for estimator in estimators]
        if not any(records):
            return self
        hashes = list(_hashes([X, *self.inputs]))
        targets = _targets_digest(y)

        def is_on_other_rows(record: Mapping[str, Any]) -> bool:
            if is_outside_memory(X) or not hashes:  # they cannot be looked at
                return False
            # The same targets in the same order show rows whose columns have been changed.
            if targets is not None and record.get("targets") == targets:
                return False
            return all(_are_new(rows, known) for known in record["rows"] for rows in hashes)

        # Each candidate has its own share of δ, so needs only its own searches paid for.
        counts = [_product(r["count"] for r in own if not is_on_other_rows(r)) for own in records]
        return replace(self, earlier=None if None in counts else max(filter(None, counts)))

    @property
    def count(self) -> int | None:
        """The number of ways in which the rows could have chosen the settings."""
        return _product([self.now, self.earlier])

    def remember(
        self, holder: Any, winner: Any, n_candidates: int, rows: dict[str, Any], y: Any
    ) -> None:
        """Have later fits on these `rows` pay too: for these searches, and for our own."""
        if self.now == n_candidates == 1 and not _remembered(holder):
            return
        sample = {"rows": [rows, *map(sketch, _hashes(self.inputs))], "targets": _targets_digest(y)}

        def record(count: int | None) -> list[dict[str, Any]]:
            return [] if count == 1 else [{"count": count, **sample}]

        outer = [] if holder is winner else _remembered(holder)
        count = _product([self.now, n_candidates])
        winner._searches = [*winner._searches, *outer, *record(count)]
        if holder is not winner and isinstance(holder, RemembersSearches) and self.now != 1:
            holder._searches = [*outer, *record(self.now)]


def count_candidates(search: Any) -> int | None:
    """Count a listed search's candidates. Any other, even a subclass, may invent some."""
    kind = exact_type(search)
    grids = grid_of(search)
    if kind in ("sklearn.GridSearchCV", "sklearn.RandomizedSearchCV"):
        count = vars(search).get("n_iter") or len(ParameterGrid(grids))
    elif kind in ("sklearn.HalvingGridSearchCV", "sklearn.HalvingRandomSearchCV"):
        rounds = 1 if search.resource == "n_samples" else len(search.n_candidates_)
        count = search.n_candidates_[0] * rounds
    else:
        return None
    # The winner would state its own δ, while the others' add to the chance of a false bound.
    return None if count > 1 and _varies_delta(search.estimator, grids) else count


def _varies_delta(base: Any, grids: Any) -> bool:
    """Say whether a grid sets δ, by name or by swapping in estimators that differ in it."""
    deltas: set[float] = set()
    for grid in [grids] if isinstance(grids, Mapping) else grids:
        if any(key.split("__")[-1] == "delta" for key in grid):
            return True
        deltas |= _deltas(list(grid.values())) or _deltas(base)
    return len(deltas) > 1


def _deltas(value: Any) -> set[float]:
    """Find the δ of each outermost certified estimator in a model, or in a list of values."""
    if isinstance(value, RemembersSearches) and hasattr(value, "delta"):
        return {value.delta}
    if isinstance(value, BaseEstimator):
        value = list(value.get_params(deep=False).values())
    return set().union(*map(_deltas, value)) if isinstance(value, list | tuple) else set()


def _product(counts: Iterable[int | None]) -> int | None:
    listed = list(counts)
    return None if None in listed else prod(filter(None, listed))


def _with_wrapped(estimator: Any) -> list[Any]:
    return [
        estimator,
        *(estimator.get_params().values() if hasattr(estimator, "estimator") else ()),
    ]


def _remembered(*models: Any) -> list[Mapping[str, Any]]:
    return [record for m in models if isinstance(m, RemembersSearches) for record in m._searches]


def _are_new(hashes: NDArray, known: Mapping[str, Any]) -> bool:
    """Say whether rows are known to be none of a sketched sample's.

    A row that it has too may be a chance repeat, but nobody can tell. A sketch keeps only the least
    hashes, so it speaks only of the rows whose hashes are as small.
    """
    kept = known["hashes"]
    comparable = hashes if known["complete"] else hashes[hashes <= kept[-1]]
    has_enough = known["complete"] or len(comparable) >= _ENOUGH
    return has_enough and not np.isin(comparable, kept, kind="sort").any()


def _targets_digest(y: Any) -> str | None:
    # The hashes' high and low halves, since a digest goes by floats.
    return next((digest(*divmod(hashes, np.uint64(2**32))) for hashes in _hashes([y])), None)


def _hashes(inputs: Iterable[Any]) -> Iterator[NDArray]:
    for X in (X for X in inputs if X is not None and not is_outside_memory(X)):
        # A pipeline's first step may take what is no table of rows, such as a dict of columns.
        with suppress(TypeError, ValueError, IndexError):
            yield row_hashes(indexable_rows(X))
