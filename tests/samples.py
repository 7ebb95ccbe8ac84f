"""Sample data and the list of estimators, shared by the tests."""

import numpy as np
import pytest
from scipy.stats import norm
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import Pipeline
from sklearn.svm import SVC

from skpacbayes import (
    CompressionSVC,
    EtaPriorSVC,
    HoldoutClassifier,
    PACBayesModelSelector,
    PACBayesSVC,
    ParzenClassifier,
    PriorSVC,
    ProbitClassifier,
    ThresholdClassifier,
)
from skpacbayes.risks import Recall

ESTIMATORS = {
    "origin": PACBayesSVC(random_state=0),
    "learned": PACBayesSVC(prior="learned", random_state=0),
    "prior": PriorSVC(random_state=0),
    "eta": EtaPriorSVC(random_state=0),
    "probit": ProbitClassifier(random_state=0),
    "probit_origin": ProbitClassifier(prior="origin", random_state=0),
    "parzen": ParzenClassifier(random_state=0),
    "compression": CompressionSVC(random_state=0),
    "holdout": HoldoutClassifier(SVC(), random_state=0),
}
# Its bound is a target and not an error rate, so most shared tests do not fit it.
THRESHOLD = ThresholdClassifier(LogisticRegression(), Recall(1), 0.7, random_state=0)
ALL = [*ESTIMATORS, "selector"]
KERNEL = [name for name in ESTIMATORS if name != "holdout"]
GAUSSIAN = [name for name in KERNEL if name != "compression"]
SOLVED = [name for name in KERNEL if name != "parzen"]


def make(name, **params):
    """Build an estimator, or for "selector" a small search around PriorSVC."""
    if name == "selector":
        return PACBayesModelSelector(make("prior", **params), {"C": [1.0, 10.0]})
    return clone(THRESHOLD if name == "threshold" else ESTIMATORS[name]).set_params(**params)


def each(names):
    return pytest.mark.parametrize("name", names)


def certified(model):
    """Find the estimator that made a fitted model's certificate."""
    model = getattr(model, "best_estimator_", model)
    return model[-1] if isinstance(model, Pipeline) else model


def parabola(n=200, seed=0):
    """Draw two normal features, labelled without noise by x₀ + x₁² > 1."""
    X = np.random.default_rng(seed).normal(size=(n, 2))
    return X, (X[:, 0] + X[:, 1] ** 2 > 1).astype(int)


def blobs(n=200, seed=0, shares=(0.5, 0.5), radius=2.0):
    """Draw a unit Gaussian for each class, with the centres spread around a circle."""
    rng = np.random.default_rng(seed)
    y = rng.choice(len(shares), n, p=shares)
    angle = 2 * np.pi * y / len(shares)
    return rng.normal(size=(n, 2)) + radius * np.column_stack([np.cos(angle), np.sin(angle)]), y


def fan(n=300, seed=0):
    """Draw a quantity that rises with x₀, and whose noise grows with x₁."""
    rng = np.random.default_rng(seed)
    X = rng.random((n, 2))
    return X, 10 * X[:, 0] + (0.2 + 3 * X[:, 1] ** 2) * rng.normal(size=n)


def fan_coverage(model):
    """Integrate the share of `fan`'s population that a model's intervals cover."""
    steps = (np.arange(40) + 0.5) / 40
    X = np.stack(np.meshgrid(steps, steps), axis=-1).reshape(-1, 2)
    low, high = norm.cdf(model.predict_interval(X).T, 10 * X[:, 0], 0.2 + 3 * X[:, 1] ** 2)
    return np.mean(high - low)


def figures(model):
    """List every bound of a model's certificate."""
    certificate = model.certificate_
    gibbs = [] if certificate.gibbs_bound is None else [certificate.gibbs_bound]
    return [certificate.risk_bound, *gibbs, *(certificate.class_bounds or {}).values()]


def assert_same_search(one, other):
    assert one.certificate_ == other.certificate_
    assert one.best_params_ == other.best_params_
    for column in ("risk_bound", "gibbs_bound", "prior_risk", "rank", "status"):
        np.testing.assert_array_equal(one.results_[column], other.results_[column])
