"""Coverage and leaks. Each check is also run against a planted fault, which it must catch."""

import numpy as np
import pytest
import torch
from redrawing import DELTA, negative, redraw, unbreached
from scipy.stats import norm
from torch import nn

from skpacbayes._core._sample import Sample
from skpacbayes.nn import PACBayesNetClassifier
from skpacbayes.nn._scoring import WeightDistributions

MEMORISING_PRIOR = {"prior_epochs": 15, "prior_learning_rate": 0.05, "epochs": 1}
MEMORISING_POSTERIOR = {"prior": "random", "objective": "bbb", "kl_weight": 0, "epochs": 15}


def fooled_by_coin_flips(parameters):
    """Say which bounds are false too often where every classifier's risk is ½."""

    def draw(seed):
        rng = np.random.default_rng(seed)
        X, y = rng.normal(size=(80, 60)), rng.integers(2, size=80)
        model = PACBayesNetClassifier(
            hidden_layer_sizes=(), learning_rate=0.5, n_draws=800, delta=DELTA, random_state=seed
        )
        certificate = unbreached(model.set_params(**parameters).fit(X, y).certificate_)
        return certificate.risk_bound < 0.5, certificate.gibbs_bound < 0.5

    return redraw(draw).too_often


@pytest.fixture
def plant_leak(monkeypatch):
    return lambda: monkeypatch.setattr(Sample, "prior", property(lambda sample: sample.rows))


@pytest.mark.parametrize("parameters", [MEMORISING_PRIOR, MEMORISING_POSTERIOR])
def test_memorising_noise_does_not_fool_the_bounds(parameters):
    assert not fooled_by_coin_flips(parameters).any()


def test_coverage_check_catches_a_prior_that_saw_the_bound_rows(plant_leak):
    plant_leak()
    assert fooled_by_coin_flips(MEMORISING_PRIOR).all()


def test_coverage_check_catches_an_unpaid_posterior(monkeypatch):
    monkeypatch.setattr(WeightDistributions, "kl", lambda self: 0.0)
    monkeypatch.setattr(WeightDistributions, "log_density_ratio", lambda self, weights: 0.0)
    assert fooled_by_coin_flips(MEMORISING_POSTERIOR).all()


def test_bounds_cover_the_exact_risk_of_a_linear_network():
    centre, rng = np.full(4, 0.5), np.random.default_rng(0)

    def risk(weight, bias):
        """The classes are N(±centre, I), so a line's risk has a closed form."""
        w, b = weight[..., 1, :] - weight[..., 0, :], bias[..., 1] - bias[..., 0]
        length = np.linalg.norm(w, axis=-1)
        return np.mean([norm.cdf((-w @ centre + side * b) / length) for side in (-1, 1)])

    def draw(seed):
        y = rng.integers(2, size=400)
        X = (2 * y[:, None] - 1) * centre + rng.normal(size=(400, 4))
        model = PACBayesNetClassifier(hidden_layer_sizes=(), n_draws=2000, delta=DELTA)
        model.set_params(prior_epochs=8, prior_learning_rate=0.2, epochs=2, random_state=seed)
        certificate, keys = unbreached(model.fit(X, y).certificate_), ("1.weight", "1.bias")
        mean, std = model.posterior_mean_, model.posterior_std_
        draws = (rng.normal(mean[key], std[key], (2000, *mean[key].shape)) for key in keys)
        fixed = risk(*(model.weights_[key] for key in keys))
        return certificate.risk_bound - fixed, certificate.gibbs_bound - risk(*draws)

    slack, _, too_often = redraw(draw, is_false=negative)
    assert not too_often.any()
    assert np.mean(slack) < 0.15  # a bound of 1 would cover too


def fit_with_other_bound_rows(seed):
    """Keep the prior rows, and redraw the features, labels and weights of the bound rows."""
    mask = np.arange(90) % 2 == 0
    kept, redrawn = np.random.default_rng(0), np.random.default_rng(seed)

    def column(draw):
        values = draw(kept)
        values[~mask] = draw(redrawn)[~mask]
        return values

    with torch.random.fork_rng([]):
        torch.manual_seed(0)
        layers = [nn.Conv2d(1, 3, 3), nn.BatchNorm2d(3), nn.PReLU(), nn.Dropout(), nn.Flatten()]
        module = nn.Sequential(*layers, nn.Linear(12, 3))
    model = PACBayesNetClassifier(module, prior_epochs=2, epochs=2, n_draws=1, random_state=0)
    model.set_params(class_weight="balanced", augment=lambda x: x + torch.randn_like(x))
    return model.fit(
        column(lambda rng: rng.normal(size=(90, 1, 4, 4))),
        column(lambda rng: rng.integers(3, size=90)),
        column(lambda rng: rng.uniform(size=90)),
        prior_mask=mask,
    )


def prior_ignores_the_bound_rows():
    one, other = fit_with_other_bound_rows(1), fit_with_other_bound_rows(2)
    assert not np.array_equal(one.posterior_mean_["0.weight"], other.posterior_mean_["0.weight"])
    frozen = one.weights_.keys() - one.prior_std_.keys()
    assert {"1.running_mean", "1.weight", "2.weight"} <= frozen
    return (
        one.prior_std_ == other.prior_std_
        and all(np.array_equal(w, other.prior_weights_[k]) for k, w in one.prior_weights_.items())
        and all(np.array_equal(one.weights_[k], other.weights_[k]) for k in frozen)
    )


def test_prior_and_frozen_layers_ignore_the_bound_rows():
    assert prior_ignores_the_bound_rows()


def test_leak_check_catches_a_prior_that_saw_the_bound_rows(plant_leak):
    plant_leak()
    assert not prior_ignores_the_bound_rows()


def test_augment_sees_the_prior_rows_and_no_others():
    seen = set()

    def augment(batch):
        seen.update(batch[:, 0].int().tolist())
        return batch

    model = PACBayesNetClassifier(hidden_layer_sizes=(), augment=augment, n_draws=1, epochs=1)
    model.set_params(prior_epochs=1, random_state=0).fit(np.arange(40)[:, None], np.arange(40) % 2)
    assert seen == set(np.flatnonzero(model.prior_mask_))
