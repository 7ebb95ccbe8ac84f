"""Train a network's prior and its posterior."""

import math
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass

import torch
from torch import nn
from tqdm.auto import tqdm

from ._layers import GaussianNetwork, Tensors
from ._precision import no_autocast

# What a posterior is trained on. These steer training only: the certificate uses none of them.


OBJECTIVES = ("quad", "lambda", "classic", "bbb")
Objective = str | Callable[[torch.Tensor, torch.Tensor, int, float], torch.Tensor]


def bounded_cross_entropy(scores: torch.Tensor, y: torch.Tensor, p_min: float) -> torch.Tensor:
    """Give each row's −ln max(p_y, p_min) / ln(1/p_min), which lies in [0, 1]."""
    losses = nn.functional.cross_entropy(scores, y, reduction="none")
    return (losses / -math.log(p_min)).clamp(max=1)


def objective_value(
    name: Objective,
    q: torch.Tensor,
    kl: torch.Tensor,
    n: int,
    delta: float,
    *,
    lam: torch.Tensor,
    kl_weight: float,
) -> torch.Tensor:
    """Evaluate a bound of `skpacbayes.bounds` differentiably, without its cap at 1."""
    if callable(name):
        value = name(q, kl, n, delta)
        if not (isinstance(value, torch.Tensor) and value.ndim == 0 and value.requires_grad):
            raise ValueError(
                "objective(q, kl, n, delta) must return a scalar tensor that torch operations "
                f"have made of q and kl; got {value!r}."
            )
        return value
    if name == "bbb":
        return q + kl_weight * kl / n
    budget = (kl + math.log(2 * math.sqrt(n) / delta)) / n
    if name == "classic":
        return q + (budget / 2).sqrt()
    if name == "lambda":
        return (q + budget / lam) / (1 - lam / 2)
    return ((q + budget / 2).sqrt() + (budget / 2).sqrt()) ** 2


# The loop of minibatch descent that trains both the prior and the posterior.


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


# Learning the prior's mean. These functions are handed the prior rows and nothing else.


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


# Training the posterior. Nothing here has to be exact: the certificate starts afresh.


def train_posterior(
    prior: nn.Module,
    layers: list[str],
    prior_std: Mapping[str, float],
    X: torch.Tensor,
    y: torch.Tensor,
    weight: torch.Tensor,
    schedule: Schedule,
    *,
    objective: Objective,
    n: int,
    delta: float,
    p_min: float,
    kl_weight: float,
    seed: int,
) -> tuple[Tensors, Tensors, list[float]]:
    """Return the posterior's means and standard deviations, and each epoch's mean objective.

    `prior` is used up. `weight` has mean one, and `n` counts the independent bound rows.
    """
    device = schedule.device
    generator = torch.Generator(device).manual_seed(seed)

    def noise(shape: tuple[int, ...]) -> torch.Tensor:
        return torch.randn(shape, generator=generator, device=device, dtype=torch.float32)

    network = GaussianNetwork(prior, layers, noise, per_row=False)
    centre = {key: prior.get_parameter(key) for key in prior_std}
    # Measured in the prior's standard deviations, one step size suits every prior and layer.
    shift = {key: torch.zeros_like(w, requires_grad=True) for key, w in centre.items()}
    log_ratio = {key: torch.zeros_like(w, requires_grad=True) for key, w in centre.items()}
    lam_logit = torch.zeros((), device=device, dtype=torch.float32, requires_grad=True)

    def posterior() -> tuple[Tensors, Tensors, torch.Tensor]:
        mean, std, kl = {}, {}, torch.zeros_like(lam_logit)
        for key, scale in prior_std.items():
            ratio = log_ratio[key].exp()
            mean[key] = centre[key].add(shift[key], alpha=scale)
            std[key] = scale * ratio
            # (ratio² − 1)/2 − ln ratio, summed weight by weight so that the sums do not cancel.
            excess = torch.addcmul(ratio * ratio - 1, shift[key], shift[key])
            kl = kl + excess.sub(log_ratio[key], alpha=2).sum() / 2
        return mean, std, kl.clamp(min=0)

    def loss_of(rows: torch.Tensor) -> torch.Tensor:
        mean, std, kl = posterior()
        with schedule.autocast():
            scores = network(X[rows].to(device), mean, std)
        losses = bounded_cross_entropy(scores.float(), y[rows].to(device), p_min)
        q = (losses * weight[rows].to(device)).mean()
        lam = 2 * lam_logit.sigmoid()
        return objective_value(objective, q, kl, n, delta, lam=lam, kl_weight=kl_weight)

    curve = descend(
        loss_of,
        [*shift.values(), *log_ratio.values(), lam_logit],
        len(X),
        schedule,
        # The KL's curvature is of order 1/n. With a far smaller ε, Adam would keep the weights
        # that the data do not need jittering about the prior, and each would add to the KL.
        epsilon=0.01 / n,
        seed=int(torch.randint(2**62, (), generator=generator, device=device)),
        stage="posterior",
        rate_name="learning_rate",
    )
    with torch.no_grad():
        mean, std, _ = posterior()
    if not all(s.isfinite().all() and s.min() > 0 for s in std.values()):
        raise FloatingPointError(
            "Training the posterior diverged: a standard deviation is zero or infinite. "
            f"Lower learning_rate (now {schedule.learning_rate:g})."
        )
    return mean, std, curve
