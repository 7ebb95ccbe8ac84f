"""MAE, RMSE, Within and the coverage, as `certify` measures them."""

import json
from decimal import Decimal

import numpy as np
import pytest
from scipy.stats import beta
from sklearn.metrics import mean_absolute_error, root_mean_squared_error

from skpacbayes import Certificate, certify, verify_certificate
from skpacbayes.risks import MAE, RMSE, Within
from skpacbayes.risks._base import from_record
from skpacbayes.risks._regression import Coverage

RISKS = [MAE(5), RMSE(np.float32(5)), Within(2), Within(0.1, relative=True)]


def same(X):
    return X


def prices(n=400, seed=0):
    """Draw answers, and targets around them with skewed errors."""
    rng = np.random.default_rng(seed)
    answers = rng.uniform(10, 50, n)
    return answers, answers + rng.lognormal(size=n) - 1


def claim_of(risk, answers, y, **options):
    (claim,) = certify(same, answers, y, risk=risk, **options).claims.values()
    return claim


@pytest.mark.parametrize(
    ("kind", "metric"), [(MAE, mean_absolute_error), (RMSE, root_mean_squared_error)]
)
def test_capped_errors_are_scikit_learns_in_the_targets_units(kind, metric):
    answers, y = prices()
    claim = claim_of(kind(5), answers, y)
    assert claim.estimate == pytest.approx(metric(y, np.clip(answers, y - 5, y + 5)))
    assert claim.estimate < claim.bound < 1.25 * claim.estimate
    assert (claim.side, claim.range) == ("upper", (0, 5))
    assert claim_of(kind(5000), 1000 * answers, 1000 * y).bound == pytest.approx(
        1000 * claim.bound, rel=1e-3
    )


@pytest.mark.parametrize("relative", [False, True])
def test_within_is_clopper_and_pearsons_floor(relative):
    answers, y = prices()
    tolerance = 0.05 if relative else 1.5
    hits = np.isclose(answers, y, rtol=tolerance * relative, atol=tolerance * (not relative)).sum()
    claim = claim_of(Within(tolerance, relative=relative), answers, y)
    assert (claim.side, claim.estimate) == ("lower", pytest.approx(hits / 400))
    assert claim.bound == pytest.approx(beta.ppf(0.05, hits, 401 - hits))


def test_an_error_at_the_tolerance_is_a_hit_and_unsigned_numbers_do_not_wrap():
    y = np.arange(10, 110, dtype=np.uint8)
    assert claim_of(Within(1), y + 1, y).estimate == 1
    assert claim_of(MAE(9), y + 1, y).estimate == pytest.approx(1)
    assert claim_of(Within(0.1, relative=True), -1.05 * y, -1.0 * y).estimate == 1


def test_decimals_are_numbers_and_an_infinite_answer_reaches_the_cap():
    y = np.array([Decimal(k) for k in range(100)])
    answers = np.where(np.arange(100) < 10, np.inf, np.arange(100.0))
    certificate = certify(same, answers, y, risk=MAE(5))
    assert certificate.claims["mae"].estimate == pytest.approx(0.5)
    json.dumps(certificate.to_dict(), allow_nan=False)


def test_the_mark_to_beat_is_the_best_constant():
    answers, y = prices()
    assert claim_of(MAE(100), answers, y).constant == pytest.approx(
        np.abs(y - np.median(y)).mean(), rel=1e-3
    )
    assert claim_of(RMSE(100), answers, y).constant == pytest.approx(y.std())


@pytest.mark.parametrize(
    ("risk", "words"),
    [
        (MAE(50_000), "mean absolute error (each error capped at 50000)"),
        (RMSE(2.5), "root mean squared error (each error capped at 2.5)"),
        (Within(2), "within 2 of"),
        (Within(0.07, relative=True), "within 7% of"),
    ],
)
def test_the_headline_names_the_cap_or_the_tolerance(risk, words):
    headline = str(certify(same, *prices(), risk=risk)).split("\n\n")[0]
    assert words in " ".join(headline.split())


@pytest.mark.parametrize("risk", RISKS, ids=repr)
def test_a_stored_certificate_verifies_without_its_risk(risk):
    answers, y = prices()
    stored = json.dumps(certify(same, answers, y, risk=risk).to_dict(), allow_nan=False)
    certificate = Certificate.from_dict(json.loads(stored))
    assert from_record(next(iter(certificate.claims.values())).risk) == risk
    assert verify_certificate(same, answers, y, certificate=certificate)


def test_coverage_counts_the_ends_of_an_interval():
    y = 10 * np.arange(100.0)
    intervals = np.column_stack([y - 2, y])
    intervals[:25] += 2
    intervals[:10] += 1e-9
    claim = claim_of(from_record({"kind": "coverage"}), intervals, y)
    assert (claim.estimate, claim.constant) == (pytest.approx(0.9), None)
    assert claim.bound == pytest.approx(beta.ppf(0.05, 90, 11))


@pytest.mark.parametrize(
    ("risk", "answers", "y", "cause"),
    [
        (MAE(1), np.ones((9, 2)), np.ones((9, 2)), "one number"),
        (MAE(1), np.ones(9), np.ones((9, 2)), "each target by itself"),
        (MAE(1), np.ones(9), np.array(["1"] * 9), "must be numbers"),
        (Within(1), np.array([1, None, 2]), np.ones(3), "must be numbers"),
        (Within(1), np.array([1, np.nan]), np.ones(2), "NaN"),
        (RMSE(1), np.ones(2), np.array([1, np.inf]), "infinite"),
        (Coverage(), np.ones(9), np.ones(9), "predict_interval"),
        (Coverage(), np.array([[2.0, 0.0]] * 9), np.ones(9), "lower end first"),
    ],
)
def test_what_is_no_number_is_refused(risk, answers, y, cause):
    with pytest.raises(ValueError, match=cause):
        certify(same, answers, y, risk=risk)


@pytest.mark.parametrize("value", [-1, np.inf, np.nan, True, "5", None])
@pytest.mark.parametrize("kind", [MAE, RMSE, Within])
def test_bad_settings_are_refused(kind, value):
    with pytest.raises(ValueError, match=r"(cap|tolerance) must be"):
        kind(value)
