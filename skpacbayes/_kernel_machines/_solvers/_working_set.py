"""The dual solver for kernels: working sets, over rows that are computed on demand."""

import sys
from collections.abc import Callable
from copy import copy
from dataclasses import dataclass, field
from math import isqrt
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._kernels._functions import FEW_ROWS, Kernel
from .._kernels._threads import for_blocks
from . import _steps
from ._problem import Convergence, DualState, Effort, Hinge, Problem, Solution

_STEPS_PER_CALL = 20_000
_FIRST_ACTIVE = 2048
_WORK_PER_ROW = 32  # of one working set, counted in kernel values that take as long

_numpy_steps_left = 6000  # in NumPy these take about as long as loading the compiled code


def _descend(gram: NDArray, slot: NDArray, *arguments: Any) -> tuple[int, int, int]:
    """Run `_steps.descend` in NumPy until numba is worth its wait, and compiled from then on.

    Both take the same steps to the last bit, so no result depends on when a process changes over.
    """
    global _numpy_steps_left
    if _numpy_steps_left <= 0 or len(slot) > FEW_ROWS or "numba" in sys.modules:
        return _steps.machine_code(_steps.descend)(gram, slot, *arguments)
    with np.errstate(all="ignore"):  # as compiled code is silent
        status, steps, size = _steps.descend(gram, slot, *arguments)
    _numpy_steps_left -= steps
    return status, steps, size


@dataclass(eq=False)
class _Descent:
    """One vector's descent, which stops whenever it needs kernel rows."""

    vector: DualState
    tol: float
    rest: float = 0.0  # the primal objective outside these rows
    work: NDArray = field(default_factory=lambda: np.zeros(_steps.WORKING_SET, np.int64))
    size: int = 0
    spent: int = 0
    status: int = _steps.PAUSED

    def advance(self, cache: "_RowCache", budget: int) -> None:
        allowed = min(budget - self.spent, _STEPS_PER_CALL)
        limits = self.work, self.size, self.tol, self.rest, allowed
        self.status, steps, self.size = _descend(
            cache.gram, cache.slot, cache.bias, *self.vector, *limits
        )
        self.spent += steps

    def goes_on(self, budget: int) -> bool:
        paused = self.status == _steps.PAUSED and self.spent < budget
        return paused or self.status == _steps.NEEDS_ROWS


class _RowCache:
    """The Gram matrix of some rows, filled as far as it is asked for. It never evicts."""

    def __init__(self, kernel: Kernel, X: Any, index: NDArray, gram: NDArray) -> None:
        self.X, self.bias, self.gram = X, kernel.bias, gram  # `gram` may have room for more rows
        self.basis = kernel.against(X, index, gram.dtype)
        self.slot = np.full(len(index), -1)
        self.filled = 0

    def fetch(self, *parts: NDArray) -> None:
        wanted = np.zeros(len(self.slot), bool)
        for rows in parts:
            wanted[rows] = True
        (missing,) = (wanted & (self.slot < 0)).nonzero()
        if len(missing):
            start, self.filled = self.filled, self.filled + len(missing)
            self.basis.matrix(self.X[missing], out=self.gram[start : self.filled, : len(self.slot)])
            self.slot[missing] = np.arange(start, self.filled)

    def grown(self, X: Any, index: NDArray) -> "_RowCache":
        """Hand the values on to a cache of these rows and some more."""
        n, kernel = len(self.slot), self.basis.kernel
        cache = _RowCache(kernel, X, index, self.gram)
        cache.slot[:n], cache.filled = self.slot, self.filled
        cache.fetch(np.arange(n, len(index)))
        # The new rows are the old rows' new columns.
        (old,) = (self.slot >= 0).nonzero()
        self.gram[self.slot[old], n : len(index)] = self.gram[self.filled : cache.filled, old].T
        return cache

    def apply(self, beta: NDArray) -> NDArray:
        used = np.flatnonzero(beta.any(axis=0))
        self.fetch(used)
        coef = np.zeros((len(beta), self.filled), self.gram.dtype)
        coef[:, self.slot[used]] = beta[:, used]
        scores = coef @ self.gram[: self.filled, : len(self.slot)]
        return scores + self.bias * beta.sum(axis=1, keepdims=True)

    def descend(self, descents: list[_Descent], budget: int, count: Callable) -> list[Convergence]:
        """Improve the vectors in place, side by side.

        Rows are fetched only while all descents wait, so no result depends on the threads.
        """
        running = list(descents)
        while running:
            before = sum(descent.spent for descent in running)
            for_blocks(
                lambda one: running[one.start].advance(self, budget),
                len(running),
                1,
                work=len(running) * len(self.slot) * _WORK_PER_ROW,
            )
            count(sum(descent.spent for descent in running) - before)
            self.fetch(*(descent.work[: descent.size] for descent in running))
            running[:] = [descent for descent in running if descent.goes_on(budget)]
        return [Convergence(d.spent, d.status == _steps.CONVERGED) for d in descents]


class KernelProblem(Problem):
    """Solve over the whole Gram matrix if it fits the cache, else over shrinking active sets."""

    def __init__(
        self, kernel: Kernel, X: Any, index: NDArray, effort: Effort, *, single: bool, room: int = 0
    ) -> None:
        super().__init__(kernel, X, index, effort)
        n = len(index)
        dtype = np.dtype(np.float32 if single else np.float64)
        most = max(isqrt(effort.cache_bytes // dtype.itemsize), _steps.WORKING_SET)
        self.capacity = min(n + room, most)
        self.memory = np.empty(self.capacity**2, dtype)
        self.whole = None
        if n <= self.capacity:
            self.whole = _RowCache(kernel, X, index, self._square(self.capacity))

    def grown(self, X: Any, index: NDArray) -> Problem | None:
        """Append rows within the spare room, and keep the kernel's values."""
        if self.whole is None or len(index) > self.capacity:
            return None
        problem = copy(self)
        vars(problem).pop("diagonal", None)
        problem.X, problem.index, problem.whole = X, index, self.whole.grown(X, index)
        return problem

    def apply(self, beta: NDArray) -> NDArray:
        """Compute the scores Kβ."""
        if self.whole is not None:
            return self.whole.apply(beta)
        return self._apply_to(self.X, beta)

    def _square(self, n: int) -> NDArray:
        return self.memory[: n * n].reshape(n, n)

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
                ends = [self._solve_in_rounds(state, budget, count)]
            else:
                descents = [_Descent(vector, tol) for vector in state.vectors()]
                ends = self.whole.descend(descents, budget, count)
        return Solution.of(state, ends)

    def _solve_in_rounds(self, state: DualState, budget: int, count: Callable) -> Convergence:
        """Solve on the rows that matter, then bring the other rows' scores up to date."""
        beta, scores = state.beta, state.scores
        tol, spent, random = self.effort.tol, 0, np.random.default_rng(0)
        while True:
            gaps, primals = np.array([_steps.duality_gap(*v) for v in state.vectors()]).T
            unsolved = np.flatnonzero(gaps > tol * primals)
            if not len(unsolved) or spent >= budget:
                return Convergence(spent, not len(unsolved))
            active = self._choose_active(state.select(unsolved), random)
            gram = self._square(len(active))
            cache = _RowCache(self.kernel, self.X[active], self.index[active], gram)
            descents = []
            for k in unsolved:
                vector = state.select((k, active))
                rest = max((beta[k] @ scores[k] - vector.beta @ vector.scores) / 2, 0.0)
                # No point in polishing while the rows outside are far from settled.
                local_tol = max(tol / 2, 0.03 * min(gaps[k] / primals[k], 1.0))
                descents.append(_Descent(vector, local_tol, rest))
            longest = max(end.steps for end in cache.descend(descents, budget - spent, count))
            change = np.zeros(beta.shape)
            for k, descent in zip(unsolved, descents, strict=True):
                change[k, active] = descent.vector.beta - beta[k, active]
                beta[k, active], scores[k, active] = descent.vector.beta, descent.vector.scores
            if not change.any():
                return Convergence(spent, converged=False)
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
