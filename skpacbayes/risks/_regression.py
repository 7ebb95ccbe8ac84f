"""Risks of a model that answers with a number, or with an interval around one."""

from dataclasses import KW_ONLY, dataclass
from decimal import Decimal
from math import inf, isfinite, nextafter, sqrt
from numbers import Real
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from ._base import Detail, Needs, Risk, Scale
from ._targets import Outcomes

_CONSTANTS = 33  # quantiles of the targets, to try in the search for the best constant answer


class _OfErrors(Risk):
    """A risk that goes by the distance between each answer and its target."""

    @property
    def _needs(self) -> Needs:
        return Needs(Detail.PREDICTIONS, classes=False)

    def _errors(self, outcomes: Outcomes) -> NDArray:
        answers = _numbers(outcomes.predicted, "The answers", self)
        if answers.ndim != 1:
            raise ValueError(
                f"{self!r} needs one number as each row's answer; got shape {answers.shape}."
            )
        with np.errstate(over="ignore"):
            return np.abs(_targets(outcomes, self) - answers)

    def _constant_answers(self, outcomes: Outcomes, shares: NDArray) -> list[Any]:
        y, levels = _targets(outcomes, self), np.linspace(0, 1, _CONSTANTS)
        order = np.argsort(y)
        places = np.searchsorted(np.cumsum(shares[order]), levels).clip(max=len(y) - 1)
        return [*np.unique(y[order[places]]), float(shares @ y)]


@dataclass(frozen=True)
class _Capped(_OfErrors):
    """The root of the mean of a power of the errors, none of which counts as more than `cap`."""

    cap: float

    _is_rate: ClassVar = False
    _power: ClassVar[int]

    def __post_init__(self) -> None:
        if not (_is_number(self.cap) and 0 < self.cap < inf):
            raise ValueError(
                "cap must be a positive finite number, in the target's units: the most that one "
                f"row's error counts. Got {self.cap!r}."
            )

    def _losses(self, outcomes: Outcomes) -> NDArray:
        cap = float(self.cap)
        return (np.minimum(self._errors(outcomes), cap) / cap) ** self._power

    def _details(self, outcomes: Outcomes, rows: NDArray) -> dict[str, Any]:
        """Show what the cap hides."""
        own = outcomes.take(rows)
        errors = self._errors(own)
        weights = None if own.groups is None else 1 / np.bincount(own.groups)[own.groups]
        with np.errstate(over="ignore"):
            uncapped = float(np.average(errors**self._power, weights=weights)) ** (1 / self._power)
        at_cap = {"at_cap": int(np.sum(errors >= self.cap))}
        return {**at_cap, "uncapped": uncapped} if isfinite(uncapped) else at_cap


@dataclass(frozen=True)
class MAE(_Capped):
    """The mean absolute error, in the target's units, with each row's error capped.

    No sample bounds a mean of errors that have no limit: one row in a million could outweigh all
    the others. So an error counts as `cap` at most. The report says how many rows reached the cap,
    and what was measured without it.

    Parameters
    ----------
    cap : float
        The most that one row's error counts. Choose it before you see the bound rows. Five to ten
        times a typical error hides little, and a greater cap gives a looser bound.

    Examples
    --------
    >>> import numpy as np
    >>> from skpacbayes import certify
    >>> from skpacbayes.risks import MAE
    >>> X = np.arange(500.0)
    >>> round(certify(lambda X: X + 2, X, X, risk=MAE(cap=10)).risk_bound, 2)
    2.05
    """

    _code: ClassVar = "mae"
    _power: ClassVar = 1
    _meaning: ClassVar = (
        "The mean distance from the answer to the true value. No distance counts as more than "
        "{cap:.15g}."
    )

    def _wording(self) -> str:
        return f"mean absolute error (each error capped at {float(self.cap):.15g})"

    @property
    def _scale(self) -> Scale:
        return Scale(high=float(self.cap))


@dataclass(frozen=True)
class RMSE(_Capped):
    """The root mean squared error, in the target's units, with each row's error capped.

    Parameters
    ----------
    cap : float
        The most that one row's error counts, before it is squared. Choose it before you see the
        bound rows, as for `MAE`. A great cap loosens this bound more than that one.

    Examples
    --------
    >>> import numpy as np
    >>> from skpacbayes import certify
    >>> from skpacbayes.risks import RMSE
    >>> X = np.arange(500.0)
    >>> round(certify(lambda X: X + 2, X, X, risk=RMSE(cap=10)).risk_bound, 2)
    2.14
    """

    _code: ClassVar = "rmse"
    _power: ClassVar = 2
    _meaning: ClassVar = (
        "The root of the mean squared distance from the answer to the true value. No distance "
        "counts as more than {cap:.15g}."
    )

    def _wording(self) -> str:
        return f"root mean squared error (each error capped at {float(self.cap):.15g})"

    @property
    def _scale(self) -> Scale:
        return Scale(high=float(self.cap), of_mean=_root)


@dataclass(frozen=True)
class Within(_OfErrors):
    """The share of answers that are within a tolerance of the true value. Its claim is a floor.

    It needs no cap, and takes the exact binomial tail.

    Parameters
    ----------
    tolerance : float
        The greatest error that still counts as a hit, in the target's units.
    relative : bool, default=False
        Whether `tolerance` is a share of the true value instead: 0.1 allows 10% either way.

    Examples
    --------
    >>> import numpy as np
    >>> from skpacbayes import certify
    >>> from skpacbayes.risks import Within
    >>> X = np.arange(1.0, 501.0)
    >>> certificate = certify(lambda X: X + 2, X, X, risk=Within(0.1, relative=True))
    >>> round(certificate.claims["within"].bound, 3)
    0.945
    """

    tolerance: float
    _: KW_ONLY
    relative: bool = False

    _code: ClassVar = "within"
    _meaning: ClassVar = "The share of answers that are off by no more than that, either way."

    def __post_init__(self) -> None:
        if not (_is_number(self.tolerance) and 0 <= self.tolerance < inf):
            raise ValueError(
                f"tolerance must be a finite number of at least 0; got {self.tolerance!r}."
            )
        if not isinstance(self.relative, bool | np.bool_):
            raise ValueError(f"relative must be True or False; got {self.relative!r}.")

    def _wording(self) -> str:
        tolerance = float(self.tolerance)
        shown = f"{100 * tolerance:.15g}%" if self.relative else f"{tolerance:.15g}"
        return f"share of answers within {shown} of the true value"

    @property
    def _scale(self) -> Scale:
        return Scale(side="lower", zero_one=True)

    def _losses(self, outcomes: Outcomes) -> NDArray:
        unit = np.abs(_targets(outcomes, self)) if self.relative else 1.0
        return self._errors(outcomes) > float(self.tolerance) * unit


@dataclass(frozen=True)
class Coverage(Risk):
    """The share of true values that lie in their intervals, ends included.

    The answers are the intervals, of shape (n, 2). In a fit, where other risks need the answers to
    be the predictions, the intervals are the outcomes' scores.
    """

    _code: ClassVar = "coverage"
    _meaning: ClassVar = "The share of true values that lie inside their predicted intervals."

    def _wording(self) -> str:
        return "interval coverage"

    @property
    def _needs(self) -> Needs:
        return Needs(Detail.PREDICTIONS, classes=False)

    @property
    def _scale(self) -> Scale:
        return Scale(side="lower", zero_one=True)

    def _constant_answers(self, outcomes: Outcomes, shares: NDArray) -> list[Any]:
        return []  # a wide enough interval covers anything, so that is no mark to beat

    def _losses(self, outcomes: Outcomes) -> NDArray:
        y, (low, high) = _targets(outcomes, self), self._intervals(outcomes).T
        return (y < low) | (y > high)

    def _details(self, outcomes: Outcomes, rows: NDArray) -> dict[str, Any]:
        """Show what the coverage costs."""
        low, high = self._intervals(outcomes.take(rows)).T
        with np.errstate(over="ignore", invalid="ignore"):
            width = float(np.median(high - low))
        return {"median_width": width} if isfinite(width) else {}

    def _intervals(self, outcomes: Outcomes) -> NDArray:
        given = outcomes.predicted if outcomes.scores is None else outcomes.scores
        intervals = _numbers(given, "The intervals", self)
        if intervals.shape[1:] != (2,):
            raise ValueError(
                "The coverage needs intervals as the answers, of shape (n, 2), as predict_interval "
                f"gives them; got shape {intervals.shape}."
            )
        if (intervals[:, 0] > intervals[:, 1]).any():
            raise ValueError("Each interval must have its lower end first.")
        return intervals


def _is_number(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool)


def _root(mean: float) -> float:
    return mean and min(nextafter(sqrt(mean), 2), 1.0)


def _targets(outcomes: Outcomes, risk: Risk) -> NDArray:
    y = _numbers(outcomes.true, "The targets", risk)
    if y.ndim != 1:
        raise ValueError(
            f"{risk!r} is about one number a row, but y has shape {y.shape}. Certify each target "
            "by itself, or write a Loss."
        )
    if np.isinf(y).any():
        raise ValueError("y has infinite values, whose error is not known.")
    return y


def _numbers(values: Any, name: str, risk: Risk) -> NDArray:
    """Read values as doubles: a difference of unsigned integers would wrap around."""
    table = np.asarray(values)
    boxed = table.dtype == object and all(isinstance(v, Real | Decimal) for v in table.flat)
    if not (boxed or table.dtype.kind in "biuf"):
        odd = next((v for v in table.flat if not isinstance(v, Real | Decimal)), table.dtype)
        raise ValueError(f"{name} must be numbers for {risk!r}; got {odd!r}.")
    table = table.astype(np.float64, copy=False)
    if np.isnan(table).any():  # a comparison with NaN is false, so it would count as a hit
        raise ValueError(f"{name} have missing values (NaN), whose loss is not known.")
    return table
