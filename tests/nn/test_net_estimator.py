"""The network as a scikit-learn estimator."""

import pickle
from copy import deepcopy

import joblib
import numpy as np
import pytest
import torch
from sklearn.base import clone
from sklearn.datasets import load_digits
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks
from ties import assert_same_in_any_batch, rows_at_ties
from torch import nn

from skpacbayes import PACBayesModelSelector, verify_certificate
from skpacbayes.nn import PACBayesNetClassifier

X, y = load_digits(return_X_y=True)
X, y = X[:600] / 16, y[:600]
IMAGES = X.reshape(-1, 1, 8, 8)


def network(**parameters):
    settings = {"hidden_layer_sizes": (32,), "prior_epochs": 10, "prior_learning_rate": 0.05}
    settings |= {"epochs": 1, "n_draws": 1, "random_state": 0}
    return PACBayesNetClassifier(**settings | parameters)


def convolutional():
    with torch.random.fork_rng([]):
        torch.manual_seed(0)
        layers = [nn.Conv2d(1, 4, 3), nn.BatchNorm2d(4), nn.ReLU(), nn.Dropout(0.1), nn.Flatten()]
        return nn.Sequential(*layers, nn.Linear(144, 10))


@pytest.fixture(scope="module")
def dense():
    return network().fit(X, y)


@pytest.fixture(scope="module")
def conv():
    return network(module=convolutional()).fit(IMAGES, y)


@parametrize_with_checks(
    [network(hidden_layer_sizes=(8,), prior_learning_rate=0.1)],
    # SVC is excused from the same check.
    expected_failed_checks=lambda _: {
        "check_sample_weight_equivalence_on_dense_data": "a weight is not a repeated row"
    },
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def test_digits_get_a_useful_certificate(dense, conv):
    for model in (dense, conv):
        assert model.certificate_.risk_bound < 0.2
        assert model.certificate_.gibbs_bound < 0.3
    assert "blind_module" in conv.certificate_.assumptions
    assert "blind_module" not in dense.certificate_.assumptions


def test_default_network_takes_flat_and_image_shaped_rows(dense):
    model = network().fit(IMAGES, y)
    np.testing.assert_array_equal(model.decision_function(IMAGES), dense.decision_function(X))
    with pytest.raises(ValueError, match=r"fit saw \(1, 8, 8\)"):
        model.predict(IMAGES[..., :4])


def test_seed_decides_the_fit_and_torch_state_is_left_alone(conv):
    state, module = torch.get_rng_state(), convolutional()
    before = deepcopy(module.state_dict())
    assert network(module=module).fit(IMAGES, y).certificate_ == conv.certificate_
    assert network(module=module, random_state=1).fit(IMAGES, y).certificate_ != conv.certificate_
    network().fit(X, y).predict_gibbs(X)
    assert torch.equal(torch.get_rng_state(), state)
    assert module.training
    assert all(torch.equal(w, before[key]) for key, w in module.state_dict().items())


def test_fits_in_threads_are_reproducible(dense):
    fits = joblib.Parallel(2, prefer="threads")(joblib.delayed(network().fit)(X, y) for _ in "ab")
    assert [model.certificate_ for model in fits] == [dense.certificate_] * 2


def test_fit_ignores_the_callers_gradient_mode(dense):
    with torch.no_grad():
        assert network().fit(X, y).certificate_ == dense.certificate_


def test_predict_gibbs_follows_its_own_seed():
    model = network(prior_std=0.5).fit(X, np.array(list("abcdefghij"))[y])
    np.testing.assert_array_equal(model.predict_gibbs(X, 0), model.predict_gibbs(X, 0))
    assert (model.predict_gibbs(X, 0) != model.predict_gibbs(X, 1)).any()
    assert set(model.predict_gibbs(X, 0)) <= set("abcdefghij")


@pytest.mark.parametrize("name", ["dense", "conv"])
def test_stored_models_predict_and_verify(name, request, tmp_path):
    model, rows = request.getfixturevalue(name), X if name == "dense" else IMAGES
    joblib.dump(model, tmp_path / "model")
    for copy in (pickle.loads(pickle.dumps(model)), joblib.load(tmp_path / "model", "r")):
        np.testing.assert_array_equal(copy.decision_function(rows), model.decision_function(rows))
        assert verify_certificate(copy, rows, y)


def test_skops_stores_the_default_network_without_torch_objects(dense):
    io = pytest.importorskip("skops.io")
    data = io.dumps(dense)
    types = io.get_untrusted_types(data=data)
    assert all(name.startswith("skpacbayes.") for name in types)
    copy = io.loads(data, trusted=types)
    np.testing.assert_array_equal(copy.decision_function(X), dense.decision_function(X))
    assert verify_certificate(copy, X, y)


def test_verification_refuses_changed_weights(dense):
    model = deepcopy(dense)
    model.weights_["1.bias"] += 1e-3
    with pytest.raises(ValueError, match="model"):
        verify_certificate(model, X, y)


def test_exported_module_is_the_certified_network(conv):
    with torch.no_grad():
        rows = torch.tensor(IMAGES[:50], dtype=torch.float32)
        drawn, prior = conv.to_module()(rows), conv.to_module("prior")(rows)
    np.testing.assert_array_equal(drawn, conv.decision_function(IMAGES[:50]))
    assert not torch.equal(drawn, prior)
    with pytest.raises(ValueError, match="'draw' or 'prior'"):
        conv.to_module("mean")
    with pytest.raises(NotFittedError):
        network().to_module()


def test_a_learnt_prior_can_be_handed_on(conv):
    model = network(module=conv.to_module("prior"), prior_epochs=0)
    model.fit(IMAGES, y, prior_mask=conv.prior_mask_)
    assert model.certificate_.terms == conv.certificate_.terms


def test_pipeline(dense):
    pipeline = make_pipeline(FunctionTransformer(lambda x: x / 2), network()).fit(2 * X, y)
    assert pipeline[-1].certificate_ == dense.certificate_
    np.testing.assert_array_equal(pipeline.predict(2 * X), dense.predict(X))


@pytest.mark.parametrize("prior", ["learned", "random"])
def test_selector_pays_for_posterior_settings_too(prior):
    """The single draw has no free choices."""
    grid = {"pacbayesnetclassifier__objective": ["quad", "bbb"]}
    search = PACBayesModelSelector(make_pipeline(StandardScaler(), network(prior=prior)), grid)
    certificate = search.fit(X, y).certificate_
    assert (certificate.n_priors, certificate.n_bound_rows) == (2, 300)
    assert certificate.terms["risk_bound"]["search_cost"] == pytest.approx(np.log(2))
    assert verify_certificate(search, X, y)


def test_selector_takes_images_and_survives_a_diverged_candidate():
    search = PACBayesModelSelector(network(module=convolutional()), {"learning_rate": [1e4, 0.01]})
    with pytest.warns(Warning, match="diverged"):
        search.fit(IMAGES, y)
    assert search.best_params_ == {"learning_rate": 0.01}
    assert search.certificate_.n_priors == 2
    assert search.score(IMAGES, y) > 0.9


def test_weights_steer_training_but_not_the_count(dense):
    for model in (
        network().fit(X, y, sample_weight=y != 3),
        network(class_weight={3: 0}).fit(X, y),
    ):
        assert (model.predict(X) != 3).all()
        assert model.certificate_.n_bound_rows == dense.certificate_.n_bound_rows
        assert model.certificate_.class_bounds[3] == 1


def test_progress_is_shown_only_on_request(capsys):
    network().fit(X, y)
    assert capsys.readouterr() == ("", "")
    network(verbose=True).fit(X, y)
    shown = capsys.readouterr().err
    assert all(f"{stage}: 100%" in shown for stage in ("prior", "posterior", "certificate"))


def test_mixed_precision_changes_training_but_not_certifying(dense):
    model = network(mixed_precision=True).fit(X, y)
    assert model.prior_loss_curve_ != dense.prior_loss_curve_
    assert verify_certificate(model.set_params(mixed_precision=False), X, y)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_a_model_moves_between_devices():
    model = network(device="cuda").fit(X, y)
    labels = model.predict(X)
    assert clone(model).fit(X, y).certificate_ == model.certificate_
    np.testing.assert_array_equal(model.set_params(device="cpu").predict(X), labels)


@pytest.mark.parametrize(
    ("name", "stage"), [("prior_learning_rate", "prior"), ("learning_rate", "posterior")]
)
def test_divergence_names_the_step_size_and_leaves_no_model(name, stage, dense):
    model = deepcopy(dense).set_params(**{name: 1e20})
    with pytest.raises(FloatingPointError, match=f"{stage} diverged.*Lower {name}"):
        model.fit(X, y)
    with pytest.raises(NotFittedError):
        model.predict(X)


@pytest.mark.parametrize(
    "parameters",
    [
        {"module": nn.Linear},
        {"hidden_layer_sizes": 10},
        {"hidden_layer_sizes": (10, 0)},
        {"dropout": 1},
        {"objective": "kl"},
        {"prior": "origin"},
        {"prior_std": 0},
        {"epochs": -1},
        {"batch_size": 0.5},
        {"p_min": 1},
        {"n_draws": 0},
        {"delta": 1},
        {"device": "abacus"},
        {"device": "cuda:99"},
        {"augment": lambda batch: batch[:1]},
        {"augment": abs, "prior": "random"},
    ],
    ids=lambda parameters: "-".join(parameters),
)
def test_bad_parameters_are_named(parameters):
    with pytest.raises(ValueError, match=next(iter(parameters))):
        network(**parameters).fit(X, y)


def own_bbb(q, kl, n, delta):
    return q + 0.1 * kl / n


def test_a_callable_objective_trains_as_the_named_one_does():
    own, named = (network(objective=each).fit(X, y) for each in (own_bbb, "bbb"))
    assert own.loss_curve_ == named.loss_curve_ != network().fit(X, y).loss_curve_
    assert own.certificate_.risk_bound == named.certificate_.risk_bound
    assert verify_certificate(pickle.loads(pickle.dumps(own)), X, y)


@pytest.mark.parametrize(
    "objective", [lambda *_: 1.0, lambda q, *_: q.detach(), lambda q, *_: q[None]]
)
def test_an_objective_without_one_gradient_is_refused(objective):
    with pytest.raises(ValueError, match="must return a scalar tensor"):
        network(objective=objective, prior_epochs=0).fit(X, y)


@pytest.mark.parametrize("own", [False, True])
def test_a_fit_inside_inference_mode_is_the_same(own):
    def fit():
        model = network(module=convolutional() if own else None, prior_epochs=2)
        return model.fit(IMAGES[:100], y[:100])

    with torch.inference_mode():
        model = fit()
        assert torch.is_inference_mode_enabled()
        scores = model.decision_function(IMAGES)
    expected = fit()
    assert model.certificate_ == expected.certificate_
    np.testing.assert_array_equal(scores, expected.decision_function(IMAGES))
    np.testing.assert_array_equal(scores, model.decision_function(IMAGES))


@pytest.mark.parametrize("name", ["dense", "conv"])
def test_a_row_at_a_tie_gets_one_answer_in_any_batch(name, request):
    model = request.getfixturevalue(name)
    rows = rows_at_ties(model.predict, X if name == "dense" else IMAGES)
    assert_same_in_any_batch(model.predict, rows)
