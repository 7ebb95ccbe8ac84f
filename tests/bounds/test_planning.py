import numpy as np
import pytest
from numpy.testing import assert_array_equal

from skpacbayes.bounds import binomial_tail_bound, kl_bound, rows_needed


def test_without_errors_the_plan_has_a_closed_form():
    target, delta = np.ix_([0.7, 0.1, 0.01, 1e-5], [0.2, 0.05, 1e-9])
    assert_array_equal(rows_needed(target, delta), np.ceil(np.log(delta) / np.log1p(-target)))


@pytest.mark.parametrize(("target", "q"), [(0.05, 0.02), (0.3, 0.25), (0.01, 0.001), (0.9, 0.5)])
def test_a_hold_out_plan_holds_from_there_on_and_wastes_under_one_error(target, q):
    needed = rows_needed(target, 0.01, q=q)
    n = needed + np.arange(100)
    assert (binomial_tail_bound(np.floor(q * n), n, 0.01) <= target).all()
    assert binomial_tail_bound(np.ceil(q * (needed - 1)), needed - 1, 0.01) > target


def test_a_pac_bayes_plan_is_the_least_n():
    target, q, kl = np.ix_([0.0201, 0.1, 0.6], [0, 0.02], [0, 7, 500])
    n = rows_needed(target, 0.05, q=q, kl=kl)
    assert (kl_bound(q, kl, n, 0.05) <= target).all()
    assert (kl_bound(q, kl, n - 1, 0.05) > target).all()


@pytest.mark.parametrize("options", [{"q": 0.1 - 1e-9}, {"kl": np.inf}])
def test_an_unreachable_target_names_the_limit(options):
    with pytest.raises(ValueError, match=r"more than 1e\+12 rows"):
        rows_needed(0.1, 0.05, **options)
