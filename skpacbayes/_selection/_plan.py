"""Expand a grid into candidates, and fix what the search pays before any data is seen."""

import warnings
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass
from math import prod
from numbers import Number
from typing import Any

from numpy.random import RandomState
from sklearn.base import clone
from sklearn.model_selection import ParameterGrid
from sklearn.pipeline import Pipeline

from .._core._contract import CertifiedEstimator
from .._core._records import SearchTraits

MAX_CANDIDATES = 10_000
_FIXED = ("delta", "risk", "random_state", "prior_fraction")


@dataclass(frozen=True, eq=False)
class Candidate:
    """One point of the grid. Equal keys mean shared work or a shared prior."""

    position: int
    params: dict[str, Any]
    model: Any
    traits: SearchTraits
    steps_key: Hashable
    batch_key: Hashable
    prior_key: Hashable

    @property
    def final(self) -> CertifiedEstimator:
        """The certified estimator."""
        return final_step(self.model)[1]

    @property
    def prior_share(self) -> float:
        """The share of prior rows that this candidate needs."""
        traits = self.traits
        with_steps = traits.share_with_steps if leading_steps(self.model) is not None else None
        return traits.prior_share or with_steps or 0.0


def final_step(model: Any) -> tuple[str, CertifiedEstimator]:
    """Find the certified estimator in a model, with the prefix of its parameters."""
    prefix, final = "", model
    if isinstance(model, Pipeline):
        prefix, final = f"{model.steps[-1][0]}__", model.steps[-1][1]
    if isinstance(final, Pipeline):
        raise ValueError("The last step is itself a Pipeline; list its steps in the outer one.")
    if not isinstance(final, CertifiedEstimator):
        raise ValueError(
            "Expected an estimator of skpacbayes, or a Pipeline that ends in one; got "
            f"{type(final).__name__}. HoldoutClassifier certifies any other classifier."
        )
    return prefix, final


def leading_steps(model: Any) -> Pipeline | None:
    """Give the steps before the certified estimator, if there are any that do something."""
    if not isinstance(model, Pipeline):
        return None
    working = any(not isinstance(step, str | None) for _, step in model.steps[:-1])
    return model[:-1] if working else None


def make_plan(estimator: Any, param_grid: Any) -> list[Candidate]:
    """List the candidates, and refuse the search if any of them is invalid."""
    prefix, base = final_step(estimator)
    grid = _expand(param_grid, prefix, base)
    names = sorted({name for params in grid for name in params})
    _refuse_keys(names, prefix)
    candidates = []
    for position, params in enumerate(grid):
        model = clone(estimator).set_params(**clone(params, safe=False))
        prefix, final = final_step(model)  # a grid over "steps" can rename the last one
        _refuse_keys(list(params), prefix)
        final._check_parameters()
        traits = final._search_traits()
        _refuse_other_terms(final, base)
        own = [name for name in names if f"{name}__".startswith(prefix)]
        keys: list[Any] = [
            _key(params, (name for name in names if name not in excluded))
            for excluded in (
                own,
                [prefix + name for name in traits.path_parameters],
                [prefix + name for name in traits.free_parameters],
            )
        ]
        if not traits.free_parameters:
            # Its training may be random, and then a repeated point is another try.
            keys[2] = position
        candidates.append(Candidate(position, params, model, traits, *keys))
    if len(candidates) > 1 and base.risk == "error" and any(map(_weighs_classes, candidates)):
        warnings.warn(
            'A search by plain error undoes class_weight. Set risk="balanced" to search by, and '
            "certify, the mean of the classes' errors.",
            stacklevel=3,
        )
    return candidates


def _expand(param_grid: Any, prefix: str, base: CertifiedEstimator) -> list[dict[str, Any]]:
    if isinstance(param_grid, str):
        if param_grid != "auto":
            raise ValueError(f'param_grid must be "auto", a dict or a list; got {param_grid!r}.')
        base._check_parameters()
        default = base._search_traits().default_grid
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


def _refuse_other_terms(final: Any, base: Any) -> None:
    """Stop a grid that swaps in an estimator with a guarantee or a split of its own."""
    for name in ("delta", "risk", "random_state"):
        values = getattr(final, name), getattr(base, name)
        # Cloning copies a generator, and copies do not compare equal.
        if values[0] != values[1] and not all(isinstance(v, RandomState) for v in values):
            raise ValueError(f"All estimators in a grid must have the same {name}.")


def _weighs_classes(candidate: Candidate) -> bool:
    params = candidate.final.get_params()
    return any(k.endswith("class_weight") and v is not None for k, v in params.items())


def _key(params: dict[str, Any], names: Iterable[str]) -> tuple[Any, ...]:
    """Identify settings. Values that only look equal stay apart, which can only overpay."""
    values = ((name, params[name]) for name in names if name in params)
    return tuple(
        (name, type(value), value if isinstance(value, Number | str | None) else id(value))
        for name, value in values
    )
