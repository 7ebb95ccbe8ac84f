"""Have a certificate die with its model: when a step or a wrapped model is refitted or replaced.

A certified estimator notes the state of those parts when it is fitted or loaded, and compares it
whenever its certificate is read. The note is never stored, so no other machine or version can
disagree with it. What is stored is the verdict, and the steps themselves, which a file of the whole
pipeline holds only once.
"""

import weakref
from collections.abc import Iterable, Mapping
from inspect import ismethod
from itertools import islice
from typing import Any
from zlib import crc32

import numpy as np
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer

from .._certificate import Certificate, withdraw_if_breached
from ._nesting import Nesting, flattened, is_sampler, unwrap

_CHANGED = {
    "code": "same_model",
    "subject": "a model that has changed since",
    "cause": "the model, or a step in front of it, was refitted or replaced after it was certified",
    "fix": "Fit the whole model again. To fit a part by itself, fit a clone of it.",
}


def as_changed(certificate: Certificate) -> Certificate:
    """Withdraw a certificate that is no longer about the model that holds it."""
    return withdraw_if_breached(certificate, [_CHANGED])


class DiesWithModel:
    """Give an estimator a ``certificate_`` that is trivial once its parts have changed."""

    _steps_: list[Any]  # those in front of it that hold something; absent before format 4
    _n_steps_ = 0  # all those in front of it
    _most_steps = 0  # the same in any fit so far, so that it knows of being fitted apart from them
    _watch_: "_Watch"

    @property
    def certificate_(self) -> Certificate:
        """The guarantee."""
        state = vars(self)
        if "certificate_" not in state:
            raise AttributeError(f"This {type(self).__name__} has no certificate_; fit it first.")
        changed = state.get("_watch_") and self._watch_.has_changed(self)
        return as_changed(state["certificate_"]) if changed else state["certificate_"]

    @certificate_.setter
    def certificate_(self, certificate: Certificate) -> None:
        vars(self)["certificate_"] = certificate

    @certificate_.deleter
    def certificate_(self) -> None:
        del vars(self)["certificate_"]

    def _note_steps(self, steps: list[Any]) -> None:
        """Record the steps that its rows have passed. A breached fit has no need to keep them."""
        if n_steps := len(flattened(steps)):
            self._n_steps_ = n_steps
            self._most_steps = max(self._most_steps, n_steps)
        if not vars(self)["certificate_"].breaches and (kept := _worth_keeping(steps)):
            self._steps_ = kept

    def _start_watch(self) -> None:
        """Take the parts, as they are now, to be the certified ones."""
        if "certificate_" in vars(self):
            self._watch_ = _Watch(self)

    def _unless_replaced(self, certificate: Certificate, nesting: Nesting) -> Certificate:
        """Look for other steps than its own, in a pipeline that it may know nothing of."""
        kept = vars(self).get("_steps_", [])
        found = _worth_keeping(steps_of(nesting))
        pairs = zip(reversed(kept), reversed(found), strict=False)
        is_same = all(own is other or _Note(own).matches(other) for own, other in pairs)
        # A slice has fewer steps, and is about the rows that it takes. A step switched off is not.
        pipelines = (layer for layer in nesting.layers if isinstance(layer, Pipeline))
        has_gap = any(isinstance(step, str | None) for own in pipelines for _, step in own.steps)
        has_lost_a_step = has_gap and len(found) < len(kept)
        n_found = len(flattened(steps_of(nesting)))
        was_fitted_apart = self._n_steps_ < min(self._most_steps, n_found)
        if is_same and not (has_lost_a_step or was_fitted_apart):
            return certificate
        return as_changed(certificate)

    def __getstate__(self) -> dict[str, Any]:
        state: dict[str, Any] = dict(super().__getstate__())  # type: ignore[call-overload]
        if state.pop("_watch_", None):
            state["certificate_"] = self.certificate_
        return state

    def __setstate__(self, stored: Mapping[str, Any]) -> None:
        super().__setstate__(stored)  # type: ignore[misc]
        self._start_watch()


def watch_pipelines(estimator: Any, pipelines: Iterable[Any]) -> None:
    """Have an estimator notice when one of these pipelines, which end in it, gets other steps."""
    if watch := vars(estimator).get("_watch_"):
        for pipeline in pipelines:
            if isinstance(pipeline, Pipeline):
                watch.pipelines.setdefault(pipeline, _Note(_leading(pipeline)))


def watch_nesting(model: Any) -> None:
    """Do so for all the pipelines on the way to a model's certified estimator."""
    nesting = unwrap(model, certified=True)
    if isinstance(nesting.final, DiesWithModel):
        watch_pipelines(nesting.final, nesting.layers)


def steps_of(nesting: Nesting) -> list[Any]:
    """List all the steps that a row passes on its way to the innermost model."""
    return [step for stage in nesting.stages for _, step in stage]


def _leading(pipeline: Pipeline) -> list[Any]:
    return [step for step in flattened(s for _, s in pipeline.steps[:-1]) if not is_sampler(step)]


def _worth_keeping(steps: Iterable[Any]) -> list[Any]:
    """Leave out a mere function, which cannot be refitted, and might not let itself be pickled."""
    kept: list[Any] = []
    for step in flattened(steps):
        if isinstance(step, FrozenEstimator):
            kept += _worth_keeping([step.estimator])
        elif not (is_sampler(step) or type(step) is FunctionTransformer):
            kept.append(step)
    return kept


class _Watch:
    """What an estimator's parts were like when it was certified, or loaded."""

    def __init__(self, estimator: Any) -> None:
        self.parts = _Note(_parts(estimator))
        self.pipelines: weakref.WeakKeyDictionary[Any, _Note] = weakref.WeakKeyDictionary()

    def __reduce__(self) -> tuple[Any, ...]:
        return bool, ()  # whoever copies an estimator's ``__dict__`` gets False, for no watch

    def has_changed(self, estimator: Any) -> bool:
        """Compare. A pipeline that now ends in another estimator says nothing of this one."""
        return not self.parts.matches(_parts(estimator)) or any(
            unwrap(pipeline, certified=True).final is estimator
            and not note.matches(_leading(pipeline))
            for pipeline, note in list(self.pipelines.items())
        )


def _parts(estimator: Any) -> dict[str, Any]:
    fitted = ((name, value) for name, value in vars(estimator).items() if name.endswith("_"))
    return {name: value for name, value in fitted if name == "_steps_" or _is_model(value)}


# Note a model's state, in a time that does not grow with its arrays.

_ITEMS = 16  # that are looked at in a long list or dict, unless it holds models
_VALUES = 1024  # likewise, in an array
# These say how to run a model, or are written while it runs, and change no answer.
_IGNORED = {
    *("n_jobs", "nthread", "n_threads", "thread_count", "device", "copy", "memory"),
    *("verbose", "verbosity", "_sklearn_output_config", "_metadata_request", "_stop_words_id"),
    *("_watch_", "_steps_"),
}
_PLAIN = (type(None), bool, int, str, bytes)
_Path = tuple[Any, ...]


class _Note:
    """A mark for each value in a model. Those that are added later, such as caches, do not count.

    Numbers and arrays go by value, so a step that is fitted again to the same state is the same.
    Other objects go by identity, since fitting makes new ones.
    """

    def __init__(self, model: Any) -> None:
        self.marks: dict[_Path, Any] = {}
        self.objects: list[Any] = []  # kept alive, so that no new one can take an address
        self._add(model, (), frozenset())

    def matches(self, model: Any) -> bool:
        """Say whether a model still has every value that was noted."""
        return self.marks.items() <= _Note(model).marks.items()

    def _add(self, value: Any, path: _Path, outer: frozenset[int]) -> None:
        if type(value) in _PLAIN:
            self.marks[path] = value
        elif isinstance(value, float | np.generic | slice | range | np.dtype):
            self.marks[path] = repr(value)
        elif isinstance(value, np.ndarray) and not value.dtype.hasobject:
            some = np.asarray(value).flat[:: (value.size // _VALUES) | 1]  # odd, to vary the column
            self.marks[path] = value.shape, crc32(some.tobytes())
        elif id(value) not in outer:  # a part may refer back to its whole
            self.marks[path], parts = _opened(value)
            if parts is None:
                self.objects.append(value)
                return
            inner = outer | {id(value)}
            for key, part in parts:
                self._add(part, (*path, key), inner)


def _opened(value: Any) -> tuple[Any, Iterable[tuple[Any, Any]] | None]:
    """Give an object's own mark, and the parts to look at, if it is a model or a container."""
    if ismethod(value):
        return value.__name__, [("", value.__self__)]
    if isinstance(value, list | tuple | np.ndarray):
        items = value.ravel() if isinstance(value, np.ndarray) else value
        holds_models = len(items) > 0 and _is_or_names_a_model(items[0])
        step = 1 if holds_models else len(items) // _ITEMS + 1
        return len(items), enumerate(items[::step])
    if isinstance(value, dict):
        holds_models = _is_model(next(iter(value.values()), None))
        return dict, islice(value.items(), None if holds_models else _ITEMS)
    if _is_model(value) and hasattr(value, "__dict__"):
        return type(value), [part for part in vars(value).items() if _counts(*part)]
    return id(value), None


def _counts(name: str, value: Any) -> bool:
    is_empty_cache = value is None and name.startswith("_")
    return name not in _IGNORED and not is_empty_cache


def _is_model(value: Any) -> bool:
    kind = type(value)
    return hasattr(kind, "fit") or hasattr(kind, "predict")


def _is_or_names_a_model(item: Any) -> bool:
    return _is_model(item) or (isinstance(item, tuple) and any(map(_is_model, item)))
