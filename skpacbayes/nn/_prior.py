"""Learning the prior's mean. This file is handed the prior rows and nothing else."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import torch
from torch import nn

from ._descent import Schedule, descend

_WEIGHT_DECAY = 0.05

# Dropout and augmentation draw from torch's global generator, which threads share.
_GLOBAL_GENERATOR = threading.RLock()


@contextmanager
def _seeded(seed: int, device: torch.device) -> Iterator[None]:
    """Seed torch's global generators, and hand them back as they were."""
    on_cpu = device.type == "cpu"
    with (
        _GLOBAL_GENERATOR,
        torch.random.fork_rng([] if on_cpu else [device], device_type=device.type),
    ):
        torch.default_generator.manual_seed(seed)
        if not on_cpu:
            state = torch.Generator(device).manual_seed(seed).get_state()
            torch.get_device_module(device).set_rng_state(state, device)
        yield


def train_prior(
    module: nn.Module,
    X: torch.Tensor,
    y: torch.Tensor,
    weight: torch.Tensor,
    schedule: Schedule,
    *,
    augment: Callable[[torch.Tensor], torch.Tensor] | None,
    seed: int,
) -> list[float]:
    """Train ``module`` in place as an ordinary network, and leave it in evaluation mode.

    ``weight`` has mean one. Returns each epoch's mean cross-entropy.
    """
    device = schedule.device

    def loss_of(rows: torch.Tensor) -> torch.Tensor:
        batch = X[rows].to(device)
        if augment is not None:
            batch = augment(batch)
            if not isinstance(batch, torch.Tensor) or len(batch) != len(rows):
                raise ValueError("augment must return a tensor with one row for each row given.")
        with schedule.autocast():
            scores = module(batch)
        losses = nn.functional.cross_entropy(scores.float(), y[rows].to(device), reduction="none")
        return (losses * weight[rows].to(device)).mean()

    module.train()
    with _seeded(seed, device):
        curve = descend(
            loss_of,
            [p for p in module.parameters() if p.requires_grad],
            len(X),
            schedule,
            weight_decay=_WEIGHT_DECAY,
            seed=int(torch.randint(2**62, ())),
            stage="prior",
            rate_name="prior_learning_rate",
        )
    module.eval()
    return curve
