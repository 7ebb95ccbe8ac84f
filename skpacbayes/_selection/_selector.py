"""The drop-in replacement for ``GridSearchCV``."""

import warnings
from collections.abc import Callable
from typing import Any, ClassVar, Self

from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, MetaEstimatorMixin
from sklearn.exceptions import FitFailedWarning
from sklearn.pipeline import Pipeline
from sklearn.utils import Tags, get_tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from .._core._arguments import make_sample
from .._core._containers import indexable_rows
from .._core._install import fresh_fit
from .._core._parameters import SHARED_RULES, check_parameters, one_of
from .._core._sample import draw_seed
from .._storage import Versioned
from ._plan import final_step, leading_steps, make_plan
from ._search import Search

_RULES = {"criterion": one_of("gibbs_bound", "risk_bound"), "verbose": SHARED_RULES["verbose"]}


def _final_has(method: str) -> Callable[["PACBayesModelSelector"], bool]:
    def check(selector: "PACBayesModelSelector") -> bool:
        model = getattr(selector, "best_estimator_", selector.estimator)
        return hasattr(model[-1] if isinstance(model, Pipeline) else model, method)

    return check


class PACBayesModelSelector(MetaEstimatorMixin, ClassifierMixin, Versioned, BaseEstimator):
    """Choose hyperparameters by the certificate, with no folds and no test set.

    All candidates share one split. A pipeline's leading steps are fitted on the prior rows
    alone. Every bound that the selector exposes has paid for the search: ln G for G distinct
    priors, or nothing where the choice is made inside the prior rows (`HoldoutClassifier`,
    `CompressionSVC`, and `ProbitClassifier` with a learnt prior). The winner is kept as it was
    certified, and is not refitted.

    Parameters
    ----------
    estimator : estimator of skpacbayes, or a Pipeline that ends in one
        Its ``delta``, ``risk``, ``random_state`` and ``prior_fraction`` govern the search.
    param_grid : "auto", dict or list of dicts, default="auto"
        As in ``GridSearchCV``. ``"auto"`` is C in {0.01, ..., 10⁴} by ``sigma_factor`` in
        {¼, ½, 1, 2, 4}, as far as the estimator has those. ``{}`` certifies one model.
    criterion : {"gibbs_bound", "risk_bound"}, default="gibbs_bound"
        What to rank by. A candidate without a Gibbs bound is ranked by its ``risk_bound``.
    n_jobs : int, optional
        The number of joblib workers. It does not change the result, unless a network's or a
        wrapped model's rounding depends on its thread count.
    verbose : bool or int, default=False
        Whether to show a progress bar.

    Attributes
    ----------
    certificate_ : Certificate
        The winner's guaranteed error rate.
    best_estimator_ : estimator or Pipeline
        The winner.
    best_params_ : dict
        Its point of the grid.
    best_index_ : int
        Its row in `results_`.
    results_ : dict of columns
        ``params``, ``param_*``, ``risk_bound``, ``gibbs_bound``, ``prior_risk`` (the
        cross-validated estimate inside the prior rows, if any), ``rank`` and ``status``. The
        status is ``"ok"``; ``"screened"`` or ``"pruned"`` for a candidate that was never
        certified, whose bounds are 1; or ``"failed"``, whose bounds are NaN.
    classes_ : ndarray of shape (n_classes,)
        The labels.
    prior_mask_ : ndarray of bool, shape (n_samples,)
        True for the prior rows.
    n_features_in_ : int
        The number of features, if the winner knows it.
    feature_names_in_ : ndarray of str
        Their names, if X had any.

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> from sklearn.pipeline import make_pipeline
    >>> from sklearn.preprocessing import StandardScaler
    >>> from skpacbayes import PACBayesModelSelector, PriorSVC
    >>> X, y = load_breast_cancer(return_X_y=True)
    >>> model = make_pipeline(StandardScaler(), PriorSVC(random_state=0))
    >>> PACBayesModelSelector(model).fit(X, y).certificate_.risk_bound < 0.15
    True
    """

    __metadata_request__fit: ClassVar = {"groups": True, "prior_mask": True}

    def __init__(
        self,
        estimator: Any,
        param_grid: Any = "auto",
        *,
        criterion: str = "gibbs_bound",
        n_jobs: int | None = None,
        verbose: bool | int = False,
    ) -> None:
        self.estimator = estimator
        self.param_grid = param_grid
        self.criterion = criterion
        self.n_jobs = n_jobs
        self.verbose = verbose

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        groups: Any = None,
        prior_mask: Any = None,
    ) -> Self:
        """Search the grid, and keep the candidate of least bound.

        Parameters
        ----------
        X : array-like of shape (n_samples, ...)
            Independent rows, in any form that the first step takes.
        y : array-like of shape (n_samples,)
            Class labels.
        sample_weight : array-like of shape (n_samples,), optional
            Weights that steer the final estimator's training, each set from its own row alone.
        groups : array-like of shape (n_samples,), optional
            Ids of independent groups of dependent rows. The split and the bound go by group.
        prior_mask : array-like of bool, shape (n_samples,), optional
            The prior rows, in place of the random split; chosen without looking at the data.

        Returns
        -------
        self
            The fitted selector.
        """
        with fresh_fit(self):
            check_parameters(self, _RULES)
            plan = make_plan(self.estimator, self.param_grid)
            base = final_step(self.estimator)[1]
            sample = make_sample(
                indexable_rows(X),
                base._read_targets(y),
                sample_weight,
                groups,
                prior_mask,
                prior_fraction=max(candidate.prior_share for candidate in plan),
                seed=draw_seed(base.random_state),
            )
            search = Search(plan, sample, self.criterion, self.n_jobs, bool(self.verbose))
            self.best_index_, self.best_estimator_ = search.run()
            self.best_params_ = plan[self.best_index_].params
            self.results_ = search.results()
            self.classes_, self.prior_mask_ = sample.classes, sample.prior_mask
            for name in ("n_features_in_", "feature_names_in_"):
                if hasattr(self.best_estimator_, name):
                    setattr(self, name, getattr(self.best_estimator_, name))
            self.certificate_ = final_step(self.best_estimator_)[1].certificate_
            _warn_of(search, self.best_index_)
        return self

    def predict(self, X: Any) -> NDArray:
        """Classify rows with the winner.

        Parameters
        ----------
        X : array-like of shape (n_samples, ...)
            The rows to classify.

        Returns
        -------
        ndarray of shape (n_samples,)
            Labels.
        """
        check_is_fitted(self)
        return self.best_estimator_.predict(X)

    @available_if(_final_has("decision_function"))
    def decision_function(self, X: Any) -> NDArray:
        """Score rows with the winner.

        Parameters
        ----------
        X : array-like of shape (n_samples, ...)
            The rows to score.

        Returns
        -------
        ndarray of shape (n_samples,) or (n_samples, n_classes)
            Its scores.
        """
        check_is_fitted(self)
        return self.best_estimator_.decision_function(X)

    @available_if(_final_has("predict_gibbs"))
    def predict_gibbs(self, X: Any, random_state: Any = None) -> NDArray:
        """Run the winner's randomised classifier.

        Parameters
        ----------
        X : array-like of shape (n_samples, ...)
            The rows to classify. Each gets its own draw from the posterior.
        random_state : int, RandomState or None, default=None
            Seeds the draws.

        Returns
        -------
        ndarray of shape (n_samples,)
            Labels.
        """
        check_is_fitted(self)
        steps, final = leading_steps(self.best_estimator_), final_step(self.best_estimator_)[1]
        return final.predict_gibbs(X if steps is None else steps.transform(X), random_state)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags = get_tags(self.estimator).input_tags
        return tags


def _warn_of(search: Search, winner: int) -> None:
    failed = [(i, t.error) for i, t in sorted(search.trials.items()) if t.error is not None]
    if failed:
        position, error = failed[0]
        warnings.warn(
            f"{len(failed)} of {len(search.plan)} candidates failed. With "
            f"{search.plan[position].params}: {type(error).__name__}: {error}",
            FitFailedWarning,
            stacklevel=3,
        )
    for warning in search.trials[winner].warnings:
        warnings.warn(warning, stacklevel=3)
