"""The three functions that skl2onnx asks of a converter: outputs, their types, and nodes."""

from typing import Any

import numpy as np
import skl2onnx
from onnx import TensorProto, numpy_helper
from sklearn.base import is_classifier
from sklearn.frozen import FrozenEstimator
from sklearn.utils.validation import check_is_fitted

from .._selection._pairwise import OnPriorColumns, PriorCenterer
from .._selection._selector import PACBayesModelSelector
from ..pipeline import Pipeline
from ._foreign import described, has_converter, onnx_type
from ._graph import Graph, Tensor
from ._models import KERNELS, WRAPPERS, outputs_of, transform, write_classifier


def register() -> None:
    """Tell skl2onnx of our classes."""
    kinds: list[type] = [*KERNELS, *WRAPPERS, PACBayesModelSelector, PriorCenterer, OnPriorColumns]
    kinds.append(Pipeline)  # skl2onnx goes by the exact class, and knows no sampler
    # Frozen steps are how a plain Pipeline keeps its certificate.
    kinds += [] if has_converter(FrozenEstimator) else [FrozenEstimator]
    for kind in kinds:
        skl2onnx.update_registered_converter(
            kind,
            f"Skpacbayes{kind.__name__}",
            _set_types,
            _convert,
            parser=_parse,
            options={"zipmap": None},  # a Pipeline sets it; scores are always a plain array
        )


def _parse(scope: Any, model: Any, inputs: list[Any], custom_parsers: Any = None) -> list[Any]:
    check_is_fitted(model)
    if not (is_classifier(model) or hasattr(model, "transform")):
        raise ValueError(f"Cannot export {model!r}: it neither classifies nor transforms.")
    operator = scope.declare_local_operator(skl2onnx.get_model_alias(type(model)), model)
    operator.inputs = inputs
    # Only the conversion tells a step's type.
    for output in outputs_of(model) if is_classifier(model) else [Tensor.table("features", None)]:
        kind = onnx_type(output.dtype, output.shape)
        operator.outputs.append(scope.declare_local_variable(output.name, kind))
    return operator.outputs


def _set_types(operator: Any) -> None:
    model = operator.raw_operator
    if not is_classifier(model):
        return
    for variable, output in zip(operator.outputs, outputs_of(model), strict=True):
        variable.set_type(onnx_type(output.dtype, output.shape))


def _convert(scope: Any, operator: Any, container: Any) -> None:
    model, opset = operator.raw_operator, container.target_opset_any_domain("")
    opsets = {**container.target_opset_all, "": opset}
    graph = Graph(scope.get_unique_variable_name, opsets, container.options or {})
    rows = [described(v.full_name, v.type.to_onnx_type(), v.raw_name) for v in operator.inputs]
    if is_classifier(model):
        results = write_classifier(graph, model, rows)
    else:
        graph.rounds = any(part.dtype == np.float32 for part in rows)
        features, *others = parts = transform(graph, model, rows)
        if others:
            features = Tensor.table(graph.table(parts, None), None)
        # The next step may be one that takes no doubles, so keep the precision that came in.
        dtype = np.dtype(np.float32) if graph.rounds else features.dtype
        dtype = dtype if features.dtype.kind == "f" else features.dtype
        operator.outputs[0].set_type(onnx_type(dtype, features.shape))
        results = [features.name if dtype == features.dtype else graph.cast(features.name, dtype)]
    for constant in graph.constants:
        values = numpy_helper.to_array(constant)
        texts = constant.data_type == TensorProto.STRING
        content = list(constant.string_data) if texts else numpy_helper.from_array(values)
        container.add_initializer(constant.name, constant.data_type, values.shape, content)
    for node in graph.nodes:
        ends = list(node.input), list(node.output)
        version = graph.versions[node.domain]
        container.add_node(node.op_type, *ends, node.domain, version, name=node.name)
        container.nodes[-1].attribute.extend(node.attribute)
    container.node_domain_version_pair_sets.update(graph.versions.items())  # of nested nodes too
    for result, output in zip(results, operator.outputs, strict=True):
        container.add_node("Identity", result, output.full_name)
