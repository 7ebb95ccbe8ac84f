"""Write numbers so that a printed bound is never better than the true one."""

from decimal import ROUND_CEILING, ROUND_FLOOR, ROUND_HALF_EVEN, Context, Decimal

_ROUNDING = {"upper": ROUND_CEILING, "lower": ROUND_FLOOR, None: ROUND_HALF_EVEN}


def rounded(value: float, side: str | None, places: int = 4) -> str:
    """Write some significant digits. `side` is that of a bound, and None for an estimate."""
    digits = Context(prec=places, rounding=_ROUNDING[side]).create_decimal(repr(float(value)))
    return f"{digits.normalize():f}" if 1e-6 < abs(value) < 1e9 else f"{digits.normalize():g}"


def round_up(value: float) -> str:
    """Write four significant digits, never less than the value."""
    return rounded(value, "upper")


def percent(value: float, side: str | None) -> str:
    """Write a rate as a percentage with two decimals."""
    return f"{(Decimal(repr(float(value))) * 100).quantize(Decimal('0.01'), _ROUNDING[side])}%"


def confidence(delta: float) -> str:
    """Write 1 − δ as a percentage."""
    level = ((1 - Decimal(repr(float(delta)))) * 100).normalize()
    # δ may be below the precision of the subtraction.
    return "99.9999999999%" if level == 100 else f"{level:f}%"


def about(count: float) -> str:
    """Write a rough count, rounded up to two digits."""
    return f"{int(Context(prec=2, rounding=ROUND_CEILING).create_decimal(round(count))):,}"
