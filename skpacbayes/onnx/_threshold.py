"""The rule of a `ThresholdClassifier`, which turns scores into answers."""

from typing import Any

import numpy as np

from .._certifiers._scoring import TINY, noise
from ..risks import Recall
from ._graph import Graph


def thresholded(graph: Graph, model: Any, table: str, *, probabilities: bool) -> tuple:
    """Give each row's position among the classes, and ``decision_function`` if there is one.

    Where the model abstains, the position is one past the classes.
    """
    label, k = model._rule_["label"], len(model.classes_)
    if k == 2 and not probabilities:
        column = graph.op("Unsqueeze", table, [1])
        table = graph.op("Concat", graph.op("Sub", column, column), column, axis=1)

    def at(scores: str, positions: str) -> str:
        taken = graph.op("GatherElements", scores, graph.op("Unsqueeze", positions, [1]), axis=1)
        return graph.column(taken, 0)

    above = graph.argmax(table)
    if label is not None:
        above = graph.op("Expand", label, graph.op("Shape", above))
    others = graph.op("Add", table, graph.op("Gather", np.diag(np.full(k, -np.inf)), above))
    score, rival = at(table, above), graph.argmax(others)
    if not probabilities:
        score = graph.op("Sub", score, at(others, rival))
    threshold = np.float64(model.threshold_)
    if graph.rounds and isinstance(model._method().risk, Recall):
        # It lies just below a score that many rows may share. Coarser rounding needs more room,
        # and a lower threshold never misses more.
        threshold -= noise(np.asarray(threshold), double=False, probabilities=probabilities)
    reached = graph.op("GreaterOrEqual", score, threshold)
    if label is None:
        return graph.op("Where", reached, above, k), None
    margin = _margin(graph, score, reached, float(model.threshold_))
    if k == 2:
        scores = margin if label else graph.op("Neg", margin)
    else:
        behind = graph.op("Sub", table, graph.op("Unsqueeze", at(table, rival), [1]))
        own = graph.op("Unsqueeze", margin, [1])
        places = np.where(np.arange(k) == label, k, np.arange(k))
        scores = graph.op("Gather", graph.op("Concat", behind, own, axis=1), places, axis=1)
    return graph.op("Where", reached, above, rival), scores


def _margin(graph: Graph, score: str, reached: str, threshold: float) -> str:
    """Write the score less the threshold, which is positive exactly where that is `reached`."""
    if threshold == -np.inf:
        margin = graph.op("Div", 1.0, graph.op("Add", graph.op("Exp", graph.op("Neg", score)), 1.0))
    else:
        margin = graph.op("Sub", score, threshold)
    return graph.op("Where", reached, graph.op("Max", margin, TINY), margin)
