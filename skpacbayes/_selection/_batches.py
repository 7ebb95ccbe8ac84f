"""The units of work of a search. They may run in another thread, process or machine."""

from collections.abc import Sequence
from contextlib import closing
from math import isnan

from sklearn.base import clone

from .._core._attributes import install, readied, task_of
from .._core._contract import CertifiedEstimator
from .._core._records import PathPolicy, Result
from .._core._sample import Sample
from .._core._task import Payment
from ._broadcast import SampleHandle
from ._trials import Trial


def certify_batch(
    estimators: Sequence[CertifiedEstimator],
    handle: SampleHandle,
    payments: Sequence[Payment],
    policy: PathPolicy,
) -> list[tuple[Trial, CertifiedEstimator | None]]:
    """Try estimators that share their work, and give a fitted copy of the best of them."""
    trials: dict[int, Trial] = {}
    best: tuple[tuple, int, Result] | None = None
    rest, given = Trial("pruned"), handle.get()
    try:
        first, sample = read_by(estimators[0], given)
        tasks = [task_of(first, sample, payment) for payment in payments]
        with closing(first._train_path(estimators, sample, tasks, policy)) as path:
            for i, result in path:
                trials[i] = _trial(result)
                if isinstance(result, Result):
                    entry = trials[i].merit(policy.criterion), i, result
                    best = entry if best is None else min(best, entry)
    except Exception as error:
        rest = Trial.failed(error)
    winners: dict[int, CertifiedEstimator] = {}
    if best is not None:
        _, i, result = best
        try:
            winner = read_by(estimators[i], given)[0]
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
        first, prior = read_by(estimators[0], handle.get())
        risks = first._screen(estimators, prior, task_of(first, prior))
    except Exception as error:
        return [error] * len(estimators)
    # A precision has no estimate if the model never gives that answer.
    return [1.0 if isinstance(risk, float) and isnan(risk) else risk for risk in risks]


def read_by(estimator: CertifiedEstimator, sample: Sample) -> tuple[CertifiedEstimator, Sample]:
    """Have a copy of the estimator validate the rows, and learn their features' names."""
    reader = clone(estimator)
    return reader, readied(reader, sample, reader._read(sample.rows.X, reset=True))


def _trial(result: Result | Exception) -> Trial:
    if isinstance(result, Exception):
        return Trial.failed(result)
    bounds = result.bounds
    return Trial("ok", bounds.risk_bound, bounds.gibbs_bound, warnings=result.fitted.warnings())
