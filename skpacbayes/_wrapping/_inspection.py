"""What can be seen from outside a model, and what a wrapper takes over from it."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, MetaEstimatorMixin, is_regressor
from sklearn.dummy import DummyClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils import Tags, get_tags
from sklearn.utils.validation import check_consistent_length, validate_data

from .._core._containers import indexable_rows, is_outside_memory, take
from .._core._fingerprint import as_array
from .._core._nesting import unwrap
from .._core._probe import MIXING_FIX, mixes_rows

_KINDS = ("classifier", "regressor")

# What can be seen from outside a model: its kind, and whether it mixes rows.


def check_wrapped(estimator: Any, expected: str = "classifier") -> None:
    """Refuse a model of another kind. Some searches do not pass their estimator's type on."""
    kind: Any = None
    if hasattr(estimator, "__sklearn_tags__") and not isinstance(estimator, type):
        inner = getattr(estimator, "estimator", None)
        kind = get_tags(estimator).estimator_type or (
            None if inner is None else get_tags(inner).estimator_type
        )
    if kind != expected:
        hint = f" For a {kind}, use Holdout{kind.title()}." if kind in _KINDS else ""
        raise ValueError(f"estimator must be a {expected}; got {estimator!r}.{hint}")


def wrapped_has(method: str) -> Callable[[Any], bool]:
    """Make a test of whether a wrapper's model has a method, before or after its fit."""

    def check(wrapper: Any) -> bool:
        trained = vars(wrapper).get("estimator_")
        stands_in = trained is None or isinstance(trained, DummyClassifier)
        return hasattr(wrapper.estimator if stands_in else trained, method)

    return check


def refuse_mixing(model: Any, X: Any) -> None:
    """Refuse a model, or a plain function, whose answer for a row depends on the other rows."""
    if not getattr(model, "_row_by_row", False) and _mixes(model, X):
        raise ValueError(
            "The model treats a row differently alone and in a batch, so predict would not be "
            f"the model that was certified. {MIXING_FIX} Where nearest neighbours tie, "
            'rounding can do this too: use algorithm="ball_tree".'
        )


def _mixes(model: Any, X: Any) -> bool:
    gives_numbers = isinstance(model, BaseEstimator) and is_regressor(model)
    if mixes_rows(getattr(model, "predict", model), X, labels=not gives_numbers):
        return True
    for method in ("decision_function", "predict_proba"):  # scores move where no label happens to
        # It may lack the method, only claim to have it, or answer with a table for each output.
        with suppress(Exception):
            return mixes_rows(getattr(model, method), X)
    return False


def is_frozen(model: Any) -> bool:
    """Say whether `model` is, or holds, a predictor that was trained beforehand."""
    # A frozen KMeans has predict too, but in front of a classifier it is just a step.
    return _ends_frozen(model) or any(
        isinstance(part, FrozenEstimator)
        and hasattr(part, "predict")
        and not hasattr(part, "transform")
        for part in model.get_params().values()
    )


def _ends_frozen(item: Any) -> bool:
    """Look wherever a predictor may stand: in any parameter, but not before a pipeline's end."""
    if isinstance(item, FrozenEstimator):
        return True
    if isinstance(item, Pipeline):
        return _ends_frozen(item[-1])
    if isinstance(item, BaseEstimator):
        item = item.get_params(deep=False)
    parts = list(item.values()) if isinstance(item, dict) else item
    return isinstance(parts, list | tuple) and any(map(_ends_frozen, parts))


# Skip a file's empty lines wherever a model that reads raw tables is fitted or measured.


def table_reader(model: Any) -> Any:
    """Find such a model at the end of any pipelines, searches and wrappers, or give None."""
    while model is not None and not hasattr(model := unwrap(model).final, "_filled_rows"):
        model = getattr(model, "estimator", None)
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


# The scikit-learn side of an estimator that hands X on untouched.


class WrapperMixin(MetaEstimatorMixin):
    """Take whatever X the wrapped `estimator` takes."""

    estimator: Any

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags = get_tags(self.estimator).input_tags
        return tags

    def _read(self, X: Any, *, reset: bool) -> Any:
        X = indexable_rows(X)
        if not reset and table_reader(self.estimator) is not None:
            return X  # it finds its columns by name, in whatever order they come
        table = as_array(X) if isinstance(X, list | tuple) else X
        if getattr(table, "ndim", 2) == 2:  # else they are texts or lists of tokens, or the like
            validate_data(self, X, reset=reset, skip_check_array=True)
        return X
