"""Read the argument ``risk=``."""

from collections.abc import Mapping
from typing import Any

from ._auc import AUC
from ._base import Risk
from ._error import BalancedError, Error
from ._f1 import F1
from ._rates import Precision, Recall
from ._regression import Coverage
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
    "coverage": Coverage(),
}


def named_risks(risk: Any) -> dict[str, Risk]:
    """Give the risks by name. The first is the one that ``risk_bound`` is about."""
    if isinstance(risk, list | tuple) and risk:
        named = dict(map(_with_name, risk))
        if len(named) < len(risk):
            raise ValueError(
                f"Two risks in the list have the same name, so name them in a dict; got {risk!r}."
            )
        return named
    if not isinstance(risk, Mapping):
        return dict([_with_name(risk)])
    if not risk or not all(isinstance(name, str) for name in risk):
        raise ValueError(f"A dict for risk must map at least one name to a risk; got {risk!r}.")
    return {name: _one(value) for name, value in risk.items()}


def risks_of(estimator: Any) -> dict[str, Risk]:
    """Give all that an estimator certifies. A regressor adds its coverage to its ``risk``."""
    return estimator._risks() if hasattr(estimator, "_risks") else named_risks(estimator.risk)


def _with_name(risk: Any) -> tuple[str, Risk]:
    found = _one(risk)
    # "accuracy" gives a ceiling on the error, and its claim is named for that.
    keeps_name = isinstance(risk, str) and found._scale.side == "lower"
    name = risk if keeps_name else found._code
    return name, found


def _one(risk: Any) -> Risk:
    found = _BY_NAME.get(risk) if isinstance(risk, str) else risk
    if not isinstance(found, Risk):
        names = ", ".join(f'"{name}"' for name in _BY_NAME)
        raise ValueError(
            f"risk must be {names}, an object from skpacbayes.risks such as MAE(cap), or a list or "
            f"dict of those; got {risk!r}. The selector's scoring takes the same."
        )
    return found
