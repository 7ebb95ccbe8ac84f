"""Reproduce the UCI table of Shawe-Taylor's MLSS 2021 tutorial, with the grid paid for."""

from protocol import (
    SETS,
    geometric_mean,
    print_machine,
    print_table,
    run_uci,
    searched,
    short,
    spread,
    uci_arguments,
)
from rivals import cross_validated

from skpacbayes import EtaPriorSVC, PACBayesSVC, PriorSVC

METHODS = {
    "cv2": cross_validated(2),
    "cv10": cross_validated(10),
    "origin": searched(PACBayesSVC),
    "learnt": searched(PACBayesSVC, prior="learned"),
    "eta-mixture": searched(EtaPriorSVC, prior="mixture", posterior_C="tied"),
    "eta-stretched": searched(EtaPriorSVC, prior="stretched", tau=50, posterior_C="tied"),
    "PriorSVC": searched(PriorSVC),
}
# The tutorial's figures, in the order of SETS.
PUBLISHED = {
    "gibbs_bound": {
        "origin": (0.175, 0.203, 0.424, 0.203, 0.254),
        "learnt": (0.107, 0.185, 0.420, 0.110, 0.198),
        "eta-mixture": (0.050, 0.178, 0.428, 0.053, 0.186),
        "eta-stretched": (0.047, 0.176, 0.416, 0.050, 0.178),
    },
    "error": {
        "cv2": (0.007, 0.090, 0.244, 0.016, 0.066),
        "cv10": (0.007, 0.086, 0.245, 0.016, 0.063),
        "origin": (0.007, 0.084, 0.229, 0.018, 0.067),
        "learnt": (0.014, 0.088, 0.229, 0.018, 0.077),
        "eta-mixture": (0.010, 0.087, 0.233, 0.016, 0.070),
        "eta-stretched": (0.009, 0.086, 0.233, 0.016, 0.072),
    },
}
TITLES = {
    "gibbs_bound": "Gibbs bound (published in brackets)",
    "error": "Test error (published in brackets)",
    "risk_bound": "risk_bound, for predict",
    "seconds": "CPU seconds per search, on one thread",
}


def main() -> None:
    args = uci_arguments(__doc__, 50, METHODS)
    found = run_uci(METHODS, args)

    def published(field: str, name: str, method: str) -> float | None:
        row = PUBLISHED.get(field, {}).get(method)
        return row and row[SETS.index(name)]

    def cell(field: str, name: str, method: str) -> str:
        values, mark = found[name, method][field], published(field, name, method)
        if field == "seconds":
            return f"{values.mean():.1f}"
        return spread(values) + (f" ({short(mark)})" if mark else "")

    print_machine()
    for field, title in TITLES.items():
        rows = [[m, *(cell(field, name, m) for name in args.sets)] for m in args.methods]
        print_table(title, ["", *args.sets], [row for row in rows if row[1]])
    ratios = [
        figures["gibbs_bound"].mean() / mark
        for key, figures in found.items()
        if (mark := published("gibbs_bound", *key))
    ]
    if ratios:
        print(
            f"\nGibbs bounds over the published ones: {min(ratios):.2f} to {max(ratios):.2f}, "
            f"geometric mean {geometric_mean(ratios):.2f}"
        )


if __name__ == "__main__":
    main()
