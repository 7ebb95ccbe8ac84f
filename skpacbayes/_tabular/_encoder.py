"""Turn a raw table into numbers, by what its training rows show."""

import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from . import _cells as cells
from ._frames import Columns
from ._target import Target

# Recognise a column that only names its rows.
#
# An id says nothing of new rows. In a file that is sorted by label it seems to say everything.


_MIN_ROWS = 20
_DISTINCT = 0.9  # of the rows, which leaves room for some that were entered twice


def are_id_numbers(values: NDArray) -> bool:
    """Say whether whole numbers run in the rows' order, or repeat less than measurements would."""
    n = len(values)
    if n < _MIN_ROWS or (values % 1).any():
        return False
    distinct = np.unique(values)
    if len(distinct) < _DISTINCT * n:
        return False
    if (values[1:] >= values[:-1]).all() or (values[1:] <= values[:-1]).all():
        return True
    # Independent draws are neighbours, one step apart, twice as often as they are equal.
    steps = np.diff(distinct)
    neighbours = (steps == steps.min()).sum()
    return bool(neighbours >= 10 + 8 * (n - len(distinct)))


def are_id_texts(texts: pd.Series, n: int) -> bool:
    """Say whether the distinct texts of `n` cells are short codes, about one for each."""
    if n < _MIN_ROWS or len(texts) < _DISTINCT * n:
        return False
    # A decimal point marks a measurement with its unit.
    numbered = texts.str.contains(r"\d") & ~texts.str.contains(r"\d\.\d")
    return bool((numbered & (texts.str.count(" ") < 2)).mean() >= _DISTINCT)


# Find the pairs of features whose difference is worth a feature of its own.


_PAIR_ROWS, _MAX_PAIRS = 2000, 10
_PAIR_FEATURES = 1000  # the most that are compared, each with each
_CLOSE = 0.25  # a difference's variance over the lesser of the two features' own
_TAILS = 0.01, 0.99  # beyond which a value is cut off, so that a misprint hides no pair


def close_pairs(X: NDArray, levels: NDArray, target: Target) -> NDArray:
    """Find features that nearly agree, such as two prices, or a start and an end.

    What tells them apart is a sliver of their range. Trees split on one feature at a time and
    would need a long staircase for it, and to a kernel it is hardly a distance.
    """
    numbers = np.flatnonzero(levels == 0)[:_PAIR_FEATURES]
    if len(numbers) < 2:
        return np.empty((0, 2), int)
    rows = X[target.sample(_PAIR_ROWS)][:, numbers].astype(float)
    known = ~np.isnan(rows)
    rows[:, ~known.any(axis=0)] = 0
    low, middle, high = np.nanquantile(rows, [_TAILS[0], 0.5, _TAILS[1]], axis=0)
    rows, both = np.where(known, rows.clip(low, high) - middle, 0), known.astype(float)
    # Entry i, j is of the rows that have both features.
    counts = np.maximum(both.T @ both, 1)
    means = rows.T @ both / counts
    own = (rows**2).T @ both / counts - means**2
    apart = own + own.T - 2 * (rows.T @ rows / counts - means * means.T)
    lesser = np.minimum(own, own.T)
    ratios = np.divide(apart, lesser, np.full_like(apart, np.inf), where=lesser > 0)
    ratios[ratios < 1e-9] = np.inf  # itself, or a copy
    pairs = np.unique(np.sort(list(enumerate(ratios.argmin(axis=1)))), axis=0)
    closeness = ratios[*pairs.T]
    best = np.argsort(closeness, kind="stable")[: min((closeness < _CLOSE).sum(), _MAX_PAIRS)]
    return numbers[pairs[best]]


Part = dict[str, Any]

MAX_LEVELS = 32  # with more, a category is described by its classes' shares
_TEXT_FEATURES, _TEXT_ROWS = 30, 5000
_LARGEST = 1e30  # so that a column's sum fits single precision
_SURE = 3  # standard errors
_RARE = 3  # rows, from so few of which a category's shares say little


def learn_parts(columns: Columns, target: Target) -> tuple[list[Part], NDArray]:
    """Give the parts, and the training rows' features, in which no row sees its own label."""
    parts, blocks = [], []
    for name in sorted(columns):  # so that the columns' order does not matter
        for part in _parts_of(columns[name], target):
            if part["kind"] == "id":
                parts.append({"kind": "id", "name": name, "kept": np.empty(0, int)})
                continue
            if part["kind"] == "shares":
                codes = _codes(columns[name], part)
                part["shares"] = target.shares(codes, len(part["labels"]) + 2)
                block = target.held_out_shares(codes)
            else:
                block = _features(columns[name], part)
            part["kept"] = np.flatnonzero([len(pd.unique(values)) > 1 for values in block.T])
            if len(part["kept"]):
                parts.append({"column": name, **part})
                blocks.append(block[:, part["kept"]])
    X = _joined(blocks, len(target.y))
    if len(pairs := close_pairs(X, count_levels(parts), target)):
        parts.append({"kind": "differences", "kept": pairs})
    return parts, _with_differences(X, parts)


def encode(columns: Columns, parts: list[Part], n: int) -> NDArray:
    """Give the features of new rows: numbers, with NaN for a gap, and the codes of categories."""
    blocks = [_features(columns[p["column"]], p)[:, p["kept"]] for p in parts if "column" in p]
    return _with_differences(_joined(blocks, n), parts)


def parsed(columns: Columns, parts: list[Part], n: int) -> pd.DataFrame:
    """Give the columns that the model reads, as floats, dates or text."""
    found: dict[Any, Any] = {}
    for part in (part for part in parts if "column" in part and part["column"] not in found):
        column = columns[part["column"]]
        if part["kind"] == "number":
            values = cells.read_numbers(column, part["mark"], part["unit"], has_words=True)
        elif part["kind"] == "date":
            values = cells.read_dates(column, part["format"]).to_numpy()
        else:
            codes, labels = cells.read_labels(column, part["mark"])
            values = pd.Series(cells.spread(labels, codes, None), dtype=object)
        found[part["column"]] = values
    return pd.DataFrame(found, index=range(n))


def count_levels(parts: list[Part]) -> NDArray:
    """Give each feature's number of codes, or 0 if it is a number."""
    levels = [len(p["labels"]) + 2 if p["kind"] == "category" else 0 for p in parts]
    return np.repeat(levels, [len(part["kept"]) for part in parts]).astype(int)


def _with_differences(X: NDArray, parts: list[Part]) -> NDArray:
    pairs = [pair for part in parts if part["kind"] == "differences" for pair in part["kept"]]
    return np.column_stack([X, *(X[:, i] - X[:, j] for i, j in pairs)]) if pairs else X


def _joined(blocks: list[NDArray], n: int) -> NDArray:
    return np.hstack([np.empty((n, 0)), *blocks], dtype=np.float32)


def _parts_of(column: pd.Series, target: Target) -> Iterator[Part]:
    if column.dtype.kind == "M":
        yield {"kind": "date", "format": cells.ISO}
        return
    if cells.holds_numbers(column):
        yield from _number_parts(column, target)
        return
    codes, texts = cells.distinct_texts(column)
    unit = cells.common_unit(texts)
    bare = texts.str.removesuffix(unit)
    mark = cells.decimal_mark(bare)
    is_word = np.isnan(cells.parse_numbers(bare, mark))
    if is_word.sum() <= len(texts) / 2:
        yield from _number_parts(column, target, mark, unit, has_words=bool(is_word.any()))
        if is_word.any():  # "many" is a missing number, but says more than a gap does
            counts = np.bincount(codes[codes >= 0])[is_word]
            words = texts[is_word].iloc[np.argsort(-counts, kind="stable")[:MAX_LEVELS]]
            yield {"kind": "category", "mark": mark, "labels": np.sort(words.to_numpy())}
    elif form := cells.date_format(texts[is_word], column.name):
        yield {"kind": "date", "format": form}
    elif are_id_texts(texts, (codes >= 0).sum()):
        _say_left_out(column)
        yield {"kind": "id"}
    else:
        yield from _text_parts(column, mark, target)


def _number_parts(
    column: pd.Series, target: Target, mark: str = ".", unit: str = "", *, has_words: bool = False
) -> Iterator[Part]:
    values = cells.read_numbers(column, mark, unit, has_words=has_words)
    if are_id_numbers(values[np.isfinite(values)]):
        _say_left_out(column)
        yield {"kind": "id"}
        return
    yield {"kind": "number", "mark": mark, "unit": unit, "has_words": has_words}
    if _are_codes(values, target):
        codes, labels = cells.read_labels(column, mark)
        yield {"kind": "shares", "mark": mark, "labels": _repeated(codes, labels)}


def _are_codes(values: NDArray, target: Target) -> bool:
    """Say whether whole numbers, such as postcodes, tell far more one by one than by their size."""
    distinct, codes = np.unique(values, return_inverse=True)
    if len(distinct) <= MAX_LEVELS or (distinct[np.isfinite(distinct)] % 1).any():
        return False
    gain = target.held_out_loss(codes * MAX_LEVELS // len(distinct)) - target.held_out_loss(codes)
    return bool(gain.sum() > _SURE * np.linalg.norm(gain))


def _repeated(codes: NDArray, labels: NDArray) -> NDArray:
    return np.sort(labels[np.bincount(codes[codes >= 0]) > 1])


def _text_parts(column: pd.Series, mark: str, target: Target) -> Iterator[Part]:
    codes, labels = cells.read_labels(column, mark)
    known = codes[codes >= 0]
    kind = "category" if len(labels) <= MAX_LEVELS else "shares"
    yield {"kind": kind, "mark": mark, "labels": _repeated(codes, labels)}
    if kind == "shares" and (np.bincount(known)[known] <= _RARE).mean() > 0.25:
        from skrub import StringEncoder

        rng = np.random.default_rng(target.seed)
        sample = pd.Series(labels[rng.permutation(known)[:_TEXT_ROWS]], name="text")
        encoder = StringEncoder(n_components=_TEXT_FEATURES, random_state=target.seed)
        with warnings.catch_warnings(action="ignore"):  # that short texts give fewer features
            yield {"kind": "text", "mark": mark, "encoder": encoder.fit(sample)}


def _say_left_out(column: pd.Series) -> None:
    warnings.warn(
        f"Column {column.name!r} looks like an id, with another value in each row, so the model "
        "leaves it out.",
        stacklevel=2,
    )


def _codes(column: pd.Series, part: Part) -> NDArray:
    """Code a missing cell as 0, a rare or new category as 1, and the others from 2."""
    codes, labels = cells.read_labels(column, part["mark"])
    exact = {label: code for code, label in enumerate(part["labels"], 2)}
    loose = {_loosely(label): code for label, code in exact.items()}
    known = [exact.get(label) or loose.get(_loosely(label), 1) for label in labels]
    return cells.spread(np.array(known, int), codes, 0)


def _loosely(label: str) -> str:
    """Spell a label so that, if it is new, it finds the one that was typed a little differently."""
    return label.casefold().rstrip(".")


def _features(column: pd.Series, part: Part) -> NDArray:
    match part["kind"]:
        case "number":
            values = cells.read_numbers(
                column, part["mark"], part["unit"], has_words=part["has_words"]
            )
            values = np.where(np.isfinite(values), values.clip(-_LARGEST, _LARGEST), np.nan)
            # Single precision, so that neither a dtype nor a parser's last digit matters.
            return values.astype(np.float32)[:, None]
        case "date":
            dates = cells.read_dates(column, part["format"])
            days = (dates - np.datetime64("2020", "s")) / np.timedelta64(1, "D")
            at = dates.dt
            hours = at.hour + at.minute / 60
            return np.column_stack([days, at.month, at.day, at.day_of_week, hours])
        case "category":
            return _codes(column, part)[:, None]
        case "shares":
            return part["shares"][_codes(column, part)]
    codes, labels = cells.read_labels(column, part["mark"])
    return part["encoder"].transform(pd.Series([*labels, ""], name="text")).to_numpy()[codes]
