"""Signs that some trees were grown on the given rows."""

from itertools import islice, pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.special import chdtr, pdtrc

_SURE_MISSES = 25  # of the leaves, which new rows would be expected not to reach
_BOOTSTRAP_MISSES = np.exp(-1)  # the share of the rows that it leaves out, at least
_SPLIT_ROWS = 200_000  # passed through a tree, in all
_BOOSTING_STAGES = 100
_BOOSTING_ROWS = 100_000  # beyond which looking costs seconds
_BOOSTING_LEAVES = 60  # new rows leave about one leaf short for every few that they barely fill


def fills_leaves(trees: list[Any], X: Any) -> bool:
    """Say whether rows reach far more leaves than new ones would.

    If new rows reach f₁ leaves once and f₂ twice, they are expected to miss at least f₁²/2f₂,
    whatever their distribution (Chao's bound).
    """
    spared, alone = 0.0, []
    for tree in trees:
        counts = np.bincount(reached := tree.apply(X))
        once, twice = (counts == 1).sum(), (counts == 2).sum()
        spared += once * (once - 1) / (2 * twice + 2) - 4 * (tree.n_leaves - (counts > 0).sum())
        alone.append(counts[reached] == 1)
    # Trees that single out the same rows repeat one piece of evidence.
    novelty = np.any(alone, axis=0).sum() / max(np.sum(alone), 1)
    return bool(spared * novelty > _SURE_MISSES)


def matches_leaf_sizes(trees: list[Any], X: Any) -> bool:
    """Say whether the leaves get rows in proportion to their sizes, more exactly than by chance.

    New rows' counts vary at least as Poisson's do.
    """
    bootstrapped = len({tree.n_node_samples[0] for tree in trees}) > 1
    squares, noise, count = 0.0, 0.0, 0
    for tree in trees:
        sizes, ratio = tree.n_node_samples, X.shape[0] / tree.n_node_samples[0]
        large = (tree.children_left < 0) & (ratio * sizes >= 3)
        found, expected = (
            np.bincount(tree.apply(X), minlength=len(sizes))[large],
            ratio * sizes[large],
        )
        squares += ((found - expected) ** 2 / expected).sum()
        # A bootstrap blurs the sizes, whichever rows come.
        noise += bootstrapped * _BOOTSTRAP_MISSES * ratio * (1 - sizes[large] / sizes[0]).sum()
        count += large.sum()
    if (freedom := count / len(trees) - 1) < 10:
        return False
    left = max(squares - noise, 0) + 2 * noise * np.sqrt(2 / count)
    # The trees meet the same rows, so together they count as one.
    return bool(chdtr(freedom, left / len(trees)) < 1e-5)


def splits_between(trees: list[Any], X: Any) -> bool:
    """Say whether splits lie exactly halfway between two of the rows, more often than by chance.

    It shows a partial overlap, but only in fine columns.
    """
    if sparse.issparse(X):
        return False
    grains = np.array([_grain(column) for column in X.T])
    found: dict[tuple[int, float], tuple[bool, float]] = {}  # trees may share a split
    for tree in trees[: max(_SPLIT_ROWS // len(X), 1)]:
        rows, nodes = tree.decision_path(X).nonzero()
        values, cuts = X[rows, np.maximum(tree.feature[nodes], 0)], tree.threshold
        below, above = np.full((2, tree.node_count), [[-np.inf], [np.inf]])
        left, right = values <= cuts[nodes], values > cuts[nodes]
        np.maximum.at(below, nodes[left], values[left].astype(float))
        np.minimum.at(above, nodes[right], values[right].astype(float))
        inner = np.flatnonzero((tree.feature >= 0) & np.isfinite(above - below))
        low, high, columns, cuts = below[inner], above[inner], tree.feature[inner], cuts[inner]
        # New rows hit the middle about once in as many tries as values fit between them.
        chances, hits = 2 * grains[columns] / (high - low), low / 2 + high / 2 == cuts
        fine = chances < 0.5
        splits = zip(columns[fine], cuts[fine], strict=True)
        found |= zip(splits, zip(hits[fine], chances[fine], strict=True), strict=True)
    count = sum(hit for hit, _ in found.values())
    expected = sum(2 * chance + 0.005 for _, chance in found.values())  # a few rows repeat
    return bool(count and pdtrc(count - 1, expected) < 1e-6)


def _grain(column: NDArray) -> float:
    """Give the step between close values, or infinity where values often repeat."""
    values = np.unique(column[np.isfinite(column)]).astype(float)
    return np.quantile(np.diff(values), 0.05) if len(values) > 0.75 * len(column) + 5 else np.inf


def respects_least_leaf(model: Any, X: Any) -> bool:
    """Say whether a histogram booster's leaves all get ``min_samples_leaf`` rows, many barely more.

    Its trees are private, so this reads their stages.
    """
    least = model.min_samples_leaf
    if least < 5 or np.shape(X)[0] > _BOOSTING_ROWS:  # an empty leaf cannot be seen
        return False
    staged = getattr(model, "staged_decision_function", model.staged_predict)
    barely_filled = set()
    for before, after in pairwise(islice(staged(X), _BOOSTING_STAGES)):
        steps = (after - before).reshape(len(after), -1)[:, 0].round(9)  # one value for each leaf
        values, counts = np.unique(steps, return_counts=True)
        if counts.min() < least:
            return False
        # Leaves that hold the same rows repeat one piece of evidence.
        barely_filled |= {
            np.flatnonzero(steps == value).tobytes()
            for value in values[counts <= least + least**0.5]
        }
    return len(barely_filled) >= _BOOSTING_LEAVES
