"""A column that numbers the rows, and that the model uses. New rows will have other numbers."""

from copy import deepcopy
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._core._containers import take, with_column_of
from .._core._fingerprint import digest, spelled_out
from ._case import CLEAR, Case, Finding
from ._numbers import spread

_GLANCE, _PROBES = 32, 256
_METHODS = "predict", "decision_function", "predict_proba"  # for an AUC, it may have only scores


def numbered_rows(case: Case) -> Finding | None:
    """Find such columns, give some rows each other's numbers, and compare the answers."""
    if case.numbers is None or len(table := case.numbers.table) < _GLANCE:
        return None
    if not hasattr(case.model, "fit") and np.shape(case.sample.rows.X)[1:] in ((), (1,)):
        return None  # a function of the numbers alone looks up rows, or answers, kept elsewhere
    some = np.sort(table[spread(len(table), _GLANCE)].astype(float, copy=False), axis=0)
    whole = (some == np.rint(some)).all(axis=0)
    scaled = np.maximum(-some[0], some[-1]) < 1.8  # evenly spread, they reach √3 deviations
    for j in np.flatnonzero((whole | scaled) & (some[1:] > some[:-1]).all(axis=0)):
        column = table[:, j].astype(float, copy=False)
        # Any other even steps are those of a lattice.
        counts = whole[j] or case.callers.scaler is not None or abs(column.std() - 1) < 0.01
        if counts and _never_collides(column) and _answers_depend(case, case.numbers.columns[j]):
            return Finding(
                f"column {case.column_name(j)!r} numbers the rows, and the model's answers depend "
                "on it"
            )
    return CLEAR


def _never_collides(column: NDArray) -> bool:
    """Say whether values keep apart as independent ones would with a chance below e⁻²⁰."""
    ordered = np.sort(column)
    return bool(np.diff(ordered).min() * len(column) ** 2 > 40 * (ordered[-1] - ordered[0]))


def _answers_depend(case: Case, position: int) -> bool:
    X, model = case.sample.rows.X, case.model
    predict = next((getattr(model, name) for name in _METHODS if hasattr(model, name)), model)
    rows = spread(len(case.sample.rows), _PROBES)
    own, others = take(X, rows), take(X, np.roll(rows, len(rows) // 2))

    def answers(table: Any) -> str:
        return digest(predict(deepcopy(table)), text=spelled_out)

    expected = answers(own)
    try:
        return answers(with_column_of(own, others, position)) != expected
    except Exception:  # it takes each row with its own number only
        return True
