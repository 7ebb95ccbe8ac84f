"""Steps keep large values, missing values and every alphabet."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from imblearn.under_sampling import RandomUnderSampler
from samples import blobs, make
from serving import NAMES, assert_serves, export, run, to_onnx
from sklearn.compose import ColumnTransformer, make_column_selector, make_column_transformer
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import (
    MaxAbsScaler,
    MinMaxScaler,
    OneHotEncoder,
    RobustScaler,
    StandardScaler,
)

from skpacbayes import HoldoutClassifier, PACBayesModelSelector
from skpacbayes.pipeline import Pipeline


def searched(*steps):
    return PACBayesModelSelector(make_pipeline(*steps, make("prior")), {})


def timestamps():
    X, y = blobs(radius=1.0)
    X = 1.7e9 + 40 * X
    X[::7, 0] = np.nan
    return X, y


@pytest.mark.parametrize(
    "step",
    [
        SimpleImputer(),
        SimpleImputer(strategy="median", add_indicator=True),
        make_column_transformer((SimpleImputer(), [0]), remainder="passthrough"),
        make_column_transformer(("passthrough", slice(1, None)), (SimpleImputer(), [True, False])),
        ColumnTransformer(
            [("a", SimpleImputer(), [-1, 0]), ("none", StandardScaler(), []), ("b", "drop", [1])],
            transformer_weights={"a": 0.3},
        ),
        make_union(SimpleImputer(), SimpleImputer(strategy="most_frequent")),
    ],
)
def test_timestamps_pass_through_an_imputer(step):
    X, y = timestamps()
    assert_serves(searched(step, StandardScaler()).fit(X, y), X, 1e-9)


def test_an_imputers_own_marker():
    X, y = timestamps()
    X = np.nan_to_num(X, nan=-1)
    assert_serves(searched(SimpleImputer(missing_values=-1), StandardScaler()).fit(X, y), X)


@pytest.mark.filterwarnings("ignore:Skipping features without any observed values")
@pytest.mark.parametrize("keep", [False, True])
def test_a_column_that_was_always_missing(keep):
    X, y = blobs()
    model = searched(SimpleImputer(keep_empty_features=keep)).fit(np.c_[y * np.nan, X], y)
    assert_serves(model, np.c_[y, X])


@pytest.mark.parametrize(
    "scaler",
    [
        StandardScaler(with_mean=False),
        StandardScaler(with_std=False, copy=False),
        RobustScaler(),
        RobustScaler(with_centering=False),
        MaxAbsScaler(),
        MinMaxScaler((-1, 2), clip=True),
    ],
)
def test_scalers(scaler):
    X, y = blobs()
    model, new = searched(scaler).fit(X + 1, y), 2 * X
    assert run(export(model, new), new)[1] == pytest.approx(model.decision_function(2 * X), 1e-9)
    np.testing.assert_array_equal(new, 2 * X)


@pytest.mark.parametrize("scaler", [StandardScaler(), MinMaxScaler()])
@pytest.mark.parametrize("name", ["prior", "holdout"])
def test_an_estimator_that_scales_again_behind_a_scaler(name, scaler):
    X, y = blobs()
    X = np.c_[3 * X + 5, np.where(make(name).fit(X, y).prior_mask_, 2, X[:, 0])]  # a dropped column
    model = make_pipeline(scaler, make(name)).fit(X, y)
    assert model[-1]._scaler_ is not None
    assert_serves(model, X, 1e-4)


def test_our_pipeline_with_a_sampler():
    X, y = blobs()
    steps = StandardScaler(), RandomUnderSampler(random_state=0), make("prior")
    model = Pipeline(list(zip("abc", steps, strict=True))).fit(X, y)
    assert_serves(model, X)


def reviews(y):
    bad = ["Плохой фильм", "très MAUVAIS, à éviter", "很差 的 电影", "κακή ταινία 1", "a bad_one"]
    good = ["ХОРОШИЙ фильм!", "Génial à voir", "很好 的 电影", "καλή ταινία 22", "😀 naïve-ish"]
    return np.array([(bad, good)[label][i % 5] for i, label in enumerate(y)], object)


@pytest.mark.parametrize(
    "vectorizer",
    [
        CountVectorizer(),
        CountVectorizer(lowercase=False, ngram_range=(1, 2)),
        CountVectorizer(token_pattern=r"(?u)\b\w+\b", binary=True),
        TfidfVectorizer(),
    ],
)
def test_texts_of_any_alphabet(vectorizer):
    _, y = blobs()
    model = HoldoutClassifier(make_pipeline(vectorizer, LogisticRegression()), random_state=0)
    texts = reviews(y)
    assert model.fit(texts, y).score(texts, y) == 1
    assert_serves(model, np.append(["", "?", "unseen ФИЛЬМ"], texts), 1e-5)
    assert to_onnx(model, texts.tolist()) == to_onnx(model, pd.Series(texts))


def test_a_table_with_texts_categories_and_gaps():
    X, y = timestamps()
    frame = pd.DataFrame({"seen at": X[:, 0], "scores": X[:, 1], "text": reviews(y[::-1])})
    frame["kind"], frame["count"] = NAMES[np.arange(len(y)) % 3], np.arange(len(y)) % 4
    columns = make_column_transformer(
        (make_pipeline(SimpleImputer(), StandardScaler()), slice("seen at", "scores")),
        (CountVectorizer(), "text"),
        (OneHotEncoder(), ["kind", "count"]),
        (MaxAbsScaler(), make_column_selector("count")),
    )
    model = searched(columns).fit(frame, y)
    assert run(export(model, frame), frame)[0].tolist() == model.predict(frame).tolist()
    typed = frame.astype({"kind": "category", "count": "Int64", "seen at": "Float64"})
    assert to_onnx(model, typed) == to_onnx(model, frame)


def test_polars():
    X, y = timestamps()
    frame = pl.DataFrame(X, schema=["a", "b"]).fill_nan(None)
    model = searched(SimpleImputer(), StandardScaler()).fit(frame, y)
    label, _ = export(model, frame).run(None, {"a": X[:, :1], "b": X[:, 1:]})
    assert label.tolist() == model.predict(frame).tolist()


def test_an_imputer_of_text_needs_a_text_for_its_gaps():
    def fitted(gap):
        steps = SimpleImputer(missing_values=gap, strategy="most_frequent"), OneHotEncoder()
        columns = make_column_transformer(
            (make_pipeline(*steps), ["kind"]), remainder="passthrough"
        )
        return searched(columns).fit(table, y)

    X, y = blobs()
    table = pd.DataFrame(
        {"x": X[:, 0], "kind": np.array(["a", "b", "?"], object)[np.arange(len(y)) % 3]}
    )
    with pytest.raises(ValueError, match="set missing_values"):
        export(fitted(np.nan), table)
    assert_serves(fitted("?"), table, tolerance=1e-5)
