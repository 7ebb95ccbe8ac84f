"""Minimise the probit loss plus the KL over a kernel expansion."""

from collections.abc import Callable
from dataclasses import dataclass
from math import pi, sqrt

import numpy as np
from numpy.typing import NDArray
from scipy.special import log_ndtr

from ..._core._scores import leads
from ._problem import Problem, Solution

_MAX_MARGIN = 5.0  # beyond it a row's gradient is dropped, which keeps the expansion sparse


@dataclass(frozen=True, eq=False)
class ProbitLoss:
    """The mean of 1 − Π Φ(margin) over a row's rivals.

    For two classes that is the Gibbs risk. For more it is a smooth upper bound on it, since the
    leads over different rivals are positively correlated.
    """

    y: NDArray
    row_norms: NDArray
    share: NDArray

    def __call__(self, scores: NDArray) -> tuple[float, NDArray]:
        """Give the loss and its gradient with respect to the scores."""
        norms = np.where(self.row_norms > 0, self.row_norms, np.inf)[:, None]
        margins = leads(scores.T, self.y) / norms
        logs = log_ndtr(margins)
        log_right = logs.sum(axis=1, keepdims=True)
        near = np.abs(margins) < _MAX_MARGIN
        slopes = np.exp(np.where(near, log_right - logs - margins**2 / 2, -np.inf))
        slopes *= self.share[:, None] / norms / sqrt(2 * pi)
        if len(scores) == 1:
            gradient = -leads(slopes, self.y)
        else:
            own = np.arange(len(scores)) == self.y[:, None]
            gradient = np.empty(own.shape)
            gradient[own], gradient[~own] = -slopes.sum(axis=1) / sqrt(2), slopes.ravel() / sqrt(2)
        return float(self.share @ -np.expm1(log_right[:, 0])), gradient.T


def minimise_probit(
    problem: Problem,
    loss: ProbitLoss,
    fixed: NDArray,
    start: Solution,
    loss_weight: Callable[[float, float], float],
    count: Callable[[int], object],
) -> Solution:
    """Find a local minimum of p · loss(fixed + v·φ) + ½‖v‖², with p = loss_weight(loss, ½‖v‖²).

    Conjugate gradients in the feature space need one product with the kernel per iteration, and
    do not suffer from its conditioning as a descent on the coefficients would.
    """
    beta, scores = start.beta, start.scores
    direction = direction_scores = previous = np.zeros(beta.shape)
    q, gradient = loss(fixed + scores)
    previous_square, length = np.inf, 1.0
    for iteration in range(1, problem.effort.max_iter + 1):
        count(1)
        kl = float(np.vdot(beta, scores)) / 2
        p = loss_weight(q, max(kl, 0.0))
        residual = beta + p * gradient
        residual_scores = problem.apply(residual)
        square = float(np.vdot(residual, residual_scores))
        # Were the objective as convex as its KL term, square/2 would bound what is left to gain.
        if square / 2 <= problem.effort.tol * (p * q + kl + 1) / 100:
            return Solution(beta, scores, max(iteration, start.epochs), start.converged)
        # Polak and Ribière's coefficient, reset where the direction would not descend.
        momentum = max((square - np.vdot(previous, residual_scores)) / previous_square, 0.0)
        if momentum * np.vdot(direction, residual_scores) >= square / 2:
            momentum = 0.0
        direction = momentum * direction - residual
        direction_scores = momentum * direction_scores - residual_scores
        previous, previous_square = residual, square
        slope = float(np.vdot(direction, residual_scores))
        linear, curvature = np.vdot(beta, direction_scores), np.vdot(direction, direction_scores)
        for attempt in range(40):
            new_q, new_gradient = loss(fixed + scores + length * direction_scores)
            change = p * (new_q - q) + length * linear + length**2 * curvature / 2
            if attempt and change <= 1e-4 * length * slope:
                break
            # Go to the least point of the parabola through what is known.
            quadratic = change - slope * length
            length *= np.clip(-slope * length / (2 * quadratic), 0.1, 4.0) if quadratic > 0 else 4.0
        else:  # nothing is left to gain above the rounding of the kernel rows
            return Solution(beta, scores, max(iteration, start.epochs), start.converged)
        beta, scores = beta + length * direction, scores + length * direction_scores
        q, gradient = new_q, new_gradient
    return Solution(beta, scores, problem.effort.max_iter, converged=False)
