"""What a weak certificate says would help, against certificates of that many rows."""

import re

import numpy as np
import pytest
from samples import blobs
from sklearn.linear_model import LogisticRegression

from skpacbayes import (
    Certificate,
    HoldoutClassifier,
    PACBayesSVC,
    ThresholdClassifier,
    certify,
)
from skpacbayes.risks import F1, Cost, Loss, Precision, Recall

# Of 20 rows, 6 are positive. The model finds 4 of them, and raises 3 false alarms.
Y = np.repeat([1, 0], [6, 14])
ANSWERS = np.repeat([1, 0, 1, 0], [4, 2, 3, 11])


def repeated(times, **options):
    return certify(lambda rows: rows, np.tile(ANSWERS, times), np.tile(Y, times), **options)


def words(certificate):
    return " ".join(str(certificate).split())


def advised(certificate):
    return int(re.search(r"about ([\d,]+) \w+ in all", words(certificate))[1].replace(",", ""))


@pytest.mark.parametrize(
    "risk",
    [
        "error",
        "balanced",
        Precision(1),
        F1(1),
        Cost({(1, 0): 3, (0, 1): 1}),
        Loss(np.not_equal, 2),
        {"error": "error", **{f"recall {k}": Recall(1) for k in range(9)}},
    ],
    ids=["error", "balanced", "precision", "f1", "cost", "loss", "shared delta"],
)
def test_the_advised_rows_are_right_within_a_factor_of_two(risk):
    weak = repeated(1, risk=risk)
    assert "Too few rows" in words(weak)
    times = advised(weak) / len(Y)
    assert repeated(round(2 * times), risk=risk).informative
    assert not repeated(round(times / 2), risk=risk).informative


def test_rows_are_counted_with_those_that_train_and_groups_as_groups():
    alone = repeated(2)
    held = Certificate.from_dict(alone.to_dict() | {"n_prior_rows": 40})
    assert advised(held) == pytest.approx(2 * advised(alone), rel=0.1)
    assert "groups in all" in words(repeated(2, groups=np.arange(40) % 20))


def test_a_model_that_does_not_beat_guessing_is_promised_no_rows():
    y = np.arange(1000) % 10 == 0
    for answers in (np.zeros(1000, bool), np.arange(1000) % 2 == 0):
        text = words(certify(lambda rows: rows, answers, y))
        assert "The model itself did no better than guessing" in text
        assert 'risk="balanced"' in text
        assert "in all" not in text


def test_a_lead_is_judged_in_proportion():
    y = np.arange(100.0)
    loss = Loss(lambda true, answer: abs(true - answer), 1e6)
    assert "Too few rows" in words(certify(lambda rows: rows + 1, y, y, risk=loss))


def test_a_loose_method_names_a_hold_out_that_does_better():
    loose = PACBayesSVC(random_state=0).fit(*blobs(60, radius=1.0)).certificate_
    assert re.search("This method is loose.*HoldoutClassifier", words(loose))
    other = HoldoutClassifier(LogisticRegression(), random_state=0)
    assert other.fit(*blobs(2 * advised(loose), radius=1.0)).certificate_.informative


def test_a_later_claim_gets_advice_too_and_a_sound_one_none():
    risk = {"caught": Recall(1), "error": "error"}
    text = words(repeated(5, risk=risk))
    assert "For the claim on error rate. Too few rows" in text
    assert "For the claim on caught" not in text
    assert "What would help" not in words(repeated(100, risk=risk))


def test_other_causes_are_named():
    silent = certify(lambda rows: rows, Y, 0 * Y, risk=Recall(1))
    assert "none of them counts for this claim" in words(silent)
    lax = ThresholdClassifier(LogisticRegression(), risk=Precision(1), target=0.2, random_state=0)
    assert "Set a stricter one" in words(lax.fit(*blobs()).certificate_)
    record = repeated(1).to_dict()
    record["claims"][0]["estimate"] = None
    assert "No measured figure was kept" in words(Certificate.from_dict(record))
