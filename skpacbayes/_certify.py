"""Certify a model that is already trained."""

from copy import deepcopy
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import is_regressor
from sklearn.utils.multiclass import type_of_target

from ._certificate import Certificate, amended
from ._certifiers._held_out import HeldOutCertifier
from ._core._arguments import Targets, make_sample, refuse_missing
from ._core._containers import count_rows, indexable_rows
from ._core._fingerprint import as_array
from ._core._issue import issue_certificate
from ._core._parameters import FRACTION
from ._core._records import Evidence
from ._core._task import Task
from ._wrapping._inspection import refuse_mixing
from ._wrapping._memory import has_seen
from .risks._argument import named_risks
from .risks._base import Risk
from .risks._loss import Loss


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
        The true targets.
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
    X = indexable_rows(X)
    predicted = answers_of(model, X)
    targets, predicted = _read_targets(model, y, predicted, list(risks.values()))
    sample = make_sample(X, targets, groups=groups, subgroups=subgroups)
    task = Task.on(sample.rows, sample.classes, risks, delta)
    task.check_groups()
    breaches = ("unseen_rows",) if has_seen(model, X) else ()
    evidence = Evidence(
        HeldOutCertifier(predicted), ("unseen_rows", "fixed_model"), breaches=breaches
    )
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
        return np.asarray(values)
    except ValueError:  # rows of unequal length
        return as_array(values)


def _column(values: NDArray) -> NDArray:
    return values[:, 0] if values.shape[1:] == (1,) else values


def _read_targets(
    model: Any, y: Any, predicted: NDArray, risks: list[Risk]
) -> tuple[Targets, NDArray]:
    """Number the labels, unless every risk does without them."""
    y = _column(_values(y))
    if y.shape[:1] != predicted.shape[:1]:
        raise ValueError(
            f"y must have one target for each of {len(predicted)} rows; got {y.shape}."
        )
    if all(isinstance(risk, Loss) for risk in risks):
        return Targets(y), predicted
    for name, values in (("y", y), ("The model's output", predicted)):
        refuse_missing(values, name)
        regressor = hasattr(model, "__sklearn_tags__") and is_regressor(model)
        if regressor or (values.dtype.kind == "f" and "continuous" in type_of_target(values)):
            raise ValueError(
                f"{name} is continuous, so an answer is not simply right or wrong. For a "
                "regressor or for probabilities, pass risk=Loss(function, high)."
            )
    if y.shape != predicted.shape:
        raise ValueError(f"The model answers with shape {predicted.shape}, but y has {y.shape}.")
    if isinstance(y.flat[0], str) != isinstance(predicted.flat[0], str):
        raise ValueError(
            f"y has labels like {y.flat[0]!r}, but the model answers like {predicted.flat[0]!r}."
        )
    if y.ndim > 1:
        if any(risk._needs_classes for risk in risks):
            raise ValueError('With several labels in a row, risk must be "error" or a Loss.')
        return Targets(y), predicted
    own = getattr(model, "classes_", None)
    classes = np.union1d(y, predicted if own is None else np.asarray(own))
    return Targets(np.searchsorted(classes, y), classes), predicted
