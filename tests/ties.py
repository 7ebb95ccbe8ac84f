"""Rows on a model's decision boundary, where rounding decides the answer."""

import numpy as np


def rows_at_ties(predict, X, pairs=20):
    """Bisect between rows of different answers, down to neighbouring floats."""
    answers = predict(X)
    low, high = (X[np.flatnonzero((answers == answers[0]) == same)[:pairs]] for same in (1, 0))
    low, high = low[: len(high)], high[: len(low)]
    assert len(low)
    for _ in range(60):
        middle = (low + high) / 2
        same = predict(middle) == answers[0]
        low[same], high[~same] = middle[same], middle[~same]
    return np.concatenate([low, high])


def assert_same_in_any_batch(predict, rows):
    alone = np.concatenate([predict(rows[i : i + 1]) for i in range(len(rows))])
    rng = np.random.default_rng(0)
    for size in (2, 3, 5, 33, 600):
        some = rng.integers(len(rows), size=size)
        np.testing.assert_array_equal(predict(rows[some]), alone[some])
