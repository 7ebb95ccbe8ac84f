"""Certify a model that is already trained: by running it, or from the answers that it gave."""

from collections.abc import Mapping, Sized
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ._certificate import Certificate, withdraw_if_breached
from ._certifiers._held_out import bound_outcomes
from ._core._arguments import Targets, make_sample, read_groups, read_subgroups
from ._core._certification import describe, issue_certificate
from ._core._containers import column_names, count_rows, indexable_rows, is_lazy, refuse_misaligned
from ._core._fingerprint import digest, spelled_out
from ._core._parameters import FRACTION
from ._core._task import Bounds, Task
from ._core._time import in_one_unit, read_time
from ._leaks import Case, run_checks
from ._leaks._seen_rows import seen_rows
from ._streaming._blocks import hashes_of, is_large
from ._streaming._certify import certify_streamed
from ._wrapping._answers import (
    FIXED_MODEL,
    MOST_CLASSES,
    for_digest,
    needs_intervals,
    outcomes_of,
    targets_of,
)
from ._wrapping._given import (
    given_outcomes,
    hint_if_never_right,
    loaded,
    read_columns,
    refuse_renamed_classes,
)
from ._wrapping._inspection import without_empty_rows
from .risks import Risk
from .risks._auc import is_reversed
from .risks._base import needs_scores
from .risks._names import named_risks
from .risks._targets import Outcomes

_UNNAMED = "known only by its answers"


def certify(
    model: Any,
    X: Any,
    y: Any,
    *,
    risk: Any = "error",
    delta: float = 0.05,
    groups: Any = None,
    subgroups: Any = None,
    baseline: Any = None,
    time: Any = None,
    X_train: Any = None,
) -> Certificate:
    """Bound the risks of a trained model, on rows that it has never seen.

    Every row counts. A loss that can only be 0 or 1 gets the exact binomial tail, and any other
    Gaffke's bound. Choose the model and the risks before you look at these rows.

    Parameters
    ----------
    model : object with ``predict``, or callable
        A classifier, a regressor, a multilabel model, or a plain function from rows to answers.
        It must not have seen these rows, in training or in tuning.
    X : array-like of shape (n_samples, ...)
        Independent draws from the population that the model will meet, in the form that it takes.
        A Dask array or frame, or a large memory map, is read one partition at a time.
    y : array-like of shape (n_samples,) or (n_samples, n_outputs)
        The true targets. They may also be a list of sequences or of sets.
    risk : str, a risk, or a list or dict of them, default="error"
        What to bound: "error" (or "accuracy"), "balanced" (or "balanced_accuracy"), "recall",
        "precision", "f1", "roc_auc", or see `skpacbayes.risks`, which has those of a regressor too.
        "coverage" is about the model's ``predict_interval``.
        For an AUC alone, a plain function gives scores: one a row for the positive class, or one a
        class.
    delta : float, default=0.05
        The probability that any of the claims is false.
    groups : array-like of shape (n_samples,), optional
        Ids of independent groups of dependent rows. The bounds are then on the mean over groups.
    subgroups : array-like of shape (n_samples,), optional
        A category for each row, such as a sex or a site. Every risk is bounded within each too.
    baseline : model, callable or array-like, optional
        Another model that has not seen these rows, or its answers (for an AUC alone, its scores).
        Every claim is then about this model's figure minus the baseline's. So a ceiling below 0
        proves fewer errors, and a floor above 0 a better recall. Precision and F1 are refused.
    time : array-like of shape (n_samples,), optional
        Each row's date or number. The rows then need not be independent, but the model must have
        seen only earlier ones. The claims are about that period, and say nothing of the future.
        An AUC and `groups` are refused.
    X_train : array-like of shape (n_train, ...), optional
        The rows that either model was trained or tuned on, in the same form as X. If X shares more
        of them than chance explains, every bound is trivial. Without it, only a model that keeps
        a trace of its rows can be checked: neighbours, an SVM, most of scikit-learn's trees, or
        one of this library's. So pass it whenever you can.

    Returns
    -------
    Certificate
        Its ``claims`` hold all at once.

    Examples
    --------
    >>> from sklearn.linear_model import LogisticRegression
    >>> from skpacbayes import certify
    >>> from skpacbayes.datasets import make_waveform
    >>> from skpacbayes.risks import Recall
    >>> model = LogisticRegression().fit(*make_waveform(1000, binary=True, random_state=0))
    >>> X, y = make_waveform(2000, binary=True, random_state=1)
    >>> certificate = certify(model, X, y, risk={"error": "error", "caught": Recall(1)})
    >>> certificate.claims["caught"].bound > 0.75
    True
    """
    request = Request(named_risks(risk), delta, groups, subgroups, baseline, time)
    return certify_model(model, X, y, request, X_train)


def certify_predictions(
    y_true: Any,
    y_pred: Any = None,
    *,
    y_score: Any = None,
    risk: Any = "error",
    delta: float = 0.05,
    groups: Any = None,
    subgroups: Any = None,
    baseline: Any = None,
    time: Any = None,
    name: str | None = None,
) -> Certificate:
    """Bound the risks of a model of which you have only the answers.

    It is `certify` without the model and without X, so nothing can check that the model has never
    seen these rows, or that they are independent. The report says so.

    Parameters
    ----------
    y_true : array-like of shape (n_samples,) or (n_samples, n_outputs)
        The true targets. Rows are matched by position, so pandas series must have one index.
    y_pred : array-like, optional
        The model's answers, with none missing. Only an AUC can do without them.
    y_score : array-like of shape (n_samples,) or (n_samples, n_classes), optional
        For an AUC: the score of the positive class, or of each class in sorted order. That class is
        the one in ``AUC(label)``; for "roc_auc" it is the last of the two, as in scikit-learn.
    risk, delta, groups, subgroups, time
        As for `certify`.
    baseline : array-like, optional
        Another model's answers for the same rows, or for an AUC alone its scores. Every claim is
        then about this model's figure minus the baseline's.
    name : str, optional
        What the report calls the model.

    Returns
    -------
    Certificate
        Its ``claims`` hold all at once.

    Examples
    --------
    >>> from skpacbayes import certify_predictions
    >>> truth = ["spam", "ham"] * 500
    >>> new, old = ["ham"] * 20 + truth[20:], ["ham"] * 80 + truth[80:]
    >>> round(certify_predictions(truth, new).risk_bound, 4)
    0.0169
    >>> certify_predictions(truth, new, baseline=old).risk_bound < 0
    True
    """
    if not isinstance(name, str | None):
        raise ValueError(f"name must be text or None; got {name!r}.")
    request = Request(named_risks(risk), delta, groups, subgroups, baseline, time)
    return certify_answers(y_true, y_pred, y_score, request, name)


class Request(NamedTuple):
    """The arguments that say what is to be certified, however the answers are come by."""

    risks: Mapping[str, Risk]
    delta: float
    groups: Any
    subgroups: Any
    baseline: Any
    time: Any
    recorded: Certificate | None = None  # the one that is being verified

    @property
    def by_row(self) -> dict[str, Any]:
        """The arguments that have a value for each row."""
        names = ["groups", "subgroups", "time"] + ([] if _is_model(self.baseline) else ["baseline"])
        return {name: getattr(self, name) for name in names}

    def check(self) -> None:
        """Refuse what cannot be certified, before any model is run."""
        check_delta(self.delta)
        if self.time is not None and self.groups is not None:
            raise ValueError(
                "Pass time or groups, and not both. With time the rows may depend on each other "
                "in any way, so they need no groups."
            )
        if self.time is not None and needs_scores(self.risks.values()):
            raise ValueError(
                "An AUC compares rows with each other, so it is not proved with time. Claim a "
                "Recall for each class."
            )


def certify_model(model: Any, X: Any, y: Any, request: Request, X_train: Any = None) -> Certificate:
    """Do what `certify` does."""
    request.check()
    refuse_misaligned(X, y, **request.by_row)
    trained_on = None if X_train is None else _training_hashes(X_train, X)
    if _is_streamed(model, X, request):
        named, delta, recorded = request.risks, request.delta, request.recorded
        return certify_streamed(model, X, y, request.subgroups, named, delta, trained_on, recorded)
    X, y, *by_row = without_empty_rows(model, indexable_rows(X), y, *request.by_row.values())
    request = request._replace(**dict(zip(request.by_row, by_row, strict=True)))
    y, risks = targets_of(y, X), list(request.risks.values())
    outcomes = outcomes_of(model, X, y, risks)
    targets = Targets(outcomes.y, outcomes.kind)
    sample = make_sample(X, targets, groups=request.groups, subgroups=request.subgroups)
    case = Case(model, sample, trained_on=trained_on)
    checks = run_checks(case, independent=request.time is None)
    baseline = None
    if _is_model(request.baseline):
        baseline = describe(request.baseline)
        outcomes = replace(outcomes, baseline=outcomes_of(request.baseline, X, y, risks))
        checks += _baseline_checks(replace(case, model=request.baseline))
    elif request.baseline is not None:
        baseline = _UNNAMED
        answers = read_columns(y=y, baseline=request.baseline)["baseline"]
        outcomes = replace(outcomes, baseline=_baseline_outcomes(y, answers, risks))
    outcomes = _with_groups_and_time(outcomes, request)
    if request.time is None and request.groups is None:
        outcomes = replace(outcomes, originals=sample.originals_by(case.hashes))
    certificate = issue_certificate(
        _bounded(outcomes, request),
        model=describe(model),
        baseline=baseline,
        data_digest=_with_time(sample.digest, outcomes),
        model_digest=_answers_digest(outcomes),
        assumptions=FIXED_MODEL + (("given_baseline",) if baseline == _UNNAMED else ()),
        X=X,
        period=case.period,
    )
    return withdraw_if_breached(certificate, checks)


def certify_answers(
    y_true: Any, y_pred: Any, y_score: Any, request: Request, name: str | None = None
) -> Certificate:
    """Do what `certify_predictions` does. Answers are no features, so no check applies."""
    request.check()
    if y_true is None:
        raise ValueError("y_true must hold a value for each row; got None.")
    by_row = {**request.by_row, "baseline": request.baseline}
    given = loaded({"y_true": y_true, "y_pred": y_pred, "y_score": y_score, **by_row})
    request, columns = request._replace(**{k: given[k] for k in by_row}), read_columns(**given)
    y, risks = columns["y_true"], list(request.risks.values())
    outcomes = given_outcomes(y, columns.get("y_pred"), columns.get("y_score"), risks)
    hint_if_never_right(outcomes, risks)
    if request.baseline is not None:
        outcomes = replace(outcomes, baseline=_baseline_outcomes(y, columns["baseline"], risks))
    outcomes = _with_groups_and_time(outcomes, request)
    # In a period, a model that is retrained as it goes has seen the earlier of these rows.
    assumed = FIXED_MODEL if request.time is None else ("fixed_model",)
    targets = digest(y, outcomes.groups, outcomes.subgroups, text=spelled_out)
    return issue_certificate(
        _bounded(outcomes, request),
        model=name or _UNNAMED,
        baseline=None if request.baseline is None else _UNNAMED,
        data_digest=_with_time(targets, outcomes),
        model_digest=_answers_digest(outcomes),
        assumptions=(*assumed, "given_answers"),
    )


def _is_model(baseline: Any) -> bool:
    return hasattr(baseline, "predict") or callable(baseline)


def _is_streamed(model: Any, X: Any, request: Request) -> bool:
    """Say whether X is to be read a block at a time. Refuse a Dask collection that cannot be."""
    causes = {
        "groups may span partitions": request.groups is not None,
        "An AUC compares rows across partitions": needs_scores(request.risks.values()),
        "Intervals are not read in blocks": needs_intervals(model, request.risks.values()),
        "A baseline is compared row by row": request.baseline is not None,
        "A period is cut by the order of all its rows": request.time is not None,
    }
    cause = next((cause for cause, applies in causes.items() if applies), None)
    if cause is not None and is_lazy(X):
        raise ValueError(
            f"{cause}, so X must be in memory: pass X.compute(). Or compute the answers yourself, "
            "and pass them to certify_predictions."
        )
    return cause is None and (is_lazy(X) or is_large(X))


def _baseline_outcomes(y: NDArray, given: NDArray, risks: list[Risk]) -> Outcomes:
    if not needs_scores(risks):
        return given_outcomes(y, given, None, risks)
    if not all(needs_scores([risk]) for risk in risks):
        raise ValueError(
            "baseline holds either answers or scores, so compare the AUC in a call of its own. "
            "For both claims to hold together, halve delta in each call."
        )
    return given_outcomes(y, None, given, risks)


def _baseline_checks(case: Case) -> list[dict[str, Any]]:
    """Look for signs that the baseline has seen these rows, and say which model is meant."""
    checks = run_checks(case, [seen_rows])
    for check in checks:
        check["subject"] = check["subject"].replace("the model", "the baseline", 1)
        check["cause"] = check["cause"] and check["cause"].replace("the model", "the baseline", 1)
    return checks


def _with_groups_and_time(outcomes: Outcomes, request: Request) -> Outcomes:
    """Add each row's group, subgroup and time."""
    n = len(outcomes)
    if request.groups is not None:
        outcomes = replace(outcomes, groups=read_groups(request.groups, n))
    if request.subgroups is not None:
        names, codes = read_subgroups(request.subgroups, n)
        outcomes = replace(outcomes, subgroups=codes, subgroup_names=names)
    if request.time is not None:
        outcomes = replace(outcomes, time=read_time(request.time, n))
    return outcomes


def _bounded(outcomes: Outcomes, request: Request) -> Bounds:
    if outcomes.baseline is not None:
        risks = list(request.risks.values())
        refuse_renamed_classes(outcomes.baseline, risks)
        hint_if_never_right(outcomes.baseline, risks, "baseline")
        _refuse_reversed_scores(outcomes.baseline, request.risks)
    has_own_errors = outcomes.predicted is not None and outcomes.baseline is None
    by_class = has_own_errors and len(outcomes.classes) <= MOST_CLASSES
    return bound_outcomes(
        outcomes, request.risks, request.delta, recorded=request.recorded, by_class=by_class
    )


def _refuse_reversed_scores(baseline: Outcomes, risks: Mapping[str, Risk]) -> None:
    """Stop scores that are plainly those of the other class, which any model would beat."""
    if baseline.scores is None or baseline.scores.ndim > 1:
        return
    for risk in Task.on(baseline, risks, delta=1.0).risks.values():
        units = risk._units(baseline, np.arange(len(baseline)), baseline)
        if units and units.estimate and is_reversed(1 - units.estimate, len(units.losses)):
            raise ValueError(
                f"The baseline's {risk._wording()} is {1 - units.estimate:.2f}, so its scores seem "
                "to be those of another class. Negate them, so that this class scores higher."
            )


def _with_time(data_digest: str, outcomes: Outcomes) -> str:
    if outcomes.time is None:
        return data_digest
    return digest(data_digest, in_one_unit(outcomes.time))


def _answers_digest(outcomes: Outcomes) -> str:
    both = [outcomes] if outcomes.baseline is None else [outcomes, outcomes.baseline]
    outputs = (output for own in both for output in (own.predicted, own.scores))
    return digest(*(for_digest(output) for output in outputs if output is not None))


def _training_hashes(X_train: Any, X: Any) -> NDArray:
    """Hash the training rows, unless their form would keep any from matching a row of X."""
    if not is_lazy(X_train):
        sized = isinstance(X_train, Sized) and not isinstance(X_train, str)
        if not (sized and count_rows(X_train)):
            raise ValueError(f"X_train must hold rows, as X does; got {X_train!r}.")
    for read in (column_names, lambda rows: rows.shape[1:] if hasattr(rows, "shape") else None):
        theirs, own = read(X_train), read(X)  # a list has no shape, and an array no names
        if None not in (theirs, own) and theirs != own:
            raise ValueError(f"X_train must have the same columns as X; got {theirs} and {own}.")
    return hashes_of(X_train)


def check_delta(delta: Any) -> None:
    """Refuse a δ that is no probability."""
    if not FRACTION.accepts(delta):
        raise ValueError(f"delta must be {FRACTION.text}; got {delta!r}.")
