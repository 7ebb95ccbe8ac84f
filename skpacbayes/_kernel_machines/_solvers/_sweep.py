"""Coordinate descent on explicit features, for `_compiled` to compile."""

import numpy as np
from numpy.typing import NDArray

from ._steps import clip


def sweep_features(
    data: NDArray,
    columns: NDArray,
    starts: NDArray,
    bias: float,
    diagonal: NDArray,
    target: NDArray,
    lower: NDArray,
    upper: NDArray,
    beta: NDArray,
    w: NDArray,
    active: NDArray,
    gap_tol: float,
    budget: int,
    seed: int,
) -> int:
    """Run coordinate descent on explicit features, keeping w = Σ βx; ``w[-1]`` is the intercept.

    The rows are in CSR form, with no `columns` if they are dense. It stops once the gap within
    the `active` rows seems to be under `gap_tol`, and returns the number of steps.
    """
    size, steps, max_violation = len(active), 0, 1e300
    random = np.uint64(seed)
    while size and steps < budget:
        for a in range(size - 1, 0, -1):
            random = random * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
            b = np.int64((random >> np.uint64(33)) % np.uint64(a + 1))
            active[a], active[b] = active[b], active[a]
        steps += size
        kept, gap, threshold, max_violation = 0, 0.0, max_violation, 0.0
        for a in range(size):
            i = active[a]
            row, where = data[starts[i] : starts[i + 1]], columns[starts[i] : starts[i + 1]]
            g = w[-1] - target[i]
            if len(columns):
                for k in range(len(row)):
                    g += row[k] * w[np.uint32(where[k])]
            else:
                for k in range(len(row)):
                    g += row[k] * w[k]
            new = clip(beta[i] - g / max(diagonal[i], 1e-300), lower[i], upper[i])
            change = new - beta[i]
            if change != 0:
                gap += max(g * (beta[i] - lower[i]), g * (beta[i] - upper[i]))
                max_violation, beta[i] = max(max_violation, abs(g)), new
                w[-1] += bias * change
                if len(columns):
                    for k in range(len(row)):
                        w[np.uint32(where[k])] += change * row[k]
                else:
                    for k in range(len(row)):
                        w[k] += change * row[k]
            # Shrinking: drop a row at its limit whose gradient exceeds every KKT violation.
            if change != 0 or abs(g) <= threshold:
                active[kept] = i
                kept += 1
        size = kept
        if gap <= gap_tol:
            break
    return steps
