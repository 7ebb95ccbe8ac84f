"""Move far rows to the origin for the polynomial kernel.

Far from the origin, that kernel's values are huge and almost all alike, and no solver tells the
rows apart. With a positive ``coef0``, the centred kernel spans the same polynomials.
"""

from math import log, log1p, sqrt

import numpy as np

from .._core._sample import Sample
from ._kernels._width import data_width, ladder_width, rung_cost
from ._learned import FeatureMap, Scale

_FAR = 2.0  # times the rows' spread
_WEIGHT = 1e-3  # that all centres but the origin share, where bound rows choose one


def centring(sample: Sample) -> tuple[FeatureMap | None, float]:
    """Give the map, if dense rows need one, and what the choice costs in nats."""
    paid = not len(sample.prior)
    X = (sample.bound if paid else sample.prior).X
    centre, cost = X.mean(axis=0), 0.0
    if np.linalg.norm(centre) <= _FAR * data_width(X, "poly"):
        return None, -log1p(-_WEIGHT) if paid else 0.0
    if paid:  # round it to a fixed lattice, and pay for the point
        width, cost = ladder_width(X, "poly")
        spacing = width / sqrt(len(centre))
        steps = np.round(centre / spacing)
        centre, cost = steps * spacing, cost - log(_WEIGHT) + sum(map(rung_cost, steps.tolist()))
    return FeatureMap("poly", Scale(centre, np.ones(len(centre))), None, None), cost
