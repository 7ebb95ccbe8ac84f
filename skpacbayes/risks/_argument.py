"""Read the argument ``risk=``."""

from collections.abc import Mapping
from typing import Any

from ._base import Risk
from ._error import BalancedError, Error

_BY_NAME = {"error": Error(), "balanced": BalancedError()}


def named_risks(risk: Any) -> dict[str, Risk]:
    """Give the risks by name. The first is the one that ``risk_bound`` is about."""
    if not isinstance(risk, Mapping):
        only = _one(risk)
        return {only._code: only}
    if not risk or not all(isinstance(name, str) for name in risk):
        raise ValueError(f"A dict for risk must map at least one name to a risk; got {risk!r}.")
    return {name: _one(value) for name, value in risk.items()}


def _one(risk: Any) -> Risk:
    found = _BY_NAME.get(risk) if isinstance(risk, str) else risk
    if not isinstance(found, Risk):
        raise ValueError(
            'risk must be "error", "balanced", an object from skpacbayes.risks, or a dict of '
            f"those by name; got {risk!r}."
        )
    return found
