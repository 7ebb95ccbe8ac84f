"""The units of work of a search. They may run in another thread, process or machine."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from sklearn.base import clone

from .._core._base import CertifiedClassifier, Trial
from ._shipping import Parcel


def certify_batch(
    estimators: Sequence[CertifiedClassifier], parcel: Parcel, n_priors: int, criterion: str
) -> list[tuple[Trial, CertifiedClassifier | None]]:
    """Try estimators that share their kernel work, and complete only the best of them."""
    estimators = [clone(estimator) for estimator in estimators]
    first, sample = estimators[0], parcel.open()
    try:
        sample = sample.with_features(first._read(sample.rows.X, reset=True))
        for other in estimators[1:]:
            vars(other).update({k: v for k, v in vars(first).items() if k.endswith("_")})
        trials = first._trials(estimators, sample, n_priors)
        best = int(np.argmin([rank_key(trial, criterion) for trial in trials]))
        if (keep := trials[best].keep) is not None:
            keep()
    except Exception as error:
        return [(Trial.failed(error), None)] * len(estimators)
    return [
        (replace(trial, keep=None), estimators[i] if i == best and trial.keep else None)
        for i, trial in enumerate(trials)
    ]


def screen_batch(
    estimators: Sequence[CertifiedClassifier], parcel: Parcel
) -> list[float | Exception]:
    """Estimate risks from a sample that holds the prior rows and nothing else."""
    first, prior_only = clone(estimators[0]), parcel.open()
    try:
        rows = prior_only.with_features(first._read(prior_only.rows.X, reset=True)).rows
        return first._screen(estimators, rows, prior_only.classes, prior_only.seed)
    except Exception as error:
        return [error] * len(estimators)


def rank_key(trial: Trial, criterion: str) -> float:
    """Order trials by the criterion, with those that have no certificate last."""
    return {"ok": trial.score(criterion), "failed": np.inf}.get(trial.status, 2.0)
