"""Reach matplotlib, which is optional, only when something is drawn."""

from typing import Any

# Users' labels may hold $ or \, which matplotlib would otherwise read as a formula.
PLAIN_TEXT = {"parse_math": False, "usetex": False}


def axes_or_new(ax: Any) -> Any:
    """Give `ax`, or the axes of a new figure."""
    if ax is not None:
        return ax
    try:
        from matplotlib import pyplot
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            'skpacbayes.plotting needs matplotlib. Run pip install ".[plot]" in a clone of '
            "skpacbayes, or pip install matplotlib.",
            name=error.name,
        ) from error
    return pyplot.subplots(layout="constrained")[1]
