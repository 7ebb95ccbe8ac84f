"""Any classifier, certified on rows that it never saw."""

from collections.abc import Sequence
from copy import deepcopy
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn import get_config
from sklearn.base import MetaEstimatorMixin, clone, is_classifier
from sklearn.dummy import DummyClassifier
from sklearn.pipeline import Pipeline
from sklearn.utils import Tags, get_tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_array, validate_data

from .._core._base import CertifiedClassifier
from .._core._sample import Rows, Sample, indexable_rows, unseen_categories
from .._core._task import Bound, Bounds, Scope, Task, empirical_risk
from .._kernel_machines._priors import FOLDS
from ..bounds import binomial_tail_bound, chernoff_bound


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
        return self.estimator_.predict(self._columns(X, self.prior_mask_))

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
        X = self._columns(self._read_query(X), self.prior_mask_)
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

    def _check(self, *, grouped: bool) -> None:
        super()._check(grouped=grouped)
        if not (hasattr(self.estimator, "__sklearn_tags__") and is_classifier(self.estimator)):
            raise ValueError(f"estimator must be a classifier; got {self.estimator!r}.")

    def _read(self, X: Any, *, reset: bool) -> Any:
        X = indexable_rows(X)
        if getattr(X, "ndim", 2) == 2:  # else they are texts, or for the estimator to refuse
            validate_data(self, X, reset=reset, skip_check_array=True)
        return X

    def _columns(self, X: Any, trained_on: NDArray) -> Any:
        """Cut a precomputed kernel down to the training rows' columns."""
        if not get_tags(self).input_tags.pairwise:
            return X
        return check_array(X, accept_sparse="csr")[:, trained_on]

    def _assumptions(self) -> tuple[str, ...]:
        return ()

    def _fit_clone(self, rows: Rows, classes: NDArray) -> Any:
        if not len(rows):
            raise ValueError(
                "HoldoutClassifier has no prior rows to train on: it needs two groups or more, "
                "and a prior_mask must mark some rows."
            )
        X, y = self._columns(rows.X, rows.index), classes[rows.y]
        if len(np.unique(rows.y[rows.weight > 0])) < 2:
            return DummyClassifier(strategy="constant", constant=y[[rows.weight.argmax()]]).fit(
                X, y[np.full(len(y), rows.weight.argmax())]
            )
        model = clone(self.estimator)
        if (rows.weight == 1).all():
            return model.fit(X, y)
        prefix, last = "", model
        while isinstance(last, Pipeline) and not get_config()["enable_metadata_routing"]:
            prefix, last = f"{prefix}{last.steps[-1][0]}__", last.steps[-1][1]
        return model.fit(X, y, **{f"{prefix}sample_weight": rows.weight})

    def _screens(self) -> bool:
        return True

    def _screen(
        self, candidates: Sequence[Self], prior: Rows, classes: NDArray, seed: int
    ) -> list[float | Exception]:
        folds = prior.folds(FOLDS, seed)
        risks: list[float | Exception] = []
        for candidate in candidates:
            wrong = np.ones(len(prior), bool)
            for fold in np.unique(folds) if folds.any() else ():
                held = np.flatnonzero(folds == fold)
                train, test = prior.take(np.flatnonzero(folds != fold)), prior.take(held)
                model = candidate._fit_clone(train, classes)
                wrong[held] = candidate._ask(model, test, train.index) != classes[test.y]
            risks.append(empirical_risk(wrong, prior.y, prior.groups, self.risk))
        return risks

    def _train(self, sample: Sample) -> None:
        if get_tags(self).input_tags.pairwise:
            shape = check_array(sample.rows.X, accept_sparse="csr").shape
            if shape[0] != shape[1]:
                raise ValueError(f"A precomputed kernel must be a square matrix; got {shape}.")
        self._method_ = "binomial_tail" if sample.rows.groups is None else "chernoff"
        self.estimator_ = self._fit_clone(sample.prior, sample.classes)

    @property
    def _method(self) -> str:
        return self._method_

    def _answers(self, sample: Sample) -> NDArray:
        return self._ask(self.estimator_, sample.bound, self.prior_mask_)

    def _ask(self, model: Any, rows: Rows, trained_on: NDArray) -> NDArray:
        X = deepcopy(self._columns(rows.X, trained_on))  # the model may work in place
        with unseen_categories():
            return np.asarray(model.predict(X)).reshape(len(rows))

    def _bounds(self, sample: Sample, task: Task) -> Bounds:
        wrong = self._answers(sample) != sample.classes[sample.bound.y]

        def certify(scope: Scope) -> Bound:
            q, errors = scope.mean(wrong), wrong[scope.rows].sum()
            if task.groups is None:
                value = binomial_tail_bound(errors, scope.n, scope.delta)
            else:  # a group's mean error is not 0 or 1, so the binomial tail does not apply
                value = chernoff_bound(q, scope.n, scope.delta)
            return Bound(value, {"empirical_loss": q, "errors": errors})

        return task.certify(certify)

    def _model_state(self, sample: Sample) -> Sequence[Any]:
        # Another library's weights have no stable form, so its answers stand for them.
        return [self._answers(sample)]
