"""A file that would answer otherwise gets no certificate, however little X shows of that."""

import numpy as np
import pandas as pd
import pytest
from samples import blobs, make
from serving import carried, export, run
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.ensemble import GradientBoostingClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.multiclass import OneVsOneClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from skpacbayes import HoldoutClassifier


def held_out(model, X, y):
    return HoldoutClassifier(model, random_state=0).fit(X, y)


@pytest.mark.parametrize(
    "wrapped",
    [
        make_pipeline(StandardScaler(), make("prior")),
        LogisticRegression(),
        DecisionTreeClassifier(random_state=0),
    ],
)
def test_one_row_will_do_for_an_exact_file(wrapped):
    X, y = blobs(radius=1.0)
    model = held_out(wrapped, X, y)
    session = export(model, X[:1])
    assert carried(session) == model.certificate_
    assert run(session, X)[0].tolist() == model.predict(X).tolist()


@pytest.mark.parametrize("wrapped", [SVC(), GradientBoostingClassifier(n_estimators=3)])
def test_single_precision_needs_more_rows(wrapped):
    X, y = blobs()
    with pytest.raises(ValueError, match="at least 100 real rows"):
        export(held_out(wrapped, X, y), X[:99])


def test_large_values_in_single_precision_are_refused():
    X, y = blobs()
    X = 1.7e9 + 40 * X
    with pytest.raises(ValueError, match="SVC runs in single precision"):
        export(held_out(SVC(), X, y), X)


def test_one_wrong_row_in_a_late_batch_is_enough():
    texts, y = np.array(["καλός", "κακός"] * 400, object), np.arange(800) % 2
    model = held_out(make_pipeline(TfidfVectorizer(), LogisticRegression()), texts, y)
    texts[777] = "ΚΑΚΟΣ κακός ΚΑΛΌΣ"  # onnxruntime's lower case has no final sigma
    with pytest.raises(ValueError, match=r"1 other scores, first at position 777.*TfidfVectorizer"):
        export(model, texts)


@pytest.mark.parametrize("frame", [False, True])
def test_gaps_are_tried_even_if_x_has_none(frame):
    X, y = blobs(300, shares=(0.4, 0.3, 0.3), radius=1.0)
    X = np.c_[X, X.sum(axis=1)]
    X = pd.DataFrame(X, columns=["a", "b", "c"]) if frame else X
    # PCA refuses NaN, so the model takes it only in the first two columns.
    columns = make_column_transformer(("passthrough", [0, 1]), (PCA(), [2]))
    pairs = OneVsOneClassifier(DecisionTreeClassifier(max_depth=3, random_state=0))
    with pytest.raises(ValueError, match=r"rows with NaN put in.*missing values.*OneVsOne"):
        export(held_out(make_pipeline(columns, pairs), X, y), X)
