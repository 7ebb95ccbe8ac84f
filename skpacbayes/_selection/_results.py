"""The selector's scores, and its tables of the candidates."""

from bisect import bisect_left
from collections.abc import Sequence
from math import nan
from numbers import Number
from typing import Any

import numpy as np

from .._certificate import Certificate
from .._core._containers import indexable_rows
from .._core._task import Task
from .._driver._batches import Trial
from .._wrapping._answers import outcomes_of, targets_of
from ..risks._base import Risk, kinds_of
from ..risks._names import named_risks


def tabulate(
    params: list[dict[str, Any]], trials: list[Trial], criterion: str, high: float
) -> dict[str, Any]:
    """Tabulate the candidates, like ``GridSearchCV.cv_results_``. `high` is the trivial bound."""
    table = _parameter_columns(params)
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


def _parameter_columns(params: list[dict[str, Any]]) -> dict[str, Any]:
    """Give each parameter a masked column, which holds numbers if all its values are numbers."""
    table: dict[str, Any] = {"params": params}
    for name in sorted({name for point in params for name in point}):
        values = {i: point[name] for i, point in enumerate(params) if name in point}
        numeric = all(isinstance(value, Number | np.bool_) for value in values.values())
        dtype = np.array(list(values.values())).dtype if numeric else np.dtype(object)
        column = np.zeros(len(params), dtype)
        for i, value in values.items():
            column[i] = value
        table[f"param_{name}"] = np.ma.array(column, mask=[name not in point for point in params])
    return table


def withdrawn(table: dict[str, Any], high: float) -> dict[str, Any]:
    """Copy a table with every bound trivial."""
    bounds = ("risk_bound", "gibbs_bound")
    return table | {name: np.where(np.isnan(table[name]), nan, high) for name in bounds}


def score_of(bound: Any, certificate: Certificate) -> Any:
    """Turn a ``risk_bound`` into a guaranteed score, of which more is better."""
    first = next(iter(vars(certificate)["claims"].values()))
    is_amount = first.side == "upper" and not next(kinds_of(certificate.risk), Risk)._is_rate
    return -bound if is_amount else 1 - bound


def as_cv_results(
    table: dict[str, Any], seconds: Sequence[float], certificate: Certificate
) -> dict[str, Any]:
    """Give a table under the keys of ``GridSearchCV.cv_results_``."""
    return {
        "mean_fit_time": np.array(seconds),
        **_parameter_columns(table["params"]),  # a stored table may have columns of objects
        "mean_test_score": score_of(table["risk_bound"], certificate),
        "rank_test_score": table["rank"],
    }


def measured_risk(model: Any, X: Any, y: Any, scoring: Any, certificate: Certificate) -> float:
    """Measure, without a bound, the first risk of `scoring`, on the class that was certified."""
    (name, risk), *_ = named_risks(scoring).items()
    X = indexable_rows(X)
    outcomes = outcomes_of(model, X, targets_of(y, X), [risk])
    task = Task.on(outcomes, {name: risk}, delta=1.0, recorded=certificate)
    return task.first._scale.risk(task.estimate(task.first))
