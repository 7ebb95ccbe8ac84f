"""How each candidate of a search ended, and the order of merit."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from math import inf, isnan, nan
from typing import Any

import numpy as np

# From best to worst. A screened or pruned candidate was never certified.
_STATUSES = ("ok", "screened", "pruned", "failed")


@dataclass(frozen=True)
class Trial:
    """How one candidate ended."""

    status: str
    risk_bound: float = 1.0
    gibbs_bound: float | None = 1.0
    prior_risk: float = nan  # the estimate from inside the prior rows
    error: Exception | None = None
    warnings: Sequence[Warning] = ()  # for the user, should this candidate be kept

    @classmethod
    def failed(cls, error: Exception) -> "Trial":
        """Record a candidate that raised."""
        return cls("failed", nan, nan, error=error)

    def merit(self, criterion: str) -> tuple[float, ...]:
        """Give the key by which trials are sorted, the best first."""
        place = _STATUSES.index(self.status)
        if self.status != "ok":
            return place, inf if isnan(self.prior_risk) else round(self.prior_risk, 12)
        gibbs = self.risk_bound if self.gibbs_bound is None else self.gibbs_bound
        return place, gibbs if criterion == "gibbs_bound" else self.risk_bound


def tabulate(params: list[dict[str, Any]], trials: list[Trial], criterion: str) -> dict[str, Any]:
    """Tabulate the candidates, in the style of ``GridSearchCV.cv_results_``."""
    table: dict[str, Any] = {"params": params}
    for name in sorted({name for point in params for name in point}):
        column = table[f"param_{name}"] = np.ma.masked_all(len(trials), dtype=object)
        for i, point in enumerate(params):
            if name in point:
                column.data[i], column.mask[i] = point[name], False
    for name in ("risk_bound", "gibbs_bound", "prior_risk"):
        table[name] = np.array([getattr(trial, name) for trial in trials], dtype=float)
    if all(trial.gibbs_bound is None for trial in trials if trial.status == "ok"):
        table["gibbs_bound"][:] = nan
    merits = [trial.merit(criterion) for trial in trials]
    ranking = sorted(merits)
    table["rank"] = np.array([bisect_left(ranking, merit) + 1 for merit in merits])
    table["status"] = np.array([trial.status for trial in trials], dtype=object)
    return table
