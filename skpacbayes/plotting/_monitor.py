"""A monitored figure over time, with its limit and its alarm."""

from copy import deepcopy
from itertools import pairwise
from textwrap import fill
from typing import Any, Self

from .._monitor._monitor import RiskMonitor
from .._monitor._text import claim_of, within
from .._monitor._watch import Mark, Watch, figure_between
from .._reporting._claims import figure, limit, title_of
from ._axes import FONT, PLAIN_TEXT, axes_or_new, label, small_text

_STEPS = 30  # about the most that the curve has


class MonitorDisplay:
    """One claim's measured figure over time, its limit, and the alarm.

    Each step of the curve is the figure on some batches in a row, so it may cross the limit by
    chance. After an alarm, a level line gives the figure since the trouble began. Create it with
    `from_monitor`.

    Parameters
    ----------
    monitor : RiskMonitor
        What to draw.
    claim : str, optional
        The name of a risk. By default, the one that rang first, or else the first.
    subgroup : optional
        A subgroup to draw, in place of all the rows.

    Attributes
    ----------
    ax_ : matplotlib Axes
        The axes of the curve.
    figure_ : matplotlib Figure
        Their figure.
    """

    def __init__(
        self, *, monitor: RiskMonitor, claim: str | None = None, subgroup: Any = None
    ) -> None:
        self.monitor = monitor
        self.claim = claim
        self.subgroup = subgroup

    @classmethod
    def from_monitor(
        cls, monitor: RiskMonitor, *, claim: str | None = None, subgroup: Any = None, ax: Any = None
    ) -> Self:
        """Draw what a monitor has seen so far.

        Parameters
        ----------
        monitor : RiskMonitor
            Later updates do not change the display.
        claim : str, optional
            The name of a risk. With neither this nor `subgroup`, the claim that rang first is
            drawn, within its subgroup if it has one; or else the first claim.
        subgroup : optional
            A subgroup to draw, in place of all the rows.
        ax : matplotlib Axes, optional
            Where to draw. By default, in a new figure.

        Returns
        -------
        MonitorDisplay
            The display, already drawn.
        """
        if not isinstance(monitor, RiskMonitor):
            raise ValueError(f"from_monitor takes a RiskMonitor; got {type(monitor).__name__}.")
        return cls(monitor=deepcopy(monitor), claim=claim, subgroup=subgroup).plot(ax)

    def plot(self, ax: Any = None) -> Self:
        """Draw the stored monitor.

        Parameters
        ----------
        ax : matplotlib Axes, optional
            Where to draw. By default, in a new figure.

        Returns
        -------
        MonitorDisplay
            This display.
        """
        watch = self._chosen()
        risk, ax = self.monitor._risks[watch.name], axes_or_new(ax)
        claim, scale, onset = claim_of(watch, risk), risk._scale, watch.onset
        marks = _marks(watch)
        if len(marks) > 1:
            values = [figure_between(*pair, scale) for pair in pairwise(marks)]
            ax.stairs(values, [mark.row for mark in marks], baseline=None, label="measured")
        ax.axhline(watch.limit, color="black", linestyle=":", label=f"limit: {limit(claim)}")
        if watch.alarm_at is not None:
            since = figure_between(onset, watch.now, scale)
            name = f"{figure(claim, since)} since about row {onset.row + 1:,}"
            ax.plot([onset.row, watch.now.row], [since, since], "C1.-", label=name)
            name = f"alarm at row {watch.alarm_at:,}"
            ax.axvline(watch.alarm_at, color="C3", linestyle="--", linewidth=1, label=name)
        # Above the axes, since the curve may run anywhere inside.
        ax.legend(
            loc="lower center",
            bbox_to_anchor=(0.5, 1),
            ncols=2,
            fontsize=FONT - 1,
            frameon=False,
            columnspacing=1,
            handlelength=1.4,
        )
        ax.set_ylabel(fill(label(title_of(claim) + within(watch), 90), 32), **PLAIN_TEXT)
        ax.set(xlabel="rows seen", xlim=(0, 1.02 * max(self.monitor._n_rows, 1)))
        ax.locator_params(axis="x", integer=True, nbins=5)
        ax.xaxis.set_major_formatter("{x:,.0f}")
        if risk._is_rate:
            ax.yaxis.set_major_formatter(lambda value, _: f"{100 * value:.6g}%")
        small_text(ax)
        self.ax_, self.figure_ = ax, ax.figure
        return self

    def _chosen(self) -> Watch:
        watches = self.monitor._watches
        if self.claim is None and self.subgroup is None:
            return next(watch for watch in watches if watch.alarm_at == self.monitor.alarm_at)
        for watch in watches:
            if self.claim in (None, watch.name) and watch.subgroup == self.subgroup:
                return watch
        raise ValueError(
            f"The monitor does not watch claim={self.claim!r} with subgroup={self.subgroup!r}. It "
            f"watches {[(watch.name, watch.subgroup) for watch in watches[:20]]}."
        )


def _marks(watch: Watch) -> list[Mark]:
    """Cut the rows into steps that are long enough to read, with a cut where the trouble began."""
    ends = [watch.history[0], watch.now]
    if watch.alarm_at is not None and watch.onset.n:
        ends.insert(1, watch.onset)
    least, marks = watch.now.n / _STEPS, ends[:1]
    for end in ends[1:]:
        for mark in watch.history:
            if mark.n - marks[-1].n >= least > 0 and end.n - mark.n >= least / 2:
                marks.append(mark)
        if end.n > marks[-1].n:
            marks.append(end)
    return marks
