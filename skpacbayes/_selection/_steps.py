"""Fit and run a pipeline's leading steps, so that they are one fixed map from a row to features.

Steps may work in place (``copy=False``), so each call gets its own copy of X. Otherwise the next
candidate would be certified on rows that were transformed twice.
"""

from copy import deepcopy
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone
from sklearn.pipeline import Pipeline

from .._core._containers import indexable_rows, unseen_categories
from .._core._probe import MIXING_FIX, mixes_rows
from .._core._sample import Sample
from ._pairwise import takes_kernel, unwrapped, without_bound_columns

Steps = list[tuple[str, Any]]


@dataclass(frozen=True, eq=False)
class FittedSteps:
    """Steps that have seen the prior rows alone, and what their samplers made of those rows."""

    steps: Steps
    resampled: tuple[Any, NDArray] | None

    def apply(self, sample: Sample) -> Sample:
        """Transform a sample's rows. Bound rows are never resampled."""
        sample = sample.with_features(transform(self.steps, sample.rows.X))
        return sample if self.resampled is None else sample.with_resampled_prior(*self.resampled)

    def before(self, pipeline: Pipeline, final: Any) -> Pipeline:
        """Join the steps and a fitted estimator into a pipeline like the given one."""
        steps = self.steps
        if not hasattr(type(pipeline), "fit_resample"):  # only imbalanced-learn's skips samplers
            steps = [(name, "passthrough" if _is_sampler(s) else s) for name, s in steps]
        joined = clone(pipeline)
        joined.steps = [*steps, (pipeline.steps[-1][0], final)]
        return joined


def leading_steps(model: Any) -> Steps:
    """Give the steps before the certified estimator, if there are any that do something."""
    steps = list(model.steps[:-1]) if isinstance(model, Pipeline) else []
    return steps if any(not isinstance(step, str | None) for _, step in steps) else []


def fit_steps(model: Any, sample: Sample) -> FittedSteps:
    """Fit a pipeline's leading steps on the prior rows alone."""
    prior, steps = sample.prior, leading_steps(model)
    if not steps:
        return FittedSteps(list(model.steps[:-1]) if isinstance(model, Pipeline) else [], None)
    if not len(prior):
        raise ValueError("The pipeline's leading steps have no prior rows to be fitted on.")
    X, resampled = prior.X, False
    y = prior.y if sample.classes is None else sample.classes[prior.y]
    fitted: Steps = []
    pending: Steps = []  # to be fitted as one pipeline, on X
    for position, (name, step) in enumerate(steps):
        step = unwrapped(clone(step, safe=False))
        if _is_sampler(step) or takes_kernel(step):  # what becomes of these depends on their input
            done = _fit(pending, X, y, model.memory)
            X, fitted, pending = transform(done, X), fitted + done, []
        if _is_sampler(step):
            if any(takes_kernel(other) for other in (model, model[-1])):
                raise ValueError("A sampler cannot resample a precomputed kernel; use a callable.")
            X, y = step.fit_resample(deepcopy(X), y)
            fitted, resampled = [*fitted, (name, step)], True
            continue
        if takes_kernel(step) and np.shape(X)[1:] == (len(sample.rows),) != (len(y),):
            follower = working_steps(model.steps[position + 1 :])[0]
            step = without_bound_columns(step, prior.index, follower)
        pending.append((name, step))
    done = _fit(pending, X, y, model.memory)
    fitted += done
    if mixes_rows(partial(transform, fitted), prior.X):
        raise ValueError(
            "The pipeline's steps transform a row differently alone and in a batch, so predict "
            f"would not be the classifier that was certified. {MIXING_FIX}"
        )
    if not resampled:
        return FittedSteps(fitted, None)
    return FittedSteps(fitted, (transform(done, X), np.searchsorted(sample.classes, np.asarray(y))))


def transform(steps: Steps, X: Any) -> Any:
    """Run fitted steps over rows that they may not have seen."""
    working = working_steps(steps)
    X = deepcopy(X) if working else X
    with unseen_categories():
        for step in working:
            X = step.transform(X)
    return indexable_rows(X)


def _fit(steps: Steps, X: Any, y: Any, memory: Any) -> Steps:
    return Pipeline(steps, memory=memory).fit(deepcopy(X), y).steps if steps else []


def _is_sampler(step: Any) -> bool:
    return hasattr(step, "fit_resample")


def working_steps(steps: Steps) -> list[Any]:
    """Leave out the steps that do nothing to a row that is to be classified."""
    return [s for _, s in steps if not (isinstance(s, str | None) or _is_sampler(s))]
