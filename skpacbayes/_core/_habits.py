"""See the scikit-learn habits that void a certificate, from who is calling ``fit``."""

import sys
from collections.abc import Callable, Iterator
from inspect import signature
from typing import Any

from sklearn.base import BaseEstimator, clone
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import FeatureUnion, Pipeline
from sklearn.utils import get_tags

from ._containers import indexable_rows
from ._probe import mixes_rows
from ._recognition import overlaps, row_hashes
from ._sample import Sample

_GRIDS = ("param_grid", "param_distributions", "search_spaces")
_BOOKKEEPING = (
    "n_features_in_",
    "feature_names_in_",
    "_sklearn_output_config",
    "_metadata_request",
)
# Meta-estimators that shape their inner estimator's input from all the rows, by public name.
_SHAPING = {"RFE": "no_earlier_fit", "AdaBoostClassifier": "row_by_row"}


def _listed(encoder: Any) -> bool:
    rare = encoder.min_frequency is not None or encoder.max_categories is not None
    return not (isinstance(encoder.categories, str) or rare)


# scikit-learn's steps whose fitted state follows from their settings and the number of columns.
_BLIND: dict[str, Callable[[Any], bool]] = {
    "PolynomialFeatures": lambda step: True,
    "GaussianRandomProjection": lambda step: True,
    "SparseRandomProjection": lambda step: True,
    "PolynomialCountSketch": lambda step: True,
    "SkewedChi2Sampler": lambda step: True,
    "RBFSampler": lambda step: step.gamma != "scale",
    "OneHotEncoder": _listed,
    "OrdinalEncoder": _listed,
    "StandardScaler": lambda step: not (step.with_mean or step.with_std),
    "SimpleImputer": lambda s: s.strategy == "constant" and not s.add_indicator,
    "CountVectorizer": lambda step: step.vocabulary is not None,
    "TfidfVectorizer": lambda step: step.vocabulary is not None and not step.use_idf,
    "TfidfTransformer": lambda step: not step.use_idf,
}


class RemembersSearch:
    """Keep a sketch of the rows on which a search chose the settings, through refits and clones."""

    _tuned_on: dict[str, Any] | None = None

    def __sklearn_clone__(self) -> Any:
        twin = super().__sklearn_clone__()  # type: ignore[misc]
        if self._tuned_on is not None:
            twin._tuned_on = self._tuned_on
        return twin

    def _remember_search(self, breaches: tuple[str, ...], sample: Sample) -> None:
        if "no_outer_search" in breaches and self._tuned_on is None:
            self._tuned_on = sample.sketch


def seen_breaches(estimator: Any, X: Any, tuned: list[Any]) -> tuple[str, ...]:
    """Name the assumptions that the fit now under way is seen to break.

    `tuned` lists the estimators whose settings it uses; a search may have chosen those earlier.
    """
    codes, inputs = [], [X]
    for caller, rows in _callers():
        kinds = [kind.__name__ for kind in type(caller).__mro__ if _is_sklearns(kind)]
        if isinstance(caller, Pipeline):
            codes += _of_steps([step for _, step in caller.steps[:-1]], rows)
            inputs += [] if rows is None else [rows]
        elif _is_search(caller) and caller is not estimator:
            codes.append("no_outer_search")
        elif vars(caller).get("final_estimator_") is estimator:  # stacking
            codes.append("no_earlier_fit")
        codes += [_SHAPING[kind] for kind in kinds if kind in _SHAPING]
    for known in (model._tuned_on for model in tuned if model._tuned_on is not None):
        if any(overlaps(known, row_hashes(indexable_rows(rows))) for rows in inputs):
            codes.append("no_outer_search")
            break
    return tuple(dict.fromkeys(codes))


def _callers() -> Iterator[tuple[Any, Any]]:
    """Yield each estimator that is being fitted further up the stack, with its X."""
    frame, seen = sys._getframe().f_back, set()
    while frame is not None:
        code = frame.f_code
        if "fit" in code.co_name and code.co_varnames[:1] == ("self",):
            caller = frame.f_locals.get("self")
            if isinstance(caller, BaseEstimator) and id(caller) not in seen:
                seen.add(id(caller))
                yield caller, frame.f_locals.get("X")
        frame = frame.f_back


def _is_sklearns(kind: type) -> bool:
    return kind.__module__.startswith("sklearn.")


def _is_search(caller: Any) -> bool:
    """Recognise a search, of any library, that has more than one candidate."""
    state = vars(caller)
    if type(caller).__module__.startswith("skpacbayes.") or not any(g in state for g in _GRIDS):
        return False
    return "cv_results_" not in state or len(state["cv_results_"]["params"]) > 1


def _of_steps(steps: list[Any], X: Any) -> list[str]:
    steps = [step for step in steps if not isinstance(step, str | None)]
    samplers = [step for step in steps if hasattr(step, "fit_resample")]
    codes = ["iid_rows"] if samplers else []
    if any(_has_learnt(step) for step in steps if step not in samplers):
        codes.append("no_earlier_fit")

    def transform(rows: Any) -> Any:
        for step in steps:
            rows = step.transform(rows)
        return rows

    if codes or not steps or X is None:
        return codes
    try:
        return ["row_by_row"] if mixes_rows(transform, indexable_rows(X)) else []
    except Exception:  # steps that cannot take a few rows can hardly treat each by itself
        return ["row_by_row"] if all(map(_is_ready, steps)) else []


def _is_ready(step: Any) -> bool:
    """Say whether a step has been fitted, which it has not if we are being fitted inside it."""
    return not any(hasattr(step, name) for name in ("estimator", "estimators"))


def _has_learnt(step: Any) -> bool:
    """Say whether fitting has left anything of the rows in a step."""
    if isinstance(step, str | None | FrozenEstimator):
        return False
    if isinstance(step, Pipeline | FeatureUnion) or hasattr(step, "transformers_"):
        names = ("steps", "transformer_list", "transformers_")
        parts = next(getattr(step, name) for name in names if hasattr(step, name))
        return any(_has_learnt(part[1]) for part in parts)
    if hasattr(step, "__sklearn_tags__") and not get_tags(step).requires_fit:
        return False
    if _is_sklearns(type(step)) and type(step).__name__ in _BLIND:
        return not _BLIND[type(step).__name__](step)
    own = {*signature(type(step).__init__).parameters, *_BOOKKEEPING}
    state = {k: v for k, v in vars(step).items() if k not in own and not _is_flag(k, v)}
    if not state or any(name.endswith("_") for name in state) or not hasattr(step, "get_params"):
        return bool(state)
    # Not everybody marks what is learnt with an underscore.
    unfitted = vars(clone(step))
    return any(repr(value) != repr(unfitted.get(name)) for name, value in state.items())


def _is_flag(name: str, value: Any) -> bool:
    return value is True and "fitted" in name
