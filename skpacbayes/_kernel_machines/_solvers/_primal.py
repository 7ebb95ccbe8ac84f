"""The primal programmes as they are written in the papers, solved by cvxpy."""

import warnings
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._kernels._threads import loading
from .._kernels._weights import factorise
from ._features import FeatureProblem
from ._problem import DualState, Hinge, Problem, Solution
from ._steps import duality_gap
from ._working_set import KernelProblem

_LEAST_TOL = 1e-4  # a sound answer of cvxpy's has a far smaller gap, but `tol` does not steer it


class PrimalProblem(Problem):
    """Solve over an explicit factor Φ of the kernel, K = ΦΦᵀ, with an interior-point method.

    The weights are rebuilt from the multipliers. Where features differ in scale by 10⁴ or more,
    that magnifies their error, and the factor loses the small features, while cvxpy still reports
    success. So the duality gap is checked, and the dual solver takes over if it is open.
    """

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
        solution = self._checked(hinge, self._minimise(hinge, hinge.fixed))
        if solution.converged:
            return solution
        retry = self._checked(hinge, self._rescored(self._dual.solve(hinge)))
        return retry if retry.converged else solution

    def solve_with_free_scale(
        self, hinge: Hinge, prior_scores: NDArray, start: Solution | None, eta: float
    ) -> tuple[float, Solution]:
        """Solve the η-prior SVM."""
        with loading:
            import cvxpy as cp

        scale = cp.Variable()
        solution = self._minimise(hinge, scale * prior_scores)
        found = eta if scale.value is None else float(scale.value)
        solution = self._checked(replace(hinge, fixed=found * prior_scores), solution)
        if solution.converged:
            return found, solution
        eta, retry = self._dual.solve_with_free_scale(hinge, prior_scores, None, eta)
        retry = self._checked(replace(hinge, fixed=eta * prior_scores), self._rescored(retry))
        return (eta, retry) if retry.converged else (found, solution)

    @cached_property
    def _dual(self) -> Problem:
        if self.kernel.function == "linear":
            return FeatureProblem(self.kernel, self.X, self.index, self.effort, None)
        return KernelProblem(self.kernel, self.X, self.index, self.effort, single=False)

    def _rescored(self, solution: Solution) -> Solution:
        """Compute the dual solver's scores afresh: on such data its running sums drift."""
        return replace(solution, scores=self._dual.apply(solution.beta))

    def _checked(self, hinge: Hinge, solution: Solution) -> Solution:
        """Count a solution as converged only if the gap is closed for its own coefficients."""
        state = DualState(*hinge.box(), solution.beta, solution.scores)
        with np.errstate(all="ignore"):
            gaps, primals = np.array([duality_gap(*vector) for vector in state.vectors()]).T
        closed = bool((gaps <= max(self.effort.tol, _LEAST_TOL) * primals).all())
        return replace(solution, converged=solution.converged and closed)

    def _minimise(self, hinge: Hinge, fixed: Any) -> Solution:
        with loading:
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
