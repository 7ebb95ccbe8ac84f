"""The Parzen window: the difference of the class means in feature space."""

from typing import Any, ClassVar

import numpy as np

from .._core._parameters import FRACTION, one_of
from .._kernel_machines._docs import documented
from .._kernel_machines._gaussian import GaussianClassifier, Start
from .._kernel_machines._kernels._weights import Weights
from .._kernel_machines._posterior import Posterior, Workbench


@documented
class ParzenClassifier(GaussianClassifier):
    """Predict the class whose mean in feature space is nearest, with a PAC-Bayes certificate.

    Nothing is optimised. For two classes, w is the difference of the means and the threshold
    lies halfway between them. The threshold is a weight on the constant feature, so here
    ``fit_intercept="auto"`` is always on; False puts the threshold at zero.

    Parameters
    ----------
    prior_fraction : float, optional
        The share of rows to set aside if the selector has pipeline steps to fit; 0.1 by default.
    <kernel>
    <risk>
    random_state : int, RandomState or None, default=None
        Seeds that split.

    Attributes
    ----------
    <attributes>
    """

    _rules: ClassVar = {**GaussianClassifier._rules, "prior_fraction": one_of(None) | FRACTION}

    def __init__(
        self,
        *,
        prior_fraction: float | None = None,
        kernel: Any = "rbf",
        sigma: float | str = "scale",
        sigma_factor: float = 1.0,
        degree: int = 3,
        coef0: float = 1.0,
        fit_intercept: bool | str = "auto",
        intercept_scaling: float = 1.0,
        risk: str = "error",
        delta: float = 0.05,
        random_state: Any = None,
    ) -> None:
        self.prior_fraction = prior_fraction
        self.kernel = kernel
        self.sigma = sigma
        self.sigma_factor = sigma_factor
        self.degree = degree
        self.coef0 = coef0
        self.fit_intercept = fit_intercept
        self.intercept_scaling = intercept_scaling
        self.risk = risk
        self.delta = delta
        self.random_state = random_state

    def _learns_prior(self) -> bool:
        return False

    def _has_intercept(self) -> bool:
        return bool(self.fit_intercept)

    def _default_grid(self) -> dict[str, list[Any]]:
        return {name: values for name, values in super()._default_grid().items() if name != "C"}

    def _posterior(self, bench: Workbench, start: Start) -> Posterior:
        rows, kernel, k = bench.sample.rows, bench.space.kernel, len(bench.sample.classes)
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
