"""What a candidate learns from the prior rows before its method trains: mainly its steps.

A pipeline's leading steps become one fixed map from a row to features. They may work in place
(``copy=False``), so each call gets its own copy of X. Otherwise the next candidate would be
certified on rows that were transformed twice.
"""

from collections.abc import Hashable
from copy import copy, deepcopy
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline

from .._callers._scaler import second_scaler
from .._core._aims import class_weights
from .._core._containers import indexable_rows, unseen_categories
from .._core._fingerprint import row_hashes, sketch
from .._core._method import Fitted
from .._core._nesting import Steps, is_sampler, leading_steps, working_steps
from .._core._parameters import set_attributes
from .._core._probe import MIXING_FIX, gives_other_rows, mixes_rows
from .._core._sample import FitParams, Sample
from .._selection._pairwise import takes_kernel, unwrapped, without_bound_columns
from ..risks._names import named_risks
from ._candidate import Candidate


@dataclass(frozen=True, eq=False)
class FittedSteps:
    """Steps that have seen the prior rows alone, and what they made of those rows as they did."""

    steps: Steps
    scaler: Any = None  # comes first, and undoes an enclosing pipeline's
    # What the prior trains on, where `transform` would not give it: a step such as TargetEncoder
    # cross-fits in ``fit_transform``, and a sampler changes the labels too.
    X: Any = None
    y: NDArray | None = None

    def apply(self, sample: Sample) -> Sample:
        """Transform a sample's rows. Bound rows are never resampled."""
        steps = self.steps if self.scaler is None else [("", self.scaler)]
        if not steps:
            return sample
        # The parameters that are left are the last step's.
        names = tuple(f"{name}__" for name, _ in steps)
        params = sample.rows.params.named(lambda key: None if key.startswith(names) else key)
        sample = replace(sample, rows=replace(sample.rows, params=params))
        sample = sample.with_features(transform(steps, sample.rows.X))
        if self.y is not None:
            return sample.with_resampled_prior(self.X, self.y)
        return sample if self.X is None else sample.with_crossed_prior(self.X)

    def before(self, model: Any) -> Any:
        """Give a pipeline like `model`, with these steps before its last one."""
        if not leading_steps(model):
            return model
        steps = self.steps
        joined = copy(model)
        if type(model) is Pipeline:  # scikit-learn's own does not skip samplers
            steps = [(name, "passthrough" if is_sampler(s) else s) for name, s in steps]
        joined.steps = [*steps, model.steps[-1]]
        return joined


def fit_steps(candidate: Candidate, sample: Sample) -> FittedSteps:
    """Fit what stands before a candidate's estimator, on the prior rows alone."""
    if candidate.scaler is None and not leading_steps(candidate.model):
        return FittedSteps([])
    if not sample.n_prior:
        raise ValueError("The pipeline's leading steps have no prior rows to be fitted on.")
    if candidate.scaler is not None:
        return FittedSteps([], second_scaler(candidate.scaler, sample.prior.X))
    return fit_leading_steps(candidate.model, sample)


def fit_leading_steps(model: Pipeline, sample: Sample) -> FittedSteps:
    """Fit a pipeline's steps in place, as it would itself, but on the prior rows."""
    prior = sample.prior
    X = prior.X
    y = sample.kind.decode(prior.y)
    resampled = False
    fitted: Steps = []
    for position, (name, step) in enumerate(leading_steps(model)):
        step = unwrapped(step)
        params = _params_of(name, prior.params)
        _refuse_hidden_sampler(name, step)
        if is_sampler(step):
            if any(takes_kernel(other) for other in (model, model[-1])):
                raise ValueError("A sampler cannot resample a precomputed kernel; use a callable.")
            if not len(sample.classes):
                raise ValueError(f"The sampler {name!r} needs classes, and these targets are none.")
            X, y = step.fit_resample(deepcopy(X), y, **params)
            resampled = True
        elif not isinstance(step, str | None):
            # A kernel between all the rows, of which only the prior rows' lines are here.
            has_bound_columns = len(y) != len(sample.rows) and takes_kernel(step)
            if has_bound_columns and np.shape(X)[1:] == (len(sample.rows),):
                follower = working_steps(model.steps[position + 1 :])[0]
                step = without_bound_columns(step, prior.index, follower)
            step, X = _fit_transform(step, deepcopy(X), y, params, model.memory)
        fitted.append((name, step))
    run = partial(transform, fitted)
    X = indexable_rows(X)
    if mixes_rows(run, prior.X):
        raise ValueError(
            "The pipeline's steps transform a row differently alone and in a batch, so predict "
            f"would not be the classifier that was certified. {MIXING_FIX}"
        )
    if resampled:
        return FittedSteps(fitted, X=X, y=sample.kind.encode(y))
    crossed = not takes_kernel(model[-1]) and gives_other_rows(run, prior.X, X)
    return FittedSteps(fitted, X=X if crossed else None)


def _refuse_hidden_sampler(name: str, step: Any) -> None:
    """Refuse a step that both resamples and transforms: new rows would pass or skip it whole."""
    parts = _inside(step)
    transforms = any(hasattr(part, "transform") for part in parts)
    if transforms and any(map(is_sampler, parts)):
        raise ValueError(
            f"The step {name!r} both resamples rows and transforms them, as a nested pipeline with "
            "a sampler does. List the sampler and the transformers in the outer pipeline."
        )


def _inside(step: Any) -> list[Any]:
    if isinstance(step, FrozenEstimator) and is_sampler(step):
        return _inside(step.estimator)
    if isinstance(step, Pipeline):
        return [part for _, inner in step.steps for part in _inside(inner)]
    return [step]


def _params_of(name: str, params: FitParams) -> dict[str, Any]:
    prefix = f"{name}__"
    own = params.named(lambda key: key.removeprefix(prefix) if key.startswith(prefix) else None)
    return {**own.shared, **own.per_row}


def _fit_transform(step: Any, X: Any, y: Any, params: dict, memory: Any) -> tuple[Any, Any]:
    if memory is None or params:
        if hasattr(step, "fit_transform"):
            return step, step.fit_transform(X, y, **params)
        return step, step.fit(X, y, **params).transform(X)
    cached = Pipeline([("step", step), ("end", "passthrough")], memory=memory)
    X = cached.fit_transform(X, y)
    return cached[0], X


def transform(steps: Steps, X: Any) -> Any:
    """Run fitted steps over rows that they may not have seen."""
    working = working_steps(steps)
    X = deepcopy(X) if working else X
    with unseen_categories():
        for step in working:
            X = step.transform(X)
    return indexable_rows(X)


# Make the sample that a candidate's method trains on, learning each thing only once.


@dataclass(eq=False)
class Inputs:
    """All that is learnt from the prior rows before a method trains, by the candidates' keys."""

    sample: Sample
    steps: dict[Hashable, FittedSteps] = field(default_factory=dict)
    prepared: dict[Hashable, Any] = field(default_factory=dict)
    features: dict[Hashable, dict[str, Any]] = field(default_factory=dict)  # as `_read` noted them

    def sample_for(self, candidate: Candidate, *, prior_only: bool = False) -> Sample:
        """Pass the rows through the steps and the estimator's validation, and weigh them."""
        estimator = candidate.estimator
        method = candidate.method
        if candidate.steps_key not in self.steps:
            self.steps[candidate.steps_key] = fit_steps(candidate, self.sample)
        # Where only the prior rows are asked for, not even a failure may rest on a bound row.
        steps = self.steps[candidate.steps_key]
        sample = steps.apply(self.sample.prior_only() if prior_only else self.sample)
        sample = sample.with_features(estimator._read(sample.rows.X, reset=True))
        noted = {name: value for name, value in vars(estimator).items() if name.endswith("_")}
        self.features[candidate.input_key] = noted
        if method.takes_costs:
            sample = _weighted_by_cost(sample, estimator.risk)
        if candidate.input_key not in self.prepared:
            self.prepared[candidate.input_key] = candidate.searchable.prepare(sample.prior_only())
        if (prepared := self.prepared[candidate.input_key]) is not None:
            sample = replace(sample, prepared=prepared)
        return sample.prior_only() if prior_only else sample

    def fitted_model(self, candidate: Candidate, fitted: Fitted, sample: Sample) -> Any:
        """Give a candidate's estimator a model's attributes, and put its fitted steps in front."""
        estimator = candidate.estimator
        steps = self.steps[candidate.steps_key]
        set_attributes(estimator, self.features[candidate.input_key])
        scaler = {} if steps.scaler is None else {"_scaler_": steps.scaler}
        split = {"prior_mask_": self.sample.prior_mask_of_input, "_rows_": self.sample.sketch}
        if leading_steps(candidate.model):  # so that it knows its rows without the steps too
            split["_feature_rows_"] = sketch(row_hashes(sample.rows.X))
        set_attributes(
            estimator, {**fitted.attributes(), **sample.kind.attributes, **scaler, **split}
        )
        return steps.before(candidate.model)


def _weighted_by_cost(sample: Sample, risk: Any) -> Sample:
    first = next(iter(named_risks(risk).values()))
    rows = sample.rows
    if (weights := class_weights(first, sample.classes)) is None:
        return sample
    return replace(sample, rows=replace(rows, weight=rows.weight * weights[rows.y]))
