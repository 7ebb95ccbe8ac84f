"""Certify every candidate. Each of G priors pays ln G."""

from dataclasses import dataclass

import numpy as np

from ._strategy import Priors, Shares, Strategy


@dataclass(frozen=True)
class EvenWeights(Strategy):
    """Model selection by the bound alone, with no folds."""

    def share(self, priors: Priors) -> Shares:
        """Divide δ evenly."""
        return Shares(np.full(priors.n_priors, 1 / priors.n_priors), np.ones(priors.n_priors, bool))
