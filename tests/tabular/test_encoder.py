"""A table's features depend on what its cells say, and not on how they are spelled or typed."""

import io

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal
from raw_tables import column, kinds, learn, orders, read, through_csv
from sklearn.linear_model import LogisticRegression

from skpacbayes import TabularClassifier
from skpacbayes._tabular._frames import columns_of


def spelled(table, **formats):
    return table.assign(**{name: table[name].map(f.format) for name, f in formats.items()})


def padded(table):
    texts = through_csv(table, lambda file: pd.read_csv(file, dtype=str))
    return texts.map(" {}\xa0".format, na_action="ignore").rename(columns="{} ".format)


def from_polars(file, **options):
    return pl.read_csv(io.BytesIO(file.read().encode()), **options)


SAME_TABLE = {
    "read_csv": through_csv,
    "polars": lambda t: through_csv(t, from_polars),
    "polars with dates": lambda t: through_csv(t, lambda f: from_polars(f, try_parse_dates=True)),
    "polars categories": lambda t: pl.from_pandas(t).cast({"carrier": pl.Categorical}),
    "pyarrow": pa.table,
    "reversed": lambda t: t.iloc[:, ::-1],
    "another index": lambda t: t.set_axis(np.zeros(len(t))),
    "objects": lambda t: t.astype(object),
    "categories": lambda t: t.astype("category"),
    "nullable": lambda t: t.convert_dtypes(),
    "arrow": lambda t: t.convert_dtypes(dtype_backend="pyarrow"),
    "arrow days": lambda t: t.assign(placed=t["placed"].dt.date.astype("date32[pyarrow]")),
    "narrow": lambda t: t.astype({"price": "float32", "items": float, "gift": "int8"}),
    "stray spaces": padded,
    "question marks": lambda t: through_csv(t, na_rep="?"),
    "decimal commas": lambda t: through_csv(t, decimal=","),
    "currency": lambda t: spelled(t, price="${:,.2f}"),
    "units": lambda t: spelled(t, price="{} EUR", items="{}x"),
    "spreadsheet truths": lambda t: t.assign(gift=np.where(t["gift"], "TRUE", "FALSE")),
    "time zone": lambda t: t.assign(
        placed=t["placed"].dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo")
    ),
}


@pytest.mark.parametrize("form", SAME_TABLE)
def test_another_form_of_a_table_gives_the_same_features(form):
    table, y = orders()
    parts, expected = learn(table, y)
    assert {part["column"] for part in parts["parts"]} == set(table)
    other_parts, found = learn(SAME_TABLE[form](table), y)
    assert_array_equal(found, expected)
    assert_array_equal(read(other_parts, table), expected)
    if form not in ("decimal commas", "units"):  # those are named
        assert_array_equal(read(parts, SAME_TABLE[form](table)), expected)


def test_words_among_numbers_stay_apart_from_each_other_and_from_gaps():
    features = learn(column(["1", "2", "3", "few", "many", None] * 2))[1]
    assert len(np.unique(np.nan_to_num(features, nan=-1), axis=0)) == 6


@pytest.mark.parametrize("word", ["none", "NA", "null", "?"])
@pytest.mark.parametrize("others", [["mild", "severe"], ["1", "2"], ["2024-01-15", "2024-02-20"]])
def test_a_word_that_was_left_as_text_stays_apart_from_a_real_gap(word, others):
    encoding, features = learn(column([word, None, *others] * 2))
    assert len(np.unique(np.nan_to_num(features, nan=-1), axis=0)) == 4
    assert_array_equal(read(encoding, column(["N/A"])), features[[1]])  # a new mark is a gap


FEW_VALUES = {
    "barcodes": 5012345678900 + np.arange(12),
    "barcodes of two firms": np.add.outer([4001234567800, 5012345678900], np.arange(6)).ravel(),
    "nineteen digits": 8944500102198304800 + np.arange(12),
    "twenty-two digits": [f"94001118992238576543{i:02}" for i in range(12)],
    "tiny": np.arange(12) * 1e-60,
    "infinite": [0, 1, np.inf, -np.inf, np.nan],
    "versions": ["3.1", "3.10", "3.2", "3.20", "3.9.1"],
    "units": ["1 kg", "2 kg", "3 kg", "1 g", "2 g", "1"],
    "currencies": ["$1", "$2", "$3", "€1", "£1"],
    "seconds apart": pd.Timestamp("2024-05-01") + pd.to_timedelta(np.arange(12), "s"),
}


@pytest.mark.parametrize("name", FEW_VALUES)
def test_few_values_stay_apart_whatever_they_are_read_as(name):
    values = list(FEW_VALUES[name])
    encoding, features = learn(column(values * 3))
    assert len(np.unique(np.nan_to_num(features, nan=-1), axis=0)) == len(values)
    assert_array_equal(read(encoding, column(values[::-1])), features[: len(values)][::-1])


def test_few_numbers_are_categories_too_if_their_size_says_little():
    codes = np.arange(300) % 20
    assert kinds(learn(column(codes), codes % 2)[0]) == ["number", "category"]
    assert kinds(learn(column(codes), codes > 6)[0]) == ["number"]


def test_a_code_that_has_lost_its_digits_is_refused():
    encoding, _ = learn(column(np.tile(FEW_VALUES["nineteen digits"], 2)))
    with pytest.raises(ValueError, match=r"Column 'c'.*several of its categories.*dtype=str"):
        read(encoding, column([8944500102198304801, np.nan]))


def test_spellings_of_one_number_are_not_merged_in_silence():
    with pytest.warns(UserWarning, match="'3.1' and '3.10', which are read as one number"):
        learn(column(["3.1", "3.10", "3.2"] * 2))


def test_many_words_among_numbers_are_read_as_text():
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=600)
    notes = [f"{['see', 'ask'][k]} desk {rng.integers(10**6)}" for k in y]
    X = column(np.where(np.arange(600) % 3, rng.normal(size=600).astype(str), notes))
    encoding, features = learn(X, y)
    assert kinds(encoding)[0] == "number"
    spelling = features[::3, 1:]
    assert accuracy(spelling[:100], y[:300:3], spelling[100:], y[300::3]) > 0.95


def test_a_category_that_looks_like_a_number_survives_its_batch_s_dtype():
    parts, features = learn(column(["01", "A", "B"] * 2))
    assert read(parts, column([1.0])) == read(parts, column([1])) == features[0]
    assert read(parts, column(["new"])) not in features


def test_a_category_is_found_in_another_case_or_punctuation_unless_that_is_one_too():
    parts, features = learn(column(["L'Aquila", "Baden-Baden", "a", "A"] * 2))
    typed = ["l\N{RIGHT SINGLE QUOTATION MARK}aquila.", "BADEN\N{EN DASH}BADEN", "a", "A"]
    assert_array_equal(read(parts, column(typed)), features[:4])
    assert len(np.unique(features)) == 4


def trips(n, seed):
    """Draw two readings of a meter, whose small difference alone decides the label."""
    rng = np.random.default_rng(seed)
    start, way = rng.uniform(0, 10_000, n).round(), rng.uniform(0, 100, n).round()
    X = pd.DataFrame({"end": start + way, "start": start, "load": rng.normal(size=n)}) + 0.5
    return X.assign(tare=X["load"]), way > 50


def test_features_that_nearly_agree_are_given_their_difference():
    (X, y), (new, _) = trips(500, 0), trips(50, 1)
    X.loc[0, "end"], X.loc[1:99, "start"] = 1e12, np.nan  # neither hides the pair
    parts, features = learn(X, y)
    assert features.shape[1] == 5  # and a copy has none
    assert_array_equal(features[1:, -1], (X["end"] - X["start"])[1:])
    assert_array_equal(read(parts, new.iloc[:, ::-1])[:, -1], new["end"] - new["start"])


@pytest.mark.parametrize("kind", ["numbers", "dates"])
def test_a_difference_is_taken_in_double_precision(kind):
    rng = np.random.default_rng(0)
    start, wait = rng.uniform(1.6e9, 1.7e9, 300).round(), rng.integers(1, 60, 300)
    X = pd.DataFrame({"a": start + wait + 0.5, "b": start + 0.5})
    if kind == "dates":
        X = X.apply(pd.to_datetime, unit="s")
    features = learn(X)[1] * (86_400 if kind == "dates" else 1)
    assert any(np.allclose(feature, wait, atol=1e-3) for feature in features.T)


def test_a_small_difference_of_large_numbers_is_learnt():
    assert TabularClassifier(random_state=0).fit(*trips(600, 0)).certificate_.risk_bound < 0.06


RNG = np.random.default_rng(0)
COUNTED = RNG.permutation(600)[:400]
IDS = {
    "in order": np.sort(COUNTED),
    "shuffled": COUNTED + 10**12,
    "shuffled, in tens": COUNTED * 10,
    "with gaps, falling": np.sort(RNG.integers(10**9, size=400))[::-1],
    "as floats, some missing": np.where(COUNTED < 9, np.nan, COUNTED),
    "some entered twice": np.append(COUNTED, COUNTED[:8]),
    "codes": [f"C-{i:05}" for i in COUNTED],
    "longer than a float": COUNTED + 10**18,
    "hashes": [RNG.bytes(16).hex() for _ in COUNTED],
}
NO_IDS = {
    "sorted reals": np.sort(RNG.normal(size=400)),
    "cents": RNG.integers(10**7, size=400),
    "counts": RNG.integers(3000, size=400),
    "sorted years": np.sort(RNG.integers(1950, 2020, size=400)),
    "amounts": [f"USD {i:,}" for i in RNG.integers(10**7, size=400)],
    "sentences": [f"The parcel {i} came late" for i in COUNTED],
}


@pytest.mark.parametrize("name", IDS)
def test_ids_are_left_out_and_named(name):
    with pytest.warns(UserWarning, match="Column 'c' looks like an id"):
        encoding, _ = learn(column(IDS[name]))
    assert not encoding["parts"]


@pytest.mark.parametrize("name", NO_IDS)
def test_measurements_are_no_ids(name):
    assert kinds(learn(column(NO_IDS[name]))[0])


def accuracy(features, y, new, y_new):
    scale = features.std(axis=0)
    return LogisticRegression().fit(features / scale, y).score(new / scale, y_new)


@pytest.mark.parametrize("spell", [int, "town {}".format])
def test_thousands_of_categories_are_described_by_their_labels(spell):
    rng = np.random.default_rng(0)
    codes = rng.integers(2000, size=20_000)
    X, y = column(list(map(spell, codes))), rng.integers(2, size=2000)[codes]
    parts, features = learn(X[:15_000], y[:15_000])
    assert features.shape[1] <= 2
    assert accuracy(features, y[:15_000], read(parts, X[15_000:]), y[15_000:]) > 0.95


def test_whole_numbers_that_matter_by_their_size_stay_numbers():
    rng = np.random.default_rng(0)
    ages = rng.integers(90, size=3000)
    assert kinds(learn(column(ages), rng.random(3000) < ages / 90)[0]) == ["number"]


def test_a_row_s_features_know_neither_its_label_nor_its_group_s():
    groups = np.arange(900) // 6
    y = np.random.default_rng(0).integers(2, size=150)[groups]
    X = column([f"patient {group}" for group in groups])
    assert abs(np.corrcoef(learn(X, y)[1][:, 0], y)[0, 1]) > 0.9
    with pytest.warns(UserWarning, match=r"leaves out the columns \['c'\]"):
        assert kinds(learn(X, y, groups)[0]) == []


def test_free_text_is_read_by_its_spelling():
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=300)
    words = np.array(["broken", "lovely"])[y]
    X = column([f"order {rng.integers(10**6)} was {word}" for word in words])
    parts, features = learn(X[:200], y[:200])
    assert accuracy(features, y[:200], read(parts, X[200:]), y[200:]) > 0.95
    assert np.isfinite(read(parts, column([None]))).all()


def test_two_columns_of_one_name_are_refused():
    with pytest.raises(ValueError, match="two columns named 'a'"):
        columns_of(pd.DataFrame({"a": [1], "a ": [2]}))
