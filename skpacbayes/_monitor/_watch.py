"""One claim under watch: its bets, when its trouble began, and a bounded history."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from math import log
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..bounds._alarm import Wealth, log_gains, stakes_against
from ..bounds._numbers import EPS, ROUND_UP, first_float, tally
from ..risks._base import Scale

_MOST_MARKS = 100
_FIRST_STRIDE = 25  # rows that count, between two marks


class Mark(NamedTuple):
    """The running totals at the end of some batch."""

    row: int = 0  # how many rows the monitor had seen
    n: int = 0  # how many of those count for this claim
    loss: float = 0.0  # the sum of their losses, each in [0, 1]


@dataclass(eq=False)
class Watch:
    """The state of one claim. Every field is part of the stored format."""

    name: str  # of its risk
    subgroup: Any  # None for all the rows
    limit: float  # in the figure's units
    mean: float  # the same, as a ceiling on the mean of losses in [0, 1]
    delta: float  # its own share
    stakes: NDArray
    wealth: Wealth
    # At each stake, the greatest log-gain of any stretch that ends now, and that stretch's start.
    runs: NDArray
    starts: list[Mark]
    now: Mark = field(default_factory=Mark)
    history: list[Mark] = field(default_factory=lambda: [Mark()])
    stride: int = _FIRST_STRIDE
    alarm_at: int | None = None

    @classmethod
    def start(
        cls, name: str, subgroup: Any, limit: float, mean: float, delta: float, row: int = 0
    ) -> "Watch":
        """Begin to watch a claim, after `row` rows."""
        stakes, now = stakes_against(mean), Mark(row)
        count = len(stakes)
        bets = stakes, Wealth.start(count), np.zeros(count), [now] * count
        return cls(name, subgroup, limit, mean, delta, *bets, now, [now])

    @property
    def onset(self) -> Mark:
        """The start of the stretch that speaks most against the claim. An alarm fixes it."""
        return self.starts[int(self.runs.argmax())]

    def take(self, losses: NDArray, first_row: int, last_row: int) -> None:
        """Take the losses that count, of the batch that brings the rows from one to the other."""
        # Tallied, so that not even the rounding depends on the order within the batch.
        values, counts = tally(losses, None)
        before = self.now._replace(row=first_row)
        self.now = Mark(
            last_row, before.n + len(losses), before.loss + float((counts * values).sum())
        )
        self._remember()
        if self.alarm_at is not None:
            return
        gains = log_gains(values, counts, self.mean, self.stakes)
        self.wealth = self.wealth.after(gains, self.now.n)
        pairs = zip(self.starts, self.runs.tolist(), strict=True)
        self.starts = [start if run > 0 else before for start, run in pairs]
        self.runs = np.maximum(self.runs, 0) + gains
        if self.wealth.log_total() >= -log(self.delta):
            self.alarm_at = last_row

    def _remember(self) -> None:
        if self.now.n - self.history[-1].n >= self.stride:
            self.history.append(self.now)
        if len(self.history) > _MOST_MARKS:
            self.history = self.history[::2]
            self.stride = self.now.n // len(self.history)

    def to_record(self) -> dict[str, Any]:
        """Write the state with JSON types."""
        return {
            **vars(self),
            "stakes": self.stakes.tolist(),
            "wealth": {"logs": self.wealth.logs.tolist(), "reserve": self.wealth.reserve},
            "runs": self.runs.tolist(),
            "starts": [list(mark) for mark in self.starts],
            "now": list(self.now),
            "history": [list(mark) for mark in self.history],
        }

    @classmethod
    def from_record(cls, record: Mapping[str, Any]) -> "Watch":
        """Undo `to_record`, and refuse numbers with which the alarm could never ring."""
        rows = [record["stakes"], record["wealth"]["logs"], record["runs"]]
        if len({len(own) for own in (*rows, record["starts"])}) > 1:
            raise ValueError("This is no whole record of a monitor: it lacks some bets.")
        stakes, logs, runs = table = np.array(rows, float)
        wealth = Wealth(logs, record["wealth"]["reserve"])
        shares = np.array([*stakes, wealth.reserve, record["delta"], record["mean"]], float)
        if not (np.isfinite(table).all() and ((shares > 0) & (shares < 1)).all()):
            raise ValueError("This is no whole record of a monitor: a bet is out of its range.")
        marks = {key: [Mark(*mark) for mark in record[key]] for key in ("starts", "history")}
        read = {"stakes": stakes, "wealth": wealth, "runs": runs, "now": Mark(*record["now"])}
        stored = {key: record[key] for key in cls.__dataclass_fields__}
        return cls(**{**stored, **marks, **read})


def mean_at(limit: float, scale: Scale) -> float:
    """Turn a limit on a figure into a ceiling on the mean loss, rounded up. 1 is no ceiling."""
    gap = limit - scale.low if scale.side == "upper" else scale.high - limit
    share = gap / (scale.high - scale.low)
    if share >= 1 - EPS:
        return 1.0
    mean = first_float(
        lambda mean: np.asarray(scale.of_mean(float(mean)) >= share), np.asarray(0.0)
    )
    return min(float(mean) * ROUND_UP, 1.0)


def figure_between(start: Mark, end: Mark, scale: Scale) -> float | None:
    """Measure the figure on the rows between two marks; None if none of them counts."""
    if end.n == start.n:
        return None
    mean = (end.loss - start.loss) / (end.n - start.n)
    return scale.figure(scale.of_mean(min(max(mean, 0.0), 1.0)))
