"""Targets that go with the dates, or with ids in blocks, are a breach. Mere sorting is none."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn import pipeline as plain
from sklearn.dummy import DummyClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.preprocessing import FunctionTransformer

from skpacbayes import (
    HoldoutClassifier,
    PACBayesModelSelector,
    TabularClassifier,
    certify,
    verify_certificate,
)
from skpacbayes.pipeline import make_pipeline
from skpacbayes.risks import MAE

N = 1500
RNG = np.random.default_rng(0)
DAY, FEATURE, COINS = np.sort(RNG.integers(300, size=N)), RNG.normal(size=N), RNG.random(N)
DATES = pd.Timestamp("2024-01-01") + pd.to_timedelta(DAY, "D")
FRAME = pd.DataFrame({"x": FEATURE})


def zeros(rows):
    return np.zeros(len(rows), int)


def breaches(X, y, **settings):
    """The cause and the fix of each."""
    checks = certify(zeros, X, y, **settings).checks
    return " ".join(f"{check['cause']}. {check['fix']}" for check in checks if check["cause"])


DATED = {
    "dates": FRAME.assign(day=DATES),
    "text": FRAME.assign(day=["?", *DATES.strftime("%d/%m/%Y")[1:]]),
    "falling": FRAME.assign(day=DATES[-1] - pd.to_timedelta(DAY, "D")),
    "nearly_sorted": FRAME.assign(day=DATES + pd.to_timedelta(RNG.integers(9, size=N), "D")),
    "index": FRAME.set_axis(DATES),
}
DRIFTS = {
    "trend": COINS < 0.1 + DAY / 1200,
    "months": DAY // 30 % 2 == 1,
    "weekends": np.where(DAY % 7 < 2, 0.95, 0.1) > COINS,
    "an_effect_turns": (FEATURE > 0) == (DAY > 150),
}


@pytest.mark.parametrize(
    ("form", "drift"), [*((f, "months") for f in DATED), *(("dates", d) for d in DRIFTS)]
)
def test_labels_that_change_with_the_date(form, drift):
    X, y = DATED[form], DRIFTS[drift].astype(int)
    assert all(words in breaches(X, y) for words in ("shuffle it", "time=", "RiskMonitor"))
    rows = RNG.permutation(N)
    assert not breaches(X.iloc[rows], y[rows])
    assert not breaches(X, y, groups=DAY // 10)
    assert not breaches(X, y, time=DATES)


def test_a_numeric_target_that_changes_with_the_date():
    assert "the date" in breaches(DATED["dates"], FEATURE + DAY / 300, risk=MAE(5))
    assert not breaches(DATED["dates"], FEATURE, risk=MAE(5))


@pytest.mark.parametrize("shares", [(0.5, 0.5), (0.98, 0.02), (0.6, 0.3, 0.095, 0.005)])
def test_sorted_dates_without_drift_are_no_breach(shares):
    rng = np.random.default_rng(len(shares))
    for _ in range(20):
        assert not breaches(DATED["dates"], rng.choice(len(shares), N, p=shares))


def test_a_daily_series_in_any_order():
    X, y = FRAME.assign(day=pd.date_range("2020", periods=N)), np.arange(N) // 50 % 2
    rows = RNG.permutation(N)
    assert "a date of its own in column 'day'" in breaches(X.iloc[rows], y[rows])
    assert not breaches(X, (FEATURE > 0).astype(int))


WHO = np.arange(N) // 6
OWN_LABEL = RNG.integers(2, size=N)[WHO]
CODES = [f"P{number:05d}" for number in WHO]
NAMES = ["".join("abcdefghij"[int(digit)] for digit in str(number)) for number in WHO]


@pytest.mark.parametrize("ids", [CODES, NAMES, WHO, RNG.integers(10**6, size=N)[WHO]])
def test_an_id_in_short_blocks(ids):
    X = FRAME.assign(patient=ids)
    assert "column 'patient' holds ids in blocks of about 6" in breaches(X, OWN_LABEL)
    assert "as groups" in breaches(X, OWN_LABEL)
    assert not breaches(X, OWN_LABEL, groups=WHO)


def test_rows_that_are_listed_twice_make_no_blocks():
    rows = np.sort(np.r_[:900, :500])
    X = FRAME.assign(order=[f"A{number}" for number in range(N)])
    assert not breaches(X.iloc[rows], (COINS[rows] < 0.5).astype(int))


@pytest.mark.parametrize("column", [NAMES, WHO])
def test_sorting_by_a_word_or_a_count_is_no_breach(column):
    X = FRAME.assign(key=column)
    for y in (COINS < 0.5, COINS < WHO / 250, np.arange(N) % 6 < 3):
        assert not breaches(X, y.astype(int))


@pytest.mark.parametrize("n", [300, N])
def test_sorting_by_a_category_of_fifty_levels_is_no_breach(n):
    state = np.sort(np.random.default_rng(0).integers(50, size=n))
    X = FRAME[:n].assign(state=[f"S{number}" for number in state])
    assert not breaches(X, state % 2)


def test_raw_tables_are_checked_as_they_are_parsed():
    def found(X, y, model):
        return model.fit(X[:600], y[:600]).certificate_.breaches

    table = TabularClassifier(random_state=0)
    assert found(DATED["text"], DRIFTS["months"], table) == ("iid_rows",)
    assert not found(DATED["text"], FEATURE > 0, table)
    wrapped = HoldoutClassifier(table, random_state=0)
    assert found(FRAME.assign(patient=CODES), OWN_LABEL, wrapped) == ("iid_rows",)
    ignoring = HoldoutClassifier(DummyClassifier(), random_state=0)
    assert found(DATED["text"], DRIFTS["months"], ignoring) == ("iid_rows",)


def behind_a_step_that_keeps_x(form):
    step, last = (
        FunctionTransformer(lambda table: np.asarray(table["x"])[:, None]),
        HoldoutClassifier(DummyClassifier(), random_state=0),
    )
    grid = {"estimator__strategy": ["prior", "most_frequent"]}
    return {
        "ours": make_pipeline(step, last),
        "plain": plain.make_pipeline(step, last),
        "selector": make_pipeline(step, PACBayesModelSelector(last, grid)),
        "grid": make_pipeline(step, GridSearchCV(last, grid, cv=2)),
    }[form]


@pytest.mark.parametrize("form", ["ours", "plain", "selector", "grid"])
def test_a_date_or_an_id_that_a_step_drops_is_seen(form):
    def certificate(X, y):
        model.fit(X, y)
        return (model[-1] if form == "plain" else model).certificate_

    model, visits = behind_a_step_that_keeps_x(form), [f"P{i // 6:04}" for i in range(N)]
    assert certificate(DATED["dates"], DRIFTS["months"]).breaches == ("iid_rows",)
    assert certificate(FRAME.assign(id=visits), COINS < 0.5).breaches == ("iid_rows",)
    steady = certificate(DATED["dates"], COINS < 0.5)
    assert (steady.breaches, steady.period[0]) == ((), "2024-01-01")
    assert verify_certificate(model, DATED["dates"], COINS < 0.5)


def test_arrows_dates_with_a_gap_are_read():
    days = pd.Series([None, *DATES.date[1:]], dtype="date32[pyarrow]")
    assert "change with the date" in breaches(FRAME.assign(day=days), DRIFTS["months"])


def test_a_column_of_records_or_arrays_is_one_column():
    pairs = np.column_stack([COINS, FEATURE])
    table = pl.DataFrame(
        {"x": FEATURE, "record": [{"p": p, "q": q} for p, q in pairs], "array": pairs, "day": DATES}
    )
    assert "in column 'day'" in breaches(table, DRIFTS["months"])
    assert not breaches(table, COINS < 0.5)


@pytest.mark.parametrize("form", ["ours", "plain"])
def test_a_column_that_no_check_can_read_hides_no_other(form):
    raw = [np.random.default_rng(i).bytes(16) for i in range(N)]
    table = DATED["dates"].assign(raw=raw)
    wide = {"wide": pl.Series(range(N), dtype=pl.Int128)} if form == "plain" else {}
    for rows in (table, pl.from_pandas(table).with_columns(**wide)):
        model = behind_a_step_that_keeps_x(form).fit(rows, DRIFTS["months"])
        assert model[-1].certificate_.breaches == ("iid_rows",)
