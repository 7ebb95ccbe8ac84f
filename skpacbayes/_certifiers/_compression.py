"""The pick-to-learn bound, for a model that trained on a few of the bound rows."""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from .._core._scope import Bound, Certifier, Scope
from ..bounds import pick_to_learn_bound

# A model is ranked by its bound, and then asked for it again for its certificate.
_bound = lru_cache(maxsize=16)(pick_to_learn_bound)


class CompressionCertifier(Certifier):
    """Count the bound rows that were picked, and those that the last model still gets wrong."""

    def __init__(self, picked: NDArray, wrong: NDArray, expected_risk: float | None) -> None:
        self.picked, self.counted, self.expected_risk = picked, picked | wrong, expected_risk

    def method(self, scope: Scope) -> str:
        """Name the inequality."""
        return "pick_to_learn"

    def bound(self, scope: Scope) -> Bound:
        """Bound the error rate. The picks were errors when they were picked, and estimate it."""
        picked, counted = (_count(marked, scope) for marked in (self.picked, self.counted))
        terms: dict[str, float] = {"counted": counted, "picked": picked}
        # The expected risk is the overall error rate, and says little about any other mean.
        if scope.overall and self.expected_risk is not None:
            terms["expected"] = min(self.expected_risk, 1.0) * scope.n
        value = _bound(counted, scope.n, scope.delta, expected=terms.get("expected"))
        return Bound(value, counted / scope.n, terms)


def _count(marked: NDArray, scope: Scope) -> int:
    """Count a scope's marked rows. A row that stands for its copies is marked if any of them is."""
    if scope.originals is None:
        return int(marked[scope.rows].sum())
    return int(np.isin(scope.rows, scope.originals[marked]).sum())
