"""Numbers, dates and durations are read as people save them, and other text is left as text."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from raw_tables import column, kinds, learn, read

from skpacbayes._tabular._dates import as_dates
from skpacbayes._tabular._encoder import parsed
from skpacbayes._tabular._frames import columns_of

RNG = np.random.default_rng(0)
SECONDS = RNG.integers(60, 2400, 200)
DAYS = pd.Timestamp("2021-01-01") + pd.to_timedelta(RNG.integers(700, size=200), "D")
MOMENTS = DAYS + pd.to_timedelta(RNG.integers(86_400, size=200), "s")
ENDINGS = {1: "st", 2: "nd", 3: "rd", 21: "st", 22: "nd", 23: "rd", 31: "st"}


def values(texts):
    X = column(texts)
    return parsed(columns_of(X), learn(X)[0], len(X))["c"].to_numpy()


@pytest.mark.parametrize(
    ("texts", "expected"),
    [
        (["1,234.5", "-7", "(2.50)", "1e3"], [1234.5, -7, -2.5, 1e3]),
        (["12%", "€ 3", "−.5"], [0.12, 3, -0.5]),
        (["1.234,5", "0,25", "1 000", "12.500"], [1234.5, 0.25, 1000, 12_500]),
        (["950 €", "2.500 €", "120.000 €"], [950, 2500, 120_000]),
        (["950 km", "2.500 km", "120.000 km"], [950, 2500, 120_000]),
        (["2 kg", "2.125 kg", "1.25 kg"], [2, 2.125, 1.25]),
        (["2.000 kg", "2.125 kg", "1.250 kg"], [2, 2.125, 1.25]),
        (["$3", "$3.459", "$2.999"], [3, 3.459, 2.999]),
        (["100%", "6.250%", "12.500%"], [1, 0.0625, 0.125]),
        (["200", "2.125", "1.250"], [200, 2.125, 1.25]),
        (["１２", "3"], [12, 3]),
        (["1.5-", "2 -", "3-", "4", "\N{EN DASH}5"], [-1.5, -2, -3, 4, -5]),
        (["1,5 m²", "2 m²", "30 m²"], [1.5, 2, 30]),
        (["1,234", "0,250"], [1.234, 0.25]),
        (["1,5", "2,25", "3.5"], [1.5, 2.25, 3.5]),
        (["USD 1,200", "-USD 5", "USD -7.5", "(USD 3)"], [1200, -5, -7.5, -3]),
        (["EUR12.50", "EUR1,000.00", "EUR3.10", "GBP4.00"], [12.5, 1000, 3.1, 4]),
        (["R$ 1.200,50", "R$ 3,00", "R$ 15,25"], [1200.5, 3, 15.25]),
        (["1'200.50 CHF", "3 CHF", "15.25 CHF"], [1200.5, 3, 15.25]),
        (["₹12,34,567", "₹1,000", "₹50"], [1_234_567, 1000, 50]),
        (["Rs. 1,500", "Rs. 20", "Rs. 7.50"], [1500, 20, 7.5]),
        (["1 year", "2 years", "3 years", "10 years"], np.multiply([1, 2, 3, 10], 31_557_600)),
        (["900 sq ft", "1,200 sq ft", "75 sq ft"], [900, 1200, 75]),
        (["1", "2", "N/A", " "], [1, 2, np.nan, np.nan]),
    ],
)
def test_numbers_are_read_from_text(texts, expected):
    assert_allclose(values(texts), expected)


def test_huge_numbers_fit_single_precision():
    features = learn(column([*np.arange(40) + 0.5, 1e300, np.inf]))[1]
    assert_allclose(features[-2:, 0], [1e30, np.nan], rtol=1e-6)


@pytest.mark.parametrize(
    "form",
    ["%m/%d/%Y", "%d/%m/%Y", "%d.%m.%Y", "%Y/%m/%d", "%m/%d/%y", "%d/%m/%y", "%y-%m-%d", "%d.%m.%y",
     "%d-%b-%y", "%d %b %Y", "%B %d, %Y", "%A, %d %B %Y", "%d%b%Y", "%b. %d '%y", "%Y年%m月%d日"],
)  # fmt: skip
def test_days_are_read_in_any_spelling(form):
    assert_array_equal(values([format(day, form) for day in DAYS.to_pydatetime()]), DAYS)


@pytest.mark.parametrize(
    "form",
    ["%Y-%m-%dT%H:%M:%SZ", "%m/%d/%y %H:%M:%S", "%d/%m/%y %I:%M:%S %p", "%Y-%m-%d %I:%M:%S%p",
     "%a %b %d %H:%M:%S UTC %Y", "%Y%m%dT%H%M%S", "%Y%m%d %H:%M:%S", "%B %d, %Y at %H:%M:%S",
     "%H:%M:%S %d %b %Y", "%d.%m.%Y, %H:%M:%S.000"],
)  # fmt: skip
def test_times_are_read_in_any_spelling(form):
    assert_array_equal(values(MOMENTS.strftime(form)), MOMENTS)


@pytest.mark.parametrize("form", ["%d/%b/%Y:%H:%M:%S %z", "%a, %d %b %Y %H:%M:%S GMT%z", "%F %T%z"])
@pytest.mark.parametrize("zone", ["Asia/Kolkata", "America/New_York"])
def test_an_offset_gives_the_time_in_utc(form, zone):
    local = MOMENTS.tz_localize("UTC").tz_convert(zone)
    assert_array_equal(values(local.strftime(form)), MOMENTS)


def test_ordinal_days_and_several_spellings_in_a_column():
    days = [f"{t.day}{ENDINGS.get(t.day, 'th')}" for t in DAYS]
    first = [f"{t:%B} {day}, {t.year}" for t, day in zip(DAYS, days, strict=True)]
    second = [f"{day} of {t:%b %Y} 12 a.m." for t, day in zip(DAYS, days, strict=True)]
    third = DAYS.strftime("%d/%m/%Y")
    assert_array_equal(values(np.choose(np.arange(200) % 3, [first, second, third])), DAYS)


@pytest.mark.parametrize("form", ["%Y-%m", "%m/%Y", "%b-%y", "%B %Y"])
def test_a_month_is_its_first_day(form):
    assert_array_equal(values(DAYS.strftime(form)), DAYS.to_numpy().astype("M8[M]"))


def test_a_date_gives_its_place_in_the_calendar():
    moments = MOMENTS - pd.to_timedelta(np.arange(200) * 150, "D")  # also before 1970
    days = (moments - pd.Timestamp("2020")) / pd.Timedelta(days=1)
    hours = moments.hour + moments.minute / 60
    expected = np.column_stack([days, moments.month, moments.day, moments.day_of_week, hours])
    assert_allclose(learn(column(moments))[1], expected, rtol=1e-6)


def test_words_among_dates_are_categories():
    texts = np.where(np.arange(200) < 40, ["never", "00/00/0000"] * 100, DAYS.strftime("%d/%m/%Y"))
    encoding, features = learn(column(texts))
    assert kinds(encoding) == ["date", "category"]
    assert np.isnan(features[:40, 0]).all()
    assert len(set(features[[0, 1, 40], -1])) == 3


def test_days_that_could_be_months_are_named():
    with pytest.warns(UserWarning, match="Column 'c'.*cannot be told apart.*month first"):
        learn(column(["01/02/2024", "03/04/2024"]))


SPANS = pd.to_timedelta(SECONDS * 200 - 50_000, "s")
DURATIONS = {
    "pandas": (SPANS.astype(str), SPANS.total_seconds()),
    "Python": ([str(span) for span in SPANS.to_pytimedelta()], SPANS.total_seconds()),
    "ISO 8601": ([span.isoformat() for span in abs(SPANS)], abs(SPANS).total_seconds()),
    "minutes and seconds": ([f"{s // 60:02}:{s % 60:02}" for s in SECONDS], SECONDS),
    "words": ([f"{s // 60} min {s % 60} sec" for s in SECONDS], SECONDS),
    "letters": ([f"{s // 60}h {s % 60}m" for s in SECONDS], SECONDS * 60),
    "a race": (["59:07", "1:02:03", "31:07.5"], [3547, 3723, 1867.5]),
    "a time of day": (MOMENTS.strftime("%H:%M:%S"), (MOMENTS - DAYS).total_seconds()),
    "twelve hours": (["12:30 AM", "2:05 pm", "12 PM", "9am"], [1800, 50_700, 43_200, 32_400]),
}


@pytest.mark.parametrize("name", DURATIONS)
def test_durations_are_read_as_seconds(name):
    texts, expected = DURATIONS[name]
    assert_allclose(values(texts), expected)
    assert as_dates(texts) is None


NO_DATES = {
    "versions": [f"{a}.{b}" for a in (3, 4, 5) for b in ("1.10", "2.12", "7.21", "0")],
    "versions that all could be": [f"{a}.{b}" for a in (3, 4, 5) for b in ("1.10", "2.12")],
    "seasons": [f"{2003 + k}-{4 + k:02}" for k in range(12)],
    "scores": ["2-1", "1-1", "3-2", "10-12"],
    "parts": ["4821-03", "5530-11", "7002-01"],
    "two orders": ["25/12/2023", "12/25/2023", "13/01/2024", "01/13/2024"],
    "days of no year": ["Mar 05", "Apr 12", "May 30"],
    "weekdays": ["Mon", "Tue", "today"],
}


@pytest.mark.parametrize("name", NO_DATES)
def test_a_reading_that_leaves_cells_out_is_not_taken(name):
    assert kinds(learn(column(NO_DATES[name] * 2))[0]) == ["category"]
    assert as_dates(NO_DATES[name]) is None


@pytest.mark.parametrize("container", [list, np.array, pd.Series, pl.Series, pd.Categorical])
def test_any_one_column_can_be_asked_for_its_dates(container):
    found = as_dates(container([*DAYS.strftime("%d/%m/%Y"), "?"]))
    assert_array_equal(found, [*DAYS.to_numpy(), np.datetime64("NaT", "s")])
    assert as_dates(container(["20240105", "20240230"])) is None
    assert as_dates(container([1, 2])) is None


@pytest.mark.parametrize(
    ("known", "cell"),
    [
        (["12/25/2023", "01/02/2024"], "25/12/2023"),
        (["12/25/2023", "01/02/2024"], 45285),
        (["2023-12-25", "2024-01-02"], "01/02/2024"),  # nothing has shown the order
        (["2023-12-25", "2024-01-02"], "today"),
        ([1.5, 2.5], "1,5"),
        ([1.5, 2.5], "2 kg"),
        (["1", "2", "3", "many"], "few"),
        (["1 h", "2 min"], "soon"),
    ],
)
def test_an_unreadable_cell_is_a_gap_with_a_warning_and_spares_its_batch(known, cell):
    encoding, features = learn(column(known))
    with pytest.warns(UserWarning, match=f"Column 'c' was learnt as .* '{cell}' counts as missing"):
        found = read(encoding, column([cell, known[0]]))
    assert np.isnan(found[0, 0])
    assert_array_equal(found[1], features[0])


def test_a_float_that_may_have_been_thousands_is_refused():
    encoding, _ = learn(column(["1.234,5", "0,25", "12.500"]))
    assert_array_equal(read(encoding, column([512.125, "12.500"])), [[512.125], [12_500]])
    assert_array_equal(read(encoding, column([1234.5, 0.25])), [[1234.5], [0.25]])
    with pytest.raises(ValueError, match=r"Column 'c'.*'12\.500'.*dtype=str"):
        read(encoding, column([12.5]))


def test_a_first_dot_among_decimal_commas_is_named():
    encoding, _ = learn(column(["234,5", "0,25"]))
    with pytest.warns(UserWarning, match=r"no decimal point in training.*'1\.200'"):
        read(encoding, column(["1.200", "3,5"]))


def test_thousands_that_read_csv_took_for_fractions_are_named():
    encoding, _ = learn(column([700, 1400, 2100]))
    with pytest.warns(UserWarning, match=r"no decimal point in training.*1\.4"):
        read(encoding, column([700, 1.4]))
    with pytest.warns(UserWarning, match=r"Column 'c' has 1\.4, though 'price' is written like"):
        learn(column([700, 1.4, 2.1]).assign(price=["1,5", "2,25", "3"]))


def test_a_slip_in_training_is_named():
    with pytest.warns(UserWarning, match=r"'about 12\.5' counts as missing"):
        learn(column([*RNG.normal(size=50), "about 12.5"]))


def test_a_batch_in_another_spelling_is_refused():
    encoding, _ = learn(column(DAYS.strftime("%m/%d/%Y")))
    with pytest.raises(
        ValueError, match=r"Column 'c' was learnt as dates, month first, and cannot"
    ):
        read(encoding, column(DAYS.strftime("%d/%m/%Y")))


def test_new_words_are_no_news_where_training_had_many():
    def tickets(start):
        return column(
            [f"STON/O {i}" if i % 3 == 0 else str(i / 2) for i in range(start, start + 60)]
        )

    with pytest.warns(UserWarning, match="'STON/O 0' counts as missing"):
        encoding, _ = learn(tickets(0))
    assert np.isnan(read(encoding, tickets(60))[:, 0]).sum() == 20
