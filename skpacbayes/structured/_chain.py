"""Sequences of labels."""

from functools import cached_property
from itertools import pairwise
from math import sqrt
from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from scipy import sparse

from .._core._arguments import refuse_missing
from ._examples import (
    MIXTURES,
    PER_CROSSING,
    Examples,
    HammingByDefault,
    LossFunction,
    checked_losses,
    is_hamming,
    listed_rows,
    objects,
)

_BLOCK = 2**18  # numbers drawn at a time


class Chain(HammingByDefault):
    """Label each position of a sequence, with a linear chain decoded by Viterbi's algorithm.

    X is a list of dense arrays of shape (length, n_features), and y a list of arrays of shape
    (length,). A labelling scores a linear function of each position's features for its label,
    plus a weight for each pair of neighbouring labels.

    Parameters
    ----------
    loss : callable, optional
        ``loss(y_true, y_predicted)`` takes the two label arrays of one sequence, and gives a
        number in [0, 1]. The default is the Hamming loss: the share of its positions that are
        wrong. So a short sequence counts as much as a long one.
    labels : array-like, optional
        The labels that may be answered. By default they are those of the prior rows, or with the
        origin prior those of y. Calling `features` or `decode` yourself needs them.

    Examples
    --------
    >>> from skpacbayes.structured import Chain
    >>> Chain().loss(list("word"), list("ward"))
    0.25
    """

    def __init__(self, loss: LossFunction | None = None, *, labels: Any = None) -> None:
        super().__init__(loss)
        if labels is not None:
            labels = np.unique(ChainExamples.read_outputs([labels], "labels")[0])
        self.labels = labels

    def features(self, x: Any, y: Any) -> NDArray:
        """Sum, for each label, its positions' features and a 1; then count the pairs."""
        one = self._alone(x, y)
        return one.joint_features(one.X, one.edges, one.truth, np.ones(len(one.X)))

    def decode(self, x: Any, weights: NDArray) -> NDArray:
        """Give the labelling of greatest score."""
        one = self._alone(x, None)
        return one.answers(one.decode(np.asarray(weights, dtype=np.float64)))[0]

    def _alone(self, x: Any, y: Any) -> "ChainExamples":
        if self.labels is None:
            raise ValueError("features and decode need the labels: Chain(labels=model.labels_).")
        return ChainExamples(self, [np.asarray(x)], None if y is None else [y], self.labels)

    def _settings(self) -> list[str]:
        labels = [] if self.labels is None else [f"labels={self.labels.tolist()}"]
        return [*super()._settings(), *labels]


class ChainExamples(Examples):
    """Chains end to end. An output is a label's number for each position of them all."""

    labels: NDArray

    def __init__(self, problem: Any, X: Any, y: Any, labels: NDArray | None) -> None:
        self.lengths = np.array([len(x) for x in X])
        self.edges = _edges(self.lengths)
        positions = np.column_stack([np.concatenate(X), np.ones(self.edges[-1])])
        super().__init__(problem, positions, y, labels)
        for i in () if y is None else np.flatnonzero(self.lengths != [len(row) for row in y]):
            raise ValueError(
                f"Each sequence needs a label for each position, but one has {len(X[i])} "
                f"positions in X and {len(y[i])} labels in y."
            )

    @staticmethod
    def read_inputs(estimator: Any, X: Any, *, reset: bool) -> list[NDArray]:
        """Take a list of tables of one width."""
        tables = [_read_table(x, i) for i, x in enumerate(listed_rows(X, "X"))]
        if reset:
            estimator.n_features_in_ = tables[0].shape[1]
        for i, table in enumerate(tables):
            if table.shape[1] != estimator.n_features_in_:
                raise ValueError(
                    f"X[{i}] has {table.shape[1]} features, but {estimator.n_features_in_} are "
                    "expected, as in the first sequence that fit saw."
                )
        return tables

    @staticmethod
    def read_outputs(y: Any, name: str = "y") -> NDArray:
        """Take a list of vectors of labels."""
        rows = [np.array(row) for row in listed_rows(y, name)]
        for row in (row for row in rows if row.ndim != 1 or not len(row)):
            raise ValueError(
                f"For Chain, {name} must hold lists of one or more labels; got {row!r}. Write a "
                "word as list(word)."
            )
        if len({row.dtype.kind in "biuf" for row in rows if row.dtype != object}) > 1:
            raise ValueError(f"{name} mixes numbers and text as labels.")
        labels = np.concatenate(rows)
        refuse_missing(labels, name)
        if labels.dtype.kind == "f" and (labels % 1).any():
            raise ValueError(f"{name} must hold labels, but has fractions.")
        return objects(rows)

    @staticmethod
    def labels_in(problem: Any, y: NDArray) -> NDArray:
        """Take the problem's labels, or else those that occur."""
        if problem.labels is not None:
            return problem.labels
        return np.array(np.unique(np.concatenate(list(y))).tolist())

    @staticmethod
    def constants(problem: Any, y: NDArray, shares: NDArray) -> list[Any]:
        """Try the commonest label at every position."""
        lengths = np.array([len(row) for row in y])
        labels, codes = np.unique(np.concatenate(list(y)), return_inverse=True)
        return [labels[np.bincount(codes, np.repeat(shares / lengths, lengths)).argmax()]]

    @property
    def n_weights(self) -> int:
        """A weight for each label and feature, and for each pair of labels."""
        return len(self.labels) * (self.X.shape[1] + len(self.labels))

    @cached_property
    def truth(self) -> NDArray:
        """The true output, with -1 for a label that cannot be answered."""
        seen, codes = np.unique(np.concatenate(list(self.y)), return_inverse=True)
        numbers = {label: k for k, label in enumerate(self.labels.tolist())}
        return np.array([numbers.get(label, -1) for label in seen.tolist()])[codes]

    @cached_property
    def noise(self) -> float:
        """The typical noise in the difference of two paths that part at one position."""
        return sqrt(2 * np.vdot(self.X, self.X) / len(self.X) + 4)  # four moves change

    def decode(self, weights: NDArray) -> NDArray:
        """Run Viterbi's algorithm."""
        emissions, moves = self._tables(weights)
        return _compiled().best_paths(self.X @ emissions.T, moves[None].copy(), self.edges)

    def decode_noisy(self, mean: NDArray, rng: Generator) -> NDArray:
        """Draw all the weights afresh for each chain, since its positions share them."""
        paths, step = [], max(_BLOCK // len(mean), 1)
        for first in range(0, len(self.lengths), step):
            edges = self.edges[first : first + step + 1]
            emissions, moves = self._tables(mean + rng.standard_normal((len(edges) - 1, len(mean))))
            own = zip(pairwise(edges), emissions, strict=True)
            scores = np.concatenate([self.X[start:stop] @ table.T for (start, stop), table in own])
            paths.append(_compiled().best_paths(scores, moves.copy(), edges - edges[0]))
        return np.concatenate(paths)

    def answers(self, outputs: NDArray) -> NDArray:
        """Give an array of labels for each chain."""
        labels = self.labels[outputs]
        return objects(labels[start:stop] for start, stop in pairwise(self.edges.tolist()))

    def losses(self, outputs: NDArray) -> NDArray:
        """Give every chain's loss."""
        if is_hamming(self.problem):
            return _hamming(outputs, self.truth, self.edges)
        return super().losses(outputs)

    def joint_features(self, X: NDArray, edges: NDArray, path: NDArray, weight: NDArray) -> NDArray:
        """Sum the features of chains, with a weight for each position."""
        marks = path[:, None] == np.arange(len(self.labels))
        weighted = marks * weight[:, None]
        emissions = weighted.T @ X
        weighted[edges[:-1]] = 0  # no move leads to a chain's first position
        return np.append(emissions, marks[:-1].T @ weighted[1:])

    def hinge_gradient(self, w: NDArray, rows: NDArray, weight: NDArray, rng: Generator) -> NDArray:
        """Find the rival by decoding with the Hamming loss added to the scores."""
        X, truth, edges = self._batch(rows)
        emissions, moves = self._tables(w)
        scores = X @ emissions.T + self.noise * (truth[:, None] != np.arange(len(self.labels)))
        rival = _compiled().best_paths(scores, moves[None].copy(), edges)
        each = np.repeat(weight / self.lengths[rows], self.lengths[rows]) / self.noise
        features = (self.joint_features(X, edges, path, each) for path in (rival, truth))
        return np.subtract(*features)

    def probit_gradient(
        self, w: NDArray, rows: NDArray, weight: NDArray, rng: Generator
    ) -> tuple[NDArray, NDArray]:
        """Count each run of positions that changes as a crossing, so that long chains work too."""
        (X, truth, edges), loops = self._batch(rows), _compiled()
        emissions, moves = self._tables(np.vstack([w, rng.standard_normal((2, len(w)))]))
        scores = np.tensordot(MIXTURES, X @ emissions.transpose(0, 2, 1), 1)
        arc = zip(scores, np.tensordot(MIXTURES, moves, 1), strict=True)
        paths = np.array([loops.best_paths(own, table[None], edges) for own, table in arc])
        runs = loops.changed_runs(paths, edges)
        jumps, losses = self._jumps(rows, truth, edges, paths, runs)
        gradient = np.zeros(len(w))
        factors = PER_CROSSING * weight[runs[:, 1]] * jumps
        loops.add_normals(X, paths, edges, runs, factors, *self._tables(gradient))
        return gradient, losses

    def _jumps(
        self, rows: NDArray, truth: NDArray, edges: NDArray, paths: NDArray, runs: NDArray
    ) -> tuple[NDArray, NDArray]:
        """Give what each run adds to its chain's loss, and each chain's loss on the first path."""
        step, chain, start, stop = runs.T
        if is_hamming(self.problem):
            errors = np.zeros((len(paths), len(truth) + 1), np.int64)
            np.cumsum(paths != truth, axis=1, out=errors[:, 1:])
            old, new = (errors[at, stop] - errors[at, start] for at in (step, step + 1))
            return (new - old) / self.lengths[rows[chain]], _hamming(paths[0], truth, edges)
        answers, true = self.labels[paths], self.y[rows]
        before = [answers[s, edges[i] : edges[i + 1]] for s, i in zip(step, chain, strict=True)]
        after = [answer.copy() for answer in before]
        for answer, (s, i, first, last) in zip(after, runs, strict=True):
            answer[first - edges[i] : last - edges[i]] = answers[s + 1, first:last]
        old, new = (checked_losses(self.problem.loss, true[chain], own) for own in (before, after))
        return new - old, checked_losses(self.problem.loss, true, np.split(answers[0], edges[1:-1]))

    def _batch(self, rows: NDArray) -> tuple[NDArray, NDArray, NDArray]:
        """Lay some chains end to end."""
        edges = _edges(self.lengths[rows])
        at = np.arange(edges[-1]) + np.repeat(self.edges[rows] - edges[:-1], self.lengths[rows])
        return self.X[at], self.truth[at], edges

    def _tables(self, weights: NDArray) -> tuple[NDArray, NDArray]:
        """View the last axis as a line of weights for each label, and a table of moves."""
        k, lead = len(self.labels), weights.shape[:-1]
        emissions = weights[..., : -k * k].reshape(*lead, k, self.X.shape[1])
        return emissions, weights[..., -k * k :].reshape(*lead, k, k)


def _compiled() -> Any:
    from . import _viterbi  # numba is slow to import

    return _viterbi


def _edges(lengths: NDArray) -> NDArray:
    return np.append(0, np.cumsum(lengths))


def _hamming(path: NDArray, truth: NDArray, edges: NDArray) -> NDArray:
    return np.add.reduceat(path != truth, edges[:-1], dtype=np.int64) / np.diff(edges)


def _read_table(x: Any, i: int) -> NDArray:
    """Check one sequence. ``check_array`` would take longer than decoding it."""
    wanted = f"For Chain, X[{i}] must be a dense array of numbers, of shape (length, n_features)"
    try:
        table = np.asarray(x, dtype=None if np.iscomplexobj(x) else np.float64)
    except (TypeError, ValueError) as error:
        cause = "it is sparse" if sparse.issparse(x) else error
        raise ValueError(f"{wanted}; {cause}.") from error
    if table.ndim != 2 or not table.size or table.dtype != np.float64:
        raise ValueError(f"{wanted}; got shape {table.shape} and type {table.dtype}.")
    if not np.abs(table).max() < 1e100:
        raise ValueError(f"X[{i}] contains NaN, infinity or a value too large to be squared.")
    return table
