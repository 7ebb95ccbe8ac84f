"""scikit-learn's trees, and its models of other models."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from copy import copy
from functools import reduce
from typing import Any

import numpy as np
from sklearn.calibration import CalibratedClassifierCV
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import (
    BaggingClassifier,
    ExtraTreesClassifier,
    RandomForestClassifier,
    StackingClassifier,
    VotingClassifier,
)
from sklearn.isotonic import IsotonicRegression
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.tree import DecisionTreeClassifier, ExtraTreeClassifier

from ._graph import ML, Answers, Graph, Tensor, tensor_of
from ._kernels import interpolated

# scikit-learn's trees and forests, with their votes summed in double precision.
#
# Votes often tie, with each other or with a threshold. skl2onnx sums them in single precision,
# which breaks those ties differently. Here ONNX's tree operator only finds the leaves.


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


# scikit-learn's models of other models: ensembles, calibration and tuned thresholds.
#
# skl2onnx would convert their members by its own rules, which lose missing values, and would ignore
# a tuned threshold. Here the members go through `classify`, as any other model does.


Classify = Callable[[Graph, Any, list[Tensor], str | None], Answers]
PROBA, DECISION = "predict_proba", "decision_function"


class _Members:
    """Writes members' methods for the same rows, each only once."""

    def __init__(self, graph: Graph, rows: list[Tensor], classify: Classify) -> None:
        self.graph, self.rows, self._classify = graph, rows, classify
        self._written: dict[tuple[int, str | None], Answers] = {}

    def on(self, rows: list[Tensor]) -> "_Members":
        return _Members(self.graph, rows, self._classify)

    def answers(self, member: Any, method: str | None) -> Answers:
        if (key := (id(member), method)) not in self._written:
            self._written[key] = self._classify(self.graph, member, self.rows, method)
        return self._written[key]

    def scores(self, member: Any, method: str) -> str:
        scores = self.answers(member, method).scores
        assert scores is not None
        return scores

    def of_class(self, member: Any, method: str, position: int = 1) -> str:
        """Give the score of one of the member's classes."""
        scores = self.scores(member, method)
        if method == DECISION and len(member.classes_) == 2:
            return scores if position else self.graph.op("Neg", scores)
        return self.graph.column(scores, position)

    def vote(self, member: Any, n_classes: int) -> str:
        """Give a 1 to the class that the member names. Its labels are 0, 1, …."""
        label = self.graph.cast(self.answers(member, None).label, np.int64)
        return self.graph.op("Gather", np.eye(n_classes), label)


def ensemble_answers(
    graph: Graph, model: Any, rows: list[Tensor], method: str | None, classify: Classify
) -> Answers:
    """Write ``predict``, and the `method` that gives scores."""
    position, scores = ENSEMBLES[type(model)](graph, model, _Members(graph, rows, classify), method)
    return Answers(graph.op("Gather", tensor_of(model.classes_), position), scores)


# Each of these gives the winner's position among the classes, and the scores.
def _bagging(graph: Graph, model: Any, members: _Members, method: str | None) -> tuple:
    k, shares, leads = len(model.classes_), [], []
    for member, features in zip(model.estimators_, model.estimators_features_, strict=True):
        own = members.on(graph.pick(members.rows, features, model.n_features_in_))
        if hasattr(member, PROBA):  # its sample may have lacked a class
            shares.append(graph.op("MatMul", own.scores(member, PROBA), np.eye(k)[member.classes_]))
        else:
            shares.append(own.vote(member, k))
        if method == DECISION:
            leads.append(own.scores(member, DECISION))
    mean = _mean(graph, shares)
    return graph.argmax(mean), _mean(graph, leads) if leads else mean


def _voting(graph: Graph, model: Any, members: _Members, method: str | None) -> tuple:
    given = np.ones(len(model.estimators)) if model.weights is None else model.weights
    weights = [w for (_, one), w in zip(model.estimators, given, strict=True) if one != "drop"]
    if model.voting == "soft":
        mean = _mean(graph, [members.scores(one, PROBA) for one in model.estimators_], weights)
        return graph.argmax(mean), mean
    votes = [members.vote(one, len(model.classes_)) for one in model.estimators_]
    return graph.argmax(_mean(graph, votes, weights)), None


def _stacking(graph: Graph, model: Any, members: _Members, method: str | None) -> tuple:
    features, k = [], len(model.classes_)
    for member, own in zip(model.estimators_, model.stack_method_, strict=True):
        if own == "predict":
            label = graph.cast(members.answers(member, None).label, np.float64)
            features.append(Tensor.table(_side_by_side(graph, [label]), 1))
        elif k == 2:
            features.append(Tensor.table(_side_by_side(graph, [members.of_class(member, own)]), 1))
        else:
            features.append(Tensor.table(members.scores(member, own), None))
    rows = [*features, *(members.rows if model.passthrough else [])]
    width = model.final_estimator_.n_features_in_
    final = members.on([Tensor.table(graph.table(rows, width), width)])
    label, scores = final.answers(model.final_estimator_, method)
    return graph.cast(label, np.int64), scores


def _one_against_rest(graph: Graph, model: Any, members: _Members, method: str | None) -> tuple:
    def table(own: str) -> str:
        return _side_by_side(graph, [members.of_class(one, own) for one in model.estimators_])

    own = _first_of(model.estimators_[0], [DECISION, PROBA])
    if len(model.estimators_) > 1:
        last = int(_last_wins_a_tie(model))
        position = graph.op("ArgMax", table(own), axis=1, keepdims=0, select_last_index=last)
        if method is None:
            return position, None
        return position, table(method) if method == DECISION else _shares(graph, table(method), 0.0)
    (member,) = model.estimators_
    above = graph.op("Greater", members.of_class(member, own), 0.0 if own == DECISION else 0.5)
    return graph.cast(above, np.int64), method and members.scores(member, method)


def _last_wins_a_tie(model: Any) -> bool:
    """Ask a one-against-the-rest model, since scikit-learn's versions differ in this."""
    asked = copy(model)
    asked.estimators_ = [DummyClassifier().fit([[0], [0]], [0, 1])] * len(model.estimators_)
    return bool(asked.predict([[0]])[0] == model.classes_[-1])


def _calibrated(graph: Graph, model: Any, members: _Members, method: str | None) -> tuple:
    folds = [_calibrated_fold(graph, model, members, f) for f in model.calibrated_classifiers_]
    mean = _mean(graph, folds)
    return graph.argmax(mean), mean


def _calibrated_fold(graph: Graph, model: Any, members: _Members, fold: Any) -> str:
    member, k = fold.estimator, len(model.classes_)
    own, known = _first_of(member, [DECISION, PROBA]), np.isin(model.classes_, member.classes_)
    if model.method == "temperature":
        logits = _side_by_side(graph, [members.of_class(member, own, c) for c in range(k)])
        if own == PROBA:
            logits = graph.op("Log", graph.op("Add", logits, 1e-12))
        return graph.op("Softmax", graph.op("Mul", logits, float(fold.calibrators[0].beta_)))
    if k == 2:
        share = _calibrate(graph, fold.calibrators[0], members.of_class(member, own))
        return _side_by_side(graph, [graph.op("Sub", 1.0, share), share])
    columns = [
        _calibrate(graph, calibrator, members.of_class(member, own, position))
        for position, calibrator in enumerate(fold.calibrators)
    ]
    return _shares(
        graph, graph.op("MatMul", _side_by_side(graph, columns), np.eye(k)[known]), 1 / k
    )


def _calibrate(graph: Graph, calibrator: Any, score: str) -> str:
    if not isinstance(calibrator, IsotonicRegression):
        line = graph.op("Add", graph.op("Mul", score, float(calibrator.a_)), float(calibrator.b_))
        return graph.op("Div", 1.0, graph.op("Add", graph.op("Exp", line), 1.0))
    size = len(calibrator.X_thresholds_)
    knots, levels = (
        np.pad(values.astype(float), (0, 2 ** size.bit_length() - size), "edge")[None]
        for values in (calibrator.X_thresholds_, calibrator.y_thresholds_)
    )
    return interpolated(graph, score, knots, levels)


def _thresholded(graph: Graph, model: Any, members: _Members, method: str | None) -> tuple:
    member, asked = getattr(model, "estimator_", model.estimator), model.response_method
    own = _first_of(member, [PROBA, DECISION] if asked == "auto" else [asked])
    cut = model.best_threshold_ if hasattr(model, "best_threshold_") else model.threshold
    if cut == "auto":
        cut = 0.5 if own == PROBA else 0.0
    positive = _positive_class(model)
    reached = graph.op("GreaterOrEqual", members.of_class(member, own, positive), float(cut))
    position = graph.op("Where", reached, positive, 1 - positive)
    return position, method and members.scores(member, method)


def _positive_class(model: Any) -> int:
    """Ask which class wins above the threshold. A tuned model's scorer keeps that to itself."""
    asked = copy(model)
    asked.estimator_ = DummyClassifier().fit([[0], [0]], model.classes_)
    asked.response_method, asked.threshold, asked.best_threshold_ = PROBA, 0.0, 0.0
    return int(asked.predict([[0]])[0] == model.classes_[1])


def _first_of(member: Any, methods: list[str]) -> str:
    found = next((method for method in methods if hasattr(member, method)), None)
    if found is None or not hasattr(member, "classes_"):
        raise ValueError(f"Cannot export the member {member!r}: it does not score classes.")
    return found


def _side_by_side(graph: Graph, columns: list[str]) -> str:
    return graph.op("Concat", *(graph.op("Unsqueeze", c, [1]) for c in columns), axis=1)


def _mean(graph: Graph, tables: list[str], weights: Sequence[float] | None = None) -> str:
    """Add in scikit-learn's order, so that ties fall the same way."""
    if weights is not None:
        tables = [graph.op("Mul", t, float(w)) for t, w in zip(tables, weights, strict=True)]
    total = reduce(lambda a, b: graph.op("Add", a, b), tables)
    return graph.op("Div", total, float(len(tables) if weights is None else sum(weights)))


def _shares(graph: Graph, table: str, of_nothing: float) -> str:
    total = graph.op("ReduceSum", table, [1])
    return graph.op(
        "Where", graph.op("Equal", total, 0.0), of_nothing, graph.op("Div", table, total)
    )


ENSEMBLES = {
    BaggingClassifier: _bagging,
    VotingClassifier: _voting,
    StackingClassifier: _stacking,
    OneVsRestClassifier: _one_against_rest,
    CalibratedClassifierCV: _calibrated,
    TunedThresholdClassifierCV: _thresholded,
    FixedThresholdClassifier: _thresholded,
}
