"""The `Method` of an estimator that writes ``train_prior``, and maybe the other two hooks."""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._certifiers._held_out import HeldOutCertifier
from .._core._method import Method
from .._core._records import Fitted, Proof
from .._core._sample import SET_ASIDE, Sample, SampleRows, codes_of, stream
from .._core._task import Task
from .._wrapping._answers import for_digest
from .._wrapping._inspection import refuse_mixing
from ..risks._base import Detail, Outcomes
from ._certifier import OwnCertifier
from ._records import Rows


@dataclass(frozen=True, eq=False)
class Trained(Fitted):
    """What the hooks returned."""

    prior: Any
    model: Any
    seed: int  # of the streams, since verification must draw what `evidence` drew

    def attributes(self) -> dict[str, Any]:
        """Store the objects as they are; their author answers for their pickles."""
        return {"prior_": self.prior, "model_": self.model, "_seed_": self.seed}

    def arrays(self, sample: Sample) -> Sequence[Any]:
        """Give the answers, since another author's weights have no stable form."""
        return [for_digest(self.answers(sample.bound))]

    def answers(self, rows: SampleRows) -> NDArray:
        """Predict a copy of some rows, since the model may work in place."""
        answers = np.asarray(self.model.predict(deepcopy(rows.X)))
        if answers.shape != rows.y.shape:
            raise ValueError(
                f"The model answers with shape {answers.shape}, but y has {rows.y.shape}."
            )
        return answers


@dataclass(frozen=True, eq=False)
class Hooks(Method):
    """Hand each hook a copy of the rows that it may see."""

    estimator: Any
    trains_on_bound_rows: bool  # else it is a hold-out

    def prior_share(self, *, with_steps: bool) -> float:
        """Give the estimator's own, which may be 0."""
        return self.estimator.prior_fraction or SET_ASIDE * with_steps

    @property
    def detail(self) -> Detail:
        """A model that has seen the bound rows is known only by a loss for each."""
        return Detail.COSTS if self.trains_on_bound_rows else Detail.PREDICTIONS

    def train(self, sample: Sample, task: Task) -> Trained:
        """Call ``train_prior``, and then ``train``."""
        seed, classes = sample.seed, sample.classes
        model = prior = self.estimator.train_prior(
            _handed(sample.prior, classes, seed, "train_prior")
        )
        if self.trains_on_bound_rows:  # on a copy, or training in place would move the prior along
            rows = _handed(sample.bound, classes, seed, "train")
            model = self.estimator.train(deepcopy(prior), rows)
        if not hasattr(model, "predict"):
            raise TypeError(f"The model needs a method predict; got {model!r}.")
        refuse_mixing(model, sample.bound.X)
        return Trained(prior, model, seed)

    def proof(self, fitted: Trained, sample: Sample) -> Proof:
        """Call ``evidence``, or for a hold-out take the model's answers."""
        bound, classes = sample.bound, sample.classes
        assumed, answers = () if classes is None else ("known_classes",), fitted.answers(bound)
        if not self.trains_on_bound_rows:
            return Proof(HeldOutCertifier(answers), assumed)
        rows = _handed(bound, classes, fitted.seed, "evidence")
        evidence = self.estimator.evidence(fitted.prior, fitted.model, rows)
        certifier = OwnCertifier(evidence, Outcomes(bound.y, classes, answers).wrong)
        return Proof(certifier, (*assumed, "valid_proof"))

    def restore(self, estimator: Any) -> Trained:
        """Read ``prior_`` and ``model_``."""
        return Trained(estimator.prior_, estimator.model_, estimator._seed_)


def _handed(rows: SampleRows, classes: NDArray | None, seed: int, method: str) -> Rows:
    """Copy rows out, so that nothing that is done to them can change the bound."""
    y = rows.y if classes is None else classes[rows.y]
    # Numbered afresh: among all the rows, the numbers would tell of the other groups.
    groups = None if rows.groups is None else codes_of(rows.groups)
    X, y, weight, classes = deepcopy((rows.X, y, rows.weight, classes))
    return Rows(
        X=X, y=y, weight=weight, groups=groups, classes=classes, random=stream(seed, method)
    )
