"""Build a model's file, check it, and put the certificate into its metadata."""

import json
from itertools import count
from typing import Any

import skl2onnx
from onnx import ModelProto, helper
from sklearn.base import is_classifier
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline

from .._certificate import Certificate
from ._check import check_file
from ._graph import ML, Graph, Tensor
from ._models import check_exportable, outputs_of, write_classifier
from ._rows import Rows

_KEY = "skpacbayes.certificate"


def to_onnx(
    model: Any, X: Any, *, options: dict | None = None, target_opset: int | dict | None = None
) -> ModelProto:
    """Export a classifier with its certificate, if the file answers as the classifier does.

    The file is run on all of `X`. If the model takes missing numbers, it is also run on copies of
    those rows with some numbers blanked.

    Parameters
    ----------
    model : classifier
        A fitted estimator, selector or pipeline.
    X : array-like, sparse matrix or data frame of shape (n_samples, ...)
        Real rows, with their missing values, in the types that the file will be given. The
        training rows will do. At least 100 are needed unless the file computes exactly.
    options : dict, default=None
        Options of skl2onnx's converters for the steps and wrapped models, by class.
    target_opset : int or dict, default=None
        The version of ONNX's operators, at least 13. By default, the newest that skl2onnx knows.

    Returns
    -------
    onnx.ModelProto
        The file. Its first output is ``label``. If the model has a certificate, the metadata holds
        its JSON under the key ``"skpacbayes.certificate"``.

    Raises
    ------
    ValueError
        If a part cannot be converted, if the file gives other labels or scores than the model,
        or if `X` has too few rows to tell.
    """
    answering = _answering(model)
    check_exportable(answering)
    if not is_classifier(model):
        raise ValueError(f"Cannot export {type(model).__name__}: it is not a classifier.")
    opsets = dict(target_opset) if isinstance(target_opset, dict) else {"": target_opset}
    opsets[""] = opsets.get("") or skl2onnx.get_latest_tested_opset_version()
    numbers = count()
    graph = Graph(lambda name: f"{name}{next(numbers)}", opsets, options or {})
    rows = Rows(X)
    file = _build(graph, model, rows.tensors())
    check_file(file, model, rows, graph.borrowed)
    # A refitted selector has none. `to_dict` warns of a breach, and writes it down.
    if isinstance(certificate := getattr(answering, "certificate_", None), Certificate):
        file.metadata_props.add(key=_KEY, value=json.dumps(certificate.to_dict()))
    return file


def _answering(model: Any) -> Any:
    """Find the part whose answers are the whole model's. An ensemble's member is not one."""
    if isinstance(model, FrozenEstimator):
        return _answering(model.estimator)
    return _answering(model[-1]) if isinstance(model, Pipeline) else model


def _build(graph: Graph, model: Any, inputs: list[Tensor]) -> ModelProto:
    taken = {part.name for part in inputs}  # a column may be called "scores"
    outputs = [o._replace(name=f"{o.name}_") if o.name in taken else o for o in outputs_of(model)]
    for result, output in zip(write_classifier(graph, model, inputs), outputs, strict=True):
        graph.nodes.append(helper.make_node("Identity", [result], [output.name]))
    first, last = ([part.declared() for part in parts] for parts in (inputs, outputs))
    body = helper.make_graph(graph.nodes, type(model).__name__, first, last, graph.constants)
    opsets = [helper.make_opsetid(*pair) for pair in graph.versions.items()]
    standard = [opset for opset in opsets if opset.domain in ("", ML)]
    return helper.make_model(
        body,
        opset_imports=opsets,
        ir_version=helper.find_min_ir_version_for(standard),
        producer_name="skpacbayes",
    )
