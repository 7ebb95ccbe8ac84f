"""Rows that overlap: a column holds what another held in the row before."""

import numpy as np
from scipy.stats import kendalltau

from ._case import CLEAR, Case, Finding
from ._numbers import spread

_PROBES, _COLUMNS = 40, 32


def sliding_windows(case: Case) -> Finding | None:
    """Match the columns' rises and falls, which survive scaling, with those one row earlier."""
    if case.sample.rows.groups is not None or case.numbers is None:
        return None
    table = case.numbers.table
    if len(rows := np.flatnonzero(~case.sample.prior_mask[2:]) + 2) < 32 or table.shape[1] < 2:
        return None
    rows = rows[spread(len(rows), _PROBES)]
    values = table[rows + np.array([[-2], [-1], [0]])].astype(float, copy=False)
    before, after = np.sign(values[1:] - values[:-1])
    some = spread(table.shape[1], _COLUMNS)  # overlapping windows share many columns
    matches = after[:, some].T @ before
    # A few rows may stand where one series ends and the next begins.
    for a, b in zip(*np.nonzero(matches >= max(0.8 * len(rows), 30)), strict=True):
        # A cycle of few values matches too. Columns that follow a sorting match at any lag.
        varied = len(np.unique(values[0, :, b])) > len(rows) / 2
        others = after[:, b] @ after[:, some[a]], *(before * after)[:, [some[a], b]].sum(axis=0)
        if not varied or max(abs(before[:, b].sum()), *others) > matches[a, b] - 12:
            continue
        # Steps that share a row match by chance in correlated columns; the values do not.
        if kendalltau(values[2, :, some[a]], values[1, :, b]).statistic >= 0.7:
            later, earlier = case.column_name(some[a]), case.column_name(b)
            return Finding(
                f"column {later!r} follows column {earlier!r} of the row before, as in sliding "
                "windows over a series"
            )
    return CLEAR
