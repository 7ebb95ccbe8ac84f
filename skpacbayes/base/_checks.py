"""Try a certified estimator for the faults that make certificates false."""

import pickle
import warnings
from collections.abc import Callable
from typing import Any

import joblib
import numpy as np
from numpy.typing import NDArray
from scipy.stats import binom
from sklearn.base import clone

from .._certificate import Claim
from .._certify import certify
from .._core._arguments import make_sample
from .._core._containers import take
from .._core._parameters import COUNT
from .._core._task import Task
from ._estimator import CertifiedEstimator
from ._hooks import Hooks

Draw = Callable[[int, np.random.Generator], tuple[Any, Any]]

_DELTA = 0.05
_FALSE_ALARM = 1e-4
_TEST_ROWS = 2000


def check_certified_estimator(
    estimator: Any,
    *,
    draw: Draw | None = None,
    n_samples: int = 100,
    n_draws: int = 100,
    random_state: int = 0,
) -> None:
    """Test that an estimator keeps the contract, leaks nothing, and bounds the true risk.

    - **Contract.** It clones, pickles, verifies and runs in the selector, one seed gives one
      certificate, and fitting changes no parameter.
    - **Leaks.** Replacing the bound rows leaves ``prior_`` as it was. With the targets shuffled,
      so that there is nothing to learn, the bounds stay above the true risk.
    - **Coverage.** Over fresh samples, at δ = 0.05, false bounds are no more common than δ allows.
      For your ``gibbs_bound``, the truth is the mean of the losses of ``evidence`` on new rows.

    This finds gross faults, and proves nothing. The default draws reveal a bound that is clearly
    false one time in four, and 2,000 draws one time in twelve.

    Parameters
    ----------
    estimator : certified estimator
        It is cloned. Give it the settings that overfit the most.
    draw : callable, optional
        ``draw(n, generator)`` gives X and y of `n` independent rows of one population. The default
        has two noisy classes and 30 features, of which most are noise.
    n_samples : int, default=100
        The rows in each sample.
    n_draws : int, default=100
        The samples for coverage, and as many again for the shuffled targets.
    random_state : int, default=0
        Seeds the samples and the fits.

    Raises
    ------
    AssertionError
        If a test fails. The message names the fault.
    """
    if not isinstance(estimator, CertifiedEstimator):
        raise TypeError(f"Expected an instance of a certified estimator; got {estimator!r}.")
    if not (COUNT.accepts(n_samples) and COUNT.accepts(n_draws)):
        raise ValueError(f"n_samples and n_draws must each be {COUNT.text}.")
    model = clone(estimator).set_params(delta=_DELTA, random_state=random_state)
    rng, draw = np.random.default_rng(random_state), draw or _noisy_classes

    def shuffled(n: int, generator: np.random.Generator) -> tuple[Any, Any]:
        return draw(n, generator)[0], draw(n, generator)[1]

    X, y = draw(2 * n_samples, rng)
    first, second = np.arange(n_samples), n_samples + np.arange(n_samples)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # a model that overfits on purpose has much to say
        fitted = _check_contract(model, take(X, first), take(y, first))
        # The bound rows only swap their targets, since other targets would give another split.
        prior, swapped = fitted.prior_mask_, first.copy()
        swapped[~prior] = first[~prior][::-1]
        _check_prior(fitted, take(X, np.where(prior, first, second)), take(y, swapped))
        for source, fault in (
            (shuffled, "With shuffled targets, which a leak would memorise,"),
            (draw, "On fresh samples"),
        ):
            _check_coverage(model, source, n_samples, n_draws, rng, fault)


def _noisy_classes(n: int, rng: np.random.Generator) -> tuple[NDArray, NDArray]:
    y, X = rng.integers(2, size=n), rng.normal(size=(n, 30))
    X[:, :3] += y[:, None]
    return X, y


def _require(holds: bool, fault: str) -> None:
    if not holds:
        raise AssertionError(fault)


def _check_contract(model: Any, X: Any, y: Any) -> Any:
    from .. import PACBayesModelSelector, verify_certificate  # they build on this package

    fitted = clone(model)
    before = {name: joblib.hash(value) for name, value in vars(fitted).items()}
    fitted.fit(X, y)
    after = {name: joblib.hash(v) for name, v in vars(fitted).items() if not name.endswith("_")}
    _require(after == before, "Fitting changed a parameter, or set an attribute. Return values.")
    _require(
        clone(model).fit(X, y).certificate_ == fitted.certificate_,
        "One seed gave two certificates. Take all randomness from rows.random.",
    )
    search = PACBayesModelSelector(model, {}).fit(X, y)
    for name, holder in (("estimator", fitted), ("selector", search)):
        try:
            verify_certificate(pickle.loads(pickle.dumps(holder)), X, y)
        except (ValueError, AttributeError, pickle.PicklingError) as error:
            raise AssertionError(f"A pickled {name} fails: {error}") from error
    return fitted


def _check_prior(fitted: Any, X: Any, y: Any) -> None:
    if hasattr(fitted, "prior_"):  # the library's own estimators have tests of their own for this
        _require(
            joblib.hash(clone(fitted).fit(X, y).prior_) == joblib.hash(fitted.prior_),
            "The prior changed with the bound rows. It may depend on the prior rows alone.",
        )


def _check_coverage(
    model: Any, draw: Draw, n_samples: int, n_draws: int, rng: np.random.Generator, fault: str
) -> None:
    """Count the bounds that lie below even a low estimate of the risk on new rows."""
    failures = 0
    for _ in range(n_draws):
        fitted = clone(model).set_params(random_state=int(rng.integers(2**31)))
        claims = fitted.fit(*draw(n_samples, rng)).certificate_.claims
        X, y = draw(_TEST_ROWS, rng)
        truth = certify(fitted.predict, X, y, risk=model.risk).claims
        false = any(_is_false(claims[name], truth[name]) for name in claims)
        failures += false or _gibbs_is_false(fitted, X, y, next(iter(truth.values())))
    _require(
        failures <= binom.isf(_FALSE_ALARM, n_draws, _DELTA),
        f"{fault} {failures} of {n_draws} certificates were false, at delta={_DELTA}.",
    )


def _is_false(claim: Claim, truth: Claim) -> bool:
    if truth.estimate is None:
        return False
    excess = truth.estimate - claim.bound
    return (excess if claim.side == "upper" else -excess) > _allowance(truth)


def _gibbs_is_false(fitted: Any, X: Any, y: Any, truth: Claim) -> bool:
    """Test the inequality itself, since `gibbs_factor` can lift a false bound above the risk."""
    bound, method = fitted.certificate_.gibbs_bound, fitted._method()
    if bound is None or truth.estimate is None or not isinstance(method, Hooks):
        return False
    targets = fitted._read_targets(y)
    if not np.array_equal(targets.kind.classes, getattr(fitted, "classes_", ())):
        return False  # the small sample lacked a class, which the certificate assumes away
    sample = make_sample(fitted._read_query(X), targets)
    certifier: Any = method.proof(method.restore(fitted), sample).certifier
    task, losses = Task.of(fitted, sample), certifier.losses
    return task.first._scale.risk(task.estimate(task.first, losses)) - bound > _allowance(truth)


def _allowance(truth: Claim) -> float:
    """Allow for an estimate's own error: about one standard error."""
    assert truth.estimate is not None
    return abs(truth.bound - truth.estimate) / 2
