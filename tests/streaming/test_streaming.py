"""Data that is not in memory. The oracle is `certify` on the same rows in memory."""

import pickle

import numpy as np
import pandas as pd
import pytest
from samples import blobs, make, parabola
from scipy.stats import beta, binom, norm
from sklearn.base import clone
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.decomposition import KernelPCA
from sklearn.ensemble import RandomForestClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler
from sklearn.svm import SVC

from skpacbayes import PACBayesModelSelector, certify, verify_certificate
from skpacbayes._streaming import _blocks, _draw
from skpacbayes._streaming._summary import rounded_up
from skpacbayes.plotting import MarginDisplay
from skpacbayes.risks import Cost, Loss, Precision, Recall

dask = pytest.importorskip("dask")
da, dd = pytest.importorskip("dask.array"), pytest.importorskip("dask.dataframe")

NAMES = np.array(["cat", "dog", "eel"])
X, codes = blobs(3000, shares=(0.6, 0.39, 0.01))
y, SITE = NAMES[codes], np.where(X[:, 0] > 2, "north", "south")
MODEL = LogisticRegression().fit(*blobs(300, 1, shares=(0.4, 0.3, 0.3)))
COSTS = {(a, b): 1 + (a == "eel") * 4 for a in NAMES.tolist() for b in NAMES.tolist() if a != b}
SMALL = {"cache_size": 0.1}  # room for about 300 rows


def animals(rows):
    return NAMES[MODEL.predict(np.asarray(rows))]


def capped(true, guess):
    return np.minimum(np.abs(true - guess), 3)


def lazy(*arrays, rows=700):
    return [da.from_array(own, chunks=(rows, *own.shape[1:])) for own in arrays]


def mapped(folder, array):
    np.save(folder / "X.npy", array)
    return np.load(folder / "X.npy", mmap_mode="r")


def claimed(certificate):
    """List every figure of the claims and the classes, with its name."""
    found = {f"class {k}": bound for k, bound in (certificate.class_bounds or {}).items()}
    for name, claim in certificate.claims.items():
        for part, own in {"": claim, **claim.subgroups}.items():
            found |= {f"{name} {part} {k}": getattr(own, k) for k in ("bound", "estimate", "n")}
    return {name: value for name, value in found.items() if value is not None}


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr(_blocks, "_BLOCK_ROWS", 700)
    with dask.config.set(scheduler="synchronous"):
        yield


@pytest.mark.parametrize("subgroups", [None, SITE])
@pytest.mark.parametrize(
    "risk",
    [
        "error",
        "balanced",
        Cost(COSTS),
        {"a": Recall("eel"), "b": Precision("dog"), "c": Loss(lambda a, b: (a != b) * 0.3)},
    ],
)
def test_partitions_give_the_certificate_of_all_the_rows(risk, subgroups):
    order = np.argsort(codes)  # so that most partitions lack a class
    subgroups = None if subgroups is None else subgroups[order]
    whole = certify(animals, X[order], y[order], risk=risk, subgroups=subgroups)
    streamed = certify(animals, *lazy(X[order], y[order], rows=250), risk=risk, subgroups=subgroups)
    assert claimed(streamed) == pytest.approx(claimed(whole), rel=1e-12)
    assert streamed.majority_error == pytest.approx(whole.majority_error)
    for name in ("classes", "method", "n_bound_rows", "assumptions", "breaches"):
        assert getattr(streamed, name) == getattr(whole, name)


def containers(folder):
    frame = pd.DataFrame({"a": X[:, 0], "b": X[:, 1], "y": y})
    parts = dd.from_pandas(frame, npartitions=4)
    padded = dd.concat([dd.from_pandas(frame[:0], npartitions=1), parts])
    return {
        "arrays": lazy(X, y),
        "other chunks": (da.from_array(X, chunks=(900, 1)), da.from_array(y, chunks=800)),
        "labels in memory": (lazy(X)[0], y.tolist()),
        "frames": (parts[["a", "b"]], parts["y"]),
        "frame and series": (parts[["a", "b"]], frame["y"]),
        "other partitions": (parts[["a", "b"]], parts["y"].repartition(npartitions=2)),
        "unknown chunks": (parts[["a", "b"]].values, lazy(y)[0]),
        "an empty partition": (padded[["a", "b"]], padded["y"]),
        "memory map": (mapped(folder, X), y),
    }


def test_every_container_gives_the_clopper_pearson_limit_and_verifies(tmp_path):
    errors = np.sum(animals(X) != y)
    for name, data in containers(tmp_path).items():
        certificate = certify(animals, *data)
        assert certificate.risk_bound == pytest.approx(beta.ppf(0.95, errors + 1, 3000 - errors)), (
            name
        )
        assert verify_certificate(animals, *data, certificate=certificate)


def test_a_continuous_loss_is_only_ever_rounded_up():
    losses = np.append([0, 1, 5e-324, np.nextafter(1, 0)], np.geomspace(1e-9, 1, 1000))
    raised = rounded_up(losses)
    assert raised[:2].tolist() == [0, 1]
    assert ((losses <= raised) & (raised <= np.clip(losses * 1.00025, 1e-9, 1))).all()
    options = {"risk": Loss(capped, 3), "subgroups": SITE}
    whole = certify(lambda rows: rows[:, 0], X, X.sum(axis=1), **options)
    streamed = certify(lambda rows: rows[:, 0], *lazy(X, X.sum(axis=1)), **options)
    assert whole.risk_bound <= streamed.risk_bound
    assert claimed(streamed) == pytest.approx(claimed(whole), rel=2.5e-4)
    assert streamed.majority_error == pytest.approx(whole.majority_error, rel=0.02)


@pytest.mark.parametrize("kind", ["multilabel", "many labels", "many in one partition"])
def test_targets_that_are_not_listed_count_every_row(monkeypatch, kind):
    monkeypatch.setattr("skpacbayes._streaming._summary._EXAMPLES", 1)
    scale = np.where(np.arange(3000) < 700, 100, 100 if kind == "many labels" else 1)
    rows = X * scale[:, None]

    def model(rows):
        return rows > 0.2 if kind == "multilabel" else rows[:, 0].astype(int)

    targets = rows > 0 if kind == "multilabel" else rows[:, 0].round().astype(int)
    whole = certify(model, rows, targets, subgroups=SITE)
    streamed = certify(model, *lazy(rows, targets), subgroups=SITE)
    assert claimed(streamed) == pytest.approx(claimed(whole), rel=1e-12)


def test_bad_partitions_are_refused():
    frame = dd.from_pandas(pd.DataFrame({"a": X[:, 0], "b": X[:, 1], "y": y}), npartitions=3)
    turned = frame["y"].map_partitions(lambda part: part[::-1], clear_divisions=True)
    for data, options, message in [
        ((frame[["a", "b"]], turned), {}, "other rows than that of X"),
        (lazy(X, y[:-1]), {}, "one entry for each of 3000 rows"),
        (lazy(X, y), {"groups": codes}, r"X\.compute"),
        (lazy(X, y), {"risk": Recall("fox")}, "not among the classes"),
        (lazy(X[:0], y[:0]), {}, "no rows"),
    ]:
        with pytest.raises(ValueError, match=message):
            certify(animals, *data, **options)


def test_the_guards_see_through_partitions():
    forest = RandomForestClassifier(10, random_state=0).fit(X[:700], X[:700, 0] % 0.1 > 0.05)
    assert certify(forest, *lazy(X, codes > 0)).breaches == ("unseen_rows",)
    with pytest.raises(ValueError, match="alone and in a batch"):
        certify(lambda rows: rows[:, 0] > rows[:, 0].mean(), *lazy(X, codes > 0))
    stacked = lazy(np.vstack([X, X]), np.append(y, y))  # no partition holds a row twice
    assert certify(animals, *stacked).breaches == ("iid_rows",)


@pytest.mark.parametrize("settings", [{"kernel": "linear"}, {"n_components": 10}])
@pytest.mark.parametrize("name", ["prior", "origin", "probit", "selector"])
def test_a_fit_trains_on_a_draw_and_holds_out_the_rest(name, settings, tmp_path):
    data = (mapped(tmp_path, X), y) if name == "origin" else lazy(X, y)
    model = make(name, **settings, **SMALL).fit(*data, subgroups=SITE)
    drawn, certificate = model.prior_mask_, model.certificate_
    assert 250 < drawn.sum() == certificate.n_prior_rows == 3000 - certificate.n_bound_rows < 350
    alone = make(name, **settings, **SMALL).fit(X[drawn], y[drawn])
    assert (model.decision_function(X) == alone.decision_function(X)).all()
    assert certificate.gibbs_bound == alone.certificate_.gibbs_bound
    oracle = certify(alone, X[~drawn], y[~drawn], subgroups=SITE[~drawn])
    assert claimed(certificate) == pytest.approx(claimed(oracle), rel=1e-12)
    assert f"{certificate.n_bound_rows} for the bound" in str(certificate)
    assert verify_certificate(pickle.loads(pickle.dumps(model)), *data, subgroups=SITE)


def test_no_streamed_row_reaches_the_model():
    first = make("prior", kernel="linear", **SMALL).fit(*lazy(X, y))
    others = ~first.prior_mask_
    shuffled = y.copy()
    shuffled[others] = y[others][::-1]  # other counts of the classes would give another draw
    second = clone(first).fit(*lazy(X + others[:, None], shuffled))
    assert (first.decision_function(X) == second.decision_function(X)).all()
    assert second.certificate_.risk_bound > 2 * first.certificate_.risk_bound


@pytest.mark.parametrize("leak", [False, True])
def test_a_streamed_bound_covers_the_true_error_unless_rows_leak(monkeypatch, tmp_path, leak):
    def all_rows(X, y, *others):
        return [(X, y, honest(X, y, *others)[0][2])]

    honest = _draw._drawn_rows
    if leak:
        monkeypatch.setattr(_draw, "_drawn_rows", all_rows)
    draws, delta, false = 25, 0.1, 0
    for seed in range(draws):
        random = np.random.default_rng(seed)
        labels = random.integers(2, size=400)
        rows = random.normal(size=(400, 150))
        rows[:, 0] += 2 * labels - 1
        model = make("origin", kernel="linear", fit_intercept=False, delta=delta, **SMALL)
        w = model.fit(mapped(tmp_path, rows), labels).coef_[0]
        false += model.certificate_.risk_bound < norm.sf(w[0] / np.linalg.norm(w))
    assert (false > binom.ppf(0.999, draws, delta)) == leak


def test_a_search_takes_a_frame_through_a_pipeline():
    frame = pd.DataFrame({"a": X[:, 0], "b": X[:, 1], "site": SITE, "y": y})
    parts = dd.from_pandas(frame, npartitions=4)
    data = parts.drop(columns="y"), parts["y"]
    steps = make_column_transformer((StandardScaler(), ["a", "b"]), (OneHotEncoder(), ["site"]))
    pipeline = make_pipeline(steps, make("prior", kernel="linear", **SMALL))
    search = PACBayesModelSelector(pipeline, {"priorsvc__C": [0.1, 1.0]}).fit(*data)
    held = frame[~search.prior_mask_]
    errors = np.sum(search.predict(held.drop(columns="y")) != held["y"])
    assert search.certificate_.terms["risk_bound"]["errors"] == errors
    assert verify_certificate(search, *data)
    assert verify_certificate(search.best_estimator_, *data)
    assert certify(search, *data).breaches == ("unseen_rows",)
    with pytest.raises(ValueError, match="not in memory"):
        MarginDisplay.from_estimator(search, *data)


def test_settings_from_a_streamed_search_are_remembered():
    search = make("selector", kernel="linear", **SMALL).fit(*lazy(X, y))
    again = clone(search.best_estimator_).set_params(random_state=1).fit(*lazy(X, y))
    assert (again.certificate_.breaches, again.certificate_.n_priors) == ((), 2)


@pytest.mark.parametrize("name", ["prior", "selector"])
def test_a_row_by_row_step_may_come_first(name):
    model = make_pipeline(FunctionTransformer(np.tanh), make(name, kernel="linear", **SMALL))
    assert model.fit(*lazy(X, y))[-1].certificate_.informative
    assert verify_certificate(model, *lazy(X, y))
    after_a_gap = da.from_array(X, chunks=((0, 1000, 2000), 2))
    assert model.fit(after_a_gap, y)[-1].certificate_.informative
    assert verify_certificate(model, after_a_gap, y)
    with pytest.raises(ValueError, match="partitions have changed"):
        verify_certificate(model, *lazy(X, y))


@pytest.mark.parametrize("name", ["prior", "holdout", "selector"])
def test_what_need_not_or_cannot_stream_is_fitted_as_in_memory(name):
    rows, labels = parabola()
    frame = pd.DataFrame(rows, columns=["a", "b"])
    model = make(name).fit(dd.from_pandas(frame, npartitions=2), lazy(labels)[0])
    assert model.certificate_ == make(name).fit(frame, labels).certificate_


def test_a_class_outside_the_draw_counts_as_errors():
    model = make("prior", kernel="linear", **SMALL).fit(*lazy(X, y))
    rare = y.copy()
    rare[np.flatnonzero(~model.prior_mask_)[:5]] = "fox"
    certificate = clone(model).fit(*lazy(X, rare)).certificate_
    assert certificate.class_bounds["fox"] == 1
    assert certificate.gibbs_bound is None


def test_data_that_reads_differently_twice_is_refused():
    random = np.random.default_rng(0)
    restless = lazy(X)[0].map_blocks(lambda block: random.permutation(block), meta=X[:0])
    model = make("prior", kernel="linear", **SMALL)
    with pytest.raises(ValueError, match="when it was read again"):
        model.fit(restless, y)
    assert not hasattr(model, "certificate_")


def test_verification_notices_one_changed_row():
    model = make("prior", kernel="linear", **SMALL).fit(*lazy(X, y))
    for row in (model.prior_mask_.argmax(), model.prior_mask_.argmin()):
        changed = X.copy()
        changed[row] += 1e-9
        with pytest.raises(ValueError, match=r"data or its .* changed"):
            verify_certificate(model, *lazy(changed, y))


@pytest.mark.parametrize("model", [RandomForestClassifier(10, random_state=0), SVC(gamma=300)])
def test_training_rows_are_noticed_though_no_partition_holds_many(model):
    rows, labels = blobs(1200, radius=0.5)
    model = clone(model).fit(rows, labels)
    assert certify(model, *lazy(rows, labels, rows=25)).breaches == ("unseen_rows",)
    assert not certify(model, *lazy(*blobs(1200, 1, radius=0.5), rows=400)).breaches


@pytest.mark.parametrize("search", [False, True])
def test_a_prior_model_that_has_seen_streamed_rows_is_noticed(search):
    rows, labels = blobs(12_000, radius=0.5)
    for seen, breaches in [(slice(500), ("unseen_rows",)), (slice(-500, None), ())]:
        given = FrozenEstimator(SVC(kernel="linear").fit(-rows[seen], labels[seen]))
        own = make("prior", kernel="linear", prior_model=given, cache_size=0.01)
        model = make_pipeline(FunctionTransformer(np.negative), own)
        model = PACBayesModelSelector(model, {}) if search else model
        model.fit(*lazy(rows[:-500], labels[:-500], rows=4000))
        assert (model if search else own).certificate_.breaches == breaches


def test_settings_from_a_search_are_noticed_though_the_draw_is_small():
    rows, labels = blobs(30_000)
    search = make("selector", kernel="linear").fit(rows, labels)
    again = clone(search.best_estimator_).set_params(cache_size=0.01)
    for model in (again, PACBayesModelSelector(again, {})):
        model.fit(*lazy(rows, labels, rows=10_000))
        assert model.certificate_.n_priors == 2


def test_oversampling_is_noticed_across_partitions():
    rows, labels = blobs(3000, shares=(0.8, 0.2))
    random = np.random.default_rng(0)
    copies = random.choice(np.flatnonzero(labels), 1800)
    order = random.permutation(np.append(np.arange(3000), copies))
    for data in [(rows[order], labels[order]), lazy(rows[order], labels[order], rows=300)]:
        model = make("prior", kernel="linear", **SMALL).fit(*data)
        assert model.certificate_.breaches == ("iid_rows",)


def test_a_search_over_a_mapped_kernel_matrix_draws_nothing(tmp_path):
    kernel, labels = X[:400] @ X[:400].T, codes[:400] > 0
    model = make_pipeline(
        KernelPCA(2, kernel="precomputed", random_state=0), make("prior", kernel="linear", **SMALL)
    )
    search = PACBayesModelSelector(model, {})
    expected = clone(search).fit(kernel, labels).certificate_
    assert search.fit(mapped(tmp_path, kernel), labels).certificate_ == expected


@pytest.mark.parametrize("column", ["flag", "site"])
def test_a_column_keeps_its_type_in_the_draw(column):
    flag = pd.Series(codes > 0, dtype="boolean").mask(np.arange(3000) % 750 == 0)
    frame = pd.DataFrame({"flag": flag, "site": np.sort(SITE), "y": y})
    parts = dd.from_pandas(frame, npartitions=4).astype({"site": "category"})
    steps = make_column_transformer(
        (OneHotEncoder(), make_column_selector(dtype_include="category")), remainder=SimpleImputer()
    )
    search = PACBayesModelSelector(
        make_pipeline(steps, make("prior", kernel="linear", **SMALL)), {}
    )
    assert search.fit(parts[[column]], parts["y"]).certificate_.n_bound_rows > 2600


def test_a_draw_of_one_class_is_explained():
    drawn = make("prior", kernel="linear", **SMALL).fit(*lazy(X, y)).prior_mask_
    with pytest.raises(ValueError, match="raise cache_size"):
        make("prior", kernel="linear", **SMALL).fit(*lazy(X, np.arange(3000) == drawn.argmin()))
