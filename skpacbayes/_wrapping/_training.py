"""Train a clone of a wrapped model on the prior rows."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn import get_config
from sklearn.base import clone
from sklearn.dummy import DummyClassifier
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags
from sklearn.utils.validation import check_array

from .._core._sample import FOLDS, Rows, Sample
from ._trained import TrainedModel


def train_clone(estimator: Any, sample: Sample) -> TrainedModel:
    """Train on the sample's prior rows."""
    if get_tags(estimator).input_tags.pairwise:
        shape = check_array(sample.rows.X, accept_sparse="csr").shape
        if shape[0] != shape[1]:
            raise ValueError(f"A precomputed kernel must be a square matrix; got {shape}.")
    return _train(estimator, sample.prior, sample.classes)


def cross_validated(estimator: Any, prior: Sample) -> NDArray:
    """Predict each prior row by a clone that has not seen it."""
    rows, classes = prior.rows, prior.classes
    folds = rows.folds(FOLDS, prior.seed)
    predicted = classes[(rows.y + 1) % len(classes)]  # with a single unit, every row is wrong
    for fold in np.unique(folds) if folds.any() else ():
        held = np.flatnonzero(folds == fold)
        model = _train(estimator, rows.take(np.flatnonzero(folds != fold)), classes)
        predicted[held] = model.answers(rows.take(held))
    return predicted


def _train(estimator: Any, rows: Rows, classes: NDArray) -> TrainedModel:
    if not len(rows):
        raise ValueError(
            "HoldoutClassifier has no prior rows to train on: it needs two groups or more, "
            "and a prior_mask must mark some rows."
        )
    columns = rows.index if get_tags(estimator).input_tags.pairwise else None
    X, y = TrainedModel(None, columns).columns(rows.X), classes[rows.y]
    if len(np.unique(rows.y[rows.weight > 0])) < 2:
        only = y[np.full(len(y), rows.weight.argmax())]
        constant = DummyClassifier(strategy="constant", constant=only[:1])
        return TrainedModel(constant.fit(X, only), columns)
    model = clone(estimator)
    if (rows.weight == 1).all():
        return TrainedModel(model.fit(X, y), columns)
    prefix, last = "", model
    while isinstance(last, Pipeline) and not get_config()["enable_metadata_routing"]:
        prefix, last = f"{prefix}{last.steps[-1][0]}__", last.steps[-1][1]
    return TrainedModel(model.fit(X, y, **{f"{prefix}sample_weight": rows.weight}), columns)
