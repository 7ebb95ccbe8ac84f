"""What a search strategy is given, and what it gives back."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import NamedTuple

from numpy.typing import NDArray


class Priors(NamedTuple):
    """The distinct priors of one estimator's grid."""

    n_priors: int
    n_rows: int  # the prior rows
    # Runs `Method.estimate` on those rows, and gives each prior's risk as a share of the greatest
    # loss. One that was pruned or has failed gets infinity.
    estimate: Callable[[], NDArray]


class Shares(NamedTuple):
    """One entry for each prior."""

    weights: NDArray  # its share of δ; they sum to at most 1
    to_certify: NDArray  # whether to train and bound it; if not, its share goes unused


class Strategy(ABC):
    """A way to share δ. A grid whose candidates name unequal strategies gets `EvenWeights`."""

    def __eq__(self, other: object) -> bool:
        return type(self) is type(other) and vars(self) == vars(other)

    def __hash__(self) -> int:
        return hash(type(self))

    @abstractmethod
    def share(self, priors: Priors) -> Shares:
        """Give each prior its weight, and say which to certify."""
