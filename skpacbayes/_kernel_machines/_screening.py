"""Rank SVMs inside the prior rows, where a search costs the certificate nothing."""

from collections.abc import Sequence
from math import inf
from typing import Any

import numpy as np
from scipy.special import ndtr

from .._core._sample import Sample
from .._core._task import Task
from ._kernels._threads import own_cores
from ._priors import held_out_margins, is_slow
from ._space import SpaceSettings

_SHARPNESS = 8.0


def screen_svms(
    settings: SpaceSettings,
    penalties: Sequence[float],
    class_weight: Any,
    prior: Sample,
    task: Task,
) -> list[float]:
    """Cross-validate the SVM of each penalty. One that is pruned scores infinity."""
    rows, rising = prior.rows, sorted(set(penalties))
    risks: dict[float, float] = {}
    with own_cores():
        space = settings.settle(rows, prior.seed, paid=False)
        path = held_out_margins(space, rows, prior.classes, class_weight, rising, prior.seed)
        for C, (margins, solution) in zip(rising, path, strict=True):
            # A softened count of errors is less noisy, so it picks better from few rows.
            scale = np.median(np.abs(margins)) / _SHARPNESS
            risks[C] = task.estimate(task.first, ndtr(-margins / scale) if scale else margins <= 0)
            if is_slow(solution) and risks[C] > min(risks.values()):
                break
    return [risks.get(C, inf) for C in penalties]
