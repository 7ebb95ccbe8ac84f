"""The grid's picture tells its cells apart, and hides nothing in silence."""

import numpy as np
import pytest
from samples import make, parabola
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB

from skpacbayes import HoldoutClassifier, PACBayesModelSelector
from skpacbayes.plotting import BoundGridDisplay

Figure = pytest.importorskip("matplotlib.figure").Figure
X, y = parabola(100)


def drawn(estimator, grid, **options):
    search = PACBayesModelSelector(estimator, grid, certify_all=True).fit(X, y)
    return BoundGridDisplay.from_estimator(search, ax=Figure().subplots(), **options)


def test_near_numbers_get_more_digits():
    display = drawn(make("prior"), {"C": [1.000001, 1.000002, 2]})
    assert display.ticks == {"C": ["1.000001", "1.000002", "2"]}


def test_long_texts_keep_the_words_in_which_they_differ():
    inner = [LogisticRegression(), LogisticRegression(tol=0.5), GaussianNB()]
    models = [HoldoutClassifier(model, random_state=0) for model in inner]
    ticks = drawn(models, {}).ticks["estimator"]
    assert len(set(ticks)) == 3
    assert "GaussianNB" in ticks[2]
    assert "tol=0.5" in ticks[1]


def test_the_colour_bar_tells_near_bounds_apart():
    values, status = np.array([[0.10001, 0.10002]]), np.array([["ok", "ok"]])
    display = BoundGridDisplay(
        values=values, status=status, ticks={"C": ["1", "2"]}, best=(0, 0), column="risk_bound"
    ).plot(Figure().subplots())
    assert len({tick.get_text() for tick in display.figure_.axes[1].get_yticklabels()}) == 5


def test_the_title_names_an_axis_that_is_left_out():
    grid = {"C": [1, 10], "sigma_factor": [1, 2], "kernel": ["rbf", "laplacian"], "tol": [0.01]}
    display = drawn(make("prior"), grid)
    assert "not shown: kernel (" in display.ax_.get_title()
    assert "not shown: kernel (" in display.plot(Figure().subplots()).ax_.get_title()
    assert (
        "not shown: C, sigma_factor" in drawn(make("prior"), grid, params="kernel").ax_.get_title()
    )
    assert "not shown" not in drawn(make("prior"), {"C": [1, 10], "tol": [0.01]}).ax_.get_title()
