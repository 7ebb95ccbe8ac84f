"""A grid means what it means to GridSearchCV."""

import numpy as np
import pytest
from samples import make, parabola
from sklearn.base import clone
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, ParameterGrid
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler

from skpacbayes import HoldoutClassifier, PACBayesModelSelector, PriorSVC, pipeline
from skpacbayes._selection._grid import list_candidates

X, y = parabola(80)


def test_parameter_columns_have_the_types_of_a_grid_search():
    grid = [
        {"C": [1, 10], "gamma": [0.5, "scale"], "fit_intercept": [True], "kernel": ["rbf"]},
        {"sigma": [1, 0.5], "n_components": [None, 5], "class_weight": [{0: 2}], "tol": [1e-3]},
    ]
    model = make("prior", risk="balanced")
    ours = PACBayesModelSelector(model, grid).fit(X, y)
    theirs = GridSearchCV(model, grid, cv=2, refit=False).fit(X, y).cv_results_
    for name in (name for name in theirs if name.startswith("param_")):
        for table in (ours.cv_results_, ours.results_):
            assert table[name].dtype == theirs[name].dtype
            assert table[name].tolist() == theirs[name].tolist()


@pytest.mark.parametrize("placeholder", [None, "passthrough", DummyClassifier()])
@pytest.mark.parametrize("kind", [Pipeline, pipeline.Pipeline])
def test_a_grid_fills_placeholders(kind, placeholder):
    grid = {"scale": [StandardScaler()], "clf": [make("prior")], "clf__C": [1, 10]}
    search = PACBayesModelSelector(kind([("scale", None), ("clf", placeholder)]), grid).fit(X, y)
    whole = kind([("scale", StandardScaler()), ("clf", make("prior"))])
    due = PACBayesModelSelector(whole, {"clf__C": [1, 10]}).fit(X, y)
    assert search.best_score_ == due.best_score_
    np.testing.assert_array_equal(search.decision_function(X), due.decision_function(X))
    assert not hasattr(grid["clf"][0], "certificate_")


@pytest.mark.parametrize("grid", ["auto", {}, [{"clf": [make("prior")]}, {"scale": [None]}]])
def test_a_placeholder_that_stays_empty_is_refused(grid):
    model = Pipeline([("scale", StandardScaler()), ("clf", None)])
    with pytest.raises(ValueError, match="every point of param_grid must fill it"):
        PACBayesModelSelector(model, grid).fit(X, y)


def test_those_who_fill_a_placeholder_must_agree_on_delta():
    grid = {"clf": [make("prior"), make("prior", delta=0.2)]}
    with pytest.raises(ValueError, match="same delta"):
        PACBayesModelSelector(Pipeline([("clf", None)]), grid).fit(X, y)


class Doubling(PriorSVC):
    def set_params(self, **params):
        return super().set_params(**{k: 2 * v if k == "C" else v for k, v in params.items()})


@pytest.mark.parametrize(
    ("final", "grid"),
    [
        (make("prior"), {"clf__C": [1, 2], "scale__with_std": [True, False]}),
        (make("prior"), {"clf__C": [1, 2], "scale": [MinMaxScaler(), None]}),
        (make("prior", risk="balanced"), {"clf__C": [1, 2], "clf__class_weight": [None, {0: 2}]}),
        (Doubling(), {"clf__C": [1, 2]}),
        (HoldoutClassifier(LogisticRegression()), {"clf__estimator__C": [1, 2]}),
    ],
)
def test_each_candidate_is_a_clone_with_its_own_settings(final, grid):
    model = Pipeline([("scale", StandardScaler()), ("clf", final)])
    candidates = list_candidates(model, grid)
    due = [clone(model).set_params(**clone(p, safe=False)) for p in ParameterGrid(grid)]
    assert [repr(candidate.model) for candidate in candidates] == list(map(repr, due))
    inner = [getattr(c.estimator, "estimator", c.estimator) for c in candidates]
    assert len({id(one) for one in [*inner, final]}) == len(candidates) + 1


def test_a_longer_grid_reads_no_more_signatures(monkeypatch):
    calls, honest = [], PriorSVC.get_params
    monkeypatch.setattr(PriorSVC, "get_params", lambda *a, **k: calls.append(1) or honest(*a, **k))
    model, counts = Pipeline([("scale", StandardScaler()), ("clf", make("prior"))]), []
    for size in (2, 20):
        calls.clear()
        list_candidates(model, {"clf__C": list(range(1, size + 1))})
        counts.append(len(calls))
    assert counts[0] == counts[1]


def test_an_unknown_parameter_is_refused():
    with pytest.raises(ValueError, match="Invalid parameter 'c'"):
        PACBayesModelSelector(make("prior"), {"c": [1, 2]}).fit(X, y)
