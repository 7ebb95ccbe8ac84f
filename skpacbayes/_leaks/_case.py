"""What a check may look at, and what it may say."""

from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import narwhals as nw
import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.utils import get_tags

from .._callers import Callers
from .._core._fingerprint import as_array, is_numeric
from .._core._sample import Sample

# Read the numeric columns of any table, for the checks that measure how alike rows are.


_LARGE = 1e50


class Numbers(NamedTuple):
    """Some columns of X, with the mean for what is missing or too large to square."""

    table: NDArray  # it may be X itself, so must not be changed
    columns: NDArray  # their positions in X


def numbers_of(X: Any) -> Numbers | None:
    """Read X, if it has any such columns."""
    if (found := _columns(X)) is None:
        return None
    table = found.table
    if float(table.min()) > -_LARGE and float(table.max()) < _LARGE:
        return found
    usable = np.abs(table := table.astype(float)) < _LARGE
    means = table.sum(axis=0, where=usable) / np.maximum(usable.sum(axis=0), 1)
    return found._replace(table=np.where(usable, table, means))


def _columns(X: Any) -> Numbers | None:
    """Keep the columns of numbers or dates; of a sparse matrix, those that are mostly filled."""
    if sparse.issparse(X):
        X = sparse.csr_array(X)
        filled = np.flatnonzero(2 * np.bincount(X.indices, minlength=X.shape[1]) > X.shape[0])
        return Numbers(X[:, filled].toarray(), filled) if len(filled) else None
    if hasattr(X, "columns") and hasattr(X, "iloc"):
        plain = all(isinstance(kind, np.dtype) and kind.kind in "biuf" for kind in X.dtypes)
        cells = X.to_numpy(float).T if plain else [column for _, column in X.items()]
    elif hasattr(X, "columns") and isinstance(
        frame := nw.from_native(X, pass_through=True), nw.DataFrame
    ):
        cells = [column.to_numpy() for column in frame.iter_columns()]
    else:
        cells = (table := as_array(X)).reshape(len(table), -1).T
    if isinstance(cells, np.ndarray) and is_numeric(cells):
        return Numbers(cells.T, np.arange(len(cells))) if len(cells) else None
    found = {j: values for j, column in enumerate(cells) if (values := _floats(column)) is not None}
    return Numbers(np.column_stack([*found.values()]), np.array([*found])) if found else None


def _floats(column: Any) -> NDArray | None:
    values = np.asarray(column)
    if values.dtype.kind in "mM":
        return np.where(np.isnat(values), np.nan, values.astype(np.int64))
    if values.dtype.kind in "biufO" and not isinstance(values[0], str):
        with suppress(TypeError, ValueError, OverflowError):
            return values.astype(float)
    return None


def spread(count: int, size: int) -> NDArray:
    """Pick at most `size` of `count` positions, evenly."""
    size = min(size, count)
    return np.arange(size) * count // max(size, 1)


@dataclass(frozen=True, eq=False)
class Case:
    """A finished model, and the rows on which it was certified."""

    model: Any  # it takes the rows of `sample`; it may be a plain function
    sample: Sample  # with X as ``fit`` or `certify` was given it
    estimator: Any = None  # the certified estimator that the model ends in; None for `certify`
    features: Sample | None = None  # the sample as that estimator met it, after any steps
    callers: Callers = field(default_factory=Callers)
    trained_on: NDArray | None = None  # the hashes of ``X_train``

    @property
    def hashes(self) -> NDArray:
        """A hash of each row of `sample`."""
        return self.sample.hashes

    @property
    def labels(self) -> NDArray:
        """The number of each row's class. Where there are no classes, it is 0 for all."""
        return self.sample.kind.strata(self.sample.rows.y)

    @cached_property
    def numbers(self) -> Numbers | None:
        """The numeric columns of `sample`, if it has any. A kernel's are no features."""
        X = self.sample.rows.X
        shape: Any = getattr(X, "shape", ())
        if len(shape) == 2 and shape[0] == shape[1] and hasattr(self.model, "__sklearn_tags__"):
            return None if get_tags(self.model).input_tags.pairwise else numbers_of(X)
        return numbers_of(X)

    def column_name(self, j: Any) -> Any:
        """Name a column of `numbers` as the user knows it: by its label, or its position in X."""
        assert self.numbers is not None
        position = int(self.numbers.columns[j])
        names = getattr(self.sample.rows.X, "columns", None)
        names = getattr(self.callers.scaler, "feature_names_in_", names)
        return position if names is None else list(names)[position]


class Check(NamedTuple):
    """The words of a check."""

    code: str  # of the assumption
    subject: str  # completes "The library looked for …"
    fix: str


class Finding(NamedTuple):
    """What a check has seen. One that does not apply, or cannot tell, gives None in its place."""

    cause: str | None  # completes "This is not a guarantee: …"; None if all looks well


CLEAR = Finding(None)


def finding(broken: Any, cause: str) -> Finding:
    """Give the cause if an assumption is broken, and else say that all looks well."""
    return Finding(cause) if broken else CLEAR
