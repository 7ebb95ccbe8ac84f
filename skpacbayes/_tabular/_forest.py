"""The member that is a forest of extra trees."""

from typing import Any

import numpy as np
from joblib import parallel_config
from numpy.typing import NDArray
from sklearn.ensemble import ExtraTreesClassifier

from ._target import Target, dense, learn_dense

_MIN_TREES, _MAX_TREES = 30, 120  # over all folds
_MAX_ROWS, _MAX_WORK = 30_000, 600_000  # the work is rows times trees
_MAX_VALUES = 15_000  # leaves times classes in a tree, which keeps a stored model small
_FLOOR = 0.02  # added to a share of the votes, so that its logarithm is not all noise


def train(X: NDArray, levels: NDArray, target: Target) -> tuple[dict[str, Any], NDArray]:
    """Grow a part of the forest for each fold."""
    sample, form = learn_dense(X, levels, target, _MAX_ROWS)
    trees = np.clip(_MAX_WORK // sample.sum(), _MIN_TREES, _MAX_TREES)
    forests, parts = [], []
    for fold, mask in enumerate(target.training(sample)):
        forest = ExtraTreesClassifier(
            int(trees // target.n_held_out),
            max_features=0.4,
            min_samples_leaf=2,
            max_leaf_nodes=max(_MAX_VALUES // (target.n_classes + 8), 100),
            random_state=target.seed + fold,
        )
        rows = np.asfortranarray(dense(X[mask], form), np.float32)  # a split reads a column
        forests.append(forest.fit(rows, target.y[mask], target.weight[mask]))
        parts.append(scores({"dense": form, "forests": [forest]}, X[target.held_out[fold]]))
    return {"dense": form, "forests": forests}, np.vstack(parts)


def scores(record: dict[str, Any], X: NDArray) -> NDArray:
    """Give the logarithm of each class's share of the votes."""
    rows = dense(X, record["dense"]).astype(np.float32)
    with parallel_config(n_jobs=1):  # threads would add the votes up in any order
        votes = [forest.predict_proba(rows) for forest in record["forests"]]
    return np.log(np.mean(votes, axis=0) + _FLOOR)
