"""The one quadratic programme behind every SVM here, and what its solvers share.

With labels y = ±1, costs c and fixed scores s (zero, or those of the prior), the primal is

    minimise  ½‖v‖² + Σ c max(0, 1 − y (s + v·φ(x)))

and the dual, in β = yα with v = Σ β φ(x), has only a box:

    minimise  ½ βᵀKβ − (y − s)ᵀβ   with β between 0 and y c.

Arrays have one row per weight vector (a class against the rest, or a fold) and one column per
training row.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import brentq
from tqdm.auto import tqdm

from ..._core._cancellation import checkpoint
from .._kernels._functions import Kernel
from .._kernels._weights import Weights

NO_LIMIT = 2**31  # a `max_iter` that no solve reaches, and that fits an int64 when times the rows


@dataclass(frozen=True, eq=False)
class Hinge:
    """The data term of the programme."""

    y: NDArray
    cost: NDArray
    fixed: NDArray | float = 0.0

    def box(self) -> tuple[NDArray, NDArray, NDArray]:
        """Give the dual's linear term, and its lower and upper limits."""
        limit = self.y * self.cost
        return self.y - self.fixed, np.minimum(limit, 0), np.maximum(limit, 0)


class DualState(NamedTuple):
    """The dual programme with its current point, which a solver improves in place."""

    target: NDArray  # the linear term y − s
    lower: NDArray
    upper: NDArray
    beta: NDArray
    scores: NDArray  # Kβ

    def select(self, index: Any) -> "DualState":
        """Index every array alike."""
        return DualState(*(part[index] for part in self))

    def vectors(self) -> list["DualState"]:
        """Give a view of each weight vector's own programme."""
        return [self.select(k) for k in range(len(self.beta))]

    def kkt_violations(self) -> NDArray:
        """Give each coefficient's steepest feasible descent; negative if a limit blocks it."""
        descent = self.target - self.scores
        return np.maximum(
            np.where(self.beta < self.upper, descent, -np.inf),
            np.where(self.beta > self.lower, -descent, -np.inf),
        )


class Convergence(NamedTuple):
    """How a descent ended: its coordinate steps, and whether the duality gap closed."""

    steps: int
    converged: bool


@dataclass(frozen=True, eq=False)
class Solution:
    """What a solver returns. The scores are its own, and may be of single precision."""

    beta: NDArray
    scores: NDArray  # v·φ(x) of the training rows
    epochs: float = 0.0  # steps per training row, for the slowest vector
    converged: bool = True

    @classmethod
    def of(cls, state: DualState, ends: list[Convergence]) -> "Solution":
        """Record where the descents on `state` ended."""
        epochs = max(end.steps for end in ends) / state.beta.shape[1]
        converged = all(end.converged for end in ends)
        return cls(state.beta, state.scores, epochs, converged)


@dataclass(frozen=True)
class Effort:
    """When a solver stops, how much memory it may take, and whether it shows progress."""

    tol: float
    max_iter: int
    cache_bytes: int
    verbose: bool = False


class Problem:
    """A set of training rows, on which many programmes can be solved with shared kernel work."""

    def __init__(self, kernel: Kernel, X: Any, index: NDArray, effort: Effort) -> None:
        self.kernel, self.X, self.index, self.effort = kernel, X, index, effort

    @cached_property
    def diagonal(self) -> NDArray:
        """‖φ(x)‖² of the rows."""
        return self.kernel.diagonal(self.X, self.index)

    def solve(self, hinge: Hinge, start: Solution | None = None) -> Solution:
        """Minimise, from an earlier solution on the same rows if there is one."""
        raise NotImplementedError

    def solve_with_free_scale(
        self, hinge: Hinge, prior_scores: NDArray, start: Solution | None, eta: float
    ) -> tuple[float, Solution]:
        """Solve the η-prior SVM, whose fixed scores are η times the prior's, with η a variable.

        The optimum for a given η is convex in η, with slope −Σ β·prior_scores. That slope's root is
        the dual's one equality constraint, so a bracket on η leaves only the box.
        """
        solved: dict[float, Solution] = {}

        def residual(value: float) -> float:
            """Give the equality constraint's residual, which is minus the slope in η."""
            if value not in solved:
                nearest = solved[min(solved, key=lambda e: abs(e - value))] if solved else start
                solved[value] = self.solve(replace(hinge, fixed=value * prior_scores), nearest)
            return float((solved[value].beta * prior_scores).sum())

        step = np.sign(residual(eta)) * max(abs(eta), 1e-3) / 2
        for _ in range(40):
            if not residual(eta):
                break
            if residual(eta + step) * step < 0:
                precision = max(self.effort.tol, 1e-12)
                eta = brentq(residual, eta, eta + step, xtol=precision * abs(step), disp=False)
                break
            eta, step = eta + step, 2 * step
        residual(eta)
        return float(eta), solved[eta]

    def apply(self, beta: NDArray) -> NDArray:
        """Compute the scores Kβ."""
        raise NotImplementedError

    def grown(self, X: Any, index: NDArray) -> "Problem | None":
        """Hand this problem's work on to one of the same rows and more, if any is worth keeping."""
        return None

    def weights(self, beta: NDArray) -> Weights:
        """Write a solution as exact vectors in the feature space."""
        return Weights.over(self.kernel, self.X, self.index, beta.T)

    @contextmanager
    def progress(self, task: str) -> Iterator[Callable[[int], Any]]:
        """Give a function that counts steps, on a progress bar if the user asked for one.

        Every solver calls it often, so it is also where an abandoned solve ends.
        """
        if not self.effort.verbose:
            yield lambda steps: checkpoint()
            return
        title = f"{task} on {len(self.index)} rows"
        with tqdm(desc=title, unit=" steps", unit_scale=True, leave=False) as bar:

            def count(steps: int) -> None:
                checkpoint()
                bar.update(steps)

            yield count

    def _initial_state(self, hinge: Hinge, start: Solution | None) -> DualState:
        """Lay the programme out as the compiled steps need it."""
        parts = *hinge.box(), *self._warm_start(hinge, start)
        return DualState(*map(np.ascontiguousarray, parts))

    def _warm_start(self, hinge: Hinge, start: Solution | None) -> tuple[NDArray, NDArray]:
        """Move a solution into the new box, then along its ray to the best point."""
        target, lower, upper = hinge.box()
        if start is None:
            return np.zeros(target.shape), np.zeros(target.shape)
        beta, scores = start.beta, start.scores
        if ((beta < lower) | (beta > upper)).any():
            beta = np.clip(beta, lower, upper)
            scores = self.apply(beta)
        used = beta != 0
        to_limit = np.divide(lower + upper, beta, out=np.full(beta.shape, np.inf), where=used)
        curvature = (beta * scores).sum(axis=1)
        best = (beta * target).sum(axis=1) / np.where(curvature > 0, curvature, np.inf)
        factor = np.clip(best, 0, to_limit.min(axis=1))[:, None]
        return np.clip(factor * beta, lower, upper), factor * scores
