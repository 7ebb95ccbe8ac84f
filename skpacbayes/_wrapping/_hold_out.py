"""The hold-out: train a clone on the prior rows, and count its losses on the bound rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

from numpy.typing import NDArray

from .._certifiers._held_out import HeldOutCertifier
from .._core._method import Method
from .._core._records import Proof
from .._core._sample import Sample
from .._core._task import Task
from .._strategies import ChooseOne, Strategy
from ..risks._base import Detail
from ._empty_rows import filled_rows
from ._ranking import needs_scores
from ._trained import TrainedModel
from ._training import cross_validated, frozen_warning, train_clone


@dataclass(frozen=True, eq=False)
class HoldOut(Method):
    """Any classifier, which never sees a bound row."""

    estimator: Any
    share: float  # of the rows, to train on

    takes_fit_params = True

    def prior_share(self, *, with_steps: bool) -> float:
        """Give the same with steps or without."""
        return self.share

    def counted_rows(self, X: Any, y: Any) -> NDArray | None:
        """Skip the rows that the wrapped model would."""
        return filled_rows(self.estimator, X, y)

    @property
    def detail(self) -> Detail:
        """Every risk."""
        return Detail.SCORES

    @property
    def strategy(self) -> Strategy:
        """Cross-validation predicts a hold-out's bound well, so a search need pay nothing."""
        return ChooseOne()

    def estimate(self, path: Sequence[Self], prior: Sample, task: Task) -> list[float]:
        """Cross-validate each wrapped model."""
        answers = (cross_validated(method.estimator, prior, task.first) for method in path)
        return [task.knowing(*own).estimate(task.first) for own in answers]

    def train(self, sample: Sample, task: Task) -> TrainedModel:
        """Train a clone, unless the model is frozen; the user is told of that."""
        trained = train_clone(self.estimator, sample, task.first)
        trained = replace(trained, ranks=needs_scores(task.risks.values()))
        if "unseen_rows" in trained.assumptions:
            return replace(trained, notes=(*trained.notes, frozen_warning()))
        return trained

    def proof(self, fitted: TrainedModel, sample: Sample) -> Proof:
        """Put the model to the test of the bound rows."""
        scores = fitted.scores(sample.bound.X, sample.classes) if fitted.ranks else None
        certifier = HeldOutCertifier(fitted.answers(sample.bound), scores, chernoff=fitted.chernoff)
        return Proof(certifier, fitted.assumptions)

    def restore(self, estimator: Any) -> TrainedModel:
        """Read ``estimator_``."""
        return TrainedModel.stored_in(estimator)
