"""Learn from the prior rows how large a regressor's error tends to be on each row.

None of this touches a bound: a poor scale only gives wider intervals.
"""

from collections.abc import Sequence
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags

from .._core._containers import indexable_rows
from .._core._nesting import last_step, leading_steps, working_steps
from .._core._sample import Sample, SampleRows
from ._hold_out import fold_models, train_on
from ._inspection import is_frozen
from ._trained import TrainedModel

_FEWEST = 40  # prior rows from which to learn a scale
_FOLDS = 3  # with the model itself and two models of the errors, that makes six fits
_STEPS = 8  # a mix has its weights in eighths, of which the constant has at least one
_OUTLIERS = 0.01  # the share of errors that are cut down, so that no one row sets the scale


class Guesser(NamedTuple):
    """Two guesses at a row's error, from half of the prior rows."""

    knots: NDArray  # predictions, in rising order
    sizes: NDArray  # the mean error around each
    model: Any = None  # a clone of the regressor, trained on the errors
    kernel_columns: NDArray | None = None

    def guesses(self, X: Any, predicted: NDArray, most: float) -> NDArray:
        """Give a column by the prediction, and one by the row."""
        by_row = np.zeros(len(predicted))
        if self.model is not None:
            guessed = TrainedModel(self.model, self.kernel_columns).answers_to(X)
            by_row = np.nan_to_num(guessed.astype(np.float64)).clip(0, most)
        return np.column_stack([np.interp(predicted, self.knots, self.sizes), by_row])


@dataclass(frozen=True, eq=False)
class ErrorScale:
    """A positive function of a row: a constant, plus a mix of the guesses."""

    constant: float = 1.0
    weights: Sequence[float] = (0.0, 0.0)
    guessers: Sequence[Guesser] = ()
    most: float = 0.0  # that a guess may be
    steps: Sequence[Any] = ()  # the regressor's own, which stand before the guessers' models too

    def __call__(self, X: Any, predicted: NDArray) -> NDArray:
        """Give each row's scale."""
        X = _transformed(self.steps, X)
        scale = np.full(len(predicted), self.constant)
        for guesser in self.guessers:
            guesses = guesser.guesses(X, predicted, self.most)
            scale += (guesses * self.weights).sum(axis=1) / len(self.guessers)
        return scale

    def record(self) -> dict[str, Any]:
        """Write it without a class of ours, to be stored."""
        return {**vars(self), "guessers": [guesser._asdict() for guesser in self.guessers]}

    @classmethod
    def from_record(cls, record: dict[str, Any]) -> "ErrorScale":
        """Undo `record`."""
        return replace(cls(**record), guessers=[Guesser(**own) for own in record["guessers"]])


def out_of_fold(estimator: Any, prior: Sample) -> NDArray:
    """Predict each prior row by a clone that has not seen it."""
    predicted = np.zeros(len(prior.rows))
    for held, model in fold_models(estimator, prior, n_folds=_FOLDS):
        predicted[held] = model.numbers(prior.rows.take(held))
    return predicted


def learn_scale(estimator: Any, trained: Any, prior: Sample, coverage: float) -> ErrorScale:
    """Learn the scale of a `trained` clone. Where the rows do not allow it, give a constant."""
    if len(prior.rows) < _FEWEST:
        return ErrorScale()
    # Reading a raw table can take most of a pipeline's time, so only its last step is refitted.
    steps = [] if prior.rows.params else _steps_to_share(trained)
    if steps:
        estimator = last_step(estimator)
        prior = prior.with_features(_transformed(steps, prior.rows.X))
    try:
        predicted = out_of_fold(estimator, prior)
    except Exception:  # it took all the prior rows, so a fold has too few rows or categories
        return ErrorScale()
    scale = _best_mix(estimator, prior, predicted, coverage)[0]
    return replace(scale, steps=steps) if scale.weights[1] else scale


def _steps_to_share(trained: Any) -> list[Any]:
    """List a pipeline's steps, unless one needs the targets, and so would hide the errors."""
    if type(trained) is not Pipeline:
        return []
    steps = working_steps(leading_steps(trained))
    inner = (step.get_params().values() for step in steps if isinstance(step, BaseEstimator))
    tags = [get_tags(part) for part in chain(steps, *inner) if isinstance(part, BaseEstimator)]
    takes_kernel = any(own.input_tags.pairwise for own in (*tags, get_tags(last_step(trained))))
    return [] if takes_kernel or any(own.target_tags.required for own in tags) else steps


def _transformed(steps: Sequence[Any], X: Any) -> Any:
    for step in steps:
        X = step.transform(deepcopy(X))  # it may work in place
    return indexable_rows(X)


def estimate_width(estimator: Any, prior: Sample, coverage: float) -> float:
    """Estimate the mean width of a model's intervals from the prior rows."""
    return _best_mix(estimator, prior, out_of_fold(estimator, prior), coverage)[1]


def _best_mix(
    estimator: Any, prior: Sample, predicted: NDArray, coverage: float
) -> tuple[ErrorScale, float]:
    """Choose the mix whose intervals are narrowest on the prior rows, and give their mean width."""
    rows = prior.rows
    errors = np.abs(rows.y - predicted)
    most = float(np.quantile(errors, 1 - _OUTLIERS))
    if len(rows) < _FEWEST or not most:
        return ErrorScale(), _mean_width(errors, np.ones(len(rows)), rows.subgroups, coverage)
    typical = float(np.minimum(errors, most).mean())
    # Above zero, for a model that takes the logarithm of its target.
    of_errors = replace(rows, y=errors.clip(typical / 100, most))
    halves = rows.folds(2, prior.seed)
    guessers, guesses = [], np.zeros((len(rows), 2))
    for half in (0, 1):
        own, others = np.flatnonzero(halves == half), np.flatnonzero(halves != half)
        guesser = _curve(predicted[own], of_errors.y[own])
        guesses[others] = guesser.guesses(None, predicted[others], most)
        with suppress(Exception):  # nobody has promised that the model can learn these targets
            fuller = _with_model(guesser, estimator, of_errors.take(own))
            guesses[others] = fuller.guesses(rows.take(others).X, predicted[others], most)
            guesser = fuller
        guessers.append(guesser)

    def width(mix: tuple[int, int]) -> float:
        scale = (_STEPS - sum(mix)) * typical + guesses @ mix
        return _mean_width(errors, scale, rows.subgroups, coverage)

    best = min(((a, b) for b in range(_STEPS) for a in range(_STEPS - b)), key=width)
    if not best[1]:
        guessers = [Guesser(guesser.knots, guesser.sizes) for guesser in guessers]
    weights = [steps / _STEPS for steps in best]
    return ErrorScale((1 - sum(weights)) * typical, weights, guessers, most), width(best)


def _curve(predicted: NDArray, errors: NDArray) -> Guesser:
    """Average the errors in bins of equal count, and pool the bins that share a prediction."""
    bins = np.array_split(np.argsort(predicted, kind="stable"), round(len(errors) ** (1 / 3)))
    knots, places = np.unique([np.median(predicted[own]) for own in bins], return_inverse=True)
    sizes = np.bincount(places, [errors[own].mean() for own in bins]) / np.bincount(places)
    return Guesser(knots, sizes)


def _with_model(guesser: Guesser, estimator: Any, of_errors: SampleRows) -> Guesser:
    if is_frozen(estimator):  # its clone cannot learn
        return guesser
    trained = train_on(estimator, of_errors)
    return guesser._replace(model=trained.model, kernel_columns=trained.kernel_columns)


def _mean_width(
    errors: NDArray, scale: NDArray, subgroups: NDArray | None, coverage: float
) -> float:
    """Estimate it at the one cut that serves every subgroup."""
    # One quantile is too rough to choose by, so it averages those around the coverage.
    levels = coverage + np.linspace(-0.5, 0.5, 11) * min(coverage, 1 - coverage)
    scores = errors / scale
    parts = (
        [scores] if subgroups is None else [scores[subgroups == k] for k in np.unique(subgroups)]
    )
    return 2 * float(scale.mean() * max(np.quantile(own, levels).mean() for own in parts))
