"""Every check, with the assumption that it guards and the fix for a breach."""

from collections.abc import Callable, Iterable
from typing import Any

from ._callers import CALLER_CHECKS
from ._case import Case, Check, Finding
from ._copies import copied_rows, interpolated_rows
from ._dependence import dependent_neighbours, numbered_rows, sliding_windows
from ._labels import drifting_labels, ids_in_blocks
from ._seen_rows import seen_rows

_NO_COPIES = (
    "Copies are not independent rows: if these came from stacking, joining or oversampling, "
    "undo that, or pass groups that keep each row's copies together."
)
_IN_TIME = (
    "train on the earlier rows, certify the later ones with certify(..., time=), and watch the "
    "model with a RiskMonitor."
)
_GROUPS = (
    "Pass groups, with one id for each series or subject. If the rows are independent and merely "
    f"sorted, shuffle them. If they are a single series, {_IN_TIME}"
)

CHECKS: dict[Callable[[Case], Finding | None], Check] = {
    **CALLER_CHECKS,
    copied_rows: Check("iid_rows", "copies of rows", _NO_COPIES),
    interpolated_rows: Check(
        "iid_rows",
        "rows that were interpolated between others",
        "Pass the original rows, and put the sampler in a pipeline from `skpacbayes.pipeline`, "
        "which resamples the prior rows only.",
    ),
    drifting_labels: Check(
        "iid_rows",
        "targets that change with the date",
        "If the table is a snapshot, and new rows will come from the same dates, shuffle it. If "
        f"the model is to meet later rows, {_IN_TIME}",
    ),
    ids_in_blocks: Check(
        "iid_rows",
        "an id whose rows stand together",
        "Pass that column as groups. If it is a category that new rows will have too, and X is "
        "merely sorted by it, shuffle the rows.",
    ),
    dependent_neighbours: Check("iid_rows", "rows that resemble those next to them", _GROUPS),
    sliding_windows: Check("iid_rows", "sliding windows", _GROUPS),
    numbered_rows: Check(
        "iid_rows",
        "a column that numbers the rows",
        "Drop that column: new rows will have other numbers.",
    ),
    seen_rows: Check(
        "unseen_rows",
        "signs that the model has met these rows",
        "Certify it on rows that it has never seen.",
    ),
}


def record_of(check: Callable[[Case], Finding | None], found: Finding) -> dict[str, Any]:
    """Write a finding as a certificate stores it."""
    code, subject, fix = CHECKS[check]
    return {"code": code, "subject": subject, "cause": found.cause, "fix": found.cause and fix}


def run_checks(
    case: Case, checks: Iterable[Callable] = CHECKS, *, independent: bool = True
) -> list[dict[str, Any]]:
    """Run the checks, and record those that apply.

    A bound that does not assume `independent` rows needs none of the checks that guard that.
    """
    needed = (check for check in checks if independent or CHECKS[check].code != "iid_rows")
    findings = ((check, _run(check, case)) for check in needed)
    return [record_of(check, found) for check, found in findings if found is not None]


def _run(check: Callable[[Case], Finding | None], case: Case) -> Finding | None:
    """Look for dates and ids in an enclosing pipeline's X too."""
    found = check(case)
    if check not in (drifting_labels, ids_in_blocks) or (found and found.cause):
        return found
    return found if case.upstream is None else check(case.upstream) or found
