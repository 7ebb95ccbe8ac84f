"""The contract that every certified estimator keeps.

The selector, the verifier and the plots call the methods of `CertifiedEstimator`, and no other
private name of an estimator. None of those methods but `_read` changes the estimator.
"""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Generator, Mapping, Sequence
from typing import Any, ClassVar, Self

from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from .._storage import Versioned
from ..risks._argument import named_risks
from ._arguments import Targets, make_sample, read_labels
from ._containers import indexable_rows
from ._install import fresh_fit, install, task_of
from ._parameters import SHARED_RULES, Rule, check_parameters
from ._records import Evidence, Fitted, Result, SearchTraits
from ._sample import Sample, draw_seed
from ._scores import winners
from ._task import Task

# A candidate's position among those given, and how it ended.
Path = Generator[tuple[int, Result | Exception], None, None]


class CertifiedEstimator(Versioned, BaseEstimator, ABC):
    """Validate, split, train and certify, for any kind of target.

    A subclass has the parameters ``delta``, ``risk`` and ``random_state``, writes the abstract
    methods, and predicts from its fitted attributes. Those end in an underscore, private ones too.
    """

    __metadata_request__fit: ClassVar = {"groups": True, "prior_mask": True}
    _rules: ClassVar[Mapping[str, Rule]] = SHARED_RULES

    delta: float
    risk: Any
    prior_fraction: Any
    random_state: Any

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
    def _evidence(self, fitted: Any, sample: Sample) -> Evidence:
        """Measure a model on the bound rows, without training. Verification calls it again."""

    def _check_parameters(self) -> None:
        """Refuse bad parameters before any data is read."""
        check_parameters(self, self._rules)
        named_risks(self.risk)

    def _check_sample(self, sample: Sample) -> None:
        """Refuse, before any training, a sample that the proof or the solver cannot take."""
        if sample.rows.groups is None:
            return
        if not self._search_traits().covers_groups:
            raise ValueError(
                f"{type(self).__name__} cannot take groups: its proof needs independent rows. "
                "Use PriorSVC, ProbitClassifier or HoldoutClassifier."
            )
        if not all(risk._covers_groups for risk in named_risks(self.risk).values()):
            raise ValueError('risk="balanced" is not proved for groups; use risk="error".')

    def _train_path(
        self, candidates: Sequence[Self], sample: Sample, tasks: Sequence[Task]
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

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        groups: Any = None,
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
        prior_mask : array-like of bool, shape (n_samples,), optional
            The prior rows, in place of the random split. It must be chosen without looking at
            the data, and may not mark rows that were derived from the other rows.

        Returns
        -------
        self
            The fitted estimator, with ``certificate_`` and ``prior_mask_``.
        """
        with fresh_fit(self):
            self._check_parameters()
            features = self._read(X, reset=True)
            sample = make_sample(
                indexable_rows(X),
                self._read_targets(y),
                sample_weight,
                groups,
                prior_mask,
                prior_fraction=self._search_traits().prior_share,
                seed=draw_seed(self.random_state),
            )
            self._check_sample(sample)
            sample = sample.with_features(features)
            task = task_of(self, sample)
            fitted = self._train(sample, task)
            install(self, fitted, self._evidence(fitted, sample), sample, task)
            for warning in fitted.warnings():
                warnings.warn(warning, stacklevel=2)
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
