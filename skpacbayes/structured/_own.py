"""A user's own problem, run one row at a time through its three methods."""

from copy import deepcopy
from functools import cached_property
from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from ._examples import MIXTURES, PER_CROSSING, STEPS, Examples, checked_losses, listed_rows, objects


class OwnExamples(Examples):
    """Rows of any kind. The problem is handed copies, since it may work in place."""

    @staticmethod
    def read_inputs(estimator: Any, X: Any, *, reset: bool) -> list[Any]:
        """List the inputs."""
        return listed_rows(X, "X")

    @staticmethod
    def read_outputs(y: Any) -> NDArray:
        """List the outputs."""
        return objects(listed_rows(y, "y"))

    @cached_property
    def n_weights(self) -> int:
        """The length of the first row's features."""
        return np.size(self.problem.features(deepcopy(self.X[0]), deepcopy(self.y[0])))

    def decode(self, weights: NDArray) -> NDArray:
        """Decode each row."""
        return objects(self._decode(x, weights) for x in self.X)

    def decode_noisy(self, mean: NDArray, rng: Generator) -> NDArray:
        """Draw all the weights afresh for each row."""
        return objects(self._decode(x, mean + rng.standard_normal(len(mean))) for x in self.X)

    def hinge_gradient(self, w: NDArray, rows: NDArray, weight: NDArray, rng: Generator) -> NDArray:
        """Take the output of a noisy draw as the rival, since a problem cannot search by loss."""
        gradient = np.zeros(len(w))
        for row, share in zip(rows, weight, strict=True):
            x = self.X[row]
            rival = self._decode(x, w + rng.standard_normal(len(w)))
            if loss := self._loss(row, rival):
                normal = _unit(self._features(x, rival) - self._features(x, self.y[row]))
                gradient += share * loss * (w @ normal > -1) * normal
        return gradient

    def probit_gradient(
        self, w: NDArray, rows: NDArray, weight: NDArray, rng: Generator
    ) -> tuple[NDArray, NDArray]:
        """Look for crossings by halving, only where the ends of a stretch differ."""
        gradient, losses = np.zeros(len(w)), np.empty(len(rows))
        for i, row in enumerate(rows):
            jumps, losses[i] = self._crossings(row, np.vstack([w, rng.normal(size=(2, len(w)))]))
            gradient += weight[i] * PER_CROSSING * jumps
        return gradient, losses

    def _crossings(self, row: int, plane: NDArray) -> tuple[Any, float]:
        x = self.X[row]

        def visit(step: int) -> tuple[int, NDArray, float]:
            output = self._decode(x, MIXTURES[step] @ plane)
            return step, self._features(x, output), self._loss(row, output)

        def between(one: tuple, other: tuple) -> Any:
            (start, before, old), (stop, after, new) = one, other
            if stop - start == 1:
                return (new - old) * _unit(after - before)
            if (before == after).all():
                return 0.0
            middle = visit((start + stop) // 2)
            return between(one, middle) + between(middle, other)

        first = visit(0)
        return between(first, visit(STEPS)), first[2]

    def _decode(self, x: Any, weights: NDArray) -> Any:
        view = weights.view()
        view.flags.writeable = False
        return deepcopy(self.problem.decode(deepcopy(x), view))  # it may fill one buffer

    def _loss(self, row: int, output: Any) -> float:
        return checked_losses(self.problem.loss, [self.y[row]], [output])[0]

    def _features(self, x: Any, y: Any) -> NDArray:
        given = self.problem.features(deepcopy(x), deepcopy(y))
        vector = np.array(given)  # a copy, in case the problem fills one buffer
        if vector.shape != (self.n_weights,) or vector.dtype.kind not in "biuf":
            raise ValueError(
                "The problem's features must be a dense vector of numbers, of one length for "
                f"every input and output; got a {type(given).__name__} of shape {vector.shape} "
                f"and type {vector.dtype}, and the first had {self.n_weights} entries."
            )
        if not np.isfinite(vector).all():
            raise ValueError("The problem's features contain NaN or infinity.")
        return vector.astype(np.float64, copy=False)


def _unit(vector: NDArray) -> NDArray:
    return vector / (np.sqrt(vector @ vector) or 1.0)
