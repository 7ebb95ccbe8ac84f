"""What is to be certified, and how δ is shared out among the bounds.

`Task.scopes` multiplies δ by exp(−cost) for each of these, and the certificate's terms list them:

- ``search_cost``: the candidate's weight in our search, and the size of any search around it;
- ``claim_cost``, ``subgroup_cost`` and ``class_cost``: several bounds that must hold together;
- ``width_cost``: a kernel's width or centre that was taken from a list by the bound rows.

A certifier may divide its scope's δ further. The Gaussian one adds the cost of its prior's scale
and of its margin θ to the KL instead. ``gibbs_bound`` and ``class_bounds`` each have a δ of their
own, so they do not hold jointly with ``risk_bound``.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from math import exp, log, nan
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..risks._argument import named_risks
from ..risks._base import Detail, Outcomes, Risk
from ..risks._error import BalancedError, Error
from ._sample import Sample, SampleRows
from ._scope import Bound, Certifier, Scope, Terms, unit_shares

_LEAST_DELTA = 1e-290  # below this, a share of δ could underflow, and the bound is 1


class Payment(NamedTuple):
    """What a candidate owes to the search that it is part of."""

    n_priors: int = 1
    cost: float = 0.0  # ln(1/π), for weights π that sum to at most 1 over the search's priors

    def times(self, count: int) -> "Payment":
        """Pay too for being one of `count` searches or fits, of which another tool keeps one."""
        return self._replace(n_priors=self.n_priors * count, cost=self.cost + log(count))


class Mean(NamedTuple):
    """A bound on one risk's mean loss, in units of its greatest loss."""

    bound: float
    estimate: float | None
    n: int
    parts: tuple[float, ...]


class Bounds(NamedTuple):
    """Every figure of a certificate. The first two are in the units of the first risk."""

    risk_bound: float
    gibbs_bound: float | None
    class_bounds: tuple[float, ...] | None
    means: Mapping[tuple[str, int | None], Mean]  # by risk and subgroup; None is all the rows
    terms: Terms
    method: str


@dataclass(frozen=True, eq=False)
class Task:
    """Which risks to bound on which rows, and what has to be paid beforehand."""

    outcomes: Outcomes
    groups: NDArray | None
    risks: Mapping[str, Risk]
    delta: float
    payment: Payment = field(default_factory=Payment)
    costs: Mapping[str, float] = field(default_factory=dict)  # of other choices from fixed lists
    expected_risk: float = nan  # estimated from the prior rows; it may tune an inequality
    subgroups: NDArray | None = None
    n_subgroups: int = 0  # in the whole sample
    recorded: Terms | None = None
    counts: NDArray | None = None  # how many alike each row stands for, where rows were tallied
    # The factor by which a sampler has changed each class's share. Training and the choice among
    # candidates aim at the error under those shares, or they would undo the sampler.
    emphasis: NDArray | None = None

    @classmethod
    def of(cls, estimator: Any, sample: Sample, payment: Payment | None = None) -> "Task":
        """Set an estimator's task on the bound rows."""
        task = cls.on(sample.bound, sample.classes, named_risks(estimator.risk), estimator.delta)
        return replace(
            task,
            payment=payment or Payment(),
            n_subgroups=len(sample.subgroup_names),
            emphasis=sample.emphasis if task.objective == Error() else None,
        )

    @classmethod
    def on(cls, rows: SampleRows, classes: Any, risks: Mapping[str, Risk], delta: float) -> "Task":
        """Set the task for some rows."""
        outcomes = Outcomes(rows.y, classes)
        named = {name: risk._among(outcomes) for name, risk in risks.items()}
        return cls(outcomes, rows.groups, named, delta, subgroups=rows.subgroups)

    @property
    def first(self) -> Risk:
        """The risk that ``risk_bound`` is about."""
        return next(iter(self.risks.values()))

    @property
    def objective(self) -> Risk:
        """The risk that training aims at. Aiming at one class's recall would ignore the others."""
        first = self.first
        return Error() if first._conditional or first._detail > Detail.COSTS else first

    def check_groups(self) -> None:
        """Refuse a risk that is not defined by groups."""
        for risk in self.risks.values() if self.groups is not None else ():
            if risk._for_groups is not None:
                raise ValueError(
                    f"The {risk._wording()} is not proved for groups; use {risk._for_groups}. Or "
                    "keep one row of each group, drawn at random."
                )

    def check_labels(self) -> None:
        """Refuse, before any training, a risk that names a label that the sample lacks."""
        outcomes = self.outcomes
        for risk in (risk for risk in self.risks.values() if risk._needs_classes):
            if outcomes.classes is None:
                raise ValueError(f"{risk!r} needs one class label for each row.")
            risk._parts(replace(outcomes, predicted=outcomes.classes[:1]))
            risk._error_costs(outcomes)

    def paying(self, **costs: float) -> "Task":
        """Add the cost of further choices. A cost that is named twice is charged once."""
        return replace(self, costs={**self.costs, **costs})

    def with_answers(self, predicted: Any, scores: NDArray | None = None) -> "Task":
        """Give a copy whose scopes have losses, from the answers of a model on these rows."""
        return replace(self, outcomes=replace(self.outcomes, predicted=predicted, scores=scores))

    def with_certifier(self, certifier: Certifier) -> "Task":
        """Give a copy with a certifier's answers, and with its risk if it bounds a narrower one."""
        task, risk = self.with_answers(certifier.predicted, certifier.scores), certifier.narrowed
        if risk is None:
            return task
        (name,) = self.risks
        return replace(task, risks={name: risk})

    def scopes(self, name: str, risk: Risk, within: NDArray | None = None) -> list[Scope]:
        """List the scopes whose mean is a risk, among the rows that `within` marks."""
        outcomes, parts = self.outcomes, risk._parts(self.outcomes)
        costs = {"search_cost": self.payment.cost, **self.costs}
        if len(parts) > 1:
            costs["class_cost"] = log(len(parts))
        delta = self.delta * exp(-sum(costs.values()))
        affordable, delta = delta >= _LEAST_DELTA, max(delta, _LEAST_DELTA)
        losses = None if outcomes.predicted is None else risk._losses(outcomes)
        error_costs = risk._error_costs(outcomes)
        scopes = []
        for k, part in enumerate(parts):
            title = name if len(parts) == 1 else f"{name}[{k}]"
            rows = np.flatnonzero(part if within is None else part & within)
            own, estimate = None if losses is None else losses[rows], None
            if (units := risk._units(outcomes, rows)) is not None:
                assert (self.groups, self.counts) == (None, None)
                rows, own, estimate = units
            groups = None if self.groups is None else self.groups[rows]
            counts = None if self.counts is None else self.counts[rows]
            share, n = unit_shares(len(rows), groups, counts)
            scopes.append(
                Scope(
                    title,
                    rows,
                    share if error_costs is None else share * error_costs[outcomes.y[rows]],
                    n,
                    delta,
                    costs,
                    recorded=None if self.recorded is None else self.recorded[title],
                    overall=risk == Error() and within is None,
                    zero_one=risk._zero_one and groups is None,
                    groups=groups,
                    losses=own,
                    affordable=affordable,
                    counts=counts,
                    estimate=estimate,
                )
            )
        return scopes

    def objective_scopes(self) -> list[Scope]:
        """List the scopes that have rows, of the Gibbs bound that training aims at."""
        scopes = [scope for scope in self.scopes("gibbs_bound", self.objective) if scope.n]
        if self.emphasis is None:
            return scopes
        weights = (self.emphasis / self.emphasis.max())[self.outcomes.y]
        return [replace(s, share=s.share * weights[s.rows], overall=False) for s in scopes]

    def estimate(self, risk: Risk, errors: NDArray | None = None) -> float:
        """Measure a mean loss, from each row's error or else the answers. It certifies nothing."""
        means = [
            scope.share @ errors[scope.rows] if errors is not None else scope.estimated_loss()
            for scope in replace(self, recorded=None).scopes("", risk)
            if scope.n
        ]
        return risk._of_mean(fmean(means)) if means else nan

    def certify(self, certifier: Certifier, *, complete: bool = True) -> Bounds:
        """Apply a certifier to every scope. A search needs only the first risk, until it ends."""
        task, terms = self.with_certifier(certifier), dict[str, Mapping[str, float]]()
        methods: dict[str, str | None] = {}

        def settle(scopes: list[Scope], found: Sequence[Bound]) -> Mean:
            bounds = dict(zip((scope for scope in scopes if scope.n), found, strict=True))
            for scope in scopes:
                value, _, own, methods[scope.name] = bounds.get(scope, Bound(1.0, nan, {}))
                value = value if scope.affordable else 1.0
                row = {"bound": value, "n": scope.n, **own, **scope.costs}
                terms[scope.name] = {key: float(term) for key, term in row.items()}
            parts = tuple(terms[scope.name]["bound"] for scope in scopes)
            estimate = fmean(b.estimate for b in found) if found else None
            return Mean(sum(parts) / len(parts), estimate, sum(s.n for s in scopes), parts)

        def of_predict(scopes: list[Scope], bound: Callable = certifier.bound) -> Mean:
            return settle(scopes, [bound(scope) for scope in scopes if scope.n])

        def of_risk(name: str, scopes: list[Scope]) -> Mean:
            mean, convert = of_predict(scopes), task.risks[name]._of_mean
            estimate = None if mean.estimate is None else convert(mean.estimate)
            return mean._replace(bound=convert(mean.bound), estimate=estimate)

        claims = task.claims()
        key, headline = next(claims)
        means = {key: (first := of_risk(key[0], headline))}
        scopes = task.scopes("gibbs_bound", self.first) if certifier.randomised else []
        gibbs = None
        if scopes:
            filled = [scope for scope in scopes if scope.n]
            gibbs = settle(scopes, certifier.gibbs_bounds(filled) if filled else []).bound
        class_bounds = None
        if complete:
            means |= {key: of_risk(key[0], scopes) for key, scopes in claims}
            if self.first == BalancedError():
                class_bounds = first.parts
            elif certifier.bounds_classes and self.groups is None and self._has_classes():
                by_class = task.scopes("class_bounds", BalancedError())
                class_bounds = of_predict(by_class, certifier.class_bound).parts
        high = self.first._high
        gibbs = None if gibbs is None else high * gibbs
        method = methods[headline[0].name] or certifier.method(headline[0])
        return Bounds(high * first.bound, gibbs, class_bounds, means, terms, method)

    def _has_classes(self) -> bool:
        return self.outcomes.classes is not None and len(self.outcomes.classes) > 1

    def claims(self) -> Iterator[tuple[tuple[str, int | None], list[Scope]]]:
        """Share δ evenly among the risks, and half of each risk's among the subgroups.

        Which subgroups turn up is a matter of chance. Their bounds hold given that, but a bound
        on all the rows does not, so its share may not depend on their number. Nor do theirs where
        a group can span subgroups, so with groups the whole list is taken as known beforehand.
        """
        shares = len(self.risks) * (1 if self.subgroups is None else 2)
        task = self.paying(claim_cost=log(shares)) if shares > 1 else self
        for i, (name, risk) in enumerate(self.risks.items()):
            title = f"claims[{i}]" if i else "risk_bound"
            yield (name, None), task.scopes(title, risk)
            seen = [] if self.subgroups is None else np.unique(self.subgroups).tolist()
            count = len(seen) if self.groups is None else max(len(seen), self.n_subgroups)
            for k in seen:
                within = task.paying(subgroup_cost=log(count))
                yield (name, k), within.scopes(f"{title}.subgroups[{k}]", risk, self.subgroups == k)
