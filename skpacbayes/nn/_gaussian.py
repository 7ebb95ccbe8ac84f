"""Run a module with random weights."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import torch
from torch import nn
from torch.func import functional_call, vmap

Tensors = Mapping[str, torch.Tensor]
Noise = Callable[[tuple[int, ...]], torch.Tensor]


class GaussianNetwork:
    """A module in which some layers take independent Gaussian weights at every call.

    It takes the module over. The module stays in evaluation mode and keeps the prior's values,
    so all that is not drawn, batch statistics included, is what the prior rows made it.

    With `per_row`, every row gets weights of its own, as the certificate needs. Without it, a
    batch shares the draw of each convolution, which is cheaper and serves for training.
    """

    def __init__(
        self, module: nn.Module, layers: list[str], noise: Noise, *, per_row: bool
    ) -> None:
        self._module = module.eval().requires_grad_(False)
        self._noise = noise
        self._per_row = per_row
        self._mean: Tensors = {}
        self._std: Tensors = {}
        self._n_rows = 0
        self._called: set[str] = set()
        for name in layers:
            layer = module.get_submodule(name)
            keys = {own: parameter_name(name, own) for own, _ in layer.named_parameters()}
            layer.forward = partial(self._forward, _weightless(layer), keys)
            layer.register_forward_pre_hook(partial(self._guard, name))

    def __call__(self, X: torch.Tensor, mean: Tensors, std: Tensors) -> torch.Tensor:
        """Score the rows with a fresh draw from N(mean, std²)."""
        self._mean, self._std, self._n_rows, self._called = mean, std, len(X), set()
        return self._module(X)

    def _guard(self, name: str, layer: nn.Module, inputs: tuple[torch.Tensor, ...]) -> None:
        # The trial on noise cannot see every branch of a forward that depends on the data.
        if name in self._called or len(inputs[0]) != self._n_rows:
            raise ValueError(
                f"Layer {name!r} of module is applied twice, or to only some rows of a batch, "
                "which the proof does not cover. Freeze it with requires_grad_(False)."
            )
        self._called.add(name)

    def _forward(self, layer: nn.Module, keys: dict[str, str], x: torch.Tensor) -> torch.Tensor:
        mean = {own: self._mean[key] for own, key in keys.items()}
        std = {own: self._std[key] for own, key in keys.items()}
        if isinstance(layer, nn.Linear) and x.ndim == 2:
            # Each weight meets a row once, so the outputs are independent Gaussians. That fails
            # wherever weights are shared across positions.
            centre = nn.functional.linear(x, **mean)
            variance = nn.functional.linear(x * x, **{own: s * s for own, s in std.items()})
            spread = variance.clamp(min=torch.finfo(variance.dtype).tiny).sqrt()
            return centre + spread * self._noise(tuple(centre.shape))
        copies = (len(x),) if self._per_row else ()
        drawn = {
            own: torch.addcmul(mean[own], std[own], self._noise((*copies, *mean[own].shape)))
            for own in keys
        }
        if not self._per_row:
            return functional_call(layer, drawn, x)
        return vmap(lambda weights, row: functional_call(layer, weights, row))(drawn, x)


def parameter_name(layer: str, own: str) -> str:
    """Give the key of a layer's parameter in the module's ``state_dict``."""
    return f"{layer}.{own}" if layer else own


def _weightless(layer: Any) -> nn.Module:
    """Make a layer of the same geometry, with no hooks and no values of its own."""
    common: dict[str, Any] = {"bias": layer.bias is not None, "device": "meta"}
    if isinstance(layer, nn.Linear):
        return nn.Linear(layer.in_features, layer.out_features, **common)
    geometry = ("kernel_size", "stride", "padding", "dilation", "groups", "padding_mode")
    common |= {name: getattr(layer, name) for name in geometry}
    return type(layer)(layer.in_channels, layer.out_channels, **common)
