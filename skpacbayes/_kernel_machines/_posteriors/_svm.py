"""The SVM on all the rows."""

from dataclasses import dataclass
from typing import Any, ClassVar

from .._geometry import Posterior
from .._solvers._problem import Solution
from ._problems import PosteriorProblem, PosteriorRule


@dataclass(frozen=True, eq=False)
class AllRowsSVM(PosteriorRule):
    """Minimise ½‖w‖² + C Σ max(0, 1 − y w·φ(x)), whatever the prior."""

    C: float
    class_weight: Any
    uses_all_rows: ClassVar = True

    def train(self, problem: PosteriorProblem, warm_start: Solution | None) -> Posterior:
        """Solve the SVM."""
        sample, solver = problem.shared.sample, problem.shared.on_all_rows
        rows, classes = sample.rows, sample.classes
        cost = self.C * rows.training_weight(self.class_weight, classes)
        solution = solver.solve(problem.shared.space.hinge(rows.y, len(classes), cost), warm_start)
        return Posterior(0.0, solver.weights(solution.beta), solution, warm_start=solution)
