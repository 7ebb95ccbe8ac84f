"""Rows that were resampled on their way to the estimator."""

from ._case import Case, Finding, finding


def resampled_rows(case: Case) -> Finding | None:
    """Look for a sampler among the earlier steps."""
    steps = [step for call in case.callers.calls for step in call.finished_steps]
    if not steps:
        return None
    return finding(
        any(hasattr(step, "fit_resample") for step in steps),
        "the rows were resampled before they reached the estimator",
    )
