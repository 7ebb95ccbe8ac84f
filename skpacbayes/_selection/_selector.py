"""The drop-in replacement for ``GridSearchCV``."""

from collections.abc import Callable, Mapping
from typing import Any, ClassVar, Self

from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, MetaEstimatorMixin
from sklearn.utils import Tags, get_tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from .._callers._searches import RemembersSearches
from .._certificate import Certificate, trivial_bound, warn_if_void
from .._core._nesting import last_step, leading_steps, unwrap
from .._core._parameters import BOOLEAN, COUNT, SHARED_RULES, check_parameters, fresh_fit, one_of
from .._core._watch import as_changed, watch_nesting
from .._driver._run import CertifiedFit, fit, warn_of
from .._driver._search import Search, SearchOptions
from .._driver._split import Data, StreamedSplit
from .._driver._steps import transform
from .._storage import Versioned
from .._wrapping._inspection import without_empty_rows
from ..base._estimator import refuse_own_answers
from ._grid import list_candidates, listed
from ._results import as_cv_results, measured_risk, score_of, tabulate, withdrawn

NO_CERTIFICATE_AFTER_REFIT = (
    "With refit=True, predict runs a model that trained on all the rows, and has no "
    "certificate. The certified winner is certified_estimator_ (its last step, if it "
    "is a Pipeline, holds certificate_). To certify the refitted model, use "
    "transfer_certificate(search.certified_estimator_, search, X_unlabelled), or "
    "certify on new rows."
)
_RULES = {
    "criterion": one_of("gibbs_bound", "risk_bound"),
    "refit": BOOLEAN,
    "certify_all": BOOLEAN,
    "batch_size": one_of(None) | COUNT,
    "verbose": SHARED_RULES["verbose"],
}


def _final_has(method: str) -> Callable[["PACBayesModelSelector"], bool]:
    def check(selector: "PACBayesModelSelector") -> bool:
        models = listed(getattr(selector, "best_estimator_", selector.estimator))
        return all(hasattr(last_step(m), method) for m in models)

    return check


def _certified_has(method: str) -> Callable[["PACBayesModelSelector"], bool]:
    return lambda selector: not selector.refit and _final_has(method)(selector)


class PACBayesModelSelector(
    MetaEstimatorMixin, ClassifierMixin, RemembersSearches, Versioned, BaseEstimator
):
    """Choose hyperparameters, or estimators, by the certificate, with no test set.

    All candidates share one split. A pipeline's leading steps are fitted on the prior rows
    alone, and a sampler resamples only those. Every bound that the selector exposes has paid for
    the search, by sharing δ out among the candidates, and the least bound wins. `PriorSVC` shares
    it unevenly, by a rough cross-validation inside the prior rows. `HoldoutClassifier`,
    `CompressionSVC`, and `ProbitClassifier` with a learnt prior choose by cross-validation there,
    which costs nothing. So does `HoldoutRegressor`. It is ranked by its first risk, or else by its
    intervals' mean width, which ``prior_risk`` then holds; `best_score_` is then the coverage.

    Parameters
    ----------
    estimator : estimator of skpacbayes, a Pipeline that ends in one, or a list of those
        Its ``delta``, ``risk``, ``random_state`` and ``prior_fraction`` govern the search, so a
        list must agree on them. Each entry of a list is searched by itself, and gets a bound.
    param_grid : "auto", dict or list, default="auto"
        As in ``GridSearchCV``. ``"auto"`` is each estimator's own grid of C and ``sigma_factor``,
        as far as it has those. ``{}`` certifies one model. For a list of estimators, a list
        holds one grid for each.
    scoring : str, risk or dict, optional
        What to certify and to choose by: anything that the estimators' ``risk`` takes, such as
        ``"balanced_accuracy"``. It overrides theirs.
    criterion : {"risk_bound", "gibbs_bound"}, default="risk_bound"
        What to rank by; ties go to the other. A candidate without a Gibbs bound is ranked by its
        ``risk_bound``.
    refit : bool, default=False
        Predict with the winner's settings trained on all the rows, as ``GridSearchCV`` does. That
        model is usually more accurate, but has no certificate; see `transfer_certificate`.
    certify_all : bool, default=False
        Select by the bound alone: train and certify every candidate, each with an even share of δ.
    n_jobs : int, optional
        The number of joblib workers. It does not change the result, unless a network's or a
        wrapped model's rounding depends on its thread count.
    batch_size : int, optional
        The most values of ``C`` that one worker takes at a time. By default it takes all those of
        one kernel, which is the least work in all. A small number keeps more workers busy. It
        changes warm starts and pruning, and so the results a little.
    verbose : bool or int, default=False
        Whether to show a progress bar.

    Attributes
    ----------
    certificate_ : Certificate
        The winner's guarantee. With `refit` there is none, since ``predict`` runs another model.
    certified_estimator_ : estimator or Pipeline
        The winner, as it was certified.
    best_estimator_ : estimator or Pipeline
        What ``predict`` runs: the same, or with `refit` its settings trained on all the rows.
    best_params_ : dict
        Its point of the grid; from a list, also its ``"estimator"``.
    best_index_ : int
        Its row in `results_`.
    best_score_ : float
        The certified winner's guaranteed score, of which more is better: one minus ``risk_bound``
        for a rate, and minus the bound for a cost or a loss.
    cv_results_ : dict of columns
        `results_` under ``GridSearchCV``'s keys: ``params``, ``param_*``, ``mean_test_score`` (the
        guaranteed score), ``rank_test_score`` and ``mean_fit_time``.
    results_ : dict of columns
        ``params``, ``param_*``, ``risk_bound``, ``gibbs_bound``, ``prior_risk`` (the
        cross-validated estimate inside the prior rows, if any), ``rank`` and ``status``. The
        status is ``"ok"``; ``"screened"`` or ``"pruned"`` for a candidate that was never
        certified, whose bounds are trivial; or ``"failed"``, whose bounds are NaN.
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

    __metadata_request__fit: ClassVar = {"groups": True, "subgroups": True, "prior_mask": True}

    def __init__(
        self,
        estimator: Any,
        param_grid: Any = "auto",
        *,
        scoring: Any = None,
        criterion: str = "risk_bound",
        refit: bool = False,
        certify_all: bool = False,
        n_jobs: int | None = None,
        batch_size: int | None = None,
        verbose: bool | int = False,
    ) -> None:
        self.estimator = estimator
        self.param_grid = param_grid
        self.scoring = scoring
        self.criterion = criterion
        self.refit = refit
        self.certify_all = certify_all
        self.n_jobs = n_jobs
        self.batch_size = batch_size
        self.verbose = verbose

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
        subgroups : array-like of shape (n_samples,), optional
            A category for each row. Every risk is bounded within each too.
        prior_mask : array-like of bool, shape (n_samples,), optional
            The prior rows, in place of the random split; chosen without looking at the data.
        **fit_params : dict
            For a leading step, as ``step__name``, or for the model that the last step wraps, as in
            `HoldoutClassifier.fit`. One with a value for each row is cut to the prior rows.

        Returns
        -------
        self
            The fitted selector.
        """
        with fresh_fit(self):
            check_parameters(self, _RULES)
            refuse_own_answers(self)
            candidates = list_candidates(self.estimator, self.param_grid, self.scoring)
            data = Data(X, y, sample_weight, groups, subgroups, prior_mask, fit_params)
            options = SearchOptions(
                criterion=self.criterion,
                certify_all=self.certify_all,
                n_jobs=self.n_jobs,
                batch_size=self.batch_size,
                verbose=self.verbose,
                uses_joblib=True,
            )
            certified, search = fit(self, candidates, data.addressed(candidates), options)
            self._keep(certified, search)
            notes = [*search.failure_warnings(), *certified.winner.fitted.warnings()]
            if self.refit:
                self.best_estimator_, more = search.refit(certified.winner)
                notes += more
            warn_of(notes, stacklevel=2)
        return self

    def _keep(self, certified: CertifiedFit, search: Search) -> None:
        certificate, winner, split = certified
        self.certified_estimator_ = winner.model
        self.best_estimator_ = winner.model
        self.best_index_ = winner.candidate.position
        self.best_params_ = winner.candidate.params
        kept = split.attributes()
        self.prior_mask_ = kept["prior_mask_"]
        self._rows_ = kept["_rows_"]
        self._certificate_ = certificate
        params = [candidate.params for candidate in search.candidates]
        trials = list(search.trials.values())
        self._fit_times_ = [trial.seconds for trial in trials]
        self._results_ = tabulate(params, trials, self.criterion, trivial_bound(certificate))
        if not (certificate.breaches or isinstance(split, StreamedSplit)):
            self._allow_for_copies(certificate)
        for name in ("classes_", "n_features_in_", "feature_names_in_"):
            if hasattr(winner.model, name):
                setattr(self, name, getattr(winner.model, name))

    def _allow_for_copies(self, certificate: Certificate) -> None:
        """Give up the trials' bounds, if the trained winner has shown copies that they missed."""
        table = self._results_
        row = self.best_index_
        if certificate.risk_bound > table["risk_bound"][row] * (1 + 1e-9):
            self._results_ = withdrawn(table, trivial_bound(certificate))
            self._results_["risk_bound"][row] = certificate.risk_bound
            if certificate.gibbs_bound is not None:
                self._results_["gibbs_bound"][row] = certificate.gibbs_bound

    @property
    def certificate_(self) -> Certificate:
        """The winner's guarantee."""
        check_is_fitted(self)
        if self.best_estimator_ is not self.certified_estimator_:
            raise AttributeError(NO_CERTIFICATE_AFTER_REFIT)
        return self._current_certificate()

    def _current_certificate(self) -> Certificate:
        check_is_fitted(self)
        is_same = unwrap(self.certified_estimator_).certificate == self._certificate_
        return self._certificate_ if is_same else as_changed(self._certificate_)

    @property
    def results_(self) -> dict[str, Any]:
        """The table of the candidates."""
        warn_if_void(certificate := self._current_certificate())
        if certificate.breaches:
            return withdrawn(self._results_, trivial_bound(certificate))
        return self._results_

    @property
    def cv_results_(self) -> dict[str, Any]:
        """That table, under ``GridSearchCV``'s keys."""
        return as_cv_results(self.results_, self._fit_times_, self._certificate_)

    @property
    def best_score_(self) -> float:
        """The certified winner's guaranteed score."""
        certificate = self._current_certificate()
        return score_of(certificate.risk_bound, certificate)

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

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Measure ``scoring`` on some rows, on the scale of ``best_score_``.

        Without ``scoring`` it is the winner's accuracy, or its own ``score`` where the targets are
        not classes.

        Parameters
        ----------
        X, y : array-like
            Rows and their true targets.
        sample_weight : array-like of shape (n_samples,), optional
            The weight of each row. It cannot be given together with ``scoring``.

        Returns
        -------
        float
            Higher is better.
        """
        check_is_fitted(self)
        X, y, sample_weight = without_empty_rows(self, X, y, sample_weight)
        if self.scoring is not None:
            if sample_weight is not None:
                raise ValueError("With scoring, score takes no sample_weight; use sklearn.metrics.")
            risk = measured_risk(self.best_estimator_, X, y, self.scoring, self._certificate_)
            return score_of(risk, self._certificate_)
        steps = leading_steps(self.best_estimator_)
        final = last_step(self.best_estimator_)
        if hasattr(self, "classes_") or not hasattr(final, "score"):
            return super().score(X, y, sample_weight)
        return final.score(transform(steps, X), y, sample_weight)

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

    @available_if(_final_has("predict_proba"))
    def predict_proba(self, X: Any) -> NDArray:
        """Give the probabilities of a wrapped model that has them. They are not certified.

        Parameters
        ----------
        X : array-like of shape (n_samples, ...)
            The rows to score.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            A column for each of ``classes_``.
        """
        check_is_fitted(self)
        return self.best_estimator_.predict_proba(X)

    @available_if(_certified_has("predict_gibbs"))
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
        steps = leading_steps(self.best_estimator_)
        final = last_step(self.best_estimator_)
        return final.predict_gibbs(transform(steps, X), random_state)

    @available_if(_certified_has("predict_interval"))
    def predict_interval(self, X: Any) -> NDArray:
        """Give the winner's guaranteed intervals.

        Parameters
        ----------
        X : array-like of shape (n_samples, ...)
            The rows.

        Returns
        -------
        ndarray of shape (n_samples, 2)
            The lower and the upper ends.
        """
        check_is_fitted(self)
        steps = leading_steps(self.best_estimator_)
        final = last_step(self.best_estimator_)
        return final.predict_interval(transform(steps, X))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        inner = get_tags(listed(self.estimator)[0])
        tags.input_tags = inner.input_tags
        if inner.estimator_type == "regressor":
            tags.estimator_type = "regressor"
            tags.regressor_tags = inner.regressor_tags
            tags.classifier_tags = None
        return tags

    def __setstate__(self, stored: Mapping[str, Any]) -> None:
        super().__setstate__(stored)
        if "certified_estimator_" in vars(self):
            watch_nesting(self)
