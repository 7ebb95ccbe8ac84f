"""The two properties on which the pick-to-learn bound rests."""

import numpy as np
import pytest
from sklearn.datasets import make_classification

from skpacbayes import CompressionSVC, bounds
from skpacbayes._core._sample import SampleRows
from skpacbayes._kernel_machines import _compression
from skpacbayes._kernel_machines._compression import Learner, pick_to_learn
from skpacbayes._kernel_machines._kernels._weights import Rescorer

CASES = {
    "two classes": (2, {}),
    "three classes, balanced": (3, {"class_weight": "balanced"}),
    "linear": (2, {"kernel": "linear"}),
    "capped": (2, {"max_picks": 7}),
}


def data(classes):
    X, y = make_classification(
        300, 5, n_informative=3, n_classes=classes, flip_y=0.15, random_state=0
    )
    X[-30:], y[-30:] = X[-60:-30], y[-60:-30]  # copies tie, so the keys matter
    return X, y, np.arange(300) < 80


def run(X, y, mask, keys, params):
    model, rows = (
        CompressionSVC(**params),
        SampleRows(X, y, np.ones(len(y)), None, np.arange(len(y))),
    )
    space = model._method().kernel.settle(rows.take(np.flatnonzero(mask)), 0, paid=False)
    learner = Learner(space, np.unique(y), model.C, model.class_weight, model.pick_weight)
    last, picks = pick_to_learn(learner, rows, mask, keys, model.max_picks)
    counted = ~mask & (last.margins(y, Rescorer(X, 0, 0)) <= 0)
    counted[picks] = True
    return last, picks, counted


def deletion_changes_nothing(classes, params):
    X, y, mask = data(classes)
    random = np.random.default_rng(0)
    keys = random.random(len(y))
    model, picks, counted = run(X, y, mask, keys, params)
    assert 0 < counted.sum() < (~mask).sum()
    for share in (0.0, 0.5):
        kept = np.flatnonzero(mask | counted | (random.random(len(y)) < share))
        again, new_picks, new_counted = run(X[kept], y[kept], mask[kept], keys[kept], params)
        if not (
            np.array_equal(kept[new_picks], picks)
            and np.array_equal(new_counted, counted[kept])
            and np.array_equal(again.weights.dual, model.weights.dual)
        ):
            return False
    return True


@pytest.mark.parametrize("case", CASES)
def test_deleting_uncounted_rows_changes_neither_picks_nor_model(case):
    assert deletion_changes_nothing(*CASES[case])


def test_batches_grow_faster_after_a_very_slow_solve_and_deletion_still_changes_nothing(
    monkeypatch,
):
    sizes, train = [], _compression.Learner.train

    def counted(self, problem, rows, n_prior, before):
        sizes.append(len(rows) - n_prior)
        return train(self, problem, rows, n_prior, before)

    monkeypatch.setattr(_compression.Learner, "train", counted)
    monkeypatch.setattr(
        _compression, "_is_very_slow", lambda solution: solution.beta.shape[1] == 83
    )
    assert deletion_changes_nothing(*CASES["two classes"])
    assert sizes[:7] == [0, 1, 2, 3, 5, 8, 13]


def test_that_check_fails_if_the_order_looks_at_unpicked_rows(monkeypatch):
    margins = _compression.Model.margins

    def leaky(self, *arguments):
        values = margins(self, *arguments)
        return np.where(values <= 0, -np.abs(values + np.abs(values).mean()), values)

    monkeypatch.setattr(_compression.Model, "margins", leaky)
    assert not deletion_changes_nothing(*CASES["two classes"])


@pytest.mark.parametrize("case", CASES)
def test_every_uncounted_row_is_right(case):
    classes, params = CASES[case]
    X, y, mask = (part[:-30] for part in data(classes))  # copies would bring a second bound
    model = CompressionSVC(random_state=0, **params).fit(X, y, prior_mask=mask)
    wrong = np.setdiff1d(np.flatnonzero(~mask & (model.predict(X) != y)), model.picks_)
    assert (len(wrong) > 0) == ("max_picks" in params)
    assert len(model.picks_) == params.get("max_picks", len(model.picks_))
    assert not np.isin(wrong, model.support_).any()
    k = len(model.picks_) + len(wrong)
    expected = model.certificate_.terms["risk_bound"]["expected"]
    due = bounds.pick_to_learn_bound(k, 190, 0.05, expected=expected)
    assert model.certificate_.risk_bound == pytest.approx(due)


def test_a_class_that_was_never_trained_on_leaves_no_trace():
    X, y, mask = data(2)
    more_X, more_y = np.vstack([X, X[:3] + 0.1]), np.append(y, [2, 2, 2])
    settings = {"max_picks": 1, "random_state": 0}
    more = CompressionSVC(**settings).fit(more_X, more_y, prior_mask=np.append(mask, [False] * 3))
    assert more_y[more.picks_].tolist() == [2]  # a class that the model lacks has the least margin
    alone = CompressionSVC(**settings).fit(
        more_X[np.r_[:80, more.picks_]], more_y[np.r_[:80, more.picks_]], prior_mask=mask[:81]
    )
    np.testing.assert_allclose(more.decision_function(X), alone.decision_function(X))


@pytest.mark.parametrize("kernel", ["rbf", "exponential", "poly"])
@pytest.mark.parametrize("cache_bytes", [0, 8 * 300 * 100, 10**7])
def test_kept_kernel_values_equal_fresh_ones(kernel, cache_bytes):
    X, y, _ = data(3)
    rows = SampleRows(X, y, np.ones(300), None, np.arange(300))
    space = CompressionSVC(kernel=kernel)._method().kernel.settle(rows, 0, paid=False)
    learner, scorer = Learner(space, np.arange(3), 1.0, None, 1.0), Rescorer(X, 300, cache_bytes)
    order, problem, model = np.random.default_rng(0).permutation(300), None, None
    for size in (80, 81, 95, 200, 210):  # within the spare room, and beyond it
        taught = rows.take(order[:size])
        problem = learner.problem(taught, problem)
        model = learner.train(problem, taught, 80, model)
        beta, fresh = model.solution.beta, space.problem(taught)
        np.testing.assert_allclose(problem.apply(beta), fresh.apply(beta), atol=1e-4)
        np.testing.assert_allclose(
            scorer.scores(model.weights), model.weights.scores(X), atol=1e-11
        )


def lead_on_an_unseen_category(classes, seed):
    """Give the winner's lead on a row that is equally far from all, over the coefficients' size."""
    random, categories = np.random.default_rng(seed), np.eye(301)
    X = categories[random.integers(300, size=60)]
    y = random.choice(classes, 60, p=[0.8, 0.2] if classes == 2 else [0.6, 0.2, 0.2])
    model = CompressionSVC(C=0.01, max_picks=0, class_weight="balanced", random_state=seed)
    (scores,) = model.set_params(solver="dual").fit(X, y).decision_function(categories[300:])
    lead = abs(scores) if classes == 2 else np.diff(np.sort(scores))[-1]
    return lead / np.abs(model.dual_coef_).sum()


@pytest.mark.parametrize("classes", [2, 3])
def test_rounding_does_not_decide_tied_rows(classes, monkeypatch):
    assert min(lead_on_an_unseen_category(classes, seed) for seed in range(15)) > 1e-14
    monkeypatch.setattr(_compression, "_NUDGE", 0.0)
    assert min(lead_on_an_unseen_category(classes, seed) for seed in range(15)) < 1e-15
