"""Histogram boosting whose leaves all get ``min_samples_leaf`` rows, and many barely more."""

from itertools import islice, pairwise
from typing import Any

import numpy as np

_STAGES = 100
_MOST_ROWS = 100_000  # beyond which looking costs seconds
_SURE_LEAVES = 60  # new rows leave about one leaf short for every few that they barely fill


def respects_least_leaf(model: Any, X: Any) -> bool:
    """Say whether X holds the training rows. The trees are private, so read their stages."""
    least = model.min_samples_leaf
    if least < 5 or np.shape(X)[0] > _MOST_ROWS:  # an empty leaf cannot be seen
        return False
    staged = getattr(model, "staged_decision_function", model.staged_predict)
    barely_filled = set()
    for before, after in pairwise(islice(staged(X), _STAGES)):
        steps = (after - before).reshape(len(after), -1)[:, 0].round(9)  # one value for each leaf
        values, counts = np.unique(steps, return_counts=True)
        if counts.min() < least:
            return False
        # Leaves that hold the same rows repeat one piece of evidence.
        barely_filled |= {
            np.flatnonzero(steps == value).tobytes()
            for value in values[counts <= least + least**0.5]
        }
    return len(barely_filled) >= _SURE_LEAVES
