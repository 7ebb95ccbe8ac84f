"""The width behind ``sigma="scale"``, and behind ``gamma``."""

from collections.abc import Callable
from math import isfinite, log, log2, sqrt
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils.sparsefuncs import mean_variance_axis


def data_width(X: Any, function: Any) -> float:
    """Measure the spread of the rows in the norm that the kernel uses."""
    if X.shape[0] < 2:
        return 1.0
    with np.errstate(over="ignore", invalid="ignore"):
        # Shifting by a row makes a constant column's variance exactly zero.
        variance = mean_variance_axis(X, axis=0)[1] if sparse.issparse(X) else (X - X[0]).var(0)
    width = float(np.sqrt(variance).sum() if function == "laplacian" else sqrt(variance.sum()))
    if not isfinite(width):
        raise ValueError("X has values too large for a kernel width; rescale it.")
    return width or 1.0


def width_of_gamma(gamma: float, function: Any) -> float:
    """Give the σ at which the kernel multiplies its distance, or its product, by `gamma`."""
    return 1 / gamma if function in ("laplacian", "exponential") else 1 / sqrt(2 * gamma)


def svc_width(X: Any, function: Any) -> float:
    """Give the width of SVC's ``gamma="scale"``, which takes the variance of all the entries."""
    variance = X.power(2).mean() - X.mean() ** 2 if sparse.issparse(X) else X.var()
    return width_of_gamma(1 / (X.shape[1] * variance) if variance > 0 else 1.0, function)


def ladder_width(X: Any, function: Any, measure: Callable = data_width) -> tuple[float, float]:
    """Round the spread of bound rows to a fixed ladder, and give the rung's cost in nats.

    Rung k is 2^(k/2) times the spread of standardised data.
    """
    standard = X.shape[1] if function == "laplacian" else sqrt(X.shape[1])
    k = round(2 * log2(measure(X, function) / standard))
    return standard * 2 ** (k / 2), rung_cost(k)


def rung_cost(k: float) -> float:
    """Charge for an integer: 0 weighs 1/2 and any other 1/(4|k|(|k| + 1)), which sums to 1."""
    return log(4 * abs(k) * (abs(k) + 1) if k else 2)
