"""Metrics, grown in rounds from a pilot's gradients as in the recursive feature machine."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from ._pilot import Fold, Pilot
from ._scales import times_columns, variances

_MAX_FULL_FEATURES = 128
_SHRINKAGE = 0.01  # of the mean variance, so that whitening does not blow up an empty direction


@dataclass(frozen=True)
class Recipe:
    """A run of metrics. Each round takes the last pilot's gradient products to a power."""

    powers: tuple[float, ...]
    diagonal: bool = False
    whitened: bool = False  # whether the run starts by whitening within the classes

    def rounds(
        self, X: Any, fold: Fold, plain: Pilot | None = None
    ) -> Iterator[tuple[NDArray, Pilot]]:
        """Yield each metric with its pilot. `plain` is the pilot of `X` itself, if it is known."""
        if self.whitened:
            start = _power(_scatter_within_classes(X[fold.train], fold), -0.5, _SHRINKAGE)
            X = X @ start
            plain = Pilot(X, fold)
            yield start, plain
        pilot = plain or Pilot(X, fold)
        metric = np.ones(X.shape[1]) if self.diagonal else np.eye(X.shape[1])
        for power in self.powers:
            # By the chain rule, the last metric carries gradients back to the columns of X.
            if self.diagonal:
                metric = _diagonal_power(metric**2 * pilot.gradient_squares(), power)
            else:
                metric = _power(metric @ pilot.gradient_products() @ metric.T, power)
            pilot = Pilot(stretch(X, metric), fold)
            yield start @ metric if self.whitened else metric, pilot


def candidate_recipes(X: Any) -> list[Recipe]:
    """List the runs that rows of this form can afford."""
    recipes = [Recipe((0.5, 0.5, 0.5), diagonal=True)]
    if not sparse.issparse(X) and X.shape[1] <= _MAX_FULL_FEATURES:
        # A quarter settles on a mild stretch. A half goes on to discard directions.
        recipes += [Recipe((0.25, 0.25, 0.25, 0.5, 0.5)), Recipe((0.25, 0.25), whitened=True)]
    return recipes


def stretch(X: Any, metric: NDArray | None) -> Any:
    """Apply a full or diagonal metric, or none."""
    if metric is None:
        return X
    return times_columns(X, metric) if metric.ndim == 1 else X @ metric


def sensitivities(X: Any, metric: NDArray | None, pilot: Pilot) -> NDArray:
    """Give the pilot's mean squared slope along each column of `X`, per standard deviation."""
    if metric is not None and metric.ndim == 2:
        squares = np.maximum((metric @ pilot.gradient_products() * metric).sum(axis=1), 0)
    else:
        squares = pilot.gradient_squares() * (1 if metric is None else metric**2)
    return squares * variances(X)


def _scatter_within_classes(X: NDArray, fold: Fold) -> NDArray:
    residuals = X.copy()
    for label in np.unique(fold.y):
        rows = fold.y == label
        residuals[rows] -= np.average(X[rows], axis=0, weights=fold.weight[rows])
    return (fold.weight * residuals.T) @ residuals


def _power(matrix: NDArray, power: float, floor: float = 1e-12) -> NDArray:
    """Raise a positive semidefinite matrix, over its mean eigenvalue, to a power."""
    values, vectors = np.linalg.eigh(matrix)
    values = np.maximum(values, 0)
    if not values.mean() > 0:
        return np.eye(len(matrix))
    return (vectors * (values / values.mean() + floor) ** power) @ vectors.T


def _diagonal_power(squares: NDArray, power: float) -> NDArray:
    seen = squares > 0
    if not seen.any():
        return np.ones(len(squares))
    # A column that the pilot never met is not thereby useless.
    squares = np.where(seen, squares, np.median(squares[seen]))
    return (squares / squares.mean()) ** power
