"""The certified features must be the ones that predict computes."""

import numpy as np
import pandas as pd
import pytest
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler, scale

from skpacbayes import (
    CompressionSVC,
    HoldoutClassifier,
    PACBayesModelSelector,
    PriorSVC,
    verify_certificate,
)


def shifted(n=400):
    X = np.random.default_rng(0).normal(size=(n, 3))
    return 5 * X + 40, X[:, 0] > 0


@pytest.mark.parametrize("kind", [PriorSVC, CompressionSVC])
def test_steps_that_work_in_place_change_nothing(kind):
    X, y = shifted()
    before, fits = X.copy(), []
    for copy in (True, False):
        model = make_pipeline(StandardScaler(copy=copy), PCA(), kind(random_state=0))
        fits.append(PACBayesModelSelector(model, {"pca__n_components": [1, 3]}).fit(X, y))
    assert fits[0].certificate_ == fits[1].certificate_
    assert verify_certificate(fits[1], X, y)
    np.testing.assert_array_equal(X, before)


def test_a_step_that_assigns_to_a_column_leaves_the_frame_alone():
    def centre(frame):
        frame["a"] = frame["a"] - 40
        return frame

    X, y = shifted()
    frame = pd.DataFrame(X, columns=list("abc"))
    model = make_pipeline(FunctionTransformer(centre), PriorSVC(random_state=0))
    search = PACBayesModelSelector(model, {}).fit(frame, y)
    np.testing.assert_array_equal(frame, X)
    assert 1 - search.score(frame.copy(), y) < search.certificate_.risk_bound


def test_a_holdout_that_works_in_place_verifies():
    X, y = shifted()
    inner = make_pipeline(StandardScaler(copy=False), LogisticRegression())
    assert verify_certificate(HoldoutClassifier(inner, random_state=0).fit(X, y), X, y)


def test_a_step_that_mixes_rows_is_refused():
    model = make_pipeline(FunctionTransformer(scale), PriorSVC(random_state=0))
    with pytest.raises(ValueError, match="differently alone and in a batch"):
        PACBayesModelSelector(model).fit(*shifted())
