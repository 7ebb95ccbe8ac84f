"""The contract that every certified estimator keeps, and that the selector relies on."""

import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from math import log, nan
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from .._certificate import Certificate
from ._fingerprint import digest
from ._parameters import SHARED_RULES, Rule, check_parameters
from ._sample import Rows, Sample, draw_seed, indexable_rows, make_sample
from ._task import Bounds, Task, Terms, empirical_risk, unit_shares


@dataclass(frozen=True)
class Trial:
    """How one candidate of a search ended."""

    status: str
    risk_bound: float = 1.0
    gibbs_bound: float | None = 1.0
    keep: Callable[[], None] | None = None  # completes the candidate as a fitted estimator
    error: Exception | None = None
    warning: Warning | None = None  # for the user, should this candidate be kept

    @classmethod
    def failed(cls, error: Exception) -> "Trial":
        """Record a candidate that raised."""
        return cls("failed", nan, nan, error=error)

    def score(self, criterion: str) -> float:
        """Give the figure by which candidates are ranked."""
        if criterion == "gibbs_bound" and self.gibbs_bound is not None:
            return self.gibbs_bound
        return self.risk_bound


@contextmanager
def fresh_fit(estimator: Any) -> Iterator[None]:
    """Drop an earlier fit, and leave nothing of this one if it fails or is interrupted."""

    def forget() -> None:
        for name in [n for n in vars(estimator) if n.endswith("_") and not n.startswith("__")]:
            delattr(estimator, name)

    forget()
    try:
        yield
    except BaseException:
        forget()
        raise


class CertifiedClassifier(ClassifierMixin, BaseEstimator):
    """Validate, split, train and certify.

    A subclass has the parameters ``delta``, ``risk`` and, if it splits, ``prior_fraction`` and
    ``random_state``. It writes `_read`, `_train`, `_bounds`, `_model_state` and
    ``decision_function``. Its fitted attributes, private ones too, end in an underscore.
    """

    __metadata_request__fit: ClassVar = {"groups": True, "prior_mask": True}

    _rules: ClassVar[Mapping[str, Rule]] = SHARED_RULES
    # Candidates that differ only in these parameters reach `_trials` together.
    _path_parameters: ClassVar[frozenset[str]] = frozenset()
    _covers_groups: ClassVar[bool] = True
    _releases_gil: ClassVar[bool] = False  # whether a search should use threads
    _method: Any  # the certificate's code for the inequality; a string or a property

    delta: float
    risk: str
    prior_fraction: Any
    random_state: Any

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        groups: Any = None,
        prior_mask: Any = None,
    ) -> Self:
        """Train the classifier and certify it.

        Parameters
        ----------
        X : array-like of shape (n_samples, ...)
            Independent draws from the population that the model will meet.
        y : array-like of shape (n_samples,)
            Class labels.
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
            self._check(grouped=groups is not None)
            features = self._read(X, reset=True)
            sample = make_sample(
                indexable_rows(X),
                y,
                sample_weight,
                groups,
                prior_mask,
                prior_fraction=self._prior_share(needed=False),
                seed=draw_seed(self.random_state),
            )
            self._check_size(sample)
            (trial,) = self._trials([self], sample.with_features(features), n_priors=1)
            if trial.error is not None:
                raise trial.error
            assert trial.keep is not None
            trial.keep()
            if trial.warning is not None:
                warnings.warn(trial.warning, stacklevel=2)
        return self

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
        return self._labels(self.decision_function(X))

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "certificate_")

    def _labels(self, scores: NDArray) -> NDArray:
        return self.classes_[(scores > 0).astype(int) if scores.ndim == 1 else scores.argmax(1)]

    def _read_query(self, X: Any) -> Any:
        check_is_fitted(self)
        return self._read(X, reset=False)

    # What a subclass must write.

    def _read(self, X: Any, *, reset: bool) -> Any:
        """Validate X, and record its features if `reset`."""
        raise NotImplementedError

    def _train(self, sample: Sample) -> None:
        """Set the fitted attributes. ``classes_`` and ``prior_mask_`` are already there."""
        raise NotImplementedError

    def _bounds(self, sample: Sample, task: Task) -> Bounds:
        """Certify the fitted attributes without training. Verification calls it again."""
        raise NotImplementedError

    def _model_state(self, sample: Sample) -> Sequence[Any]:
        """List the arrays that determine what ``predict`` does."""
        raise NotImplementedError

    # What a subclass may refine.

    def _check(self, *, grouped: bool) -> None:
        """Refuse bad parameters before any work is done."""
        check_parameters(self, self._rules)
        if grouped and not self._covers_groups:
            raise ValueError(
                f"{type(self).__name__} cannot take groups: its proof needs independent rows. "
                "Use PriorSVC, ProbitClassifier or HoldoutClassifier."
            )
        if grouped and self.risk == "balanced":
            raise ValueError('risk="balanced" is not proved for groups; use risk="error".')

    def _check_size(self, sample: Sample) -> None:
        """Refuse, by its numbers of rows alone, a sample that would take too long."""

    def _prior_share(self, *, needed: bool) -> float:
        """Give the fraction of prior rows. `needed` says that earlier steps must be fitted."""
        return self.prior_fraction

    def _posterior_only(self) -> frozenset[str]:
        """Name the parameters that a search may vary without paying for them."""
        return frozenset()

    def _default_grid(self) -> dict[str, list[Any]] | None:
        """Give the grid of ``param_grid="auto"``, if there is one."""
        return None

    def _assumptions(self) -> tuple[str, ...]:
        """Name what this estimator assumes beyond the usual."""
        return ("known_classes",)

    def _rests_on(self, sample: Sample) -> bool:
        """Say whether the training rows that the model keeps are those of `sample`."""
        return True

    def _screens(self) -> bool:
        """Say whether a search should choose among candidates inside the prior rows."""
        return False

    def _screen(
        self, candidates: Sequence[Self], prior: Rows, classes: NDArray, seed: int
    ) -> list[float | Exception]:
        """Estimate each candidate's risk from the prior rows alone."""
        raise NotImplementedError

    def _trials(self, candidates: Sequence[Self], sample: Sample, n_priors: int) -> list[Trial]:
        """Try candidates that differ only in `_path_parameters`, each paying for `n_priors`."""
        trials = []
        for candidate in candidates:
            try:
                candidate._adopt(sample, n_priors)
                candidate._train(sample)
                bounds = candidate._bounds(sample, candidate._task(sample, n_priors))
                candidate.certificate_ = candidate._certificate(sample, n_priors, bounds)
                trials.append(Trial("ok", bounds.risk_bound, bounds.gibbs_bound, lambda: None))
            except Exception as error:
                trials.append(Trial.failed(error))
        return trials

    # Shared steps.

    def _adopt(self, sample: Sample, n_priors: int) -> None:
        self._n_priors_ = n_priors
        self.classes_ = sample.classes
        self.prior_mask_ = sample.prior_mask

    def _task(self, sample: Sample, n_priors: int, recorded: Terms | None = None) -> Task:
        bound, costs = sample.bound, {"search_cost": log(n_priors)}
        return Task(
            bound.y, bound.groups, len(sample.classes), self.risk, self.delta, costs, recorded
        )

    def _certificate(self, sample: Sample, n_priors: int, bounds: Bounds) -> Certificate:
        rows, mask = sample.rows, sample.prior_mask
        unit = "rows" if rows.groups is None else "groups"
        classes = tuple(map(_plain, sample.classes.tolist()))
        per_class = bounds.class_bounds

        own = self._assumptions()
        if self.risk == "balanced" and "known_classes" not in own:  # it is a mean over them
            own = ("known_classes", *own)

        def count(part: NDArray) -> int:
            return int(part.sum()) if rows.groups is None else len(np.unique(rows.groups[part]))

        return Certificate(
            risk_bound=bounds.risk_bound,
            gibbs_bound=bounds.gibbs_bound,
            class_bounds=None if per_class is None else dict(zip(classes, per_class, strict=True)),
            delta=float(self.delta),
            risk=str(self.risk),
            majority_error=_majority_error(rows, self.risk),
            method=self._method,
            classes=classes,
            n_bound_rows=count(~mask),
            n_prior_rows=count(mask),
            unit=unit,
            n_priors=n_priors,
            terms=bounds.terms,
            assumptions=(
                f"iid_{unit}",
                "no_earlier_fit",
                "no_outer_search",
                "single_seed",
                "row_by_row",
                *own,
                *(("blind_mask", "no_derived_rows") if sample.mask_given else ()),
            ),
            data_digest=sample.digest,
            model_digest=digest(*self._model_state(sample)),
        )


def _plain(label: Any) -> Any:
    label = label.item() if isinstance(label, np.generic) else label
    return label if isinstance(label, str | int | float) else str(label)


def _majority_error(rows: Rows, risk: str) -> float:
    if risk == "error" and rows.groups is None:
        return float(len(rows) - np.bincount(rows.y).max()) / len(rows)
    commonest = np.bincount(rows.y, unit_shares(len(rows), rows.groups)[0]).argmax()
    return round(empirical_risk(rows.y != commonest, rows.y, rows.groups, risk), 12)
