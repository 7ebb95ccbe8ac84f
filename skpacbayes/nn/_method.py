"""Train a network's prior and posterior, and draw the one network that ``predict`` runs."""

from copy import deepcopy
from dataclasses import dataclass
from math import ceil, prod
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from .._core._method import Method, Proof
from .._core._sample import Sample, SampleRows, stream
from .._core._scope import unit_shares
from .._core._task import Task
from ..risks._base import Detail
from ._fitted import NetworkFit, to_arrays
from ._layers import dense_network, gaussian_layers, parameter_name, try_on_noise
from ._scoring import WeightDistributions
from ._training import Schedule, train_posterior, train_prior

# prior_std="auto" in units of 1/√fan-in, the size of freshly initialised weights.
_AUTO_STD = {"random": 1.0, "learned": 0.1}


@dataclass(frozen=True, eq=False)
class GaussianNetwork(Method):
    """It reads its many settings from a `PACBayesNetClassifier`."""

    net: Any

    def prior_share(self, *, with_steps: bool) -> float:
        """A random prior needs no rows."""
        return self.net.prior_fraction if self.net.prior == "learned" or with_steps else 0.0

    @property
    def detail(self) -> Detail:
        """The posterior has seen the bound rows, so a loss may not depend on which error it is."""
        return Detail.COSTS

    @property
    def takes_costs(self) -> bool:
        """Unless class weights replace them."""
        return self.net.class_weight is None

    @torch.inference_mode(False)  # a caller's would leave tensors that cannot be trained
    def train(self, sample: Sample, task: Task) -> NetworkFit:
        """Descend on the prior rows, then on the bound, and draw from the result."""

        def seed(purpose: str) -> int:
            return int(stream(sample.seed, purpose).integers(2**62))

        row_shape, n_classes, widths = sample.rows.X.shape[1:], len(sample.classes), []
        if self.net.module is None:
            widths = [prod(row_shape), *map(int, self.net.hidden_layer_sizes), n_classes]
            module: torch.nn.Module = dense_network(widths, self.net.dropout, seed("initial"))
        else:
            module = deepcopy(self.net.module)
        layers, device = gaussian_layers(module, row_shape, n_classes), read_device(self.net.device)
        module.to(device, torch.float32)
        prior_curve = train_prior(
            module,
            *self._tensors(sample.prior, sample.classes),
            self._schedule(
                self.net.prior_epochs * (self.net.prior == "learned"), self.net.prior_learning_rate
            ),
            augment=self.net.augment,
            seed=seed("prior"),
        )
        prior_weights, prior_std = to_arrays(module.state_dict()), self._prior_std(module, layers)
        mean, std, curve = train_posterior(
            module,
            layers,
            prior_std,
            *self._tensors(sample.bound, sample.classes),
            self._schedule(self.net.epochs, self.net.learning_rate),
            objective=self.net.objective,
            n=unit_shares(len(sample.bound), sample.bound.groups)[1],
            delta=self.net.delta,
            p_min=0.1 / n_classes if self.net.p_min == "auto" else float(self.net.p_min),
            kl_weight=self.net.kl_weight,
            seed=seed("posterior"),
        )
        means, stds = to_arrays(mean), to_arrays(std)
        # The draws take streams of their own, which training has never touched.
        distributions = WeightDistributions(prior_weights, prior_std, means, stds)
        drawn = distributions.draw(stream(sample.seed, "single_draw"))
        fitted = NetworkFit(
            template=deepcopy(self.net.module),
            widths=widths,
            layers=layers,
            weights={key: drawn.get(key, w) for key, w in prior_weights.items()},
            prior_weights=prior_weights,
            prior_std=prior_std,
            mean=means,
            std=stds,
            prior_curve=prior_curve,
            curve=curve,
            sampling_seed=seed("sampling"),
            n_passes=ceil(self.net.n_draws / len(sample.bound)),
        )
        if self.net.module is not None:  # weights that start at zero can hide a mixing of rows
            try_on_noise(fitted.network(device), row_shape, n_classes)
        return fitted

    def restore(self, estimator: Any) -> NetworkFit:
        """Read the prior, the posterior and the draw."""
        return NetworkFit.stored_in(estimator)

    def proof(self, fitted: NetworkFit, sample: Sample) -> Proof:
        """Count the errors of the draw, and of fresh draws for the Gibbs bound."""
        device, verbose = read_device(self.net.device), bool(self.net.verbose)
        own = () if self.net.module is None else ("blind_module",)
        return Proof(
            fitted.certifier(sample.bound, device, verbose=verbose), ("known_classes", *own)
        )

    def _prior_std(self, module: torch.nn.Module, layers: list[str]) -> dict[str, float]:
        stds: dict[str, float] = {}
        for name in layers:
            layer = module.get_submodule(name)
            auto = _AUTO_STD[self.net.prior] / layer.get_parameter("weight")[0].numel() ** 0.5
            std = auto if self.net.prior_std == "auto" else float(self.net.prior_std)
            stds |= {parameter_name(name, own): std for own, _ in layer.named_parameters()}
        return stds

    def _schedule(self, epochs: int, learning_rate: float) -> Schedule:
        return Schedule(
            int(epochs),
            float(learning_rate),
            int(self.net.batch_size),
            read_device(self.net.device),
            bool(self.net.mixed_precision),
            bool(self.net.verbose),
        )

    def _tensors(
        self, rows: SampleRows, classes: NDArray
    ) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
        weight = rows.training_weight(self.net.class_weight, classes)
        weight = weight / weight.mean() if weight.any() else weight
        return (
            torch.from_numpy(np.array(rows.X, dtype=np.float32, order="C")),
            torch.tensor(rows.y, dtype=torch.int64),
            torch.tensor(weight, dtype=torch.float32),
        )


def read_device(name: Any) -> torch.device:
    """Return the device, or raise ``ValueError`` if this machine cannot compute on it."""
    try:
        device = torch.device(name)
        torch.zeros(1, device=device).item()
    except Exception as error:  # torch raises a different type for each missing backend
        raise ValueError(
            f"device={name!r} cannot be used here ({error}). Use device='cpu', which "
            "set_params can also give to a fitted model."
        ) from error
    return device
