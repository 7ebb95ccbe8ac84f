"""Any classifier, certified on rows that it never saw."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import MetaEstimatorMixin, is_classifier
from sklearn.utils import Tags, get_tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import validate_data

from .._certifiers._held_out import HeldOutCertifier
from .._core._containers import indexable_rows
from .._core._contract import CertifiedClassifier
from .._core._records import Evidence, SearchTraits
from .._core._sample import Sample
from .._core._task import Task
from .._wrapping._trained import TrainedModel
from .._wrapping._training import cross_validated, train_clone


def _scores_rows(holdout: "HoldoutClassifier") -> bool:
    return hasattr(holdout.estimator, "decision_function")


class HoldoutClassifier(MetaEstimatorMixin, CertifiedClassifier):
    """Train any classifier on the prior rows, and certify it by its errors on the rest.

    The bound is the exact binomial tail, or with groups the Chernoff bound. Whatever happens
    inside `estimator` is free: preprocessing, feature selection, even a ``GridSearchCV``. In
    the selector, the grid is searched by cross-validation inside the prior rows.

    Parameters
    ----------
    estimator : classifier
        Any scikit-learn classifier or pipeline. It is cloned, and gets X untouched.
    prior_fraction : float, default=0.5
        The share of rows to train on.
    risk : {"error", "balanced"}, default="error"
        What to certify: the error rate, or the mean of the classes' error rates.
    delta : float, default=0.05
        The probability with which the certificate may be false.
    random_state : int, RandomState or None, default=None
        Seeds the split. Fix it beforehand: trying several seeds voids the certificate.

    Attributes
    ----------
    certificate_ : Certificate
        The guaranteed error rate.
    estimator_ : classifier
        The trained clone, or a constant classifier if the prior rows have only one class.
    classes_ : ndarray of shape (n_classes,)
        The labels. One that the prior rows lack is never predicted.
    prior_mask_ : ndarray of bool, shape (n_samples,)
        True for the rows that were trained on.
    n_features_in_ : int
        The number of features, if X has any.
    feature_names_in_ : ndarray of str
        Their names, if X had any.

    Examples
    --------
    >>> from sklearn.linear_model import LogisticRegression
    >>> from skpacbayes import HoldoutClassifier
    >>> from skpacbayes.datasets import make_waveform
    >>> X, y = make_waveform(2000, binary=True, random_state=0)
    >>> model = HoldoutClassifier(LogisticRegression(), random_state=0).fit(X, y)
    >>> model.certificate_.risk_bound < 0.17
    True
    """

    def __init__(
        self,
        estimator: Any,
        *,
        prior_fraction: float = 0.5,
        risk: str = "error",
        delta: float = 0.05,
        random_state: Any = None,
    ) -> None:
        self.estimator = estimator
        self.prior_fraction = prior_fraction
        self.risk = risk
        self.delta = delta
        self.random_state = random_state

    def predict(self, X: Any) -> NDArray:
        """Classify rows. This is the classifier that ``risk_bound`` is about.

        Parameters
        ----------
        X : array-like of shape (n_samples, ...)
            The rows, in the form that `estimator` takes.

        Returns
        -------
        ndarray of shape (n_samples,)
            Labels.
        """
        X = self._read_query(X)
        return self.estimator_.predict(self._restore().columns(X))

    @available_if(_scores_rows)
    def decision_function(self, X: Any) -> NDArray:
        """Score rows, if `estimator` can.

        Parameters
        ----------
        X : array-like of shape (n_samples, ...)
            The rows, in the form that `estimator` takes.

        Returns
        -------
        ndarray of shape (n_samples,) or (n_samples, n_classes)
            Its scores. A class that the prior rows lack scores far below the others.
        """
        X = self._read_query(X)
        X = self._restore().columns(X)
        known = np.isin(self.classes_, self.estimator_.classes_)
        if known.sum() == 1:
            scores = np.zeros((len(self.estimator_.predict(X)), 1))
        else:
            scores = self.estimator_.decision_function(X)
        if known.all():
            return scores
        full = np.full((len(scores), len(known)), -1e30)
        full[:, known] = np.column_stack([-scores, scores]) if scores.ndim == 1 else scores
        return full[:, 1] - full[:, 0] if len(known) == 2 else full

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags = get_tags(self.estimator).input_tags
        return tags

    def _check_parameters(self) -> None:
        super()._check_parameters()
        if not (hasattr(self.estimator, "__sklearn_tags__") and is_classifier(self.estimator)):
            raise ValueError(f"estimator must be a classifier; got {self.estimator!r}.")

    def _read(self, X: Any, *, reset: bool) -> Any:
        X = indexable_rows(X)
        if getattr(X, "ndim", 2) == 2:  # else they are texts, or for the estimator to refuse
            validate_data(self, X, reset=reset, skip_check_array=True)
        return X

    def _search_traits(self) -> SearchTraits:
        return SearchTraits(prior_share=self.prior_fraction, screens=True)

    def _screen(self, candidates: Sequence[Self], prior: Sample, task: Task) -> list[float]:
        answers = (cross_validated(candidate.estimator, prior) for candidate in candidates)
        return [task.knowing(predicted).estimate(task.first) for predicted in answers]

    def _train(self, sample: Sample, task: Task) -> TrainedModel:
        return train_clone(self.estimator, sample)

    def _restore(self) -> TrainedModel:
        return TrainedModel.stored_in(self)

    def _evidence(self, fitted: TrainedModel, sample: Sample) -> Evidence:
        return Evidence(HeldOutCertifier(fitted.answers(sample.bound)))
