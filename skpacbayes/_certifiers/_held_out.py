"""Bound the risks of a model that was fixed before these rows were seen.

`bound_outcomes` serves every such model: a hold-out's, one that `certify` is given, in memory or
streamed, and one that a certificate is passed on to. It knows no model and no X.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._certificate import Certificate
from .._core._method import Proof
from .._core._scope import Bound, Certifier, Scope
from .._core._task import NO_SEARCH, Bounds, Payment, Task
from ..bounds import binomial_tail_bound, chernoff_bound
from ..bounds._betting import tallied_betting_bound
from ..bounds._gaffke import tallied_gaffke_bound
from ..bounds._period import period_bound
from ..risks import Risk
from ..risks._targets import Outcomes


def bound_outcomes(
    outcomes: Outcomes,
    risks: Mapping[str, Risk],
    delta: float,
    *,
    payment: Payment = NO_SEARCH,
    costs: Mapping[str, float] | None = None,
    recorded: Certificate | None = None,
    by_class: bool = True,
    complete: bool = True,
) -> Bounds:
    """Turn targets, answers and scores into claims that all hold with probability 1 − δ.

    `payment` and `costs` are for any choices that these rows have made. `recorded` is the
    certificate that is being verified, `by_class` asks for ``class_bounds``, and `complete` is as
    in `Task.certify`.
    """
    task = Task.on(outcomes, risks, delta, payment, recorded).paying(**costs or {})
    task.check_groups()
    planned = None if outcomes.time is None else len(outcomes)
    certifier = HeldOutCertifier(outcomes.predicted, outcomes.scores, by_class, planned)
    return task.certify(certifier, complete=complete)


@dataclass(eq=False)
class HeldOutCertifier(Certifier):
    """The kind of loss settles the inequality; the losses that were seen never do."""

    predicted: Any
    scores: Any = None
    bounds_classes: bool = True
    period_rows: int | None = None  # all the rows, if they are a period and not independent

    def method(self, scope: Scope) -> str:
        """Name the inequality. A stored claim keeps the one that it names."""
        if self.period_rows is not None:
            return "period"
        if scope.zero_one:
            return "binomial_tail"
        named = scope.recorded_method
        return named if named in ("chernoff", "betting") else "gaffke"

    def bound(self, scope: Scope) -> Bound:
        """Bound the mean of the scope's losses."""
        assert scope.losses is not None
        q, counts, method = scope.mean_loss(), scope.counts, self.method(scope)
        errors = int(np.sum(scope.losses > 0 if counts is None else counts[scope.losses > 0]))
        if method == "binomial_tail":
            value = binomial_tail_bound(errors, scope.n, scope.delta)
        elif method == "chernoff":
            value = chernoff_bound(q, scope.n, scope.delta)
        elif method == "betting":
            value = tallied_betting_bound(scope.unit_losses(), counts, scope.delta)
        elif self.period_rows is not None:
            value = period_bound(scope.losses.astype(float), scope.delta, self.period_rows)
        else:
            value = tallied_gaffke_bound(scope.unit_losses(), counts, scope.delta)
        estimate = scope.estimated_loss()  # an AUC's is not q, and a lucky deal could pass it
        return Bound(
            max(value, scope.estimate or 0.0), estimate, {"empirical_loss": q, "errors": errors}
        )


class HeldOutProof(Proof):
    """The proof of a fit whose model never saw the bound rows. Its certifier holds the answers."""

    def bounds(self, task: Task, *, complete: bool = True) -> Bounds:
        """Bound the outcomes as those of any fixed model."""
        return bound_outcomes(
            task.with_certifier(self.certifier).outcomes,
            task.risks,
            task.delta,
            payment=task.payment,
            costs=self.costs,
            recorded=task.recorded,
            complete=complete,
        )
