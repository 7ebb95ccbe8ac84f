"""Train Gaussian classifiers along rising C, sharing kernel rows and warm starts."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from math import inf
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._certifiers._gaussian import GaussianCertifier, gibbs_length
from .._certifiers._ladder import Ladder
from .._core._records import PathPolicy, Proof, Result
from .._core._task import Task, merit
from ._fitted import GaussianFit, KernelFit, Training
from ._geometry import Posterior
from ._kernels._weights import side_by_side
from ._ladders import LadderRule, PriorRows
from ._posteriors._problems import PosteriorProblem, PosteriorRule, Problems
from ._priors import Prior, is_slow, is_very_slow, learn_priors
from ._solvers._problem import Solution
from ._space import width_costs


@dataclass(frozen=True, eq=False, kw_only=True)
class Recipe:
    """What sets one Gaussian classifier apart from another."""

    posterior: PosteriorRule
    C: float = 1.0  # of the prior's SVM
    class_weight: Any = None
    ladder: LadderRule | None = None  # along a learnt prior; None for a prior at the origin
    origin: Callable[[], Ladder] = Ladder  # where no prior is, or could be, learnt


class Step(NamedTuple):
    """One candidate on the path."""

    position: int
    result: Result
    solutions: tuple[Solution | None, ...]  # of the prior and the posterior
    problem: PosteriorProblem
    provisional: bool  # its posterior is the prior itself, and no other has been tried


@dataclass(frozen=True, eq=False)
class PenaltyPath:
    """Candidates that share a feature space, and a prior for each C."""

    problems: Problems
    recipes: Sequence[Recipe]
    tasks: Sequence[Task]
    policy: PathPolicy
    evidence: Callable[[GaussianCertifier, float], Proof]  # given the width's cost
    given: Prior | None = None  # in place of the SVM of the prior rows

    def results(self) -> Iterator[tuple[int, Result]]:
        """Yield the candidates that survive pruning. Only the best prior earns a posterior."""

        def rank(result: Result) -> tuple[float, float]:
            return merit(result.bounds.risk_bound, result.bounds.gibbs_bound, self.policy.criterion)

        best, failure = None, None
        try:
            prune = while_promising if self.policy.prune else chain.from_iterable
            for step in prune(self._walk()):
                if step.provisional and (best is None or rank(step.result) < rank(best.result)):
                    best, step = step, best  # type: ignore[assignment]
                if step is not None:
                    yield step.position, step.result
        except Exception as error:
            failure = error  # a greater C has failed, which does not spoil the smaller ones
        if best is not None:
            posterior = self.recipes[best.position].posterior.train(best.problem, None)
            moved = [] if posterior.step is None else [self._result(best.problem, posterior)]
            yield best.position, min([*moved, best.result], key=rank)
        if failure is not None:
            raise failure

    def _walk(self) -> Iterator[list[Step]]:
        """Yield the candidates of each C in turn."""
        warm_start: Solution | None = None
        for C, prior, scores in self._priors():
            steps = []
            for position, recipe in enumerate(self.recipes):
                if recipe.C != C:
                    continue
                task = self.tasks[position]
                ladder = self._ladder(recipe, prior, task)
                paying = task.paying(**width_costs(self.problems.space.width_cost))
                problem = PosteriorProblem(self.problems, paying, prior, scores, ladder)
                many = len(self.recipes) > 1 and prior.weights is not None
                posterior = recipe.posterior.prior_itself() if many else None
                provisional = posterior is not None
                if posterior is None:
                    posterior = recipe.posterior.train(problem, warm_start)
                    warm_start = posterior.warm_start or warm_start
                solutions = prior.solution, posterior.solution
                result = self._result(problem, posterior)
                steps.append(Step(position, result, solutions, problem, provisional))
            yield steps

    def _priors(self) -> Iterator[tuple[float, Prior, NDArray]]:
        """Yield each penalty with its prior, and that prior's scores on the bound rows."""
        sample, first = self.problems.sample, self.recipes[0]
        penalties = sorted({recipe.C for recipe in self.recipes})
        nothing = np.zeros((len(sample.bound), 1))
        if self.given is not None and self.given.weights is not None:
            scores = self.given.weights.scores(sample.bound.X)
            yield from ((C, self.given, scores) for C in penalties)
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

    def _ladder(self, recipe: Recipe, prior: Prior, task: Task) -> Ladder:
        if recipe.ladder is None or prior.weights is None:
            return recipe.origin()
        sample, space = self.problems.sample, self.problems.space
        source = PriorRows(
            space, sample.prior, sample.classes, sample.seed, task.search.expected_risk
        )
        return recipe.ladder(prior, source)

    def _result(self, problem: PosteriorProblem, posterior: Posterior) -> Result:
        prior, space = problem.prior, self.problems.space
        geometry = self.problems.measure(prior, problem.prior_scores, posterior)
        certifier = GaussianCertifier(geometry, problem.ladder)
        bounds = problem.task.certify(certifier, complete=False)
        solutions = [s for s in (prior.solution, posterior.solution) if s is not None]
        solver = space.prior_solver if posterior.solution is None else space.solver
        model = KernelFit(
            weights=posterior.weights(prior),
            width_cost=space.width_cost,
            training=Training.of(solver, solutions) if solutions else None,
            feature_map=self.problems.sample.prepared,
            chosen=posterior.chosen,
        )
        scale = gibbs_length(bounds.terms) / geometry.norm if geometry.norm else 0.0
        record = GaussianFit.prior_record(prior, posterior)
        fitted = GaussianFit(model, problem.ladder, record, scale, certifier)
        return Result(fitted, self.evidence(certifier, space.width_cost), bounds)


def while_promising(path: Iterable[list[Step]]) -> Iterator[Step]:
    """Prune a path: stop once solving is slow and has made the bound worse, or is very slow."""
    best = inf
    for steps in path:
        yield from steps
        reached = min(map(_score, steps))
        solutions = [solution for step in steps for solution in step.solutions]
        if any(map(is_slow if reached > best else is_very_slow, solutions)):
            return
        best = min(best, reached)


def _score(step: Step) -> float:
    assert step.result.bounds.gibbs_bound is not None
    return step.result.bounds.gibbs_bound
