"""A search that knows the rows to depend on each other, and has not told the estimator."""

from sklearn.model_selection import TimeSeriesSplit

from .._callers._searches import is_search
from ._case import Case, Finding, finding


def dependence_in_search(case: Case) -> Finding | None:
    """Look at the search's splitter and groups. Without routing, only the splitter gets those."""
    searches = [call for call in case.callers.calls if is_search(call.caller)]
    if not searches or case.sample.rows.groups is not None:
        return None
    return finding(
        any(
            call.params.get("groups") is not None or isinstance(call.caller.cv, TimeSeriesSplit)
            for call in searches
        ),
        "the search splits by group or in time, but the bound counts every row as independent",
    )
