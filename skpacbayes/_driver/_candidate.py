"""What is to be trained, and what comes of the best of it."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from sklearn.utils import get_tags

from .._core._method import Fitted, Method, Proof, Searchable, as_searchable
from .._core._nesting import last_step, leading_steps
from .._core._sample import Sample
from .._core._task import Task
from .._wrapping._inspection import is_frozen


@dataclass(frozen=True, eq=False)
class Candidate:
    """A certified estimator, or a pipeline that ends in one. The driver fits it in place."""

    model: Any
    position: int = 0
    family: int = 0  # the position of its estimator in the selector's list
    params: dict[str, Any] = field(default_factory=dict)
    steps_key: Hashable = None  # equal where the steps are equal, and so are fitted once
    batch_key: Hashable = None  # equal where one `Searchable.train_path` trains them together
    prior_key: Hashable = None  # equal where they share a prior, and so one share of δ
    scaler: Any = None  # an enclosing pipeline's, which is to be fitted again on the prior rows

    @property
    def estimator(self) -> Any:
        """The certified estimator."""
        return last_step(self.model)

    @cached_property
    def method(self) -> Method:
        """How that estimator trains."""
        return self.estimator._method()

    @property
    def searchable(self) -> Searchable:
        """How it shares δ and work with the other candidates."""
        return as_searchable(self.method)

    @property
    def input_key(self) -> tuple[Any, ...]:
        """Equal for candidates whose methods are given the same sample."""
        kind = type(self.estimator)
        return self.steps_key, kind, self.searchable.input_key, self.method.takes_costs

    @property
    def prior_share(self) -> float:
        """The share of prior rows that this candidate needs."""
        with_steps = bool(leading_steps(self.model)) or self.scaler is not None
        return self.method.prior_share(with_steps=with_steps)

    @property
    def can_rescale(self) -> bool:
        """Whether nothing in it expects X in the units that it arrives in."""
        estimator = self.estimator
        wraps_trained = hasattr(estimator, "estimator") and is_frozen(estimator.estimator)
        trained = wraps_trained or getattr(estimator, "prior_model", None) is not None
        return not (trained or leading_steps(self.model) or get_tags(estimator).input_tags.pairwise)


@dataclass(frozen=True, eq=False)
class Winner:
    """The candidate that is kept. It predicts already, and lacks only its certificate."""

    candidate: Candidate
    model: Any  # with its fitted steps
    fitted: Fitted
    proof: Proof
    sample: Sample  # as its method met it, after the steps
    task: Task  # with what it has paid for the search
    outer_count: int = 1  # the part of that which went to other tools' searches

    @property
    def estimator(self) -> Any:
        """The certified estimator."""
        return last_step(self.model)


def grouped(
    candidates: Sequence[Candidate], key: Callable[[Candidate], Hashable]
) -> list[list[Candidate]]:
    """Gather the candidates of equal key, in their order."""
    groups: dict[Hashable, list[Candidate]] = {}
    for candidate in candidates:
        groups.setdefault(key(candidate), []).append(candidate)
    return list(groups.values())
