"""The values that pass between an estimator and those who fit, search, verify or plot it."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ..risks._base import Detail
from ._sample import Sample
from ._scope import Certifier
from ._task import Bounds, Task


class Fitted(ABC):
    """A trained model, as plain arrays. It belongs to no estimator until it is installed."""

    @abstractmethod
    def attributes(self) -> dict[str, Any]:
        """Give the fitted attributes by name. They are stored, so hold no class of ours."""

    @abstractmethod
    def arrays(self, sample: Sample) -> Sequence[Any]:
        """List what determines the predictions, for the model's digest."""

    def rests_on(self, sample: Sample) -> bool:
        """Say whether the training rows that the model keeps are those of `sample`."""
        return True

    def warnings(self) -> Sequence[Warning]:
        """List what the user should hear, if this model is kept."""
        return ()


@dataclass(frozen=True, eq=False)
class Proof:
    """What a fitted model proves on the bound rows, and on what terms."""

    certifier: Certifier
    assumptions: tuple[str, ...] = ()  # beyond those of every certificate
    costs: Mapping[str, float] = field(default_factory=dict)  # of the estimator's own choices
    breaches: tuple[str, ...] = ()  # assumptions that were seen to be broken

    def bounds(self, task: Task, *, complete: bool = True) -> Bounds:
        """Pay the costs, and bound the task's risks."""
        return task.paying(**self.costs).certify(self.certifier, complete=complete)


@dataclass(frozen=True, eq=False)
class Result:
    """A trained candidate of a search, with the bounds by which it is ranked."""

    fitted: Fitted
    evidence: Proof
    bounds: Bounds


class PathPolicy(NamedTuple):
    """How a search judges the candidates along a path."""

    criterion: str = "risk_bound"
    prune: bool = True


@dataclass(frozen=True, kw_only=True)
class SearchTraits:
    """What an estimator's parameters mean for the split, for the proof and for a search."""

    prior_share: float  # of the rows
    share_with_steps: float | None = None  # the same, if it is 0 but a pipeline needs prior rows
    detail: Detail = Detail.ERRORS  # the proof covers the risks that need no more
    covers_groups: bool = True
    default_grid: Mapping[str, Sequence[Any]] = field(default_factory=dict)
    # A search pays nothing for these, since they leave the prior alone.
    free_parameters: frozenset[str] = frozenset()
    # Candidates that differ only in these reach `_train_path` and `_screen` together.
    path_parameters: frozenset[str] = frozenset()
    screens: bool = False  # whether a search should choose inside the prior rows
    weighs: bool = False  # whether it should instead weigh the candidates by that screening
    rough_rows: int | None = None  # that this screening draws, at most
    # Candidates with one key share what `_prepare` learns. None where it learns nothing.
    prepare_key: Hashable = None
    takes_costs: bool = False  # whether a cost matrix should weigh the rows in training
    takes_fit_params: bool = False
    releases_gil: bool = False  # whether a search should use threads
