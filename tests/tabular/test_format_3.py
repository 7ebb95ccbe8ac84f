"""A stack of format 3 reads cells as its release did, also where today's would do better."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from raw_tables import column, read
from skrub import StringEncoder

from skpacbayes._tabular._stored import current_stack

nan = np.nan


def encoding_of(*parts):
    parts = [{"column": "c", "kept": np.array([0]), **part} for part in parts]
    return current_stack({"parts_": parts, "columns_": ["c"], "members_": {}})["encoding_"]


def numbers(mark=".", unit=""):
    return {"kind": "number", "mark": mark, "unit": unit, "has_words": True}


def category(*labels):
    return {"kind": "category", "mark": ".", "labels": np.array(labels, object)}


OLD = {
    "a currency's code is a word": (numbers(), ["USD 5", "1,23,456", "$5"], [nan, nan, 5]),
    "a unit has one spelling": (numbers(unit=" kg"), ["5 kg", "5kg", "5"], [5, nan, 5]),
    "a float beside text": (numbers(","), [512.125, "?", "1,5"], [512_125, nan, 1.5]),
    "a float alone": (numbers(","), [12.5], [12.5]),
    "no centre": (numbers(), [5012345678901], [np.float32(5012345678901)]),
    "none is a gap": (category("mild"), ["none", None, "MILD", "new"], [0, 0, 2, 1]),
    "amounts are one label": (category("1e+18", "5"), ["$5", "5.0", 10**18 + 1], [3, 3, 2]),
    "one format": (
        {"kind": "date", "format": "%d/%m/%Y"},
        ["03/01/2020", "2020-01-02T00:00:00.9", "2020-01-02T12:00+12:00", "2020-01-02T12:00"],
        [2, 1, 1, 1.5],
    ),
}


@pytest.mark.filterwarnings("ignore:Column .c. was learnt as numbers")
@pytest.mark.parametrize("name", OLD)
def test_cells_are_read_as_they_were(name):
    part, cells, expected = OLD[name]
    assert_array_equal(read(encoding_of(part), column(cells))[:, 0], expected)


def test_a_difference_is_taken_in_single_precision():
    pair = {"kind": "differences", "kept": np.array([[0, 1]])}
    encoding = encoding_of(numbers(), {**numbers(), "column": "d"}, pair)
    assert read(encoding, column([2.0**30 + 1]).assign(d=2.0**30))[0, 2] == 0


@pytest.mark.filterwarnings("ignore:The matrix shape")
@pytest.mark.parametrize("n_components", [5, 500])
def test_free_text_gets_the_features_of_skrub_s_encoder(n_components):
    words = np.random.default_rng(0).choice(["red", "Big", "late", "box", "fragile"], (60, 3))
    texts = column([" ".join(row) for row in words] + ["unheard", ""])
    encoder = StringEncoder(n_components).fit(texts["c"][:40])
    expected = encoder.transform(texts["c"]).to_numpy()
    part = {"kind": "text", "mark": ".", "encoder": encoder, "kept": np.arange(expected.shape[1])}
    assert_allclose(read(encoding_of(part), texts), expected, atol=1e-7)
