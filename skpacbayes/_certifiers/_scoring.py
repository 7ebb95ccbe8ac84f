"""Turn a model's scores for the classes into the one score that a threshold cuts."""

from math import inf

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from ._threshold import Scored

_NOISE = {True: 1e-10, False: 1e-5}  # relative, in double precision and in less
TINY = np.finfo(np.float64).tiny


def scored(output: NDArray, n_classes: int, label: int | None, *, probabilities: bool) -> Scored:
    """Score the class at position `label`, or else each row's best class, which may be withheld.

    A class's score is its probability, or its lead over the best other class.
    """
    double, table = output.dtype == np.float64, output.astype(np.float64)
    if table.ndim == 1:
        table = np.column_stack([np.zeros_like(table), table])
    if table.shape[1:] != (n_classes,) or not np.isfinite(table).all():
        raise ValueError(
            f"The wrapped model must give a finite score for each of the {n_classes} classes; got "
            f"shape {output.shape}, with {np.sum(~np.isfinite(output))} that are not finite."
        )
    rows = np.arange(len(table))
    above = table.argmax(axis=1) if label is None else np.full(len(table), label)
    score = table[rows, above]
    table[rows, above] = -np.inf
    below = np.full(len(table), n_classes) if label is None else table.argmax(axis=1)
    if not probabilities:
        score -= table.max(axis=1)
    return Scored(score, above, below, noise(score, double=double, probabilities=probabilities))


def decisions(output: NDArray, rows: Scored, label: int, threshold: float) -> NDArray:
    """Restate the `output` that gave `rows`, so that its sign or argmax is the answer."""
    # Without a threshold every margin would be ∞, which would lose the rows' order.
    margin = expit(rows.score) if threshold == -inf else rows.score - threshold
    margin = np.where(rows.score >= threshold, np.maximum(margin, TINY), margin)
    if output.ndim == 1 or output.shape[1] == 2:
        return margin if label else -margin
    table = output.astype(np.float64)
    table -= np.take_along_axis(table, rows.below[:, None], axis=1)
    table[:, label] = margin
    return table


def noise(score: NDArray, *, double: bool, probabilities: bool) -> NDArray:
    """Say how far rounding may move scores."""
    # A lead is a difference, so its rounding does not shrink with it.
    return _NOISE[double] * (score if probabilities else np.maximum(np.abs(score), 1))
