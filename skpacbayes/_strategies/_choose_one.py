"""Choose one candidate by cross-validation inside the prior rows. It pays nothing."""

from dataclasses import dataclass

import numpy as np

from ._strategy import Priors, Shares, Strategy


@dataclass(frozen=True)
class ChooseOne(Strategy):
    """Certify only the prior of least estimate, for a method whose bound follows that estimate."""

    def share(self, priors: Priors) -> Shares:
        """Put all of δ on the first prior of least estimate."""
        risks = priors.estimate()
        chosen = (np.arange(len(risks)) == risks.argmin()) & np.isfinite(risks)
        return Shares(chosen.astype(float), chosen)
