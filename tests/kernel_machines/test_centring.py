from math import exp

import numpy as np
import pytest
from sklearn.datasets import make_moons

from skpacbayes import (
    CompressionSVC,
    PACBayesModelSelector,
    PACBayesSVC,
    ParzenClassifier,
    PriorSVC,
    ProbitClassifier,
    verify_certificate,
)

X, y = make_moons(1200, noise=0.1, random_state=0)
KINDS = [PACBayesSVC, PriorSVC, CompressionSVC, ProbitClassifier]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("shift", [100, -1e6])
def test_the_polynomial_kernel_is_as_accurate_far_from_the_origin(kind, shift):
    near, far = (
        kind(kernel="poly", C=10, random_state=0).fit(X[:600] + s, y[:600]) for s in (0, shift)
    )
    error = 1 - far.score(X[600:] + shift, y[600:])
    assert error <= 1 - near.score(X[600:], y[600:]) + 0.01
    assert error <= far.certificate_.risk_bound
    assert verify_certificate(far, X[:600] + shift, y[:600])
    assert not hasattr(far, "feature_importances_")


def test_a_search_and_its_refit_centre_too():
    search = PACBayesModelSelector(
        PriorSVC(kernel="poly", random_state=0), {"C": [1, 10]}, refit=True
    ).fit(X[:600] + 100, y[:600])
    assert search.score(X[600:] + 100, y[600:]) > 0.98


@pytest.mark.parametrize(
    ("settings", "shift"), [({}, 0), ({"sigma": 50.0}, 100), ({"coef0": 0, "degree": 1}, 5)]
)
def test_otherwise_the_kernel_is_the_formula_itself(settings, shift):
    rows = X[:300] + shift
    model = PACBayesSVC(kernel="poly", **settings).fit(rows, y[:300])
    products = rows @ rows[model.support_].T / (2 * model.sigma_**2)
    expected = (products + model.coef0) ** model.degree @ model.dual_coef_[0] + model.intercept_
    np.testing.assert_allclose(model.decision_function(rows), expected, atol=1e-6)


def test_the_centres_that_bound_rows_can_choose_weigh_at_most_one():
    line, weights = X[:30, :1] / X[:30, :1].std(), {}
    for shift in np.arange(-8, 8, 0.4):
        model = PACBayesSVC(kernel="poly", solver="dual", C=0.01).fit(line + shift, y[:30])
        centre = model._feature_map_ and model._feature_map_["centre"][0]
        weights[centre] = exp(-model.certificate_.terms["risk_bound"]["width_cost"])
    assert 5 < len(weights) <= 17  # a lattice, and not one centre for each shift
    assert sum(weights.values()) <= 0.5  # the weight of the width that they all have


def test_the_centre_ignores_the_bound_rows():
    model, rows = PriorSVC(kernel="poly", random_state=0), X[:300] + 100
    centre = model.fit(rows, y[:300])._feature_map_["centre"]
    rows[~model.prior_mask_] += 1
    np.testing.assert_array_equal(model.fit(rows, y[:300])._feature_map_["centre"], centre)


@pytest.mark.parametrize("kind", [PACBayesSVC, ParzenClassifier])
def test_a_centre_too_dear_to_pay_for_gives_the_trivial_bound(kind):
    rows = np.random.default_rng(0).normal(size=(250, 100)) + 100
    labels = rows.mean(axis=1) > 100
    model = kind(kernel="poly").fit(rows, labels)
    assert model.certificate_.risk_bound == model.certificate_.gibbs_bound == 1
    assert model.score(rows, labels) > 0.8
    assert verify_certificate(model, rows, labels)
