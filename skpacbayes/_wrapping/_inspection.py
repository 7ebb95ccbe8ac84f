"""What can be seen from outside a model: its kind, and whether it mixes rows."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from sklearn.base import BaseEstimator
from sklearn.dummy import DummyClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags

from .._core._probe import MIXING_FIX, mixes_rows


def check_wrapped(estimator: Any) -> None:
    """Refuse what is plainly no classifier. Some searches do not pass their estimator's type on."""
    kind: Any = None
    if hasattr(estimator, "__sklearn_tags__") and not isinstance(estimator, type):
        inner = getattr(estimator, "estimator", None)
        kind = get_tags(estimator).estimator_type or (
            None if inner is None else get_tags(inner).estimator_type
        )
    if kind != "classifier":
        raise ValueError(f"estimator must be a classifier; got {estimator!r}.")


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
            f"the classifier that was certified. {MIXING_FIX} Where nearest neighbours tie, "
            'rounding can do this too: use algorithm="ball_tree".'
        )


def _mixes(model: Any, X: Any) -> bool:
    if mixes_rows(getattr(model, "predict", model), X, labels=True):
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
