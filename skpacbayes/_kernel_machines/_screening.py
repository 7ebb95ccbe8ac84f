"""Rank SVMs inside the prior rows, where a search costs the certificate nothing."""

from collections.abc import Sequence
from math import inf

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr

from .._core._sample import Rows
from .._core._task import empirical_risk
from ._classifier import KernelClassifier
from ._kernels._threads import own_cores
from ._priors import held_out_margins, is_slow

_SHARPNESS = 8.0


def screen_svms(
    candidates: Sequence[KernelClassifier], rows: Rows, classes: NDArray, seed: int
) -> list[float | Exception]:
    """Cross-validate candidates that differ only in C. One that is pruned scores infinity."""
    first = candidates[0]
    penalties = sorted({candidate.C for candidate in candidates})
    risks: dict[float, float] = {}
    with own_cores():
        space = first._space(rows, seed, paid=False, primal_rows=None)
        path = held_out_margins(space, rows, classes, first.class_weight, penalties, seed)
        for C, (margins, solution) in zip(penalties, path, strict=True):
            # A softened count of errors is less noisy, so it picks better from few rows.
            scale = np.median(np.abs(margins)) / _SHARPNESS
            losses = ndtr(-margins / scale) if scale else margins <= 0
            risks[C] = empirical_risk(losses, rows.y, rows.groups, first.risk)
            if is_slow(solution) and risks[C] > min(risks.values()):
                break
    return [risks.get(candidate.C, inf) for candidate in candidates]
