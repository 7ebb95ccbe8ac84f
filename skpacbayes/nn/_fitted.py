"""A trained probabilistic network, and the attributes in which it is stored."""

from collections.abc import Iterator, Sequence
from copy import deepcopy
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from .._core._records import Fitted
from .._core._sample import Sample, SampleRows
from ._certify import NetworkCertifier, mistakes
from ._dense import dense_network
from ._distributions import WeightDistributions
from ._scoring import fixed_scores, gibbs_scores
from ._storage import load_weights

# Each field, and the attribute that stores it.
_STORED = {
    "template": "_template_",
    "widths": "_widths_",
    "layers": "gaussian_layers_",
    "weights": "weights_",
    "prior_weights": "prior_weights_",
    "prior_std": "prior_std_",
    "mean": "posterior_mean_",
    "std": "posterior_std_",
    "prior_curve": "prior_loss_curve_",
    "curve": "loss_curve_",
    "sampling_seed": "_sampling_seed_",
    "n_passes": "_n_passes_",
}


@dataclass(frozen=True, eq=False, kw_only=True)
class NetworkFit(Fitted):
    """The prior, the posterior and one draw from it, as NumPy arrays."""

    template: torch.nn.Module | None  # the user's module; else the default one has `widths`
    widths: list[int]
    layers: list[str]
    weights: dict[str, Any]
    prior_weights: dict[str, Any]
    prior_std: dict[str, float]
    mean: dict[str, NDArray]
    std: dict[str, NDArray]
    prior_curve: list[float]
    curve: list[float]
    sampling_seed: int
    n_passes: int

    def attributes(self) -> dict[str, Any]:
        """Write the model as plain arrays."""
        return {attribute: getattr(self, name) for name, attribute in _STORED.items()}

    @classmethod
    def stored_in(cls, model: Any) -> "NetworkFit":
        """Read an estimator's attributes."""
        return cls(**{name: getattr(model, attribute) for name, attribute in _STORED.items()})

    def arrays(self, sample: Sample) -> Sequence[Any]:
        """List the draw, the prior and the posterior."""
        tables: list[dict] = [self.weights, self.prior_weights, self.prior_std, self.mean, self.std]
        return [table[key] for table in tables for key in sorted(table)]

    def network(self, device: torch.device, *, prior: bool = False) -> torch.nn.Module:
        """Build the drawn network, or the prior's mean."""
        weights = self.prior_weights if prior else self.weights
        if self.template is not None:
            return load_weights(deepcopy(self.template).to(device, torch.float32), weights)
        dtype = torch.float32 if device.type == "mps" else torch.float64  # it has no float64
        return load_weights(dense_network(self.widths, 0.0, None).to(device, dtype), weights)

    def gibbs_scores(
        self, X: NDArray, generator: np.random.Generator, device: torch.device, **options: Any
    ) -> Iterator[tuple[NDArray, NDArray]]:
        """Yield row positions and their scores, with fresh weights for every row."""
        prior = self.network(device, prior=True)
        return gibbs_scores(prior, self.layers, self.mean, self.std, X, generator, **options)

    def certifier(
        self, bound: SampleRows, device: torch.device, *, verbose: bool
    ) -> NetworkCertifier:
        """Count the errors of the draw and of the posterior on the bound rows."""
        X, y, n_passes = bound.X, bound.y, self.n_passes
        wrong, errors = mistakes(fixed_scores(self.network(device), X), y), np.zeros(len(y))
        generator = np.random.default_rng(self.sampling_seed)
        batches = self.gibbs_scores(X, generator, device, n_passes=n_passes, verbose=verbose)
        for rows, scores in batches:
            np.add.at(errors, rows, mistakes(scores, y[rows]))
        both = WeightDistributions(self.prior_weights, self.prior_std, self.mean, self.std)
        log_ratio = both.log_density_ratio(self.weights)
        return NetworkCertifier(wrong, log_ratio, errors / n_passes, n_passes, both.kl())
