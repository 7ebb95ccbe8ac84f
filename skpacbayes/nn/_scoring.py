"""The distributions over the weights, and the scores that they give."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn
from tqdm.auto import tqdm

from .._core._scores import in_doubt
from ._layers import GaussianNetwork
from ._precision import full_precision

# The prior and the posterior over the weights, in float64, from the arrays that a model keeps.


Arrays = Mapping[str, NDArray]


@dataclass(frozen=True, eq=False)
class WeightDistributions:
    """Independent Gaussians P (prior) and Q (posterior) over the parameters in `prior_std`."""

    prior_mean: Arrays
    prior_std: Mapping[str, float]
    mean: Arrays
    std: Arrays

    def kl(self) -> float:
        """Compute KL(Q‖P)."""
        total = 0.0
        for _, prior_mean, prior_std, mean, std in self._each():
            ratio, shift = std / prior_std, (mean - prior_mean) / prior_std
            total += ((shift**2 + ratio**2 - 1) / 2 - np.log(ratio)).sum()
        return max(float(total), 0.0)

    def draw(self, generator: np.random.Generator) -> dict[str, NDArray]:
        """Draw one set of weights from Q."""
        return {key: generator.normal(mean, std) for key, _, _, mean, std in self._each()}

    def log_density_ratio(self, weights: Arrays) -> float:
        """Compute ln dQ/dP at these weights. Its mean under Q is the KL."""
        total = 0.0
        for key, prior_mean, prior_std, mean, std in self._each():
            in_p, in_q = (weights[key] - prior_mean) / prior_std, (weights[key] - mean) / std
            total += ((in_p**2 - in_q**2) / 2 - np.log(std / prior_std)).sum()
        return float(total)

    def _each(self) -> Iterator[tuple[str, NDArray, float, NDArray, NDArray]]:
        # Sorted, since a store need not keep the order of a dictionary.
        for key in sorted(self.prior_std):
            prior_mean, mean, std = (
                arrays[key].astype(np.float64) for arrays in (self.prior_mean, self.mean, self.std)
            )
            yield key, prior_mean, self.prior_std[key], mean, std


# Score rows with fixed or random weights.


_BATCH = 256
_DRAWN_AT_ONCE = 2**23
_ROUNDING = 1000  # times the type's ε, the greatest input or score, and at least 1


def to_tensor(array: NDArray, like: torch.Tensor) -> torch.Tensor:
    """Copy an array, which may be read-only or reversed, to the type and device of `like`."""
    return torch.from_numpy(np.array(array, order="C")).to(like.device, like.dtype)


def _to_scores(output: torch.Tensor) -> NDArray:
    # A module may use autocast itself, and NumPy has no bfloat16.
    return output.cpu().double().numpy()


@torch.no_grad()
def fixed_scores(module: nn.Module, X: NDArray) -> NDArray:
    """Score the rows with the module's own weights, with the same winner in any batch."""
    like, parts = next(module.parameters()), []
    with full_precision(like.device):
        for start in range(0, len(X), _BATCH):
            rows = X[start : start + _BATCH]
            scores = _to_scores(module(to_tensor(rows, like)))
            sizes = (np.abs(a).reshape(len(a), -1).max(axis=1, initial=1) for a in (rows, scores))
            slack = _ROUNDING * torch.finfo(like.dtype).eps * np.maximum(*sizes)
            # A row's rounding depends on its batch, so near a tie it is scored alone.
            for i in np.flatnonzero(in_doubt(scores, slack[:, None])):
                scores[i] = _to_scores(module(to_tensor(rows[i : i + 1], like)))[0]
            parts.append(scores)
    return np.concatenate(parts)


@torch.no_grad()
def gibbs_scores(
    module: nn.Module,
    layers: list[str],
    mean: Arrays,
    std: Arrays,
    X: NDArray,
    generator: np.random.Generator,
    *,
    n_passes: int = 1,
    verbose: bool = False,
) -> Iterator[tuple[NDArray, NDArray]]:
    """Yield row positions and their scores, with fresh weights for every row in every pass.

    `module` holds the prior's values, and is used up.
    """
    like = next(module.parameters())
    largest_draw = 1

    # NumPy's draws are the same on every device, so a certificate can be verified on another.
    def noise(shape: tuple[int, ...]) -> torch.Tensor:
        nonlocal largest_draw
        values = generator.standard_normal(shape, dtype=np.float32)
        largest_draw = max(largest_draw, values[0].size)
        return torch.from_numpy(values).to(like.device, like.dtype)

    network = GaussianNetwork(module, layers, noise, per_row=True)
    means = {key: to_tensor(value, like) for key, value in mean.items()}
    stds = {key: to_tensor(value, like) for key, value in std.items()}
    # The first row goes alone, to show how much memory one row's weights take.
    done, total, batch = 0, n_passes * len(X), 1
    with tqdm(total=total, desc="certificate", unit="draw", disable=not verbose) as progress:
        while done < total:
            rows = np.arange(done, min(done + batch, total)) % len(X)
            with full_precision(like.device):  # not across the yield, into the caller's code
                scores = _to_scores(network(to_tensor(X[rows], like), means, stds))
            yield rows, scores
            progress.update(len(rows))
            done += len(rows)
            batch = min(_BATCH, max(1, _DRAWN_AT_ONCE // largest_draw))
