"""Read the scores by which a trained model ranks rows, for an AUC."""

from collections.abc import Callable, Iterable
from copy import deepcopy
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._core._containers import count_rows
from .._core._scores import by_class
from ..risks._base import Detail, Risk
from ..risks._labels import Places
from ._inspection import refuse_mixing

_METHODS = "decision_function", "predict_proba"


def needs_scores(risks: Iterable[Risk]) -> bool:
    """Say whether any of the risks is about a ranking."""
    return any(risk._detail == Detail.SCORES for risk in risks)


def answers_are_scores(model: Any, risks: Iterable[Risk]) -> bool:
    """Say whether a model is a bare scoring function, of which only rankings are asked."""
    bare = not any(hasattr(model, name) for name in (*_METHODS, "classes_"))
    return bare and all(needs_scores([risk]) for risk in risks)


def scorer_of(model: Any) -> Callable[[Any], Any]:
    """Choose the method that scikit-learn's "roc_auc", or with more classes its "ovr", reads."""
    names = _METHODS if len(getattr(model, "classes_", ())) <= 2 else _METHODS[::-1]
    for name in names:
        if hasattr(model, name):
            return getattr(model, name)
    raise ValueError(
        "An AUC needs scores, but the model has neither decision_function nor predict_proba. "
        "certify also takes a function that gives scores, if AUC is the only risk."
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
