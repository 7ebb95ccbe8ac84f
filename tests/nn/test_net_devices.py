"""A network's certificate and storage do not depend on torch's settings or devices."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from sklearn.datasets import load_digits
from torch import nn

from skpacbayes import verify_certificate
from skpacbayes.nn import PACBayesNetClassifier
from skpacbayes.nn._fitted import on_cpu
from skpacbayes.nn._precision import full_precision

X, y = load_digits(return_X_y=True)
X, y = X[:300] / 16, y[:300]
# torch warns of an autocast for a GPU that is not there.
no_gpu = pytest.mark.filterwarnings("ignore:.*CUDA is not available")


def build(kind=nn.Sequential):
    with torch.random.fork_rng([]):
        torch.manual_seed(0)
        return kind(nn.Linear(64, 32), nn.ReLU(), nn.Linear(32, 10))


def fit(module, **parameters):
    settings = {"prior_epochs": 10, "prior_learning_rate": 0.05, "epochs": 1, "n_draws": 1}
    return PACBayesNetClassifier(module, random_state=0, **settings | parameters).fit(X, y)


class Centred(nn.Sequential):
    """Keeps what it learns from the prior rows as extra state."""

    state = None

    def forward(self, x):
        if self.training:
            self.state = {"mean": x.mean(dim=0), "tag": object(), "sizes": np.array(x.shape)}
        return super().forward(x if self.state is None else x - self.state["mean"])

    def get_extra_state(self):
        return self.state

    def set_extra_state(self, state):
        self.state = state


@pytest.mark.parametrize("nested", [False, True])
def test_extra_state_is_kept_and_verified(nested):
    model = fit(nn.Sequential(build(Centred)) if nested else build(Centred))
    copy = pickle.loads(pickle.dumps(model))
    exported = copy.to_module()
    assert (exported[0] if nested else exported).state["mean"].sum() > 1
    assert all(isinstance(value, np.ndarray) for value in copy.weights_.values())
    np.testing.assert_array_equal(copy.decision_function(X), model.decision_function(X))
    assert copy.score(X, y) > 0.7
    assert verify_certificate(copy, X, y)


@pytest.mark.parametrize("mixed", [False, True])
def test_the_callers_autocast_changes_nothing(mixed):
    plain = fit(build(), mixed_precision=mixed)
    with torch.autocast("cpu", torch.bfloat16):
        model = fit(build(), mixed_precision=mixed)
        scores, labels = model.decision_function(X), model.predict_gibbs(X, 0)
        assert verify_certificate(plain, X, y)
        assert torch.is_autocast_enabled("cpu")
    assert model.certificate_ == plain.certificate_
    np.testing.assert_array_equal(scores, plain.decision_function(X))
    np.testing.assert_array_equal(labels, plain.predict_gibbs(X, 0))
    assert plain.score(X, y) > 0.7


class HalfOutput(nn.Sequential):
    def forward(self, x):
        return super().forward(x).bfloat16()


def test_a_module_may_return_bfloat16():
    assert verify_certificate(fit(build(HalfOutput)), X, y)


@pytest.fixture
def reduced():
    torch.set_float32_matmul_precision("medium")
    yield
    torch.set_float32_matmul_precision("highest")


def flags():
    return torch.get_float32_matmul_precision(), torch.backends.cudnn.allow_tf32


def test_scoring_ignores_a_reduced_precision_and_restores_it(reduced):
    seen, module = set(), build()
    module.register_forward_hook(lambda *_: seen.add(torch.get_float32_matmul_precision()))
    model = fit(module, prior_epochs=0, epochs=0)
    model.predict(X)
    model.predict_gibbs(X, 0)
    assert seen == {"highest"}
    assert flags() == ("medium", True)


@no_gpu
def test_tf32_is_off_until_the_last_thread_leaves(reduced):
    with ThreadPoolExecutor(1) as other:
        second = full_precision(torch.device("cuda"))
        with full_precision(torch.device("cuda")):
            other.submit(second.__enter__).result()
        assert flags() == ("highest", False)
        assert not torch.backends.cuda.matmul.allow_tf32
        other.submit(second.__exit__, None, None, None).result()
    assert flags() == ("medium", True)


@no_gpu
@pytest.mark.skipif(not hasattr(torch.backends, "fp32_precision"), reason="needs torch 2.9")
def test_the_flags_of_each_operation_are_covered_too():
    backends = torch.backends
    operations = [backends.cuda.matmul, backends.cudnn.conv, backends.mkldnn.conv]
    backends.cuda.matmul.fp32_precision = "none"
    backends.fp32_precision = "tf32"
    try:
        with full_precision(torch.device("cuda")):
            assert [op.fp32_precision for op in operations] == ["ieee"] * 3
        assert [op.fp32_precision for op in operations] == ["tf32"] * 3
    finally:
        backends.fp32_precision = "none"
    assert backends.cuda.matmul.fp32_precision == backends.mkldnn.conv.fp32_precision == "none"


class OnGpu(torch.Tensor):
    """Stands in for a CUDA tensor, which a machine without a GPU cannot unpickle."""

    @property
    def device(self):
        return torch.device("cuda")

    def cpu(self):
        return self.as_subclass(torch.Tensor).clone()

    def __reduce_ex__(self, protocol):
        raise AssertionError("a CUDA tensor was pickled")


def to_gpu(module):
    for layer in module.modules():
        for name, weight in list(layer.named_parameters(recurse=False)):
            setattr(layer, name, nn.Parameter(weight.detach().as_subclass(OnGpu)))
    module.register_buffer("table", torch.ones(2).as_subclass(OnGpu), persistent=False)
    module.notes = {"recent": [torch.ones(2).as_subclass(OnGpu)]}
    return module


def test_a_copy_on_the_cpu_keeps_ties_and_frozen_weights():
    module = to_gpu(nn.Sequential(nn.Linear(3, 3), nn.Linear(3, 3)))
    module[1].weight = module[0].weight
    module[1].bias.requires_grad_(False)
    copy = on_cpu(module)
    assert copy[0].weight is copy[1].weight
    assert [p.requires_grad for p in copy.parameters()] == [True, True, False]
    assert {p.device.type for p in copy.parameters()} == {"cpu"}
    assert on_cpu(copy) is copy


def test_a_pickle_holds_no_cuda_tensor():
    model = fit(build())
    scores = model.decision_function(X)
    for value in vars(model).values():
        if isinstance(value, nn.Module):
            to_gpu(value)
    copy = pickle.loads(pickle.dumps(model.set_params(device="cuda"))).set_params(device="cpu")
    np.testing.assert_array_equal(copy.decision_function(X), scores)
    assert verify_certificate(copy, X, y)
    assert model.module[0].weight.device.type == "cuda"
