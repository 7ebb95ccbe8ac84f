"""A certified classifier for a table as ``read_csv`` returns it.

`_tabular` is imported inside the methods, since it brings in pandas.
"""

from collections.abc import Mapping
from numbers import Integral
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from .._core._arguments import Targets
from .._core._containers import indexable_rows
from .._core._parameters import SHARED_RULES, number, one_of
from .._wrapping._hold_out import HoldOut
from .._wrapping._trained import TrainedModel
from ..base import CertifiedClassifier


class TabularClassifier(CertifiedClassifier):
    """Train a stack of models on a raw table, and certify it by its errors on held-out rows.

    X needs no preparation: it may have text, categories, dates, booleans and missing values. A
    column of ids or of one value is left out, with a warning. Wholly empty rows are skipped.

    The stack blends boosted trees, an SVM with the learnt kernel, extra trees and a logistic
    regression. It learns everything, the reading of the columns included, from the prior rows.

    Parameters
    ----------
    prior_fraction : float, default=2/3
        The share of rows to train on.
    risk : str, a risk or a dict of them, default="error"
        What to certify; see `skpacbayes.risks`. Training follows the first.
    delta : float, default=0.05
        The probability with which the certificate may be false.
    n_jobs : int or None, default=None
        The threads to train with. None means 1, and -1 one for each core.
    verbose : bool, default=False
        Whether to show a progress bar.
    random_state : int, RandomState or None, default=None
        Seeds the split and the models. Fix it beforehand: trying several seeds voids the
        certificate.

    Attributes
    ----------
    certificate_ : Certificate
        The guarantee.
    weights_ : dict
        Each member's share of the stack's scores, by name. A member without one is dropped.
    classes_ : ndarray of shape (n_classes,)
        The labels. One that the prior rows lack is never predicted.
    prior_mask_ : ndarray of bool, shape (n_samples,)
        True for the rows that were trained on. It is False for a skipped row.
    n_features_in_ : int
        The number of columns.
    feature_names_in_ : ndarray of str
        Their names, if all are text.

    Examples
    --------
    >>> import pandas as pd
    >>> from skpacbayes import TabularClassifier
    >>> from skpacbayes.datasets import make_waveform
    >>> X, y = make_waveform(900, binary=True, random_state=0)
    >>> table = pd.DataFrame(X).add_prefix("x")
    >>> table["x10"] = pd.cut(table["x10"], 3, labels=["low", "middle", "high"])
    >>> TabularClassifier(random_state=0).fit(table, y).certificate_.risk_bound < 0.17
    True
    """

    _splits_by_group = True  # so a wrapper hands its groups on
    _rules: ClassVar = {
        **SHARED_RULES,
        "n_jobs": one_of(None) | number("an integer other than 0", lambda v: v != 0, Integral),
    }

    def __init__(
        self,
        *,
        prior_fraction: float = 2 / 3,
        risk: Any = "error",
        delta: float = 0.05,
        n_jobs: int | None = None,
        verbose: bool = False,
        random_state: Any = None,
    ) -> None:
        self.prior_fraction = prior_fraction
        self.risk = risk
        self.delta = delta
        self.n_jobs = n_jobs
        self.verbose = verbose
        self.random_state = random_state

    @property
    def weights_(self) -> dict[str, float]:
        """Each member's share of the stack's scores. They sum to 1, unless it is constant."""
        check_is_fitted(self)
        return dict(getattr(TrainedModel.stored_in(self).model, "weights_", {}))

    def predict(self, X: Any) -> NDArray:
        """Classify rows. This is the classifier that ``risk_bound`` is about.

        Parameters
        ----------
        X : data frame or array-like of shape (n_samples, n_features)
            The rows. Columns are found by name, in any order, or else by position.

        Returns
        -------
        ndarray of shape (n_samples,)
            Labels.
        """
        X = self._read_query(X)
        return TrainedModel.stored_in(self).predict(X)

    def predict_proba(self, X: Any) -> NDArray:
        """Give each class's probability. These are not certified.

        ``predict`` gives the most probable class, unless the risk prices errors unequally.

        Parameters
        ----------
        X : data frame or array-like of shape (n_samples, n_features)
            The rows.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            A column for each of ``classes_``.
        """
        X = self._read_query(X)
        return TrainedModel.stored_in(self).predict_proba(X, self.classes_)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    def __getstate__(self) -> dict[str, Any]:
        """Store the stack as a plain record, so that no stored model names a private class."""
        state = super().__getstate__()
        if hasattr(stack := state.get("estimator_"), "members_"):
            state["estimator_"] = dict(vars(stack))
        return state

    def __setstate__(self, stored: Mapping[str, Any]) -> None:
        super().__setstate__(stored)
        if isinstance(record := vars(self).get("estimator_"), dict):
            from .._tabular._stack import Stack
            from .._tabular._stored import current_stack

            self.estimator_ = Stack()
            self.estimator_.__setstate__(current_stack(record))
            self._start_watch()

    def _method(self) -> HoldOut:
        from .._tabular._stack import Stack

        stack = Stack(self.n_jobs, self.verbose, self.random_state)
        return _TableHoldOut(stack, self.prior_fraction)

    def _read(self, X: Any, *, reset: bool) -> Any:
        from .._tabular._frames import as_table, columns_of, names_of, refuse_nested

        X = as_table(indexable_rows(X))
        if reset:  # later the stack finds its columns, in whatever order they come
            refuse_nested(columns_of(X))
            names = names_of(X)
            self.n_features_in_ = len(names)
            if all(isinstance(name, str) for name in names):
                self.feature_names_in_ = np.array(names, object)
        return X

    def _checked_columns(self, X: Any) -> Any:
        """Give the columns that the model reads, parsed, in a pandas frame. Ids are not there."""
        from .._tabular._stack import checked_columns

        return checked_columns(self.estimator_, X)

    def _read_targets(self, y: Any) -> Targets:
        from .._tabular._frames import refuse_two_spellings

        refuse_two_spellings(y)
        return super()._read_targets(y)

    @staticmethod
    def _filled_rows(X: Any, y: Any) -> NDArray | None:
        """Tell whatever fits or measures this model that a file's empty lines are no rows."""
        from .._tabular._frames import filled_rows

        return filled_rows(X, y)


class _TableHoldOut(HoldOut):
    takes_fit_params = False

    def counted_rows(self, X: Any, y: Any) -> NDArray | None:
        return TabularClassifier._filled_rows(X, y)
