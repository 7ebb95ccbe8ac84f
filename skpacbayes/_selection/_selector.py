"""The drop-in replacement for ``GridSearchCV``."""

import warnings
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, ClassVar, Self

from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, MetaEstimatorMixin
from sklearn.pipeline import Pipeline
from sklearn.utils import Tags, get_tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from .._certificate import Certificate, amended, warn_if_void
from .._core._arguments import make_sample
from .._core._attributes import fresh_fit
from .._core._certification import describe
from .._core._containers import indexable_rows
from .._core._habits import RemembersSearch, seen_breaches
from .._core._parameters import BOOLEAN, COUNT, SHARED_RULES, check_parameters, one_of
from .._core._sample import Sample, draw_seed
from .._storage import Versioned
from .._streaming._blocks import is_outside_memory
from .._streaming._draw import Draw
from ._pairwise import takes_kernel
from ._plan import Candidate, final_step, listed, make_plan, shared_prior_fraction
from ._search import Search
from ._steps import leading_steps, transform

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
        return all(hasattr(m[-1] if isinstance(m, Pipeline) else m, method) for m in models)

    return check


def _has_gibbs(selector: "PACBayesModelSelector") -> bool:
    return not selector.refit and _final_has("predict_gibbs")(selector)


class PACBayesModelSelector(
    MetaEstimatorMixin, ClassifierMixin, RemembersSearch, Versioned, BaseEstimator
):
    """Choose hyperparameters, or estimators, by the certificate, with no test set.

    All candidates share one split. A pipeline's leading steps are fitted on the prior rows
    alone, and a sampler resamples only those. Every bound that the selector exposes has paid for
    the search, by sharing δ out among the candidates. That costs nothing where the choice is made
    inside the prior rows: `HoldoutClassifier`, `CompressionSVC`, and `ProbitClassifier` with a
    learnt prior.

    Parameters
    ----------
    estimator : estimator of skpacbayes, a Pipeline that ends in one, or a list of those
        Its ``delta``, ``risk``, ``random_state`` and ``prior_fraction`` govern the search, so a
        list must agree on them. Each entry of a list is searched by itself, and gets a bound.
    param_grid : "auto", dict or list, default="auto"
        As in ``GridSearchCV``. ``"auto"`` is each estimator's own grid of C and ``sigma_factor``,
        as far as it has those. ``{}`` certifies one model. For a list of estimators, a list
        holds one grid for each.
    criterion : {"risk_bound", "gibbs_bound"}, default="risk_bound"
        What to rank by; ties go to the other. A candidate without a Gibbs bound is ranked by its
        ``risk_bound``.
    refit : bool, default=False
        Predict with the winner's settings trained on all the rows, as ``GridSearchCV`` does. That
        model is usually more accurate, but has no certificate; see `transfer_certificate`.
    certify_all : bool, default=False
        Give every candidate a bound, with none screened out or pruned. All the bounds in a column
        of `results_` hold at once, which each one pays for.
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
        criterion: str = "risk_bound",
        refit: bool = False,
        certify_all: bool = False,
        n_jobs: int | None = None,
        batch_size: int | None = None,
        verbose: bool | int = False,
    ) -> None:
        self.estimator = estimator
        self.param_grid = param_grid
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
            For the model that the last step wraps, as in `HoldoutClassifier.fit`.

        Returns
        -------
        self
            The fitted selector.
        """
        with fresh_fit(self):
            check_parameters(self, _RULES)
            plan = make_plan(self.estimator, self.param_grid)
            base = final_step(listed(self.estimator)[0])[1]
            finals, draw = [candidate.final for candidate in plan], None
            streams = is_outside_memory(X) and groups is None and prior_mask is None
            # A precomputed kernel's columns are rows too, so a draw of its rows is no sample.
            if streams and not any(
                takes_kernel(s) for c in plan for _, s in leading_steps(c.model)
            ):
                draw = Draw.for_fit(finals, X, y, subgroups, sample_weight)
            if draw is not None:
                (X, y, sample_weight), subgroups = draw.rows, None
            sample = make_sample(
                indexable_rows(X),
                base._read_targets(y),
                sample_weight,
                groups,
                prior_mask,
                subgroups=subgroups,
                fit_params=_for_wrapped_model(fit_params, plan),
                prior_fraction=shared_prior_fraction(plan),
                seed=draw_seed(base.random_state),
            )
            breaches = seen_breaches(self, X, [self, *finals])
            options = bool(self.certify_all), self.n_jobs, bool(self.verbose), self.batch_size
            search = Search(plan, sample, self.criterion, *options)
            winner, certified = search.run()
            self._keep(search, winner, certified, sample, breaches, draw)
            notes = [*search.failure_warnings(), *search.trials[winner.position].warnings]
            if self.refit:
                self.best_estimator_, more = search.refit(winner, certified)
                final_step(self.best_estimator_)[1]._tuned_on = final_step(certified)[1]._tuned_on
                notes += more
            for note in {str(note): note for note in notes}.values():
                warnings.warn(note, stacklevel=2)
        return self

    def _keep(
        self,
        search: Search,
        winner: Candidate,
        model: Any,
        sample: Sample,
        breaches: tuple[str, ...],
        draw: Draw | None,
    ) -> None:
        final = final_step(model)[1]
        final.certificate_ = amended(final.certificate_, breaches, model=describe(model))
        if draw is not None:
            draw.certify(model, final, [self, *(candidate.final for candidate in search.plan)])
            breaches = final.certificate_.breaches
            sample = replace(sample, prior_mask=final.prior_mask_, sketch=final._rows_)
        # Whoever fits these settings again on the same rows would not pay for this search.
        if len(search.plan) > 1 or "no_outer_search" in breaches:
            final._remember(sample.sketch)
        self._remember_search(breaches, sample)
        self.certified_estimator_ = self.best_estimator_ = model
        self.best_index_, self.best_params_ = winner.position, winner.params
        self._certificate_, self._results_ = final.certificate_, search.results()
        self.prior_mask_, self._rows_ = sample.prior_mask, sample.sketch
        if sample.classes is not None:
            self.classes_ = sample.classes
        for name in ("n_features_in_", "feature_names_in_"):
            if hasattr(model, name):
                setattr(self, name, getattr(model, name))

    @property
    def certificate_(self) -> Certificate:
        """The winner's guarantee."""
        check_is_fitted(self)
        if self.best_estimator_ is not self.certified_estimator_:
            raise AttributeError(
                "With refit=True, predict runs a model that trained on all the rows, and has no "
                "certificate. The certified winner is certified_estimator_ (its last step, if it "
                "is a Pipeline, holds certificate_). To certify the refitted model, use "
                "transfer_certificate(search, search, X_unlabelled), or certify on new rows."
            )
        return self._current_certificate()

    @certificate_.setter
    def certificate_(self, certificate: Certificate) -> None:
        self._certificate_ = certificate

    def _current_certificate(self) -> Certificate:
        held = getattr(final_step(self.certified_estimator_)[1], "certificate_", None)
        if held != self._certificate_:
            return amended(self._certificate_, ("same_model",))
        return self._certificate_

    @property
    def results_(self) -> dict[str, Any]:
        """The table of the candidates."""
        check_is_fitted(self)
        warn_if_void(self._current_certificate())
        return self._results_

    @results_.setter
    def results_(self, results: dict[str, Any]) -> None:
        self._results_ = results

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
        """Give the winner's accuracy, or its own ``score`` where the targets are not classes.

        Parameters
        ----------
        X, y : array-like
            Rows and their true targets.
        sample_weight : array-like of shape (n_samples,), optional
            The weight of each row.

        Returns
        -------
        float
            Higher is better.
        """
        check_is_fitted(self)
        steps, final = leading_steps(self.best_estimator_), final_step(self.best_estimator_)[1]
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

    @available_if(_has_gibbs)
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
        return final.predict_gibbs(transform(steps, X), random_state)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags = get_tags(listed(self.estimator)[0]).input_tags
        return tags


def _for_wrapped_model(params: Mapping[str, Any], plan: list[Candidate]) -> dict[str, Any]:
    """Check that the last step takes these, and drop its name where it prefixes them."""
    if params and not all(candidate.traits.takes_fit_params for candidate in plan):
        raise TypeError(
            f"fit got unexpected arguments {sorted(params)}. Only a wrapped model, as in "
            "HoldoutClassifier, takes further ones; weights go in sample_weight."
        )
    prefix = final_step(plan[0].model)[0]
    return {name.removeprefix(prefix): value for name, value in params.items()}
