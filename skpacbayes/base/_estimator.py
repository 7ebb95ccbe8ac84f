"""The public contract. It keeps the library's own, which thus stays free to change."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray
from sklearn.base import ClassifierMixin
from sklearn.utils import get_tags
from sklearn.utils.validation import validate_data

from .._certifiers._held_out import HeldOutCertifier
from .._core import _contract, _records, _sample
from .._core._arguments import Targets, read_labels
from .._core._containers import indexable_rows
from .._core._parameters import SHARED_RULES, number
from .._core._sample import SET_ASIDE, Sample, stream
from .._core._task import Task
from .._wrapping._inspection import refuse_mixing
from ..risks._base import Detail, Outcomes
from ._certifier import OwnCertifier
from ._records import Evidence, Rows

_PARAMETERS = ("prior_fraction", "risk", "delta", "random_state")


@dataclass(frozen=True, eq=False)
class _Trained(_records.Fitted):
    """A third party's prior and model."""

    prior: Any
    model: Any
    seed: int  # of the streams, since verification must draw what `evidence` drew

    def attributes(self) -> dict[str, Any]:
        return {"prior_": self.prior, "model_": self.model, "_seed_": self.seed}

    def arrays(self, sample: Sample) -> Sequence[Any]:
        answers = self.answers(sample.bound)
        # A regressor's last digits differ from one machine to the next.
        return [answers.astype(np.float32) if answers.dtype.kind == "f" else answers]

    def answers(self, rows: _sample.SampleRows) -> NDArray:
        answers = np.asarray(self.model.predict(deepcopy(rows.X)))
        if answers.shape != rows.y.shape:
            raise ValueError(
                f"The model answers with shape {answers.shape}, but y has {rows.y.shape}."
            )
        return answers


class CertifiedEstimator(_contract.CertifiedEstimator):
    """The base of your own certified estimator, for any kind of target.

    Write `train_prior`, and you have a hold-out, for any risk. To learn from the bound rows too,
    also write `train` and `evidence`. Those methods return values and set no attribute.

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

    _rules: ClassVar = {
        "delta": SHARED_RULES["delta"],
        "prior_fraction": number("a number of at least 0 and below 1", lambda v: 0 <= v < 1),
    }

    @abstractmethod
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
        return np.asarray(self._restore().model.predict(X))

    def _writes(self, method: str) -> bool:
        return getattr(type(self), method) is not getattr(CertifiedEstimator, method)

    def _check_parameters(self) -> None:
        name = type(self).__name__
        if missing := [p for p in _PARAMETERS if p not in self.get_params(deep=False)]:
            raise TypeError(f"{name}.__init__ must take and store {', '.join(missing)}.")
        if self._writes("train") != self._writes("evidence"):
            raise TypeError(
                f"{name} must write both train and evidence, or neither: a model that has seen "
                "the bound rows needs a proof of its own."
            )
        if self._writes("predict"):
            raise TypeError(
                f"{name} must not write predict: the certificate is about the predict of the model "
                "that it trains. Put the rule there."
            )
        super()._check_parameters()

    def _search_traits(self) -> _records.SearchTraits:
        return _records.SearchTraits(
            prior_share=self.prior_fraction,
            share_with_steps=SET_ASIDE,
            detail=Detail.COSTS if self._writes("train") else Detail.PREDICTIONS,
            default_grid=self.default_grid(),
        )

    def _read(self, X: Any, *, reset: bool) -> Any:
        tags = get_tags(self)
        if tags.input_tags.pairwise:
            raise ValueError("A precomputed kernel would show bound rows to the prior.")
        if tags.no_validation:
            return indexable_rows(X)
        sparse = "csr" if tags.input_tags.sparse else False
        finite = "allow-nan" if tags.input_tags.allow_nan else True
        return validate_data(self, X, reset=reset, accept_sparse=sparse, ensure_all_finite=finite)

    def _read_targets(self, y: Any) -> Targets:
        if y is None:
            raise ValueError("This estimator requires y to be passed, but the target y is None.")
        return Targets(np.asarray(y))

    def _train(self, sample: Sample, task: Task) -> _Trained:
        seed, classes = sample.seed, sample.classes
        prior = self.train_prior(_handed(sample.prior, classes, seed, "train_prior"))
        model = prior
        if self._writes("train"):  # on a copy, or training in place would move the prior along
            model = self.train(deepcopy(prior), _handed(sample.bound, classes, seed, "train"))
        if not hasattr(model, "predict"):
            raise TypeError(f"The model needs a method predict; got {model!r}.")
        refuse_mixing(model, sample.bound.X)
        return _Trained(prior, model, seed)

    def _restore(self) -> _Trained:
        return _Trained(self.prior_, self.model_, self._seed_)  # type: ignore[attr-defined]

    def _evidence(self, fitted: _Trained, sample: Sample) -> _records.Proof:
        bound, classes = sample.bound, sample.classes
        assumed = () if classes is None else ("known_classes",)
        if not self._writes("train"):
            return _records.Proof(HeldOutCertifier(fitted.answers(bound)), assumed)
        return _records.Proof(self._certifier(fitted, sample), (*assumed, "valid_proof"))

    def _certifier(self, fitted: _Trained, sample: Sample) -> OwnCertifier:
        bound, classes = sample.bound, sample.classes
        rows = _handed(bound, classes, fitted.seed, "evidence")
        evidence = self.evidence(fitted.prior, fitted.model, rows)
        return OwnCertifier(evidence, Outcomes(bound.y, classes, fitted.answers(bound)).wrong)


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

    def _read_targets(self, y: Any) -> Targets:
        return read_labels(y)


def _handed(rows: _sample.SampleRows, classes: NDArray | None, seed: int, method: str) -> Rows:
    """Copy rows out, so that nothing that is done to them can change the bound."""
    y = rows.y if classes is None else classes[rows.y]
    # Numbered afresh: among all the rows, the numbers would tell of the other groups.
    groups = None if rows.groups is None else _sample.codes_of(rows.groups)
    X, y, weight, classes = deepcopy((rows.X, y, rows.weight, classes))
    return Rows(
        X=X, y=y, weight=weight, groups=groups, classes=classes, random=stream(seed, method)
    )
