"""Rows that depend on each other are a breach, and independent ones are none in any order."""

import numpy as np
import pandas as pd
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from scipy import sparse
from scipy.signal import lfilter
from sklearn import datasets
from sklearn.compose import make_column_transformer
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, scale
from sklearn.tree import DecisionTreeClassifier

from skpacbayes import HoldoutClassifier, certify, verify_certificate


def noise(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape)


def fit(X, y, model=None, **params):
    return HoldoutClassifier(model or DummyClassifier(), random_state=0).fit(X, y, **params)


def causes(certificate):
    return " ".join(check["cause"] or "" for check in certificate.checks).strip()


def constant(rows):
    return np.zeros(rows.shape[0], int)


def series(memory):
    values = lfilter([1], [1, -memory], noise(1000, 11), axis=0)
    return values[:, :10], (values[:, 10] > 0).astype(int)


def visits(each):
    patients = np.arange(2000) // each
    return noise(2000, 6)[patients] + 0.1 * noise(2000, 6, seed=1), patients % 2


def with_text_and_gaps(X):
    frame = pd.DataFrame(X).add_prefix("x").mask(noise(*X.shape, seed=5) > 2.3)
    return frame.assign(site="north", day=pd.date_range("2020", periods=len(X)))


DEPENDENT = {
    "slow": lambda: series(0.99),
    "quicker": lambda: series(0.9),
    "pairs": lambda: visits(2),
    "visits": lambda: visits(10),
    "long_stays": lambda: visits(40),
}


@pytest.mark.parametrize("form", [np.asarray, with_text_and_gaps, sparse.csr_array])
@pytest.mark.parametrize("kind", DEPENDENT)
def test_rows_like_their_neighbours(kind, form):
    X, y = DEPENDENT[kind]()
    for certificate in (fit(form(X), y).certificate_, certify(constant, form(X), y)):
        assert certificate.breaches == ("iid_rows",)
        assert "next to them" in causes(certificate)
    assert not fit(form(X), y, groups=np.arange(len(y)) // 40).certificate_.breaches


@pytest.mark.parametrize(("memory", "width", "stride"), [(0, 8, 1), (0.95, 4, 1), (0.5, 128, 64)])
def test_sliding_windows(memory, width, stride):
    X = sliding_window_view(lfilter([1], [1, -memory], noise(300 * stride)), width)[::stride]
    for form in (X, scale(X), X[::-1]):
        assert "sliding windows" in causes(fit(form, np.arange(len(X)) % 2).certificate_)


def test_a_stray_cell_hides_no_series():
    X, y = series(0.99)
    frame = pd.DataFrame(X).add_prefix("x").astype(str)
    frame.iloc[7] = "?"
    assert "next to them" in causes(certify(constant, frame, y))


def test_rows_that_tie_in_what_x_is_sorted_by_are_no_evidence():
    X, y = visits(4)
    X[:, 0] = np.sort(noise(500)).repeat(4)
    assert not causes(certify(constant, X, y))
    X[:, 0] = scale(np.arange(2000) // 4)  # but an id is evenly spaced
    assert "next to them" in causes(certify(constant, X, y))


def test_correlated_columns_of_independent_rows_are_no_windows():
    for seed in range(40):
        X = noise(42, 1, seed=seed) * (-1) ** np.arange(400) + noise(42, 400, seed=seed + 99) / 2
        assert not causes(certify(lambda X: X[:, 0] > 0, X, X[:, 1] < 0))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(("width", "share"), [(2, 0.1), (6, 0.25), (40, 0.05)])
def test_interpolated_rows(width, share, dtype):
    smote = pytest.importorskip("imblearn.over_sampling").SMOTE(random_state=0)
    X, y = smote.fit_resample(noise(800, width).astype(dtype), np.arange(800) < 800 * share)
    some = np.random.default_rng(0).permutation(len(y))[: len(y) * 3 // 4]
    for rows in (slice(None), some):
        assert "SMOTE" in causes(fit(scale(X[rows].astype(float)), y[rows]).certificate_)


@pytest.mark.parametrize("sampler", ["SMOTE", "RandomOverSampler"])
def test_prior_rows_of_your_own_may_be_oversampled(sampler):
    sampler = getattr(pytest.importorskip("imblearn.over_sampling"), sampler)(random_state=0)
    X, y = noise(1200, 4), np.arange(1200) % 10 == 0
    more = sampler.fit_resample(X[:600], y[:600])
    X, y = np.r_[X[600:], more[0]], np.r_[y[600:], more[1]]
    checks = fit(X, y, prior_mask=np.arange(len(y)) >= 600).certificate_.checks
    assert not any(check["cause"] for check in checks if check["code"] == "iid_rows")


def numbered():
    frame = pd.DataFrame(noise(800, 2), columns=["a", "b"]).assign(id=5000 + 3 * np.arange(800))
    frame = frame.sample(frac=0.5, random_state=0)
    return frame, (frame["id"] > 6200).to_numpy()


def test_a_column_that_numbers_the_rows_is_named():
    frame, y = numbered()
    tree, polars = DecisionTreeClassifier(random_state=0), pytest.importorskip("polars")
    named = {"'id'": [frame, polars.DataFrame(frame.to_dict("list"))]}
    table = frame.to_numpy()
    named["2"] = [table, table.tolist(), scale(table), sparse.csr_array(table)]
    for name, forms in named.items():
        for X in forms:
            assert f"column {name} numbers the rows" in causes(fit(X, y, tree).certificate_)
    scaled = make_pipeline(MinMaxScaler(), HoldoutClassifier(tree, random_state=0)).fit(frame, y)
    assert "column 'id' numbers the rows" in causes(scaled[-1].certificate_)


def test_row_numbers_that_the_model_ignores_are_harmless():
    frame, y = numbered()
    without = make_column_transformer(("drop", ["id"]), remainder="passthrough")
    model = fit(frame, y, make_pipeline(without, LogisticRegression()))
    assert verify_certificate(model, frame, y)


def test_a_function_may_look_answers_up_by_number():
    answers = noise(300) > 0
    assert not certify(lambda rows: answers[rows], range(300), answers).breaches


def test_whole_numbers_that_differ_by_chance_number_nothing():
    X = np.random.default_rng(0).integers(10**7, size=(500, 3))
    assert not fit(X, X[:, 0] > 5e6, DecisionTreeClassifier()).certificate_.breaches


def test_dask_data_is_checked_too():
    dd = pytest.importorskip("dask.dataframe")
    X, y = series(0.99)
    frame = dd.from_pandas(pd.DataFrame(X).assign(y=y), npartitions=4)
    assert "next to them" in causes(certify(constant, frame.drop(columns="y"), frame["y"]))
    table, y = numbered()
    frame = dd.from_pandas(table.assign(y=y), npartitions=4)
    found = certify(lambda rows: rows["id"] > 6200, frame.drop(columns="y"), frame["y"])
    assert "column 'id'" in causes(found)


def lattice(*sizes):
    axes = np.meshgrid(*(np.linspace(-1, 1, size) for size in sizes))
    X = np.stack(axes, axis=-1).reshape(-1, len(sizes))
    return X, (X**2).sum(axis=1) < 0.6


def tied(n, width, scatter):
    x = noise(n, 1)
    return np.c_[x, x + scatter * noise(n, width, seed=1)], x[:, 0] + noise(n, seed=2) > 0


def formulas(n):
    x = np.random.default_rng(0).uniform(-3, 3, n)
    return np.c_[x, x**2, x**3, np.sin(x), np.cos(2 * x), abs(x)], x > 0


def rounded(n):
    y = np.arange(n) % 2
    return (noise(n, 2) * (1 + 9 * y[:, None])).round(1), y


INDEPENDENT = {
    **{
        name: lambda name=name: getattr(datasets, f"load_{name}")(return_X_y=True)
        for name in ("iris", "wine", "breast_cancer", "digits")
    },
    "moons": lambda: datasets.make_moons(300, random_state=0),
    "thin_moons": lambda: datasets.make_moons(300, noise=0.01, random_state=0),
    "circles": lambda: datasets.make_circles(500, noise=0.02, random_state=0),
    "small_classes": lambda: datasets.make_blobs(400, 8, centers=40, random_state=0),
    "line": lambda: lattice(500),
    "plane": lambda: lattice(30, 40),
    "box": lambda: lattice(5, 6, 7, 8),
    "rounded": lambda: rounded(2000),
    "formulas": lambda: formulas(1000),
    **{
        f"tied_{n}_{width}_{scatter}": lambda own=(n, width, scatter): tied(*own)
        for n, width in [(100, 30), (300, 10), (1000, 2)]
        for scatter in (0, 0.01, 0.1)
    },
}


@pytest.mark.parametrize("kind", INDEPENDENT)
def test_independent_rows_are_no_breach_however_they_are_sorted(kind):
    X, y = INDEPENDENT[kind]()
    y = y.astype(int)
    for key in (np.arange(len(y)), y, *X.T[:: max(X.shape[1] // 6, 1)], -X[:, 0]):
        rows = np.argsort(key, kind="stable")
        assert not causes(certify(constant, X[rows], y[rows]))


@pytest.mark.parametrize("size", [1e-160, 1e200, np.nan])
def test_the_checks_take_numbers_of_any_size(size):
    assert not certify(constant, noise(300, 3) * size, np.arange(300) % 2).breaches
