"""Rank SVMs inside the prior rows, where a search costs the certificate nothing."""

from collections.abc import Sequence
from dataclasses import replace
from math import inf
from typing import Any

import numpy as np
from scipy.special import ndtr

from .._core._sample import FOLDS, Sample, stream
from .._core._task import Task
from .._strategies._pruning import is_behind
from ..risks._base import Detail
from ._folds import Folds, HeldOut
from ._kernels._threads import own_cores
from ._space import SpaceSettings

_SHARPNESS = 8.0
# A rough estimate takes two folds of at most so many rows, and so costs less than the fit itself.
ROUGH_FOLDS, ROUGH_ROWS = 2, 1500


def screen_svms(
    settings: SpaceSettings,
    penalties: Sequence[float],
    class_weight: Any,
    prior: Sample,
    task: Task,
    *,
    rough: bool,
    prune: bool,
) -> list[float]:
    """Cross-validate the SVMs of rising C, until one is behind the best. The rest score ∞."""
    rows, rising, seed = prior.rows, sorted(set(penalties)), prior.seed
    risks: dict[float, float] = {}
    with own_cores():
        space = settings.settle(rows, seed, paid=False)
        if rough and len(rows) > ROUGH_ROWS:
            rows = rows.take(np.sort(stream(seed, "rough").permutation(len(rows))[:ROUGH_ROWS]))
        folds = Folds(
            space, rows, prior.classes, class_weight, seed, ROUGH_FOLDS if rough else FOLDS
        )
        solution = None
        for C in rising:
            found = folds.held_out(C, solution)
            held = replace(rows, X=rows.index).take(found.rows)  # their features are not needed
            risks[C] = _estimate(Task.on(held, prior.classes, task.risks, task.delta), found)
            if prune and is_behind(risks[C], min(risks.values()), len(held)):
                break
            solution = found.solution
    return [risks.get(C, inf) for C in penalties]


def _estimate(task: Task, found: HeldOut) -> float:
    risk, margins, classes = task.first, found.margins, task.outcomes.classes
    if risk._detail > Detail.ERRORS and classes is not None:
        return task.knowing(classes[found.predicted], found.scores).estimate(risk)
    # A softened count of errors is less noisy, so it picks better from few rows.
    scale = np.median(np.abs(margins)) / _SHARPNESS
    return task.estimate(risk, ndtr(-margins / scale) if scale else margins <= 0)
