"""What a reviewer asks of a report, and what a rare class needs."""

from datetime import date

import numpy as np
import pandas as pd
import pytest
from redrawing import DELTA, redraw
from scipy.stats import norm
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from skpacbayes import (
    HoldoutClassifier,
    PriorSVC,
    ThresholdClassifier,
    certify,
    certify_predictions,
    verify_certificate,
)
from skpacbayes.risks import AUC, Loss, Recall


def rare(n, seed, share=0.1):
    """A case of class 1 is one standard deviation higher in the first column."""
    random = np.random.default_rng(seed)
    y = (random.random(n) < share).astype(int)
    return random.normal(size=(n, 2)) + np.outer(y, [1, 0]), y


X, Y = rare(1500, 0)


def text_of(certificate):
    return " ".join(str(certificate).split())


def test_the_report_has_its_day_its_columns_and_its_table_of_answers():
    frame, labels = pd.DataFrame(X, columns=["age", "<i>debt"]), np.array(["ok", "<u>"])[Y]
    model = HoldoutClassifier(LogisticRegression(), random_state=0).fit(frame, labels)
    certificate, tested = model.certificate_, ~model.prior_mask_
    assert abs((date.fromisoformat(certificate.date) - date.today()).days) <= 1
    assert certificate.columns == ("age", "<i>debt")
    counts = pd.Series(zip(labels[tested], model.predict(frame[tested]), strict=True))
    assert {(true, answer): n for true, answer, n in certificate.confusion} == dict(
        counts.value_counts()
    )
    page = certificate.to_html()
    for text in (certificate.date, "age, &lt;i&gt;debt", "true \\ answered", "<th>&lt;u&gt;</th>"):
        assert text in page
    assert "<u>" not in page


def test_a_model_that_trained_on_the_bound_rows_has_no_table_of_answers():
    assert PriorSVC(random_state=0).fit(X[:200], Y[:200]).certificate_.confusion is None


def test_a_list_of_risks_names_its_claims():
    model = HoldoutClassifier(LogisticRegression(), risk=["accuracy", "roc_auc", Recall(0)])
    assert list(model.fit(X, Y).certificate_.claims) == ["error", "roc_auc", "recall"]


def test_the_headline_has_a_losss_cap_and_the_rows_that_reached_it():
    capped = Loss(lambda y, answer: np.minimum(np.abs(y - answer), 1.5), high=1.5)
    headline = str(certify_predictions(X[:, 0], X[:, 1], risk=capped)).partition("\n")[0]
    assert "capped at 1.5" in headline
    assert f"{np.sum(np.abs(X[:, 0] - X[:, 1]) >= 1.5)} reached the cap" in headline


@pytest.mark.parametrize("risk", ["recall", "precision", "f1"])
@pytest.mark.parametrize("cut", [3.3, 9])
def test_a_class_that_is_seldom_answered_is_sent_to_a_threshold(risk, cut):
    answers = (X[:, 1] > cut - 0.8).astype(int)
    text = text_of(certify_predictions(Y, answers, risk=risk))
    assert "ThresholdClassifier(model, Recall(1), target)" in text
    assert "a better model" not in text


def test_a_class_that_is_often_answered_wrongly_is_not():
    assert "Threshold" not in text_of(certify_predictions(Y, X[:, 1] > 1, risk="precision"))


FIRST_COLUMN = LogisticRegression().fit([[-1, 0], [1, 0]], [0, 1])


def floor_and_truth(seed):
    model = ThresholdClassifier(FrozenEstimator(FIRST_COLUMN), Recall(1), 0.8, delta=DELTA)
    model.fit(*rare(600, seed))
    cut = np.log(model.threshold_ / (1 - model.threshold_)) / FIRST_COLUMN.coef_[0, 0]
    hits, alarms = 0.1 * norm.sf(cut - 1), 0.9 * norm.sf(cut)
    return model, hits / (hits + alarms)


def redrawn_floors(draws=None):
    def is_false(seed):
        model, truth = floor_and_truth(seed)
        return model.certificate_.claims["recall"].details["precision_floor"] > truth

    return redraw(is_false, draws)


def test_a_recalls_threshold_reports_a_floor_on_the_precision():
    model, truth = floor_and_truth(0)
    floor = model.certificate_.claims["recall"].details["precision_floor"]
    assert truth / 2 < floor < truth
    assert f"precision for 1 is at least {np.floor(1e4 * floor) / 100:.2f}%" in text_of(
        model.certificate_
    )
    assert verify_certificate(model, *rare(600, 0))


def test_redraws_of_the_floor_on_the_precision_fail_within_delta(draws, table_row):
    result = redrawn_floors(draws)
    table_row("A recall's floor on the precision", {"false": f"{result.rates[0]:.4f}"})
    assert not result.too_often.any()


def test_a_floor_on_the_precision_without_margins_is_caught(monkeypatch):
    careless = lambda k, n, delta: k / n  # noqa: E731
    monkeypatch.setattr("skpacbayes._certifiers._threshold.binomial_tail_bound", careless)
    assert redrawn_floors().too_often.all()


def test_scores_of_one_class_against_another_are_refused():
    y = np.searchsorted([-0.5, 0.5], X[:300, 0])
    model = make_pipeline(StandardScaler(), SVC(decision_function_shape="ovo"))
    trained = model.fit(X[:150], y[:150])
    for attempt in (
        lambda: certify(trained, X[150:300], y[150:], risk=AUC(2)),
        lambda: certify(trained[-1].decision_function, X[150:300], y[150:], risk=AUC(2)),
        lambda: HoldoutClassifier(model, risk=AUC(2)).fit(X[:300], y),
        lambda: ThresholdClassifier(model, Recall(2), 0.5).fit(X[:300], y),
    ):
        with pytest.raises(ValueError, match="ovo"):
            attempt()
    assert not certify(trained, X[150:300], y[150:]).breaches


def test_a_thresholds_refusal_asks_for_new_rows():
    with pytest.raises(ValueError, match="on new rows, without these"):
        ThresholdClassifier(LogisticRegression(), Recall(1), 0.999).fit(X, Y)
