"""What every kernel classifier shares: parameters, the feature space, and prediction."""

from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.utils import Tags
from sklearn.utils.validation import validate_data

from .._core._base import CertifiedClassifier
from .._core._parameters import (
    BOOLEAN,
    CALLABLE,
    COUNT,
    NON_NEGATIVE,
    POSITIVE,
    SHARED_RULES,
    one_of,
)
from .._core._sample import Rows, Sample, stream
from .._core._task import Task, Terms
from ._kernels._functions import NAMES, WITH_WIDTH, Kernel
from ._kernels._landmarks import Landmarks
from ._kernels._validity import check_kernel
from ._kernels._weights import Weights
from ._kernels._width import data_width, ladder_width
from ._solvers._problem import Effort
from ._space import Space, refuse_large_primal

WIDTH_FACTORS = [0.25, 0.5, 1.0, 2.0, 4.0]
PENALTIES = [0.01, 0.1, 1.0, 10.0, 100.0, 1000.0, 10000.0]
MAX_COMPONENTS = 10_000
_SMALL_PRIMAL = 200


class KernelClassifier(CertifiedClassifier):
    """A classifier whose scores are inner products in a kernel's feature space."""

    _rules: ClassVar = {
        **SHARED_RULES,
        "C": POSITIVE,
        "kernel": one_of(*NAMES) | CALLABLE,
        "sigma": one_of("scale") | POSITIVE,
        "sigma_factor": POSITIVE,
        "degree": COUNT,
        "coef0": NON_NEGATIVE,  # a negative one is not positive semidefinite
        "fit_intercept": one_of("auto") | BOOLEAN,
        "intercept_scaling": POSITIVE,
        "solver": one_of("auto", "cvxpy", "dual"),
        "n_components": one_of(None) | COUNT,
        "tol": POSITIVE,
        "max_iter": COUNT,
        "cache_size": POSITIVE,
    }
    _releases_gil: ClassVar = True

    C: float
    kernel: Any
    sigma: Any
    sigma_factor: float
    degree: int
    coef0: float
    fit_intercept: Any
    intercept_scaling: float
    class_weight: Any
    max_iter: int  # no default, or scikit-learn would expect n_iter_ where nothing is solved
    # Estimators without these parameters behave as if they had these values.
    solver: str = "dual"
    n_components: int | None = None
    tol: float = 1e-3
    cache_size: float = 512
    verbose: bool = False

    def decision_function(self, X: Any) -> NDArray:
        """Score rows.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The rows, or for a precomputed kernel their values against all training rows.

        Returns
        -------
        ndarray of shape (n_samples,) or (n_samples, n_classes)
            With two classes, ``predict`` gives ``classes_[1]`` exactly where the score is above
            zero. With more, it gives the first class of greatest score.
        """
        X = self._read_query(X)
        scores = self._weights().scores(X)
        return scores[:, 0] if scores.shape[1] == 1 else scores

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self._named("precomputed")
        tags.input_tags.sparse = not tags.input_tags.pairwise
        return tags

    def _named(self, *names: str) -> bool:
        return isinstance(self.kernel, str) and self.kernel in names

    def _check(self, *, grouped: bool) -> None:
        super()._check(grouped=grouped)
        if self.n_components is not None and self.solver == "cvxpy":
            raise ValueError('n_components needs solver="dual" or "auto".')
        if self.n_components is not None and self.n_components > MAX_COMPONENTS:
            raise ValueError(
                f"n_components is limited to {MAX_COMPONENTS}; got {self.n_components}. "
                "Use n_components=None, the exact kernel, whose memory cache_size bounds."
            )

    def _check_size(self, sample: Sample) -> None:
        if self.solver == "cvxpy":
            refuse_large_primal(self._programme_rows(sample))

    def _programme_rows(self, sample: Sample) -> int:
        """Give the most rows that one programme of a fit may have."""
        return len(sample.rows)

    def _read(self, X: Any, *, reset: bool) -> Any:
        accept = False if self._named("precomputed") else "csr"
        X = validate_data(self, X, reset=reset, accept_sparse=accept, dtype=np.float64, order="C")
        if sparse.issparse(X):
            X = sparse.csr_array(X)
            if not X.has_canonical_format:  # repeated entries would give wrong norms
                X = X.copy()
                X.sum_duplicates()
        return X

    def _default_grid(self) -> dict[str, list[Any]]:
        widths = {"sigma_factor": WIDTH_FACTORS} if self._named(*WITH_WIDTH) else {}
        return {"C": PENALTIES, **widths}

    def _assumptions(self) -> tuple[str, ...]:
        return super()._assumptions() + self._kernel_assumptions()

    def _kernel_assumptions(self) -> tuple[str, ...]:
        return ("valid_kernel",) if callable(self.kernel) or self._named("precomputed") else ()

    def _intercept_is_free(self) -> bool:
        """Say whether an intercept costs the bound nothing, so every built-in kernel gets one."""
        return False

    def _has_intercept(self) -> bool:
        if self.fit_intercept != "auto":
            return bool(self.fit_intercept)
        return self._named("linear", *(WITH_WIDTH if self._intercept_is_free() else ("poly",)))

    def _space(self, source: Rows, seed: int, *, paid: bool, primal_rows: int | None) -> Space:
        """Settle the feature space from `source`, which is `paid` for unless it is prior rows.

        `primal_rows` is the size of a single fit's programme, or None where many are solved.
        """
        sigma, cost = 1.0, 0.0
        if self._named(*WITH_WIDTH):
            if not isinstance(self.sigma, str):
                sigma = self.sigma
            elif paid:
                sigma, cost = ladder_width(source.X, self.kernel)
            else:
                sigma = data_width(source.X, self.kernel)
            sigma = float(sigma * self.sigma_factor)
        bias = float(self.intercept_scaling) ** 2 if self._has_intercept() else 0.0
        kernel = Kernel(self.kernel, sigma, int(self.degree), float(self.coef0), bias)
        landmarks = None
        if self.n_components is not None and not self._named("linear"):
            chosen = stream(seed, "landmarks").permutation(len(source))[: self.n_components]
            rows = source.take(np.sort(chosen))
            landmarks = Landmarks(kernel, rows.X, rows.index)
        solver = self.solver
        if solver == "auto":
            small = primal_rows is not None and primal_rows <= _SMALL_PRIMAL
            solver = "cvxpy" if small and landmarks is None else "dual"
        max_iter = int(getattr(self, "max_iter", 1))
        effort = Effort(float(self.tol), max_iter, int(self.cache_size * 2**20), bool(self.verbose))
        # Polynomial values can pass float32's range, and so can those of a user's kernel.
        single = self.tol >= 1e-4 and self._named("rbf", "laplacian")
        return Space(kernel, cost, solver, effort, single, landmarks)

    def _space_of(self, sample: Sample, primal_rows: int | None = None) -> Space:
        """Settle the feature space of a fit, from the prior rows if there are any."""
        X = sample.rows.X
        if self._named("precomputed") and X.shape[0] != X.shape[1]:
            raise ValueError(f"A precomputed kernel must be a square matrix; got shape {X.shape}.")
        paid = not len(sample.prior)
        source = sample.bound if paid else sample.prior
        space = self._space(source, sample.seed, paid=paid, primal_rows=primal_rows)
        check_kernel(space.kernel, X, sample.rows.index)
        return space

    def _store(self, space: Space, weights: Weights) -> None:
        """Keep the model as plain arrays. ``predict`` runs from these attributes alone."""
        settings = dict(vars(space.kernel))
        self.sigma_ = settings.pop("sigma") if self._named(*WITH_WIDTH) else None
        self._kernel_ = settings
        self._width_cost_ = space.width_cost
        self.support_ = weights.index
        self.support_vectors_ = weights.vectors
        self.dual_coef_ = weights.dual.T
        self.intercept_ = weights.intercept
        if weights.primal is not None:
            self.coef_ = weights.primal.T

    def _weights(self) -> Weights:
        kernel = Kernel(**{"sigma": self.sigma_, **self._kernel_})
        primal = self.coef_.T if kernel.function == "linear" else None
        dual = self.dual_coef_.T
        return Weights(kernel, self.support_, self.support_vectors_, dual, self.intercept_, primal)

    def _task(self, sample: Sample, n_priors: int, recorded: Terms | None = None) -> Task:
        task = super()._task(sample, n_priors, recorded)
        return task.paying(width_cost=self._width_cost_) if self._width_cost_ else task

    def _rests_on(self, sample: Sample) -> bool:
        kept = self.support_vectors_
        if 0 in kept.shape:
            return True
        # A pipeline's steps may round differently on another machine.
        return bool(abs(sample.rows.X[self.support_] - kept).max() <= 1e-5 * abs(kept).max())

    def _model_state(self, sample: Sample) -> Sequence[Any]:
        w = self._weights()
        settings = [w.kernel.sigma, w.kernel.degree, w.kernel.coef0, w.kernel.bias]
        return [settings, w.index, w.vectors, w.dual, w.intercept, w.primal]
