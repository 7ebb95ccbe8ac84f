"""What the network's parameters may be."""

from numbers import Integral
from typing import Any

import numpy as np
import torch

from .._core._parameters import (
    BOOLEAN,
    CALLABLE,
    COUNT,
    FRACTION,
    NON_NEGATIVE,
    POSITIVE,
    SHARED_RULES,
    Rule,
    number,
    one_of,
)
from ._objectives import OBJECTIVES

_EPOCHS = number("an integer of at least 0", lambda v: v >= 0, Integral)

RULES = {
    **SHARED_RULES,
    "module": one_of(None)
    | Rule("an instance of torch.nn.Module", lambda v: isinstance(v, torch.nn.Module)),
    "hidden_layer_sizes": Rule(
        "a sequence of positive integers",
        lambda v: isinstance(v, tuple | list | np.ndarray) and all(map(COUNT.accepts, v)),
    ),
    "dropout": number("a number of at least 0 and below 1", lambda v: 0 <= v < 1),
    "objective": one_of(*OBJECTIVES) | CALLABLE,
    "prior": one_of("learned", "random"),
    "prior_std": one_of("auto") | POSITIVE,
    "prior_epochs": _EPOCHS,
    "prior_learning_rate": POSITIVE,
    "augment": one_of(None) | CALLABLE,
    "epochs": _EPOCHS,
    "learning_rate": POSITIVE,
    "batch_size": COUNT,
    "p_min": one_of("auto") | FRACTION,
    "kl_weight": NON_NEGATIVE,
    "n_draws": COUNT,
    "mixed_precision": BOOLEAN,
}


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
