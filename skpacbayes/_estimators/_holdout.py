"""Any classifier, certified on rows that it never saw."""

from typing import Any, ClassVar, Self

from numpy.typing import NDArray
from sklearn.utils.metaestimators import available_if

from .._core._parameters import SHARED_RULES
from .._driver._split import Data
from .._wrapping._hold_out import HoldOut
from .._wrapping._inspection import WrapperMixin, check_wrapped, wrapped_has
from .._wrapping._trained import TrainedModel
from ..base import CertifiedClassifier


class HoldoutClassifier(WrapperMixin, CertifiedClassifier):
    """Train any classifier on the prior rows, and certify it by its errors on the rest.

    The bound is the exact binomial tail, or Gaffke's bound for groups and for losses other
    than 0 or 1. Whatever happens inside `estimator` is free: preprocessing, feature selection,
    even a ``GridSearchCV``. In the selector, the grid is searched by cross-validation inside the
    prior rows. For a model that is already trained, use `certify`.

    Parameters
    ----------
    estimator : classifier
        Any scikit-learn classifier or pipeline. It is cloned, and gets X untouched.
    prior_fraction : float, default=0.5
        The share of rows to train on.
    risk : str, a risk or a dict of them, default="error"
        What to certify: "error", "balanced", "recall", "precision", "f1", "roc_auc", or see
        `skpacbayes.risks`. A search minimises the first. If that is a `Cost`, "balanced" or an F1,
        the model follows it, unless it has a ``class_weight``: it answers by least expected cost,
        or without probabilities trains on weighted classes (not for an F1).
    delta : float, default=0.05
        The probability with which the certificate may be false.
    random_state : int, RandomState or None, default=None
        Seeds the split. Fix it beforehand: trying several seeds voids the certificate.

    Attributes
    ----------
    certificate_ : Certificate
        The guaranteed error rate.
    estimator_ : classifier
        The trained clone, or with a warning a constant one if the prior rows have one class. Behind
        a scaler in scikit-learn's pipeline, it takes rows as that scaler would give them if it had
        been fitted on the prior rows. Fitting it again voids the certificate.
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

    _rules: ClassVar = SHARED_RULES

    def __init__(
        self,
        estimator: Any,
        *,
        prior_fraction: float = 0.5,
        risk: Any = "error",
        delta: float = 0.05,
        random_state: Any = None,
    ) -> None:
        self.estimator = estimator
        self.prior_fraction = prior_fraction
        self.risk = risk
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
        """Train the wrapped classifier on the prior rows, and certify it on the others.

        Parameters
        ----------
        X : array-like of shape (n_samples, ...)
            Independent rows, in the form that `estimator` takes.
        y : array-like of shape (n_samples,)
            Class labels.
        sample_weight : array-like of shape (n_samples,), optional
            Weights that steer training, each set from its own row alone.
        groups : array-like of shape (n_samples,), optional
            Ids of independent groups of dependent rows. The split and the bound go by group,
            and a wrapped search that splits by group gets those of the prior rows.
        subgroups : array-like of shape (n_samples,), optional
            A category for each row. Every risk is bounded within each too.
        prior_mask : array-like of bool, shape (n_samples,), optional
            The prior rows, in place of the random split; chosen without looking at the data.
        **fit_params : dict
            Passed to the ``fit`` of `estimator`. One with a value for each row is cut to the
            prior rows. Any other, such as ``eval_set``, must hold none of the rows of X.

        Returns
        -------
        self
            The fitted estimator.
        """
        return self._fit(Data(X, y, sample_weight, groups, subgroups, prior_mask, fit_params))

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
        return TrainedModel.stored_in(self).predict(X)

    @available_if(wrapped_has("decision_function"))
    def decision_function(self, X: Any) -> NDArray:
        """Score rows, if `estimator` can.

        Parameters
        ----------
        X : array-like of shape (n_samples, ...)
            The rows, in the form that `estimator` takes.

        Returns
        -------
        ndarray of shape (n_samples,) or (n_samples, n_classes)
            Its scores, or minus the expected costs where those decide. A class that the prior
            rows lack scores far below the others.
        """
        X = self._read_query(X)
        return TrainedModel.stored_in(self).decision_function(X, self.classes_)

    @available_if(wrapped_has("predict_proba"))
    def predict_proba(self, X: Any) -> NDArray:
        """Give the probabilities of `estimator`, if it has any. They are not certified.

        Parameters
        ----------
        X : array-like of shape (n_samples, ...)
            The rows, in the form that `estimator` takes.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            A column for each of ``classes_``; 0 for a class that the prior rows lack.
        """
        X = self._read_query(X)
        return TrainedModel.stored_in(self).predict_proba(X, self.classes_)

    def _method(self) -> HoldOut:
        check_wrapped(self.estimator)
        return HoldOut(self.estimator, self.prior_fraction)
