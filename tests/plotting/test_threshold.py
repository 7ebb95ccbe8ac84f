"""ThresholdDisplay, against scikit-learn's own curves."""

import io
from itertools import combinations

import numpy as np
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from samples import blobs
from sklearn.decomposition import PCA
from sklearn.frozen import FrozenEstimator
from sklearn.metrics import precision_recall_curve, roc_curve
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

from skpacbayes import (
    CertificateWarning,
    HoldoutClassifier,
    PACBayesModelSelector,
    ThresholdClassifier,
)
from skpacbayes.plotting import ThresholdDisplay
from skpacbayes.risks import Precision, Recall

X, Y = blobs(800, radius=1.0)
KINDS = {
    "recall": {"risk": Recall(1), "target": 0.9},
    "precision": {"risk": Precision(1), "target": 0.8},
    "abstention": {"risk": "error", "target": 0.12, "abstain": -1},
}


def build(kind, estimator=None, **params):
    estimator = GaussianNB() if estimator is None else estimator
    return ThresholdClassifier(estimator, **{**KINDS[kind], "random_state": 0, **params})


def drawn(model, y=Y, **given):
    ax = Figure(figsize=(3.3, 2.5), layout="constrained").subplots()
    return ThresholdDisplay.from_estimator(model, X, y, ax=ax, **given)


def bound_rows(model):
    return model.estimator_.predict_proba(X[~model.prior_mask_]), Y[~model.prior_mask_]


@pytest.mark.parametrize("estimator", [None, DecisionTreeClassifier(max_depth=3, random_state=0)])
def test_a_recall_is_shown_with_the_specificity(estimator):
    model = build("recall", estimator).fit(X, Y)
    display, (table, y) = drawn(model), bound_rows(model)
    alarms, recall, cuts = (v[:0:-1] for v in roc_curve(y, table[:, 1], drop_intermediate=False))
    assert list(display.curves) == ["recall", "specificity"]
    first, second, target, chosen = display.ax_.lines
    np.testing.assert_allclose(first.get_xydata().T, [cuts, recall])
    np.testing.assert_allclose(second.get_xydata().T, [cuts, 1 - alarms])
    assert (target.get_ydata()[0], chosen.get_xdata()[0]) == (0.9, model.threshold_)


def test_a_precision_is_shown_with_the_recall():
    model = build("precision").fit(X, Y)
    display, (table, y) = drawn(model), bound_rows(model)
    precision, recall, cuts = precision_recall_curve(y, table[:, 1])
    np.testing.assert_allclose(display.thresholds, cuts)
    assert list(display.curves) == ["precision", "recall"]
    np.testing.assert_allclose(list(display.curves.values()), [precision[:-1], recall[:-1]])


def test_abstention_is_shown_with_the_share_answered():
    model = build("abstention").fit(X, Y)
    display, (table, y) = drawn(model), bound_rows(model)
    answered = table.max(axis=1) >= display.thresholds[:, None]
    errors = [np.mean((table.argmax(axis=1) != y)[rows]) for rows in answered]
    np.testing.assert_allclose(display.curves["error"], errors)
    np.testing.assert_allclose(display.curves["share answered"], answered.mean(axis=1))


@pytest.mark.parametrize("kind", KINDS)
def test_it_fits_a_column_of_a_paper(kind):
    display = drawn(build(kind).fit(X, Y))
    ax, page = display.ax_, display.figure_.bbox
    FigureCanvasAgg(display.figure_).draw()
    parts = [ax, ax.get_legend(), ax.xaxis.label, ax.yaxis.label]
    boxes = [part.get_window_extent() for part in parts]
    assert all(page.contains(*box.min) and page.contains(*box.max) for box in boxes)
    assert not any(one.overlaps(other) for one, other in combinations(boxes, 2))


def test_labels_stay_text():
    label = r"$\notacommand{$"  # drawing raises if this is read as mathtext
    y = np.array(["other", label])[Y]
    display = drawn(build("recall", risk=Recall(label)).fit(X, y), y)
    display.figure_.savefig(io.BytesIO(), format="png", dpi=30)
    assert display.ax_.get_xlabel() == f"score of class {label}"


def test_no_line_is_drawn_where_every_row_is_answered():
    legend = drawn(build("abstention", target=0.4).fit(X, Y)).ax_.get_legend()
    assert [t.get_text() for t in legend.get_texts()] == ["error", "share answered", "target 0.4"]


def test_no_target_is_drawn_after_a_breach():
    model = make_pipeline(PCA(2), build("recall")).fit(X, Y)
    with pytest.warns(CertificateWarning):
        display = drawn(model)
    legend = display.ax_.get_legend()
    assert display.target is None
    assert legend.get_title().get_text() == "Not a guarantee"
    assert not any("target" in text.get_text() for text in legend.get_texts())


def test_it_takes_groups_a_frozen_model_and_a_selector():
    groups = np.arange(len(Y)) // 2
    frozen = build("recall", FrozenEstimator(GaussianNB().fit(*blobs(100, seed=1))))
    assert len(drawn(frozen.fit(X, Y, groups=groups), groups=groups).thresholds) == len(Y)
    search = PACBayesModelSelector(make_pipeline(StandardScaler(), build("recall"))).fit(X, Y)
    assert drawn(search).threshold == search.best_estimator_[-1].threshold_


def test_other_rows_and_other_models_are_refused():
    with pytest.raises(ValueError, match="the data or its split has changed"):
        drawn(build("recall").fit(X, Y), 1 - Y)
    with pytest.raises(ValueError, match="no threshold to show"):
        drawn(HoldoutClassifier(GaussianNB(), random_state=0).fit(X, Y))
