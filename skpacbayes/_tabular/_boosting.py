"""The member that is boosted trees."""

from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.ensemble import HistGradientBoostingClassifier
from threadpoolctl import ThreadpoolController

from ._target import Target, blend, by_class

_TREES = 1000, 4000  # the least and greatest limit in a fold; a round has a tree for each class
_PATIENCE = 10
_MAX_WORK = 5_000_000  # rows times classes
_THREADED_CELLS = 500_000
_HOPELESS = 1.5  # times the others' log-loss


def train(
    X: NDArray, levels: NDArray, target: Target, others: Sequence[NDArray]
) -> tuple[dict[str, Any], NDArray] | None:
    """Boost in each fold until its held-out loss stops falling.

    Boosting takes longest where the classes part cleanly, and there the `others`, which are
    held-out scores, are often far better. So it stands down if its first fold shows that.
    """
    sample, k = target.sample(_MAX_WORK / target.n_classes), target.n_classes
    n, y, weight = int(sample.sum()), target.y, target.weight
    n_bins = int(np.clip(2 * n**0.5, 32, 254))
    edges = [None if m else _edges(x[sample], n_bins) for x, m in zip(X.T, levels, strict=True)]
    binned = _binned(X, edges)
    models, parts = [], []
    for fold, (mask, held) in enumerate(zip(target.training(sample), target.held_out, strict=True)):
        rows = binned[mask]
        rows[:, np.isnan(rows).all(axis=0)] = 0  # scikit-learn cannot bin an empty column
        model = HistGradientBoostingClassifier(
            learning_rate=min(0.13 * (k / 2) ** 0.5, 0.3),
            max_iter=max(int(np.clip(n / 2, *_TREES) / k), 10),
            max_leaf_nodes=max(round(n ** (1 / 3)), 4),
            min_samples_leaf=5,
            l2_regularization=3.0,
            max_features=0.3,
            categorical_features=levels > 4,  # two categories need no search
            early_stopping=True,
            n_iter_no_change=_PATIENCE,
            tol=1e-4,
            random_state=target.seed + fold,
        )
        validation = {"X_val": binned[held], "y_val": y[held], "sample_weight_val": weight[held]}
        with _threads_for(rows):
            models.append(model.fit(rows, y[mask], weight[mask], **validation))
            parts.append(by_class(model.decision_function(binned[held])))
        if not fold and target.n_held_out > 1:
            theirs = blend([scores[: len(held)] for scores in others], target).loss
            if blend(parts, target).loss > _HOPELESS * theirs:
                return None
    return {"edges": edges, "models": models}, np.vstack(parts)


def scores(record: dict[str, Any], X: NDArray) -> NDArray:
    """Average the folds' logits."""
    binned = _binned(X, record["edges"])
    with _threads_for(binned):
        return by_class(np.mean([model.decision_function(binned) for model in record["models"]], 0))


def _threads_for(rows: NDArray) -> AbstractContextManager:
    """Keep small work on one thread: on busy cores, threads that wait for each other crawl."""
    return _openmp().limit(limits=1) if rows.size < _THREADED_CELLS else nullcontext()


@cache
def _openmp() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="openmp")


def _edges(values: NDArray, n_bins: int) -> NDArray:
    """Space half the bins by rows and half by distinct values, so that a long tail has some.

    scikit-learn would bin again for each fold, and with weights that takes longer than boosting.
    """
    values = values[~np.isnan(values)].astype(float)
    kept = np.unique(values)
    if len(kept) > n_bins:
        shares = np.linspace(0, 1, n_bins // 2)
        kept = np.union1d(np.quantile(values, shares), np.quantile(kept, shares))
    return (kept[1:] + kept[:-1]) / 2


def _binned(X: NDArray, edges: Sequence[NDArray | None]) -> NDArray:
    binned = X.copy()
    for values, cuts in zip(binned.T, edges, strict=True):
        if cuts is not None:
            values[:] = np.where(np.isnan(values), np.nan, np.searchsorted(cuts, values))
    return binned
