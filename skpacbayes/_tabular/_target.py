"""What every member is trained on and judged by.

A `Target` deals the labelled rows into folds. A member trains on all but one fold at a time, on
`dense` features if it takes no gaps or codes, and `blend` weighs it by its scores on the rest.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from math import ceil
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import log_softmax

_FOLDS, _MAX_FOLDS = 5, 40
_FOLD_ROWS, _ENOUGH_HELD_OUT = 4000, 8000  # further rows would cost more than they tell
_SMOOTHING = 10  # rows of the overall shares that are added to each category
_MAX_SHARES = 10  # classes whose shares describe a category
_RIDGE, _INTERCEPT_RIDGE = 0.3, 0.1  # against a blend's summed loss; they matter with few errors
_MAX_CELLS = 20_000_000  # of dense features


@dataclass(frozen=True, eq=False)
class Target:
    """Labels count from zero, and weights have a mean of 1. A group lies in one fold."""

    y: NDArray
    weight: NDArray
    groups: NDArray | None
    fold: NDArray
    n_held_out: int  # the first folds, on which members are judged
    order: NDArray  # a random rank for each row, by which subsamples are taken
    seed: int

    @classmethod
    def of(cls, y: NDArray, weight: NDArray, groups: NDArray | None, seed: int) -> Self:
        """Deal the rows into folds: whole groups, or else each class evenly."""
        rng = np.random.default_rng(seed)
        n = len(y)
        order = rng.permutation(n)
        units = None if groups is None else np.unique(groups, return_inverse=True)[1]
        if units is not None and units.any():
            turn = rng.permutation(units.max() + 1)[units]
        else:
            turn = np.argsort(np.lexsort((order, y)))
        n_folds = min(max(n // _FOLD_ROWS, _FOLDS), _MAX_FOLDS, turn.max() + 1)
        n_held_out = min(n_folds, ceil(_ENOUGH_HELD_OUT * n_folds / n))
        return cls(y, weight / weight.mean(), units, turn % n_folds, n_held_out, order, seed)

    @cached_property
    def n_classes(self) -> int:
        """The number of labels, each of which has a row."""
        return int(self.y.max()) + 1

    @cached_property
    def held_out(self) -> list[NDArray]:
        """The rows of each fold on which members are judged."""
        return [np.flatnonzero(self.fold == fold) for fold in range(self.n_held_out)]

    def sample(self, most: float) -> NDArray:
        """Mark about `most` rows at random, with one of every class among them."""
        return self._with_every_class(self.order < most)

    def training(self, sample: NDArray) -> list[NDArray]:
        """Mark the rows of a sample to train on for each held-out fold."""
        folds = range(self.n_held_out)
        return [self._with_every_class(sample & (self.fold != fold)) for fold in folds]

    def _with_every_class(self, mask: NDArray) -> NDArray:
        """Lend a missing class its first row, so that all models give the same columns."""
        absent = np.bincount(self.y[mask], minlength=self.n_classes) == 0
        if absent.any():
            mask[np.unique(self.y, return_index=True)[1][absent]] = True
        return mask

    @cached_property
    def _commonest(self) -> NDArray:
        ranked = np.argsort(-np.bincount(self.y, self.weight), kind="stable")
        return ranked[: 1 if self.n_classes == 2 else _MAX_SHARES]

    def shares(self, codes: NDArray, n_codes: int, among: NDArray | bool = True) -> NDArray:
        """Give each code's shares of the commonest classes, less their shares overall."""
        weight = self.weight * among
        rows = np.bincount(codes, weight, n_codes)[:, None]
        hits = [np.bincount(codes, weight * (self.y == k), n_codes) for k in self._commonest]
        excess = np.transpose(hits) - rows * np.sum(hits, axis=1) / (rows.sum() or 1)
        return excess / (rows + _SMOOTHING)

    def held_out_shares(self, codes: NDArray) -> NDArray:
        """Give each row the `shares` of its code in the other folds."""
        fold = self.fold % _FOLDS
        tables = [self.shares(codes, codes.max() + 1, fold != f) for f in range(_FOLDS)]
        return np.array(tables)[fold, codes]

    def held_out_loss(self, codes: NDArray) -> NDArray:
        """Give each row's squared error, if its class is guessed from `held_out_shares`."""
        hits = self.y[:, None] == self._commonest
        excess = hits - np.average(hits, axis=0, weights=self.weight)
        return self.weight * ((excess - self.held_out_shares(codes)) ** 2).sum(axis=1)


class Blend(NamedTuple):
    """The classes' logits are the sum of the models' scores times `factors`, plus `intercept`."""

    factors: NDArray
    intercept: NDArray
    spreads: NDArray  # of each model's part in the logits
    loss: float  # the mean log-loss


def blend(scores: Sequence[NDArray], target: Target) -> Blend:
    """Minimise the log-loss, with no factor below zero.

    Scores have a column for each class, and the rows of the first held-out folds end to end.
    """
    rows = np.concatenate(target.held_out)[: len(scores[0]) if len(scores) else None]
    m = len(scores)
    n = len(rows)
    k = target.n_classes
    truth = np.eye(k)[target.y[rows]]
    weight = target.weight[rows, None]
    table = np.reshape([s - s.mean(axis=1, keepdims=True) for s in scores], (m, n * k))
    units = np.maximum(table.std(axis=1), 1e-9)
    table /= units[:, None]
    ridge = np.repeat([_RIDGE, _INTERCEPT_RIDGE], [m, k])

    def objective(point: NDArray) -> tuple[float, NDArray]:
        logs = log_softmax((point[:m] @ table).reshape(n, k) + point[m:], axis=1)
        slope = weight * (np.exp(logs) - truth)
        loss = ridge @ point**2 / 2 - (weight * truth * logs).sum()
        return loss / n, (np.append(table @ slope.ravel(), slope.sum(axis=0)) + ridge * point) / n

    limits = [(0, None)] * m + [(None, None)] * k
    found = minimize(objective, np.zeros(m + k), jac=True, bounds=limits, method="L-BFGS-B")
    spreads = found.x[:m] * table.reshape(m, n, k).std(axis=1).mean(axis=1)
    return Blend(found.x[:m] / units, found.x[m:], spreads, float(found.fun))


def by_class(scores: NDArray) -> NDArray:
    """Give the one score of two classes a column for each."""
    scores = scores.reshape(len(scores), -1)
    return np.hstack([-scores, scores]) / 2 if scores.shape[1] == 1 else scores


def learn_dense(X: NDArray, levels: NDArray, target: Target, most: float) -> tuple[NDArray, dict]:
    """Take as many rows as fit in memory, up to `most`, and learn their `dense` form."""
    sample = target.sample(min(most, _MAX_CELLS / np.maximum(levels, 1).sum()))
    X = X[sample]
    numbers = np.flatnonzero(levels == 0)
    gaps = np.isnan(X[:, numbers])
    fill = np.nanmedian(np.where(gaps.all(axis=0), 0, X[:, numbers].astype(float)), axis=0)
    pairs = []
    for j in np.flatnonzero(levels):
        codes = np.unique(X[:, j]).astype(int)
        pairs += [(j, code) for code in (codes[1:] if len(codes) == 2 else codes)]
    return sample, {
        "numbers": numbers,
        "fill": fill,
        "gaps": numbers[gaps.any(axis=0)],
        "indicators": np.array(pairs, int).reshape(-1, 2),
    }


def dense(X: NDArray, form: dict[str, Any]) -> NDArray:
    """Fill each gap with the median, and give gaps and categories indicators."""
    numbers = X[:, form["numbers"]]
    columns, codes = form["indicators"].T
    filled = np.where(np.isnan(numbers), form["fill"], numbers)
    return np.hstack([filled, np.isnan(X[:, form["gaps"]]), X[:, columns] == codes], dtype=float)
