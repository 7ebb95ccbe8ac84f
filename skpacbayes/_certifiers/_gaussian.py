"""PAC-Bayes bounds for the posterior N(μw/‖w‖, I) around a weight vector w.

A `Ladder` holds the choices that are fixed before the bound rows are seen, with what each costs.
A `Geometry` holds what those rows say of w. `GaussianCertifier` makes the least bound of the two.
"""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from hashlib import sha256
from math import hypot, isnan, log, nan
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import logit, ndtr

from .._core._scope import Bound, Certifier, Scope, Terms
from .._core._scores import leads
from ..bounds import catoni_bound, kl_bound, kl_inverse, log_xi
from ._margins import LossCurves, expected_loss

# Rungs, as the typical margin that the prior's mean gives a prior row. Steps are fine where the
# posterior moves far from the prior, and coarse where the bound tends to that of a hold-out.
RUNGS = 2.0 ** np.array([-1, 0, 0.5, 1, 1.5, 2, 2.5, 3, 3.5, 4, 5, 6, 8, 10, 14])
_THETAS = np.array([0, 0.5, 1, 1.5, 2, 2.5, 3, 4])

# The keys of a stored ladder, in the order of the model's digest.
_STORED = ("catoni_c", "cost", "eta", "expected_risk", "tau", "theta", "theta_cost")

# Allowance for rounding, relative to the size that a sum would have without cancellation.
ROUNDING = 1e-12
UNDERFLOW = 1e-280  # a squared norm below this may have lost its digits
_METHODS = {False: "pac_bayes_kl", True: "pac_bayes_catoni"}
_OFFSETS = np.array([0, 0.25, 0.5, 1, 2])  # the best μ lies just beyond a rung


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
        if self.catoni_from:  # left out where it is 0, so that format 1's digests stay as they were
            record["catoni_from"] = self.catoni_from
        return record

    @classmethod
    def from_record(cls, record: dict[str, Any]) -> "Ladder":
        """Read a stored ladder."""
        stored = {key: record[key] for key in _STORED}
        return cls(**stored, catoni_from=record.get("catoni_from", 0))

    def divergence(self, along: NDArray, across: NDArray, rungs: Any = slice(None)) -> NDArray:
        """Compute KL(N(u, I) ‖ prior j), a row for each rung j, from the two components of u."""
        eta, tau = self.eta[rungs, None], self.tau[rungs, None]
        stretch = np.maximum(2 * np.log(tau) + tau**-2 - 1, 0)
        return (stretch + ((along - eta) / tau) ** 2 + across**2) / 2


@dataclass(frozen=True, eq=False)
class Geometry:
    """All that the bound needs to know of w: its margins, and its angle to the prior."""

    margins: NDArray  # of the unit vector, one column per rival; -inf where φ(x) = 0
    cos: float
    sin: float
    norm: float

    @classmethod
    def of(
        cls,
        scores: NDArray,
        y: NDArray,
        row_norms: NDArray,
        along: float,
        across: float,
        extent: float = 0.0,
    ) -> "Geometry":
        """Normalise the bound rows' scores. `extent` scales the allowance for their rounding."""
        norm = hypot(along, across)
        with np.errstate(divide="ignore", invalid="ignore"):
            margins = (leads(scores, y) / row_norms[:, None] - ROUNDING * extent) / (norm or 1.0)
        margins[row_norms == 0] = -np.inf
        if not norm:
            return cls(margins, cos=0.0, sin=1.0, norm=0.0)
        return cls(margins, along / norm, across / norm, norm)

    @cached_property
    def least_margins(self) -> NDArray:
        """Each row's margin over its closest rival."""
        return self.margins.min(axis=1)


def catoni_tangent(q: float, budget: float) -> float:
    """Give the c at which Catoni's bound equals kl⁻¹(q, budget)."""
    q = min(max(q, 1e-6), 0.99)
    return float(np.clip(logit(min(kl_inverse(q, budget), 0.999)) - logit(q), 1e-6, 20.0))


def gibbs_length(terms: Terms) -> float:
    """Read the length μ of the Gibbs classifier's mean from a certificate's terms."""
    return next((t["mu"] for name, t in terms.items() if name.startswith("gibbs") and t["n"]), 0.0)


def gibbs_scale(terms: Terms) -> float:
    """Give the factor that takes the trained weights to that mean."""
    norm = next((own["norm"] for own in terms.values() if "norm" in own), 0.0)
    return gibbs_length(terms) / norm if norm else 0.0


def _key(scope: Scope) -> Hashable:
    """Sum up all that a bound depends on in a scope."""
    rows = sha256(scope.rows.tobytes() + scope.share.tobytes()).digest()
    return rows, scope.n, scope.delta, scope.overall


class Choice(NamedTuple):
    """The posterior's length μ, the prior's rung and θ's position, with their estimated bound."""

    bound: float
    mu: float
    rung: int
    shift: int


class GaussianCertifier(Certifier):
    """Search μ, the prior's rung and θ on estimates, then evaluate the best choice exactly."""

    randomised = True

    def __init__(self, geometry: Geometry, ladder: Ladder) -> None:
        self.geometry, self.ladder = geometry, ladder
        # A model is ranked by its bounds, and then asked for them again for its certificate.
        self._choices: dict[Hashable, Choice] = {}
        self._bounds: dict[Hashable, Bound] = {}
        self._last_losses: dict[tuple[float, float], NDArray] = {}

    def method(self, scope: Scope) -> str:
        """Name the inequality of the top rung."""
        return _METHODS[self._is_catoni(scope, len(self.ladder.eta) - 1)]

    def estimate(self, scopes: Sequence[Scope], *, shifted: bool) -> Choice:
        """Find the choice of least estimated mean bound over `scopes`."""
        key = shifted, *map(_key, scopes)
        if key not in self._choices:
            self._choices[key] = self._search(scopes, shifted)
        return self._choices[key]

    def _search(self, scopes: Sequence[Scope], shifted: bool) -> Choice:
        thetas = self.ladder.theta if shifted else np.zeros(1)
        curves = [LossCurves(self.geometry.margins[s.rows], s.share, thetas) for s in scopes]
        rungs = np.arange(len(self.ladder.eta))
        first = self.ladder.catoni_from if self._is_catoni(scopes[0], rungs[-1]) else 0
        alike = [part for part in (rungs[:first], rungs[first:]) if len(part)]
        return min(self._best_among(part, scopes, curves, shifted) for part in alike)

    def _best_among(
        self, rungs: NDArray, scopes: Sequence[Scope], curves: Sequence[LossCurves], shifted: bool
    ) -> Choice:
        """Search rungs that share an inequality."""
        ladder, geometry = self.ladder, self.geometry
        centres = ladder.eta[rungs, None] * max(geometry.cos, 0.0)
        mu = np.concatenate([curves[0].grid, (centres + _OFFSETS).ravel()])
        kl = (
            ladder.divergence(mu * geometry.cos, mu * geometry.sin, rungs)
            + ladder.cost[rungs, None]
        )
        least = kl.min(axis=0)
        order = least.argsort(kind="stable")
        worth = order[least[order] <= least[order[0]] + 5 * max(s.n for s in scopes)]
        losses = [curve.at(mu[worth]) for curve in curves]
        # Only a choice whose loss is below that of every simpler choice can be the best.
        total = sum(losses[1:], losses[0])
        shifts, columns = (total <= np.minimum.accumulate(total, axis=1)).nonzero()
        complexity = least[worth[columns]] + (ladder.theta_cost[shifts] if shifted else 0.0)
        means: Any = sum(
            self._inequality(scope, rungs[0], q[shifts, columns], complexity)[0]
            for scope, q in zip(scopes, losses, strict=True)
        ) / len(scopes)
        if shifted:
            means /= ndtr(ladder.theta)[shifts]
        best = int(means.argmin())
        at = worth[columns[best]]
        rung = int(rungs[kl[:, at].argmin()])
        return Choice(float(means[best]), float(mu[at]), rung, int(shifts[best]))

    def bound(self, scope: Scope) -> Bound:
        """Bound the mean loss of ``predict``, through a shifted margin."""
        if scope.recorded is None:
            _, mu, rung, shift = self.estimate([scope], shifted=True)
        else:
            mu, rung = scope.recorded["mu"], int(scope.recorded["rung"])
            shift = int(np.abs(self.ladder.theta - scope.recorded["theta"]).argmin())
        theta, cost = float(self.ladder.theta[shift]), float(self.ladder.theta_cost[shift])
        value, _, terms, method = self.evaluate(scope, mu, rung, theta, cost)
        estimate = scope.mean(self.geometry.least_margins <= 0)
        # Wherever predict errs, a draw's margin is at most θ with probability Φ(θ) or more.
        value = min(value / ndtr(theta), 1.0)
        return Bound(value, estimate, {**terms, "theta": theta, "theta_cost": cost}, method)

    def gibbs_bounds(self, scopes: Sequence[Scope]) -> list[Bound]:
        """Bound the mean loss of one posterior over every scope."""
        recorded = scopes[0].recorded
        if recorded is None:
            _, mu, rung, _ = self.estimate(scopes, shifted=False)
        else:
            mu, rung = recorded["mu"], int(recorded["rung"])
        return [self.evaluate(scope, mu, rung, 0.0, 0.0) for scope in scopes]

    def evaluate(self, scope: Scope, mu: float, rung: int, theta: float, cost: float) -> Bound:
        """Bound the mean loss of one posterior exactly, paying `cost` for θ."""
        if (key := (_key(scope), mu, rung, theta, cost)) not in self._bounds:
            self._bounds[key] = self._evaluate(scope, mu, rung, theta, cost)
        return self._bounds[key]

    def _evaluate(self, scope: Scope, mu: float, rung: int, theta: float, cost: float) -> Bound:
        geometry, ladder = self.geometry, self.ladder
        kl = ladder.divergence(np.array(mu * geometry.cos), np.array(mu * geometry.sin))[rung, 0]
        complexity = kl + ladder.cost[rung] + cost
        length = max(mu, 1e-300)  # so that a margin of −∞ stays one
        q = 1.0
        if not self._is_hopeless(scope, rung, length, theta, complexity):
            q = scope.mean(self._expected_losses(scope.rows, length, theta))
        value, own = self._inequality(scope, rung, q, complexity)
        terms = {
            "empirical_loss": q,
            "kl": kl,
            **own,
            "mu": mu,
            "norm": geometry.norm,
            "rung": rung,
            "eta": ladder.eta[rung],
            "tau": ladder.tau[rung],
            "rung_cost": ladder.cost[rung],
        }
        return Bound(float(value), q, terms, _METHODS[self._is_catoni(scope, rung)])

    def _is_hopeless(
        self, scope: Scope, rung: int, mu: float, theta: float, complexity: float
    ) -> bool:
        """Say whether the loss may be rounded up to 1, which saves many classes their quadrature.

        It may if the loss to each row's closest rival alone makes the bound on ``predict`` trivial.
        """
        if (
            self.geometry.margins.shape[1] == 1 or not theta
        ):  # no quadrature, or it may be a Gibbs bound
            return False
        if scope.recorded is not None:  # an earlier release may have integrated
            return scope.recorded["empirical_loss"] == 1
        floor = scope.share @ ndtr(theta - mu * self.geometry.least_margins[scope.rows])
        return bool(self._inequality(scope, rung, min(floor, 1.0), complexity)[0] >= ndtr(theta))

    def _expected_losses(self, rows: NDArray, mu: float, theta: float) -> NDArray:
        """Give a loss for each of `rows`, at its position. The next scope often shares them."""
        if (mu, theta) not in self._last_losses:
            self._last_losses = {(mu, theta): np.full(len(self.geometry.margins), nan)}
        losses = self._last_losses[mu, theta]
        if len(missing := rows[np.isnan(losses[rows])]):
            losses[missing] = expected_loss(mu * self.geometry.margins[missing], theta)
        return losses

    def decompose(self, scope: Scope, mu: float) -> tuple[float, float, float]:
        """Give the loss at μ, the Gibbs bound without its KL and with it, at the cheapest rung."""
        ladder, geometry = self.ladder, self.geometry
        kl = ladder.divergence(np.array(mu * geometry.cos), np.array(mu * geometry.sin))[:, 0]
        rung = int((kl + ladder.cost).argmin())
        bound = self.evaluate(scope, mu, rung, 0.0, 0.0)
        loss = bound.estimate
        return loss, self._inequality(scope, rung, loss, ladder.cost[rung])[0], bound.value

    def catoni_c(self, scope: Scope, rung: int = 0) -> float | None:
        """Give Catoni's c where the ladder fixes one. It depends on no bound row, only on n."""
        ladder = self.ladder
        if not self._is_catoni(scope, rung):
            return None
        if not isnan(ladder.catoni_c):
            return ladder.catoni_c
        budget = (log(1 / scope.delta) + float(ladder.cost.min())) / scope.n
        return catoni_tangent(max(ladder.expected_risk, budget / 2), budget)

    def _is_catoni(self, scope: Scope, rung: int) -> bool:
        ladder = self.ladder
        # The expected risk is the overall error rate, and says little about any other mean.
        fixed = not isnan(ladder.catoni_c) or (scope.overall and not isnan(ladder.expected_risk))
        return fixed and bool(rung >= ladder.catoni_from)

    def _inequality(
        self, scope: Scope, rung: int, q: Any, complexity: Any
    ) -> tuple[Any, dict[str, float]]:
        c = self.catoni_c(scope, rung)
        if c is not None:
            return catoni_bound(q, complexity, scope.n, scope.delta, c), {"catoni_c": c}
        return kl_bound(q, complexity, scope.n, scope.delta), {"log_xi": log_xi(scope.n)}
