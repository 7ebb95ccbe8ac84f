"""Bounds for a model that was fixed before the bound rows were seen."""

from typing import Any

import numpy as np

from .._core._scope import Bound, Certifier, Scope
from ..bounds import binomial_tail_bound, chernoff_bound


class HeldOutCertifier(Certifier):
    """The kind of loss settles the inequality; the losses that were seen never do."""

    def __init__(self, predicted: Any) -> None:
        self.predicted = predicted

    def method(self, scope: Scope) -> str:
        """Name the inequality."""
        return "binomial_tail" if scope.zero_one else "chernoff"

    def bound(self, scope: Scope) -> Bound:
        """Bound the mean of the scope's losses."""
        assert scope.losses is not None
        q, errors = float(scope.unit_losses().mean()), int(np.count_nonzero(scope.losses))
        if scope.zero_one:
            value = binomial_tail_bound(errors, scope.n, scope.delta)
        else:
            value = chernoff_bound(q, scope.n, scope.delta)
        return Bound(value, q, {"empirical_loss": q, "errors": errors})
