"""The rule of a `ThresholdClassifier`, which turns scores into answers."""

from typing import Any

import numpy as np

from .._certifiers._scoring import noise
from ..risks import Recall
from ._graph import Graph


def thresholded(graph: Graph, model: Any, table: str, *, probabilities: bool) -> str:
    """Give each row's position among the classes, or one past them where the model abstains."""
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
    return graph.op("Where", reached, above, k if label is None else rival)
