"""Compiled loops over chains.

Chains lie end to end: chain i has the positions from ``edges[i]`` up to ``edges[i + 1]``. A *path*
holds a label's number for each position. ``moves[j, k]`` is the score of label k after label j.
"""

import numpy as np
from numpy.typing import NDArray

from .._kernel_machines._kernels._jit import compiled


@compiled
def _viterbi(best: NDArray, moves: NDArray, path: NDArray) -> None:
    """Fill in one chain's best path. `best` holds its positions' scores, and is overwritten."""
    length, n_labels = best.shape
    reach = np.empty(n_labels)
    # Only the scores are kept on the way out, which lets the inner loop be vectorised.
    for t in range(1, length):
        reach[:] = -np.inf
        for j in range(n_labels):
            before = best[t - 1, j]
            for k in range(n_labels):
                score = before + moves[j, k]
                reach[k] = score if score > reach[k] else reach[k]
        for k in range(n_labels):
            best[t, k] += reach[k]
    for t in range(length - 1, -1, -1):
        top, path[t] = -np.inf, 0
        for j in range(n_labels):
            score = best[t, j] + (moves[j, path[t + 1]] if t + 1 < length else 0.0)
            if score > top:
                top, path[t] = score, j


@compiled
def best_paths(scores: NDArray, moves: NDArray, edges: NDArray) -> NDArray:
    """Decode chains, and overwrite `scores`. `moves` has a table for each chain, or one for all."""
    path = np.empty(len(scores), np.int64)
    for i in range(len(edges) - 1):
        start, stop = edges[i], edges[i + 1]
        _viterbi(scores[start:stop], moves[i % len(moves)], path[start:stop])
    return path


@compiled
def changed_runs(paths: NDArray, edges: NDArray) -> NDArray:
    """List each unbroken run in which a path differs from the next: path, chain, start, stop."""
    runs, count = np.empty((paths.size, 4), np.int64), 0
    for step in range(len(paths) - 1):
        for i in range(len(edges) - 1):
            running = False
            for t in range(edges[i], edges[i + 1]):
                changed = paths[step, t] != paths[step + 1, t]
                if changed and not running:
                    runs[count, 0], runs[count, 1], runs[count, 2] = step, i, t
                    count += 1
                if changed:
                    runs[count - 1, 3] = t + 1
                running = changed
    return runs[:count]


@compiled
def add_normals(
    X: NDArray,
    paths: NDArray,
    edges: NDArray,
    runs: NDArray,
    factors: NDArray,
    emissions: NDArray,
    moves: NDArray,
) -> None:
    """Add to two tables each run's change of the joint features, at the length of its factor."""
    rows, pairs = np.zeros(emissions.shape), np.zeros(moves.shape)
    for r in range(len(runs)):
        step, i, start, stop = runs[r, 0], runs[r, 1], runs[r, 2], runs[r, 3]
        first, last = max(start, edges[i] + 1), min(stop + 1, edges[i + 1])
        # The change is written into the zeros, measured, and taken out again entry by entry.
        square = 0.0
        for stage in range(3):
            scale = factors[r] / np.sqrt(square) if square > 1e-12 else 0.0
            for side in range(2):
                path, sign = paths[step + side], 2.0 * side - 1
                for t in range(start, stop):
                    row, total = rows[path[t]], emissions[path[t]]
                    for f in range(X.shape[1]):
                        if stage == 0:
                            row[f] += sign * X[t, f]
                        elif stage == 1:
                            square += sign * X[t, f] * row[f]
                        else:
                            total[f] += scale * row[f]
                            row[f] = 0.0
                for t in range(first, last):
                    j, k = path[t - 1], path[t]
                    if stage == 0:
                        pairs[j, k] += sign
                    elif stage == 1:
                        square += sign * pairs[j, k]
                    else:
                        moves[j, k] += scale * pairs[j, k]
                        pairs[j, k] = 0.0
