"""Count missed targets over redraws from populations whose rates are known exactly.

A threshold spends its whole δ, so a fault shows as a few more failures. A draw is cheap, and the
cuts alone take `CHEAP` draws at least. ``--draws 2000`` prints a table.
"""

import numpy as np
import pytest
from redrawing import DELTA, SPARE, allowed, redraw, unbreached
from scipy.stats import binom
from sklearn import config_context
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.frozen import FrozenEstimator
from sklearn.neighbors import KNeighborsClassifier

from skpacbayes import ThresholdClassifier
from skpacbayes._certifiers import _threshold, _threshold_tests
from skpacbayes._core import _arguments
from skpacbayes._core._sample import Sample
from skpacbayes.risks import Precision, Recall

CHEAP = 400
ROWS, SIZE = 400, 20_000
FAMILY = 40
LIMIT = 0.3  # on the share of misses, or of wrong answers


class FirstColumn(ClassifierMixin, BaseEstimator):
    def fit(self, X, y):
        self.classes_ = np.array([0, 1])
        return self

    def decision_function(self, X):
        return X[:, 0]

    def predict(self, X):
        return (X[:, 0] > 0).astype(int)


def population(case):
    """Give rows, labels and subgroups. A rate is a plain mean over them."""
    rng = np.random.default_rng(0)
    X, site = rng.normal(size=(SIZE, 2)), rng.integers(4, size=SIZE)
    if case.startswith("recall"):
        y = rng.integers(2, size=SIZE)
        X[:, 0] += y
    else:
        # The error among the answered rows climbs to just above the limit, and stays there.
        score = abs(X[:, 0]) if case.startswith("abstention") else X[:, 0]
        depth = np.argsort(np.argsort(-score))
        counts = np.arange(SIZE + 1)
        errors = np.clip(0.6 * (counts - 1500), 0, (LIMIT + 0.002) * counts)
        wrong = np.diff(np.floor(errors))[depth] > 0
        y = (((X[:, 0] > 0) if case.startswith("abstention") else True) ^ wrong).astype(int)
    if case.endswith("tied"):
        X[:, 0] = np.sign(X[:, 0]) * np.ceil(4 * abs(X[:, 0]))
    if case == "recall_groups":  # families of like rows
        X, y = (values[: SIZE // FAMILY].repeat(FAMILY, axis=0) for values in (X, y))
        X = X + 0.05 * rng.normal(size=X.shape)
    size = SPARE * ROWS if case.endswith("trained") else SIZE
    return X[:size], y[:size], site[:size]


def model_for(case):
    given = FrozenEstimator(FirstColumn().fit(None, None))
    inner = KNeighborsClassifier(7, weights="distance") if case.endswith("trained") else given
    if case.endswith("learnt"):  # not frozen, so that there are prior rows to learn a start from
        inner = FirstColumn()
    if case.startswith("abstention"):
        return ThresholdClassifier(inner, "error", LIMIT, abstain=-1, delta=DELTA)
    risk = Recall(1) if case.startswith("recall") else Precision(1)
    return ThresholdClassifier(inner, risk, 1 - LIMIT, delta=DELTA)


def outcome(case, model, X, y, site):
    """Say whether the target is missed, and whether any of the class bounds is false."""
    answers, bounds = model.predict(X), unbreached(model.certificate_).class_bounds or {}
    wrong = answers != y
    counted = {"recall": y == 1, "precision": answers == 1, "abstention": answers != -1}
    parts = [counted[case.partition("_")[0]]]
    parts += [parts[0] & (site == k) for k in range(4) if case.endswith("subgroups")]
    missed = any(wrong[part].mean() > LIMIT for part in parts)
    return missed, any(wrong[y == k].mean() > bound for k, bound in bounds.items())


def outcomes(case, draws=None):
    """Redraw, and note each `outcome`, which is NaN where the target is refused."""
    (X, y, site), model = population(case), model_for(case)

    def draw(seed):
        rng, given = np.random.default_rng(seed), {}
        rows = rng.integers(len(y), size=ROWS)
        if case == "recall_groups":  # a group is some of one family's rows
            some = np.arange(FAMILY) < rng.integers(10, 30, (50, 1))
            given["groups"], members = rng.permutation(np.argwhere(rng.permuted(some, axis=1))).T
            rows = FAMILY * rng.integers(SIZE // FAMILY, size=50)[given["groups"]] + members
        if case == "recall_subgroups":
            given["subgroups"] = site[rows]
        try:
            model.set_params(random_state=seed).fit(X[rows], y[rows], **given)
        except ValueError as error:
            if "Cannot guarantee" not in str(error):
                raise
            return np.nan, np.nan
        return outcome(case, model, X, y, site)

    with config_context(assume_finite=True, skip_parameter_validation=True):  # for speed
        return redraw(draw, draws, is_false=lambda value: value == 1)


CASES = ["recall", "precision", "abstention"]
CASES += [f"{kind}_tied" for kind in CASES]
CASES += ["recall_trained", "recall_groups", "recall_subgroups"]
CASES += ["precision_learnt", "abstention_learnt"]


@pytest.mark.parametrize("case", CASES)
def test_missed_targets_are_consistent_with_delta(case, draws, table_row):
    found, (missed, false), too_often = outcomes(case, draws)
    certified = np.isfinite(found[:, 0]).mean()
    has_class_bounds = case.startswith("recall") and case != "recall_groups"
    table_row(
        f"Share of {draws} draws with a false threshold; δ = {DELTA}",
        {
            "case": case,
            "certified": f"{certified:.4f}",
            "target": f"{missed:.4f}",
            "classes": f"{false:.4f}" if has_class_bounds else "-",
        },
    )
    assert certified >= 0.5
    assert not too_often.any()
    assert (found == 1).any(axis=1).sum() <= allowed(len(found), 1.5 * DELTA)


def caught(case):
    return outcomes(case).too_often


@pytest.mark.parametrize("case", ["recall", "precision", "abstention"])
def test_a_plain_empirical_threshold_is_caught(case, monkeypatch):
    monkeypatch.setattr(
        _threshold_tests, "_passes", lambda errors, n, limit, delta: errors <= limit * n
    )
    assert caught(case)[0]


def test_choosing_on_the_prior_rows_is_caught(monkeypatch):
    monkeypatch.setattr(Sample, "bound", property(lambda sample: sample.prior))
    assert caught("recall_trained").all()


def test_ignoring_the_groups_is_caught(monkeypatch):
    monkeypatch.setattr(_arguments, "read_groups", lambda groups, n: np.arange(n))
    assert caught("recall_groups")[0]


def never_stopping(wrong, limit, delta, first=None):
    counts = np.arange(1, len(wrong) + 1)
    return np.append(False, binom.cdf(np.cumsum(wrong), counts, limit) <= delta)


# Each gives the error among the answered rows, against the share v of rows that are answered.
# The slope of v times that is a row's own chance of error.
SHAPES = {
    "flat": lambda v: np.full_like(v, LIMIT + 1e-6),
    "climbing": lambda v: np.minimum(LIMIT + 1e-6, 0.2 + 0.4 * v),
    "waves": lambda v: LIMIT + 1e-6 - 0.04 * np.maximum(np.sin(6 * np.log(v + 1e-9)), 0),
}


def sorted_rows(shape, rng):
    """Draw 500 ranks, and whether the row at each is wrong."""
    risk, v = SHAPES[shape], np.sort(rng.random(500))
    return v, rng.random(500) < ((v + 1e-9) * risk(v + 1e-9) - v * risk(v)) / 1e-9


def false_runs(passing, shape, draws, start=lambda prior, bound: None):
    """Count the draws in which some count passes whose cut is too low."""
    risk, false = SHAPES[shape], 0
    for seed in range(draws):
        rng = np.random.default_rng(seed)
        (v, wrong), (_, prior) = sorted_rows(shape, rng), sorted_rows(shape, rng)
        passed = passing(wrong, LIMIT, DELTA, start(prior, wrong))[1:]
        false += (np.maximum(risk(v), risk(np.append(v[1:], 1))) > LIMIT)[passed].any()
    return false


def from_prior_rows(prior, bound):
    return _threshold_tests.likeliest_start(prior, len(bound), LIMIT, DELTA)


def from_bound_rows(prior, bound):
    return from_prior_rows(bound, bound)


@pytest.mark.parametrize("shape", SHAPES)
def test_runs_of_tests_hold_where_the_error_hugs_the_limit(shape, draws, table_row):
    draws, ours = max(draws or 0, CHEAP), _threshold_tests.passing_counts
    false = {
        "fixed starts": false_runs(ours, shape, draws),
        "learnt start": false_runs(ours, shape, draws, from_prior_rows),
        "start from the bound rows": false_runs(ours, shape, draws, from_bound_rows),
        "never stopping": false_runs(never_stopping, shape, draws),
    }
    table_row(
        f"Share of {draws} runs of tests that pass a false threshold; δ = {DELTA}",
        {"shape": shape, **{name: f"{count / draws:.4f}" for name, count in false.items()}},
    )
    assert max(false["fixed starts"], false["learnt start"]) <= allowed(draws)
    assert false["never stopping"] > allowed(draws)
    if shape == "flat":  # on the other shapes it takes more draws to show
        assert false["start from the bound rows"] > allowed(draws)


def test_not_sharing_delta_among_the_starts_is_caught():
    def greedy(wrong, limit, delta, first):
        return _threshold_tests.passing_counts(
            wrong, limit, delta * len(_threshold_tests.starts(500, limit, delta))
        )

    assert false_runs(greedy, "flat", CHEAP) > allowed(CHEAP)


@pytest.mark.parametrize("case", ["precision", "abstention"])
def test_not_stopping_at_the_first_failure_is_caught(case, monkeypatch):
    monkeypatch.setattr(_threshold, "passing_counts", never_stopping)
    assert caught(case)[0]
