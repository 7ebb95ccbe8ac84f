"""How each candidate of a search ended, and the order of merit."""

from dataclasses import dataclass
from math import inf, isnan, nan

from .._core._records import Result

# From best to worst: certified; only estimated, on the prior rows; not even estimated; raised.
_STATUSES = ("ok", "screened", "pruned", "failed")


@dataclass(frozen=True)
class Trial:
    """How one candidate ended."""

    status: str
    prior_risk: float = nan  # the estimate from inside the prior rows
    risk_bound: float = nan
    gibbs_bound: float | None = nan
    score: float | None = None  # see `Result.score`
    error: Exception | None = None
    seconds: float = 0.0  # an even part of its batches' time

    @classmethod
    def failed(cls, error: Exception) -> "Trial":
        """Record a candidate that raised."""
        return cls("failed", error=error)

    @classmethod
    def of(cls, result: Result | Exception) -> "Trial":
        """Record what training gave, without the model."""
        if isinstance(result, Exception):
            return cls.failed(result)
        return cls("ok", nan, result.bounds.risk_bound, result.bounds.gibbs_bound, result.score)

    def merit(self, criterion: str) -> tuple[float, ...]:
        """Give the key that sorts the best first: the `criterion`, and for ties the other bound."""
        place = _STATUSES.index(self.status)
        if self.status != "ok":
            return place, inf if isnan(self.prior_risk) else round(self.prior_risk, 12)
        gibbs = self.risk_bound if self.gibbs_bound is None else self.gibbs_bound
        bounds = (
            (gibbs, self.risk_bound) if criterion == "gibbs_bound" else (self.risk_bound, gibbs)
        )
        return place, bounds[0] if self.score is None else self.score, *bounds
