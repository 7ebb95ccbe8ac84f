"""A model that has met the bound rows before. Many models show no sign of it."""

from collections.abc import Iterable, Iterator
from copy import deepcopy
from inspect import ismethod
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.frozen import FrozenEstimator
from sklearn.utils import check_array

from .._core._fingerprint import overlaps, row_hashes, shares_rows
from .._core._nesting import last_step, leading_steps, unwrap, working_steps
from .._core._sample import Sample
from .._wrapping._inspection import is_frozen
from ._case import CLEAR, Case, Finding
from ._trees import fills_leaves, matches_leaf_sizes, respects_least_leaf, splits_between

_TRAINED = "the model was trained on some of the rows that test it"
_FITTED = (
    "some of the rows that test the model were given to its own fit, which has already used them, "
    "as prior rows to train on or as bound rows for its certificate_"
)
# Either of those, for streamed rows and for a certificate that is passed on.
SEEN = "some of the rows that test the model were already used to train it or to certify it"

_MEMBERS = 3  # of an ensemble, which are looked into
_TREES = 30
_KEEPERS = {"n_neighbors", "kernel"}  # the parameters of models that keep their training rows


def seen_rows(case: Case) -> Finding | None:
    """Look into the model given to `certify`, a frozen wrapped model, or a ``prior_model``."""
    estimator, sample = case.estimator, case.features or case.sample
    if estimator is None:
        model = case.model
        seen = has_met(model, sample.rows.X, sample.hashes, case.trained_on)
    elif (model := getattr(estimator, "prior_model", None)) is not None:
        seen = has_seen(model, sample.bound.X)
    elif {"estimator", "estimator_"} <= vars(estimator).keys() and is_frozen(estimator.estimator):
        model = estimator.estimator_
        seen = _was_trained_on_bound_rows(model, sample)
    else:
        return None
    if not seen:
        return None if seen is None else CLEAR
    layers = unwrap(model.__self__ if ismethod(model) else model).layers
    is_ours = any("_rows_" in getattr(layer, "__dict__", ()) for layer in layers)
    return Finding(_FITTED if is_ours else _TRAINED)


def has_met(model: Any, X: Any, hashes: NDArray, trained_on: NDArray | None) -> bool | None:
    """Ask the model's traces, and the hashes of ``X_train`` if there are any."""
    seen = has_seen(model, X)
    return seen if trained_on is None else seen or shares_rows(hashes, trained_on)


def _was_trained_on_bound_rows(model: Any, sample: Sample) -> bool | None:
    # A forest may show only when it is given nearly all its rows, and the split has parted those.
    return has_seen(model, sample.bound.X) or (
        has_seen(model, sample.rows.X) and not has_seen(model, sample.prior.X)
    )


def has_seen(model: Any, X: Any) -> bool | None:
    """Say whether a model, or a part, keeps these rows or was shaped around them, if it can."""
    return any_known(_signs(model.__self__ if ismethod(model) else model, X))


def any_known(answers: Iterable[bool | None]) -> bool | None:
    """Say whether any answer is true, or give None if none is known."""
    known = None
    for answer in answers:
        if answer:
            return True
        known = known if answer is None else False
    return known


def _signs(model: Any, X: Any) -> Iterator[bool | None]:
    state = getattr(model, "__dict__", {})
    try:
        for name in ("_rows_", "_feature_rows_"):  # ours know them before and after any steps
            if name in state:
                yield overlaps(state[name], row_hashes(X))
        if "_rows_" not in state and _KEEPERS & state.keys():
            yield from (_keeps(table, X) for table in state.values())
        if trees := _trees(model):
            rows = check_array(X, "csr", dtype=np.float32, ensure_all_finite=False)
            yield any(
                sign(trees, rows) for sign in (fills_leaves, matches_leaf_sizes, splits_between)
            )
        elif {"n_trees_per_iteration_", "max_bins"} <= state.keys():
            yield respects_least_leaf(model, X) or None  # it shows only with all its rows
        else:
            yield from (has_seen(part, rows) for part, rows in _parts(model, X))
    except Exception:  # a part may be unfitted, or take other columns than the whole
        return


def _keeps(table: Any, X: Any) -> bool | None:
    """Compare X with a table that the model holds, if that could be its training rows."""
    is_table = sparse.issparse(table) or isinstance(table, np.ndarray)
    if not is_table or table.ndim != 2 or table.shape[1:] != np.shape(X)[1:] or not table.shape[0]:
        return None
    rows = X.astype(table.dtype) if sparse.issparse(X) else np.asarray(X, table.dtype)
    return shares_rows(row_hashes(rows), row_hashes(table))


def _parts(model: Any, X: Any) -> Iterator[tuple[Any, Any]]:
    """Yield the models inside a model, each with the rows as it would meet them."""
    nesting = unwrap(model)
    if nesting.final is not model:
        if "_rows_" in vars(last := last_step(model)) and last is not model:
            yield last, X  # a selector's winner knows the rows before its steps
        for step in working_steps(leading_steps(model)):
            X = step.transform(deepcopy(X))
        yield nesting.layers[1], X
        return
    state = getattr(model, "__dict__", {})
    inner = [state[name] for name in ("estimator_", "prior_model") if name in state]
    if isinstance(state.get("estimator"), FrozenEstimator):
        inner = [model.estimator]
    inner += [pair.estimator for pair in state.get("calibrated_classifiers_", [])[:1]]
    yield from ((part, X) for part in (*inner, *state.get("estimators_", [])[:_MEMBERS]))


def _trees(model: Any) -> list[Any]:
    """List some trees of a tree, a forest or a boosted model, if they take its columns."""
    state = getattr(model, "__dict__", {})
    members = state.get("estimators_", [model])
    members = members.ravel() if isinstance(members, np.ndarray) else members
    trees = [tree for tree in members[:_TREES] if "tree_" in getattr(tree, "__dict__", {})]
    is_ensemble = len(trees) == len(members[:_TREES])  # and no vote among models of several kinds
    same = all(tree.n_features_in_ == state.get("n_features_in_") for tree in trees)
    return [tree.tree_ for tree in trees] if is_ensemble and same else []
