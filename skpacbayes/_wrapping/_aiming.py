"""Make a wrapped model follow a risk that prices errors unequally. It sees training rows only.

The prices are applied once. A model that gives probabilities trains as it is, and then answers by
least expected cost. Any other trains on weighted classes. The user's own class weights, or own
threshold, replace both.
"""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.ensemble import AdaBoostClassifier
from sklearn.metrics import check_scoring
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV
from sklearn.utils.validation import has_fit_parameter

from .._core._aims import class_weights, decision_costs
from .._core._nesting import grid_of, is_sampler, is_search, unwrap
from .._core._sample import SampleRows
from .._core._task import Task
from ..risks._base import Risk, needs_scores
from ..risks._error import BalancedError
from ..risks._targets import Classes, Outcomes
from ._trained import TrainedModel

_ROUNDS = 50
_FARTHEST = 1e6  # by which a class's probability may be scaled
_TIE = 1e-6  # more than a probability's rounding, so a tie goes to the first class in any batch


def weighs_classes(estimator: Any) -> bool:
    """Say whether it is for training to follow the risk, since no later decision can."""
    last = unwrap(estimator).final
    settings = list(_settings(estimator))
    swapped_in = (value for name, value in settings if name is None)
    resamples = any(
        is_sampler(value) or str(name).endswith("sampling_strategy") for name, value in settings
    )
    return (
        not _gives_probabilities(last)
        and not resamples
        and not _has_class_weights(settings)
        and all(
            has_fit_parameter(model, "sample_weight") and not _has_threshold(model)
            for model in (last, *swapped_in)
        )
    )


def weighted(rows: SampleRows, classes: NDArray, risk: Risk) -> SampleRows:
    """Weigh each row by what an error on its class costs."""
    if risk == BalancedError():
        return replace(rows, weight=rows.training_weight("balanced", classes))
    weights = class_weights(risk, classes)
    return rows if weights is None else replace(rows, weight=rows.weight * weights[rows.y])


def deciding(
    trained: TrainedModel, risk: Risk, X: Any, y: NDArray, weight: NDArray
) -> TrainedModel:
    """Have a model answer by least expected cost, if it can and has no rule of the user's."""
    last = unwrap(trained.model).final
    if _has_threshold(last) or _has_class_weights(_settings(last)):
        return trained
    if needs_scores([risk]) or not _gives_probabilities(last):
        return trained
    known, shares = trained.known_classes, weight / weight.sum()
    given = np.asarray(trained.model.predict_proba(X), float)
    factors = _unbiasing(given, shares, np.array([shares[y == label].sum() for label in known]))
    costs = decision_costs(risk, known, _scaled(given, factors), shares)
    if costs is None:
        return trained
    return replace(trained, costs=factors[:, None] * costs * (1 + _TIE * np.arange(len(known))))


@contextmanager
def searching_by(
    risk: Risk, model: Any, classes: NDArray, labels: NDArray | None, *, decides: bool
) -> Iterator[None]:
    """While `model` trains, its searches rank by the risk, unless they were given a scoring.

    `labels` are what its targets 0, 1, … stand for, if it needs those.
    """

    def score(candidate: Any, X: Any, y: Any, sample_weight: Any = None) -> float:
        # The weights are left out, since they may hold the costs already.
        trained, y = TrainedModel(candidate, labels=labels), y if labels is None else labels[y]
        if decides:
            trained = deciding(trained, risk, X, y, np.ones(len(y)))
        task = Task(Outcomes(np.searchsorted(classes, y), Classes(classes)), {}, delta=1.0)
        scores = trained.scores(X, classes) if needs_scores([risk]) else None
        return -float(np.nan_to_num(task.with_answers(trained.predict(X), scores).estimate(risk)))

    searches = [
        part
        for part in unwrap(model).layers
        if is_search(part) and vars(part).get("scoring", "") is None
    ]
    for search in searches[:1]:
        search.scoring = score
    yield
    for search in searches[:1]:  # a stored model holds no function of ours
        search.scoring, search.scorer_ = None, check_scoring(search.estimator)


def _grids(model: Any) -> list[Mapping[str, Any]]:
    given = grid_of(model) if is_search(model) else None
    grids = given if isinstance(given, list | tuple) else [given]
    return [grid for grid in grids if isinstance(grid, Mapping)]


def _settings(estimator: Any) -> Iterator[tuple[str | None, Any]]:
    """List the parameters, and the values that a search tries. A model there has no name."""
    yield from estimator.get_params().items()
    for grid in (grid for part in unwrap(estimator).layers for grid in _grids(part)):
        for name, values in grid.items():
            for value in values if isinstance(values, list | tuple) else [values]:
                if hasattr(value, "predict"):
                    yield from [(None, value), *value.get_params().items()]
                else:
                    yield name, value


def _has_class_weights(settings: Any) -> bool:
    return any(str(name).endswith("class_weight") and v is not None for name, v in settings)


def _has_threshold(model: Any) -> bool:
    theirs = isinstance(model, FixedThresholdClassifier | TunedThresholdClassifierCV)
    return theirs or getattr(model, "_sets_threshold", False)


def _gives_probabilities(model: Any) -> bool:
    # AdaBoost's are its votes, squashed: they stay near a half, however sure it is.
    return hasattr(model, "predict_proba") and not isinstance(model, AdaBoostClassifier)


def _unbiasing(probabilities: NDArray, shares: NDArray, totals: NDArray) -> NDArray:
    """Find factors that bring each class's mean probability to its share of the rows.

    They are near 1 unless the model already favours a class, through a sampler or a setting of its
    own. The costs would then be applied twice.
    """
    factors = np.ones(len(totals))
    for _ in range(_ROUNDS):
        means = shares @ _scaled(probabilities, factors)
        step = np.divide(totals, means, out=np.ones(len(totals)), where=means > 1e-12)
        if np.allclose(step, 1, atol=1e-3):
            break
        factors = np.clip(factors * step, 1 / _FARTHEST, _FARTHEST)
    return factors


def _scaled(probabilities: NDArray, factors: NDArray) -> NDArray:
    return probabilities * factors / np.maximum(probabilities @ factors, 1e-300)[:, None]
