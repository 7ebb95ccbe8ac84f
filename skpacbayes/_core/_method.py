"""The contract between an estimator and the driver.

An estimator composes a `Method` from its parameters. The method trains a `Fitted`, and measures it
to give a `Proof`. That is all that a fit needs. A method may also be `Calibrated`, if its model
keeps a choice that the bounds made; `Streamable`, to take more rows than memory holds; and
`Searchable`, to save a search work.
"""

from abc import ABC, abstractmethod
from collections.abc import Generator, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from numpy.typing import NDArray

from .._strategies import EvenWeights, Strategy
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

    def bounds(self, task: Task, *, complete: bool = True) -> Bounds:
        """Pay the costs, and bound the task's risks."""
        return task.paying(**self.costs).certify(self.certifier, complete=complete)


class Method(ABC):
    """A way to train a model and to prove a bound on it. It changes no estimator."""

    @abstractmethod
    def prior_share(self, *, with_steps: bool) -> float:
        """Give the share of prior rows. Steps need some, even where the prior needs none."""

    @abstractmethod
    def train(self, sample: Sample, task: Task) -> Fitted:
        """Train a model. Hand ``sample.prior``, and nothing else, to whatever builds its prior."""

    @abstractmethod
    def proof(self, fitted: Any, sample: Sample) -> Proof:
        """Measure a model on the bound rows, without training. Verification calls it again."""

    @abstractmethod
    def restore(self, estimator: Any) -> Fitted:
        """Rebuild a model from an estimator's attributes; the inverse of `Fitted.attributes`."""

    # What it can take. The defaults suit most methods.

    takes_fit_params = False

    @property
    def detail(self) -> Detail:
        """The proof covers the risks that need to know no more of a prediction."""
        return Detail.PREDICTIONS

    @property
    def takes_costs(self) -> bool:
        """Whether a cost matrix should weigh the rows in training."""
        return False

    def check(self, sample: Sample) -> None:
        """Refuse, before any training, a sample that the proof or the solver cannot take."""
        return

    def counted_rows(self, X: Any, y: Any) -> NDArray | None:
        """Mark the rows that make the sample, each by itself. None stands for all."""
        return None


class Calibrated(ABC):
    """A method whose training ends with a choice by the bounds, such as a threshold or a scale."""

    @abstractmethod
    def calibrate(self, fitted: Any, sample: Sample, task: Task) -> Fitted:
        """Make that choice. The driver asks again if the model shows more rows to be copies."""


class Streamable(ABC):
    """A method that can do with a draw of the rows, where X is not in memory."""

    @abstractmethod
    def most_rows(self, n_features: int) -> int | None:
        """Say how many rows to train on. None stands for all."""


@dataclass(frozen=True, eq=False)
class TrainedCandidate:
    """A trained candidate of a search, with the bounds by which it is ranked."""

    fitted: Fitted
    proof: Proof
    bounds: Bounds
    score: float | None = None  # ranks it before its bounds do; see `Task.emphasis`


# A candidate's position among those given, and how it ended.
Path = Generator[tuple[int, TrainedCandidate | Exception], None, None]


class PathPolicy(NamedTuple):
    """What a path is told of the search that it is part of."""

    prune: bool = True
    alone: bool = True  # whether this is the only candidate


class Searchable:
    """How a method's candidates share δ and work. By default they share δ evenly, and no work.

    A *path* lists the methods of candidates that differ only in `path_parameters`, such as C. What
    takes a path is called on its first entry.
    """

    releases_gil = False  # if so, a search uses threads
    path_parameters: frozenset[str] = frozenset()

    @property
    def strategy(self) -> Strategy:
        """How a search shares δ among the candidates."""
        return EvenWeights()

    @property
    def free_parameters(self) -> frozenset[str]:
        """The parameters that leave the prior alone, so that a search pays nothing for them."""
        return frozenset()

    @property
    def input_key(self) -> Hashable:
        """Equal for candidates that read X alike, and can share what `prepare` learns."""
        return None

    def prepare(self, prior: Sample) -> Any:
        """Learn from a sample of prior rows what candidates share, as ``sample.prepared``."""
        return None

    def estimate(
        self, path: Sequence[Any], prior: Sample, task: Task
    ) -> Sequence[float | Exception]:
        """Estimate risks from a sample of prior rows, if `strategy` asks. ∞ stands for pruned."""
        raise NotImplementedError

    def estimate_from(
        self, most_rows: int, path: Sequence[Any], prior: Sample, task: Task
    ) -> Sequence[float | Exception]:
        """Estimate risks from a blind draw of so many prior rows, if `strategy` holds a race."""
        raise NotImplementedError

    def train_path(
        self, path: Sequence[Any], sample: Sample, tasks: Sequence[Task], policy: PathPolicy
    ) -> Path:
        """Train candidates that share work. Yield each at most once; the others were pruned."""
        for position, (method, task) in enumerate(zip(path, tasks, strict=True)):
            try:
                fitted = method.train(sample, task)
                proof = method.proof(fitted, sample)
                yield position, TrainedCandidate(fitted, proof, proof.bounds(task, complete=False))
            except Exception as error:
                yield position, error

    def refit(self, sample: Sample, task: Task, certified: Any) -> Fitted | None:
        """Train on all the rows, for no certificate. None leaves that to `Method.train`."""
        return None


def as_searchable(method: Method) -> Searchable:
    """Give a method's own way of being searched, or else the default."""
    return method if isinstance(method, Searchable) else Searchable()
