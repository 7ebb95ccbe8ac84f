"""A model that was trained beforehand, on rows that the bound counts."""

from typing import Any

from .._core._sample import Sample
from .._wrapping._inspection import is_frozen
from ._case import Case, Finding, finding
from ._traces import has_seen

SEEN = "the model was trained on some of the rows that the bound counts"


def seen_rows(case: Case) -> Finding | None:
    """Look into the model given to `certify`, a frozen wrapped model, or a ``prior_model``."""
    estimator, sample = case.estimator, case.features or case.sample
    if estimator is None:
        return finding(has_seen(case.model, sample.rows.X), SEEN)
    if (given := getattr(estimator, "prior_model", None)) is not None:
        return finding(has_seen(given, sample.bound.X), SEEN)
    if {"estimator", "estimator_"} <= vars(estimator).keys() and is_frozen(estimator.estimator):
        return finding(_was_trained_on_bound_rows(estimator.estimator_, sample), SEEN)
    return None


def _was_trained_on_bound_rows(model: Any, sample: Sample) -> bool:
    # A forest shows only when it is given nearly all its rows, and the split has parted those.
    return has_seen(model, sample.bound.X) or (
        has_seen(model, sample.rows.X) and not has_seen(model, sample.prior.X)
    )
