"""PAC-Bayes bounds on the risk of the randomised (Gibbs) classifier, in closed form."""

from collections.abc import Callable
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from ._kl import invert_kl, log_kl_moment
from ._numbers import FloatOrArray, Floats, as_risk, in_interval, pac_bayes_terms

_LOG_XI: dict[str, Callable[[Floats], Floats]] = {
    "exact": log_kl_moment,
    "2sqrt(n)": lambda n: np.log(2 * np.sqrt(n)),
    "n+1": np.log1p,
}


def _kl_budget(cost: Floats, n: Floats, xi: str = "2sqrt(n)") -> Floats:
    """Return the right side of kl(q‖p) ≤ (KL + ln(ξ/δ))/n, where cost = KL + ln(1/δ)."""
    return (cost + _LOG_XI[xi](n)) / n


def kl_bound(
    q: ArrayLike,
    kl: ArrayLike,
    n: ArrayLike,
    delta: ArrayLike,
    *,
    xi: Literal["exact", "2sqrt(n)", "n+1"] = "exact",
) -> FloatOrArray:
    """Langford and Seeger's bound kl⁻¹(q, (KL + ln(ξ/δ)) / n).

    Parameters
    ----------
    q : float or array-like
        Empirical Gibbs risk: the mean of a loss in [0, 1].
    kl : float or array-like
        KL(posterior‖prior) in nats, for a prior that has not seen the n rows.
    n : int or array-like
        Number of independent rows behind `q`.
    delta : float or array-like
        Probability that the bound fails, in (0, 1).
    xi : {"exact", "2sqrt(n)", "n+1"}, default="exact"
        The moment ξ: that of `log_xi`, or one of the larger values that papers use.

    Returns
    -------
    float or ndarray
        Upper bound on the Gibbs risk, at most 1.

    Examples
    --------
    >>> round(kl_bound(0.05, 10.0, 1000, 0.05), 5)
    0.09997
    """
    if not isinstance(xi, str) or xi not in _LOG_XI:
        raise ValueError(f"xi must be one of {list(_LOG_XI)}; got {xi!r}.")
    q, cost, n = pac_bayes_terms(q, kl, n, delta)
    return invert_kl(q, _kl_budget(cost, n, xi))


def mcallester_bound(
    q: ArrayLike, kl: ArrayLike, n: ArrayLike, delta: ArrayLike, *, older: bool = False
) -> FloatOrArray:
    """McAllester's bound q + √((KL + ln(2√n/δ)) / 2n), a relaxation of `kl_bound`.

    Parameters
    ----------
    q : float or array-like
        Empirical Gibbs risk: the mean of a loss in [0, 1].
    kl : float or array-like
        KL(posterior‖prior) in nats, for a prior that has not seen the n rows.
    n : int or array-like
        Number of independent rows behind `q`.
    delta : float or array-like
        Probability that the bound fails, in (0, 1).
    older : bool, default=False
        Use the older form q + √((KL + ln(n/δ)) / 2(n − 1)), which is 1 at n = 1.

    Returns
    -------
    float or ndarray
        Upper bound on the Gibbs risk, at most 1.
    """
    q, cost, n = pac_bayes_terms(q, kl, n, delta)
    with np.errstate(divide="ignore"):
        budget = (cost + np.log(n)) / (n - 1) if older else _kl_budget(cost, n)
    return as_risk(q + np.sqrt(budget / 2))


@np.errstate(over="ignore")
def quadratic_bound(q: ArrayLike, kl: ArrayLike, n: ArrayLike, delta: ArrayLike) -> FloatOrArray:
    """Quadratic bound (√(q + A/2n) + √(A/2n))², with A = KL + ln(2√n/δ).

    It relaxes `kl_bound`, and beats `mcallester_bound` where it is below 1/4.

    Parameters
    ----------
    q : float or array-like
        Empirical Gibbs risk: the mean of a loss in [0, 1].
    kl : float or array-like
        KL(posterior‖prior) in nats, for a prior that has not seen the n rows.
    n : int or array-like
        Number of independent rows behind `q`.
    delta : float or array-like
        Probability that the bound fails, in (0, 1).

    Returns
    -------
    float or ndarray
        Upper bound on the Gibbs risk, at most 1.
    """
    q, cost, n = pac_bayes_terms(q, kl, n, delta)
    half = _kl_budget(cost, n) / 2
    return as_risk((np.sqrt(q + half) + np.sqrt(half)) ** 2)


@np.errstate(over="ignore")
def lambda_bound(
    q: ArrayLike, kl: ArrayLike, n: ArrayLike, delta: ArrayLike, lam: ArrayLike
) -> FloatOrArray:
    """Thiemann's bound (q + A/(nλ)) / (1 − λ/2), with A = KL + ln(2√n/δ).

    Parameters
    ----------
    q : float or array-like
        Empirical Gibbs risk: the mean of a loss in [0, 1].
    kl : float or array-like
        KL(posterior‖prior) in nats, for a prior that has not seen the n rows.
    n : int or array-like
        Number of independent rows behind `q`.
    delta : float or array-like
        Probability that the bound fails, in (0, 1).
    lam : float or array-like
        λ in (0, 2). The bound holds for all λ at once, so it may depend on the data.
        The best λ gives `quadratic_bound`.

    Returns
    -------
    float or ndarray
        Upper bound on the Gibbs risk, at most 1.
    """
    q, cost, n = pac_bayes_terms(q, kl, n, delta)
    lam = in_interval("lam", lam, 0, 2, "()")
    return as_risk((q + _kl_budget(cost, n) / lam) / (1 - lam / 2))


@np.errstate(over="ignore")
def catoni_bound(
    q: ArrayLike,
    kl: ArrayLike,
    n: ArrayLike,
    delta: ArrayLike,
    c: ArrayLike,
    *,
    linear: bool = False,
) -> FloatOrArray:
    """Catoni's bound (1 − exp(−cq − (KL + ln(1/δ))/n)) / (1 − exp(−c)).

    Parameters
    ----------
    q : float or array-like
        Empirical Gibbs risk: the mean of a loss in [0, 1].
    kl : float or array-like
        KL(posterior‖prior) in nats, for a prior that has not seen the n rows.
    n : int or array-like
        Number of independent rows behind `q`.
    delta : float or array-like
        Probability that the bound fails, in (0, 1).
    c : float or array-like
        Positive, and **chosen without seeing the n rows**. The least of the bounds for
        several values is a bound only if they share `delta` out.
    linear : bool, default=False
        Use the relaxation (cq + (KL + ln(1/δ))/n) / (1 − exp(−c)).

    Returns
    -------
    float or ndarray
        Upper bound on the Gibbs risk, at most 1.
    """
    q, cost, n = pac_bayes_terms(q, kl, n, delta)
    c = in_interval("c", c, 0, np.inf, "()")
    exponent = c * q + cost / n
    return as_risk((exponent if linear else -np.expm1(-exponent)) / -np.expm1(-c))


@np.errstate(over="ignore")
def catoni_lambda_bound(
    q: ArrayLike, kl: ArrayLike, n: ArrayLike, delta: ArrayLike, lam: ArrayLike
) -> FloatOrArray:
    """Catoni's bound as in probit learning: (q + λ(KL + ln(1/δ))/n) / (1 − 1/(2λ)).

    It relaxes `catoni_bound` at c = 1/λ, and its minimiser is that of q + λ KL/n.

    Parameters
    ----------
    q : float or array-like
        Empirical Gibbs risk: the mean of a loss in [0, 1].
    kl : float or array-like
        KL(posterior‖prior) in nats, for a prior that has not seen the n rows.
    n : int or array-like
        Number of independent rows behind `q`.
    delta : float or array-like
        Probability that the bound fails, in (0, 1).
    lam : float or array-like
        λ above 1/2, **chosen without seeing the n rows**.

    Returns
    -------
    float or ndarray
        Upper bound on the Gibbs risk, at most 1.
    """
    q, cost, n = pac_bayes_terms(q, kl, n, delta)
    lam = in_interval("lam", lam, 0.5, np.inf, "()")
    # 1 − 1/(2λ) would lose its digits near λ = 1/2.
    return as_risk((q + lam * (cost / n)) * (lam / (lam - 0.5)))


@np.errstate(over="ignore")
def alquier_bound(
    q: ArrayLike, kl: ArrayLike, n: ArrayLike, delta: ArrayLike, lam: ArrayLike
) -> FloatOrArray:
    """Alquier's bound q + (KL + ln(1/δ))/λ + λ/8n.

    Parameters
    ----------
    q : float or array-like
        Empirical Gibbs risk: the mean of a loss in [0, 1].
    kl : float or array-like
        KL(posterior‖prior) in nats, for a prior that has not seen the n rows.
    n : int or array-like
        Number of independent rows behind `q`.
    delta : float or array-like
        Probability that the bound fails, in (0, 1).
    lam : float or array-like
        Positive λ, **chosen without seeing the n rows**. It is best near √(8n(KL + ln(1/δ))).

    Returns
    -------
    float or ndarray
        Upper bound on the Gibbs risk, at most 1.
    """
    q, cost, n = pac_bayes_terms(q, kl, n, delta)
    lam = in_interval("lam", lam, 0, np.inf, "()")
    return as_risk(q + cost / lam + lam / (8 * n))
