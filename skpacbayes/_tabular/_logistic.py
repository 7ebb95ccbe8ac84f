"""The member that is a logistic regression."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.linear_model import LogisticRegression

from ._target import Target, blend, by_class, dense, learn_dense

_PENALTIES = (0.03, 0.2, 1.5, 10.0)
_SETTINGS = {"tol": 1e-3, "max_iter": 10_000, "warm_start": True}  # a limit that is not reached
_MAX_WORK = 500_000  # rows times classes
_LIMIT = 5  # standard deviations, at which an outlier is cut off


def train(X: NDArray, levels: NDArray, target: Target) -> tuple[dict[str, Any], NDArray]:
    """Raise C while that helps, and average the folds' coefficients."""
    sample, form = learn_dense(X, levels, target, _MAX_WORK / target.n_classes)
    rows = dense(X[sample], form)
    unit = rows.std(axis=0)
    unit[(unit == 0) | (np.arange(len(unit)) >= len(form["numbers"]))] = 1  # or an indicator
    scale = {"dense": form, "centre": rows.mean(axis=0), "unit": unit}
    models = [LogisticRegression(**_SETTINGS) for _ in target.held_out]
    best: tuple[float, dict[str, Any], NDArray] = np.inf, {}, np.empty(0)
    for C in _PENALTIES:
        parts = []
        for model, mask, held in zip(models, target.training(sample), target.held_out, strict=True):
            # Weights stand for C, whose name differs among scikit-learn's versions.
            model.fit(_scaled(X[mask], scale), target.y[mask], C * target.weight[mask])
            parts.append(by_class(model.decision_function(_scaled(X[held], scale))))
        loss = blend([np.vstack(parts)], target).loss
        if loss >= best[0]:
            break
        coef = np.mean([model.coef_ for model in models], axis=0)
        intercept = np.mean([model.intercept_ for model in models], axis=0)
        best = loss, {**scale, "coef": coef, "intercept": intercept}, np.vstack(parts)
    return best[1:]


def scores(record: dict[str, Any], X: NDArray) -> NDArray:
    """Give the logits."""
    return by_class(_scaled(X, record) @ record["coef"].T + record["intercept"])


def _scaled(X: NDArray, scale: dict[str, Any]) -> NDArray:
    return ((dense(X, scale["dense"]) - scale["centre"]) / scale["unit"]).clip(-_LIMIT, _LIMIT)
