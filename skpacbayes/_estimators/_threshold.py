"""Any scoring classifier, with the threshold that guarantees a target."""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from decimal import Decimal
from math import inf, isfinite, nextafter
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import MetaEstimatorMixin
from sklearn.frozen import FrozenEstimator
from sklearn.utils import Tags, get_tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import (
    check_consistent_length,
    check_is_fitted,
    column_or_1d,
    validate_data,
)

from .._certifiers._scoring import scored
from .._certifiers._threshold import (
    RecallCertifier,
    Scored,
    SequenceCertifier,
    ThresholdCertifier,
    Unreachable,
)
from .._core._containers import indexable_rows, unseen_categories
from .._core._contract import CertifiedClassifier
from .._core._parameters import FRACTION, SHARED_RULES, Rule, number
from .._core._records import Fitted, Proof, SearchTraits
from .._core._sample import Sample
from .._core._task import Task
from .._wrapping._inspection import check_wrapped, refuse_mixing, wrapped_has
from .._wrapping._trained import TrainedModel
from .._wrapping._training import train_clone
from ..risks import Error, Precision, Recall
from ..risks._answered import AnsweredError
from ..risks._argument import named_risks
from ..risks._base import Detail, plain

_FINITE = number("a finite number", isfinite)
_LABEL = Rule(
    "None, a text or a finite number",
    lambda v: v is None or isinstance(v, str) or _FINITE.accepts(v),
)


@dataclass(frozen=True, eq=False)
class Thresholded(Fitted):
    """A trained model, and the rule that turns its scores into answers."""

    trained: TrainedModel
    classes: NDArray
    label: int | None  # the position of the class that is scored; None where it abstains
    abstain: Any
    seed: int  # orders the ties among the bound rows
    threshold: float = -inf

    def attributes(self) -> dict[str, Any]:
        """Name the model and the rule."""
        rule = {"label": self.label, "abstain": self.abstain, "seed": self.seed}
        return {**self.trained.attributes(), "threshold_": self.threshold, "_rule_": rule}

    def arrays(self, sample: Sample) -> Sequence[Any]:
        """Give the answers, since another library's weights have no stable form."""
        return [self.answers(self.score_bound_rows(sample)), self.threshold]

    def warnings(self) -> Sequence[Warning]:
        """Pass on what training noticed."""
        return self.trained.notes

    def score(self, X: Any) -> Scored:
        """Score rows, by their probabilities if the model has any."""
        probabilities = hasattr(self.trained.model, "predict_proba")
        method = self.trained.predict_proba if probabilities else self.trained.decision_function
        output = np.asarray(method(X, self.classes))
        return scored(output, len(self.classes), self.label, probabilities=probabilities)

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


class ThresholdClassifier(MetaEstimatorMixin, CertifiedClassifier):
    """Give a classifier the best threshold that guarantees a target.

    `estimator` trains on the prior rows, and the threshold is chosen on the others. A class's
    score is its ``predict_proba``, or failing that its lead in ``decision_function``. A recall
    gets the highest threshold that passes, and the other targets the lowest.

    Parameters
    ----------
    estimator : classifier
        Any classifier, pipeline or search that gives scores. One of skpacbayes, too, gets the
        prior rows only. A ``FrozenEstimator`` is not trained, so every row is a bound row; it
        must not have seen any of them.
    risk : Recall, Precision or "error"
        With ``Recall(label)`` or ``Precision(label)``, the answer is `label` where its score
        reaches the threshold, and elsewhere the best other class. With ``"error"``, it is the
        best class where that one's score reaches the threshold, and elsewhere `abstain`.
    target : float
        The least recall or precision, or the greatest error among the answered rows. If it cannot
        be guaranteed, ``fit`` raises a ``ValueError`` that says about how many rows it would take.
    abstain : str or number, optional
        For ``risk="error"``, the answer that means "unsure". It must not be a class.
    prior_fraction : float, default=0.5
        The share of rows to train on.
    delta : float, default=0.05
        The probability with which the certificate may be false.
    random_state : int, RandomState or None, default=None
        Seeds the split. Fix it beforehand: trying several seeds voids the certificate.

    Attributes
    ----------
    certificate_ : Certificate
        Its claim's bound is `target`. For a recall, ``1 - class_bounds[other_label]`` is the
        guaranteed specificity. That is a second guarantee: with two classes, it and the target
        hold together with probability ``1 - 1.5 * delta``.
    threshold_ : float
        The score to reach; −∞ if every row may have the answer.
    estimator_ : classifier
        The trained clone.
    classes_ : ndarray of shape (n_classes,)
        The labels, without `abstain`.
    prior_mask_ : ndarray of bool, shape (n_samples,)
        True for the rows that were trained on.
    n_features_in_ : int
        The number of features, if X has any.
    feature_names_in_ : ndarray of str
        Their names, if X had any.

    Examples
    --------
    >>> from sklearn.linear_model import LogisticRegression
    >>> from skpacbayes import ThresholdClassifier
    >>> from skpacbayes.datasets import make_waveform
    >>> from skpacbayes.risks import Recall
    >>> X, y = make_waveform(2000, binary=True, random_state=0)
    >>> model = ThresholdClassifier(LogisticRegression(), Recall(1), 0.9, random_state=0).fit(X, y)
    >>> model.certificate_.claims["recall"].bound
    0.9
    >>> 1 - model.certificate_.class_bounds[0] > 0.7  # the specificity
    True
    """

    _rules: ClassVar = {**SHARED_RULES, "target": FRACTION, "abstain": _LABEL}

    def __init__(
        self,
        estimator: Any,
        risk: Any,
        target: float,
        *,
        abstain: Any = None,
        prior_fraction: float = 0.5,
        delta: float = 0.05,
        random_state: Any = None,
    ) -> None:
        self.estimator = estimator
        self.risk = risk
        self.target = target
        self.abstain = abstain
        self.prior_fraction = prior_fraction
        self.delta = delta
        self.random_state = random_state

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        groups: Any = None,
        subgroups: Any = None,
        prior_mask: Any = None,
        **fit_params: Any,
    ) -> Self:
        """Train the wrapped classifier on the prior rows, and choose its threshold on the others.

        Parameters
        ----------
        X, y, sample_weight, prior_mask, **fit_params
            As in `HoldoutClassifier.fit`.
        groups : array-like of shape (n_samples,), optional
            For a recall: ids of independent groups of dependent rows. The target is then on the
            mean over the groups that have rows of that class.
        subgroups : array-like of shape (n_samples,), optional
            For a recall: a category for each row. One threshold meets the target within each.

        Returns
        -------
        self
            The fitted estimator.
        """
        return self._fit(X, y, sample_weight, groups, subgroups, prior_mask, fit_params)

    def predict(self, X: Any) -> NDArray:
        """Classify rows by the threshold. This is the classifier that meets the target.

        Parameters
        ----------
        X : array-like of shape (n_samples, ...)
            The rows, in the form that `estimator` takes.

        Returns
        -------
        ndarray of shape (n_samples,)
            Labels, or `abstain`. If those differ in kind, the dtype is object.
        """
        X, fitted = self._read_query(X), self._restore()
        return fitted.answers(fitted.score(X))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Give the accuracy of `predict`. A row that is not answered counts as wrong."""
        # accuracy_score refuses answers that mix texts and numbers.
        predicted, y = self.predict(X).astype(object), column_or_1d(y)
        check_consistent_length(predicted, y, sample_weight)
        return float(np.average(predicted == y, weights=sample_weight))

    @available_if(wrapped_has("decision_function"))
    def decision_function(self, X: Any) -> NDArray:
        """Give the scores of `estimator`, if it has any. The threshold does not shift them."""
        X = self._read_query(X)
        return self._restore().trained.decision_function(X, self.classes_)

    @available_if(wrapped_has("predict_proba"))
    def predict_proba(self, X: Any) -> NDArray:
        """Give the probabilities of `estimator`, if it has any. They are not certified."""
        X = self._read_query(X)
        return self._restore().trained.predict_proba(X, self.classes_)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags = get_tags(self.estimator).input_tags
        return tags

    def _read(self, X: Any, *, reset: bool) -> Any:
        X = indexable_rows(X)
        if getattr(X, "ndim", 2) == 2:  # else they are texts, or for the estimator to refuse
            validate_data(self, X, reset=reset, skip_check_array=True)
        return X

    def _search_traits(self) -> SearchTraits:
        return SearchTraits(
            prior_share=0.0 if isinstance(self.estimator, FrozenEstimator) else self.prior_fraction,
            share_with_steps=self.prior_fraction,
            detail=Detail.PREDICTIONS,
            takes_fit_params=True,
        )

    def _only_risk(self) -> Any:
        return next(iter(named_risks(self.risk).values()))

    def _check_parameters(self) -> None:
        check_wrapped(self.estimator)
        super()._check_parameters()
        if not any(hasattr(self.estimator, m) for m in ("predict_proba", "decision_function")):
            raise ValueError("estimator needs predict_proba or decision_function, to be cut.")
        kinds = Recall | Precision if self.abstain is None else Error
        if len(named_risks(self.risk)) > 1 or not isinstance(self._only_risk(), kinds):
            raise ValueError(
                'A threshold serves one risk: Recall(label), Precision(label), or "error" with '
                f"abstain=label; got risk={self.risk!r} and abstain={self.abstain!r}. For other "
                "risks, call certify on new rows."
            )

    def _check_sample(self, sample: Sample) -> None:
        super()._check_sample(sample)
        rows, classes = sample.rows, sample.classes.tolist()
        plainly = rows.groups is None and rows.subgroups is None
        if not (plainly or isinstance(self._only_risk(), Recall)):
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

    def _train(self, sample: Sample, task: Task) -> Thresholded:
        if task.search.n_priors > 1:
            raise ValueError(
                "Every ThresholdClassifier has its target as its bound, so the selector cannot "
                "rank them. Search inside it: ThresholdClassifier(GridSearchCV(...), ...)."
            )
        abstain = None if self.abstain is None else plain(self.abstain)
        label = task.outcomes.position(self._only_risk().label) if abstain is None else None
        trained = train_clone(self.estimator, sample)
        fitted = Thresholded(trained, sample.classes, label, abstain, sample.seed)
        certifier = self._certifier(fitted, sample)
        refuse_mixing(lambda X: fitted.score(X).score, sample.bound.X)
        return replace(fitted, threshold=self._choose(certifier, sample, task))

    def _choose(self, certifier: ThresholdCertifier, sample: Sample, task: Task) -> float:
        """Meet the target in every scope. Only a recall has several, and the least serves all."""
        thresholds, failures = [], {}
        for (_, k), (scope,) in task.judging(certifier).claims():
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

    def _refit(self, sample: Sample, task: Task, certified: Fitted) -> Fitted:
        raise ValueError("A refit would change the scores under the threshold; use refit=False.")

    def _restore(self) -> Thresholded:
        trained = TrainedModel.stored_in(self)
        return Thresholded(trained, self.classes_, threshold=self.threshold_, **self._rule_)

    def _evidence(self, fitted: Thresholded, sample: Sample) -> Proof:
        trained = fitted.trained
        certifier = self._certifier(fitted, sample)
        return Proof(certifier, trained.assumptions, breaches=trained.breaches)

    def _certifier(self, fitted: Thresholded, sample: Sample) -> ThresholdCertifier:
        rows, abstains = fitted.score_bound_rows(sample), fitted.abstain is not None
        kind = RecallCertifier if isinstance(self._only_risk(), Recall) else SequenceCertifier
        return kind(
            scored=rows,
            y=sample.bound.y,
            limit=float(self.target) if abstains else _complement(float(self.target)),
            delta=self.delta,
            seed=fitted.seed,
            threshold=fitted.threshold,
            predicted=fitted.answers(rows),
            narrowed=AnsweredError(fitted.abstain) if abstains else None,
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
