"""Other libraries' models. skl2onnx converts each by itself, and its graph is copied into ours."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import suppress
from textwrap import shorten
from typing import Any

import numpy as np
import onnxruntime
import skl2onnx
from numpy.typing import NDArray
from onnx import ModelProto, compose, helper
from scipy import sparse
from skl2onnx.common import data_types
from sklearn.base import is_classifier
from sklearn.compose import ColumnTransformer

from ._graph import ML, Answers, Graph, Tensor
from ._labels import tensor_of

# The other operators of that domain hold their parameters in single precision.
_EXACT = {"ArrayFeatureExtractor", "LabelEncoder", "OneHotEncoder"}
_PROBES = 32
_MOST = 0.9  # a row may fall on a tie, but a wrong sign or formula shows in more than a few
_EXACTLY, _ROUGHLY = 1e-12, 1e-3


def has_converter(kind: type) -> bool:
    """Say whether skl2onnx knows a class."""
    try:
        skl2onnx.get_model_alias(kind)
    except RuntimeError:
        return False
    return True


def foreign_step(graph: Graph, step: Any, rows: list[Tensor]) -> Tensor:
    """Write ``transform``."""
    if is_classifier(step):
        raise ValueError(
            f"Cannot export {type(step).__name__} as a step: skl2onnx converts only its predict."
        )

    def error(outputs: list[NDArray], X: NDArray) -> float:
        return _error(outputs[-1], step.transform(X))

    return _copied(graph, step, rows, [{}], error)[-1]  # KMeans gives its labels first


def foreign_answers(graph: Graph, model: Any, rows: list[Tensor], method: str | None) -> Answers:
    """Write ``predict``, and the `method` that gives scores."""
    labels = tensor_of(model.classes_)
    single = method == "decision_function" and len(labels) == 2

    def error(outputs: list[NDArray], X: NDArray) -> float:
        if np.mean(outputs[0].ravel() == model.predict(X)) < _MOST:
            return np.inf
        if method is None:
            return 0.0
        return _error(outputs[1][:, -1] if single else outputs[1], getattr(model, method)(X))

    # A converter refuses the options that it does not know, and does not list the others.
    options: list[dict[str, bool]] = [{"zipmap": False}, {}]
    if method == "decision_function":
        options = [{**own, "raw_scores": True} for own in options] + options
    first, *others = _copied(graph, model, rows, options, error)
    label = graph.op("Reshape", first.name, [-1])
    if labels.dtype != object:
        label = graph.cast(label, labels.dtype)
    if method is None:
        return Answers(label, None)
    scores = graph.cast(others[0].name, np.float64)
    return Answers(label, graph.column(scores, -1) if single else scores)


def _copied(
    graph: Graph,
    model: Any,
    rows: list[Tensor],
    options: list[dict[str, bool]],
    error: Callable[[list[NDArray], NDArray], float],
) -> list[Tensor]:
    """Convert a model in the best precision that works, and give its outputs."""
    name = type(model).__name__
    if not has_converter(type(model)):
        raise ValueError(
            f"Cannot export {name}: skl2onnx has no converter for it. Register one with "
            "skl2onnx.update_registered_converter."
        )
    if not isinstance(model, ColumnTransformer) and all(part.dtype != object for part in rows):
        width = getattr(model, "n_features_in_", rows[0].shape[0] if len(rows) == 1 else None)
        if len(rows) > 1 or len(rows[0].shape) == 1:
            rows = [Tensor.table(graph.table(rows, width), width)]
    failure: Exception | None = None
    for inputs in _typings(rows):
        try:
            converted = _converted(model, inputs, options, graph)
            exact = _tried(converted, model, inputs, error)
        except Exception as raised:  # converters and onnxruntime raise every kind
            failure = raised
            continue
        graph.rounds |= not exact
        names = [
            old.name if old.dtype == new.dtype else graph.cast(old.name, new.dtype)
            for old, new in zip(rows, inputs, strict=True)
        ]
        return _inline(graph, converted, names)
    raise ValueError(f"Cannot export {name}: {shorten(str(failure), 400)}") from failure


def _typings(rows: list[Tensor]) -> Iterator[list[Tensor]]:
    """Give numbers double precision, then single; and leave integers alone if that fails."""
    for dtype in (np.float64, np.float32):
        for kinds in ("fiub", "f")[: 1 + any(part.dtype.kind in "iub" for part in rows)]:
            yield [p._replace(dtype=np.dtype(dtype)) if p.dtype.kind in kinds else p for p in rows]


def onnx_type(dtype: np.dtype, shape: tuple[int | None, ...]) -> Any:
    """Give skl2onnx's description of rows of this shape."""
    kinds = {
        "object": data_types.StringTensorType,
        "bool": data_types.BooleanTensorType,
        "float64": data_types.DoubleTensorType,
        "float32": data_types.FloatTensorType,
        "int64": data_types.Int64TensorType,
        "int32": data_types.Int32TensorType,
        "int8": data_types.Int8TensorType,
        "uint8": data_types.UInt8TensorType,
    }
    return kinds[dtype.name]([None, *shape])


def described(name: str, kind: Any, title: str = "X") -> Tensor:
    """Read an ONNX type."""
    tensor = kind.tensor_type
    shape = tuple(size.dim_value or None for size in tensor.shape.dim[1:])
    return Tensor(name, helper.tensor_dtype_to_np_dtype(tensor.elem_type), shape, title)


def _converted(
    model: Any, rows: list[Tensor], options: list[dict[str, bool]], graph: Graph
) -> ModelProto:
    types = [(part.title, onnx_type(part.dtype, part.shape)) for part in rows]

    def convert(chosen: dict[str, bool]) -> ModelProto:
        settings = {**graph.options, id(model): {**graph.options.get(id(model), {}), **chosen}}
        # skl2onnx reads deprecated attributes. As an error, that would pass for a failed attempt.
        with warnings.catch_warnings(action="ignore", category=FutureWarning):
            return skl2onnx.to_onnx(
                model, initial_types=types, options=settings, target_opset=graph.opsets
            )

    for chosen in options[:-1]:
        with suppress(NameError):  # an unknown option
            return convert(chosen)
    return convert(options[-1])


def _tried(
    converted: ModelProto,
    model: Any,
    rows: list[Tensor],
    error: Callable[[list[NDArray], NDArray], float],
) -> bool:
    """Run the graph on made-up rows. Raise if it is wrong; say whether it was exact."""
    if converted.functions:
        raise ValueError("skl2onnx's graph has functions that cannot be copied into another.")
    coarse = [n for n in converted.graph.node if n.domain == ML and n.op_type not in _EXACT]
    if coarse and any(part.dtype == np.float64 for part in rows):
        raise TypeError(f"{coarse[0].op_type} works in single precision.")
    settings = onnxruntime.SessionOptions()
    settings.log_severity_level, settings.intra_op_num_threads = 4, 1
    session = onnxruntime.InferenceSession(
        converted.SerializeToString(), settings, providers=["CPUExecutionProvider"]
    )
    if len(rows) > 1 or rows[0].dtype.kind != "f" or not hasattr(model, "n_features_in_"):
        return False
    X = np.random.default_rng(0).normal(size=(_PROBES, model.n_features_in_))
    # Far from its support vectors, an SVM gives every row the same score.
    if isinstance(near := getattr(model, "support_vectors_", None), np.ndarray) and near.size:
        X = near[:: -(-len(near) // _PROBES)]
    X = X.astype(np.float32).astype(np.float64)
    try:
        with warnings.catch_warnings(action="ignore"):  # of missing feature names
            (model.transform if hasattr(model, "transform") else model.predict)(X.copy())
    except (ValueError, IndexError):  # it takes only certain values, such as categories
        return False
    outputs = session.run(None, {session.get_inputs()[0].name: X.astype(rows[0].dtype)})
    with warnings.catch_warnings(action="ignore"):
        found = error(outputs, X)
    if not found <= _ROUGHLY:
        raise ValueError("skl2onnx's graph for it gives other answers or scores than Python does.")
    return found <= _EXACTLY and rows[0].dtype == np.float64


def _error(ours: NDArray, theirs: Any) -> float:
    """Give the relative error that most rows stay within."""
    theirs = np.asarray(theirs.toarray() if sparse.issparse(theirs) else theirs, float)
    if ours.shape != theirs.shape:
        return np.inf
    ours, theirs = np.nan_to_num(ours), np.nan_to_num(theirs)
    errors = np.abs(ours - theirs).reshape(len(ours), -1).max(axis=1)
    return float(np.quantile(errors, _MOST) / (np.abs(theirs).max() or 1))


def _inline(graph: Graph, converted: ModelProto, inputs: list[str]) -> list[Tensor]:
    own = compose.add_prefix_graph(converted.graph, graph.unique("skpacbayes_part") + "_")
    for name, taken in zip(inputs, own.input, strict=True):
        graph.nodes.append(helper.make_node("Identity", [name], [taken.name], taken.name))
    graph.nodes += own.node
    graph.constants += own.initializer
    versions = {opset.domain: opset.version for opset in converted.opset_import}
    graph.ml_opset = max(graph.ml_opset, versions.get(ML, 1))
    return [described(output.name, output.type) for output in own.output]
