"""Describe one column by numbers.

A column has one *part* or more, such as its amount and the words among its amounts. A part is a
plain record: its kind, the `Reading` of its cells, and what it has learnt.
"""

import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.utils.extmath import randomized_svd

from ._cells import COMMA, Column, warn
from ._dates import DAY, as_datetime64
from ._readings import (
    FEW,
    Reading,
    described,
    learn_reading,
    may_be_thousands,
    read_labels,
    read_units,
    read_values,
    unread,
)
from ._target import Target

Part = dict[str, Any]
Labels = Sequence[str | None]

_ID_ROWS = 20
_DISTINCT = 0.9  # of an id's rows, which leaves room for some that were entered twice
_SURE = 3  # standard errors
_RARE = 3  # rows, from so few of which a category's shares say little
_MISSPELLED = 10  # distinct cells, which are no longer a slip
_SPELLING_FEATURES, _SPELLING_ROWS = 30, 5000
_GRAMS = {"analyzer": "char_wb", "ngram_range": (3, 4)}
_LARGEST = 1e30  # so that a column's sum fits single precision
_DAY_ZERO = 18_262 * DAY  # the start of 2020


def learn_parts(column: Column, target: Target) -> list[Part] | None:
    """Choose a column's parts. An id has None: in a file sorted by label it seems to say all."""
    reading = learn_reading(column)
    if reading["kind"] == "text" or reading.get("apart"):  # as floats, long ids would repeat
        labels = read_labels(column, reading)
        if _are_id_texts(column, labels):
            return None
        if reading["kind"] == "text":
            return list(_text_parts(column, labels, reading, target))
    values = read_values(column, reading)
    if reading["kind"] == "number" and _are_id_numbers(values[np.isfinite(values)]):
        return None
    parts = _value_parts(column, reading, values, target)
    return [*parts, *_code_parts(column, reading, values, target)]


def _value_parts(
    column: Column, reading: Reading, values: NDArray, target: Target
) -> Iterator[Part]:
    """Give the value, and the words that stand in its place: "many" says more than a gap does."""
    rest = unread(column, reading, values)
    as_words: Reading = {"kind": "text", "gaps": reading["gaps"]}
    words = read_labels(rest, as_words)
    counts = _counts(rest, words)
    slips = [word for word, n in counts.items() if n == 1 and re.search(r"\d", word)]
    expects_new = len(counts) > FEW or len(slips) > max(len(values) / 20, 2)
    finite = values[np.isfinite(values)]
    yield {
        "kind": "value",
        "reading": reading,
        "words": None if expects_new else sorted(counts),
        "in_thousands": bool((finite >= 1000).any() and not (finite % 1).any()),
    }
    if len(counts) > FEW:
        yield from _text_parts(rest, words, as_words, target)
    elif counts:
        yield {"kind": "category", "reading": as_words, "labels": sorted(counts)}
        if slips and len(column.cells) > FEW:
            warn(
                f"Column {column.name!r} is read as {described(reading)}, so a cell such as "
                f"{slips[0]!r} counts as missing. Spell it as the others are spelled."
            )


def _are_id_numbers(values: NDArray) -> bool:
    """Say whether whole numbers run in the rows' order, or repeat less than measurements would."""
    n = len(values)
    if n < _ID_ROWS or (values % 1).any() or np.abs(values).max() > _LARGEST:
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


def _are_id_texts(column: Column, labels: Labels) -> bool:
    """Say whether the labels are short codes, about one for each row."""
    counts = _counts(column, labels)
    if counts.total() < _ID_ROWS or len(counts) < _DISTINCT * counts.total():
        return False
    # A decimal point marks a measurement with its unit.
    codes = [t for t in counts if re.search(r"\d", t) and not re.search(r"\d\.\d", t)]
    return sum(text.count(" ") < 2 for text in codes) >= _DISTINCT * len(counts)


def _counts(column: Column, labels: Labels) -> Counter[str]:
    counts: Counter[str] = Counter()
    for label, count in zip(labels, column.counts.tolist(), strict=True):
        if label is not None:
            counts[label] += count
    return counts


def _label_part(counts: Counter[str], reading: Reading) -> Part:
    repeated = sorted(label for label, count in counts.items() if count > 1)
    kind = "category" if len(counts) <= FEW else "shares"
    return {"kind": kind, "reading": reading, "labels": repeated}


def _text_parts(column: Column, labels: Labels, reading: Reading, target: Target) -> Iterator[Part]:
    counts = _counts(column, labels)
    yield _label_part(counts, reading)
    if len(counts) > FEW and sum(n for n in counts.values() if n <= _RARE) > counts.total() / 4:
        rows = column.spread(np.array(labels, object))
        texts = np.random.default_rng(target.seed).permutation(rows[pd.notna(rows)])
        learnt = _learn_spelling(texts[:_SPELLING_ROWS], target.seed)
        yield {"kind": "spelling", "reading": reading, **learnt}


def _code_parts(
    column: Column, reading: Reading, values: NDArray, target: Target
) -> Iterator[Part]:
    """Keep what tells a column's values apart, other than their size."""
    if reading.get("units"):
        units = _counts(column, read_units(column, reading))
        if len(units) > 1:
            yield {"kind": "unit", "reading": reading, "labels": sorted(units)}
    distinct, ranks = np.unique(values, return_inverse=True)
    finite = distinct[np.isfinite(distinct)].clip(-_LARGEST, _LARGEST)
    if len(distinct) <= FEW:
        # The members see single precision, and cannot tell infinity from a gap.
        merges = len(finite) > 1 and np.diff(finite).min() <= 1e-6 * np.ptp(finite)
        merges = merges or np.isinf(distinct).any()
        are_codes = merges or (len(finite) > 4 and _zigzag(ranks, target))
    else:
        are_whole = reading["kind"] == "number" and not (finite % 1).any()
        are_codes = are_whole and _tell_more(ranks, ranks * FEW // len(distinct), target)
    if are_codes or reading.get("apart") or reading.get("coded"):
        yield _label_part(_counts(column, read_labels(column, reading)), reading)


def _tell_more(ranks: NDArray, bins: NDArray, target: Target) -> bool:
    """Say whether numbers, such as postcodes, surely tell more one by one than by their size."""
    gain = target.held_out_loss(bins) - target.held_out_loss(ranks)
    return bool(gain.sum() > _SURE * np.linalg.norm(gain))


def _zigzag(ranks: NDArray, target: Target) -> bool:
    """Say whether a few numbers lose much of what they tell, however neighbours are paired."""
    blind = target.held_out_loss(np.zeros_like(ranks)).sum()
    own = target.held_out_loss(ranks).sum()
    for pairs in (ranks // 2, (ranks + 1) // 2):
        lost = target.held_out_loss(pairs).sum() - own
        if lost < (blind - own) / 4 or not _tell_more(ranks, pairs, target):
            return False
    return True


def _learn_spelling(texts: NDArray, seed: int) -> Part:
    """Find the main directions among the texts' runs of three and four characters."""
    vectorizer = TfidfVectorizer(**_GRAMS)
    weights = vectorizer.fit_transform(texts).astype(np.float32)
    n_features = min(_SPELLING_FEATURES, *weights.shape)
    directions = randomized_svd(weights, n_features, n_iter=5, random_state=seed)[2].T
    return {
        "grams": {gram: int(place) for gram, place in vectorizer.vocabulary_.items()},
        "rarity": vectorizer.idf_,
        "directions": np.ascontiguousarray(directions),
        "spread": float(np.sqrt((weights @ directions).var(axis=0).sum())) or 1.0,
    }


def training_features(column: Column, part: Part, target: Target) -> NDArray:
    """Finish a part, and give the training rows' features, in which no row sees its own label."""
    if part["kind"] != "shares":
        return features(column, part)
    codes = _codes(column, part)
    part["shares"] = target.shares(codes, len(part["labels"]) + 2)
    return target.held_out_shares(codes)


def count_codes(part: Part) -> int:
    """Give the number of codes that a part's feature has, or 0 if its features are numbers."""
    return len(part["labels"]) + 2 if part["kind"] in ("category", "unit") else 0


def features(column: Column, part: Part) -> NDArray:
    """Give a part's features: numbers with NaN for a gap, or the codes of categories."""
    match part["kind"]:
        case "category" | "unit":
            return _codes(column, part)[:, None]
        case "shares":
            return part["shares"][_codes(column, part)]
        case "spelling":
            return column.spread(_spelling(read_labels(column, part["reading"]), part))
    values = read_values(column, part["reading"])
    _warn_of_dots(column, part, values)
    if np.isnan(values).any():
        _check_new_words(column, part, values)
    if part["reading"]["kind"] == "date":
        return _calendar(values)
    values[np.isinf(values)] = np.nan
    return np.maximum(np.minimum(values, _LARGEST), -_LARGEST)[:, None]


def _check_new_words(column: Column, part: Part, values: NDArray) -> None:
    """Let a few unreadable cells count as missing, but not a batch in another spelling."""
    if part["words"] is None:  # training has shown that new ones keep coming
        return
    reading = part["reading"]
    rest = unread(column, reading, values)
    counts = _counts(rest, read_labels(rest, {"kind": "text", "gaps": ()}))
    new = [word for word in counts if word not in part["words"]]
    if not new:
        return
    learnt = f"Column {column.name!r} was learnt as {described(reading)}"
    fix = "Spell it as the training rows were spelled, or parse the column first."
    misspelled = [word for word in new if re.search(r"\d", word)]
    n = sum(counts[word] for word in misspelled)
    if len(misspelled) >= _MISSPELLED and n > len(values) / 4 and not reading.get("as_text"):
        raise ValueError(f"{learnt}, and cannot read {n} cells such as {misspelled[0]!r}. {fix}")
    warn(f"{learnt}, so a cell such as {new[0]!r} counts as missing. {fix}")


def _warn_of_dots(column: Column, part: Part, values: NDArray) -> None:
    """Name a cell such as 1.200, where training has shown no such decimal point."""
    reading = part["reading"]
    if reading["kind"] != "number" or reading.get("dots_group"):
        return
    if reading["style"] == COMMA:
        texts = (cell for cell in column.cells if isinstance(cell, str))
        odd = [text for text in texts if re.fullmatch(r"[-+]?[1-9]\d?\d?\.\d{3}", text)]
    elif part["in_thousands"]:
        with np.errstate(invalid="ignore"):  # of infinity
            odd = values[may_be_thousands(values) & (values % 1 > 0)].tolist()
    else:
        return
    if odd:
        warn(
            f"Column {column.name!r} had no decimal point in training, and now has {odd[0]!r}. It "
            "is read as a fraction. If its dot marks thousands, give read_csv thousands='.'."
        )


def _calendar(seconds: NDArray) -> NDArray:
    """Give the time in days, the month, the day in it, the weekday and the hour."""
    known = np.nan_to_num(seconds)
    days = known // DAY
    months = as_datetime64(known).astype("M8[M]")
    first_days = months.astype("M8[D]").astype(int)
    minutes = known % DAY // 60
    table = np.column_stack(
        [
            (known - _DAY_ZERO) / DAY,
            months.astype(int) % 12 + 1,
            days - first_days + 1,
            (days + 3) % 7,  # 1970 began on a Thursday
            minutes // 60 + minutes % 60 / 60,
        ]
    )
    table[np.isnan(seconds)] = np.nan
    return table


def _codes(column: Column, part: Part) -> NDArray:
    """Code a missing cell as 0, a rare or new category as 1, and the others from 2."""
    known = part["labels"]
    loose: dict[str, int] = {}  # made when first needed, since a row is often served alone

    def code_of(label: str | None) -> int:
        if label is None:
            return 0
        place = bisect_left(known, label)
        if place < len(known) and known[place] == label:
            return place + 2
        if not loose:
            loose.update((_loosely(own), code) for code, own in enumerate(known, 2))
        return loose.get(_loosely(label), 1)

    read = read_units if part["kind"] == "unit" else read_labels
    return column.spread([code_of(label) for label in read(column, part["reading"])])


def _loosely(label: str) -> str:
    """Spell a label so that, if it is new, it finds the one that was typed a little differently."""
    return label.casefold().rstrip(".")


def _spelling(labels: Labels, part: Part) -> NDArray:
    """Project each text's tf-idf. scikit-learn's ``transform`` would touch the warning filters."""
    grams_of = TfidfVectorizer(**_GRAMS).build_analyzer()
    known = part["grams"]
    places = [[known[gram] for gram in grams_of(text or "") if gram in known] for text in labels]
    ends = np.cumsum([0, *map(len, places)])
    columns = np.fromiter((place for own in places for place in own), np.int64)
    weights = sparse.csr_array((np.ones(ends[-1]), columns, ends), (len(labels), len(known)))
    weights.sum_duplicates()
    weights.data *= part["rarity"][weights.indices]
    rows = np.repeat(np.arange(len(labels)), np.diff(weights.indptr))
    weights.data /= np.sqrt(np.bincount(rows, weights.data**2))[rows]
    return weights.astype(np.float32) @ part["directions"] / np.float32(part["spread"])
