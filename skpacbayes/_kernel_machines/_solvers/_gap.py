"""The duality gap, in plain Python so that a small fit can check it without importing numba.

`_steps` compiles it. numba does not notice that its callers are stale, so after a change here
delete ``__pycache__``.
"""

from numpy.typing import NDArray


def duality_gap(
    target: NDArray, lower: NDArray, upper: NDArray, beta: NDArray, scores: NDArray
) -> tuple[float, float]:
    """Give the gap and the primal objective.

    A cost that no coefficient comes near does not affect the solution, but would inflate the gap
    beyond what rounding lets us reach. So costs are capped at twice the largest coefficient.
    """
    cap = 0.0
    for i in range(len(beta)):
        cap = max(cap, 2 * abs(beta[i]))
    cap = cap if cap > 0 else 1e300
    slack = norm = hinge = 0.0
    for i in range(len(beta)):
        g = scores[i] - target[i]
        hinge += max(min(-lower[i], cap) * g, -min(upper[i], cap) * g)
        slack += beta[i] * g
        norm += beta[i] * scores[i]
    return slack + hinge, norm / 2 + hinge
