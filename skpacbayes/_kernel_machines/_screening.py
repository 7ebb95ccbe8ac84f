"""Rank SVMs inside the prior rows, where a search costs the certificate nothing."""

from collections.abc import Sequence
from dataclasses import replace
from math import inf, sqrt
from typing import Any

import numpy as np
from scipy.special import ndtr

from .._core._sample import FOLDS, Sample, stream
from .._core._task import Task
from ..risks._base import Detail
from ._kernels._threads import own_cores
from ._priors import HeldOut, held_out, is_slow, is_very_slow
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
    rough: bool = False,
) -> list[float]:
    """Cross-validate the SVM of each penalty. One that is pruned scores infinity."""
    rows, rising, seed = prior.rows, sorted(set(penalties)), prior.seed
    risks: dict[float, float] = {}
    with own_cores():
        space = settings.settle(rows, seed, paid=False)
        if rough and len(rows) > ROUGH_ROWS:
            rows = rows.take(np.sort(stream(seed, "rough").permutation(len(rows))[:ROUGH_ROWS]))
        n_folds = ROUGH_FOLDS if rough else FOLDS
        path = held_out(space, rows, prior.classes, class_weight, rising, seed, n_folds)
        for C, found in zip(rising, path, strict=True):
            held = replace(rows, X=rows.index).take(found.rows)  # their features are not needed
            risks[C] = _estimate(Task.on(held, prior.classes, task.risks, task.delta), found)
            if is_very_slow(found.solution):
                # The winner is trained many times more, so it should not be this one by chance.
                risks[C] += 0.0 if rough else sqrt(max(risks[C] * (1 - risks[C]), 0) / len(held))
                break
            if risks[C] > min(risks.values()) and is_slow(found.solution):
                break
    return [risks.get(C, inf) for C in penalties]


def _estimate(task: Task, found: HeldOut) -> float:
    risk, margins, classes = task.first, found.margins, task.outcomes.classes
    if risk._detail > Detail.ERRORS and classes is not None:
        return task.knowing(classes[found.predicted]).estimate(risk)
    # A softened count of errors is less noisy, so it picks better from few rows.
    scale = np.median(np.abs(margins)) / _SHARPNESS
    return task.estimate(risk, ndtr(-margins / scale) if scale else margins <= 0)
