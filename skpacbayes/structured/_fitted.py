"""A trained structured predictor, and the attributes in which it is stored."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from tqdm.auto import trange

from .._certifiers._discounted import DrawCertifier, GibbsCertifier
from .._certifiers._held_out import HeldOutCertifier
from .._core._records import Fitted
from .._core._sample import Sample
from .._core._scope import Certifier
from ._descent import divergence
from ._examples import Examples
from ._posterior import log_density_ratio

# Each field, and the attribute that stores it.
_STORED = {
    "coef": "coef_",
    "prior": "prior_mean_",
    "mean": "posterior_mean_",
    "labels": "labels_",
    "n_priors": "_n_scales_",
    "n_choices": "_n_choices_",
    "n_passes": "_n_passes_",
    "sampling_seed": "_sampling_seed_",
}


@dataclass(frozen=True, eq=False, kw_only=True)
class StructuredFit(Fitted):
    """The weights of ``predict``, and the means of the prior and of the posterior."""

    coef: NDArray
    prior: NDArray
    mean: NDArray
    labels: NDArray | None
    n_priors: int  # among which `prior` was chosen
    n_choices: int  # draws among which `coef` was chosen; 0 if it has seen the prior rows alone
    n_passes: int
    sampling_seed: int

    def attributes(self) -> dict[str, Any]:
        """Write the model as plain arrays."""
        return {attribute: getattr(self, name) for name, attribute in _STORED.items()}

    @classmethod
    def stored_in(cls, model: Any) -> "StructuredFit":
        """Read an estimator's attributes."""
        return cls(**{name: getattr(model, attribute) for name, attribute in _STORED.items()})

    def arrays(self, sample: Sample) -> Sequence[Any]:
        """List the three vectors, and the labels."""
        return [self.coef, self.prior, self.mean, self.labels]

    def certifier(self, bound: Examples, *, verbose: bool) -> GibbsCertifier:
        """Measure ``predict`` and the posterior on the bound rows."""
        outputs = bound.decode(self.coef)
        fixed: Certifier = HeldOutCertifier(bound.answers(outputs))
        if self.n_choices:
            ratio = log_density_ratio(self.coef, self.mean, self.prior)
            fixed = DrawCertifier(bound.losses(outputs), ratio, self.n_choices)
        rng = np.random.default_rng(self.sampling_seed)
        passes = trange(self.n_passes, desc="bound", unit="pass", disable=not verbose, leave=False)
        losses = np.array([bound.losses(bound.decode_noisy(self.mean, rng)) for _ in passes])
        return GibbsCertifier(fixed, losses, divergence(self.mean, self.prior), self.n_priors)
