"""The member that is a forest of extra trees."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.ensemble import ExtraTreesClassifier

from ._target import Target, dense, learn_dense
from ._trees import of_forests, summed

_MIN_TREES, _MAX_TREES = 30, 120  # over all folds
_MAX_ROWS, _MAX_WORK = 30_000, 600_000  # the work is rows times trees
_MAX_VALUES = 15_000  # leaves times classes in a tree, which keeps a stored model small
_FLOOR = 0.02  # added to a share of the votes, so that its logarithm is not all noise


def train(X: NDArray, levels: NDArray, target: Target) -> tuple[dict[str, Any], NDArray]:
    """Grow a part of the forest for each fold."""
    sample, form = learn_dense(X, levels, target, _MAX_ROWS)
    trees = np.clip(_MAX_WORK // sample.sum(), _MIN_TREES, _MAX_TREES)
    forests, held_out = [], []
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
        record = {"dense": form, "trees": of_forests([forest])}
        held_out.append(scores(record, X[target.held_out[fold]]))
    return {"dense": form, "trees": of_forests(forests)}, np.vstack(held_out)


def scores(record: dict[str, Any], X: NDArray) -> NDArray:
    """Give the logarithm of each class's share of the votes."""
    return np.log(summed(record["trees"], dense(X, record["dense"])) + _FLOOR)
