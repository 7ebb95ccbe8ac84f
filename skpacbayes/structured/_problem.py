"""What a structured problem is."""

from abc import abstractmethod
from typing import Any, Protocol, runtime_checkable

from numpy.typing import NDArray


@runtime_checkable
class Problem(Protocol):
    """Joint features, a decoder and a loss: all that `StructuredProbit` needs of a task.

    Any object with these three methods will do. An input x and an output y may be anything. The
    methods are handed copies. They must remember nothing between calls, and nothing in the object
    may have been fitted on the rows that ``fit`` is given.
    """

    @abstractmethod
    def features(self, x: Any, y: Any) -> NDArray:
        """Describe an input together with an output.

        Parameters
        ----------
        x, y : object
            One input, and its true output or one from `decode`.

        Returns
        -------
        ndarray of shape (n_weights,)
            A vector of the same length for every x and y.
        """

    @abstractmethod
    def decode(self, x: Any, weights: NDArray) -> Any:
        """Find the output y of greatest ``weights @ features(x, y)``.

        An approximate search trains less well, and is certified just the same.

        Parameters
        ----------
        x : object
            One input.
        weights : ndarray of shape (n_weights,)
            The weights.

        Returns
        -------
        object
            The output.
        """

    @abstractmethod
    def loss(self, y_true: Any, y_predicted: Any) -> float:
        """Say how bad an output is.

        Parameters
        ----------
        y_true, y_predicted : object
            The true output of one input, and one from `decode`.

        Returns
        -------
        float
            A number in [0, 1]. Anything else raises an error; it is never clipped.
        """
