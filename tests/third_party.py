"""An estimator as a third party writes one. Stored fixtures name this module, so it never moves."""

from dataclasses import dataclass

import numpy as np

from skpacbayes.base import CertifiedClassifier, Evidence, Rows
from skpacbayes.bounds import chernoff_bound

SHIFTS = (0.0, 0.1, -0.1)


@dataclass
class Means:
    """Answer with the class of the nearest mean, after a shift of all the features."""

    rows: Rows
    shift: float = 0.0

    def decision_function(self, X):
        means = [self.rows.X[self.rows.y == label].mean(axis=0) for label in self.rows.classes]
        return -np.linalg.norm(X[:, None] + self.shift - np.array(means), axis=2)

    def predict(self, X):
        return self.rows.classes[self.decision_function(X).argmax(axis=1)]


class ShiftedMeans(CertifiedClassifier):
    """The prior rows give the means, and the bound rows choose one of `SHIFTS`."""

    def __init__(self, prior_fraction=0.5, risk="error", delta=0.05, random_state=None):
        self.prior_fraction = prior_fraction
        self.risk = risk
        self.delta = delta
        self.random_state = random_state

    def train_prior(self, rows):
        return Means(rows)

    def train(self, prior, rows):
        models = [Means(prior.rows, shift) for shift in SHIFTS]
        return min(models, key=lambda model: np.mean(model.predict(rows.X) != rows.y))

    def evidence(self, prior, model, rows):
        wrong = model.predict(rows.X) != rows.y
        return Evidence(wrong, lambda q, n, delta: chernoff_bound(q, n, delta / len(SHIFTS)))
