"""Strategies share δ out from estimates alone, and a new one needs nothing but its own class."""

from dataclasses import dataclass, replace
from math import inf, log

import numpy as np
import pytest
from samples import figures, make, parabola

from skpacbayes import PACBayesModelSelector, PriorSVC, verify_certificate
from skpacbayes._strategies import ChooseOne, EvenWeights, LearntWeights, Priors, Shares, Strategy

X, y = parabola(200)


def shares(strategy, *risks, n_rows=400):
    return strategy.share(Priors(len(risks), n_rows, lambda: np.array(risks)))


def test_even_weights_ask_for_no_estimate():
    weights, certified = EvenWeights().share(Priors(4, 400, None))
    assert (list(weights), certified.all()) == ([0.25] * 4, True)


def test_the_first_of_least_estimate_is_chosen_unless_all_have_failed():
    assert list(shares(ChooseOne(), 0.3, 0.1, 0.1, inf).weights) == [0, 1, 0, 0]
    assert not shares(ChooseOne(), inf, inf).weights.any()


def test_learnt_weights_certify_those_within_a_standard_error():
    weights, certified = shares(LearntWeights(1500), 0.2, 0.219, 0.221, inf)  # which is 0.02
    assert list(certified) == [True, True, False, False]
    assert 1 - 1e-9 < weights.sum() <= 1
    assert list(weights) == sorted(weights, reverse=True)
    assert weights.min() == pytest.approx(0.1 / 4)


def test_certify_all_is_a_lone_fit_of_each_candidate_at_an_even_share():
    grid = {"C": [0.1, 10.0], "sigma_factor": [0.5, 2.0]}
    search = PACBayesModelSelector(make("prior", tol=1e-8), grid, certify_all=True).fit(X, y)
    for params, bound in zip(search.results_["params"], search.results_["risk_bound"], strict=True):
        alone = make("prior", tol=1e-8, delta=0.05 / 4, **params).fit(X, y)
        assert bound == pytest.approx(figures(alone)[0], rel=0.01)


@dataclass(frozen=True)
class BestTwo(Strategy):
    each: float

    def share(self, priors):
        chosen = priors.estimate().argsort().argsort() < 2
        return Shares(self.each * chosen, chosen)


def search_with(strategy):
    class Own(PriorSVC):
        def _method(self):
            return replace(super()._method(), strategy_if_learnt=strategy)

    return PACBayesModelSelector(Own(random_state=0), {"sigma": [0.5, 1, 2, 4]}).fit(X, y)


def test_a_new_strategy_is_one_class():
    search = search_with(BestTwo(0.5))
    assert list(search.results_["status"]).count("ok") == search.certificate_.n_priors == 2
    assert search.certificate_.terms["risk_bound"]["search_cost"] == log(2)
    assert verify_certificate(search, X, y)


def test_a_strategy_that_spends_more_than_delta_is_stopped():
    with pytest.raises(AssertionError, match="no shares of delta"):
        search_with(BestTwo(0.6))


def test_a_strategy_that_certifies_nothing_is_named_as_the_cause():
    with pytest.raises(AssertionError, match="chose no candidate"):
        search_with(BestTwo(0.0))


def test_a_strategy_need_not_be_a_dataclass():
    class First(Strategy):
        def share(self, priors):
            chosen = np.arange(priors.n_priors) == 0
            return Shares(1.0 * chosen, chosen)

    class Own(PriorSVC):
        def _method(self):
            return replace(super()._method(), strategy_if_learnt=First())

    search = PACBayesModelSelector(Own(random_state=0), {"sigma": [0.5, 1, 2]}).fit(X, y)
    assert (search.certificate_.n_priors, search.best_params_) == (1, {"sigma": 0.5})
