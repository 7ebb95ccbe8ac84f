"""The prior SVM and the η-prior SVM: η times the prior, plus a step trained on the bound rows."""

from dataclasses import dataclass, replace
from math import inf
from typing import Any, NamedTuple

import numpy as np

from .._geometry import Posterior
from .._solvers._problem import Hinge, Solution
from ._problems import PosteriorProblem, PosteriorRule

# Typical margins of η w_r to try, in units of the hinge's margin.
_STRETCHES = (8.0, 4.0, 2.0, 1.0)
# Penalties to try, for rows of unit norm.
_STEP_PENALTIES = (0.03, 0.1, 0.3, 1.0, 3.0, 10.0)
_NEAR = 1.02
# Steps help a prior that is too smooth or too narrow. Either keeps most of its rows as vectors.
_FEW_VECTORS = 0.6


class _Step(NamedTuple):
    bound: float
    C: float
    eta: float
    solution: Solution | None


@dataclass(frozen=True, eq=False, kw_only=True)
class SVMNearPrior(PosteriorRule):
    """Try steps, and keep the one of least Gibbs bound. None for `C` or `eta` tries several."""

    C: float | None
    eta: float | None  # the factor on the prior SVM; `Ladder.eta` holds the priors' own scales
    class_weight: Any
    free_eta: bool = False  # whether η is a variable of the programme, which starts at `eta`

    def train(self, problem: PosteriorProblem, warm_start: Solution | None) -> Posterior:
        """Lower η for as long as the bound stays near its best."""
        best = _Step(inf, 0.0, 1.0, None)
        may_keep_prior = self.C is None and self.eta != 0  # else the settings demand a step
        if may_keep_prior and self.eta is None and _is_settled(problem):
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


def _is_settled(problem: PosteriorProblem) -> bool:
    """Say whether the prior has few vectors, and few enough if a step would have more rows."""
    prior, sample = problem.prior, problem.shared.sample
    if prior.weights is None or prior.solution is None:
        return False
    share = float(np.mean(prior.solution.beta != 0))
    return share * max(len(sample.bound) / len(sample.prior), 1) <= _FEW_VECTORS


def _chosen(C: float, eta: float) -> dict[str, float]:
    return {"posterior_C_": C, "eta_": eta}
