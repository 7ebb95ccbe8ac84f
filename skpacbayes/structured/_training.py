"""Train a structured predictor's prior and its posterior."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from math import ceil, sqrt
from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from tqdm.auto import trange

from .._certifiers._sampled import Discount, best_discount, discounted
from .._core._scope import Scope
from ._examples import Examples

# Stochastic descent on a mean loss + λ KL/n, where KL = ½‖w − centre‖².


_BATCH, _LEAST_BATCHES = 64, 16
_MOMENTUM, _MEMORY = 0.9, 0.99
# A first step's length, as a part of the distance already covered plus a few times the noise.
_RATE, _REACH = 0.05, 20.0

# Gives the next epoch's λ from the sampled losses of the last, and the KL.
Schedule = Callable[[NDArray, float], float]


@dataclass(frozen=True, eq=False)
class Descent:
    """Rows to train on, and for how long."""

    examples: Examples
    share: NDArray  # of each row in the mean loss; a row without one is left out
    n: int  # independent units
    hinge_epochs: int
    epochs: int
    rng: Generator
    verbose: bool

    def only(self, marked: NDArray) -> "Descent":
        """Leave out the other rows."""
        return replace(self, share=self.share * marked / self.share[marked].sum())

    def hinge(self, start: NDArray, lam: float) -> NDArray:
        """Minimise the structured hinge, with the penalty centred on the origin."""

        def gradient(w: NDArray, rows: NDArray, weight: NDArray) -> NDArray:
            return self.examples.hinge_gradient(w, rows, weight, self.rng)

        return self._run(gradient, start, 0.0, lambda kl: lam, self.hinge_epochs, "hinge")

    def probit(self, start: NDArray, centre: Any, lam: float | Schedule) -> NDArray:
        """Minimise the probit loss."""
        losses = np.zeros(len(self.share))
        if callable(lam) and self.epochs:
            losses = self.examples.losses(self.examples.decode_noisy(start, self.rng))

        def gradient(w: NDArray, rows: NDArray, weight: NDArray) -> NDArray:
            found, losses[rows] = self.examples.probit_gradient(w, rows, weight, self.rng)
            return found

        def penalty(kl: float) -> float:
            return lam(losses, kl) if callable(lam) else lam

        return self._run(gradient, start, centre, penalty, self.epochs, "probit")

    def _run(
        self,
        gradient: Callable[[NDArray, NDArray, NDArray], NDArray],
        start: NDArray,
        centre: Any,
        lam: Callable[[float], float],
        epochs: int,
        title: str,
    ) -> NDArray:
        """Run Adam, with a step that falls evenly to zero."""
        w, rows = start.copy(), np.flatnonzero(self.share)
        if not len(rows):
            return w
        n_batches = max(ceil(len(rows) / _BATCH), min(len(rows), _LEAST_BATCHES))
        rate = _RATE * (np.linalg.norm(w - centre) + _REACH) / sqrt(len(w))
        mean, square, step = np.zeros(len(w)), np.zeros(len(w)), 0
        for _ in trange(epochs, desc=title, unit="epoch", disable=not self.verbose, leave=False):
            penalty = lam(divergence(w, centre)) / self.n
            for batch in np.array_split(self.rng.permutation(rows), n_batches):
                slope = gradient(w, batch, self.share[batch] * n_batches) + penalty * (w - centre)
                size, step = rate * (1 - step / (epochs * n_batches)), step + 1
                mean += (1 - _MOMENTUM) * (slope - mean)
                square += (1 - _MEMORY) * (slope**2 - square)
                w -= size * mean / (np.sqrt(square / (1 - _MEMORY**step)) + 1e-15)
        return w


def divergence(mean: NDArray, centre: Any) -> float:
    """Give KL(N(mean, I) ‖ N(centre, I))."""
    return float(np.square(mean - centre).sum() / 2)


# Learn the prior's decoder. Nothing here is ever handed a bound row.


_HINGE_LAMS = (10.0, 1.0, 0.1, 0.01, 0.001, 0.0001)
# The probit loss refines a multiple of the hinge's solution: the greater, the less it smooths.
_PROBIT_SCALES, _PROBIT_LAM = (1.0, 2.0), 0.1


def learn_decoder(descent: Descent, aside: NDArray) -> NDArray:
    """Choose how to train by the loss on the rows marked `aside`, then train on those too."""
    examples, share = descent.examples, descent.share
    w = np.zeros(examples.n_weights)
    if not (share[aside].any() and share[~aside].any()):  # too few rows to choose by
        return descent.hinge(w, 1.0)

    def loss_aside(weights: NDArray) -> float:
        return float(examples.losses(examples.decode(weights)) @ (share * aside))

    def refined(rows: Descent, start: NDArray, scale: float) -> NDArray:
        return rows.probit(scale * start, scale * start, _PROBIT_LAM) if scale else start

    inner, path = descent.only(~aside), {}
    for lam in _HINGE_LAMS:
        path[lam] = w = inner.hinge(w, lam)
    lam = min(path, key=lambda lam: loss_aside(path[lam]))
    scale = min((0.0, *_PROBIT_SCALES), key=lambda s: loss_aside(refined(inner, path[lam], s)))
    return refined(descent, descent.hinge(path[lam], lam), scale)


# Train a posterior on the bound rows, and choose a draw from it.


# The priors are unit Gaussians at these multiples of the learnt decoder. Each is paid for.
PRIOR_SCALES = (2.0, 8.0, 32.0, 1024.0)
N_CHOICES = 100  # draws among which `predict` is chosen. Each is paid for.
_HINGE_SCALES = 2.0 ** (np.arange(-4, 7) / 2)


@dataclass(frozen=True, eq=False)
class PosteriorSearch:
    """The bound rows, with the certificate that is to be made small."""

    descent: Descent
    scope: Scope
    lam: float | None  # None aims at the certificate

    def from_origin(self) -> NDArray:
        """Give the posterior's mean for the prior N(0, I)."""
        zero = np.zeros(self.descent.examples.n_weights)
        hinge = self.descent.hinge(zero, self.lam or 1.0)
        start = self._best([(zero, scale * hinge) for scale in _HINGE_SCALES])[1]
        return self.descent.probit(start, zero, self.lam or self._tangent)

    def from_decoder(self, decoder: NDArray) -> tuple[NDArray, NDArray]:
        """Give the best of the priors' means, and its posterior's mean."""
        brief = replace(self.descent, epochs=ceil(self.descent.epochs / len(PRIOR_SCALES)))
        priors = [scale * decoder for scale in PRIOR_SCALES]
        pairs = [(prior, brief.probit(prior, prior, self.lam or self._tangent)) for prior in priors]
        # Staying put is a choice too, and beats a descent that has only gathered noise.
        return self._best([(prior, prior) for prior in priors] + pairs)

    def best_draw(self, prior: NDArray, mean: NDArray, rng: Generator) -> NDArray:
        """Choose the draw of least bound. `rng` must be a stream that training has not used."""
        examples, quiet = self.descent.examples, not self.descent.verbose

        def bound(w: NDArray) -> float:
            losses = examples.losses(examples.decode(w))
            return self._discount(losses, log_density_ratio(w, mean, prior)).bound

        count = trange(N_CHOICES, desc="choice", unit="draw", disable=quiet, leave=False)
        return min((mean + rng.standard_normal(len(mean)) for _ in count), key=bound)

    def _best(self, pairs: list[tuple[NDArray, NDArray]]) -> tuple[NDArray, NDArray]:
        """Compare pairs of a prior and a posterior, all under the same noise."""
        examples, seed = self.descent.examples, self.descent.rng.integers(2**62)

        def objective(pair: tuple[NDArray, NDArray]) -> float:
            losses = examples.losses(examples.decode_noisy(pair[1], np.random.default_rng(seed)))
            if self.lam is None:
                return self._discount(losses, divergence(*pair)).bound
            return self.scope.mean(losses) + self.lam * divergence(*pair) / self.scope.n

        return min(pairs, key=objective)

    def _discount(self, losses: NDArray, kl: float) -> Discount:
        return best_discount(losses, self.scope.share, kl, self.scope.n, self.scope.delta)

    def _tangent(self, losses: NDArray, kl: float) -> float:
        """Give the λ at which loss and KL trade as in the bound: 1/c, over the discount's slope."""
        c, spread = self._discount(losses, kl).c, losses - losses.mean()
        slope = spread @ discounted(losses, c) / (spread @ spread) if np.ptp(losses) > 1e-6 else 1.0
        return 1 / (c * slope)


def log_density_ratio(draw: NDArray, mean: NDArray, prior: NDArray) -> float:
    """Give ln dQ/dP at a draw, for Q = N(mean, I) and P = N(prior, I)."""
    return divergence(draw, prior) - divergence(draw, mean)
