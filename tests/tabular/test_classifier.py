"""TabularClassifier, as a user meets it."""

import pickle
import pickletools
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from raw_tables import orders, through_csv, with_empty_rows
from scipy.stats import binomtest
from sklearn import config_context
from sklearn.frozen import FrozenEstimator
from sklearn.utils.estimator_checks import parametrize_with_checks

from skpacbayes import (
    TabularClassifier,
    ThresholdClassifier,
    certify,
    verify_certificate,
)
from skpacbayes._tabular import _forest
from skpacbayes._tabular._frames import refuse_quantities
from skpacbayes._tabular._stack import Stack
from skpacbayes.risks import Cost, Precision, Recall

X, Y = orders(300)
X_NEW, Y_NEW = orders(2000, seed=1)


def fit(X=X, y=Y, params=None, **arguments):
    return TabularClassifier(random_state=0, **params or {}).fit(X, y, **arguments)


@pytest.fixture(scope="module")
def model():
    return fit()


def test_the_bound_is_the_binomial_tail_of_the_other_rows(model):
    bound = ~model.prior_mask_
    errors = int((model.predict(X[bound]) != Y[bound]).sum())
    tail = binomtest(errors, 100, alternative="less").proportion_ci(0.95).high
    assert model.certificate_.risk_bound == pytest.approx(tail)
    assert 1 - model.score(X_NEW, Y_NEW) < tail < 0.3
    assert verify_certificate(model, X, Y)


def test_probabilities_agree_with_the_answers_in_any_batch(model):
    shares = model.predict_proba(X_NEW)
    assert_allclose(shares.sum(axis=1), 1)
    assert_array_equal(model.classes_[shares.argmax(axis=1)], model.predict(X_NEW))
    # Read alone, a row's gaps change its columns' dtypes.
    alone = [model.predict_proba(through_csv(X_NEW[i : i + 1]))[0] for i in range(12)]
    assert_allclose(alone, shares[:12], atol=1e-9)


def test_weights_are_shares(model):
    assert set(model.weights_) <= {"boosted_trees", "kernel", "extra_trees", "logistic"}
    assert min(model.weights_.values()) > 0
    assert sum(model.weights_.values()) == pytest.approx(1)


def test_columns_are_found_by_name_or_else_by_position(model):
    expected = model.predict(X)
    for other in (X.iloc[:, ::-1].assign(extra=1), X.rename(columns=str.upper), X.to_numpy()):
        assert_array_equal(model.predict(other), expected)
    with pytest.raises(ValueError, match=r"lacks columns.*'carrier'"):
        model.predict(X.drop(columns="carrier"))


NAMES = {
    "years": [2019, 2020, 2021],
    "positions": [0, 1, 2],
    "shuffled positions": [2, 0, 1],
    "tuples": pd.MultiIndex.from_tuples([("sum", 1), ("sum", 2), ("mean", 1)]),
    "mixed": ["region", 2020, 0.5],
}


@pytest.mark.parametrize("name", NAMES)
def test_names_need_not_be_text(name):
    rows = np.random.default_rng(0).normal(size=(100, 3))
    table = pd.DataFrame(rows, columns=NAMES[name])
    model = fit(table, rows[:, 0] > 0)
    expected = model.predict(table)
    for other in (table.iloc[:, ::-1], table.iloc[:, [1, 2, 0]], rows):
        assert_array_equal(model.predict(other), expected)
    if name == "years":
        assert_array_equal(model.predict(through_csv(table.iloc[:, ::-1])), expected)
        with pytest.raises(ValueError, match=r"lacks columns.*2019"):
            model.predict(table.set_axis([2020, 2021, 2022], axis=1))


@pytest.mark.parametrize("library", [pd.DataFrame, pl.DataFrame, pa.table])
@pytest.mark.parametrize("cell", [[1, 2], {"a": 1}])
def test_a_nested_column_is_refused_by_name(library, cell):
    with pytest.raises(ValueError, match="Column 'tags' is nested"):
        fit(library({"x": np.arange(300.0), "tags": [None] + [cell] * 299}))


def test_columns_that_are_left_out_are_named_at_the_caller_s_line():
    table = X.assign(order=np.arange(300), shop="main", note=np.nan)
    wrapped = ThresholdClassifier(TabularClassifier(), Recall("late"), 0.5)
    for model in (TabularClassifier(), wrapped):
        with pytest.warns(UserWarning, match="leaves") as seen:
            model.fit(table, Y)
        assert {warning.filename for warning in seen} == {__file__}
        ids, idle = (str(warning.message) for warning in seen[:2])
        assert "'order' looks like an id" in ids
        assert "['shop', 'note']" in idle


def test_the_checks_get_the_columns_as_the_model_parses_them():
    table = through_csv(X.assign(wait=pd.to_timedelta(X["items"], "h")), na_rep="?")
    with pytest.warns(UserWarning, match="looks like an id"):
        model = fit(table.reset_index())
    found = model._checked_columns(table.reset_index())
    assert set(found) == set(table)
    assert_array_equal(found["placed"], X["placed"])
    assert_array_equal(found["weight"], X["weight"])
    assert_array_equal(found["wait"], X["items"] * 3600.0)
    assert found["carrier"].tolist() == [c if isinstance(c, str) else None for c in X["carrier"]]


QUANTITIES = {
    "prices": [f"${5 + i % 60}.99" for i in range(300)],
    "amounts with a code": [f"{1000 * (i % 60):,} EUR" for i in range(300)],
    "dates": [f"2024-{1 + i % 12:02}-{1 + i % 5:02}" for i in range(300)],
    "durations": [f"{i % 60} days 04:00:00" for i in range(300)],
}


@pytest.mark.parametrize("name", QUANTITIES)
def test_a_quantity_as_text_is_no_set_of_classes(name):
    with pytest.raises(ValueError, match="HoldoutRegressor"):
        fit(X, QUANTITIES[name])


@pytest.mark.parametrize("spelling", ["{}", "ward {}", "C{}.1"])
def test_many_classes_may_have_digits(spelling):
    refuse_quantities(np.array([spelling.format(i) for i in range(60)]), 300)
    with pytest.raises(ValueError, match="HoldoutRegressor"):
        refuse_quantities(np.array([spelling.format(i) for i in range(290)]), 300)


def test_polars_and_threads_give_the_same_model(model, capsys):
    table = pl.from_pandas(X.iloc[:, ::-1])
    other = fit(table, pl.Series(Y), {"n_jobs": 2, "verbose": True})
    assert_allclose(other.predict_proba(X_NEW), model.predict_proba(X_NEW), atol=1e-9)
    assert verify_certificate(other, table, pl.Series(Y))
    assert "boosted_trees" in capsys.readouterr().err


def test_a_pyarrow_table_with_dates_gives_the_same_model(model):
    table = pa.table(X)
    other = fit(table)
    assert_allclose(other.predict_proba(pa.table(X_NEW)), model.predict_proba(X_NEW), atol=1e-9)
    assert verify_certificate(other, table, Y)
    assert not certify(other, pa.table(X_NEW), Y_NEW).breaches


def test_nothing_is_learnt_from_the_bound_rows(model):
    bound = ~model.prior_mask_
    other = X.astype({"items": object, "gift": object, "placed": str})
    other.loc[bound, "price"] *= 1000
    other.loc[np.flatnonzero(bound)[::2], ["items", "gift", "placed"]] = "?"
    other.loc[bound, "carrier"] = "new"
    labels = Y.copy()
    labels[bound] = Y[bound][::-1]  # the same counts, which seed the split
    changed = fit(other, labels)
    assert_array_equal(changed.predict_proba(X_NEW), model.predict_proba(X_NEW))


def test_an_id_cannot_give_away_a_file_that_is_sorted_by_label():
    y = np.arange(300) < 150
    with pytest.warns(UserWarning, match="Column 'id' looks like an id"):
        certificate = fit(X.assign(id=np.arange(300)), y).certificate_
    assert not certificate.breaches
    assert 0.5 <= certificate.risk_bound < 0.7


def test_empty_rows_are_skipped_before_the_split():
    rows = np.arange(300)
    table = X.assign(y=Y == "late", group=rows // 2, part=rows % 2, weight_=1.0 + rows % 3)
    spaced, models = with_empty_rows(table), []
    for own in (table, spaced):
        given = {"groups": own["group"], "subgroups": own["part"]}
        models.append(fit(own[list(X)], own["y"], sample_weight=own["weight_"], **given))
        assert verify_certificate(models[-1], own[list(X)], own["y"], **given)
    plain, skipping = models
    assert skipping.certificate_.risk_bound == plain.certificate_.risk_bound
    assert_array_equal(skipping.predict(X_NEW), plain.predict(X_NEW))
    assert skipping.classes_.dtype == bool
    filled = spaced["y"].notna()
    assert_array_equal(skipping.prior_mask_[filled], plain.prior_mask_)
    assert not skipping.prior_mask_[~filled].any()


@pytest.mark.parametrize("gap", [None, np.nan, pd.NA, " "])
def test_other_missing_labels_are_refused_with_their_count(gap):
    y = [gap if i in (4, 7, 9) else label for i, label in enumerate(Y.tolist())]
    with pytest.raises(ValueError, match=r"missing .* in 3 of 300 rows, first at position 4"):
        fit(X, y)


def test_a_class_in_two_spellings_is_refused():
    with pytest.raises(ValueError, match=r"'late ' and 'late'.*only in spaces"):
        fit(X, ["late ", *Y[1:]])


@pytest.mark.parametrize("routing", [False, True])
def test_the_stack_gets_the_prior_rows_groups_and_weights(routing, monkeypatch):
    seen, honest = [], Stack.fit

    def watched(self, X, y, sample_weight=None, groups=None):
        seen.append((sample_weight, groups))
        return honest(self, X[["gift"]], y)

    monkeypatch.setattr(Stack, "fit", watched)
    groups = np.arange(300) // 3
    with config_context(enable_metadata_routing=routing):
        model = fit(sample_weight=groups + 1.0, groups=groups)
    assert_array_equal(seen[0], [groups[model.prior_mask_] + 1, groups[model.prior_mask_]])
    assert model.certificate_.unit == "groups"


def rare(n, seed):
    rng = np.random.default_rng(seed)
    y = rng.random(n) < 0.1
    return pd.DataFrame({"x": rng.normal(size=n) + 1.2 * y, "k": rng.choice(["a", "b"], n)}), y


@pytest.mark.parametrize("risk", ["balanced", Cost({(True, False): 9, (False, True): 1})])
def test_training_follows_the_risk(risk):
    model, (new, y) = fit(*rare(900, 0), {"risk": risk}), rare(5000, 1)
    wrong = model.predict(new) != y
    # The best is Φ(−0.6) = 0.274, and the least error rate would give 0.45.
    assert (wrong[y].mean() + wrong[~y].mean()) / 2 < 0.31


def test_every_risk_is_certified():
    risks = {"found": Recall("late"), "right": Precision("late"), "error": "error"}
    model = fit(params={"risk": risks})
    said, late = model.predict(X_NEW) == "late", Y_NEW == "late"
    claims = model.certificate_.claims
    assert 0.5 < claims["found"].bound < said[late].mean()
    assert 0.5 < claims["right"].bound < late[said].mean()
    assert verify_certificate(model, X, Y)


@pytest.mark.parametrize("trained", [False, True])
def test_a_threshold_can_be_set_on_it(model, trained):
    inner = FrozenEstimator(model) if trained else TabularClassifier(random_state=0)
    rows = orders(300, seed=2)
    cut = ThresholdClassifier(inner, Recall("late"), 0.9, random_state=0).fit(*rows)
    assert (cut.predict(X_NEW[Y_NEW == "late"]) == "late").mean() > 0.9
    assert cut.score(X_NEW, Y_NEW) > 0.55
    assert verify_certificate(cut, *rows)


def test_a_pickle_predicts_alike_and_names_only_public_classes(model):
    stored = pickle.dumps(model)
    assert_array_equal(pickle.loads(stored).predict_proba(X), model.predict_proba(X))
    texts = {arg for _, arg, _ in pickletools.genops(stored) if isinstance(arg, str)}
    assert {text for text in texts if text.startswith(("skpacbayes.", "sklearn", "pandas"))} <= {
        TabularClassifier.__module__,
        type(model.certificate_).__module__,
    }


def test_importing_the_package_does_not_import_the_stack():
    program = "import sys, skpacbayes; sys.exit('skpacbayes._tabular' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", program], check=False).returncode == 0


@pytest.mark.filterwarnings("ignore:The model leaves out")
@parametrize_with_checks(
    [TabularClassifier(random_state=0)],
    expected_failed_checks=lambda _: {
        "check_sample_weight_equivalence_on_dense_data": "a repeated row is another draw"
    },
)
def test_estimator_checks(estimator, check, monkeypatch):
    monkeypatch.setattr(_forest, "_MAX_TREES", 10)  # for speed
    check(estimator)
