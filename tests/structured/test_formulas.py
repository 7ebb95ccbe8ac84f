"""Decoders, gradients and bounds of structured prediction, against independent oracles."""

from itertools import product

import numpy as np
import pytest
from scipy.optimize import brentq
from scipy.special import rel_entr
from scipy.stats import norm
from structures import Ranking, chains, f1_loss, label_sets, quick, rankings

from skpacbayes._certifiers._sampled import best_discount, discounted
from skpacbayes.bounds import kl_bound
from skpacbayes.structured import Chain, Multilabel
from skpacbayes.structured._estimator import _QUICK
from skpacbayes.structured._own import OwnExamples

CS = 2.0 ** np.arange(-6, 4.5, 0.5)


class TwoClasses:
    def features(self, x, y):
        return y * x / 2

    def decode(self, x, weights):
        return 1 if x @ weights > 0 else -1

    def loss(self, y_true, y_predicted):
        return float(y_true != y_predicted)


def examples(problem, X, y):
    kind = _QUICK.get(type(problem), OwnExamples)
    return kind(problem, X, kind.read_outputs(y), getattr(problem, "labels", None))


def gradients(rows, w, count):
    """Estimate the gradient of the mean probit loss `count` times."""
    n, rng = len(rows.y), np.random.default_rng(0)
    return np.array(
        [rows.probit_gradient(w, np.arange(n), np.full(n, 1 / n), rng)[0] for _ in range(count)]
    )


def distance(estimate, exact):
    return np.linalg.norm(estimate - exact) / np.linalg.norm(exact)


def chain_score(x, path, w):
    """Score a labelling of three labels as the docstring of Chain says."""
    lines, moves = w[:-9].reshape(3, -1), w[-9:].reshape(3, 3)
    own = sum(lines[k, :-1] @ row + lines[k, -1] for row, k in zip(x, path, strict=True))
    return own + sum(moves[path[t], path[t + 1]] for t in range(len(path) - 1))


def test_viterbi_finds_the_best_of_all_labellings():
    problem, (X, y), rng = Chain(labels=[0, 1, 2]), chains(25), np.random.default_rng(0)
    w = rng.normal(size=21) * np.repeat([1, 3], [12, 9])
    rows = examples(problem, X, y)
    together = rows.answers(rows.decode(w))
    for x, true, answer in zip(X, y, together, strict=True):
        best = max(product(range(3), repeat=len(x)), key=lambda path: chain_score(x, path, w))
        assert tuple(problem.decode(x, w)) == tuple(answer) == best
        assert problem.features(x, true) @ w == pytest.approx(chain_score(x, true, w))


def test_multilabel_finds_the_best_of_all_sets():
    problem, w = Multilabel(), np.random.default_rng(0).normal(size=15)
    for x in label_sets(20)[0]:
        best = max(product((0, 1), repeat=3), key=lambda y: problem.features(x, y) @ w)
        assert tuple(problem.decode(x, w)) == best


@pytest.mark.parametrize(
    ("problem", "x", "size"),
    [
        (Chain(labels=[0, 1, 2]), np.array([[1.0, 0.0], [1.0, 0.2], [0.5, -1.0]]), 18),
        (Multilabel(), np.array([3.0, -1.0]), 9),
    ],
    ids=["chain", "multilabel"],
)
def test_noisy_decoding_is_decoding_with_fresh_weights_for_each_row(problem, x, size):
    count, rng = 4000, np.random.default_rng(0)
    mean, rows = (
        rng.normal(size=size) / 2,
        examples(problem, np.array([x] * count), [[0] * 3] * count),
    )
    fast = np.array(list(rows.answers(rows.decode_noisy(mean, rng))))
    every = list(product(range(fast.max() + 1), repeat=3))
    scores = (
        rng.normal(mean, size=(50_000, size)) @ np.array([problem.features(x, y) for y in every]).T
    )
    chances = np.bincount(scores.argmax(axis=1), minlength=len(every)) / len(scores)
    seen = np.array([(fast == y).all(axis=1).mean() for y in every])
    assert (np.abs(seen - chances) < 4.5 * np.sqrt((chances + 1e-3) / count)).all()


def two_classes(form, width):
    """Give rows, weights, and each row's true features less its wrong ones."""
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=40)
    X = rng.normal(size=(40, width)) + 2 * y[:, None] - 1
    problem, X, true, wrong = {
        "own": (TwoClasses(), X, 2 * y - 1, 1 - 2 * y),
        "chain": (Chain(labels=[0, 1]), X[:, None], y[:, None], 1 - y[:, None]),
        "chain_f1": (Chain(f1_loss, labels=[0, 1]), X[:, None], y[:, None], 1 - y[:, None]),
        "multilabel": (Multilabel(), X, y[:, None], 1 - y[:, None]),
        "multilabel_f1": (Multilabel(f1_loss), X, y[:, None], 1 - y[:, None]),
    }[form]
    gaps = np.array(
        [
            problem.features(x, a) - problem.features(x, b)
            for x, a, b in zip(X, true, wrong, strict=True)
        ]
    )
    return examples(problem, X, true), rng.normal(size=gaps.shape[1]), gaps


def closed_form(w, gaps):
    """Differentiate the mean of Φ(−margin)."""
    units = gaps / np.linalg.norm(gaps, axis=1, keepdims=True)
    return -norm.pdf(units @ w) @ units / len(units)


@pytest.mark.parametrize("form", ["own", "chain", "chain_f1", "multilabel", "multilabel_f1"])
def test_the_gradient_of_two_classes_is_the_closed_form(form):
    rows, w, gaps = two_classes(form, 5)
    assert distance(gradients(rows, w, 300).mean(axis=0), closed_form(w, gaps)) < 0.08


@pytest.mark.parametrize("form", ["own", "chain", "multilabel_f1"])
def test_the_gradient_is_far_less_noisy_than_the_plain_estimate(form):
    rows, w, gaps = two_classes(form, 1000)
    exact, noise = closed_form(w, gaps), np.random.default_rng(1).normal(size=(20, *gaps.shape))
    wrong = ((w + noise) * gaps).sum(axis=2) <= 0
    # The rival is helped: each row's exact mean loss is taken off as a baseline.
    centred = wrong - norm.cdf(-gaps @ w / np.linalg.norm(gaps, axis=1))
    plain = (noise * centred[..., None]).mean(axis=1)
    assert np.mean((gradients(rows, w, 20) - exact) ** 2) < np.mean((plain - exact) ** 2) / 100


@pytest.mark.parametrize(
    ("problem", "data", "outputs"),
    [
        (Chain(labels=[0, 1, 2]), chains, lambda y: product(range(3), repeat=len(y))),
        (Chain(f1_loss, labels=[0, 1, 2]), chains, lambda y: product(range(3), repeat=len(y))),
        (Multilabel(f1_loss), label_sets, lambda y: product(range(2), repeat=3)),
        (Ranking(), rankings, lambda y: (p for p in product(y, repeat=3) if len(set(p)) == 3)),
    ],
    ids=["chain", "chain_f1", "multilabel_f1", "own"],
)
def test_the_gradient_of_a_structure_is_that_of_many_plain_estimates(problem, data, outputs):
    x, y = next((x, y) for x, y in zip(*data(), strict=True) if len(y) == 3 and 1 in y)
    every, rng = [np.array(output) for output in outputs(y)], np.random.default_rng(0)
    features = np.array([problem.features(x, output) for output in every])
    w, noise = rng.normal(size=features.shape[1]) / 2, rng.normal(size=(200_000, features.shape[1]))
    losses = np.array([problem.loss(y, output) for output in every])
    drawn = losses[((w + noise) @ features.T).argmax(axis=1)]
    exact = (drawn - drawn.mean()) @ noise / len(noise)
    copies = 1 if isinstance(problem, Chain) else 10  # the chains of a batch share their noise
    rows = examples(problem, np.array([x] * copies), [y] * copies)
    assert distance(gradients(rows, w, 3000 // copies).mean(axis=0), exact) < 0.15


def test_a_discounted_loss_has_the_exponential_moment_of_a_coin():
    losses = np.random.default_rng(0).random(50)
    for c in CS:
        coin = 1 - losses.mean() + losses.mean() * np.exp(-c)
        assert np.exp(-c * discounted(losses, c)).mean() == pytest.approx(coin)
        assert (discounted(losses, c) <= losses).all()
        assert discounted(np.array([0.0, 1.0]), c) == pytest.approx([0, 1])


def test_discounting_beats_the_kl_bound_on_graded_losses():
    losses, share = np.random.default_rng(0).binomial(8, 0.3, 2000) / 8, np.full(2000, 1 / 2000)
    bound = best_discount(losses, share, 200.0, 2000, 0.05).bound
    assert losses.mean() < bound < kl_bound(losses.mean(), 200.0, 2000, 0.05) - 0.05


def discount(losses, c):
    return -np.log(1 - (1 - np.exp(-c)) * losses).mean() / c


def catoni(q, kl, n, delta, c):
    return (1 - np.exp(-c * q - (kl + np.log(1 / delta)) / n)) / (1 - np.exp(-c))


def test_the_bound_on_a_draw_pays_for_every_draw_and_every_c():
    X, y = label_sets(300, noise=0.2)
    model = quick(Multilabel(), prior="origin").fit(X, y)
    losses, w = (model.predict(X) != y).mean(axis=1), model.coef_
    ratio = (norm.logpdf(w, model.posterior_mean_) - norm.logpdf(w)).sum()
    least = min(catoni(discount(losses, c), ratio, 300, 0.05 / 100 / 21, c) for c in CS)
    assert model.certificate_.risk_bound == pytest.approx(least)


@pytest.mark.parametrize(("prior", "n_priors", "n"), [("origin", 1, 300), ("learned", 4, 150)])
def test_the_gibbs_bound_pays_for_sampling_and_for_every_prior_and_c(prior, n_priors, n):
    X, y = label_sets(300, noise=0.2)
    model = quick(Multilabel(), prior=prior, n_draws=2950).fit(X, y)
    terms, delta = model.certificate_.terms["gibbs_bound"], 0.05 / 21 / n_priors
    seen, c = terms["sampled_loss"], terms["catoni_c"]

    def excess(q):
        return rel_entr(seen, q) + rel_entr(1 - seen, 1 - q) - np.log(7 / 2 / delta) / 3000

    kl = np.sum((model.posterior_mean_ - model.prior_mean_) ** 2) / 2
    expected = catoni(brentq(excess, seen, 1 - 1e-9), kl, n, 5 / 7 * delta, c)
    assert model.certificate_.gibbs_bound == pytest.approx(expected)
    X, y = (np.tile(own[~model.prior_mask_], (100, 1)) for own in (X, y))
    assert seen == pytest.approx(
        discount((model.predict_gibbs(X, 0) != y).mean(axis=1), c), abs=0.015
    )
