"""Measure a posterior against the prior, on the bound rows."""

from dataclasses import dataclass, field
from math import sqrt
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._certifiers._gaussian import ROUNDING, UNDERFLOW, Geometry
from .._core._sample import Sample
from ._kernels._functions import Kernel
from ._kernels._validity import NOT_PSD
from ._kernels._weights import Weights
from ._priors import Prior
from ._solvers._problem import Solution


@dataclass(frozen=True, eq=False)
class Posterior:
    """The weights w = η w_r + v. Keeping the two apart saves the KL from cancelling."""

    eta: float
    step: Weights | None = None  # v; without it, η is 1
    solution: Solution | None = None
    chosen: dict[str, Any] = field(default_factory=dict)  # fitted attributes to expose
    warm_start: Solution | None = None  # for the next candidate on the path

    def weights(self, prior: Prior) -> Weights:
        """Add the two parts up."""
        if prior.weights is None or not self.eta:
            assert self.step is not None
            return self.step
        if self.step is None:
            return prior.weights
        return self.step.plus(self.eta, prior.weights)


class BoundRows:
    """Exact margins and norms, in float64, from the weights that the model keeps."""

    def __init__(self, sample: Sample, kernel: Kernel) -> None:
        self.sample = sample
        squares = kernel.diagonal(sample.rows.X, sample.rows.index)
        if (squares < 0).any():
            raise ValueError(f"{NOT_PSD}: k(x, x) is negative for some row.")
        self.all_norms = np.sqrt(np.where(squares > UNDERFLOW, squares, 0))
        self.row_norms = self.all_norms[sample.bound.index]

    def measure(self, prior: Prior, prior_scores: NDArray, posterior: Posterior) -> Geometry:
        """Measure w, given w_r's scores on the bound rows."""
        bound, step = self.sample.bound, posterior.step
        scores: NDArray | float = 0.0
        square = cross = extent = 0.0
        if step is not None:
            scores = step.scores(bound.X)
            square, extent = (
                self._inner(step, step, scores),
                step.extent(self.all_norms[step.index]),
            )
            if square < -1e-5 * extent**2:
                raise ValueError(f"{NOT_PSD}: the weights have a negative squared norm.")
            if prior.weights is not None:
                cross = self._inner(step, prior.weights, prior_scores)
        return self.geometry(prior, prior_scores, posterior.eta, scores, square, cross, extent)

    def geometry(
        self,
        prior: Prior,
        prior_scores: NDArray,
        eta: float,
        scores: NDArray | float,
        square: float,
        cross: float,
        extent: float = 0.0,
    ) -> Geometry:
        """Describe η w_r + v, from v's scores, ‖v‖², v·w_r and v's extent."""
        share = cross / prior.norm**2 if prior.norm else 0.0  # of w_r in v
        rounding = ROUNDING * (extent + abs(share) * prior.extent) ** 2
        if np.ndim(scores):  # there is a step, whose squared norm may have underflowed
            rounding += UNDERFLOW
        across = sqrt(abs(square - share * cross) + rounding)
        return Geometry.of(
            eta * prior_scores + scores,
            self.sample.bound.y,
            self.row_norms,
            (eta + share) * prior.norm,
            across,
            extent + abs(eta) * prior.extent,
        )

    def _inner(self, one: Weights, other: Weights, other_scores: Any) -> float:
        rows = self.sample.rows
        known = np.full((len(rows), other_scores.shape[1]), np.nan)
        known[self.sample.bound.index] = other_scores
        return float(one.inner(other, rows.X, rows.index, known).sum())
