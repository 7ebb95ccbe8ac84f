"""The prior and the posterior over the weights, in float64, from the arrays that a model keeps."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Arrays = Mapping[str, NDArray]


@dataclass(frozen=True, eq=False)
class WeightDistributions:
    """Independent Gaussians P (prior) and Q (posterior) over the parameters in `prior_std`."""

    prior_mean: Arrays
    prior_std: Mapping[str, float]
    mean: Arrays
    std: Arrays

    def kl(self) -> float:
        """Compute KL(Q‖P)."""
        total = 0.0
        for _, prior_mean, prior_std, mean, std in self._each():
            ratio, shift = std / prior_std, (mean - prior_mean) / prior_std
            total += ((shift**2 + ratio**2 - 1) / 2 - np.log(ratio)).sum()
        return max(float(total), 0.0)

    def draw(self, generator: np.random.Generator) -> dict[str, NDArray]:
        """Draw one set of weights from Q."""
        return {key: generator.normal(mean, std) for key, _, _, mean, std in self._each()}

    def log_density_ratio(self, weights: Arrays) -> float:
        """Compute ln dQ/dP at these weights. Its mean under Q is the KL."""
        total = 0.0
        for key, prior_mean, prior_std, mean, std in self._each():
            in_p, in_q = (weights[key] - prior_mean) / prior_std, (weights[key] - mean) / std
            total += ((in_p**2 - in_q**2) / 2 - np.log(std / prior_std)).sum()
        return float(total)

    def _each(self) -> Iterator[tuple[str, NDArray, float, NDArray, NDArray]]:
        # Sorted, since a store need not keep the order of a dictionary.
        for key in sorted(self.prior_std):
            prior_mean, mean, std = (
                arrays[key].astype(np.float64) for arrays in (self.prior_mean, self.mean, self.std)
            )
            yield key, prior_mean, self.prior_std[key], mean, std
