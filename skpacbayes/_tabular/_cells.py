"""A column's distinct cells, and how one cell spells a number.

A cell is read by itself, and never by its column's dtype or by its neighbours. One ``?`` in a bound
row makes ``read_csv`` keep a whole column as text, and that must not change the model or an answer.
"""

import re
import sys
import warnings
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta
from decimal import Decimal
from functools import cached_property
from math import inf, nan
from typing import Any, Self
from unicodedata import normalize

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
from numpy.typing import NDArray

Cell = str | int | float | None  # None is a real gap
Unit = tuple[str, str]  # what stands before a number, and after it

# What files write for a gap. A stored model must read a cell alike under any later pandas.
GAP_MARKS = (
    *("?", "...", "NA", "N/A", "n/a", "#NA", "#N/A", "#N/A N/A", "<NA>", "null", "NULL", "none"),
    *("None", "nan", "NaN", "-nan", "-NaN", "1.#IND", "-1.#IND", "1.#QNAN", "-1.#QNAN"),
)
LONGEST = 64  # characters of a number with its unit, or of a date

_TYPED = str.maketrans("‘’“”–—−", "''\"\"---")
_WORDS = {"true": 1.0, "false": 0.0, "inf": inf, "-inf": -inf}
_PLAIN = re.compile(r"[-+]?((\d+(\.\d*)?|\.\d+)(e[-+]?\d+)?|inf(inity)?)", re.I | re.A)
_SIGNS = re.compile(" ?[$€£¥%] ?")
_AMOUNT = re.compile(
    r"[-+(]?(?P<before>[^\d\s.,()+-]{1,3}\.? ?)?[-+(]?(?P<digits>[\d.,' ]*\d)\)?"
    r"(?P<after> ?[^\d\s%.,)-]\D{0,11}| [^\d\s]+\d)?"
)
_MAX_UNITS = 32
_WRAPPERS = ("skpacbayes", "sklearn", "joblib")


def _style(whole: str, mark: str, grouping: str) -> tuple[re.Pattern, dict]:
    pattern = rf"[-+]?(?=[{mark}]?\d)({whole}|\d*)([{mark}]\d*)?(e[-+]?\d+)?"
    return re.compile(pattern), str.maketrans(mark, ".", f"{grouping} '")


POINT, COMMA = "1,234.5", "1.234,5"
STYLES = {
    POINT: _style(r"[1-9]\d?\d?([, ']\d{3})+", ".", ","),
    COMMA: _style(r"[1-9]\d?\d?([. ']\d{3})+", ",", "."),
    "1,23,456.7": _style(r"[1-9]\d?\d?(,\d{2,3})*,\d{3}", ".", ","),
}


@dataclass(frozen=True, eq=False)
class Column:
    """A named array of numbers, times or objects."""

    name: Any
    array: NDArray

    @classmethod
    def of(cls, name: Any, values: Any) -> Self:
        """Take a series of any library, an array or a list."""
        if isinstance(values, pd.Series | pd.Index):
            array = _from_pandas(values)
        elif isinstance(values, np.ndarray):
            array = values
        elif isinstance(values, list | tuple):
            array = np.fromiter(values, object)
        else:
            array = _from_series(values)
        return cls(name, _narrowed(array) if array.dtype == object else array)

    @property
    def cells(self) -> list[Cell]:
        """The distinct cells. Whatever is no number is tidied text."""
        return self._factorised[0]

    @property
    def counts(self) -> NDArray:
        """How many rows have each of the `cells`."""
        return np.bincount(self._factorised[1])

    def spread(self, values: Any) -> NDArray:
        """Hand each row the value of its one of the `cells`."""
        return np.asarray(values)[self._factorised[1]]

    @cached_property
    def _factorised(self) -> tuple[list[Cell], NDArray]:
        if self.array.dtype.kind in "biufmM":
            distinct, codes = np.unique(self.array, return_inverse=True)
            return [_cell(value) for value in distinct], codes
        places: dict[Any, int] = {}
        try:
            found = [places.setdefault(value, len(places)) for value in self.array.tolist()]
        except TypeError:  # a stray list or dict
            return Column(self.name, np.array([_cell(v) for v in self.array], object))._factorised
        return [_cell(value) for value in places], np.array(found, np.intp)


def _from_pandas(series: Any) -> NDArray:
    """Copy the cells out. Most of pandas' own conversions touch the warning filters."""
    kind = series.dtype.kind
    if isinstance(series.dtype, np.dtype):
        return series.to_numpy()
    if isinstance(series.dtype, pd.ArrowDtype):
        return _from_series(series.array.__arrow_array__())
    if kind == "M":  # with a time zone
        return np.asarray(series.array, np.dtype("M8[us]"))
    if kind in "biuf":  # as floats, whole numbers beside a gap would lose digits
        return np.fromiter(series.array, object)
    return np.asarray(series.array, np.dtype(object))


def _from_series(values: Any) -> NDArray:
    series = nw.from_native(values, series_only=True, pass_through=True)
    if not isinstance(series, nw.Series):
        return np.asarray(values)
    dtype = series.dtype
    is_whole = dtype.is_integer() and not series.null_count()
    if is_whole or dtype.is_float() or dtype in (nw.Date, nw.Datetime, nw.Duration):
        return series.to_numpy()
    return np.fromiter(series.to_list(), object)


def _narrowed(objects: NDArray) -> NDArray:
    """Give floats and durations their own dtype, in which they are read at once."""
    match pd.api.types.infer_dtype(objects):
        case "floating":
            return np.where(pd.isna(objects), nan, objects).astype(float)
        case "timedelta":
            spans = ["NaT" if pd.isna(value) else value for value in objects]
            return np.array(spans, "m8[us]")
    return objects


def _cell(value: Any) -> Cell:
    if isinstance(value, str):
        return tidied(value) or None
    if pd.isna(value) is True:  # of a list it gives an array
        return None
    if isinstance(value, np.datetime64):
        return str(pd.Timestamp(value))
    if isinstance(value, timedelta | np.timedelta64):
        return str(pd.Timedelta(value))
    if isinstance(value, int | np.integer | np.bool_):
        return int(value)
    if isinstance(value, float | np.floating | Decimal):
        text = str(value)  # a single-precision 0.1 is to be 0.1
        return int(text) if text.isdigit() else float(text)
    return _cell(value.decode(errors="replace") if isinstance(value, bytes) else str(value))


def tidied(text: str) -> str:
    """Drop stray spaces, and write accents, quotes, dashes and full-width digits in one way."""
    if not text.isascii():
        text = normalize("NFKC", text).translate(_TYPED)
    return " ".join(text.split())


def plain_number(cell: Cell) -> float:
    """Read a cell that ``read_csv`` makes a number where no text is near. Any other is NaN."""
    if cell is None:
        return nan
    if isinstance(cell, float):
        return cell
    text = str(cell)
    return float(text) if _PLAIN.fullmatch(text) else _WORDS.get(text.lower(), nan)


def number(text: str, style: str, units: Sequence[Unit] = ()) -> float:
    """Read text such as ``-$1,234.5``, ``12%``, ``TRUE`` or ``5 kg``. Any other is NaN."""
    before, after = unit_of(text, units)
    text = text.replace(before, "", 1).removesuffix(after).lower()
    bare = _SIGNS.sub("", text)
    if bare.startswith("(") and bare.endswith(")"):  # as accountants write a loss
        bare = f"-{bare[1:-1]}"
    elif bare.endswith("-"):  # as their ledgers do
        bare = f"-{bare[:-1].rstrip()}"
    pattern, to_plain = STYLES[style]
    if not pattern.fullmatch(bare):
        return _WORDS.get(bare, nan)
    return float(bare.translate(to_plain)) / (100 if text.endswith("%") else 1)


def unit_of(text: str, units: Sequence[Unit]) -> Unit:
    """Give the first of the `units` that a text has."""
    for before, after in units:
        if text.endswith(after) and text.lstrip("-+(").startswith(before):
            return before, after
    return "", ""


def common_units(texts: Sequence[str]) -> list[Unit]:
    """Find the units and currencies that go with numbers, with the longest first."""
    counts: Counter[Unit] = Counter()
    padded = set()  # as in ORD00123, which is a code
    for text in texts:
        if len(text) <= LONGEST and (found := _AMOUNT.fullmatch(text)):
            unit = found["before"] or "", found["after"] or ""
            counts[unit] += 1
            if unit[0] and re.match(r"0\d", found["digits"]):
                padded.add(unit)
    units = [u for u, _ in counts.most_common() if any(u) and u not in padded and _may_lead(u[0])]
    if not units or counts[units[0]] < 3:
        return []
    return sorted(units[:_MAX_UNITS], key=lambda unit: (-len("".join(unit)), unit))


def _may_lead(before: str) -> bool:
    """Say whether this could stand before an amount. The letters of ``A12`` make it a name."""
    return not before.isalpha() or (len(before) == 3 and before.isupper())


def warn(message: str) -> None:
    """Warn at the user's line, however many wrappers lie between."""
    frame: Any = sys._getframe()
    level = 1
    while frame.f_back and frame.f_globals.get("__name__", "").partition(".")[0] in _WRAPPERS:
        frame = frame.f_back
        level += 1
    warnings.warn(message, stacklevel=level)
