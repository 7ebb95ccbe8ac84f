"""A kernel machine's scores, in double precision."""

from typing import Any

import numpy as np

from .._kernel_machines._fitted import KernelFit
from .._kernel_machines._kernels._weights import Weights
from .._kernel_machines._learned import FeatureMap
from .._kernel_machines._learned._map import LARGEST, LIMIT
from ._graph import Answers, Graph, Tensor, tensor_of


def kernel_answers(graph: Graph, model: Any, rows: list[Tensor]) -> Answers:
    """Write ``predict`` and ``decision_function``."""
    fit = KernelFit.stored_in(model)
    if callable(fit.weights.kernel.function):
        raise ValueError(
            f"Cannot export {type(model).__name__} with a callable kernel: ONNX cannot run Python "
            'code. Use a built-in kernel, or kernel="precomputed".'
        )
    X = graph.table(rows, model.n_features_in_)
    if fit.feature_map is not None:
        X = _mapped(graph, fit.feature_map, X)
    scores = _products(graph, fit.weights, X, model.n_features_in_)
    scores = graph.op("Add", scores, fit.weights.intercept)
    if len(fit.weights.intercept) == 1:
        scores = graph.column(scores, 0)
        winner = graph.cast(graph.op("Greater", scores, 0.0), np.int64)
    else:
        winner = graph.argmax(scores)
    return Answers(graph.op("Gather", tensor_of(model.classes_), winner), scores)


def _products(graph: Graph, weights: Weights, X: str, width: int) -> str:
    if weights.primal is not None:
        return graph.op("MatMul", X, weights.primal)
    if weights.kernel.function == "precomputed" or not len(weights.index):
        spread = np.zeros((width, weights.dual.shape[1]))
        spread[weights.index] = weights.dual
        return graph.op("MatMul", X, spread)
    # Row by row, a large batch needs no more memory than a small one.
    return graph.for_each_row(
        X, lambda body, x: body.op("MatMul", weights.dual.T, _kernel_values(body, weights, x))
    )


def _kernel_values(graph: Graph, weights: Weights, x: str) -> str:
    kernel, Z = weights.kernel, weights.vectors
    if kernel.function == "poly":
        # onnxruntime would fuse a later factor into the product, and round it to single precision.
        products = graph.op("MatMul", Z / (2 * kernel.sigma**2), x)
        return graph.op("Pow", graph.op("Add", products, float(kernel.coef0)), float(kernel.degree))
    # Differences keep the digits that |x|² − 2x·z + |z|² loses for a near pair.
    apart = graph.op("Sub", Z, x)
    if kernel.function == "laplacian":
        distance = graph.op("ReduceSum", graph.op("Abs", apart), [1], keepdims=0)
    else:
        distance = graph.op("ReduceSum", graph.op("Mul", apart, apart), [1], keepdims=0)
    if kernel.function == "exponential":
        distance = graph.op("Sqrt", distance)
    unit = 2 * kernel.sigma**2 if kernel.function == "rbf" else kernel.sigma
    return graph.op("Exp", graph.op("Div", distance, -float(unit)))


def _mapped(graph: Graph, learnt: FeatureMap, X: str) -> str:
    scale = learnt.scale
    if scale.centre is not None:
        X = graph.op("Clip", graph.op("Sub", X, scale.centre), -LARGEST, LARGEST)
    X = graph.op("Clip", graph.op("Mul", X, scale.factor), -LIMIT, LIMIT)
    if scale.knots is not None and scale.levels is not None:
        X = interpolated(graph, X, scale.knots, scale.levels)
    if learnt.metric is None:
        return X
    return graph.op("Mul" if learnt.metric.ndim == 1 else "MatMul", X, learnt.metric)


def interpolated(graph: Graph, X: str, knots: np.ndarray, levels: np.ndarray) -> str:
    """Find each value's piece by bisection, and follow its line. A row of knots has 2ⁿ."""
    n_features, step = knots.shape
    X = graph.op("Min", graph.op("Max", X, knots[:, 0]), knots[:, -1])
    flat, left = graph.constant(knots.ravel()), graph.constant(np.arange(n_features) * step)
    while step := step // 2:
        reached = graph.op("LessOrEqual", graph.op("Gather", flat, graph.op("Add", left, step)), X)
        left = graph.op("Add", left, graph.op("Mul", graph.cast(reached, np.int64), step))
    gaps, rises = (np.diff(v, axis=1, append=v[:, -1:]).ravel() for v in (knots, levels))
    gap, rise, level = (
        graph.op("Gather", values, left)
        for values in (np.where(gaps > 0, gaps, 1), rises, levels.ravel())
    )
    share = graph.op("Div", graph.op("Sub", X, graph.op("Gather", flat, left)), gap)
    return graph.op("Add", level, graph.op("Mul", share, rise))
