"""Fit and run a pipeline's leading steps, so that they are one fixed map from a row to features.

Steps may work in place (``copy=False``), so each call gets its own copy of X. Otherwise the next
candidate would be certified on rows that were transformed twice.
"""

from copy import deepcopy
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import clone
from sklearn.pipeline import Pipeline

from .._core._containers import indexable_rows, take, unseen_categories
from .._core._sample import Sample

_PROBE_ROWS = 32


def fit_steps(steps: Pipeline, sample: Sample) -> Pipeline:
    """Fit a pipeline's leading steps on the prior rows alone."""
    prior = sample.prior
    if not len(prior):
        raise ValueError("The pipeline's leading steps have no prior rows to be fitted on.")
    fitted = clone(steps).fit(deepcopy(prior.X), sample.classes[prior.y])
    _refuse_mixing(fitted, take(prior.X, np.arange(min(len(prior), _PROBE_ROWS))))
    return fitted


def transform(steps: Pipeline, X: Any) -> Any:
    """Run fitted steps over rows that they may not have seen."""
    with unseen_categories():
        return indexable_rows(steps.transform(deepcopy(X)))


def _refuse_mixing(steps: Pipeline, X: Any) -> None:
    """Check that a row comes out the same alone as in a batch."""
    first = np.arange(1)
    outputs = take(transform(steps, X), first), transform(steps, take(X, first))
    together, alone = (v.toarray() if sparse.issparse(v) else np.asarray(v) for v in outputs)
    same = together.shape == alone.shape
    if same and together.dtype.kind == alone.dtype.kind == "f":
        # Single-precision steps round differently with the size of the batch.
        slack = 1e-3 * np.abs(together[np.isfinite(together)]).max(initial=0)
        same = np.allclose(together, alone, rtol=0, atol=slack, equal_nan=True)
    if not same:
        raise ValueError(
            "The pipeline's steps transform a row differently alone and in a batch, so predict "
            "would not be the classifier that was certified. Learn statistics in a step's fit "
            "(StandardScaler, not FunctionTransformer(scale)), and keep transform deterministic."
        )
