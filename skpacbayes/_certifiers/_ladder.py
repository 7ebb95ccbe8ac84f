"""The choices that are fixed before the bound rows are seen, with what each costs."""

from dataclasses import dataclass, field
from math import nan
from typing import Any

import numpy as np
from numpy.typing import NDArray

# Rungs, as the typical margin that the prior's mean gives a prior row. Steps are fine where the
# posterior moves far from the prior, and coarse where the bound tends to that of a hold-out.
RUNGS = 2.0 ** np.array([-1, 0, 0.5, 1, 1.5, 2, 2.5, 3, 3.5, 4, 5, 6, 8, 10, 14])
_THETAS = np.array([0, 0.5, 1, 1.5, 2, 2.5, 3, 4])

# The keys of a stored ladder, in the order of the model's digest.
_STORED = ("catoni_c", "cost", "eta", "expected_risk", "tau", "theta", "theta_cost")


def _costs(count: int, last: float) -> NDArray:
    """Give the last of `count` choices the weight `last`, and share the rest evenly."""
    return -np.log(np.append(np.full(count - 1, (1 - last) / (count - 1)), last))


@dataclass(frozen=True, eq=False)
class Ladder:
    """Gaussian priors along one unit vector, and margin shifts θ. The default is N(0, I).

    Prior j has mean ``eta[j]`` and standard deviation ``tau[j]`` along the vector, and is
    standard across it. Costs are ln(1/π) for weights π that sum to at most 1. A number for
    `expected_risk` or `catoni_c` selects Catoni's inequality in place of the kl bound, for the
    rungs from `catoni_from` on. Each rung has its own share of δ, so may have its own inequality.
    """

    eta: NDArray = field(default_factory=lambda: np.zeros(1))
    tau: NDArray = field(default_factory=lambda: np.ones(1))
    cost: NDArray = field(default_factory=lambda: np.zeros(1))
    theta: NDArray = field(default_factory=_THETAS.copy)
    theta_cost: NDArray = field(default_factory=lambda: _costs(len(_THETAS), 0.5))
    expected_risk: float = nan
    catoni_c: float = nan
    catoni_from: int = 0

    @classmethod
    def mixture(cls, eta: NDArray, top: float = 0.5) -> "Ladder":
        """Mix unit Gaussians. The greatest rung and θ, which usually win, have weight `top`."""
        costs = _costs(len(eta), top)
        return cls(eta, np.ones(len(eta)), costs, theta_cost=_costs(len(_THETAS), top))

    @classmethod
    def stretched(cls, tau: NDArray) -> "Ladder":
        """Mix, evenly, Gaussians whose mean and standard deviation along the vector are equal."""
        return cls(tau, tau, np.full(len(tau), np.log(len(tau))))

    def to_record(self) -> dict[str, Any]:
        """Write the ladder as it is stored."""
        record = {key: getattr(self, key) for key in _STORED}
        # Left out where it is 0, so that the digests of format 1 stay as they were.
        return record | ({"catoni_from": self.catoni_from} if self.catoni_from else {})

    @classmethod
    def from_record(cls, record: dict[str, Any]) -> "Ladder":
        """Read a stored ladder."""
        return cls(
            **{key: record[key] for key in _STORED}, catoni_from=record.get("catoni_from", 0)
        )

    def divergence(self, along: NDArray, across: NDArray) -> NDArray:
        """Compute KL(N(u, I) ‖ prior j), a row for each j, from the two components of u."""
        eta, tau = self.eta[:, None], self.tau[:, None]
        stretch = np.maximum(2 * np.log(tau) + tau**-2 - 1, 0)
        return (stretch + ((along - eta) / tau) ** 2 + across**2) / 2
