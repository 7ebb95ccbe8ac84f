"""Other libraries' models. skl2onnx converts each by itself, and its graph is copied into ours."""

import re
import warnings
from collections.abc import Iterator
from contextlib import suppress
from textwrap import shorten
from typing import Any

import numpy as np
import onnxruntime
import skl2onnx
from onnx import ModelProto, TensorProto, compose, helper, shape_inference
from skl2onnx.common import data_types
from sklearn.base import BaseEstimator, is_classifier
from sklearn.feature_extraction.text import CountVectorizer

from ._graph import ML, Answers, Borrowed, Graph, Tensor, tensor_of

# The other operators of that domain hold their parameters in single precision.
_EXACT = {"ArrayFeatureExtractor", "LabelEncoder", "OneHotEncoder"}
# A token pattern that takes runs of letters, as the default does. The group has the shortest.
_WORDS = re.compile(r"(?:\(\?u\))?(?:\\b)?((?:\\w)+)\+(?:\\b)?")


def has_converter(kind: type) -> bool:
    """Say whether skl2onnx knows a class."""
    try:
        skl2onnx.get_model_alias(kind)
    except RuntimeError:
        return False
    return True


def load(file: ModelProto) -> onnxruntime.InferenceSession:
    """Open a file in onnxruntime, quietly and on one thread."""
    settings = onnxruntime.SessionOptions()
    settings.log_severity_level, settings.intra_op_num_threads = 4, 1
    try:
        return onnxruntime.InferenceSession(
            file.SerializeToString(), settings, providers=["CPUExecutionProvider"]
        )
    except Exception as error:  # onnxruntime's errors have no narrower base
        raise ValueError(f"onnxruntime cannot open the file: {error}") from error


def foreign_step(graph: Graph, step: Any, rows: list[Tensor]) -> Tensor:
    """Write ``transform``."""
    if is_classifier(step):
        raise ValueError(
            f"Cannot export {type(step).__name__} as a step: skl2onnx converts only its predict."
        )
    options: dict[str, Any] = {}
    if isinstance(step, CountVectorizer):
        chosen = {**graph.options.get(type(step), {}), **graph.options.get(id(step), {})}
        options = _unicode_options(step) | ({"tokenexp": None} if "separators" in chosen else {})
        options |= chosen
    return _copied(graph, step, rows, [options])[-1]  # KMeans gives its labels first


def _unicode_options(vectorizer: Any) -> dict[str, Any]:
    """Read all of Unicode's letters, as Python does. By default, skl2onnx knows only ASCII."""
    options = {"locale": "C.UTF-8"}
    words = _WORDS.fullmatch(vectorizer.token_pattern or "")
    if words and vectorizer.analyzer == "word":
        options["tokenexp"] = words[1].replace(r"\w", r"[\pL\pN_]") + "+"
    return options


def foreign_answers(graph: Graph, model: Any, rows: list[Tensor], method: str | None) -> Answers:
    """Write ``predict``, and the `method` that gives scores."""
    labels = tensor_of(model.classes_)
    single = method == "decision_function" and len(labels) == 2
    # A converter refuses the options that it does not know, and does not list the others.
    options: list[dict[str, bool]] = [{"zipmap": False}, {}]
    if method == "decision_function":
        options = [{**own, "raw_scores": True} for own in options] + options
    first, *others = _copied(graph, model, rows, options)
    label = graph.op("Reshape", first.name, [-1])
    if labels.dtype != object:
        label = graph.cast(label, labels.dtype)
    if method is None:
        return Answers(label, None)
    scores = graph.cast(others[0].name, np.float64)
    return Answers(label, graph.column(scores, -1) if single else scores)


def _copied(graph: Graph, model: Any, rows: list[Tensor], options: list[dict]) -> list[Tensor]:
    """Convert a model in the best precision that works, and give its outputs."""
    name = type(model).__name__
    if not has_converter(type(model)):
        raise ValueError(
            f"Cannot export {name}: skl2onnx has no converter for it. Register one with "
            "skl2onnx.update_registered_converter."
        )
    if _splits_on_gaps(model):
        raise ValueError(
            f"Cannot export {name}: it holds a tree that was fitted on missing values, on which "
            "skl2onnx's converter never ends. Put a SimpleImputer before it."
        )
    if all(part.dtype != object for part in rows):
        width = getattr(model, "n_features_in_", rows[0].shape[0] if len(rows) == 1 else None)
        if len(rows) > 1 or len(rows[0].shape) == 1:
            rows = [Tensor.table(graph.table(rows, width), width)]
    failure: Exception | None = None
    for inputs in _typings(rows):
        try:
            converted = _converted(model, inputs, options, graph)
            _check_usable(converted, inputs)
        except Exception as raised:  # converters and onnxruntime raise every kind
            failure = raised
            continue
        graph.borrowed.append(Borrowed(name, double := _in_double(converted)))
        graph.rounds |= not double
        names = [
            old.name if old.dtype == new.dtype else graph.cast(old.name, new.dtype)
            for old, new in zip(rows, inputs, strict=True)
        ]
        return _inline(graph, converted, names)
    raise ValueError(f"Cannot export {name}: {shorten(str(failure), 400)}") from failure


def _splits_on_gaps(part: Any) -> bool:
    """Look for a tree that parts missing values from all others, by an infinite threshold."""
    if isinstance(part, list | tuple) or (isinstance(part, np.ndarray) and part.dtype == object):
        return any(map(_splits_on_gaps, part))
    if not isinstance(part, BaseEstimator):
        return False
    if hasattr(part, "tree_"):
        return bool(np.isinf(part.tree_.threshold).any())
    return _splits_on_gaps(list(vars(part).values()))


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


def described(name: str, kind: Any) -> Tensor:
    """Read an ONNX type."""
    tensor = kind.tensor_type
    shape = tuple(size.dim_value or None for size in tensor.shape.dim[1:])
    return Tensor(name, helper.tensor_dtype_to_np_dtype(tensor.elem_type), shape, "X")


def _converted(
    model: Any, rows: list[Tensor], options: list[dict[str, bool]], graph: Graph
) -> ModelProto:
    types = [(part.title, onnx_type(part.dtype, part.shape)) for part in rows]
    if len(dict(types)) < len(types):
        types = [(f"X{number}", kind) for number, (_, kind) in enumerate(types)]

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


def _check_usable(converted: ModelProto, rows: list[Tensor]) -> None:
    if converted.functions:
        raise ValueError("skl2onnx's graph has functions that cannot be copied into another.")
    coarse = [n for n in converted.graph.node if n.domain == ML and n.op_type not in _EXACT]
    if coarse and any(part.dtype == np.float64 for part in rows):
        raise TypeError(f"{coarse[0].op_type} works in single precision.")
    load(converted)  # many operators have no version for doubles


def _in_double(converted: ModelProto) -> bool:
    """Say whether a graph is free of values in single precision."""
    body = shape_inference.infer_shapes(converted).graph
    kinds = [v.type.tensor_type.elem_type for v in (*body.input, *body.value_info, *body.output)]
    return TensorProto.FLOAT not in kinds + [constant.data_type for constant in body.initializer]


def _inline(graph: Graph, converted: ModelProto, inputs: list[str]) -> list[Tensor]:
    own = compose.add_prefix_graph(converted.graph, graph.unique("skpacbayes_part") + "_")
    for name, taken in zip(inputs, own.input, strict=True):
        graph.nodes.append(helper.make_node("Identity", [name], [taken.name], taken.name))
    graph.nodes += own.node
    graph.constants += own.initializer
    for opset in converted.opset_import:
        graph.versions[opset.domain] = max(graph.versions.get(opset.domain, 1), opset.version)
    return [described(output.name, output.type) for output in own.output]
