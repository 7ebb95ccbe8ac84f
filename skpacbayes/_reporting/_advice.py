"""Why a claim is no better than guessing, and what would help."""

from math import inf

from ..bounds import rows_needed
from ._claims import Record, about, as_loss, figure

# These methods bound a model that has learnt from the bound rows, and pay for that.
_PAYING = ("pac_bayes", "single_draw", "pick_to_learn", "own_inequality")
# These certify a target that the user has set.
_AIMING = ("order_statistic", "monotone_betting", "fixed_sequence")
_LOOSE = 10  # a method is loose if a plain test gives its bound from a tenth of its rows
_RARE = 0.2  # the error of guessing, below which it is hard to beat
_HOLD_OUT = "A hold-out (HoldoutClassifier, or TabularClassifier for a raw table)"


def learns_from_bound_rows(certificate: Record) -> bool:
    """Say whether the estimates come from rows that the model has trained on."""
    return bool(certificate["method"].startswith(_PAYING))


def advice(certificate: Record, claim: Record) -> str:
    """Give the cause of a weak claim, and its remedy."""
    c, unit = certificate, certificate["unit"]
    if not claim["n"]:
        return f"Too few {unit}: none of them counts for this claim. It needs some that do."
    if c["method"] in _AIMING:
        return "The target that was set is no better than guessing. Set a stricter one."
    if claim["estimate"] is None:
        return "No measured figure was kept to show why. Run certify on new labelled rows."
    measured = figure(claim, claim["estimate"])
    q, bound, goal = (as_loss(claim, claim[key]) for key in ("estimate", "bound", "constant"))
    if claim["constant"] is None:  # barely above the trivial bound is of no use
        goal = (q + 1) / 2
    if q > goal * (1 - 1e-6) or (needed := _rows(goal, c["delta"], q)) == inf:
        return _no_lead(claim, measured, unit)
    had, worth = c["n_bound_rows"] + c["n_prior_rows"], _rows(bound, c["delta"], q)
    if learns_from_bound_rows(c) and _LOOSE * worth < claim["n"]:
        # Such a bound's KL grows with the rows, so only a hold-out can be planned. That tests on
        # half of them. The estimate flatters, and half its lead takes four times as many.
        total = 2 * 4 * needed * c["n_bound_rows"] / claim["n"]
        return (
            f"This method is loose here, and more {unit} may not mend that: the model measured "
            f"{measured}, but on {unit} that it has learnt from. {_HOLD_OUT} is tighter. It would "
            f"need about {about(total)} {unit} in all, and there are {had:,}."
        )
    # In a ratio of two plans, what the bound pays for its method and its share of δ cancels.
    total = max(had * needed / worth, had + 1)
    other = f" {_HOLD_OUT} often needs fewer." if learns_from_bound_rows(c) else ""
    return (
        f"Too few {unit}: the model measured {measured}, but on so few that could be luck. If that "
        f"figure holds, about {about(total)} {unit} in all would give a useful guarantee; there "
        f"are {had:,}.{other}"
    )


def _rows(target: float, delta: float, q: float) -> float:
    """Give the test rows that certify a target: one for the trivial one, ∞ if none do."""
    if q < 1 <= target:
        return 1.0
    try:
        return float(rows_needed(target, delta, q=q))
    except ValueError:  # the target is at or below q, or all but so
        return inf


def _no_lead(claim: Record, measured: str, unit: str) -> str:
    is_rare = claim["risk"]["kind"] == "error" and 0 < (claim["constant"] or 0) < _RARE
    return (
        f"The model itself did no better than guessing: it measured {measured} on "
        f"{claim['n']:,} {unit}. Unless that was bad luck, it takes a better model or better "
        f"columns; more {unit} help only if the model learns from them."
    ) + is_rare * ' Where a class is rare, risk="balanced" shows more than the error rate does.'
