"""Other libraries' models. skl2onnx converts each by itself, and its graph is copied into ours."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

import numpy as np
import onnxruntime
import skl2onnx
from numpy.typing import NDArray
from onnx import ModelProto, compose, helper, inliner
from scipy import sparse
from skl2onnx.common import data_types
from sklearn.compose import ColumnTransformer

from ._graph import ML, Answers, Graph, Tensor
from ._labels import tensor_of

# The other operators of that domain hold their parameters in single precision.
_EXACT = {"ArrayFeatureExtractor", "LabelEncoder", "OneHotEncoder"}
_PROBES = 32


def has_converter(kind: type) -> bool:
    """Say whether skl2onnx knows a class."""
    try:
        skl2onnx.get_model_alias(kind)
    except RuntimeError:
        return False
    return True


def foreign_step(graph: Graph, step: Any, rows: list[Tensor]) -> Tensor:
    """Write ``transform``."""

    def agrees(outputs: list[NDArray], X: NDArray) -> bool:
        return _close(outputs[-1], step.transform(X))

    return _copied(graph, step, rows, [{}], agrees)[-1]  # KMeans gives its labels first


def foreign_answers(graph: Graph, model: Any, rows: list[Tensor], method: str | None) -> Answers:
    """Write ``predict``, and the `method` that gives scores."""
    labels = tensor_of(model.classes_)
    single = method == "decision_function" and len(labels) == 2

    def agrees(outputs: list[NDArray], X: NDArray) -> bool:
        if np.mean(outputs[0].ravel() == model.predict(X)) < 0.9:
            return False
        return not method or _close(
            outputs[1][:, -1] if single else outputs[1], getattr(model, method)(X)
        )

    # A converter refuses the options that it does not know, and does not list the others.
    options: list[dict[str, bool]] = [{"zipmap": False}, {}]
    if method == "decision_function":
        options = [{**own, "raw_scores": True} for own in options] + options
    first, *others = _copied(graph, model, rows, options, agrees)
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
    agrees: Callable[[list[NDArray], NDArray], bool],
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
            converted = _converted(model, inputs, options, graph.opsets)
            _check(converted, model, inputs, agrees)
        except Exception as error:  # converters and onnxruntime raise every kind
            failure = error
            continue
        graph.rounds |= any(part.dtype == np.float32 for part in inputs)
        names = [
            old.name if old.dtype == new.dtype else graph.cast(old.name, new.dtype)
            for old, new in zip(rows, inputs, strict=True)
        ]
        return _inline(graph, converted, names)
    raise ValueError(f"Cannot export {name}: {failure}") from failure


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
    model: Any, rows: list[Tensor], options: list[dict[str, bool]], opsets: dict[str, int]
) -> ModelProto:
    types = [(part.title, onnx_type(part.dtype, part.shape)) for part in rows]

    def convert(chosen: dict[str, bool]) -> ModelProto:
        settings = {id(model): chosen} if chosen else None
        # skl2onnx reads deprecated attributes. As an error, that would pass for a failed attempt.
        with warnings.catch_warnings(action="ignore", category=FutureWarning):
            return skl2onnx.to_onnx(
                model, initial_types=types, options=settings, target_opset=opsets
            )

    for chosen in options[:-1]:
        with suppress(NameError):  # an unknown option
            return convert(chosen)
    return convert(options[-1])


def _check(
    converted: ModelProto,
    model: Any,
    rows: list[Tensor],
    agrees: Callable[[list[NDArray], NDArray], bool],
) -> None:
    """Raise unless onnxruntime loads the graph, and it gives Python's answers on made-up rows."""
    coarse = [n for n in converted.graph.node if n.domain == ML and n.op_type not in _EXACT]
    if coarse and any(part.dtype == np.float64 for part in rows):
        raise TypeError(f"{coarse[0].op_type} works in single precision.")
    settings = onnxruntime.SessionOptions()
    settings.log_severity_level, settings.intra_op_num_threads = 4, 1
    session = onnxruntime.InferenceSession(
        converted.SerializeToString(), settings, providers=["CPUExecutionProvider"]
    )
    if len(rows) > 1 or rows[0].dtype.kind != "f" or not hasattr(model, "n_features_in_"):
        return
    X = np.random.default_rng(0).normal(size=(_PROBES, model.n_features_in_))
    # Far from its support vectors, an SVM gives every row the same score.
    if isinstance(near := getattr(model, "support_vectors_", None), np.ndarray) and near.size:
        X = near[:: -(-len(near) // _PROBES)]
    X = X.astype(np.float32).astype(np.float64)
    try:
        with warnings.catch_warnings(action="ignore"):  # of missing feature names
            (model.transform if hasattr(model, "transform") else model.predict)(X.copy())
    except (ValueError, IndexError):  # it takes only certain values, such as categories
        return
    outputs = session.run(None, {session.get_inputs()[0].name: X.astype(rows[0].dtype)})
    with warnings.catch_warnings(action="ignore"):
        if not agrees(outputs, X):
            raise ValueError("skl2onnx's graph does not give the answers that it gives in Python.")


def _close(ours: NDArray, theirs: Any) -> bool:
    """Compare loosely. A row may fall on a tie, but a wrong sign or formula shows in most rows."""
    theirs = np.asarray(theirs.toarray() if sparse.issparse(theirs) else theirs, float)
    if ours.shape != theirs.shape:
        return False
    size = np.nanmax(np.abs(theirs), initial=0)
    close = np.isclose(ours, theirs, rtol=0, atol=1e-3 * size, equal_nan=True)
    return bool(close.reshape(len(ours), -1).all(axis=1).mean() >= 0.9)


def _inline(graph: Graph, converted: ModelProto, inputs: list[str]) -> list[Tensor]:
    if converted.functions:
        converted = inliner.inline_local_functions(converted)
    own = compose.add_prefix_graph(converted.graph, graph.unique("skpacbayes_part") + "_")
    for name, taken in zip(inputs, own.input, strict=True):
        graph.nodes.append(helper.make_node("Identity", [name], [taken.name], taken.name))
    graph.nodes += own.node
    graph.constants += own.initializer
    versions = {opset.domain: opset.version for opset in converted.opset_import}
    graph.ml_opset = max(graph.ml_opset, versions.get(ML, 1))
    return [described(output.name, output.type) for output in own.output]
