"""Steps for a precomputed kernel, whose columns are training rows: bound rows among them.

Stored selectors hold these classes, so their paths and attributes are part of the format.
"""

from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, TransformerMixin, clone
from sklearn.frozen import FrozenEstimator
from sklearn.preprocessing import KernelCenterer
from sklearn.utils import Tags, get_tags
from sklearn.utils.validation import validate_data


class _OnKernel(TransformerMixin, BaseEstimator):
    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = True
        return tags


class PriorCenterer(_OnKernel):
    """``KernelCenterer`` about the mean of the prior rows, with a column for every training row."""

    def __init__(self, columns: NDArray) -> None:
        self.columns = columns

    def fit(self, X: Any, y: Any = None) -> Self:
        """Take the prior rows' values against all the training rows."""
        self.means_ = validate_data(self, X, dtype=np.float64).mean(axis=0)
        return self

    def transform(self, X: Any) -> NDArray:
        """Subtract the prior rows' mean from both arguments of the kernel."""
        centred = validate_data(self, X, reset=False, dtype=np.float64) - self.means_
        return centred - centred[:, self.columns].mean(axis=1, keepdims=True)


class OnPriorColumns(_OnKernel):
    """Run a step such as ``KernelPCA(kernel="precomputed")`` on the prior rows' columns alone."""

    def __init__(self, step: Any, columns: NDArray) -> None:
        self.step, self.columns = step, columns

    def fit(self, X: Any, y: Any = None) -> Self:
        """Fit the step on the prior rows' square block."""
        X = validate_data(self, X, accept_sparse="csr")
        self.step_ = clone(self.step).fit(X[:, self.columns], y)
        return self

    def transform(self, X: Any) -> Any:
        """Transform rows that have a column for every training row."""
        X = validate_data(self, X, reset=False, accept_sparse="csr")
        return self.step_.transform(X[:, self.columns])


def takes_kernel(step: Any) -> bool:
    """Say whether a step is to be fitted on a square matrix of values between rows."""
    fits = isinstance(step, BaseEstimator) and not isinstance(step, FrozenEstimator)
    return fits and get_tags(step).input_tags.pairwise


def without_bound_columns(step: Any, columns: NDArray, follower: Any) -> Any:
    """Adapt a step to a kernel of which only some `columns` may shape it."""
    # A follower that takes no kernel would learn from the bound rows' columns as from any feature.
    if type(step) is KernelCenterer and takes_kernel(follower):
        return PriorCenterer(columns)
    return OnPriorColumns(step, columns)


def unwrapped(step: Any) -> Any:
    """Give the user's own step, where an earlier search has adapted it to its split."""
    if isinstance(step, PriorCenterer):
        return KernelCenterer()
    return step.step if isinstance(step, OnPriorColumns) else step
