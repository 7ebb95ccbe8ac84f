"""A model that was trained beforehand, on rows that the bound counts."""

from typing import Any

from numpy.typing import NDArray

from .._core._recognition import shares_rows
from .._core._sample import Sample
from .._wrapping._inspection import is_frozen
from ._case import Case, Finding, finding
from ._traces import has_seen

SEEN = "the model was trained on some of the rows that test it"


def seen_rows(case: Case) -> Finding | None:
    """Look into the model given to `certify`, a frozen wrapped model, or a ``prior_model``."""
    estimator, sample, seen = case.estimator, case.features or case.sample, None
    if estimator is None:
        seen = has_met(case.model, sample.rows.X, case.hashes, case.trained_on)
    elif (given := getattr(estimator, "prior_model", None)) is not None:
        seen = has_seen(given, sample.bound.X)
    elif {"estimator", "estimator_"} <= vars(estimator).keys() and is_frozen(estimator.estimator):
        seen = _was_trained_on_bound_rows(estimator.estimator_, sample)
    return None if seen is None else finding(seen, SEEN)


def has_met(model: Any, X: Any, hashes: NDArray, trained_on: NDArray | None) -> bool | None:
    """Ask the model's traces, and the hashes of ``X_train`` if there are any."""
    seen = has_seen(model, X)
    return seen if trained_on is None else seen or shares_rows(hashes, trained_on)


def _was_trained_on_bound_rows(model: Any, sample: Sample) -> bool | None:
    # A forest may show only when it is given nearly all its rows, and the split has parted those.
    return has_seen(model, sample.bound.X) or (
        has_seen(model, sample.rows.X) and not has_seen(model, sample.prior.X)
    )
