"""Compare every method's certificate and test error with a hold-out's, on the same splits."""

from pathlib import Path
from typing import Any

import numpy as np
from protocol import (
    SETS,
    geometric_mean,
    print_machine,
    print_table,
    run_uci,
    searched,
    short,
    uci_arguments,
)
from rivals import holdout
from uci_table import METHODS as TABLE

from skpacbayes import CompressionSVC, EtaPriorSVC, ParzenClassifier, ProbitClassifier

METHODS = {
    "hold-out": holdout,
    "CompressionSVC": searched(CompressionSVC),
    "ProbitClassifier": searched(ProbitClassifier),
    "PriorSVC": TABLE["PriorSVC"],
    "EtaPriorSVC": searched(EtaPriorSVC),
    "learnt": TABLE["learnt"],
    "origin": TABLE["origin"],
    "ParzenClassifier": searched(ParzenClassifier),
    "cv10": TABLE["cv10"],
}
NAMES = {"learnt": "PACBayesSVC, learnt", "origin": "PACBayesSVC", "cv10": "SVM, 10-fold CV"}
# The least Gibbs bounds of Parrado-Hernández, Ambroladze, Shawe-Taylor and Sun, JMLR 13 (2012).
JMLR = dict(zip(SETS, (0.031, 0.126, 0.341, 0.039, 0.111), strict=True))


def plot(means: dict, args: Any, path: Path) -> None:
    from matplotlib.figure import Figure

    # The loose methods would squeeze the others into a corner.
    shown = [m for m in args.methods if m not in ("learnt", "origin", "ParzenClassifier")]
    figure = Figure(figsize=(10, 6), layout="constrained")
    panels = figure.subplots(2, 3).ravel()
    for ax, name in zip(panels, args.sets, strict=False):
        for method, marker in zip(shown, "sDo^vx", strict=False):
            point, label = means[name, method], NAMES.get(method, method)
            if np.isnan(point["risk_bound"]):
                ax.axvline(point["error"], color="grey", linestyle=":", label=label)
            else:
                ax.plot(point["error"], point["risk_bound"], marker, label=label, alpha=0.8)
        ax.set(title=name, xlabel="test error", ylabel="risk_bound")
        ax.margins(0.15)
        ax.locator_params(axis="x", nbins=4)
    for ax in panels[len(args.sets) :]:
        ax.axis("off")
    panels[-1].legend(*panels[0].get_legend_handles_labels(), loc="center", frameon=False)
    figure.savefig(path, dpi=90)


def main() -> None:
    args = uci_arguments(__doc__, 20, METHODS)
    found = run_uci(METHODS, args)
    means = {key: {k: v.mean() for k, v in figures.items()} for key, figures in found.items()}

    def against_holdout(field: str, method: str) -> str:
        if "hold-out" not in args.methods or np.isnan(means[args.sets[0], method][field]):
            return "–"
        ratios = (means[n, method][field] / means[n, "hold-out"][field] for n in args.sets)
        return f"{geometric_mean(ratios):.2f}"

    def pair(figures: dict) -> str:
        bound = "–" if np.isnan(figures["risk_bound"]) else short(figures["risk_bound"])
        return f"{bound} / {short(figures['error'], 4)}"

    print_machine()
    print_table(
        "risk_bound / test error, and both over the hold-out's (geometric mean)",
        ["", *args.sets, "bound ratio", "error ratio"],
        (
            [
                NAMES.get(method, method),
                *(pair(means[name, method]) for name in args.sets),
                *(against_holdout(field, method) for field in ("risk_bound", "error")),
            ]
            for method in args.methods
        ),
    )
    rows = [["JMLR 2012, best", *(short(JMLR[name]) for name in args.sets), "1.00"]]
    for method in args.methods:
        bounds = {name: means[name, method]["gibbs_bound"] for name in args.sets}
        ratio = geometric_mean(bound / JMLR[name] for name, bound in bounds.items())
        if not np.isnan(ratio):
            rows.append([NAMES.get(method, method), *map(short, bounds.values()), f"{ratio:.2f}"])
    print_table("Gibbs bound", ["", *args.sets, "ratio"], rows)
    plot(means, args, args.results / "certificates.png")


if __name__ == "__main__":
    main()
