"""Measure the selector's ``scoring`` on some rows. It certifies nothing."""

from typing import Any

from .._core._arguments import make_sample
from .._core._containers import indexable_rows
from .._core._task import Task
from .._wrapping._answers import read_model, targets_of
from ..risks._argument import named_risks


def measured_risk(model: Any, X: Any, y: Any, scoring: Any) -> float:
    """Give the first risk of `scoring`, in the units of ``risk_bound``."""
    (name, risk), *_ = named_risks(scoring).items()
    X = indexable_rows(X)
    targets, predicted, scores = read_model(model, X, targets_of(y, X), [risk])
    sample = make_sample(X, targets)
    task = Task.on(sample.rows, sample.classes, {name: risk}, delta=1.0).knowing(predicted, scores)
    return task.first._high * task.estimate(task.first)
