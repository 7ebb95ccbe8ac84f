"""See the scikit-learn habits that void a certificate, from who is calling ``fit``."""

import sys
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from numpy.typing import NDArray
from sklearn.base import BaseEstimator
from sklearn.model_selection import ParameterGrid
from sklearn.pipeline import Pipeline

from ._containers import count_rows, indexable_rows, is_lazy
from ._learning import has_learnt, sklearn_name
from ._probe import mixes_rows
from ._recognition import overlaps, row_hashes, sketch
from ._sample import Sample

_GRIDS = {"param_grid", "param_distributions", "search_spaces"}
# Meta-estimators that shape their inner estimator's input from all the rows, by public name.
_SHAPING = {
    "RFE": "no_earlier_fit",
    "AdaBoostClassifier": "row_by_row",
    "SelfTrainingClassifier": "row_by_row",
}


class _Call(NamedTuple):
    """An estimator that is being fitted further up the stack."""

    caller: Any
    X: Any
    callee: Any  # the next estimator down, if there is one


class RemembersSearch:
    """Keep a sketch of the rows on which a search chose the settings, through refits and clones."""

    # Under "earlier" it may hold another: of an earlier search, or of the rows before some steps.
    _tuned_on: dict[str, Any] | None = None

    def __sklearn_clone__(self) -> Any:
        twin = super().__sklearn_clone__()  # type: ignore[misc]
        if self._tuned_on is not None:
            twin._tuned_on = self._tuned_on
        return twin

    def _remember_search(self, breaches: tuple[str, ...], sample: Sample) -> None:
        if "no_outer_search" not in breaches:
            return
        searched = [call.X for call in _calls() if _is_search(call.caller)]
        for new in (*map(sketch, _hashes(searched)), sample.sketch):
            self._remember(new)

    def _remember(self, rows: dict[str, Any]) -> None:
        if all(rows["total"] != old["total"] for old in _chain(self._tuned_on)):
            self._tuned_on = {**rows, "earlier": self._tuned_on}


def seen_breaches(estimator: Any, X: Any, tuned: list[Any]) -> tuple[str, ...]:
    """Name the assumptions that the fit of `estimator`, now under way, is seen to break.

    `tuned` lists the estimators whose settings it uses; a search may have chosen those earlier.
    """
    calls = [call for call in _calls() if call.caller is not estimator]
    codes = [code for call in calls for code in _broken_by(call)]
    if known := tunings(tuned):
        inputs = [X, *(call.X for call in calls if isinstance(call.caller, Pipeline))]
        if any(overlaps(old, hashes) for hashes in _hashes(inputs) for old in known):
            codes.append("no_outer_search")
    return tuple(dict.fromkeys(codes))


def _calls() -> list[_Call]:
    """List the estimators that are being fitted, from the innermost out."""
    calls: list[_Call] = []
    frame = sys._getframe().f_back
    while frame is not None:
        if "fit" in frame.f_code.co_name and frame.f_code.co_varnames[:1] == ("self",):
            caller, X = frame.f_locals.get("self"), frame.f_locals.get("X")
            if calls and calls[-1].caller is caller:  # its outermost method has the user's own X
                calls[-1] = calls[-1] if X is None else calls[-1]._replace(X=X)
            elif isinstance(caller, BaseEstimator):
                calls.append(_Call(caller, X, calls[-1].caller if calls else None))
        frame = frame.f_back
    return calls


def _broken_by(call: _Call) -> list[str]:
    if isinstance(call.caller, Pipeline):
        return _broken_by_steps(_finished_steps(call.caller, call.callee), call.X)
    if _is_search(call.caller):
        return ["no_outer_search"]
    names = [sklearn_name(kind) for kind in type(call.caller).__mro__]
    if "StackingClassifier" in names and vars(call.caller).get("final_estimator_") is call.callee:
        return ["no_earlier_fit"]
    return [_SHAPING[name] for name in names if name in _SHAPING]


def _is_search(caller: Any) -> bool:
    """Recognise a cross-validated search, of any library, that has more than one candidate."""
    settings = vars(caller)
    if not ({"estimator", "cv"} <= settings.keys() and _GRIDS & settings.keys()):
        return False
    if sklearn_name(type(caller)) == "GridSearchCV":
        return len(ParameterGrid(caller.param_grid)) > 1
    # A study that is handed in may hold earlier trials.
    return settings.get("n_iter", settings.get("n_trials")) != 1 or bool(settings.get("study"))


def _finished_steps(pipeline: Pipeline, current: Any) -> list[Any]:
    """Give the steps before the one that is being fitted: with `memory`, a clone of its own."""
    steps = [step for _, step in pipeline.steps]
    places = [i for i, step in enumerate(steps) if step is current]
    places += [i for i, step in enumerate(steps) if type(step) is type(current)]
    return [step for step in steps[: (*places, -1)[0]] if not isinstance(step, str | None)]


def _broken_by_steps(steps: list[Any], X: Any) -> list[str]:
    codes = [
        "iid_rows" if hasattr(step, "fit_resample") else "no_earlier_fit"
        for step in steps
        if hasattr(step, "fit_resample") or has_learnt(step)
    ]
    if codes or not steps or X is None:
        return codes

    def transform(rows: Any) -> Any:
        for step in steps:
            rows = step.transform(rows)
        return rows

    with suppress(Exception):  # steps that cannot take fewer rows can hardly treat each by itself
        if not mixes_rows(transform, indexable_rows(_some_rows(X))):
            return []
    return ["row_by_row"]


def _some_rows(X: Any) -> Any:
    """Give X, or of a Dask collection the first partition that has rows."""
    if not is_lazy(X):
        return X
    parts = (X.partitions[i].compute() for i in range(X.npartitions))
    return next(part for part in parts if count_rows(part))


def tunings(models: list[Any]) -> list[dict[str, Any]]:
    """List the sketches that these models, or any that they wrap, keep of their searches."""
    wrappers = [model for model in models if hasattr(model, "estimator")]
    parts = [*models, *(part for model in wrappers for part in model.get_params().values())]
    chains = (_chain(part._tuned_on) for part in parts if isinstance(part, RemembersSearch))
    return list({known["total"]: known for chain in chains for known in chain}.values())


def _chain(known: dict[str, Any] | None) -> Iterator[dict[str, Any]]:
    while known is not None:
        yield known
        known = known.get("earlier")


def _hashes(inputs: list[Any]) -> Iterator[NDArray]:
    for X in inputs:
        # A pipeline's first step may take what is no table of rows, such as a dict of columns.
        with suppress(TypeError, ValueError, IndexError):
            yield row_hashes(indexable_rows(X))
