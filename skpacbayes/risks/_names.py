"""Read the argument ``risk=``."""

from collections.abc import Mapping
from typing import Any

from ._auc import AUC
from ._base import Risk
from ._error import BalancedError, Error
from ._f1 import F1
from ._rates import Precision, Recall
from ._targets import Unnamed

_BY_NAME = {
    "error": Error(),
    "balanced": BalancedError(),
    "accuracy": Error(),
    "balanced_accuracy": BalancedError(),
    "recall": Recall(Unnamed.POSITIVE),
    "precision": Precision(Unnamed.POSITIVE),
    "f1": F1(Unnamed.POSITIVE),
    "roc_auc": AUC(Unnamed.LAST),
}


def named_risks(risk: Any) -> dict[str, Risk]:
    """Give the risks by name. The first is the one that ``risk_bound`` is about."""
    if not isinstance(risk, Mapping):
        only = _one(risk)
        # "accuracy" gives a ceiling on the error, and its claim is named for that.
        return {risk if isinstance(risk, str) and only._scale.side == "lower" else only._code: only}
    if not risk or not all(isinstance(name, str) for name in risk):
        raise ValueError(f"A dict for risk must map at least one name to a risk; got {risk!r}.")
    return {name: _one(value) for name, value in risk.items()}


def _one(risk: Any) -> Risk:
    found = _BY_NAME.get(risk) if isinstance(risk, str) else risk
    if not isinstance(found, Risk):
        names = ", ".join(f'"{name}"' for name in _BY_NAME)
        raise ValueError(
            f"risk must be {names}, an object from skpacbayes.risks, or a dict of those by name; "
            f"got {risk!r}."
        )
    return found
