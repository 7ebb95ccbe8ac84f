"""Recover the rows on which a model was certified."""

from dataclasses import replace
from typing import Any

from .._certificate import Certificate, warn_if_void
from .._driver._candidate import Winner
from .._verification import recompute


def audited(model: Any, X: Any, y: Any, groups: Any, subgroups: Any) -> tuple[Certificate, Winner]:
    """Measure a model on its training rows. Others would picture a bound that nobody proved."""
    try:
        certificate, winner, _ = recompute(model, X, y, groups, subgroups)
    except ValueError as error:
        error.add_note("This plot needs a fitted model, and the X, y and groups that fit had.")
        raise
    if hasattr(winner.estimator, "_drawn_"):
        raise ValueError(
            "This model was certified on rows that are not in memory, so there are no margins or "
            "terms to show."
        )
    warn_if_void(certificate)
    return certificate, replace(winner, task=replace(winner.task, recorded=None))
