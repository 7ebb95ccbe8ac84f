"""Decide which layers of a module get Gaussian weights, and refuse what the proof cannot cover."""

from collections import Counter
from copy import deepcopy
from typing import Any

import torch
from torch import nn

from ._precision import full_precision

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
