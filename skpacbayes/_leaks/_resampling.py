"""Rows that were resampled on their way to the estimator."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.pipeline import Pipeline

from .._callers._searches import is_search
from .._core._containers import is_outside_memory
from .._core._recognition import row_hashes
from ._case import Case, Finding, finding
from ._numbers import numbers_of


def resampled_rows(case: Case) -> Finding | None:
    """Look for a sampler among the earlier steps, and for a caller that hands rows on twice."""
    calls = case.callers.calls
    steps = [step for call in calls for step in call.finished_steps]
    # A pipeline's steps may make rows equal, and a search only cuts folds.
    links = [
        (call.X, passed)
        for call, passed in zip(calls, [case.sample.rows.X, *(c.X for c in calls)], strict=False)
        if not (isinstance(call.caller, Pipeline) or is_search(call.caller))
        and all(hasattr(X, "shape") and not is_outside_memory(X) for X in (call.X, passed))
    ]
    if not (steps or links):
        return None
    return finding(
        any(hasattr(step, "fit_resample") for step in steps) or any(_drew(*own) for own in links),
        "the rows were resampled before they reached the estimator",
    )


def _drew(got: Any, passed: Any) -> bool:
    """Say whether a caller has passed some rows on more often than it got them."""
    if got is passed or len(np.unique(hashes := row_hashes(passed))) == len(hashes):
        return False
    if (more := _more_often(row_hashes(got), hashes)) is not None:
        return more
    # It may have picked columns too. Then trace the most varied one back.
    before, after = numbers_of(got), numbers_of(passed)
    if before is None or after is None:
        return False
    column = max(after.table.T, key=lambda values: len(np.unique(values)))
    found = {_more_often(row_hashes(source), row_hashes(column)) for source in before.table.T}
    return len(np.unique(column)) >= 20 and found - {None} == {True}


def _more_often(got: NDArray, passed: NDArray) -> bool | None:
    """Compare the counts of hashes, or give None if `passed` are not all among `got`."""
    (known, had), (kinds, counts) = (np.unique(own, return_counts=True) for own in (got, passed))
    if not np.isin(kinds, known, kind="sort").all():
        return None
    return bool((counts > had[np.searchsorted(known, kinds)]).any())
