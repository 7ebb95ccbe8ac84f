"""Learn from the prior rows. Nothing in this file is ever handed a bound row."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from math import ceil, sqrt
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._certifiers._gaussian import ROUNDING, UNDERFLOW
from .._core._sample import FOLDS, Rows
from .._core._scope import unit_shares
from .._core._scores import leads, winners
from ._kernels._weights import Weights, side_by_side
from ._solvers._problem import Hinge, Problem, Solution
from ._space import Space

_ENOUGH_HELD_OUT = 3000  # rows; further folds would cost more than they tell
_MAX_FOLD_WORK = 200_000  # rows times weight vectors in all folds, unless one fold has more
_HELD_OUT_TOL = 0.01  # a duality gap that is far less than the noise of an estimate


@dataclass(frozen=True, eq=False)
class Prior:
    """The SVM w_r of the prior rows, or a given model. Without `weights`, it is the origin."""

    weights: Weights | None = None
    norm: float = 0.0
    extent: float = 0.0
    typical_margin: float = 1.0  # root mean square over the prior rows, of the unit vector
    solution: Solution | None = None
    given: bool = False  # whether it comes from other data, so that its vectors are not our rows


def given_prior(weights: Weights) -> Prior:
    """Measure weights from their own vectors."""
    vectors, index = weights.vectors, weights.index
    square = float(weights.inner(weights, vectors, index).sum())
    extent = weights.extent(np.sqrt(weights.kernel.diagonal(vectors, index)))
    return Prior(weights, sqrt(square) if _points(square, extent) else 0.0, extent, given=True)


def _points(square: float, extent: float) -> bool:
    """Say whether a vector has a direction that rounding has not swallowed."""
    return square > 1e3 * ROUNDING * extent**2 + UNDERFLOW


def is_slow(solution: Solution | None) -> bool:
    """Say whether a greater C would be dear enough to ask first if it is worth solving."""
    return solution is not None and solution.epochs > 4 and solution.beta.shape[1] >= 1000


def is_very_slow(solution: Solution | None) -> bool:
    """Say whether a greater C would take longer than the rest of a search put together."""
    return solution is not None and solution.epochs > 16 and solution.beta.size >= 20_000


def svm_path(problem: Problem, hinge: Hinge, penalties: Sequence[float]) -> Iterator[Solution]:
    """Solve for rising multiples of the costs, each from the solution before."""
    solution = None
    for C in penalties:
        solution = problem.solve(replace(hinge, cost=C * hinge.cost), solution)
        yield solution


def learn_priors(
    space: Space, rows: Rows, classes: NDArray, class_weight: Any, penalties: Sequence[float]
) -> Iterator[list[Prior]]:
    """Yield the prior of each penalty in order, in runs that end at a slow solve."""
    problem = space.problem(rows, space.prior_solver)
    weight = rows.training_weight(class_weight, classes)
    run: list[Solution] = []
    path = svm_path(problem, space.hinge(rows.y, len(classes), weight), penalties)
    for done, solution in enumerate(path, start=1):
        run.append(solution)
        # Scoring a run together saves passes over the kernel. The linear one has none to save,
        # and its vectors are as long as the features are many.
        if done == len(penalties) or is_slow(solution) or space.kernel.function == "linear":
            yield _describe(problem, rows, run)
            run = []


def _describe(problem: Problem, rows: Rows, solutions: list[Solution]) -> list[Prior]:
    parts = [problem.weights(solution.beta) for solution in solutions]
    joined = side_by_side(parts)
    squares = joined.inner(joined, rows.X, rows.index).reshape(len(parts), -1).sum(axis=1)
    row_norms = np.sqrt(problem.diagonal)
    priors = []
    for weights, square, solution in zip(parts, squares, solutions, strict=True):
        extent = weights.extent(row_norms[np.searchsorted(rows.index, weights.index)])
        margins = leads(solution.scores.T, rows.y).min(axis=1) / np.maximum(row_norms, 1e-100)
        typical = sqrt(np.mean(margins**2))
        if _points(square, extent) and typical > 0:
            priors.append(Prior(weights, sqrt(square), extent, typical / sqrt(square), solution))
        else:
            priors.append(Prior(solution=solution))
    return priors


class HeldOut(NamedTuple):
    """What cross-validation says of the prior rows that it has held out."""

    rows: NDArray  # their positions
    margins: NDArray  # each one's least lead
    predicted: NDArray  # positions in the list of classes
    solution: Solution | None


def held_out(
    space: Space,
    rows: Rows,
    classes: NDArray,
    class_weight: Any,
    penalties: Sequence[float],
    seed: int,
    n_folds: int = FOLDS,
) -> Iterator[HeldOut]:
    """Cross-validate the SVM of each penalty, on as many folds as make up enough rows.

    A fold is just another weight vector whose held-out rows cost nothing, so all folds share
    the kernel rows, and the solver's own scores are the held-out ones.
    """
    known, y = np.unique(rows.y, return_inverse=True)
    if len(known) < 2:
        everyone = np.arange(len(rows))
        yield from (HeldOut(everyone, np.zeros(len(rows)), rows.y, None) for _ in penalties)
        return
    hinge = space.hinge(y, len(known), rows.training_weight(class_weight, classes))
    signs, fold = hinge.y, rows.folds(n_folds, seed)
    used = min(n_folds, ceil(_ENOUGH_HELD_OUT * n_folds / len(rows)))
    used = min(used, max(_MAX_FOLD_WORK // signs.size, 1))
    held = np.flatnonzero(fold < used)
    kept = np.repeat(fold != np.arange(used)[:, None], len(signs), axis=0)
    hinge = replace(hinge, y=np.tile(signs, (used, 1)), cost=kept * hinge.cost)
    space = replace(space, effort=replace(space.effort, tol=max(space.effort.tol, _HELD_OUT_TOL)))
    for solution in svm_path(space.problem(rows, "dual"), hinge, penalties):
        scores = solution.scores.reshape(used, len(signs), -1)[fold[held], :, held]
        yield HeldOut(held, leads(scores, y[held]).min(axis=1), known[winners(scores)], solution)


def expected_error(
    space: Space, rows: Rows, classes: NDArray, class_weight: Any, C: float, seed: int
) -> float:
    """Cross-validate the error rate of one SVM."""
    (found,) = held_out(space, rows, classes, class_weight, [C], seed)
    groups = None if rows.groups is None else rows.groups[found.rows]
    return float(unit_shares(len(found.rows), groups)[0] @ (found.margins <= 0))
