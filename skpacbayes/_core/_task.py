"""Turn a bound on a mean loss into the plain, balanced, per-class and per-group risks."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from math import exp, log
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Terms = Mapping[str, Mapping[str, float]]


class Bound(NamedTuple):
    """One bound, with the terms that are particular to its inequality."""

    value: float
    terms: Mapping[str, float]


class Bounds(NamedTuple):
    """Every figure of a certificate."""

    risk_bound: float
    gibbs_bound: float | None
    class_bounds: tuple[float, ...] | None
    terms: Terms


@dataclass(frozen=True, eq=False)
class Scope:
    """The bound rows behind one application of an inequality, and its share of δ."""

    name: str
    rows: NDArray  # positions among the bound rows
    share: NDArray  # each row's weight in the empirical mean
    n: int  # independent units; at least 1 whenever a certifier is called
    delta: float  # what is left after the search and the classes are paid for
    costs: Mapping[str, float]
    recorded: Mapping[str, float] | None  # the terms of a certificate that is being verified

    def mean(self, losses: NDArray) -> float:
        """Average losses that are given for all the bound rows."""
        return min(float((self.share * losses[self.rows]).sum()), 1.0)


PredictBound = Callable[[Scope], Bound]
# One randomised classifier must serve all the scopes, so they are handed over together.
GibbsBounds = Callable[[Sequence[Scope]], Sequence[Bound]]


@dataclass(frozen=True, eq=False)
class Task:
    """What is to be certified, on which labels, and what has to be paid beforehand."""

    y: NDArray
    groups: NDArray | None
    n_classes: int
    risk: str
    delta: float
    costs: Mapping[str, float]  # ln(1/π) of each choice from a fixed list
    recorded: Terms | None = None

    def paying(self, **costs: float) -> "Task":
        """Add the cost of further choices."""
        return replace(self, costs={**self.costs, **costs})

    def scopes(self, name: str) -> list[Scope]:
        """List the scopes whose mean risk is the risk to certify."""
        if self.risk == "balanced":
            return self._class_scopes(name)
        return [self._scope(name, np.arange(len(self.y)), self.costs)]

    def certify(
        self, predict: PredictBound, gibbs: GibbsBounds | None = None, *, per_class: bool = True
    ) -> Bounds:
        """Apply a certifier to every scope. A search leaves `per_class` to its winner."""
        terms: dict[str, Mapping[str, float]] = {}

        def run(scopes: list[Scope], certifier: GibbsBounds) -> tuple[float, ...]:
            filled = [scope for scope in scopes if scope.n]
            found = dict(zip(filled, certifier(filled), strict=True))
            for scope in scopes:
                value, own = found.get(scope, Bound(1.0, {}))
                row = {"bound": value, "n": scope.n, **own, **scope.costs}
                terms[scope.name] = {key: float(term) for key, term in row.items()}
            return tuple(terms[scope.name]["bound"] for scope in scopes)

        def each(scopes: Sequence[Scope]) -> list[Bound]:
            return [predict(scope) for scope in scopes]

        risks = run(self.scopes("risk_bound"), each)
        gibbs_bound = None if gibbs is None else _mean(run(self.scopes("gibbs_bound"), gibbs))
        class_bounds = risks if self.risk == "balanced" else None
        if class_bounds is None and per_class and self.groups is None:
            class_bounds = run(self._class_scopes("class_bounds"), each)
        return Bounds(_mean(risks), gibbs_bound, class_bounds, terms)

    def _class_scopes(self, name: str) -> list[Scope]:
        costs = {**self.costs, "class_cost": log(self.n_classes)}
        return [
            self._scope(f"{name}[{k}]", np.flatnonzero(self.y == k), costs)
            for k in range(self.n_classes)
        ]

    def _scope(self, name: str, rows: NDArray, costs: Mapping[str, float]) -> Scope:
        share, n = unit_shares(len(rows), None if self.groups is None else self.groups[rows])
        recorded = None if self.recorded is None else self.recorded[name]
        return Scope(name, rows, share, n, self.delta * exp(-sum(costs.values())), costs, recorded)


def unit_shares(n_rows: int, groups: NDArray | None) -> tuple[NDArray, int]:
    """Weigh rows so that each independent unit counts alike, and count the units."""
    if groups is None:
        return np.full(n_rows, 1 / max(n_rows, 1)), n_rows
    _, codes, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    return 1 / (len(sizes) * sizes[codes]), len(sizes)


def empirical_risk(wrong: NDArray, y: NDArray, groups: NDArray | None, risk: str) -> float:
    """Measure the plain or balanced error of some predictions. It certifies nothing."""
    return float(unit_shares(len(y), y if risk == "balanced" else groups)[0] @ wrong)


def _mean(values: tuple[float, ...]) -> float:
    return sum(values) / len(values)
