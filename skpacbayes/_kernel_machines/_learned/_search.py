"""Choose a scale, then a metric, then a shape, on a sample of bounded size."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, lru_cache, partial
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from .._kernels._threads import own_cores
from ._map import FeatureMap, Scale, candidate_scales, times_columns, variances
from ._pilot import N_FOLDS, USUAL, CrossValidation, Fold, Pilot, Setting

_MIN_ROWS, _MAX_ROWS = 20, 1800
_MAX_CLASSES = 100
_MAX_WORK = 600_000_000  # multiplications in one Gram matrix
_MAX_CELLS = 1_500_000  # stored values in the pilots' rows
_MAX_SCALE_CELLS = 10_000_000  # and in the rows that set the scales
_SPARSE_COST = 25  # of a stored value in a sparse product, over one in a dense product
_MAX_FULL_FEATURES = 128
_SHRINKAGE = 0.01  # of the mean variance, so that whitening does not blow up an empty direction
# The SVM will tune its width and penalty, so the RBF kernel must be beaten at each of these.
_RBF = USUAL, Setting("rbf", 0.5, 0.1), Setting("rbf", 2.0, 0.003)
_EXPONENTIAL = Setting("exponential", 2.0, 0.03)


def learn_feature_map(
    X: Any, y: NDArray, weight: NDArray, groups: NDArray | None, rng: np.random.Generator
) -> FeatureMap:
    """Learn a map from raw rows. With too little to go by, it only scales them."""
    n, d = X.shape
    order = rng.permutation(np.flatnonzero(weight > 0))
    cells = max(X.nnz / max(n, 1) if sparse.issparse(X) else d, 1)  # in a typical row
    scales = candidate_scales(X[order[: max(int(_MAX_SCALE_CELLS / cells), _MIN_ROWS)]])
    rows = _commonest_classes(order[: _affordable_rows(cells, sparse.issparse(X))], y)
    labels = np.unique(y[rows], return_inverse=True)[1]
    units = np.unique(rows if groups is None else groups[rows], return_inverse=True)[1]
    if len(rows) < _MIN_ROWS or not labels.any() or units.max() + 1 < N_FOLDS:
        return FeatureMap("rbf", scales[0], None, _shares(scales[0].factor > 0))
    relative = np.maximum(weight[rows] / weight[rows].max(), 1e-9)
    with own_cores():  # one BLAS thread, so that the map does not depend on the cores
        return _search(
            X[rows], scales, CrossValidation(labels, relative / relative.mean(), units, rng)
        )


def _affordable_rows(cells: float, is_sparse: bool) -> int:
    by_work = (_MAX_WORK / (cells * (_SPARSE_COST if is_sparse else 1))) ** 0.5
    return int(min(_MAX_ROWS, by_work, _MAX_CELLS / cells))


def _commonest_classes(rows: NDArray, y: NDArray) -> NDArray:
    labels, counts = np.unique(y[rows], return_counts=True)
    return rows[np.isin(y[rows], labels[np.argsort(-counts, kind="stable")[:_MAX_CLASSES]])]


def _search(X: Any, scales: list[Scale], validation: CrossValidation) -> FeatureMap:
    d = X.shape[1]
    columns = np.unique(X.indices) if sparse.issparse(X) else np.arange(d)
    if not len(columns):
        return FeatureMap("rbf", scales[0], None, _shares(np.ones(d)))
    versions = [_compact(scale(X), columns) for scale in scales]
    best, _ = validation.choose([partial(_plain, version, USUAL) for version in versions])
    scaled = versions[best]
    metric, pilot = _choose_metric(scaled, validation)
    function = _choose_shape(stretch(scaled, metric), validation)
    importances = np.zeros(d)
    importances[columns] = sensitivities(scaled, metric, pilot)
    if metric is not None and len(columns) < d:
        known, metric = metric, np.full(d, np.median(metric))
        metric[columns] = known
    return FeatureMap(function, scales[best], metric, _shares(importances))


def _choose_metric(X: Any, validation: CrossValidation) -> tuple[NDArray | None, Pilot]:
    """Give the metric, or None, and its pilot on all rows.

    Each fold learns its own metrics, because a metric flatters the rows that it was learnt on.
    """
    recipes, plain = candidate_recipes(X), lru_cache(maxsize=1)(partial(Pilot, X))

    def run(recipe: Recipe, fold: Fold) -> Iterator[Pilot]:
        return (pilot for _, pilot in recipe.rounds(X, fold, plain(fold)))

    which, step = validation.choose(
        [lambda fold: [plain(fold)], *(partial(run, r) for r in recipes)]
    )
    if not which:
        return None, Pilot(X, validation.whole)
    return next(islice(recipes[which - 1].rounds(X, validation.whole), step, None))


def _choose_shape(X: Any, validation: CrossValidation) -> str:
    exponential = cache(partial(_plain, X, _EXPONENTIAL))
    for setting in _RBF:
        winner, _ = validation.choose([partial(_plain, X, setting), exponential])
        if winner == 0:
            return "rbf"
    return "exponential"


def _plain(X: Any, setting: Setting, fold: Fold) -> list[Pilot]:
    return [Pilot(X, fold, setting)]


def _compact(X: Any, columns: NDArray) -> Any:
    """Drop the empty columns of sparse rows, and centre the full ones. No distance changes."""
    if not sparse.issparse(X):
        return X
    X = X[:, columns]
    full = np.bincount(X.indices, minlength=len(columns)) == X.shape[0]
    X.data -= (full * X.mean(axis=0))[X.indices]
    return X


def _shares(values: NDArray) -> NDArray:
    total = values.sum()
    return values / total if total > 0 else np.full(len(values), 1 / len(values))


@dataclass(frozen=True)
class Recipe:
    """A run of metrics. Each round takes the last pilot's gradient products to a power.

    That is the recursive feature machine.
    """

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
