"""One stored claim, in words and figures."""

from collections.abc import Mapping
from decimal import ROUND_CEILING, ROUND_FLOOR, ROUND_HALF_EVEN, Context, Decimal
from typing import Any

from ..risks._base import Risk, kinds_of

# Write numbers so that a printed bound is never better than the true one.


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


Record = Mapping[str, Any]

_LIMIT = {"upper": "at most", "lower": "at least"}


def title_of(claim: Record) -> str:
    """Describe a claim, after its name if the user gave it one."""
    named = claim["name"] not in (claim["risk"]["kind"], claim["description"])
    return f"{claim['name']}: {claim['description']}" if named else claim["description"]


def subject_of(claim: Record) -> str:
    """Open a sentence about a claim's risk."""
    name = title_of(claim).removesuffix(claim["description"])
    return f"{name}{'the' if name else 'The'} {claim['description']}"


def meaning_of(claim: Record) -> str:
    """Define a claim's risk for a reader who does not know it."""
    settings = dict(claim["risk"])
    if "costs" in settings:
        entries = (f"{a!r} taken for {b!r} costs {cost:.15g}" for a, b, cost in settings["costs"])
        settings["costs"] = "; ".join(entries)
    return _kind(claim)._meaning.format_map(settings)


def _kind(claim: Record) -> type[Risk]:
    return next(kinds_of(claim["risk"]["kind"]), Risk)


def _is_rate(claim: Record) -> bool:
    """Say whether a figure is known to be a rate. Any number is true as a decimal."""
    return _kind(claim) is not Risk and _kind(claim)._is_rate


def figure(claim: Record, value: float | None, side: str | None = None) -> str:
    """Write a value in a claim's units. `side` is that of a bound, and None for an estimate."""
    if value is None:
        return "–"
    return (percent if _is_rate(claim) else rounded)(value, side)


def limit(claim: Record) -> str:
    """Write a claim's bound, with its direction."""
    return f"{_LIMIT[claim['side']]} {figure(claim, claim['bound'], claim['side'])}"


def as_loss(claim: Record, value: float | None) -> float:
    """Put a figure on a scale from 0, the best, to 1, the worst. None is the worst."""
    if value is None:
        return 1.0
    low, high = claim["range"]
    return (value - low if claim["side"] == "upper" else high - value) / (high - low)


def is_weak(claim: Record) -> bool:
    """Say whether a claim fails to beat guessing, or is trivial where that is no mark to beat."""
    return as_loss(claim, claim["bound"]) >= as_loss(claim, claim["constant"])


def comparison(claim: Record) -> str:
    """Say in words what a claim against a baseline proves."""
    gain = -claim["bound"] if claim["side"] == "upper" else claim["bound"]
    amount = figure(claim, abs(gain), "lower" if gain > 0 else "upper")
    amount = amount.replace("%", " percentage points")
    if gain > 0:
        return f"proved better than the baseline, by at least {amount}"
    return f"not proved better, and at worst {amount} worse than the baseline"


def cap_note(claim: Record) -> str:
    """Say that a loss has a cap, and how many rows reached it, as far as that is known."""
    details, sentences = claim["details"], []
    if claim["risk"]["kind"] == "loss" and claim["description"].startswith("mean loss"):
        sentences.append(f"The loss is capped at {claim['risk']['high']:.15g}.")
    if "at_cap" in details:
        sentences.append(f"Of the rows, {details['at_cap']:,} reached the cap.")
    if details.get("at_cap") and "uncapped" in details:
        capped, whole = figure(claim, claim["estimate"]), rounded(details["uncapped"], None)
        sentences.append(f"The model measured {capped} with the cap, and {whole} with none.")
    return " ".join(sentences)


def notes_on(claim: Record) -> list[str]:
    """Put a claim's further figures into sentences."""
    details, notes = claim["details"], [cap_note(claim)]
    if "worse" in details:
        worse, better = f"{details['worse']:,}", f"{details['better']:,}"
        if _is_rate(claim):
            notes.append(
                f"Rows that only this model got wrong: {worse}; only the baseline: {better}."
            )
        else:
            notes.append(f"Rows on which it lost more than the baseline: {worse}; less: {better}.")
    if "median_width" in details:
        notes.append(f"The intervals' median width is {rounded(details['median_width'], None)}.")
    if "precision_floor" in details:
        notes.append(
            f"Its precision for {claim['risk']['label']!r} is at least "
            f"{percent(details['precision_floor'], 'lower')}, which holds by itself at the same "
            "confidence."
        )
    return [note for note in notes if note]
