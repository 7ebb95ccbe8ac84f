"""The dual solver for explicit features: the linear kernel, and kernels cut to low rank.

It runs coordinate descent. Where that is slow and the features are few, an interior-point method
takes over, whose work does not grow with C or with bad scaling.
"""

from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.utils.extmath import row_norms

from ..._core._cancellation import checkpoint
from .._kernels._functions import FEW_ROWS, Kernel
from .._kernels._weights import Landmarks, Weights
from . import _steps
from ._problem import Convergence, DualState, Effort, Hinge, Problem, Solution

_INTERIOR_FEATURES, _INTERIOR_VALUES = 1000, 30_000_000
_QUICK_INTERIOR = 2**22  # rows times features squared
_INTERIOR_ITERATIONS = 60
_BLOCK = 2**18  # weights


class FeatureProblem(Problem):
    """Solve by coordinate descent on the weight vector itself. No Gram matrix is formed."""

    def __init__(
        self, kernel: Kernel, X: Any, index: NDArray, effort: Effort, landmarks: Landmarks | None
    ) -> None:
        super().__init__(kernel, X, index, effort)
        self.landmarks = landmarks
        Z: Any = X if landmarks is None else landmarks.features(X)
        self.features = Z
        self.curvature = row_norms(Z, squared=True).astype(np.float64) + kernel.bias
        if sparse.issparse(Z):
            self.layout = Z.data, Z.indices, Z.indptr
        else:
            starts = np.arange(len(Z) + 1) * Z.shape[1]
            self.layout = Z.reshape(-1), np.empty(0, np.int64), starts

    def apply(self, beta: NDArray) -> NDArray:
        """Compute the scores Kβ."""
        return np.array([self._scores(w) for w in self._each_primal(beta)])

    def weights(self, beta: NDArray) -> Weights:
        """Write a solution as exact vectors in the feature space."""
        if self.landmarks is None:
            return super().weights(beta)
        primal = self._primal(beta)
        return self.landmarks.weights(primal[:, :-1].T, primal[:, -1])

    def solve(self, hinge: Hinge, start: Solution | None = None) -> Solution:
        """Minimise, from an earlier solution on the same rows if there is one."""
        state = self._initial_state(hinge, start)
        with self.progress("SVM") as count:
            pairs = zip(state.vectors(), self._each_primal(state.beta), strict=True)
            ends = [self._descend(vector, w, count) for vector, w in pairs]
        return Solution.of(state, ends)

    def _descend(self, vector: DualState, w: NDArray, count: Callable) -> Convergence:
        """Improve one vector in place, together with its weights `w`."""
        target, lower, upper, beta, scores = vector
        n, tol, spent = len(beta), self.effort.tol, 0
        budget = self.effort.max_iter * n
        # Coordinate descent gets about as much work as the interior-point method would take.
        few = len(w) <= _INTERIOR_FEATURES and n * len(w) <= _INTERIOR_VALUES
        switch_at = (20 + len(w) // 2) * n if few else budget
        if n <= FEW_ROWS and n * len(w) ** 2 <= _QUICK_INTERIOR:
            switch_at = 0  # it takes milliseconds, and no compiler
        while True:
            gap, primal = _steps.duality_gap(*vector)
            if gap <= tol * primal or spent >= budget:
                return Convergence(spent, gap <= tol * primal)
            if spent >= switch_at:
                self._try_interior_point(vector, w)
                switch_at = budget
                continue
            violation = vector.kkt_violations()
            active = np.flatnonzero(violation >= -violation.max())
            steps = _steps.machine_code(_steps.sweep_features)(
                *self.layout,
                self.kernel.bias,
                self.curvature,
                target,
                lower,
                upper,
                beta,
                w,
                active,
                max(tol * primal / 2, gap / 30),
                min(min(budget, switch_at) - spent, max(3 * n, 100_000)),
                spent,
            )
            count(steps)
            spent += max(steps, n // 2, 1)
            scores[:] = self._scores(w)

    def _try_interior_point(self, vector: DualState, w: NDArray) -> None:
        """Replace a slow descent's state by the interior-point solution, if that is better."""
        target, lower, upper, beta, scores = vector
        rows = np.flatnonzero(lower < upper)
        Z = self.features[rows]
        constant = np.full(len(rows), self.kernel.bias**0.5)
        Z = np.column_stack([Z.toarray() if sparse.issparse(Z) else Z, constant])
        found = np.zeros(len(beta))
        with np.errstate(all="ignore"), suppress(np.linalg.LinAlgError):
            found[rows] = interior_point(Z, target[rows], lower[rows], upper[rows], self.effort.tol)
            (new_w,) = self._primal(found[None])
            new_scores = self._scores(new_w)
            if found @ (new_scores / 2 - target) < beta @ (scores / 2 - target):
                beta[:], scores[:], w[:] = found, new_scores, new_w

    def _each_primal(self, beta: NDArray) -> Iterator[NDArray]:
        """Yield the vectors a few at a time: over hashed features, all at once take gigabytes."""
        step = max(1, _BLOCK // self.features.shape[1])
        for start in range(0, len(beta), step):
            yield from self._primal(beta[start : start + step])

    def _primal(self, beta: NDArray) -> NDArray:
        """Compute Σ βx in float64, with the intercept last."""
        Z = self.features
        w = np.zeros((len(beta), Z.shape[1] + 1))
        used = np.flatnonzero(beta.any(axis=0))
        for start in range(0, len(used), 20_000):
            rows = used[start : start + 20_000]
            w[:, :-1] += beta[:, rows] @ Z[rows]
        w[:, -1] = self.kernel.bias * beta.sum(axis=1)
        return w

    def _scores(self, w: NDArray) -> NDArray:
        return self.features @ w[:-1].astype(self.features.dtype) + w[-1]


def interior_point(
    Z: NDArray, target: NDArray, lower: NDArray, upper: NDArray, tol: float
) -> NDArray:
    """Minimise ½‖Zᵀβ‖² − target·β within lower < upper, by Mehrotra's predictor and corrector."""
    width = upper - lower
    slack = np.array([width, width]) / 2  # row 0 to the lower limit, row 1 to the upper
    sign = np.array([[1.0], [-1.0]])
    gradient = Z @ (Z.T @ (lower + slack[0])) - target
    # Lagrange multipliers of the two limits. d_ marks a Newton step.
    multipliers = np.maximum(sign * gradient, 0) + np.abs(gradient).mean() + 1
    for _ in range(_INTERIOR_ITERATIONS):
        checkpoint()
        beta = np.where(slack[0] < slack[1], lower + slack[0], upper - slack[1])
        w = Z.T @ beta
        gap = (slack * multipliers).sum()
        if gap <= 1e-6 * tol * abs(target @ beta - w @ w / 2):
            break
        gradient = Z @ w - target
        scaling = 1 / (multipliers / slack).sum(axis=0)
        # Woodbury's identity leaves a system with one unknown per feature.
        system = np.eye(Z.shape[1]) + Z.T @ (scaling[:, None] * Z)
        centring = np.zeros(slack.shape)  # the target for slack × multiplier
        for _ in ("predictor", "corrector"):
            residual = scaling * ((sign * centring / slack).sum(axis=0) - gradient)
            d_slack = sign * (residual - scaling * (Z @ np.linalg.solve(system, Z.T @ residual)))
            d_multipliers = (centring - multipliers * d_slack) / slack - multipliers
            overshoot = (-d_slack / slack).max() / 0.99, (-d_multipliers / multipliers).max() / 0.99
            length = 1 / max(1.0, *overshoot)
            new_gap = ((slack + length * d_slack) * (multipliers + length * d_multipliers)).sum()
            centring = (new_gap / gap) ** 3 * gap / slack.size - d_slack * d_multipliers
        slack, multipliers = slack + length * d_slack, multipliers + length * d_multipliers
    beta = np.clip(beta, lower, upper)
    # A limit is active where its multiplier outweighs its slack.
    active = slack < np.minimum(width, np.abs(beta).max()) * np.minimum(multipliers, 0.5) * 1e-3
    return np.where(active[0], lower, np.where(active[1], upper, beta))
