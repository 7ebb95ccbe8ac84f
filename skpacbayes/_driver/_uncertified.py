"""Train on all the rows, for a model that needs no certificate of its own."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import clone

from .._core._method import Fitted
from .._core._nesting import last_step
from .._core._sample import Sample
from .._core._task import Task
from .._wrapping._thresholding import Thresholding
from ._candidate import Candidate
from ._split import Data, split_in_memory
from ._steps import Inputs


def train_on_all_rows(
    candidate: Candidate, sample: Sample, certified: Fitted | None = None
) -> tuple[Any, Sequence[Warning]]:
    """Train a clone of a candidate, from its `certified` model if there is one."""
    inputs = Inputs(replace(sample, prior_mask=np.ones(len(sample.rows), bool)))
    candidate = replace(candidate, model=clone(candidate.model))
    sample = inputs.sample_for(candidate, prior_only=True)
    task = Task.of(candidate.estimator, sample)
    fitted = candidate.searchable.refit(sample, task, certified)
    if fitted is None:
        fitted = candidate.method.train(sample, task)
    return inputs.fitted_model(candidate, fitted, sample), fitted.warnings()


def fit_without_holding_out(
    model: Any, X: Any, y: Any, **params: Any
) -> tuple[Any, Sequence[Warning]]:
    """Fit any model. One of ours gets all the rows, unless a search is a pipeline's last step."""
    if _holds_rows_out(model):
        estimator, candidates = last_step(model), [Candidate(model)]
        estimator._check_parameters()
        data = Data(X, y, fit_params=params).addressed(candidates)
        return train_on_all_rows(
            candidates[0], split_in_memory(data, candidates, estimator.random_state)
        )
    model.fit(X, y, **params)
    if not _holds_rows_out(winner := vars(model).get("best_estimator_")):
        return model, ()
    if "certificate_" not in vars(last_step(winner)):  # a selector has refitted it already
        return model, ()
    model.best_estimator_, notes = fit_without_holding_out(clone(winner), X, y, **params)
    return model, notes


def _holds_rows_out(model: Any) -> bool:
    """Recognise a certified estimator. A threshold needs its bound rows to be chosen on."""
    estimator = last_step(model)
    return hasattr(type(estimator), "_method") and not isinstance(estimator._method(), Thresholding)
