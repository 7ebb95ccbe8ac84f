"""How many rows a certificate will need."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._binomial import tail_is_below
from ._numbers import (
    MAX_ROWS,
    ROUND_UP,
    as_delta,
    as_nonnegative,
    as_probability,
    first_integer,
    in_interval,
    unwrap,
)
from ._pac_bayes import kl_bound


def rows_needed(
    target: ArrayLike, delta: ArrayLike, *, q: ArrayLike = 0.0, kl: ArrayLike | None = None
) -> Any:
    """Number of bound rows that certify an error of `target`, if the empirical error is `q`.

    Rows that train the prior, or the held-out classifier, come on top. The error that you
    will measure scatters around its expectation, so give a pessimistic `q`.

    Parameters
    ----------
    target : float or array-like
        Error rate to certify, in (0, 1) and above `q`.
    delta : float or array-like
        Probability that the bound fails, in (0, 1).
    q : float or array-like, default=0.0
        Largest empirical error that you expect on the bound rows.
    kl : float or array-like, default=None
        None plans a hold-out, certified by `binomial_tail_bound`. A number plans `kl_bound`
        with that divergence; add ln G to it for a search over G priors.

    Returns
    -------
    int or ndarray of int
        The least n whose bound is at most `target`. For a hold-out, the count of errors
        q·n is not rounded down, so the plan does not rest on a lucky n.

    Examples
    --------
    >>> rows_needed(0.01, 0.05)
    299
    """
    goal, failure, error, divergence = np.broadcast_arrays(
        in_interval("target", target, 0, 1, "()"),
        as_delta(delta),
        as_probability("q", q),
        as_nonnegative("kl", 0.0 if kl is None else kl),
    )
    if (hopeless := goal <= error).any():
        raise ValueError(
            "target must be above the empirical error q; "
            f"got target={goal[hopeless][0]} and q={error[hopeless][0]}."
        )

    def suffices(n: NDArray[np.int64]) -> NDArray[np.bool_]:
        if kl is None:
            # Leave room for the bound's own rounding up.
            return tail_is_below(error * n, n.astype(np.float64), goal / ROUND_UP**2, failure)
        return np.asarray(kl_bound(error, divergence, n, failure) <= goal)

    most = np.full(goal.shape, MAX_ROWS, dtype=np.int64)
    if not suffices(most).all():
        raise ValueError(
            f"Certifying this target takes more than {MAX_ROWS:.0e} rows. "
            "Raise target, or lower q or kl."
        )
    return unwrap(first_integer(suffices, np.zeros_like(most), most))
