"""`certify` against SciPy's tails, on every kind of model and data, and its audit."""

import copy
import json
import pickle
from math import log

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from samples import blobs
from scipy import sparse
from scipy.optimize import brentq
from scipy.special import rel_entr
from scipy.stats import binomtest
from sklearn.compose import make_column_transformer
from sklearn.exceptions import NotFittedError
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import accuracy_score, brier_score_loss, hamming_loss
from sklearn.multioutput import MultiOutputClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVC

from skpacbayes import (
    Certificate,
    CertificateWarning,
    HoldoutClassifier,
    certify,
    transfer_certificate,
    verify_certificate,
)
from skpacbayes.risks import Cost, Loss, Precision, Recall

NAMES = np.array(["bad", "good"])
X_OLD, Y_OLD = blobs(200, seed=1, shares=(0.3, 0.7), radius=1.0)
X, CODES = blobs(400, shares=(0.3, 0.7), radius=1.0)
Y = NAMES[CODES]
SEX = np.random.default_rng(1).choice(["f", "m"], len(Y))
MODEL = LogisticRegression().fit(X_OLD, NAMES[Y_OLD])
COST = Cost({("bad", "good"): 5, ("good", "bad"): 1})
SEVERAL = {"cost": COST, "caught": Recall("bad"), "sure": Precision("bad"), "mean": "balanced"}
CAPPED = Loss(lambda y, guess: np.minimum(np.abs(y - guess), 4), high=4)


def echo(rows):
    return rows


def tail(errors, n, delta):
    return binomtest(int(errors), int(n), alternative="less").proportion_ci(1 - delta).high


def chernoff(q, n, delta):
    return brentq(
        lambda p: n * (rel_entr(q, p) + rel_entr(1 - q, 1 - p)) + log(delta), q, 1 - 1e-15
    )


@pytest.mark.parametrize("delta", [0.05, 1e-4])
@pytest.mark.parametrize(("errors", "n"), [(0, 1), (0, 59), (7, 100), (99, 100), (100, 100)])
def test_a_zero_one_loss_gets_the_exact_binomial_tail(errors, n, delta):
    y = np.arange(n) % 2
    certificate = certify(echo, np.where(np.arange(n) < errors, 1 - y, y), y, delta=delta)
    assert certificate.risk_bound == pytest.approx(tail(errors, n, delta), rel=1e-8)
    assert certificate.claims["error"].estimate == pytest.approx(errors / n)
    assert certificate.method == "binomial_tail"
    assert (certificate.n_bound_rows, certificate.n_prior_rows) == (n, 0)


def test_the_kind_of_loss_settles_the_inequality_and_not_the_losses_seen():
    wrong = MODEL.predict(X) != Y
    own = certify(MODEL, X, Y, risk=Loss(lambda y, answer: y != answer))
    assert own.method == "gaffke"
    assert own.risk_bound == pytest.approx(tail(wrong.sum(), len(Y), 0.05))
    even = certify(MODEL, X, Y, risk=Cost({("bad", "good"): 3, ("good", "bad"): 3}))
    assert even.risk_bound == pytest.approx(3 * tail(wrong.sum(), len(Y), 0.05))


def test_a_loss_of_small_variance_is_clearly_under_chernoff():
    losses = np.random.default_rng(0).beta(20, 80, 500)
    bound = certify(echo, losses, np.zeros(500), risk=Loss(lambda y, answer: answer)).risk_bound
    q = losses.mean()
    assert 0 < bound - q < 0.25 * (chernoff(q, 500, 0.05) - q)


@pytest.mark.parametrize(("size", "at_most"), [(1, 1 + 1e-9), (3, 0.8), (10, 0.6)])
def test_groups_are_never_worse_than_chernoff(size, at_most):
    ratios = []
    for seed in range(10):
        rng = np.random.default_rng(seed)
        groups = np.repeat(np.arange(100), rng.integers(1, 2 * size, 100))
        wrong = rng.random(len(groups)) < rng.beta(2, 8, 100)[groups]
        certificate = certify(echo, wrong, np.zeros_like(wrong), groups=groups)
        q = pd.Series(wrong).groupby(groups).mean().mean()
        assert (certificate.unit, certificate.claims["error"].n) == ("groups", 100)
        assert certificate.claims["error"].estimate == pytest.approx(q)
        ratios.append((certificate.risk_bound - q) / (chernoff(q, 100, 0.05) - q))
    assert max(ratios) <= 1 + 1e-9
    assert np.mean(ratios) <= at_most


def test_a_hold_out_by_groups_takes_the_same_bound():
    groups = np.arange(len(Y)) // 4
    model = HoldoutClassifier(LogisticRegression(), random_state=0).fit(X, Y, groups=groups)
    held = ~model.prior_mask_
    again = certify(model.estimator_, X[held], Y[held], groups=groups[held])
    claim = model.certificate_.claims["error"]
    assert claim.bound == again.risk_bound < chernoff(claim.estimate, 50, 0.05)


def test_risks_and_subgroups_share_delta():
    risk = {"error": "error", "caught": Recall("bad"), "sure": Precision("bad")}
    claims = certify(MODEL, X, Y, risk=risk, subgroups=SEX).claims
    answers = MODEL.predict(X)
    counted = {"error": np.full(len(Y), True), "caught": Y == "bad", "sure": answers == "bad"}
    for name, rows in counted.items():
        own = [(claims[name], rows, 0.05 / 6)]
        own += [(claims[name].subgroups[sex], rows & (sex == SEX), 0.05 / 12) for sex in "fm"]
        for claim, within, delta in own:
            wrong = (answers != Y)[within]
            expected = np.array([tail(wrong.sum(), len(wrong), delta), wrong.mean()])
            expected = expected if name == "error" else 1 - expected
            assert [claim.bound, claim.estimate] == pytest.approx(expected)
            assert (claim.n, claim.side) == (len(wrong), "upper" if name == "error" else "lower")


def test_a_subgroup_without_the_class_gets_the_trivial_bound():
    subgroups = np.where((Y == "good") & (SEX == "f"), "none", "some")
    claim = certify(MODEL, X, Y, risk=Recall("bad"), subgroups=subgroups).claims["recall"]
    empty = claim.subgroups["none"]
    assert (empty.bound, empty.estimate, empty.n) == (0, None, 0)


@pytest.mark.parametrize(
    ("values", "names"),
    [
        (np.array(["2020-01-01", "2020-04-01"], "M8[ns]"), ["2020-01-01", "2020-04-01"]),
        (pd.cut([20, 70], [0, 40, 99]), ["(0, 40]", "(40, 99]"]),
        (np.array([False, True]), [False, True]),
    ],
)
def test_subgroups_keep_readable_names(values, names):
    certificate = certify(MODEL, X, Y, subgroups=pd.Series(values[np.arange(len(Y)) % 2]))
    assert list(through_json(certificate).claims["error"].subgroups) == names


def test_a_regressor_is_bounded_in_its_own_units():
    target = 2 * X[:, 0] + np.random.default_rng(2).normal(size=len(X))
    model = LinearRegression().fit(X_OLD, 2 * X_OLD[:, 0])
    certificate = certify(model, X, target, risk=CAPPED)
    claim, mean = certificate.claims["loss"], np.abs(target - model.predict(X)).mean()
    best = min(np.minimum(np.abs(target - c), 4).mean() for c in target)
    assert claim.estimate == pytest.approx(mean)
    assert mean < claim.bound == certificate.risk_bound < 4 * chernoff(mean / 4, len(X), 0.05)
    assert claim.constant == pytest.approx(best, rel=0.01)
    assert certificate.informative
    assert certificate.class_bounds is None


def test_a_regressor_that_is_off_to_one_side_is_uninformative():
    target = np.random.default_rng(0).normal(0, 0.3, 20_000)
    certificate = certify(lambda rows: rows + 3, target, target, risk=CAPPED)
    assert certificate.claims["loss"].constant < 0.3
    assert not certificate.informative


def test_probabilities_take_a_loss():
    brier = Loss(lambda y, p: (p[:, 1] - (y == "good")) ** 2)
    claim = certify(MODEL.predict_proba, X, Y, risk=brier).claims["loss"]
    assert claim.estimate == pytest.approx(brier_score_loss(CODES, MODEL.predict_proba(X)[:, 1]))
    assert claim.constant == pytest.approx(CODES.var(), rel=0.02)


@pytest.mark.parametrize(
    "container",
    [np.asarray, sparse.csr_array, lambda y: pd.DataFrame(y).astype({0: bool}), np.ndarray.tolist],
)
def test_a_multilabel_model(container):
    model = MultiOutputClassifier(LogisticRegression()).fit(X_OLD, 1 * (X_OLD > 0.3))
    y, answers = 1 * (X > 0), model.predict(X)
    risk = {"exact": "error", "hamming": Loss(lambda y, answer: (y != answer).mean(axis=1))}
    claims = certify(model, X, container(y), risk=risk).claims
    errors = len(y) - accuracy_score(y, answers, normalize=False)
    assert claims["exact"].bound == pytest.approx(tail(errors, len(y), 0.025))
    assert claims["exact"].constant == pytest.approx(1 - pd.DataFrame(y).value_counts().max() / 400)
    assert claims["hamming"].estimate == pytest.approx(hamming_loss(y, answers))
    assert claims["hamming"].constant == pytest.approx(np.minimum(y.mean(0), 1 - y.mean(0)).mean())


def test_sequences_of_unequal_length():
    rng = np.random.default_rng(0)
    rows = [rng.normal(size=(length, 2)) for length in rng.integers(1, 6, 200)]
    y = [1 * (row.sum(axis=1) > 0) for row in rows]

    def tagger(rows):
        return [1 * (row[:, 0] > 0) for row in rows]

    def hamming(y, answers):
        return np.array([np.mean(a != b) for a, b in zip(y, answers, strict=True)])

    risk, losses = {"whole": "error", "hamming": Loss(hamming)}, hamming(y, tagger(rows))
    certificate = certify(tagger, rows, y, risk=risk)
    assert certificate.risk_bound == pytest.approx(tail(np.sum(losses > 0), 200, 0.025))
    assert certificate.claims["hamming"].estimate == pytest.approx(losses.mean())
    assert verify_certificate(tagger, rows, y, certificate=certificate, risk=risk)
    with pytest.raises(ValueError, match="the data has changed"):
        verify_certificate(tagger, rows, [*y[:-1], 1 - y[-1]], certificate=certificate, risk=risk)


def test_sets_are_compared_whole():
    y = [{"a"}, {"b"}, {"a", "b"}, {"c"}] * 10
    answers = [{"b"}, {"b"}, {"b", "a"}, {"c"}] * 10
    claim = certify(lambda rows: [answers[i] for i in rows], range(40), y).claims["error"]
    assert (claim.estimate, claim.constant) == (0.25, 0.75)


def test_free_text_is_not_listed_as_classes():
    y = [f"answer {i}" for i in range(3000)]
    certificate = certify(echo, ["wrong", *y[1:]], y)
    assert certificate.risk_bound == pytest.approx(tail(1, 3000, 0.05))
    assert (certificate.classes, certificate.class_bounds) == ((), None)


def test_data_frames_texts_and_records_reach_the_model_untouched():
    def frame(rows):
        return pd.DataFrame({"x": rows[:, 0], "side": np.where(rows[:, 1] > 0, "up", "down")})

    def words(rows):
        return [f"level{round(x) + 9} row{x}" for x in rows[:, 0]]

    columns = make_column_transformer((StandardScaler(), ["x"]), (OneHotEncoder(), ["side"]))
    y = pd.Series(Y, index=np.arange(len(Y))[::-1], dtype="category")
    for step, form in ((columns, frame), (CountVectorizer(), words)):
        model = make_pipeline(step, LogisticRegression()).fit(form(X_OLD), NAMES[Y_OLD])
        errors = np.sum(model.predict(form(X)) != Y)
        for targets in (y, y.to_frame()):
            assert certify(model, form(X), targets).risk_bound == pytest.approx(
                tail(errors, 400, 0.05)
            )
    records = [{"x": x} for x in X[:, 0]]
    ruled = certify(lambda rows: ["bad" if row["x"] > 0 else "good" for row in rows], records, y)
    assert ruled.claims["error"].estimate == pytest.approx(np.mean((X[:, 0] > 0) != (Y == "bad")))


def test_code_that_works_in_place_changes_nothing():
    def model(rows):
        rows += 1
        return rows

    def loss(y, answer):
        answer -= y
        return np.minimum(np.abs(answer), 4)

    rows = X[:, 0].copy()
    assert certify(model, rows, rows, risk=Loss(loss, 4)).claims["loss"].estimate == pytest.approx(
        1
    )
    np.testing.assert_array_equal(rows, X[:, 0])


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (
            lambda y, answer: np.where(y == y.max(), 1.001, 0),
            r"gave 1.001, outside \[0, high=1.0\]",
        ),
        (lambda y, answer: 0 * y - 1e-9, "outside"),
        (lambda y, answer: y * np.nan, "gave nan"),
        (lambda y, answer: np.mean(y != answer), "one loss for each row"),
        (lambda y, answer: np.abs(y) / np.abs(y).max(), "statistics of the other rows"),
        # This model happens to stay within the range, but the loss has none.
        (lambda y, answer: np.abs(y - answer), "Cap the loss"),
    ],
)
def test_a_loss_is_never_clipped_or_trusted(function, message):
    with pytest.raises(ValueError, match=message):
        certify(echo, X[:, 0], X[:, 0], risk=Loss(function))


@pytest.mark.parametrize("dtype", [float, object])
def test_nan_does_not_pass_for_a_small_error(dtype):
    far = Loss(lambda y, answer: np.abs(y - answer) > 1)
    gap = np.append(X[1:, 0], np.nan).astype(dtype)
    with pytest.raises(ValueError, match="The model's output has missing values"):
        certify(echo, gap, X[:, 0], risk=far)
    with pytest.raises(ValueError, match="y has missing values"):
        certify(echo, X[:, 0], gap, risk=far)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"model": "model.pkl"}, "must have predict"),
        ({"model": lambda rows: ["bad"]}, "one answer for each of 400"),
        ({"model": lambda rows: rows[:, 0]}, "output is continuous"),
        ({"model": MODEL.predict_proba}, "Loss"),
        ({"model": LinearRegression().fit(X_OLD, Y_OLD), "y": CODES}, "regressor"),
        ({"model": lambda rows: NAMES[1 * (rows[:, 0] < rows[:, 0].mean())]}, "alone and in a"),
        ({"y": CODES}, "y has labels like"),
        ({"y": Y[1:]}, "one target for each of 400"),
        ({"y": None}, "one target for each of 400"),
        ({"y": pd.Series([None, *Y[1:]])}, "y has missing values"),
        ({"X": X[:0], "y": Y[:0]}, "no rows"),
        ({"delta": 95}, "delta must be"),
        ({"risk": "brier"}, "risk must be"),
        ({"risk": {}}, "at least one"),
        ({"risk": Recall("Bad")}, r"'Bad', which is not among the classes \['bad', 'good'\]"),
        ({"risk": "balanced", "groups": np.arange(400) // 2}, "not proved for groups"),
        ({"model": lambda rows: rows > 0, "y": X > 0, "risk": Recall(1)}, "several labels"),
        ({"subgroups": SEX[1:]}, "subgroups must have one entry per row"),
        ({"subgroups": X[:, 0]}, "Bin a number first"),
        ({"subgroups": pd.Series([None, *SEX[1:]])}, "subgroups has missing values"),
    ],
)
def test_bad_input_is_refused_by_name(changes, message):
    with pytest.raises(ValueError, match=message):
        certify(**{"model": MODEL, "X": X, "y": Y} | changes)


def test_an_unfitted_model_is_refused():
    with pytest.raises(NotFittedError):
        certify(LogisticRegression(), X, Y)


def test_rows_that_the_model_has_seen_void_the_certificate():
    assert "unseen_rows" in certify(MODEL, X, Y).assumptions
    model = SVC().fit(X, Y)
    certificate = certify(model, X, Y)
    assert certificate.breaches == ("unseen_rows",)
    with pytest.warns(CertificateWarning, match="trained on some of the rows"):
        certificate.claims["error"]
    with pytest.raises(ValueError, match="not a guarantee"):
        verify_certificate(model, X, Y, certificate=certificate)


def through_json(certificate):
    return Certificate.from_dict(json.loads(json.dumps(certificate.to_dict(), allow_nan=False)))


@pytest.mark.parametrize(
    "arguments",
    [
        {},
        {"risk": SEVERAL, "subgroups": SEX, "delta": 0.01},
        {"risk": Recall(np.str_("bad")), "subgroups": np.arange(400) % 3},
        {"risk": COST, "groups": np.arange(400) // 4, "subgroups": SEX},
    ],
)
def test_a_certificate_survives_storage_and_verifies(arguments):
    certificate = certify(MODEL, X, Y, **arguments)
    by_row = {name: arguments.get(name) for name in ("groups", "subgroups")}
    stored = pickle.loads(pickle.dumps(certificate))
    for again in (through_json(certificate), stored, copy.deepcopy(certificate)):
        assert again == certificate
        assert again.to_dict() == certificate.to_dict()
        assert str(again) == str(certificate)
    assert verify_certificate(MODEL, X, Y, certificate=through_json(certificate), **by_row)
    claim = next(iter(certificate.claims.values()))
    assert pickle.loads(pickle.dumps(claim)) == claim
    for table in (certificate.claims, claim.subgroups, claim.risk):
        with pytest.raises(TypeError):
            table["kind"] = None


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"X": X + 1e-9}, "the data has changed"),
        ({"y": np.roll(Y, 1)}, "the data has changed"),
        ({"subgroups": np.roll(SEX, 1)}, "the data has changed"),
        ({"subgroups": np.where(SEX == "f", "a", "b")}, "name"),
        ({"subgroups": None}, "pass subgroups, the same"),
        ({"groups": np.arange(400)}, "do not pass groups"),
        (
            {"model": LogisticRegression().fit(X_OLD[:40], NAMES[Y_OLD[:40]])},
            "answers have changed",
        ),
        ({"certificate": None}, "pass certificate="),
    ],
)
def test_verification_notices_other_inputs(changes, message):
    certificate = certify(MODEL, X, Y, risk=SEVERAL, subgroups=SEX)
    arguments = {"model": MODEL, "X": X, "y": Y, "subgroups": SEX, "certificate": certificate}
    with pytest.raises(ValueError, match=message):
        verify_certificate(**arguments | changes)


@pytest.mark.parametrize(
    "edit",
    [
        lambda record: record.update(delta=0.01),
        lambda record: record["claims"][1].update(bound=0.99),
        lambda record: record["claims"][1].update(description="recall of 'good'"),
        lambda record: record["claims"][2]["subgroups"][0].update(bound=0.99),
        lambda record: record["claims"][0]["subgroups"].pop(),
        lambda record: record["claims"][0]["risk"]["costs"][0].__setitem__(2, 50.0),
        lambda record: record["claims"].pop(),
    ],
)
def test_verification_notices_an_edited_claim(edit):
    record = certify(MODEL, X, Y, risk=SEVERAL, subgroups=SEX).to_dict()
    edit(record)
    with pytest.raises(ValueError, match="does not verify"):
        verify_certificate(MODEL, X, Y, subgroups=SEX, certificate=Certificate.from_dict(record))


def test_verifying_a_loss_needs_its_function():
    data = echo, X[:, 0], X[:, 1]
    certificate = through_json(certify(*data, risk=CAPPED))
    assert verify_certificate(*data, certificate=certificate, risk=CAPPED)
    with pytest.raises(ValueError, match="pass the same risk="):
        verify_certificate(*data, certificate=certificate)
    with pytest.raises(ValueError, match="does not verify"):
        verify_certificate(*data, certificate=certificate, risk=Loss(lambda y, _: 0 * y, 4))


def test_the_training_rows_may_be_a_pyarrow_table():
    def rule(rows):
        return NAMES[(np.asarray(rows["a"]) > 0).astype(int)]

    new, old = (pa.table({"a": rows[:, 0], "b": rows[:, 1]}) for rows in (X, X_OLD))
    assert not certify(rule, new, Y, X_train=old).breaches
    assert certify(rule, new, Y, X_train=new).breaches == ("unseen_rows",)
    with pytest.raises(ValueError, match="the same columns"):
        certify(rule, new, Y, X_train=old.rename_columns(["b", "a"]))


def test_a_transferred_report_says_whose_rows_it_counts():
    certified = HoldoutClassifier(LogisticRegression(), random_state=0).fit(X, Y)
    text = " ".join(str(transfer_certificate(certified, MODEL, blobs(1000, seed=2)[0])).split())
    assert "Data 1,000 rows without labels" in text
    assert "Its certificate, and the checks below, rest on 400 rows" in text
