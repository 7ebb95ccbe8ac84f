"""StructuredProbit as its users meet it."""

import pickle
import pickletools
from copy import deepcopy
from functools import partial

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.optimize import minimize
from scipy.stats import norm
from sklearn.base import clone
from sklearn.datasets import load_digits
from sklearn.exceptions import NotFittedError
from sklearn.metrics import f1_score, hamming_loss
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, normalize
from structures import PROBLEMS, Ranking, chains, f1_loss, label_sets, mean_loss, quick, rankings

from skpacbayes import Certificate, PACBayesModelSelector, verify_certificate
from skpacbayes._core import _arguments
from skpacbayes.bounds import gaffke_bound
from skpacbayes.structured import Chain, Multilabel, Problem

PRIORS = ["learned", "origin"]


@pytest.fixture
def same_split(monkeypatch):
    """Let the seed alone draw the split, so that two fits may differ in their targets."""
    monkeypatch.setattr(_arguments, "_checksum", lambda targets: 0)


@pytest.mark.parametrize("prior", PRIORS)
@pytest.mark.parametrize("name", PROBLEMS)
def test_it_learns_certifies_pickles_and_verifies(name, prior):
    problem, data = PROBLEMS[name]
    (X, y), (X_new, y_new) = data(120), data(300, seed=1)
    model = quick(problem, prior=prior).fit(X, y)
    certificate, loss = model.certificate_, mean_loss(problem, y_new, model.predict(X_new))
    assert isinstance(problem, Problem)
    assert model.score(X_new, y_new) == pytest.approx(1 - loss)
    assert loss < (0.15 if prior == "learned" else 0.3)
    assert loss < certificate.risk_bound < 0.6
    assert mean_loss(problem, y_new, model.predict_gibbs(X_new, 0)) < certificate.gibbs_bound < 0.7
    assert certificate.n_bound_rows == (60 if prior == "learned" else 120)
    assert Certificate.from_dict(certificate.to_dict()) == certificate
    assert "did not shape the problem's features, decoder or loss" in str(certificate)

    loaded = pickle.loads(pickle.dumps(model))
    assert verify_certificate(loaded, X, y)
    assert mean_loss(problem, model.predict(X_new), loaded.predict(X_new)) == 0


@pytest.mark.parametrize("name", ["chain", "multilabel"])
def test_a_clone_repeats_the_fit_and_the_seed_changes_it(name):
    problem, data = PROBLEMS[name]
    model = quick(problem).fit(*data(60))
    with pytest.raises(NotFittedError):
        clone(model).predict(data(60)[0])
    assert clone(model).fit(*data(60)).certificate_ == model.certificate_
    assert clone(model).set_params(random_state=1).fit(*data(60)).certificate_ != model.certificate_


def test_the_fitted_attributes_are_plain():
    model = quick(Chain()).fit(*chains(40))
    state = {k: v for k, v in vars(model).items() if k not in ("problem", "certificate_")}
    assert not any(
        "skpacbayes" in str(word) for _, word, _ in pickletools.genops(pickle.dumps(state))
    )
    assert all(value.dtype != object for value in state.values() if isinstance(value, np.ndarray))


@pytest.mark.parametrize("loss", [None, f1_loss])
def test_a_learnt_decoder_is_certified_on_the_other_rows(loss):
    X, y = label_sets(noise=0.2)
    model = quick(Multilabel(loss)).fit(X, y)
    pairs = zip(y[~model.prior_mask_], model.predict(X[~model.prior_mask_]), strict=True)
    losses = [1 - f1_score(a, b, zero_division=1) if loss else hamming_loss(a, b) for a, b in pairs]
    assert model.certificate_.risk_bound == pytest.approx(gaffke_bound(losses, 0.05))


@pytest.mark.parametrize("name", ["chain", "multilabel", "own"])
def test_no_bound_row_shapes_a_learnt_prior(name, same_split):
    problem, data = PROBLEMS[name]
    (X, y), (X_other, y_other), weight = data(40), data(40, seed=1), np.ones(40)
    first = quick(problem).fit(X, y, weight)
    for i in np.flatnonzero(~first.prior_mask_):
        X[i], y[i], weight[i] = 10 * X_other[i], y_other[i], 7
        if name == "chain":
            y[i][0] = 9  # a label that no prior row has
    second = quick(problem).fit(X, y, weight)
    np.testing.assert_array_equal(first.coef_, second.coef_)
    np.testing.assert_array_equal(first.labels_, second.labels_)
    assert any((second.prior_mean_ == scale * first.coef_).all() for scale in (2, 8, 32, 1024))
    assert first.certificate_.data_digest != second.certificate_.data_digest


def test_probit_training_certifies_less_than_the_scaled_hinge():
    X, y = load_digits(return_X_y=True)
    X, y = X[:900].reshape(-1, 3, 64) / 16, y[:900].reshape(-1, 3) % 4
    model = quick(Chain(), prior="origin", hinge_epochs=10, n_draws=3000)
    hinge, probit = (clone(model).set_params(epochs=e).fit(X, y).certificate_ for e in (0, 20))
    assert probit.gibbs_bound < hinge.gibbs_bound - 0.01


def test_training_reaches_the_least_regularised_probit_loss():
    X, y = label_sets(noise=0.2)
    rows = normalize(np.column_stack([X, np.ones(len(X))]))

    def objective(w):
        return norm.cdf((1 - 2 * y) * (rows @ w.reshape(3, -1).T)).mean() + 0.5 * w @ w / 2 / len(y)

    model = quick(Multilabel(), prior="origin", lam=0.5, epochs=20).fit(X, y)
    least = minimize(objective, np.zeros(15)).fun
    assert objective(model.posterior_mean_) == pytest.approx(least, abs=1e-4)


def test_training_follows_the_loss_that_it_is_given():
    def misses_cost_more(y_true, y_predicted):
        return np.mean((y_true > y_predicted) + 0.05 * (y_true < y_predicted))

    X, y = label_sets(400, noise=0.5)
    plain, wary = (
        quick(Multilabel(loss), prior="origin", epochs=10).fit(X, y)
        for loss in (None, misses_cost_more)
    )
    assert wary.predict(X).mean() > plain.predict(X).mean() + 0.2


def test_a_greater_lam_keeps_the_posterior_nearer_its_prior():
    fits = [quick(Multilabel(), prior="origin", lam=lam).fit(*label_sets()) for lam in (0.1, 10)]
    far, near = (np.linalg.norm(model.posterior_mean_) for model in fits)
    assert near < far / 2


def test_text_labels_come_back_as_text(same_split):
    X, y = chains(60)
    words = [["abc"[k] for k in row] for row in y]
    model, numbered = quick(Chain()).fit(X, words), quick(Chain()).fit(X, y)
    assert model.labels_.tolist() == ["a", "b", "c"]
    assert model.certificate_.risk_bound == numbered.certificate_.risk_bound
    assert list(model.predict(X)[0]) == ["abc"[k] for k in numbered.predict(X)[0]]
    assert verify_certificate(model, X, words)


def test_labels_read_off_bound_rows_are_an_assumption():
    def assumed(problem, prior):
        model = quick(problem, prior=prior).fit(*chains(30))
        return "known_classes" in model.certificate_.assumptions

    assert assumed(Chain(), "origin")
    assert not assumed(Chain(labels=[0, 1, 2]), "origin")
    assert not assumed(Chain(), "learned")


def test_a_label_that_cannot_be_answered_counts_as_wrong():
    X, y = chains(100)
    model = quick(Chain(labels=[0, 1]), prior="origin").fit(X, y)
    assert set(np.concatenate(model.predict(X))) == {0, 1}
    estimate = next(iter(model.certificate_.claims.values())).estimate
    assert estimate == pytest.approx(mean_loss(Chain(), y, model.predict(X)))


def test_other_containers_give_the_same_bound():
    X, y = label_sets(60)
    bound = quick(Multilabel()).fit(X, y).certificate_.risk_bound
    for form in (sparse.csr_matrix, sparse.coo_array, pd.DataFrame, np.ndarray.tolist):
        model = quick(Multilabel()).fit(form(X), form(y))
        assert model.certificate_.risk_bound == pytest.approx(bound)
        assert verify_certificate(model, form(X), form(y))
    X, y = X.reshape(20, 3, 4), y[:20]  # sequences of one length
    bound = quick(Chain()).fit(list(X), list(y)).certificate_.risk_bound
    for form in (np.asarray, np.ndarray.tolist, lambda rows: pd.Series(list(rows))):
        model = quick(Chain()).fit(form(X), form(y))
        assert model.certificate_.risk_bound == bound
        assert verify_certificate(model, form(X), form(y))


def test_a_subclass_keeps_its_own_methods():
    class AtLeastOne(Multilabel):
        def decode(self, x, weights):
            return super().decode(x, weights) | np.array([1, 0, 0])

    X, y = label_sets(20)
    for rows in (X, sparse.csr_matrix(X)):
        model = quick(AtLeastOne(), epochs=0, n_draws=1).fit(rows, y)
        assert all(row[0] for row in model.predict(rows))


@pytest.mark.parametrize("prior", PRIORS)
def test_groups_subgroups_and_weights(prior):
    (X, y), index = chains(80), np.arange(80)
    extra = {"groups": index // 2, "subgroups": index % 2}
    model = quick(Chain(), prior=prior).fit(X, y, index % 3, **extra)
    certificate = model.certificate_
    assert (certificate.unit, certificate.n_bound_rows + certificate.n_prior_rows) == ("groups", 40)
    assert list(next(iter(certificate.claims.values())).subgroups) == [0, 1]
    assert verify_certificate(model, X, y, **extra)


@pytest.mark.parametrize("prior", PRIORS)
@pytest.mark.parametrize("name", ["chain", "multilabel", "own"])
def test_two_rows_give_a_useless_bound_and_no_error(name, prior):
    problem, data = PROBLEMS[name]
    assert 0.7 < quick(problem, prior=prior, n_draws=1).fit(*data(2)).certificate_.risk_bound <= 1


def test_verification_notices_each_change():
    X, y = chains(40, width=400)  # so wide that str would leave numbers out
    X[0], y[0] = np.zeros((5, 400)), np.zeros(5, int)
    model = quick(Chain(), n_draws=1).fit(X, y)
    for name in ("coef_", "prior_mean_", "posterior_mean_"):
        changed = deepcopy(model)
        getattr(changed, name)[0] += 1e-6
        with pytest.raises(ValueError, match="weights have changed"):
            verify_certificate(changed, X, y)
    with pytest.raises(ValueError, match="does not verify"):
        verify_certificate(deepcopy(model).set_params(problem=Chain(f1_loss)), X, y)
    for rows, cell, step in ((X, (2, 200), 1e-10), (y, 2, 1)):
        changed = deepcopy(rows)
        changed[0][cell] += step
        with pytest.raises(ValueError, match="data or its split has changed"):
            verify_certificate(model, *((changed, y) if rows is X else (X, changed)))


def test_progress_is_shown_only_on_request(capsys):
    quiet = quick(Multilabel(), prior="origin").fit(*label_sets(30))
    assert capsys.readouterr() == ("", "")
    loud = quick(Multilabel(), prior="origin", verbose=True).fit(*label_sets(30))
    shown = capsys.readouterr().err
    assert all(title in shown for title in ("hinge", "probit", "choice", "bound"))
    assert loud.certificate_.risk_bound == quiet.certificate_.risk_bound


@pytest.mark.parametrize("name", ["chain", "multilabel_f1", "own"])
def test_the_selector_pays_for_each_candidate(name):
    problem, data = PROBLEMS[name]
    X, y = data(40)
    search = PACBayesModelSelector(quick(problem), {"hinge_epochs": [1, 2]}).fit(X, y)
    alone = quick(problem, delta=0.025, **search.best_params_).fit(X, y)
    assert search.certificate_.n_priors == 2
    assert search.certificate_.risk_bound == pytest.approx(alone.certificate_.risk_bound)
    assert search.score(X, y) == alone.score(X, y)
    assert verify_certificate(pickle.loads(pickle.dumps(search)), X, y)


@pytest.mark.parametrize("prior", PRIORS)
def test_the_selector_fits_steps_on_the_prior_rows(prior):
    X, y = label_sets(80)
    pipeline = make_pipeline(StandardScaler(), quick(Multilabel(), prior=prior))
    search = PACBayesModelSelector(pipeline).fit(X, y)
    scaler, model = search.best_estimator_
    np.testing.assert_allclose(scaler.mean_, X[model.prior_mask_].mean(axis=0))
    assert search.score(X, y) == pytest.approx(1 - hamming_loss(y, search.predict(X)))
    assert verify_certificate(search, X, y)


def test_the_selector_refuses_to_compare_different_losses():
    grid = {"problem": [Multilabel(), Multilabel(f1_loss)]}
    with pytest.raises(ValueError, match="risk"):
        PACBayesModelSelector(quick(Multilabel()), grid).fit(*label_sets(20))


@pytest.mark.parametrize(
    "params",
    [
        {"problem": "chain"},
        {"problem": Chain},
        {"prior": "random"},
        {"lam": 0},
        {"epochs": -1},
        {"hinge_epochs": 1.5},
        {"n_draws": 0},
        {"delta": 1},
        {"prior_fraction": 1},
    ],
    ids=str,
)
def test_a_bad_parameter_is_named(params):
    with pytest.raises(ValueError, match=next(iter(params))):
        quick(Chain()).set_params(**params).fit(*chains(10))


@pytest.mark.parametrize(
    ("x", "labels", "message"),
    [
        (np.ones((2, 3)), [0], "2 positions in X and 1 labels"),
        (np.ones((0, 3)), [], r"X\[9\] must be a dense array"),
        (np.ones(3), [0], r"got shape \(3,\)"),
        (np.ones((1, 4)), [0], "4 features, but 3"),
        (np.full((1, 3), np.nan), [0], "NaN"),
        (np.ones((1, 3)) * 1j, [0], "complex"),
        (sparse.eye(3), [0, 0, 0], "sparse"),
        ([["a", "b", "c"]], [0], "array of numbers"),
        (np.ones((2, 3)), "ab", r"list\(word\)"),
        (np.ones((1, 3)), ["a"], "mixes numbers and text"),
        (np.ones((1, 3)), [0.5], "fractions"),
        (np.ones((1, 3)), [np.nan], "NaN|missing"),
        (np.ones((1, 3)), [None], "None|missing"),
    ],
)
def test_a_bad_sequence_is_explained(x, labels, message):
    X, y = chains(9)
    with pytest.raises(ValueError, match=message):
        quick(Chain()).fit([*X, x], [*y, labels])


def test_other_bad_data_is_explained():
    (X, y), model = label_sets(20), quick(Multilabel())
    for wrong in (y[:, 0], 2 * y, [{0}] * 20, np.where(y, np.nan, 0)):
        with pytest.raises(ValueError, match="matrix of zeros and ones"):
            model.fit(X, wrong)
    with pytest.raises(ValueError, match="inconsistent numbers"):
        model.fit(X, y[1:])
    with pytest.raises(ValueError, match="2 labels, but fit saw 3"):
        model.fit(X, y).score(X, y[:, :2])
    with pytest.raises(ValueError, match="3 features"):
        model.predict(X[:, :3])
    with pytest.raises(ValueError, match="no rows"):
        quick(Chain()).fit([], [])
    with pytest.raises(ValueError, match="must be a list"):
        quick(Chain()).fit(iter(chains(5)[0]), chains(5)[1])
    with pytest.raises(ValueError, match="must be None or a function"):
        Chain("f1")


@pytest.mark.parametrize("value", [1.5, -0.1, np.nan, None, np.zeros(2)], ids=str)
@pytest.mark.parametrize(("kind", "data"), [(Chain, chains), (Multilabel, label_sets)])
def test_a_loss_outside_the_unit_interval_is_refused(kind, data, value):
    with pytest.raises(ValueError, match=r"not one number in \[0, 1\]"):
        quick(kind(lambda y_true, y_predicted: value)).fit(*data(10))


@pytest.mark.parametrize(
    ("method", "wrong", "message"),
    [
        ("features", lambda x, y: np.ones(3 + len(x) % 2), "one length"),
        ("features", lambda x, y: np.full(3, np.nan), "NaN"),
        ("decode", lambda x, weights: weights.sort(), "read-only"),
    ],
)
def test_a_faulty_problem_is_explained(method, wrong, message):
    problem, (X, y) = Ranking(), rankings(30)
    problem.decode = lambda x, weights: tuple(range(len(x)))
    setattr(problem, method, wrong)
    with pytest.raises(ValueError, match=message):
        quick(problem).fit(X, y)


class Tags:
    """Pick two of six tags."""

    def features(self, x, y):
        return np.outer(np.isin(np.arange(6), y), x).ravel()

    def decode(self, x, weights):
        return list(np.argsort(-(weights.reshape(6, -1) @ x))[:2])

    def loss(self, y_true, y_predicted):
        return len(set(y_true) - set(y_predicted)) / 2


class TagsInPlace(Tags):
    def __init__(self):
        self.buffer = []

    def features(self, x, y):
        vector = super().features(x, y)
        x[:], y[:] = 0, []
        return vector

    def decode(self, x, weights):
        self.buffer[:], x[:] = super().decode(x, weights), 0
        return self.buffer

    def loss(self, y_true, y_predicted):
        y_true[:] = set(y_true) - set(y_predicted)
        y_predicted.clear()
        return len(y_true) / 2


@pytest.mark.parametrize("prior", PRIORS)
def test_a_problem_may_work_in_place(prior):
    rng = np.random.default_rng(0)
    X, y = list(rng.normal(size=(40, 2))), [rng.permutation(6)[:2].tolist() for _ in range(40)]
    clean, in_place = (quick(kind(), prior=prior).fit(X, y) for kind in (Tags, TagsInPlace))
    assert in_place.certificate_.terms == clean.certificate_.terms
    assert in_place.predict(X) == clean.predict(X)


def scaled_loss(y_true, y_predicted, factor=1.0):
    return factor * np.mean(y_true != y_predicted)


@pytest.mark.parametrize(
    "losses",
    [
        [partial(scaled_loss, factor=1.0), partial(scaled_loss, factor=0.1)],
        [lambda a, b: scaled_loss(a, b), lambda a, b: scaled_loss(a, b, 0.1)],
    ],
)
def test_a_search_refuses_different_losses_of_one_name(losses):
    model, data = quick(Multilabel(losses[0])), label_sets(30)
    with pytest.raises(ValueError, match="risk"):
        PACBayesModelSelector(model, {"problem": list(map(Multilabel, losses))}).fit(*data)
    assert PACBayesModelSelector(model, {"lam": [1.0, 2.0]}).fit(*data).certificate_.n_priors == 2
