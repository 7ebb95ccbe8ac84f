"""Training the posterior. Nothing here has to be exact: the certificate starts afresh."""

from collections.abc import Mapping

import torch
from torch import nn

from ._descent import Schedule, descend
from ._gaussian import GaussianNetwork, Tensors
from ._objectives import Objective, bounded_cross_entropy, objective_value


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
