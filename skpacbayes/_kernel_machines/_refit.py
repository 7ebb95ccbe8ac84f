"""The SVM of all the rows, which has no certificate."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._core._sample import Sample
from ._fitted import KernelFit, Training
from ._kernels._threads import own_cores
from ._solvers._problem import Solution
from ._space import SpaceSettings


def refit_svm(
    settings: SpaceSettings,
    C: float,
    class_weight: Any,
    sample: Sample,
    start: tuple[NDArray, NDArray],
) -> KernelFit:
    """Solve on every row, from the positions and dual coefficients of an SVM on some of them."""
    rows, (index, dual) = sample.rows, start
    cost = C * rows.training_weight(class_weight, sample.classes)
    with own_cores():
        space = settings.for_sample(sample)
        problem, hinge = space.problem(rows), space.hinge(rows.y, len(sample.classes), cost)
        beta, known = np.zeros(hinge.y.shape), np.isin(index, rows.index)
        if space.landmarks is None:  # else the coefficients are not those of the dual
            beta[:, np.searchsorted(rows.index, index[known])] = dual[known].T
        beta = np.clip(beta, *hinge.box()[1:])
        solution = problem.solve(hinge, Solution(beta, problem.apply(beta)))
    return KernelFit(
        weights=problem.weights(solution.beta),
        feature_map=sample.prepared,
        training=Training.of(space.solver, [solution]),
    )
