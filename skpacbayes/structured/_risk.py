"""A problem's loss, as the risk that a certificate is about."""

from dataclasses import dataclass, field
from typing import Any

from numpy.typing import NDArray

from ..risks._loss import Loss
from ..risks._targets import Outcomes
from ._examples import Examples, checked_losses, is_hamming, loss_key, loss_name


@dataclass(frozen=True, kw_only=True)
class ProblemLoss(Loss):
    """The mean loss of a structure. A search may compare problems that have the same loss."""

    function: Any = field(compare=False)
    problem: Any = field(compare=False)
    kind: type[Examples] = field(compare=False)
    name: str
    key: Any = field(repr=False)

    @classmethod
    def of(cls, problem: Any, kind: type[Examples]) -> "ProblemLoss":
        """Wrap a problem's loss."""
        name, key = loss_name(problem), loss_key(problem)
        return cls(function=problem.loss, problem=problem, kind=kind, name=name, key=key)

    def _wording(self) -> str:
        return "mean Hamming loss" if is_hamming(self.problem) else "mean loss"

    def _constant_answers(self, outcomes: Outcomes, shares: NDArray) -> list[Any]:
        return self.kind.constants(self.problem, outcomes.y, shares)

    def _losses(self, outcomes: Outcomes) -> NDArray:
        return checked_losses(self.function, outcomes.y, outcomes.predicted)

    def _details(self, outcomes: Outcomes, rows: NDArray) -> dict[str, Any]:
        return {}  # a problem's loss has no cap of the user's

    def _record(self) -> dict[str, Any]:
        return {**super()._record(), "function": self.name}
