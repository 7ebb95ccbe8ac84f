"""HoldoutRegressor as a member of the library, and of scikit-learn."""

import pickle
from copy import deepcopy

import numpy as np
import pandas as pd
import pytest
import skops.io
from samples import fan, fan_coverage
from sklearn.base import is_classifier, is_regressor
from sklearn.compose import TransformedTargetRegressor
from sklearn.decomposition import PCA
from sklearn.dummy import DummyRegressor
from sklearn.frozen import FrozenEstimator
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.metrics import r2_score
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler, TargetEncoder, scale

from skpacbayes import (
    CertificateWarning,
    HoldoutClassifier,
    HoldoutRegressor,
    PACBayesModelSelector,
    RiskMonitor,
    certify,
    pipeline,
    verify_certificate,
)
from skpacbayes.risks import MAE, Loss, Recall, Within

X, y = fan(600)
ALPHAS = {"estimator__alpha": [1e6, 0.1, 1e3]}


def regressor(estimator=None, **params):
    estimator = Ridge() if estimator is None else estimator
    return HoldoutRegressor(estimator, random_state=0, **params)


def allowed_errors(model):
    return model.certificate_.terms["risk_bound"]["allowed_errors"]


def test_stored_models_hold_no_private_class_and_verify():
    model = regressor(make_pipeline(StandardScaler(), Ridge()), risk=MAE(9)).fit(X, y)
    assert model._interval_["scale"]["guessers"][0]["model"] is not None
    data = skops.io.dumps(model)
    untrusted = skops.io.get_untrusted_types(data=data)
    assert {name.rpartition(".")[2] for name in untrusted} == {
        "Certificate",
        "HoldoutRegressor",
        "MAE",
    }
    for loaded in (pickle.loads(pickle.dumps(model)), skops.io.loads(data, trusted=untrusted)):
        np.testing.assert_array_equal(loaded.predict_interval(X), model.predict_interval(X))
        assert loaded.certificate_ == model.certificate_
        assert verify_certificate(loaded, X, y)


def narrow_the_cut(model):
    model._interval_["cut"] *= 0.99


def narrow_the_scale(model):
    model._interval_["scale"]["constant"] *= 0.99


def move_the_model(model):
    model.estimator_.intercept_ += 0.01


def ask_for_more(model):
    model.set_params(coverage=0.95)


@pytest.mark.parametrize("change", [narrow_the_cut, narrow_the_scale, move_the_model, ask_for_more])
def test_a_changed_model_does_not_verify(change):
    model = regressor().fit(X, y)
    change(model)
    with pytest.raises(ValueError, match="does not verify"):
        verify_certificate(model, X, y)


def test_changed_targets_do_not_verify():
    with pytest.raises(ValueError, match="the data or its split has changed"):
        verify_certificate(regressor().fit(X, y), X, y + 1e-9)


def test_the_selector_ranks_a_grid_by_the_width_on_the_prior_rows_and_pays_nothing():
    search = PACBayesModelSelector(regressor(), ALPHAS).fit(X, y)
    alone = regressor(Ridge(0.1)).fit(X, y)
    assert search.results_["rank"].tolist() == [3, 1, 2]
    np.testing.assert_array_equal(search.predict_interval(X), alone.predict_interval(X))
    width = np.diff(search.predict_interval(X)).mean()
    assert search.results_["prior_risk"][1] == pytest.approx(width, rel=0.3)
    assert (is_regressor(search), is_classifier(search)) == (True, False)
    assert search.best_score_ == 0.9
    assert search.score(X, y) == r2_score(y, search.predict(X))
    assert verify_certificate(search, X, y)


@pytest.mark.parametrize(
    "search",
    [
        PACBayesModelSelector(
            [regressor(DummyRegressor()), regressor(), regressor(Ridge(1e4))], {}
        ),
        PACBayesModelSelector(regressor(), ALPHAS, certify_all=True),
    ],
    ids=["list", "certify_all"],
)
def test_a_choice_by_the_bound_rows_widths_is_paid_for(search):
    search = deepcopy(search).fit(X, y)
    assert search.best_index_ == 1
    paid, free = (allowed_errors(regressor(delta=d).fit(X, y)) for d in (0.05 / 3, 0.05))
    assert allowed_errors(search) == paid < free
    assert verify_certificate(search, X, y)


def test_another_tools_search_is_paid_for():
    search = GridSearchCV(regressor(), ALPHAS, cv=2).fit(X, y)
    assert allowed_errors(search.best_estimator_) == allowed_errors(
        regressor(delta=0.05 / 3).fit(X, y)
    )


def test_the_selector_ranks_by_the_first_risk():
    search = PACBayesModelSelector(regressor(), ALPHAS, scoring=MAE(20)).fit(X, y)
    claims = search.certificate_.claims
    assert (search.best_index_, list(claims)) == (1, ["mae", "coverage"])
    assert search.best_score_ == -claims["mae"].bound
    assert search.results_["prior_risk"][1] == pytest.approx(claims["mae"].estimate, rel=0.3)
    assert search.score(X, y) == pytest.approx(-np.abs(y - search.predict(X)).mean())


def test_the_coverage_cannot_be_searched():
    with pytest.raises(ValueError, match="coverage cannot be searched"):
        PACBayesModelSelector(regressor(), {"coverage": [0.5, 0.9]}).fit(X, y)
    with pytest.raises(ValueError, match="the same coverage"):
        PACBayesModelSelector([regressor(), regressor(coverage=0.5)], {}).fit(X, y)


def test_a_refitted_winner_has_no_intervals():
    search = PACBayesModelSelector(regressor(), ALPHAS, refit=True).fit(X, y)
    np.testing.assert_allclose(search.predict(X), Ridge(0.1).fit(X, y).predict(X))
    assert not hasattr(search, "predict_interval")
    with pytest.raises(ValueError, match="certified_estimator_"):
        search.best_estimator_.predict_interval(X)


@pytest.mark.parametrize(
    "model",
    [
        pipeline.make_pipeline(PCA(), regressor()),
        pipeline.make_pipeline(PCA(), PACBayesModelSelector(regressor(), ALPHAS)),
        PACBayesModelSelector(make_pipeline(PCA(), regressor())),
    ],
    ids=["pipeline", "selector last", "selector first"],
)
def test_steps_in_front_are_applied_to_the_intervals(model):
    model = deepcopy(model).fit(X, y)
    np.testing.assert_allclose(model.predict_interval(X).mean(axis=1), model.predict(X), atol=1e-12)
    assert 0.85 < fan_coverage(model) < 0.99
    assert verify_certificate(model, X, y)


def test_a_step_that_cross_fits_can_stand_in_front():
    kinds = (8 * X).astype(int)
    steps = pipeline.make_pipeline(TargetEncoder(target_type="continuous"), regressor())
    assert steps.fit(kinds, y).certificate_.claims["coverage"].bound == 0.9
    assert verify_certificate(steps, kinds, y)


def test_a_scaler_in_a_plain_pipeline_is_fitted_again_on_the_prior_rows():
    plain = make_pipeline(StandardScaler(), regressor()).fit(X, y)
    ours = pipeline.make_pipeline(StandardScaler(), regressor()).fit(X, y)
    intervals = plain[-1].predict_interval(plain[0].transform(X))
    np.testing.assert_allclose(intervals, ours.predict_interval(X))


def leaky_step():
    return make_pipeline(PCA(), regressor()).fit(X, y)[-1]


def stacked_files():
    return regressor().fit(np.tile(X, (4, 1)), np.tile(y, 4))


def sliding_windows():
    series = np.random.default_rng(0).normal(size=600).cumsum()
    table = np.lib.stride_tricks.sliding_window_view(series, 5)
    return regressor().fit(table[:, :-1], table[:, -1])


def frozen_on_these_rows():
    with pytest.warns(CertificateWarning, match="frozen"):
        return regressor(FrozenEstimator(KNeighborsRegressor().fit(X, y))).fit(X, y)


@pytest.mark.parametrize(
    ("leak", "code"),
    [
        (leaky_step, "no_earlier_fit"),
        (stacked_files, "iid_rows"),
        (sliding_windows, "iid_rows"),
        (frozen_on_these_rows, "unseen_rows"),
    ],
)
def test_a_leak_voids_the_coverage(leak, code):
    certificate = leak().certificate_
    assert certificate.breaches == (code,)
    with pytest.warns(CertificateWarning, match="not a guarantee"):
        assert certificate.claims["coverage"].bound == 0


def test_a_frozen_model_gets_a_scale_by_its_predictions():
    frozen = FrozenEstimator(Ridge().fit(*fan(200, 1)))
    with pytest.warns(CertificateWarning, match="frozen"):
        model = regressor(frozen, prior_fraction=0.3).fit(X, y)
    np.testing.assert_array_equal(model.predict(X), frozen.predict(X))
    assert model._interval_["scale"]["guessers"][0]["model"] is None
    assert verify_certificate(model, X, y)


def test_a_precomputed_kernel_gives_the_intervals_of_its_features():
    gram = regressor(KernelRidge(kernel="precomputed")).fit(X @ X.T, y)
    expected = regressor(KernelRidge()).fit(X, y).predict_interval(X[:9])
    np.testing.assert_allclose(gram.predict_interval(X[:9] @ X.T), expected)


def test_a_model_that_works_in_place_changes_nothing():
    given = X.copy()
    steps = [StandardScaler(copy=False), LinearRegression(copy_X=False)]
    intervals = regressor(make_pipeline(*steps)).fit(given, y).predict_interval(given)
    np.testing.assert_array_equal(given, X)
    np.testing.assert_allclose(
        intervals, regressor(LinearRegression()).fit(X, y).predict_interval(X)
    )


def test_a_model_of_the_logarithm_takes_errors_of_zero():
    counts = np.where(X[:, 1] < 0.5, 1.0, np.ceil(np.abs(y)))
    inner = KNeighborsRegressor(algorithm="ball_tree")
    model = regressor(TransformedTargetRegressor(inner, func=np.log, inverse_func=np.exp))
    low, high = model.fit(X, counts).predict_interval([[0.5, 0.1], [0.5, 0.9]]).T
    assert high[1] - low[1] > 2 * (high[0] - low[0])


def test_a_raw_table_goes_to_the_wrapped_model_untouched():
    skrub = pytest.importorskip("skrub")
    frame = pd.DataFrame({"size": X[:, 0], "town": np.where(X[:, 1] > 0.5, "Ayr", "Oban")})
    model = regressor(skrub.tabular_pipeline(Ridge())).fit(frame, pd.Series(y, dtype="Float64"))
    width = np.diff(model.predict_interval(frame))[:, 0]
    assert width[frame.town == "Ayr"].mean() > 1.5 * width[frame.town == "Oban"].mean()
    assert verify_certificate(model, frame, y)


def test_weights_steer_training():
    weight = 1 + 9 * X[:, 1]
    model = regressor().fit(X, y, weight)
    mask = model.prior_mask_
    np.testing.assert_allclose(
        model.estimator_.coef_, Ridge().fit(X[mask], y[mask], weight[mask]).coef_
    )


def test_groups_take_risks_but_no_intervals():
    groups = np.arange(600) // 3
    with pytest.raises(ValueError, match=r"not proved for groups.*coverage=None"):
        regressor().fit(X, y, groups=groups)
    model = regressor(coverage=None, risk=Within(2)).fit(X, y, groups=groups)
    bound = ~model.prior_mask_
    expected = certify(model.estimator_, X[bound], y[bound], risk=Within(2), groups=groups[bound])
    assert model.certificate_.risk_bound == expected.risk_bound
    assert not hasattr(model, "predict_interval")
    assert verify_certificate(model, X, y, groups=groups)


def test_a_loss_of_ones_own_gets_the_predictions():
    under = Loss(lambda y, answer: np.clip(y - answer, 0, 5), high=5)
    model = regressor(risk=under).fit(X, y)
    losses = np.clip(y - model.predict(X), 0, 5)[~model.prior_mask_]
    assert model.certificate_.claims["loss"].estimate == pytest.approx(losses.mean())


@pytest.mark.parametrize(
    ("targets", "cause"),
    [
        (np.column_stack([y, y]), "2 targets"),
        (np.where(y > 9, np.nan, y), "y contains NaN"),
        (np.where(y > 9, None, y), "y contains NaN"),
        (np.where(y > 9, np.inf, y), "y contains infinity"),
        (y.astype(str), "must hold numbers"),
        (y.astype("timedelta64[s]"), "must hold numbers"),
    ],
)
def test_targets_that_are_not_one_number_a_row_are_refused(targets, cause):
    with pytest.raises(ValueError, match=cause):
        regressor().fit(X, targets)


class Gappy(Ridge):
    def predict(self, X):
        return np.where(X[:, 0] > 0.9, np.nan, super().predict(X))


@pytest.mark.parametrize(
    ("model", "cause"),
    [
        (regressor(coverage=90), "coverage of HoldoutRegressor must be"),
        (regressor(coverage=None), "nothing to certify"),
        (regressor(risk="error"), "takes MAE"),
        (regressor(risk=Recall(1)), "takes MAE"),
        (regressor(risk={"coverage": MAE(1)}), "leave it out of risk"),
        (regressor(LogisticRegression()), "use HoldoutClassifier"),
        (HoldoutClassifier(Ridge()), "use HoldoutRegressor"),
        (regressor(Gappy()), "finite number for every row"),
        (regressor(make_pipeline(FunctionTransformer(scale), Ridge())), "alone and in a batch"),
    ],
)
def test_bad_settings_are_refused(model, cause):
    with pytest.raises(ValueError, match=cause):
        model.fit(X, y)


def test_a_monitor_watches_every_claim_from_the_intervals():
    model = regressor(risk=MAE(9), delta=0.01).fit(X, y)
    monitor, (new, new_y) = RiskMonitor.from_certificate(model.certificate_), fan(1000, 1)
    intervals = model.predict_interval(new)
    assert monitor.update(new_y, intervals).alarm_at is None
    new_y = np.where(new[:, 1] < 0.3, new_y + 1, new_y)  # only where the intervals are narrow
    assert monitor.update(new_y, intervals).alarm_at == 2000
    assert "interval coverage" in str(monitor)


def test_to_onnx_refuses_it_with_the_cause():
    export = pytest.importorskip("skpacbayes.onnx", exc_type=ImportError)
    with pytest.raises(ValueError, match="it is a regressor"):
        export.to_onnx(regressor().fit(X, y), X)


def test_certify_takes_the_coverage_from_predict_interval():
    model, (X_new, y_new) = regressor().fit(X[:300], y[:300]), (X[300:], y[300:])
    low, high = model.predict_interval(X_new).T
    certificate = certify(model, X_new, y_new, risk=["coverage", MAE(1000)])
    coverage, mae = (claim.estimate for claim in certificate.claims.values())
    assert coverage == pytest.approx(np.mean((low <= y_new) & (y_new <= high)))
    assert mae == pytest.approx(np.abs(model.predict(X_new) - y_new).mean())
    assert verify_certificate(model, X_new, y_new, certificate=certificate)
