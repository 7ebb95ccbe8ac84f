"""Tell whether fitting has left anything of the rows in a pipeline's step. In doubt, it has."""

import re
from collections.abc import Callable
from inspect import signature
from typing import Any

import joblib
from sklearn.base import BaseEstimator, clone
from sklearn.compose import ColumnTransformer, make_column_selector
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import FeatureUnion, Pipeline
from sklearn.utils import get_tags

_BOOKKEEPING = (
    "n_features_in_",
    "feature_names_in_",
    "_sklearn_output_config",
    "_metadata_request",
)


def _lists_categories(encoder: Any) -> bool:
    rare = encoder.min_frequency is not None or encoder.max_categories is not None
    return not (isinstance(encoder.categories, str) or rare)


def _only_fills(imputer: Any) -> bool:
    if imputer.strategy != "constant" or imputer.add_indicator:
        return False
    return len(imputer.get_feature_names_out()) == imputer.n_features_in_  # none dropped as empty


# scikit-learn's steps whose fitted state follows from their settings and the number of columns.
_BLIND: dict[str, Callable[[Any], bool]] = {
    "PolynomialFeatures": lambda step: True,
    "GaussianRandomProjection": lambda step: True,
    "SparseRandomProjection": lambda step: True,
    "PolynomialCountSketch": lambda step: True,
    "SkewedChi2Sampler": lambda step: True,
    "RBFSampler": lambda step: step.gamma != "scale",
    "OneHotEncoder": _lists_categories,
    "OrdinalEncoder": _lists_categories,
    "StandardScaler": lambda step: not (step.with_mean or step.with_std),
    "SimpleImputer": _only_fills,
    "CountVectorizer": lambda step: step.vocabulary is not None,
    "TfidfVectorizer": lambda step: step.vocabulary is not None and not step.use_idf,
    "TfidfTransformer": lambda step: not step.use_idf,
}

_SKRUB_PICKERS = ("SelectCols", "DropCols", "Drop", "ApplyToCols")
# skrub's selectors that go by the columns' names or types, and not by their values.
_BY_SCHEMA = {
    *("all", "cols", "glob", "regex", "filter_names", "has_dtype"),
    *("numeric", "integer", "float", "boolean", "string", "categorical", "any_date"),
}


def has_learnt(step: Any) -> bool:
    """Say whether a fitted step holds anything that may have come from its rows."""
    if isinstance(step, str | None | FrozenEstimator):
        return False
    if isinstance(step, Pipeline | FeatureUnion):
        parts = step.steps if isinstance(step, Pipeline) else step.transformer_list
        return any(has_learnt(part) for _, part in parts)
    if isinstance(step, ColumnTransformer):
        # A function of the user's may have picked the columns by their values.
        pickers = [columns for *_, columns in step.transformers if callable(columns)]
        by_name = all(isinstance(picker, make_column_selector) for picker in pickers)
        return not by_name or any(has_learnt(part) for _, part, _ in step.transformers_)
    if type(step).__module__.startswith("skrub") and type(step).__name__ in _SKRUB_PICKERS:
        return _picker_has_learnt(step)
    if isinstance(step, BaseEstimator) and not get_tags(step).requires_fit:
        return False
    if (name := sklearn_name(type(step))) in _BLIND:
        return not _BLIND[name](step)
    try:
        return _has_changed(step)
    except Exception:  # it cannot be cloned, or its state cannot be compared
        return True


def _picker_has_learnt(step: Any) -> bool:
    """Judge a step of skrub's that picks columns, and may apply a transformer to them."""
    state = vars(step)
    words = re.sub(r"'[^']*'", "", repr([state.get("cols"), state.get("exclude_cols")]))
    if set(re.findall(r"(\w+)\(", words)) - _BY_SCHEMA - {"Index", "array"}:
        return True
    parts = [state.get("transformer_"), *state.get("transformers_", {}).values()]
    return any(map(has_learnt, parts))


def sklearn_name(kind: type) -> str:
    """Give the name of a class of scikit-learn's, without importing it; of any other, nothing."""
    return kind.__name__ if kind.__module__.startswith("sklearn.") else ""


def sklearn_names(model: Any) -> set[str]:
    """Give the names of the classes of scikit-learn's that a model is an instance of."""
    return set(map(sklearn_name, type(model).__mro__))


def _has_changed(step: Any) -> bool:
    """Compare a step with a new one, since not everybody marks what is learnt with a "_"."""
    state = {
        name: value
        for name, value in getattr(step, "__dict__", {}).items()
        if name not in _BOOKKEEPING and not (value is True and "fitted" in name)
    }
    if hasattr(step, "get_params"):
        new = clone(step)
    else:
        settings = signature(type(step)).parameters.keys() & state.keys()
        new = type(step)(**{name: clone(state[name], safe=False) for name in settings})
    return not all(name in vars(new) and _same(v, vars(new)[name]) for name, v in state.items())


def _same(one: Any, other: Any) -> bool:
    return one is other or joblib.hash(one) == joblib.hash(other)
