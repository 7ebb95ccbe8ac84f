"""Descend the probit bound itself."""

from dataclasses import dataclass, replace
from math import log
from typing import Any

import numpy as np

from ..._certifiers._gaussian import catoni_tangent
from ..._core._scope import unit_shares
from ...bounds import log_xi
from .._geometry import Posterior
from .._solvers._probit import ProbitLoss, minimise_probit
from .._solvers._problem import Solution
from ._problems import PosteriorProblem, PosteriorRule


@dataclass(frozen=True, eq=False)
class ProbitDescent(PosteriorRule):
    """Start from each rung of a learnt prior, or else from the SVM of penalty `C`."""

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
