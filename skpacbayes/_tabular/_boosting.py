"""The member that is boosted trees.

The algorithm is that of scikit-learn's ``HistGradientBoostingClassifier``, against which it is
tested. That class does not give its trees out, and through it one row takes ten milliseconds.
"""

from collections.abc import Sequence
from functools import partial
from math import ceil
from typing import Any, NamedTuple

import numpy as np
from joblib import Parallel, delayed
from numpy.typing import NDArray
from scipy.special import expit, log_softmax, softmax

from .._kernel_machines._kernels._jit import compiled
from ._stored import boosted_scores
from ._target import Target, blend, by_class
from ._trees import NODE, Tree, joined, summed

_TREES = 1000, 4000  # the least and greatest limit in a fold; a round has a tree for each class
_PATIENCE, _TOLERANCE = 10, 1e-4  # so many rounds must lower the held-out loss by so much
_MAX_WORK = 5_000_000  # rows times classes
_HOPELESS = 1.5  # times the others' log-loss
_FEATURE_SHARE = 0.3  # that each split chooses from
_RIDGE = 3.0
_LEAF_ROWS, _LEAF_CURVATURE = 5, 1e-3  # the least that a leaf may have
_CATEGORY_ROWS = 10.0  # with fewer in a node, a category goes to the right
_BINS = 256


class Bins(NamedTuple):
    """Features as small numbers. A category's bin is its code, and a number's is 0 for a gap."""

    of_rows: NDArray  # (features, rows)
    tops: NDArray  # (features, _BINS): the greatest number in each bin
    counts: NDArray  # each feature's bins
    is_category: NDArray


def train(
    X: NDArray, levels: NDArray, target: Target, others: Sequence[NDArray]
) -> tuple[dict[str, Any], NDArray] | None:
    """Boost in each fold until its held-out loss stops falling, and average the folds.

    Boosting takes longest where the classes part cleanly, and there the `others`, which are
    held-out scores, are often far better. So it stands down if its first fold shows that.
    """
    sample = target.sample(_MAX_WORK / target.n_classes)
    boost = partial(_boost, X, _binned(X, levels, sample), target, int(sample.sum()))
    masks = target.training(sample)
    first = boost(0, masks[0])
    if target.n_held_out > 1:
        theirs = blend([scores[: len(first.held_out)] for scores in others], target).loss
        if blend([by_class(first.held_out)], target).loss > _HOPELESS * theirs:
            return None
    later = (delayed(boost)(fold, masks[fold]) for fold in range(1, len(masks)))
    folds = [first, *Parallel()(later)]
    trees = [(nodes, values / len(folds)) for fold in folds for nodes, values in fold.trees]
    start = np.mean([fold.start for fold in folds], axis=0)
    record = {"start": start, "trees": joined(trees, np.arange(len(trees)) % len(start))}
    return record, by_class(np.vstack([fold.held_out for fold in folds]))


def scores(record: dict[str, Any], X: NDArray) -> NDArray:
    """Give the logits."""
    if "models" in record:  # of format 3
        return boosted_scores(record, X)
    return by_class(record["start"] + summed(record["trees"], X))


def _binned(X: NDArray, levels: NDArray, sample: NDArray) -> Bins:
    most = int(np.clip(2 * sample.sum() ** 0.5, 32, _BINS - 2))
    is_category = levels > 4  # two categories need no search
    of_rows = np.zeros(X.shape[::-1], np.uint8)
    tops = np.full((len(levels), _BINS), np.inf)
    counts = levels.astype(np.int64)
    for feature, values in enumerate(X.T):
        if is_category[feature]:
            of_rows[feature] = values
            continue
        edges = _edges(values[sample], most)
        of_rows[feature] = np.where(np.isnan(values), 0, np.searchsorted(edges, values) + 1)
        tops[feature, 0] = -np.inf
        tops[feature, 1 : len(edges) + 1] = edges
        counts[feature] = len(edges) + 2
    return Bins(of_rows, tops, counts, is_category)


def _edges(values: NDArray, most: int) -> NDArray:
    """Space half the bins by rows and half by distinct values, so that a long tail has some."""
    values = values[~np.isnan(values)].astype(float)
    kept = np.unique(values)
    if len(kept) > most:
        shares = np.linspace(0, 1, most // 2)
        kept = np.union1d(np.quantile(values, shares), np.quantile(kept, shares))
    return (kept[1:] + kept[:-1]) / 2


class _Fold(NamedTuple):
    start: NDArray  # the logits before the first tree; two classes have one
    trees: list[Tree]  # by round, and then by class
    held_out: NDArray


def _boost(X: NDArray, bins: Bins, target: Target, n: int, fold: int, mask: NDArray) -> _Fold:
    """Take Newton steps on the log-loss of the rows in `mask`. `n` rows set the trees' size."""
    k = target.n_classes
    rate = min(0.13 * (k / 2) ** 0.5, 0.3)
    rounds = max(int(np.clip(n / 2, *_TREES) / k), 10)
    leaves = max(round(n ** (1 / 3)), 4)
    features = np.tile(np.arange(X.shape[1]), (2 * leaves - 1, 1))
    n_tried = ceil(_FEATURE_SHARE * X.shape[1])
    rng = np.random.default_rng(target.seed + fold)

    bins = bins._replace(of_rows=np.ascontiguousarray(bins.of_rows[:, mask]))
    y, weight = target.y[mask], target.weight[mask]
    start = np.log(np.bincount(y, weight))
    truth = y == np.arange(k)[:, None]
    if k == 2:
        start = np.diff(start)
        truth = truth[1:]
    logits = np.repeat(start[:, None], len(y), axis=1)

    held = target.held_out[fold]
    X_held = X[held]
    held_out = np.tile(start, (len(held), 1))
    losses = [_log_loss(held_out, target, held)]
    trees: list[Tree] = []
    for _ in range(rounds):
        shares = expit(logits) if k == 2 else softmax(logits, axis=0)
        slopes = weight * (shares - truth)
        curvatures = weight * shares * (1 - shares)
        for slope, curvature, own in zip(slopes, curvatures, logits, strict=True):
            tried = rng.permuted(features, axis=1)[:, :n_tried].copy()
            nodes = np.zeros(len(features), NODE)
            values = _grow(*bins, slope, curvature, tried, rate, nodes, own)
            trees.append((nodes[: len(values)], values[:, None]))
        held_out += summed(joined(trees[-len(start) :], range(len(start))), X_held)
        losses.append(_log_loss(held_out, target, held))
        before, recent = losses[:-_PATIENCE], losses[-_PATIENCE:]
        if before and min(recent) >= before[-1] - _TOLERANCE:
            break
    return _Fold(start, trees, held_out)


def _log_loss(logits: NDArray, target: Target, rows: NDArray) -> float:
    logs = log_softmax(by_class(logits), axis=1)[np.arange(len(rows)), target.y[rows]]
    return -np.average(logs, weights=target.weight[rows])


@partial(compiled, in_order=True)
def _grow(
    of_rows: NDArray,
    tops: NDArray,
    counts: NDArray,
    is_category: NDArray,
    slope: NDArray,
    curvature: NDArray,
    tried: NDArray,
    rate: float,
    nodes: NDArray,
    logits: NDArray,
) -> NDArray:
    """Split the leaf that gains most until `nodes` is full, and add the tree to the `logits`.

    A node chooses among its row of `tried` features. It returns the nodes' values.
    """
    order = np.arange(len(slope))  # each node's rows are a span of it
    spare = np.empty_like(order)
    spans = np.zeros((len(nodes), 2), np.int64)
    spans[0, 1] = len(order)
    goes_left = np.zeros((len(nodes), _BINS), np.bool_)
    gains = np.zeros(len(nodes))
    size = 1
    while size < len(nodes):
        for at in range(max(size - 2, 0), size):
            rows = order[spans[at, 0] : spans[at, 1]]
            gains[at], nodes[at]["feature"] = _best_split(
                of_rows, counts, is_category, slope, curvature, rows, tried[at], goes_left[at]
            )
        at = int(gains.argmax())
        if gains[at] <= 0:
            break
        gains[at] = 0
        node = nodes[at]
        feature = node["feature"]
        _describe(node, goes_left[at], tops[feature], is_category[feature])
        start, stop = spans[at, 0], spans[at, 1]
        middle = start + _part(order[start:stop], of_rows[feature], goes_left[at], spare)
        node["left"] = size
        spans[size, 0] = start
        spans[size, 1] = middle
        node["right"] = size + 1
        spans[size + 1, 0] = middle
        spans[size + 1, 1] = stop
        size += 2
    values = np.zeros(size)
    for at in range(size):
        if not nodes[at]["left"]:
            rows = order[spans[at, 0] : spans[at, 1]]
            values[at] = -rate * _sum(slope, rows) / (_sum(curvature, rows) + _RIDGE)
            for row in rows:
                logits[row] += values[at]
    return values


@partial(compiled, in_order=True)
def _best_split(
    of_rows: NDArray,
    counts: NDArray,
    is_category: NDArray,
    slope: NDArray,
    curvature: NDArray,
    rows: NDArray,
    features: NDArray,
    goes_left: NDArray,
) -> tuple[float, int]:
    """Give the gain and the feature of the best split of some rows, and mark its left bins."""
    total = (_sum(slope, rows), _sum(curvature, rows), float(len(rows)))
    best_gain = 0.0
    best_feature = 0
    sums = np.empty((_BINS, 3))  # each bin's slope, curvature and rows
    for feature in features:
        sums[: counts[feature]] = 0
        own = of_rows[feature]
        for row in rows:
            at = own[row]
            sums[at, 0] += slope[row]
            sums[at, 1] += curvature[row]
            sums[at, 2] += 1
        if is_category[feature]:
            lines = _lines_of_categories(sums[: counts[feature]], total[1] / len(rows))
        else:  # the gaps go right, or else left
            lines = np.arange(1, counts[feature]), np.arange(counts[feature] if sums[0, 2] else 0)
        for line in lines:
            gain, taken, n_left = _best_cut(sums, line, total)
            if gain > best_gain:
                best_gain = gain
                best_feature = feature
                goes_left[:] = False
                for at in line[:taken]:
                    goes_left[at] = True
                if not is_category[feature] and not sums[0, 2]:  # a new gap follows most rows
                    goes_left[0] = 2 * n_left > len(rows)
    return best_gain, best_feature


@partial(compiled, in_order=True)
def _lines_of_categories(sums: NDArray, mean_curvature: float) -> tuple[NDArray, NDArray]:
    """Sort the common categories by their step, and give both halves, each from its far end."""
    line = np.empty(len(sums), np.int64)
    steps = np.empty(len(sums))
    size = 0
    for code in range(len(sums)):
        if sums[code, 1] >= _CATEGORY_ROWS * mean_curvature:
            steps[code] = sums[code, 0] / (sums[code, 1] + _CATEGORY_ROWS)
            at = size  # an insertion sort, which numba compiles far sooner than NumPy's
            while at and steps[line[at - 1]] > steps[code]:
                line[at] = line[at - 1]
                at -= 1
            line[at] = code
            size += 1
    if size < 2:
        return line[:0], line[:0]
    half = (size + 1) // 2
    return line[:half], line[half:size][::-1].copy()


@partial(compiled, in_order=True)
def _best_cut(sums: NDArray, line: NDArray, total: tuple) -> tuple[float, int, float]:
    """Find how many of a line of bins should go left. Give the gain, that number and their rows."""
    whole = total[0] ** 2 / (total[1] + _RIDGE)
    best = (0.0, 0, 0.0)
    slope = curvature = n = 0.0
    for place in range(len(line)):
        slope += sums[line[place], 0]
        curvature += sums[line[place], 1]
        n += sums[line[place], 2]
        if min(n, total[2] - n) < _LEAF_ROWS:
            continue
        if min(curvature, total[1] - curvature) < _LEAF_CURVATURE:
            continue
        left = slope**2 / (curvature + _RIDGE)
        right = (total[0] - slope) ** 2 / (total[1] - curvature + _RIDGE)
        if left + right - whole > best[0]:
            best = (left + right - whole, place + 1, n)
    return best


@partial(compiled, in_order=True)
def _describe(node: Any, goes_left: NDArray, tops: NDArray, is_category: bool) -> None:
    """Restate a split of bins for the features themselves."""
    node["gaps_go_left"] = goes_left[0]
    for at in range(_BINS):
        if goes_left[at] and is_category:
            node["codes"] |= 1 << at
        elif goes_left[at]:
            node["cut"] = tops[at]


@partial(compiled, in_order=True)
def _part(rows: NDArray, bins: NDArray, goes_left: NDArray, spare: NDArray) -> int:
    """Move the rows that go left to the front, and count them. Both sides keep their order."""
    n_left = n_right = 0
    for row in rows:
        if goes_left[bins[row]]:
            rows[n_left] = row
            n_left += 1
        else:
            spare[n_right] = row
            n_right += 1
    for place in range(n_right):
        rows[n_left + place] = spare[place]
    return n_left


@partial(compiled, in_order=True)
def _sum(values: NDArray, rows: NDArray) -> float:
    total = 0.0
    for row in rows:
        total += values[row]
    return total
