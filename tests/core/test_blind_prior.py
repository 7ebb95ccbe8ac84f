"""The prior never sees a bound row. Each check is shown to fail when a leak is planted."""

from dataclasses import replace
from unittest.mock import patch

import numpy as np
import pytest
from samples import ALL, ESTIMATORS, blobs, certified, each, make
from sklearn.feature_selection import SelectKBest
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skpacbayes import PACBayesModelSelector, pipeline
from skpacbayes._core._arguments import make_sample, read_labels
from skpacbayes._core._fingerprint import digest
from skpacbayes._core._sample import Sample, draw_seed
from skpacbayes._driver._steps import FittedSteps, Inputs
from skpacbayes._kernel_machines import _compression
from skpacbayes._kernel_machines._method import KernelMethod
from skpacbayes._kernel_machines._space import SpaceSettings
from skpacbayes.bounds import binomial_tail_bound


@pytest.fixture
def leak(monkeypatch):
    monkeypatch.setattr(Sample, "prior", property(lambda sample: sample.rows))


def least_bound_on_noise(name, seed):
    rng = np.random.default_rng(seed)
    X, y = rng.normal(size=(200, 6000)), rng.integers(2, size=200)
    model = make(name, delta=0.05, random_state=seed)
    search = PACBayesModelSelector(make_pipeline(SelectKBest(k=300), model), {}).fit(X, y)
    return min(search.certificate_.risk_bound, search.certificate_.gibbs_bound or 1)


@each(ESTIMATORS)
def test_noise_behind_feature_selection_never_certifies(name):
    assert min(least_bound_on_noise(name, seed) for seed in range(2)) >= 0.5


@each(["learned", "prior", "eta", "probit", "compression", "holdout"])
def test_feature_selection_on_all_rows_is_caught(name, monkeypatch):
    def fit_on_all_rows(candidate, sample):
        return FittedSteps(candidate.model[:-1].fit(sample.rows.X, sample.rows.y).steps)

    monkeypatch.setattr("skpacbayes._driver._steps.fit_steps", fit_on_all_rows)
    assert least_bound_on_noise(name, 0) < 0.5


def prior_of(model):
    """Digest all that the proof needs to be independent of the bound rows."""
    final, parts = certified(model), [model.prior_mask_]
    if final is not model and "screened" in model.results_["status"]:
        parts += [model.results_["status"], model.results_["prior_risk"]]
        if isinstance(model.estimator, list):  # the bound rows choose among its entries
            return digest(*parts)
    if hasattr(getattr(model, "best_estimator_", None), "steps"):
        parts.append(model.best_estimator_[0].scale_)
    if hasattr(final, "estimator_"):
        return digest(*parts, final.estimator_.dual_coef_)
    # The posterior's own η is stored beside the prior's weights.
    centre = {k: v for k, v in (getattr(final, "_prior_", None) or {}).items() if k != "eta"}
    parts += [*(final._feature_map_ or {}).values(), *getattr(final, "_picking_", {}).values()]
    parts += [*centre.values(), *getattr(final, "_ladder_", {}).values(), *final._kernel_.values()]
    # Where only some rungs have a c, the bound rows choose whether it is used.
    if "catoni_from" not in getattr(final, "_ladder_", {}):
        parts.append(final.certificate_.terms["risk_bound"].get("catoni_c"))
    return digest(*parts, final.sigma_)


# Other counts of the classes would give another split.
@patch("skpacbayes._core._arguments._checksum", lambda targets: 0)
def prior_moves_with_the_bound_rows(model, shares=(0.5, 0.5)):
    X, y = blobs(120, shares=shares, radius=1)
    weight = np.ones(len(y))
    before = prior_of(model.fit(X, y, weight))
    bound = ~model.prior_mask_
    other_X, other_y = blobs(bound.sum(), seed=1, shares=(0.85, 0.15))
    X[bound], y[bound], weight[bound] = 5 * other_X + 3, other_y, 1 + other_y
    return prior_of(model.fit(X, y, weight)) != before


def behind_scaler(name):
    return PACBayesModelSelector(make_pipeline(StandardScaler(), make(name)), {})


GRID = {"C": [0.1, 10.0], "sigma_factor": [0.5, 2.0]}
LEARNERS = {
    **{
        name: make(name) for name in ("learned", "prior", "eta", "probit", "compression", "holdout")
    },
    "class_weight": make("prior", class_weight="balanced"),
    "landmarks": make("probit", n_components=20),
    "cvxpy": make("eta", solver="cvxpy", posterior_C=1.0),
    "linear": make("probit", kernel="linear"),
    "laplacian": make("prior", kernel="laplacian"),
    "poly": make("prior", kernel="poly"),
    "learnt_kernel": make("prior", kernel="learned"),
    "learnt_kernel_origin": make("origin", kernel="learned"),
    "learnt_kernel_search": PACBayesModelSelector(make("compression", kernel="learned"), GRID),
    "held_out_svm": make("compression", max_picks=0),
    "set_aside": behind_scaler("origin"),
    "scaled": behind_scaler("prior"),
    "probit_search": PACBayesModelSelector(make("probit"), GRID),
    "compression_search": PACBayesModelSelector(make("compression"), GRID),
    "list_search": PACBayesModelSelector([make("compression"), make("probit")], GRID),
    "holdout_search": PACBayesModelSelector(make("holdout"), {"estimator__C": [0.1, 10.0]}),
}


@pytest.mark.parametrize("shares", [(0.5, 0.5), (0.4, 0.3, 0.3)], ids=["two", "three"])
@each(LEARNERS)
def test_changing_the_bound_rows_changes_nothing_in_the_prior(name, shares):
    assert not prior_moves_with_the_bound_rows(LEARNERS[name], shares)


@each(LEARNERS)
def test_a_prior_from_all_rows_is_caught(name, leak):
    assert prior_moves_with_the_bound_rows(LEARNERS[name])


@each(["prior", "compression"])
def test_a_width_from_the_bound_rows_is_caught(name, monkeypatch):
    def peek(self, sample, *sizes):
        return self.settle(sample.rows, sample.seed, paid=False)

    monkeypatch.setattr(SpaceSettings, "for_sample", peek)
    assert prior_moves_with_the_bound_rows(make(name))


def from_all_rows(monkeypatch, owner, name, position):
    """Hand a method the whole sample for its sample of prior rows, and leak nothing else."""
    honest, read, seen = getattr(owner, name), Inputs.sample_for, []

    def peek(self, *arguments, **options):
        everything = replace(seen[-1], prior_mask=np.ones(len(seen[-1].rows), bool))
        return honest(
            self, *arguments[:position], everything, *arguments[position + 1 :], **options
        )

    def sample_for(inputs, candidate, **options):
        seen.append(inputs.sample)
        return read(inputs, candidate, **options)

    monkeypatch.setattr(Inputs, "sample_for", sample_for)
    monkeypatch.setattr(owner, name, peek)


def test_a_catoni_c_from_all_rows_is_caught(monkeypatch):
    from_all_rows(monkeypatch, KernelMethod, "estimate", 1)
    assert prior_moves_with_the_bound_rows(make("prior"))


@each(["prior", "origin", "compression"])
def test_a_learnt_kernel_from_all_rows_is_caught(name, monkeypatch):
    from_all_rows(monkeypatch, KernelMethod, "prepare", 0)
    assert prior_moves_with_the_bound_rows(make(name, kernel="learned"))


def test_an_expected_count_of_picks_from_the_bound_rows_is_caught(monkeypatch):
    honest_picks, honest_error, seen = _compression.pick_to_learn, _compression.expected_error, []

    def pick(learner, rows, *rest):
        seen.append(rows)
        return honest_picks(learner, rows, *rest)

    monkeypatch.setattr(_compression, "pick_to_learn", pick)
    monkeypatch.setattr(
        _compression, "expected_error", lambda space, _, *rest: honest_error(space, seen[-1], *rest)
    )
    assert prior_moves_with_the_bound_rows(make("compression"))


def test_a_hold_out_of_the_svm_without_prior_rows_is_refused():
    with pytest.raises(ValueError, match="there are none"):
        make("compression", max_picks=0).fit(*blobs(20), prior_mask=np.zeros(20, bool))


@each(["probit", "compression"])
def test_screening_a_precomputed_kernel_reads_only_the_prior_block(name):
    X, y = blobs(120, radius=1)
    search = PACBayesModelSelector(make(name, kernel="precomputed"), {"C": [0.01, 1.0]})
    before = search.fit(X @ X.T, y).results_["prior_risk"]
    X[~search.prior_mask_] *= -4
    np.testing.assert_array_equal(search.fit(X @ X.T, y).results_["prior_risk"], before)


@each([name for name in ALL if name not in ("origin", "probit_origin", "parzen")])
def test_the_split_follows_from_the_seed_and_the_class_counts_alone(name):
    X, y = blobs(60)
    mask = make(name).fit(X, y).prior_mask_
    other = make(name).fit(X[::-1] * 2, np.sort(y)).prior_mask_
    np.testing.assert_array_equal(mask, other)
    assert (make(name, random_state=1).fit(X, y).prior_mask_ != mask).any()


def test_every_row_is_equally_likely_to_be_a_prior_row():
    X, y = blobs(9)
    masks = [
        make_sample(X, read_labels(y), None, None, None, prior_fraction=1 / 3, seed=seed).prior_mask
        for seed in range(500)
    ]
    assert np.mean(masks, axis=0) == pytest.approx(1 / 3, abs=0.07)
    assert len({y[mask].sum() for mask in masks}) > 2  # so it is not stratified


@pytest.mark.parametrize("seed", [0, 42, 123])
def test_a_habitual_seed_is_fair_to_rows_that_are_sorted_by_label(seed):
    """The model always answers 0, so its error is the share of ones."""
    false = 0
    for draw in range(200):
        y = np.sort(np.random.default_rng(draw).random(600) < 0.3).astype(int)
        sample = make_sample(y, read_labels(y), prior_fraction=0.5, seed=draw_seed(seed))
        false += binomial_tail_bound(sample.bound.y.sum(), 300, 0.05) < 0.3
    assert false <= 30


def test_the_split_is_the_same_on_every_machine_and_under_any_names():
    y = np.array([0, 1, 1, 0, 1, 1, 1, 0, 1, 1])
    for labels in (y, 1 - y, np.array(["b", "a"])[y]):
        mask = make_sample(y, read_labels(labels), prior_fraction=0.5, seed=2**40 + 1).prior_mask
        assert np.flatnonzero(mask).tolist() == [1, 2, 4, 5, 9]


def test_the_seed_that_was_drawn_repeats_the_fit():
    X, y = blobs(60)
    first, second = (make("prior", random_state=None).fit(X, y) for _ in range(2))
    assert first.certificate_.seed != second.certificate_.seed
    again = make("prior", random_state=first.certificate_.seed).fit(X, y)
    assert again.certificate_ == first.certificate_


def test_the_seed_of_a_split_in_front_of_a_search_is_recorded_too():
    def fitted(seed):
        search = PACBayesModelSelector(make("prior", random_state=seed), {})
        return pipeline.make_pipeline(StandardScaler(), search).fit(*blobs(60))

    first = fitted(None)
    assert first[-1].estimator.random_state is None
    assert fitted(first.certificate_.seed).certificate_ == first.certificate_
