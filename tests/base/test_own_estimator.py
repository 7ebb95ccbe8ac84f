"""The public contract, tried with public names alone."""

import pickle
from dataclasses import dataclass, replace
from math import log

import numpy as np
import pandas as pd
import pytest
from samples import blobs, each, make
from scipy import sparse
from scipy.stats import beta
from sklearn.base import BaseEstimator
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skpacbayes import (
    CompressionSVC,
    PACBayesModelSelector,
    PriorSVC,
    TabularClassifier,
    verify_certificate,
)
from skpacbayes.base import (
    CertifiedClassifier,
    CertifiedEstimator,
    Evidence,
    check_certified_estimator,
)
from skpacbayes.bounds import chernoff_bound
from skpacbayes.risks import Cost, Loss, Precision, Recall

X, y = blobs(120, radius=1)
COST = Cost({(0, 1): 1, (1, 0): 4})


class Parameters(BaseEstimator):
    def __init__(self, size=200, prior_fraction=0.5, risk="error", delta=0.05, random_state=0):
        self.size = size
        self.prior_fraction = prior_fraction
        self.risk = risk
        self.delta = delta
        self.random_state = random_state


class HeldOut(CertifiedClassifier, Parameters):
    def train_prior(self, rows):
        return LogisticRegression().fit(rows.X, rows.y, rows.weight)


class Line(CertifiedEstimator, Parameters):
    def train_prior(self, rows):
        return LinearRegression().fit(rows.X, rows.y)


@dataclass
class Planes:
    normals: np.ndarray
    classes: np.ndarray

    def predict(self, X):
        return self.classes[(X @ self.normals[0] > 0).astype(int)]


class Occam(CertifiedClassifier, Parameters):
    """Keep the best of some random planes, and pay for their number."""

    def train_prior(self, rows):
        return Planes(rows.random.normal(size=(self.size, rows.X.shape[1])), rows.classes)

    def train(self, prior, rows):
        wrong = (rows.X @ prior.normals.T > 0) != (rows.y == rows.classes[1])[:, None]
        prior.normals = prior.normals[[wrong.sum(axis=0).argmin()]]  # in place, on purpose
        return prior

    def evidence(self, prior, model, rows):
        count = len(prior.normals)
        return Evidence(
            model.predict(rows.X) != rows.y,
            lambda q, n, delta: chernoff_bound(q, n, delta / count),
            any_loss=True,
            terms={"count": count},
        )

    def default_grid(self):
        return {"size": [5, 50]}


def errors_of(model, A=X, labels=y):
    return (model.predict(A) != labels)[~model.prior_mask_]


def test_train_prior_alone_is_a_hold_out_for_any_risk():
    model = HeldOut().fit(X, y)
    k = errors_of(model).sum()
    assert model.certificate_.risk_bound == pytest.approx(beta.isf(0.05, k + 1, 60 - k))
    assert model.model_ is model.prior_
    assert "valid_proof" not in model.certificate_.assumptions
    assert verify_certificate(HeldOut(risk=Precision(1)).fit(X, y), X, y)


def test_a_regressor_takes_a_loss():
    target, loss = X @ [1.0, 2.0], Loss(lambda a, b: np.minimum(abs(a - b), 1))
    model = Line(risk=loss).fit(X, target)
    assert model.certificate_.risk_bound == pytest.approx(1 - 0.05 ** (1 / 60), rel=1e-3)
    assert verify_certificate(model, X, target)


@pytest.mark.parametrize("share", [0, 0.5])
def test_an_own_inequality_is_applied_and_training_cannot_move_the_prior(share):
    labels = np.array(["no", "yes"])[y]
    model = Occam(prior_fraction=share).fit(pd.DataFrame(X), labels)
    wrong, certificate = errors_of(model, X, labels), model.certificate_
    assert len(wrong) == 120 * (1 - share)
    assert certificate.risk_bound == pytest.approx(
        chernoff_bound(wrong.mean(), len(wrong), 0.05 / 200)
    )
    assert certificate.terms["risk_bound"]["count"] == 200
    assert "own inequality" in str(certificate)
    assert verify_certificate(pickle.loads(pickle.dumps(model)), X, labels)


def test_claims_subgroups_and_a_search_share_delta():
    model, sex = Occam(risk={"error": "error", "caught": Recall(1), "cost": COST}), X[:, 1] > 0
    search = PACBayesModelSelector(make_pipeline(StandardScaler(), model)).fit(X, y, subgroups=sex)
    size, wrong = search.best_params_["occam__size"], errors_of(search)
    due = chernoff_bound(wrong.mean(), 60, 0.05 / (size * 2 * 3 * 2))
    assert search.certificate_.risk_bound == pytest.approx(due)
    assert search.certificate_.terms["risk_bound"]["search_cost"] == pytest.approx(log(2))
    assert verify_certificate(search, X, y, subgroups=sex)
    assert search.set_params(refit=True).fit(X, y).score(X, y) > 0.7


def test_steps_get_rows_where_the_prior_needs_none():
    search = PACBayesModelSelector(make_pipeline(StandardScaler(), Occam(prior_fraction=0)))
    assert search.fit(X, y).certificate_.n_prior_rows == 12
    assert search.best_estimator_[0].mean_ == pytest.approx(X[search.prior_mask_].mean(axis=0))


def altered(**changes):
    class Altered(Occam):
        def evidence(self, prior, model, rows):
            return Evidence(**vars(super().evidence(prior, model, rows)) | changes)

    return Altered


def test_a_gibbs_factor_multiplies_the_gibbs_bound():
    certificate = altered(gibbs_factor=1.5)().fit(X, y).certificate_
    assert certificate.gibbs_bound == Occam().fit(X, y).certificate_.risk_bound
    assert certificate.risk_bound == pytest.approx(1.5 * certificate.gibbs_bound)


class NoProof(HeldOut):
    def train(self, prior, rows):
        return prior.fit(rows.X, rows.y)


class Bare(HeldOut):
    def __init__(self, delta=0.05):
        self.delta = delta


class NoModel(HeldOut):
    def train_prior(self, rows):
        return rows.X.mean()


class OwnRule(HeldOut):
    def predict(self, X):
        return (self.model_.predict_proba(X)[:, 1] > 0.999).astype(int)


@pytest.mark.parametrize(
    ("model", "cause"),
    [
        (NoProof(), "both train and evidence"),
        (Bare(), "store prior_fraction, risk, random_state"),
        (NoModel(), "needs a method predict"),
        (Occam(risk=Precision(1)), "does not reach that risk"),
        (altered(losses=np.zeros(60))(), "predict errs on a row"),
        (altered(losses=np.full(60, 0.4), gibbs_factor=2)(), "below 0.5"),
        (altered(losses=np.full(60, 2))(), r"one number in \[0, 1\]"),
        (altered(losses=np.full(60, np.nan))(), r"one number in \[0, 1\]"),
        (altered(losses=[1.0])(), "each of 60 rows"),
        (altered(gibbs_factor=0.5)(), "at least 1"),
        (altered(inequality=lambda *_: np.nan)(), "gave nan"),
        (altered(inequality=lambda q, n, d: chernoff_bound(q, 60, d / 200))(), r"\(0, 2, "),
        (altered(inequality=lambda q, n, d: chernoff_bound(q, n, 1e-5))(), r"\(0, 60, 1e-100"),
        (OwnRule(), "must not write predict"),
        (altered(terms={"bound": 0.0})(), "terms of its own"),
        (altered(any_loss=False)(risk=COST), "any_loss=True"),
    ],
)
def test_a_broken_contract_is_refused(model, cause):
    with pytest.raises((TypeError, ValueError), match=cause):
        model.fit(X, y)


def test_groups_need_an_inequality_for_any_loss():
    groups = np.arange(120) // 3
    assert Occam().fit(X, y, groups=groups).certificate_.n_bound_rows == 20
    with pytest.raises(ValueError, match="any_loss=True"):
        altered(any_loss=False)().fit(X, y, groups=groups)


def test_tags_open_the_input():
    class Sparse(HeldOut):
        def __sklearn_tags__(self):
            tags = super().__sklearn_tags__()
            tags.input_tags.sparse = True
            return tags

    assert Sparse().fit(sparse.csr_array(X), y).score(X, y) > 0.7
    with pytest.raises(TypeError, match=r"[Ss]parse data"):
        HeldOut().fit(sparse.csr_array(X), y)


SOUND = {
    "held_out": HeldOut(),
    "occam": Occam(risk={"error": "error", "caught": Recall(1)}),
    "ours": make("parzen"),
}


@each(SOUND)
def test_the_check_passes_a_sound_estimator(name):
    assert check_certified_estimator(SOUND[name], n_draws=10) is None


@pytest.mark.parametrize("risk", ["balanced", COST, Recall(1)])
def test_the_check_passes_a_sound_gibbs_bound(risk):
    assert check_certified_estimator(Doubled(risk=risk), n_draws=6) is None


class Unpaid(Occam):
    def evidence(self, prior, model, rows):
        return super().evidence(model, model, rows)


class Doubled(Occam):
    def evidence(self, prior, model, rows):
        return replace(super().evidence(prior, model, rows), gibbs_factor=2)


class DoubledUnpaid(Unpaid, Doubled):
    """Its ``risk_bound`` is true, and its ``gibbs_bound`` is not."""


class Estimate(HeldOut):
    """Report the held-out error itself, which is below the risk half of the time."""

    def train(self, prior, rows):
        return prior

    def evidence(self, prior, model, rows):
        return Evidence(model.predict(rows.X) != rows.y, lambda q, n, d: max(q, 1 - d ** (1 / n)))


SEEN = {}


class Peeks(HeldOut):
    def fit(self, X, y):
        SEEN["rows"] = X, y
        return super().fit(X, y)

    def train_prior(self, rows):
        return LogisticRegression().fit(*SEEN["rows"])


class Unseeded(Occam):
    def train_prior(self, rows):
        return Planes(np.random.default_rng().normal(size=(9, rows.X.shape[1])), rows.classes)


class Stateful(HeldOut):
    def train_prior(self, rows):
        self.seen = len(rows.y)
        return super().train_prior(rows)


@pytest.mark.parametrize(
    ("model", "fault"),
    [
        (Unpaid(size=5000), "shuffled targets"),
        (DoubledUnpaid(size=5000), "shuffled targets"),
        (Estimate(), "certificates were false"),
        (Peeks(), "prior changed with the bound rows"),
        (Unseeded(), "two certificates"),
        (Stateful(), "set an attribute"),
        (altered()(), "pickled estimator fails"),
    ],
)
def test_the_check_catches_a_planted_fault(model, fault):
    with pytest.raises(AssertionError, match=fault):
        check_certified_estimator(model, n_draws=30)


@pytest.mark.parametrize(
    "hook", ["train_prior", "train", "evidence", "predict", "decision_function"]
)
@pytest.mark.parametrize("parent", [PriorSVC, CompressionSVC, TabularClassifier])
def test_our_estimators_refuse_a_subclass_whose_hook_they_would_ignore(parent, hook):
    mixin = type("Mixin", (), {hook: lambda self, *arguments: None})
    X = np.random.default_rng(0).normal(size=(60, 2))
    model = type("Mine", (mixin, parent), {})()
    for holder in (model, PACBayesModelSelector(model, {})):
        with pytest.raises(TypeError, match=f"Mine writes {hook}"):
            holder.fit(X, X[:, 0] > 0)
