"""Tie the objectives and the certificate's terms to independent formulas."""

import numpy as np
import pytest
import torch
from scipy.stats import norm
from torch.distributions import Normal, kl_divergence

from skpacbayes import bounds
from skpacbayes.nn import PACBayesNetClassifier
from skpacbayes.nn._fitted import mistakes
from skpacbayes.nn._training import OBJECTIVES, bounded_cross_entropy, objective_value


@pytest.mark.parametrize(("q", "kl", "n"), [(0.0, 0.0, 100), (0.02, 3.0, 900), (0.2, 2e3, 60_000)])
@pytest.mark.parametrize("name", OBJECTIVES)
def test_objective_is_its_bound(name, q, kl, n):
    expected = {
        "classic": bounds.mcallester_bound(q, kl, n, 0.03),
        "lambda": bounds.lambda_bound(q, kl, n, 0.03, 0.7),
        "quad": bounds.quadratic_bound(q, kl, n, 0.03),
        "bbb": q + 0.25 * kl / n,
    }[name]
    q, kl, lam = torch.tensor([q, kl, 0.7], dtype=torch.float64)
    found = objective_value(name, q, kl, n, 0.03, lam=lam, kl_weight=0.25)
    assert found.item() == pytest.approx(expected, rel=1e-10)


def test_cross_entropy_is_bounded():
    p = torch.tensor([1.0, 0.1, 1e-4, 1e-9], dtype=torch.float64)
    scores = torch.stack([p, 1 - p], dim=1).log()
    found = bounded_cross_entropy(scores, torch.zeros(4, dtype=torch.int64), p_min=1e-4)
    np.testing.assert_allclose(found, [0, 0.25, 1, 1], atol=1e-12)


def test_ties_and_nan_are_errors():
    scores = np.array([[2, 1, 0], [1, 1, 0], [np.nan, 0, 0], [2, np.nan, 0], [0, 1, 0]])
    assert mistakes(scores, np.zeros(5, int)).tolist() == [False, True, True, True, True]


def sample(n=300):
    rng = np.random.default_rng(0)
    y = rng.integers(3, size=n)
    return 2.5 * np.eye(3)[y] + rng.normal(size=(n, 3)), y


def network(**parameters):
    settings = {"hidden_layer_sizes": (8,), "prior_epochs": 3, "epochs": 20, "n_draws": 1000}
    settings |= {"objective": "bbb", "prior_std": 0.2, "learning_rate": 0.1, "random_state": 0}
    return PACBayesNetClassifier(**settings | parameters)


def test_certificate_recomputes_from_the_public_attributes():
    X, y = sample()
    model = network(prior_fraction=0.4).fit(X, y)
    kl = log_ratio = 0.0
    for key, prior_std in model.prior_std_.items():
        centre, mean, std = (
            table[key].astype(float)
            for table in (model.prior_weights_, model.posterior_mean_, model.posterior_std_)
        )
        posterior = Normal(torch.tensor(mean), torch.tensor(std))
        kl += kl_divergence(posterior, Normal(torch.tensor(centre), prior_std)).sum().item()
        drawn = model.weights_[key]
        log_ratio += (norm.logpdf(drawn, mean, std) - norm.logpdf(drawn, centre, prior_std)).sum()
    assert min(kl, log_ratio) > 5

    certificate, rows = model.certificate_, ~model.prior_mask_
    assert certificate.n_bound_rows == rows.sum() == 180
    q = np.mean(model.predict(X[rows]) != y[rows])
    assert certificate.risk_bound == pytest.approx(bounds.kl_bound(q, log_ratio, 180, 0.05))

    terms = certificate.terms["gibbs_bound"]
    assert terms["n_draws"] == 6 * 180
    q = bounds.kl_inverse(terms["sampled_loss"], np.log(1 / terms["sampling_delta"]) / (6 * 180))
    expected = bounds.kl_bound(q, kl, 180, 0.05 - terms["sampling_delta"])
    assert certificate.gibbs_bound == pytest.approx(expected)


def test_the_fixed_network_is_a_draw_from_the_posterior():
    model = network(hidden_layer_sizes=(40, 40)).fit(*sample())
    noise = [
        ((model.weights_[key] - mean) / model.posterior_std_[key]).ravel()
        for key, mean in model.posterior_mean_.items()
    ]
    assert np.concatenate(noise).mean() == pytest.approx(0, abs=0.08)
    assert np.concatenate(noise).std() == pytest.approx(1, abs=0.05)


def test_sampled_error_is_that_of_predict_gibbs():
    X, y = sample()
    model = network(prior="random", prior_std=0.6, epochs=3, n_draws=30_000).fit(X, y)
    error = np.mean(model.predict_gibbs(np.tile(X, (100, 1)), 1) != np.tile(y, 100))
    assert model.certificate_.terms["gibbs_bound"]["sampled_loss"] == pytest.approx(
        error, abs=0.015
    )


def test_groups_count_once_in_the_bound_and_in_the_sampling():
    X, y = sample()
    groups = np.minimum(np.arange(300) // 3, 59)  # the last group is far larger than the rest
    model = network().fit(X, y, groups=groups, prior_mask=groups < 20)
    terms, wrong = model.certificate_.terms, model.predict(X) != y
    assert terms["risk_bound"]["n"] == terms["gibbs_bound"]["n"] == 40
    assert terms["gibbs_bound"]["n_draws"] == 40 * 5
    expected = np.mean([wrong[groups == g].mean() for g in range(20, 60)])
    assert terms["risk_bound"]["empirical_loss"] == pytest.approx(expected)


def test_balanced_risk_shares_delta_among_the_classes():
    X, y = sample()
    model = network(risk="balanced").fit(X, y)
    certificate, wrong = model.certificate_, model.predict(X) != y
    log_ratio = certificate.terms["risk_bound[0]"]["log_density_ratio"]
    classes = [wrong[~model.prior_mask_ & (y == k)] for k in range(3)]
    expected = [bounds.kl_bound(w.mean(), log_ratio, len(w), 0.05 / 3) for w in classes]
    assert certificate.risk_bound == pytest.approx(np.mean(expected))
    assert certificate.terms["gibbs_bound[0]"]["sampling_delta"] < 0.05 / 3


@pytest.mark.parametrize("objective", OBJECTIVES)
def test_each_objective_trains_a_random_prior(objective):
    model = network(objective=objective, prior="random", prior_std="auto", epochs=8)
    model.fit(*sample(1200))
    assert not model.prior_mask_.any()
    assert model.loss_curve_[-1] < model.loss_curve_[0]
    assert model.certificate_.gibbs_bound < 0.45  # the prior errs on two rows in three
