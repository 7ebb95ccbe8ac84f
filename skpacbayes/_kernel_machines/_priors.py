"""Learn from the prior rows. Nothing in this file is ever handed a bound row."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from math import sqrt
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._certifiers._gaussian import ROUNDING, UNDERFLOW
from .._core._sample import SampleRows
from .._core._scores import leads
from ._kernels._weights import Weights, side_by_side
from ._solvers._problem import Hinge, Problem, Solution
from ._space import Space

_SLOW = 4  # passes over the rows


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


def svm_path(problem: Problem, hinge: Hinge, penalties: Sequence[float]) -> Iterator[Solution]:
    """Solve for rising multiples of the costs, each from the solution before."""
    solution = None
    for C in penalties:
        solution = problem.solve(replace(hinge, cost=C * hinge.cost), solution)
        yield solution


def learn_priors(
    space: Space, rows: SampleRows, classes: NDArray, class_weight: Any, penalties: Sequence[float]
) -> Iterator[list[Prior]]:
    """Yield the prior of each penalty in runs, which end at a slow solve so the caller may stop."""
    problem = space.problem(rows)
    weight = rows.training_weight(class_weight, classes)
    run: list[Solution] = []
    path = svm_path(problem, space.hinge(rows.y, len(classes), weight), penalties)
    for done, solution in enumerate(path, start=1):
        run.append(solution)
        # Scoring a run together saves passes over the kernel. The linear one has none to save,
        # and its vectors are as long as the features are many.
        if done == len(penalties) or solution.epochs > _SLOW or space.kernel.function == "linear":
            yield _describe(problem, rows, run)
            run = []


def _describe(problem: Problem, rows: SampleRows, solutions: list[Solution]) -> list[Prior]:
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
