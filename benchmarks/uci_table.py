"""Reproduce the UCI table of Shawe-Taylor's MLSS 2021 tutorial, with the grid paid for."""

from collections.abc import Sequence

from protocol import (
    FACTORS,
    PENALTIES,
    SETS,
    Method,
    arguments,
    geometric_mean,
    print_machine,
    print_table,
    run,
    searched,
    short,
    spread,
)
from rivals import cross_validated

from skpacbayes import EtaPriorSVC, PACBayesSVC

DELTA = 0.01
GRIDS = {
    # The default of both estimators. The tutorial does not state its grid.
    "tutorial": ((1.0, 2.0, 5.0, 10.0, 100.0), (1 / 3, 0.5, 1.0, 2.0, 3.0)),
    "jmlr": (tuple(PENALTIES), tuple(FACTORS)),
}


def methods(grid: str, solver: str = "dual") -> dict[str, Method]:
    penalties, factors = GRIDS[grid]
    search: dict = {"criterion": "gibbs_bound"}
    if grid != "tutorial":
        search["param_grid"] = {"C": penalties, "sigma_factor": factors}
    shared = {"delta": DELTA, "solver": solver}
    eta = {"posterior_C": "tied", **shared}
    return {
        "cv2": cross_validated(2, penalties, factors),
        "cv10": cross_validated(10, penalties, factors),
        "origin": searched(PACBayesSVC, search, **shared),
        "learnt": searched(PACBayesSVC, search, prior="learned", **shared),
        "eta-mixture": searched(EtaPriorSVC, search, prior="mixture", **eta),
        "eta-stretched": searched(EtaPriorSVC, search, prior="stretched", tau=50, **eta),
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
}


def compare_solvers(primal: dict, dual: dict, sets: Sequence[str], names: Sequence[str]) -> None:
    """Print the means of the winners' figures with cvxpy, over those with the dual solver."""
    for field in ("gibbs_bound", "risk_bound", "seconds"):
        rows = [
            [m, *(f"{primal[s, m][field].mean() / dual[s, m][field].mean():.3f}" for s in sets)]
            for m in names
            if m in PUBLISHED["gibbs_bound"]
        ]
        print_table(f"{field} with cvxpy, over the dual solver's", ["", *sets], rows)


def main() -> None:
    parser = arguments(__doc__, 50, SETS, methods("tutorial"))
    parser.add_argument("--grid", choices=list(GRIDS), default="tutorial")
    parser.add_argument(
        "--solver", choices=["dual", "cvxpy"], default="dual", help="cvxpy is compared with dual"
    )
    args = parser.parse_args()
    found = dual = run(args.grid, methods(args.grid), args)
    if args.solver == "cvxpy":
        found = run(f"{args.grid}-cvxpy", methods(args.grid, "cvxpy"), args)

    def published(field: str, name: str, method: str) -> float | None:
        row = PUBLISHED.get(field, {}).get(method)
        return row and row[SETS.index(name)]

    def cell(field: str, name: str, method: str) -> str:
        values, mark = found[name, method][field], published(field, name, method)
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
    if args.solver == "cvxpy":
        compare_solvers(found, dual, args.sets, args.methods)


if __name__ == "__main__":
    main()
