"""The checks know a row by what the model reads, and a table by the period that it covers."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.dummy import DummyClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, scale

from skpacbayes import HoldoutClassifier, TabularClassifier
from skpacbayes._core._arguments import Targets, make_sample
from skpacbayes._leaks import Case, run_checks

RNG = np.random.default_rng(0)
ROWS = RNG.permutation(np.r_[:150, :50])
X, Y = RNG.normal(size=(150, 2))[ROWS], RNG.integers(2, size=150)[ROWS]
FRAME = pd.DataFrame(X, columns=["a", "b"])
DAYS = pd.Timestamp("2023-02-25") + pd.to_timedelta(RNG.permutation(200) // 2, "D")


def case_of(table, model=len):
    return Case(model, make_sample(table, Targets(Y)))


def finds_the_copies(case):
    return np.array_equal(case.hashes == case.hashes[:, None], ROWS[:, None] == ROWS)


IDS = {
    "saved_index": np.arange(200),
    "shuffled_index": RNG.permutation(300)[:200],
    "two_files": np.r_[:120, :80],
    "random_numbers": RNG.integers(10**12, size=200),
    "codes": [f"{number:x}-7" for number in RNG.integers(10**12, size=200)],
    "with_a_gap": ["?", *map(str, range(199))],
}


@pytest.mark.parametrize("kind", IDS)
def test_an_id_is_no_part_of_a_row(kind):
    assert finds_the_copies(case_of(FRAME.assign(id=IDS[kind])))


@pytest.mark.parametrize("form", [np.asarray, scale, sparse.csr_array, np.ndarray.tolist])
def test_an_index_in_an_array(form):
    assert finds_the_copies(case_of(form(np.c_[np.arange(200), X])))


@pytest.mark.parametrize(
    "column", [RNG.normal(size=200), pd.date_range("2020", periods=200).astype(str)]
)
def test_measurements_and_dates_tell_rows_apart(column):
    assert len(set(case_of(FRAME.assign(c=column)).hashes)) == 200


DROPPING = {
    "by_name": make_column_transformer(("drop", ["file"]), remainder="passthrough"),
    "by_position": make_column_transformer(("passthrough", [0, 1])),
    "by_slice": make_column_transformer(("passthrough", slice("a", "b"))),
    "by_type": make_column_transformer(("passthrough", make_column_selector(dtype_include=float))),
    "by_function": FunctionTransformer(lambda rows: rows.drop(columns="file")),
}


@pytest.mark.parametrize("kind", DROPPING)
def test_a_column_that_a_step_drops_is_no_part_of_a_row(kind):
    frame = FRAME.assign(file=np.where(FRAME.duplicated(), "second", "first"))
    model = make_pipeline(DROPPING[kind], DummyClassifier()).fit(frame, Y)
    assert not finds_the_copies(case_of(frame))
    assert finds_the_copies(case_of(frame, model))
    assert finds_the_copies(case_of(frame, HoldoutClassifier(model, random_state=0).fit(frame, Y)))


def test_a_raw_table_is_read_as_its_model_reads_it():
    price = [f"{'$' * (k % 2)}{value:.3f}" for k, value in enumerate(X[:, 0] + 9)]
    frame = FRAME.assign(a=price)
    model = TabularClassifier(random_state=0).fit(frame, Y)
    assert not finds_the_copies(case_of(frame))
    for outer in (model, model.predict, FrozenEstimator(model), make_pipeline(model)):
        assert finds_the_copies(case_of(frame, outer))


DATED = {
    "column": lambda: FRAME.assign(day=DAYS),
    "zone": lambda: FRAME.assign(day=DAYS.tz_localize("UTC")),
    "objects": lambda: FRAME.assign(day=DAYS.date),
    "text": lambda: FRAME.assign(day=[*DAYS.strftime("%d/%m/%Y")[:-1], "?"]),
    "index": lambda: FRAME.set_axis(DAYS),
    "two_levels": lambda: FRAME.set_axis(pd.MultiIndex.from_arrays([Y, DAYS])),
    "births": lambda: FRAME.assign(born=DAYS - pd.to_timedelta(90 * ROWS, "D"), day=DAYS),
    "array": lambda: FRAME.assign(day=DAYS.astype(str)).to_numpy(),
    "polars": lambda: pytest.importorskip("polars").DataFrame({"day": DAYS.to_numpy("M8[us]")}),
}


@pytest.mark.parametrize("kind", DATED)
def test_the_period(kind):
    assert case_of(DATED[kind]()).period == ("2023-02-25", "2023-06-04")


def test_a_table_without_dates_has_no_period():
    frame = FRAME.assign(year=2000 + Y, word="May", never=pd.NaT, lists=[[1]] * 200)
    assert case_of(frame).period is None
    assert case_of(X).period is None


def test_some_checks_stand_down_where_rows_need_not_be_independent():
    case = Case(len, make_sample(X, Targets(Y)), trained_on=case_of(X).hashes)
    assert {check["code"] for check in run_checks(case)} == {"iid_rows", "unseen_rows"}
    assert [check["code"] for check in run_checks(case, independent=False)] == ["unseen_rows"]
