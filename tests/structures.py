"""Structured problems and their data, shared by the tests of skpacbayes.structured."""

import numpy as np

from skpacbayes.structured import Chain, Multilabel, StructuredProbit


def f1_loss(y_true, y_predicted):
    """Give one minus the F1 of the label 1."""
    true, predicted = y_true == 1, y_predicted == 1
    total = true.sum() + predicted.sum()
    return 1 - 2 * (true & predicted).sum() / total if total else 0.0


class Ranking:
    """A user's own problem: order the lines of a table, with the share of swapped pairs as loss."""

    def features(self, x, y):
        return np.linspace(1, -1, len(y)) @ x[list(y)]

    def decode(self, x, weights):
        return tuple(np.argsort(-x @ weights).tolist())

    def loss(self, y_true, y_predicted):
        places = np.argsort(y_predicted)[list(y_true)]
        return np.mean((places[:, None] > places)[np.triu_indices(len(places), 1)])


def chains(n=200, seed=0, *, width=3, noise=0.0):
    """Draw sticky sequences of three labels, each of which shifts one feature."""
    rng, X, y = np.random.default_rng(seed), [], []
    for length in rng.integers(1, 6, n):
        labels = (rng.integers(3) + np.cumsum(rng.random(length) < 0.2)) % 3
        X.append(rng.normal(size=(length, width)) + 3 * np.eye(3, width)[labels])
        y.append(np.where(rng.random(length) < noise, rng.integers(3, size=length), labels))
    return X, y


def label_sets(n=200, seed=0, *, width=4, noise=0.0):
    """Draw rows whose three labels are the signs of their first features."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, width))
    y = np.where(rng.random((n, 3)) < noise, rng.integers(2, size=(n, 3)), X[:, :3] > 0)
    X[:, :3] *= 2
    return X, y


def rankings(n=200, seed=0):
    """Draw tables whose lines are ordered by one linear score."""
    rng = np.random.default_rng(seed)
    X = [rng.normal(size=(length, 3)) for length in rng.integers(2, 6, n)]
    return X, [Ranking().decode(x, np.array([2.0, -1.0, 0.0])) for x in X]


PROBLEMS = {
    "chain": (Chain(), chains),
    "chain_f1": (Chain(f1_loss), chains),
    "multilabel": (Multilabel(), label_sets),
    "multilabel_f1": (Multilabel(f1_loss), label_sets),
    "own": (Ranking(), rankings),
}


def quick(problem, **params):
    """Build an estimator that trains briefly."""
    brief = {"hinge_epochs": 2, "epochs": 2, "n_draws": 300, "random_state": 0}
    return StructuredProbit(problem, **brief | params)


def mean_loss(problem, y, predicted):
    return np.mean([problem.loss(*pair) for pair in zip(y, predicted, strict=True)])
