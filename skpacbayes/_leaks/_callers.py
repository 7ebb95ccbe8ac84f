"""What the callers of ``fit`` have done with the rows, and what they have passed to it."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from copy import deepcopy
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import chdtrc

from .._callers._learning import is_blind
from .._callers._scaler import rounding_left, swamped_columns
from .._core._containers import count_rows, indexable_rows, is_lazy, take
from .._core._fingerprint import overlaps, row_hashes, sketch
from .._core._nesting import is_sampler
from .._core._probe import mixes_rows
from ._case import CLEAR, Case, Check, Finding, finding

# A step or a caller that may have learnt from all the rows before the estimator got them.


def earlier_fit(case: Case) -> Finding | None:
    """Name the first step that is not known to be blind."""
    for step in _transformers(case.callers.steps, case):
        if not is_blind(step):
            name = type(getattr(step, "transformer", step)).__name__  # skrub wraps its steps
            return Finding(f"an earlier step, {name}, was fitted on the rows that test the model")
    return CLEAR if case.callers.steps else None


def _transformers(steps: list[Any], case: Case) -> list[Any]:
    """Leave out the samplers and the cancelled scaler, which have checks of their own."""
    return [step for step in steps if step is not case.callers.scaler and not is_sampler(step)]


# What these do to the rows is known, so other checks report them, with the assumption they break.
_DRAW_ROWS = {"BaggingClassifier", "BaggingRegressor"}
_MIX_ROWS = {"AdaBoostClassifier", "AdaBoostRegressor", "SelfTrainingClassifier"}


def unknown_caller(case: Case) -> Finding | None:
    """Name the outermost caller that is not known to hand its rows on untouched."""
    for name in case.callers.strangers:
        if name not in _DRAW_ROWS | _MIX_ROWS:
            return Finding(
                f"{name} works on the rows that test the model before it calls fit, so it may have "
                "changed them or learnt from them"
            )
    return None


def skrub_plan(case: Case) -> Finding | None:
    """Report a fit inside a plan, whose steps, choices and groups are all out of sight."""
    if not case.callers.in_plan:
        return None
    return Finding("skrub called fit, and may have learnt from the rows that test the model")


# A scaler whose first fit has cost digits, so that fitting it again does not cancel it.


_TOLERANCE = 1e-4  # of a scaled column, whose spread is about 1


def scaler_rounding(case: Case) -> Finding | None:
    """Name the column that rounding moves the most, if that is by more than the tolerance."""
    if (first := case.callers.scaler) is None:
        return None
    row = take(case.sample.rows.X, np.arange(1))
    dtype = row.dtype if hasattr(row, "dtype") else np.asarray(row).dtype
    moved = np.nan_to_num(rounding_left(first, case.estimator._scaler_, dtype), posinf=1.0)
    sample = case.sample
    moved[swamped_columns(first, sample.rows.X, sample.prior.X, partial(_unscaled, case))] = np.inf
    column = getattr(first, "feature_names_in_", range(len(moved)))[int(moved.argmax())]
    return finding(
        moved.max() > _TOLERANCE,
        f"the pipeline's scaler has rounded away the prior rows' digits in column {column!r}, as "
        "an extreme value among the other rows, or float32, can make it do",
    )


def _unscaled(case: Case) -> Any:
    """Make the scaler's input for the prior rows again, unless a step has overwritten it."""
    upstream = next(own for own in reversed(case.callers.pipelines) if own.steps)
    *blind, scaler = upstream.steps
    prior = case.sample.prior
    with suppress(Exception):  # a search between the two may have handed on only some rows
        raw = _through(blind, take(indexable_rows(upstream.X), prior.index))
        if np.array_equal(row_hashes(scaler.transform(deepcopy(raw))), row_hashes(prior.X)):
            return raw
    return None


# Rows that were resampled on their way to the estimator.


def resampled_rows(case: Case) -> Finding | None:
    """Look for a sampler among the earlier steps, and for an ensemble that repeats rows."""
    steps = case.callers.steps
    drawn = _DRAW_ROWS.intersection(case.callers.strangers)
    if not (steps or drawn):
        return None
    return finding(
        drawn or any(map(is_sampler, steps)),
        "the rows were resampled before they reached the estimator",
    )


# An earlier step or an ensemble that makes something of a row by looking at the other rows.


def mixed_rows(case: Case) -> Finding | None:
    """Run the earlier steps on a few rows, together and apart."""
    callers = case.callers
    ensemble = _MIX_ROWS.intersection(callers.strangers)
    if not (ensemble or callers.steps):
        return None
    return finding(
        ensemble or any(_mix(_transformers(own.steps, case), own.X) for own in callers.pipelines),
        "what an earlier step or an ensemble makes of a row depends on the other rows",
    )


def _mix(steps: list[Any], X: Any) -> bool:
    if not steps:
        return False
    with suppress(Exception):  # steps that cannot take fewer rows can hardly treat each by itself
        return mixes_rows(partial(_through, steps), indexable_rows(_some_rows(X)))
    return True


def _through(steps: list[Any], X: Any) -> Any:
    for step in steps:
        X = step.transform(X)
    return X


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
    dependent = case.callers.splits_dependent_rows
    if dependent is None or case.sample.rows.groups is not None:
        return None
    return finding(
        dependent,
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
    totals = np.bincount(codes)
    share = mask.mean()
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
        f"{_OUR_PIPELINE} fits its steps on the prior rows only.",
    ),
    unknown_caller: Check(
        "no_earlier_fit",
        "callers that work on the rows before they call fit",
        "Wrap that caller in HoldoutClassifier, or make its work a step of a pipeline from "
        "`skpacbayes.pipeline`; or have it pass X, y and the weights straight on.",
    ),
    skrub_plan: Check(
        "no_earlier_fit",
        "a plan of skrub's around the fit",
        "Put the steps in a pipeline from `skpacbayes.pipeline`, and fit that outside the plan; or "
        "pass the fitted plan's answers on new rows to certify_predictions.",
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
        "they reach the estimator. For a single series, train on the earlier rows, certify the "
        "later ones with certify(..., time=), and watch the model with a RiskMonitor.",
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
