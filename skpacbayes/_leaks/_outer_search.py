"""A search by another tool that has no fixed list of candidates to pay for."""

from ._case import Case, Finding, finding


def unpaid_search(case: Case) -> Finding | None:
    """Report a search, now or earlier on these rows, whose candidates could not be counted."""
    if (count := case.callers.searches.count) == 1:
        return None
    return finding(
        count is None,
        "a search chose these settings on the same rows, and has no fixed list of candidates that "
        "the bound could pay for",
    )
