"""Cut the bound rows' scores so that intervals cover a share of new rows, and certify that share.

The proof is in docs/theory/regression.md.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from .._core._scope import Bound, Scope
from ..risks._regression import Coverage
from ._held_out import HeldOutCertifier
from ._threshold_tests import allowed_misses, recall_cut

# Relative. Rounding may move a prediction by this much, as in a batch of another size.
_NOISE_DOUBLE, _NOISE_SINGLE = 1e-12, 1e-6


def intervals_around(predicted: NDArray, scale: NDArray, cut: float) -> NDArray:
    """Give the intervals of a cut. Even as rounded, those of a greater cut contain them."""
    centre, reach = predicted.astype(np.float64), cut * scale
    return np.column_stack([centre - reach, centre + reach])


def cuts_to_cover(y: NDArray, predicted: NDArray, scale: NDArray) -> NDArray:
    """Score rows by the cut that covers each, with room to spare for rounding."""
    single = predicted.dtype.kind == "f" and predicted.dtype.itemsize < 8
    centre, noise = predicted.astype(np.float64), _NOISE_SINGLE if single else _NOISE_DOUBLE
    return (np.abs(y - centre) + noise * (np.abs(y) + np.abs(centre))) / scale


def least_cut(scores: NDArray, scope: Scope, limit: float) -> float:
    """Give Wilks' order statistic of the scope's rows; ∞ if there are too few."""
    return -recall_cut(-scores[scope.rows], None, limit, scope.delta)


@dataclass(eq=False, kw_only=True)
class IntervalCertifier(HeldOutCertifier):
    """Its `scores` are the intervals. The predictions never saw the cut, so theirs is a hold-out.

    The bound on the misses is the target itself. One recomputed at the chosen cut would be false
    for the scopes that did not set it.
    """

    limit: float  # on the share of misses
    rows_needed: int | None  # in all, if there were too few for a finite interval

    def method(self, scope: Scope) -> str:
        """Name the test or the inequality."""
        return "order_statistic" if isinstance(scope.risk, Coverage) else super().method(scope)

    def bound(self, scope: Scope) -> Bound:
        """Count the misses of the very intervals that the model gives, and state the target."""
        if not isinstance(scope.risk, Coverage):
            return super().bound(scope)
        assert scope.losses is not None
        q, misses = scope.mean_loss(), int(np.count_nonzero(scope.losses))
        terms = {"empirical_loss": q, "errors": misses}
        if self.rows_needed is not None:  # nobody should take infinite intervals for a result
            return Bound(1.0, q, {**terms, "rows_needed": self.rows_needed})
        if misses > (allowed := allowed_misses(scope.n, self.limit, scope.delta)):
            raise ValueError("the intervals do not guarantee the coverage")
        return Bound(self.limit, q, {**terms, "allowed_errors": allowed})
