"""Make the sample that a candidate's method trains on, learning each thing only once."""

from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from typing import Any

from .._core._attributes import set_attributes
from .._core._recognition import row_hashes, sketch
from .._core._records import Fitted
from .._core._sample import Sample
from ..risks._argument import named_risks
from ._candidate import Candidate, leading_steps
from ._steps import FittedSteps, fit_steps


@dataclass(eq=False)
class Inputs:
    """All that is learnt from the prior rows before a method trains, by the candidates' keys."""

    sample: Sample
    steps: dict[Hashable, FittedSteps] = field(default_factory=dict)
    prepared: dict[Hashable, Any] = field(default_factory=dict)
    features: dict[Hashable, dict[str, Any]] = field(default_factory=dict)  # as `_read` noted them

    def sample_for(self, candidate: Candidate, *, prior_only: bool = False) -> Sample:
        """Pass the rows through the steps and the estimator's validation, and weigh them."""
        estimator, method = candidate.estimator, candidate.method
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
            self.prepared[candidate.input_key] = method.prepare(sample.prior_only())
        if (prepared := self.prepared[candidate.input_key]) is not None:
            sample = replace(sample, prepared=prepared)
        return sample.prior_only() if prior_only else sample

    def fitted_model(self, candidate: Candidate, fitted: Fitted, sample: Sample) -> Any:
        """Give a candidate's estimator a model's attributes, and put its fitted steps in front."""
        estimator, steps = candidate.estimator, self.steps[candidate.steps_key]
        set_attributes(estimator, self.features[candidate.input_key])
        classes = {} if sample.classes is None else {"classes_": sample.classes}
        scaler = {} if steps.scaler is None else {"_scaler_": steps.scaler}
        split = {"prior_mask_": self.sample.prior_mask_of_input, "_rows_": self.sample.sketch}
        if leading_steps(candidate.model):  # so that it knows its rows without the steps too
            split["_feature_rows_"] = sketch(row_hashes(sample.rows.X))
        set_attributes(estimator, {**fitted.attributes(), **classes, **scaler, **split})
        return steps.before(candidate.model)


def _weighted_by_cost(sample: Sample, risk: Any) -> Sample:
    first, rows = next(iter(named_risks(risk).values())), sample.rows
    if sample.classes is None or (weights := first._class_weights(sample.classes)) is None:
        return sample
    return replace(sample, rows=replace(rows, weight=rows.weight * weights[rows.y]))
