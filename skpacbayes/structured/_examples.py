"""A problem's rows, with their losses and the gradient of those."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from copy import deepcopy
from functools import partial
from math import pi, sqrt
from numbers import Real
from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from .._core._fingerprint import spelled_out

# The loss of one structure: the default, and the check on any other.


LossFunction = Callable[[Any, Any], float]


def checked_losses(loss: LossFunction, true: Iterable[Any], predicted: Iterable[Any]) -> NDArray:
    """Apply a loss to each pair, and refuse any value outside [0, 1]."""
    pairs = zip(true, predicted, strict=True)
    if _is_built_in(loss):
        values = [loss(y, guess) for y, guess in pairs]
    else:  # copies, since it may work in place
        values = [loss(deepcopy(y), deepcopy(guess)) for y, guess in pairs]
    for value in values:
        if not (isinstance(value, float | Real | np.bool_) and 0 <= value <= 1):
            raise ValueError(
                f"The problem's loss gave {value!r}, which is not one number in [0, 1]. Divide it "
                "by the greatest value that it could take on that structure, or cap it."
            )
    return np.array(values, dtype=np.float64)


class HammingByDefault:
    """The loss of a built-in problem, whose outputs are vectors of labels."""

    def __init__(self, loss: LossFunction | None = None) -> None:
        if not (loss is None or callable(loss)):
            raise ValueError(f"loss must be None or a function(y_true, y_predicted); got {loss!r}.")
        self._loss = loss

    def loss(self, y_true: Any, y_predicted: Any) -> float:
        """Give the loss of one structure: by default, the share of its labels that are wrong."""
        # Copies, since the function may work in place.
        true, predicted = np.array(y_true), np.array(y_predicted)
        if not predicted.ndim:  # a constant answer: one label throughout
            predicted = np.full(len(true), predicted)
        if self._loss is None:
            return int(np.count_nonzero(true != predicted)) / len(true)
        return self._loss(true, predicted)

    def _settings(self) -> list[str]:
        return [] if self._loss is None else [f"loss={loss_name(self)}"]

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(self._settings())})"


def _is_built_in(loss: LossFunction) -> bool:
    return getattr(loss, "__func__", None) is HammingByDefault.loss


def is_hamming(problem: Any) -> bool:
    """Say whether a problem has the default loss, which can be computed for many rows at once."""
    return _is_built_in(problem.loss) and problem._loss is None


def loss_name(problem: Any) -> str:
    """Name a problem's loss, for the certificate."""
    if not _is_built_in(problem.loss):
        return f"{type(problem).__name__}.loss"
    own = getattr(problem._loss, "func", problem._loss)  # of a partial
    return "hamming" if own is None else getattr(own, "__name__", type(own).__name__)


def loss_key(problem: Any) -> Any:
    """Tell apart given losses of one name, such as lambdas, in a way that survives cloning."""
    own, settings = problem._loss if _is_built_in(problem.loss) else None, []
    if isinstance(own, partial):
        settings, own = [own.args, own.keywords], own.func
    if not hasattr(own, "__name__"):  # a callable object
        own, settings = type(own), [*settings, getattr(own, "__dict__", {})]
    return getattr(own, "__func__", own), *map(spelled_out, settings)


# The gradient of the probit loss, from where a moving draw changes its output.
#
# The noise ε(t) = a cos t + b sin t, with a and b standard normal, is standard normal at every t,
# and so is its velocity. By Rice's formula it crosses each piece of the boundary between two
# outputs at √(2/π) times that piece's Gaussian density. The gradient is the integral of that
# density times the jump in the loss times the boundary's unit normal, which is the difference of
# the two outputs' features. So a crossing adds its jump along one direction, whereas the plain
# estimate ε·loss is noisy in every direction. docs/theory/structured.md has the derivation.


ARC = 0.6  # radians of t that one estimate covers
STEPS = 8  # into which the arc is cut, so that two crossings rarely fall into one
PER_CROSSING = sqrt(pi / 2) / ARC

_ANGLES = np.linspace(0, ARC, STEPS + 1)
# A line for each point of the arc: the multiples of the mean, of a and of b.
MIXTURES: NDArray = np.column_stack([np.ones(STEPS + 1), np.cos(_ANGLES), np.sin(_ANGLES)])


# Rows of a problem, held in the form in which they are quickest to decode and to train on.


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
