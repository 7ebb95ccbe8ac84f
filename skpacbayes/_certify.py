"""Certify a model that is already trained."""

from collections.abc import Mapping, Sized
from contextlib import suppress
from dataclasses import replace
from typing import Any

from numpy.typing import NDArray

from ._certificate import Certificate, withdraw_if_breached
from ._certifiers._held_out import bound_outcomes
from ._core._arguments import Targets, make_sample
from ._core._certification import describe, issue_certificate
from ._core._containers import count_rows, indexable_rows, is_lazy, refuse_misaligned
from ._core._fingerprint import digest
from ._core._parameters import FRACTION
from ._leaks import Case, run_checks
from ._streaming._blocks import hashes_of, is_large
from ._streaming._certify import certify_streamed
from ._wrapping._answers import FIXED_MODEL, MOST_CLASSES, for_digest, outcomes_of, targets_of
from ._wrapping._inspection import without_empty_rows
from .risks import Risk
from .risks._base import needs_scores
from .risks._names import named_risks


def certify(
    model: Any,
    X: Any,
    y: Any,
    *,
    risk: Any = "error",
    delta: float = 0.05,
    groups: Any = None,
    subgroups: Any = None,
    X_train: Any = None,
) -> Certificate:
    """Bound the risks of a trained model, on rows that it has never seen.

    Every row counts. A loss that can only be 0 or 1 gets the exact binomial tail, and any other
    the betting bound. Choose the model and the risks before you look at these rows.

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
    risk : str, a risk or a dict of them, default="error"
        What to bound: "error" (or "accuracy"), "balanced" (or "balanced_accuracy"), "recall",
        "precision", "f1", "roc_auc", or see `skpacbayes.risks`. A regressor needs a `Loss`. For an
        AUC alone, a plain function gives scores: one a row for the positive class, or one a class.
    delta : float, default=0.05
        The probability that any of the claims is false.
    groups : array-like of shape (n_samples,), optional
        Ids of independent groups of dependent rows. The bounds are then on the mean over groups.
    subgroups : array-like of shape (n_samples,), optional
        A category for each row, such as a sex or a site. Every risk is bounded within each too.
    X_train : array-like of shape (n_train, ...), optional
        The rows that the model was trained or tuned on, in the same form as X. If X shares more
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
    return certify_model(model, X, y, named_risks(risk), delta, groups, subgroups, X_train=X_train)


def certify_model(
    model: Any,
    X: Any,
    y: Any,
    risks: Mapping[str, Risk],
    delta: float,
    groups: Any,
    subgroups: Any,
    *,
    X_train: Any = None,
    recorded: Certificate | None = None,
) -> Certificate:
    """Do what `certify` does. `recorded` is the certificate that is being verified, if one is."""
    check_delta(delta)
    if is_lazy(X) and groups is not None:
        raise ValueError("groups may span partitions, so X must be in memory: pass X.compute().")
    if (ranks := needs_scores(risks.values())) and is_lazy(X):
        raise ValueError(
            "An AUC compares rows across partitions, so X must be in memory: pass X.compute(), or "
            "a random sample of it."
        )
    refuse_misaligned(X, y, groups=groups, subgroups=subgroups)
    trained_on = None if X_train is None else _training_hashes(X_train, X)
    if is_lazy(X) or (is_large(X) and groups is None and not ranks):
        return certify_streamed(model, X, y, subgroups, risks, delta, trained_on, recorded)
    X, y, groups, subgroups = without_empty_rows(model, indexable_rows(X), y, groups, subgroups)
    outcomes = outcomes_of(model, X, targets_of(y, X), list(risks.values()))
    sample = make_sample(X, Targets(outcomes.y, outcomes.kind), groups=groups, subgroups=subgroups)
    predicted, scores = outcomes.predicted, outcomes.scores
    outcomes = replace(sample.outcomes(sample.rows), predicted=predicted, scores=scores)
    by_class = predicted is not None and len(outcomes.classes) <= MOST_CLASSES
    certificate = issue_certificate(
        bound_outcomes(outcomes, risks, delta, recorded=recorded, by_class=by_class),
        model=describe(model),
        data_digest=sample.digest,
        model_digest=digest(*(for_digest(own) for own in (predicted, scores) if own is not None)),
        assumptions=FIXED_MODEL,
    )
    return withdraw_if_breached(certificate, run_checks(Case(model, sample, trained_on=trained_on)))


def _training_hashes(X_train: Any, X: Any) -> NDArray:
    """Hash the training rows, unless their form would keep any from matching a row of X."""
    if not is_lazy(X_train):
        sized = isinstance(X_train, Sized) and not isinstance(X_train, str)
        if not (sized and count_rows(X_train)):
            raise ValueError(f"X_train must hold rows, as X does; got {X_train!r}.")
    for read in (lambda rows: list(rows.columns), lambda rows: rows.shape[1:]):
        with suppress(AttributeError):  # a list has no shape, and an array no names
            if read(X_train) != read(X):
                raise ValueError(
                    f"X_train must have the same columns as X; got {read(X_train)} and {read(X)}."
                )
    return hashes_of(X_train)


def check_delta(delta: Any) -> None:
    """Refuse a δ that is no probability."""
    if not FRACTION.accepts(delta):
        raise ValueError(f"delta must be {FRACTION.text}; got {delta!r}.")
