"""The general PAC-Bayes theorem, for a convex Δ of the user's."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import gammaln, logsumexp

from ._numbers import FloatOrArray, Floats, as_risk, first_float, in_interval, pac_bayes_terms

Divergence: TypeAlias = Callable[[Floats, Floats], ArrayLike]

_MAX_BRACKETED_ROWS = 10_000
# Nothing bounds a convex function next to a point where it is infinite, as kl is at p = 0 and 1.
# So the theorem is applied to Δ(q, s) with s = _EDGE + (1 − 2·_EDGE)p, which is convex too.
_EDGE = 2.0**-30
# In nats: the width at which the bracket stops, and a margin for rounding in Δ and in the sums.
_TOLERANCE = 0.01
_MARGIN = 1e-8
_BLOCK_SIZE = 2**17
_MAX_INTERVALS = 2**17


def convex_bound(
    q: ArrayLike,
    kl: ArrayLike,
    n: ArrayLike,
    delta: ArrayLike,
    divergence: Divergence,
    *,
    log_moment: ArrayLike | None = None,
) -> FloatOrArray:
    """General PAC-Bayes bound: the largest p with Δ(q, p) ≤ (KL + ln(I/δ)) / n.

    I is the supremum over r of Σₖ Bin(k; n, r) exp(n Δ(k/n, r)). It is bracketed by branch
    and bound to 0.01 nats, and the upper end is used.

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
    divergence : callable
        Δ(q, p), elementwise on arrays of one shape, finite for 0 < p < 1, and **chosen
        without seeing the n rows**. It must be jointly convex. That is checked on a grid,
        which catches mistakes but proves nothing.
    log_moment : float or array-like, default=None
        ln I or an upper bound on it, if you have a closed form. It is taken on trust, and
        is required for n above 10,000.

    Returns
    -------
    float or ndarray
        Upper bound on the Gibbs risk, at most 1.

    Examples
    --------
    >>> round(convex_bound(0.1, 5.0, 200, 0.05, lambda q, p: 2 * (q - p) ** 2), 3)
    0.255
    """
    q, cost, n = pac_bayes_terms(q, kl, n, delta)
    if not callable(divergence):
        raise ValueError(f"divergence must be a function of (q, p); got {divergence!r}.")
    _check_convex(divergence)
    if log_moment is None:
        if (n > _MAX_BRACKETED_ROWS).any():
            raise ValueError(
                f"The moment is bracketed only for n up to {_MAX_BRACKETED_ROWS}; got "
                f"n={n.max():.0f}. Pass a closed form for it as log_moment."
            )
        edge = _EDGE
        sizes, position = np.unique(n, return_inverse=True)
        moments = np.array([bracket_log_moment(divergence, int(size))[1] for size in sizes])
        log_moment = moments[position].reshape(n.shape)
    else:
        edge = 0.0
        log_moment = in_interval("log_moment", log_moment, -np.inf, np.inf, "(]")
        # Jensen's inequality gives n Δ(r, r) ≤ ln I for every r.
        r = np.linspace(_EDGE, 1 - _EDGE, 33)
        if (log_moment / n < _evaluate(divergence, r, r).max() - 1e-12).any():
            raise ValueError("log_moment is too small: for some r it is below n·divergence(r, r).")
    q, budget = np.broadcast_arrays(q, (cost + log_moment + _MARGIN) / n)

    # By Jensen's inequality p = q is within the budget, so the convex Δ crosses it once at most
    # above q.
    start = edge + (1 - 2 * edge) * q
    below_one = np.nextafter(1.0, 0.0)
    root = first_float(lambda s: _evaluate(divergence, q, np.minimum(s, below_one)) > budget, start)
    return as_risk((root - edge) / (1 - 2 * edge))


def _evaluate(divergence: Divergence, q: Floats, p: Floats) -> Floats:
    q, p = np.broadcast_arrays(q, p)
    # Copies, so that a function that works in place cannot move the bracket.
    values = np.asarray(divergence(q.copy(), p.copy()), dtype=np.float64)
    if values.shape != q.shape:
        raise ValueError(
            f"divergence must work elementwise: for arguments of shape {q.shape} it returned "
            f"shape {values.shape}."
        )
    if (bad := ~np.isfinite(values)).any():
        raise ValueError(
            "divergence must be finite for 0 ≤ q ≤ 1 and 0 < p < 1; "
            f"got {values[bad][0]} at q={q[bad][0]}, p={p[bad][0]}."
        )
    return values


def _check_midpoint(left: Floats, middle: Floats, right: Floats) -> None:
    noise = 1e-12 * (1 + np.abs(left) + np.abs(right))
    if (middle > (left + right) / 2 + noise).any():
        raise ValueError("divergence must be jointly convex in (q, p), but it lies above a chord.")


def _check_convex(divergence: Divergence) -> None:
    """Test the midpoint of every chord between two points of a grid."""
    q, p = np.linspace(0, 1, 33), np.linspace(1 / 64, 63 / 64, 33)
    values = _evaluate(divergence, q[:, None], p)
    a, b, c, d = np.ix_(*[np.arange(17)] * 4)
    _check_midpoint(values[2 * a, 2 * b], values[a + c, b + d], values[2 * c, 2 * d])


def bracket_log_moment(divergence: Divergence, n: int) -> tuple[float, float]:
    """Return a lower and an upper bound on ln I, by halving the intervals that could hold it."""
    k = np.arange(n + 1.0)
    log_choose = gammaln(n + 1) - gammaln(k + 1) - gammaln(n - k + 1) - n * np.log1p(-2 * _EDGE)

    def enclose(intervals: Floats) -> Floats:
        """Return the log of the sum at each interval's centre, and a bound over the interval."""
        left, right = intervals[:, :1], intervals[:, 1:]
        centre = (left + right) / 2
        at_left, at_centre, at_right = (
            _evaluate(divergence, k / n, s) for s in (left, centre, right)
        )
        _check_midpoint(at_left, at_centre, at_right)
        hit, miss = centre - _EDGE, 1 - _EDGE - centre
        log_mass = log_choose + k * np.log(hit) + (n - k) * np.log(miss)
        slope = k / hit - (n - k) / miss
        # The concave log-probability lies below its tangent and the convex Δ below its chord.
        # That leaves a sum of exponentials of linear functions, which is largest at an end.
        upper = np.maximum(
            logsumexp(log_mass + slope * (left - centre) + n * at_left, axis=1),
            logsumexp(log_mass + slope * (right - centre) + n * at_right, axis=1),
        )
        return np.stack([logsumexp(log_mass + n * at_centre, axis=1), upper])

    intervals = np.array([[_EDGE, 1 - _EDGE]])
    lowest = highest = -np.inf
    step = _BLOCK_SIZE // (n + 1)
    while len(intervals):
        if len(intervals) > _MAX_INTERVALS or np.diff(intervals).min() < 1e-15:
            raise ValueError(
                f"The moment of this divergence could not be bracketed at n={n}: it is too "
                "steep. Pass a closed form for it as log_moment."
            )
        lower, upper = np.hstack(
            [enclose(intervals[i : i + step]) for i in range(0, len(intervals), step)]
        )
        lowest = max(lowest, lower.max())
        settled = upper <= lowest + _TOLERANCE
        highest = max(highest, upper[settled].max(initial=-np.inf))
        left, right = intervals[~settled].T
        centre = (left + right) / 2
        intervals = np.column_stack([np.r_[left, centre], np.r_[centre, right]])
    return float(lowest), float(highest)
