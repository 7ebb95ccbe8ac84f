"""Any scoring classifier, with the threshold that guarantees a target."""

from math import isfinite
from typing import Any, ClassVar, NoReturn, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_consistent_length, column_or_1d

from .._core._arguments import refuse_missing
from .._core._parameters import FRACTION, SHARED_RULES, Rule, number
from .._driver._split import Data
from .._driver._uncertified import fit_without_holding_out
from .._wrapping._inspection import WrapperMixin, check_wrapped, without_empty_rows
from .._wrapping._thresholding import Thresholded, Thresholding
from ..base import CertifiedClassifier
from ..risks import Error, Precision, Recall
from ..risks._names import named_risks

_FINITE = number("a finite number", isfinite)
_LABEL = Rule(
    "None, a text or a finite number",
    lambda v: v is None or isinstance(v, str) or _FINITE.accepts(v),
)


def _never_abstains(model: Any) -> bool:
    if (model._rule_["abstain"] if hasattr(model, "_rule_") else model.abstain) is not None:
        raise AttributeError(
            "No score's sign can say that the model abstains. For the wrapped model's scores, "
            "call estimator_.decision_function or estimator_.predict_proba."
        )
    return True


class ThresholdClassifier(WrapperMixin, CertifiedClassifier):
    """Give a classifier the best threshold that guarantees a target.

    `estimator` trains on the prior rows, and the threshold is chosen on the others. A class's
    score is its ``predict_proba``, or failing that its lead in ``decision_function``. A recall
    gets the highest threshold that passes, and the other targets the lowest.

    There is no ``predict_proba``, since a tool that reads it would cut at 0.5 and not at the
    threshold. The probabilities are those of ``estimator_``.

    Parameters
    ----------
    estimator : classifier
        Any classifier, pipeline or search that gives scores. One of skpacbayes, too, gets the
        prior rows only. For a precision or an error, it is also trained on five folds of those,
        to learn where the tests should start. A ``FrozenEstimator`` is not trained, so every row
        is a bound row; it must not have seen any of them.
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
        The score to reach; −∞ if every row may have the answer. It cannot be set.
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
    _sets_threshold = True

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
        return self._fit(Data(X, y, sample_weight, groups, subgroups, prior_mask, fit_params))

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
        X = self._read_query(X)
        fitted = Thresholded.stored_in(self)
        return fitted.answers(fitted.score(X))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Give the accuracy of `predict`. A row that is not answered counts as wrong."""
        X, y, sample_weight = without_empty_rows(self, X, y, sample_weight)
        # accuracy_score refuses answers that mix texts and numbers.
        predicted = self.predict(X).astype(object)
        y = column_or_1d(y)
        refuse_missing(y, "y")
        check_consistent_length(predicted, y, sample_weight)
        return float(np.average(predicted == y, weights=sample_weight))

    @available_if(_never_abstains)
    def decision_function(self, X: Any) -> NDArray:
        """Give scores whose sign, or greatest column, is the answer of `predict`.

        A model that may abstain has none.

        Parameters
        ----------
        X : array-like of shape (n_samples, ...)
            The rows, in the form that `estimator` takes.

        Returns
        -------
        ndarray of shape (n_samples,) or (n_samples, n_classes)
            For the target's class, its score less the threshold; for any other, its score less the
            best of those others. With two classes, only the former, signed for ``classes_[1]``.
        """
        X = self._read_query(X)
        return Thresholded.stored_in(self).decisions(X)

    @property
    def predict_proba(self) -> NoReturn:
        """Not available: use ``estimator_.predict_proba``."""
        raise AttributeError(
            "ThresholdClassifier has no predict_proba, since probabilities would not follow its "
            "threshold. Call estimator_.predict_proba for those, or decision_function for scores "
            "that do."
        )

    def __setattr__(self, name: str, value: Any) -> None:
        if name in ("threshold_", "estimator_") and "certificate_" in vars(self):
            raise AttributeError(
                f"{name} cannot be set: the certificate is about this model at this threshold. "
                "Fit again with another target, or wrap estimator_ in scikit-learn's "
                "FixedThresholdClassifier and call certify on new rows."
            )
        super().__setattr__(name, value)

    def _method(self) -> Thresholding:
        check_wrapped(self.estimator)
        if not any(hasattr(self.estimator, m) for m in ("predict_proba", "decision_function")):
            raise ValueError("estimator needs predict_proba or decision_function, to be cut.")
        risk, *others = named_risks(self.risk).values()
        if others or not isinstance(risk, Recall | Precision if self.abstain is None else Error):
            raise ValueError(
                'A threshold serves one risk: Recall(label), Precision(label), or "error" with '
                f"abstain=label; got risk={self.risk!r} and abstain={self.abstain!r}. For other "
                "risks, call certify on new rows."
            )
        return Thresholding(
            self.estimator,
            risk,
            self.target,
            self.abstain,
            self.prior_fraction,
            self.delta,
            fit_without_holding_out,
        )
