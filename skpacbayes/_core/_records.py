"""What a method hands back: a trained model, and what it proves."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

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

    def bounds(self, task: Task, *, complete: bool = True) -> Bounds:
        """Pay the costs, and bound the task's risks."""
        return task.paying(**self.costs).certify(self.certifier, complete=complete)


@dataclass(frozen=True, eq=False)
class Result:
    """A trained candidate of a search, with the bounds by which it is ranked."""

    fitted: Fitted
    proof: Proof
    bounds: Bounds
    score: float | None = None  # ranks it before its bounds do; see `Task.emphasis`
