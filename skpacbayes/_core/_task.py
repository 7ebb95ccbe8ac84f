"""What is to be certified, and how δ is shared out among the bounds.

`Task.scopes` multiplies δ by exp(−cost) for each of these, and the certificate's terms list them:

- ``search_cost``: the candidate's weight in our search, and the size of any search around it;
- ``claim_cost``, ``subgroup_cost`` and ``class_cost``: several bounds that must hold together;
- ``width_cost``: a kernel's width or centre that was taken from a list by the bound rows.

Where some bound rows are copies, each scope has a second one that counts every row once, and the
greater of their bounds stands. That costs no δ, since raising a bound cannot make it false.

A certifier may divide its scope's δ further. The Gaussian one adds the cost of its prior's scale
and of its margin θ to the KL instead. ``gibbs_bound`` and ``class_bounds`` each have a δ of their
own, so they do not hold jointly with ``risk_bound``.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from math import exp, isnan, log, nan
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._certificate import Certificate, Claim
from ..risks._base import Risk
from ..risks._difference import against_baseline
from ..risks._error import BalancedError, Error
from ..risks._names import risks_of
from ..risks._targets import Outcomes, is_original
from ._aims import objective
from ._sample import Sample
from ._scope import Bound, Certifier, Scope, Terms, unit_shares
from ._time import fifths, span

_LEAST_DELTA = 1e-290  # below this, a share of δ could underflow, and the bound is 1


class Payment(NamedTuple):
    """What a candidate owes to the search that it is part of."""

    n_priors: int = 1
    cost: float = 0.0  # ln(1/π), for weights π that sum to at most 1 over the search's priors

    def times(self, count: int) -> "Payment":
        """Pay too for being one of `count` searches or fits, of which another tool keeps one."""
        return self._replace(n_priors=self.n_priors * count, cost=self.cost + log(count))


NO_SEARCH = Payment()


class Bounds(NamedTuple):
    """Every figure of a certificate. The two bounds are in the units of the first risk."""

    task: "Task"  # with the model's answers, if the proof has them
    risk_bound: float
    gibbs_bound: float | None
    method: str
    terms: Terms
    claims: Mapping[str, Claim]  # as yet without their marks to beat
    class_bounds: tuple[float, ...] | None


@dataclass(frozen=True, eq=False)
class Task:
    """Which risks to bound on which rows, and what has to be paid beforehand."""

    outcomes: Outcomes
    risks: Mapping[str, Risk]
    delta: float
    payment: Payment = NO_SEARCH
    recorded: Certificate | None = None  # the one that is being verified
    costs: Mapping[str, float] = field(default_factory=dict)  # of other choices from fixed lists
    expected_risk: float = nan  # estimated from the prior rows; it may tune an inequality
    # The factor by which a sampler has changed each class's share. Training and the choice among
    # candidates aim at the error under those shares, or they would undo the sampler.
    emphasis: NDArray | None = None

    @classmethod
    def of(
        cls,
        estimator: Any,
        sample: Sample,
        payment: Payment = NO_SEARCH,
        recorded: Certificate | None = None,
    ) -> "Task":
        """Set an estimator's task on the bound rows."""
        outcomes, risks = sample.outcomes(sample.bound), risks_of(estimator)
        task = cls.on(outcomes, risks, estimator.delta, payment, recorded)
        task = task.with_copies(sample.originals)
        return replace(task, emphasis=sample.emphasis) if task.objective == Error() else task

    @classmethod
    def on(
        cls,
        outcomes: Outcomes,
        risks: Mapping[str, Risk],
        delta: float,
        payment: Payment = NO_SEARCH,
        recorded: Certificate | None = None,
    ) -> "Task":
        """Set the task for some rows, and name any class that a risk has left open."""
        stored = {} if recorded is None else vars(recorded)["claims"]
        named = {
            name: risk._with_label(outcomes, stored[name].risk if name in stored else {})
            for name, risk in risks.items()
        }
        if outcomes.baseline is not None:
            named = {name: against_baseline(risk) for name, risk in named.items()}
        return cls(outcomes, named, delta, payment, recorded).with_copies(outcomes.originals)

    @property
    def first(self) -> Risk:
        """The risk that ``risk_bound`` is about."""
        return next(iter(self.risks.values()))

    @property
    def objective(self) -> Risk:
        """The risk that training aims at."""
        return objective(self.first)

    def check_groups(self) -> None:
        """Refuse a risk that is not defined by groups."""
        for risk in self.risks.values() if self.outcomes.groups is not None else ():
            if (instead := risk._needs.instead_for_groups) is not None:
                raise ValueError(
                    f"The {risk._wording()} is not proved for groups; use {instead}. Or keep one "
                    "row of each group, drawn at random."
                )

    def check_labels(self) -> None:
        """Refuse, before any training, a risk that names a label that the sample lacks."""
        outcomes = self.outcomes
        for risk in (risk for risk in self.risks.values() if risk._needs.classes):
            if not len(outcomes.classes):
                raise ValueError(f"{risk!r} needs one class label for each row.")
            risk._parts(replace(outcomes, predicted=outcomes.classes[:1]))
            risk._error_costs(outcomes)

    def paying(self, **costs: float) -> "Task":
        """Add the cost of further choices. A cost that is named twice is charged once."""
        return replace(self, costs={**self.costs, **costs})

    def with_copies(self, originals: NDArray | None) -> "Task":
        """Give a task that knows which rows are copies, as `Outcomes` notes it."""
        if self.recorded is not None and self.recorded.date is None:
            originals = None  # a certificate from before 0.4 has no second bound to verify
        if originals is self.outcomes.originals:
            return self
        return replace(self, outcomes=replace(self.outcomes, originals=originals))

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

    def scopes(
        self, name: str, risk: Risk, within: NDArray | None = None, method: str | None = None
    ) -> list[Scope]:
        """List the scopes whose mean is a risk, among the rows that `within` marks.

        `name` is their key in the certificate's terms, and `method` what a recorded claim names.
        """
        outcomes, parts = self.outcomes, risk._parts(self.outcomes)
        costs = {"search_cost": self.payment.cost, **self.costs}
        if len(parts) > 1:
            costs["class_cost"] = log(len(parts))  # the parts are classes, as a rule
        delta = self.delta * exp(-sum(costs.values()))
        losses = None if outcomes.predicted is None else risk._losses(outcomes)
        error_costs = risk._error_costs(outcomes)
        terms = None if self.recorded is None else vars(self.recorded)["terms"]

        def scope(title: str, k: int, counted: NDArray, counts: NDArray | None) -> Scope:
            rows = np.flatnonzero(counted if counts is None else counted & (counts > 0))
            own, estimate = None, None
            if losses is not None:
                own = losses[k, rows] if losses.ndim == 2 else losses[rows]
            if (units := risk._units(outcomes, rows, outcomes)) is not None:
                assert (outcomes.groups, counts) == (None, None)
                rows, own, estimate = units
            groups = None if outcomes.groups is None else outcomes.groups[rows]
            counts = None if counts is None else counts[rows]
            share, n = unit_shares(len(rows), groups, counts)
            return Scope(
                title,
                rows,
                share if error_costs is None else share * error_costs[outcomes.y[rows]],
                n,
                max(delta, _LEAST_DELTA),
                costs,
                recorded=None if terms is None else terms[title],
                recorded_method=method,
                overall=risk == Error() and within is None,
                zero_one=risk._scale.zero_one and groups is None,
                groups=groups,
                losses=own,
                affordable=delta >= _LEAST_DELTA,
                counts=counts,
                estimate=estimate,
                risk=risk,
            )

        scopes = []
        for k, part in enumerate(parts):
            title = name if len(parts) == 1 else f"{name}[{k}]"
            counted = part if within is None else part & within
            usual = scope(title, k, counted, outcomes.counts)
            if (originals := outcomes.originals) is not None:
                once = scope(f"{title}.distinct", k, counted & is_original(originals), None)
                usual = replace(usual, distinct=replace(once, originals=originals))
            scopes.append(usual)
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
        return risk._scale.combined(means) if means else nan

    def certify(self, certifier: Certifier, *, complete: bool = True) -> Bounds:
        """Apply a certifier to every scope.

        Unless `complete`, give only the two bounds by which a search ranks its candidates.
        """
        task, ledger = self.with_certifier(certifier), _Ledger()
        scale, scopes_of_claims = task.first._scale, task.claims()
        key, headline = next(scopes_of_claims)
        first = ledger.mean(headline, certifier.bound)
        means = {key: first}
        method = first.method or certifier.method(headline[0])
        gibbs_bound = None
        if certifier.randomised:
            scopes = task.scopes("gibbs_bound", self.first)
            filled = _with_rows(scopes)
            found = certifier.gibbs_bounds(filled) if filled else []
            gibbs_bound = scale.risk(scale.combined(ledger.enter(scopes, found).parts))
        risk_bound = scale.risk(scale.combined(first.parts))
        bounds = Bounds(task, risk_bound, gibbs_bound, method, ledger.terms, {}, None)
        if not complete:
            return bounds
        means |= {key: ledger.mean(scopes, certifier.bound) for key, scopes in scopes_of_claims}
        claims = {name: task._claim(name, None, means, certifier) for name in task.risks}
        outcomes, by_class = task.outcomes, None
        if self.first == BalancedError():
            by_class = first.parts
        elif certifier.bounds_classes and outcomes.groups is None and len(outcomes.classes) > 1:
            scopes = task.scopes("class_bounds", BalancedError())
            by_class = ledger.mean(scopes, certifier.class_bound).parts
        return bounds._replace(claims=claims, class_bounds=by_class)

    def claims(self) -> Iterator[tuple[tuple[str, int | None], list[Scope]]]:
        """Share δ evenly among the risks, and half of each risk's among the subgroups.

        Each claim's scopes come with its risk's name and its subgroup, or None for all the rows.

        Which subgroups turn up is a matter of chance. Their bounds hold given that, but a bound
        on all the rows does not, so its share may not depend on their number. Nor do theirs where
        a group can span subgroups, so with groups the whole list is taken as known beforehand.
        """
        outcomes, subgroups = self.outcomes, self.outcomes.subgroups
        shares = len(self.risks) * (1 if subgroups is None else 2)
        task = self.paying(claim_cost=log(shares)) if shares > 1 else self
        seen = [] if subgroups is None else np.unique(subgroups).tolist()
        count = len(seen) if outcomes.groups is None else len(outcomes.subgroup_names)
        stored = {} if self.recorded is None else vars(self.recorded)["claims"]
        for i, (name, risk) in enumerate(self.risks.items()):
            title = f"claims[{i}]" if i else "risk_bound"
            method = stored[name].method if name in stored else None
            yield (name, None), task.scopes(title, risk, None, method)
            for k in seen:
                paid, within = task.paying(subgroup_cost=log(count)), subgroups == k
                yield (name, k), paid.scopes(f"{title}.subgroups[{k}]", risk, within, method)

    def _claim(
        self, name: str, k: int | None, means: Mapping[Any, "_Mean"], certifier: Certifier
    ) -> Claim:
        """State a risk's bound in its own units, within subgroup `k` if that is given."""
        risk, mean, names = self.risks[name], means[name, k], self.outcomes.subgroup_names
        scale, outcomes = risk._scale, self.outcomes
        inner = [j for own, j in means if own == name and j is not None] if k is None else []
        rows = np.unique(np.concatenate([scope.rows for scope in mean.scopes]))
        details = certifier.details(mean.scopes[0]) if k is None else {}
        if len(rows) and outcomes.predicted is not None and outcomes.counts is None:
            details |= risk._details(outcomes, rows)
        if outcomes.time is not None and k is None:
            details["fifths"] = [self._stretch(risk, own) for own in fifths(outcomes.time)]
        return Claim(
            bound=scale.bound(scale.combined(mean.parts)),
            estimate=scale.figure(scale.combined(mean.estimates)) if mean.estimates else None,
            side=scale.side,
            n=mean.scopes[0].n if scale.of_parts else sum(scope.n for scope in mean.scopes),
            description=risk._wording(),
            constant=None,
            risk=risk._record(),
            subgroups={names[j]: self._claim(name, j, means, certifier) for j in inner},
            range=(scale.low, scale.high),
            method=mean.method or certifier.method(mean.scopes[0]),
            details=details,
        )

    def _stretch(self, risk: Risk, rows: NDArray) -> list[Any]:
        """Give the first and the last time of some rows, and the figure that they measure."""
        outcomes = self.outcomes.take(rows)
        assert outcomes.time is not None
        share = Task(outcomes, {}, self.delta).estimate(risk)
        return [*span(outcomes.time), None if isnan(share) else risk._scale.figure(share)]


class _Mean(NamedTuple):
    """The bounds on a risk's mean loss in each of its scopes."""

    scopes: Sequence[Scope]
    parts: tuple[float, ...]
    estimates: list[float]  # of the scopes that have rows
    method: str | None  # of the first, where it is not the certifier's usual one


class _Ledger:
    """Collect the terms of every bound, as the certificate lists them."""

    def __init__(self) -> None:
        self.terms: dict[str, Mapping[str, float]] = {}

    def mean(self, scopes: Sequence[Scope], bound: Callable[[Scope], Bound]) -> _Mean:
        """Bound each scope that has rows."""
        return self.enter(scopes, [bound(scope) for scope in _with_rows(scopes)])

    def enter(self, scopes: Sequence[Scope], found: Sequence[Bound]) -> _Mean:
        """Record the bounds that were `found` for the scopes with rows. The others' are trivial."""
        bounds = dict(zip(_with_rows(scopes), found, strict=True))
        trivial = Bound(1.0, nan, {})

        def record(scope: Scope) -> float:
            bound = bounds.get(scope, trivial)
            value = float(bound.value) if scope.affordable else 1.0
            row = {"bound": value, "n": scope.n, **bound.terms, **scope.costs}
            self.terms[scope.name] = {key: float(term) for key, term in row.items()}
            return value

        parts = tuple(max(map(record, scope.versions)) for scope in scopes)
        estimates = [float(bounds[scope].estimate) for scope in scopes if scope.n]
        return _Mean(scopes, parts, estimates, bounds.get(scopes[0], trivial).method)


def _with_rows(scopes: Sequence[Scope]) -> list[Scope]:
    return [own for scope in scopes for own in scope.versions if own.n]
