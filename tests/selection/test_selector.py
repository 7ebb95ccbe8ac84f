"""The selector's surface, ranking and failures."""

import numpy as np
import pandas as pd
import pytest
from joblib import parallel_config
from samples import ESTIMATORS, assert_same_search, blobs, certified, each, make, parabola
from scipy.stats import loguniform
from sklearn.base import clone
from sklearn.exceptions import FitFailedWarning, NotFittedError
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import ParameterGrid, ParameterSampler, cross_val_score
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer, MinMaxScaler, StandardScaler
from sklearn.svm import SVC

from skpacbayes import PACBayesModelSelector, verify_certificate
from skpacbayes._driver._search import Search
from skpacbayes.datasets import make_ringnorm

X, y = parabola(150)


def piped(final):
    return Pipeline([("scale", StandardScaler()), ("clf", final)])


def grid_for(name):
    if name == "holdout":
        return {"estimator__C": [0.01, 1.0, 100.0], "estimator__gamma": [0.1, 1.0]}
    widths = {"sigma_factor": [2.0, 0.5, 1.0]}
    return widths if name == "parzen" else {"C": [10.0, 0.01, 1.0], **widths}


def assert_ranking_agrees(search):
    results, best, certificate = search.results_, search.best_index_, search.certificate_
    scores, ok = results[search.criterion], results["status"] == "ok"
    scores = np.where(np.isnan(scores), results["risk_bound"], scores)
    assert best == results["rank"].argmin() == np.where(ok, scores, np.inf).argmin()
    assert list(results["rank"][ok]) == [1 + (scores[ok] < score).sum() for score in scores[ok]]
    assert (results["rank"][~ok] > ok.sum()).all()
    assert search.best_params_ == results["params"][best]
    assert certificate.risk_bound == results["risk_bound"][best]
    np.testing.assert_equal(results["gibbs_bound"][best], certificate.gibbs_bound or np.nan)
    assert certificate == certified(search).certificate_
    assert verify_certificate(search, X, y)


@pytest.mark.parametrize("criterion", ["gibbs_bound", "risk_bound"])
@each(ESTIMATORS)
def test_the_winner_is_the_first_of_the_ranking(name, criterion):
    search = PACBayesModelSelector(make(name), grid_for(name), criterion=criterion).fit(X, y)
    assert_ranking_agrees(search)
    assert search.best_params_.items() <= search.best_estimator_.get_params().items()
    assert search.results_["params"] == list(ParameterGrid(grid_for(name)))


@each(["probit", "compression", "holdout"])
def test_a_search_inside_the_prior_rows_certifies_only_its_choice(name):
    search = PACBayesModelSelector(make(name), grid_for(name)).fit(X, y)
    others = pd.DataFrame(search.results_).drop(search.best_index_).sort_values("rank")
    assert search.best_index_ == search.results_["prior_risk"].argmin()
    assert set(others["status"]) == {"screened"}
    assert set(others["risk_bound"]) == {1.0}
    assert others["prior_risk"].is_monotonic_increasing


def test_ties_share_a_rank_and_go_to_the_first_even_across_batches():
    grid = [{"sigma": [1e-3]}, {"cache_size": [100, 200]}, {"sigma": [1e-3], "cache_size": [100]}]
    search = PACBayesModelSelector(make("prior"), grid).fit(X, y)
    assert list(search.results_["rank"]) == [3, 1, 1, 3]
    assert_ranking_agrees(search)


def test_points_drawn_beforehand_make_a_grid():
    points = ParameterSampler({"C": loguniform(0.1, 100)}, 3, random_state=0)
    grid = ({name: [value] for name, value in point.items()} for point in points)
    assert PACBayesModelSelector(make("prior"), grid).fit(X, y).certificate_.n_priors == 3


def test_whole_steps_and_lists_of_grids():
    grid = [
        {"scale": ["passthrough", MinMaxScaler()], "clf__C": [1.0, 10.0]},
        {"clf": [make("compression"), make("holdout"), make("parzen")]},
    ]
    template = piped(make("prior"))
    search = PACBayesModelSelector(template, grid).fit(X, y)
    assert_ranking_agrees(search)
    assert list(search.results_["param_clf__C"].mask) == [False] * 4 + [True] * 3
    assert len(pd.DataFrame(search.results_)) == search.certificate_.n_priors == 7
    for untouched in (*template, grid[0]["scale"][1], *grid[1]["clf"]):
        assert not hasattr(untouched, "n_features_in_")


@pytest.mark.parametrize(
    ("model", "names", "size"),
    [
        (make("prior"), {"C", "sigma_factor"}, 35),
        (piped(make("origin", kernel="linear", max_iter=10**5)), {"clf__C"}, 7),
        (make("parzen"), {"sigma_factor"}, 5),
        (make("holdout"), set(), 1),
    ],
)
def test_the_default_grid(model, names, size):
    search = PACBayesModelSelector(model).fit(*blobs(60))
    assert (set(search.best_params_), len(search.results_["params"])) == (names, size)


@each(ESTIMATORS)
def test_a_single_fit_is_a_search_of_length_one(name):
    search = PACBayesModelSelector(make(name), {}).fit(X, y, 1 + y)
    assert search.certificate_ == make(name).fit(X, y, 1 + y).certificate_


def test_the_selector_answers_with_its_winner():
    frame = pd.DataFrame(X, columns=["a", "b"])
    search = PACBayesModelSelector(piped(make("prior")), {"clf__C": [1.0, 10.0]})
    with pytest.raises(NotFittedError):
        search.decision_function(frame)
    winner = search.fit(frame, y).best_estimator_
    np.testing.assert_array_equal(search.predict(frame), winner.predict(frame))
    np.testing.assert_array_equal(search.decision_function(frame), winner.decision_function(frame))
    gibbs = winner[-1].predict_gibbs(winner[0].transform(frame), random_state=0)
    np.testing.assert_array_equal(search.predict_gibbs(frame, random_state=0), gibbs)
    assert search.score(frame, y) == winner.score(frame, y)
    assert (list(search.feature_names_in_), list(search.classes_)) == (["a", "b"], [0, 1])
    assert clone(search).get_params()["estimator__clf__C"] == 3.0


@pytest.mark.parametrize(("name", "rows"), [("origin", 15), ("parzen", 15), ("prior", 75)])
def test_leading_steps_are_fitted_once_and_on_the_prior_rows(name, rows):
    seen = []

    class Spy(StandardScaler):
        def fit(self, X, y=None):
            seen.append(X)
            return super().fit(X)

    model = Pipeline([("spy", Spy()), ("clf", make(name))])
    search = PACBayesModelSelector(model, {"clf__sigma": [1.0, 2.0]}).fit(X, y)
    assert search.certificate_.n_prior_rows == rows
    np.testing.assert_array_equal(seen, [X[search.prior_mask_]])


@pytest.mark.parametrize("random_state", [None, np.random.RandomState(0)])
def test_all_candidates_share_one_split_whatever_the_seed(random_state):
    model = make("prior", random_state=random_state)
    grid = {"clf": [model], "clf__cache_size": [100, 200, 300]}
    search = PACBayesModelSelector(piped(model), grid).fit(X, y)
    assert len(set(search.results_["risk_bound"])) == 1


@pytest.mark.parametrize(
    ("grid", "cause"),
    [
        ({"clf__C": [1.0, -1]}, "C of PriorSVC must be a positive"),
        ({"clf__delta": [0.1]}, "delta cannot be searched"),
        ({"clf__risk": ["error"]}, "risk cannot be searched"),
        ([{}, {"clf__random_state": [0, 1]}], "random_state cannot be searched"),
        ({"clf__prior_fraction": [0.3]}, "prior_fraction cannot be searched"),
        ({"clf__gamma": [0.1], "clf__sigma": [1.0]}, "both set the width"),
        ({"clf__colour": [1]}, "Invalid parameter"),
        ({"clf": [make("prior", delta=0.5)]}, "same delta"),
        ({"steps": [[("other", make("prior", delta=0.5))]]}, "same delta"),
        ({"steps": [[("other", make("prior"))]], "other__delta": [0.05]}, "cannot be searched"),
        ({"clf": [make("prior", random_state=1)]}, "same random_state"),
        ({"clf": [make("prior", prior_fraction=p) for p in (0.2, 0.8)]}, "same prior_fraction"),
        ({"clf": [SVC()]}, "HoldoutClassifier certifies any other"),
        ({"clf": ["passthrough"]}, "Expected an estimator"),
        ({"clf": [piped(make("prior"))]}, "itself a Pipeline"),
        ([], "no candidates"),
        ("fast", "param_grid"),
    ],
)
def test_a_bad_grid_is_refused_before_any_fit(grid, cause, monkeypatch):
    monkeypatch.delattr(Search, "run")
    with pytest.raises(ValueError, match=cause):
        PACBayesModelSelector(piped(make("prior")), grid).fit(X, y)


def broken(A, B):
    return np.nan * rbf_kernel(A, B)


@pytest.mark.parametrize(("name", "paid"), [("origin", 2), ("prior", 4), ("compression", 1)])
def test_a_failed_candidate_never_wins_and_is_paid_for(name, paid):
    grid = {"kernel": [broken, rbf_kernel], "C": [1.0, 10.0]}
    with pytest.warns(FitFailedWarning, match="2 of 4 candidates failed.*NaN"):
        search = PACBayesModelSelector(make(name), grid).fit(X, y)
    assert search.certificate_.n_priors == paid
    assert list(search.results_["status"][::2]) == ["failed"] * 2
    assert list(search.results_["rank"][::2]) == [3, 3]
    assert np.isnan(search.results_["risk_bound"][::2]).all()
    assert_ranking_agrees(search)


def test_a_failed_step_is_paid_for():
    grid = {"scale": [FunctionTransformer(lambda A: 1 / 0), StandardScaler()]}
    with pytest.warns(FitFailedWarning, match="ZeroDivisionError"):
        search = PACBayesModelSelector(piped(make("prior")), grid).fit(X, y)
    assert (search.best_index_, search.certificate_.n_priors) == (1, 2)


@each(["prior", "probit", "compression"])
def test_when_every_candidate_fails_the_cause_is_raised(name):
    with pytest.raises(ValueError, match=r"No candidate could be certified.*NaN") as raised:
        PACBayesModelSelector(make(name, kernel=broken), {"C": [1.0, 2.0]}).fit(X, y)
    assert "NaN" in str(raised.value.__cause__)


@pytest.mark.parametrize("n", [400, 1998, 2000])
def test_hopeless_priors_are_paid_for_but_not_trained_at_any_size(n):
    rows, labels = parabola(n)
    search = PACBayesModelSelector(make("prior"), {"C": [1e-4, 10.0, 100.0]})
    quick, full = (clone(search).set_params(certify_all=b).fit(rows, labels) for b in (False, True))
    assert quick.results_["status"][0] == "screened"
    assert list(full.results_["status"]) == ["ok"] * 3
    assert quick.results_["risk_bound"][0] == 1
    assert quick.certificate_.n_priors == 3
    assert full.certificate_.terms["risk_bound"]["search_cost"] == pytest.approx(np.log(3))


def test_screening_most_priors_leaves_the_bound_as_tight():
    rows = np.random.default_rng(0).random((5000, 2))
    squares = np.floor(5 * rows).sum(axis=1) % 2
    grid = {"C": [1.0, 10.0, 100.0], "sigma_factor": [0.125, 0.25, 1.0]}
    search = PACBayesModelSelector(make("prior"), grid)
    quick, full = (
        clone(search).set_params(certify_all=b).fit(rows, squares) for b in (False, True)
    )
    assert list(quick.results_["status"]).count("screened") >= 4
    assert quick.certificate_.risk_bound <= 1.02 * full.certificate_.risk_bound


@pytest.mark.parametrize("factor", [4.0, 0.5])
def test_screening_finds_the_c_that_cross_validation_does(factor):
    # Ringnorm wants a great C at a wide kernel, and a small one at a narrow kernel.
    rows, labels = make_ringnorm(4000, random_state=0)
    penalties = [0.01, 0.1, 1.0, 10.0, 100.0]
    model = make("compression", sigma_factor=factor)
    search = PACBayesModelSelector(model, {"C": penalties}).fit(rows, labels)
    prior = search.prior_mask_
    svm = SVC(gamma=0.5 / search.best_estimator_.sigma_**2)
    scores = [
        cross_val_score(svm.set_params(C=C), rows[prior], labels[prior]).mean() for C in penalties
    ]
    assert scores[search.best_index_] >= max(scores) - 0.005


def test_pruned_candidates_are_paid_for_and_certify_nothing():
    grid = {"C": list(np.logspace(-2, 4, 7))}
    search = PACBayesModelSelector(make("learned"), grid).fit(*blobs(radius=1))
    pruned = search.results_["status"] == "pruned"
    assert pruned[-1]
    assert set(search.results_["risk_bound"][pruned]) == {1.0}
    assert search.certificate_.n_priors == 7


def test_a_search_by_plain_error_with_class_weights_warns():
    search = PACBayesModelSelector(make("prior", class_weight="balanced"), {"C": [1.0, 2.0]})
    with pytest.warns(UserWarning, match='risk="balanced"'):
        search.fit(X, y)
    assert search.set_params(estimator__risk="balanced").fit(X, y).certificate_.risk == "balanced"


@pytest.mark.parametrize("verbose", [False, True])
def test_verbose_shows_progress(verbose, capsys):
    PACBayesModelSelector(make("prior"), grid_for("prior"), verbose=verbose).fit(X, y)
    assert ("9/9" in capsys.readouterr().err) == verbose


@pytest.mark.parametrize(
    ("name", "backend"),
    [*((name, "threading") for name in ESTIMATORS), ("holdout", "loky")],
)
def test_n_jobs_does_not_change_the_result(name, backend):
    grid = {f"clf__{key}": values for key, values in grid_for(name).items()}
    serial = PACBayesModelSelector(piped(make(name)), grid).fit(X, y)
    with parallel_config(backend=backend):
        assert_same_search(serial, clone(serial).set_params(n_jobs=2).fit(X, y))
