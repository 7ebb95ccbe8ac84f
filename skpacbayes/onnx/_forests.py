"""scikit-learn's trees and forests, with their votes summed in double precision.

Votes often tie, with each other or with a threshold. skl2onnx sums them in single precision,
which breaks those ties differently. Here ONNX's tree operator only finds the leaves.
"""

from collections import defaultdict
from typing import Any

import numpy as np
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier
from sklearn.tree import DecisionTreeClassifier, ExtraTreeClassifier

from ._graph import ML, Answers, Graph, Tensor
from ._labels import tensor_of

FORESTS = DecisionTreeClassifier, ExtraTreeClassifier, RandomForestClassifier, ExtraTreesClassifier


def forest_answers(graph: Graph, model: Any, rows: list[Tensor]) -> Answers:
    """Write ``predict`` and ``predict_proba``."""
    trees = [member.tree_ for member in getattr(model, "estimators_", [model])]
    X = graph.cast(graph.table(rows, model.n_features_in_), np.float32)  # as scikit-learn does
    finder = _leaf_finder(trees)
    leaves = graph.op("TreeEnsembleRegressor", X, domain=ML, n_targets=len(trees), **finder)
    graph.versions.setdefault(ML, 1)
    firsts = np.cumsum([0, *(tree.node_count for tree in trees[:-1])])
    leaves = graph.op("Add", graph.cast(leaves, np.int64), firsts)
    votes = graph.op("Gather", np.concatenate([tree.value[:, 0] for tree in trees]), leaves)
    shares = graph.op("Div", graph.op("ReduceSum", votes, [1], keepdims=0), float(len(trees)))
    return Answers(graph.op("Gather", tensor_of(model.classes_), graph.argmax(shares)), shares)


def _leaf_finder(trees: list[Any]) -> dict[str, list[Any]]:
    """Describe trees whose output is the number of the leaf that a row reaches in each."""
    lists: dict[str, list[Any]] = defaultdict(list)
    for number, tree in enumerate(trees):
        is_leaf = tree.children_left < 0
        leaves, cuts = np.flatnonzero(is_leaf), tree.threshold.astype(np.float32)
        cuts = np.where(cuts > tree.threshold, np.nextafter(cuts, -np.inf), cuts)
        own = {
            "nodes_treeids": np.full(tree.node_count, number),
            "nodes_nodeids": np.arange(tree.node_count),
            "nodes_modes": np.where(is_leaf, "LEAF", "BRANCH_LEQ"),
            "nodes_featureids": tree.feature.clip(0),
            "nodes_values": cuts,
            "nodes_truenodeids": tree.children_left.clip(0),
            "nodes_falsenodeids": tree.children_right.clip(0),
            "nodes_missing_value_tracks_true": np.where(is_leaf, 0, tree.missing_go_to_left),
            "target_treeids": np.full(len(leaves), number),
            "target_ids": np.full(len(leaves), number),
            "target_nodeids": leaves,
            "target_weights": leaves.astype(float),
        }
        for name, values in own.items():
            lists[name] += values.tolist()
    return lists
