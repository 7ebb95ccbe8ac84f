"""Choose a threshold on the bound rows, and certify the target that it was chosen for."""

from abc import abstractmethod
from dataclasses import dataclass
from functools import cached_property
from math import ceil, inf, isfinite, log10
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from .._core._sample import stream
from .._core._scope import Bound, Certifier, Scope
from ..bounds import binomial_tail_bound, rows_needed
from ..risks._base import Risk
from ..risks._targets import is_original
from ._held_out import HeldOutCertifier
from ._threshold_tests import allowed_misses, growth_needed, passing_counts, recall_cut

_NEW_ROWS = (
    "Make any further try on new rows, without these: trying until one passes voids the guarantee."
)


class Scored(NamedTuple):
    """Rows as a threshold sees them. Answers are positions among the classes, then "abstain"."""

    score: NDArray
    above: NDArray  # the answer where the score reaches the threshold
    below: NDArray
    noise: NDArray  # by which rounding may move the score, as in a batch of another size

    def answers(self, threshold: float) -> NDArray:
        """Apply a threshold."""
        return np.where(self.score >= threshold, self.above, self.below)

    def falling(self, ties: np.random.Generator) -> NDArray:
        """Sort by falling score, with ties in random order."""
        return np.lexsort((ties.permutation(len(self.score)), -self.score))


class Unreachable(Exception):
    """No threshold passes. With `growth` times the rows one probably would."""

    def __init__(self, cause: str, growth: float) -> None:
        super().__init__(cause, growth)
        self.cause, self.growth = cause, growth

    def advice(self, goal: str, n_rows: int) -> str:
        """Say what failed, and how many rows like these `n_rows` would do."""
        if self.growth == inf:
            fix = "None reaches it even as an estimate, so a better model may help more than rows."
        else:
            step = 10 ** max(int(log10(self.growth * n_rows)) - 1, 0)
            fix = f"It would take about {step * ceil(self.growth * n_rows / step):,} rows."
        return f"Cannot guarantee {goal}: {self.cause}. {fix} {_NEW_ROWS}"


@dataclass(eq=False)
class ThresholdCertifier(Certifier):
    """The bound is the target itself. One recomputed at the chosen threshold would be false."""

    scored: Scored
    y: NDArray
    limit: float  # on the mean loss
    delta: float
    seed: int
    threshold: float
    predicted: Any
    narrowed: Risk | None
    start: int | None = None  # the count at which the tests begin, if the prior rows gave one

    @abstractmethod
    def choose(self, scope: Scope) -> float:
        """Give the best threshold that passes, or raise `Unreachable`."""

    @abstractmethod
    def _allows(self, scope: Scope) -> bool:
        """Say whether `threshold` passes."""

    def bound(self, scope: Scope) -> Bound:
        """Check the threshold again, and state the target."""
        if not self._allows(scope):
            raise ValueError("the threshold does not guarantee the target")
        assert scope.losses is not None
        q = scope.mean_loss()
        terms = {"empirical_loss": q, "errors": int(np.count_nonzero(scope.losses))}
        finite = {"threshold": self.threshold} if isfinite(self.threshold) else {}  # for JSON
        learnt = {} if self.start is None else {"start": self.start}
        return Bound(self.limit, q, {**terms, **finite, **learnt})


class RecallCertifier(ThresholdCertifier):
    """A lower threshold never misses more, so the best one is an order statistic."""

    def method(self, scope: Scope) -> str:
        """Name the test."""
        if scope.groups is None:
            return "order_statistic"
        # What passed the betting bound passes Gaffke's, which is never greater.
        return scope.recorded_method or "monotone_gaffke"

    def choose(self, scope: Scope) -> float:
        """Cut just below a score, so that rounding cannot drop the rows that tie with it."""
        cut = min(map(self._cut, scope.versions))
        if cut == -inf:
            scope = scope.versions[-1]
            needed = rows_needed(self.limit, scope.delta)
            unit = "rows" if scope.groups is None else "groups"
            cause = f"it takes {needed} bound {unit} of that class, and there are {scope.n}"
            raise Unreachable(cause, needed / max(scope.n, 1))
        return cut - float(self.scored.noise[self.scored.score == cut].max())

    def _cut(self, scope: Scope) -> float:
        return recall_cut(self.scored.score[scope.rows], scope.groups, self.limit, scope.delta)

    def _allows(self, scope: Scope) -> bool:
        return self.threshold <= self._cut(scope)

    def class_bound(self, scope: Scope) -> Bound:
        """Bound a class's error. The threshold has seen the rows of one class only."""
        held_out = HeldOutCertifier(self.predicted).bound(scope)
        if self.y[scope.rows[0]] != self.scored.above[0]:
            return held_out
        allowed, value = self._misses(scope.n, scope.delta)
        return Bound(value, held_out.estimate, {"allowed_errors": allowed})

    def _misses(self, n: int, delta: float) -> tuple[int, float]:
        """Give the misses that the threshold allows among n rows, and a bound on their rate.

        Its rank among that class's scores was fixed beforehand; the count of errors was not.
        """
        allowed = allowed_misses(n, self.limit, self.delta)
        return allowed, binomial_tail_bound(allowed, n, delta)

    def details(self, scope: Scope) -> dict[str, Any]:
        """Give a floor on the precision, which holds by itself at the claim's δ."""
        if scope.groups is not None:
            return {}
        return {"precision_floor": min(map(self._precision_floor, scope.versions))}

    def _precision_floor(self, scope: Scope) -> float:
        """Join floors on the recall, the specificity and the class's share, at δ/3 each."""
        counted = np.ones(len(self.y), bool)
        if scope.originals is not None:
            counted = is_original(scope.originals)
        others = counted & (self.y != self.scored.above)
        n_others, delta = int(others.sum()), scope.delta / 3
        recall = 1 - self._misses(scope.n, delta)[1]
        rest = binomial_tail_bound(n_others, scope.n + n_others, delta)
        alarms = int(np.sum(self.scored.score[others] >= self.threshold))
        alarm_rate = binomial_tail_bound(alarms, n_others, delta) if n_others else 1.0
        hits = (1 - rest) * recall
        return float(hits / (hits + rest * alarm_rate) * (1 - 1e-12))


class SequenceCertifier(ThresholdCertifier):
    """Bound the error among the rows above the threshold, which need not fall as that rises."""

    bounds_classes = False

    def method(self, scope: Scope) -> str:
        """Name the test."""
        return "fixed_sequence"

    @cached_property
    def _order(self) -> NDArray:
        return self.scored.falling(stream(self.seed, "ties"))

    @cached_property
    def _wrong(self) -> NDArray:
        return (self.scored.above != self.y)[self._order]

    def choose(self, scope: Scope) -> float:
        """Cut midway between two scores that rounding cannot confuse."""
        score, noise = self.scored.score[self._order], self.scored.noise[self._order]
        counts = 1 + np.flatnonzero(np.append(-np.diff(score) > noise[:-1] + noise[1:], True))
        passed = counts
        for own in scope.versions:
            above = np.cumsum(self._counted(own))[passed - 1]
            passed = passed[self._passing(own)[above]]
        if not len(passed):
            growth = growth_needed(self._wrong, counts, self.limit, scope.delta)
            raise Unreachable(f"no threshold passes on the {len(score)} bound rows", growth)
        k = passed[-1]
        return -inf if k == len(score) else float(score[k - 1] / 2 + score[k] / 2)

    def _allows(self, scope: Scope) -> bool:
        return bool(self._passing(scope)[scope.n])

    def _passing(self, scope: Scope) -> NDArray:
        wrong = self._wrong[self._counted(scope)]
        start = None if self.start is None else min(self.start, len(wrong) - 1)
        return passing_counts(wrong, self.limit, scope.delta, start)

    def _counted(self, scope: Scope) -> NDArray:
        """Mark, in order of falling score, the rows that the tests count."""
        if scope.originals is None:
            return np.ones(len(self.y), bool)
        return is_original(scope.originals)[self._order]


# Turn a model's scores for the classes into the one score that a threshold cuts.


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
