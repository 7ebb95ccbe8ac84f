"""A wrapped model that has been trained."""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass
from functools import partial
from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import get_tags
from sklearn.utils.validation import check_array

from .._core._containers import unseen_categories
from .._core._method import Fitted
from .._core._sample import Sample, SampleRows
from .._core._scores import NEVER
from ._answers import scores_of


@dataclass(frozen=True, eq=False)
class TrainedModel(Fitted):
    """Another library's model, and what it takes to speak to it."""

    model: Any
    kernel_columns: NDArray | None = None  # of a precomputed kernel: those of its training rows
    labels: NDArray | None = None  # what its answers 0, 1, … stand for, if it needed those
    assumptions: tuple[str, ...] = ()
    notes: tuple[Warning, ...] = ()
    # By true class and answer, of the classes that it knows. With them, not its predict decides.
    costs: NDArray | None = None
    ranks: bool = False  # whether its certificate is about its scores too

    def attributes(self) -> dict[str, Any]:
        """Name the model."""
        record = {"labels": self.labels, "assumptions": self.assumptions}
        return {
            "estimator_": self.model,
            "_wrapped_": {**record, "costs": self.costs, "ranks": self.ranks},
        }

    @classmethod
    def stored_in(cls, wrapper: Any) -> "TrainedModel":
        """Read a wrapper's attributes."""
        record, pairwise = wrapper._wrapped_, get_tags(wrapper).input_tags.pairwise
        return cls(
            wrapper.estimator_,
            wrapper.prior_mask_ if pairwise else None,
            record["labels"],
            tuple(record["assumptions"]),
            costs=record.get("costs"),
            ranks=record.get("ranks", False),
        )

    def arrays(self, sample: Sample) -> Sequence[Any]:
        """Give the answers, since another library's weights have no stable form."""
        return [self.answers(sample.bound)]

    def warnings(self) -> Sequence[Warning]:
        """Pass on what training noticed."""
        return self.notes

    def columns(self, X: Any) -> Any:
        """Cut a precomputed kernel down to the training rows' columns."""
        if self.kernel_columns is None:
            return X
        return check_array(X, accept_sparse="csr")[:, self.kernel_columns]

    def predict(self, X: Any) -> NDArray:
        """Answer rows."""
        if self.costs is not None:
            return self.known_classes[self._savings(self.columns(X)).argmax(axis=1)]
        answers = self.model.predict(self.columns(X))
        if np.shape(answers)[1:] == (1,):  # CatBoost answers in a column
            answers = np.asarray(answers)[:, 0]
        return answers if self.labels is None else self.labels[np.asarray(answers, np.intp)]

    def answers(self, rows: SampleRows) -> NDArray:
        """Predict rows of the sample."""
        with unseen_categories():
            return self.answers_to(rows.X).reshape(len(rows))

    def answers_to(self, X: Any) -> NDArray:
        """Predict a copy of some rows, since the model may work in place."""
        return np.asarray(self.predict(deepcopy(X)))

    def numbers(self, rows: SampleRows) -> NDArray:
        """Predict rows of the sample by a regressor, and check that it gives numbers."""
        answers = self.answers(rows)
        if answers.dtype.kind not in "biuf" or not np.isfinite(answers).all():
            raise ValueError(
                "The wrapped model must predict a finite number for every row, but some of its "
                "predictions are NaN, infinite or no numbers."
            )
        return answers

    def scores(self, X: Any, classes: NDArray) -> NDArray:
        """Give the scores that an AUC reads, with a column for each of the `classes`."""
        with unseen_categories():
            if self.costs is None:
                return scores_of(self.model, self.columns(X), classes, self.labels)
            # With costs, rows are ranked by what an answer saves, and not by the model's score.
            shown = SimpleNamespace(
                classes_=classes,
                decision_function=partial(self.decision_function, classes=classes),
                predict_proba=partial(self.predict_proba, classes=classes),
            )
            return scores_of(shown, X, classes)

    def decision_function(self, X: Any, classes: NDArray) -> NDArray:
        """Score rows for all the `classes`."""
        X, known = self.columns(X), self._knows(classes)
        if self.costs is not None:
            scores = self._savings(X)
            scores = scores[:, 1] - scores[:, 0] if known.sum() == 2 else scores
        elif not hasattr(self.model, "decision_function"):  # the constant that stands in for it
            scores = np.zeros((len(self.model.predict(X)), 1))
        else:
            scores = self.model.decision_function(X)
        if known.all():
            return scores
        full = np.full((len(scores), len(known)), NEVER)
        full[:, known] = np.column_stack([-scores, scores]) if scores.ndim == 1 else scores
        return full[:, 1] - full[:, 0] if len(known) == 2 else full

    def predict_proba(self, X: Any, classes: NDArray) -> NDArray:
        """Give the probability of each of the `classes`."""
        own, known = np.asarray(self.model.predict_proba(self.columns(X))), self._knows(classes)
        full = np.zeros((len(own), len(known)), own.dtype)
        full[:, known] = own[:, np.isin(self.known_classes, classes)]
        return full

    @property
    def known_classes(self) -> NDArray:
        """The labels that it was trained on."""
        return np.asarray(self.model.classes_) if self.labels is None else self.labels

    def _savings(self, X: Any) -> NDArray:
        """Give minus the expected cost of each answer."""
        return -(np.asarray(self.model.predict_proba(X), float) @ self.costs)

    def _knows(self, classes: NDArray) -> NDArray:
        return np.isin(classes, self.known_classes)
