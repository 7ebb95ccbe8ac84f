"""Exported files, run in onnxruntime, answer as `predict` does and carry the right certificate."""

import subprocess
import sys
import warnings

import numpy as np
import pandas as pd
import pytest
from imblearn.pipeline import make_pipeline as make_sampling_pipeline
from imblearn.under_sampling import RandomUnderSampler
from samples import KERNEL, blobs, each, make
from scipy import sparse
from serving import (
    NAMES,
    THREE,
    TWO,
    assert_serves,
    carried,
    data,
    export,
    run,
    skl2onnx,
    to_onnx,
    two_and_three,
)
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import GradientBoostingClassifier, RandomForestClassifier, VotingClassifier
from sklearn.exceptions import NotFittedError
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import GridSearchCV
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier, NearestCentroid
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import KernelCenterer, OneHotEncoder, StandardScaler
from sklearn.svm import SVC, LinearSVC
from sklearn.tree import DecisionTreeClassifier

from skpacbayes import (
    CertificateWarning,
    HoldoutClassifier,
    PACBayesModelSelector,
    PriorSVC,
    ThresholdClassifier,
)
from skpacbayes._kernel_machines._learned import FeatureMap
from skpacbayes._kernel_machines._learned._map import candidate_scales
from skpacbayes.risks import Precision, Recall
from skpacbayes.structured import Multilabel, StructuredProbit


@each(KERNEL)
@two_and_three
def test_every_kernel_estimator(name, shares):
    X, y, new = data(shares)
    assert carried(assert_serves(make(name).fit(X, y), new)) is not None


@pytest.mark.parametrize(
    "params",
    [
        {"kernel": "linear"},
        {"kernel": "poly", "degree": 4, "coef0": 0.3},
        {"kernel": "laplacian"},
        {"kernel": "exponential"},
        {"kernel": "learned"},
        {"n_components": 20, "fit_intercept": True},
    ],
    ids=str,
)
@two_and_three
def test_every_kernel_computes_in_double_whatever_the_input(params, shares):
    X, y, new = data(shares)
    model = make("prior", **params).fit(X, y)
    assert_serves(model, np.vstack([new, X]))  # the training rows are at distance zero
    assert_serves(model, new.astype(np.float32))
    assert_serves(model, new.round().astype(np.int64), target_opset=13)


@pytest.mark.parametrize("metric", [None, [2.0, 0.5], [[1.0, 0.4], [-0.3, 0.8]]])
@pytest.mark.parametrize("scale", [0, -1], ids=["linear", "ranks"])
def test_every_kind_of_learnt_map(scale, metric):
    X, y, new = data()
    X[:, 1], new[::2, 1] = X[:, 1].round(), new[::2, 1].round()  # repeated knots, and rows on them
    metric = None if metric is None else np.array(metric)
    learnt = FeatureMap("exponential", candidate_scales(X)[scale], metric, np.ones(2) / 2)
    model = make("prior", kernel="exponential").fit(learnt(X), y)
    model._feature_map_ = learnt.to_record()
    assert_serves(model, np.vstack([new, X, 100 * new]))


def test_rows_far_from_the_origin_keep_their_digits():
    X, y, new = data()
    assert_serves(make("prior").fit(X + 1e9, y), new + 1e9)


@pytest.mark.parametrize("kernel", ["rbf", "linear", "learned"])
def test_a_model_of_sparse_rows_takes_dense_ones(kernel):
    X, y, new = data()
    model = make("prior", kernel=kernel).fit(sparse.csr_array(X), y)
    assert to_onnx(model, sparse.coo_array(new)) == to_onnx(model, new)
    assert_serves(model, new)


@pytest.mark.parametrize("given", [SVC(gamma=0.5), LogisticRegression()], ids=["rbf", "linear"])
def test_prior_model(given):
    X, y = blobs()
    prior = FrozenEstimator(given.fit(*blobs(seed=2)))
    assert_serves(make("prior", prior_model=prior).fit(X, y), blobs(seed=1)[0])


@pytest.mark.parametrize(
    "model",
    [
        make("prior", kernel="precomputed"),
        PACBayesModelSelector(
            make_pipeline(KernelCenterer(), make("prior", kernel="precomputed")), {}
        ),
        PACBayesModelSelector(
            make_pipeline(KernelCenterer(), StandardScaler(), make("prior", kernel="linear")), {}
        ),
        HoldoutClassifier(make("prior", kernel="precomputed"), random_state=0),
    ],
    ids=["alone", "centred", "as_features", "wrapped"],
)
def test_precomputed_kernels(model):
    X, y, new = data()
    assert_serves(model.fit(rbf_kernel(X), y), rbf_kernel(new, X))


@pytest.mark.parametrize("dtype", [bool, np.uint8, float, str, object])
@each(["prior", "holdout"])
def test_labels_keep_their_kind(name, dtype):
    X, y = blobs()
    y = NAMES[y].astype(object) if dtype is object else y.astype(dtype)
    model = make(name).fit(X, y)
    label = run(assert_serves(model, X, 1e-4), X)[0]
    assert type(label.tolist()[0]) is type(y.tolist()[0])


@pytest.mark.parametrize(
    ("wrapped", "tolerance"),
    [
        (make_pipeline(StandardScaler(), "passthrough", LogisticRegression()), 1e-11),
        (GridSearchCV(RidgeClassifier(), {"alpha": [1, 10]}, cv=2), 1e-11),
        (LinearSVC(), 1e-11),
        (GaussianNB(), 1e-11),
        (KNeighborsClassifier(), 1e-11),
        (make("prior"), 1e-11),
        (make("selector"), 1e-11),
        (SVC(), 1e-4),
        (GradientBoostingClassifier(n_estimators=5, random_state=0), 1e-5),
    ],
    ids=lambda value: type(value).__name__,
)
@two_and_three
def test_holdout(wrapped, tolerance, shares):
    X, y, new = data(shares)
    assert_serves(HoldoutClassifier(wrapped, random_state=0).fit(X, y), new, tolerance)


@pytest.mark.parametrize(
    "forest", [RandomForestClassifier(10, random_state=0), DecisionTreeClassifier(random_state=0)]
)
@two_and_three
def test_forests_break_ties_and_treat_gaps_as_in_python(forest, shares):
    X, y = blobs(600, shares=shares, radius=0.5)
    X[::7, 0] = np.nan
    model = HoldoutClassifier(forest, random_state=0).fit(X, y)
    cuts = getattr(model.estimator_, "estimators_", [model.estimator_])[0].tree_.threshold
    on_cuts = np.column_stack([cuts, cuts])[np.isfinite(cuts)]
    assert_serves(model, np.vstack([X, on_cuts]), 1e-15)


@pytest.mark.parametrize(
    "wrapped",
    [
        LogisticRegression(),
        make("prior"),
        RandomForestClassifier(10, max_depth=3, random_state=0),
        SVC(),
    ],
    ids=lambda model: type(model).__name__,
)
@pytest.mark.parametrize("goal", ["recall", "precision", "abstain"])
@two_and_three
def test_thresholds(wrapped, goal, shares):
    X, y = blobs(1500, shares=shares, radius=1.0 if shares == TWO else 1.4)
    risk = {"recall": Recall(0), "precision": Precision(1), "abstain": "error"}[goal]
    target, abstain = (0.16, -1) if goal == "abstain" else (0.8, None)
    model = ThresholdClassifier(
        wrapped, risk, target, abstain=abstain, prior_fraction=0.15, random_state=0
    ).fit(X, y)
    assert (model.predict(X) != model.estimator_.predict(X)).any()
    if goal == "abstain":
        (label,) = run(export(model, X), X)
        assert label.tolist() == model.predict(X).tolist()
    else:
        assert_serves(model, X, 1e-4 if isinstance(wrapped, SVC) else 1e-11)


@pytest.mark.parametrize(("names", "abstain"), [(NAMES, "?"), (NAMES, -1), (np.arange(2), "?")])
def test_answers_are_texts_if_one_of_them_is(names, abstain):
    X, y = blobs(900, radius=1.0)
    model = ThresholdClassifier(LogisticRegression(), "error", 0.1, abstain=abstain, random_state=0)
    expected = model.fit(X, names[y]).predict(X).tolist()
    assert abstain in expected
    assert run(export(model, X), X)[0].tolist() == [str(answer) for answer in expected]


@pytest.mark.parametrize(
    "wrapped", [LogisticRegression(), GradientBoostingClassifier(n_estimators=3, random_state=0)]
)
@pytest.mark.parametrize("seed", range(3))
def test_single_precision_keeps_the_rows_that_tie_at_a_recalls_threshold(wrapped, seed):
    X, y = blobs(600, seed, radius=1.0)
    X = X.round() * 0.7
    model = ThresholdClassifier(wrapped, Recall(1), 0.8, random_state=0).fit(X, y)
    assert np.isclose(model.estimator_.predict_proba(X)[:, 1], model.threshold_, 1e-9, 0).sum() > 1
    single = X.astype(np.float32)
    label, scores = run(export(model, single), single)
    assert label.tolist() == (scores > 0).tolist() == model.predict(X).tolist()


@two_and_three
def test_scores_where_every_row_reaches_the_threshold(shares):
    X, y = blobs(600, shares=shares)
    model = ThresholdClassifier(LinearSVC(), Precision(1), 0.05, random_state=0).fit(X, y)
    assert model.threshold_ == -np.inf
    assert_serves(model, X)


def test_frozen_models_and_steps():
    X, y, new = data()
    other = blobs(seed=2)[0], 7 * blobs(seed=2)[1] - 2
    frozen = FrozenEstimator(make_pipeline(StandardScaler(), LogisticRegression()).fit(*other))
    assert_serves(ThresholdClassifier(frozen, Recall(5), 0.8, random_state=0).fit(X, y), new)
    with pytest.warns(CertificateWarning, match="frozen"):
        model = HoldoutClassifier(frozen, random_state=0).fit(X, y)
    assert_serves(model, new)
    steps = FrozenEstimator(make_pipeline(StandardScaler(), PCA()).fit(other[0]))
    model = make_pipeline(steps, make("prior")).fit(X, y)
    assert_serves(model, new)
    assert_serves(model, new.astype(np.float32), 1e-4)


@pytest.mark.parametrize("wrapped", [LogisticRegression(), LinearSVC()])
@pytest.mark.parametrize(("shares", "kept"), [(TWO, [1]), (THREE, [1]), (THREE, [0, 2])])
def test_prior_rows_that_lack_a_class(wrapped, shares, kept):
    X, y = blobs(300, shares=shares)
    mask = np.isin(y, kept) & (np.arange(300) < 100)
    for model in (HoldoutClassifier(wrapped), ThresholdClassifier(wrapped, Recall(NAMES[1]), 0.7)):
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "The prior rows have only one|.*prior_mask follows")
            model.fit(X, NAMES[y], prior_mask=mask)
            assert_serves(model, X)


def test_a_wrapped_model_without_scores_gives_labels_only():
    X, y, new = data()
    members = [("a", LogisticRegression()), ("b", GaussianNB()), ("c", DecisionTreeClassifier())]
    vote = VotingClassifier(members, flatten_transform=False)
    model = HoldoutClassifier(vote, random_state=0).fit(X, y)
    (label,) = run(export(model, new), new)
    assert label.tolist() == model.predict(new).tolist()


@pytest.mark.parametrize(
    "estimator",
    [
        make("prior"),
        make_pipeline(StandardScaler(), PCA(), make("prior")),
        make_sampling_pipeline(RandomUnderSampler(random_state=0), make("prior")),
        [make("parzen"), make_pipeline(StandardScaler(), make("prior"))],
    ],
    ids=["plain", "pipeline", "sampler", "list"],
)
@pytest.mark.parametrize("refit", [False, True])
def test_the_selector_carries_a_certificate_unless_it_refits(estimator, refit):
    X, y, new = data(THREE)
    search = PACBayesModelSelector(estimator, {}, refit=refit).fit(X, y)
    assert (carried(assert_serves(search, new.astype(np.float32))) is None) == refit
    assert (carried(export(search.best_estimator_, new)) is None) == refit
    assert carried(export(search.certified_estimator_, new)) is not None


def test_data_frames():
    X, y, _ = data()
    frame = pd.DataFrame({"a": X[:, 0], "b": X[:, 1].round().astype(int)})
    model = make("prior").fit(frame, y)
    assert_serves(model, frame)
    with pytest.raises(ValueError, match="columns"):
        export(model, frame[["b", "a"]])
    frame["kind"] = NAMES[np.arange(len(X)) % 3]
    columns = make_column_transformer((StandardScaler(), ["a", "b"]), (OneHotEncoder(), ["kind"]))
    assert_serves(
        PACBayesModelSelector(make_pipeline(columns, make("prior")), {}).fit(frame, y), frame
    )


def test_texts_with_options_for_a_steps_converter():
    X, y = blobs()
    texts = np.array([f"Left{a:.0f} right{b:.0f}" for a, b in X + 9], object)
    steps = make_pipeline(CountVectorizer(), make("prior", kernel="linear"))
    search = PACBayesModelSelector(steps, {}).fit(texts, y)
    session = export(search, texts, options={CountVectorizer: {"separators": [" "]}})
    with pytest.raises(ValueError, match="split a text into words"):
        export(search, texts, options={CountVectorizer: {"separators": [","]}})
    assert run(session, texts)[0].tolist() == search.predict(texts).tolist()


def test_a_converter_that_disagrees_with_python_is_refused():
    class Flipped(LogisticRegression):
        def predict_proba(self, X):
            return super().predict_proba(X)[:, ::-1]

    skl2onnx.update_registered_converter(
        Flipped,
        "Flipped",
        skl2onnx.common.shape_calculator.calculate_linear_classifier_output_shapes,
        skl2onnx.operator_converters.linear_classifier.convert_sklearn_linear_classifier,
        options={"zipmap": None, "nocl": None, "raw_scores": None},
    )
    X, y = blobs()
    with pytest.raises(ValueError, match="converter for Flipped computes something else"):
        export(ThresholdClassifier(Flipped(), Recall(1), 0.7).fit(X, y), X)


def test_a_breach_warns_at_export_and_stays_in_the_file():
    X, y, new = data()
    with warnings.catch_warnings(action="ignore", category=CertificateWarning):
        model = make_pipeline(PCA(), make("prior")).fit(X, y)
    with pytest.warns(CertificateWarning):
        session = export(model, new)
    assert carried(session).breaches == ("no_earlier_fit",)
    assert run(session, new)[0].tolist() == model.predict(new).tolist()


def test_only_the_model_that_answers_lends_its_certificate():
    X, y, new = data()
    inner = HoldoutClassifier(LogisticRegression(), random_state=0)
    vote = VotingClassifier([("a", inner), ("b", GaussianNB())], flatten_transform=False)
    vote.set_params(voting="soft").fit(X, y)
    for model in (vote, GaussianNB().fit(X, y), GridSearchCV(inner, {}, cv=2).fit(X, y)):
        assert not to_onnx(model, new).metadata_props


@pytest.mark.parametrize(
    "model",
    [
        make("prior"),
        HoldoutClassifier(RandomForestClassifier(3), random_state=0),
        HoldoutClassifier(make_pipeline(StandardScaler(), SVC()), random_state=0),
        make_pipeline(FrozenEstimator(PCA().fit(blobs(seed=2)[0])), make("prior")),
    ],
    ids=["kernel", "forest", "borrowed", "pipeline"],
)
@pytest.mark.parametrize("options", [None, {"zipmap": False}])
def test_a_file_takes_an_empty_batch_with_or_without_options(model, options):
    X, y, new = data(THREE)
    session = export(model.fit(X, y), X, options=options)
    assert run(session, new)[0].tolist() == model.predict(new).tolist()
    assert [output.shape for output in run(session, new[:0])] == [(0,), (0, 3)]
    assert carried(session) is not None


class Derived(PriorSVC):
    """Only our exact classes are known to predict as their converters do."""


@pytest.mark.parametrize(
    ("model", "cause"),
    [
        (make("prior", kernel=rbf_kernel), "callable kernel"),
        (make("selector", kernel=rbf_kernel), "callable kernel"),
        (Derived(solver="dual"), "Derived: it has no converter"),
        (HoldoutClassifier(NearestCentroid()), "NearestCentroid: skl2onnx has no converter"),
        (
            HoldoutClassifier(make_pipeline(LinearDiscriminantAnalysis(), GaussianNB())),
            "LinearDiscriminantAnalysis as a step",
        ),
        (
            ThresholdClassifier(GaussianNB(), "error", 0.3, abstain="5"),
            "cannot be told apart",
        ),
    ],
)
def test_refusals_name_their_cause(model, cause):
    X, y, new = data()
    with pytest.raises(ValueError, match=cause):
        export(model.fit(X, y), new)


def test_networks_are_refused():
    nn = pytest.importorskip("skpacbayes.nn", exc_type=ImportError)
    with pytest.raises(ValueError, match="it is a network"):
        export(nn.PACBayesNetClassifier(), np.zeros((1, 2)))


def test_structured_models_are_refused():
    X, y = blobs(60)
    model = StructuredProbit(Multilabel(), random_state=0).fit(X, np.column_stack([y, 1 - y]))
    with pytest.raises(ValueError, match="it predicts structures"):
        export(model, X)


def test_bad_arguments():
    X, y, new = data()
    with pytest.raises(NotFittedError):
        export(make("prior"), new)
    with pytest.raises(ValueError, match="not a classifier"):
        export(StandardScaler().fit(X), new)
    model = make("prior").fit(X, y)
    with pytest.raises(ValueError, match="X must hold rows"):
        export(model, new[:0])
    with pytest.raises(ValueError, match="contains NaN"):
        export(model, new * np.nan)
    with pytest.raises(ValueError, match="X has 1 features"):
        export(model, new[:, :1])
    with pytest.raises(ValueError, match="table of numbers"):
        export(model, new.astype(str))
    with pytest.raises(ValueError, match="at least 13"):
        export(model, new, target_opset=12)


def test_without_the_extra_the_import_says_what_to_install():
    program = "import sys; sys.modules['skl2onnx'] = None; import skpacbayes.onnx"
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert "skpacbayes[onnx]" in result.stderr.splitlines()[-1]


def test_a_centred_polynomial_kernel():
    X, y, new = data()
    assert_serves(make("prior", kernel="poly").fit(X + 100, y), new + 100)
