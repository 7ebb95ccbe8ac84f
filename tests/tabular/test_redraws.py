"""Count false certificates over redraws from a finite population, whose risk is a plain mean."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from redrawing import DELTA, SPARE, negative, redraw, unbreached

from skpacbayes import TabularClassifier
from skpacbayes._core._sample import Sample
from skpacbayes._tabular import _forest

ROWS = 120


@pytest.fixture(autouse=True)
def few_trees(monkeypatch):
    monkeypatch.setattr(_forest, "_MAX_TREES", 10)


@cache
def population():
    """Give rows that can be memorised, and noisy labels."""
    rng, size = np.random.default_rng(0), 2 * SPARE * ROWS
    X = pd.DataFrame(rng.normal(size=(size, 6))).add_prefix("x")
    y = (X["x0"] + X["x1"] * X["x2"] + rng.normal(size=size) > 0).to_numpy()
    return X.assign(x1=X["x1"].where(X["x3"] < 1), town=rng.choice(list("abc"), size)), y


def slack(seed):
    X, y = population()
    rows = np.random.default_rng(seed).integers(len(y), size=ROWS)
    model = TabularClassifier(delta=DELTA, random_state=seed).fit(X.iloc[rows], y[rows])
    return unbreached(model.certificate_).risk_bound - (1 - model.score(X, y))


def test_failures_are_consistent_with_delta(draws, table_row):
    found, rates, too_often = redraw(slack, draws, is_false=negative)
    table_row(
        f"TabularClassifier: share of {draws} draws with a false bound; δ = {DELTA}",
        {"predict": f"{rates[0]:.4f}", "mean slack": f"{found.mean():.3f}"},
    )
    assert not too_often.any()


def test_certifying_on_the_prior_rows_is_caught(monkeypatch):
    monkeypatch.setattr(Sample, "bound", property(lambda sample: sample.prior))
    assert redraw(slack, is_false=negative).too_often.all()
