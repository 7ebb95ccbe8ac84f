"""Read any table's columns as numbers, dates or text, and find those that a model drops."""

import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import date
from inspect import ismethod
from typing import Any, NamedTuple

import narwhals as nw
import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.compose import ColumnTransformer

from .._core._containers import take
from .._core._fingerprint import as_array, is_numeric, spelled_out
from .._core._nesting import unwrap, working_steps

_LARGE = 1e50  # beyond which a number cannot be squared and summed
_TRIED_TEXTS = 100  # distinct cells, by which a column of text is judged
_CODE = re.compile(r"\s*[\w#-]*\d[\w-]*\s*")


class Numbers(NamedTuple):
    """Some columns of X, with the mean for what is missing or too large to square."""

    table: NDArray  # it may be X itself, so must not be changed
    columns: NDArray  # their positions in X

    def without(self, positions: Iterable[int]) -> "Numbers | None":
        """Leave some columns out."""
        if not (positions := list(positions)):
            return self
        kept = ~np.isin(self.columns, positions)
        return Numbers(self.table[:, kept], self.columns[kept]) if kept.any() else None


class Text(NamedTuple):
    """A column whose cells are not stored as numbers or dates."""

    codes: NDArray  # positions in `cells`, or -1 for a gap
    cells: NDArray  # the distinct ones

    @property
    def examples(self) -> list[str]:
        """Some of the distinct cells."""
        return [str(cell) for cell in self.cells[spread(len(self.cells), _TRIED_TEXTS)]]

    @property
    def looks_coded(self) -> bool:
        """Whether its cells are codes such as "P0017", and not words."""
        codes = [text for text in self.examples if _CODE.fullmatch(text)]
        return len(codes) > 0.9 * len(self.examples)


class Table(NamedTuple):
    """The columns of X, by position. Dates are numbers too, and text may spell either."""

    numbers: Numbers | None
    dates: dict[int, NDArray]
    texts: dict[int, Text]
    names: list[Any] | None = None


def spread(count: int, size: int) -> NDArray:
    """Pick at most `size` of `count` positions, evenly."""
    size = min(size, count)
    return np.arange(size) * count // max(size, 1)


def read_table(X: Any) -> Table:
    """Read every column. Of a sparse matrix, only those that are mostly filled."""
    if sparse.issparse(X):
        X = sparse.csr_array(X)
        filled = np.flatnonzero(2 * np.bincount(X.indices, minlength=X.shape[1]) > X.shape[0])
        return Table(_usable(X[:, filled].toarray(), filled), {}, {})
    cells, names = _cells_and_names(X)
    if isinstance(cells, np.ndarray) and is_numeric(cells):
        return Table(_usable(cells.T, np.arange(len(cells))), {}, {}, names)
    numbers, dates, texts = {}, {}, {}
    for position, column in enumerate(cells):
        try:
            values, text = _read_column(column)
        except (TypeError, ValueError):  # such as bytes, which the model may well drop
            continue
        if text is not None:
            texts[position] = text
        if values is not None and values.dtype.kind == "M":
            dates[position] = values
        if values is not None:
            numbers[position] = _floats(values)
    table = np.column_stack([*numbers.values()]) if numbers else np.empty((0, 0))
    return Table(_usable(table, np.array([*numbers])), dates, texts, names)


def dates_in_index(X: Any) -> list[NDArray]:
    """Read the levels of a pandas index that hold dates."""
    if not hasattr(X, "iloc") or X.index.dtype.kind in "iuf":
        return []
    levels = (_read_column(X.index.get_level_values(k))[0] for k in range(X.index.nlevels))
    return [values for values in levels if values is not None and values.dtype.kind == "M"]


def _cells_and_names(X: Any) -> tuple[Any, list[Any] | None]:
    """Give the columns: in one array if they have one type, and else in a list."""
    if hasattr(X, "columns") and hasattr(X, "iloc"):
        plain = all(isinstance(kind, np.dtype) and kind.kind in "biuf" for kind in X.dtypes)
        cells = X.to_numpy(float).T if plain else [column for _, column in X.items()]
        return cells, list(X.columns)
    if hasattr(X, "columns"):
        frame = nw.from_native(X, pass_through=True)
        if isinstance(frame, nw.DataFrame):
            return [_cells_of(column) for column in frame.iter_columns()], frame.columns
    table = as_array(X)
    if table.ndim == 1 and table.dtype == object and not isinstance(table[0], str | int | float):
        return [], None  # each row is a structure
    return table.reshape(len(table), -1).T, None


def _cells_of(column: nw.Series) -> NDArray:
    """Give one cell a row. For some types ``to_numpy`` gives a table, or fails."""
    if column.dtype.is_nested() or column.dtype in (nw.Int128, nw.UInt128, nw.Time):
        return np.fromiter(column.to_list(), object)
    return column.to_numpy()


def _read_column(column: Any) -> tuple[NDArray | None, Text | None]:
    """Give a column's numbers or dates, if it has any, and its text, if it is stored so."""
    kind = column.dtype
    # Times with a zone, or Arrow's. Its plain dates are read as objects.
    if kind.kind == "M" and not isinstance(kind, np.dtype) and kind.type is not date:
        return column.to_numpy("M8[us]"), None
    values = np.asarray(column)
    if values.dtype.kind in "biufmM":
        return values, None
    if values.dtype == object and not isinstance(values[0], str | np.datetime64):
        with suppress(TypeError, ValueError, OverflowError):
            return values.astype(float), None
    import pandas as pd

    try:
        text = Text(*pd.factorize(values.astype(object)))
    except TypeError:  # lists and arrays have no hash
        return None, Text(*pd.factorize(np.array([*map(spelled_out, values)], object)))
    spelt = _spelt_values(text)
    if spelt is None:
        return None, text
    gap = np.datetime64("NaT", "s") if spelt.dtype.kind == "M" else np.nan
    return np.append(spelt, gap)[text.codes], text


def _spelt_values(text: Text) -> NDArray | None:
    """Read the distinct cells as numbers or as dates, if most are such. A "?" is then a gap."""
    import pandas as pd

    from .._tabular._dates import as_dates

    examples = np.array(text.examples, object)
    if 2 * sum(any(map(str.isdigit, cell)) for cell in examples) <= len(examples):
        return None
    cells = pd.Series(text.cells, dtype=object).astype(str)
    if np.isfinite(pd.to_numeric(examples, errors="coerce").astype(float)).mean() > 0.5:
        return pd.to_numeric(cells, errors="coerce").to_numpy(float)
    if (expected := as_dates(examples)) is None:
        return None
    # For the common spelling, pandas is far quicker.
    parsed = pd.to_datetime(cells, format="ISO8601", errors="coerce", utc=True)
    dates = parsed.where(cells.str[:1].str.isdigit()).to_numpy("M8[us]")  # it reads "now" too
    agrees = np.array_equal(dates[spread(len(dates), _TRIED_TEXTS)], expected, equal_nan=True)
    return dates if agrees else as_dates(cells)


def _floats(values: NDArray) -> NDArray:
    if values.dtype.kind in "mM":
        return np.where(np.isnat(values), np.nan, values.astype(np.int64))
    return values.astype(float)


def _usable(table: NDArray, columns: NDArray) -> Numbers | None:
    if not len(columns):
        return None
    if float(table.min()) > -_LARGE and float(table.max()) < _LARGE:
        return Numbers(table, columns)
    table = table.astype(float)
    usable = np.abs(table) < _LARGE
    means = table.sum(axis=0, where=usable) / np.maximum(usable.sum(axis=0), 1)
    return Numbers(np.where(usable, table, means), columns)


def first_reader(model: Any) -> Any:
    """Find what meets X first, inside any wrappers: a pipeline's first step, or a model."""
    nesting = unwrap(model.__self__ if ismethod(model) else model)
    steps = [step for stage in nesting.stages for step in working_steps(stage)]
    if steps:
        return first_reader(steps[0])
    state = getattr(nesting.final, "__dict__", {})
    # An ensemble's ``estimator_`` is an unfitted template.
    if "estimator" in state and "estimator_" in state and "estimators_" not in state:
        return first_reader(state["estimator_"])
    return nesting.final


def dropped_by(step: Any, X: Any, names: list[Any] | None) -> list[int]:
    """Give the positions of the columns that a fitted step was told to drop."""
    with suppress(Exception):  # then all the columns count
        if isinstance(step, ColumnTransformer):
            return _dropped_by_column_transformer(step, names or [*range(step.n_features_in_)])
        if names is not None and not hasattr(step, "predict"):
            kept = set(step.transform(take(X, np.arange(1))).columns)
            if kept < set(names):
                return [position for position, name in enumerate(names) if name not in kept]
    return []


def _dropped_by_column_transformer(step: ColumnTransformer, names: list[Any]) -> list[int]:
    import pandas as pd

    fitted_names = getattr(step, "feature_names_in_", names)
    by_position = pd.Series(fitted_names, index=fitted_names)
    listed: set[Any] = set()
    used: set[Any] = set()
    for name, transformer, columns in step.transformers_:
        if name == "remainder":
            continue
        keys = [columns.start, columns.stop] if isinstance(columns, slice) else np.ravel(columns)
        by_name = any(isinstance(key, str) for key in keys)
        own = np.ravel(by_position.loc[columns] if by_name else by_position.to_numpy()[columns])
        listed.update(own)
        if transformer != "drop":
            used.update(own)
    dropped = (set(names) if step.remainder == "drop" else listed) - used
    return [position for position, name in enumerate(names) if name in dropped]
