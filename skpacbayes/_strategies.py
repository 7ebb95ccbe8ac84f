"""Search strategies: how δ is shared among the priors of a grid. One file states each payment.

A strategy is a value, which a `Method` names. It is handed estimates from the prior rows and never
a row, so whatever it decides is fixed before the bound rows are seen. The search certifies prior k
at δ times ``weights[k]``, refuses weights that sum to more than 1, and keeps the least bound.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from math import sqrt
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

# What a search strategy is given, and what it gives back.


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


# Certify every candidate. Each of G priors pays ln G.


@dataclass(frozen=True)
class EvenWeights(Strategy):
    """Model selection by the bound alone, with no folds."""

    def share(self, priors: Priors) -> Shares:
        """Divide δ evenly."""
        return Shares(np.full(priors.n_priors, 1 / priors.n_priors), np.ones(priors.n_priors, bool))


# Choose one candidate by cross-validation inside the prior rows. It pays nothing.


@dataclass(frozen=True)
class ChooseOne(Strategy):
    """Certify only the prior of least estimate, for a method whose bound follows that estimate."""

    def share(self, priors: Priors) -> Shares:
        """Put all of δ on the first prior of least estimate."""
        risks = priors.estimate()
        chosen = (np.arange(len(risks)) == risks.argmin()) & np.isfinite(risks)
        return Shares(chosen.astype(float), chosen)


# The one pruning rule: drop what is more than a standard error behind the best so far.
#
# It ends a walk up C, whether that estimates risks or bounds them, and `LearntWeights` applies it
# to the finished estimates. It only saves time: a candidate that is dropped has been paid for.


def standard_error(risk: float, n: int) -> float:
    """Give that of a mean of n losses in [0, 1], and no less than one row's share."""
    return sqrt(max(risk * (1 - risk), 1 / n) / n)


def is_behind(risk: Any, best: float, n: int, allowance: float = 1.0) -> Any:
    """Compare figures from n rows. `allowance` multiplies the standard error."""
    return risk > best + allowance * standard_error(best, n)


# Weight the candidates by the prior rows. A favoured one pays a nat or two, none over ln 10G.


_EVEN_SHARE = 0.1  # of the weight, in case the prior rows mislead
_TOLERANCE = 0.5  # standard errors of an estimate, for each nat that a worse prior pays


@dataclass(frozen=True)
class LearntWeights(Strategy):
    """Give most of δ to the priors of least estimate, and let the bound choose among them.

    It suits estimates that are too rough to choose by, being from `most_rows` at most.
    """

    most_rows: int

    def share(self, priors: Priors) -> Shares:
        """Favour the priors near the best estimate, and certify those that are not behind it."""
        risks, n = priors.estimate(), priors.n_rows
        if not np.isfinite(best := risks.min()):
            return EvenWeights().share(priors)
        favour = np.exp((best - risks) / (_TOLERANCE * standard_error(best, n)))
        weights = (1 - _EVEN_SHARE) * favour / favour.sum() + _EVEN_SHARE / len(risks)
        # The rows that the estimates have not seen may reorder the priors, so allow for them.
        seen = min(self.most_rows, n)
        return Shares(weights * (1 - 1e-12), ~is_behind(risks, best, seen, sqrt(n / seen)))
