"""Ensembles that draw rows, and skrub's steps and plans."""

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import BaggingClassifier
from sklearn.multiclass import OneVsOneClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

from skpacbayes import CertificateWarning, PriorSVC

RNG = np.random.default_rng(0)
X, Y = RNG.normal(size=(300, 4)), RNG.integers(2, size=300)
FRAME = pd.DataFrame(X, columns=list("abcd"))


@pytest.mark.parametrize(
    ("table", "params"),
    [(X, {}), (X, {"max_samples": 0.3}), (X, {"max_features": 2}), (X.round(), {})],
)
def test_bagging_is_a_breach_where_it_repeats_rows(table, params):
    def member(model, **more):
        bag = BaggingClassifier(model, n_estimators=1, random_state=0, **params, **more)
        return bag.fit(table, Y).estimators_[0]

    assert member(make_pipeline(PriorSVC()))[-1].certificate_.breaches == ("iid_rows",)
    assert not member(make_pipeline(PriorSVC()), bootstrap=False)[-1].certificate_.breaches
    assert not member(PriorSVC()).certificate_.breaches  # it gets all the rows, with weights


def test_a_caller_may_pass_on_rows_that_repeat_by_chance():
    model = OneVsOneClassifier(PriorSVC(random_state=0)).fit(X.round(), np.arange(300) % 3)
    assert not any(member.certificate_.breaches for member in model.estimators_)


@pytest.fixture
def skrub():
    return pytest.importorskip("skrub")


def test_columns_picked_by_name_or_type_are_not_learnt(skrub):
    def breaches(step):
        return make_pipeline(step, PriorSVC()).fit(FRAME, Y)[-1].certificate_.breaches

    pick = skrub.selectors
    for columns in (["a", "b"], "a", FRAME.columns[:2], pick.glob("[ab]") & pick.numeric()):
        assert not breaches(skrub.SelectCols(columns))
        assert not breaches(skrub.DropCols(columns))
    assert not breaches(skrub.ApplyToCols(FunctionTransformer(np.tanh), cols=~pick.cols("a")))
    assert breaches(skrub.ApplyToCols(StandardScaler(), cols="a")) == ("no_earlier_fit",)
    for columns in (pick.has_nulls(), pick.glob("a") & pick.filter(lambda c: c.std() > 2)):
        assert breaches(skrub.DropCols(columns)) == ("no_earlier_fit",)


def test_a_fit_inside_a_plan_is_not_known_to_be_safe(skrub):
    for rows in (skrub.X(), skrub.X().skb.apply(StandardScaler())):
        last = rows.skb.apply(PriorSVC(), y=skrub.y()).skb.set_name("model")
        learner = last.skb.make_learner().fit({"X": FRAME, "y": Y})
        with pytest.warns(CertificateWarning, match="skrub called fit.*skpacbayes.pipeline"):
            assert learner.find_fitted_estimator("model").certificate_.risk_bound == 1
