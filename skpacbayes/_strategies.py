"""Search strategies: how δ is shared among the priors of a grid.

A strategy is a value, which a `Method` names. It is handed estimates from the prior rows and never
a row, so whatever it decides is fixed before the bound rows are seen. The search certifies prior k
at δ times ``weights[k]``, refuses weights that sum to more than 1, and keeps the least bound.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from math import ceil, inf, sqrt
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

_EVEN_SHARE = 0.1  # of the weight, in case the prior rows mislead
_TOLERANCE = 0.5  # standard errors of an estimate, for each nat that a worse prior pays
_GROWTH = 4  # of the rows, from one round of a race to the next
_THINNING = 3  # after a later round, at most one in so many priors goes on


class Estimates(Protocol):
    """Runs `Searchable.estimate` on the prior rows."""

    def __call__(self, among: NDArray | None = None, most_rows: int | None = None) -> NDArray:
        """Estimate the priors that `among` marks, or all, from `most_rows` if that is given.

        Each prior's risk is a share of the greatest loss. One that was left out, was pruned or has
        failed gets infinity.
        """


class Priors(NamedTuple):
    """The distinct priors of one estimator's grid."""

    n_priors: int
    n_rows: int  # the prior rows
    estimate: Estimates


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


@dataclass(frozen=True)
class EvenWeights(Strategy):
    """Select by the bound alone, with no folds. Each of G priors pays ln G."""

    def share(self, priors: Priors) -> Shares:
        """Divide δ evenly."""
        return Shares(np.full(priors.n_priors, 1 / priors.n_priors), np.ones(priors.n_priors, bool))


@dataclass(frozen=True)
class ChooseOne(Strategy):
    """Certify only the prior of least estimate, which pays nothing.

    It suits a method whose bound follows that estimate.
    """

    def share(self, priors: Priors) -> Shares:
        """Put all of δ on the first prior of least estimate."""
        risks = priors.estimate()
        chosen = (np.arange(len(risks)) == risks.argmin()) & np.isfinite(risks)
        return Shares(chosen.astype(float), chosen)


@dataclass(frozen=True)
class LearntWeights(Strategy):
    """Give most of δ to the priors of least estimate, and let the bound choose among them.

    A favoured prior pays a nat or two, and none over ln 10G. The first estimates come from
    `most_rows` at most. Where the prior rows are many more, the priors race on growing shares of
    them, so that few have to train on all.
    """

    most_rows: int

    def share(self, priors: Priors) -> Shares:
        """Favour the priors near the best estimate, and certify those that are not behind it."""
        risks, n = priors.estimate(), priors.n_rows
        if not np.isfinite(risks.min()):
            return EvenWeights().share(priors)
        running = _near_best(risks, min(self.most_rows, n), n)
        for rows in self._later_rounds(n):
            if running.sum() == 1:
                break
            later = priors.estimate(running, rows)
            if not np.isfinite(later.min()):
                break
            running = _near_best(later, rows, n) & _least(later, ceil(running.sum() / _THINNING))
            risks = np.where(running, later, inf)
        best = risks.min()
        favour = np.exp((best - risks) / (_TOLERANCE * standard_error(best, n)))
        weights = (1 - _EVEN_SHARE) * favour / favour.sum() + _EVEN_SHARE / len(risks)
        return Shares(weights * (1 - 1e-12), running)

    def _later_rounds(self, n_rows: int) -> list[int]:
        """Give the rows of each round after the first. The last takes half of them all."""
        rounds: list[int] = []
        rows = n_rows // 2
        while rows >= 2 * self.most_rows:
            rounds.insert(0, rows)
            rows //= _GROWTH
        return rounds


def _near_best(risks: NDArray, seen: int, n_rows: int) -> NDArray:
    """Mark the risks that are not behind. Rows that are not yet `seen` may reorder them."""
    return ~is_behind(risks, risks.min(), seen, allowance=sqrt(n_rows / seen))


def _least(risks: NDArray, count: int) -> NDArray:
    """Mark the `count` least risks. A tie goes to the first."""
    return risks.argsort(kind="stable").argsort() < count


def is_behind(risk: Any, best: float, n: int, allowance: float = 1.0) -> Any:
    """Say whether a figure from n rows is more than `allowance` standard errors above the best.

    This is the one pruning rule. It also ends a walk up C, whether that estimates risks or bounds
    them. It only saves time: a candidate that is dropped has been paid for.
    """
    return risk > best + allowance * standard_error(best, n)


def standard_error(risk: float, n: int) -> float:
    """Give that of a mean of n losses in [0, 1], and no less than one row's share."""
    return sqrt(max(risk * (1 - risk), 1 / n) / n)
