"""The units of work of a search. They may run in another thread, process or machine."""

from collections.abc import Sequence
from contextlib import closing

from sklearn.base import clone

from .._core._contract import CertifiedEstimator
from .._core._install import install, task_of
from .._core._records import Result
from .._core._sample import Sample
from .._core._task import Payment, Task
from ..risks._argument import named_risks
from ._shipping import SampleHandle
from ._trials import Trial


def certify_batch(
    estimators: Sequence[CertifiedEstimator], handle: SampleHandle, payment: Payment, criterion: str
) -> list[tuple[Trial, CertifiedEstimator | None]]:
    """Try estimators that share their work, and give a fitted copy of the best of them."""
    trials: dict[int, Trial] = {}
    best: tuple[tuple, int, Result] | None = None
    rest, given = Trial("pruned"), handle.get()
    try:
        first, sample = _read(estimators[0], given)
        tasks = [task_of(first, sample, payment)] * len(estimators)
        with closing(first._train_path(estimators, sample, tasks)) as path:
            for i, result in path:
                trials[i] = _trial(result)
                if isinstance(result, Result):
                    entry = trials[i].merit(criterion), i, result
                    best = entry if best is None else min(best, entry)
    except Exception as error:
        rest = Trial.failed(error)
    winners: dict[int, CertifiedEstimator] = {}
    if best is not None:
        _, i, result = best
        try:
            winner = _read(estimators[i], given)[0]
            install(winner, result.fitted, result.evidence, sample, tasks[i])
            winners[i] = winner
        except Exception as error:
            return [(Trial.failed(error), None)] * len(estimators)
    return [(trials.get(i, rest), winners.get(i)) for i in range(len(estimators))]


def screen_batch(
    estimators: Sequence[CertifiedEstimator], handle: SampleHandle
) -> Sequence[float | Exception]:
    """Estimate risks from a sample that holds the prior rows and nothing else."""
    try:
        first, prior = _read(estimators[0], handle.get())
        task = Task.on(prior.rows, prior.classes, named_risks(first.risk), first.delta)
        return first._screen(estimators, prior, task)
    except Exception as error:
        return [error] * len(estimators)


def _read(estimator: CertifiedEstimator, sample: Sample) -> tuple[CertifiedEstimator, Sample]:
    """Have a copy of the estimator validate the rows, and learn their features' names."""
    reader = clone(estimator)
    return reader, sample.with_features(reader._read(sample.rows.X, reset=True))


def _trial(result: Result | Exception) -> Trial:
    if isinstance(result, Exception):
        return Trial.failed(result)
    bounds = result.bounds
    return Trial("ok", bounds.risk_bound, bounds.gibbs_bound, warnings=result.fitted.warnings())
