"""Give a module's layers Gaussian weights."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from copy import deepcopy
from functools import partial
from itertools import pairwise
from typing import Any

import torch
from torch import nn
from torch.func import functional_call, vmap

from ._precision import full_precision

# The default network: dense layers with ReLU.
#
# Stored models hold only its widths and weights, so the layers' names are part of their format.


def dense_network(widths: Sequence[int], dropout: float, seed: int | None) -> nn.Sequential:
    """Build the network with these widths, inputs first, and weights from N(0, 1/fan-in).

    Without a seed the weights are left unset, for the caller to load.
    """
    generator = None if seed is None else torch.Generator().manual_seed(seed)
    layers: list[nn.Module] = [nn.Flatten()]
    for n_in, n_out in pairwise(widths):
        # skip_init leaves torch's global generator alone.
        linear = nn.utils.skip_init(nn.Linear, n_in, n_out, dtype=torch.float32)
        if generator is not None:
            nn.init.normal_(linear.weight, std=n_in**-0.5, generator=generator)
            nn.init.zeros_(linear.bias)
        layers += [linear, nn.ReLU(), nn.Dropout(dropout)]
    return nn.Sequential(*layers[:-2])


# Decide which layers of a module get Gaussian weights, and refuse what the proof cannot cover.


# Exact types: a subclass may do anything in its forward.
_COVERED = (nn.Linear, nn.Conv1d, nn.Conv2d, nn.Conv3d)
_BATCH_NORMS = (nn.BatchNorm1d, nn.BatchNorm2d, nn.BatchNorm3d, nn.SyncBatchNorm)


@full_precision(torch.device("cpu"))
def gaussian_layers(module: nn.Module, row_shape: tuple[int, ...], n_classes: int) -> list[str]:
    """Name the layers whose weights can be drawn afresh for each row. The rest stay frozen.

    The module is tried on noise, so no row of the data has a say in the answer.
    """
    _refuse_layers(module)
    probe, noise = try_on_noise(module, row_shape, n_classes)
    owners = Counter(id(p) for _, p in probe.named_parameters(remove_duplicate=False))
    layers: dict[str, nn.Module] = {
        name: layer
        for name, layer in probe.named_modules()
        if type(layer) in _COVERED
        and "weight" in dict(layer.named_parameters())
        and all(p.requires_grad and owners[id(p)] == 1 for p in layer.parameters())
    }
    # Two batch sizes, since another axis may happen to be as long as one of them.
    for rows in (noise[:2], noise):
        layers = _applied_once(probe, layers, rows)
    if not layers:
        raise ValueError(
            "module has no layer that can take Gaussian weights. It needs a trainable Linear, "
            "Conv1d, Conv2d or Conv3d that is applied once, with the rows on the first axis."
        )
    return list(layers)


@full_precision(torch.device("cpu"))
def try_on_noise(
    module: nn.Module, row_shape: tuple[int, ...], n_classes: int
) -> tuple[nn.Module, torch.Tensor]:
    """Check the scores of a copy of the module, and give that copy with the noise."""
    probe = deepcopy(module).to("cpu", torch.float32).eval()
    noise = torch.rand(
        (7, *row_shape), generator=torch.Generator().manual_seed(0), dtype=torch.float32
    )
    _check_scores(probe, noise, n_classes)
    return probe, noise


def _refuse_layers(module: nn.Module) -> None:
    for name, layer in module.named_modules():
        which = f"Layer {name!r} ({type(layer).__name__}) of module"
        own = (*layer.parameters(recurse=False), *layer.buffers(recurse=False))
        if any(map(nn.parameter.is_lazy, own)):
            raise ValueError(f"{which} has no weights yet. Give it its input size.")
        if isinstance(layer, _BATCH_NORMS) and layer.running_mean is None:
            raise ValueError(
                f"{which} normalises by each batch, so one row's label would depend on other "
                "rows. Set track_running_stats=True."
            )


@torch.no_grad()
def _check_scores(module: nn.Module, rows: torch.Tensor, n_classes: int) -> None:
    """Check that the module is a fixed function of one row, with one score for each class."""
    try:
        together, alone = module(rows.clone()), [module(row) for row in rows.clone().split(1)]
    except Exception as error:
        raise ValueError(
            f"module cannot take float32 rows of shape {tuple(rows.shape[1:])}, in batches of any "
            f"size: {error}. For flat X and a convolution, begin the module with nn.Unflatten."
        ) from error
    for scores, n_rows in ((together, len(rows)), (alone[0], 1)):
        found = tuple(scores.shape) if isinstance(scores, torch.Tensor) else type(scores).__name__
        if found != (n_rows, n_classes):
            raise ValueError(
                f"module must return one score (logit) for each of the {n_classes} classes, as a "
                f"tensor of shape {(n_rows, n_classes)} for {n_rows} rows; got {found}."
            )
    if not together.isfinite().all():
        raise ValueError("module returns scores that are not finite for inputs between 0 and 1.")
    if (together - torch.cat(alone)).abs().max() > 1e-4 * together.abs().max():
        raise ValueError(
            "In evaluation mode, module gives a row other scores alone than in a batch. It mixes "
            "rows (batch statistics) or stays random (dropout), which the proof does not cover."
        )


def _applied_once(
    module: nn.Module, layers: dict[str, nn.Module], rows: torch.Tensor
) -> dict[str, nn.Module]:
    """Keep the layers that are called once, on all the rows, and not read in any other way."""
    calls: dict[nn.Module, list[bool]] = {layer: [] for layer in layers.values()}

    def record(layer: nn.Module, inputs: tuple[Any, ...], output: torch.Tensor) -> torch.Tensor:
        least_axes = len(layer.get_parameter("weight").shape)
        x = inputs[0] if inputs else None
        calls[layer].append(x is not None and x.ndim >= least_axes and len(x) == len(rows))
        # Cut the layer's own path to its weights, so any gradient that is left shows another use.
        if x is None or not x.requires_grad:
            return output.detach()
        return output.detach() + 0 * x.sum()

    hooks = [layer.register_forward_hook(record) for layer in calls]
    with torch.enable_grad():
        module.zero_grad()
        total = module(rows.clone()).sum()
        if total.requires_grad:
            total.backward()
    for hook in hooks:
        hook.remove()
    return {
        name: layer
        for name, layer in layers.items()
        if calls[layer] == [True] and all(p.grad is None for p in layer.parameters())
    }


# Run a module with random weights.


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
