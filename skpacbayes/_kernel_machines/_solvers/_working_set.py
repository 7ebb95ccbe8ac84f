"""The dual solver for kernels: working sets, over rows that are computed on demand."""

from collections.abc import Callable
from math import isqrt
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._kernels._functions import Kernel
from . import _steps
from ._problem import DualState, Effort, Hinge, Outcome, Problem, Solution

_STEPS_PER_CALL = 20_000
_FIRST_ACTIVE = 2048


class _RowCache:
    """The Gram matrix of some rows, filled as far as it is asked for. It never evicts."""

    def __init__(self, kernel: Kernel, X: Any, index: NDArray, memory: NDArray) -> None:
        n = len(index)
        self.X, self.bias = X, kernel.bias
        self.basis = kernel.against(X, index, memory.dtype)
        self.gram = memory[: n * n].reshape(n, n)
        self.slot = np.full(n, -1)
        self.filled = 0

    def fetch(self, rows: NDArray) -> None:
        missing = rows[self.slot[rows] < 0]
        start, self.filled = self.filled, self.filled + len(missing)
        self.basis.matrix(self.X[missing], out=self.gram[start : self.filled])
        self.slot[missing] = np.arange(start, self.filled)

    def apply(self, beta: NDArray) -> NDArray:
        used = np.flatnonzero(beta.any(axis=0))
        self.fetch(used)
        coef = np.zeros((len(beta), self.filled), self.gram.dtype)
        coef[:, self.slot[used]] = beta[:, used]
        return coef @ self.gram[: self.filled] + self.bias * beta.sum(axis=1, keepdims=True)

    def descend(
        self, vector: DualState, tol: float, rest: float, budget: int, count: Callable
    ) -> Outcome:
        """Improve one vector in place. `rest` is the primal objective outside these rows."""
        work, size, spent = np.zeros(_steps.WORKING_SET, np.int64), 0, 0
        while True:
            allowed = min(budget - spent, _STEPS_PER_CALL)
            status, steps, size = _steps.descend(
                self.gram, self.slot, self.bias, *vector, work, size, tol, rest, allowed
            )
            spent += steps
            count(steps)
            if status == _steps.NEEDS_ROWS:
                self.fetch(work[:size])
            elif status != _steps.PAUSED or spent >= budget:
                return Outcome(spent, status == _steps.CONVERGED)


class KernelProblem(Problem):
    """Solve over the whole Gram matrix if it fits the cache, else over shrinking active sets."""

    def __init__(
        self, kernel: Kernel, X: Any, index: NDArray, effort: Effort, *, single: bool
    ) -> None:
        super().__init__(kernel, X, index, effort)
        n = len(index)
        dtype = np.dtype(np.float32 if single else np.float64)
        self.capacity = min(n, max(isqrt(effort.cache_bytes // dtype.itemsize), _steps.WORKING_SET))
        self.memory = np.empty(self.capacity**2, dtype)
        self.whole = _RowCache(kernel, X, index, self.memory) if self.capacity == n else None

    def apply(self, beta: NDArray) -> NDArray:
        """Compute the scores Kβ."""
        if self.whole is not None:
            return self.whole.apply(beta)
        return self._apply_to(self.X, beta)

    def _apply_to(self, X: Any, beta: NDArray) -> NDArray:
        used = np.flatnonzero(beta.any(axis=0))
        basis = self.kernel.against(self.X[used], self.index[used], self.memory.dtype)
        scores = basis.apply(X, beta[:, used].T).T
        return scores + self.kernel.bias * beta.sum(axis=1, keepdims=True)

    def solve(self, hinge: Hinge, start: Solution | None = None) -> Solution:
        """Minimise, from an earlier solution on the same rows if there is one."""
        state = self._initial_state(hinge, start)
        tol, budget = self.effort.tol, self.effort.max_iter * len(self.index)
        with self.progress("SVM") as count:
            if self.whole is None:
                outcomes = [self._solve_in_rounds(state, budget, count)]
            else:
                outcomes = [self.whole.descend(v, tol, 0.0, budget, count) for v in state.vectors()]
        return Solution.of(state, outcomes)

    def _solve_in_rounds(self, state: DualState, budget: int, count: Callable) -> Outcome:
        """Solve on the rows that matter, then bring the other rows' scores up to date."""
        beta, scores = state.beta, state.scores
        tol, spent, random = self.effort.tol, 0, np.random.default_rng(0)
        while True:
            gaps, primals = np.array([_steps.duality_gap(*v) for v in state.vectors()]).T
            unsolved = np.flatnonzero(gaps > tol * primals)
            if not len(unsolved) or spent >= budget:
                return Outcome(spent, not len(unsolved))
            active = self._choose_active(state.select(unsolved), random)
            cache = _RowCache(self.kernel, self.X[active], self.index[active], self.memory)
            change, longest = np.zeros(beta.shape), 0
            for k in unsolved:
                vector = state.select((k, active))
                rest = max((beta[k] @ scores[k] - vector.beta @ vector.scores) / 2, 0.0)
                # No point in polishing while the rows outside are far from settled.
                local_tol = max(tol / 2, 0.03 * min(gaps[k] / primals[k], 1.0))
                outcome = cache.descend(vector, local_tol, rest, budget - spent, count)
                longest = max(longest, outcome.steps)
                change[k, active] = vector.beta - beta[k, active]
                beta[k, active], scores[k, active] = vector.beta, vector.scores
            if not change.any():
                return Outcome(spent, converged=False)
            spent += max(longest, len(self.index) // 4)
            others = np.delete(np.arange(len(self.index)), active)
            scores[:, others] += self._apply_to(self.X[others], change)

    def _choose_active(self, state: DualState, random: np.random.Generator) -> NDArray:
        """Pick the free rows, then violators, then the rows about to become either."""
        lower, upper, beta = state.lower, state.upper, state.beta
        violation = state.kkt_violations().max(axis=0)
        free, violating = ((lower < beta) & (beta < upper)).any(axis=0), violation > 0
        others = min(2 * int(violating.sum()), 2 * int(beta.any(axis=0).sum()))
        size = min(self.capacity, max(int(free.sum()) + others, _FIRST_ACTIVE))
        # Violators are drawn at random. The worst ones are mostly of one class, or outliers, and
        # solving on those alone swings the solution from side to side.
        draw = random.random(len(violation))
        priority = np.where(violating, draw, violation)
        priority[free & (draw * free.sum() < 0.75 * size)] = np.inf
        return np.sort(np.argpartition(-priority, size - 1)[:size])
