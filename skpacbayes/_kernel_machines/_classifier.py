"""What every kernel classifier shares: parameters, the feature space, and prediction."""

from collections.abc import Sequence
from dataclasses import replace
from functools import wraps
from numbers import Real
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from .._core._attributes import fresh_fit
from .._core._contract import CertifiedClassifier
from .._core._fingerprint import as_array, is_numeric
from .._core._parameters import (
    BOOLEAN,
    CALLABLE,
    COUNT,
    NON_NEGATIVE,
    POSITIVE,
    SHARED_RULES,
    one_of,
)
from .._core._records import Fitted, SearchTraits
from .._core._sample import Sample, stream
from .._core._task import Task
from .._streaming._blocks import is_outside_memory
from .._streaming._draw import Draw
from ._centring import centring
from ._fitted import KernelFit
from ._kernels._functions import NAMES, WITH_WIDTH, Kernel
from ._kernels._threads import own_cores
from ._learned import FeatureMap, learn_feature_map
from ._refit import refit_svm
from ._screening import screen_svms
from ._solvers._problem import Effort
from ._space import SpaceSettings

WIDTH_FACTORS = [0.25, 0.5, 1.0, 2.0, 4.0]
PENALTIES = [0.01, 0.1, 1.0, 10.0, 100.0, 1000.0, 10000.0]
MAX_COMPONENTS = 10_000
_LEAST_DRAWN = 200
_WITH_WIDTH = (*WITH_WIDTH, "learned")
BUILT_IN = ("linear", *_WITH_WIDTH)


class KernelClassifier(CertifiedClassifier):
    """A classifier whose scores are inner products in a kernel's feature space."""

    _rules: ClassVar = {
        **SHARED_RULES,
        "C": POSITIVE,
        "kernel": one_of(*NAMES, "learned") | CALLABLE,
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

    C: float
    kernel: Any
    sigma: Any
    sigma_factor: float
    degree: int
    coef0: float
    fit_intercept: Any
    intercept_scaling: float
    max_iter: int  # no default, or scikit-learn would expect n_iter_ where nothing is solved
    # Estimators without these parameters behave as if they had these values.
    class_weight: Any = None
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
        model = KernelFit.stored_in(self)
        scores = model.weights.class_scores(model.features(X))
        return scores[:, 0] if scores.shape[1] == 1 else scores

    def set_params(self, **params: Any) -> Self:
        """Set parameters, as for any scikit-learn estimator.

        Parameters
        ----------
        **params : dict
            The new values.

        Returns
        -------
        self
            This estimator.
        """
        if "gamma" in params:
            raise ValueError(
                "The kernel's width is sigma, not gamma: sigma = 1 / sqrt(2 * gamma). "
                "Use sigma, or sigma_factor for multiples of the data's scale."
            )
        return super().set_params(**params)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self._named("precomputed")
        tags.input_tags.sparse = not tags.input_tags.pairwise
        return tags

    def _named(self, *names: str) -> bool:
        return isinstance(self.kernel, str) and self.kernel in names

    def _check_parameters(self) -> None:
        super()._check_parameters()
        if self.n_components is not None and self.solver == "cvxpy":
            raise ValueError('n_components needs solver="dual" or "auto".')
        if self.n_components is not None and self.n_components > MAX_COMPONENTS:
            raise ValueError(
                f"n_components is limited to {MAX_COMPONENTS}; got {self.n_components}. "
                "Use n_components=None, the exact kernel, whose memory cache_size bounds."
            )

    # Not in `_fit`: one more frame there, and warnings would no longer name the user's line.
    @wraps(CertifiedClassifier.fit, assigned=["__doc__"])
    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        groups: Any = None,
        subgroups: Any = None,
        prior_mask: Any = None,
    ) -> Self:
        with fresh_fit(self):
            draw = None
            if is_outside_memory(X) and groups is None and prior_mask is None:
                self._check_parameters()
                draw = Draw.for_fit([self], X, y, subgroups, sample_weight)
            if draw is None:
                return self._fit(X, y, sample_weight, groups, subgroups, prior_mask, {})
            self._fit(*draw.rows, None, None, None, {})
            draw.certify(self, self, [self])
        return self

    def _most_rows(self, n_features: int) -> int | None:
        if self._named("precomputed") or not (self._named("linear") or self.n_components):
            return None
        # Two copies of a row, its low-rank features, and the solvers' own vectors.
        row_bytes = 16 * n_features + 4 * (self.n_components or 0) + 300
        return max(int(self.cache_size * 2**20) // row_bytes, _LEAST_DRAWN)

    def _read_query(self, X: Any) -> Any:
        # Validating a row takes four times as long as scoring it.
        ready = (
            type(X) is np.ndarray
            and X.shape == (1, getattr(self, "n_features_in_", None))
            and X.dtype == np.float64
            and X.flags.c_contiguous
            and not hasattr(self, "feature_names_in_")
            and np.isfinite(X).all()
        )
        if not ready:
            return super()._read_query(X)
        check_is_fitted(self)
        return X

    def _read(self, X: Any, *, reset: bool) -> Any:
        # A few queries may look like a table, where the training rows were of unequal length.
        if (
            callable(self.kernel)
            and not sparse.issparse(X)
            and (_holds_objects(X) if reset else not hasattr(self, "n_features_in_"))
        ):
            return X if isinstance(X, np.ndarray) and X.dtype == object else _objects(X)
        accept = False if self._named("precomputed") else "csr"
        X = validate_data(self, X, reset=reset, accept_sparse=accept, dtype=np.float64, order="C")
        if sparse.issparse(X):
            X = sparse.csr_array(X)
            if not X.has_canonical_format:  # repeated entries would give wrong norms
                X = X.copy()
                X.sum_duplicates()
        return X

    def _search_traits(self) -> SearchTraits:
        return SearchTraits(
            prior_share=self.prior_fraction,
            default_grid=self._grid(PENALTIES, WIDTH_FACTORS),
            path_parameters=frozenset({"C"}),
            # Costs weigh the rows that the map is learnt from, unless class weights replace them.
            prepare_key=("learned", self.class_weight is None) if self._named("learned") else None,
            takes_costs=self.class_weight is None,
            releases_gil=True,
        )

    def _grid(self, penalties: list[float], factors: list[float]) -> dict[str, list[float]]:
        grid = {"C": penalties} if hasattr(self, "C") else {}
        return grid | ({"sigma_factor": factors} if self._named(*_WITH_WIDTH) else {})

    def _prepare(self, prior: Sample) -> FeatureMap:
        rows, random = prior.rows, stream(prior.seed, "learned_kernel")
        with own_cores():
            return learn_feature_map(rows.X, rows.y, rows.weight, rows.groups, random)

    def _screen(self, candidates: Sequence[Self], prior: Sample, task: Task) -> list[float]:
        settings, prior = self._in_feature_space(prior)
        penalties, rough = [c.C for c in candidates], self._search_traits().weighs
        return screen_svms(settings, penalties, self.class_weight, prior, task, rough=rough)

    def _refit(self, sample: Sample, task: Task, certified: Any) -> Fitted:
        settings, sample = self._in_feature_space(sample)
        return refit_svm(settings, self.C, self.class_weight, sample, certified.svm_coefficients())

    def _in_feature_space(self, sample: Sample) -> tuple[SpaceSettings, Sample]:
        """Give the settings and the rows that the solvers work with, after any learnt map."""
        settings, learnt = self._space_settings(len(sample.classes)), sample.prepared
        moves = self._named("poly") and self.coef0 > 0 and not settings.fixed_width
        if moves and not sparse.issparse(sample.rows.X):
            learnt, cost = centring(sample)
            settings, sample = replace(settings, centre_cost=cost), replace(sample, prepared=learnt)
        if learnt is None:
            return settings, sample
        kernel = replace(settings.kernel, function=learnt.function)
        return replace(settings, kernel=kernel), sample.with_features(learnt(sample.rows.X))

    def _auto_intercept(self, n_classes: int) -> bool:
        """Settle ``fit_intercept="auto"``."""
        return self._named("linear", "poly", "learned")

    def _space_settings(self, n_classes: int) -> SpaceSettings:
        """Gather the parameters."""
        intercept = self.fit_intercept
        if intercept == "auto":
            intercept = self._auto_intercept(n_classes)
        bias = float(self.intercept_scaling) ** 2 if intercept else 0.0
        has_width, from_data = self._named(*_WITH_WIDTH), isinstance(self.sigma, str)
        sigma = (1.0 if from_data else self.sigma) * self.sigma_factor if has_width else 1.0
        max_iter, cache_bytes = int(getattr(self, "max_iter", 1)), int(self.cache_size * 2**20)
        return SpaceSettings(
            kernel=Kernel(self.kernel, float(sigma), int(self.degree), float(self.coef0), bias),
            fixed_width=not (has_width and from_data),
            n_components=self.n_components,
            solver=self.solver,
            effort=Effort(float(self.tol), max_iter, cache_bytes, bool(self.verbose)),
        )


def _holds_objects(X: Any) -> bool:
    """Say whether rows are texts, graphs or the like, which only a user's kernel can compare."""
    values = as_array(X)
    numbers = is_numeric(values) or all(isinstance(cell, Real) for cell in values.flat)
    return values.ndim > 2 or not numbers


def _objects(X: Any) -> NDArray:
    # Sequences that happen to have one length must not turn into a table.
    whole = isinstance(X, list | tuple) or np.ndim(X) > 2
    return np.fromiter(X, object) if whole else np.array(X, dtype=object)
