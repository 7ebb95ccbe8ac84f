"""The user's rows, as the model takes them and as its file does."""

from copy import deepcopy
from typing import Any

import narwhals as nw
import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.utils import _safe_indexing  # public, despite its name

from ._graph import Tensor


class Rows:
    """An array, which is one input of the file, or a data frame, which is one for each column."""

    def __init__(self, X: Any) -> None:
        self.frame = nw.dependencies.is_into_dataframe(X)
        self.sparse = sparse.issparse(X)
        if self.sparse:
            X = X.tocsr()
        elif not self.frame:
            X = np.asarray(X)
        if not X.shape or 0 in X.shape:
            raise ValueError(f"X must hold rows to check the file on; got the shape {X.shape}.")
        self.X = X

    def __len__(self) -> int:
        return self.X.shape[0]

    def take(self, positions: NDArray) -> "Rows":
        """Select rows by position."""
        return Rows(_safe_indexing(self.X, positions))

    def for_model(self) -> Any:
        """Give a copy, since a step may work in place."""
        return deepcopy(self.X)

    def for_file(self) -> dict[str, NDArray]:
        """Give each input's values."""
        if not self.frame:
            return {"X": _typed("X", self.X.toarray() if self.sparse else self.X)}
        columns = nw.from_native(self.X, eager_only=True).iter_columns()
        return {str(c.name): _typed(c.name, c.to_numpy())[:, None] for c in columns}

    def tensors(self) -> list[Tensor]:
        """Describe the file's inputs."""
        rows = self.take(np.arange(1)) if self.sparse else self
        return [Tensor(name, v.dtype, v.shape[1:], name) for name, v in rows.for_file().items()]

    def blanked(self, gaps: NDArray[np.bool_]) -> "Rows":
        """Put NaN into a table's cells. They must be cells of floats."""
        if not self.frame:
            return Rows(np.where(gaps, np.nan, self.for_file()["X"]))
        frame = nw.from_native(self.for_model(), eager_only=True)
        for name, own in zip(frame.columns, gaps.T, strict=True):
            if own.any():
                column = frame.get_column(name)
                values = np.where(own, np.nan, _typed(name, column.to_numpy()))
                frame = frame.with_columns(
                    nw.new_series(name, values, backend=frame.implementation)
                )
        return Rows(frame.to_native())


def _typed(name: str, values: NDArray) -> NDArray:
    if values.dtype.kind in "fiub":
        return values
    if values.dtype.kind not in "OUT":
        raise ValueError(f"ONNX takes only numbers and texts; {name!r} holds {values.dtype}.")
    return values.astype(object)
