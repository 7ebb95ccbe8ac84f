"""Rows of a problem, held in the form in which they are quickest to decode and to train on."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from ._losses import checked_losses


class Examples(ABC):
    """Some inputs, with their true outputs unless they are only to be decoded.

    *Outputs* are in whatever form a subclass likes, and *answers* are the same as users see them.
    A gradient is that of Σ weight × loss over some `rows`, given by position.
    """

    def __init__(self, problem: Any, X: Any, y: Any, labels: NDArray | None) -> None:
        self.problem, self.X, self.y, self.labels = problem, X, y, labels

    @staticmethod
    @abstractmethod
    def read_inputs(estimator: Any, X: Any, *, reset: bool) -> Any:
        """Validate X, and record its features on the estimator if `reset`."""

    @staticmethod
    @abstractmethod
    def read_outputs(y: Any) -> NDArray:
        """Validate y, and give an array with an entry or a line for each row."""

    @staticmethod
    def labels_in(problem: Any, y: NDArray) -> NDArray | None:
        """List the labels that a model of these rows can answer, if the problem has labels."""
        return None

    @staticmethod
    def constants(problem: Any, y: NDArray, shares: NDArray) -> list[Any]:
        """List good answers that ignore the input, for a certificate to be compared with."""
        return []

    @property
    @abstractmethod
    def n_weights(self) -> int:
        """The length of the joint features. It needs the true outputs."""

    @abstractmethod
    def decode(self, weights: NDArray) -> Any:
        """Give every row's output."""

    @abstractmethod
    def decode_noisy(self, mean: NDArray, rng: Generator) -> Any:
        """Give every row's output under its own independent draw from N(mean, I)."""

    @abstractmethod
    def hinge_gradient(self, w: NDArray, rows: NDArray, weight: NDArray, rng: Generator) -> NDArray:
        """Give a subgradient of the structured hinge, with margins in units of the noise."""

    @abstractmethod
    def probit_gradient(
        self, w: NDArray, rows: NDArray, weight: NDArray, rng: Generator
    ) -> tuple[NDArray, NDArray]:
        """Estimate the gradient of the probit loss, and each row's probit loss."""

    def answers(self, outputs: Any) -> NDArray:
        """Write outputs as `read_outputs` would."""
        return outputs

    def losses(self, outputs: Any) -> NDArray:
        """Give every row's loss."""
        return checked_losses(self.problem.loss, self.y, self.answers(outputs))


def objects(items: Any) -> NDArray:
    """Make an array with one object for each item, whatever their shapes."""
    return np.fromiter(items, object)


def listed_rows(rows: Any, name: str) -> list[Any]:
    """List the rows of a sequence, an array or a data frame."""
    if hasattr(rows, "columns"):
        rows = np.asarray(rows)
    ordered = isinstance(rows, Sequence) or len(getattr(rows, "shape", ())) > 0
    if isinstance(rows, str | bytes) or not ordered:
        raise ValueError(
            f"{name} must be a list with an entry for each structure; got {type(rows).__name__}."
        )
    if not (listed := list(rows)):
        raise ValueError(f"{name} has no rows.")
    return listed
