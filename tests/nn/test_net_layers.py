"""Which layers get Gaussian weights, and whether each row really gets a draw of its own."""

from copy import deepcopy

import numpy as np
import pytest
import torch
from torch import nn
from torch.func import functional_call

from skpacbayes.nn import PACBayesNetClassifier
from skpacbayes.nn._fitted import to_arrays
from skpacbayes.nn._layers import gaussian_layers
from skpacbayes.nn._scoring import gibbs_scores


@pytest.fixture(autouse=True)
def seeded():
    with torch.random.fork_rng([]):
        torch.manual_seed(0)
        yield


class Net(nn.Module):
    """Two square layers and a head, wired by a function."""

    def __init__(self, wiring):
        super().__init__()
        self.a, self.b, self.head = nn.Linear(4, 4), nn.Linear(4, 4), nn.Linear(4, 2)
        self.wiring = wiring

    def forward(self, x):
        return self.head(self.wiring(self, x))


@pytest.mark.parametrize(
    ("layer", "shape"),
    [
        (lambda: nn.Linear(3, 2), (3,)),
        (lambda: nn.Linear(3, 2, bias=False), (2, 3)),
        (lambda: nn.Conv1d(2, 2, 2, groups=2, dilation=2), (2, 4)),
        (lambda: nn.Conv2d(1, 1, 3, padding="same", padding_mode="circular"), (1, 2, 2)),
        (lambda: nn.Conv3d(1, 2, 2, stride=2, bias=False), (1, 2, 2, 4)),
    ],
)
def test_scores_are_distributed_as_under_a_whole_draw_for_each_row(layer, shape):
    module, row = nn.Sequential(layer(), nn.Flatten()), torch.rand(1, *shape) + 0.5
    mean = {key: w + 1 for key, w in module.state_dict().items()}
    std = {key: torch.rand_like(w) + 0.5 for key, w in mean.items()}
    # The scores are linear in the weights, so the Jacobian gives their covariance exactly.
    jacobian = torch.func.jacrev(lambda w: functional_call(module, w, row)[0])(mean)
    factor = torch.cat([(jacobian[key] * std[key]).flatten(1) for key in mean], dim=1)
    covariance, centre = (factor @ factor.T).numpy(), functional_call(module, mean, row)[0]

    arrays, rng = (to_arrays(mean), to_arrays(std), row.numpy()), np.random.default_rng(0)
    batches = gibbs_scores(deepcopy(module), ["0"], *arrays, rng, n_passes=8000)
    scores = np.concatenate([scores for _, scores in batches])
    scale = covariance.max()
    assert len(np.unique(scores, axis=0)) == 8000
    np.testing.assert_allclose(scores.mean(0), centre, atol=0.05 * scale**0.5)
    np.testing.assert_allclose(np.cov(scores.T), covariance, atol=0.06 * scale)


def tied():
    module = Net(lambda m, x: m.b(m.a(x)))
    module.b.weight = module.a.weight
    return module


def with_frozen_layer():
    module = Net(lambda m, x: m.b(m.a(x)))
    module.a.requires_grad_(False)
    return module


@pytest.mark.parametrize(
    ("module", "expected"),
    [
        (lambda: Net(lambda m, x: m.b(m.a(x))), ["a", "b", "head"]),
        (lambda: Net(lambda m, x: m.b(m.a(m.a(x)))), ["b", "head"]),
        (lambda: Net(lambda m, x: m.b(m.a(x) @ m.a.weight)), ["b", "head"]),
        (lambda: Net(lambda m, x: m.b(x) + m.a(torch.ones(2, 4)).sum(0)), ["b", "head"]),
        (lambda: Net(lambda m, x: m.b(x)), ["b", "head"]),
        (with_frozen_layer, ["b", "head"]),
        (tied, ["head"]),
        (lambda: nn.Linear(4, 2), [""]),
    ],
    ids=["plain", "twice", "read", "not-on-rows", "unused", "frozen", "tied", "bare"],
)
def test_layers_that_the_proof_does_not_cover_are_frozen(module, expected):
    model = fit(module())
    assert model.gaussian_layers_ == expected
    moved = {k for k, w in model.weights_.items() if (w != model.prior_weights_[k]).any()}
    assert {key.rpartition(".")[0] for key in moved} == set(expected)


def fit(module):
    X = np.random.default_rng(0).normal(size=(40, 4))
    model = PACBayesNetClassifier(module, prior_epochs=1, epochs=1, n_draws=1, random_state=0)
    return model.fit(X, X[:, 0] > 0)


def test_a_transformer_uses_its_draws():
    block = nn.TransformerEncoderLayer(2, 2, 4, batch_first=True)
    module = nn.Sequential(nn.Unflatten(1, (2, 2)), block, nn.Flatten(), nn.Linear(4, 2))
    module[3].requires_grad_(False)
    model = fit(module)
    assert model.gaussian_layers_ == ["1.linear1", "1.linear2"]
    # torch's fused path would read the prior's weights and skip the draws.
    batches = (
        model._method().restore(model).gibbs_scores(np.eye(4)[[0] * 9], rng(), torch.device("cpu"))
    )
    scores = np.concatenate([s for _, s in batches])
    assert len(np.unique(scores, axis=0)) > 2


def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize(
    ("module", "message"),
    [
        (
            lambda: nn.Sequential(nn.Linear(4, 2), nn.BatchNorm1d(2, track_running_stats=False)),
            r"Layer '1' \(BatchNorm1d\)",
        ),
        (lambda: nn.Sequential(nn.LazyLinear(2)), r"Layer '0' \(LazyLinear\)"),
        (lambda: Net(lambda m, x: x - x.mean(0)), "mixes rows"),
        (lambda: Net(lambda m, x: nn.functional.dropout(m.a(x))), "stays random"),
        (lambda: Net(lambda m, x: x / 0), "not finite"),
        (lambda: nn.Linear(4, 3), "each of the 2 classes"),
        (lambda: nn.Conv2d(1, 2, 3), r"rows of shape \(4,\)"),
        (lambda: nn.Linear(4, 2).requires_grad_(False), "no layer"),
    ],
)
def test_modules_that_the_proof_cannot_cover_are_refused(module, message):
    with pytest.raises(ValueError, match=message):
        fit(module())


def test_a_mixing_of_rows_that_zero_weights_hide_is_refused():
    module = Net(lambda m, x: x - x.mean(0))
    nn.init.zeros_(module.head.weight)
    assert gaussian_layers(module, (4,), 2) == ["head"]
    with pytest.raises(ValueError, match="mixes rows"):
        fit(module)


def test_a_second_call_that_only_the_data_bring_about_is_refused():
    module = Net(lambda m, x: m.a(m.a(x)) if (x < 0).any() else m.a(x))
    assert gaussian_layers(module, (4,), 2) == ["a", "head"]
    with pytest.raises(ValueError, match="Layer 'a' of module is applied twice"):
        fit(module)
