"""What a check may look at, and what it may say."""

from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.utils import get_tags

from .._callers import Callers
from .._core._containers import indexable_rows, is_outside_memory
from .._core._fingerprint import row_hashes
from .._core._sample import Sample
from ._columns import (
    Numbers,
    Table,
    dates_in_index,
    dropped_by,
    first_reader,
    read_table,
    spread,
)

_GLANCE = 32  # rows, which rule out most columns as ids
_FEWEST_FOR_IDS = 100  # rows. Among fewer, a measurement may well have no repeat
_MOST_RESTARTS = 10  # of a saved index, where files were stacked


class Ids(NamedTuple):
    """The positions of the columns that name rows, and do not describe them."""

    numbering: list[int]  # they keep apart as independent values never would
    counting: list[int]  # they count up from row to row, and may start again
    distinct: list[int]  # whole numbers or codes without a repeat


@dataclass(frozen=True, eq=False)
class Case:
    """A finished model, and the rows on which it is certified."""

    model: Any  # it takes the rows of `sample`; it may be a plain function
    sample: Sample  # with X as ``fit`` or `certify` was given it
    estimator: Any = None  # the certified estimator that the model ends in; None for `certify`
    features: Sample | None = None  # the sample as that estimator met it, after any steps
    callers: Callers = field(default_factory=Callers)
    trained_on: NDArray | None = None  # the hashes of ``X_train``
    is_streamed: bool = False  # if so, the second bound knows only the copies that have one id too

    @property
    def labels(self) -> NDArray:
        """The number of each row's class. Where there are no classes, it is 0 for all."""
        return self.sample.kind.strata(self.sample.rows.y)

    @cached_property
    def upstream(self) -> "Case | None":
        """The same table before an enclosing pipeline's steps, which may drop an id or a date."""
        sample = self.sample
        tables = (X for X in self.callers.tables if len(getattr(X, "shape", ())) == 2)
        whole = (X for X in tables if not is_outside_memory(X) and X.shape[0] == len(sample.rows))
        if (X := next(whole, sample.rows.X)) is sample.rows.X:
            return None
        with suppress(Exception):  # only the steps need to be able to read it
            case = Case(None, sample.with_features(indexable_rows(X)))
            return case if any(case.table) or case.dates else None
        return None

    @cached_property
    def parses_columns(self) -> bool:
        """Whether `table` is the model's own reading of X, as with `TabularClassifier`."""
        return hasattr(self._reader, "_checked_columns")

    @cached_property
    def table(self) -> Table:
        """The columns of `sample`. A kernel's are no features, so it has none."""
        X = self.sample.rows.X
        if self.parses_columns:
            return read_table(self._reader._checked_columns(X))
        shape: Any = getattr(X, "shape", ())
        may_be_kernel = len(shape) == 2 and shape[0] == shape[1]
        has_tags = hasattr(self.model, "__sklearn_tags__")
        if may_be_kernel and has_tags and get_tags(self.model).input_tags.pairwise:
            return Table(None, {}, {})
        return read_table(X)

    @cached_property
    def ids(self) -> Ids:
        """The columns of `table` that only name the rows."""
        return _find_ids(self.table, is_scaled=self.callers.scaler is not None)

    @cached_property
    def numbers(self) -> Numbers | None:
        """The numeric columns, without those that number the rows."""
        numbers = self.table.numbers
        return None if numbers is None else numbers.without(self.ids.numbering + self.ids.counting)

    @cached_property
    def cells(self) -> Table:
        """What a row consists of: `table` without the ids, and without what the model drops.

        The checks for dependence do read a dropped column, which is evidence like any other.
        """
        table = self.table
        left_out = {position for positions in self.ids for position in positions}
        if not self.parses_columns:
            left_out.update(dropped_by(self._reader, self.sample.rows.X, table.names))
        if not left_out:
            return table
        numbers = None if table.numbers is None else table.numbers.without(left_out)
        texts = {j: text for j, text in table.texts.items() if j not in left_out}
        return table if numbers is None and not texts else Table(numbers, {}, texts)

    @cached_property
    def hashes(self) -> NDArray:
        """A hash of each row of `sample` as the model reads it. Copies have equal ones.

        They cannot be compared with the hashes of other rows: `Sample.hashes` can.
        """
        X, cells = self.sample.rows.X, self.cells
        if cells is self.table and not self.parses_columns:
            return self.sample.hashes
        if sparse.issparse(X):
            assert self.table.numbers is not None
            kept = () if cells.numbers is None else cells.numbers.columns
            left_out = np.setdiff1d(self.table.numbers.columns, kept)
            return row_hashes(sparse.csr_array(X)[:, np.delete(np.arange(X.shape[1]), left_out)])
        columns = [text.codes for text in cells.texts.values()]
        if cells.numbers is not None:
            columns.append(cells.numbers.table)
        return row_hashes(np.column_stack(columns)) if columns else self.sample.hashes

    @cached_property
    def dates(self) -> list[tuple[str, NDArray]]:
        """Each column of dates, and any in a pandas index, with the words that name it."""
        found = [(f"column {self.column_name(j)!r}", v) for j, v in self.table.dates.items()]
        found += [("the index", values) for values in dates_in_index(self.sample.rows.X)]
        return [(name, values) for name, values in found if not np.isnat(values).all()]

    @cached_property
    def period(self) -> tuple[str, str] | None:
        """The first and the last day that the rows cover, if they have dates.

        Of several columns, the one that the rows are sorted by counts, or else the one with the
        shortest span: a date of birth says little of when a row was recorded.
        """
        columns = [values[~np.isnat(values)].astype("M8[s]") for _, values in self.dates]
        if not columns:
            return None if self.upstream is None else self.upstream.period
        chosen = min(columns, key=lambda own: (not runs_with_rows(own), own.max() - own.min()))
        return str(chosen.min().astype("M8[D]")), str(chosen.max().astype("M8[D]"))

    def column_name(self, position: Any) -> Any:
        """Name a column of `table` as the user knows it: by its label, or its position in X."""
        names = self.table.names
        if not self.parses_columns:
            names = getattr(self.callers.scaler, "feature_names_in_", names)
        return int(position) if names is None else names[position]

    @cached_property
    def _reader(self) -> Any:
        return first_reader(self.model)


def runs_with_rows(dates: NDArray) -> bool:
    """Say whether dates rise or fall with the rows: in nearly every step, or on the whole."""
    times = dates.astype(np.int64)
    steps = np.sign(np.diff(times))
    if not steps.any():
        return False
    if abs(steps.sum()) >= 0.8 * np.abs(steps).sum():
        return True
    rows = spread(len(times), 1000)
    ranks = np.searchsorted(np.sort(times[rows]), times[rows])
    return bool(ranks.any() and abs(np.corrcoef(rows, ranks)[0, 1]) > 0.8)


def never_collides(values: NDArray) -> bool:
    """Say whether values keep apart as independent ones would with a chance below e⁻²⁰."""
    ordered = np.sort(values).astype(float, copy=False)
    least_gap = np.diff(ordered).min(initial=np.inf)
    return bool(len(values) > 1 and least_gap * len(values) ** 2 > 40 * np.ptp(ordered))


def _find_ids(table: Table, *, is_scaled: bool) -> Ids:
    ids = Ids([], [], [])
    for position, text in table.texts.items():
        unrepeated = len(text.cells) == np.count_nonzero(text.codes >= 0) >= _FEWEST_FOR_IDS
        if unrepeated and position not in table.dates and text.looks_coded:
            ids.distinct.append(position)
    if table.numbers is None or (n := len(table.numbers.table)) <= _GLANCE:
        return ids
    values, positions = table.numbers
    rows = spread(n - 1, _GLANCE)
    some = values[rows].astype(float, copy=False)
    ordered = np.sort(some, axis=0)
    whole = (some == np.rint(some)).all(axis=0)
    standard = np.maximum(-ordered[0], ordered[-1]) < 1.8  # evenly spread, they reach √3 deviations
    counts_up = whole & ((values[rows + 1] - some == 1).sum(axis=0) > 0.8 * _GLANCE)
    differ = (whole | standard) & (ordered[1:] > ordered[:-1]).all(axis=0)
    for j in np.flatnonzero(counts_up | differ):
        column, position = values[:, j].astype(float, copy=False), int(positions[j])
        # Even steps in other units are those of a lattice.
        if position in table.dates or not (whole[j] or is_scaled or abs(column.std() - 1) < 0.01):
            continue
        if never_collides(column):
            ids.numbering.append(position)
        elif whole[j]:
            n_values = len(np.unique(column))
            if counts_up[j] and n_values * _MOST_RESTARTS >= max(n, 10 * _FEWEST_FOR_IDS):
                ids.counting.append(position)
            elif n_values == n >= _FEWEST_FOR_IDS:
                ids.distinct.append(position)
    return ids


class Finding(NamedTuple):
    """What a check has seen. One that does not apply, or cannot tell, gives None in its place."""

    cause: str | None  # completes "This is not a guarantee: …"; None if all looks well


CLEAR = Finding(None)


def finding(broken: Any, cause: str) -> Finding:
    """Give the cause if an assumption is broken, and else say that all looks well."""
    return Finding(cause) if broken else CLEAR


class Check(NamedTuple):
    """The words of a check."""

    code: str  # of the assumption
    subject: str  # completes "The library looked for …"
    fix: str
