"""Share δ out among a search's priors, before any bound row is seen."""

from collections.abc import Mapping, Sequence
from math import inf, isfinite, log, nan, sqrt

import numpy as np
from numpy.typing import NDArray

from .._core._task import Payment
from ._plan import Candidate, grouped

_EVEN_SHARE = 0.1  # of a family's weight, in case the prior rows mislead
_MANY_ROWS = 1000  # with fewer, certifying every prior takes no time
_TOLERANCE = 0.5  # standard errors of an estimate, for each nat that a worse prior pays


def payments(
    families: Sequence[Sequence[Candidate]], estimates: Mapping[int, float], n_prior_rows: int
) -> dict[int, Payment]:
    """Give each family an equal weight, and share it among its distinct priors.

    Priors that the prior rows' `estimates` favour get more. All are counted before any is
    trained, so those that fail or are pruned are paid for too.
    """
    priors = [grouped(family, lambda c: c.prior_key) for family in families if family]
    n_priors, paid = sum(map(len, priors)), dict[int, Payment]()
    for family in priors:
        risks = np.array([estimates.get(same[0].position, nan) for same in family])
        weighs = all(c.traits.weighs for same in family for c in same)
        costs = np.full(len(family), log(len(family)))
        if weighs and np.isfinite(risks).any():
            costs = -np.log(_weights(risks, n_prior_rows))
        for same, cost, risk in zip(family, costs, risks, strict=True):
            expected = float(risk) if weighs and isfinite(risk) else nan
            payment = Payment(n_priors, max(float(cost), 0.0) + log(len(priors)), expected)
            paid |= {candidate.position: payment for candidate in same}
    return paid


def hopeful(
    family: Sequence[Candidate], estimates: Mapping[int, float], n_prior_rows: int
) -> list[Candidate]:
    """Leave out the priors that the prior rows show to be worse than the best.

    `payments` gives those little weight, so they would seldom win. A rough estimate is from few
    rows, and more may reorder the priors, so the allowance grows with the root of their number.
    """
    drawn = min(c.traits.rough_rows or 0 for c in family) if family else 0
    known = [estimates[c.position] for c in family if c.position in estimates]
    if not (known and drawn and all(c.traits.weighs for c in family)) or n_prior_rows < _MANY_ROWS:
        return list(family)
    best, seen = min(known), min(drawn, n_prior_rows)
    limit = best + _standard_error(best, seen) * sqrt(n_prior_rows / seen)
    return [c for c in family if estimates.get(c.position, inf) <= limit]


def _standard_error(risk: float, n: int) -> float:
    return sqrt(max(risk * (1 - risk), 1 / n) / n)


def _weights(risks: NDArray, n: int) -> NDArray:
    """Weigh priors by how near their estimates come to the best. The weights sum to at most 1."""
    known = np.isfinite(risks)
    best = risks[known].min()
    standard_error = _standard_error(best, n)
    favour = np.where(known, np.exp((best - risks) / (_TOLERANCE * standard_error)), 0.0)
    return ((1 - _EVEN_SHARE) * favour / favour.sum() + _EVEN_SHARE / len(risks)) * (1 - 1e-12)
