"""The scikit-learn side of the kernel estimators: parameters, input and prediction."""

from numbers import Integral, Real
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.utils import Tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import validate_data

from .._core._arguments import unreadable_column
from .._core._fingerprint import as_array, is_numeric
from .._core._parameters import (
    BOOLEAN,
    CALLABLE,
    COUNT,
    NON_NEGATIVE,
    POSITIVE,
    SHARED_RULES,
    number,
    one_of,
)
from .._core._sample import draw_seed, stream
from .._core._scores import winners
from ._fitted import GaussianFit, KernelFit
from ._kernels._functions import NAMES, UNIT_NORM, WITH_WIDTH, Kernel
from ._path import PriorRule
from ._prior_model import GivenModel
from ._priors import LadderRule
from ._solvers._problem import NO_LIMIT, Effort
from ._space import SpaceSettings, width_of_gamma
from ._units import InGivenUnits

PENALTIES = [0.01, 0.1, 1.0, 10.0, 100.0, 1000.0, 10000.0]
WIDTH_FACTORS = [0.25, 0.5, 1.0, 2.0, 4.0]
# A small C has a small norm, and so the least bound, but underfits. This grid does not offer it.
ACCURATE_PENALTIES = [1.0, 2.0, 5.0, 10.0, 100.0]
FINE_FACTORS = [1 / 3, 0.5, 1.0, 2.0, 3.0]
# A learnt metric does the smoothing of a wide kernel with a large C, whose solves are the slowest.
LEARNED_PENALTIES = [0.1, 1.0, 10.0, 100.0]
LEARNED_FACTORS = [0.25, 0.5, 1.0, 2.0]
MAX_COMPONENTS = 10_000
_WITH_WIDTH = (*WITH_WIDTH, "learned")


class KernelMixin:
    """A classifier whose scores are inner products in a kernel's feature space."""

    _rules: ClassVar = {
        **SHARED_RULES,
        "C": POSITIVE,
        "kernel": one_of(*NAMES, "learned") | CALLABLE,
        "sigma": one_of("scale") | POSITIVE,
        "sigma_factor": POSITIVE,
        "gamma": one_of(None, "scale", "auto") | POSITIVE,
        "degree": COUNT,
        "coef0": NON_NEGATIVE,  # a negative one is not positive semidefinite
        "fit_intercept": one_of("auto") | BOOLEAN,
        "intercept_scaling": POSITIVE,
        "solver": one_of("auto", "cvxpy", "dual"),
        "n_components": one_of(None) | COUNT,
        "tol": POSITIVE,
        "max_iter": COUNT | number("-1 for no limit", lambda v: v == -1, Integral),
        "cache_size": POSITIVE,
    }
    _has_posterior: ClassVar = True
    _bound_favours_small_C: ClassVar = False

    coef_ = InGivenUnits()
    intercept_ = InGivenUnits()
    support_vectors_ = InGivenUnits()

    classes_: NDArray
    _read_query: Any
    prior_fraction: Any
    C: float
    kernel: Any
    sigma: Any
    sigma_factor: float
    gamma: Any
    degree: int
    coef0: float
    fit_intercept: Any
    intercept_scaling: float
    max_iter: int  # no default, or scikit-learn would expect n_iter_ where nothing is solved
    # Estimators without these parameters behave as if they had these values.
    class_weight: Any = None
    prior_model: Any = None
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

    def predict(self, X: Any) -> NDArray:
        """Classify rows. This is the classifier that ``risk_bound`` is about.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The rows to classify.

        Returns
        -------
        ndarray of shape (n_samples,)
            Labels. A tie goes to the first of the tied ``classes_``.
        """
        scores = self.decision_function(X)
        return self.classes_[winners(scores)]

    @available_if(lambda model: model._has_posterior)
    def predict_gibbs(self, X: Any, random_state: Any = None) -> NDArray:
        """Run the randomised classifier that ``gibbs_bound`` is about.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The rows to classify. Each gets its own draw from the posterior.
        random_state : int, RandomState or None, default=None
            Seeds the draws.

        Returns
        -------
        ndarray of shape (n_samples,)
            Labels.
        """
        X = self._read_query(X)
        fitted = GaussianFit.stored_in(self)
        weights = fitted.model.weights
        X = fitted.model.features(X)
        noise_scale = np.sqrt(weights.kernel.diagonal(X, None))[:, None]
        scores = fitted.gibbs_scale * weights.scores(X)
        scores += noise_scale * stream(draw_seed(random_state), "gibbs").normal(size=scores.shape)
        return self.classes_[winners(scores)]

    def default_grid(self) -> dict[str, list[float]]:
        """Give the grid that `PACBayesModelSelector` searches by default.

        Returns
        -------
        dict
            Values of ``C`` and of ``sigma_factor``, as far as the estimator has those to set.
        """
        # Only where ‖φ(x)‖ = 1 does C = 1 mean the same on all data.
        if self._bound_favours_small_C and self._named(*UNIT_NORM, "learned"):
            penalties, factors = ACCURATE_PENALTIES, FINE_FACTORS
        elif self._named("learned"):
            penalties, factors = LEARNED_PENALTIES, LEARNED_FACTORS
        else:
            penalties, factors = PENALTIES, WIDTH_FACTORS
        grid = {"C": penalties} if hasattr(self, "C") else {}
        if self._named(*_WITH_WIDTH) and self.prior_model is None and self.gamma is None:
            grid["sigma_factor"] = factors
        return grid

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()  # type: ignore[misc]
        tags.input_tags.pairwise = self._named("precomputed")
        tags.input_tags.sparse = not tags.input_tags.pairwise
        return tags

    @property
    def _is_built_in(self) -> bool:
        return self._named("linear", *_WITH_WIDTH)

    def _named(self, *names: str) -> bool:
        return isinstance(self.kernel, str) and self.kernel in names

    def _prior(self, ladder: LadderRule | None, **settings: Any) -> PriorRule:
        """Gather the prior's parameters."""
        return PriorRule(
            share=self.prior_fraction,
            C=getattr(self, "C", 1.0),
            class_weight=self.class_weight,
            model=self._given_model(),
            ladder=ladder,
            **settings,
        )

    def _kernel(self, *, intercept: bool = False) -> SpaceSettings:
        """Gather the kernel's and the solver's parameters.

        `intercept` is what ``fit_intercept="auto"`` means for a kernel that can do without one.
        """
        self._refuse_clashes()
        if self.fit_intercept == "auto":
            intercept = intercept or self._named("linear", "poly", "learned")
        else:
            intercept = self.fit_intercept
        bias = float(self.intercept_scaling) ** 2 if intercept else 0.0
        sigma, from_data = 1.0, None
        if self._named(*_WITH_WIDTH):
            if isinstance(self.gamma, str):
                from_data = f"gamma_{self.gamma}"
            elif self.gamma is not None:
                sigma = width_of_gamma(self.gamma, self.kernel)
            elif isinstance(self.sigma, str):
                sigma, from_data = self.sigma_factor, "spread"
            else:
                sigma = self.sigma * self.sigma_factor
        max_iter = int(getattr(self, "max_iter", 1))
        if not 0 < max_iter < NO_LIMIT:
            max_iter = NO_LIMIT
        cache_bytes = int(self.cache_size * 2**20)
        return SpaceSettings(
            kernel=Kernel(self.kernel, float(sigma), int(self.degree), float(self.coef0), bias),
            width_from=from_data,
            n_components=self.n_components,
            solver="dual" if self.solver == "auto" else self.solver,
            effort=Effort(float(self.tol), max_iter, cache_bytes, bool(self.verbose)),
        )

    def _refuse_clashes(self) -> None:
        if self.gamma is not None and (self.sigma, self.sigma_factor) != ("scale", 1):
            raise ValueError("gamma and sigma or sigma_factor both set the width; give only one.")
        if self.gamma is not None and self._named("learned"):
            raise ValueError(
                'kernel="learned" learns its own units, so takes sigma_factor, not gamma.'
            )
        if self.n_components is not None and self.solver == "cvxpy":
            raise ValueError('n_components needs solver="dual" or "auto".')
        if self.n_components is not None and self.n_components > MAX_COMPONENTS:
            raise ValueError(
                f"n_components is limited to {MAX_COMPONENTS}; got {self.n_components}. "
                "Use n_components=None, the exact kernel, whose memory cache_size bounds."
            )

    def _given_model(self) -> GivenModel | None:
        """Read ``prior_model``."""
        if self.prior_model is None:
            return None
        given = GivenModel.of(self.prior_model, float(self.intercept_scaling) ** 2)
        kernels = ["rbf", given.fit.weights.kernel.function, getattr(given.source, "kernel", None)]
        width = self.sigma, self.sigma_factor, self.gamma
        if self.kernel not in kernels or width != ("scale", 1, None):
            raise ValueError(
                "With prior_model, the kernel and its width are that model's; leave kernel, sigma, "
                "sigma_factor and gamma out."
            )
        return given

    def _read(self, X: Any, *, reset: bool) -> Any:
        # A few queries may look like a table, where the training rows were of unequal length.
        if (
            callable(self.kernel)
            and not sparse.issparse(X)
            and (_holds_objects(X) if reset else not hasattr(self, "n_features_in_"))
        ):
            return X if isinstance(X, np.ndarray) and X.dtype == object else _objects(X)
        accept = False if self._named("precomputed") else "csr"
        try:
            X = validate_data(
                self, X, reset=reset, accept_sparse=accept, dtype=np.float64, order="C"
            )
        except (ValueError, TypeError) as error:
            if (fault := unreadable_column(X)) is None:
                raise
            raise type(error)(
                f"{type(self).__name__} takes finite numbers only, but {fault}. TabularClassifier "
                f"takes a table as it is, with text, dates and gaps. ({error})"
            ) from error
        if reset and (given := self._given_model()) is not None:
            given.check_features(self)
        if sparse.issparse(X):
            X = sparse.csr_array(X)
            if not X.has_canonical_format:  # repeated entries would give wrong norms
                X = X.copy()
                X.sum_duplicates()
        return X


def _holds_objects(X: Any) -> bool:
    """Say whether rows are texts, graphs or the like, which only a user's kernel can compare."""
    values = as_array(X)
    numbers = is_numeric(values) or all(isinstance(cell, Real) for cell in values.flat)
    return values.ndim > 2 or not numbers


def _objects(X: Any) -> NDArray:
    # Sequences that happen to have one length must not turn into a table.
    whole = isinstance(X, list | tuple) or np.ndim(X) > 2
    return np.fromiter(X, object) if whole else np.array(X, dtype=object)
