"""Every check, with the assumption that it guards and the fix for a breach."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from ._callers import (
    dependence_in_search,
    earlier_fit,
    mask_follows_labels,
    mixed_rows,
    resampled_rows,
    rows_in_fit_params,
    scaler_rounding,
    unpaid_search,
)
from ._case import Case, Finding
from ._copies import appended_copies, copied_rows, interpolated_rows
from ._dependence import dependent_neighbours, numbered_rows, sliding_windows
from ._seen_rows import seen_rows


class Check(NamedTuple):
    """The words of a check."""

    code: str  # of the assumption
    subject: str  # completes "The library looked for …"
    fix: str


_OUR_PIPELINE = "Build the pipeline with `from skpacbayes.pipeline import make_pipeline`, which"
_NO_COPIES = (
    "Copies are not independent rows: if these came from stacking, joining or oversampling, "
    "undo that, or pass groups that keep each row's copies together."
)
_GROUPS = (
    "Pass groups, with one id for each series or subject; a single series has no certificate. If "
    "the rows are independent and merely sorted, shuffle them."
)

CHECKS: dict[Callable[[Case], Finding | None], Check] = {
    earlier_fit: Check(
        "no_earlier_fit",
        "steps of a pipeline that were fitted on these rows",
        f"{_OUR_PIPELINE} fits its steps on the prior rows only. Wrap any other meta-estimator in "
        "HoldoutClassifier.",
    ),
    scaler_rounding: Check(
        "no_earlier_fit",
        "digits that a pipeline's scaler has lost",
        f"{_OUR_PIPELINE} fits its steps on the prior rows only.",
    ),
    resampled_rows: Check(
        "iid_rows",
        "resampling on the way to the estimator",
        f"{_OUR_PIPELINE} resamples the prior rows only. Wrap an ensemble that draws rows, such as "
        "BaggingClassifier, in HoldoutClassifier.",
    ),
    mixed_rows: Check(
        "row_by_row",
        "steps that treat a row differently given the other rows",
        "Learn statistics in a step's fit, and wrap an ensemble in HoldoutClassifier.",
    ),
    unpaid_search: Check(
        "no_outer_search",
        "searches that have not been paid for",
        "Search with PACBayesModelSelector, GridSearchCV or RandomizedSearchCV, at one delta; or "
        "wrap the whole search in HoldoutClassifier.",
    ),
    dependence_in_search: Check(
        "iid_rows",
        "groups or an order in time that only a search was told of",
        "Pass groups to PACBayesModelSelector, or turn on scikit-learn's metadata routing so that "
        "they reach the estimator. A single time series has no certificate.",
    ),
    copied_rows: Check("iid_rows", "copies of rows", _NO_COPIES),
    appended_copies: Check("iid_rows", "copies at the end of X", _NO_COPIES),
    interpolated_rows: Check(
        "iid_rows",
        "rows that were interpolated between others",
        "Pass the original rows, and put the sampler in a pipeline from `skpacbayes.pipeline`, "
        "which resamples the prior rows only.",
    ),
    dependent_neighbours: Check("iid_rows", "rows that resemble those next to them", _GROUPS),
    sliding_windows: Check("iid_rows", "sliding windows", _GROUPS),
    numbered_rows: Check(
        "iid_rows",
        "a column that numbers the rows",
        "Drop that column: new rows will have other numbers.",
    ),
    mask_follows_labels: Check(
        "blind_mask",
        "a prior_mask that follows the labels",
        "Leave prior_mask out, for a random split.",
    ),
    seen_rows: Check(
        "unseen_rows",
        "signs that the model was trained on these rows",
        "Certify it on rows that it has never seen.",
    ),
    rows_in_fit_params: Check(
        "blind_fit_params",
        "rows of X in the fit parameters",
        "Take those rows out of X before fit.",
    ),
}


def record_of(check: Callable[[Case], Finding | None], found: Finding) -> dict[str, Any]:
    """Write a finding as a certificate stores it."""
    code, subject, fix = CHECKS[check]
    return {"code": code, "subject": subject, "cause": found.cause, "fix": found.cause and fix}


def run_checks(case: Case, checks: Iterable[Callable] = CHECKS) -> list[dict[str, Any]]:
    """Run the checks, and record those that apply."""
    return [record_of(check, found) for check in checks if (found := check(case)) is not None]
