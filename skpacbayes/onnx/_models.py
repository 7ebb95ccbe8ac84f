"""Walk through wrappers, searches and pipelines, and write what their methods do."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.compose import ColumnTransformer
from sklearn.dummy import DummyClassifier
from sklearn.impute import SimpleImputer
from sklearn.pipeline import FeatureUnion
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils.validation import check_is_fitted

from .._certifiers._threshold import TINY, noise
from .._core._nesting import unwrap, working_steps
from .._core._scores import NEVER
from .._estimators._compression import CompressionSVC
from .._estimators._eta_prior_svc import EtaPriorSVC
from .._estimators._holdout import HoldoutClassifier
from .._estimators._parzen import ParzenClassifier
from .._estimators._prior_svc import PriorSVC
from .._estimators._probit import ProbitClassifier
from .._estimators._svc import PACBayesSVC
from .._estimators._threshold import ThresholdClassifier
from .._selection._pairwise import OnPriorColumns, PriorCenterer
from .._wrapping._thresholding import Thresholded
from .._wrapping._trained import TrainedModel
from ..base import CertifiedEstimator
from ..risks import Recall
from ._ensembles import ENSEMBLES, FORESTS, ensemble_answers, forest_answers
from ._foreign import foreign_answers, foreign_step, has_converter
from ._graph import Answers, Graph, Tensor, tensor_of
from ._kernels import kernel_answers
from ._preprocessing import SCALERS, imputed, scaled, selected

# The rule of a `ThresholdClassifier`, which turns scores into answers.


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


# Exactly these classes, since a subclass may predict in its own way.
KERNELS = PACBayesSVC, PriorSVC, EtaPriorSVC, ProbitClassifier, ParzenClassifier, CompressionSVC
WRAPPERS = HoldoutClassifier, ThresholdClassifier


def score_method(model: Any) -> str | None:
    """Name the method whose result is exported beside the labels."""
    return next((m for m in ("predict_proba", "decision_function") if hasattr(model, m)), None)


def check_exportable(model: Any) -> None:
    """Refuse a certified estimator that has no converter."""
    kind = type(model)
    if (
        not isinstance(model, CertifiedEstimator)
        or kind in KERNELS + WRAPPERS
        or has_converter(kind)
    ):
        return
    causes = {
        "skpacbayes.nn": "it is a network, and skl2onnx does not convert PyTorch modules",
        "_estimators._regressor": "it is a regressor, and only classifiers are exported",
        "skpacbayes.structured": "it predicts structures, by a decoder that is Python code",
    }
    modules = [parent.__module__ for parent in kind.__mro__]
    known = (cause for package, cause in causes.items() if any(package in m for m in modules))
    cause = next(known, "it has no converter; see skl2onnx.update_registered_converter")
    raise ValueError(f"Cannot export {type(model).__name__}: {cause}.")


def labels_of(model: Any) -> NDArray:
    """List the answers that a classifier may give, in the type that they have in the graph."""
    model = _unfolded(model)[-1]
    check_is_fitted(model)
    if type(model) is HoldoutClassifier:
        trained = TrainedModel.stored_in(model)
        return labels_of(trained.model) if trained.labels is None else tensor_of(trained.labels)
    abstain = Thresholded.stored_in(model).abstain if type(model) is ThresholdClassifier else None
    return tensor_of([*model.classes_, *([] if abstain is None else [abstain])])


def outputs_of(model: Any) -> list[Tensor]:
    """Describe what a classifier's file gives."""
    label, method = Tensor("label", labels_of(model).dtype, ()), score_method(model)
    if method is None:
        return [label]
    k = len(model.classes_)
    if method == "predict_proba":
        return [label, Tensor.table("probabilities", k)]
    return [label, Tensor("scores", np.dtype(np.float64), () if k == 2 else (k,))]


def write_classifier(graph: Graph, model: Any, rows: list[Tensor]) -> list[str]:
    """Write all that a classifier's file gives."""
    graph.rounds = any(part.dtype == np.float32 for part in rows)
    outputs = outputs_of(model)

    def write() -> list[str]:
        return list(filter(None, classify(graph, model, rows, score_method(model))))[: len(outputs)]

    return graph.unless_empty(rows[0], write, outputs)


def classify(graph: Graph, model: Any, rows: list[Tensor], method: str | None) -> Answers:
    """Write ``predict``, and the `method` that gives scores."""
    _check_columns(model, rows)
    *steps, model = _unfolded(model)
    for step in steps:
        rows = transform(graph, step, rows)
    check_exportable(model)
    if type(model) in KERNELS:
        return kernel_answers(graph, model, rows)
    if type(model) is HoldoutClassifier:
        return _wrapped(graph, model, rows, method)
    if type(model) is ThresholdClassifier:
        cut = score_method(model.estimator_)
        scores = _wrapped(graph, model, rows, cut).scores
        assert scores is not None
        position, scores = thresholded(graph, model, scores, probabilities=cut == "predict_proba")
        return Answers(graph.op("Gather", labels_of(model), position), scores)
    if type(model) is DummyClassifier and model.strategy not in ("stratified", "uniform"):
        any_row = np.zeros((1, 1))
        fixed = model.predict_proba(any_row) if method == "predict_proba" else np.zeros((1, 1))
        label = tensor_of(model.predict(any_row))
        return Answers(graph.repeat(label, rows[0]), graph.repeat(fixed.astype(float), rows[0]))
    if type(model) in FORESTS:
        return forest_answers(graph, model, rows)
    if type(model) in ENSEMBLES:
        return ensemble_answers(graph, model, rows, method, classify)
    return foreign_answers(graph, model, rows, method)


def transform(graph: Graph, model: Any, rows: list[Tensor]) -> list[Tensor]:
    """Write ``transform``."""
    _check_columns(model, rows)
    for step in _unfolded(model):
        if isinstance(step, PriorCenterer):
            X = graph.op("Sub", graph.table(rows, step.n_features_in_), step.means_)
            total = graph.op("ReduceSum", graph.op("Gather", X, step.columns, axis=1), [1])
            X = graph.op("Sub", X, graph.op("Div", total, float(len(step.columns))))
            rows = [Tensor.table(X, step.n_features_in_)]
        elif isinstance(step, OnPriorColumns):
            rows = transform(graph, step.step_, graph.pick(rows, step.columns, step.n_features_in_))
        elif type(step) in SCALERS:
            rows = [scaled(graph, step, rows)]
        elif type(step) is SimpleImputer and all(part.dtype != object for part in rows):
            rows = [imputed(graph, step, rows)]
        elif type(step) is SimpleImputer and not isinstance(step.missing_values, str):
            raise ValueError(
                "Cannot export SimpleImputer on text, since ONNX has no NaN among texts. Fill the "
                'gaps with a text such as "?" before the model, and set missing_values to it.'
            )
        elif type(step) in (ColumnTransformer, FeatureUnion):
            rows = _branches(graph, step, rows)
        elif type(step) is not FunctionTransformer or step.func is not None:
            rows = [foreign_step(graph, step, rows)]
    return rows


def _branches(graph: Graph, union: Any, rows: list[Tensor]) -> list[Tensor]:
    """Write steps whose results stand side by side."""
    parts, weights = [], union.transformer_weights or {}
    by_columns = isinstance(union, ColumnTransformer)
    for name, step, *columns in union.transformers_ if by_columns else union.transformer_list:
        if step == "drop":
            continue
        own = selected(graph, union, rows, *columns) if by_columns else rows
        if own and step != "passthrough":
            own = transform(graph, step, own)
        if own and name in weights:
            weighted = graph.op("Mul", graph.table(own, None), np.asarray(weights[name], float))
            own = [Tensor.table(weighted, None)]
        parts += own
    return parts


def _unfolded(model: Any) -> list[Any]:
    """List the parts through which a row passes in turn."""
    nesting = unwrap(model)
    steps = [step for stage in nesting.stages for step in working_steps(stage)]
    parts = [part for step in steps for part in _unfolded(step)]
    # Behind a scaler, a certified estimator may hold one of its own, fitted on the prior rows.
    if (scaler := getattr(nesting.final, "__dict__", {}).get("_scaler_")) is not None:
        parts.append(scaler)
    return [*parts, *working_steps([("", nesting.final)])]


def _wrapped(graph: Graph, wrapper: Any, rows: list[Tensor], method: str | None) -> Answers:
    """Write the methods of a `TrainedModel`."""
    trained = TrainedModel.stored_in(wrapper)
    if trained.kernel_columns is not None:
        rows = graph.pick(rows, np.flatnonzero(trained.kernel_columns), wrapper.n_features_in_)
    if trained.costs is None:
        label, scores = classify(graph, trained.model, rows, method)
    else:
        label, scores = _cheapest(graph, trained, rows, method)
    if trained.labels is not None:
        label = graph.op("Gather", tensor_of(trained.labels), graph.cast(label, np.int64))
    known = (trained.model.classes_ if trained.labels is None else trained.labels).tolist()
    classes = wrapper.classes_.tolist()
    if scores is None or known == classes:
        return Answers(label, scores)
    # The prior rows lacked a class. Its score comes from one more column.
    leads = method == "decision_function"
    if leads and len(known) == 2:
        column = graph.op("Unsqueeze", scores, [1])
        scores = graph.op("Concat", graph.op("Neg", column), column, axis=1)
    absent = graph.repeat([[NEVER if leads else 0.0]], rows[0])
    places = [known.index(name) if name in known else len(known) for name in classes]
    scores = graph.op("Gather", graph.op("Concat", scores, absent, axis=1), places, axis=1)
    if leads and len(classes) == 2:
        scores = graph.op("Sub", graph.column(scores, 1), graph.column(scores, 0))
    return Answers(label, scores)


def _cheapest(graph: Graph, trained: TrainedModel, rows: list[Tensor], method: Any) -> Answers:
    """Write the answer of least expected cost."""
    scores = classify(graph, trained.model, rows, "predict_proba").scores
    savings = graph.op("Neg", graph.op("MatMul", scores, trained.costs))
    label = graph.op("Gather", labels_of(trained.model), graph.argmax(savings))
    if method == "decision_function":
        scores = savings
        if len(trained.known_classes) == 2:
            scores = graph.op("Sub", graph.column(savings, 1), graph.column(savings, 0))
    return Answers(label, scores)


def _check_columns(model: Any, rows: list[Tensor]) -> None:
    """Refuse a data frame's columns in another order, since most models go by position."""
    names = list(getattr(model, "feature_names_in_", ()))
    titles = [part.title for part in rows]
    if titles != names and set(titles) == set(names):
        raise ValueError(f"X has the columns {titles}, but the model was fitted on {names}.")
