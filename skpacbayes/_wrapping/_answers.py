"""Run a model that is already trained, and read its answers beside the true targets."""

from collections.abc import Callable, Iterable
from copy import deepcopy
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import is_regressor

from .._core._arguments import Targets, refuse_missing
from .._core._containers import count_rows
from .._core._fingerprint import as_array
from .._core._nesting import unwrap
from .._core._scores import by_class
from ..risks._base import Detail, Risk, needs_scores
from ..risks._regression import Coverage
from ..risks._targets import Classes, Outcomes, Places, is_structured, plain
from ._inspection import refuse_mixing

MOST_CLASSES = 200  # to be listed and bounded one by one; free text has as many as it has rows
FIXED_MODEL = ("unseen_rows", "fixed_model")  # what its certificate assumes


def answers_of(model: Any, X: Any) -> NDArray:
    """Run a model or a function that must treat each row by itself."""
    predict = getattr(model, "predict", model)
    if not callable(predict):
        raise ValueError(f"model must have predict, or be a function; got {model!r}.")
    if not (n := count_rows(X)):
        raise ValueError("X has no rows.")
    answers = values_of(predict(deepcopy(X)))  # a copy, since it may work in place
    if answers.shape[:1] != (n,):
        raise ValueError(
            f"The model must give one answer for each of {n} rows; got {answers.shape}."
        )
    refuse_mixing(model, X)
    return answers


def outcomes_of(model: Any, X: Any, y: NDArray, risks: list[Risk]) -> Outcomes:
    """Run a model, for its answers and for its scores, as far as the risks need them."""
    output = answers_of(model, X)
    if answers_are_scores(model, risks):
        refuse_pairwise_scores(model)
        codes, kind = read_targets(None, y, y, risks)
        return Outcomes(codes, kind, scores=read_scores(output, X, len(kind.classes)))
    if ranks := needs_scores(risks):
        scorer_of(model)  # or a function's scores would be refused as continuous answers
    codes, kind = read_targets(model, y, output, risks)
    if needs_intervals(model, risks):
        if ranks:
            raise ValueError("Certify an AUC and a coverage in calls of their own.")
        return Outcomes(codes, kind, output, answers_of(model.predict_interval, X))
    return Outcomes(codes, kind, output, scores_of(model, X, kind.classes) if ranks else None)


def needs_intervals(model: Any, risks: Iterable[Risk]) -> bool:
    """Say whether a coverage is asked of a model whose intervals come apart from its answers."""
    return Coverage() in risks and hasattr(model, "predict_interval")


def values_of(values: Any) -> NDArray:
    """Make an array of targets or answers, with one entry a row."""
    table = _values(values)
    return table[:, 0] if table.shape[1:] == (1,) else table


def targets_of(y: Any, X: Any) -> NDArray:
    """Make an array of the targets of these rows."""
    if (y := values_of(y)).shape[:1] != (n := count_rows(X),):
        raise ValueError(f"y must have one target for each of {n} rows; got {y.shape}.")
    return y


def for_digest(answers: NDArray) -> NDArray:
    """Drop a regressor's last digits, which differ from one machine to the next."""
    return answers.astype(np.float32) if answers.dtype.kind == "f" else answers


def _values(values: Any) -> NDArray:
    if hasattr(values, "toarray"):
        return values.toarray()
    try:
        table = np.asarray(values)
    except ValueError:  # rows of unequal length
        return np.fromiter(values, object)
    if table.dtype.kind == "U" and isinstance(values, list | tuple) and table.ndim == 1:
        if not all(isinstance(value, str) for value in values):  # classes, and "unsure"
            return np.array(values, object)
    elif table.dtype == object and table.ndim == 1 and any(isinstance(c, str) for c in table):
        return table
    # Numbers come as objects from a data frame whose columns differ in type.
    mixed = table.dtype == object and (
        table.ndim > 1 or any(isinstance(c, float) for c in table.flat)
    )
    return as_array(table.tolist()) if mixed and table.ndim and not is_structured(table) else table


def read_targets(model: Any, y: NDArray, predicted: NDArray, risks: list[Risk]) -> Targets:
    """Number the labels, unless every risk does without them."""
    both = {"y": y, "The model's output": predicted}
    structured = is_structured(y) or is_structured(predicted)
    for name, values in both.items():
        # A comparison with NaN is false, so a loss such as |y − answer| > 2 would count it as 0.
        if _has_nan(values):
            raise ValueError(f"{name} has missing values (NaN), whose loss is not known.")
    if all(not risk._needs.classes and risk._needs.detail == Detail.PREDICTIONS for risk in risks):
        return Targets(y)  # such a risk has its own idea of what a wrong answer is
    if not structured:
        _check_labels(model, both)
    needs_classes = any(risk._needs.classes for risk in risks)
    if structured or y.ndim > 1:
        if needs_classes:
            raise ValueError('With several labels in a row, risk must be "error" or a Loss.')
        return Targets(y)
    own = getattr(model, "classes_", None)
    if own is None:  # an answer of another kind than y, such as "unsure" among numbers, is no class
        own = predicted
        if (
            predicted.dtype == object
            and not (alike := _is_text(predicted) == _is_text(y[:1])).all()
        ):
            own = np.array(predicted[alike].tolist())
    try:
        classes = np.union1d(y, np.asarray(own))
    except TypeError as error:  # as for dates in two forms
        raise ValueError(
            f"y has labels like {y[0]!r}, but the model answers like {predicted[0]!r}."
        ) from error
    if len(classes) > MOST_CLASSES and not needs_classes:
        return Targets(y)
    return Targets(np.searchsorted(classes, y), Classes(classes))


def _is_text(values: NDArray) -> NDArray:
    """Mark the values that a certificate writes as text."""
    if values.dtype != object:
        return np.full(values.size, isinstance(plain(values.flat[0]), str))
    return np.array([isinstance(plain(value), str) for value in values.flat], bool)


def _has_nan(values: NDArray) -> bool:
    if values.dtype == object:
        cells = (np.asarray(c) for c in values.flat if isinstance(c, float | np.ndarray))
        return any(map(_has_nan, cells))
    return values.dtype.kind == "f" and bool(np.isnan(values).any())


def _check_labels(model: Any, both: dict[str, NDArray]) -> None:
    """Refuse targets and answers that cannot be compared as labels."""
    fix = (
        "so an answer is not simply right or wrong. Pass a risk from skpacbayes.risks: MAE(cap), "
        "RMSE(cap), Within(tolerance) or Loss(function, high)."
    )
    if hasattr(model, "__sklearn_tags__") and is_regressor(model):
        raise ValueError(f"The model is a regressor, {fix}")
    for name, values in both.items():
        if name != "y" and values.dtype == object and any(isinstance(v, str) for v in values.flat):
            # An abstention may be a text among numbers. Whatever else is there must be a number.
            values = np.array([0, *(v for v in values.flat if not isinstance(v, str))])
        refuse_missing(values, name)
        if values.dtype.kind == "f" and (values % 1).any():
            raise ValueError(f"{name} is continuous, {fix}")
    y, predicted = both.values()
    if y.shape != predicted.shape:
        raise ValueError(f"The model answers with shape {predicted.shape}, but y has {y.shape}.")
    true, answer = plain(y.flat[0]), plain(predicted.flat[0])
    own = getattr(model, "classes_", ()) if y.ndim == 1 else ()
    if not any(
        (_is_text(np.asarray(v)) == isinstance(true, str)).any() for v in (predicted, own) if len(v)
    ):
        raise ValueError(f"y has labels like {true!r}, but the model answers like {answer!r}.")


# Read the scores by which a trained model ranks rows, for an AUC.


_METHODS = "decision_function", "predict_proba"


def answers_are_scores(model: Any, risks: Iterable[Risk]) -> bool:
    """Say whether a model is a bare scoring function, of which only rankings are asked."""
    bare = not any(hasattr(model, name) for name in (*_METHODS, "classes_"))
    return bare and all(needs_scores([risk]) for risk in risks)


def scorer_of(model: Any) -> Callable[[Any], Any]:
    """Choose the method that scikit-learn's "roc_auc", or with more classes its "ovr", reads."""
    names = _METHODS if len(getattr(model, "classes_", ())) <= 2 else _METHODS[::-1]
    for name in names:
        if hasattr(model, name):
            refuse_pairwise_scores(scorer := getattr(model, name))
            return scorer
    raise ValueError(
        "An AUC needs scores, but the model has neither decision_function nor predict_proba. "
        "certify also takes a function that gives scores, if AUC is the only risk."
    )


def refuse_pairwise_scores(scorer: Any) -> None:
    """Refuse a method whose columns are pairs of classes. Of three, they look like the classes'."""
    model = getattr(scorer, "__self__", None)
    if getattr(scorer, "__name__", "") != "decision_function" or not hasattr(model, "get_params"):
        return
    for part in unwrap(model).layers if len(getattr(model, "classes_", ())) > 2 else ():
        settings = part.get_params().items() if hasattr(part, "get_params") else ()
        if any(name.endswith("decision_function_shape") and v == "ovo" for name, v in settings):
            raise ValueError(
                'With decision_function_shape="ovo", the scores set one class against another, so '
                'none of them is a class\'s own score. Use "ovr".'
            )


def scores_of(model: Any, X: Any, classes: NDArray, labels: NDArray | None = None) -> NDArray:
    """Score rows for each of `classes`. `labels` replace the model's own ``classes_``."""
    scorer = scorer_of(model)
    known = getattr(model, "classes_", classes) if labels is None else labels
    scores = read_scores(scorer(deepcopy(X)), X, len(known))  # it may work in place
    refuse_mixing(scorer, X)
    if scores.ndim == 1 and len(known) > 2:
        raise ValueError(f"The model gives one score a row, but there are {len(known)} classes.")
    return by_class(scores, [*map(Places(classes).find, known)], len(classes))


def read_scores(output: Any, X: Any, n_classes: int) -> NDArray:
    """Check that a model gave a number a row, or one for each class."""
    scores, n = np.asarray(output), count_rows(X)
    if scores.dtype.kind not in "biuf" or scores.shape not in ((n,), (n, 1), (n, n_classes)):
        raise ValueError(
            f"An AUC needs a number for each of {n} rows, or one for each of {n_classes} classes; "
            f"got {scores.dtype} of shape {scores.shape}."
        )
    if np.isnan(scores := scores.astype(float)).any():
        raise ValueError("The model's scores have missing values (NaN), which cannot be ranked.")
    return scores[:, 0] if scores.shape[1:] == (1,) else scores
