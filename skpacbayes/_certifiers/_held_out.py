"""Bounds for a model that was fixed before the bound rows were seen."""

from typing import Any

import numpy as np

from .._core._scope import Bound, Certifier, Scope
from ..bounds import binomial_tail_bound, chernoff_bound
from ..bounds._betting import tallied_betting_bound


class HeldOutCertifier(Certifier):
    """The kind of loss settles the inequality; the losses that were seen never do."""

    def __init__(self, predicted: Any, scores: Any = None, *, chernoff: bool = False) -> None:
        self.predicted, self.scores = predicted, scores
        self.chernoff = chernoff  # format 1 had no betting bound

    def method(self, scope: Scope) -> str:
        """Name the inequality."""
        return "binomial_tail" if scope.zero_one else "chernoff" if self.chernoff else "betting"

    def bound(self, scope: Scope) -> Bound:
        """Bound the mean of the scope's losses."""
        assert scope.losses is not None
        q, counts = scope.mean_loss(), scope.counts
        errors = int(np.sum(scope.losses > 0 if counts is None else counts[scope.losses > 0]))
        if scope.zero_one:
            value = binomial_tail_bound(errors, scope.n, scope.delta)
        elif self.chernoff:
            value = chernoff_bound(q, scope.n, scope.delta)
        else:
            value = tallied_betting_bound(scope.unit_losses(), counts, scope.delta)
        estimate = scope.estimated_loss()  # an AUC's is not q, and a lucky deal could pass it
        return Bound(
            max(value, scope.estimate or 0.0), estimate, {"empirical_loss": q, "errors": errors}
        )
