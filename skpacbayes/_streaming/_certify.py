"""Certify a fixed model from the summary of its answers."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from numpy.typing import NDArray

from .._certificate import Certificate, amended, withdraw_if_breached
from .._certifiers._held_out import HeldOutCertifier
from .._core._arguments import Targets, make_sample
from .._core._certification import issue_certificate
from .._core._fingerprint import digest
from .._core._method import Proof
from .._core._scope import Bound, Scope
from .._core._task import Payment, Task
from .._leaks import record_of
from .._leaks._case import finding
from .._leaks._copies import COPIES, copied_rows
from .._leaks._seen_rows import SEEN, seen_rows
from .._wrapping._answers import FIXED_MODEL, MOST_CLASSES, read_targets
from ..risks._base import Risk
from ._blocks import Blocks
from ._summary import Summary, check_excerpts, summarise


def certify_streamed(
    model: Any,
    X: Any,
    y: Any,
    subgroups: Any,
    risks: Mapping[str, Risk],
    delta: float,
    trained_on: NDArray | None,
) -> Certificate:
    """Do what `certify` does, a block at a time."""
    summary = summarise(Blocks(X, y, subgroups), model, risks, model, trained_on=trained_on)
    return certify_summary(model, summary, risks, delta, by_subgroup=subgroups is not None)


def certify_summary(
    model: Any,
    summary: Summary,
    risks: Mapping[str, Risk],
    delta: float,
    *,
    by_subgroup: bool,
    count: int = 1,
) -> Certificate:
    """Bound the risks, with each row of the tally in the place of those that it counts.

    The model is one of `count` among which these rows have chosen.
    """
    (y, predicted, subgroups), counts = summary.outcomes
    targets = (
        read_targets(model, y, predicted, list(risks.values())) if summary.exact else Targets(y)
    )
    sample = make_sample(counts, targets, subgroups=subgroups if by_subgroup else None)
    sample = replace(sample, digest=digest(summary.data))
    task = replace(
        Task.on(sample.rows, sample.classes, risks, delta),
        counts=counts,
        payment=Payment().times(count),
    )
    certifier = HeldOutCertifier(predicted)
    if sample.classes is None:
        certifier = _Measured(summary, task.with_answers(predicted), sample.subgroup_names)
    certifier.bounds_classes = sample.classes is not None and len(sample.classes) <= MOST_CLASSES
    proof = Proof(certifier, FIXED_MODEL)
    certificate = issue_certificate(model, [summary.answers], proof, sample, task)
    checks = [record_of(copied_rows, finding(summary.has_copies, COPIES))]
    if summary.seen is not None:
        checks.append(record_of(seen_rows, finding(summary.seen, SEEN)))
    checks += check_excerpts(model, summary.excerpts, with_classes=summary.exact)
    return withdraw_if_breached(amended(certificate, n_bound_rows=int(counts.sum())), checks)


class _Measured(HeldOutCertifier):
    """Where the task has only examples of the rows, bound the losses of them all."""

    def __init__(self, summary: Summary, task: Task, subgroup_names: tuple[Any, ...]) -> None:
        super().__init__(task.outcomes.predicted)
        self.tallies = {}
        for (name, k), (scope,) in task.claims():
            (losses, subgroups), counts = summary.losses[name]
            own = slice(None) if k is None else subgroups == subgroup_names[k]
            self.tallies[scope.name] = losses[own], counts[own]

    def bound(self, scope: Scope) -> Bound:
        """Bound the mean loss of all the rows in this scope."""
        losses, counts = self.tallies[scope.name]
        return super().bound(replace(scope, losses=losses, counts=counts, n=int(counts.sum())))
