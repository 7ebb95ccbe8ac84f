"""What the kernel methods share: the feature space, cross-validation of the SVM, and the refit."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from math import log, log1p, sqrt
from typing import Any, Self

import numpy as np
from scipy import sparse

from .._core._method import Fitted, Method, Searchable, Streamable
from .._core._sample import Sample, stream
from .._core._task import Task
from ._fitted import KernelFit, Training
from ._kernels._threads import own_cores
from ._learned import FeatureMap, Scale, learn_feature_map
from ._path import PriorRule
from ._screening import ROUGH_ROWS, screen_svms
from ._solvers._problem import Solution
from ._space import SpaceSettings, data_width, ladder_width, rung_cost
from ._units import CENTRING

_LEAST_DRAWN = 200  # rows
_FAR = 2.0  # times the rows' spread
_WEIGHT = 1e-3  # that all centres but the origin share, where bound rows choose one


@dataclass(frozen=True, eq=False, kw_only=True)
class KernelMethod(Method, Searchable, Streamable):
    """A method that starts from a kernel, and from the SVM of the prior rows."""

    kernel: SpaceSettings
    prior: PriorRule

    releases_gil = True
    # One batch, and so one prior, must serve all the values of a free parameter.
    path_parameters = frozenset({"C", "posterior_C", "eta"})

    @property
    def takes_costs(self) -> bool:
        """Unless class weights replace them."""
        return self.prior.class_weight is None

    @property
    def input_key(self) -> Hashable:
        """X is read alike for all the built-in kernels, and the learnt one's map is shared."""
        function = self.kernel.kernel.function
        return callable(function), *map(self.kernel.is_named, ("precomputed", "learned"))

    def most_rows(self, n_features: int) -> int | None:
        """Count the rows that fit the cache, where the cost is linear in them."""
        kernel = self.kernel
        if kernel.is_named("precomputed") or not (kernel.is_named("linear") or kernel.n_components):
            return None
        # Two copies of a row, its low-rank features, and the solvers' own vectors.
        row_bytes = 16 * n_features + 4 * (kernel.n_components or 0) + 300
        return max(kernel.effort.cache_bytes // row_bytes, _LEAST_DRAWN)

    def prepare(self, prior: Sample) -> FeatureMap | None:
        """Learn the map of ``kernel="learned"``, unless a given model brings its own."""
        if not self.kernel.is_named("learned") or self.prior.model is not None:
            return None
        rows, random = prior.rows, stream(prior.seed, "learned_kernel")
        with own_cores():
            return learn_feature_map(rows.X, rows.y, rows.weight, rows.groups, random)

    def estimate(
        self, path: Sequence[Self], prior: Sample, task: Task, *, prune: bool = True
    ) -> list[float]:
        """Cross-validate the SVM of each C."""
        most_rows = ROUGH_ROWS if self.prior.rough else None
        return self.estimate_from(most_rows, path, prior, task, prune=prune)

    def estimate_from(
        self,
        most_rows: int | None,
        path: Sequence[Self],
        prior: Sample,
        task: Task,
        *,
        prune: bool = True,
    ) -> list[float]:
        """Cross-validate the SVM of each C: roughly on `most_rows`, or else in full."""
        settings, prior = self.in_feature_space(prior)
        penalties = [method.prior.C for method in path]
        return screen_svms(
            settings, penalties, self.prior.class_weight, prior, task, most_rows, prune=prune
        )

    def refit(self, sample: Sample, task: Task, certified: Any) -> Fitted:
        """Solve the plain SVM, from the certified model's coefficients if there is one."""
        settings, sample = self.in_feature_space(sample)
        rows = sample.rows
        cost = self.prior.C * rows.training_weight(self.prior.class_weight, sample.classes)
        with own_cores():
            space = settings.for_sample(sample)
            problem = space.problem(rows)
            hinge = space.hinge(rows.y, len(sample.classes), cost)
            beta = np.zeros(hinge.y.shape)
            # With landmarks, the coefficients are not those of the dual.
            if certified is not None and space.landmarks is None:
                index, dual = certified.svm_coefficients()
                known = np.isin(index, rows.index)
                beta[:, np.searchsorted(rows.index, index[known])] = dual[known].T
            beta = np.clip(beta, *hinge.box()[1:])
            solution = problem.solve(hinge, Solution(beta, problem.apply(beta)))
        return KernelFit(
            weights=problem.weights(solution.beta),
            feature_map=sample.prepared,
            training=Training.of(space.solver, [solution]),
        )

    def in_feature_space(self, sample: Sample) -> tuple[SpaceSettings, Sample]:
        """Give the settings and the rows that the solvers work with, after any learnt map."""
        settings, learnt = self.kernel, sample.prepared
        if (given := self.prior.model) is not None:
            settings = replace(settings, kernel=given.fit.weights.kernel, width_from=None)
            sample = replace(sample, prepared=given.fit.feature_map)
            return settings, sample.with_features(given.fit.features(sample.rows.X))
        moves = settings.is_named("poly") and settings.kernel.coef0 > 0
        if moves and settings.width_from == "spread" and not sparse.issparse(sample.rows.X):
            learnt, cost = centring(sample)
            settings = replace(settings, centre_cost=cost)
            sample = replace(sample, prepared=learnt)
        if learnt is None:
            return settings, sample
        kernel = replace(settings.kernel, function=learnt.function)
        return replace(settings, kernel=kernel), sample.with_features(learnt(sample.rows.X))


def centring(sample: Sample) -> tuple[FeatureMap | None, float]:
    """Move far rows to the origin for the polynomial kernel, and give the choice's cost in nats.

    Far from the origin, that kernel's values are huge and almost all alike, and no solver tells the
    rows apart. With a positive ``coef0``, the centred kernel spans the same polynomials.
    """
    paid = not len(sample.prior)
    X = (sample.bound if paid else sample.prior).X
    centre = X.mean(axis=0)
    if np.linalg.norm(centre) <= _FAR * data_width(X, "poly"):
        return None, -log1p(-_WEIGHT) if paid else 0.0
    cost = 0.0
    if paid:  # round it to a fixed lattice, and pay for the point
        width, width_cost = ladder_width(X, "poly")
        spacing = width / sqrt(len(centre))
        steps = np.round(centre / spacing)
        centre = steps * spacing
        cost = width_cost - log(_WEIGHT) + sum(map(rung_cost, steps.tolist()))
    return FeatureMap(CENTRING, Scale(centre, np.ones(len(centre))), None, None), cost
