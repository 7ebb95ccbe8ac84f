"""Any regressor, with intervals and errors that are certified on rows that it never saw."""

import warnings
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import RegressorMixin
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_array, column_or_1d

from .._certificate import CertificateWarning
from .._core._arguments import Targets
from .._core._parameters import FRACTION, SHARED_RULES, one_of
from .._driver._split import Data
from .._wrapping._inspection import WrapperMixin, check_wrapped
from .._wrapping._intervals import Regressing, TrainedRegressor
from .._wrapping._trained import TrainedModel
from ..base import CertifiedEstimator
from ..risks._base import Detail, Risk
from ..risks._names import named_risks
from ..risks._regression import Coverage


class HoldoutRegressor(WrapperMixin, RegressorMixin, CertifiedEstimator):
    """Train any regressor on the prior rows, and guarantee intervals around its predictions.

    With probability at least ``1 - delta``, the intervals of this very fit hold the true value for
    a share `coverage` of new rows. They are wide where the model tends to err. To learn where that
    is, `estimator` is fitted six times in all, on the prior rows alone. In the selector, it is
    ranked by the first risk, or else by the intervals' mean width.

    Parameters
    ----------
    estimator : regressor
        Any scikit-learn regressor or pipeline, with one target. It is cloned, and gets X untouched.
    coverage : float or None, default=0.9
        The share of new rows that the intervals must cover. With too few rows for it, they are
        infinite, and a warning says how many it takes. None gives no intervals, and fits once.
    risk : a risk or a dict of them, optional
        What to certify of `predict` too: `MAE`, `RMSE`, `Within` or a `Loss`, from
        `skpacbayes.risks`. These claims come before ``"coverage"``, and share δ with it.
    prior_fraction : float, default=2/3
        The share of rows to train on.
    delta : float, default=0.05
        The probability with which the certificate may be false.
    random_state : int, RandomState or None, default=None
        Seeds the split. Fix it beforehand: trying several seeds voids the certificate.

    Attributes
    ----------
    certificate_ : Certificate
        The guarantee. The claim ``"coverage"`` has the ``"median_width"`` in its ``details``.
    estimator_ : regressor
        The trained clone.
    prior_mask_ : ndarray of bool, shape (n_samples,)
        True for the rows that were trained on.
    n_features_in_ : int
        The number of features, if X has any.
    feature_names_in_ : ndarray of str
        Their names, if X had any.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from sklearn.linear_model import LinearRegression
    >>> from skpacbayes import HoldoutRegressor
    >>> X, y = load_diabetes(return_X_y=True)
    >>> model = HoldoutRegressor(LinearRegression(), random_state=0).fit(X, y)
    >>> model.certificate_.claims["coverage"].bound
    0.9
    >>> model.predict_interval(X[:3]).shape
    (3, 2)
    """

    _rules: ClassVar = {**SHARED_RULES, "coverage": FRACTION | one_of(None)}

    def __init__(
        self,
        estimator: Any,
        *,
        coverage: float | None = 0.9,
        risk: Any = None,
        prior_fraction: float = 2 / 3,
        delta: float = 0.05,
        random_state: Any = None,
    ) -> None:
        self.estimator = estimator
        self.coverage = coverage
        self.risk = risk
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
        """Train the wrapped regressor on the prior rows, and certify it on the others.

        Parameters
        ----------
        X : array-like of shape (n_samples, ...)
            Independent rows, in the form that `estimator` takes.
        y : array-like of shape (n_samples,)
            One finite number for each row.
        sample_weight : array-like of shape (n_samples,), optional
            Weights that steer training, each set from its own row alone.
        groups : array-like of shape (n_samples,), optional
            Ids of independent groups of dependent rows. The split and the bounds go by group. It
            needs ``coverage=None``.
        subgroups : array-like of shape (n_samples,), optional
            A category for each row. The coverage, and every risk's bound, holds within each too.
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
        """Predict rows. This is what the claims of `risk` are about.

        Parameters
        ----------
        X : array-like of shape (n_samples, ...)
            The rows, in the form that `estimator` takes.

        Returns
        -------
        ndarray of shape (n_samples,)
            The predictions.
        """
        X = self._read_query(X)
        return TrainedModel.stored_in(self).predict(X)

    @available_if(lambda self: self.coverage is not None)
    def predict_interval(self, X: Any) -> NDArray:
        """Give an interval around each prediction. This is what the claim ``"coverage"`` is about.

        Parameters
        ----------
        X : array-like of shape (n_samples, ...)
            The rows, in the form that `estimator` takes.

        Returns
        -------
        ndarray of shape (n_samples, 2)
            The lower and the upper ends, which belong to the interval.
        """
        X = self._read_query(X)
        fitted = TrainedRegressor.stored_in(self)
        if fitted.scale is None:
            raise ValueError(
                "This model has no intervals: it was fitted with coverage=None, or refitted on all "
                "the rows by a selector, whose certified_estimator_ has them."
            )
        if fitted.shortage is not None:
            warnings.warn(fitted.shortage, CertificateWarning, stacklevel=2)
        return fitted.intervals(X, fitted.trained.answers_to(X))

    def _risks(self) -> dict[str, Risk]:
        """Name the claims: those of `risk`, and then the coverage."""
        risks = {} if self.risk is None else named_risks(self.risk)
        if "coverage" in risks or Coverage() in risks.values():
            raise ValueError('The claim "coverage" is set by coverage=, so leave it out of risk.')
        for risk in risks.values():
            if risk._needs.classes or risk._needs.detail != Detail.PREDICTIONS:
                raise ValueError(
                    f"{risk!r} is about class labels. A regressor takes MAE(cap), RMSE(cap), "
                    "Within(tolerance) or a Loss, from skpacbayes.risks."
                )
        if self.coverage is not None:
            risks["coverage"] = Coverage()
        if not risks:
            raise ValueError(
                "With coverage=None there is nothing to certify. Pass risk=MAE(cap), RMSE(cap) or "
                "Within(tolerance), from skpacbayes.risks."
            )
        return risks

    def _method(self) -> Regressing:
        check_wrapped(self.estimator, "regressor")
        return Regressing(self.estimator, self.coverage, self.prior_fraction)

    def _read_targets(self, y: Any) -> Targets:
        if y is None:
            raise ValueError("A regressor requires y to be passed, but the target y is None.")
        if np.asarray(y).dtype.kind in "mMSU":
            raise ValueError(f"y must hold numbers; got {np.asarray(y).dtype}.")
        y = check_array(y, ensure_2d=False, dtype=np.float64, input_name="y")
        if y.shape[1:] not in ((), (1,)):
            raise ValueError(
                f"y has {y.shape[1]} targets, and HoldoutRegressor takes one. Fit one for each, "
                f"at delta / {y.shape[1]} if their certificates must hold together."
            )
        if len(y) < 2:
            raise ValueError("There is only 1 sample, and a hold-out needs rows on both sides.")
        return Targets(column_or_1d(y, warn=True))
