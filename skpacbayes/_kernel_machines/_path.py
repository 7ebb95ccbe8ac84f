"""Train Gaussian classifiers along rising C, sharing kernel rows and warm starts."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from math import inf
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._certifiers._gaussian import GaussianCertifier, Ladder, gibbs_scale
from .._core._method import Proof, TrainedCandidate
from .._core._task import Task
from .._strategies import is_behind
from ._fitted import GaussianFit, KernelFit, Posterior, Training
from ._kernels._weights import side_by_side
from ._posteriors import PosteriorProblem, PosteriorRule, Problems
from ._prior_model import GivenModel
from ._priors import LadderRule, Prior, PriorRows, learn_priors
from ._solvers._problem import Solution
from ._space import width_costs


@dataclass(frozen=True, eq=False, kw_only=True)
class PriorRule:
    """How the prior comes about: the SVM of the prior rows, a given model, or the origin."""

    share: float | None  # of the rows; None leaves it to the method
    C: float = 1.0
    class_weight: Any = None
    model: GivenModel | None = None  # in place of that SVM
    ladder: LadderRule | None = None  # along either of those; None for a prior at the origin
    origin: Callable[[], Ladder] = Ladder  # where no prior is, or could be, learnt
    rough: bool = False  # whether the ladder is tuned to a rough estimate of the SVM's risk

    @property
    def is_learnt(self) -> bool:
        """Whether the prior rows train it."""
        return self.ladder is not None and self.model is None


@dataclass(frozen=True, eq=False)
class PenaltyPath:
    """Candidates that share a feature space, and a prior for each C."""

    problems: Problems
    priors: Sequence[PriorRule]
    posteriors: Sequence[PosteriorRule]
    tasks: Sequence[Task]
    proof: Callable[[GaussianCertifier, float], Proof]  # given the width's cost

    def results(self, *, prune: bool) -> Iterator[tuple[int, TrainedCandidate]]:
        """Yield the candidates of each C in turn, until a C's Gibbs bounds are behind the best."""
        best = inf
        warm_start: Solution | None = None
        for C, prior, scores in self._priors():
            reached = inf
            for position in (k for k, rule in enumerate(self.priors) if rule.C == C):
                task = self.tasks[position]
                ladder = self._ladder(self.priors[position], prior, task)
                # Train and rank at the δ that the proof will be left with.
                paying = task.paying(**width_costs(self.problems.space.width_cost))
                problem = PosteriorProblem(self.problems, paying, prior, scores, ladder)
                posterior = self.posteriors[position].train(problem, warm_start)
                warm_start = posterior.warm_start or warm_start
                result = self._result(problem, posterior)
                yield position, result
                gibbs = result.bounds.gibbs_bound if result.score is None else result.score
                reached = min(reached, (gibbs or 0.0) / task.first._scale.high)
            best = min(best, reached)
            if prune and is_behind(reached, best, len(self.problems.sample.bound)):
                return

    def _priors(self) -> Iterator[tuple[float, Prior, NDArray]]:
        """Yield each penalty with its prior, and that prior's scores on the bound rows."""
        sample, first = self.problems.sample, self.priors[0]
        penalties = sorted({rule.C for rule in self.priors})
        nothing = np.zeros((len(sample.bound), 1))
        if first.model is not None:
            given = first.model.prior(sample)
            assert given.weights is not None
            scores = given.weights.scores(sample.bound.X)
            yield from ((C, given, scores) for C in penalties)
            return
        if first.ladder is None or not len(sample.prior):
            yield from ((C, Prior(), nothing) for C in penalties)
            return
        remaining, space = iter(penalties), self.problems.space
        for run in learn_priors(space, sample.prior, sample.classes, first.class_weight, penalties):
            parts = [prior.weights for prior in run if prior.weights is not None]
            columns: Iterator[NDArray] = iter(())
            if parts:
                columns = iter(np.hsplit(side_by_side(parts).scores(sample.bound.X), len(parts)))
            for prior in run:
                yield next(remaining), prior, nothing if prior.weights is None else next(columns)

    def _ladder(self, rule: PriorRule, prior: Prior, task: Task) -> Ladder:
        if rule.ladder is None or prior.weights is None:
            return rule.origin()
        sample, space = self.problems.sample, self.problems.space
        source = PriorRows(space, sample.prior, sample.classes, sample.seed, task.expected_risk)
        return rule.ladder(prior, source)

    def _result(self, problem: PosteriorProblem, posterior: Posterior) -> TrainedCandidate:
        prior, space = problem.prior, self.problems.space
        geometry = self.problems.measure(prior, problem.prior_scores, posterior)
        certifier = GaussianCertifier(geometry, problem.ladder)
        bounds = problem.task.certify(certifier, complete=False)
        solutions = [s for s in (prior.solution, posterior.solution) if s is not None]
        model = KernelFit(
            weights=posterior.weights(prior),
            width_cost=space.width_cost,
            training=Training.of(space.solver, solutions) if solutions else None,
            feature_map=self.problems.sample.prepared,
            chosen=posterior.chosen,
        )
        scale = gibbs_scale(bounds.terms)
        record = GaussianFit.prior_record(prior, posterior)
        fitted = GaussianFit(model, problem.ladder, record, scale, certifier)
        result = TrainedCandidate(fitted, self.proof(certifier, space.width_cost), bounds)
        if (emphasis := problem.task.emphasis) is None:
            return result
        aimed_at = certifier.estimate(problem.scopes, shifted=True).bound
        return replace(result, score=aimed_at * float(emphasis.max()))
