"""The fitted map, and its record of plain arrays."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from ._scales import Scale, times_columns


@dataclass(frozen=True, eq=False)
class FeatureMap:
    """A scale, then a metric. `function` names the kernel to use on the result."""

    function: str
    scale: Scale
    metric: NDArray | None  # (features, features), (features,) for a diagonal, or None
    importances: NDArray | None  # (features,), summing to 1; None if no label shaped the map

    def __call__(self, X: Any) -> Any:
        """Map rows. The result is sparse exactly if the map was learnt on sparse rows."""
        scaled = self.scale(X)
        if self.metric is None:
            return scaled
        if self.metric.ndim == 1:
            return times_columns(scaled, self.metric)
        # BLAS would round a row differently according to the rows that come with it.
        return np.einsum("ij,jk->ik", scaled, np.ascontiguousarray(self.metric))

    def to_record(self) -> dict[str, Any]:
        """Give the stored form. Its keys are part of the format of fitted models."""
        return {
            "function": self.function,
            "centre": self.scale.centre,
            "factor": self.scale.factor,
            "knots": self.scale.knots,
            "levels": self.scale.levels,
            "metric": self.metric,
            "importances": self.importances,
        }

    @classmethod
    def from_record(cls, record: Mapping[str, Any]) -> Self:
        """Rebuild a map from its stored form."""
        scale = Scale(record["centre"], record["factor"], record["knots"], record["levels"])
        return cls(record["function"], scale, record["metric"], record["importances"])
