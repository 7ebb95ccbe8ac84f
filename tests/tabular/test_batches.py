"""A row alone has the features that it has in any batch, or is refused."""

import io
import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from raw_tables import column, learn, read

COMMAS = str.maketrans(",.", ".,")


def moment(rng):
    return pd.Timestamp("2021-01-01") + pd.Timedelta(seconds=int(rng.integers(6 * 10**7)))


def amount(rng):
    return round(10 ** rng.uniform(-1, 5), int(rng.integers(4)))


CELLS = {
    "float": amount,
    "whole": lambda rng: int(rng.integers(-3, 40)),
    "padded": lambda rng: f"{rng.integers(12):0{rng.integers(1, 4)}}",
    "long": lambda rng: 10 ** int(rng.choice([15, 18, 21])) + int(rng.integers(4)),
    "truth": lambda rng: [True, False, "TRUE", "false"][rng.integers(4)],
    "thousands": lambda rng: f"{amount(rng):,}",
    "decimal comma": lambda rng: str(amount(rng)).translate(COMMAS),
    "dots and a comma": lambda rng: f"{amount(rng):,}".removesuffix(".0").translate(COMMAS),
    "unit": lambda rng: rng.choice(["USD {}", "{} kg", "${}", "{}%"]).format(amount(rng)),
    "version": lambda rng: rng.choice(["3.1", "3.10", "3.2", "3.2.1", "1e3", "1000"]),
    "timestamp": moment,
    "ISO": lambda rng: moment(rng).isoformat() + rng.choice(["", "Z", "+02:00", ".123456789"]),
    "day first": lambda rng: f"{moment(rng):%d/%m/%y %I:%M %p}",
    "month first": lambda rng: f"{moment(rng):%m/%d/%Y}",
    "digits of a date": lambda rng: format(moment(rng), rng.choice(["%Y%m%d", "%m.%Y", "%Y"])),
    "timedelta": lambda rng: moment(rng) - pd.Timestamp("2022-01-01"),
    "clock": lambda rng: f"{rng.integers(40)}:{rng.integers(60):02}",
    "word": lambda rng: rng.choice(["none", "NA", "?", "red", "Red.", "inf", "9999-12-31", " "]),
    "free text": lambda rng: " ".join(rng.choice(["big", "late", "box", "wet", "7"], 4)),
    "gap": lambda rng: None,
}


def draw(rng, main, n):
    """Mix one kind of cell with a few of two others."""
    names = rng.choice([main, *rng.choice(list(CELLS), 2)], n, p=[0.8, 0.1, 0.1])
    return [CELLS[name](rng) for name in names]


def through_a_file(cells):
    text = pd.DataFrame({"c": pd.Series(cells, dtype=object), "other": 0}).to_csv(index=False)
    return pd.read_csv(io.StringIO(text))[["c"]]


def in_memory(cells):
    return column(pd.Series(cells, dtype=object).infer_objects())


def attempt(encoding, X):
    try:
        return read(encoding, X)
    except ValueError as error:
        if not str(error).startswith("Column 'c'"):
            raise
        return None


@pytest.mark.parametrize("frame_of", [through_a_file, in_memory])
@pytest.mark.parametrize("main", CELLS)
def test_a_row_s_features_do_not_depend_on_its_batch(main, frame_of):
    warnings.simplefilter("ignore", UserWarning)  # of unreadable cells; pytest restores the filter
    compared = 0
    for seed in range(4):
        rng = np.random.default_rng([seed, *main.encode()])
        cells = draw(rng, main, rng.choice([20, 80]))
        encoding, _ = learn(frame_of(cells))
        cells = cells[:6] + draw(rng, main, 6)
        # With a word among them, all cells of a file stay text.
        cells.append("word")
        batches = [np.arange(13), np.arange(12), *rng.permutation(12).reshape(4, 3)]
        first = {}
        for rows in [*batches, *np.arange(12)[:, None]]:
            found = attempt(encoding, frame_of([cells[row] for row in rows]))
            for row, features in zip(rows, () if found is None else found, strict=False):
                compared += row in first
                expected = first.setdefault(row, features)
                assert_allclose(features, expected, rtol=1e-7, err_msg=repr(cells[row]))
    assert compared > 30
