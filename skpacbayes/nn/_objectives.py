"""What a posterior is trained on. These steer training only: the certificate uses none of them."""

import math
from collections.abc import Callable

import torch
from torch import nn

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
