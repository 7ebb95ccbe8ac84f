"""How training aims at a risk. None of this touches a bound: a poor aim only gives a worse model.

A risk that is not named here is trained for as the error rate is.
"""

import numpy as np
from numpy.typing import NDArray

from ..risks import AUC, F1, BalancedError, Cost, Error, Risk
from ..risks._base import Detail
from ..risks._targets import Places, find

_FREE_CLASS = 1e-3  # the weight of a class that costs nothing; it still helps to place the boundary
_OTHER_ERRORS = 1e-3  # F1 ignores them; a small price picks the likeliest of the other classes


def objective(risk: Risk) -> Risk:
    """Give the risk whose bound a posterior descends. A recall's would ignore the other classes."""
    covers_all_rows = isinstance(risk, Error | BalancedError | Cost)
    return risk if covers_all_rows and risk._needs.detail <= Detail.COSTS else Error()


def steers(risk: Risk, classes: NDArray) -> bool:
    """Say whether a wrapped model of these classes should aim at a risk, and not at the error."""
    if isinstance(risk, F1 | AUC):
        return find(risk.label, classes) is not None
    return isinstance(risk, BalancedError | Cost)


def class_weights(risk: Risk, classes: NDArray) -> NDArray | None:
    """Give each class its weight in training, if the risk prices their errors."""
    if not isinstance(risk, Cost):
        return None
    # From the table alone: which classes the sample holds may rest on one bound row.
    table = risk.costs
    truths = list(dict.fromkeys(true for true, _ in table))
    worst = [max(table.get((true, answer), 0) for answer in truths) for true in truths]
    costs = np.subtract(worst, [table.get((true, true), 0) for true in truths]) / risk._scale.high
    if not costs.any():
        return None
    weights = np.maximum(costs, _FREE_CLASS) / costs.mean()
    by_place = dict(zip(map(Places(classes).find, truths), weights, strict=True))
    return np.array([by_place.get(k, 1.0) for k in range(len(classes))])


def decision_costs(
    risk: Risk, classes: NDArray, probabilities: NDArray, shares: NDArray
) -> NDArray | None:
    """Price each answer, with a row for each true class, from some training rows."""
    errors = 1 - np.eye(len(classes))
    if isinstance(risk, Cost):
        return np.nan_to_num(risk._listed(classes)[1][:, : len(classes)])
    if isinstance(risk, BalancedError):
        return errors / np.maximum(shares @ probabilities, 1e-12)[:, None]
    if isinstance(risk, F1):
        # The best F1 comes from answering wherever the probability is above half of that F1.
        k = find(risk.label, classes)
        order = np.argsort(-probabilities[:, k])
        hits = np.cumsum((shares * probabilities[:, k])[order])
        cut = (hits / np.maximum(np.cumsum(shares[order]) + hits[-1], 1e-300)).max()
        costs = _OTHER_ERRORS * errors
        costs[:, k] += cut * errors[:, k]
        costs[k] += (1 - cut) * errors[k]
        return costs
    return None
