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
    certified: NDArray  # whether to train and certify it; if not, its share goes unused


class Strategy(ABC):
    """A way to share δ. Subclasses are frozen dataclasses, so that equal ones compare equal."""

    @abstractmethod
    def share(self, priors: Priors) -> Shares:
        """Give each prior its weight, and say which to certify."""
