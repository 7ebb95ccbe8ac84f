"""The pilot, a kernel ridge regression on the labels, and how pilots are cross-validated."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import compress, islice
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.linalg import LinAlgError, cho_factor, cho_solve
from scipy.special import ndtr
from sklearn.utils.extmath import row_norms, safe_sparse_dot

from ..._core._scores import leads
from .._kernels._functions import exponentiate
from .._space import data_width

_MIN_RIDGE = 3e-3  # what a single-precision factorisation needs
_DRAWS = 3  # gradients for each row, however many classes there are
_BLOCK = 2048  # columns of gradients held at once
N_FOLDS = 3
_SHARPNESS = 4.0
_MARGIN = 1.5  # standard errors by which a choice must beat the default
_ALLOWANCE = 1.0  # standard errors by which a choice may trail, and still go on to the next fold


@dataclass(frozen=True)
class Setting:
    """A pilot's kernel, its width over the data's, and its ridge."""

    function: str = "rbf"
    width: float = 1.0
    ridge: float = 0.1


USUAL = Setting()


@dataclass(frozen=True, eq=False)
class Fold:
    """The rows that a pilot trains on. It scores the others."""

    train: NDArray  # a mask over all rows
    y: NDArray  # of the training rows, as is `weight`
    weight: NDArray
    n_classes: int
    seed: int

    def targets(self) -> NDArray:
        """Write labels as indicators: one column for two classes, else one for each."""
        positive = np.arange(self.n_classes) if self.n_classes > 2 else np.array([1])
        return (self.y[:, None] == positive) - 0.5


class Pilot:
    """A fit in single precision, which is enough because no certificate rests on it."""

    def __init__(self, X: Any, fold: Fold, setting: Setting = USUAL) -> None:
        centred = X if sparse.issparse(X) else X - X.mean(axis=0)
        X = (centred / (setting.width * data_width(X, setting.function))).astype(np.float32)
        self.fold, self.X = fold, X[fold.train]
        self.gram = _kernel(self.X, self.X, setting.function)
        np.fill_diagonal(self.gram, 1)
        targets = fold.targets()
        mean = np.average(targets, axis=0, weights=fold.weight)
        ridge = np.maximum(setting.ridge / fold.weight, _MIN_RIDGE)
        self.dual = _solve(self.gram, ridge, (targets - mean).astype(np.float32))
        self.scores = np.empty((0, len(mean)))
        if not fold.train.all():
            self.scores = _kernel(X[~fold.train], self.X, setting.function) @ self.dual + mean

    def gradient_products(self) -> NDArray:
        """Sum the outer products of an RBF pilot's gradients, up to a constant factor."""
        gradients = np.vstack([pull @ self.X for pull in self._pulls()]).astype(np.float64)
        return gradients.T @ gradients

    def gradient_squares(self) -> NDArray:
        """Give the diagonal of `gradient_products`, for any number of features."""
        rows = self.X.T.tocsr() if sparse.issparse(self.X) else self.X.T
        squares = np.zeros(rows.shape[0])
        for pull in self._pulls():
            across = np.ascontiguousarray(pull.T) if sparse.issparse(rows) else pull.T
            for start in range(0, len(squares), _BLOCK):
                block = slice(start, start + _BLOCK)
                squares[block] += row_norms(rows[block] @ across, squared=True)
        return squares

    def _pulls(self) -> Iterator[NDArray]:
        """Yield matrices that turn the rows into gradients: Σⱼ kᵢⱼ aⱼ (xⱼ − xᵢ) at row i."""
        n, columns = self.dual.shape
        random = np.random.default_rng(self.fold.seed)
        root = np.sqrt(self.fold.weight).astype(np.float32)[:, None]
        for draw in range(min(columns, _DRAWS)):
            if columns <= _DRAWS:
                pull = root * self.dual[:, draw]
            else:
                # Sums of the classes' gradients with random signs have the same mean outer product.
                signs = random.choice(np.array([-1, 1], np.float32), (n, columns))
                pull = (root * signs) @ self.dual.T
            pull *= self.gram
            np.fill_diagonal(pull, 0)
            np.fill_diagonal(pull, -pull.sum(axis=1))
            yield pull


def _kernel(X: Any, Z: Any, function: str) -> NDArray:
    """Evaluate a kernel of unit width, without the costly care that certificates need."""
    values = safe_sparse_dot(X, Z.T.copy(), dense_output=True)  # a view would take BLAS's slow syrk
    values -= row_norms(X, squared=True)[:, None] / 2
    values -= row_norms(Z, squared=True) / 2
    if function == "exponential":
        values = -np.sqrt(2 * np.abs(values))
    exponentiate(values.clip(-20, 0, out=values))  # denormal numbers are slow
    return values


def _solve(gram: NDArray, ridge: NDArray, targets: NDArray) -> NDArray:
    """Solve the ridge system, with a larger ridge if rounding has made it indefinite."""
    while True:
        matrix = gram.copy()
        np.fill_diagonal(matrix, 1 + ridge)
        try:
            factor = cho_factor(matrix.T, lower=True, overwrite_a=True, check_finite=False)
        except LinAlgError:
            ridge = 10 * ridge
        else:
            return cho_solve(factor, targets, check_finite=False)


# Pilots of one fold, each of which may build on the one before.
Run = Callable[[Fold], Iterable[Pilot]]


class CrossValidation:
    """Compares pilots on rows that neither they nor their metrics have seen.

    The folds keep groups whole. Labels and groups are codes that count from zero.
    """

    def __init__(
        self, y: NDArray, weight: NDArray, groups: NDArray, rng: np.random.Generator
    ) -> None:
        self.y, self.weight, self.groups = y, weight, groups
        part = rng.permutation(groups.max() + 1)[groups] % N_FOLDS
        seed = int(rng.integers(2**32))
        # No row is in the last part, so the last fold trains on all of them.
        *self.folds, self.whole = (
            Fold(train, y[train], weight[train], int(y.max()) + 1, seed)
            for train in (part != held_out for held_out in range(N_FOLDS + 1))
        )

    def choose(self, runs: Sequence[Run]) -> tuple[int, int]:
        """Give the best run and its best round. Luck is allowed for in favour of the first pilot.

        Rounds that trail after a fold are not fitted on the next, unless a later round needs them.
        """
        losses: dict[tuple[int, int], NDArray] = {}
        lengths: list[int | None] = [None] * len(runs)
        for seen, fold in enumerate(self.folds, 1):
            losses = {
                (which, step): np.append(losses.get((which, step), []), self._losses(pilot))
                for which, run in enumerate(runs)
                if lengths[which] != 0
                for step, pilot in enumerate(islice(run(fold), lengths[which]))
            }
            table = np.array(list(losses.values()))
            # The margin is the one that will be asked after the last fold.
            margin = _MARGIN * (seen / N_FOLDS) ** 0.5 * _standard_errors(table - table[0])
            merit = table.mean(axis=1) + margin
            best = int(merit.argmin())
            close = merit < merit[best] + _ALLOWANCE * _standard_errors(table - table[best])
            close[[0, best]] = True
            lengths = [0] * len(runs)
            for which, step in compress(losses, close):
                lengths[which] = step + 1
            if close.sum() == 1:
                break
        return list(losses)[best]

    def _losses(self, pilot: Pilot) -> NDArray:
        """Give each held-out group's weighted errors, softened so that they are less noisy."""
        held, scores = ~pilot.fold.train, pilot.scores
        margins = leads(scores, self.y[held]).min(axis=1)
        unit = max(float(np.median(np.abs(margins))), 1e-12) / _SHARPNESS
        groups = np.unique(self.groups[held], return_inverse=True)[1]
        return np.bincount(groups, self.weight[held] * ndtr(-margins / unit))


def _standard_errors(table: NDArray) -> NDArray:
    return table.std(axis=1) / table.shape[1] ** 0.5
