"""Read a column's cells as text, numbers or dates.

A cell is read by itself, and never by its column's dtype: one ``?`` in a bound row makes
``read_csv`` keep a whole column as text, and that must not change the model.
"""

import re
import warnings
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from typing import Any
from unicodedata import normalize

import numpy as np
import pandas as pd
from numpy.typing import NDArray

ISO = "ISO8601"
# The marks that skrub knows. A stored model must read a cell alike under any later skrub.
_GAPS = {"", "?", "...", "NA", "N/A", "n/a", "#NA", "#N/A", "#N/A N/A", "<NA>", "null", "NULL"}
_GAPS |= {"none", "None", "nan", "NaN", "-nan", "-NaN", "1.#IND", "-1.#IND", "1.#QNAN", "-1.#QNAN"}
_WORDS = {"true": 1.0, "false": 0.0, "inf": np.inf, "-inf": -np.inf}
_TYPED = str.maketrans("‘’“”–—−", "''\"\"---")
_UNITS = re.compile(" ?[$€£¥%] ?")
_WITH_UNIT = re.compile(r"[-+]?[\d.,]*\d(?! ?-$)( ?[^\d\s%]+| [^\d\s]+\d)")
_OTHER_MARK = {".": ",", ",": "."}  # which may group the thousands
_NUMBER = {
    mark: re.compile(
        rf"[-+]?(?=[{mark}]?\d)([1-9]\d?\d?([{other} ']\d{{3}})+|\d*)([{mark}]\d*)?(e[-+]?\d+)?"
    )
    for mark, other in _OTHER_MARK.items()
}
_PLAIN = {mark: str.maketrans(mark, ".", f"{other} '") for mark, other in _OTHER_MARK.items()}
# Spreadsheets write these, and skrub does not guess them.
_UNGUESSED = (
    *("%m/%d/%y", "%m/%d/%y %H:%M", "%d.%m.%y", "%d-%m-%y", "%d-%b-%y"),
    *("%m/%d/%Y %I:%M %p", "%m/%d/%Y %I:%M:%S %p", "%H:%M", "%H:%M:%S"),
)
_SAMPLE = 200  # distinct cells, by which date formats are compared


def tidied(text: str) -> str:
    """Drop stray spaces, and write accents, quotes, dashes and full-width digits in one way."""
    return " ".join(normalize("NFKC", text).translate(_TYPED).split())


def distinct_texts(column: pd.Series) -> tuple[NDArray, pd.Series]:
    """Give each cell's position among the distinct texts, or -1 if it is missing, and those."""
    codes, raw = pd.factorize(column.astype(str).where(column.notna()))
    texts = (tidied(text) for text in raw.to_numpy(object))
    merged, distinct = pd.factorize(np.array([None if t in _GAPS else t for t in texts], object))
    return spread(merged, codes, -1), pd.Series(distinct, dtype=object)


def spread(values: Any, codes: NDArray, missing: Any) -> NDArray:
    """Hand the values of the distinct texts to the cells."""
    return np.append(values, missing)[codes]


def holds_numbers(column: pd.Series) -> bool:
    """Say whether a column needs no parsing to be read as numbers."""
    return column.dtype.kind in "biufm"


def plain_numbers(column: pd.Series) -> NDArray:
    """Read a column that `holds_numbers`."""
    if column.dtype.kind == "m":
        column = column.dt.total_seconds()
    return column.to_numpy(np.float64, na_value=np.nan)


def parse_numbers(texts: pd.Series, mark: str) -> NDArray:
    """Read texts such as ``-$1,234.5``, ``12%`` or ``TRUE``, with NaN for what is no number."""
    return np.array([_number(text.lower(), mark) for text in texts], float)


def _number(text: str, mark: str) -> float:
    bare = _UNITS.sub("", text)
    if bare.startswith("(") and bare.endswith(")"):  # as accountants write a loss
        bare = f"-{bare[1:-1]}"
    elif bare.endswith("-"):  # as their ledgers do
        bare = f"-{bare[:-1].rstrip()}"
    if not _NUMBER[mark].fullmatch(bare):
        return _WORDS.get(bare, np.nan)
    return float(bare.translate(_PLAIN[mark])) / (100 if text.endswith("%") else 1)


def decimal_mark(texts: pd.Series) -> str:
    """Choose the mark under which most texts are numbers."""
    return min(_OTHER_MARK, key=lambda mark: np.isnan(parse_numbers(texts, mark)).sum())


def common_unit(texts: pd.Series) -> str:
    """Find the unit, such as ``" kg"``, that follows a number in most texts, if there is one."""
    units = Counter(found[1] for found in map(_WITH_UNIT.fullmatch, texts) if found)
    return next((unit for unit, count in units.items() if count > max(len(texts) / 2, 2)), "")


def read_numbers(column: pd.Series, mark: str, unit: str, *, has_words: bool) -> NDArray:
    """Read a column as numbers. A word is a missing number, and news unless it `has_words`."""
    if holds_numbers(column):
        return plain_numbers(column)
    codes, texts = distinct_texts(column)
    texts = texts.str.removesuffix(unit)
    values = parse_numbers(texts, mark)
    rest = texts[np.isnan(values)]
    if len(foreign := rest[~np.isnan(parse_numbers(rest, _OTHER_MARK[mark]))]):
        raise ValueError(
            f"Column {column.name!r} has {foreign.iloc[0]!r}, but its decimal mark was learnt as "
            f"{mark!r}. Use one mark throughout, or give read_csv its decimal and thousands."
        )
    if len(rest) and not has_words:
        warnings.warn(
            f"Column {column.name!r} was learnt as numbers, so text such as {rest.iloc[0]!r} "
            "counts as missing.",
            stacklevel=2,
        )
    return spread(values, codes, np.nan)


def date_format(texts: pd.Series, name: Any) -> str | None:
    """Find the format in which most texts are dates, if there is one."""
    sample = texts.iloc[:: -(-len(texts) // _SAMPLE)]
    if sample.str.contains(r"\d").mean() <= 0.5:
        return None
    shares = {form: _parse_dates(sample, form).notna().mean() for form in _formats(sample)}
    best = max(shares, key=shares.__getitem__)
    if shares[best] <= 0.5:
        return None
    other = _swapped(best)
    if other != best and shares[other] > 0.5:  # one text may tell days from months
        counts = {form: _parse_dates(texts, form).count() for form in (best, other)}
        if counts[best] == counts[other]:
            warnings.warn(
                f"Column {name!r} has dates such as {texts.iloc[0]!r}, whose day and month cannot "
                f"be told apart. They are read as {best}; if that is wrong, parse them first.",
                stacklevel=2,
            )
        return max(counts, key=counts.__getitem__)
    return best


def _formats(sample: pd.Series) -> Iterator[str]:
    from skrub import ToDatetime

    guesses = []
    for text in sample.iloc[:: -(-len(sample) // 8)]:
        with suppress(ValueError):  # skrub's way to say that it is no date
            guesses.append(ToDatetime().fit(pd.Series([text], name="text")).format_)
    for form in dict.fromkeys([ISO, *guesses, *_UNGUESSED]):
        yield from (form, _swapped(form))


def _swapped(form: str) -> str:
    """Exchange day and month, where people do."""
    if form.startswith("%Y") or not ("%d" in form and "%m" in form):
        return form
    return "%m".join(part.replace("%m", "%d") for part in form.split("%d"))


def _parse_dates(texts: pd.Series, form: str) -> pd.Series:
    dates = pd.to_datetime(texts, format=form, errors="coerce", utc=True)
    # pandas reads "now" and "today" in any format, by the clock.
    return dates.where(texts.str.contains(r"\d")).dt.tz_localize(None).dt.as_unit("s")


def read_dates(column: pd.Series, form: str) -> pd.Series:
    """Read a column as times in UTC, spelled in `form` or as ISO 8601. A word is missing."""
    if column.dtype.kind == "M":
        return pd.to_datetime(column, utc=True).dt.tz_localize(None).dt.as_unit("s")
    codes, texts = distinct_texts(column)
    dates = _parse_dates(texts, form)
    dates = dates.fillna(_parse_dates(texts[dates.isna()], ISO))
    rest = texts[dates.isna()]
    with warnings.catch_warnings(action="ignore"):  # of spellings that are refused anyway
        foreign = rest[_parse_dates(rest, "mixed").notna() | (parse_numbers(rest, ".") > 0)]
    if len(foreign):
        raise ValueError(
            f"Column {column.name!r} has {foreign.iloc[0]!r}, but its dates were learnt as {form}. "
            "Use one spelling throughout, or parse the column first, as with "
            'pandas.to_datetime(column, format="mixed") and the right dayfirst.'
        )
    return pd.Series(spread(dates.to_numpy(), codes, np.datetime64("NaT", "s")))


def read_labels(column: pd.Series, mark: str) -> tuple[NDArray, NDArray]:
    """Give `distinct_texts`, with one spelling for a number: 1, 1.0 and "01" are one category."""
    codes, texts = distinct_texts(column)
    numbers = parse_numbers(texts, "." if holds_numbers(column) else mark)
    labels = np.where(np.isnan(numbers), texts, [f"{number:.15g}" for number in numbers])
    merged, distinct = pd.factorize(labels.astype(object))
    return spread(merged, codes, -1), distinct


def _as_dates(column: Any) -> NDArray | None:
    """Read any one column as ``datetime64`` in UTC, with NaT for a gap, if it holds dates."""
    column = pd.Series(column if isinstance(column, pd.Series) else np.asarray(column))
    column = column.infer_objects()
    if column.dtype.kind == "M":
        return read_dates(column, ISO).to_numpy()
    if holds_numbers(column):
        return None
    codes, texts = distinct_texts(column)
    if np.isnan(parse_numbers(texts, ".")).sum() <= len(texts) / 2:
        return None
    form = date_format(texts, column.name)
    if form is None:
        return None
    return spread(_parse_dates(texts, form).to_numpy(), codes, np.datetime64("NaT", "s"))
