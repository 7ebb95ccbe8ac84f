"""Scalers and the imputer in double precision, and the columns of a `ColumnTransformer`.

skl2onnx's imputer works in single precision, in which a timestamp moves by a minute.
"""

from numbers import Real
from typing import Any

import numpy as np
from sklearn.preprocessing import MaxAbsScaler, MinMaxScaler, RobustScaler, StandardScaler

from ._graph import Graph, Tensor

SCALERS = StandardScaler, RobustScaler, MaxAbsScaler, MinMaxScaler


def scaled(graph: Graph, scaler: Any, rows: list[Tensor]) -> Tensor:
    """Write a scaler's ``transform``."""
    if isinstance(scaler, MinMaxScaler):
        operations = {"Mul": scaler.scale_, "Add": scaler.min_}
    else:
        centred = getattr(scaler, "with_mean", False)  # `mean_` is there even if it is not used
        centre = scaler.mean_ if centred else getattr(scaler, "center_", None)
        operations = {"Sub": centre, "Div": scaler.scale_}
    X = graph.table(rows, scaler.n_features_in_)
    for kind, values in operations.items():
        if values is not None:
            X = graph.op(kind, X, values.astype(float))
    if getattr(scaler, "clip", False):
        X = graph.op("Clip", X, *map(float, getattr(scaler, "feature_range", (-1, 1))))
    return Tensor.table(X, scaler.n_features_in_)


def imputed(graph: Graph, imputer: Any, rows: list[Tensor]) -> Tensor:
    """Write ``SimpleImputer.transform``, for numbers."""
    X, marker = graph.table(rows, imputer.n_features_in_), imputer.missing_values
    if isinstance(marker, Real) and not np.isnan(float(marker)):
        missing = graph.op("Equal", X, float(marker))
    else:
        missing = graph.op("IsNaN", X)
    fills = imputer.statistics_.astype(float)
    kept = np.flatnonzero(~np.isnan(fills) | imputer.keep_empty_features)
    if imputer.indicator_ is not None:
        kept = np.append(kept, len(fills) + imputer.indicator_.features_)
    both = graph.op("Where", missing, fills, X), graph.cast(missing, np.float64)
    X = graph.op("Gather", graph.op("Concat", *both, axis=1), kept, axis=1)
    return Tensor.table(X, len(kept))


def selected(graph: Graph, transformer: Any, rows: list[Tensor], columns: Any) -> list[Tensor]:
    """Take the `columns` that a `ColumnTransformer` gives to one of its steps."""
    names = list(getattr(transformer, "feature_names_in_", ()))
    if isinstance(columns, slice) and str in (type(columns.start), type(columns.stop)):
        first = 0 if columns.start is None else names.index(columns.start)
        columns = slice(first, None if columns.stop is None else names.index(columns.stop) + 1)
    elif not isinstance(columns, slice):
        columns = [names.index(c) if isinstance(c, str) else c for c in np.ravel(columns).tolist()]
    positions = np.arange(transformer.n_features_in_)[columns]
    titled = {part.title: part for part in rows}
    if names and all(names[position] in titled for position in positions):
        return [titled[names[position]] for position in positions]  # X may lack unused columns
    return graph.pick(rows, positions, transformer.n_features_in_)
