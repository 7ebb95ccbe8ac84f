"""Certify a fixed model from the summary of its answers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._certificate import Certificate, withdraw_if_breached
from .._certifiers._held_out import bound_outcomes
from .._core._arguments import Targets, read_subgroups
from .._core._certification import describe, issue_certificate
from .._core._fingerprint import digest
from .._core._sample import codes_of
from .._core._task import NO_SEARCH, Task
from .._leaks import record_of
from .._leaks._case import finding
from .._leaks._seen_rows import SEEN, seen_rows
from .._wrapping._answers import FIXED_MODEL, MOST_CLASSES, read_targets
from ..risks._base import Risk, Scale
from ..risks._targets import Outcomes, TargetKind
from ._blocks import Blocks
from ._summary import Summary, Tally, check_rows, summarise


def certify_streamed(
    model: Any,
    X: Any,
    y: Any,
    subgroups: Any,
    risks: Mapping[str, Risk],
    delta: float,
    trained_on: NDArray | None,
    recorded: Certificate | None,
) -> Certificate:
    """Do what `certify` does, a block at a time."""
    summary = summarise(Blocks(X, y, subgroups), model, risks, model, trained_on=trained_on)
    by_subgroup = subgroups is not None
    return certify_summary(model, summary, risks, delta, by_subgroup=by_subgroup, recorded=recorded)


def certify_summary(
    model: Any,
    summary: Summary,
    risks: Mapping[str, Risk],
    delta: float,
    *,
    by_subgroup: bool,
    count: int = 1,
    recorded: Certificate | None = None,
) -> Certificate:
    """Bound the risks, with each row of the tally in the place of those that it counts.

    The model is one of `count` among which these rows have chosen. `recorded` is the certificate
    that is being verified, if one is.
    """
    once, n_copies = summary.without_copies() or ((), None)
    (y, predicted, subgroups), counts, originals = _with_distinct(summary.outcomes, once[:3])
    targets = Targets(y)
    if summary.exact:
        targets = read_targets(model, y, predicted, list(risks.values()))
    outcomes = Outcomes(*targets, predicted, counts=counts, originals=originals)
    if by_subgroup:
        names, codes = read_subgroups(subgroups, len(counts))
        outcomes = replace(outcomes, subgroups=codes, subgroup_names=names)
    payment = NO_SEARCH.times(count)
    if summary.exact:
        by_class = len(outcomes.classes) <= MOST_CLASSES
        bounds = bound_outcomes(
            outcomes, risks, delta, payment=payment, recorded=recorded, by_class=by_class
        )
    else:  # those outcomes are only examples, which serve to find the best constant answer
        losses = _stacked_losses(summary, once, outcomes.subgroup_names)
        tallied = {name: _Tallied(risk, k) for k, (name, risk) in enumerate(risks.items())}
        bounds = bound_outcomes(losses, tallied, delta, payment=payment, recorded=recorded)
        bounds = bounds._replace(task=Task.on(outcomes, risks, delta, payment, recorded))
    certificate = issue_certificate(
        bounds,
        model=describe(model),
        data_digest=digest(summary.data),
        model_digest=digest(summary.answers),
        assumptions=FIXED_MODEL,
        X=summary.excerpts[0][0] if summary.excerpts else None,
        n_copies=n_copies,
    )
    checks = check_rows(model, summary)
    if summary.seen is not None:
        checks.append(record_of(seen_rows, finding(summary.seen, SEEN)))
    return withdraw_if_breached(certificate, checks)


def _with_distinct(
    tally: Tally, once: Sequence[NDArray]
) -> tuple[tuple[NDArray, ...], NDArray, NDArray | None]:
    """Append any rows that only the second bound counts. Give columns, counts and ``originals``."""
    if not once:
        return tally.columns, tally.counts, None
    columns, counts = Tally.joined([tally, Tally(tuple(once), np.zeros(len(once[0]), np.int64))])
    return columns, counts, np.where(counts, -1, np.arange(len(counts)))


def _stacked_losses(
    summary: Summary, once: Sequence[NDArray], subgroup_names: tuple[Any, ...]
) -> Outcomes:
    """List every risk's tallied losses as answers, whose target is the risk's position."""

    def stacked(tallies: Sequence[Tally]) -> Tally:
        columns, counts = Tally.joined(tallies)
        positions = np.repeat(np.arange(len(tallies)), [len(tally.counts) for tally in tallies])
        return Tally((positions, *columns), counts)

    alone = [Tally((losses, once[2]), np.ones(len(losses))) for losses in once[3:]]
    (positions, losses, subgroups), counts, originals = _with_distinct(
        stacked(list(summary.losses.values())), stacked(alone).columns if alone else ()
    )
    codes = codes_of(subgroups) if subgroup_names else None
    return Outcomes(
        positions,
        TargetKind(),
        losses,
        subgroups=codes,
        subgroup_names=subgroup_names,
        counts=counts,
        originals=originals,
    )


@dataclass(frozen=True)
class _Tallied(Risk):
    """Stands for a `risk` whose losses the blocks have measured, and `_stacked_losses` lists."""

    risk: Risk
    position: int

    def _wording(self) -> str:
        return self.risk._wording()

    @property
    def _scale(self) -> Scale:
        return self.risk._scale

    def _parts(self, outcomes: Outcomes) -> list[NDArray]:
        return [outcomes.y == self.position]

    def _losses(self, outcomes: Outcomes) -> NDArray:
        return outcomes.predicted

    def _constant_answers(self, outcomes: Outcomes, shares: NDArray) -> list[Any]:
        return []

    def _record(self) -> dict[str, Any]:
        return self.risk._record()
