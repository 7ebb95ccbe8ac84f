"""Apply a third party's inequality, after checking what can be checked of it."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from .._core._scope import Bound, Certifier, Scope
from ..bounds import binomial_tail_bound
from ._records import Evidence

_ROUNDING = 1e-9
_SOLVER_SLACK = 1e-3  # of a bound that is found by a search
_OUR_TERMS = {"bound", "n", "empirical_loss", "gibbs_factor"}


class OwnCertifier(Certifier):
    """Bound a scope by an `Evidence`. `wrong` marks the bound rows on which ``predict`` errs."""

    def __init__(self, evidence: Evidence, wrong: NDArray) -> None:
        if not isinstance(evidence, Evidence):
            raise TypeError(f"evidence must return an Evidence; got {evidence!r}.")
        losses, factor = np.asarray(evidence.losses, float), evidence.gibbs_factor
        inside = (losses >= -_ROUNDING) & (losses <= 1 + _ROUNDING)
        if losses.shape != wrong.shape or not inside.all():
            raise ValueError(f"losses must be one number in [0, 1] for each of {len(wrong)} rows.")
        if factor is not None and not 1 <= factor < np.inf:
            raise ValueError(f"gibbs_factor must be at least 1; got {factor!r}.")
        if (losses[wrong] * (factor or 1) < 1 - _ROUNDING).any():
            raise ValueError(
                f"predict errs on a row whose loss is below {1 / (factor or 1):g}, so a bound on "
                "these losses is none on predict. Check losses and gibbs_factor."
            )
        if taken := _OUR_TERMS & evidence.terms.keys():
            raise ValueError(f"The certificate has terms of its own named {sorted(taken)}.")
        _check_floor(evidence, len(wrong))
        self.evidence, self.losses, self.wrong = evidence, losses.clip(0, 1), wrong
        self.randomised = factor is not None

    def method(self, scope: Scope) -> str:
        """Say that the inequality is not the library's."""
        return "own_inequality"

    def bound(self, scope: Scope) -> Bound:
        """Bound the mean loss of ``predict``."""
        (own,), factor = self.gibbs_bounds([scope]), self.evidence.gibbs_factor
        terms = {**own.terms, **({"gibbs_factor": factor} if factor else {})}
        return Bound(min(own.value * (factor or 1), 1.0), scope.mean(self.wrong), terms)

    def gibbs_bounds(self, scopes: Sequence[Scope]) -> list[Bound]:
        """Bound the mean of the given losses."""
        evidence, found = self.evidence, []
        for scope in scopes:
            if not (scope.zero_one or evidence.any_loss):
                raise ValueError(
                    "Groups and costs need an inequality for any loss in [0, 1]. If this one is, "
                    "say so with Evidence(..., any_loss=True)."
                )
            q = scope.mean(self.losses)
            value = _apply(evidence, q, scope.n, scope.delta)
            found.append(Bound(value, q, {**evidence.terms, "empirical_loss": q}))
        return found


def _apply(evidence: Evidence, q: float, n: int, delta: float) -> float:
    value = float(evidence.inequality(q, n, delta))
    if not value >= 0:
        raise ValueError(f"inequality({q}, {n}, {delta}) gave {value}.")
    return min(value, 1.0)


def _check_floor(evidence: Evidence, n_rows: int) -> None:
    """Refuse an inequality that ignores its n or δ, which a plain fit would never show."""
    for n, delta in ((2, 1e-4), (n_rows, 1e-100)):
        value, floor = _apply(evidence, 0.0, n, delta), binomial_tail_bound(0, n, delta)
        if value < floor - _SOLVER_SLACK:
            raise ValueError(
                f"inequality(0, {n}, {delta}) gave {value:.4g}, but even one fixed classifier "
                f"needs {floor:.4g}. Use the arguments n and delta, and never len(rows.y) or "
                "self.delta: groups, classes, subgroups and searches change them."
            )
