"""Predicting leaves the process as it was, and says when its input has broken."""

import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal
from raw_tables import orders, through_csv
from sklearn import config_context

from skpacbayes import TabularClassifier
from skpacbayes._tabular import _stack

X, Y = orders(200)
WORDS = np.random.default_rng(0).choice(["red", "big", "late", "box", "soft", "wet"], (200, 4))
X = X.assign(note=[" ".join(row) for row in WORDS], wait=pd.to_timedelta(X["items"] ** 2, "h"))


def fit():
    return TabularClassifier(random_state=0).fit(X, Y)


@pytest.fixture(scope="module")
def model():
    """Give a model that keeps all four members."""
    blend = _stack.blend
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(_stack._boosting, "_HOPELESS", np.inf)
        patch.setattr(_stack, "blend", lambda *given: blend(*given)._replace(spreads=np.ones(4)))
        return fit()


FORMS = {
    "typed": lambda t: t,
    "text": lambda t: through_csv(t, date_format="%d %b %Y"),
    "nullable": lambda t: t.convert_dtypes(),
    "arrow": lambda t: t.convert_dtypes(dtype_backend="pyarrow"),
    "categories": lambda t: t.astype({"carrier": "category", "items": "category"}),
    "time zone": lambda t: t.assign(placed=t["placed"].dt.tz_localize("UTC")),
    "polars": pl.from_pandas,
    "array": pd.DataFrame.to_numpy,
}


@pytest.mark.parametrize("form", FORMS)
def test_predict_does_not_touch_the_warning_filters(model, form, monkeypatch):
    """Not even for a moment: with several threads, such a change can stay for good."""
    table = FORMS[form](X)
    batches = table, table[:1]
    expected = [model.predict_proba(rows) for rows in batches]  # which also compiles
    with monkeypatch.context() as patch:
        for name in ("catch_warnings", "simplefilter", "filterwarnings", "resetwarnings"):
            patch.delattr(warnings, name)
        found = [model.predict_proba(rows) for rows in batches]
    assert_array_equal(np.vstack(found), np.vstack(expected))


def test_threads_give_the_batch_s_answers(model):
    rows = [X[i : i + 1] for i in range(60)]
    filters = list(warnings.filters)
    with ThreadPoolExecutor(4) as pool:
        answers = np.concatenate(list(pool.map(model.predict, rows)))
    assert_array_equal(answers, model.predict(X[:60]))
    assert warnings.filters == filters


def test_scikit_learn_s_output_setting_does_not_matter():
    expected = fit().predict_proba(X)
    for output in ("pandas", "polars"):
        with config_context(transform_output=output):
            assert_array_equal(fit().predict_proba(X), expected)


@pytest.mark.parametrize("gap", [np.nan, None, "", "?"])
def test_a_column_that_has_gone_empty_is_named(model, gap):
    broken = X.assign(price=gap, placed=gap, weight=gap)  # the last had gaps in training
    with pytest.warns(UserWarning, match=r"\['placed', 'price'\] had no gaps in training") as seen:
        model.predict(broken)
    assert [warning.filename for warning in seen] == [__file__]
    model.predict(broken[:5])  # a few rows may well lack it
