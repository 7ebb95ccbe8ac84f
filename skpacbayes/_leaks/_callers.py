"""What the callers of ``fit`` have done with the rows, and what they have passed to it."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import chdtrc
from sklearn.model_selection import TimeSeriesSplit
from sklearn.pipeline import Pipeline

from .._callers._learning import has_learnt, sklearn_names
from .._callers._scaler import rounding_left
from .._callers._stack import Call
from .._core._containers import count_rows, indexable_rows, is_lazy, is_outside_memory, take
from .._core._fingerprint import overlaps, row_hashes, sketch
from .._core._nesting import is_search
from .._core._probe import mixes_rows
from ._case import CLEAR, Case, Check, Finding, finding, numbers_of

# A step, or a meta-estimator, that has learnt from all the rows before the estimator got them.


def earlier_fit(case: Case) -> Finding | None:
    """Name the first such step."""
    for call in case.callers.calls:
        steps = (s for s in call.finished_steps if not hasattr(s, "fit_resample"))
        learnt = [step for step in steps if step is not case.callers.scaler and has_learnt(step)]
        for step in learnt or [call.caller] * _learns_features(call):
            name = type(getattr(step, "transformer", step)).__name__  # skrub wraps its steps
            return Finding(f"an earlier step, {name}, was fitted on the rows that test the model")
    return CLEAR if any(call.finished_steps for call in case.callers.calls) else None


def _learns_features(call: Call) -> bool:
    names, last = sklearn_names(call.caller), vars(call.caller).get("final_estimator_")
    return "RFE" in names or ("StackingClassifier" in names and last is call.callee)


# A scaler whose first fit has cost digits, so that fitting it again does not cancel it.


_TOLERANCE = 1e-4  # of a scaled column, whose spread is about 1


def scaler_rounding(case: Case) -> Finding | None:
    """Name the column that rounding moves the most, if that is by more than the tolerance."""
    if (first := case.callers.scaler) is None:
        return None
    row = take(case.sample.rows.X, np.arange(1))
    dtype = row.dtype if hasattr(row, "dtype") else np.asarray(row).dtype
    moved = np.nan_to_num(rounding_left(first, case.estimator._scaler_, dtype), posinf=1.0)
    column = getattr(first, "feature_names_in_", range(len(moved)))[int(moved.argmax())]
    return finding(
        moved.max() > _TOLERANCE,
        f"the pipeline's scaler has rounded away the prior rows' digits in column {column!r}, as "
        "an extreme value among the other rows, or float32, can make it do",
    )


# Rows that were resampled on their way to the estimator.


def resampled_rows(case: Case) -> Finding | None:
    """Look for a sampler among the earlier steps, and for a caller that hands rows on twice."""
    calls = case.callers.calls
    steps = [step for call in calls for step in call.finished_steps]
    # A pipeline's steps may make rows equal, and a search only cuts folds.
    links = [
        (call.X, passed)
        for call, passed in zip(calls, [case.sample.rows.X, *(c.X for c in calls)], strict=False)
        if not (isinstance(call.caller, Pipeline) or is_search(call.caller))
        and all(hasattr(X, "shape") and not is_outside_memory(X) for X in (call.X, passed))
    ]
    if not (steps or links):
        return None
    return finding(
        any(hasattr(step, "fit_resample") for step in steps) or any(_drew(*own) for own in links),
        "the rows were resampled before they reached the estimator",
    )


def _drew(got: Any, passed: Any) -> bool:
    """Say whether a caller has passed some rows on more often than it got them."""
    if got is passed or len(np.unique(hashes := row_hashes(passed))) == len(hashes):
        return False
    if (more := _more_often(row_hashes(got), hashes)) is not None:
        return more
    # It may have picked columns too. Then trace the most varied one back.
    before, after = numbers_of(got), numbers_of(passed)
    if before is None or after is None:
        return False
    column = max(after.table.T, key=lambda values: len(np.unique(values)))
    found = {_more_often(row_hashes(source), row_hashes(column)) for source in before.table.T}
    return len(np.unique(column)) >= 20 and found - {None} == {True}


def _more_often(got: NDArray, passed: NDArray) -> bool | None:
    """Compare the counts of hashes, or give None if `passed` are not all among `got`."""
    (known, had), (kinds, counts) = (np.unique(own, return_counts=True) for own in (got, passed))
    if not np.isin(kinds, known, kind="sort").all():
        return None
    return bool((counts > had[np.searchsorted(known, kinds)]).any())


# An earlier step or an ensemble that makes something of a row by looking at the other rows.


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


# A search by another tool that has no fixed list of candidates to pay for.


def unpaid_search(case: Case) -> Finding | None:
    """Report a search, now or earlier on these rows, whose candidates could not be counted."""
    if (count := case.callers.searches.count) == 1:
        return None
    return finding(
        count is None,
        "a search chose these settings on the same rows, and has no fixed list of candidates that "
        "the bound could pay for",
    )


# A search that knows the rows to depend on each other, and has not told the estimator.


def dependence_in_search(case: Case) -> Finding | None:
    """Look at the search's splitter and groups. Without routing, only the splitter gets those."""
    searches = [call for call in case.callers.calls if is_search(call.caller)]
    if not searches or case.sample.rows.groups is not None:
        return None
    return finding(
        any(
            call.params.get("groups") is not None or isinstance(call.caller.cv, TimeSeriesSplit)
            for call in searches
        ),
        "the search splits by group or in time, but the bound counts every row as independent",
    )


# A ``prior_mask`` that was chosen by looking at the labels.


def mask_follows_labels(case: Case) -> Finding | None:
    """Compare the classes' shares among the prior rows and the bound rows."""
    sample = case.sample
    if not sample.mask_given or not len(sample.classes) or sample.rows.groups is not None:
        return None
    follows = _follows_labels(sample.prior_mask, sample.rows.y)
    return finding(follows, "prior_mask follows the labels, so it was not chosen blindly")


def _follows_labels(mask: NDArray, codes: NDArray) -> bool:
    """Run a chi-squared test at a level that a blind mask practically never trips."""
    if not mask.any():
        return False
    totals, share = np.bincount(codes), mask.mean()
    excess = np.bincount(codes, mask) - share * totals
    statistic = (excess**2 / (totals * share * (1 - share))).sum()
    return bool(chdtrc(len(totals) - 1, statistic) < 1e-6)


# Bound rows inside a fit parameter, such as ``eval_set``.


def rows_in_fit_params(case: Case) -> Finding | None:
    """Compare every table in the parameters with the bound rows, before and after any steps."""
    params = case.sample.prior.params if case.sample.rows.params else None
    if params is None or case.features is None:
        return None
    known = [sketch(row_hashes(sample.bound.X), None) for sample in (case.sample, case.features)]
    tables = map(row_hashes, _tables((params.shared, params.per_row)))
    return finding(
        any(overlaps(rows, table) for table in tables for rows in known),
        "a fit parameter, such as eval_set, holds rows that test the model",
    )


def _tables(value: Any) -> Iterator[Any]:
    """Find what may be rows in fit parameters, such as those in ``eval_set=[(X, y)]``."""
    if len(getattr(value, "shape", ())) and value.shape[0]:
        yield value
    elif isinstance(value, list) and value and isinstance(value[0], str | list | Mapping):
        yield value  # texts, or records
    elif isinstance(value, list | tuple | Mapping):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from _tables(item)


_OUR_PIPELINE = "Build the pipeline with `from skpacbayes.pipeline import make_pipeline`, which"

CALLER_CHECKS: dict[Callable[[Case], Finding | None], Check] = {
    earlier_fit: Check(
        "no_earlier_fit",
        "steps of a pipeline that were fitted on these rows",
        f"{_OUR_PIPELINE} fits its steps on the prior rows only. Wrap any other meta-estimator in "
        "HoldoutClassifier.",
    ),
    scaler_rounding: Check(
        "no_earlier_fit",
        "digits that a pipeline's scaler has lost",
        f"{_OUR_PIPELINE} fits its steps on the prior rows only.",
    ),
    resampled_rows: Check(
        "iid_rows",
        "resampling on the way to the estimator",
        f"{_OUR_PIPELINE} resamples the prior rows only. Wrap an ensemble that draws rows, such as "
        "BaggingClassifier, in HoldoutClassifier.",
    ),
    mixed_rows: Check(
        "row_by_row",
        "steps that treat a row differently given the other rows",
        "Learn statistics in a step's fit, and wrap an ensemble in HoldoutClassifier.",
    ),
    unpaid_search: Check(
        "no_outer_search",
        "searches that have not been paid for",
        "Search with PACBayesModelSelector, GridSearchCV or RandomizedSearchCV, at one delta; or "
        "wrap the whole search in HoldoutClassifier.",
    ),
    dependence_in_search: Check(
        "iid_rows",
        "groups or an order in time that only a search was told of",
        "Pass groups to PACBayesModelSelector, or turn on scikit-learn's metadata routing so that "
        "they reach the estimator. A single time series has no certificate.",
    ),
    mask_follows_labels: Check(
        "blind_mask",
        "a prior_mask that follows the labels",
        "Leave prior_mask out, for a random split.",
    ),
    rows_in_fit_params: Check(
        "blind_fit_params",
        "rows of X in the fit parameters",
        "Take those rows out of X before fit.",
    ),
}
