"""The pick-to-learn bound, for a model that trained on a few of the bound rows."""

from numpy.typing import NDArray

from .._core._scope import Bound, Certifier, Scope
from ..bounds import pick_to_learn_bound


class CompressionCertifier(Certifier):
    """Count the bound rows that were picked, and those that the last model still gets wrong."""

    def __init__(self, picked: NDArray, wrong: NDArray) -> None:
        self.picked, self.counted = picked, picked | wrong

    def method(self, scope: Scope) -> str:
        """Name the inequality."""
        return "pick_to_learn"

    def bound(self, scope: Scope) -> Bound:
        """Bound the error rate. The picks were errors when they were picked, and estimate it."""
        picked, counted = self.picked[scope.rows].sum(), self.counted[scope.rows].sum()
        value = pick_to_learn_bound(counted, scope.n, scope.delta)
        return Bound(value, counted / scope.n, {"counted": counted, "picked": picked})
