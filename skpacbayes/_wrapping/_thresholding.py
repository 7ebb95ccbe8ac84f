"""Train a clone on the prior rows, and choose on the bound rows a threshold that meets a target."""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from decimal import Decimal
from math import inf, nextafter
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.frozen import FrozenEstimator
from sklearn.utils import get_tags
from sklearn.utils.validation import check_is_fitted

from .._certifiers._threshold import (
    RecallCertifier,
    Scored,
    SequenceCertifier,
    ThresholdCertifier,
    Unreachable,
    decisions,
    scored,
)
from .._certifiers._threshold_tests import likeliest_start
from .._core._containers import unseen_categories
from .._core._method import Calibrated, Fitted, Method, Path, PathPolicy, Proof, Searchable
from .._core._sample import Sample, stream
from .._core._task import Task
from ..risks import Recall
from ..risks._error import AnsweredError
from ..risks._targets import plain
from ._answers import refuse_pairwise_scores
from ._hold_out import Fit, fold_models, train_clone
from ._inspection import filled_rows, refuse_mixing
from ._trained import TrainedModel


@dataclass(frozen=True, eq=False)
class Thresholded(Fitted):
    """A trained model, and the rule that turns its scores into answers."""

    trained: TrainedModel
    classes: NDArray
    label: int | None  # the position of the class that is scored; None where it abstains
    abstain: Any
    seed: int  # orders the ties among the bound rows
    threshold: float = -inf
    start: int | None = None  # of the tests; None for those that follow from the number of rows

    def attributes(self) -> dict[str, Any]:
        """Name the model and the rule."""
        rule = {
            "label": self.label,
            "abstain": self.abstain,
            "seed": self.seed,
            "start": self.start,
        }
        return {**self.trained.attributes(), "threshold_": self.threshold, "_rule_": rule}

    @classmethod
    def stored_in(cls, wrapper: Any) -> "Thresholded":
        """Read a wrapper's attributes."""
        trained = TrainedModel.stored_in(wrapper)
        return cls(trained, wrapper.classes_, threshold=wrapper.threshold_, **wrapper._rule_)

    def arrays(self, sample: Sample) -> Sequence[Any]:
        """Give the answers, since another library's weights have no stable form."""
        return [self.answers(self.score_bound_rows(sample)), self.threshold]

    def warnings(self) -> Sequence[Warning]:
        """Pass on what training noticed."""
        return self.trained.notes

    def score(self, X: Any) -> Scored:
        """Score rows, by their probabilities if the model has any."""
        return self._output_and_scores(X)[1]

    def decisions(self, X: Any) -> NDArray:
        """Give scores that agree with the answers, where the model does not abstain."""
        assert self.label is not None
        return decisions(*self._output_and_scores(X), self.label, self.threshold)

    def _output_and_scores(self, X: Any) -> tuple[NDArray, Scored]:
        probabilities = hasattr(self.trained.model, "predict_proba")
        method = self.trained.predict_proba if probabilities else self.trained.decision_function
        output = np.asarray(method(X, self.classes))
        return output, scored(output, len(self.classes), self.label, probabilities=probabilities)

    def score_bound_rows(self, sample: Sample) -> Scored:
        """Score a copy of them, since the model may work in place."""
        with unseen_categories():
            return self.score(deepcopy(sample.bound.X))

    def answers(self, rows: Scored) -> NDArray:
        """Give labels, in a dtype that changes none of them."""
        labels = self.classes
        if self.abstain is not None:
            alike = labels.dtype.kind in ("U" if isinstance(self.abstain, str) else "iuf")
            labels = np.append(labels, np.array(self.abstain, None if alike else object))
        return labels[rows.answers(self.threshold)]


@dataclass(frozen=True, eq=False)
class Thresholding(Method, Calibrated, Searchable):
    """It has the parameters of `ThresholdClassifier`, with its one risk as an object."""

    estimator: Any
    risk: Any
    target: float
    abstain: Any
    prior_fraction: float
    delta: float
    fit: Fit  # trains the wrapped model

    takes_fit_params = True

    def prior_share(self, *, with_steps: bool) -> float:
        """A frozen model needs no rows to train on."""
        frozen = isinstance(self.estimator, FrozenEstimator)
        return 0.0 if frozen and not with_steps else self.prior_fraction

    def counted_rows(self, X: Any, y: Any) -> NDArray | None:
        """Skip the rows that the wrapped model would."""
        return filled_rows(self.estimator, X, y)

    def check(self, sample: Sample) -> None:
        """Refuse groups and subgroups where they are not proved, and labels that clash."""
        rows, classes = sample.rows, sample.classes.tolist()
        plainly = rows.groups is None and rows.subgroups is None
        if not (plainly or isinstance(self.risk, Recall)):
            raise ValueError(
                "With groups or subgroups, only a Recall's threshold is proved. Fit on one row of "
                "each group, without subgroups; certify takes both, on new rows."
            )
        if rows.subgroups is not None and len(
            absent := np.setdiff1d(rows.subgroups, sample.bound.subgroups)  # type: ignore[arg-type]
        ):
            raise ValueError(
                f"Cannot guarantee a target in the subgroup {sample.subgroup_names[absent[0]]!r}: "
                "it has no bound rows. Collect more of it, or merge it with another."
            )
        if self.abstain in classes:
            raise ValueError(f"abstain must not be one of the classes; got {self.abstain!r}.")
        if isinstance(self.estimator, FrozenEstimator):
            _check_frozen(self.estimator, classes)

    def train_path(
        self, path: Sequence[Self], sample: Sample, tasks: Sequence[Task], policy: PathPolicy
    ) -> Path:
        """Train one candidate, and refuse to be one of several."""
        if not policy.alone:
            raise ValueError(
                "Every ThresholdClassifier has its target as its bound, so the selector cannot "
                "rank them. Search inside it: ThresholdClassifier(GridSearchCV(...), ...)."
            )
        return super().train_path(path, sample, tasks, policy)

    def train(self, sample: Sample, task: Task) -> Thresholded:
        """Train a clone on the prior rows, and choose its threshold on the bound rows."""
        abstain = None if self.abstain is None else plain(self.abstain)
        label = task.outcomes.position(self.risk.label) if abstain is None else None
        trained = train_clone(self.estimator, sample, fit=self.fit)
        if not hasattr(trained.model, "predict_proba"):
            refuse_pairwise_scores(getattr(trained.model, "decision_function", None))
        fitted = Thresholded(trained, sample.classes, label, abstain, sample.seed)
        with unseen_categories():
            refuse_mixing(lambda X: fitted.score(X).score, sample.bound.X)
        # A sampler's rows have other shares of the classes, and would mislead.
        if not isinstance(self.risk, Recall) and sample.emphasis is None:
            start = self._learn_start(fitted, sample.prior_only(), len(sample.bound))
            fitted = replace(fitted, start=start)
        return self.calibrate(fitted, sample, task)

    def calibrate(self, fitted: Thresholded, sample: Sample, task: Task) -> Thresholded:
        """Choose the threshold."""
        return replace(
            fitted, threshold=self._choose(self._certifier(fitted, sample), sample, task)
        )

    def _learn_start(self, fitted: Thresholded, prior: Sample, n: int) -> int | None:
        """Choose where the tests of n bound rows begin, by the prior rows' out-of-fold scores."""
        known = np.unique(prior.rows.y)  # which other classes there are may rest on one bound row
        if len(known) < 2 or fitted.label not in (None, *known):
            return None
        label = None if fitted.label is None else int(np.searchsorted(known, fitted.label))
        fitted, folds, y = replace(fitted, classes=prior.classes[known], label=label), [], []
        try:
            for held, model in fold_models(self.estimator, prior, fit=self.fit):
                rows = prior.rows.take(held)
                with unseen_categories():
                    folds.append(replace(fitted, trained=model).score(rows.X))
                y.append(rows.y)
        except ValueError:  # the model needs more rows or categories than some folds hold
            return None
        if not folds:
            return None
        pooled = Scored(*map(np.concatenate, zip(*folds, strict=True)))
        order = pooled.falling(stream(prior.seed, "prior ties"))
        wrong = (known[pooled.above] != np.concatenate(y))[order]
        return likeliest_start(wrong, n, self._limit, self.delta)

    @property
    def _limit(self) -> float:
        """The greatest share of errors that the target allows."""
        return _complement(float(self.target)) if self.abstain is None else float(self.target)

    def _choose(self, certifier: ThresholdCertifier, sample: Sample, task: Task) -> float:
        """Meet the target in every scope. Only a recall has several, and the least serves all."""
        thresholds, failures = [], {}
        for (_, k), (scope,) in task.with_certifier(certifier).claims():
            try:
                thresholds.append(certifier.choose(scope))
            except Unreachable as failure:
                failures[k] = failure
        if failures:
            k = max(failures, key=lambda k: failures[k].growth)
            where = "" if k is None else f" in the subgroup {sample.subgroup_names[k]!r}"
            goal = f"a target of {self.target}{where} at delta={self.delta}"
            raise ValueError(failures[k].advice(goal, sample.n_given))
        return min(thresholds)

    def refit(self, sample: Sample, task: Task, certified: Fitted) -> Fitted:
        """Refuse, since the threshold belongs to the certified model's scores."""
        raise ValueError("A refit would change the scores under the threshold; use refit=False.")

    def restore(self, estimator: Any) -> Thresholded:
        """Read ``estimator_`` and ``threshold_``."""
        return Thresholded.stored_in(estimator)

    def proof(self, fitted: Thresholded, sample: Sample) -> Proof:
        """Score the bound rows, so that the threshold can be tested again."""
        return Proof(self._certifier(fitted, sample), fitted.trained.assumptions)

    def _certifier(self, fitted: Thresholded, sample: Sample) -> ThresholdCertifier:
        rows, abstains = fitted.score_bound_rows(sample), fitted.abstain is not None
        kind = RecallCertifier if isinstance(self.risk, Recall) else SequenceCertifier
        return kind(
            scored=rows,
            y=sample.bound.y,
            limit=self._limit,
            delta=self.delta,
            seed=fitted.seed,
            threshold=fitted.threshold,
            predicted=fitted.answers(rows),
            narrowed=AnsweredError(fitted.abstain) if abstains else None,
            start=fitted.start,
        )


def _check_frozen(model: FrozenEstimator, classes: list[Any]) -> None:
    check_is_fitted(model)
    known = np.asarray(model.classes_).tolist()
    if not set(known) <= set(classes):
        raise ValueError(f"The frozen model has the classes {known}, but y only {classes}.")
    if get_tags(model).input_tags.pairwise:
        raise ValueError(
            "A frozen model cannot take a precomputed kernel here. Freeze a Pipeline whose first "
            "step computes the kernel against the training rows."
        )


def _complement(floor: float) -> float:
    """Give 1 − `floor`, such that neither it nor the floor read back from it prints worse."""
    limit = min(1 - floor, float(1 - Decimal(repr(floor))))
    return limit if 1 - limit >= floor else nextafter(limit, 0)
