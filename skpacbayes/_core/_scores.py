"""Read class scores: one column for two classes, else one for each."""

from collections.abc import Sequence
from math import sqrt

import numpy as np
from numpy.typing import ArrayLike, NDArray

NEVER = -1e30  # the score of a class that a model has not been trained on


def is_ordinary(values: ArrayLike) -> NDArray:
    """Mark the scores, or differences of scores, that are finite and owe nothing to `NEVER`."""
    return np.abs(values) < -1e-10 * NEVER


def leads(scores: NDArray, y: NDArray) -> NDArray:
    """Give the true class's lead over each rival, one column per rival.

    Several classes have a vector each, so a difference of two scores has noise of size √2. It
    is divided by that, to match the single vector of two classes.
    """
    n, k = scores.shape
    if k == 1:
        return scores * np.where(y == 1, 1.0, -1.0)[:, None]
    own = np.arange(k) == y[:, None]
    return (scores[own][:, None] - scores[~own].reshape(n, k - 1)) / sqrt(2)


def winners(scores: NDArray) -> NDArray:
    """Give the position of each row's predicted class. A tie goes to the first."""
    scores = scores.reshape(len(scores), -1)
    return (scores[:, 0] > 0).astype(int) if scores.shape[1] == 1 else scores.argmax(axis=1)


def by_class(scores: NDArray, places: Sequence[int | None], n_classes: int) -> NDArray:
    """Give each class a column. `places` are those of the classes that were scored; others tie."""
    scores, table = scores.reshape(len(scores), -1), np.zeros((len(scores), n_classes))
    if scores.shape[1] < len(places):
        scores = np.hstack([-scores, scores])
    for own, k in enumerate(places):
        if k is not None:
            table[:, k] = scores[:, own]
    return table


def in_doubt(scores: NDArray, slack: NDArray) -> NDArray:
    """Mark the rows whose winner could change if each score moved by its `slack`."""
    if scores.shape[1] == 1:
        return (np.abs(scores) <= slack)[:, 0]
    scores = np.asfortranarray(scores)  # NumPy is slow along rows of a few values
    floor = np.subtract(scores, slack, order="F").max(axis=1, keepdims=True)
    return (np.add(scores, slack, order="F") >= floor).sum(axis=1) > 1
