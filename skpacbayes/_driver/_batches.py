"""The units of work of a search. They may run in another thread, process or machine."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from itertools import chain
from math import inf, isnan
from time import perf_counter
from typing import Any, NamedTuple

from .._core._method import Method, PathPolicy
from .._core._records import Result
from .._core._task import Payment, Task
from ._broadcast import SampleHandle
from ._candidate import Candidate, grouped
from ._trials import Trial

# What a batch gives for each of its candidates. Only the best keeps its model.
Ending = tuple[Trial, Result | None]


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
        method, settings = path[0].method, path[0].estimator.get_params(deep=False)
        learns = (method.path_parameters - method.free_parameters) & settings.keys()
        units = grouped(path, lambda c: c.prior_key) if learns else [[c] for c in path]
        batches += [list(chain(*units[i : i + size])) for i in range(0, len(units), size)]
    return batches


def estimate_batch(methods: Sequence[Method], handle: SampleHandle, goal: Goal) -> list[Ending]:
    """Estimate risks from a sample that holds the prior rows and nothing else."""
    start = perf_counter()
    try:
        prior = handle.get()
        risks = methods[0].estimate(methods, prior, Task.of(goal, prior))
    except Exception as error:
        risks = [error] * len(methods)
    seconds = (perf_counter() - start) / len(methods)
    return [(replace(_estimated(risk), seconds=seconds), None) for risk in risks]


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
) -> list[Ending]:
    """Train and bound candidates that share their work."""
    start, trials, rest = perf_counter(), dict[int, Trial](), Trial("pruned")
    best: tuple[tuple, int, Result] | None = None
    try:
        sample = handle.get()
        tasks = [replace(Task.of(goal, sample, paid), expected_risk=risk) for paid, risk in entries]
        with closing(methods[0].train_path(methods, sample, tasks, policy)) as path:
            for i, result in path:
                trials[i] = Trial.of(result)
                if isinstance(result, Result):
                    entry = trials[i].merit(criterion), i, result
                    best = entry if best is None else min(best, entry)
    except Exception as error:  # a greater C may fail, which does not spoil the smaller ones
        rest = Trial.failed(error)
    seconds, kept = (perf_counter() - start) / len(methods), dict([best[1:]] if best else [])
    return [
        (replace(trials.get(i, rest), seconds=seconds), kept.get(i)) for i in range(len(methods))
    ]
