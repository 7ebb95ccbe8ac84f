"""What every risk tells the rest of the library. A new risk is one subclass, in one file."""

import json
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, fields, replace
from enum import Enum, IntEnum
from functools import cached_property
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ._labels import find, folded, is_structured, plain


class Detail(IntEnum):
    """How much a risk must know of a row's prediction, and so which proofs cover it."""

    ERRORS = 0  # whether it is wrong
    COSTS = 1  # the same, weighted by a cost that the row's label sets
    PREDICTIONS = 2  # the prediction itself, from a model that has not seen the row
    SCORES = 3  # that model's scores too


class Unnamed(Enum):
    """Stands for a label until the classes are known."""

    POSITIVE = "the last of two classes"

    def __repr__(self) -> str:
        return f"<{self.value}>"


class Units(NamedTuple):
    """The independent losses of a risk that is no mean over rows."""

    rows: NDArray  # one for each loss
    losses: NDArray
    estimate: float | None  # of their mean; it may use more than they do


@dataclass(frozen=True, eq=False)
class Outcomes:
    """Some rows' targets, and a model's predictions if it has not seen those rows."""

    y: Any  # positions in `classes`, or the targets themselves where there are no classes
    classes: NDArray | None
    predicted: Any = None
    scores: NDArray | None = None  # a column a class, or one vector for whichever is asked about

    def __len__(self) -> int:
        return len(self.y)

    @cached_property
    def true(self) -> Any:
        """The targets as the user gave them."""
        return self.y if self.classes is None else self.classes[self.y]

    @cached_property
    def wrong(self) -> NDArray:
        """Whether a prediction differs from its target, in any of its entries."""
        if is_structured(self.true) or is_structured(self.predicted):
            pairs = zip(self.true, self.predicted, strict=True)
            return np.array([not np.array_equal(*pair) for pair in pairs], bool)
        differs = np.asarray(self.true != self.predicted)
        return np.asarray(differs.any(axis=tuple(range(1, differs.ndim))))

    def position(self, label: Any) -> int:
        """Find a label among the classes."""
        assert self.classes is not None
        if label is Unnamed.POSITIVE:
            if len(self.classes) == 2:
                return 1
            raise ValueError(
                '"recall", "precision", "f1" and "roc_auc" are about the last of two classes, but '
                f"the classes are {self.names}. Name one: Recall(label), Precision(label), "
                "F1(label) or AUC(label), from skpacbayes.risks."
            )
        if (k := find(label, self.classes)) is not None:
            return k
        alike = [plain(known) for known in self.classes if folded(known) == folded(label)]
        hint = f" Did you mean {alike[0]!r}? Case, spaces and type count." if alike else ""
        raise ValueError(
            f"risk names the label {label!r}, which is not among the classes {self.names}.{hint}"
        )

    @property
    def names(self) -> list[Any]:
        """The first of the classes, for a message."""
        return [] if self.classes is None else [plain(label) for label in self.classes[:20]]


class Risk(ABC):
    """The base of every risk: the mean of a bounded loss over some rows, or of several such means.

    Use it in annotations and with ``isinstance``. For a risk of your own, see `Loss`.
    """

    _code: ClassVar[str]  # stored in certificates, so it never changes
    _side: ClassVar[str] = "upper"  # "lower" where one minus the mean is what users report
    _conditional: ClassVar[bool] = False  # whether it leaves rows out, so training cannot aim at it
    _needs_classes: ClassVar[bool] = True
    _for_groups: ClassVar[str | None] = None  # what to use with groups, if it is not proved there
    _assumptions: ClassVar[tuple[str, ...]] = ()

    @abstractmethod
    def _wording(self) -> str:
        """Complete "this classifier's … on new data"."""

    @abstractmethod
    def _constants(self, outcomes: Outcomes, shares: NDArray) -> Iterable[Any]:
        """List constant answers, among them the best, for these targets and their `shares`.

        Here the predictions, if there are any, are a model's answers for some other rows.
        """

    def _parts(self, outcomes: Outcomes) -> list[NDArray]:
        """Mark the rows of each mean. Several parts are one for each class, and share δ."""
        return [np.ones(len(outcomes), bool)]

    def _losses(self, outcomes: Outcomes) -> NDArray:
        """Give each row's loss, divided by `_high`."""
        return outcomes.wrong

    def _units(self, outcomes: Outcomes, rows: NDArray) -> Units | None:
        """Make independent losses of some rows, unless those are the rows' own."""
        return None

    def _of_mean(self, mean: float) -> float:
        """Turn the mean loss into the risk, by a rising function that rounds up."""
        return mean

    def _among(self, outcomes: Outcomes) -> "Risk":
        """Name any class that was left to be read from the data."""
        return self

    def _error_costs(self, outcomes: Outcomes) -> NDArray | None:
        """Give the greatest loss of erring on each class, over `_high`, unless it is always 1."""
        return None

    def _class_weights(self, classes: NDArray) -> NDArray | None:
        """Give each class its weight in training. It may not depend on the other `classes`."""
        return None

    def _steers(self, classes: NDArray) -> bool:
        """Say whether a model of these classes should aim at it, and not at the error rate."""
        return False

    def _decision_costs(
        self, classes: NDArray, probabilities: NDArray, shares: NDArray
    ) -> NDArray | None:
        """Price each answer, with a row for each true class, from some training rows."""
        return None

    @property
    def _high(self) -> float:
        """The greatest loss."""
        return 1.0

    @property
    def _zero_one(self) -> bool:
        """Whether the loss can only be 0 or `_high`, whatever the data."""
        return True

    @property
    def _detail(self) -> Detail:
        """What a proof must know of each prediction."""
        return Detail.ERRORS

    def _record(self) -> dict[str, Any]:
        """Describe the risk with JSON types. A label that has none, such as a date, is text."""
        settings = {field.name: getattr(self, field.name) for field in fields(self)}  # type: ignore[arg-type]
        return {"kind": self._code, **json.loads(json.dumps(settings, default=_for_json))}

    @classmethod
    def _from_settings(cls, **settings: Any) -> "Risk":
        """Undo `_record`."""
        return cls(**{name: _as_tuples(value) for name, value in settings.items()})


@dataclass(frozen=True)
class OfClass(Risk):
    """A figure about one class, of which more is better."""

    label: Any

    _side: ClassVar = "lower"
    _conditional: ClassVar = True

    def _among(self, outcomes: Outcomes) -> Risk:
        if self.label is not Unnamed.POSITIVE or outcomes.classes is None:
            return self
        return replace(self, label=outcomes.classes[outcomes.position(self.label)])

    def _parts(self, outcomes: Outcomes) -> list[NDArray]:
        outcomes.position(self.label)  # refuses a label that is no class
        return super()._parts(outcomes)


def from_record(record: Mapping[str, Any]) -> Risk:
    """Rebuild the risk that a certificate describes."""
    settings = dict(record)
    code = settings.pop("kind")
    for kind in _descendants(Risk):
        if vars(kind).get("_code") == code:  # a subclass that only inherits it is another risk
            with suppress(TypeError):  # so is one with other settings
                return kind._from_settings(**settings)
    raise ValueError(f"The certificate is about an unknown risk, {code!r}, so pass the same risk=.")


def _descendants(kind: Any) -> Iterator[type[Risk]]:
    for child in kind.__subclasses__():
        yield child
        yield from _descendants(child)


def _for_json(value: Any) -> Any:
    return list(value) if isinstance(value, np.ndarray) else plain(value)


def _as_tuples(value: Any) -> Any:
    return tuple(map(_as_tuples, value)) if isinstance(value, list) else value
