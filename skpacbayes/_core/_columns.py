"""Find the column that keeps a table from being read as numbers, to name it in a refusal."""

from typing import Any

import numpy as np

from ._fingerprint import as_array


def unreadable_column(X: Any) -> str | None:
    """Name the first column with text, dates or missing values, if X is a table that has one."""
    table = as_array(X)
    if table.ndim != 2 or table.dtype.kind == "c":
        return None
    for name, column in zip(getattr(X, "columns", range(table.shape[1])), table.T, strict=True):
        for cell in column[~np.isfinite(column)] if column.dtype.kind in "biuf" else column:
            try:
                if not np.isfinite(number := float(np.nan if cell is None else cell)):
                    kind = "missing values (NaN)" if np.isnan(number) else "infinity"
                    return f"column {name!r} has {kind}"
            except (ValueError, TypeError):
                return f"column {name!r} holds {str(cell)[:40]!r}"
    return None
