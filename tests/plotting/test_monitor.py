"""MonitorDisplay, against the rows that the monitor was given."""

import numpy as np
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

from skpacbayes import RiskMonitor
from skpacbayes.plotting import MonitorDisplay

SITE = r"$\frac$"  # no formula
ROWS = np.arange(9000)
WRONG = np.random.default_rng(0).random(9000) < np.where((ROWS >= 8000) & (ROWS % 2), 0.3, 0.03)


def watched(n):
    monitor = RiskMonitor({"a": 0.2, "b": 0.9}, risk={"a": "error", "b": "recall"})
    for rows in np.split(ROWS[:n], range(50, n, 50)):
        monitor.update(rows * 0 + 1, 1 - WRONG[rows], subgroups=np.where(rows % 2, SITE, "other"))
    return monitor


def drawn(monitor, **choice):
    figure = Figure(layout="constrained")
    FigureCanvasAgg(figure)
    display = MonitorDisplay.from_monitor(monitor, ax=figure.subplots(), **choice)
    figure.canvas.draw()
    assert display.figure_ is figure
    return display


def test_it_draws_the_claim_that_rang_with_its_limit_and_its_alarm():
    monitor = watched(9000)
    ax = drawn(monitor).ax_
    assert "recall" in ax.get_ylabel()
    assert "frac" in ax.get_ylabel()
    limit, since, alarm = ax.lines
    assert (limit.get_ydata()[0], alarm.get_xdata()[0]) == (0.9, monitor.alarm_at)
    values, edges, _ = ax.patches[0].get_data()
    assert (edges[0], edges[-1]) == (0, 9000)
    assert 10 < len(values) < 35
    for value, start, stop in zip(values, edges[:-1], edges[1:], strict=True):
        assert value == pytest.approx(1 - WRONG[int(start) + 1 : int(stop) : 2].mean())
    onset = since.get_xdata()[0]
    assert onset in edges
    assert since.get_ydata()[0] == pytest.approx(1 - WRONG[onset + 1 :: 2].mean())


@pytest.mark.parametrize("n", [0, 1, 500])
def test_a_quiet_monitor_has_only_its_limit_and_later_updates_change_nothing(n):
    monitor = watched(n)
    display = drawn(monitor)
    assert display.ax_.get_ylabel() == "a: error rate"
    monitor.update([1] * 99, [0] * 99, subgroups=[SITE] * 99)
    assert len(display.plot(Figure().subplots()).ax_.lines) == 1


def test_any_claim_can_be_chosen():
    monitor = watched(9000)
    assert drawn(monitor, claim="a").ax_.get_ylabel() == "a: error rate"
    assert "'other'" in drawn(monitor, claim="b", subgroup="other").ax_.get_ylabel()
    with pytest.raises(ValueError, match="does not watch claim='c'"):
        drawn(monitor, claim="c")
    with pytest.raises(ValueError, match="takes a RiskMonitor"):
        drawn(monitor.to_dict())
