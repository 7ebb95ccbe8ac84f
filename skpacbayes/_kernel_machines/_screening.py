"""Cross-validate and rank SVMs inside the prior rows, where that costs the certificate nothing."""

from collections.abc import Sequence
from dataclasses import replace
from math import ceil, inf
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr

from .._core._sample import FOLDS, Sample, SampleRows, stream
from .._core._scope import unit_shares
from .._core._scores import by_class, leads, winners
from .._core._task import Task
from .._strategies import is_behind
from ..risks._base import Detail
from ._kernels._threads import own_cores
from ._solvers._problem import Solution
from ._space import Space, SpaceSettings

# Cross-validate SVMs inside the prior rows. Nothing in this file is ever handed a bound row.


_ENOUGH_HELD_OUT = 3000  # rows; further folds would cost more than they tell
_MAX_FOLD_WORK = 200_000  # rows times weight vectors in all folds, unless one fold has more
_HELD_OUT_TOL = 0.01  # a duality gap that is far less than the noise of an estimate


class HeldOut(NamedTuple):
    """What cross-validation says of the prior rows that it has held out."""

    rows: NDArray  # their positions
    margins: NDArray  # each one's least lead
    predicted: NDArray  # positions in the list of classes
    solution: Solution | None
    scores: NDArray  # a column for each class


class Folds:
    """As many folds as make up enough held-out rows.

    A fold is just another weight vector whose held-out rows cost nothing, so all folds share
    the kernel rows, and the solver's own scores are the held-out ones.
    """

    def __init__(
        self,
        space: Space,
        rows: SampleRows,
        classes: NDArray,
        class_weight: Any,
        seed: int,
        n_folds: int = FOLDS,
    ) -> None:
        self.known, self.y = np.unique(rows.y, return_inverse=True)
        self.n_classes = len(classes)
        if len(self.known) < 2:
            return
        hinge = space.hinge(self.y, len(self.known), rows.training_weight(class_weight, classes))
        signs, self.fold = hinge.y, rows.folds(n_folds, seed)
        used = min(n_folds, ceil(_ENOUGH_HELD_OUT * n_folds / len(rows)))
        self.used = min(used, max(_MAX_FOLD_WORK // signs.size, 1))
        kept = np.repeat(self.fold != np.arange(self.used)[:, None], len(signs), axis=0)
        self.hinge = replace(hinge, y=np.tile(signs, (self.used, 1)), cost=kept * hinge.cost)
        effort = replace(space.effort, tol=max(space.effort.tol, _HELD_OUT_TOL))
        self.problem = replace(space, effort=effort).problem(rows, "dual")

    def held_out(self, C: float, start: Solution | None = None) -> HeldOut:
        """Cross-validate the SVM of one penalty, from the solution of another if there is one."""
        known, y = self.known, self.y
        if len(known) < 2:
            tied = np.zeros((len(y), self.n_classes))
            return HeldOut(np.arange(len(y)), np.zeros(len(y)), known[y], None, tied)
        solution = self.problem.solve(replace(self.hinge, cost=C * self.hinge.cost), start)
        held = np.flatnonzero(self.fold < self.used)
        scores = solution.scores.reshape(self.used, -1, len(y))[self.fold[held], :, held]
        margins, table = (
            leads(scores, y[held]).min(axis=1),
            by_class(scores, known.tolist(), self.n_classes),
        )
        return HeldOut(held, margins, known[winners(scores)], solution, table)


def expected_error(
    space: Space, rows: SampleRows, classes: NDArray, class_weight: Any, C: float, seed: int
) -> float:
    """Cross-validate the error rate of one SVM."""
    found = Folds(space, rows, classes, class_weight, seed).held_out(C)
    groups = None if rows.groups is None else rows.groups[found.rows]
    return float(unit_shares(len(found.rows), groups)[0] @ (found.margins <= 0))


# Rank SVMs inside the prior rows, where a search costs the certificate nothing.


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
            risks[C] = _estimate(Task.on(prior.outcomes(held), task.risks, task.delta), found)
            if prune and is_behind(risks[C], min(risks.values()), len(held)):
                break
            solution = found.solution
    return [risks.get(C, inf) for C in penalties]


def _estimate(task: Task, found: HeldOut) -> float:
    risk, margins, classes = task.first, found.margins, task.outcomes.classes
    if risk._needs.detail > Detail.ERRORS:
        return task.with_answers(classes[found.predicted], found.scores).estimate(risk)
    # A softened count of errors is less noisy, so it picks better from few rows.
    scale = np.median(np.abs(margins)) / _SHARPNESS
    return task.estimate(risk, ndtr(-margins / scale) if scale else margins <= 0)
