"""Rank SVMs inside the prior rows, where a search costs the certificate nothing."""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from math import inf, sqrt
from typing import Any

import numpy as np
from scipy.special import ndtr

from .._core._sample import FOLDS, Sample, stream
from .._core._task import Task
from ..risks._base import Detail
from ._folds import Folds, HeldOut
from ._kernels._functions import UNIT_NORM
from ._kernels._threads import own_cores
from ._priors import MANY_ROWS, is_slow, is_very_slow
from ._solvers._problem import Solution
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
        folds = Folds(
            space, rows, prior.classes, class_weight, seed, ROUGH_FOLDS if rough else FOLDS
        )

        def estimate(C: float, start: Solution | None) -> Solution | None:
            found = folds.held_out(C, start)
            held = replace(rows, X=rows.index).take(found.rows)  # their features are not needed
            risks[C] = _estimate(Task.on(held, prior.classes, task.risks, task.delta), found)
            if is_very_slow(found.solution) and not rough:
                # The winner is trained many times more, so it should not be this one by chance.
                risks[C] += sqrt(max(risks[C] * (1 - risks[C]), 0) / len(held))
            return found.solution

        # A small C is dear too, since every row is then a support vector. A rough estimate is from
        # fewer rows than the model gets, and so would turn back at too great a C.
        both_ways = not rough and len(rows) >= MANY_ROWS and space.kernel.function in UNIT_NORM
        first = max(bisect_right(rising, 1.0) - 1, 0) if both_ways else 0
        lowest = highest = estimate(rising[first], None)
        for last, C in pairwise(rising[first:]):
            if is_very_slow(highest) or (is_slow(highest) and risks[last] > min(risks.values())):
                break
            highest = estimate(C, highest)
        for last, C in pairwise(rising[first::-1]):
            if risks[last] > min(risks.values()):
                break
            lowest = estimate(C, lowest)
    return [risks.get(C, inf) for C in penalties]


def _estimate(task: Task, found: HeldOut) -> float:
    risk, margins, classes = task.first, found.margins, task.outcomes.classes
    if risk._detail > Detail.ERRORS and classes is not None:
        return task.knowing(classes[found.predicted]).estimate(risk)
    # A softened count of errors is less noisy, so it picks better from few rows.
    scale = np.median(np.abs(margins)) / _SHARPNESS
    return task.estimate(risk, ndtr(-margins / scale) if scale else margins <= 0)
