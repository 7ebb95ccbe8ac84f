"""Bound rows inside a fit parameter, such as ``eval_set``."""

from collections.abc import Iterator, Mapping
from typing import Any

from .._core._recognition import overlaps, row_hashes, sketch
from ._case import Case, Finding, finding


def rows_in_fit_params(case: Case) -> Finding | None:
    """Compare every table in the parameters with the bound rows, before and after any steps."""
    params = case.sample.prior.params if case.sample.rows.params else None
    if params is None or case.features is None:
        return None
    known = [sketch(row_hashes(sample.bound.X), None) for sample in (case.sample, case.features)]
    tables = map(row_hashes, _tables((params.shared, params.per_row)))
    return finding(
        any(overlaps(rows, table) for table in tables for rows in known),
        "a fit parameter, such as eval_set, holds rows that test the model",
    )


def _tables(value: Any) -> Iterator[Any]:
    """Find what may be rows in fit parameters, such as those in ``eval_set=[(X, y)]``."""
    if len(getattr(value, "shape", ())) and value.shape[0]:
        yield value
    elif isinstance(value, list) and value and isinstance(value[0], str | list | Mapping):
        yield value  # texts, or records
    elif isinstance(value, list | tuple | Mapping):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from _tables(item)
