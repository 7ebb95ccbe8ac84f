"""What can be seen from outside a model: whether it mixes rows, and whether it has met them."""

from collections.abc import Callable
from copy import deepcopy
from typing import Any

import numpy as np
from sklearn.dummy import DummyClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags

from .._core._containers import count_rows
from .._core._probe import MIXING_FIX, mixes_rows
from .._core._recognition import overlaps, row_hashes, sketch

_SURE_MISSES = 25  # of a tree's leaves, which new rows would be expected not to reach


def check_wrapped(estimator: Any) -> None:
    """Refuse what is plainly no classifier. Some searches do not pass their estimator's type on."""
    kind: Any = None
    if hasattr(estimator, "__sklearn_tags__") and not isinstance(estimator, type):
        inner = getattr(estimator, "estimator", None)
        kind = get_tags(estimator).estimator_type or (
            None if inner is None else get_tags(inner).estimator_type
        )
    if kind != "classifier":
        raise ValueError(f"estimator must be a classifier; got {estimator!r}.")


def wrapped_has(method: str) -> Callable[[Any], bool]:
    """Make a test of whether a wrapper's model has a method, before or after its fit."""

    def check(wrapper: Any) -> bool:
        trained = vars(wrapper).get("estimator_")
        stands_in = trained is None or isinstance(trained, DummyClassifier)
        return hasattr(wrapper.estimator if stands_in else trained, method)

    return check


def refuse_mixing(model: Any, X: Any) -> None:
    """Refuse a model, or a plain function, whose answer for a row depends on the other rows."""
    predict: Callable = getattr(model, "predict", model)
    # Scores move where a label happens not to.
    scores = [
        getattr(model, m) for m in ("decision_function", "predict_proba") if hasattr(model, m)
    ]
    if mixes_rows(predict, X, labels=True) or any(mixes_rows(score, X) for score in scores[:1]):
        raise ValueError(
            "The model treats a row differently alone and in a batch, so predict would not be "
            f"the classifier that was certified. {MIXING_FIX}"
        )


def is_frozen(model: Any) -> bool:
    """Say whether `model` is, or holds, a predictor that was trained beforehand."""
    parts = model, *model.get_params().values()
    return any(isinstance(part, FrozenEstimator) and hasattr(part, "predict") for part in parts)


def has_seen(model: Any, X: Any) -> bool:
    """Say whether a trained model shows plain signs of these rows. Most models show none."""
    state = getattr(model, "__dict__", {})
    if "_rows_" in state:  # one of ours
        return overlaps(state["_rows_"], row_hashes(X))
    if isinstance(model, FrozenEstimator):
        return has_seen(model.estimator, X)
    if isinstance(model, Pipeline):
        steps = [step for _, step in model.steps[:-1] if hasattr(step, "transform")]
        # A selector's winner knows the rows as they were before its steps.
        if "_rows_" in vars(model[-1]) and has_seen(model[-1], X):
            return True
        for step in steps:
            X = step.transform(deepcopy(X))
        return has_seen(model[-1], X)
    if "best_estimator_" in state:
        return has_seen(state["best_estimator_"], X)
    if "support_vectors_" in state and not get_tags(model).input_tags.pairwise:
        return overlaps(sketch(row_hashes(X), None), row_hashes(state["support_vectors_"]))
    members = state.get("estimators_")
    tree = members[0] if isinstance(members, list) and members else model
    if hasattr(tree, "tree_") and "estimators_features_" not in state:
        return _fills_every_leaf(tree, model.apply(X) if hasattr(model, "apply") else None, X)
    return False


def _fills_every_leaf(tree: Any, leaves: Any, X: Any) -> bool:
    """As many new rows as a deep tree was grown on would miss many of its leaves."""
    nodes = tree.tree_
    if leaves is None or count_rows(X) > 1.01 * nodes.weighted_n_node_samples[0]:
        return False
    sizes = nodes.n_node_samples[nodes.children_left < 0]
    reached = len(np.unique(leaves.reshape(len(leaves), -1)[:, 0]))
    return reached == len(sizes) and np.exp(-sizes).sum() > _SURE_MISSES
