"""The hold-out: train a clone on the prior rows, and count its losses on the bound rows."""

from collections.abc import Callable, Iterator, Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.stats import rankdata
from sklearn import get_config
from sklearn.base import clone
from sklearn.dummy import DummyClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags
from sklearn.utils.metadata_routing import get_routing_for_object
from sklearn.utils.validation import check_array

from .._certificate import CertificateWarning
from .._certifiers._held_out import HeldOutCertifier, HeldOutProof
from .._core._aims import steers
from .._core._method import Method, Proof, Searchable
from .._core._nesting import unwrap
from .._core._sample import FOLDS, Sample, SampleRows
from .._core._task import Task
from .._strategies import ChooseOne, Strategy
from ..risks._base import Detail, Risk, needs_scores
from ._aiming import deciding, searching_by, weighs_classes, weighted
from ._inspection import filled_rows, is_frozen, refuse_mixing
from ._trained import TrainedModel

# Train a clone of a wrapped model on the prior rows.


# Fits a model on X and y, and gives it back with any warnings.
Fit = Callable[..., tuple[Any, Sequence[Warning]]]


def _own_fit(model: Any, X: Any, y: Any, **params: Any) -> tuple[Any, Sequence[Warning]]:
    model.fit(X, y, **params)
    return model, ()


def train_clone(
    estimator: Any, sample: Sample, risk: Risk | None = None, fit: Fit = _own_fit
) -> TrainedModel:
    """Train on the sample's prior rows for a `risk`, and note what the result assumes."""
    if get_tags(estimator).input_tags.pairwise:
        shape = check_array(sample.rows.X, accept_sparse="csr").shape
        if shape[0] != shape[1]:
            raise ValueError(f"A precomputed kernel must be a square matrix; got {shape}.")
    prior, bound = sample.prior, sample.bound
    trained = train_on(estimator, prior, sample.classes, risk, fit)
    refuse_mixing(trained.model, trained.columns((prior if len(prior) else bound).X))
    if trained.costs is not None:
        refuse_mixing(trained.predict, prior.X)
    assumptions = ["unseen_rows"] if is_frozen(estimator) else []
    if prior.params:
        assumptions.append("blind_fit_params")
    return replace(trained, assumptions=tuple(assumptions))


def with_frozen_note(trained: TrainedModel) -> TrainedModel:
    """Warn that a hold-out cannot keep its bound rows from a model that is already trained."""
    if "unseen_rows" not in trained.assumptions:
        return trained
    note = CertificateWarning(
        "The wrapped model is frozen, so it was trained elsewhere. The certificate is false if "
        "it has seen any of these rows. If it has not, certify(model, X, y) counts them all."
    )
    return replace(trained, notes=(*trained.notes, note))


def cross_validated(estimator: Any, prior: Sample, risk: Risk) -> tuple[NDArray, NDArray]:
    """Predict each prior row by a clone that has not seen it, and score it if the risk asks."""
    rows, classes = prior.rows, prior.classes
    predicted = classes[(rows.y + 1) % len(classes)]  # with a single unit, every row is wrong
    scores = np.zeros((len(rows), len(classes)))
    for held, model in fold_models(estimator, prior, risk):
        predicted[held] = model.answers(rows.take(held))
        if needs_scores([risk]):  # as ranks, since each clone has its own scale
            own = model.scores(rows.take(held).X, classes)
            scores[held] = rankdata(own, axis=0) / (len(held) + 1)
    return predicted, scores


def fold_models(
    estimator: Any,
    prior: Sample,
    risk: Risk | None = None,
    n_folds: int = FOLDS,
    fit: Fit = _own_fit,
) -> Iterator[tuple[NDArray, TrainedModel]]:
    """Yield each fold of the prior rows, with a clone that is trained on the others."""
    rows = prior.rows
    folds = rows.folds(n_folds, prior.seed)
    for fold in np.unique(folds) if folds.any() else ():
        others = rows.take(np.flatnonzero(folds != fold))
        yield np.flatnonzero(folds == fold), train_on(estimator, others, prior.classes, risk, fit)


def train_on(
    estimator: Any,
    rows: SampleRows,
    classes: Any = (),
    risk: Risk | None = None,
    fit: Fit = _own_fit,
) -> TrainedModel:
    """Train a clone on some rows: a classifier of `classes`, or without any a regressor."""
    columns = rows.index if get_tags(estimator).input_tags.pairwise else None
    if isinstance(estimator, FrozenEstimator):
        return TrainedModel(estimator, columns)
    if not len(rows):
        raise ValueError(
            "There are no prior rows to train the wrapped model on: it needs two groups or more, "
            "and a prior_mask must mark some rows."
        )
    X = TrainedModel(None, columns).columns(rows.X)
    if not len(classes):
        model = clone(estimator)  # it gets copies, since it may work in place
        model.fit(deepcopy(X), rows.y.copy(), **_fit_params(estimator, rows))
        return TrainedModel(model, columns)
    y = classes[rows.y]
    if len(np.unique(rows.y[rows.weight > 0])) < 2 and not is_frozen(estimator):
        only = y[np.full(len(y), rows.weight.argmax())]
        note = UserWarning(
            "The prior rows have only one class, so a constant classifier stands in for the "
            "wrapped model. Raise prior_fraction, or collect more rows."
        )
        constant = DummyClassifier(strategy="constant", constant=only[:1]).fit(X, only)
        return TrainedModel(constant, columns, notes=(note,))
    known = np.unique(y)  # which other classes there are may rest on one bound row
    aim = risk if risk is not None and steers(risk, known) and not is_frozen(estimator) else None
    weighs = aim is not None and weighs_classes(estimator) and _may_weigh(estimator)
    params = _fit_params(estimator, weighted(rows, classes, aim) if aim and weighs else rows)

    def fitted(targets: NDArray, labels: NDArray | None = None) -> TrainedModel:
        """Train on a copy of X, since the model may work in place."""
        if aim is None:
            model, notes = fit(clone(estimator), deepcopy(X), targets, **params)
            return TrainedModel(model, columns, labels, notes=tuple(notes))
        trained = TrainedModel(clone(estimator), columns, labels)
        with searching_by(aim, trained.model, known, labels, decides=not weighs):
            trained.model.fit(deepcopy(X), targets, **params)
        return trained if weighs else deciding(trained, aim, deepcopy(X), y, rows.weight)

    try:
        return fitted(y)
    except ValueError as error:
        # XGBoost takes only the labels 0, 1, …, and the split may have left a gap in those.
        if y.dtype.kind not in "iuf" or "Invalid classes inferred" not in str(error):
            raise
    return fitted(np.searchsorted(known, y), known)


def _may_weigh(estimator: Any) -> bool:
    routing = get_config()["enable_metadata_routing"]
    return not routing or _requests(estimator, "fit", "sample_weight")


def _fit_params(estimator: Any, rows: SampleRows) -> dict[str, Any]:
    """Address the weights and the groups to whoever takes them, with routing on or off."""
    routing = get_config()["enable_metadata_routing"]
    params: dict[str, Any] = {}
    if (rows.weight != 1).any():
        params[f"{'' if routing else unwrap(estimator).prefix}sample_weight"] = rows.weight
    if rows.groups is not None:
        if routing:
            takers = [""] if _requests(estimator, "fit", "groups") else []
        else:
            takers = [prefix for prefix, step in _steps(estimator) if _splits_by_group(step)]
        params |= {f"{prefix}groups": rows.groups for prefix in takers}
    return {**params, **rows.params.shared, **rows.params.per_row}


def _splits_by_group(model: Any) -> bool:
    cv = getattr(model, "__dict__", {}).get("cv")
    if not hasattr(cv, "get_n_splits"):
        return getattr(model, "_splits_by_group", False)
    # A splitter that cannot say is given them, as GridSearchCV would.
    return not hasattr(cv, "get_metadata_routing") or _requests(cv, "split", "groups")


def _requests(consumer: Any, method: str, name: str) -> bool:
    return bool(get_routing_for_object(consumer).consumes(method, [name]))


def _steps(model: Any, prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Yield the steps of nested pipelines, each with the prefix of its fit parameters."""
    if not isinstance(model, Pipeline):
        yield prefix, model
        return
    for name, step in model.steps:
        yield from _steps(step, f"{prefix}{name}__")


@dataclass(frozen=True, eq=False)
class HoldOut(Method, Searchable):
    """Any classifier, which never sees a bound row."""

    estimator: Any
    share: float  # of the rows, to train on

    takes_fit_params = True

    def prior_share(self, *, with_steps: bool) -> float:
        """Give the same with steps or without."""
        return self.share

    def counted_rows(self, X: Any, y: Any) -> NDArray | None:
        """Skip the rows that the wrapped model would."""
        return filled_rows(self.estimator, X, y)

    @property
    def detail(self) -> Detail:
        """Every risk."""
        return Detail.SCORES

    @property
    def strategy(self) -> Strategy:
        """Cross-validation predicts a hold-out's bound well, so a search need pay nothing."""
        return ChooseOne()

    def estimate(self, path: Sequence[Self], prior: Sample, task: Task) -> list[float]:
        """Cross-validate each wrapped model."""
        answers = (cross_validated(method.estimator, prior, task.first) for method in path)
        return [task.with_answers(*own).estimate(task.first) for own in answers]

    def train(self, sample: Sample, task: Task) -> TrainedModel:
        """Train a clone, unless the model is frozen; the user is told of that."""
        trained = train_clone(self.estimator, sample, task.first)
        return with_frozen_note(replace(trained, ranks=needs_scores(task.risks.values())))

    def proof(self, fitted: TrainedModel, sample: Sample) -> Proof:
        """Put the model to the test of the bound rows."""
        scores = fitted.scores(sample.bound.X, sample.classes) if fitted.ranks else None
        certifier = HeldOutCertifier(fitted.answers(sample.bound), scores)
        return HeldOutProof(certifier, fitted.assumptions)

    def restore(self, estimator: Any) -> TrainedModel:
        """Read ``estimator_``."""
        return TrainedModel.stored_in(estimator)
