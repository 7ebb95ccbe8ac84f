"""The primal programmes as the papers write them, solved by cvxpy in blocks of rows.

An interior-point method takes time cubic in the rows. But hold the coefficients of all the other
rows, and their scores become a fixed term: what is left for a block is the prior SVM's own
programme. So each round solves that for the rows that are furthest from optimal, until the duality
gap over all the rows closes. Few rows make a single block, and so the whole programme.
"""

from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.linalg.lapack import dpstrf

from .._kernels._threads import loading
from ._features import FeatureProblem
from ._problem import DualState, Hinge, Problem, Solution
from ._steps import duality_gap
from ._working_set import KernelProblem

BLOCK_ROWS = 160
_LEAST_TOL = 1e-4  # a gap that counts as closed, where cvxpy's own precision can close it no more
_OFF_MARGIN = 1e-3
# QDLDL takes half the time of the default on a block. The held scores can make the objective large,
# so its relative gap must be small for the multipliers to be precise.
_CLARABEL = {"direct_solve_method": "qdldl", "tol_gap_rel": 1e-12}


class Programme(NamedTuple):
    """The SVM of one block. With several classes, each vector has its own rows and features."""

    features: Any  # one row φ(x) for each of the block's rows
    y: NDArray
    cost: NDArray
    fixed: NDArray  # the scores that this block cannot change
    prior_scores: NDArray | None = None  # if η is a variable
    reward: float = 0.0  # what the rows outside the block gain by a unit of η

    def solve(self, max_iter: int) -> tuple[NDArray | None, int]:
        """Give the coefficients β of v = Σ β φ(x), if cvxpy finds any, and its iterations."""
        with loading:
            import cvxpy as cp

        v = cp.Variable(self.features.shape[1])
        slack = cp.Variable(len(self.y), nonneg=True)
        scores = self.fixed + self.features @ v
        objective = cp.sum_squares(v) / 2 + self.cost @ slack
        if self.prior_scores is not None:
            eta = cp.Variable()
            scores += eta * self.prior_scores
            objective -= eta * self.reward
        margins = cp.multiply(self.y, scores)
        constraint = margins >= 1 - slack
        status, iterations = _run(cp.Problem(cp.Minimize(objective), [constraint]), max_iter)
        if status not in cp.settings.SOLUTION_PRESENT:
            return None, iterations
        # The multipliers of the margins are the coefficients. An interior point never quite
        # reaches a limit, so those of rows that are off the margin are put there.
        alpha = np.clip(constraint.dual_value, 0, self.cost)
        if status in (cp.OPTIMAL, cp.OPTIMAL_INACCURATE):
            alpha[margins.value > 1 + _OFF_MARGIN] = 0
            alpha = np.where(margins.value < 1 - _OFF_MARGIN, self.cost, alpha)
        return self.y * alpha, iterations


def _run(problem: Any, max_iter: int) -> tuple[str, int]:
    """Take the steps of ``problem.solve``, without its warnings: the duality gap is checked."""
    import cvxpy as cp

    options = {**_CLARABEL, "max_iter": max_iter}
    data, chain, inverse = problem.get_problem_data(cp.CLARABEL, solver_opts=options)
    answer = chain.solve_via_data(problem, data, solver_opts=options)
    solution = chain.invert(answer, inverse)
    if solution.status in cp.settings.SOLUTION_PRESENT:
        problem.unpack(solution)
    return solution.status, answer.iterations


class PrimalProblem(Problem):
    """Solve one `Programme` after another. No matrix larger than a block's is held.

    The weights are rebuilt from the multipliers. Where features differ in scale by 10⁴ or more,
    that magnifies their error, while cvxpy still reports success. So if the blocks stall with the
    gap open, the dual solver takes over.
    """

    def apply(self, beta: NDArray) -> NDArray:
        """Compute the scores Kβ."""
        return self.weights(beta).scores(self.X).T

    def solve(self, hinge: Hinge, start: Solution | None = None) -> Solution:
        """Solve the SVM, or the prior SVM if the hinge has fixed scores."""
        state = self._initial_state(hinge, start)
        _, solution = self._solve_in_blocks(hinge, state, None)
        if not self._has_stalled(solution):
            return solution
        retry = self._checked(hinge, self._dual.solve(hinge))
        return retry if retry.converged else solution

    def solve_with_free_scale(
        self, hinge: Hinge, prior_scores: NDArray, start: Solution | None, eta: float
    ) -> tuple[float, Solution]:
        """Solve the η-prior SVM, with η a variable of each programme."""
        state = self._initial_state(replace(hinge, fixed=eta * prior_scores), start)
        state.beta[:] = _balanced(state.beta, prior_scores)
        state.scores[:] = self.apply(state.beta)
        found, solution = self._solve_in_blocks(hinge, state, prior_scores)
        if not self._has_stalled(solution):
            return found, solution
        eta, retry = self._dual.solve_with_free_scale(hinge, prior_scores, None, eta)
        retry = self._checked(replace(hinge, fixed=eta * prior_scores), retry)
        return (eta, retry) if retry.converged else (found, solution)

    def _solve_in_blocks(
        self, hinge: Hinge, state: DualState, prior_scores: NDArray | None
    ) -> tuple[float, Solution]:
        """Improve `state` in place. An iteration of cvxpy's is a step for each row of its block."""
        eta, epochs = 0.0, 0.0
        random = np.random.default_rng(0)
        with self.progress("SVM") as count:
            while True:
                if prior_scores is not None:
                    eta = _best_eta(hinge, state.scores, prior_scores)
                    hinge = replace(hinge, fixed=eta * prior_scores)
                    state.target[:] = hinge.y - hinge.fixed
                unsolved = _open_gaps(state, self.effort.tol)
                if not unsolved.any() or epochs >= self.effort.max_iter:
                    break
                blocks = _choose_blocks(state, prior_scores, random)
                if prior_scores is None:  # else η ties the vectors together
                    blocks[~unsolved] = False
                programme = self._programme(hinge, state, blocks, prior_scores)
                found, iterations = programme.solve(min(self.effort.max_iter, 200))
                steps = iterations * int(blocks.sum(axis=1).max())
                count(steps)
                epochs += steps / len(self.index)
                if found is None or not self._improve(state, blocks, found):
                    break
        return eta, self._checked(hinge, Solution(state.beta, state.scores, epochs))

    def _programme(
        self, hinge: Hinge, state: DualState, blocks: NDArray, prior_scores: NDArray | None
    ) -> Programme:
        """Write the programme of the marked coefficients, with all the others held."""
        parts = [self._features(np.flatnonzero(rows)) for rows in blocks if rows.any()]
        features = sparse.block_diag([sparse.coo_array(part) for part in parts], "csr")
        others = state.scores[blocks] - features @ (features.T @ state.beta[blocks])
        y, cost = hinge.y[blocks], (state.upper - state.lower)[blocks]
        if prior_scores is None:
            fixed = np.broadcast_to(hinge.fixed, blocks.shape)[blocks]
            return Programme(features, y, cost, fixed + others)
        reward = float(state.beta[~blocks] @ prior_scores[~blocks])
        return Programme(features, y, cost, others, prior_scores[blocks], reward)

    def _features(self, rows: NDArray) -> NDArray:
        """Give rows φ(x) that have the kernel's inner products: its Cholesky factor."""
        X = self.X[rows]
        gram = self.kernel.against(X, self.index[rows]).matrix(X) + self.kernel.bias
        # Pivoting copes with a singular matrix, and gives no more columns than its rank.
        factor, order, rank, _ = dpstrf(gram, lower=True)
        if not rank:
            return np.zeros((len(rows), 1))
        return np.tril(factor)[np.argsort(order), :rank]

    def _improve(self, state: DualState, blocks: NDArray, found: NDArray) -> bool:
        """Take a block's coefficients, unless they fail to improve the dual objective."""
        change = np.zeros(state.beta.shape)
        change[blocks] = found - state.beta[blocks]
        moved = self.apply(change)
        if not np.vdot(change, state.target - state.scores - moved / 2) > 0:
            return False
        state.beta[blocks] = found
        state.scores[:] += moved
        return True

    def _checked(self, hinge: Hinge, solution: Solution) -> Solution:
        """Measure the gap from fresh scores, since running sums drift on badly scaled data."""
        scores = self.apply(solution.beta)
        state = DualState(*hinge.box(), solution.beta, scores)
        closed = not _open_gaps(state, max(self.effort.tol, _LEAST_TOL)).any()
        return replace(solution, scores=scores, converged=solution.converged and closed)

    def _has_stalled(self, solution: Solution) -> bool:
        return not solution.converged and solution.epochs < self.effort.max_iter

    @cached_property
    def _dual(self) -> Problem:
        if self.kernel.function == "linear":
            return FeatureProblem(self.kernel, self.X, self.index, self.effort, None)
        return KernelProblem(self.kernel, self.X, self.index, self.effort, single=False)


def _open_gaps(state: DualState, tol: float) -> NDArray:
    """Say of each vector whether its relative duality gap is above `tol`."""
    with np.errstate(all="ignore"):
        gaps, primals = np.array([duality_gap(*vector) for vector in state.vectors()]).T
    return ~(gaps <= tol * primals)


def _choose_blocks(
    state: DualState, prior_scores: NDArray | None, random: np.random.Generator
) -> NDArray:
    """Mark each vector's block: up to half of it rows on the margin, and then the worst violators.

    As many violators are to rise as to fall. With a free η that goes for their terms of
    Σ β·prior_scores, since the block can move only if that sum stays at zero.
    """
    blocks = np.zeros(state.beta.shape, bool)
    signs = np.ones(blocks.shape) if prior_scores is None else np.where(prior_scores < 0, -1, 1)
    for vector, block, sign in zip(state.vectors(), blocks, signs, strict=True):
        target, lower, upper, beta, scores = vector
        if np.count_nonzero(lower < upper) <= BLOCK_ROWS:
            block[lower < upper] = True
            continue
        free = np.flatnonzero((lower < beta) & (beta < upper))
        block[random.permutation(free)[: BLOCK_ROWS // 2]] = True
        for direction, share in ((sign, 0.5), (-sign, 1.0)):
            rows = np.flatnonzero(np.where(direction > 0, beta < upper, beta > lower) & ~block)
            violation = (direction * (target - scores))[rows]
            count = int(share * (BLOCK_ROWS - block.sum()))
            block[rows[np.argsort(-violation, kind="stable")[:count]]] = True
    return blocks


def _balanced(beta: NDArray, prior_scores: NDArray) -> NDArray:
    """Shrink coefficients until Σ β·prior_scores = 0, which a free η demands of the dual."""
    terms = beta * prior_scores
    up, down = terms[terms > 0].sum(), -terms[terms < 0].sum()
    if up > down:
        return np.where(terms > 0, beta * (down / up), beta)
    if down > up:
        return np.where(terms < 0, beta * (up / down), beta)
    return beta


def _best_eta(hinge: Hinge, scores: NDArray, prior_scores: NDArray) -> float:
    """Minimise the hinge loss over η alone. That is a weighted quantile of the hinges' corners."""
    slopes = hinge.y * hinge.cost * prior_scores
    used = slopes != 0
    if not used.any():
        return 0.0
    slopes = slopes[used]
    # A hair past each corner, or rounding would leave a loss where the prior separates the rows.
    corners = (hinge.y * (1 + 1e-12) - scores)[used] / prior_scores[used]
    order = np.argsort(corners)
    # The loss falls at first by the positive slopes, and each corner turns it up by its own.
    turned = np.cumsum(np.abs(slopes[order]))
    place = np.searchsorted(turned, slopes[slopes > 0].sum())
    return float(corners[order[min(place, len(order) - 1)]])
