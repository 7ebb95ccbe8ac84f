"""Cancel a plain pipeline's scaler, by fitting it again on the prior rows.

These scalers shift and stretch each column. The first fit has seen the bound rows, but a second map
behind it can be chosen so that the two together are the scaler of the raw prior rows.
"""

from collections.abc import Callable
from copy import deepcopy
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.preprocessing import MaxAbsScaler, MinMaxScaler, RobustScaler, StandardScaler
from sklearn.utils.sparsefuncs import min_max_axis

# Exactly these classes, since a subclass may transform in its own way.
_SCALERS = StandardScaler, RobustScaler, MaxAbsScaler, MinMaxScaler


def is_cancellable(step: Any) -> bool:
    """Say whether a step is such a scaler, by its type and settings alone."""
    return type(step) in _SCALERS and not getattr(step, "clip", False)


def second_scaler(first: Any, prior: Any) -> Any:
    """Fit the map that takes the `first` scaler's output to that of one fitted on `prior` alone."""
    second = deepcopy(first)  # which is quicker than a clone, and fitting starts afresh
    second.copy = True
    second.fit(prior)
    if getattr(second, "with_mean", False):
        second.mean_ = _without_residue(second.mean_, np.asarray(prior))
    if first.scale_ is None:
        return second
    # A scaler leaves a column without spread in the units that it is given. They must be the raw
    # units, and not the first fit's.
    raw = deepcopy(first).fit(first.inverse_transform(deepcopy(prior)))
    second.scale_ = raw.scale_ / first.scale_
    if isinstance(second, MinMaxScaler):
        second.min_ = second.feature_range[0] - second.data_min_ * second.scale_
    return second


def _without_residue(means: NDArray, prior: NDArray) -> NDArray:
    """Put a column's own value in the place of a mean that only rounding parts from it.

    That value, such as a flat column's, must come out as exactly 0. The sign of a residue would
    follow the first fit, and so tell of the bound rows to a model that asks whether x > 0.
    """
    gaps = np.nan_to_num(np.abs(prior - means), nan=np.inf)
    nearest = prior[gaps.argmin(axis=0), np.arange(len(means))]
    size = np.fmax.reduce(np.abs(prior), axis=0)
    rounding = size * (4 * np.finfo(prior.dtype).eps + len(prior) * np.finfo(float).eps)
    return np.where(np.abs(nearest - means) <= rounding, nearest, means)


def swamped_columns(first: Any, X: Any, prior: Any, unscaled: Callable[[], Any]) -> NDArray:
    """Mark the columns in which the first fit may have rounded all the prior rows to one value.

    They look flat, and so are not stretched as the prior rows' own scaler would stretch them.
    `unscaled` gives the prior rows as they were before the first fit, or None if they are lost.
    """
    low, high = _ends(prior)
    suspect = low == high
    if first.scale_ is None or not suspect.any():
        return np.zeros(len(low), bool)
    suspect &= np.not_equal(*_ends(X))
    if not suspect.any():
        return suspect
    if (raw := unscaled()) is not None:
        return suspect & np.not_equal(*_ends(raw))
    # A value keeps its digits unless the first fit has moved it much further than its own size.
    value, origin = first.inverse_transform(np.array([low, np.zeros_like(low)]))
    return suspect & (np.abs(origin) > 4 * np.abs(value))


def _ends(X: Any) -> tuple[NDArray, NDArray]:
    """Give each column's least and greatest value, leaving out gaps."""
    if sparse.issparse(X):
        return min_max_axis(X.tocsc().astype(float), axis=0, ignore_nan=True)
    X = np.asarray(X, float)
    return np.fmin.reduce(X, axis=0), np.fmax.reduce(X, axis=0)


def rounding_left(first: Any, second: Any, dtype: Any) -> NDArray:
    """Estimate, for each column, how far the first fit's rounding moves the second's output."""
    precision = np.finfo(dtype)
    ones = np.ones(second.n_features_in_)
    if isinstance(second, MinMaxScaler):
        factor = second.scale_
        size = np.abs(second.data_min_) + np.abs(first.min_)
    else:
        factor = ones if second.scale_ is None else 1 / second.scale_
        shifts = getattr(second, "with_mean", False) or getattr(second, "with_centering", False)
        size = np.abs(getattr(second, "mean_", getattr(second, "center_", 0)) if shifts else 0)
    return (precision.eps * size + precision.smallest_subnormal) * factor
