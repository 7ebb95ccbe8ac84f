"""Weight the candidates by the prior rows. A favoured one pays a nat or two, none over ln 10G."""

from dataclasses import dataclass
from math import sqrt

import numpy as np

from ._even_weights import EvenWeights
from ._pruning import is_behind, standard_error
from ._strategy import Priors, Shares, Strategy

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
