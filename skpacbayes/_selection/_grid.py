"""Expand the grids into candidates, and refuse a bad search before any data is seen."""

import warnings
from collections.abc import Container, Hashable, Iterable, Mapping, Sequence
from copy import copy, deepcopy
from math import prod
from numbers import Number
from typing import Any

from numpy.random import RandomState
from sklearn.base import BaseEstimator, clone
from sklearn.model_selection import ParameterGrid
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags

from .._core._method import as_searchable
from .._core._nesting import last_step
from .._core._parameters import set_attributes
from .._driver._candidate import Candidate
from ..base import CertifiedEstimator
from ..risks._error import Error
from ..risks._names import risks_of

MAX_CANDIDATES = 10_000
_FIXED = ("delta", "risk", "random_state", "prior_fraction", "coverage")
_PLAIN = Number | str | None


def final_step(model: Any) -> tuple[str, CertifiedEstimator]:
    """Find the certified estimator in a model, with the prefix of its parameters."""
    final = last_step(model)
    if isinstance(final, Pipeline):
        raise ValueError("The last step is itself a Pipeline; list its steps in the outer one.")
    if isinstance(model, Pipeline) and isinstance(final, str | None):
        name = model.steps[-1][0]
        raise ValueError(
            f"Expected an estimator of skpacbayes as the pipeline's last step. It is {final!r}, so "
            "every point of param_grid must fill it, as in "
            f'{{"{name}": [PriorSVC()], "{name}__C": [1, 10]}}.'
        )
    if not isinstance(final, CertifiedEstimator):
        raise ValueError(
            "Expected an estimator of skpacbayes, or a Pipeline that ends in one; got "
            f"{type(final).__name__}. HoldoutClassifier certifies any other classifier, and "
            "HoldoutRegressor any regressor."
        )
    return _prefix(model), final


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
    finals = [candidate.estimator for candidate in plan]
    if isinstance(base := last_step(estimators[0]), CertifiedEstimator):  # and not a placeholder
        finals.insert(0, _scored(clone(base), scoring))
    _refuse_other_terms(finals)
    if len({get_tags(candidate.model).input_tags.pairwise for candidate in plan}) > 1:
        raise ValueError(
            "A search cannot mix precomputed kernels with other estimators, which would take the "
            "bound rows' columns for features. Use a callable kernel."
        )
    by_error = next(iter(risks_of(plan[0].estimator).values())) == Error()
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
    grid = _expand(param_grid, estimator)
    names = sorted({name for params in grid for name in params})
    _refuse_keys(names, _prefix(estimator))
    copies = _Copies(estimator, scoring)
    candidates = []
    for position, params in enumerate(grid, start):
        model = copies.make(params)
        prefix, final = final_step(model)  # a grid over "steps" can rename the last one
        _refuse_keys(list(params), prefix)
        final._check_parameters()
        method = as_searchable(final._method())
        own = {name for name in names if f"{name}__".startswith(prefix)}
        path = {prefix + name for name in method.path_parameters}
        free = {prefix + name for name in method.free_parameters}
        candidate = Candidate(
            model,
            position,
            family,
            label | params,
            steps_key=(family, _key(params, without=own)),
            batch_key=(family, _key(params, without=path)),
            # Without free parameters training may be random, so a repeated point is another try.
            prior_key=(family, _key(params, without=free)) if free else position,
        )
        candidates.append(candidate)
    return candidates


class _Copies:
    """Copies of one model, each with the settings of a point of its grid.

    Cloning and ``set_params`` read every step's signature many times, which is slower than many a
    solve. So the points that differ only in the last step's plain values start from one clone.
    They share its leading steps, which a search fits once for them all in any case.
    """

    def __init__(self, estimator: Any, scoring: Any) -> None:
        self.estimator = estimator
        self.scoring = scoring
        self.clones: dict[Hashable, tuple[Any, set[str]]] = {}

    def make(self, params: dict[str, Any]) -> Any:
        """Give what ``clone(estimator).set_params(**params)`` would, with `scoring` as its risk."""
        prefix = _prefix(self.estimator)
        plain = {k.removeprefix(prefix): v for k, v in params.items() if k.startswith(prefix)}
        others = {k: v for k, v in params.items() if not k.startswith(prefix)}
        # A grid over "steps" may rename the last one.
        if "steps" in params or not all(isinstance(value, _PLAIN) for value in plain.values()):
            return self._clone(params)
        if (key := _key(others)) not in self.clones:
            model = self._clone(others)
            self.clones[key] = model, _settable(last_step(model))
        model, settable = self.clones[key]
        if not (settable and plain.keys() <= settable):
            return self._clone(params)
        final = object.__new__(type(last_step(model)))
        vars(final).update(deepcopy(vars(last_step(model))))
        set_attributes(final, plain)
        if not isinstance(model, Pipeline):
            return final
        model = copy(model)
        model.steps = [*model.steps[:-1], (model.steps[-1][0], final)]
        return model

    def _clone(self, params: dict[str, Any]) -> Any:
        model = clone(self.estimator)
        if params:
            model.set_params(**clone(params, safe=False))
        _scored(final_step(model)[1], self.scoring)
        return model


def _settable(final: Any) -> set[str]:
    """Name an estimator's parameters, if it wraps nothing and ``set_params`` only sets them."""
    settings = final.get_params(deep=False)
    wraps = any(hasattr(value, "get_params") or callable(value) for value in settings.values())
    return (
        set() if wraps or type(final).set_params is not BaseEstimator.set_params else set(settings)
    )


def _prefix(model: Any) -> str:
    """Give what the last step's parameters start with, even if that step is only a placeholder."""
    return f"{model.steps[-1][0]}__" if isinstance(model, Pipeline) else ""


def _scored(estimator: Any, scoring: Any) -> Any:
    return estimator if scoring is None else estimator.set_params(risk=scoring)


def _expand(param_grid: Any, estimator: Any) -> list[dict[str, Any]]:
    if isinstance(param_grid, str):
        if param_grid != "auto":
            raise ValueError(f'param_grid must be "auto", a dict or a list; got {param_grid!r}.')
        prefix, final = final_step(estimator)
        param_grid = {prefix + name: values for name, values in final.default_grid().items()}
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
        risks = list(risks_of(final).items())
        return {
            "delta": final.delta,
            "risk": risks,
            "coverage": getattr(final, "coverage", None),
            "random_state": seed,
        }

    first = terms(finals[0])
    for final in finals[1:]:
        for name in (name for name, value in terms(final).items() if value != first[name]):
            raise ValueError(f"All estimators in a search must have the same {name}.")


def _weighs_classes(candidate: Candidate) -> bool:
    settings = dict(vars(candidate.estimator))
    if any(hasattr(value, "get_params") for value in settings.values()):
        settings |= candidate.estimator.get_params()  # slow, so only for a wrapped model's
    return any(k.endswith("class_weight") and v is not None for k, v in settings.items())


def _key(params: dict[str, Any], without: Container[str] = ()) -> tuple[Any, ...]:
    """Identify settings. Values that only look equal stay apart, which can only overpay."""
    return tuple(
        (name, type(value), value if isinstance(value, _PLAIN) else id(value))
        for name, value in sorted(params.items())
        if name not in without
    )
