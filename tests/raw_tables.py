"""A raw table with every kind of column, and the encoder by itself, shared by the tests."""

import io

import numpy as np
import pandas as pd
from scipy.special import expit

from skpacbayes._tabular._encoder import encode, learn_encoding
from skpacbayes._tabular._frames import columns_of
from skpacbayes._tabular._target import Target


def orders(n=150, seed=0):
    """Draw orders, and whether each was late."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "price": (2000 * rng.lognormal(size=n)).round(2),
            "items": rng.integers(1, 9, n),
            "weight": np.where(rng.random(n) < 0.2, np.nan, rng.normal(5, 1, n).round(1)),
            "carrier": rng.choice(np.array(["air", "rail", "sea freight", None]), n),
            "gift": rng.random(n) < 0.3,
            "placed": pd.Timestamp("2023-01-01") + pd.to_timedelta(rng.integers(700, size=n), "D"),
        }
    )
    logit = 3 * (table["carrier"] == "sea freight") + 2 * table["gift"] + table["items"] - 6
    late = rng.random(n) < expit(logit + 2 * (table["placed"].dt.day_of_week > 4))
    return table, np.where(late, "late", "on time")


def through_csv(table, read=pd.read_csv, **options):
    """Save a table, and read it as a user would."""
    return read(io.StringIO(table.to_csv(index=False, **options)))


def with_empty_rows(table):
    """Save a table as a spreadsheet does, with some rows of nothing but commas."""
    spaced = table.set_axis(np.arange(len(table)) * 10 // 9).reindex(range(len(table) * 9 // 8))
    return through_csv(spaced)


def column(values):
    return pd.DataFrame({"c": values})


def learn(X, y=None, groups=None):
    """Give a table's encoding, and its features."""
    y = np.arange(len(X)) % 2 if y is None else np.unique(y, return_inverse=True)[1]
    return learn_encoding(columns_of(X), Target.of(y, np.ones(len(y)), groups, 0))


def read(encoding, X):
    return encode(columns_of(X), encoding, len(X))


def kinds(encoding):
    """Name the parts, and those that give a value by what it is."""
    return [p["reading"]["kind"] if p["kind"] == "value" else p["kind"] for p in encoding["parts"]]
