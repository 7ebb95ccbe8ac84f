"""Whatever holds a TabularClassifier gives a spreadsheet's file the clean table's result."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal
from raw_tables import orders, through_csv, with_empty_rows
from sklearn import pipeline as plain
from sklearn.compose import make_column_transformer
from sklearn.dummy import DummyClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import GridSearchCV
from sklearn.preprocessing import FunctionTransformer

from skpacbayes import (
    HoldoutClassifier,
    PACBayesModelSelector,
    TabularClassifier,
    ThresholdClassifier,
    certify,
    verify_certificate,
)
from skpacbayes._tabular import _stack
from skpacbayes.pipeline import make_pipeline
from skpacbayes.risks import Recall


@pytest.fixture(autouse=True)
def one_member(monkeypatch):
    monkeypatch.setattr(_stack, "_MEMBERS", {"logistic": _stack._logistic})  # for speed


def files(seed):
    """Give X, y and the other columns, of a clean file and of one with empty rows."""
    X, y = orders(300, seed)
    rows = np.arange(300)
    table = X.assign(y=y == "late", group=rows // 2, part=np.where(rows % 4 < 2, "a", "b"))
    for own in (through_csv(table), with_empty_rows(table)):
        yield own[list(X)], own["y"], {"groups": own["group"], "subgroups": own["part"]}


def ours():
    return TabularClassifier(random_state=0)


def trained():
    return ours().fit(*next(files(5))[:2])


def cut(model):
    return ThresholdClassifier(model, Recall(True), 0.6, random_state=0)


def held_out(model):
    return HoldoutClassifier(model, prior_fraction=2 / 3, random_state=0)


def dropping():
    step = make_column_transformer(("drop", ["price"]), remainder="passthrough")
    return step.set_output(transform="pandas")


HOLDERS = {
    "itself": ours,
    "threshold": lambda: cut(ours()),
    "threshold on a frozen one": lambda: cut(FrozenEstimator(trained())),
    "hold-out": lambda: held_out(ours()),
    "hold-out of a pipeline": lambda: held_out(plain.make_pipeline(dropping(), ours())),
    "hold-out of a search": lambda: held_out(GridSearchCV(ours(), {}, cv=2)),
    "selector": lambda: PACBayesModelSelector(ours(), scoring=Recall(True)),
    "selector of several": lambda: PACBayesModelSelector([held_out(DummyClassifier()), ours()]),
    "selector of a pipeline": lambda: PACBayesModelSelector(
        plain.make_pipeline(dropping(), ours())
    ),
    "pipeline": lambda: make_pipeline(dropping(), ours()),
    "pipeline with a threshold": lambda: make_pipeline(dropping(), cut(ours())),
}


@pytest.mark.parametrize("name", HOLDERS)
def test_fit_score_and_verification_skip_them(name):
    found, new = [], next(files(2))[0]
    for (X, y, given), (*test, _) in zip(files(0), files(1), strict=True):
        model = HOLDERS[name]().fit(X, y, **given)
        assert verify_certificate(model, X, y, **given)
        assert model.classes_.dtype == bool
        found.append((model.certificate_.claims, model.score(*test), model.predict(new).tolist()))
    assert found[0] == found[1]


def test_a_plain_pipeline_skips_them():
    bounds = set()
    for X, y, _ in files(0):
        model = plain.make_pipeline(FunctionTransformer(), ours()).fit(X, y)
        assert verify_certificate(model, X, y)
        bounds.add(model[-1].certificate_.risk_bound)
    assert len(bounds) == 1


@pytest.mark.parametrize("name", ["itself", "threshold", "selector of several", "pipeline"])
def test_certify_skips_them(name):
    model, claims = HOLDERS[name]().fit(*next(files(5))[:2]), []
    for X, y, given in files(0):
        certificate = certify(model, X, y, **given)
        assert verify_certificate(model, X, y, certificate=certificate, **given)
        assert not certificate.breaches
        claims.append(certificate.claims)
    assert claims[0] == claims[1]


def test_they_do_not_hide_that_a_model_has_seen_the_rows():
    _, (X, y, _) = files(5)
    spaced, clean = (X, y), (X[y.notna()], y.dropna())
    for fitted, given in [(clean, spaced), (spaced, clean), (spaced, spaced)]:
        assert certify(ours().fit(*fitted), *given).breaches == ("unseen_rows",)


def test_polars_and_lists_have_them_too():
    (X, y, _), (spaced, labels, _) = files(0)
    expected = cut(ours()).fit(X, y).threshold_
    frame = pl.read_csv(spaced.assign(y=labels).to_csv(index=False).encode())
    assert cut(ours()).fit(frame.drop("y"), frame["y"]).threshold_ == pytest.approx(expected)
    assert cut(ours()).fit(spaced, labels.tolist()).threshold_ == expected


@pytest.mark.parametrize("name", ["itself", "threshold", "hold-out"])
def test_other_missing_labels_are_refused_everywhere(name):
    X, y, _ = next(files(0))
    model, gaps = HOLDERS[name]().fit(X, y), y.astype(object).mask(y.index.isin([4, 9]))
    for use in (model.score, lambda *rows: certify(model, *rows), model.fit):
        with pytest.raises(ValueError, match=r"missing .* in 2 of 300 rows"):
            use(X, gaps)


def test_another_model_s_threshold_does_not_score_a_missing_label_as_wrong():
    X, y = pd.DataFrame({"x": np.arange(200) % 7}), np.arange(200) % 2
    with pytest.raises(ValueError, match="y contains NaN"):
        cut(DummyClassifier()).fit(X, y == 1).score(X, np.where(y, np.nan, 0))


@pytest.mark.parametrize("name", ["threshold", "hold-out"])
def test_a_wrapper_lets_it_find_its_columns_by_name(name):
    X, y, _ = next(files(0))
    model = HOLDERS[name]().fit(X, y)
    assert_array_equal(model.predict(X.iloc[:, ::-1].assign(extra=1)), model.predict(X))
    with pytest.raises(ValueError, match=r"lacks columns.*'carrier'"):
        model.predict(X.drop(columns="carrier"))
