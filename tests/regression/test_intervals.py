"""The intervals of HoldoutRegressor: their cut, their scale, and what fixes each."""

import json

import numpy as np
import pytest
from samples import fan, fan_coverage
from scipy.stats import beta, binom, binomtest
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.dummy import DummyRegressor
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.linear_model import LinearRegression
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeRegressor

from skpacbayes import CertificateWarning, HoldoutRegressor, certify, verify_certificate
from skpacbayes._certifiers._interval import cuts_to_cover, intervals_around
from skpacbayes.risks import MAE, RMSE, Within


def regressor(estimator=None, **params):
    estimator = LinearRegression() if estimator is None else estimator
    return HoldoutRegressor(estimator, random_state=0, **params)


def covered(model, X, y):
    low, high = model.predict_interval(X).T
    return (low <= y) & (y <= high)


def widths(model, X):
    return np.diff(model.predict_interval(X))[:, 0]


def wilks(n, coverage, delta):
    """Give the least k with P(Bin(n, coverage) ≤ k − 1) ≥ 1 − δ."""
    return next(k for k in range(1, n + 1) if binom.cdf(k - 1, n, coverage) >= 1 - delta)


@pytest.mark.parametrize(
    ("n", "coverage", "delta"),
    [(87, 0.9, 0.05), (600, 0.9, 0.05), (900, 0.95, 0.01), (99, 0.3, 0.2)],
)
def test_the_cut_is_wilks_order_statistic(n, coverage, delta):
    X, y = fan(n)
    model = regressor(coverage=coverage, delta=delta).fit(X, y)
    bound, claim = ~model.prior_mask_, model.certificate_.claims["coverage"]
    k, m = covered(model, X, y)[bound].sum(), bound.sum()
    assert k == wilks(m, coverage, delta)
    # The share that the k-th of m scores covers has a beta law.
    assert beta.cdf(coverage, k, m + 1 - k) <= delta < beta.cdf(coverage, k - 1, m + 2 - k)
    assert (claim.side, claim.n, claim.estimate) == ("lower", m, pytest.approx(k / m))
    assert coverage <= claim.bound < coverage + 1e-15
    assert claim.details["median_width"] == pytest.approx(np.median(widths(model, X[bound])))
    np.testing.assert_allclose(model.predict_interval(X).mean(axis=1), model.predict(X), atol=1e-12)


def test_the_risks_share_delta_with_the_coverage_and_come_first():
    X, y = fan(900)
    risks = {"mae": MAE(9), "rmse": RMSE(9), "near": Within(1)}
    model = regressor(risk=risks).fit(X, y)
    claims, bound = model.certificate_.claims, ~model.prior_mask_
    assert list(claims) == [*risks, "coverage"]
    assert covered(model, X, y)[bound].sum() == wilks(300, 0.9, 0.05 / 4)
    for name, risk in risks.items():
        alone = certify(model.estimator_, X[bound], y[bound], risk={name: risk}, delta=0.05 / 4)
        assert claims[name].bound == pytest.approx(alone.claims[name].bound)
    assert model.certificate_.risk_bound == claims["mae"].bound


def test_one_cut_serves_every_subgroup_and_no_more():
    X, y = fan(1500)
    sites = np.random.default_rng(1).choice(["a", "b", "c"], 1500, p=[0.5, 0.3, 0.2])
    y = y + 3 * (sites == "b")  # which X does not show
    model = regressor().fit(X, y, subgroups=sites)
    hits, bound = covered(model, X, y), ~model.prior_mask_
    spare = [hits[bound].sum() - wilks(500, 0.9, 0.05 / 2)]
    for site, claim in model.certificate_.claims["coverage"].subgroups.items():
        own = hits[bound & (sites == site)]
        spare.append(own.sum() - wilks(len(own), 0.9, 0.05 / 6))
        assert (claim.bound, claim.n) == (0.9, len(own))
    assert (len(spare), min(spare)) == (4, 0)
    assert verify_certificate(model, X, y, subgroups=sites)


def failures(draws, coverage=0.7, delta=0.2):
    models = (
        regressor(coverage=coverage, delta=delta).fit(*fan(120, seed)) for seed in range(draws)
    )
    return sum(fan_coverage(model) < coverage for model in models)


def test_the_true_coverage_falls_short_no_more_often_than_delta():
    assert binomtest(failures(100), 100, 0.2, alternative="greater").pvalue > 0.01


def test_that_test_catches_the_cut_of_split_conformal_prediction(monkeypatch):
    def on_average(n, limit, delta):
        return int((n + 1) * limit) - 1

    monkeypatch.setattr("skpacbayes._certifiers._threshold_tests.allowed_misses", on_average)
    monkeypatch.setattr("skpacbayes._certifiers._interval.allowed_misses", on_average)
    assert binomtest(failures(60), 60, 0.2, alternative="greater").pvalue < 0.01


def test_the_bound_rows_set_the_cut_and_nothing_else():
    (X, y), (other_X, other_y), new = fan(600), fan(600, 1), fan(50, 2)[0]
    mask = np.random.default_rng(0).random(600) < 2 / 3
    other_X[mask], other_y[mask] = X[mask], y[mask]
    other_y[~mask] *= 3
    one, other = (regressor().fit(*rows, prior_mask=mask) for rows in ((X, y), (other_X, other_y)))
    np.testing.assert_array_equal(one.predict(new), other.predict(new))
    ratios = widths(other, new) / widths(one, new)
    assert np.ptp(widths(one, new)) > 1
    assert ratios[0] > 1.5
    np.testing.assert_allclose(ratios, ratios[0])


class Wobbly(RegressorMixin, BaseEstimator):
    """Answer 0.3, with a last digit that depends on the size of the batch."""

    def __init__(self, dtype=np.float64):
        self.dtype = dtype

    def fit(self, X, y):
        self.value_ = self.dtype(0.3)
        return self

    def predict(self, X):
        return np.full(len(X), np.nextafter(self.value_, self.dtype(len(X) > 1)))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_rows_that_tie_with_the_cut_are_covered_in_any_batch(dtype):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(300, 1)), rng.choice([0.3, 0.4], 300)
    model = regressor(Wobbly(dtype), prior_fraction=0.1).fit(X, y)
    assert widths(model, X) == pytest.approx(0.2, rel=1e-4)
    assert covered(model, X, y).all()
    assert covered(model, X[:1], np.array([0.3, 0.4])).all()


def test_a_row_lies_in_the_interval_of_its_own_score_at_any_magnitude():
    rng = np.random.default_rng(0)
    y, predicted, scale = rng.normal(size=(3, 20_000)) * 10.0 ** rng.integers(-20, 20, (3, 20_000))
    low, high = intervals_around(predicted, abs(scale), cuts_to_cover(y, predicted, abs(scale))).T
    assert ((low <= y) & (y <= high)).all()


@pytest.mark.parametrize("value", [0.0, 7.0])
def test_a_model_without_errors_gets_intervals_of_no_width(value):
    X, y = fan(200)[0], np.full(200, value)
    model = regressor(DummyRegressor()).fit(X, y)
    assert widths(model, X).max() < 1e-9
    assert covered(model, X, y).all()


@pytest.mark.parametrize("unit", [1e-15, 1e12])
def test_the_targets_units_do_not_matter(unit):
    X, y = fan(300)
    mask = np.random.default_rng(0).random(300) < 2 / 3
    one, other = (regressor().fit(X, own, prior_mask=mask) for own in (y, unit * y))
    np.testing.assert_allclose(other.predict_interval(X), unit * one.predict_interval(X), 1e-6)


def test_intervals_are_wide_where_the_noise_is_and_narrower_in_all():
    (X, y), (new, new_y) = fan(3000), fan(5000, 1)
    model = regressor().fit(X, y)
    assert np.corrcoef(widths(model, new), new[:, 1])[0, 1] > 0.9
    constant = 2 * np.quantile(
        np.abs(new_y - model.predict(new)), covered(model, new, new_y).mean()
    )
    assert widths(model, new).mean() < 0.95 * constant


def test_intervals_grow_with_the_prediction_where_a_second_model_would_only_learn_noise():
    rng = np.random.default_rng(0)
    X = rng.uniform(0, 3, (3000, 1))
    y = np.exp(X[:, 0] + 0.2 * rng.normal(size=3000))
    small, large = widths(regressor(DecisionTreeRegressor()).fit(X, y), [[0.2], [2.8]])
    assert large > 2.5 * small


def test_even_noise_gets_nearly_even_intervals():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1500, 3))
    own = widths(regressor().fit(X, X[:, 0] + rng.normal(size=1500)), X)
    assert own.std() < 0.15 * own.mean()


@pytest.mark.parametrize(("coverage", "expected"), [(0.9, 6), (None, 1)])
def test_the_wrapped_model_is_fitted_six_times_on_prior_rows_alone(coverage, expected):
    seen = []

    class Spy(LinearRegression):
        def fit(self, X, y):
            seen.append(X[:, 0])
            return super().fit(X, y)

    X, y = fan(300)
    model = regressor(Spy(), coverage=coverage, risk=MAE(9)).fit(X, y)
    assert len(seen) == expected
    assert set(np.concatenate(seen)) == set(X[model.prior_mask_, 0])


@pytest.mark.parametrize(("needs_targets", "expected"), [(False, 1), (True, 6)])
def test_a_pipelines_steps_are_refitted_only_if_they_need_the_targets(needs_targets, expected):
    fits = []

    class Spy(StandardScaler):
        def fit(self, X, y):
            fits.append(len(X))
            return super().fit(X, y)

        def __sklearn_tags__(self):
            tags = super().__sklearn_tags__()
            tags.target_tags.required = needs_targets
            return tags

    X, y = fan(900)
    model = regressor(make_pipeline(make_union(Spy()), LinearRegression())).fit(X, y)
    assert len(fits) == expected
    np.testing.assert_allclose(model.predict_interval(X), regressor().fit(X, y).predict_interval(X))


@pytest.mark.parametrize("neighbours", [25, 35], ids=["half", "fold"])
def test_a_model_that_needs_more_rows_than_a_part_holds_still_gets_intervals(neighbours):
    X, y = fan(90)
    model = regressor(KNeighborsRegressor(neighbours), prior_fraction=0.5).fit(X, y)
    assert np.isfinite(model.predict_interval(X)).all()


def test_a_model_that_learns_its_rows_by_heart_is_not_trusted():
    model = regressor(ExtraTreesRegressor(5, random_state=0), delta=1e-3).fit(*fan(900))
    assert fan_coverage(model) >= 0.9


@pytest.mark.parametrize("n", [2, 20, 50, 85])
def test_too_few_rows_give_infinite_intervals_and_say_how_many_it_takes(n):
    X, y = fan(n)
    with pytest.warns(CertificateWarning, match="takes 29 bound rows.* about 87 rows in all"):
        model = regressor().fit(X, y)
    with pytest.warns(CertificateWarning, match="Too few rows"):
        assert (model.predict_interval(X) == [-np.inf, np.inf]).all()
    certificate = model.certificate_
    assert (certificate.claims["coverage"].bound, certificate.informative) == (0, False)
    assert "about 87 in all" in " ".join(str(certificate).split())
    json.dumps(certificate.to_dict(), allow_nan=False)
    assert verify_certificate(model, X, y)


@pytest.mark.parametrize("side", ["bound", "prior"])
def test_a_subgroup_with_too_few_rows_is_named(side):
    X, y = fan(600)
    mask = np.random.default_rng(0).random(600) < 0.5
    sites = np.full(600, "town")
    sites[np.flatnonzero(mask == (side == "prior"))[:5]] = "isle"
    with pytest.warns(CertificateWarning, match="in the subgroup 'isle', and there are [05]"):
        model = regressor().fit(X, y, subgroups=sites, prior_mask=mask)
    assert model.certificate_.claims["coverage"].bound == 0


def test_rows_that_were_listed_twice_are_counted_once_too():
    X, y = fan(900)
    X[-120:], y[-120:] = X[:120], y[:120]
    order = np.random.default_rng(0).permutation(900)
    X, y = X[order], y[order]
    model = regressor().fit(X, y)
    hits, bound = covered(model, X, y), ~model.prior_mask_
    fresh = np.flatnonzero(bound & ~np.isin(y, y[~bound]))
    distinct = fresh[np.unique(y[fresh], return_index=True)[1]]
    spare = [own.sum() - wilks(len(own), 0.9, 0.05) for own in (hits[bound], hits[distinct])]
    assert len(distinct) < 270
    assert min(spare) == 0
    assert model.certificate_.claims["coverage"].bound == 0.9
    assert verify_certificate(model, X, y)
