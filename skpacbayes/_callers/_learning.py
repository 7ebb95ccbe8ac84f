"""Tell whether fitting may have left anything of the rows in a pipeline's step. In doubt, it has.

A step is blind if its exact type is listed, if it is frozen, or if its fitting does nothing but
``return self``. A subclass is not its parent, since it may fit in its own way.
"""

from collections.abc import Callable
from inspect import unwrap
from types import CodeType
from typing import Any

from sklearn.base import TransformerMixin

from .._core._nesting import PIPELINES, exact_type
from ._code import keeps_state, returns_self, returns_transform


def is_blind(step: Any) -> bool:
    """Say whether a fitted step is known to hold nothing that came from its rows."""
    if isinstance(step, str | None):
        return True
    if (kind := exact_type(step)) in _BLIND:
        return _BLIND[kind](step)
    return _does_not_fit(step)


def _does_not_fit(step: Any) -> bool:
    fit, fit_transform, transform = (_code(step, n) for n in ("fit", "fit_transform", "transform"))
    if fit is None or transform is None or not returns_self(fit):
        return False
    if keeps_state(transform):  # it may learn from the first rows that it meets
        return False
    if not hasattr(step, "fit_transform") or fit_transform is _code(TransformerMixin()):
        return True
    return fit_transform is not None and returns_transform(fit_transform)


def _code(step: Any, name: str = "fit_transform") -> CodeType | None:
    """Give the code of a step's own method, inside the wrapper that ``set_output`` needs."""
    method: Any = getattr(step, name, None)
    if getattr(method, "__self__", None) is not step or not hasattr(method, "__func__"):
        return None

    def is_the_users(function: Any) -> bool:
        return not getattr(function, "__globals__", {}).get("__name__", "").startswith("sklearn.")

    return getattr(unwrap(method.__func__, stop=is_the_users), "__code__", None)


def _always(step: Any) -> bool:
    return True


def _lists_categories(encoder: Any) -> bool:
    rare = encoder.min_frequency is not None or encoder.max_categories is not None
    return not (isinstance(encoder.categories, str) or rare)


def _only_fills(imputer: Any) -> bool:
    if imputer.strategy != "constant" or imputer.add_indicator:
        return False
    return len(imputer.get_feature_names_out()) == imputer.n_features_in_  # none dropped as empty


def _all_blind(named_parts: list[tuple[Any, ...]]) -> bool:
    return all(is_blind(part) for _, part, *_ in named_parts)


def _transforms_columns_blindly(step: Any) -> bool:
    # A function of the user's may have picked the columns by their values.
    pickers = {exact_type(columns) for *_, columns in step.transformers if callable(columns)}
    return pickers <= {"sklearn.make_column_selector"} and _all_blind(step.transformers_)


def _applies_blindly(step: Any) -> bool:
    state = vars(step)
    parts = [state.get("transformer_"), *state.get("transformers_", {}).values()]
    by_schema = _by_schema(step.cols) and _by_schema(state.get("exclude_cols"))
    return by_schema and any(part is not None for part in parts) and all(map(is_blind, parts))


_TYPES = {
    "has_dtype",
    "numeric",
    "integer",
    "float",
    "boolean",
    "string",
    "categorical",
    "any_date",
}


def _by_schema(columns: Any) -> bool:
    """Say whether skrub picks these columns by their names or types, and not by their values."""
    kind = exact_type(columns)
    if kind in ("skrub.Inv", "skrub.And", "skrub.Or", "skrub.Sub", "skrub.XOr"):
        return all(map(_by_schema, vars(columns).values()))
    if kind == "skrub.Filter":
        return vars(columns).get("name") in _TYPES
    is_names = columns is None or hasattr(type(columns), "__len__")
    return is_names or kind in ("skrub.All", "skrub.Cols", "skrub.NameFilter")


# Steps whose fitted state may follow from their settings and the columns' names, and when it does.
_BLIND: dict[str, Callable[[Any], bool]] = {
    **dict.fromkeys(PIPELINES, lambda step: _all_blind(step.steps)),
    "sklearn.FeatureUnion": lambda step: _all_blind(step.transformer_list),
    "sklearn.ColumnTransformer": _transforms_columns_blindly,
    "sklearn.FrozenEstimator": _always,
    "sklearn.FunctionTransformer": _always,
    "sklearn.Normalizer": _always,
    "sklearn.Binarizer": _always,
    "sklearn.PolynomialFeatures": _always,
    "sklearn.GaussianRandomProjection": _always,
    "sklearn.SparseRandomProjection": _always,
    "sklearn.PolynomialCountSketch": _always,
    "sklearn.AdditiveChi2Sampler": _always,
    "sklearn.SkewedChi2Sampler": _always,
    "sklearn.SparseCoder": _always,
    "sklearn.FeatureHasher": _always,
    "sklearn.HashingVectorizer": _always,
    "sklearn.RBFSampler": lambda step: step.gamma != "scale",
    "sklearn.OneHotEncoder": _lists_categories,
    "sklearn.OrdinalEncoder": _lists_categories,
    "sklearn.StandardScaler": lambda step: not (step.with_mean or step.with_std),
    "sklearn.SimpleImputer": _only_fills,
    "sklearn.CountVectorizer": lambda step: step.vocabulary is not None,
    "sklearn.TfidfVectorizer": lambda step: step.vocabulary is not None and not step.use_idf,
    "sklearn.TfidfTransformer": lambda step: not step.use_idf,
    "skrub.Drop": _always,
    "skrub.SelectCols": lambda step: _by_schema(step.cols),
    "skrub.DropCols": lambda step: _by_schema(step.cols),
    "skrub.ApplyToCols": _applies_blindly,
}
