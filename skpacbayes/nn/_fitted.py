"""A trained probabilistic network: how it is certified, and how it is stored."""

import io
from collections.abc import Iterator, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn

from .._certifiers._sampled import sampled_loss
from .._core._method import Fitted
from .._core._sample import Sample, SampleRows
from .._core._scope import Bound, Certifier, Scope
from ..bounds import kl_bound, log_xi
from ._layers import dense_network
from ._scoring import Arrays, WeightDistributions, fixed_scores, gibbs_scores

# The two bounds on a network: errors and divergences in, bounds out.


def mistakes(scores: NDArray, y: NDArray) -> NDArray:
    """Mark the rows whose true class does not lead outright. Ties and NaN count as errors."""
    is_true = y[:, None] == np.arange(scores.shape[1])
    return ~(scores[is_true] > np.where(is_true, -np.inf, scores).max(axis=1))


@dataclass(frozen=True, eq=False)
class NetworkCertifier(Certifier):
    """Bounds on one drawn network, and on the randomised one."""

    wrong: NDArray  # the bound rows on which the draw errs
    log_ratio: float  # ln dQ/dP at the draw
    gibbs_errors: NDArray  # each row's error rate over `n_passes` draws that no other row shares
    n_passes: int
    kl: float
    randomised = True

    def method(self, scope: Scope) -> str:
        """Name the inequality."""
        return "single_draw_kl"

    def bound(self, scope: Scope) -> Bound:
        """Bound the mean loss of the draw."""
        q = scope.mean(self.wrong)
        # The ratio may be negative. Raising it to zero only loosens the bound.
        value = kl_bound(q, max(self.log_ratio, 0.0), scope.n, scope.delta)
        terms = {
            "empirical_loss": q,
            "log_density_ratio": self.log_ratio,
            "log_xi": float(log_xi(scope.n)),
        }
        return Bound(float(value), q, terms)

    def gibbs_bounds(self, scopes: Sequence[Scope]) -> list[Bound]:
        """Bound the mean loss of the posterior over each scope."""
        return [self._gibbs_bound(scope) for scope in scopes]

    def _gibbs_bound(self, scope: Scope) -> Bound:
        estimate = scope.mean(self.gibbs_errors)
        q, delta, terms = sampled_loss(estimate, scope.n * self.n_passes, scope.delta)
        terms |= {"kl": self.kl, "log_xi": float(log_xi(scope.n))}
        return Bound(float(kl_bound(q, self.kl, scope.n, delta)), estimate, terms)


# Keep a module's state in a form that loads on a machine without its device.


# What `get_extra_state` returns may be any object. As bytes, it has a digest that does not change
# from one process to the next, and loads on any device. The suffix is part of the stored format.
_EXTRA_STATE, _SERIALISED = "_extra_state", ".serialised"


def to_arrays(state: Mapping[str, Any]) -> dict[str, NDArray]:
    """Copy a ``state_dict`` into plain arrays."""
    arrays = {}
    for key, value in state.items():
        if key.rpartition(".")[2] == _EXTRA_STATE:
            torch.save(value, file := io.BytesIO())
            arrays[key + _SERIALISED] = np.frombuffer(file.getvalue(), np.uint8).copy()
        else:
            arrays[key] = value.detach().cpu().numpy().copy()
    return arrays


def load_weights(module: nn.Module, weights: Arrays) -> nn.Module:
    """Write the result of `to_arrays` into the module, and put it in evaluation mode."""
    state = {key: torch.from_numpy(np.array(w)) for key, w in weights.items()}
    device = next(module.parameters()).device
    # Only where the module itself asks: the default network never unpickles anything.
    for key in module.state_dict():
        if key.endswith(_EXTRA_STATE) and state.pop(key + _SERIALISED, None) is not None:
            file = io.BytesIO(weights[key + _SERIALISED].tobytes())
            state[key] = torch.load(file, map_location=device, weights_only=False)
    module.load_state_dict(state)
    return module.eval()


def on_cpu(value: Any) -> Any:
    """Return a module itself if all its tensors are on the CPU, else a copy whose tensors are.

    Anything else is returned as it is. Unlike ``Module.cpu``, this leaves the original alone, and
    reaches tensors that are plain attributes.
    """
    if not isinstance(value, nn.Module):
        return value
    moved: dict[int, Any] = {}
    for tensor in _tensors(value, set()):
        if tensor.device.type not in ("cpu", "meta") and not nn.parameter.is_lazy(tensor):
            copy = tensor.detach().cpu()
            is_parameter = isinstance(tensor, nn.Parameter)
            moved[id(tensor)] = nn.Parameter(copy, tensor.requires_grad) if is_parameter else copy
    # deepcopy takes these as already copied, so tied weights stay tied.
    return deepcopy(value, moved) if moved else value


def _tensors(value: Any, seen: set[int]) -> Iterator[torch.Tensor]:
    if id(value) in seen:
        return
    seen.add(id(value))
    if isinstance(value, torch.Tensor):
        yield value
    elif isinstance(value, nn.Module):
        yield from _tensors(vars(value), seen)
    elif isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _tensors(item, seen)


# A trained probabilistic network, and the attributes in which it is stored.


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
