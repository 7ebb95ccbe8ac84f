"""What every risk tells the rest of the library. A new risk is one subclass, in one file.

Import that file in ``__init__.py``: stored certificates find their risks among the subclasses.

A risk is a mean loss, of which less is better, or the mirror image of one, such as a recall. It
measures, and does nothing else: it says which rows count, and gives their losses. Bounding their
mean is a certifier's job, and how training aims at a risk is in `_core._aims`.
"""

import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, fields, replace
from enum import IntEnum
from math import nextafter
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ._targets import Outcomes, Unnamed, plain


class Detail(IntEnum):
    """How much a risk must know of a row's prediction, and so which proofs cover it."""

    ERRORS = 0  # whether it is wrong
    COSTS = 1  # the same, weighted by a cost that the row's label sets
    PREDICTIONS = 2  # the prediction itself, from a model that has not seen the row
    SCORES = 3  # that model's scores too


class Needs(NamedTuple):
    """What a risk asks of the proof and of the data."""

    # Below PREDICTIONS, a proof may count errors and never call `_losses`.
    detail: Detail = Detail.PREDICTIONS
    classes: bool = True  # whether each target must be one class label
    # Each of these refuses something, and completes the advice of that refusal.
    instead_for_groups: str | None = None  # set it if the risk is not proved for groups
    instead_for_baseline: str | None = None  # set it if the answers decide which rows count
    assumptions: tuple[str, ...] = ()  # the codes of any that it adds to a certificate


class Scale(NamedTuple):
    """How a mean of losses in [0, 1] becomes the figure that users know.

    The *risk* runs from `low`, the best, to `high`. The *figure* is the risk itself, or where
    `side` is "lower", its mirror image in that range: a recall is one minus a share of misses.
    """

    low: float = 0.0
    high: float = 1.0
    side: str = "upper"  # of the bound on the figure: a ceiling, or with "lower" a floor
    zero_one: bool = False  # whether a loss can only be 0 or 1, whatever the data
    # A rising map of [0, 1] onto itself that rounds up, for a risk that is no plain mean.
    of_mean: Callable[[float], float] = float
    # Likewise of the means of several parts, for a risk that is not their average.
    of_parts: Callable[[Sequence[float]], float] | None = None

    def combined(self, means: Sequence[float]) -> float:
        """Give the risk, moved into [0, 1], from each part's mean loss or from bounds on those."""
        if self.of_parts is not None:
            return self.of_parts(means)
        return self.of_mean(sum(means) / len(means))

    def risk(self, value: Any) -> Any:
        """Put a `combined` value into the risk's units."""
        return self.low + (self.high - self.low) * value

    def figure(self, value: float) -> float:
        """Put a `combined` value into the figure's units."""
        return self.risk(value) if self.side == "upper" else self.low + self.high - self.risk(value)

    def bound(self, value: float) -> float:
        """Do the same for a bound, so that mirroring it does not round a floor up."""
        figure = self.figure(value)
        # Subtracting back shows whether the first subtraction rounded up.
        if self.side == "lower" and self.low + self.high - figure < self.risk(value):
            return nextafter(figure, self.low)
        return figure


class Units(NamedTuple):
    """The independent losses of a risk that is no mean over rows."""

    rows: NDArray  # one for each loss
    losses: NDArray
    estimate: float | None  # of their mean; it may use more than they do


class Risk(ABC):
    """The base of every risk: the mean of a bounded loss over some rows, or of several such means.

    Use it in annotations and with ``isinstance``. For a risk of your own, see `Loss`.
    """

    # The names are private because only the library's own risks, all frozen dataclasses, set them.
    # Its words.

    _code: ClassVar[str]  # stored in certificates, so it never changes
    _is_rate: ClassVar[bool] = True  # whether reports write it as a percentage
    # Defines it for a reader who does not know it. A report fills in the settings of `_record`.
    _meaning: ClassVar[str] = ""

    @abstractmethod
    def _wording(self) -> str:
        """Complete "this model's … on new data"."""

    # What it measures. `_needs` and `_scale` default to what is safe for any loss in [0, 1].

    @property
    def _needs(self) -> Needs:
        return Needs()

    @property
    def _scale(self) -> Scale:
        return Scale()

    def _parts(self, outcomes: Outcomes) -> list[NDArray]:
        """Mark the rows that count. Several parts are means that are averaged, and share δ."""
        return [np.ones(len(outcomes), bool)]

    def _losses(self, outcomes: Outcomes) -> NDArray:
        """Give every row's loss, moved into [0, 1]. Parts may have a line of losses each.

        By default it is 1 wherever the answer is any other class than the true one.
        """
        return outcomes.wrong

    def _units(self, outcomes: Outcomes, rows: NDArray, dealer: Outcomes) -> Units | None:
        """Make independent losses of some rows, unless those are the rows' own.

        Which rows make a unit may follow from `dealer` alone, so that two models can share units.
        """
        return None

    def _error_costs(self, outcomes: Outcomes) -> NDArray | None:
        """Give the greatest loss of erring on each class, unless it is always 1."""
        return None

    @abstractmethod
    def _constant_answers(self, outcomes: Outcomes, shares: NDArray) -> Iterable[Any]:
        """List answers that could be given to every row. The best of them is the mark to beat.

        `shares` weigh the rows. The predictions, if there are any, are those for some other rows.
        """

    def _details(self, outcomes: Outcomes, rows: NDArray) -> dict[str, Any]:
        """Measure anything else that a report should show of the rows that count."""
        return {}

    # Its settings.

    def _with_label(self, outcomes: Outcomes, recorded: Mapping[str, Any]) -> "Risk":
        """Name any class that was left open: as a stored claim has `recorded`, or by the data."""
        return self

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

    @property
    def _scale(self) -> Scale:
        return Scale(side="lower", zero_one=True)

    def _with_label(self, outcomes: Outcomes, recorded: Mapping[str, Any]) -> Risk:
        if not (isinstance(self.label, Unnamed) and len(outcomes.classes)):
            return self
        position = outcomes.position(recorded.get("label", self.label))
        return replace(self, label=outcomes.classes[position])

    def _parts(self, outcomes: Outcomes) -> list[NDArray]:
        outcomes.position(self.label)  # refuses a label that is no class
        return super()._parts(outcomes)


def needs_scores(risks: Iterable[Risk]) -> bool:
    """Say whether any of the risks is about a ranking."""
    return any(risk._needs.detail == Detail.SCORES for risk in risks)


def kinds_of(code: str) -> Iterator[type[Risk]]:
    """Yield the classes that have a code. A subclass that only inherits it is another risk."""
    return (kind for kind in _descendants(Risk) if vars(kind).get("_code") == code)


def from_record(record: Mapping[str, Any]) -> Risk:
    """Rebuild the risk that a certificate describes."""
    settings = dict(record)
    code = settings.pop("kind")
    for kind in kinds_of(code):
        with suppress(TypeError):  # a class with other settings is another risk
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
