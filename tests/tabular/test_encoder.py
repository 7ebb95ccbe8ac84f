"""A table's features depend on what its cells say, and not on how they are spelled or typed."""

import io

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from raw_tables import orders, through_csv
from sklearn.linear_model import LogisticRegression

from skpacbayes import TabularClassifier
from skpacbayes._tabular._encoder import encode, learn_parts
from skpacbayes._tabular._frames import columns_of
from skpacbayes._tabular._target import Target


def learn(X, y=None, groups=None):
    y = np.arange(len(X)) % 2 if y is None else np.unique(y, return_inverse=True)[1]
    return learn_parts(columns_of(X), Target.of(y, np.ones(len(y)), groups, 0))


def read(parts, X):
    return encode(columns_of(X), parts, len(X))


def column(values):
    return pd.DataFrame({"c": values})


def kinds(parts):
    return [part["kind"] for part in parts]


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
    "reversed": lambda t: t.iloc[:, ::-1],
    "another index": lambda t: t.set_axis(np.zeros(len(t))),
    "objects": lambda t: t.astype(object),
    "categories": lambda t: t.astype("category"),
    "nullable": lambda t: t.convert_dtypes(),
    "arrow": lambda t: t.convert_dtypes(dtype_backend="pyarrow"),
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
    assert {part["column"] for part in parts} == set(table) - {"shop", "note"}
    other_parts, found = learn(SAME_TABLE[form](table), y)
    assert_array_equal(found, expected)
    assert_array_equal(read(other_parts, table), expected)
    if form not in ("decimal commas", "units"):  # those are named
        assert_array_equal(read(parts, SAME_TABLE[form](table)), expected)


@pytest.mark.parametrize(
    "form",
    ["%m/%d/%Y", "%d/%m/%Y", "%d.%m.%Y", "%Y/%m/%d", "%m/%d/%y", "%d/%m/%y", "%d-%b-%y", "%d %b %Y",
     "%B %d, %Y", "%Y-%m-%dT%H:%M:%SZ", "%d/%m/%Y %H:%M", "%m/%d/%Y %I:%M:%S %p"],
)  # fmt: skip
def test_dates_are_read_in_any_one_spelling(form):
    dates = orders()[0]["placed"]
    texts = dates.dt.strftime(form).where(dates.index != 3, "never")
    parts, features = learn(column(texts))
    expected = [[(d - pd.Timestamp(2020, 1, 1)).days, d.month, d.day, d.weekday()] for d in dates]
    assert np.isnan(features[3]).all()
    assert_array_equal(np.delete(features[:, :4], 3, 0), np.delete(expected, 3, 0))
    assert_array_equal(read(parts, column(dates.astype(str)))[:, :4], expected)
    assert np.isnan(read(parts, column([np.nan]))).all()
    assert np.isnan(read(parts, column(["today", "0000-00-00"]))).all()


def test_a_time_of_day_is_no_id():
    times = pd.Series(pd.to_datetime(np.arange(100) * 601, unit="s")).dt.strftime("%H:%M:%S")
    assert_allclose(learn(column(times))[1][:, -1], np.arange(100) * 601 // 60 / 60, rtol=1e-6)


@pytest.mark.parametrize("cell", ["25/12/2023", "Dec 25, 2023", 45285])
def test_a_date_in_another_spelling_is_refused(cell):
    parts, _ = learn(column(["12/25/2023", "01/02/2024"]))
    with pytest.raises(ValueError, match=f"Column 'c' has '{cell}'.*%m/%d/%Y"):
        read(parts, column([cell]))


def test_days_that_could_be_months_are_named():
    with pytest.warns(UserWarning, match="Column 'c'.*cannot be told apart.*%m/%d/%Y"):
        learn(column(["01/02/2024", "03/04/2024"]))


@pytest.mark.parametrize(
    ("texts", "expected"),
    [
        (["1,234.5", "-7", "(2.50)", "1e3"], [1234.5, -7, -2.5, 1e3]),
        (["12%", "€ 3", "−.5"], [0.12, 3, -0.5]),
        (["1.234,5", "0,25", "1 000"], [1234.5, 0.25, 1000]),
        (["１２", "3"], [12, 3]),
        (["1.5-", "2 -", "3-", "4", "\N{EN DASH}5"], [-1.5, -2, -3, 4, -5]),
        (["1,5 m²", "2 m²", "30 m²"], [1.5, 2, 30]),
        (["1,234", "0,250"], [1.234, 0.25]),
        (["1", "1e300", "inf", "N/A", " "], [1, 1e30, *[np.nan] * 3]),
    ],
)  # fmt: skip
def test_numbers_are_read_from_text(texts, expected):
    assert_allclose(learn(column(texts))[1][:, 0], expected, rtol=1e-6)


def test_new_text_in_a_column_of_numbers_is_named():
    parts, _ = learn(column([1.5, 2.5]))
    with pytest.raises(ValueError, match="Column 'c' has '1,5'"):
        read(parts, column(["1,5"]))
    with pytest.warns(UserWarning, match="Column 'c'.*'2 kg'"):
        assert_array_equal(read(parts, column(["2 kg", "3"])), [[np.nan], [3]])


def test_words_among_numbers_stay_apart_from_each_other_and_from_gaps():
    features = learn(column(["1", "2", "3", "few", "many", None] * 2))[1]
    assert len(np.unique(np.nan_to_num(features, nan=-1), axis=0)) == 6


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
    "hashes": [RNG.bytes(16).hex() for _ in COUNTED],
}
NO_IDS = {
    "sorted reals": np.sort(RNG.normal(size=400)),
    "cents": RNG.integers(10**7, size=400),
    "counts": RNG.integers(3000, size=400),
    "sorted years": np.sort(RNG.integers(1950, 2020, size=400)),
    "sentences": [f"The parcel {i} came late" for i in COUNTED],
}


@pytest.mark.parametrize("name", IDS)
def test_ids_are_left_out_and_named(name):
    with pytest.warns(UserWarning, match="Column 'c' looks like an id"):
        assert kinds(learn(column(IDS[name]))[0]) == ["id"]


@pytest.mark.parametrize("name", NO_IDS)
def test_measurements_are_no_ids(name):
    assert learn(column(NO_IDS[name]))[0]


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
    assert learn(X, y, groups)[0] == []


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
