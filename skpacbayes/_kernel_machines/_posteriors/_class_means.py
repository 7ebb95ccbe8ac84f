"""The Parzen window: the difference of the class means in feature space."""

import numpy as np

from .._geometry import Posterior
from .._kernels._weights import Weights
from .._solvers._problem import Solution
from ._problems import PosteriorProblem, PosteriorRule


class ClassMeans(PosteriorRule):
    """Score each class by the nearness of its mean."""

    is_svm = False

    def train(self, problem: PosteriorProblem, warm_start: Solution | None) -> Posterior:
        """Average the rows of each class."""
        sample, kernel = problem.shared.sample, problem.shared.space.kernel
        rows, k = sample.rows, len(sample.classes)
        members = (rows.y[:, None] == np.arange(k)) * rows.weight[:, None]
        totals = members.sum(axis=0)
        if not totals.all():
            raise ValueError("sample_weight leaves a class without weight, so it has no mean.")
        dual, offsets = members / totals, np.zeros(k)
        if kernel.bias:
            means = Weights.over(kernel, rows.X, rows.index, dual, offsets)
            offsets = -means.inner(means, rows.X, rows.index) / 2
        # What all classes share changes no prediction, and would only add to the norm.
        contrast = np.array([[-1.0], [1.0]]) if k == 2 else np.eye(k) - 1 / k
        weights = Weights.over(kernel, rows.X, rows.index, dual @ contrast, offsets @ contrast)
        return Posterior(0.0, weights)
