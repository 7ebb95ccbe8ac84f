"""The certified features must be the ones that predict computes."""

import numpy as np
import pandas as pd
import pytest
from samples import KERNEL, blobs, each, figures, make
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA, KernelPCA
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.neighbors import KNeighborsTransformer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, KernelCenterer, StandardScaler, scale
from sklearn.svm import SVC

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


ROWS, LABELS = blobs(120)
QUERY = blobs(30, seed=1)[0]
GRAM, CROSS = rbf_kernel(ROWS), rbf_kernel(QUERY, ROWS)


def on_kernel(name):
    if name == "holdout":
        return make(name, estimator=SVC(kernel="precomputed"))
    return make(name, kernel="precomputed")


@each([*KERNEL, "holdout"])
def test_a_kernel_is_centred_about_the_prior_rows(name):
    features, query = np.tanh(ROWS) + 3, np.tanh(QUERY) + 3
    search = PACBayesModelSelector(make_pipeline(KernelCenterer(), on_kernel(name)), {})
    mask = search.fit(features @ features.T, LABELS).prior_mask_
    centred, moved = (rows - features[mask].mean(axis=0) for rows in (features, query))
    oracle = PACBayesModelSelector(on_kernel(name), {})
    oracle.fit(centred @ centred.T, LABELS, prior_mask=mask)
    assert figures(search) == pytest.approx(figures(oracle), rel=1e-3)
    scores = search.decision_function(query @ features.T)
    expected = oracle.decision_function(moved @ centred.T)
    np.testing.assert_allclose(scores / scores.std(), expected / expected.std(), atol=1e-2)
    assert verify_certificate(search, features @ features.T, LABELS)


@pytest.mark.parametrize("centre", [False, True])
def test_kernel_pca_on_a_precomputed_kernel_equals_that_on_the_rows(centre):
    steps = [KernelCenterer()] * centre + [KernelPCA(3, kernel="precomputed")]
    grid = {"priorsvc__C": [1.0, 10.0]}
    for refit in (True, False):
        search = PACBayesModelSelector(make_pipeline(*steps, make("prior")), grid, refit=refit)
        oracle = make_pipeline(KernelPCA(3, kernel="rbf"), make("prior"))
        oracle = PACBayesModelSelector(oracle, grid, refit=refit).fit(ROWS, LABELS)
        scores = search.fit(GRAM, LABELS).decision_function(CROSS)
        np.testing.assert_allclose(scores, oracle.decision_function(QUERY), atol=1e-2)
    assert figures(search) == pytest.approx(figures(oracle), rel=1e-3)
    assert verify_certificate(search, GRAM, LABELS)
    # The winner's steps were adapted to this split, and must adapt to the next.
    again = PACBayesModelSelector(search.best_estimator_, {})
    assert again.fit(CROSS @ CROSS.T, LABELS[:30]).predict(CROSS @ CROSS.T).shape == (30,)


@pytest.mark.parametrize("inner", [LogisticRegression(), SVC(kernel="precomputed")])
def test_no_bound_rows_column_shapes_a_model_behind_a_centred_kernel(inner):
    model = make_pipeline(KernelCenterer(), make("holdout", estimator=inner))
    search = PACBayesModelSelector(model).fit(GRAM, LABELS)
    scores = search.decision_function(CROSS)
    other = np.where(search.prior_mask_[:, None], ROWS, blobs(120, seed=2)[0])
    search.fit(rbf_kernel(other), LABELS)
    np.testing.assert_allclose(search.decision_function(rbf_kernel(QUERY, other)), scores)


def test_a_square_matrix_that_a_step_makes_of_the_prior_rows_is_left_alone():
    steps = KNeighborsTransformer(n_neighbors=9), KernelPCA(3, kernel="precomputed")
    dense = FunctionTransformer(lambda graph: np.exp(-graph.toarray()) * (graph.toarray() > 0))
    search = PACBayesModelSelector(make_pipeline(steps[0], dense, steps[1], make("prior")), {})
    assert verify_certificate(search.fit(ROWS, LABELS), ROWS, LABELS)


def test_the_table_gives_up_bounds_that_missed_the_copies_behind_an_index():
    rows, labels = blobs(600, radius=0.5)
    listed = np.random.default_rng(0).permutation(np.r_[:600, :100])
    frame = pd.DataFrame({"Unnamed: 0": np.arange(700), "a": rows[listed, 0], "b": rows[listed, 1]})
    columns = make_column_transformer(("passthrough", ["a", "b"]))
    model = HoldoutClassifier(make_pipeline(columns, ExtraTreesClassifier(5, random_state=0)))
    grid = {"estimator__extratreesclassifier__n_estimators": [5, 7]}
    search = PACBayesModelSelector(model.set_params(random_state=0), grid, certify_all=True)
    bounds = search.fit(frame, labels[listed]).results_["risk_bound"]
    assert bounds[search.best_index_] == search.certificate_.risk_bound < 1
    assert bounds[1 - search.best_index_] == 1
