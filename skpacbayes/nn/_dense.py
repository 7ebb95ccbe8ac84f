"""The default network: dense layers with ReLU.

Stored models hold only its widths and weights, so the layers' names are part of their format.
"""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import nn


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
