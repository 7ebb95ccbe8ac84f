"""Turn a raw table into features, by what its training rows show."""

from collections.abc import Sequence
from typing import Any, TypedDict

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ._cells import COMMA, Column, warn
from ._dates import as_datetime64
from ._frames import Columns
from ._parts import Part, count_codes, features, learn_parts, training_features
from ._readings import Reading, cells_of, may_be_thousands, read_labels, read_values
from ._target import Target

_PAIR_ROWS, _MAX_PAIRS = 2000, 10
_PAIR_FEATURES = 1000  # the most that are compared, each with each
_CLOSE = 0.25  # a difference's variance over the lesser of the two features' own
_TAILS = 0.01, 0.99  # beyond which a value is cut off, so that a misprint hides no pair
_FAR = 1000  # times its spread from zero, a feature leaves single precision too few digits
_TINY = 1e-5  # a spread so small that scikit-learn's trees would soon take it for none
_LARGE_BATCH = 50


class Encoding(TypedDict):
    """All that is learnt of the columns. Its keys are part of the stored format."""

    parts: list[Part]  # each with its "column", and the features that are "kept"
    pairs: NDArray  # of features whose difference is one more
    centres: NDArray  # of all features, to subtract before they are rounded to single precision
    units: NDArray  # to divide by then
    rounds_first: bool  # whether differences are taken in single precision, as in format 3
    gapless: list[Any]  # the columns that had no gap


def learn_encoding(columns: Columns, target: Target) -> tuple[Encoding, NDArray]:
    """Give the encoding and the training rows' features, in which no row sees its own label."""
    parts, blocks, ids = [], [], []
    # In the order of their names, so that their order in the table does not matter.
    for name in sorted(columns, key=_rank):
        own = learn_parts(columns[name], target)
        if own is None:
            ids.append(name)
        for part in own or ():
            block = training_features(columns[name], part, target)
            kept = np.flatnonzero([len(pd.unique(values)) > 1 for values in block.T])
            if len(kept):
                parts.append({**part, "column": name, "kept": kept})
                blocks.append(block[:, kept])
    readings = _readings(parts)
    _warn_of_left_out(ids, [name for name in columns if name not in readings and name not in ids])
    _warn_of_mixed_marks(columns, readings)
    exact = _joined(blocks, len(target.y))
    pairs = _close_pairs(exact, _count_codes(parts), target)
    exact = _with_differences(exact, pairs)
    centres, units = _frames_of(exact[target.sample(_PAIR_ROWS)])
    encoding: Encoding = {
        "parts": parts,
        "pairs": pairs,
        "centres": centres,
        "units": units,
        "rounds_first": False,
        "gapless": [name for name, own in readings.items() if not _gaps(columns[name], own).any()],
    }
    return encoding, _rounded(exact, encoding)


def encode(columns: Columns, encoding: Encoding, n: int) -> NDArray:
    """Give the features of new rows: numbers, with NaN for a gap, and the codes of categories."""
    parts = encoding["parts"]
    if n >= _LARGE_BATCH:
        _warn_of_empty(columns, encoding)
    exact = _joined([features(columns[p["column"]], p)[:, p["kept"]] for p in parts], n)
    if encoding["rounds_first"]:
        exact = exact.astype(np.float32)
    return _rounded(_with_differences(exact, encoding["pairs"]), encoding)


def needed_columns(encoding: Encoding) -> list[Any]:
    """Name the columns that the model reads."""
    return list(_readings(encoding["parts"]))


def count_levels(encoding: Encoding) -> NDArray:
    """Give each feature's number of codes, or 0 if it is a number."""
    return np.append(_count_codes(encoding["parts"]), np.zeros(len(encoding["pairs"]), int))


def parsed(columns: Columns, encoding: Encoding, n: int) -> pd.DataFrame:
    """Give the columns that the model reads, as floats, dates or text."""
    found = []
    for name, reading in _readings(encoding["parts"]).items():
        column = columns[name]
        if reading["kind"] == "text" or reading.get("coded") or reading.get("apart"):
            labels = np.array(read_labels(column, reading), object)
            found.append(pd.Series(column.spread(labels), dtype=object))
        elif reading["kind"] == "date":
            found.append(pd.Series(as_datetime64(read_values(column, reading))))
        else:
            found.append(pd.Series(read_values(column, reading)))
    names = pd.Index(needed_columns(encoding), dtype=object, tupleize_cols=False)
    return pd.DataFrame(dict(enumerate(found)), range(n)).set_axis(names, axis=1)


def _rank(name: Any) -> tuple[bool, Any]:
    return (True, name) if isinstance(name, int) else (False, str(name))


def _readings(parts: Sequence[Part]) -> dict[Any, Reading]:
    """Give each column's reading, which its first part has."""
    readings: dict[Any, Reading] = {}
    for part in parts:
        readings.setdefault(part["column"], part["reading"])
    return readings


def _count_codes(parts: Sequence[Part]) -> NDArray:
    return np.array([count_codes(part) for part in parts for _ in part["kept"]], int)


def _joined(blocks: list[NDArray], n: int) -> NDArray:
    return np.hstack([np.empty((n, 0)), *blocks])


def _with_differences(X: NDArray, pairs: NDArray) -> NDArray:
    return np.hstack([X, X[:, pairs[:, 0]] - X[:, pairs[:, 1]]]) if len(pairs) else X


def _rounded(exact: NDArray, encoding: Encoding) -> NDArray:
    """Go to single precision, in which neither a dtype nor a parser's last digit matters."""
    exact -= encoding["centres"]
    limits = 1e31 * encoding["units"]
    np.clip(exact, -limits, limits, out=exact)
    exact /= encoding["units"]
    return exact.astype(np.float32)


def _frames_of(exact: NDArray) -> tuple[NDArray, NDArray]:
    """Give a centre and a unit to the features that need one, such as barcodes and timestamps."""
    centres, units = np.zeros(exact.shape[1]), np.ones(exact.shape[1])
    for feature, values in enumerate(exact.T):
        distinct = np.unique(values[~np.isnan(values)])
        if len(distinct) < 2:
            continue
        middle = distinct[len(distinct) // 2]
        spread = np.median(np.abs(distinct - middle))
        if abs(middle) > _FAR * spread:
            centres[feature] = middle
        if 0 < spread < _TINY:
            units[feature] = spread
    return centres, units


def _close_pairs(X: NDArray, levels: NDArray, target: Target) -> NDArray:
    """Find features that nearly agree, such as two prices, or a start and an end.

    What tells them apart is a sliver of their range. Trees split on one feature at a time and
    would need a long staircase for it, and to a kernel it is hardly a distance.
    """
    numbers = np.flatnonzero(levels == 0)[:_PAIR_FEATURES]
    if len(numbers) < 2:
        return np.empty((0, 2), int)
    rows = X[target.sample(_PAIR_ROWS)][:, numbers]
    ratios = _variance_ratios(rows)
    for first, second in np.argwhere(ratios < 1e-9):
        if _are_copies(rows[:, first], rows[:, second]):
            ratios[first, second] = np.inf
    pairs = np.unique(np.sort(list(enumerate(ratios.argmin(axis=1)))), axis=0)
    closeness = ratios[*pairs.T]
    best = np.argsort(closeness, kind="stable")[: min((closeness < _CLOSE).sum(), _MAX_PAIRS)]
    return numbers[pairs[best]]


def _variance_ratios(rows: NDArray) -> NDArray:
    """Give each difference's variance over its lesser feature's, in the rows that have both."""
    known = ~np.isnan(rows)
    rows = np.where(known.any(axis=0), rows, 0)
    low, middle, high = np.nanquantile(rows, [_TAILS[0], 0.5, _TAILS[1]], axis=0)
    rows = np.where(known, rows.clip(low, high) - middle, 0)
    both = known.astype(float)
    counts = np.maximum(both.T @ both, 1)
    means = rows.T @ both / counts
    own = (rows**2).T @ both / counts - means**2
    apart = own + own.T - 2 * (rows.T @ rows / counts - means * means.T)
    lesser = np.minimum(own, own.T)
    return np.divide(apart, lesser, np.full_like(apart, np.inf), where=lesser > 0)


def _are_copies(first: NDArray, second: NDArray) -> bool:
    """Say whether two features differ by a constant, but for rounding."""
    apart = (first - second)[~np.isnan(first - second)]
    return not len(apart) or np.ptp(apart) <= 1e-14 * np.nanmax(np.abs([first, second]))


def _gaps(column: Column, reading: Reading) -> NDArray:
    if column.array.dtype.kind in "biufmM":
        return np.isnan(column.array)
    return column.spread([cell is None for cell in cells_of(column, reading)])


def _warn_of_left_out(ids: Sequence[Any], idle: Sequence[Any]) -> None:
    for name in ids:
        warn(
            f"Column {name!r} looks like an id, with another value in each row, so the model "
            "leaves it out. If it is one, drop it. If it is a quantity, pass it as numbers and add "
            "0.5; if it is a time, parse it with pandas.to_datetime."
        )
    if idle:
        warn(
            f"The model leaves out the columns {list(idle)}: in the training rows each is empty, "
            "has one value, or has no category that comes again in another row or group. Drop "
            "them, or check that the file was read as you meant."
        )


def _warn_of_mixed_marks(columns: Columns, readings: dict[Any, Reading]) -> None:
    """In a file with decimal commas, ``read_csv`` turns a column of 700 and 1.400 into floats."""
    commas = [name for name, reading in readings.items() if reading.get("style") == COMMA]
    for name in readings if commas else ():
        if columns[name].array.dtype.kind != "f":
            continue
        values = columns[name].array[np.isfinite(columns[name].array)]
        fractions = values[values % 1 > 0]
        if len(fractions) and may_be_thousands(fractions).all() and np.abs(values).max() < 1000:
            warn(
                f"Column {name!r} has {fractions[0]}, though {commas[0]!r} is written like "
                f"{COMMA}. If its dot marks thousands, give read_csv decimal=',' and thousands='.'."
            )


def _warn_of_empty(columns: Columns, encoding: Encoding) -> None:
    readings = _readings(encoding["parts"])
    empty = [name for name in encoding["gapless"] if _gaps(columns[name], readings[name]).all()]
    if empty:
        warn(
            f"The columns {empty} had no gaps in training, and are empty in all of these rows. "
            "The certificate does not cover such rows; check the join or export that made them."
        )
