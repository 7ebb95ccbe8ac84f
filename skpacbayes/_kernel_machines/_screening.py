"""Cross-validate and rank SVMs inside the prior rows, where that costs the certificate nothing.

Nothing in this file is ever handed a bound row.
"""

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
from ._solvers._problem import Problem, Solution
from ._solvers._working_set import KernelProblem
from ._space import Space, SpaceSettings

_ENOUGH_HELD_OUT = 3000  # rows; further folds would cost more than they tell
_MAX_FOLD_WORK = 200_000  # rows times weight vectors in all folds, unless one fold has more
_MOST_GRAM_ROWS = 4000
_HELD_OUT_TOL = 0.01  # a duality gap that is far less than the noise of an estimate
_SHARPNESS = 8.0  # the median margin, over the width in which a softened error fades
# A rough estimate half solves two folds of some of the rows, and so costs less than the fit itself.
ROUGH_FOLDS = 2
ROUGH_ROWS = 1500
_ROUGH_TOL = 0.1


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
        *,
        rough: bool = False,
    ) -> None:
        n_folds, tol = (ROUGH_FOLDS, _ROUGH_TOL) if rough else (FOLDS, _HELD_OUT_TOL)
        self.known, self.y = np.unique(rows.y, return_inverse=True)
        self.n_classes = len(classes)
        if len(self.known) < 2:
            return
        hinge = space.hinge(self.y, len(self.known), rows.training_weight(class_weight, classes))
        signs = hinge.y
        self.fold = rows.folds(n_folds, seed)
        used = min(n_folds, ceil(_ENOUGH_HELD_OUT * n_folds / len(rows)))
        self.used = min(used, max(_MAX_FOLD_WORK // signs.size, 1))
        kept = np.repeat(self.fold != np.arange(self.used)[:, None], len(signs), axis=0)
        self.hinge = replace(hinge, y=np.tile(signs, (self.used, 1)), cost=kept * hinge.cost)
        effort = replace(space.effort, tol=max(space.effort.tol, tol))
        self.problem = _quickest_problem(replace(space, effort=effort), rows)

    def held_out(self, C: float, start: Solution | None = None) -> HeldOut:
        """Cross-validate the SVM of one penalty, from the solution of another if there is one."""
        known, y = self.known, self.y
        if len(known) < 2:
            tied = np.zeros((len(y), self.n_classes))
            return HeldOut(np.arange(len(y)), np.zeros(len(y)), known[y], None, tied)
        solution = self.problem.solve(replace(self.hinge, cost=C * self.hinge.cost), start)
        held = np.flatnonzero(self.fold < self.used)
        scores = solution.scores.reshape(self.used, -1, len(y))[self.fold[held], :, held]
        margins = leads(scores, y[held]).min(axis=1)
        table = by_class(scores, known.tolist(), self.n_classes)
        return HeldOut(held, margins, known[winners(scores)], solution, table)


def _quickest_problem(space: Space, rows: SampleRows) -> Problem:
    """Set up a solver whose scores, and not its weights, are wanted.

    At low rank a large C takes hundreds of passes over the features. If the rows are few, the same
    programme is soon solved on the Gram matrix of those features.
    """
    landmarks = space.landmarks
    if landmarks is None or len(rows) > min(4 * len(landmarks.index), _MOST_GRAM_ROWS):
        return space.problem(rows, "dual")
    features = landmarks.features(rows.X).astype(np.float32 if space.single else np.float64)
    linear = replace(space.kernel, function="linear")
    return KernelProblem(linear, features, rows.index, space.effort, single=space.single)


def expected_error(
    space: Space, rows: SampleRows, classes: NDArray, class_weight: Any, C: float, seed: int
) -> float:
    """Cross-validate the error rate of one SVM."""
    found = Folds(space, rows, classes, class_weight, seed).held_out(C)
    groups = None if rows.groups is None else rows.groups[found.rows]
    return float(unit_shares(len(found.rows), groups)[0] @ (found.margins <= 0))


def screen_svms(
    settings: SpaceSettings,
    penalties: Sequence[float],
    class_weight: Any,
    prior: Sample,
    task: Task,
    most_rows: int | None,
    *,
    prune: bool,
) -> list[float]:
    """Cross-validate the SVMs of rising C, until one is behind the best. The rest score ∞.

    With `most_rows`, the estimates are rough. The width is that of all the prior rows even so.
    """
    rows, seed = prior.rows, prior.seed
    rank = settings.n_components or 0
    if most_rows is not None and min(most_rows, len(rows)) <= ROUGH_FOLDS * rank:
        # A fold has no more rows than components, so the quicker exact SVM has no higher rank.
        settings = replace(settings, n_components=None)
    risks: dict[float, float] = {}
    with own_cores():
        space = settings.settle(rows, seed, paid=False)
        if most_rows is not None and len(rows) > most_rows:
            rows = rows.take(np.sort(stream(seed, "rough").permutation(len(rows))[:most_rows]))
        folds = Folds(space, rows, prior.classes, class_weight, seed, rough=most_rows is not None)
        solution = None
        for C in sorted(set(penalties)):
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
