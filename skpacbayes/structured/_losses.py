"""The loss of one structure: the default, and the check on any other."""

from collections.abc import Callable, Iterable
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

LossFunction = Callable[[Any, Any], float]


def checked_losses(loss: LossFunction, true: Iterable[Any], predicted: Iterable[Any]) -> NDArray:
    """Apply a loss to each pair, and refuse any value outside [0, 1]."""
    values = [loss(y, guess) for y, guess in zip(true, predicted, strict=True)]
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
            return np.count_nonzero(true != predicted) / len(true)
        return self._loss(true, predicted)

    def _settings(self) -> list[str]:
        return [] if self._loss is None else [f"loss={loss_name(self)}"]

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(self._settings())})"


def is_hamming(problem: Any) -> bool:
    """Say whether a problem has the default loss, which can be computed for many rows at once."""
    return (
        getattr(problem.loss, "__func__", None) is HammingByDefault.loss and problem._loss is None
    )


def loss_name(problem: Any) -> str:
    """Name a problem's loss, for the certificate."""
    if getattr(problem.loss, "__func__", None) is not HammingByDefault.loss:
        return f"{type(problem).__name__}.loss"
    own = getattr(problem._loss, "func", problem._loss)  # of a partial
    return "hamming" if own is None else getattr(own, "__name__", type(own).__name__)
