"""How each candidate of a search ended, and the order of merit."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from math import inf, isnan, nan
from typing import Any

import numpy as np

from .._core._task import merit

# From best to worst. A screened or pruned candidate was never certified.
_STATUSES = ("ok", "screened", "pruned", "failed")


@dataclass(frozen=True)
class Trial:
    """How one candidate ended."""

    status: str
    risk_bound: float = nan
    gibbs_bound: float | None = nan
    prior_risk: float = nan  # the estimate from inside the prior rows
    error: Exception | None = None
    warnings: Sequence[Warning] = ()  # for the user, should this candidate be kept

    @classmethod
    def failed(cls, error: Exception) -> "Trial":
        """Record a candidate that raised."""
        return cls("failed", error=error)

    def merit(self, criterion: str) -> tuple[float, ...]:
        """Give the key by which trials are sorted, the best first."""
        place = _STATUSES.index(self.status)
        if self.status != "ok":
            return place, inf if isnan(self.prior_risk) else round(self.prior_risk, 12)
        return place, *merit(self.risk_bound, self.gibbs_bound, criterion)


def tabulate(
    params: list[dict[str, Any]], trials: list[Trial], criterion: str, high: float
) -> dict[str, Any]:
    """Tabulate the candidates, like ``GridSearchCV.cv_results_``. `high` is the trivial bound."""
    table: dict[str, Any] = {"params": params}
    for name in sorted({name for point in params for name in point}):
        column = table[f"param_{name}"] = np.ma.masked_all(len(trials), dtype=object)
        for i, point in enumerate(params):
            if name in point:
                column.data[i], column.mask[i] = point[name], False
    for name in ("risk_bound", "gibbs_bound", "prior_risk"):
        table[name] = np.array([getattr(trial, name) for trial in trials], dtype=float)
    table["prior_risk"] *= high  # in the units of the bounds beside it
    uncertified = np.array([trial.status in ("screened", "pruned") for trial in trials])
    table["risk_bound"][uncertified] = table["gibbs_bound"][uncertified] = high
    if all(trial.gibbs_bound is None for trial in trials if trial.status == "ok"):
        table["gibbs_bound"][:] = nan
    merits = [trial.merit(criterion) for trial in trials]
    ranking = sorted(merits)
    table["rank"] = np.array([bisect_left(ranking, merit) + 1 for merit in merits])
    table["status"] = np.array([trial.status for trial in trials], dtype=object)
    return table
