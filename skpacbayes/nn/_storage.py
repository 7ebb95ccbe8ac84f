"""Keep a module's state in a form that loads on a machine without its device."""

import io
from collections.abc import Iterator, Mapping
from copy import deepcopy
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn

from ._distributions import Arrays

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
