"""Inputs that break similar libraries."""

import copy
import pickle
import warnings
from functools import cache

import numpy as np
import pandas as pd
import pytest
from samples import ALL, GAUSSIAN, KERNEL, SOLVED, blobs, certified, each, figures, make, parabola
from scipy import sparse
from sklearn.compose import make_column_transformer
from sklearn.dummy import DummyClassifier
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler

from skpacbayes import PACBayesModelSelector, verify_certificate

X, y = parabola()
QUERY = parabola(seed=1)[0]

# One estimator for each of the three programmes, and the two that solve them in a loop.
_PRIMAL = {
    "origin": {},
    "prior": {"posterior_C": "tied", "eta": 1},
    "eta": {"posterior_C": "tied"},
    "probit_origin": {},
    "compression": {"max_picks": 2},
}


def both_solvers(names):
    cases = [pytest.param(name, {}, 200, id=name) for name in names] + [
        pytest.param(name, {**params, "solver": "cvxpy"}, 60, id=f"{name}-cvxpy")
        for name, params in _PRIMAL.items()
    ]
    return pytest.mark.parametrize(("name", "params", "n"), cases)


@both_solvers(SOLVED)
def test_a_hopeless_programme_ends_with_a_true_certificate(name, params, n):
    noise = np.random.default_rng(0).integers(2, size=n)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        model = make(name, C=1e10, sigma=1e3, **params).fit(X[:n], noise)
    assert verify_certificate(model, X[:n], noise)
    assert not model.certificate_.informative


@both_solvers([*SOLVED, "selector"])
def test_stopping_early_warns_and_certifies_the_weights_returned(name, params, n):
    model = make(name, C=1e4, tol=1e-12, max_iter=2, **params)
    if name == "selector":
        model.set_params(param_grid={"C": [1e3, 1e4]})
    noisy = y[:n] ^ (np.arange(n) % 5 == 0)
    with pytest.warns(ConvergenceWarning, match="certificate holds"):
        model.fit(X[:n], noisy)
    assert verify_certificate(model, X[:n], noisy)


@both_solvers(ALL)
def test_offsets_and_float32_change_nothing_but_rounding(name, params, n):
    if name == "holdout":  # libsvm does not centre its rows
        params = {"estimator": make("origin")}
    plain = make(name, **params).fit(X[:n], y[:n])
    for change in (lambda A: A + 1e8, lambda A: A + 1.7e9, np.float32):
        model = make(name, **params).fit(change(X[:n]), y[:n])
        assert figures(model) == pytest.approx(figures(plain), rel=0.01)
        assert np.mean(model.predict(change(QUERY)) == plain.predict(QUERY)) >= 0.995


@both_solvers(KERNEL)
def test_rows_without_weight_keep_their_positions(name, params, n):
    weight = (np.arange(n) >= n // 4).astype(float)
    model = make(name, **params).fit(X[:n], y[:n], weight)
    np.testing.assert_array_equal(X[model.support_], model.support_vectors_)
    assert model.certificate_.n_bound_rows == (~model.prior_mask_).sum()
    assert model.support_.min() >= n // 4


@both_solvers([*KERNEL, "selector"])
def test_a_margin_of_zero_follows_one_tie_rule(name, params, n):
    model = make(name, fit_intercept=False, **params).fit(X[:n], np.where(y[:n], "b", "a"))
    query = np.vstack([[1e6, 1e6], QUERY])
    scores = model.decision_function(query)
    assert scores[0] == 0
    np.testing.assert_array_equal(model.predict(query), np.where(scores > 0, "b", "a"))


@each(KERNEL)
def test_a_tie_among_three_classes_goes_to_the_first(name):
    model = make(name, fit_intercept=False).fit(*blobs(90, shares=(0.2, 0.4, 0.4)))
    assert not model.decision_function([[1e6, 1e6]]).any()
    assert model.predict([[1e6, 1e6]]) == [0]


@both_solvers(ALL)
def test_labels_of_any_type_give_one_certificate(name, params, n):
    plain = make(name, **params).fit(X[:n], y[:n])
    text = np.array(["no", "yes"])
    for values in (np.array([-1, 1]), np.array([3.0, 7.0]), np.array([False, True]), text):
        labels = pd.Series(pd.Categorical(text[y[:n]])) if values is text else values[y[:n]]
        model = make(name, **params).fit(X[:n], labels)
        assert figures(model) == figures(plain)
        assert list(model.certificate_.class_bounds) == values.tolist()
        predicted = model.predict(QUERY)
        np.testing.assert_array_equal(predicted, values[plain.predict(QUERY)])
        assert predicted.dtype == np.asarray(labels).dtype


def table():
    frame = pd.DataFrame({"a": X[:, 0], "b": X[:, 1], "city": np.where(y, "Oslo", "Rome")})
    frame.loc[::7, "a"] = np.nan
    return frame.set_axis(np.random.default_rng(0).permutation(len(y)))


def behind_columns(name, **encoding):
    columns = make_column_transformer(
        (SimpleImputer(), ["a", "b"]), (OneHotEncoder(**encoding), ["city"])
    )
    return PACBayesModelSelector(make_pipeline(columns, make(name)), {})


@each(["origin", "prior", "compression", "holdout"])
def test_a_mixed_frame_reaches_the_transformer_intact_and_goes_by_position(name):
    frame, seen = table(), []
    search = behind_columns(name)
    search.estimator.steps.insert(0, ("spy", FunctionTransformer(lambda A: seen.append(A) or A)))
    search.fit(frame, pd.Series(y, index=frame.index[::-1]))
    pd.testing.assert_frame_equal(seen[0], frame.iloc[np.flatnonzero(search.prior_mask_)])
    assert figures(search) == figures(behind_columns(name).fit(frame.reset_index(drop=True), y))
    assert list(search.feature_names_in_) == ["a", "b", "city"]
    assert verify_certificate(search, frame, y)


@each(["prior", "probit", "holdout"])
def test_a_category_that_the_prior_rows_lack(name):
    frame = table()
    search = behind_columns(name, handle_unknown="ignore")
    frame.iloc[np.flatnonzero(~search.fit(frame, y).prior_mask_)[0], 2] = "Lima"
    assert search.fit(frame, y).certificate_.informative
    with pytest.raises(ValueError, match='handle_unknown="ignore"'):
        behind_columns(name).fit(frame, y)


def test_a_category_that_the_prior_rows_lack_inside_a_holdout():
    frame = table()
    model = make("holdout", estimator=behind_columns("origin").estimator)
    frame.iloc[np.flatnonzero(~model.fit(frame, y).prior_mask_)[0], 2] = "Lima"
    with pytest.raises(ValueError, match='handle_unknown="ignore"'):
        model.fit(frame, y)


@each(KERNEL)
def test_a_text_without_known_words_counts_as_an_error(name):
    texts = [f"{'good' if label else 'poor'} item{i}" for i, label in enumerate(y)]
    texts[::4] = [f"other{i}" for i in range(50)]
    words = TfidfVectorizer(vocabulary=["good", "poor"])
    model = make(name, kernel="linear", fit_intercept=False)
    search = PACBayesModelSelector(make_pipeline(words, model), {}).fit(texts, y)
    empty = np.mean(np.flatnonzero(~search.prior_mask_) % 4 == 0)
    terms = search.certificate_.terms
    assert np.isfinite(search.decision_function(texts)).all()
    assert empty < search.certificate_.risk_bound < 1
    assert name not in GAUSSIAN or terms["gibbs_bound"]["empirical_loss"] >= empty - 1e-12
    assert verify_certificate(search, texts, y)


@pytest.mark.filterwarnings("ignore:The prior rows have only one class")
@pytest.mark.parametrize("rows", [2, 6, 20])
@both_solvers(ALL)
def test_a_handful_of_rows_gives_an_uninformative_certificate(name, params, n, rows):
    labels = np.arange(rows) % 2
    model = make(name, **params).fit(X[:rows], labels)
    assert all(0 < bound <= 1 for bound in figures(model))
    assert "uninformative" in str(model.certificate_).splitlines()[0]
    assert set(model.predict(QUERY)) <= {0, 1}
    assert verify_certificate(model, X[:rows], labels)


@pytest.mark.filterwarnings("ignore:The prior rows have only one class")
@pytest.mark.parametrize("rows", [2, 3, 6])
@each(["origin", "prior", "probit", "compression", "holdout"])
def test_a_search_on_a_handful_of_rows(name, rows):
    grid = {"estimator__C" if name == "holdout" else "C": [0.1, 10.0]}
    search = PACBayesModelSelector(make(name), grid).fit(X[:rows], np.arange(rows) % 3)
    assert not search.certificate_.informative


@both_solvers(ALL)
def test_copied_rows_fit_and_are_a_breach(name, params, n):
    stacked, labels = np.tile(X[: n // 2], (2, 1)), np.tile(y[: n // 2], 2)
    model = make(name, **params).fit(stacked, labels)
    assert model.certificate_.breaches == ("iid_rows",)
    assert model.score(stacked, labels) > 0.6


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array, pd.DataFrame, np.ndarray.tolist])
def test_copies_are_seen_in_any_container_and_natural_repeats_are_not(form):
    rng = np.random.default_rng(0)
    model = make("holdout", estimator=DummyClassifier())
    assert model.fit(form(np.vstack([X, X[:150]])), np.r_[y, y[:150]]).certificate_.breaches
    days = np.column_stack([X, 1.7e18 + 8.64e13 * (np.arange(200) % 20)])
    for natural in (np.vstack([X[:170], X[:30]]), rng.integers(3, size=(200, 3)), days):
        assert not model.fit(form(natural), y).certificate_.breaches


@cache
def fitted(name):
    return make(name).fit(X, y)


def spoilt(value):
    return np.where(np.arange(X.size).reshape(X.shape) == 11, value, X)


BAD = {
    "nan": ({"X": spoilt(np.nan)}, {}, "NaN"),
    "infinity": ({"X": spoilt(np.inf)}, {}, "infinity"),
    "one_class": ({"y": 0 * y}, {}, "one class"),
    "continuous": ({"y": X[:, 0]}, {}, "continuous"),
    "missing_label": ({"y": np.array([None, *y[1:].astype(str)])}, {}, "missing"),
    "short_y": ({"y": y[1:]}, {}, "inconsistent"),
    "delta_0": ({}, {"delta": 0}, "delta"),
    "delta_1.5": ({}, {"delta": 1.5}, "delta"),
    "delta_nan": ({}, {"delta": np.nan}, "delta"),
    "risk": ({}, {"risk": "brier"}, "risk"),
    "fraction": ({}, {"prior_fraction": 1}, "prior_fraction"),
    "no_weight": ({"sample_weight": 0 * y}, {}, "zero"),
    "negative_weight": ({"sample_weight": 2 * y - 1}, {}, "negative"),
    "positions": ({"prior_mask": np.arange(50)}, {}, "not positions"),
    "full_mask": ({"prior_mask": y >= 0}, {}, "no rows for the bound"),
    "short_mask": ({"prior_mask": y[1:] > 0}, {}, "one entry per row"),
}


@pytest.mark.parametrize("fault", BAD)
@each(ALL)
def test_bad_input_names_its_cause_and_leaves_no_stale_certificate(name, fault):
    arguments, params, cause = BAD[fault]
    model = copy.deepcopy(fitted(name))
    (model.estimator if name == "selector" else model).set_params(**params)
    with pytest.raises(ValueError, match=cause):
        model.fit(**{"X": X, "y": y, **arguments})
    assert not [attribute for attribute in vars(model) if attribute.endswith("_")]
    with pytest.raises(NotFittedError):
        model.predict(X)


@each([*KERNEL, "selector"])
def test_an_interrupted_fit_leaves_no_certificate(name):
    def interrupt(A, B):
        raise KeyboardInterrupt

    model = make(name).fit(X[:40], y[:40])
    (model.estimator if name == "selector" else model).set_params(kernel=interrupt)
    with pytest.raises(KeyboardInterrupt):
        model.fit(X, y)
    assert not hasattr(model, "certificate_")


@both_solvers([*KERNEL, "selector"])
def test_a_kernel_that_is_not_one_is_refused(name, params, n):
    distances = np.abs(X[:n, :1] - X[:n, 0])
    for matrix, cause in [
        (distances, "not positive semidefinite"),
        (np.tanh(X[:n] @ X[:n].T), "not positive semidefinite"),
        (np.triu(np.exp(-distances)), "not symmetric"),
        (X[:n], "square"),
    ]:
        with pytest.raises(ValueError, match=cause):
            make(name, kernel="precomputed", **params).fit(matrix, y[:n])
    with pytest.raises(ValueError, match="not positive semidefinite"):
        make(name, kernel=lambda A, B: np.tanh(A @ B.T), **params).fit(X[:n], y[:n])


@pytest.mark.parametrize("kernel", ["rbf", "linear", "laplacian"])
@each(ALL)
def test_input_is_never_modified_or_kept(name, kernel):
    # Unsorted and repeated entries tempt a reader to tidy up in place.
    values = np.column_stack([X[:, 1], X[:, 0] / 2, X[:, 0] / 2])[:60].ravel()
    layout = np.tile([1, 0, 0], 60).astype("i4"), 3 * np.arange(61, dtype="i4")
    untidy = sparse.csr_matrix((values.copy(), *copy.deepcopy(layout)))
    given = [X[:60].copy(), y[:60].copy(), 1.0 + y[:60], np.arange(60) % 2 == 0]
    for array in given:
        array.flags.writeable = False
    model = make(name, **({} if name == "holdout" else {"kernel": kernel}))
    model.fit(*given[:3], prior_mask=given[3])
    kept = [v for v in vars(certified(model)).values() if isinstance(v, np.ndarray)]
    assert not any(np.shares_memory(one, other) for one in kept for other in given)
    if name != "holdout":  # what its estimator does with a query is not ours to answer for
        model.fit(untidy, y[:60]).predict(untidy)
        np.testing.assert_array_equal(untidy.data, values)
        np.testing.assert_array_equal(untidy.indices, layout[0])


def shared_symbols(A, B):
    return np.array([[len(symbols(a) & symbols(b)) for b in B] for a in A])


def symbols(row):
    if isinstance(row, np.ndarray):
        return set(row.ravel().tolist())
    assert not isinstance(next(iter(row)), float), "whole numbers were turned into floats"
    return set(row)


def spelt(label, i):
    return "ab"[label] + "cdefgh"[i % 6] * (1 + i % 3) + chr(200 + i)


OBJECTS = {
    "texts": lambda words: words,
    "text_array": np.array,
    "series": lambda words: pd.Series(words, index=np.arange(len(words))[::-1]),
    "words": lambda words: [list(word) for word in words],
    "numbers": lambda words: [[ord(letter) for letter in word] for word in words],
    "records": lambda words: [dict.fromkeys(word, 1) for word in words],
    "signals": lambda words: [np.array([[ord(letter) for letter in word]]) for word in words],
    "images": lambda words: np.array([[[ord(w[0]), ord(w[-1])]] for w in words]),
}


@pytest.mark.parametrize(
    ("name", "form"),
    [*((name, "texts") for name in KERNEL), *(("selector", form) for form in OBJECTS)],
)
def test_a_callable_kernel_takes_any_objects(name, form):
    labels = y[:60]
    words = [spelt(label, i) for i, label in enumerate(labels)]
    rows = OBJECTS[form](words)
    model = pickle.loads(pickle.dumps(make(name, kernel=shared_symbols).fit(rows, labels)))
    gram = shared_symbols(rows, rows)
    oracle = make(name, kernel="precomputed").fit(gram, labels)
    assert figures(model) == pytest.approx(figures(oracle))
    np.testing.assert_array_equal(model.predict(rows), oracle.predict(gram))
    assert model.predict(OBJECTS[form](words[:1])) == oracle.predict(gram[:1])
    assert verify_certificate(model, rows, labels)


@pytest.mark.parametrize("library", ["pyarrow", "polars"])
@each([*ALL, "steps"])
def test_other_libraries_frames_give_the_same_certificate(name, library):
    module = pytest.importorskip(library)
    build = module.table if library == "pyarrow" else module.DataFrame
    frame = build({"a": X[:, 0], "b": X[:, 1]})
    labels = build({"y": y})["y"]

    def model():
        steps = make_pipeline(StandardScaler(), make("prior"))
        return PACBayesModelSelector(steps, {}) if name == "steps" else make(name)

    framed, plain = model().fit(frame, labels), model().fit(X, y)
    assert figures(framed) == pytest.approx(figures(plain))
    np.testing.assert_array_equal(framed.predict(frame), plain.predict(X))
    assert verify_certificate(framed, frame, labels)


@pytest.mark.parametrize("library", ["pyarrow", "polars"])
def test_other_libraries_frames_may_mix_types(library):
    module = pytest.importorskip(library)
    if library == "polars":  # an older ColumnTransformer cannot read today's polars
        pytest.importorskip("sklearn", minversion="1.9")
    frame = (module.table if library == "pyarrow" else module.DataFrame)(table().to_dict("list"))
    search = behind_columns("prior").fit(frame, y)
    assert figures(search) == pytest.approx(figures(behind_columns("prior").fit(table(), y)))
    assert verify_certificate(search, frame, y)
    assert verify_certificate(make("holdout", estimator=search.estimator).fit(frame, y), frame, y)
