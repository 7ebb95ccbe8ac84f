"""What a rule for the posterior is given, and what it must offer."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

from numpy.typing import NDArray

from ..._certifiers._gaussian import Choice, GaussianCertifier
from ..._certifiers._ladder import Ladder
from ..._core._sample import Sample
from ..._core._scope import Scope
from ..._core._task import Task
from .._geometry import BoundRows, Posterior
from .._priors import Prior
from .._solvers._problem import Problem, Solution
from .._space import Space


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

    uses_all_rows: ClassVar[bool] = False  # in one programme; else the bound rows
    is_svm: ClassVar[bool] = True  # whether the plain SVM is its counterpart without a bound

    @abstractmethod
    def train(self, problem: PosteriorProblem, warm_start: Solution | None) -> Posterior:
        """Train the posterior, from the `warm_start` that the last candidate left."""
