"""Find the estimators whose ``fit`` has led to this one. Only this file judges the call stack.

A caller is harmless if its exact type is listed, or if it is no search and hands on the values
that it was given, unchanged. A subclass is not its parent, and that goes for ours too.
"""

import inspect
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import pairwise
from types import FrameType
from typing import Any, NamedTuple

import numpy as np
from sklearn.model_selection import TimeSeriesSplit

from .._core._containers import is_outside_memory
from .._core._fingerprint import row_hashes
from .._core._nesting import PIPELINES, exact_type, flattened, is_search
from ._code import Conduct, conduct_of
from ._scaler import is_cancellable
from ._searches import Searches, count_candidates

# They choose rows, columns and labels for their members by nothing but a seed and each row's label.
_LISTED = {
    "sklearn.CalibratedClassifierCV",
    "sklearn.FeatureUnion",
    "sklearn.FixedThresholdClassifier",
    "sklearn.MultiOutputClassifier",
    "sklearn.MultiOutputRegressor",
    "sklearn.OneVsOneClassifier",
    "sklearn.OneVsRestClassifier",
    "sklearn.OutputCodeClassifier",
    "sklearn.SelectFromModel",
    "sklearn.TunedThresholdClassifierCV",
    "sklearn.VotingClassifier",
    "sklearn.VotingRegressor",
}
_STACKS = ("sklearn.StackingClassifier", "sklearn.StackingRegressor")
_BAGS = ("sklearn.BaggingClassifier", "sklearn.BaggingRegressor")


class Upstream(NamedTuple):
    """A pipeline that fits its steps on all the rows, unlike ours."""

    pipeline: Any
    X: Any  # as it was given
    steps: list[Any]  # those that X has passed on its way here


@dataclass(frozen=True, eq=False)
class Callers:
    """What is known of those who are fitting an estimator. By default, that there are none."""

    pipelines: tuple[Upstream, ...] = ()  # from the outside in
    tables: tuple[Any, ...] = ()  # the X that each pipeline was given, be it one of ours
    scaler: Any = None  # the last of their steps, if it is to be fitted again on the prior rows
    searches: Searches = field(default_factory=Searches)
    strangers: tuple[str, ...] = ()  # the types of the callers that are not known to be harmless
    in_plan: bool = False  # of skrub's DataOps
    splits_dependent_rows: bool | None = None  # by group or in time; None if nobody makes folds

    @property
    def steps(self) -> list[Any]:
        """All the steps that X has passed, in order."""
        return [step for upstream in self.pipelines for step in upstream.steps]


def find_callers() -> Callers:
    """Sum up the callers of the innermost ``fit`` of ours that is running."""
    frames = _frames()
    calls = _calls(frames)
    pipelines: list[Upstream] = []
    counts: list[int | None] = []  # of each search
    inputs: list[Any] = []  # the X of each search and pipeline
    strangers: list[str] = []
    splits: list[bool] = []  # for each caller that makes folds, whether it takes rows to depend
    scaler = None
    for call, callee in pairwise(calls):
        caller = call.caller
        if call.is_ours:
            scaler = None
            if exact_type(caller) in PIPELINES:
                inputs.append(call.X)
        elif exact_type(caller) in PIPELINES:
            steps = _steps_before(caller, callee.caller)
            pipelines.append(Upstream(caller, call.X, steps))
            inputs.append(call.X)
            if caller.steps[-1][1] is not callee.caller:
                scaler = None
            elif steps:
                scaler = steps[-1] if is_cancellable(steps[-1]) else None
        elif is_search(caller):  # it hands a scaler's output on as it is
            counts.append(count_candidates(caller))
            inputs.append(call.X)
        else:
            conduct = Conduct.HANDS_ON if _is_listed(call, callee) else _conduct(call, callee)
            if conduct is Conduct.REPEATS:
                counts.append(None)
                inputs.append(call.X)
            elif conduct is Conduct.UNKNOWN:
                strangers.append(type(caller).__name__)
            if caller is not callee.caller:  # else it is a subclass, calling its parent
                scaler = None
        if "cv" in (settings := getattr(caller, "__dict__", {})):
            by_group = call.arguments.get("groups") is not None
            splits.append(by_group or isinstance(settings["cv"], TimeSeriesSplit))
    return Callers(
        tuple(pipelines),
        tuple(call.X for call in calls if exact_type(call.caller) in PIPELINES),
        scaler,
        Searches.under_way(counts, inputs),
        tuple(strangers),
        in_plan=any(_package(frame) == "skrub" for frame in frames),
        splits_dependent_rows=any(splits) if splits else None,
    )


class _Call(NamedTuple):
    """An estimator that is being fitted."""

    caller: Any
    frames: list[FrameType]  # from its outermost fitting method to the next estimator's

    @property
    def is_ours(self) -> bool:
        return _package(self.frames[0]) == "skpacbayes"

    @property
    def arguments(self) -> dict[str, Any]:
        """Those of that method after ``self``, one by one, with the values that they now have."""
        found = inspect.getargvalues(self.frames[0])
        named = {name: found.locals.get(name) for name in found.args[1:]}
        rest, keywords = (found.locals.get(name or "") for name in (found.varargs, found.keywords))
        if isinstance(rest, tuple):
            named |= {f"*{i}": value for i, value in enumerate(rest)}
        return named | keywords if isinstance(keywords, dict) else named

    @property
    def X(self) -> Any:
        return next(iter(self.arguments.values()), None)


def _frames() -> list[FrameType]:
    """List the frames above this file's, from the outside in."""
    frames = []
    frame = inspect.currentframe()
    while frame is not None:
        if frame.f_globals is not globals():  # one that listed itself would outlive its call
            frames.append(frame)
        frame = frame.f_back
    return frames[::-1]


def _package(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__")).partition(".")[0]


def _calls(frames: Sequence[FrameType]) -> list[_Call]:
    """Cut the stack where another estimator takes over, or where our code and another's meet."""
    calls: list[_Call] = []
    for frame in frames:
        if (caller := _being_fitted(frame)) is not None:
            call = _Call(caller, [frame])
            if not calls or calls[-1].caller is not caller or calls[-1].is_ours != call.is_ours:
                calls.append(call)
                continue
        if calls:
            calls[-1].frames.append(frame)
    return calls


def _being_fitted(frame: FrameType) -> Any:
    """Give the object whose fitting method this is, if it has a ``fit`` and was given anything."""
    code = frame.f_code
    n_arguments = code.co_argcount + code.co_kwonlyargcount
    takes_more = n_arguments > 1 or code.co_flags & (inspect.CO_VARARGS | inspect.CO_VARKEYWORDS)
    if "fit" not in code.co_name or not code.co_argcount or not takes_more:
        return None
    caller = frame.f_locals.get(code.co_varnames[0])
    kind = type(caller)
    owner = code.co_qualname.split(".")[-2:][0]
    is_method = code.co_varnames[0] == "self" or owner in (base.__name__ for base in kind.__mro__)
    fits = hasattr(kind, "fit") or hasattr(kind, "fit_transform")
    return caller if is_method and fits and _package(frame) != "skrub" else None


def _steps_before(pipeline: Any, callee: Any) -> list[Any]:
    """List a pipeline's steps before the callee, which with `memory` is a clone of its own."""
    steps = [step for _, step in pipeline.steps]
    places = [i for i, step in enumerate(steps) if step is callee]
    places += [i for i, step in enumerate(steps) if type(step) is type(callee)]
    return flattened(steps[: places[0] if places else -1])


def _is_listed(call: _Call, callee: _Call) -> bool:
    kind = exact_type(call.caller)
    if kind in _STACKS:  # the last member is given the others' answers
        return vars(call.caller).get("final_estimator_") is not callee.caller
    if kind in _BAGS:  # a member that takes weights gets those in the place of repeated rows
        return not call.caller.bootstrap or callee.arguments.get("sample_weight") is not None
    return kind in _LISTED


def _conduct(call: _Call, callee: _Call) -> Conduct:
    """Judge an unlisted caller by the code on the way to its callee, and by what has arrived."""
    found = max(conduct_of(f.f_code, frozenset(_holding_rows(f)), f.f_lasti) for f in call.frames)
    if found is not Conduct.HANDS_ON:
        return found
    given = list(filter(_may_be_rows, call.arguments.values()))
    arrived = filter(_may_be_rows, callee.arguments.values())
    unchanged = all(any(_same(value, own) for own in given) for value in arrived)
    return Conduct.HANDS_ON if unchanged else Conduct.UNKNOWN


def _holding_rows(frame: FrameType) -> Iterator[str]:
    found = inspect.getargvalues(frame)
    for name in (*found.args, found.varargs, found.keywords):
        if name is not None and _may_be_rows(found.locals.get(name)):
            yield name


def _may_be_rows(value: Any) -> bool:
    kind = type(value)
    if isinstance(value, str | np.generic) or hasattr(kind, "fit"):
        return False
    if kind in (list, tuple, dict):
        return len(value) > 0
    return hasattr(kind, "__getitem__") or hasattr(kind, "shape") or hasattr(kind, "__array__")


def _same(one: Any, other: Any) -> bool:
    if one is other or is_outside_memory(one) or is_outside_memory(other):
        return one is other
    with suppress(TypeError, ValueError, IndexError):  # they are no tables
        return np.array_equal(row_hashes(one), row_hashes(other))
    return False
