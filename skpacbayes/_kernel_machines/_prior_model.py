"""Read a prior's mean from a model that was trained on other data."""

from dataclasses import dataclass, replace
from math import sqrt
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import Pipeline
from sklearn.svm import SVC, NuSVC
from sklearn.utils.validation import check_is_fitted

from .._core._nesting import unwrap
from .._core._sample import Sample
from .._core._scores import leads, winners
from ._fitted import KernelFit
from ._kernels._functions import Kernel
from ._kernels._weights import Weights
from ._priors import Prior, given_prior
from ._space import count_vectors
from ._units import with_scaler

_ACCEPTED = (
    "prior_model must be a kernel estimator of skpacbayes, a linear classifier with coef_ and "
    "intercept_, or a two-class SVC that is linear, or RBF with a number for gamma"
)


@dataclass(frozen=True, eq=False)
class GivenModel:
    """Another model's weights, whose feature space the posterior then shares.

    `fit` scores a row as the ``decision_function`` of `source` does, with any map that it has.
    """

    source: Any
    fit: KernelFit

    @classmethod
    def of(cls, model: Any, bias: float) -> "GivenModel":
        """Read a model. Another library's intercept becomes a constant feature of square `bias`."""
        nesting = unwrap(model)
        model = nesting.final
        if any(isinstance(layer, Pipeline) for layer in nesting.layers):
            raise ValueError(
                "prior_model cannot be a Pipeline. Pass its last step, and put "
                "FrozenEstimator(pipeline[:-1]) before this estimator."
            )
        if not hasattr(model, "fit"):
            raise ValueError(f"{_ACCEPTED}; got {model!r}.")
        try:
            check_is_fitted(model)
        except NotFittedError as error:
            raise ValueError(
                "prior_model is not fitted. Train it on other data, and pass "
                "FrozenEstimator(model), which stays trained when it is cloned."
            ) from error
        ours = hasattr(model, "_kernel_")
        fit = KernelFit.stored_in(model) if ours else KernelFit(weights=_weights_of(model, bias))
        if fit.weights.kernel.function == "precomputed":
            raise ValueError("prior_model cannot have a precomputed kernel; use a callable.")
        if (scaler := getattr(model, "_scaler_", None)) is not None:
            is_sparse = sparse.issparse(fit.weights.vectors)
            fit = replace(
                fit, feature_map=with_scaler(scaler, fit.feature_map, is_sparse=is_sparse)
            )
        return cls(model, fit)

    def check_features(self, reader: Any) -> None:
        """Refuse data whose features, which `reader` has noted, are not the model's."""
        for name in ("n_features_in_", "feature_names_in_"):
            self.check(name, getattr(reader, name, None))

    def check(self, name: str, own: Any) -> None:
        """Refuse data whose `own` value of a fitted attribute is not the model's."""
        theirs = getattr(self.source, name, None)
        if not (own is None or theirs is None or np.array_equal(own, theirs)):
            raise ValueError(f"prior_model has {name} {theirs}, but this data has {own}.")

    def prior(self, sample: Sample) -> Prior:
        """Give the prior, with its vectors placed after the sample's rows. No row shapes it."""
        weights = self.fit.weights
        vectors, count = weights.vectors, len(weights.index)
        if sparse.issparse(sample.rows.X):
            vectors = sparse.csr_array(vectors)
        elif sparse.issparse(vectors):
            vectors = vectors.toarray()
        prior = given_prior(
            replace(weights, vectors=vectors, index=len(sample.rows) + np.arange(count))
        )
        if not prior.norm:
            raise ValueError("The weights of prior_model are zero, so they point nowhere.")
        if not count:  # a unit vector's margin on rows whose features have one scale
            return replace(prior, typical_margin=1 / sqrt(vectors.shape[1]))
        scores = weights.scores(weights.vectors)
        squares = weights.kernel.diagonal(vectors, None)
        margins = leads(scores, winners(scores)).min(axis=1) / np.sqrt(np.maximum(squares, 1e-200))
        return replace(prior, typical_margin=sqrt(np.mean(margins**2)) / prior.norm or 1.0)


def _weights_of(model: Any, bias: float) -> Weights:
    """Read another library's classifier from its public attributes."""
    classes = getattr(model, "classes_", ())
    svc = isinstance(model, SVC | NuSVC)
    if svc and len(classes) == 2 and model.kernel == "rbf" and isinstance(model.gamma, Real):
        kernel = Kernel("rbf", 1 / sqrt(2 * float(model.gamma)), 3, 1.0, bias)
        vectors, dual = model.support_vectors_, _dense(model.dual_coef_).T
        return Weights(kernel, np.arange(len(dual)), vectors, dual, model.intercept_.copy())
    # With more classes, SVC has a vector for each pair of them.
    linear = hasattr(model, "coef_") and hasattr(model, "intercept_") and len(classes) > 1
    if not linear or (svc and len(classes) > 2):
        raise ValueError(f"{_ACCEPTED}; got {model!r}.")
    columns = count_vectors(len(classes))
    primal = _dense(model.coef_).reshape(columns, -1).T
    intercept = np.zeros(columns) + model.intercept_  # which may be a plain 0
    nothing = np.arange(0), np.zeros((0, len(primal))), np.zeros((0, columns))
    kernel = Kernel("linear", 1.0, 3, 1.0, bias)
    return Weights(kernel, *nothing, intercept, primal)


def _dense(values: Any) -> NDArray:
    return np.array(values.toarray() if sparse.issparse(values) else values, float)
