"""Models of other models keep their members' missing values, ties and thresholds."""

import numpy as np
import pytest
from samples import blobs, make
from serving import NAMES, assert_serves, export, run, two_and_three
from sklearn import __version__ as sklearn_version
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import (
    BaggingClassifier,
    RandomForestClassifier,
    StackingClassifier,
    VotingClassifier,
)
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.metrics import f1_score, make_scorer
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV
from sklearn.multiclass import OneVsOneClassifier, OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier

from skpacbayes import HoldoutClassifier

TREE = DecisionTreeClassifier(max_depth=4, random_state=0)
FOREST = RandomForestClassifier(4, random_state=0)
LINE = make_pipeline(SimpleImputer(), LogisticRegression())
RIDGE = make_pipeline(SimpleImputer(), RidgeClassifier())
MEMBERS = [("tree", TREE), ("gone", "drop"), ("forest", FOREST), ("line", LINE)]
ENSEMBLES = {
    "bagging": BaggingClassifier(n_estimators=4, random_state=0),
    "bagging_few": BaggingClassifier(max_samples=4, max_features=1, random_state=0),
    "bagging_votes": BaggingClassifier(RIDGE, 4, bootstrap_features=True, random_state=0),
    "voting": VotingClassifier(MEMBERS, voting="soft", weights=[1, 9, 2, 0.5]),
    "stacking": StackingClassifier([*MEMBERS, ("ridge", RIDGE)], cv=2),
    "stacking_labels": StackingClassifier(
        MEMBERS, FOREST, cv=2, stack_method="predict", passthrough=True
    ),
    "rest": OneVsRestClassifier(TREE),
    "rest_line": OneVsRestClassifier(LINE),
    "rest_ridge": OneVsRestClassifier(RIDGE),
    "sigmoid": CalibratedClassifierCV(FOREST, cv=2),
    "isotonic": CalibratedClassifierCV(LINE, method="isotonic", cv=2),
    "nested": CalibratedClassifierCV(BaggingClassifier(RIDGE, 2, random_state=0), cv=2),
}
if not sklearn_version.startswith("1.7."):
    ENSEMBLES["temperature"] = CalibratedClassifierCV(TREE, method="temperature", cv=2)
    ENSEMBLES["temperature_line"] = CalibratedClassifierCV(LINE, method="temperature", cv=2)


def with_gaps(shares, seed=0):
    X, y = blobs(300, seed, shares, radius=1.0)
    X[(y == 1) & (np.arange(300) % 9 > 0), 1] = X[np.arange(300) % 11 == 0, 0] = np.nan
    return X, NAMES[y]


@pytest.mark.parametrize("name", ENSEMBLES)
@two_and_three
def test_missing_values_go_where_they_do_in_python(name, shares):
    model = HoldoutClassifier(ENSEMBLES[name], random_state=0).fit(*with_gaps(shares))
    assert_serves(model, with_gaps(shares, 1)[0], 1e-9)


@two_and_three
@pytest.mark.parametrize("weights", [None, [1, 9, 2, 1]])
def test_hard_votes_tie_as_in_python(shares, weights):
    X, y = with_gaps(shares)
    model = HoldoutClassifier(VotingClassifier(MEMBERS, weights=weights), random_state=0).fit(X, y)
    assert run(export(model, X[:1]), X)[0].tolist() == model.predict(X).tolist()


def test_bagging_where_a_gap_alone_tells_the_class():
    X, y = blobs()
    X[y == 1, 1] = np.nan
    model = HoldoutClassifier(ENSEMBLES["bagging"], random_state=0).fit(X, y)
    assert np.isinf(model.estimator_.estimators_[0].tree_.threshold[0])
    assert_serves(model, X)


def test_a_converter_that_would_never_end_is_not_started():
    X, y = blobs(shares=(0.4, 0.3, 0.3))
    X[y == 1, 1] = np.nan
    model = HoldoutClassifier(OneVsOneClassifier(TREE), random_state=0).fit(X, y)
    with pytest.raises(ValueError, match=r"OneVsOneClassifier: .* fitted on missing values"):
        export(model, X)


@pytest.mark.parametrize(
    "wrapped",
    [
        TunedThresholdClassifierCV(LINE, cv=2),
        TunedThresholdClassifierCV(LINE, scoring="f1", cv=2),  # of the first class
        TunedThresholdClassifierCV(RIDGE, scoring=make_scorer(f1_score, pos_label=1), cv=2),
        TunedThresholdClassifierCV(make("prior"), scoring=make_scorer(f1_score, pos_label=2), cv=2),
        FixedThresholdClassifier(FOREST, threshold=0.25),  # many rows lie on it
        FixedThresholdClassifier(LINE, threshold=0.8, pos_label=1),
        FixedThresholdClassifier(LINE, threshold=1, response_method="decision_function"),
    ],
)
def test_a_tuned_threshold_is_kept(wrapped):
    X, y = blobs(400, shares=(0.7, 0.3), radius=0.5)
    model = HoldoutClassifier(wrapped, random_state=0).fit(X, y + 1)
    assert (model.predict(X) != model.estimator_.estimator_.predict(X)).any()
    assert_serves(model, X)


def test_a_calibrated_frozen_model():
    X, y = blobs()
    frozen = FrozenEstimator(make("prior").fit(*blobs(seed=1)))
    assert_serves(CalibratedClassifierCV(frozen).fit(X, y), X)
