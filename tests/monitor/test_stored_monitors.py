"""A monitor's stored format. The files of a released format are never written again."""

import json
import pickle
from pathlib import Path

import numpy as np
import pytest

from skpacbayes import RiskMonitor
from skpacbayes.risks import F1, Cost, Loss

STORED = Path(__file__).parents[1] / "stored" / "monitor-v4"
RISK = {
    "error": "error",
    "f1": F1("sick"),
    "cost": Cost({("sick", "well"): 5, ("well", "sick"): 1}),
}


def day(k):
    """Give 60 rows, of which more are wrong from day 20 on. They need no random generator."""
    rows = np.arange(60) + 60 * k
    sick = rows % 3 == 0
    wrong = rows % (23 if k < 20 else 4) == 0
    y, answers = (np.where(marks, "sick", "well") for marks in (sick, sick ^ wrong))
    return {"y_true": y, "y_pred": answers, "subgroups": rows % 5 // 3}


def after(days):
    monitor = RiskMonitor({"error": 0.1, "f1": 0.8, "cost": 0.3}, risk=RISK)
    for k in range(days):
        monitor.update(**day(k))
    return monitor


def through_json(monitor, **settings):
    text = json.dumps(monitor.to_dict(), allow_nan=False)
    return RiskMonitor.from_dict(json.loads(text), **settings)


@pytest.mark.parametrize("reload", [through_json, lambda own: pickle.loads(pickle.dumps(own))])
def test_a_daily_job_ends_as_one_that_never_stopped(reload):
    monitor = after(0)
    for k in range(30):
        monitor = reload(monitor).update(**day(k))
    assert monitor.alarm_at is not None
    assert monitor.to_dict() == after(30).to_dict()
    assert str(monitor) == str(after(30))


@pytest.mark.parametrize("name", ["monitor.json", "monitor.pkl"])
def test_a_stored_monitor_goes_on(name):
    data = (STORED / name).read_bytes()
    monitor = RiskMonitor.from_dict(json.loads(data)) if "json" in name else pickle.loads(data)
    assert monitor.alarm_at is None
    for k in range(21, 30):
        monitor.update(**day(k))
    assert monitor.alarm_at == 1380
    assert "about row 1,201" in " ".join(str(monitor).split())


def test_a_pickle_keeps_a_loss_and_json_asks_for_it():
    loss = Loss(np.not_equal)
    monitor = RiskMonitor(0.1, risk=loss).update([1, 2], [1, 3])
    assert b"_watch" not in pickle.dumps(monitor)
    assert pickle.loads(pickle.dumps(monitor)).update([1] * 9, [0] * 9).alarm_at == 11
    assert through_json(monitor, risk=loss).update([1] * 9, [0] * 9).alarm_at == 11
    with pytest.raises(ValueError, match="same risk="):
        through_json(monitor)


def test_the_state_does_not_grow_with_the_rows():
    monitor, sizes = RiskMonitor(0.5), []
    for _ in range(1500):
        sizes.append(len(json.dumps(monitor.update([1] * 30, [1] * 30).to_dict())))
    assert max(sizes) < 3500


def test_the_dict_is_a_copy():
    monitor = after(3)
    record = monitor.to_dict()
    text = json.dumps(record)
    RiskMonitor.from_dict(record).update(**day(3))
    monitor.update(**day(3))
    assert json.dumps(record) == text


def test_a_damaged_record_is_refused():
    record = after(1).to_dict()
    (first, *others), later = record["watches"], {"schema_version": 99}
    for damaged, message in [
        (record | later, "newer skpacbayes"),
        (record | {"schema_version": 3}, "no whole record"),
        ({key: record[key] for key in record if key != "n_rows"}, "n_rows"),
        (record | {"watches": []}, "no whole record"),
        (record | {"watches": [first | {"mean": float("nan")}, *others]}, "no whole record"),
        (record | {"watches": [first | {"runs": []}, *others]}, "no whole record"),
        (record | {"watches": [first | {"name": "other"}, *others]}, "no whole record"),
        (json.dumps(record), "takes a dict"),
    ]:
        with pytest.raises(ValueError, match=message):
            RiskMonitor.from_dict(damaged)
