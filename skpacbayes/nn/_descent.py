"""The loop of minibatch descent that trains both the prior and the posterior."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import torch
from tqdm.auto import tqdm

from ._precision import no_autocast

_WARM_UP = 0.15


@dataclass(frozen=True)
class Schedule:
    """How long, how fast and where one stage trains."""

    epochs: int
    learning_rate: float
    batch_size: int
    device: torch.device
    mixed_precision: bool = False
    verbose: bool = False

    def autocast(self) -> torch.autocast:
        """Return the context for forward passes: bfloat16 if it was asked for."""
        return torch.autocast(self.device.type, torch.bfloat16, enabled=self.mixed_precision)


def descend(
    loss_of: Callable[[torch.Tensor], torch.Tensor],
    parameters: list[torch.Tensor],
    n_rows: int,
    schedule: Schedule,
    *,
    seed: int,
    stage: str,
    rate_name: str,
    weight_decay: float = 0.0,
    epsilon: float = 1e-8,
) -> list[float]:
    """Minimise ``loss_of(row positions)`` with AdamW, and return each epoch's mean loss.

    The step size rises and then falls linearly to zero. The fall matters for a posterior:
    noise left in the weights by the last steps is paid for in the KL.
    """
    if n_rows == 0 or schedule.epochs == 0 or not parameters:
        return []
    n_batches = math.ceil(n_rows / schedule.batch_size)
    n_steps = n_batches * schedule.epochs
    optimizer = torch.optim.AdamW(
        parameters, lr=schedule.learning_rate, weight_decay=weight_decay, eps=epsilon, fused=True
    )
    shuffler = torch.Generator().manual_seed(seed)
    curve = []
    with (
        torch.enable_grad(),
        no_autocast(schedule.device),
        tqdm(total=n_steps, desc=stage, unit="batch", disable=not schedule.verbose) as progress,
    ):
        for epoch in range(schedule.epochs):
            total = torch.zeros((), device=schedule.device)
            # Batches of nearly equal size: batch normalisation cannot train on a last lone row.
            batches = torch.randperm(n_rows, generator=shuffler).tensor_split(n_batches)
            for step, rows in enumerate(batches, start=epoch * n_batches):
                done = (step + 0.5) / n_steps
                rate = schedule.learning_rate * min(done / _WARM_UP, (1 - done) / (1 - _WARM_UP))
                optimizer.param_groups[0]["lr"] = rate
                optimizer.zero_grad()
                loss = loss_of(rows)
                loss.backward()
                optimizer.step()
                # Inside another autocast, even a disabled one, torch would reuse stale casts.
                torch.clear_autocast_cache()
                total += loss.detach()
                progress.update()
            curve.append(total.item() / n_batches)
            if not (math.isfinite(curve[-1]) and all(p.isfinite().all() for p in parameters)):
                raise FloatingPointError(
                    f"Training the {stage} diverged in epoch {epoch + 1}: the loss or the weights "
                    f"are no longer finite. Lower {rate_name} (now {schedule.learning_rate:g}), "
                    "or scale X to about unit size."
                )
            progress.set_postfix(epoch=epoch + 1, loss=f"{curve[-1]:.4f}")
    optimizer.zero_grad()
    return curve
