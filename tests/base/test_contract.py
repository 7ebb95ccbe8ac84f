"""The estimators' contract needs no class labels, and its methods change no estimator."""

import inspect
from copy import deepcopy
from dataclasses import dataclass
from importlib.util import find_spec

import joblib
import numpy as np
import pytest
from samples import ESTIMATORS, blobs, each, make
from scipy.stats import beta
from sklearn.base import BaseEstimator, clone
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import skpacbayes
from skpacbayes import Certificate, PACBayesModelSelector, verify_certificate
from skpacbayes._core._arguments import make_sample
from skpacbayes._core._method import PathPolicy, Searchable, TrainedCandidate
from skpacbayes._core._task import Task
from skpacbayes.base import CertifiedClassifier, CertifiedEstimator

PUBLIC = [getattr(skpacbayes, name) for name in skpacbayes.__all__]
if find_spec("torch"):
    from skpacbayes.nn import PACBayesNetClassifier

    PUBLIC.append(PACBayesNetClassifier)
PUBLIC_ESTIMATORS = [c for c in PUBLIC if isinstance(c, type) and issubclass(c, BaseEstimator)]


@dataclass(frozen=True, eq=False)
class Planes:
    coef: np.ndarray

    def predict(self, X):
        return (X @ self.coef > 0).astype(int)


class Tagger(CertifiedEstimator):
    """Predict rows of a 0-1 matrix, by least squares on the first `n_columns` features."""

    def __init__(self, n_columns=3, prior_fraction=0.5, risk="error", delta=0.05, random_state=0):
        self.n_columns = n_columns
        self.prior_fraction = prior_fraction
        self.risk = risk
        self.delta = delta
        self.random_state = random_state

    def default_grid(self):
        return {"n_columns": [1, 3]}

    def train_prior(self, rows):
        used = np.arange(rows.X.shape[1]) < self.n_columns
        return Planes(np.linalg.lstsq(rows.X * used, 2 * rows.y - 1)[0])


def tagged(n=200):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n, 3))
    return X, (X + 0.1 * rng.normal(size=X.shape) > 0).astype(int)


def binomial_tail(model, X, Y, delta):
    """Bound the share of rows with any wrong entry, by Clopper and Pearson's formula."""
    wrong = (model.predict(X) != Y).any(axis=1)[~model.prior_mask_]
    return beta.isf(delta, wrong.sum() + 1, len(wrong) - wrong.sum())


def test_an_estimator_without_classes_fits_and_verifies():
    X, Y = tagged()
    model = Tagger().fit(X, Y)
    certificate = model.certificate_
    assert certificate.risk_bound == pytest.approx(binomial_tail(model, X, Y, 0.05))
    commonest = np.unique(Y, axis=0, return_counts=True)[1].max()
    assert certificate.majority_error == pytest.approx(1 - commonest / len(Y))
    assert not hasattr(model, "classes_")
    assert (certificate.classes, certificate.class_bounds) == ((), None)
    assert Certificate.from_dict(certificate.to_dict()) == certificate
    assert str(certificate).startswith("With probability")
    assert verify_certificate(deepcopy(model), X, Y)
    Y[0, 2] ^= 1
    with pytest.raises(ValueError, match="the data or its split has changed"):
        verify_certificate(model, X, Y)


def test_an_estimator_without_classes_takes_groups_and_weights():
    X, Y = tagged()
    groups = np.arange(len(Y)) // 2
    model = Tagger().fit(X, Y, 1 + groups % 2, groups=groups)
    assert (model.certificate_.unit, model.certificate_.n_bound_rows) == ("groups", 50)
    assert verify_certificate(model, X, Y, groups=groups)


def test_an_estimator_without_classes_runs_in_the_selector():
    X, Y = tagged()
    search = PACBayesModelSelector(Tagger()).fit(X, Y)
    assert search.best_params_ == {"n_columns": 3}
    assert search.certificate_.risk_bound == pytest.approx(binomial_tail(search, X, Y, 0.05 / 2))
    assert verify_certificate(search, X, Y)


def build(name):
    if name == "tabular":
        return skpacbayes.TabularClassifier(random_state=0)
    if name == "regressor":
        return skpacbayes.HoldoutRegressor(Ridge(), coverage=0.5, random_state=0)
    if name != "network":
        return make(name)
    pytest.importorskip("torch")
    return PACBayesNetClassifier(
        hidden_layer_sizes=(4,), prior_epochs=2, epochs=1, n_draws=100, random_state=0
    )


def state(estimator):
    """Notice an attribute that is added, dropped, replaced, or changed in place."""
    return {name: (id(value), joblib.hash(value)) for name, value in vars(estimator).items()}


@pytest.mark.parametrize("refit", [False, True], ids=["unfitted", "fitted"])
@each([*ESTIMATORS, "threshold", "network", "tabular", "regressor"])
def test_training_and_measuring_change_no_estimator(name, refit):
    X, y = blobs(80)
    first = build(name).fit(*blobs(60, seed=1)) if refit else build(name)
    second = clone(first).set_params(**({"C": 10.0} if "C" in first.get_params() else {}))
    share = first._method().prior_share(with_steps=False)
    sample = make_sample(X, first._read_targets(y), None, None, None, prior_fraction=share, seed=0)
    sample = sample.with_features(first._read(X, reset=True))
    task, before = Task.of(first, sample), [state(first), state(second)]

    method = first._method()
    fitted = method.train(sample, task)
    assert state(first) == before[0]
    method.proof(fitted, sample).bounds(task)
    assert state(first) == before[0]
    if not isinstance(method, Searchable):
        return
    results, path = [], [method, second._method()]
    for _, result in method.train_path(path, sample, [task, task], PathPolicy(prune=False)):
        assert [state(first), state(second)] == before
        results.append(result)
    assert [state(first), state(second)] == before
    assert [type(result) for result in results] == [TrainedCandidate, TrainedCandidate]


def test_every_public_estimator_is_among_those_checked():
    checked = {type(make(name)).__name__ for name in [*ESTIMATORS, "threshold"]}
    checked |= {"PACBayesNetClassifier", "TabularClassifier", "HoldoutRegressor"}
    assert {c.__name__ for c in PUBLIC_ESTIMATORS if issubclass(c, CertifiedEstimator)} <= checked


@each([*ESTIMATORS, "threshold", "network", "tabular"])
def test_our_estimators_subclass_the_public_base(name):
    assert CertifiedClassifier in type(build(name)).__bases__


@pytest.mark.parametrize("kind", PUBLIC_ESTIMATORS)
def test_every_public_estimator_has_an_example(kind):
    # Not inspect.getdoc, which would accept a base class's.
    _, heading, example = inspect.cleandoc(kind.__doc__).partition("\nExamples\n--------\n")
    assert heading
    assert ">>> " in example
    assert f"{kind.__name__}(" in example


def test_an_estimator_without_classes_runs_behind_steps():
    X, Y = tagged()
    search = PACBayesModelSelector(make_pipeline(StandardScaler(), Tagger())).fit(X, Y)
    assert verify_certificate(search, X, Y)
    assert not hasattr(search, "classes_")
