"""Count the candidates of other tools' searches, now or earlier, so that a certificate can pay.

If G candidates are fixed before the rows are seen and each is certified at δ/G, all the bounds hold
at once, however the winner is picked. Nested and successive searches multiply.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from math import prod
from typing import Any

from numpy.typing import NDArray
from sklearn.base import BaseEstimator
from sklearn.model_selection import ParameterGrid
from sklearn.pipeline import Pipeline

from .._core._containers import indexable_rows, is_outside_memory
from .._core._fingerprint import overlaps, row_hashes, sketch
from .._core._nesting import grid_of, is_search
from ._learning import sklearn_name
from ._stack import Call


class RemembersSearches:
    """Keep, through refits and clones, which searches chose the settings, and on which rows."""

    # Each has a "count" of candidates, None if it has none, and sketches of its "rows".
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
    def around(
        cls, holder: Any, estimators: Sequence[Any], X: Any, calls: Sequence[Call]
    ) -> "Searches":
        """Find the searches that are fitting `holder`, and those that chose any of its settings."""
        searching = [call for call in calls if is_search(call.caller)]
        piped = [call.X for call in calls if isinstance(call.caller, Pipeline)]
        own = _remembered(holder) if all(holder is not e for e in estimators) else []
        records = [[*own, *_remembered(*_with_wrapped(estimator))] for estimator in estimators]
        hashes = list(_hashes([X, *piped])) if any(records) else []

        def is_on_these_rows(record: Mapping[str, Any]) -> bool:
            seen = (overlaps(known, rows) for known in record["rows"] for rows in hashes)
            return is_outside_memory(X) or any(seen)  # too large to look, and paying is always safe

        # Each candidate has its own share of δ, so needs only its own searches paid for.
        counts = [_product(r["count"] for r in own if is_on_these_rows(r)) for own in records]
        return cls(
            _product(_count(call.caller) for call in searching),
            None if None in counts else max(filter(None, counts)),
            (*(call.X for call in searching), *piped),
        )

    @property
    def count(self) -> int | None:
        """The number of ways in which the rows could have chosen the settings."""
        return _product([self.now, self.earlier])

    def remember(self, holder: Any, winner: Any, n_candidates: int, rows: dict[str, Any]) -> None:
        """Have later fits on these `rows` pay too: for these searches, and for our own."""
        if self.now == n_candidates == 1 and not _remembered(holder):
            return
        sketches = [rows, *map(sketch, _hashes(self.inputs))]

        def record(count: int | None) -> list[dict[str, Any]]:
            return [] if count == 1 else [{"count": count, "rows": sketches}]

        outer = [] if holder is winner else _remembered(holder)
        count = _product([self.now, n_candidates])
        winner._searches = [*winner._searches, *outer, *record(count)]
        if holder is not winner and isinstance(holder, RemembersSearches) and self.now != 1:
            holder._searches = [*outer, *record(self.now)]


def _count(search: Any) -> int | None:
    """Count the candidates, unless the search may invent some from the rows, as a subclass may."""
    name, settings = sklearn_name(type(search)), vars(search)
    grids = grid_of(search)
    if name in ("GridSearchCV", "RandomizedSearchCV"):
        count = settings.get("n_iter") or len(ParameterGrid(grids))
    elif name in ("HalvingGridSearchCV", "HalvingRandomSearchCV"):
        rounds = 1 if search.resource == "n_samples" else len(search.n_candidates_)
        count = search.n_candidates_[0] * rounds
    else:  # a study that is handed in may hold earlier trials
        single = settings.get("n_iter", settings.get("n_trials")) == 1 and not settings.get("study")
        return 1 if single else None
    # The winner would state its own δ, while the others' add to the chance of a false bound.
    return None if count > 1 and _varies_delta(search.estimator, grids) else count


def _varies_delta(base: Any, grids: Any) -> bool:
    """Say whether a grid sets δ, by name or by swapping in estimators that differ in it."""
    grids, deltas = [grids] if isinstance(grids, Mapping) else grids, set[float]()
    for grid in grids:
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


def _hashes(inputs: Iterable[Any]) -> Iterator[NDArray]:
    for X in (X for X in inputs if not is_outside_memory(X)):
        # A pipeline's first step may take what is no table of rows, such as a dict of columns.
        with suppress(TypeError, ValueError, IndexError):
            yield row_hashes(indexable_rows(X))
