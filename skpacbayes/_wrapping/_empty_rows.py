"""Skip a file's empty lines wherever a model that reads raw tables is fitted or measured."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_consistent_length

from .._core._containers import indexable_rows, is_outside_memory, take


def table_reader(model: Any) -> Any:
    """Find such a model at the end of any pipelines, searches and wrappers, or give None."""
    while model is not None and not hasattr(model, "_filled_rows"):
        if isinstance(model, Pipeline):
            model = model[-1]
        else:
            model = getattr(model, "best_estimator_", getattr(model, "estimator", None))
    return model


def filled_rows(model: Any, X: Any, y: Any) -> NDArray | None:
    """Mark the rows that count for a model. None stands for all."""
    reader = table_reader(model)
    return None if reader is None or is_outside_memory(X) else reader._filled_rows(X, y)


def without_empty_rows(model: Any, X: Any, y: Any, *by_row: Any) -> list[Any]:
    """Give X, y and the other values by row, for the rows that count."""
    given = [X, y, *by_row]
    if (filled := filled_rows(model, X, y)) is None:
        return given
    check_consistent_length(*given)
    rows = np.flatnonzero(filled)
    X, y, *others = (None if v is None else take(indexable_rows(v), rows) for v in given)
    return [X, narrowed(y), *others]


def narrowed(y: Any) -> Any:
    """Give truths and numbers their own dtype again, where gaps have made objects of them."""
    labels = np.asarray(y)
    boxed = labels.dtype == object and all(isinstance(v, int | float) for v in labels.flat)
    return np.array(labels.tolist()) if boxed else y
