"""Settle the feature space of one fit: measure the width, check the kernel, and pick a solver."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from math import isfinite, log, log2, sqrt
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.utils.sparsefuncs import mean_variance_axis

from .._core._sample import Sample, SampleRows, stream
from ._kernels._functions import UNIT_NORM, Kernel
from ._kernels._weights import Landmarks
from ._solvers._features import FeatureProblem
from ._solvers._primal import PrimalProblem
from ._solvers._problem import Effort, Hinge, Problem
from ._solvers._working_set import KernelProblem

_TOLERANCE = 1e-5  # relative to the diagonal; lets a Gram matrix rounded to float32 through
_BLOCK = 2000
NOT_PSD = "The kernel is not positive semidefinite, so it has no feature space to certify in"


@dataclass(frozen=True, eq=False)
class Space:
    """A kernel with its width settled, from the prior rows or for a price."""

    kernel: Kernel
    width_cost: float  # paid where there were no prior rows to set the width
    solver: str
    effort: Effort
    single: bool  # whether the solver's own kernel rows are float32
    landmarks: Landmarks | None

    def problem(self, rows: SampleRows, solver: str | None = None, *, room: int = 0) -> Problem:
        """Set up a solver, by default the user's, on some rows and with `room` for more."""
        arguments = self.kernel, rows.X, rows.index, self.effort
        if (solver or self.solver) == "cvxpy":
            return PrimalProblem(*arguments)
        if self.landmarks is not None or self.kernel.function == "linear":
            return FeatureProblem(*arguments, self.landmarks)
        return KernelProblem(*arguments, single=self.single, room=room)

    def hinge(self, y: NDArray, n_classes: int, cost: NDArray) -> Hinge:
        """Write the SVM's data term: one vector for two classes, else each class against the rest.

        Parting a class from all the others takes a longer vector than parting it from one, so at
        one C it would underfit where ``SVC`` does not. The linear kernel keeps ``LinearSVC``'s C.
        """
        positive = np.array([1]) if n_classes == 2 else np.arange(n_classes)
        factor = 1.0 if self.kernel.function == "linear" else n_classes / 2
        return Hinge(np.where(y == positive[:, None], 1.0, -1.0), factor * cost)


@dataclass(frozen=True, eq=False, kw_only=True)
class SpaceSettings:
    """A feature space and a solver as the user asked for them, before any row is seen."""

    kernel: Kernel  # its width is a factor of the data's, if there is a `width_from`
    width_from: str | None  # "spread", or SVC's "gamma_scale" or "gamma_auto"
    centre_cost: float = 0.0  # paid where bound rows decided on the rows' centring
    n_components: int | None = None
    solver: str = "dual"
    effort: Effort

    def is_named(self, *names: str) -> bool:
        """Say whether the kernel is one of these built-in ones."""
        return isinstance(self.kernel.function, str) and self.kernel.function in names

    def for_sample(self, sample: Sample) -> Space:
        """Settle the feature space of a fit, from the prior rows if there are any."""
        X = sample.rows.X
        if self.kernel.function == "precomputed" and X.shape[0] != X.shape[1]:
            raise ValueError(f"A precomputed kernel must be a square matrix; got shape {X.shape}.")
        paid = not len(sample.prior)
        source = sample.bound if paid else sample.prior
        space = self.settle(source, sample.seed, paid=paid)
        check_kernel(space.kernel, X, sample.rows.index)
        return space

    def settle(self, source: SampleRows, seed: int, *, paid: bool) -> Space:
        """Settle the feature space from `source`, which is `paid` for unless it is prior rows."""
        kernel, function, cost = self.kernel, self.kernel.function, self.centre_cost
        if self.width_from is not None:
            measure = data_width if self.width_from == "spread" else svc_width
            if self.width_from == "gamma_auto":
                width = width_of_gamma(1 / source.X.shape[1], function)
            elif paid:
                width, rung_cost = ladder_width(source.X, function, measure)
                cost += rung_cost
            else:
                width = measure(source.X, function)
            kernel = replace(kernel, sigma=float(width * kernel.sigma))
        landmarks = None
        if self.n_components is not None and function != "linear":
            chosen = stream(seed, "landmarks").permutation(len(source))[: self.n_components]
            rows = source.take(np.sort(chosen))
            landmarks = Landmarks(kernel, rows.X, rows.index)
        # Polynomial values can pass float32's range, and so can those of a user's kernel.
        single = self.effort.tol >= 1e-4 and function in UNIT_NORM
        return Space(kernel, cost, self.solver, self.effort, single, landmarks)


def count_vectors(n_classes: int) -> int:
    """Count a model's weight vectors."""
    return 1 if n_classes == 2 else n_classes


def width_costs(width_cost: float) -> dict[str, float]:
    """Name the cost of a width that was set from bound rows, if there is one."""
    return {"width_cost": width_cost} if width_cost else {}


def check_kernel(kernel: Kernel, X: Any, index: NDArray) -> None:
    """Refuse a user's kernel that is plainly not positive semidefinite.

    It tests diagonal blocks of a precomputed kernel, or one block of a callable.
    """
    if kernel.function == "precomputed":
        count = -(-len(index) // _BLOCK)
        for rows in (index[start::count] for start in range(count)):
            _check_block(X[np.ix_(rows, rows)])
    elif callable(kernel.function):
        rows = index[:: -(-len(index) // 500)]
        _check_block(kernel.against(X[rows], rows).matrix(X[rows]))


def _check_block(gram: NDArray) -> None:
    slack = _TOLERANCE * np.abs(gram.diagonal()).max() + np.finfo(float).tiny
    if np.abs(gram - gram.T).max() > slack:
        raise ValueError(f"{NOT_PSD}: its matrix is not symmetric.")
    try:
        np.linalg.cholesky(gram + slack * np.eye(len(gram)))
    except np.linalg.LinAlgError:
        raise ValueError(f"{NOT_PSD}: its matrix has a negative eigenvalue.") from None


def data_width(X: Any, function: Any) -> float:
    """Measure the spread of the rows in the norm that the kernel uses: ``sigma="scale"``."""
    if X.shape[0] < 2:
        return 1.0
    with np.errstate(over="ignore", invalid="ignore"):
        # Shifting by a row makes a constant column's variance exactly zero.
        variance = mean_variance_axis(X, axis=0)[1] if sparse.issparse(X) else (X - X[0]).var(0)
    width = float(np.sqrt(variance).sum() if function == "laplacian" else sqrt(variance.sum()))
    if not isfinite(width):
        raise ValueError("X has values too large for a kernel width; rescale it.")
    return width or 1.0


def width_of_gamma(gamma: float, function: Any) -> float:
    """Give the σ at which the kernel multiplies its distance, or its product, by `gamma`."""
    return 1 / gamma if function in ("laplacian", "exponential") else 1 / sqrt(2 * gamma)


def svc_width(X: Any, function: Any) -> float:
    """Give the width of SVC's ``gamma="scale"``, which takes the variance of all the entries."""
    variance = X.power(2).mean() - X.mean() ** 2 if sparse.issparse(X) else X.var()
    return width_of_gamma(1 / (X.shape[1] * variance) if variance > 0 else 1.0, function)


def ladder_width(X: Any, function: Any, measure: Callable = data_width) -> tuple[float, float]:
    """Round the spread of bound rows to a fixed ladder, and give the rung's cost in nats.

    Rung k is 2^(k/2) times the spread of standardised data.
    """
    standard = X.shape[1] if function == "laplacian" else sqrt(X.shape[1])
    k = round(2 * log2(measure(X, function) / standard))
    return standard * 2 ** (k / 2), rung_cost(k)


def rung_cost(k: float) -> float:
    """Charge for an integer: 0 weighs 1/2 and any other 1/(4|k|(|k| + 1)), which sums to 1."""
    return log(4 * abs(k) * (abs(k) + 1) if k else 2)
