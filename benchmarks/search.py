"""Compare the default search with certify_all=True, which trains and certifies every candidate."""

from protocol import (
    MORE_SETS,
    SETS,
    arguments,
    geometric_mean,
    print_machine,
    print_table,
    run,
    searched,
)

from skpacbayes import EtaPriorSVC, PACBayesSVC, PriorSVC

KINDS = {kind.__name__: kind for kind in (PriorSVC, EtaPriorSVC, PACBayesSVC)}
FIELDS = ("risk_bound", "gibbs_bound", "error", "seconds")


def main() -> None:
    args = arguments(__doc__, 3, SETS + MORE_SETS, KINDS).parse_args()
    names, methods = args.methods, {}
    for name in names:
        methods[name] = searched(KINDS[name])
        methods[f"{name}, all"] = searched(KINDS[name], {"certify_all": True})
    args.methods = list(methods)
    found = run("search", methods, args)

    def cell(name: str, field: str) -> str:
        means = ([found[s, m][field].mean() for m in (name, f"{name}, all")] for s in args.sets)
        ratios = [default / every for default, every in means]
        return f"{geometric_mean(ratios):.3f} ({max(ratios):.2f})"

    print_machine()
    print_table(
        "The default search over certify_all=True: geometric mean over the sets (worst set)",
        ["", *FIELDS],
        ([name, *(cell(name, field) for field in FIELDS)] for name in names),
    )


if __name__ == "__main__":
    main()
