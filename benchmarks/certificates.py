"""Compare certificates and test errors with the two habits: a hold-out, and GridSearchCV."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from protocol import (
    MORE_SETS,
    SETS,
    Method,
    arguments,
    geometric_mean,
    print_machine,
    print_table,
    run,
    scipy_bound,
    searched,
    short,
)
from rivals import cross_validated, svc_holdout, trees_holdout

from skpacbayes import CompressionSVC, PriorSVC, ProbitClassifier

SHARES = {"1/2": 1 / 2, "2/3": 2 / 3, "4/5": 4 / 5}
REFIT = {"refit": True}
# At δ = 0.05, on all the sets.
METHODS: dict[str, Method] = {
    "GridSearchCV": cross_validated(),
    **{f"SVC {name}": svc_holdout(share) for name, share in SHARES.items()},
    **{f"trees {name}": trees_holdout(share) for name, share in SHARES.items()},
    "PriorSVC": searched(PriorSVC, REFIT),
    "CompressionSVC": searched(CompressionSVC),
    "PriorSVC, learned": searched(PriorSVC, REFIT, kernel="learned"),
    "CompressionSVC, learned": searched(CompressionSVC, kernel="learned"),
    "hold-out, learned": searched(CompressionSVC, kernel="learned", max_picks=0),
}
# At the literature's δ, on its five sets.
STRICT_DELTA = 0.01
STRICT: dict[str, Method] = {
    "PriorSVC, δ = 0.01": searched(PriorSVC, delta=STRICT_DELTA),
    "ProbitClassifier, δ = 0.01": searched(ProbitClassifier, delta=STRICT_DELTA),
}
# The least Gibbs bounds of Parrado-Hernández, Ambroladze, Shawe-Taylor and Sun, JMLR 13 (2012).
JMLR = dict(zip(SETS, (0.031, 0.126, 0.341, 0.039, 0.111), strict=True))

Found = dict[tuple[str, str], dict]


def ratio(found: Found, sets: Sequence[str], method: str, field: str, rival: str) -> float:
    """Divide a method's mean over the splits by a rival's, and average that over the sets."""
    theirs = field.removeprefix("refit_")
    return geometric_mean(
        found[name, method][field].mean() / found[name, rival][theirs].mean() for name in sets
    )


def print_comparison(found: Found, args: Any) -> None:
    def cell(bound: float, error: float, digits: int) -> str:
        shown = ("–" if np.isnan(v) else f"{v:.{digits}f}" for v in (bound, error))
        return " / ".join(text.removeprefix("0") if digits > 2 else text for text in shown)

    rivals = [m for m in ("SVC 1/2", "SVC 2/3", "trees 2/3", "GridSearchCV") if m in args.methods]
    ratios, figures = [], []
    for method in (m for m in args.methods if m in METHODS):
        refits = "refit_error" in found[args.sets[0], method]
        for field in ("error", "refit_error") if refits else ("error",):
            # A refitted model has no certificate.
            label, mask = (method, 1.0) if field == "error" else (f"{method}, refit", np.nan)
            over = [
                [ratio(found, args.sets, method, f, r) for f in ("risk_bound", field)]
                for r in rivals
            ]
            means = [[found[s, method][f].mean() for f in ("risk_bound", field)] for s in args.sets]
            ratios.append([label, *(cell(mask * bound, error, 2) for bound, error in over)])
            figures.append([label, *(cell(mask * bound, error, 4) for bound, error in means)])
    print_table("risk_bound / test error over a rival's (geometric mean)", ["", *rivals], ratios)
    print_table("risk_bound / test error", ["", *args.sets], figures)


def print_strict(found: Found, sets: Sequence[str], methods: Sequence[str]) -> None:
    def holdout(name: str) -> float:
        counts = (found[name, "SVC 1/2"][f"held_out_{what}"] for what in ("errors", "rows"))
        return np.vectorize(scipy_bound)(*counts, STRICT_DELTA).mean()

    marks = {"gibbs_bound": ("JMLR 2012, best", JMLR)}
    if (sets[0], "SVC 1/2") in found:
        marks = {"risk_bound": ("SVC 1/2", {name: holdout(name) for name in sets}), **marks}
    for field, (title, mark) in marks.items():
        rows = {title: [mark[name] for name in sets]}
        rows |= {m: [found[name, m][field].mean() for name in sets] for m in methods}
        over = {k: geometric_mean(np.divide(row, rows[title])) for k, row in rows.items()}
        table = ([k, *map(short, row), f"{over[k]:.2f}"] for k, row in rows.items())
        print_table(f"{field} at δ = {STRICT_DELTA}", ["", *sets, "ratio"], table)


def plot(found: Found, args: Any, path: Path) -> None:
    """Draw certificates against test errors, both over the two-thirds hold-out's."""
    from matplotlib.figure import Figure

    def point(method: str, field: str = "error") -> tuple[float, float]:
        error, bound = (
            ratio(found, args.sets, method, f, "SVC 2/3") for f in (field, "risk_bound")
        )
        return error, bound

    figure = Figure(figsize=(7.5, 5), layout="constrained")
    ax = figure.subplots()

    def draw(methods: dict[str, str], style: str, colour: str, title: str, lift: int) -> None:
        points = np.array([point(method) for method in methods.values()])
        ax.plot(*points.T, style, color=colour, label=title)
        for name, where in zip(methods, points, strict=True):
            ax.annotate(
                name, where, xytext=(0, lift), textcoords="offset points", color=colour, ha="center"
            )

    ours = ("PriorSVC", "CompressionSVC")
    learnt = {name: f"{name}, learned" for name in (*ours, "hold-out")}
    draw(learnt, "D", "C3", "ours, learnt kernel", 7)
    draw({name: name for name in ours}, "s", "C0", "ours, RBF kernel", 7)
    for kind, title, colour in (("SVC", "tuned SVC", "0.35"), ("trees", "boosted trees", "C2")):
        shares = {share: f"{kind} {share}" for share in SHARES}
        draw(shares, "o-", colour, f"hold-out of {title}, by training share", -15)
    ax.margins(0.13, 0.08)
    ax.axvline(point("GridSearchCV")[0], color="0.6", ls=":", label="GridSearchCV: no certificate")
    ax.set(xlabel="test error (lower is better)", ylabel="certificate (lower is better)")
    ax.set_title(f"Relative to a two-thirds hold-out of SVC, over {len(args.sets)} sets")
    figure.legend(loc="outside lower center", ncols=2, frameon=False)
    figure.savefig(path, dpi=110)


def main() -> None:
    args = arguments(__doc__, 10, SETS + MORE_SETS, METHODS | STRICT).parse_args()
    sets, methods = args.sets, args.methods
    five, strict = [s for s in sets if s in SETS], [m for m in methods if m in STRICT]
    args.sets, args.methods = five, strict
    found = run("certificates", STRICT, args) if strict else {}
    args.sets, args.methods = sets, [m for m in methods if m in METHODS]
    found |= run("certificates", METHODS, args)
    print_machine()
    print_comparison(found, args)
    if five and strict:
        print_strict(found, five, strict)
    if set(METHODS) <= set(methods):
        plot(found, args, args.results / "certificates.png")


if __name__ == "__main__":
    main()
