"""Why a claim is no better than guessing, and what would help."""

from math import inf

from ..bounds import rows_needed
from ..risks._auc import is_reversed
from ._claims import Record, about, as_loss, figure

# These methods bound a model that has learnt from the bound rows, and pay for that.
_PAYING = ("pac_bayes", "single_draw", "pick_to_learn", "own_inequality")
# These certify a target that the user has set.
_AIMING = ("order_statistic", "monotone_gaffke", "monotone_betting", "fixed_sequence")
_LOOSE = 10  # a method is loose if a plain test gives its bound from a tenth of its rows
_RARE = 0.2  # the error of guessing, below which it is hard to beat
_SELDOM = 0.25  # a class is seldom answered if this share of its size, or less, gets that answer
_HOLD_OUT = "A hold-out (HoldoutClassifier, or TabularClassifier for a raw table)"


def learns_from_bound_rows(certificate: Record) -> bool:
    """Say whether the estimates come from rows that the model has trained on."""
    return bool(certificate["method"].startswith(_PAYING))


def advice(certificate: Record, claim: Record) -> str:
    """Give the cause of a weak claim, and its remedy."""
    c, unit = certificate, certificate["unit"]
    lacking = max((row.get("rows_needed", 0) for row in c["terms"].values()), default=0)
    if lacking and claim["risk"]["kind"] == "coverage":
        return f"Too few rows for an interval: it takes about {lacking:,.0f} in all."
    if is_seldom_answered(c, claim):
        label = claim["risk"]["label"]
        return (
            f"The model seldom answers {label!r}, as is usual for a rare class. It may still rank "
            f"those cases well: ThresholdClassifier(model, Recall({label!r}), target) lowers its "
            "threshold until it finds the share of them that you ask for."
        )
    if not claim["n"]:
        return f"Too few {unit}: none of them counts for this claim. It needs some that do."
    if c["method"] in _AIMING:
        return "The target that was set is no better than guessing. Set a stricter one."
    if claim["estimate"] is None:
        return "No measured figure was kept to show why. Run certify on new labelled rows."
    if c["baseline"] is not None:
        return _against_baseline(c, claim)
    measured = figure(claim, claim["estimate"])
    if claim["risk"]["kind"] == "auc" and is_reversed(claim["estimate"], claim["n"]):
        return (
            f"It measured {measured}, far below one half, so the scores seem to be those of "
            "another class. Name the class that they score, as in AUC(label)."
        )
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


def is_seldom_answered(c: Record, claim: Record) -> bool:
    """Say whether a figure about a class is low because the model hardly ever gives that answer."""
    kind, label = claim["risk"]["kind"], claim["risk"].get("label")
    if kind not in ("recall", "precision", "f1") or c["method"] in _AIMING or c["baseline"]:
        return False
    if c["confusion"] is None:  # the recall is then the only sign
        return kind == "recall" and bool(claim["n"]) and (claim["estimate"] or 0) <= _SELDOM
    size = sum(count for true, _, count in c["confusion"] if true == label)
    answered = sum(count for _, answer, count in c["confusion"] if answer == label)
    return bool(size) and answered <= _SELDOM * size and claim["bound"] <= _SELDOM


def _against_baseline(c: Record, claim: Record) -> str:
    unit, sign = c["unit"], -1 if claim["side"] == "upper" else 1
    gain, margin = sign * claim["estimate"], abs(claim["bound"] - claim["estimate"])
    if gain <= 1e-9:
        return f"The model measured no better than the baseline on these {claim['n']:,} {unit}."
    # The margin shrinks with the square root of the rows.
    total = max(c["n_bound_rows"] * (margin / gain) ** 2, c["n_bound_rows"] + 1)
    return (
        f"The model measured better than the baseline, but on so few {unit} that could be luck. If "
        f"its lead holds, about {about(total)} new {unit} would have an even chance of proving it."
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
