"""One application of an inequality, and the interface of those who apply it."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..risks._base import Risk

Terms = Mapping[str, Mapping[str, float]]


class Bound(NamedTuple):
    """An upper bound on a scope's mean loss, its estimate, and the inequality's own terms."""

    value: float
    estimate: float
    terms: Mapping[str, float]
    method: str | None = None  # where it is not the certifier's usual one


@dataclass(frozen=True, eq=False)
class Scope:
    """The bound rows behind one application of an inequality, and its share of δ."""

    name: str
    rows: NDArray  # positions among the bound rows
    share: NDArray  # what an error on each of those rows adds to the mean loss
    n: int  # independent units; at least 1 whenever a certifier is asked for a bound
    delta: float  # what is left after `costs` are paid
    costs: Mapping[str, float]
    recorded: Mapping[str, float] | None  # the terms of a certificate that is being verified
    recorded_method: str | None  # the inequality that its claim names
    overall: bool  # whether its mean is the plain error rate over all the rows
    zero_one: bool  # whether a unit's loss can only be 0 or 1
    groups: NDArray | None  # of its rows
    losses: NDArray | None  # of its rows, if the certifier has predictions
    affordable: bool = True  # else `delta` stands in for a smaller one, and the bound is 1
    counts: NDArray | None = None  # how many alike each of its rows stands for, if not one
    estimate: float | None = None  # of the mean loss, where the risk has a better one than theirs
    # Where some rows are copies, a claim takes the greater of this scope's bound and `distinct`'s,
    # which counts each row once. That second scope alone has the `originals` of all the bound rows.
    distinct: "Scope | None" = None
    originals: NDArray | None = None
    risk: Risk | None = None  # whose mean it is, or is a part of

    @property
    def versions(self) -> list["Scope"]:
        """The scope itself, and that of its distinct rows if there is one."""
        return [self] if self.distinct is None else [self, self.distinct]

    def mean(self, errors: NDArray) -> float:
        """Give the mean loss, from every bound row's error or chance of one."""
        return min(float((self.share * errors[self.rows]).sum()), 1.0)

    def unit_losses(self) -> NDArray:
        """Average `losses` within each independent unit."""
        assert self.losses is not None
        return unit_means(self.losses, self.groups)

    def mean_loss(self) -> float:
        """Average `losses` over the independent units."""
        return float(np.average(self.unit_losses(), weights=self.counts))

    def estimated_loss(self) -> float:
        """Give the best estimate of the mean loss."""
        return self.mean_loss() if self.estimate is None else self.estimate


class Certifier(ABC):
    """Bounds on the mean loss of one fitted model, over any scope."""

    # The model's answers on the bound rows, if its proof can use them.
    predicted: Any = None
    scores: NDArray | None = None  # likewise, as `Outcomes` holds them
    narrowed: Risk | None = None  # what it bounds in place of the one risk that was asked for
    randomised: bool = False  # whether the model has a Gibbs form, and so `gibbs_bounds`
    bounds_classes: bool = True  # whether it can bound the error within each class

    @abstractmethod
    def method(self, scope: Scope) -> str:
        """Give the stable code of the inequality that `bound` applies to this scope."""

    @abstractmethod
    def bound(self, scope: Scope) -> Bound:
        """Bound the mean loss of ``predict``."""

    def class_bound(self, scope: Scope) -> Bound:
        """Bound the error of ``predict`` within one class, for ``class_bounds``."""
        return self.bound(scope)

    def details(self, scope: Scope) -> dict[str, Any]:
        """Give anything else that the report should show beside a claim on all the rows."""
        return {}

    def gibbs_bounds(self, scopes: Sequence[Scope]) -> Sequence[Bound]:
        """Bound the randomised classifier. The same one must serve every scope."""
        raise NotImplementedError


def unit_means(losses: NDArray, groups: NDArray | None) -> NDArray:
    """Average the rows' losses within each independent unit."""
    if groups is None:
        return losses
    _, codes, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    return np.bincount(codes, losses) / sizes


def unit_shares(
    n_rows: int, groups: NDArray | None, counts: NDArray | None = None
) -> tuple[NDArray, int]:
    """Weigh rows so that each independent unit counts alike, and count the units."""
    if counts is not None:
        return counts / max(counts.sum(), 1), int(counts.sum())
    if groups is None:
        return np.full(n_rows, 1 / max(n_rows, 1)), n_rows
    _, codes, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    return 1 / (len(sizes) * sizes[codes]), len(sizes)
