"""The one contract: every certified estimator, ours or a third party's, subclasses these."""

import sys
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import get_tags
from sklearn.utils.validation import check_is_fitted, validate_data

from .._callers._searches import RemembersSearches
from .._core._arguments import Targets, read_labels
from .._core._containers import indexable_rows, is_lazy
from .._core._method import Method
from .._core._parameters import SHARED_RULES, Rule, check_parameters, fresh_fit, number
from .._core._watch import DiesWithModel
from .._driver._candidate import Candidate
from .._driver._run import fit, warn_of
from .._driver._search import SearchOptions
from .._driver._split import Data
from .._storage import Versioned
from .._wrapping._inspection import narrowed, without_empty_rows
from ..risks._base import Detail
from ..risks._names import risks_of
from ._hooks import Hooks
from ._records import Evidence, Rows

_TRAINING_HOOKS = ("train_prior", "train", "evidence")
# A kernel machine's predict calls decision_function, and an AUC is about either kind of score.
_ANSWERING = ("predict", "predict_gibbs", "predict_interval", "decision_function", "predict_proba")
_PARAMETERS = ("prior_fraction", "risk", "delta", "random_state")


class CertifiedEstimator(RemembersSearches, DiesWithModel, Versioned, BaseEstimator):
    """The base of every certified estimator, for any kind of target. Subclass it for your own.

    Write `train_prior`, and you have a hold-out, for any risk but an AUC. To learn from the bound
    rows too, also write `train` and `evidence`. Those methods return values and set no
    attribute. The library's own estimators do not call them, so they refuse a subclass that
    writes one, or that answers in its own way.

    ``__init__`` must store ``prior_fraction`` (the share of prior rows, which may be 0), ``risk``,
    ``delta`` and ``random_state``, besides your own parameters. X arrives as an array of finite
    numbers, unless your scikit-learn tags say ``input_tags.sparse``, ``input_tags.allow_nan`` or
    ``no_validation``.

    Attributes
    ----------
    certificate_ : Certificate
        The guarantee.
    prior_ : object
        What `train_prior` returned.
    model_ : object
        What `train` returned, and what ``predict`` runs.
    prior_mask_ : ndarray of bool, shape (n_samples,)
        True for the prior rows.
    """

    __metadata_request__fit: ClassVar = {"groups": True, "subgroups": True, "prior_mask": True}
    _rules: ClassVar[Mapping[str, Rule]] = {
        "delta": SHARED_RULES["delta"],
        "prior_fraction": number("a number of at least 0 and below 1", lambda v: 0 <= v < 1),
    }

    delta: float
    risk: Any
    prior_fraction: Any
    random_state: Any

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        groups: Any = None,
        subgroups: Any = None,
        prior_mask: Any = None,
    ) -> Self:
        """Train the model and certify it.

        Parameters
        ----------
        X : array-like of shape (n_samples, ...)
            Independent draws from the population that the model will meet.
        y : array-like of shape (n_samples,)
            The targets: for a classifier, its labels.
        sample_weight : array-like of shape (n_samples,), optional
            Weights that steer training. The certificate counts every row alike. A row's weight
            must not depend on the other rows: for class frequencies, use ``class_weight``.
        groups : array-like of shape (n_samples,), optional
            Ids of independent groups of dependent rows. The split and the bound go by group.
        subgroups : array-like of shape (n_samples,), optional
            A category for each row, such as a sex or a site. Every risk is bounded within each too.
        prior_mask : array-like of bool, shape (n_samples,), optional
            The prior rows, in place of the random split. It must be chosen without looking at
            the data, and may not mark rows that were derived from the other rows.

        Returns
        -------
        self
            The fitted estimator, with ``certificate_`` and ``prior_mask_``.
        """
        return self._fit(Data(X, y, sample_weight, groups, subgroups, prior_mask))

    def train_prior(self, rows: Rows) -> Any:
        """Learn all that the proof needs to be fixed before the bound rows are seen.

        Parameters
        ----------
        rows : Rows
            The prior rows.

        Returns
        -------
        object
            Anything that can be pickled. Unless you write `train`, it is the model too.
        """
        raise NotImplementedError

    def train(self, prior: Any, rows: Rows) -> Any:
        """Train the model. By default it is the prior, and has seen no bound row.

        Parameters
        ----------
        prior : object
            A copy of what `train_prior` returned.
        rows : Rows
            The bound rows.

        Returns
        -------
        object
            Anything that can be pickled, with a ``predict(X)`` that treats each row by itself.
        """
        return prior

    def evidence(self, prior: Any, model: Any, rows: Rows) -> Evidence:
        """Measure a model that `train` returned, without training. Verification calls it again.

        Parameters
        ----------
        prior, model : object
            What `train_prior` and `train` returned.
        rows : Rows
            The bound rows.

        Returns
        -------
        Evidence
            The rows' losses, and the inequality that bounds their expectation.
        """
        raise NotImplementedError

    def default_grid(self) -> Mapping[str, Sequence[Any]]:
        """Give the grid that `PACBayesModelSelector` searches by default, and pays for.

        Returns
        -------
        dict
            Lists of values, by parameter. By default it is empty.
        """
        return {}

    def predict(self, X: Any) -> NDArray:
        """Run the model. This is what ``risk_bound`` is about.

        Parameters
        ----------
        X : array-like of shape (n_samples, ...)
            The rows.

        Returns
        -------
        ndarray of shape (n_samples, ...)
            Its answers.
        """
        X = self._read_query(X)
        return np.asarray(self.model_.predict(X))  # type: ignore[attr-defined]

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "prior_mask_")

    def _fit(self, data: Data) -> Self:
        """Fit as a search with one candidate."""
        with fresh_fit(self):
            self._check_parameters()
            certified, _ = fit(self, [Candidate(self)], data, SearchOptions())
            warn_of(certified.winner.fitted.warnings(), stacklevel=3)
        return self

    # The driver calls the four methods below, and starts the watch of `DiesWithModel`.

    def _method(self) -> Method:
        """Compose, from the parameters, the way to train and to prove.

        By default it calls the hooks above. The library's own estimators have methods that also
        share work among the candidates of a search.
        """
        name = type(self).__name__
        written = _written_hooks(self)
        if missing := [p for p in _PARAMETERS if p not in self.get_params(deep=False)]:
            raise TypeError(f"{name}.__init__ must take and store {', '.join(missing)}.")
        if "train_prior" not in written:
            raise TypeError(f"{name} must write train_prior.")
        if ("train" in written) != ("evidence" in written):
            raise TypeError(
                f"{name} must write both train and evidence, or neither: a model that has seen "
                "the bound rows needs a proof of its own."
            )
        return Hooks(self, trains_on_bound_rows="train" in written)

    def _check_parameters(self) -> None:
        """Refuse bad parameters before any data is read."""
        check_parameters(self, self._rules)
        method = self._method()
        _refuse_unused_hooks(self, method)
        covered = method.detail
        for risk in risks_of(self).values():
            if risk._needs.detail > covered:
                others = "PriorSVC, " if risk._needs.detail == Detail.COSTS else ""
                cause = "it trains on the bound rows, and its proof does not reach that risk"
                if covered == Detail.PREDICTIONS:
                    cause = "its proof reads answers, and no scores"
                raise ValueError(
                    f"{type(self).__name__} cannot certify {risk!r}: {cause}. Use {others}"
                    "HoldoutClassifier, CompressionSVC(max_picks=0) or certify."
                )

    def _read(self, X: Any, *, reset: bool) -> Any:
        """Validate X, and record its features if `reset`."""
        tags = get_tags(self)
        if tags.input_tags.pairwise:
            raise ValueError("A precomputed kernel would show bound rows to the prior.")
        if tags.no_validation:
            return indexable_rows(X)
        sparse = "csr" if tags.input_tags.sparse else False
        finite = "allow-nan" if tags.input_tags.allow_nan else True
        return validate_data(self, X, reset=reset, accept_sparse=sparse, ensure_all_finite=finite)

    def _read_targets(self, y: Any) -> Targets:
        """Validate y."""
        if y is None:
            raise ValueError("This estimator requires y to be passed, but the target y is None.")
        return Targets(np.asarray(y))

    def _read_query(self, X: Any) -> Any:
        """Validate new rows, and give them as the fitted model meets them."""
        check_is_fitted(self)
        X = X.compute() if is_lazy(X) else X  # as an array, a Dask frame would lose its names
        if (scaler := getattr(self, "_scaler_", None)) is not None:
            X = scaler.transform(X)
        return self._read(X, reset=False)


def _written_hooks(estimator: Any) -> set[str]:
    """Name the members that a subclass from outside the library has put in the place of ours."""
    written: set[str] = set()
    for kind in reversed(type(estimator).__mro__):
        written = written.difference(vars(kind)) if _is_ours(kind) else written.union(vars(kind))
    return written


def _is_ours(kind: type) -> bool:
    """Look a class up in its module, since one in a doctest only bears that module's name."""
    module = sys.modules.get(kind.__module__) if kind.__module__.startswith("skpacbayes.") else None
    return getattr(module, kind.__name__, None) is kind


def refuse_own_answers(model: Any) -> None:
    """Refuse a subclass of our pipeline or selector that answers otherwise than its winner."""
    for method in sorted(_written_hooks(model).intersection(_ANSWERING)):
        raise TypeError(
            f"{type(model).__name__} writes {method}, which the certificate of its parent class "
            "would ignore. Call certify on the finished model."
        )


def _refuse_unused_hooks(estimator: CertifiedEstimator, method: Method) -> None:
    """Refuse a subclass whose certificate would ignore something that it has written."""
    name = type(estimator).__name__
    written = _written_hooks(estimator)
    if isinstance(method, Hooks):
        if "predict" in written:
            raise TypeError(
                f"{name} must not write predict: the certificate is about the predict of the model "
                "that it trains. Put the rule there."
            )
        return
    for hook in (hook for hook in (*_TRAINING_HOOKS, *_ANSWERING) if hook in written):
        raise TypeError(
            f"{name} writes {hook}, which the certificate of its parent class would ignore. "
            "Subclass skpacbayes.base.CertifiedClassifier to train or to answer in your own way, "
            "or call certify on the finished model."
        )


class CertifiedClassifier(ClassifierMixin, CertifiedEstimator):
    """A `CertifiedEstimator` of class labels, with ``classes_``, ``score`` and class bounds.

    Examples
    --------
    >>> from sklearn.naive_bayes import GaussianNB
    >>> from skpacbayes.base import CertifiedClassifier
    >>> from skpacbayes.datasets import make_ringnorm
    >>> class Bayes(CertifiedClassifier):
    ...     def __init__(self, prior_fraction=0.5, risk="error", delta=0.05, random_state=None):
    ...         self.prior_fraction, self.risk = prior_fraction, risk
    ...         self.delta, self.random_state = delta, random_state
    ...
    ...     def train_prior(self, rows):
    ...         return GaussianNB().fit(rows.X, rows.y, rows.weight)
    >>> X, y = make_ringnorm(2000, random_state=0)
    >>> Bayes(random_state=0).fit(X, y).certificate_.risk_bound < 0.05
    True
    """

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Give the accuracy of `predict` on these rows. It is not certified."""
        return super().score(*without_empty_rows(self, X, y, sample_weight))

    def _read_targets(self, y: Any) -> Targets:
        return read_labels(narrowed(y))
