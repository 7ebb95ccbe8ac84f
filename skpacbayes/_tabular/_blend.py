"""Weigh models by their scores on rows that they were not trained on."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import log_softmax

from ._target import Target

_RIDGE, _INTERCEPT_RIDGE = 0.3, 0.1  # against the summed loss; they matter only with few errors


class Blend(NamedTuple):
    """The classes' logits are the sum of the models' scores times `factors`, plus `intercept`."""

    factors: NDArray
    intercept: NDArray
    spreads: NDArray  # of each model's part in the logits
    loss: float  # the mean log-loss


def blend(scores: Sequence[NDArray], target: Target) -> Blend:
    """Minimise the log-loss, with no factor below zero.

    Scores have a column for each class, and the rows of the first held-out folds end to end.
    """
    rows = np.concatenate(target.held_out)[: len(scores[0]) if len(scores) else None]
    m, n, k = len(scores), len(rows), target.n_classes
    truth, weight = np.eye(k)[target.y[rows]], target.weight[rows, None]
    table = np.reshape([s - s.mean(axis=1, keepdims=True) for s in scores], (m, n * k))
    units = np.maximum(table.std(axis=1), 1e-9)
    table /= units[:, None]
    ridge = np.repeat([_RIDGE, _INTERCEPT_RIDGE], [m, k])

    def objective(point: NDArray) -> tuple[float, NDArray]:
        logs = log_softmax((point[:m] @ table).reshape(n, k) + point[m:], axis=1)
        slope = weight * (np.exp(logs) - truth)
        loss = ridge @ point**2 / 2 - (weight * truth * logs).sum()
        return loss / n, (np.append(table @ slope.ravel(), slope.sum(axis=0)) + ridge * point) / n

    limits = [(0, None)] * m + [(None, None)] * k
    found = minimize(objective, np.zeros(m + k), jac=True, bounds=limits, method="L-BFGS-B")
    spreads = found.x[:m] * table.reshape(m, n, k).std(axis=1).mean(axis=1)
    return Blend(found.x[:m] / units, found.x[m:], spreads, float(found.fun))


def by_class(scores: NDArray) -> NDArray:
    """Give the one score of two classes a column for each."""
    scores = scores.reshape(len(scores), -1)
    return np.hstack([-scores, scores]) / 2 if scores.shape[1] == 1 else scores
