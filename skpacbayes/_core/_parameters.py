"""An estimator's parameters and its fitted attributes."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from math import inf
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np

# Rules for constructor parameters, checked before any work is done.


class Rule(NamedTuple):
    """What a parameter may be, in words and as a test."""

    text: str
    accepts: Callable[[Any], bool]

    def __or__(self, other: "Rule") -> "Rule":
        return Rule(f"{self.text} or {other.text}", lambda v: self.accepts(v) or other.accepts(v))


def number(text: str, accepts: Callable[[Any], bool], kind: type = Real) -> Rule:
    """Make a rule for numbers. Booleans are not numbers here."""
    return Rule(text, lambda v: isinstance(v, kind) and not isinstance(v, bool) and accepts(v))


def one_of(*options: str | None) -> Rule:
    """Make a rule for a choice among names."""
    return Rule(
        " or ".join(map(repr, options)), lambda v: isinstance(v, str | None) and v in options
    )


def _is_weight_table(value: Any) -> bool:
    return isinstance(value, Mapping) and all(map(NON_NEGATIVE.accepts, value.values()))


POSITIVE = number("a positive finite number", lambda v: 0 < v < inf)
NON_NEGATIVE = number("a finite number of at least 0", lambda v: 0 <= v < inf)
FRACTION = number("a number strictly between 0 and 1", lambda v: 0 < v < 1)
COUNT = number("a positive integer", lambda v: v > 0, Integral)
COUNT_FROM_ZERO = number("an integer of at least 0", lambda v: v >= 0, Integral)
BOOLEAN = Rule("a boolean", lambda v: isinstance(v, bool | np.bool_))
CALLABLE = Rule("a callable", callable)

SHARED_RULES = {
    "delta": FRACTION,
    "prior_fraction": FRACTION,
    "class_weight": one_of(None, "balanced") | Rule("a dict of weights ≥ 0", _is_weight_table),
    "verbose": BOOLEAN | COUNT_FROM_ZERO,
}


def check_parameters(estimator: Any, rules: Mapping[str, Rule]) -> None:
    """Raise ``ValueError`` for the first parameter of `estimator` that breaks its rule."""
    for name, rule in rules.items():
        if name in vars(estimator) and not rule.accepts(value := getattr(estimator, name)):
            raise ValueError(
                f"{name} of {type(estimator).__name__} must be {rule.text}; got {value!r}."
            )


# Set and clear an estimator's fitted attributes.


@contextmanager
def fresh_fit(estimator: Any) -> Iterator[None]:
    """Drop an earlier fit, and leave nothing of this one if it fails or is interrupted."""

    def forget() -> None:
        for name in [n for n in vars(estimator) if n.endswith("_") and not n.startswith("__")]:
            delattr(estimator, name)

    forget()
    try:
        yield
    except BaseException:
        forget()
        raise


def set_attributes(estimator: Any, attributes: Mapping[str, Any]) -> None:
    """Give an estimator fitted attributes. Their names end in an underscore, private ones too."""
    for name, value in attributes.items():
        setattr(estimator, name, value)
