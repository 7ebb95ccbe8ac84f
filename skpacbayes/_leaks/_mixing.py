"""An earlier step or an ensemble that makes something of a row by looking at the other rows."""

from contextlib import suppress
from typing import Any

from .._callers._learning import sklearn_names
from .._callers._stack import Call
from .._core._containers import count_rows, indexable_rows, is_lazy
from .._core._probe import mixes_rows
from ._case import Case, Finding, finding

# They set each row's weight or label by a model of all the rows.
_ENSEMBLES = {"AdaBoostClassifier", "SelfTrainingClassifier"}


def mixed_rows(case: Case) -> Finding | None:
    """Run the earlier steps on a few rows, together and apart."""
    calls = case.callers.calls
    ensemble = any(_ENSEMBLES & sklearn_names(call.caller) for call in calls)
    if not (ensemble or any(call.finished_steps for call in calls)):
        return None
    return finding(
        ensemble or any(_steps_mix(call, case.callers.scaler) for call in calls),
        "what an earlier step or an ensemble makes of a row depends on the other rows",
    )


def _steps_mix(call: Call, scaler: Any) -> bool:
    steps = [s for s in call.finished_steps if s is not scaler and not hasattr(s, "fit_resample")]
    if not steps or call.X is None:
        return False

    def transform(rows: Any) -> Any:
        for step in steps:
            rows = step.transform(rows)
        return rows

    with suppress(Exception):  # steps that cannot take fewer rows can hardly treat each by itself
        return mixes_rows(transform, indexable_rows(_some_rows(call.X)))
    return True


def _some_rows(X: Any) -> Any:
    """Give X, or of a Dask collection the first partition that has rows."""
    if not is_lazy(X):
        return X
    parts = (X.partitions[i].compute() for i in range(X.npartitions))
    return next(part for part in parts if count_rows(part))
