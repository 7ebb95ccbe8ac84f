"""Learn from the prior rows. Nothing in this file is ever handed a bound row."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import sqrt
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._certifiers._gaussian import ROUNDING, UNDERFLOW
from .._core._sample import FOLDS, Rows
from .._core._scores import leads
from ._kernels._weights import Weights, side_by_side
from ._solvers._problem import Hinge, Problem, Solution
from ._space import Space, targets


@dataclass(frozen=True, eq=False)
class Prior:
    """The SVM w_r of the prior rows. Without `weights`, the prior sits at the origin."""

    weights: Weights | None = None
    norm: float = 0.0
    extent: float = 0.0
    typical_margin: float = 1.0  # root mean square over the prior rows, of the unit vector
    solution: Solution | None = None


def is_slow(solution: Solution | None) -> bool:
    """Say whether a greater C would be dear enough to ask first if it is worth solving."""
    return solution is not None and solution.epochs > 4 and solution.beta.shape[1] >= 1000


def svm_path(
    problem: Problem, y: NDArray, weight: NDArray, penalties: Sequence[float]
) -> Iterator[Solution]:
    """Solve for rising penalties, each from the solution before."""
    solution = None
    for C in penalties:
        solution = problem.solve(Hinge(y, C * weight), solution)
        yield solution


def learn_priors(
    space: Space, rows: Rows, classes: NDArray, class_weight: Any, penalties: Sequence[float]
) -> Iterator[list[Prior]]:
    """Yield the prior of each penalty in order, in runs that end at a slow solve."""
    problem = space.problem(rows)
    weight = rows.training_weight(class_weight, classes)
    run: list[Solution] = []
    path = svm_path(problem, targets(rows.y, len(classes)), weight, penalties)
    for done, solution in enumerate(path, start=1):
        run.append(solution)
        if done == len(penalties) or is_slow(solution):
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
        if square > 1e3 * ROUNDING * extent**2 + UNDERFLOW and typical > 0:
            priors.append(Prior(weights, sqrt(square), extent, typical / sqrt(square), solution))
        else:  # the vector is zero, or rounding has swallowed its direction
            priors.append(Prior(solution=solution))
    return priors


def held_out_margins(
    space: Space,
    rows: Rows,
    classes: NDArray,
    class_weight: Any,
    penalties: Sequence[float],
    seed: int,
) -> Iterator[tuple[NDArray, Solution | None]]:
    """Cross-validate the SVM of each penalty, and yield each row's least lead when held out.

    A fold is just another weight vector whose held-out rows cost nothing, so all folds share
    the kernel rows, and the solver's own scores are the held-out ones.
    """
    known, y = np.unique(rows.y, return_inverse=True)
    if len(known) < 2:
        yield from ((np.zeros(len(rows)), None) for _ in penalties)
        return
    signs, fold = targets(y, len(known)), rows.folds(FOLDS, seed)
    kept = np.repeat(fold != np.arange(FOLDS)[:, None], len(signs), axis=0)
    weight = kept * rows.training_weight(class_weight, classes)
    for solution in svm_path(space.problem(rows), np.tile(signs, (FOLDS, 1)), weight, penalties):
        scores = solution.scores.reshape(FOLDS, len(signs), -1)[fold, :, np.arange(len(rows))]
        yield leads(scores, y).min(axis=1), solution
