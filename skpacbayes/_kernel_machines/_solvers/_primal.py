"""The primal programmes as they are written in the papers, solved by cvxpy."""

import warnings
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._kernels._landmarks import factorise
from ._problem import Hinge, Problem, Solution

MAX_ROWS = 2000


class PrimalProblem(Problem):
    """Solve over an explicit factor Φ of the kernel, K = ΦΦᵀ, with an interior-point method."""

    @cached_property
    def gram(self) -> NDArray:
        """The kernel matrix, with the bias."""
        return self.kernel.against(self.X, self.index).matrix(self.X) + self.kernel.bias

    @cached_property
    def factor(self) -> NDArray:
        """One row φ(x) per training row."""
        vectors, roots = factorise(self.gram, cutoff=1e-14)
        return vectors * roots if len(roots) else np.zeros((len(self.gram), 1))

    def apply(self, beta: NDArray) -> NDArray:
        """Compute the scores Kβ."""
        return beta @ self.gram

    def solve(self, hinge: Hinge, start: Solution | None = None) -> Solution:
        """Solve the SVM, or the prior SVM if the hinge has fixed scores."""
        return self._minimise(hinge, hinge.fixed)

    def solve_with_free_scale(
        self, hinge: Hinge, prior_scores: NDArray, start: Solution | None, eta: float
    ) -> tuple[float, Solution]:
        """Solve the η-prior SVM."""
        import cvxpy as cp

        scale = cp.Variable()
        solution = self._minimise(hinge, scale * prior_scores)
        return eta if scale.value is None else float(scale.value), solution

    def _minimise(self, hinge: Hinge, fixed: Any) -> Solution:
        import cvxpy as cp

        y, cost = hinge.y, np.broadcast_to(hinge.cost, hinge.y.shape)
        v = cp.Variable((len(y), self.factor.shape[1]))
        slack = cp.Variable(y.shape, nonneg=True)
        margins = cp.multiply(y, fixed + v @ self.factor.T) >= 1 - slack
        objective = cp.sum_squares(v) / 2 + cp.sum(cp.multiply(cost, slack))
        programme = cp.Problem(cp.Minimize(objective), [margins])
        try:
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "Solution may be inaccurate")  # see the status
                programme.solve(
                    solver=cp.CLARABEL,
                    canon_backend=cp.SCIPY_CANON_BACKEND,
                    max_iter=min(self.effort.max_iter, 200),
                )
        except cp.SolverError:
            return Solution(np.zeros(y.shape), np.zeros(y.shape), converged=False)
        # The multipliers of the margins are the coefficients of v's kernel expansion.
        alpha = np.zeros(y.shape)
        if programme.status in cp.settings.SOLUTION_PRESENT:
            alpha = np.clip(margins.dual_value, 0, cost)
        if programme.status == cp.OPTIMAL:
            # An interior point never reaches zero: rows that clear the margin have no coefficient.
            alpha[(margins.expr.value < -1e-3) & (alpha < 1e-6 * alpha.max())] = 0
        steps = programme.solver_stats.num_iters or 0
        return Solution(y * alpha, self.apply(y * alpha), steps, programme.status == cp.OPTIMAL)
