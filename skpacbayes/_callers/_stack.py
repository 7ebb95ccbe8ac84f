"""Find the estimators whose ``fit`` has led to this one."""

import inspect
import sys
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from sklearn.base import BaseEstimator
from sklearn.pipeline import Pipeline

from ._plans import steps_before


class Call(NamedTuple):
    """An estimator that is being fitted further up the stack."""

    caller: Any
    X: Any
    params: Mapping[str, Any]  # the further keyword arguments of its fit
    callee: Any  # the next estimator down
    planned_steps: Sequence[Any] = ()  # in a skrub plan, the fitted steps that lead to the callee

    @property
    def is_plain_pipeline(self) -> bool:
        """Whether it is a pipeline that fits its steps on all the rows, unlike ours."""
        safe = getattr(self.caller, "_fits_on_prior_rows", False)
        return isinstance(self.caller, Pipeline) and not safe

    @property
    def finished_steps(self) -> list[Any]:
        """A plain pipeline's steps before the callee, which with `memory` is a clone of its own."""
        if not self.is_plain_pipeline:
            return _flattened(list(self.planned_steps))
        steps = [step for _, step in self.caller.steps]
        places = [i for i, step in enumerate(steps) if step is self.callee]
        places += [i for i, step in enumerate(steps) if type(step) is type(self.callee)]
        return _flattened(steps[: (*places, -1)[0]])


def _flattened(steps: list[Any]) -> list[Any]:
    parts = (
        _flattened([inner for _, inner in step.steps]) if isinstance(step, Pipeline) else [step]
        for step in steps
        if not isinstance(step, str | None)
    )
    return [step for part in parts for step in part]


def enclosing_calls(estimator: Any) -> tuple[Call, ...]:
    """List the estimators that are fitting this one, from the innermost out."""
    calls = [Call(estimator, None, {}, None)]
    frame = sys._getframe().f_back
    while frame is not None:
        if "fit" in frame.f_code.co_name and frame.f_code.co_varnames[:1] == ("self",):
            arguments = inspect.getargvalues(frame)
            caller, X = arguments.locals.get("self"), arguments.locals.get("X")
            params = arguments.locals.get(arguments.keywords or "") or {}
            if calls[-1].caller is caller:  # its outermost method has the user's own arguments
                calls[-1] = calls[-1] if X is None else calls[-1]._replace(X=X, params=params)
            elif isinstance(caller, BaseEstimator):
                calls.append(Call(caller, X, params, calls[-1].caller))
        elif (planned := steps_before(frame)) is not None:
            calls.append(Call(frame.f_locals["self"], None, {}, calls[-1].caller, planned))
        frame = frame.f_back
    return tuple(calls[1:])
