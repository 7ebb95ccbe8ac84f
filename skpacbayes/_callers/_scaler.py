"""Cancel a plain pipeline's scaler, by fitting it again on the prior rows.

These scalers shift and stretch each column. The first fit has seen the bound rows, but a second map
behind it can be chosen so that the two together are the scaler of the raw prior rows.
"""

from copy import deepcopy
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.preprocessing import MaxAbsScaler, MinMaxScaler, RobustScaler, StandardScaler

# Exactly these classes, since a subclass may transform in its own way.
_SCALERS = StandardScaler, RobustScaler, MaxAbsScaler, MinMaxScaler


def is_cancellable(step: Any) -> bool:
    """Say whether a step is such a scaler, by its type and settings alone."""
    return type(step) in _SCALERS and not getattr(step, "clip", False)


def second_scaler(first: Any, prior: Any) -> Any:
    """Fit the map that takes the `first` scaler's output to that of one fitted on `prior` alone."""
    second = clone(first).set_params(copy=True).fit(prior)
    if first.scale_ is None:
        return second
    # A scaler leaves a column without spread in the units that it is given. They must be the raw
    # units, and not the first fit's.
    raw = clone(first).fit(first.inverse_transform(deepcopy(prior)))
    second.scale_ = raw.scale_ / first.scale_
    if isinstance(second, MinMaxScaler):
        second.min_ = second.feature_range[0] - second.data_min_ * second.scale_
    return second


def rounding_left(first: Any, second: Any, dtype: Any) -> np.ndarray:
    """Estimate, for each column, how far the first fit's rounding moves the second's output."""
    precision, ones = np.finfo(dtype), np.ones(second.n_features_in_)
    if isinstance(second, MinMaxScaler):
        factor, size = second.scale_, np.abs(second.data_min_) + np.abs(first.min_)
    else:
        factor = ones if second.scale_ is None else 1 / second.scale_
        shifts = getattr(second, "with_mean", False) or getattr(second, "with_centering", False)
        size = np.abs(getattr(second, "mean_", getattr(second, "center_", 0)) if shifts else 0)
    return (precision.eps * size + precision.smallest_subnormal) * factor
