"""The contract that every certified estimator keeps.

The selector, the verifier and the plots call the methods of `CertifiedEstimator`, and no other
private name of an estimator. None of those methods but `_read` changes the estimator.
"""

import inspect
import warnings
from abc import ABC, abstractmethod
from collections.abc import Generator, Mapping, Sequence
from dataclasses import replace
from typing import Any, ClassVar, Self

from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from .._storage import Versioned
from ..risks._argument import named_risks
from ..risks._base import Detail
from ._arguments import Targets, make_sample, read_labels
from ._attributes import fresh_fit, install, readied, task_of
from ._containers import indexable_rows
from ._habits import RemembersSearch, seen_breaches
from ._parameters import SHARED_RULES, Rule, check_parameters
from ._records import Fitted, PathPolicy, Proof, Result, SearchTraits
from ._sample import Sample, draw_seed
from ._scores import winners
from ._task import Task

# A candidate's position among those given, and how it ended.
Path = Generator[tuple[int, Result | Exception], None, None]


class CertifiedEstimator(RemembersSearch, Versioned, BaseEstimator, ABC):
    """Validate, split, train and certify, for any kind of target.

    A subclass has the parameters ``delta``, ``risk`` and ``random_state``, writes the abstract
    methods, and predicts from its fitted attributes. Those end in an underscore, private ones too.
    """

    __metadata_request__fit: ClassVar = {"groups": True, "subgroups": True, "prior_mask": True}
    _rules: ClassVar[Mapping[str, Rule]] = SHARED_RULES

    delta: float
    risk: Any
    prior_fraction: Any
    random_state: Any

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        # Every clone inspects the constructor twice, which would be a tenth of a small search.
        if inspect.isfunction(init := vars(cls).get("__init__")):
            vars(init)["__signature__"] = inspect.signature(init)

    @abstractmethod
    def _read(self, X: Any, *, reset: bool) -> Any:
        """Validate X, and record its features if `reset`."""

    @abstractmethod
    def _read_targets(self, y: Any) -> Targets:
        """Validate y."""

    @abstractmethod
    def _search_traits(self) -> SearchTraits:
        """Describe this estimator with its present parameters."""

    @abstractmethod
    def _train(self, sample: Sample, task: Task) -> Fitted:
        """Train a model. Hand ``sample.prior``, and nothing else, to whatever builds its prior."""

    @abstractmethod
    def _restore(self) -> Fitted:
        """Rebuild the model from the fitted attributes; the inverse of `Fitted.attributes`."""

    @abstractmethod
    def _evidence(self, fitted: Any, sample: Sample) -> Proof:
        """Measure a model on the bound rows, without training. Verification calls it again."""

    def _check_parameters(self) -> None:
        """Refuse bad parameters before any data is read."""
        check_parameters(self, self._rules)
        covered = self._search_traits().detail
        for risk in named_risks(self.risk).values():
            if risk._detail > covered:
                others = "PriorSVC, " if risk._detail == Detail.COSTS else ""
                raise ValueError(
                    f"{type(self).__name__} cannot certify {risk!r}: it trains on the bound rows, "
                    f"and its proof does not reach that risk. Use {others}HoldoutClassifier, "
                    "CompressionSVC(max_picks=0) or certify."
                )

    def _check_sample(self, sample: Sample) -> None:
        """Refuse, before any training, a sample that the proof or the solver cannot take."""
        if sample.rows.groups is not None and not self._search_traits().covers_groups:
            raise ValueError(
                f"{type(self).__name__} cannot take groups: its proof needs independent rows. "
                "Use PriorSVC, ProbitClassifier or HoldoutClassifier."
            )
        task = Task.on(sample.rows, sample.classes, named_risks(self.risk), self.delta)
        task.check_groups()
        task.check_labels()

    def _most_rows(self, n_features: int) -> int | None:
        """Say how many rows to train on where X is not in memory. None stands for all."""
        return None

    def _prepare(self, prior: Sample) -> Any:
        """Learn from a sample of prior rows what candidates share, as ``sample.prepared``."""
        return None

    def _train_path(
        self, candidates: Sequence[Self], sample: Sample, tasks: Sequence[Task], policy: PathPolicy
    ) -> Path:
        """Train candidates that share work. Yield each at most once; the others were pruned."""
        for position, (candidate, task) in enumerate(zip(candidates, tasks, strict=True)):
            try:
                fitted = candidate._train(sample, task)
                evidence = candidate._evidence(fitted, sample)
                yield position, Result(fitted, evidence, evidence.bounds(task, complete=False))
            except Exception as error:
                yield position, error

    def _screen(
        self, candidates: Sequence[Self], prior: Sample, task: Task
    ) -> Sequence[float | Exception]:
        """Estimate each candidate's risk from a sample of prior rows; infinity if it was pruned."""
        raise NotImplementedError

    def _refit(self, sample: Sample, task: Task, certified: Fitted) -> Fitted:
        """Train for no certificate, on a sample whose rows are all both prior and bound rows."""
        return self._train(sample, task)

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
        return self._fit(X, y, sample_weight, groups, subgroups, prior_mask, {})

    def _fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any,
        groups: Any,
        subgroups: Any,
        prior_mask: Any,
        fit_params: Mapping[str, Any],
    ) -> Self:
        with fresh_fit(self):
            self._check_parameters()
            features = self._read(X, reset=True)
            sample = make_sample(
                indexable_rows(X),
                self._read_targets(y),
                sample_weight,
                groups,
                prior_mask,
                subgroups=subgroups,
                fit_params=fit_params,
                prior_fraction=self._search_traits().prior_share,
                seed=draw_seed(self.random_state),
            )
            self._check_sample(sample)
            breaches = seen_breaches(self, X, [self])
            sample = readied(self, sample, features)
            if self._search_traits().prepare_key is not None:
                sample = replace(sample, prepared=self._prepare(sample.prior_only()))
            task = task_of(self, sample)
            fitted = self._train(sample, task)
            evidence = self._evidence(fitted, sample)
            evidence = replace(evidence, breaches=(*breaches, *evidence.breaches))
            install(self, fitted, evidence, sample, task)
            self._remember_search(breaches, sample)
            for warning in fitted.warnings():
                warnings.warn(warning, stacklevel=3)
        return self

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "prior_mask_")

    def _read_query(self, X: Any) -> Any:
        check_is_fitted(self)
        return self._read(X, reset=False)


class CertifiedClassifier(ClassifierMixin, CertifiedEstimator):
    """A certified estimator of class labels. A subclass also writes ``decision_function``."""

    def predict(self, X: Any) -> NDArray:
        """Classify rows. This is the classifier that ``risk_bound`` is about.

        Parameters
        ----------
        X : array-like of shape (n_samples, ...)
            The rows to classify.

        Returns
        -------
        ndarray of shape (n_samples,)
            Labels. A tie goes to the first of the tied ``classes_``.
        """
        scores = self.decision_function(X)
        return self.classes_[winners(scores)]

    def _read_targets(self, y: Any) -> Targets:
        return read_labels(y)
