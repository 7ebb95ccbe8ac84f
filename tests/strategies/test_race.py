"""On many prior rows, the priors race on growing shares of them, and on no bound row."""

from dataclasses import replace
from math import inf, log

import numpy as np
import pytest
from samples import make, parabola

from skpacbayes import PACBayesModelSelector, verify_certificate
from skpacbayes._core._sample import Sample
from skpacbayes._driver._search import Search
from skpacbayes._kernel_machines import _screening
from skpacbayes._strategies import LearntWeights, Priors

X, y = parabola(480)
y = y ^ (np.random.default_rng(1).random(len(y)) < 0.1)
PRIOR = np.arange(len(y)) % 2 == 0
GRID = {"C": [0.3, 1.0, 3.0, 10.0], "sigma_factor": [0.5, 1.0, 2.0]}


def race(n_rows, *rounds):
    """Run the strategy on made-up estimates. Give its shares, and what each round asked for."""
    asked, answers = [], iter(rounds)

    def estimate(among=None, most_rows=None):
        risks = np.array(next(answers))
        among = np.ones(len(risks), bool) if among is None else among
        asked.append((most_rows, np.flatnonzero(among).tolist()))
        return np.where(among, risks, inf)

    return LearntWeights(1500).share(Priors(len(rounds[0]), n_rows, estimate)), asked


def test_the_rows_grow_and_the_field_thins():
    first = [0.2, 0.21, 0.21, 0.22, 0.22, 0.5]
    (weights, certified), asked = race(
        32_000, first, [0.19, 0.18, 0.181, 0.182, 0.183, 0], [0, 0.17, 0.16, 0, 0, 0]
    )
    assert asked[1:] == [(4000, [0, 1, 2, 3, 4]), (16_000, [1, 2])]
    assert np.flatnonzero(certified).tolist() == [2]
    assert 1 - 1e-9 < weights.sum() <= 1
    assert np.delete(weights, 2) == pytest.approx(0.1 / 6)


@pytest.mark.parametrize(("n_rows", "first"), [(5999, [0.2, 0.2]), (32_000, [0.2, 0.9])])
def test_few_rows_or_a_clear_winner_need_no_race(n_rows, first):
    assert len(race(n_rows, first)[1]) == 1


def test_a_round_in_which_all_fail_leaves_the_field_as_it_was():
    assert race(32_000, [0.2, 0.2, 0.9], [inf] * 3)[0].to_certify.tolist() == [True, True, False]


@pytest.fixture
def shares(monkeypatch):
    """Have 240 prior rows race in rounds of 15, 30 and 120, and record the strategy's shares."""
    for module in ("_estimators._prior_svc", "_kernel_machines._method"):
        monkeypatch.setattr(f"skpacbayes.{module}.ROUGH_ROWS", 15)
    honest, found = Search._shares, []
    monkeypatch.setattr(Search, "_shares", lambda *a: found.append(honest(*a)) or found[-1])
    return found


def search(X=X, y=y, **options):
    return PACBayesModelSelector(make("prior"), GRID, **options).fit(X, y, prior_mask=PRIOR)


def test_the_winner_of_a_race_pays_for_the_whole_grid(shares, monkeypatch):
    sizes, honest = set(), _screening.Folds
    monkeypatch.setattr(
        _screening, "Folds", lambda *a, **k: sizes.add(len(a[1])) or honest(*a, **k)
    )
    fitted = search()
    ((weights, certified),) = shares
    assert sizes == {15, 30, 120}
    assert fitted.certificate_.n_priors == 12
    cost = fitted.certificate_.terms["risk_bound"]["search_cost"]
    assert cost == pytest.approx(-log(weights[fitted.best_index_]))
    assert (fitted.results_["status"] == "ok").tolist() == certified.tolist()
    assert verify_certificate(fitted, X, y)
    assert search(n_jobs=2).certificate_ == fitted.certificate_


def follows_the_bound_rows(shares):
    """Say whether other bound rows change any estimate, weight or finalist."""
    one = search().results_["prior_risk"]
    other = search(np.where(PRIOR[:, None], X, -2 * X), y ^ ~PRIOR).results_["prior_risk"]
    return not (np.array_equal(one, other, equal_nan=True) and np.array_equal(*shares))


def test_a_race_follows_the_prior_rows_alone(shares):
    assert not follows_the_bound_rows(shares)


def test_a_later_round_that_draws_bound_rows_is_caught(shares, monkeypatch):
    honest = Search._estimate

    def everything(sample):
        return replace(sample, prior_mask=np.ones(len(sample.rows), bool))

    def leaky(self, priors, among=None, most_rows=None):
        with monkeypatch.context() as patch:
            if most_rows is not None:
                patch.setattr(Sample, "prior_only", everything)
            return honest(self, priors, among, most_rows)

    monkeypatch.setattr(Search, "_estimate", leaky)
    assert follows_the_bound_rows(shares)


def test_the_gram_matrix_of_low_rank_features_gives_the_same_estimates(monkeypatch):
    def estimates():
        model = make("prior", n_components=60)
        fitted = PACBayesModelSelector(model, {"C": [1, 3]}).fit(X, y, prior_mask=PRIOR)
        return fitted.results_["prior_risk"]

    monkeypatch.setattr(_screening, "_ROUGH_TOL", 1e-3)
    by_gram = estimates()
    monkeypatch.setattr(_screening, "_MOST_GRAM_ROWS", 0)
    assert by_gram == pytest.approx(estimates(), abs=0.003)
