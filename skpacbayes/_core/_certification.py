"""Write bounds up as a certificate."""

import re
from collections import UserDict
from collections.abc import Iterable
from dataclasses import replace
from datetime import date
from math import isnan
from typing import Any

import numpy as np
from sklearn import config_context
from sklearn.base import BaseEstimator, clone

from .._certificate import Certificate, Claim
from .._version import __version__
from ..risks import Risk
from ..risks._targets import Outcomes, distinct, is_original, plain
from ._containers import column_names
from ._scope import unit_shares
from ._task import Bounds, Task
from ._time import span

_ALWAYS_ASSUMED = ("no_earlier_fit", "no_outer_search", "single_seed", "row_by_row")
_ASSUMED_IN_TIME = ("earlier_rows", "fixed_period")
_MOST_ANSWERS = 200  # in a table of true against answered classes
_LONGEST_DESCRIPTION = 5000


def issue_certificate(
    bounds: Bounds,
    *,
    model: str,
    data_digest: str,
    model_digest: str,
    assumptions: Iterable[str],
    everyone: Outcomes | None = None,
    seed: int | None = None,
    X: Any = None,
    baseline: str | None = None,
    period: tuple[Any, Any] | None = None,
    n_copies: int | None = None,
) -> Certificate:
    """Give each claim its mark to beat, and record all that an audit needs.

    `everyone` are the prior rows and the bound rows together, where there are prior rows. `X`
    gives the columns' names. `n_copies` is needed only where the outcomes do not list every row.
    """
    task, tested = bounds.task, bounds.task.outcomes
    everyone = tested if everyone is None else everyone
    claims = {
        name: _with_mark(claim, task.risks[name], everyone, tested.predicted)
        for name, claim in bounds.claims.items()
    }
    unit = "rows" if tested.groups is None else "groups"
    if tested.originals is not None:
        name, first = next(iter(claims.items()))
        copies = int(np.sum(~is_original(tested.originals))) if n_copies is None else n_copies
        claims[name] = replace(first, details={**first.details, "copies": copies})
    assumed = [f"iid_{unit}", *_ALWAYS_ASSUMED] if tested.time is None else [*_ASSUMED_IN_TIME]
    assumed += [code for risk in task.risks.values() for code in risk._needs.assumptions]
    assumed += assumptions
    if tested.subgroup_names and (tested.groups is not None or tested.time is not None):
        assumed.append("known_subgroups")
    classes, by_class, columns = tested.kind.names, bounds.class_bounds, column_names(X)
    return Certificate(
        claims=claims,
        risk_bound=bounds.risk_bound,
        gibbs_bound=bounds.gibbs_bound,
        class_bounds=None if by_class is None else dict(zip(classes, by_class, strict=True)),
        delta=float(task.delta),
        risk=task.first._record()["kind"],
        majority_error=_risk_to_beat(next(iter(claims.values()))),
        method=bounds.method,
        classes=classes,
        n_bound_rows=_count_units(tested),
        n_prior_rows=_count_units(everyone) - _count_units(tested),
        unit=unit,
        n_priors=task.payment.n_priors,
        terms=bounds.terms,
        assumptions=tuple(dict.fromkeys(assumed)),
        data_digest=data_digest,
        model_digest=model_digest,
        confusion=_confusion(tested),
        model=model,
        baseline=baseline,
        columns=None if columns is None else tuple(map(str, columns)),
        period=period if tested.time is None else span(tested.time),
        version=__version__,
        date=date.today().isoformat(),
        seed=seed,
    )


def _confusion(outcomes: Outcomes) -> tuple[tuple[Any, Any, int], ...] | None:
    """Count each pair of a class and an answer, if the model has not seen these rows."""
    if outcomes.predicted is None or not 0 < len(outcomes.classes) <= _MOST_ANSWERS:
        return None
    first, codes = distinct(predicted := np.asarray(outcomes.predicted))
    if len(first) > _MOST_ANSWERS:
        return None
    counts = np.bincount(outcomes.y * len(first) + codes, outcomes.counts)
    classes, answers = outcomes.kind.names, [plain(answer) for answer in predicted[first]]
    pairs = (divmod(cell, len(first)) for cell in np.flatnonzero(counts))
    return tuple((classes[k], answers[j], int(counts[k * len(first) + j])) for k, j in pairs)


def _count_units(outcomes: Outcomes) -> int:
    return unit_shares(len(outcomes), outcomes.groups, outcomes.counts)[1]


def _risk_to_beat(claim: Claim) -> float:
    """Restate a claim's mark in the form of ``risk_bound``. Without one, it is the worst risk."""
    low, high = claim.range
    if claim.constant is None:
        return high
    return claim.constant if claim.side == "upper" else low + high - claim.constant


def _with_mark(claim: Claim, risk: Risk, rows: Outcomes, answers: Any) -> Claim:
    """Add what the best constant answer reaches. `answers` are the model's, if it has any."""
    subgroups = {}
    for name, own in claim.subgroups.items():
        within = np.flatnonzero(rows.subgroups == rows.subgroup_names.index(name))
        subgroups[name] = _with_mark(own, risk, rows.take(within), answers)
    n, task = len(rows), Task(replace(rows, originals=None), {}, delta=1.0)
    shares = unit_shares(n, rows.groups, rows.counts)[0]
    losses = []
    for answer in risk._constant_answers(replace(rows, predicted=answers), shares):
        same = np.broadcast_to(answer, (n, *np.shape(answer)))
        if not isnan(loss := task.with_answers(same, np.zeros(n)).estimate(risk)):
            losses.append(round(loss, 12))
    constant = risk._scale.figure(min(losses)) if losses else None
    if rows.baseline is not None:
        constant = 0.0
    return replace(claim, constant=constant, subgroups=subgroups)


def describe(model: Any) -> str:
    """Name a model and its settings in one line."""
    if isinstance(model, BaseEstimator) and type(model).__repr__ is BaseEstimator.__repr__:
        with config_context(print_changed_only=True):
            text = model.__repr__(N_CHAR_MAX=_LONGEST_DESCRIPTION)
            if "{" in text:
                text = _with_risks_in_order(model).__repr__(N_CHAR_MAX=_LONGEST_DESCRIPTION)
    else:
        text = repr(model)[:_LONGEST_DESCRIPTION]
    return re.sub(r" at 0x\w+", "", " ".join(text.split()))


class _InOrder(UserDict):
    """A dict that scikit-learn's repr does not sort."""

    def __repr__(self) -> str:
        return repr(self.data)


def _with_risks_in_order(model: BaseEstimator) -> BaseEstimator:
    """Keep the first risk first, since it is the one that ``risk_bound`` is about."""
    shown = {
        name: _InOrder(value)
        for name, value in model.get_params().items()
        if name.split("__")[-1] in ("risk", "scoring") and isinstance(value, dict)
    }
    return clone(model).set_params(**shown) if shown else model
