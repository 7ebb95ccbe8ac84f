"""Look in a trained model for plain signs that it has met some rows. Most models show none."""

from collections.abc import Iterator
from copy import deepcopy
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline

from .._core._recognition import overlaps, row_hashes, sketch

_MEMBERS = 3  # of an ensemble, which are looked into
_TREES = 30
_SURE_MISSES = 25  # of the leaves, which new rows would be expected not to reach


def has_seen(model: Any, X: Any) -> bool:
    """Say whether a model, or a part of it, keeps these rows or was shaped around them."""
    state = getattr(model, "__dict__", {})
    try:
        if "_rows_" in state:  # one of ours, which may be built on a model of other rows
            own = overlaps(state["_rows_"], row_hashes(X))
            return own or any(has_seen(part, rows) for part, rows in _parts(model, X))
        if "support_vectors_" in state:
            return overlaps(sketch(row_hashes(X), None), row_hashes(model.support_vectors_))
        if trees := _trees(model):
            return _fills_leaves(trees, model.apply(X))
        return any(has_seen(part, rows) for part, rows in _parts(model, X))
    except Exception:  # a part may be unfitted, or take other columns than the whole
        return False


def _parts(model: Any, X: Any) -> Iterator[tuple[Any, Any]]:
    """Yield the models inside a model, each with the rows as it would meet them."""
    if isinstance(model, Pipeline):
        if "_rows_" in vars(model[-1]):  # a selector's winner knows the rows before its steps
            yield model[-1], X
        for _, step in model.steps[:-1]:
            X = step.transform(deepcopy(X)) if hasattr(step, "transform") else X
        yield model[-1], X
        return
    state = getattr(model, "__dict__", {})
    names = ("best_estimator_", "estimator_", "prior_model")
    inner = [state[name] for name in names if name in state]
    if isinstance(model, FrozenEstimator) or isinstance(state.get("estimator"), FrozenEstimator):
        inner = [model.estimator]
    inner += [pair.estimator for pair in state.get("calibrated_classifiers_", [])[:1]]
    yield from ((part, X) for part in (*inner, *state.get("estimators_", [])[:_MEMBERS]))


def _trees(model: Any) -> list[Any]:
    """List the trees of a tree or a forest, in the order of the columns of its ``apply``."""
    members = getattr(model, "__dict__", {}).get("estimators_", [model])
    trees = [tree for tree in members[:_TREES] if "tree_" in getattr(tree, "__dict__", {})]
    return trees if hasattr(model, "apply") else []


def _fills_leaves(trees: list[Any], leaves: NDArray) -> bool:
    """Say whether rows reach far more leaves than new ones would. Training rows reach them all.

    If new rows reach f₁ leaves once and f₂ twice, they are expected to miss at least f₁²/2f₂,
    whatever their distribution (Chao's bound).
    """
    spared, alone = 0.0, []
    for tree, reached in zip(trees, leaves.reshape(len(leaves), -1).T, strict=False):
        counts = np.bincount(reached)
        once, twice = (counts == 1).sum(), (counts == 2).sum()
        missed = tree.get_n_leaves() - (counts > 0).sum()
        spared += once * (once - 1) / (2 * twice + 2) - 4 * missed
        alone.append(counts[reached] == 1)
    # Trees that single out the same rows repeat one piece of evidence.
    novelty = np.any(alone, axis=0).sum() / max(np.sum(alone), 1)
    return bool(spared * novelty > _SURE_MISSES)
