"""Pick-to-learn around the SVM, certified by how few bound rows it has picked.

The bound needs each model on the way to depend on the prior rows and the picks so far, and on
nothing else. So `Learner` is handed those rows alone, and the batch size follows the picks.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._certifiers._compression import CompressionCertifier
from .._certifiers._held_out import HeldOutCertifier, HeldOutProof
from .._core._method import Proof
from .._core._sample import Sample, SampleRows, stream
from .._core._scores import NEVER, by_class, leads, winners
from .._core._task import Task
from .._strategies import ChooseOne, Strategy
from ..risks._base import Detail
from ._fitted import CompressionFit, KernelFit, Training
from ._kernels._threads import own_cores
from ._kernels._weights import Rescorer, Weights
from ._method import KernelMethod
from ._screening import expected_error
from ._solvers._problem import Problem, Solution
from ._space import Space, width_costs

_GROWTH = 16  # a batch is one row, plus one for every so many picks before it
_HASTY_GROWTH = 2  # the same, once a solve has been very slow
_NUDGE = 1e-13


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
        spread = np.zeros((w.dual.shape[1], n_classes))
        offsets = np.full(n_classes, NEVER)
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
    bound = rows.take(others)
    waiting = np.ones(len(others), bool)
    scorer = Rescorer(bound.X, len(rows), learner.space.effort.cache_bytes)
    picks = np.empty(0, np.intp)
    model: Model | None = None
    problem: Problem | None = None
    growth = _GROWTH
    while True:
        taught = rows.take(np.concatenate([prior, picks]))
        problem = learner.problem(taught, problem)
        model = learner.train(problem, taught, len(prior), model)
        if _is_very_slow(model.solution):
            growth = _HASTY_GROWTH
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
        picks = np.concatenate([picks, others[worst]])
        waiting[worst] = False


@dataclass(frozen=True, eq=False, kw_only=True)
class PickToLearn(KernelMethod):
    """With ``max_picks=0`` it sees no bound row, and is a hold-out."""

    pick_weight: float
    max_picks: int | None

    def prior_share(self, *, with_steps: bool) -> float:
        """Give more to a learnt kernel, which has more to learn from them."""
        return self.prior.share or (0.6 if self.kernel.is_named("learned") else 0.5)

    @property
    def detail(self) -> Detail:
        """The compression bound knows only whether a row is wrong."""
        return Detail.SCORES if self.max_picks == 0 else Detail.ERRORS

    @property
    def strategy(self) -> Strategy:
        """The count of picks follows the cross-validated error, so a search need pay nothing."""
        return ChooseOne()

    def check(self, sample: Sample) -> None:
        """Refuse groups unless it is a hold-out, and a hold-out with nothing to train on."""
        if sample.rows.groups is not None and self.max_picks != 0:
            raise ValueError(
                "CompressionSVC cannot take groups: its proof needs independent rows. "
                "Use PriorSVC, ProbitClassifier or HoldoutClassifier."
            )
        if self.max_picks == 0 and not sample.prior_mask.any():
            raise ValueError(
                "With max_picks=0 only the prior rows are trained on, and there are none: it needs "
                "two groups or more, and a prior_mask must mark some rows."
            )

    def train(self, sample: Sample, task: Task) -> CompressionFit:
        """Run the loop, and estimate from the prior rows how many picks it takes."""
        C, class_weight = self.prior.C, self.prior.class_weight
        settings, sample = self.in_feature_space(sample)
        rows, prior, classes, seed = sample.rows, sample.prior, sample.classes, sample.seed
        keys = stream(seed, "ties").random(len(rows))
        expected = None
        with own_cores():
            space = settings.for_sample(sample)
            learner = Learner(space, classes, C, class_weight, self.pick_weight)
            svm, picks = pick_to_learn(learner, rows, sample.prior_mask, keys, self.max_picks)
            if self.max_picks != 0 and len(prior):
                expected = expected_error(space, prior, classes, class_weight, C, seed)
        model = KernelFit(
            weights=svm.for_all_classes(len(classes)),
            width_cost=space.width_cost,
            feature_map=sample.prepared,
            training=Training.of(space.solver, [] if svm.solution is None else [svm.solution]),
        )
        return CompressionFit(model, picks, self.max_picks == 0, expected)

    def restore(self, estimator: Any) -> CompressionFit:
        """Read the weights and the picks."""
        return CompressionFit.stored_in(estimator)

    def proof(self, fitted: CompressionFit, sample: Sample) -> Proof:
        """Count the bound rows that were picked or are still wrong."""
        bound, model = sample.bound, fitted.model
        if not np.isin(model.weights.index, np.union1d(sample.prior.index, fitted.picks)).all():
            raise ValueError("The model rests on bound rows that were not picked.")
        scores = model.weights.class_scores(model.features(bound.X))
        picked = np.isin(bound.index, fitted.picks)
        # The classes come from the rows trained on and any kernel will do, so nothing is assumed.
        costs = width_costs(model.width_cost)
        if fitted.held_out and not picked.any():
            k = len(sample.classes)
            table = by_class(scores, range(k), k)
            answers = HeldOutCertifier(sample.classes[winners(scores)], table)
            return HeldOutProof(answers, costs=costs)
        wrong = ~(leads(scores, bound.y).min(axis=1) > 0)
        return Proof(CompressionCertifier(picked, wrong, fitted.expected_risk), costs=costs)
