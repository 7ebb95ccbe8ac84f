"""An interior-point method for few features, whose work does not grow with C or bad scaling."""

import numpy as np
from numpy.typing import NDArray

from ..._core._errand import checkpoint

_ITERATIONS = 60


def interior_point(
    Z: NDArray, target: NDArray, lower: NDArray, upper: NDArray, tol: float
) -> NDArray:
    """Minimise ½‖Zᵀβ‖² − target·β within lower < upper, by Mehrotra's predictor and corrector."""
    width = upper - lower
    slack = np.array([width, width]) / 2  # row 0 to the lower limit, row 1 to the upper
    sign = np.array([[1.0], [-1.0]])
    gradient = Z @ (Z.T @ (lower + slack[0])) - target
    # Lagrange multipliers of the two limits. d_ marks a Newton step.
    multipliers = np.maximum(sign * gradient, 0) + np.abs(gradient).mean() + 1
    for _ in range(_ITERATIONS):
        checkpoint()
        beta = np.where(slack[0] < slack[1], lower + slack[0], upper - slack[1])
        w = Z.T @ beta
        gap = (slack * multipliers).sum()
        if gap <= 1e-6 * tol * abs(target @ beta - w @ w / 2):
            break
        gradient = Z @ w - target
        scaling = 1 / (multipliers / slack).sum(axis=0)
        # Woodbury's identity leaves a system with one unknown per feature.
        system = np.eye(Z.shape[1]) + Z.T @ (scaling[:, None] * Z)
        centring = np.zeros(slack.shape)  # the target for slack × multiplier
        for _ in ("predictor", "corrector"):
            residual = scaling * ((sign * centring / slack).sum(axis=0) - gradient)
            d_slack = sign * (residual - scaling * (Z @ np.linalg.solve(system, Z.T @ residual)))
            d_multipliers = (centring - multipliers * d_slack) / slack - multipliers
            overshoot = (-d_slack / slack).max() / 0.99, (-d_multipliers / multipliers).max() / 0.99
            length = 1 / max(1.0, *overshoot)
            new_gap = ((slack + length * d_slack) * (multipliers + length * d_multipliers)).sum()
            centring = (new_gap / gap) ** 3 * gap / slack.size - d_slack * d_multipliers
        slack, multipliers = slack + length * d_slack, multipliers + length * d_multipliers
    beta = np.clip(beta, lower, upper)
    # A limit is active where its multiplier outweighs its slack.
    active = slack < np.minimum(width, np.abs(beta).max()) * np.minimum(multipliers, 0.5) * 1e-3
    return np.where(active[0], lower, np.where(active[1], upper, beta))
