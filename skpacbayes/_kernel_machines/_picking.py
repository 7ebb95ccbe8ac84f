"""The pick-to-learn loop.

The bound needs each model on the way to depend on the prior rows and the picks so far, and on
nothing else. So `Learner` is handed those rows alone, and the batch size follows the picks.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._core._sample import SampleRows
from .._core._scores import leads
from ._kernels._rescoring import Rescorer
from ._kernels._weights import Weights
from ._solvers._problem import Problem, Solution
from ._space import Space

_GROWTH = 16  # a batch is one row, plus one for every so many picks before it
_HASTY_GROWTH = 2  # the same, once a solve has been very slow
_NUDGE = 1e-13
_NEVER = -1e30  # the score of a class that no training row has


@dataclass(frozen=True, eq=False)
class Model:
    """An SVM over the classes that its training rows have."""

    known: NDArray
    weights: Weights
    solution: Solution | None

    def margins(self, y: NDArray, scorer: Rescorer) -> NDArray:
        """Give each row's least lead, which is positive exactly where it is classified right."""
        seen = np.isin(y, self.known)
        if len(self.known) < 2:
            return np.where(seen, np.inf, -np.inf)
        y = np.where(seen, np.searchsorted(self.known, y), 0)
        return np.where(seen, leads(scorer.scores(self.weights), y).min(axis=1), -np.inf)

    def for_all_classes(self, n_classes: int) -> Weights:
        """Write the same classifier with the usual columns, and its vectors in row order."""
        w, known = self.weights, self.known
        spread, offsets = np.zeros((w.dual.shape[1], n_classes)), np.full(n_classes, _NEVER)
        offsets[known] = 0
        if len(known) == 2:
            spread[0, known] = -0.5, 0.5
        elif len(known) > 2:
            spread[np.arange(len(known)), known] = 1
        if n_classes == 2:
            spread, offsets = np.diff(spread), np.diff(offsets)
        order = np.argsort(w.index)
        return replace(
            w,
            index=w.index[order],
            vectors=w.vectors[order],
            dual=w.dual[order] @ spread,
            intercept=w.intercept @ spread + offsets,
            primal=None if w.primal is None else w.primal @ spread,
        )


@dataclass(frozen=True, eq=False)
class Learner:
    """The SVM, retrained from its last solution as rows are appended."""

    space: Space
    classes: NDArray
    C: float
    class_weight: Any
    pick_weight: float

    def problem(self, rows: SampleRows, before: Problem | None) -> Problem:
        """Set up the solver, with what the last one has computed."""
        grown = before and before.grown(rows.X, rows.index)
        # Its room follows the rows trained on, since even the number of the others may not matter.
        return grown or self.space.problem(rows, room=len(rows) // 4 + _GROWTH)

    def train(
        self, problem: Problem, rows: SampleRows, n_prior: int, before: Model | None
    ) -> Model:
        """Train on `rows`: the prior rows, then the picks."""
        known, y = np.unique(rows.y, return_inverse=True)
        if len(known) < 2:
            nothing = Weights.over(self.space.kernel, rows.X, rows.index, np.zeros((len(y), 1)))
            return Model(known, nothing, None)
        start = None
        if before is not None and before.solution is not None and len(before.known) == len(known):
            old = before.solution
            # Scored apart from the unpicked rows, so that not even rounding depends on those.
            new = before.weights.scores(rows.X[old.beta.shape[1] :]).T
            start = Solution(np.hstack([old.beta, 0 * new]), np.hstack([old.scores, new]))
        cost = self.C * rows.training_weight(self.class_weight, self.classes)
        cost[n_prior:] *= self.pick_weight
        solution = problem.solve(self.space.hinge(y, len(known), cost), start)
        return Model(known, _without_ties(problem, solution.beta), solution)


def _without_ties(problem: Problem, beta: NDArray) -> Weights:
    """Lower each later class's scores by a little more than their rounding.

    Where many rows tie, as unseen categories can, rounding would otherwise decide them, and
    differently in a batch and alone.
    """
    nudge = _NUDGE * (np.arange(len(beta)) if len(beta) > 1 else np.ones(1))
    if problem.kernel.function != "linear":
        return problem.weights(beta - nudge[:, None] * np.abs(beta).max(axis=0))
    w = problem.weights(beta)  # it scores through `primal`, whose terms can be far smaller
    primal = w.primal - abs(w.primal) * nudge
    return replace(w, primal=primal, intercept=w.intercept - np.abs(w.intercept) * nudge)


def _is_very_slow(solution: Solution | None) -> bool:
    return solution is not None and solution.epochs > 16 and solution.beta.size >= 20_000


def pick_to_learn(
    learner: Learner, rows: SampleRows, prior_mask: NDArray, keys: NDArray, max_picks: int | None
) -> tuple[Model, NDArray]:
    """Run the loop, and give the last model and the positions of the picks."""
    prior, others = np.flatnonzero(prior_mask), np.flatnonzero(~prior_mask)
    bound, waiting = rows.take(others), np.ones(len(others), bool)
    scorer = Rescorer(bound.X, len(rows), learner.space.effort.cache_bytes)
    picks, model, problem, growth = np.empty(0, np.intp), None, None, _GROWTH
    while True:
        taught = rows.take(np.concatenate([prior, picks]))
        problem = learner.problem(taught, problem)
        model = learner.train(problem, taught, len(prior), model)
        growth = _HASTY_GROWTH if _is_very_slow(model.solution) else growth
        batch = 1 + len(picks) // growth
        if max_picks is not None:
            batch = min(batch, max_picks - len(picks))
        if not batch:
            return model, picks
        margins = model.margins(bound.y, scorer)
        wrong = np.flatnonzero(waiting & (margins <= 0))
        if not len(wrong):
            return model, picks
        # Copies of a row can differ in the last digits; dropping those lets the keys decide.
        digits, exponent = np.frexp(margins[wrong])
        rounded = np.ldexp(digits.astype(np.float32).astype(float), exponent)
        worst = wrong[np.lexsort((keys[others[wrong]], rounded))[:batch]]
        picks, waiting[worst] = np.concatenate([picks, others[worst]]), False
