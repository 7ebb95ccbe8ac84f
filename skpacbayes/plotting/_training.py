"""Recover the rows on which a model was certified."""

from typing import Any

from .._core._base import CertifiedClassifier
from .._core._sample import Sample, indexable_rows, make_sample
from .._verification import _unwrap, verify_certificate


def training_sample(model: Any, X: Any, y: Any, groups: Any) -> tuple[CertifiedClassifier, Sample]:
    """Give a model's certified estimator, and its training sample as that estimator read it."""
    try:  # other rows would give a plausible picture of a bound that nobody proved
        verify_certificate(model, X, y, groups=groups)
    except ValueError as error:
        error.add_note("This plot needs a fitted model, and the X, y and groups that fit had.")
        raise
    stages, final, _ = _unwrap(model)
    for steps in stages:
        X = steps.transform(X)
    X, mask = indexable_rows(X), final.prior_mask_
    sample = make_sample(X, y, None, groups, mask, prior_fraction=0, seed=0, warn=False)
    return final, sample.with_features(final._read(X, reset=False))
