"""Recover the rows on which a model was certified."""

from dataclasses import replace
from typing import Any, NamedTuple

from .._certificate import Certificate, warn_if_void
from .._core._method import Proof
from .._core._sample import Sample
from .._core._task import Task
from .._verification import recompute


class Audit(NamedTuple):
    """A certificate that has been recomputed, and what it was recomputed from."""

    certificate: Certificate
    estimator: Any
    sample: Sample
    task: Task
    proof: Proof


def audited(model: Any, X: Any, y: Any, groups: Any, subgroups: Any) -> Audit:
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
    task = replace(winner.task, recorded=None)
    return Audit(certificate, winner.estimator, winner.sample, task, winner.proof)
