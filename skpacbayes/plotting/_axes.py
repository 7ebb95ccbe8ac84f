"""Axes and their text."""

from typing import Any

from .._reporting._layout import printable

# Reach matplotlib, which is optional, only when something is drawn.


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


# Keep text legible in a small figure, down to one column of a paper.


FONT, LEAST_FONT = 8.0, 6.0  # points
FILL = 0.85  # the share of its room that a text may take
NO_GUARANTEE = "Not a guarantee"  # the title of any plot of a certificate that has breaches
LEGEND = {"loc": "upper right", "fontsize": FONT - 1, "handlelength": 1.5, "labelspacing": 0.2}


def label(value: Any, limit: int) -> str:
    """Write a user's value on one line of at most `limit` letters. Its two ends are kept."""
    text = printable(str(value))
    return text if len(text) <= limit else f"{text[: limit // 2]}…{text[-((limit - 1) // 2) :]}"


def small_text(ax: Any) -> None:
    """Give the title and the axes' labels our sizes."""
    ax.title.set_fontsize(FONT + 1)
    ax.tick_params(labelsize=FONT)
    for axis in (ax.xaxis, ax.yaxis):
        axis.label.set_fontsize(FONT)


def laid_out(ax: Any) -> tuple[float, float]:
    """Run the figure's layout, and give the width and height that `ax` is left with."""
    ax.figure.canvas.figure.draw_without_rendering()
    return size_of(ax)


def size_of(artist: Any, renderer: Any = None) -> tuple[float, float]:
    """Give a width and a height in points."""
    width, height = artist.get_window_extent(renderer).size * 72 / artist.figure.dpi
    return width, height


def make_room(ax: Any, legend: Any, peak: float) -> None:
    """Raise the top of the axes until a legend there clears `peak`."""
    height = laid_out(ax)[1]
    ax.set_ylim(0, peak / max(0.94 - size_of(legend)[1] / height, 0.3))
