"""The feature space of one fit, and the solver that works in it."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import ceil

import numpy as np
from numpy.typing import NDArray
from sklearn.exceptions import ConvergenceWarning

from .._core._sample import Rows
from ._kernels._functions import Kernel
from ._kernels._landmarks import Landmarks
from ._solvers._primal import MAX_ROWS, PrimalProblem
from ._solvers._problem import Effort, Problem, Solution


@dataclass(frozen=True, eq=False)
class Space:
    """A kernel with its width settled, from the prior rows or for a price."""

    kernel: Kernel
    width_cost: float  # paid where there were no prior rows to set the width
    solver: str
    effort: Effort
    single: bool  # whether the solver's own kernel rows are float32
    landmarks: Landmarks | None

    def problem(self, rows: Rows) -> Problem:
        """Set up the solver on some rows."""
        arguments = self.kernel, rows.X, rows.index, self.effort
        if self.solver == "cvxpy":
            refuse_large_primal(len(rows))
            return PrimalProblem(*arguments)
        # These import numba, which a small fit never needs.
        from ._solvers._features import FeatureProblem
        from ._solvers._working_set import KernelProblem

        if self.landmarks is not None or self.kernel.function == "linear":
            return FeatureProblem(*arguments, self.landmarks)
        return KernelProblem(*arguments, single=self.single)


def refuse_large_primal(n_rows: int) -> None:
    """Stop a cvxpy fit that would run for hours."""
    if n_rows > MAX_ROWS:
        raise ValueError(
            f'solver="cvxpy" is limited to {MAX_ROWS} rows in one programme, and this one has '
            f'{n_rows}. Use solver="dual", which solves the same problem.'
        )


def targets(y: NDArray, n_classes: int) -> NDArray:
    """Write labels as ±1: one row for two classes, else each class against the rest."""
    positive = np.array([1]) if n_classes == 2 else np.arange(n_classes)
    return np.where(y == positive[:, None], 1.0, -1.0)


def iterations(solutions: Sequence[Solution]) -> int:
    """Count the iterations of the longest solve."""
    return max([1, *(ceil(solution.epochs) for solution in solutions)])


def unsolved(solutions: Sequence[Solution]) -> Warning | None:
    """Give the warning that is due if a solver stopped early."""
    if all(solution.converged for solution in solutions):
        return None
    return ConvergenceWarning(
        "The solver stopped before it converged. The certificate holds for the weights that it "
        "returned. For better weights raise max_iter, lower C, or scale the features."
    )
