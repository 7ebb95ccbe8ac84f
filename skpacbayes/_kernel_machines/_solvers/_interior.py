"""An interior-point method for few features, whose work does not grow with C or bad scaling."""

import numpy as np
from numpy.typing import NDArray

_ITERATIONS = 60


def interior_point(
    Z: NDArray, target: NDArray, lower: NDArray, upper: NDArray, tol: float
) -> NDArray:
    """Minimise ½‖Zᵀβ‖² − target·β within lower < upper, by Mehrotra's predictor and corrector."""
    width = upper - lower
    room = np.array([width, width]) / 2  # to the lower and to the upper limit
    sign = np.array([[1.0], [-1.0]])
    gradient = Z @ (Z.T @ (lower + room[0])) - target
    price = np.maximum(sign * gradient, 0) + np.abs(gradient).mean() + 1
    for _ in range(_ITERATIONS):
        beta = np.where(room[0] < room[1], lower + room[0], upper - room[1])
        w = Z.T @ beta
        gap = (room * price).sum()
        if gap <= 1e-6 * tol * abs(target @ beta - w @ w / 2):
            break
        gradient = Z @ w - target
        ease = 1 / (price / room).sum(axis=0)
        # Woodbury's identity leaves a system with one unknown per feature.
        system = np.eye(Z.shape[1]) + Z.T @ (ease[:, None] * Z)
        aim = np.zeros(room.shape)
        for _ in ("predictor", "corrector"):
            residual = ease * ((sign * aim / room).sum(axis=0) - gradient)
            move = sign * (residual - ease * (Z @ np.linalg.solve(system, Z.T @ residual)))
            reprice = (aim - price * move) / room - price
            length = 1 / max(1.0, (-move / room).max() / 0.99, (-reprice / price).max() / 0.99)
            reached = ((room + length * move) * (price + length * reprice)).sum()
            aim = (reached / gap) ** 3 * gap / room.size - move * reprice
        room, price = room + length * move, price + length * reprice
    beta = np.clip(beta, lower, upper)
    # A limit is met where its price outweighs the room that is left.
    met = room < np.minimum(width, np.abs(beta).max()) * np.minimum(price, 0.5) * 1e-3
    return np.where(met[0], lower, np.where(met[1], upper, beta))
