"""Learn a prior: its direction, which is the SVM of the prior rows, and its ladder of scales.

Nothing in this file is ever handed a bound row.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from math import sqrt
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._certifiers._gaussian import ROUNDING, RUNGS, UNDERFLOW, Ladder
from .._core._sample import SampleRows
from .._core._scores import leads
from ._kernels._weights import Weights, side_by_side
from ._screening import expected_error
from ._solvers._problem import Hinge, Problem, Solution
from ._space import Space

_SLOW = 4  # passes over the rows
# A stretched prior covers a range of scales by itself, so a few typical margins are enough.
_STRETCHED_RUNGS = np.array([2.0, 16.0, 256.0])
_PROBIT_RUNGS = np.array([2.0, 8.0, 32.0, 4096.0])
_TOP_WEIGHT = 0.85  # of the greatest rung and θ, where the bound is nearly a hold-out's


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


class PriorRows(NamedTuple):
    """All that a ladder may depend on, besides the prior."""

    space: Space
    rows: SampleRows
    classes: NDArray
    seed: int
    expected_risk: float  # of this prior, if it has been estimated from those rows


LadderRule = Callable[[Prior, PriorRows], Ladder]


def mixture(prior: Prior, source: PriorRows) -> Ladder:
    """Mix round Gaussians at many scales."""
    return Ladder.mixture(RUNGS / prior.typical_margin)


def hold_out_mixture(prior: Prior, source: PriorRows) -> Ladder:
    """Mix the same, with the top rung tuned for a posterior that stays at the prior."""
    ladder = Ladder.mixture(RUNGS / prior.typical_margin, top=_TOP_WEIGHT)
    return replace(ladder, expected_risk=source.expected_risk, catoni_from=len(RUNGS) - 1)


@dataclass(frozen=True)
class Stretched:
    """One Gaussian that is stretched by `tau`, or a mixture of three."""

    tau: float | None

    def __call__(self, prior: Prior, source: PriorRows) -> Ladder:
        """Stretch by `tau`, or by three multiples of the prior's typical margin."""
        if self.tau is None:
            return Ladder.stretched(_STRETCHED_RUNGS / prior.typical_margin)
        return Ladder.stretched(np.array([self.tau]))


@dataclass(frozen=True, eq=False)
class CatoniMixture:
    """A few round Gaussians, with Catoni's c given or set from a cross-validated error."""

    catoni_c: float | None
    C: float
    class_weight: Any

    def __call__(self, prior: Prior, source: PriorRows) -> Ladder:
        """Scale the rungs by the prior's typical margin, and tune Catoni's inequality."""
        ladder = Ladder.mixture(_PROBIT_RUNGS / prior.typical_margin, top=_TOP_WEIGHT)
        if self.catoni_c is not None:
            return replace(ladder, catoni_c=self.catoni_c)
        if prior.given:  # nothing says what risk to expect of it, so the kl bound serves
            return ladder
        space, rows, classes, seed, _ = source
        expected = expected_error(space, rows, classes, self.class_weight, self.C, seed)
        return replace(ladder, expected_risk=expected)
