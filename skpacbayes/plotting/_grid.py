"""The bound over the grid of a search."""

import re
from collections.abc import Mapping, Sequence
from itertools import takewhile
from numbers import Real
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from .._reporting._claims import rounded
from .._selection._selector import PACBayesModelSelector
from ._axes import FILL, NO_GUARANTEE, PLAIN_TEXT, axes_or_new, label, laid_out, size_of, small_text

_TITLES = {
    "risk_bound": "risk_bound, with the search paid for",
    "gibbs_bound": "gibbs_bound, with the search paid for",
    "prior_risk": "prior_risk: an estimate, not a bound",
}
_ESTIMATES = "≈ in orange: an estimate, not a bound"
_USUAL_ORDER = {"C": 0, "sigma": 1, "sigma_factor": 1}
_MOST_TICKS = 12
_TICK_LETTERS = 20
_ALL_DIGITS = 17
_MOST_ANNOTATED = 20  # cells along a side


class BoundGridDisplay:
    """A heat map of a search, usually over C × σ, with the winner outlined.

    Create it with `from_estimator`.

    Parameters
    ----------
    values : ndarray of shape (n_rows, n_columns)
        The figure of each cell; NaN where there is none.
    status : ndarray of str, shape (n_rows, n_columns)
        The status of each cell's candidate; empty where the grid has no candidate.
    ticks : dict
        The parameter along x and then, if there is one, along y, each with its values as text.
    best : tuple of int
        The winner's row and column.
    column : {"risk_bound", "gibbs_bound", "prior_risk"}
        The column of the selector's ``results_`` that `values` holds.
    estimates : ndarray of shape (n_rows, n_columns), optional
        The ``prior_risk`` of each cell that has no figure in `values`; NaN elsewhere.
    breached : bool, default=False
        Whether the certificate has ``breaches``. Then every bound is the trivial one.

    Attributes
    ----------
    ax_ : matplotlib Axes
        The axes of the heat map.
    figure_ : matplotlib Figure
        Their figure.
    """

    def __init__(
        self,
        *,
        values: NDArray,
        status: NDArray,
        ticks: Mapping[str, Sequence[str]],
        best: tuple[int, int],
        column: str,
        estimates: NDArray | None = None,
        breached: bool = False,
    ) -> None:
        self.values = values
        self.status = status
        self.ticks = ticks
        self.best = best
        self.column = column
        self.estimates = np.full(values.shape, np.nan) if estimates is None else estimates
        self.breached = breached
        self._left_out: Sequence[str] = ()  # parameters that vary within a cell

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        *,
        column: str | None = None,
        params: Sequence[str] | None = None,
        ax: Any = None,
    ) -> Self:
        """Draw the results of a search.

        Parameters
        ----------
        estimator : PACBayesModelSelector
            A fitted selector, or a Pipeline that ends in one.
        column : {"risk_bound", "gibbs_bound", "prior_risk"}, optional
            The column of ``results_`` to show. By default it is the one that chose the winner.
        params : sequence of one or two str, optional
            The grid's keys along x and y. By default they are the first two that vary, with C
            and the width first. If others vary too, the title names them, and each cell shows its
            best-ranked candidate.
        ax : matplotlib Axes, optional
            Where to draw. By default, in a new figure.

        Returns
        -------
        BoundGridDisplay
            The display, already drawn.
        """
        while isinstance(estimator, Pipeline):
            estimator = estimator[-1]
        if not isinstance(estimator, PACBayesModelSelector):
            raise ValueError(
                f"Only a PACBayesModelSelector has a grid to show; got {type(estimator).__name__}."
            )
        check_is_fitted(estimator)
        results = estimator.results_
        column = _choose_column(results, estimator.criterion, column)
        sides = {name: _side(results["params"], name) for name in _choose_params(results, params)}
        (x_ticks, x), *others = sides.values()
        y_ticks, y = others[0] if others else ([""], np.zeros_like(x))
        values = np.full((len(y_ticks), len(x_ticks)), np.nan)
        estimates = values.copy()
        status = np.full(values.shape, "", dtype=object)
        # A candidate that was never certified is recorded with a bound of 1, which is no result.
        known = (results["status"] == "ok") | (column == "prior_risk")
        winner = estimator.best_index_
        for i in [*np.argsort(results["rank"], kind="stable")[::-1], winner]:
            values[y[i], x[i]] = results[column][i] if known[i] else np.nan
            estimates[y[i], x[i]] = np.nan if known[i] else results["prior_risk"][i]
            status[y[i], x[i]] = results["status"][i]
        display = cls(
            values=values,
            status=status,
            ticks={name: side[0] for name, side in sides.items()},
            best=(int(y[winner]), int(x[winner])),
            column=column,
            estimates=estimates,
            breached=bool(estimator._current_certificate().breaches),
        )
        display._left_out = _left_out(results["params"], list(zip(x, y, strict=True)))
        return display.plot(ax)

    def plot(self, ax: Any = None) -> Self:
        """Draw the stored values.

        Parameters
        ----------
        ax : matplotlib Axes, optional
            Where to draw. By default, in a new figure.

        Returns
        -------
        BoundGridDisplay
            This display.
        """
        ax = axes_or_new(ax)
        # The cells that matter differ little, and the worst ones by orders of magnitude.
        low, high = np.nanmin(self.values), np.nanmax(self.values)
        scale, spaced = ("log", np.geomspace) if low > 0 else ("linear", np.linspace)
        image = ax.imshow(self.values, cmap="viridis_r", norm=scale, origin="lower", aspect="auto")
        title = NO_GUARANTEE if self.breached else _TITLES[self.column]
        if not np.isnan(self.estimates).all():
            # An estimate is lower than its bound, so on one scale the losers would look best.
            least, most = np.nanmin(self.estimates), np.nanmax(self.estimates)
            spread = (most - least) or 1.0
            pale = {"vmin": least - 0.25 * spread, "vmax": most + 1.5 * spread}
            ax.imshow(self.estimates, cmap="Oranges", origin="lower", aspect="auto", **pale)
            title += f"\n{_ESTIMATES}"
        if self._left_out:
            names = ", ".join(name.rpartition("__")[2] for name in self._left_out)
            title += f"\nnot shown: {label(names, 30)} (cells take the best)"
        bar = ax.figure.colorbar(image, aspect=30)
        marks = np.unique(spaced(low, high, 5 if low < high else 1))
        bar.set_ticks(marks, labels=_distinct_numbers(marks, digits=3))
        bar.minorticks_off()
        small_text(bar.ax)
        row, col = self.best
        corners = np.array([[-0.5, 0.5, 0.5, -0.5], [-0.5, -0.5, 0.5, 0.5]])
        ax.fill(*(corners + np.array([[col], [row]])), fill=False, ec="red", lw=2, clip_on=False)
        ax.set_yticks([])
        for axis, (name, ticks) in zip((ax.xaxis, ax.yaxis), self.ticks.items(), strict=False):
            step = -(-len(ticks) // _MOST_TICKS)
            axis.set_ticks(range(0, len(ticks), step), ticks[::step], **PLAIN_TEXT)
            axis.set_label_text(label(name, 36), **PLAIN_TEXT)
        ax.set_facecolor("0.92")
        ax.set_title(title, **PLAIN_TEXT)
        small_text(ax)
        ticks, width = ax.get_xticklabels(), laid_out(ax)[0]
        if max(size_of(tick)[0] for tick in ticks) > FILL * width / len(ticks):
            ax.tick_params(axis="x", labelrotation=90)
        if max(self.values.shape) <= _MOST_ANNOTATED:
            self._annotate(ax, image)
        self.ax_, self.figure_ = ax, ax.figure
        return self

    def _annotate(self, ax: Any, image: Any) -> None:
        """Write in each cell as many digits as fit, or none."""
        from ._cells import CellFitter

        figures, guesses, words = (dict[Any, list[str]]() for _ in range(3))
        for (row, col), value in np.ndenumerate(self.values):
            known, status = not np.isnan(value), str(self.status[row, col])
            colour = "white" if known and image.norm(value) > 0.5 else "black"
            text = ax.text(
                col, row, status, ha="center", va="center", color=colour, in_layout=False
            )
            if known:
                short = (rounded(value, "upper", places).removeprefix("0") for places in (3, 2))
                figures[text] = [rounded(value, "upper"), *(digits or "0" for digits in short)]
            elif not np.isnan(estimate := self.estimates.item(row, col)):
                digits = (rounded(estimate, None, places) for places in (3, 2))
                guesses[text] = [f"≈{short.removeprefix('0') or 0}" for short in digits]
                text.set_fontstyle("italic")
            elif status:
                words[text] = [status, status[0]]
        for forms in (figures, guesses, words):
            ax.add_artist(CellFitter(forms, self.values.shape))


def _choose_column(results: Mapping[str, Any], criterion: str, column: str | None) -> str:
    present = [name for name in _TITLES if not np.isnan(results[name]).all()]
    if column is None:
        # Screening has chosen the winner where it left one candidate of each estimator.
        chose = np.sum(results["status"] == "ok") == 1 or "param_estimator" in results
        screened = ["prior_risk"] if chose and "screened" in results["status"] else []
        return next(name for name in (*screened, criterion, "risk_bound") if name in present)
    if column not in present:
        raise ValueError(f"For this search, column must be one of {present}; got {column!r}.")
    return column


def _choose_params(results: Mapping[str, Any], params: Sequence[str] | None) -> list[str]:
    grid = results["params"]
    keys = sorted({name for point in grid for name in point})
    if not keys:
        raise ValueError("This selector has an empty param_grid, so there is no grid to show.")
    if params is None:
        keys.sort(key=lambda name: _USUAL_ORDER.get(name.rpartition("__")[2], 2))
        return [name for name in keys if len(_side(grid, name)[0]) > 1][:2] or keys[:1]
    chosen = [params] if isinstance(params, str) else list(params)
    if len(chosen) not in (1, 2) or len(set(chosen) & set(keys)) != len(chosen):
        raise ValueError(f"params must be one or two of the grid's keys {keys}; got {params!r}.")
    return chosen


def _side(grid: Sequence[Mapping[str, Any]], name: str) -> tuple[list[str], NDArray]:
    """Give a parameter's tick labels, numbers first and rising, and each candidate's tick."""
    # Values may be unhashable or unordered, so all but numbers are told apart by their text.
    values = [point.get(name, "not set") for point in grid]
    keys = [float(v) if isinstance(v, Real) and not isinstance(v, bool) else str(v) for v in values]
    numbers = sorted({key for key in keys if isinstance(key, float)})
    texts = list(dict.fromkeys(key for key in keys if isinstance(key, str)))
    position = {key: i for i, key in enumerate([*numbers, *texts])}
    labels = _distinct_numbers(numbers, digits=5) + _distinct_texts(texts)
    if len(set(labels)) < len(labels):
        labels = [f"{i}: {text}" for i, text in enumerate(labels, start=1)]
    return labels, np.array([position[key] for key in keys])


def _left_out(grid: Sequence[Mapping[str, Any]], cells: Sequence[tuple[int, int]]) -> list[str]:
    """Name the parameters that take several values within some cell."""
    names = sorted({name for point in grid for name in point})
    return [
        name
        for name in names
        if len(set(zip(cells, _side(grid, name)[1], strict=True))) > len(set(cells))
    ]


def _distinct_numbers(numbers: Any, digits: int) -> list[str]:
    """Write distinct numbers with as many more `digits` as tell them apart."""
    while True:
        labels = [f"{number:.{digits}g}" for number in numbers]
        if len(set(labels)) == len(labels) or digits >= _ALL_DIGITS:
            return labels
        digits += 1


def _distinct_texts(texts: Sequence[str]) -> list[str]:
    """Shorten texts. Of those that would then look alike, keep the parts in which they differ."""
    short = [label(text, _TICK_LETTERS) for text in texts]
    labels = list(short)
    for shared in {text for text in short if short.count(text) > 1}:
        alike = [i for i, text in enumerate(short) if text == shared]
        words = [re.split(r"(?<=,)|(?<==)(?=[A-Z])", texts[i]) for i in alike]
        start = _count_shared(words)
        end = _count_shared([own[start:][::-1] for own in words])
        for i, own in zip(alike, words, strict=True):
            labels[i] = label(
                "".join(own[start : len(own) - end]).strip(", ") or "…", _TICK_LETTERS
            )
    return labels


def _count_shared(lists: Sequence[Sequence[str]]) -> int:
    """Count the words with which all the lists start."""
    columns = zip(*lists, strict=False)
    return len(list(takewhile(lambda column: len(set(column)) == 1, columns)))
