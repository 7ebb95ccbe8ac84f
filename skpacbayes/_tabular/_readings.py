"""Learn how a column is to be read, and read it so.

A `Reading` is a plain record, and is stored with the model. It gives each cell a *value*, if the
column holds numbers, dates or durations, and a *label*, by which it is a category.
"""

import re
from collections import defaultdict
from collections.abc import Sequence
from math import isnan
from typing import Any, NotRequired, TypedDict

import numpy as np
from numpy.typing import NDArray

from . import _dates
from ._cells import (
    COMMA,
    GAP_MARKS,
    POINT,
    STYLES,
    Cell,
    Column,
    Unit,
    common_units,
    number,
    plain_number,
    unit_of,
    warn,
)

FEW = 32  # distinct values; with more, a category is described by its classes' shares

_SAMPLE = 2000  # distinct cells, by which the style of numbers is chosen
_EXACT = 1e15, 2**53  # a label's digits end at the first, and a float's at the second
_ORDER_NAMES = {"mdy": "month first", "dmy": "day first", "ymd": "year first"}


class Reading(TypedDict):
    """How a column is read. Its keys are part of the stored format."""

    kind: str  # "number", "date", "duration" or "text"
    gaps: Sequence[str]  # the texts that count as a real gap
    as_text: NotRequired[bool]  # as in format 3: a number beside text is text, and none is refused
    # Of numbers:
    style: NotRequired[str]  # one of `STYLES`
    units: NotRequired[Sequence[Unit]]
    dots_group: NotRequired[bool]  # whether 12.500 is in thousands, which `read_csv` cannot know
    coded: NotRequired[bool]  # whether they could as well be names, as "LOT 12" could
    apart: NotRequired[set[str]]  # the labels of numbers whose spellings are different categories
    # Of dates, and of durations:
    orders: NotRequired[Sequence[str]]
    format: NotRequired[str]  # in the place of `orders`, in format 3
    clock_unit: NotRequired[int]


def learn_reading(column: Column) -> Reading:
    """Choose the reading that accounts for most of a column's cells."""
    kind = column.array.dtype.kind
    if kind == "M":
        return {"kind": "date", "gaps": GAP_MARKS, "orders": _dates.ORDERS}
    if kind == "m":
        return {"kind": "duration", "gaps": GAP_MARKS, "clock_unit": 3600}
    if kind in "biuf" and not (np.abs(column.array.astype(float)) >= _EXACT[0]).any():
        return {"kind": "number", "gaps": GAP_MARKS, "style": POINT}
    gaps = _gaps(column)
    filled = [cell for cell in column.cells if cell is not None and cell not in GAP_MARKS]
    sample = filled[:: len(filled) // _SAMPLE + 1]
    numbers = _number_reading([cell for cell in sample if isinstance(cell, str)], gaps)
    n_numbers = sum(not isnan(_number(cell, numbers)) for cell in sample)
    # "90 min" beside "2 h" is a duration, and "5 Jan" is a number with a unit at best.
    if n_numbers < len(sample) or len(numbers["units"]) > 1:
        if unit := _dates.clock_unit(column):
            return {"kind": "duration", "gaps": gaps, "clock_unit": unit}
        if orders := _date_orders(column):
            return {"kind": "date", "gaps": gaps, "orders": orders}
    reading: Reading = numbers if 2 * n_numbers >= len(sample) else {"kind": "text", "gaps": gaps}
    reading["apart"] = _spelled_apart(column, filled)
    return reading


def _gaps(column: Column) -> list[str]:
    """Give the marks of a gap, but for those that the column uses as words, such as "none"."""
    seen = set(column.cells)
    words = seen if None in seen else seen - {"?", "..."}  # which are then its way to write a gap
    return [mark for mark in GAP_MARKS if mark not in words]


def _number_reading(texts: Sequence[str], gaps: Sequence[str]) -> Reading:
    units = common_units(texts)
    read = {style: [t for t in texts if not isnan(number(t, style, units))] for style in STYLES}
    style = max(read, key=lambda style: len(read[style]))
    if read[COMMA] == read[style] and _have_dots_for_thousands(read[COMMA]):
        style = COMMA
    has_marks = any(re.search(r"\d[.,]\d", text) for text in read[style])
    names = [before for before, _ in units if re.fullmatch(r"([^\W\d]+|#)\.? ?", before)]
    return {
        "kind": "number",
        "gaps": gaps,
        "style": style,
        "units": units,
        "dots_group": style == COMMA and any(re.search(r"\d\.\d", text) for text in read[style]),
        "coded": bool(names) and not has_marks,
    }


def _have_dots_for_thousands(texts: Sequence[str]) -> bool:
    """Spot "2.500 €" beside "950 €". A bare 2.500 stays what ``read_csv`` makes of it."""
    dotted = [text for text in texts if re.search(r"\d\.\d", text)]
    are_amounts = all(isnan(plain_number(text)) and "%" not in text for text in dotted)
    # Beside "$3", "$3.459" has decimals.
    has_hundreds = any(re.fullmatch(r"\D*[1-9]\d\d\D*", text) for text in texts)
    return bool(dotted) and are_amounts and has_hundreds


def _date_orders(column: Column) -> list[str]:
    orders, in_doubt = _dates.date_orders(column)
    if in_doubt:
        read = ~np.isnan(_dates.dates(column.cells, orders))
        warn(
            f"Column {column.name!r} has dates such as {column.cells[read.argmax()]!r}, whose day "
            f"and month cannot be told apart. They are read {_ORDER_NAMES[orders[0]]}; if that is "
            "wrong, parse them first, with pandas.to_datetime and their format."
        )
    return orders


def _spelled_apart(column: Column, filled: Sequence[Cell]) -> set[str]:
    """Find the numbers that stand for several categories: long codes, or versions 3.1 and 3.10."""
    spellings = defaultdict(set)
    for cell in filled:
        value = plain_number(cell)
        may_be_code = len(filled) <= FEW or abs(value) >= _EXACT[0]
        if may_be_code and not isnan(value) and (spelling := _spelling(cell)):
            spellings[_label_of(value)].add(spelling)
    clashes = {label: sorted(own) for label, own in spellings.items() if len(own) > 1}
    if any(isnan(plain_number(cell)) for cell in filled):
        return set(clashes)
    # Only a bound row may have kept these numbers as text, so their spelling must not count.
    short = [own for label, own in clashes.items() if abs(float(label)) < _EXACT[0]]
    if short:
        warn(
            f"Column {column.name!r} has {short[0][0]!r} and {short[0][1]!r}, which are read as "
            "one number. If they are two categories, put a letter before each cell."
        )
    return {label for label in clashes if abs(float(label)) >= _EXACT[0]}


def _spelling(cell: Cell) -> str | None:
    """Give a number as its file had it, if that is still known."""
    if isinstance(cell, str):
        return cell.removesuffix(".0") if cell[-1].isdigit() else None
    if cell is None or abs(cell) < _EXACT[0] or (isinstance(cell, float) and abs(cell) > _EXACT[1]):
        return None
    return str(int(cell))


def _label_of(value: float) -> str:
    return f"{value:.15g}"


def cells_of(column: Column, reading: Reading) -> list[Cell]:
    """Give the column's distinct cells, with None for each kind of gap."""
    cells = [None if cell in reading["gaps"] else cell for cell in column.cells]
    if reading.get("as_text") and any(isinstance(cell, str) for cell in column.cells):
        return [None if cell is None else str(cell) for cell in cells]
    return cells


def read_values(column: Column, reading: Reading) -> NDArray:
    """Give each row's number, or its date or duration in seconds. Anything else is NaN."""
    kind = reading["kind"]
    held = column.array.dtype.kind
    if "format" in reading:
        return _dates.formatted_dates(column, cells_of(column, reading), reading["format"])
    takes_durations = kind == "duration" or reading.get("as_text")  # format 3 calls them numbers
    if (held == "M" and kind == "date") or (held == "m" and takes_durations):
        return _dates.as_seconds(column.array)
    if reading.get("dots_group") and not reading.get("as_text"):
        _refuse_lost_thousands(column)
    if held in "biuf" and kind == "number":
        return column.array.astype(float)
    return column.spread(_values(cells_of(column, reading), reading))


def _values(cells: Sequence[Cell], reading: Reading) -> list[float]:
    if reading["kind"] == "date":
        return _dates.dates(cells, reading["orders"]).tolist()
    if reading["kind"] == "duration":
        return _dates.durations(cells, reading["clock_unit"]).tolist()
    return [_number(cell, reading) for cell in cells]


def _number(cell: Cell, reading: Reading) -> float:
    """Read a cell so that it is the same number whether or not ``read_csv`` has parsed it."""
    plain = plain_number(cell)
    if not isinstance(cell, str) or "style" not in reading:
        return plain
    if not isnan(plain) and not reading.get("dots_group") and not reading.get("as_text"):
        return plain
    value = number(cell, reading["style"], reading.get("units", ()))
    return plain if isnan(value) and not reading.get("as_text") else value


def may_be_thousands(values: Any) -> Any:
    """Mark the numbers that ``read_csv`` could have made of a cell such as 12.500."""
    small = np.clip(np.abs(values), 0, 1000)
    return (small >= 1) & (small < 1000) & (np.round(small, 3) == small)


def _refuse_lost_thousands(column: Column) -> None:
    if any(isinstance(cell, str) for cell in column.cells):
        return  # beside text, read_csv parses nothing
    for cell in column.cells:
        if isinstance(cell, float) and may_be_thousands(cell):
            raise ValueError(
                f"Column {column.name!r} was learnt as text such as '1.234,5', and now has the "
                f"float {cell!r}, which read_csv also makes of '{cell:.3f}'. Pass this column as "
                "text, with dtype=str; or give read_csv its decimal and thousands in training too."
            )


def read_labels(column: Column, reading: Reading) -> list[str | None]:
    """Label the column's distinct cells, with None for a gap. 1, 1.0 and "01" are one category."""
    cells = cells_of(column, reading)
    labels: list[str | None] = []
    for cell, value in zip(cells, _values(cells, reading), strict=True):
        if isnan(value):
            labels.append(None if cell is None else str(cell))
        elif _label_of(value) not in reading.get("apart", ()):
            labels.append(_label_of(value))
        elif spelling := _spelling(cell) or (isinstance(cell, str) and cell):
            labels.append(spelling)
        else:
            raise ValueError(
                f"Column {column.name!r} has the number {cell!r}, which could be several of its "
                "categories. Pass this column as text, with dtype=str in read_csv."
            )
    return labels


def read_units(column: Column, reading: Reading) -> list[str | None]:
    """Label the column's distinct cells by their unit or currency, with None for no number."""
    units = []
    for cell in cells_of(column, reading):
        before, after = unit_of(str(cell), reading["units"])
        is_number = not isnan(_number(cell, reading))
        units.append(f"{before.strip()}#{after.strip()}" if is_number else None)
    return units


def unread(column: Column, reading: Reading, values: NDArray) -> Column:
    """Give the rows that have no value, though they are no gap."""
    rest = Column(column.name, column.array[np.isnan(values)])
    if not len(rest.array):
        return rest
    is_filled = rest.spread([cell is not None for cell in cells_of(rest, reading)])
    return Column(column.name, rest.array[is_filled])


def described(reading: Reading) -> str:
    """Say in words what a column was learnt as."""
    if reading["kind"] == "number":
        return f"numbers such as {reading['style']}"
    if len(reading.get("orders", ())) == 1:
        return f"dates, {_ORDER_NAMES[reading['orders'][0]]}"
    return f"{reading['kind']}s"


def kind_of_quantity(column: Column) -> str | None:
    """Say if most cells are amounts, dates or durations. Bare digits may well number classes."""
    if _dates.date_orders(column)[0]:
        return "dates"
    if _dates.clock_unit(column):
        return "durations"
    texts = [str(cell) for cell in column.cells[:: len(column.cells) // _SAMPLE + 1]]
    reading = _number_reading(texts, GAP_MARKS)
    amounts = [text for text in texts if not isnan(_number(text, reading))]
    if 2 * len(amounts) < len(texts) or reading["coded"] or all(map(str.isdigit, amounts)):
        return None
    return "amounts"
