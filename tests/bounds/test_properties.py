"""Monotony, the order among the bounds, broadcasting, and bad input."""

import inspect

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from skpacbayes import bounds

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=60)
TERMS = {
    "q": st.floats(0, 1),
    "kl": st.floats(0, 100) | st.floats(min_value=0),
    "n": st.integers(1, 3000) | st.integers(1, 10**9),
    "delta": st.floats(1e-300, 1, exclude_max=True),
}
GOOD = {
    "q": 0.1,
    "p": 0.2,
    "budget": 0.1,
    "kl": 2.0,
    "k": 3,
    "n": 30,
    "delta": 0.05,
    "weight": 0.5,
    "c": 1.0,
    "lam": 1.0,
    "target": 0.3,
    "log_moment": 3.0,
}
BAD = {
    "q": [-1e-9, 1.001],
    "p": [-1e-9, 1.001],
    "budget": [-1e-9],
    "kl": [-1e-9],
    "k": [-1, 2.5, 31],
    "n": [0, 30.5, np.inf],
    "delta": [0, 1, 1.5],
    "weight": [0, 1.1],
    "c": [0, np.inf],
    "lam": [0, np.inf],
    "target": [0, 1, 0.1],
    "log_moment": [-np.inf],
}


def numeric_parameters(name):
    return [key for key in inspect.signature(getattr(bounds, name)).parameters if key in GOOD]


def call(name, **changes):
    arguments = {key: changes.get(key, GOOD[key]) for key in numeric_parameters(name)}
    if name == "convex_bound":
        arguments["divergence"] = bounds.binary_kl
    return getattr(bounds, name)(**arguments)


def at_most(a, b):
    """Compare up to the margins that the two sides add for rounding."""
    return np.all(a <= b * (1 + 1e-11))


ELEMENTWISE = [name for name in bounds.__all__ if name not in ("betting_bound", "gaffke_bound")]
PARAMETERS = [(name, key) for name in ELEMENTWISE for key in numeric_parameters(name)]
PAC_BAYES = [name for name, key in PARAMETERS if key == "kl" and name.endswith("_bound")]


@pytest.mark.parametrize("name", ELEMENTWISE)
def test_scalars_give_a_python_scalar(name):
    assert type(call(name)) is (int if name == "rows_needed" else float)


@pytest.mark.parametrize("name", ELEMENTWISE)
def test_arguments_broadcast_and_stay_unchanged(name):
    keys = numeric_parameters(name)
    pairs = [[GOOD[key], GOOD[key] * (2 if key in ("k", "n") else 1.25)] for key in keys]
    axes = dict(zip(keys, np.ix_(*pairs), strict=True))
    for axis in axes.values():
        axis.flags.writeable = False
    result = call(name, **axes)
    assert result.shape == (2,) * len(keys)
    for corner in np.eye(len(keys), dtype=int):
        scalars = {key: pair[i] for key, pair, i in zip(keys, pairs, corner, strict=True)}
        assert_allclose(result[tuple(corner)], call(name, **scalars), rtol=1e-13)
    assert call(name, **{keys[0]: []}).shape == (0,)


@pytest.mark.parametrize(("name", "key"), PARAMETERS)
def test_bad_input_is_named(name, key):
    with pytest.raises(ValueError, match=f"^{key} must .*NaN"):
        call(name, **{key: [GOOD[key], np.nan]})
    for value in [*BAD[key], "0.1", 1j]:
        with pytest.raises(ValueError, match=f"^{key} must"):
            call(name, **{key: value})


@pytest.mark.parametrize(("name", "lam"), [("lambda_bound", 2), ("catoni_lambda_bound", 0.5)])
def test_lambda_stays_where_the_theorem_holds(name, lam):
    with pytest.raises(ValueError, match="lam must be in"):
        call(name, lam=lam)


def test_an_unknown_xi_is_refused():
    with pytest.raises(ValueError, match="xi must be one of"):
        bounds.kl_bound(0.1, 1, 10, 0.05, xi="n")


def test_single_precision_input_is_computed_in_double():
    assert bounds.kl_bound(*np.float32([0.125, 2, 64, 0.25])) == bounds.kl_bound(0.125, 2, 64, 0.25)


@pytest.mark.parametrize("name", PAC_BAYES)
def test_no_information_gives_one(name):
    assert call(name, kl=np.inf) == call(name, kl=1.7e308, n=1) == call(name, q=1) == 1


@seeded
@given(**TERMS, other=TERMS["q"], factor=st.integers(2, 1000))
def test_pac_bayes_bounds_are_monotone(q, kl, n, delta, other, factor):
    terms = {"q": q, "kl": kl, "n": n, "delta": delta}
    for name in sorted(set(PAC_BAYES) - {"convex_bound"}):
        value = call(name, **terms)
        assert q <= value <= 1
        for worse in [{"q": max(q, other)}, {"kl": kl + other}, {"delta": delta / factor}]:
            assert at_most(value, call(name, **terms | worse))
        assert at_most(call(name, **terms | {"n": n * factor}), value)


@seeded
@given(**TERMS, lam=st.floats(0, 2, exclude_min=True, exclude_max=True))
def test_kl_is_no_looser_than_its_relaxations(q, kl, n, delta, lam):
    terms = q, kl, n, delta
    exact, relaxed = bounds.kl_bound(*terms), bounds.kl_bound(*terms, xi="2sqrt(n)")
    assert at_most(bounds.chernoff_bound(q, n, delta), exact)
    assert at_most(exact, relaxed)
    assert at_most(relaxed, bounds.kl_bound(*terms, xi="n+1"))
    assert at_most(relaxed, bounds.mcallester_bound(*terms))
    assert at_most(relaxed, bounds.quadratic_bound(*terms))
    assert at_most(bounds.quadratic_bound(*terms), bounds.lambda_bound(*terms, lam))


@seeded
@given(**TERMS, c=st.floats(1e-9, 1.999))
def test_catoni_lies_between_kl_without_xi_and_its_relaxations(q, kl, n, delta, c):
    terms = q, kl, n, delta
    catoni, linear = bounds.catoni_bound(*terms, c), bounds.catoni_bound(*terms, c, linear=True)
    assert at_most(bounds.kl_inverse(q, (kl - np.log(delta)) / n), catoni)
    assert at_most(catoni, linear)
    assert at_most(linear, bounds.catoni_lambda_bound(*terms, 1 / c))
    assert at_most(catoni, bounds.alquier_bound(*terms, c * n))


@seeded
@given(share=TERMS["q"], n=st.integers(1, 10**6), delta=st.floats(1e-30, 0.5))
def test_the_order_of_the_bounds_on_counts(share, n, delta):
    k = min(int(share * n), n - 1) + np.arange(2)
    tail, picked = bounds.binomial_tail_bound(k, n, delta), bounds.pick_to_learn_bound(k, n, delta)
    chernoff = bounds.chernoff_bound(k / n, n, delta)
    assert tail[0] <= tail[1]
    assert picked[0] <= picked[1]
    assert (k / n <= tail).all()
    # With no errors the binomial tail and Chernoff's bound are equal, but for their margins.
    assert at_most(tail * (1 - 1e-8), np.minimum(picked, chernoff))
    assert at_most(chernoff, bounds.hoeffding_bound(k / n, n, delta))
