"""Make an estimator fitted. This is the only place that sets a model's attributes."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from ..risks._argument import named_risks
from ._certification import issue_certificate
from ._records import Fitted, Proof
from ._sample import Sample
from ._task import Payment, Task


@contextmanager
def fresh_fit(estimator: Any) -> Iterator[None]:
    """Drop an earlier fit, and leave nothing of this one if it fails or is interrupted."""

    def forget() -> None:
        for name in [n for n in vars(estimator) if n.endswith("_") and not n.startswith("__")]:
            delattr(estimator, name)

    forget()
    try:
        yield
    except BaseException:
        forget()
        raise


def task_of(estimator: Any, sample: Sample, search: Payment | None = None) -> Task:
    """Set an estimator's task on the bound rows."""
    task = Task.on(sample.bound, sample.classes, named_risks(estimator.risk), estimator.delta)
    return replace(task, search=search or Payment(), n_subgroups=len(sample.subgroup_names))


def stored_payment(estimator: Any) -> Payment:
    """Read what a fitted estimator paid for its search."""
    return Payment(estimator._search_["n_priors"], estimator._search_["cost"])


def stored_resampling(estimator: Any) -> tuple[Any, Any] | None:
    """Read the rows that a sampler put in the place of a fitted estimator's prior rows."""
    stored = estimator._resampled_
    return None if stored is None else (stored["X"], stored["y"])


def readied(estimator: Any, sample: Sample, features: Any) -> Sample:
    """Swap in the validated rows, and let a cost matrix weigh them in training."""
    sample = sample.with_features(features)
    rows = sample.rows
    costs = Task.on(rows, sample.classes, named_risks(estimator.risk), 1.0).class_costs()
    if costs is None or not estimator._search_traits().takes_costs:
        return sample
    return replace(sample, rows=replace(rows, weight=rows.weight * costs[rows.y]))


def install(
    estimator: Any, fitted: Fitted, evidence: Proof | None, sample: Sample, task: Task
) -> None:
    """Give an estimator a model's attributes, and the certificate that any evidence supports."""
    attributes = {**fitted.attributes(), "prior_mask_": sample.prior_mask[: sample.n_given]}
    attributes["_rows_"] = sample.sketch
    if sample.classes is not None:
        attributes["classes_"] = sample.classes
    if evidence is not None:
        prior, arrays = sample.prior if sample.n_resampled else None, fitted.arrays(sample)
        attributes |= {
            "_resampled_": None if prior is None else {"X": prior.X, "y": prior.y},
            "_search_": {"n_priors": task.search.n_priors, "cost": task.search.cost},
            "certificate_": issue_certificate(estimator, arrays, evidence, sample, task),
        }
    for name, value in attributes.items():
        setattr(estimator, name, value)
