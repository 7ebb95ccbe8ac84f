"""Recover the rows on which a model was certified."""

from typing import Any

from .._verification import Audit, audit


def audited(model: Any, X: Any, y: Any, groups: Any, subgroups: Any) -> Audit:
    """Measure a model on its training rows. Others would picture a bound that nobody proved."""
    try:
        return audit(model, X, y, groups, subgroups, strict=False)
    except ValueError as error:
        error.add_note("This plot needs a fitted model, and the X, y and groups that fit had.")
        raise
