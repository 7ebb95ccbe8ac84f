"""The member that is an SVM with the learnt kernel."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._core._sample import SampleRows
from .._kernel_machines._kernels._functions import Kernel
from .._kernel_machines._kernels._weights import Weights
from .._kernel_machines._learned import FeatureMap, learn_feature_map
from .._kernel_machines._solvers._problem import Effort, Hinge
from .._kernel_machines._space import Space, data_width
from ._target import Target, blend, by_class, dense, learn_dense

_WIDTHS = (0.5, 1.0)  # over the spread of the mapped rows
_PENALTIES = (0.3, 1.5, 8.0)
_MAX_ROWS = 10_000  # for two classes
_EFFORT = Effort(tol=0.01, max_iter=1000, cache_bytes=2**29)


def train(X: NDArray, levels: NDArray, target: Target) -> tuple[dict[str, Any], NDArray]:
    """Blend the SVMs of a few widths and penalties. Those of one width add up to one vector."""
    sample, form = learn_dense(X, levels, target, _MAX_ROWS * (2 / target.n_classes) ** 0.3)
    rows, y, weight = dense(X[sample], form), target.y[sample], target.weight[sample]
    groups = None if target.groups is None else target.groups[sample]
    mapped = learn_feature_map(rows, y, weight, groups, np.random.default_rng(target.seed))
    rows, held = mapped(rows), [mapped(dense(X[part], form)) for part in target.held_out]
    sigmas = np.multiply(_WIDTHS, data_width(rows, mapped.function))
    paths = [_path(_kernel(mapped, sigma), rows, held, sample, target) for sigma in sigmas]
    duals, held_out = (np.array(part) for part in zip(*paths, strict=True))
    found = blend(list(np.concatenate(held_out)), target)
    factors = found.factors.reshape(len(sigmas), len(_PENALTIES))
    dual = np.einsum("wc,wcnk->wnk", factors, duals)
    widths, used = dual.any(axis=(1, 2)), dual.any(axis=(0, 2))
    record = {"dense": form, "map": mapped.to_record(), "vectors": rows[used]}
    record |= {"sigmas": sigmas[widths], "duals": dual[widths][:, used]}
    return record, np.einsum("wc,wcnk->nk", factors, held_out)


def _path(
    kernel: Kernel, rows: NDArray, held: list[NDArray], sample: NDArray, target: Target
) -> tuple[list[NDArray], list[NDArray]]:
    """Give each penalty's coefficients from the whole sample, and its held-out scores.

    A fold is one more weight vector, whose held-out rows cost nothing, so all share kernel rows.
    """
    y, weight = target.y[sample], target.weight[sample]
    masks = np.array([*target.training(sample), sample])[:, sample]
    space = Space(kernel, 0.0, "dual", _EFFORT, single=True, landmarks=None)
    one = space.hinge(y, target.n_classes, weight)
    signs, cost = np.tile(one.y, (len(masks), 1)), np.repeat(masks, len(one.y), axis=0) * one.cost
    problem = space.problem(SampleRows(rows, y, weight, None, np.arange(len(rows))))
    solution, betas = None, []
    for C in _PENALTIES:
        solution = problem.solve(Hinge(signs, C * cost), solution)
        betas.append(solution.beta.reshape(len(masks), -1, len(rows)))
    *folds, whole = np.stack(betas, axis=1)  # each of shape (penalties, vectors, rows)
    parts = [
        problem.weights(np.vstack(beta)).scores(Z) for beta, Z in zip(folds, held, strict=True)
    ]
    held_out = np.split(np.vstack(parts), len(_PENALTIES), axis=1)
    return [beta.T for beta in whole], [by_class(part) for part in held_out]


def scores(record: dict[str, Any], X: NDArray) -> NDArray:
    """Give the blended SVMs' scores."""
    mapped, vectors = FeatureMap.from_record(record["map"]), record["vectors"]
    rows, index = mapped(dense(X, record["dense"])), np.arange(len(vectors))
    machines = zip(record["sigmas"], record["duals"], strict=True)
    parts = [Weights.over(_kernel(mapped, s), vectors, index, d).scores(rows) for s, d in machines]
    return by_class(np.sum(parts, axis=0))


def _kernel(mapped: FeatureMap, sigma: float) -> Kernel:
    return Kernel(mapped.function, float(sigma), degree=1, coef0=0.0, bias=1.0)
