"""Write a task's bounds up as a certificate."""

import re
from collections import UserDict
from collections.abc import Sequence
from dataclasses import replace
from math import isnan, nextafter
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn import config_context
from sklearn.base import BaseEstimator, clone

from .._certificate import Certificate, Claim
from .._version import __version__
from ..risks._base import Outcomes, Risk, plain
from ._fingerprint import digest
from ._method import Proof
from ._sample import Sample
from ._scope import unit_shares
from ._task import Mean, Task

_ALWAYS_ASSUMED = ("no_earlier_fit", "no_outer_search", "single_seed", "row_by_row")
_LONGEST_DESCRIPTION = 5000


def issue_certificate(
    model: Any,
    arrays: Sequence[Any],
    proof: Proof,
    sample: Sample,
    task: Task,
    seed: Any = None,
) -> Certificate:
    """Bound the task's risks, and record all that an audit needs. `arrays` identify the model."""
    bounds, given = proof.bounds(task), slice(sample.n_given)
    mask, all_groups = sample.prior_mask[given], sample.rows.groups
    groups = None if all_groups is None else all_groups[given]
    task = task.with_certifier(proof.certifier)
    unit = "rows" if groups is None else "groups"
    classes = () if sample.classes is None else tuple(map(plain, sample.classes.tolist()))
    per_class = bounds.class_bounds
    everyone = replace(task, outcomes=Outcomes(sample.rows.y[given], sample.classes), groups=groups)

    def claim(name: str, risk: Risk, k: int | None = None) -> Claim:
        within = None if k is None else sample.rows.subgroups[given] == k  # type: ignore[index]
        constant = _best_constant(risk, everyone, within, task.outcomes.predicted)
        inner = [] if k is not None else [j for n, j in bounds.means if n == name and j is not None]
        subgroups = {sample.subgroup_names[j]: claim(name, risk, j) for j in inner}
        return _claim(risk, bounds.means[name, k], constant, subgroups)

    claims = {name: claim(name, risk) for name, risk in task.risks.items()}
    first = next(iter(claims.values()))
    to_beat = task.first._high
    if first.constant is not None:
        to_beat = first.constant if first.side == "upper" else 1 - first.constant
    assumptions = (
        f"iid_{unit}",
        *_ALWAYS_ASSUMED,
        *(code for risk in task.risks.values() for code in risk._assumptions),
        *proof.assumptions,
        *(("known_subgroups",) if groups is not None and sample.subgroup_names else ()),
        *(("blind_mask", "no_derived_rows") if sample.mask_given else ()),
    )

    def count(part: NDArray) -> int:
        return int(part.sum()) if groups is None else len(np.unique(groups[part]))

    return Certificate(
        risk_bound=bounds.risk_bound,
        gibbs_bound=bounds.gibbs_bound,
        class_bounds=None if per_class is None else dict(zip(classes, per_class, strict=True)),
        claims=claims,
        delta=float(task.delta),
        risk=task.first._code,
        majority_error=to_beat,
        method=bounds.method,
        classes=classes,
        n_bound_rows=count(~mask),
        n_prior_rows=count(mask),
        unit=unit,
        n_priors=task.payment.n_priors,
        terms=bounds.terms,
        assumptions=tuple(dict.fromkeys(assumptions)),
        data_digest=sample.digest,
        model_digest=digest(*arrays),
        model=describe(model),
        version=__version__,
        seed=int(seed) if isinstance(seed, Integral) else None,
    )


def describe(model: Any) -> str:
    """Name a model and its settings in one line."""
    if isinstance(model, BaseEstimator) and type(model).__repr__ is BaseEstimator.__repr__:
        with config_context(print_changed_only=True):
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


def _claim(risk: Risk, mean: Mean, constant: float | None, subgroups: dict[Any, Claim]) -> Claim:
    def in_units(loss: float | None) -> float | None:
        return None if loss is None else risk._high * loss if risk._side == "upper" else 1 - loss

    bound = risk._high * mean.bound
    if risk._side == "lower":
        # Subtracting back is exact, and shows whether the first subtraction rounded up.
        bound = 1 - bound if 1 - (1 - bound) >= bound else nextafter(1 - bound, 0)
    return Claim(
        bound=bound,
        estimate=in_units(mean.estimate),
        side=risk._side,
        n=mean.n,
        description=risk._wording(),
        constant=in_units(constant),
        risk=risk._record(),
        subgroups=subgroups,
    )


def _best_constant(risk: Risk, task: Task, within: NDArray | None, answers: Any) -> float | None:
    """Give the least mean loss of a constant answer. `answers` are the model's, if it has any."""
    outcomes, groups, counts = task.outcomes, task.groups, task.counts
    if within is not None:
        outcomes = replace(outcomes, y=outcomes.y[within])
        groups, counts = (None if v is None else v[within] for v in (groups, counts))
    task, n = replace(task, outcomes=outcomes, groups=groups, counts=counts), len(outcomes)
    shares = unit_shares(n, groups, counts)[0]
    constants = risk._constants(replace(outcomes, predicted=answers), shares)
    losses = [
        task.with_answers(np.broadcast_to(answer, (n, *np.shape(answer))), np.zeros(n)).estimate(
            risk
        )
        for answer in constants
    ]
    return min((round(loss, 12) for loss in losses if not isnan(loss)), default=None)
