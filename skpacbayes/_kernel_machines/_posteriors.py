"""Ways to train the mean of a Gaussian posterior.

A posterior is free: it may use every row and any setting, since the bound holds for all posteriors
at once. Each `PosteriorRule` takes a `PosteriorProblem` to a `Posterior`.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property
from math import inf, log
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._certifiers._gaussian import Choice, GaussianCertifier, Ladder, catoni_tangent
from .._core._sample import Sample
from .._core._scope import Scope, unit_shares
from .._core._task import Task
from ..bounds import log_xi
from ._fitted import BoundRows, Posterior
from ._kernels._weights import Weights
from ._priors import Prior
from ._solvers._probit import ProbitLoss, minimise_probit
from ._solvers._problem import Hinge, Problem, Solution
from ._space import Space

# Typical margins of η w_r to try, in units of the hinge's margin.
_STRETCHES = (8.0, 4.0, 2.0, 1.0)
# Penalties to try, for rows of unit norm.
_STEP_PENALTIES = (0.03, 0.1, 0.3, 1.0, 3.0, 10.0)
_NEAR = 1.02
# Steps help a prior that is too smooth or too narrow. Either keeps most of its rows as vectors.
_FEW_VECTORS = 0.6


class Problems(BoundRows):
    """The solvers, with their kernel rows, that a path's posteriors share."""

    def __init__(self, sample: Sample, space: Space) -> None:
        super().__init__(sample, space.kernel)
        self.space = space

    @cached_property
    def on_bound_rows(self) -> Problem:
        """The solver on the bound rows."""
        return self.space.problem(self.sample.bound)

    @cached_property
    def on_all_rows(self) -> Problem:
        """The solver on all the rows."""
        sample = self.sample
        return self.space.problem(sample.rows) if len(sample.prior) else self.on_bound_rows


@dataclass(frozen=True, eq=False)
class PosteriorProblem:
    """A prior with its ladder, and the bound that a posterior should make small."""

    shared: Problems
    task: Task
    prior: Prior
    prior_scores: NDArray  # on the bound rows
    ladder: Ladder

    @cached_property
    def scopes(self) -> list[Scope]:
        """The scopes of that bound."""
        return self.task.objective_scopes()

    def preview(self, eta: float, step: Solution | None) -> GaussianCertifier:
        """Look at η w_r + step through the solver's own scores, to choose among steps."""
        scores, square, cross = 0.0, 0.0, 0.0
        if step is not None:
            scores = step.scores.T  # type: ignore[assignment]
            square, cross = (step.beta * step.scores).sum(), (step.beta * self.prior_scores.T).sum()
        geometry = self.shared.geometry(self.prior, self.prior_scores, eta, scores, square, cross)
        return GaussianCertifier(geometry, self.ladder)

    def estimate(self, eta: float, step: Solution | None) -> Choice:
        """Estimate the Gibbs bound of η w_r + step."""
        return self.preview(eta, step).estimate(self.scopes, shifted=False)


class PosteriorRule(ABC):
    """One way to train a posterior."""

    is_svm: ClassVar[bool] = True  # whether the plain SVM is its counterpart without a bound

    @abstractmethod
    def train(self, problem: PosteriorProblem, warm_start: Solution | None) -> Posterior:
        """Train the posterior, from the `warm_start` that the last candidate left."""


@dataclass(frozen=True, eq=False)
class AllRowsSVM(PosteriorRule):
    """Minimise ½‖w‖² + C Σ max(0, 1 − y w·φ(x)) over all the rows, whatever the prior."""

    C: float
    class_weight: Any

    def train(self, problem: PosteriorProblem, warm_start: Solution | None) -> Posterior:
        """Solve the SVM."""
        sample, solver = problem.shared.sample, problem.shared.on_all_rows
        rows, classes = sample.rows, sample.classes
        cost = self.C * rows.training_weight(self.class_weight, classes)
        solution = solver.solve(problem.shared.space.hinge(rows.y, len(classes), cost), warm_start)
        return Posterior(0.0, solver.weights(solution.beta), solution, warm_start=solution)


class _Step(NamedTuple):
    bound: float
    C: float
    eta: float
    solution: Solution | None


@dataclass(frozen=True, eq=False, kw_only=True)
class SVMNearPrior(PosteriorRule):
    """The prior SVM and the η-prior SVM: η times the prior, plus a step trained on the bound rows.

    It tries steps, and keeps the one of least Gibbs bound. None for `C` or `eta` tries several.
    """

    C: float | None
    eta: float | None  # the factor on the prior SVM; `Ladder.eta` holds the priors' own scales
    class_weight: Any
    free_eta: bool = False  # whether η is a variable of the programme, which starts at `eta`

    def train(self, problem: PosteriorProblem, warm_start: Solution | None) -> Posterior:
        """Lower η for as long as the bound stays near its best."""
        best = _Step(inf, 0.0, 1.0, None)
        may_keep_prior = self.C is None and self.eta != 0  # else the settings demand a step
        if may_keep_prior and self.eta is None and _prior_has_few_vectors(problem):
            return Posterior(best.eta, chosen=_chosen(best.C, best.eta), warm_start=warm_start)
        if may_keep_prior and problem.prior.weights is not None:
            best = best._replace(bound=problem.estimate(1.0, None).bound)
        for eta in self._starting_etas(problem):
            step, warm_start = self._best_step(problem, eta, warm_start)
            if step.bound > _NEAR * best.bound:
                break  # a smaller η leans less on the prior still
            best = step if step.bound < best.bound else best
        solver, solution = problem.shared.on_bound_rows, best.solution
        weights = None if solution is None else solver.weights(solution.beta)
        return Posterior(best.eta, weights, solution, _chosen(best.C, best.eta), warm_start)

    def _starting_etas(self, problem: PosteriorProblem) -> list[float]:
        if self.eta is not None:
            return [self.eta]
        prior = problem.prior
        typical = prior.typical_margin * prior.norm * float(problem.shared.row_norms.mean())
        return [stretch / typical for stretch in _STRETCHES] if typical else [1.0]

    def _best_step(
        self, problem: PosteriorProblem, eta: float, last: Solution | None
    ) -> tuple[_Step, Solution | None]:
        """Raise the penalty for as long as the estimated bound falls. Give the last solve too."""
        bound, classes = problem.shared.sample.bound, problem.shared.sample.classes
        weight = bound.training_weight(self.class_weight, classes)
        if self.C is None:
            unit = float(np.mean(problem.shared.row_norms**2)) or 1.0
            penalties, last = [C / unit for C in _STEP_PENALTIES], None
        else:
            penalties = [self.C]
        best = _Step(inf, 0.0, eta, None)
        for C in penalties:
            hinge = problem.shared.space.hinge(bound.y, len(classes), C * weight)
            eta, last = self._solve(problem, hinge, eta, last)
            step = _Step(problem.estimate(eta, last).bound, C, eta, last)
            if step.bound >= best.bound:
                break
            best = step
        return best, last

    def _solve(
        self, problem: PosteriorProblem, hinge: Hinge, eta: float, start: Solution | None
    ) -> tuple[float, Solution]:
        solver, prior_scores = problem.shared.on_bound_rows, problem.prior_scores.T
        if not self.free_eta:
            return eta, solver.solve(replace(hinge, fixed=eta * prior_scores), start)
        if problem.prior.weights is None:
            return 0.0, solver.solve(hinge, start)
        return solver.solve_with_free_scale(hinge, prior_scores, start, eta)


def step_penalty(posterior_C: Any, C: float) -> float | None:
    """Read the parameter ``posterior_C``."""
    return None if posterior_C == "auto" else float(C if posterior_C == "tied" else posterior_C)


def _prior_has_few_vectors(problem: PosteriorProblem) -> bool:
    """Say whether the prior has few vectors, and few enough if a step would have more rows."""
    prior, sample = problem.prior, problem.shared.sample
    if prior.weights is None or prior.solution is None:
        return False
    share = float(np.mean(prior.solution.beta != 0))
    return share * max(len(sample.bound) / len(sample.prior), 1) <= _FEW_VECTORS


def _chosen(C: float, eta: float) -> dict[str, float]:
    return {"posterior_C_": C, "eta_": eta}


@dataclass(frozen=True, eq=False)
class ProbitDescent(PosteriorRule):
    """Descend the bound itself, from each rung of a learnt prior or else from the SVM of `C`."""

    C: float
    class_weight: Any

    def train(self, problem: PosteriorProblem, warm_start: Solution | None) -> Posterior:
        """Descend from each start, and keep the end of least Gibbs bound."""
        shared, prior, scopes = problem.shared, problem.prior, problem.scopes
        bound, classes, solver = shared.sample.bound, shared.sample.classes, shared.on_bound_rows
        weight = bound.training_weight(self.class_weight, classes)
        hinge = shared.space.hinge(bound.y, len(classes), self.C * weight)
        share = np.zeros(len(bound))
        for scope in scopes:
            share[scope.rows] = unit_shares(len(scope.rows), scope.groups)[0]
        # The balanced risk already weighs the classes; class weights would do so twice.
        share *= weight if len(scopes) == 1 else bound.weight
        loss = ProbitLoss(bound.y, shared.row_norms, share / (share.sum() or 1.0))
        if prior.weights is None:
            svm = warm_start = solver.solve(hinge, warm_start)
            preview = problem.preview(0.0, svm)
            scale = preview.estimate(scopes, shifted=False).mu / (preview.geometry.norm or 1.0)
            first = replace(svm, beta=scale * svm.beta, scores=scale * svm.scores)
            etas = [0.0]
        else:
            first = Solution(np.zeros(hinge.y.shape), np.zeros(hinge.y.shape))
            preview = problem.preview(1.0, None)
            etas = list(problem.ladder.eta / prior.norm)

        n = sum(scope.n for scope in scopes)
        fixed_c = preview.catoni_c(scopes[0])

        def loss_weight(q: float, kl: float) -> float:
            """Weigh the loss against the KL as the certificate does at this point."""
            if fixed_c is not None:
                return n * fixed_c
            return n * catoni_tangent(q, (kl + log_xi(n) - log(scopes[0].delta)) / n)

        scores = problem.prior_scores.T
        with solver.progress("Probit bound") as count:
            ends = [
                (eta, minimise_probit(solver, loss, eta * scores, first, loss_weight, count))
                for eta in etas
            ]
        eta, step = min(ends, key=lambda end: problem.estimate(*end).bound)
        return Posterior(float(eta), solver.weights(step.beta), step, warm_start=warm_start)


class ClassMeans(PosteriorRule):
    """The Parzen window, which scores each class by the nearness of its mean."""

    is_svm = False

    def train(self, problem: PosteriorProblem, warm_start: Solution | None) -> Posterior:
        """Average the rows of each class."""
        sample, kernel = problem.shared.sample, problem.shared.space.kernel
        rows, k = sample.rows, len(sample.classes)
        members = (rows.y[:, None] == np.arange(k)) * rows.weight[:, None]
        totals = members.sum(axis=0)
        if not totals.all():
            raise ValueError("sample_weight leaves a class without weight, so it has no mean.")
        dual, offsets = members / totals, np.zeros(k)
        if kernel.bias:
            means = Weights.over(kernel, rows.X, rows.index, dual, offsets)
            offsets = -means.inner(means, rows.X, rows.index) / 2
        # What all classes share changes no prediction, and would only add to the norm.
        contrast = np.array([[-1.0], [1.0]]) if k == 2 else np.eye(k) - 1 / k
        weights = Weights.over(kernel, rows.X, rows.index, dual @ contrast, offsets @ contrast)
        return Posterior(0.0, weights)
