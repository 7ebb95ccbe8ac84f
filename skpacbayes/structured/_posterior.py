"""Train a posterior on the bound rows, and choose a draw from it."""

from dataclasses import dataclass, replace
from math import ceil

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from tqdm.auto import trange

from .._certifiers._discounted import Discount, best_discount, discounted
from .._core._scope import Scope
from ._descent import Descent, divergence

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
