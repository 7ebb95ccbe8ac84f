"""The fitted map, and the scales that it starts from, none of which sees a label."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.utils.sparsefuncs import mean_variance_axis

LARGEST = np.finfo(float).max
LIMIT = 1e17  # in scaled units: above any offset that leaves a digit, and safe to square
_KNOTS = 64  # a power of two, for the bisection
_MAX_RANKED_FEATURES = 1000
_MAX_RANKED_CELLS = 1_000_000


@dataclass(frozen=True, eq=False)
class Scale:
    """(x − centre)·factor, then a piecewise linear function of each feature if there are knots."""

    centre: NDArray | None  # None keeps rows sparse
    factor: NDArray
    knots: NDArray | None = None  # (features, knots), ascending
    levels: NDArray | None = None  # the values at the knots

    def __call__(self, X: Any) -> Any:
        """Scale dense or sparse rows, into a new array."""
        if self.centre is None:
            with np.errstate(over="ignore"):
                X = times_columns(sparse.csr_array(X, dtype=np.float64), self.factor)
            X.data.clip(-LIMIT, LIMIT, out=X.data)
            return X
        X = np.ascontiguousarray(X.toarray() if sparse.issparse(X) else X, np.float64)
        with np.errstate(over="ignore"):
            X = X - self.centre
            X.clip(-LARGEST, LARGEST, out=X)  # a factor of zero must not meet an infinity
            X *= self.factor
        X.clip(-LIMIT, LIMIT, out=X)
        if self.knots is None or self.levels is None:
            return X
        return _interpolate(X, self.knots, self.levels)


@dataclass(frozen=True, eq=False)
class FeatureMap:
    """A scale, then a metric. `function` names the kernel to use on the result."""

    function: str
    scale: Scale
    metric: NDArray | None  # (features, features), (features,) for a diagonal, or None
    importances: NDArray | None  # (features,), summing to 1; None if no label shaped the map

    def __call__(self, X: Any) -> Any:
        """Map rows. The result is sparse exactly if the map was learnt on sparse rows."""
        scaled = self.scale(X)
        if self.metric is None:
            return scaled
        if self.metric.ndim == 1:
            return times_columns(scaled, self.metric)
        # BLAS would round a row differently according to the rows that come with it.
        return np.einsum("ij,jk->ik", scaled, np.ascontiguousarray(self.metric))

    def to_record(self) -> dict[str, Any]:
        """Give the stored form. Its keys are part of the format of fitted models."""
        return {
            "function": self.function,
            "centre": self.scale.centre,
            "factor": self.scale.factor,
            "knots": self.scale.knots,
            "levels": self.scale.levels,
            "metric": self.metric,
            "importances": self.importances,
        }

    @classmethod
    def from_record(cls, record: Mapping[str, Any]) -> Self:
        """Rebuild a map from its stored form."""
        scale = Scale(record["centre"], record["factor"], record["knots"], record["levels"])
        return cls(record["function"], scale, record["metric"], record["importances"])


def times_columns(X: Any, factor: NDArray) -> Any:
    """Multiply each column of a dense or CSR array by its factor."""
    if not sparse.issparse(X):
        return X * factor
    X = X.copy()
    X.data *= factor[X.indices]
    return X


def variances(X: Any) -> NDArray:
    """Give the variance of each column of a dense or CSR array."""
    return mean_variance_axis(X, axis=0)[1] if sparse.issparse(X) else X.var(axis=0)


def candidate_scales(X: Any) -> list[Scale]:
    """Fit each kind of scale. The one to use in doubt comes first."""
    n, d = X.shape
    if n < 2:
        return [Scale(None if sparse.issparse(X) else np.zeros(d), np.ones(d))]
    low, high = X.min(axis=0), X.max(axis=0)
    if sparse.issparse(X):
        low, high = low.toarray().ravel(), high.toarray().ravel()
    half_range, size = high / 2 - low / 2, np.maximum(np.maximum(-low, high), 1e-290)
    varies = half_range > 1e-290
    # In units of a column's size, no square overflows or vanishes.
    deviation = np.sqrt(variances(times_columns(X, 1 / size))) * size
    standard, ranged = (
        np.divide(1, spread, out=np.zeros(d), where=varies & (spread > 0))
        for spread in (deviation, half_range)
    )
    # A sparse column that is empty here may be a word that other rows have.
    common = (varies | (high == 0) & sparse.issparse(X)) / (deviation[varies].max(initial=0) or 1)
    if sparse.issparse(X):
        # Standardising would inflate the rare columns that sparse data is made of.
        return [Scale(None, factor) for factor in (common, standard, ranged)]
    # Unlike the mean, a middle value keeps the digits of the bulk beside a huge outlier.
    few = X[:: -(-X.size // _MAX_RANKED_CELLS)]
    centre = np.quantile(few, 0.5, axis=0, method="lower")
    scales = [Scale(centre, factor) for factor in (standard, ranged, common)]
    if d <= _MAX_RANKED_FEATURES:
        scales.append(_ranks(scales[0], few))
    return scales


def _ranks(scale: Scale, X: NDArray) -> Scale:
    """Follow a scale by each feature's distribution function, with ties at their middle rank."""
    knots, levels = np.empty((2, X.shape[1], _KNOTS))
    for j, column in enumerate(scale(X).T):
        values, counts = np.unique(column, return_counts=True)
        # Spaced over distinct values, so a column that is mostly zero still resolves the rest.
        kept = np.linspace(0, len(values) - 1, _KNOTS).round().astype(int)
        knots[j], levels[j] = values[kept], (counts.cumsum() - counts / 2)[kept] / len(X) - 0.5
    return replace(scale, knots=knots, levels=levels)


def _interpolate(X: NDArray, knots: NDArray, levels: NDArray) -> NDArray:
    """Do ``np.interp`` on all columns at once, by bisection. The result overwrites `X`."""
    n_features, n_knots = knots.shape
    first = np.arange(n_features) * n_knots
    for start in range(0, len(X), 1024):
        block = X[start : start + 1024].clip(knots[:, 0], knots[:, -1])
        left, step = np.tile(first, (len(block), 1)), n_knots
        while step := step // 2:
            left += step * (knots.take(left + step) <= block)
        right = np.minimum(left + 1, first + n_knots - 1)
        gap = knots.take(right) - knots.take(left)
        share = (block - knots.take(left)) / np.where(gap > 0, gap, 1)
        X[start : start + 1024] = (1 - share) * levels.take(left) + share * levels.take(right)
    return X
