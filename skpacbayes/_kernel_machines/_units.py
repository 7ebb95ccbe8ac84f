"""Carry a kernel model between the units that it is given and those that its kernel meets.

Two maps may lie between them, of which the user knows nothing: the scaler that cancels a plain
pipeline's (``_scaler_``), and the polynomial kernel's centring. Both only shift and stretch each
column. The weights are stored, run and certified in the kernel's units, so no rounding here
reaches a prediction or a bound. They are converted when a user reads them.
"""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.preprocessing import MinMaxScaler

from ._learned._map import FeatureMap, Scale, times_columns

# The `FeatureMap.function` of the maps that can be undone. A learnt one may drop columns.
CENTRING, SCALING = "poly", "scaler"


class InGivenUnits:
    """``coef_``, ``intercept_`` or ``support_vectors_``, in the units of ``decision_function``'s X.

    The stored value stays in the estimator's ``vars``, under the same name.
    """

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    def __get__(self, model: Any, owner: type | None = None) -> Any:
        if model is None:
            return self
        if self.name not in vars(model):
            raise AttributeError(f"{type(model).__name__!r} object has no attribute {self.name!r}")
        units = _hidden_units(model)
        return vars(model)[self.name] if units is None else _converted(model, self.name, units)

    def __set__(self, model: Any, value: Any) -> None:
        if self.name in vars(model) and _hidden_units(model) is not None:
            raise AttributeError(
                f"{self.name} cannot be set: this model rescales its input, and computes "
                f"{self.name} from the weights that it has certified."
            )
        vars(model)[self.name] = value

    def __delete__(self, model: Any) -> None:
        if vars(model).pop(self.name, None) is None:
            raise AttributeError(self.name)


def with_scaler(scaler: Any, feature_map: FeatureMap | None, *, is_sparse: bool) -> FeatureMap:
    """Make one map of a model's ``_scaler_`` and the map that follows it."""
    scale = _scale_of(scaler)
    if feature_map is not None:
        return replace(feature_map, scale=_joined(scale, feature_map.scale))
    if scale.centre is None and not is_sparse:  # a map without a centre gives sparse rows
        scale = replace(scale, centre=np.zeros(len(scale.factor)))
    return FeatureMap(SCALING, scale, None, None)


def _hidden_units(model: Any) -> Scale | None:
    """Give the map from the model's input to its kernel's, unless there is none or it is learnt."""
    scaler, record = vars(model).get("_scaler_"), vars(model).get("_feature_map_")
    if record is None:
        return None if scaler is None else _scale_of(scaler)
    if record["function"] not in (CENTRING, SCALING):
        return None
    scale = FeatureMap.from_record(record).scale
    return scale if scaler is None else _joined(_scale_of(scaler), scale)


def _converted(model: Any, name: str, units: Scale) -> Any:
    stored = vars(model)
    if name == "support_vectors_":
        value = times_columns(stored[name], 1 / units.factor)
        if units.centre is not None:
            value += units.centre
    elif name == "coef_":
        value = stored[name] * units.factor
    elif "coef_" in stored and units.centre is not None:
        value = stored[name] - (stored["coef_"] * units.factor) @ units.centre
    else:
        value = stored[name].copy()
    if not sparse.issparse(value):
        value.flags.writeable = False  # a change in place would be lost in silence
    return value


def _scale_of(scaler: Any) -> Scale:
    """Read one of scikit-learn's four scalers as (x − centre)·factor."""
    stretch = np.ones(scaler.n_features_in_)
    if scaler.scale_ is not None:
        stretch = scaler.scale_.astype(float)
    if isinstance(scaler, MinMaxScaler):
        return Scale(-scaler.min_ / stretch, stretch)
    centre = getattr(scaler, "center_", None)
    if getattr(scaler, "with_mean", False):
        centre = scaler.mean_
    return Scale(None if centre is None else centre.astype(float), 1 / stretch)


def _joined(first: Scale, second: Scale) -> Scale:
    """Compose two scales, of which the first has no knots."""
    centre = first.centre
    if second.centre is not None:
        centre = second.centre / first.factor + (0 if centre is None else centre)
    return replace(second, centre=centre, factor=first.factor * second.factor)
