"""Stochastic descent on a mean loss + λ KL/n, where KL = ½‖w − centre‖²."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from math import ceil, sqrt
from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from tqdm.auto import trange

from ._examples import Examples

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
