"""The dual solver for explicit features: the linear kernel, and kernels cut to low rank."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.utils.extmath import row_norms

from .._kernels._functions import Kernel
from .._kernels._landmarks import Landmarks
from .._kernels._weights import Weights
from . import _steps
from ._interior import interior_point
from ._problem import Effort, Hinge, Problem, Solution, violations

_FEW_FEATURES, _FEW_VALUES = 1000, 30_000_000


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
        return np.array([self._scores(w) for w in self._primal(beta)])

    def weights(self, beta: NDArray) -> Weights:
        """Write a solution as exact vectors in the feature space."""
        if self.landmarks is None:
            return super().weights(beta)
        primal = self._primal(beta)
        return self.landmarks.weights(primal[:, :-1].T, primal[:, -1])

    def solve(self, hinge: Hinge, start: Solution | None = None) -> Solution:
        """Minimise, from an earlier solution on the same rows if there is one."""
        beta, scores = self._warm(hinge, start)
        state = [np.ascontiguousarray(part) for part in (*hinge.box(), beta, scores)]
        with self.progress("SVM") as count:
            vectors = zip(*state, self._primal(beta), strict=True)
            runs = [self._descend(list(vector), count) for vector in vectors]
        return Solution(state[3], state[4], max(r[0] for r in runs), all(r[1] for r in runs))

    def _descend(self, vector: list[NDArray], count: Callable) -> tuple[float, bool]:
        """Improve one vector in place; give the steps per row and whether the gap closed."""
        target, lower, upper, beta, scores, w = vector
        n, tol, spent = len(beta), self.effort.tol, 0
        budget = self.effort.max_iter * n
        # Coordinate descent gets about as much work as the interior-point method would take.
        few = len(w) <= _FEW_FEATURES and n * len(w) <= _FEW_VALUES
        patience = (20 + len(w) // 2) * n if few else budget
        while True:
            gap, primal = _steps.duality_gap(target, lower, upper, beta, scores)
            if gap <= tol * primal or spent >= budget:
                return spent / n, gap <= tol * primal
            if spent >= patience:
                self._jump(vector)
                patience = budget
                continue
            urge = violations(target, lower, upper, beta, scores)
            active = np.flatnonzero(urge >= -urge.max())
            steps = _steps.sweep_features(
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
                min(min(budget, patience) - spent, max(3 * n, 100_000)),
                spent,
            )
            count(steps)
            spent += max(steps, n // 2, 1)
            scores[:] = self._scores(w)

    def _jump(self, vector: list[NDArray]) -> None:
        """Replace a slow descent's state by the interior-point solution, if that is better."""
        target, lower, upper, beta, scores, w = vector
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
