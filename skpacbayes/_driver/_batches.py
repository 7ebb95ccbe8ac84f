"""Train and bound a search's candidates, in batches that share their work.

A batch may run in another thread, process or machine. It gives back a `Trial` for each candidate.
"""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import chain
from math import inf, isnan, nan
from time import perf_counter
from typing import Any, NamedTuple

from .._core._method import Method, PathPolicy, TrainedCandidate, as_searchable
from .._core._task import Payment, Task
from ._candidate import Candidate, grouped
from ._parallel import SampleHandle

# From best to worst: certified; only estimated, on the prior rows; not even estimated; raised.
_STATUSES = ("ok", "screened", "pruned", "failed")


@dataclass(frozen=True)
class Trial:
    """How one candidate ended."""

    status: str
    prior_risk: float = nan  # the estimate from inside the prior rows
    risk_bound: float = nan
    gibbs_bound: float | None = nan
    score: float | None = None  # see `TrainedCandidate.score`
    error: Exception | None = None
    seconds: float = 0.0  # an even part of its batches' time

    @classmethod
    def failed(cls, error: Exception) -> "Trial":
        """Record a candidate that raised."""
        return cls("failed", error=error)

    @classmethod
    def of(cls, result: TrainedCandidate | Exception) -> "Trial":
        """Record what training gave, without the model."""
        if isinstance(result, Exception):
            return cls.failed(result)
        return cls("ok", nan, result.bounds.risk_bound, result.bounds.gibbs_bound, result.score)

    def merit(self, criterion: str) -> tuple[float, ...]:
        """Give the key that sorts the best first: the `criterion`, and for ties the other bound."""
        place = _STATUSES.index(self.status)
        if self.status != "ok":
            return place, inf if isnan(self.prior_risk) else round(self.prior_risk, 12)
        gibbs = self.risk_bound if self.gibbs_bound is None else self.gibbs_bound
        bounds = (
            (gibbs, self.risk_bound) if criterion == "gibbs_bound" else (self.risk_bound, gibbs)
        )
        return place, bounds[0] if self.score is None else self.score, *bounds


class Report(NamedTuple):
    """What a batch gives back for one of its candidates."""

    trial: Trial
    trained: TrainedCandidate | None = None  # only the batch's best keeps its model


class Goal(NamedTuple):
    """What all the candidates of a search certify."""

    risk: Any
    delta: float


class Entry(NamedTuple):
    """What the search has settled for one candidate, from the prior rows alone."""

    payment: Payment
    expected_risk: float  # NaN where the strategy asked for no estimates


def batched(candidates: Sequence[Candidate], size: int | None) -> list[list[Candidate]]:
    """Gather the candidates that share work, in batches of at most `size` if that is given.

    A prior that a batch learns depends, through warm starts, on the rest of that batch. It is paid
    for once, so the candidates that share it stay together and count as one.
    """
    paths = grouped(candidates, lambda c: c.batch_key)
    if size is None:
        return paths
    batches = []
    for path in paths:
        method, settings = path[0].searchable, path[0].estimator.get_params(deep=False)
        learns = (method.path_parameters - method.free_parameters) & settings.keys()
        units = grouped(path, lambda c: c.prior_key) if learns else [[c] for c in path]
        batches += [list(chain(*units[i : i + size])) for i in range(0, len(units), size)]
    return batches


def estimate_batch(
    methods: Sequence[Method], handle: SampleHandle, goal: Goal, most_rows: int | None
) -> list[Report]:
    """Estimate risks from a sample that holds the prior rows and nothing else."""
    start = perf_counter()
    try:
        prior = handle.get()
        first, task = as_searchable(methods[0]), Task.of(goal, prior)
        if most_rows is None:
            risks = first.estimate(methods, prior, task)
        else:
            risks = first.estimate_from(most_rows, methods, prior, task)
    except Exception as error:
        risks = [error] * len(methods)
    seconds = (perf_counter() - start) / len(methods)
    return [Report(replace(_estimated(risk), seconds=seconds)) for risk in risks]


def _estimated(risk: float | Exception) -> Trial:
    if isinstance(risk, Exception):
        return Trial.failed(risk)
    # A precision has no estimate if the model never gives that answer.
    return Trial("pruned") if risk == inf else Trial("screened", 1.0 if isnan(risk) else risk)


def certify_batch(
    methods: Sequence[Method],
    handle: SampleHandle,
    goal: Goal,
    entries: Sequence[Entry],
    policy: PathPolicy,
    criterion: str,
) -> list[Report]:
    """Train and bound candidates that share their work."""
    start = perf_counter()
    trials: dict[int, Trial] = {}
    rest = Trial("pruned")  # of the candidates that the path does not reach
    best: tuple[tuple, int, TrainedCandidate] | None = None
    try:
        sample = handle.get()
        tasks = [replace(Task.of(goal, sample, paid), expected_risk=risk) for paid, risk in entries]
        with closing(as_searchable(methods[0]).train_path(methods, sample, tasks, policy)) as path:
            for i, result in path:
                trials[i] = Trial.of(result)
                if isinstance(result, TrainedCandidate):
                    entry = trials[i].merit(criterion), i, result
                    best = entry if best is None else min(best, entry)
    except Exception as error:  # a greater C may fail, which does not spoil the smaller ones
        rest = Trial.failed(error)
    seconds = (perf_counter() - start) / len(methods)
    kept = {} if best is None else {best[1]: best[2]}
    return [
        Report(replace(trials.get(i, rest), seconds=seconds), kept.get(i))
        for i in range(len(methods))
    ]
