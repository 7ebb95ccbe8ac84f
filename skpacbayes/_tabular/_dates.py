"""How one cell spells a date or a duration, and which spelling a column has.

A text is taken apart into a clock, words and numbers, so no list of formats is needed. Only the
order of day, month and year is learnt. pandas is no help here: it reads a cell differently beside
others and from one version to the next, and cannot guess a short year or a twelve-hour clock.
"""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime
from functools import cache, partial
from math import isnan, nan
from typing import Any

import numpy as np
import pandas as pd
from dateutil.parser import parserinfo
from numpy.typing import NDArray

from ._cells import GAP_MARKS, LONGEST, Cell, Column, plain_number

ORDERS = ("mdy", "dmy", "ymd")
DAY = 86_400

_NEARLY_ALL = 0.95
_SAMPLE = 1000  # distinct cells, by which a spelling is tried
_LIKELY = -300 * 365 * DAY, 300 * 365 * DAY  # around 1970; "4821-03" is a part's number
_NAMES = parserinfo()  # of months and weekdays, and fillers such as "of" and "nd"
_TOKEN = re.compile(r"[0-9]+|[a-z]+|[^\s:_年月日]")
_CLOCK = re.compile(
    r"(?<!\d)(?P<hour>\d\d?)(?=:\d\d| ?[ap]\.?m\b)"
    r"(:(?P<minute>[0-5]\d))?(:(?P<second>[0-5]\d([.,]\d+)?))?( ?(?P<half>[ap])\.?m\b\.?)?"
    r"( ?(z|utc|(?!oct|sept)[a-z]{2,3}t)\b)?"
    r"( ?(?P<sign>[-+])(?P<hours>\d\d?)(:?(?P<minutes>\d\d))?\b)?"
)
_VERSION = re.compile(r"([1-9]|1[0-2])\.[1-9]\d?\.\d\d")  # dates soon show a 13. or an 01.
_TERM = re.compile(r"(\d+(?:\.\d+)?) ?([a-z]+)[ ,]*(?:and )?")
_DURATION = re.compile(
    rf"(?P<minus>-)?(?P<terms>({_TERM.pattern})*)\+?(?P<clock>\d+(:[0-5]\d){{1,2}}(\.\d+)?)?"
)
_ISO_DURATION = re.compile(r"^(-?)p((?:[\d.]+[wd])*)(?:t|$)")
_SECONDS = {
    name: seconds
    for names, seconds in {
        "ms": 0.001,
        "s sec secs second seconds": 1,
        "m min mins minute minutes": 60,
        "h hr hrs hour hours": 3600,
        "d day days": DAY,
        "w wk wks week weeks": 7 * DAY,
        "mo mos mon mons month months": 365.25 * DAY / 12,
        "y yr yrs year years": 365.25 * DAY,
    }.items()
    for name in names.split()
}


def as_dates(column: Any) -> NDArray | None:
    """Read any one column as ``datetime64`` in UTC, with NaT for a gap, if it holds dates."""
    own = Column.of(None, column)
    if own.array.dtype.kind == "M":
        return own.array.astype("M8[us]")
    if own.array.dtype.kind in "biufm":
        return None
    orders, _ = date_orders(own)
    if not orders:
        return None
    return as_datetime64(own.spread(dates(own.cells, orders)))


def as_datetime64(seconds: NDArray) -> NDArray:
    """Turn seconds since 1970 into dates, and NaN into NaT."""
    known = ~np.isnan(seconds)
    micro = np.where(known, seconds * 1e6, 0).round().astype(np.int64)
    return np.where(known, micro.astype("M8[us]"), np.datetime64("NaT", "us"))


def as_seconds(times: NDArray) -> NDArray:
    """Turn NumPy's dates or durations into seconds, and NaT into NaN."""
    if times.dtype.kind == "M":
        times = times.astype("M8[us]") - np.datetime64(0, "us")
    return times / np.timedelta64(1, "s")


def date_orders(column: Column) -> tuple[list[str], bool]:
    """Give the `ORDERS` in which a column is dates, and whether another fits it as well.

    There are none if it is not dates, and several if its dates read alike in all of them.
    """
    cells, counts = _filled(column)
    step = len(cells) // _SAMPLE + 1
    orders, in_doubt = _best_orders(cells[::step], counts[::step])
    if in_doubt and step > 1:  # one more cell may tell days from months
        return _best_orders(cells, counts)
    return orders, in_doubt


def _best_orders(cells: Sequence[Cell], counts: NDArray) -> tuple[list[str], bool]:
    if all(_VERSION.fullmatch(str(cell)) for cell in cells if re.search(r"\d", str(cell))):
        return [], False
    found = {order: dates(cells, [order]) for order in ORDERS}

    def misfit(order: str) -> tuple[int, int]:
        # 21-03-15 is a date in two orders, but the wrong one scatters a column over 31 years.
        unread = np.isnan(found[order])
        years = as_datetime64(found[order][~unread]).astype("M8[Y]")
        return unread.sum(), len(np.unique(years))

    misfits = {order: misfit(order) for order in ORDERS}
    tied = [order for order in ORDERS if misfits[order] == min(misfits.values())]
    best = found[tied[0]]
    if not _accounts_for(best, cells, counts) or not _LIKELY[0] < np.nanmedian(best) < _LIKELY[1]:
        return [], False
    if all(np.array_equal(found[order], best, equal_nan=True) for order in tied):
        return tied, False
    has_dots = any(re.search(r"\d\.\d\d?\.\d", str(cell)) for cell in cells)
    return ["dmy" if has_dots and "dmy" in tied else tied[0]], True


def clock_unit(column: Column) -> int | None:
    """Give the seconds that the 12 of ``12:30`` counts, if a column is durations."""
    cells, counts = _filled(column)
    step = len(cells) // _SAMPLE + 1
    if not cells or not _accounts_for(durations(cells[::step], 60), cells[::step], counts[::step]):
        return None
    leads = [re.fullmatch(r"-?(\d+):\d\d(\.\d+)?", str(cell)) for cell in cells]
    return 60 if any(lead and (float(lead[1]) > 24 or lead[2]) for lead in leads) else 3600


def _filled(column: Column) -> tuple[list[Cell], NDArray]:
    """Give the distinct cells that are no gap, and their rows. Plain numbers alone give none."""
    kept = [i for i, cell in enumerate(column.cells) if cell is not None and cell not in GAP_MARKS]
    cells = [column.cells[i] for i in kept]
    if not any(isnan(plain_number(cell)) for cell in cells):
        return [], np.empty(0)
    return cells, column.counts[kept]


def _accounts_for(values: NDArray, cells: Sequence[Cell], counts: NDArray) -> bool:
    """Say whether nearly all cells were read. Words such as "never" are kept as categories."""
    read = ~np.isnan(values)
    tried = read | [bool(re.search(r"\d", str(cell))) for cell in cells]
    if read.mean() <= 0.5:
        return False
    # By distinct cells, 00/00/0000 may stand in many rows. By rows, a misprint among few dates.
    by_rows = counts[read].sum() / counts[tried].sum()
    return max(read.sum() / tried.sum(), by_rows) >= _NEARLY_ALL


def dates(cells: Sequence[Cell], orders: Sequence[str]) -> NDArray:
    """Read cells as seconds since 1970 in UTC. One that the `orders` read differently is NaN."""
    day = cache(partial(_agreed_day, orders=orders))  # a column of times has few days
    return np.array([_moment(cell, day) for cell in cells], float)


def _moment(cell: Cell, day: Any) -> float:
    if cell is None:
        return nan
    if not isnan(value := plain_number(cell)):  # whether or not it has come as text
        return day(f"{value:.0f}") if 1e7 <= value < 1e8 and not value % 1 else nan
    text = str(cell)
    if len(text) > LONGEST:
        return nan
    with suppress(ValueError):
        moment = datetime.fromisoformat(text)
        return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    text = text.lower()
    if not (clock := _CLOCK.search(text)):
        return day(text)
    ahead = 3600 * int(clock["hours"] or 0) + 60 * int(clock["minutes"] or 0)
    midnight = day(f"{text[: clock.start()]} {text[clock.end() :]}")
    return midnight + _time_of_day(clock) + (ahead if clock["sign"] == "-" else -ahead)


def _time_of_day(clock: re.Match) -> float:
    hour = int(clock["hour"])
    if hour > (12 if clock["half"] else 24):
        return nan
    if clock["half"]:
        hour = hour % 12 + (12 if clock["half"] == "p" else 0)
    seconds = float((clock["second"] or "0").replace(",", "."))
    return 3600 * hour + 60 * int(clock["minute"] or 0) + seconds


def _agreed_day(text: str, orders: Sequence[str]) -> float:
    numbers, months = [], []
    for token in _TOKEN.findall(text):
        if token.isascii() and token.isdigit():
            numbers.append(token)
        elif month := _NAMES.month(token):
            months.append(month)
        elif _NAMES.weekday(token) is None and not _NAMES.jump(token):
            return nan
    if len(numbers) == 1 and len(numbers[0]) == 8:
        numbers = [numbers[0][:4], numbers[0][4:6], numbers[0][6:]]
    if len(numbers) + len(months) == 2:
        # A month needs its year. "Mar-05" has one, but "Mar 05" and "05-03" may well be days.
        if 4 not in map(len, numbers) and not re.search(r"[a-z] ?[-/']\d\d$", text):
            return nan
        numbers = [*sorted(numbers, key=len, reverse=True), "1"]
        orders = ["ymd"]
    if len(numbers) + len(months) != 3 or len(months) > 1:
        return nan
    if len(numbers[0]) == 4:
        orders = ["ymd"]
    elif len(numbers[-1]) == 4 and months:
        orders = ["dmy"]
    found = set()
    for order in orders:
        fields = dict(zip(order.replace("m", "") if months else order, numbers, strict=True))
        with suppress(ValueError, OverflowError):
            month = months[0] if months else int(fields["m"])
            found.add(datetime(_year(fields["y"]), month, int(fields["d"]), tzinfo=UTC))
    return found.pop().timestamp() if len(found) == 1 else nan


def _year(digits: str) -> int:
    if len(digits) not in (2, 4):
        raise ValueError("A year has two digits or four.")
    year = int(digits)
    if len(digits) == 4:
        return year
    return year + (2000 if year < 69 else 1900)  # as strptime does, and not by today's date


def durations(cells: Sequence[Cell], unit: int) -> NDArray:
    """Read ``3 days 04:00:00``, ``1h 30m``, ``PT90M``, ``31:07`` or ``2:30 pm`` as seconds."""
    return np.array([_duration(c.lower(), unit) if isinstance(c, str) else nan for c in cells])


def _duration(text: str, unit: int) -> float:
    if len(text) > LONGEST or not isnan(plain_number(text)):
        return nan
    if (clock := _CLOCK.fullmatch(text)) and clock["half"]:
        return _time_of_day(clock)
    found = _DURATION.fullmatch(_ISO_DURATION.sub(r"\1\2", text))
    if not found:
        return _time_of_day(clock) if clock else nan  # its zone is left aside
    if not found["terms"] and not found["clock"]:
        return nan
    terms = sum(float(n) * _SECONDS.get(name, nan) for n, name in _TERM.findall(found["terms"]))
    fields = found["clock"].split(":") if found["clock"] else []
    lead = unit if len(fields) == 2 and not found["terms"] else 3600
    time = sum(float(field) * lead / 60**place for place, field in enumerate(fields))
    if not found["minus"]:
        return terms + time
    return time - terms if found["terms"] else -time  # pandas writes "-1 days +23:00:00"


def formatted_dates(column: Column, cells: Sequence[Cell], form: str) -> NDArray:
    """Read each row as a model of format 3 does: in one `form` or ISO 8601, to the second."""
    if column.array.dtype.kind == "M":
        return as_seconds(column.array.astype("M8[s]"))
    texts = np.array(["" if cell is None else str(cell) for cell in cells], object)
    seconds = np.full(len(texts), nan)
    # pandas reads "today" by the clock, and pandas 2 lends a time the offset of the one before it.
    has_digit = np.array([bool(re.search(r"\d", text)) for text in texts])
    has_offset = np.array([bool(re.search(r"[ T]\d.*[-+Z]", text)) for text in texts])
    for spelling in (form, "ISO8601"):
        for alike in (has_offset, ~has_offset):
            if (rest := alike & has_digit & np.isnan(seconds)).any():
                found = pd.to_datetime(texts[rest], format=spelling, errors="coerce", utc=True)
                seconds[rest] = as_seconds(found.tz_localize(None).to_numpy().astype("M8[s]"))
    return column.spread(seconds)
