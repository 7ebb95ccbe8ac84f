"""The loss of one structure: the default, and the check on any other."""

from collections.abc import Callable, Iterable
from copy import deepcopy
from functools import partial
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._core._fingerprint import spelled_out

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
