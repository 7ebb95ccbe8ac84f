"""Certify a model that is already trained."""

from copy import deepcopy
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import is_regressor

from ._certificate import Certificate, amended
from ._certifiers._held_out import HeldOutCertifier
from ._core._arguments import Targets, make_sample, refuse_missing
from ._core._containers import count_rows, indexable_rows
from ._core._fingerprint import as_array
from ._core._issue import issue_certificate
from ._core._memory import has_seen
from ._core._parameters import FRACTION
from ._core._records import Evidence
from ._core._task import Task
from ._wrapping._inspection import refuse_mixing
from .risks._argument import named_risks
from .risks._base import Risk
from .risks._labels import is_structured, plain
from .risks._loss import Loss

_MOST_CLASSES = 200  # to be listed and bounded one by one; free text has as many as it has rows


def certify(
    model: Any,
    X: Any,
    y: Any,
    *,
    risk: Any = "error",
    delta: float = 0.05,
    groups: Any = None,
    subgroups: Any = None,
) -> Certificate:
    """Bound the risks of a trained model, on rows that it has never seen.

    Every row counts. A loss that can only be 0 or 1 gets the exact binomial tail, and any other
    the betting bound. Choose the model and the risks before you look at these rows.

    Parameters
    ----------
    model : object with ``predict``, or callable
        A classifier, a regressor, a multilabel model, or a plain function from rows to answers.
        It must not have seen these rows, in training or in tuning.
    X : array-like of shape (n_samples, ...)
        Independent draws from the population that the model will meet, in the form that it takes.
    y : array-like of shape (n_samples,) or (n_samples, n_outputs)
        The true targets. They may also be a list of sequences or of sets.
    risk : "error", "balanced", a risk or a dict of them, default="error"
        What to bound; see `skpacbayes.risks`. A regressor needs a `Loss`.
    delta : float, default=0.05
        The probability that any of the claims is false.
    groups : array-like of shape (n_samples,), optional
        Ids of independent groups of dependent rows. The bounds are then on the mean over groups.
    subgroups : array-like of shape (n_samples,), optional
        A category for each row, such as a sex or a site. Every risk is bounded within each too.

    Returns
    -------
    Certificate
        Its ``claims`` hold all at once.

    Examples
    --------
    >>> from sklearn.linear_model import LogisticRegression
    >>> from skpacbayes import certify
    >>> from skpacbayes.datasets import make_waveform
    >>> from skpacbayes.risks import Recall
    >>> model = LogisticRegression().fit(*make_waveform(1000, binary=True, random_state=0))
    >>> X, y = make_waveform(2000, binary=True, random_state=1)
    >>> certificate = certify(model, X, y, risk={"error": "error", "caught": Recall(1)})
    >>> certificate.claims["caught"].bound > 0.75
    True
    """
    risks = named_risks(risk)
    check_delta(delta)
    X, y = indexable_rows(X), _column(_values(y))
    if y.shape[:1] != (n := count_rows(X),):
        raise ValueError(f"y must have one target for each of {n} rows; got {y.shape}.")
    predicted = answers_of(model, X)
    targets = _read_targets(model, y, predicted, list(risks.values()))
    sample = make_sample(X, targets, groups=groups, subgroups=subgroups)
    task = Task.on(sample.rows, sample.classes, risks, delta)
    task.check_groups()
    breaches = ("unseen_rows",) if has_seen(model, X) else ()
    certifier = HeldOutCertifier(predicted)
    certifier.bounds_classes = sample.classes is not None and len(sample.classes) <= _MOST_CLASSES
    evidence = Evidence(certifier, ("unseen_rows", "fixed_model"), breaches=breaches)
    # A regressor's last digits differ from one machine to the next.
    answers = predicted.astype(np.float32) if predicted.dtype.kind == "f" else predicted
    return amended(issue_certificate(model, [answers], evidence, sample, task), seed=None)


def check_delta(delta: Any) -> None:
    """Refuse a δ that is no probability."""
    if not FRACTION.accepts(delta):
        raise ValueError(f"delta must be {FRACTION.text}; got {delta!r}.")


def answers_of(model: Any, X: Any) -> NDArray:
    """Run a model or a function that must treat each row by itself."""
    predict = getattr(model, "predict", model)
    if not callable(predict):
        raise ValueError(f"model must have predict, or be a function; got {model!r}.")
    if not (n := count_rows(X)):
        raise ValueError("X has no rows.")
    answers = _column(_values(predict(deepcopy(X))))  # a copy, since it may work in place
    if answers.shape[:1] != (n,):
        raise ValueError(
            f"The model must give one answer for each of {n} rows; got {answers.shape}."
        )
    refuse_mixing(model, X)
    return answers


def _values(values: Any) -> NDArray:
    if hasattr(values, "toarray"):
        return values.toarray()
    try:
        table = np.asarray(values)
    except ValueError:  # rows of unequal length
        return np.fromiter(values, object)
    # Numbers come as objects from a data frame whose columns differ in type.
    mixed = table.dtype == object and (
        table.ndim > 1 or any(isinstance(c, float) for c in table.flat)
    )
    return as_array(table.tolist()) if mixed and table.ndim and not is_structured(table) else table


def _column(values: NDArray) -> NDArray:
    return values[:, 0] if values.shape[1:] == (1,) else values


def _read_targets(model: Any, y: NDArray, predicted: NDArray, risks: list[Risk]) -> Targets:
    """Number the labels, unless every risk does without them."""
    both = {"y": y, "The model's output": predicted}
    structured = is_structured(y) or is_structured(predicted)
    for name, values in both.items():
        # A comparison with NaN is false, so a loss such as |y − answer| > 2 would count it as 0.
        if _has_nan(values):
            raise ValueError(f"{name} has missing values (NaN), whose loss is not known.")
    if all(isinstance(risk, Loss) for risk in risks):
        return Targets(y)
    if not structured:
        _check_labels(model, both)
    needs_classes = any(risk._needs_classes for risk in risks)
    if structured or y.ndim > 1:
        if needs_classes:
            raise ValueError('With several labels in a row, risk must be "error" or a Loss.')
        return Targets(y)
    own = getattr(model, "classes_", None)
    classes = np.union1d(y, predicted if own is None else np.asarray(own))
    if len(classes) > _MOST_CLASSES and not needs_classes:
        return Targets(y)
    return Targets(np.searchsorted(classes, y), classes)


def _has_nan(values: NDArray) -> bool:
    if values.dtype == object:
        cells = (np.asarray(c) for c in values.flat if isinstance(c, float | np.ndarray))
        return any(map(_has_nan, cells))
    return values.dtype.kind == "f" and bool(np.isnan(values).any())


def _check_labels(model: Any, both: dict[str, NDArray]) -> None:
    """Refuse targets and answers that cannot be compared as labels."""
    fix = "so an answer is not simply right or wrong. Pass risk=Loss(function, high)."
    if hasattr(model, "__sklearn_tags__") and is_regressor(model):
        raise ValueError(f"The model is a regressor, {fix}")
    for name, values in both.items():
        refuse_missing(values, name)
        if values.dtype.kind == "f" and (values % 1).any():
            raise ValueError(f"{name} is continuous, {fix}")
    y, predicted = both.values()
    if y.shape != predicted.shape:
        raise ValueError(f"The model answers with shape {predicted.shape}, but y has {y.shape}.")
    true, answer = plain(y.flat[0]), plain(predicted.flat[0])
    if isinstance(true, str) != isinstance(answer, str):
        raise ValueError(f"y has labels like {true!r}, but the model answers like {answer!r}.")
