"""Bets against the claim that no row's expected loss, given the past, is above a limit.

While the claim holds, the gambler's wealth is a supermartingale from 1, and so it ever reaches 1/δ
with probability at most δ. The proof is in docs/theory/time.md.
"""

from math import ceil, log, log2, sqrt
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ._numbers import Floats

_FIRST_BET = 0.5  # the weight of the bet that starts with the first row
_PATIENCE = 1000  # rows, after which the later bets' weights begin to shrink
_MOST_STAKES = 40
# A limit of 0 is raised to this, at which any loss rings and nothing overflows.
_LEAST_LIMIT = 1e-300


class Wealth(NamedTuple):
    """What the gambler has. The stakes are on the last axis; any axes before it are streams."""

    logs: Floats  # of the sum of all the bets at each stake
    reserve: float  # the weight that is kept for later bets

    @classmethod
    def start(cls, n_stakes: int) -> "Wealth":
        """Place the first bets."""
        return cls(np.full(n_stakes, log(_FIRST_BET)), 1 - _FIRST_BET)

    def after(self, gains: Floats, n_rows: int) -> "Wealth":
        """Settle a batch, which has brought the rows to `n_rows`, and start bets on the next.

        Their weight is thus known before that batch is, whose size may depend on its losses.
        """
        logs, reserve = self.logs + gains, (1 - _FIRST_BET) / sqrt(1 + n_rows / _PATIENCE)
        if reserve >= self.reserve:
            return Wealth(logs, self.reserve)
        return Wealth(np.logaddexp(logs, log(self.reserve - reserve)), reserve)

    def log_total(self) -> Floats:
        """Give the logarithm of the mean over the stakes, plus the reserve."""
        log_mean = np.logaddexp.reduce(self.logs, axis=-1) - log(self.logs.shape[-1])
        return np.logaddexp(log_mean, log(self.reserve))


def stakes_against(limit: float) -> Floats:
    """List the stakes ½, ¼, …, down to one that suits the least rise worth waiting for.

    For an error rate that rises from r to p, the best stake is (p − r)/(1 − r). The least rise is
    a sixteenth of the limit, or a sixty-fourth of a row's standard deviation if that is less.
    """
    odds = max(limit, _LEAST_LIMIT) / (1 - limit)
    count = ceil(-log2(min(odds / 16, sqrt(odds) / 64)))
    return np.ldexp(0.5, -np.arange(min(max(count, 1), _MOST_STAKES)))


def log_gains(losses: Floats, counts: ArrayLike, limit: float, stakes: Floats) -> Floats:
    """Give ln Π (1 − c + cℓ/r) at each stake c, for losses that each occurred `counts` times."""
    excess = losses / max(limit, _LEAST_LIMIT) - 1
    return np.stack([(counts * np.log1p(c * excess)).sum(axis=-1) for c in stakes], axis=-1)
