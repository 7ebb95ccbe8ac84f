"""Expand the grids into candidates, and refuse a bad search before any data is seen."""

import warnings
from collections.abc import Hashable, Iterable, Mapping, Sequence
from math import prod
from numbers import Number
from typing import Any

from numpy.random import RandomState
from sklearn.base import clone
from sklearn.model_selection import ParameterGrid
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags

from .._core._method import as_searchable
from .._core._nesting import last_step, unwrap
from .._driver._candidate import Candidate
from ..base import CertifiedEstimator
from ..risks._error import Error
from ..risks._names import named_risks

MAX_CANDIDATES = 10_000
_FIXED = ("delta", "risk", "random_state", "prior_fraction")


def final_step(model: Any) -> tuple[str, CertifiedEstimator]:
    """Find the certified estimator in a model, with the prefix of its parameters."""
    final = last_step(model)
    if isinstance(final, Pipeline):
        raise ValueError("The last step is itself a Pipeline; list its steps in the outer one.")
    if not isinstance(final, CertifiedEstimator):
        raise ValueError(
            "Expected an estimator of skpacbayes, or a Pipeline that ends in one; got "
            f"{type(final).__name__}. HoldoutClassifier certifies any other classifier."
        )
    return unwrap(model).prefix, final


def listed(estimator: Any) -> list[Any]:
    """Give the selector's estimators, be they one or several."""
    return list(estimator) if isinstance(estimator, list | tuple) else [estimator]


def list_candidates(estimator: Any, param_grid: Any, scoring: Any = None) -> list[Candidate]:
    """Make a copy of the estimator for each point of the grid, and refuse an invalid one."""
    estimators, several = listed(estimator), isinstance(estimator, list | tuple)
    plan: list[Candidate] = []
    grids = _grid_for_each(len(estimators), param_grid) if several else [param_grid]
    for family, (model, grid) in enumerate(zip(estimators, grids, strict=True)):
        label = {"estimator": model} if several else {}
        plan += _family(model, grid, scoring, family, len(plan), label)
    base = _scored(clone(final_step(estimators[0])[1]), scoring)
    _refuse_other_terms([base, *(candidate.estimator for candidate in plan)])
    if len({get_tags(candidate.model).input_tags.pairwise for candidate in plan}) > 1:
        raise ValueError(
            "A search cannot mix precomputed kernels with other estimators, which would take the "
            "bound rows' columns for features. Use a callable kernel."
        )
    by_error = next(iter(named_risks(plan[0].estimator.risk).values())) == Error()
    if len(plan) > 1 and by_error and any(map(_weighs_classes, plan)):
        warnings.warn(
            'A search by plain error undoes class_weight. Set risk="balanced" to search by, and '
            "certify, the mean of the classes' errors.",
            stacklevel=3,
        )
    return plan


def _grid_for_each(count: int, param_grid: Any) -> Sequence[Any]:
    if not count:
        raise ValueError("The list of estimators is empty.")
    if isinstance(param_grid, str | Mapping):
        return [param_grid] * count
    if not isinstance(param_grid, Sequence) or len(param_grid) != count:
        raise ValueError(
            f'For a list of {count} estimators, param_grid must be "auto", one dict for them all, '
            f"or a list of {count} grids, one for each; got {param_grid!r}."
        )
    return param_grid


def _family(
    estimator: Any, param_grid: Any, scoring: Any, family: int, start: int, label: dict[str, Any]
) -> list[Candidate]:
    prefix, base = final_step(estimator)
    grid = _expand(param_grid, prefix, base)
    names = sorted({name for params in grid for name in params})
    _refuse_keys(names, prefix)
    candidates = []
    for position, params in enumerate(grid, start):
        model = clone(estimator).set_params(**clone(params, safe=False))
        prefix, final = final_step(model)  # a grid over "steps" can rename the last one
        _refuse_keys(list(params), prefix)
        _scored(final, scoring)._check_parameters()
        method = as_searchable(final._method())

        def key_without(excluded: Iterable[str], params: dict[str, Any] = params) -> Hashable:
            return family, _key(params, [name for name in names if name not in set(excluded)])

        own = [name for name in names if f"{name}__".startswith(prefix)]
        path, free = (
            [prefix + n for n in p] for p in (method.path_parameters, method.free_parameters)
        )
        candidate = Candidate(
            model,
            position,
            family,
            label | params,
            steps_key=key_without(own),
            batch_key=key_without(path),
            # Without free parameters training may be random, so a repeated point is another try.
            prior_key=key_without(free) if free else position,
        )
        candidates.append(candidate)
    return candidates


def _scored(estimator: Any, scoring: Any) -> Any:
    return estimator if scoring is None else estimator.set_params(risk=scoring)


def _expand(param_grid: Any, prefix: str, base: CertifiedEstimator) -> list[dict[str, Any]]:
    if isinstance(param_grid, str):
        if param_grid != "auto":
            raise ValueError(f'param_grid must be "auto", a dict or a list; got {param_grid!r}.')
        default = base.default_grid()
        param_grid = {prefix + name: values for name, values in default.items()}
    parts = [param_grid] if isinstance(param_grid, Mapping) else param_grid
    parts = list(parts) if isinstance(parts, Iterable) else parts  # a generator runs only once
    grid = ParameterGrid(parts)
    size = sum(prod(len(values) for values in part.values()) for part in parts)
    if not size:
        raise ValueError("param_grid has no candidates; {} certifies the estimator as it is.")
    if size > MAX_CANDIDATES:
        raise ValueError(
            f"param_grid has {size} candidates, and the limit is {MAX_CANDIDATES}. Use a coarser "
            "grid, or a list of points drawn beforehand by ParameterSampler."
        )
    return list(grid)


def _refuse_keys(names: list[str], prefix: str) -> None:
    for name in _FIXED:
        if prefix + name in names:
            raise ValueError(
                f"{name} cannot be searched: all candidates share one split and one guarantee. "
                "Set it on the estimator."
            )


def _refuse_other_terms(finals: list[Any]) -> None:
    """Stop a search among estimators with guarantees or seeds of their own."""

    def terms(final: Any) -> dict[str, Any]:
        # Cloning copies a generator, and copies do not compare equal.
        seed = RandomState if isinstance(final.random_state, RandomState) else final.random_state
        risks = list(named_risks(final.risk).items())
        return {"delta": final.delta, "risk": risks, "random_state": seed}

    first = terms(finals[0])
    for final in finals[1:]:
        for name in (name for name, value in terms(final).items() if value != first[name]):
            raise ValueError(f"All estimators in a search must have the same {name}.")


def _weighs_classes(candidate: Candidate) -> bool:
    params = candidate.estimator.get_params()
    return any(k.endswith("class_weight") and v is not None for k, v in params.items())


def _key(params: dict[str, Any], names: Iterable[str]) -> tuple[Any, ...]:
    """Identify settings. Values that only look equal stay apart, which can only overpay."""
    values = ((name, params[name]) for name in names if name in params)
    return tuple(
        (name, type(value), value if isinstance(value, Number | str | None) else id(value))
        for name, value in values
    )
