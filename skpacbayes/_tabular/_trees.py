"""Trees as plain arrays, which one compiled loop evaluates.

scikit-learn's ensembles spend milliseconds on a single row, and reset the process's warning
filters while they predict, which is not safe in threads.
"""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._kernel_machines._kernels._jit import compiled

# A row goes left if its value is at most `cut`, or, where `codes` has bits, if its code is one of
# them. Children count from their tree's root, and a leaf's are 0.
NODE = np.dtype(
    [
        ("cut", "f8"),
        ("codes", "i8"),
        ("feature", "i4"),
        ("left", "i4"),
        ("right", "i4"),
        ("gaps_go_left", "i4"),
    ]
)

Tree = tuple[NDArray, NDArray]  # nodes, and a row of values for each
Trees = dict[str, NDArray]


def joined(trees: Sequence[Tree], columns: ArrayLike) -> Trees:
    """Lay trees end to end. Each adds its values to the scores from its one of `columns` on."""
    sizes = [len(nodes) for nodes, _ in trees]
    return {
        "nodes": np.concatenate([nodes for nodes, _ in trees]),
        "values": np.concatenate([values for _, values in trees]),
        "roots": np.cumsum([0, *sizes[:-1]], dtype=np.int64),
        "columns": np.array(columns, np.int64),
    }


def of_forests(forests: Sequence[Any]) -> Trees:
    """Copy the trees of scikit-learn's forests, so that they add up to each class's share."""
    grown = [model.tree_ for forest in forests for model in forest.estimators_]
    trees = []
    for tree in grown:
        nodes = np.zeros(tree.node_count, NODE)
        nodes["cut"] = tree.threshold
        nodes["feature"] = tree.feature
        nodes["left"] = np.maximum(tree.children_left, 0)
        nodes["right"] = np.maximum(tree.children_right, 0)
        trees.append((nodes, tree.value[:, 0] / len(grown)))
    return joined(trees, [0] * len(trees))


def summed(trees: Trees, X: NDArray) -> NDArray:
    """Add up the values of the leaves that each row reaches."""
    scores = np.zeros((len(X), trees["columns"].max() + trees["values"].shape[1]))
    rows = np.ascontiguousarray(X, np.float32)
    _add_leaves(trees["nodes"], trees["values"], trees["roots"], trees["columns"], rows, scores)
    return scores


@partial(compiled, in_order=True)
def _add_leaves(
    nodes: NDArray, values: NDArray, roots: NDArray, columns: NDArray, X: NDArray, scores: NDArray
) -> None:
    for tree in range(len(roots)):
        root = roots[tree]
        for row in range(len(X)):
            at = root
            while nodes[at]["left"]:
                node = nodes[at]
                value = X[row, node["feature"]]
                if np.isnan(value):
                    goes_left = node["gaps_go_left"] != 0
                elif node["codes"]:
                    goes_left = (node["codes"] >> int(value)) & 1 != 0
                else:
                    goes_left = value <= node["cut"]
                at = root + (node["left"] if goes_left else node["right"])
            for k in range(values.shape[1]):
                scores[row, columns[tree] + k] += values[at, k]
