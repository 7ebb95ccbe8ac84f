"""Pass a certificate on to a model that mostly agrees with the certified one."""

from dataclasses import replace
from datetime import date
from math import nextafter
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from ._certificate import Certificate, amended, withdraw_if_breached
from ._certifiers._held_out import bound_outcomes
from ._certify import check_delta
from ._core._arguments import Targets, make_sample
from ._core._certification import describe
from ._core._containers import indexable_rows
from ._core._fingerprint import digest
from ._core._nesting import unwrap
from ._leaks import Case, record_of, run_checks
from ._leaks._case import finding
from ._leaks._copies import copied_rows
from ._leaks._seen_rows import SEEN, has_seen, seen_rows
from ._version import __version__
from ._wrapping._answers import answers_of
from .risks import Error
from .risks._targets import Outcomes, TargetKind


def transfer_certificate(
    certified: Any, model: Any, X_unlabelled: Any, *, delta: float = 0.05
) -> Certificate:
    """Certify a model by how seldom it disagrees with a certified one, on unlabelled rows.

    A model errs only where the certified one errs or where the two disagree. So the new bound is
    the old one plus the binomial tail of the disagreements. It is always the looser of the two,
    and is of use where unlabelled rows are plenty.

    Parameters
    ----------
    certified : fitted estimator, selector or Pipeline of skpacbayes
        Its first risk must be the error rate, over rows and not groups. Of a selector, the
        ``certified_estimator_`` is taken.
    model : object with ``predict``, or callable
        The model to certify. It may have trained on all the labelled rows, as a selector with
        ``refit=True`` has.
    X_unlabelled : array-like of shape (n_samples, ...)
        Independent rows from the same population, which neither model has seen.
    delta : float, default=0.05
        The probability that the bound on the disagreement is false.

    Returns
    -------
    Certificate
        About `model`. Its ``delta`` is the sum of this one and the first certificate's.

    Examples
    --------
    >>> from skpacbayes import PACBayesModelSelector, PriorSVC, transfer_certificate
    >>> from skpacbayes.datasets import make_waveform
    >>> X, y = make_waveform(2000, binary=True, random_state=0)
    >>> search = PACBayesModelSelector(PriorSVC(random_state=0), refit=True).fit(X, y)
    >>> unlabelled, _ = make_waveform(20_000, random_state=1)
    >>> transfer_certificate(search, search, unlabelled).risk_bound < 0.25
    True
    """
    check_delta(delta)
    reference, first = _certified_model(certified)
    if first.risk != "error" or first.unit != "rows":
        raise ValueError(
            f"Only a bound on the error rate over rows can be passed on; this one is on "
            f"{first.risk!r} over {first.unit}. Use certify, with labelled rows."
        )
    if first.delta + delta >= 1:
        raise ValueError(f"The two deltas add up to {first.delta + delta}; it must be below 1.")
    X = indexable_rows(X_unlabelled)
    ours, theirs = answers_of(reference, X), answers_of(model, X)
    if ours.shape != theirs.shape:
        raise ValueError(f"The models answer with shapes {ours.shape} and {theirs.shape}.")
    # The certified model's answers stand as the targets, so an error is a disagreement.
    case = Case(model, make_sample(X, Targets(np.zeros(len(ours)))))
    outcomes = Outcomes(ours, TargetKind(), theirs, originals=case.sample.originals_by(case.hashes))
    disagreement = bound_outcomes(outcomes, {"": Error()}, delta)
    apart, counted, stored = disagreement.risk_bound, disagreement.terms["risk_bound"], vars(first)
    bound = min(nextafter(stored["risk_bound"] + apart, 2), 1.0)
    name, claim = next(iter(stored["claims"].items()))
    terms = {
        "bound": bound,
        "certified_bound": stored["risk_bound"],
        "disagreement_bound": apart,
        "disagreements": counted["errors"],
        "n": counted["n"],
    }
    seen = has_seen(certified, X) or has_seen(model, X)
    checks = [record_of(seen_rows, finding(seen, SEEN))]
    passed = amended(
        first,
        risk_bound=bound,
        gibbs_bound=None,
        class_bounds=None,
        confusion=None,
        claims={
            name: replace(
                claim, bound=bound, estimate=None, subgroups={}, method="transfer", details={}
            )
        },
        delta=first.delta + float(delta),
        method="transfer",
        terms={"risk_bound": terms},
        assumptions=tuple(dict.fromkeys((*first.assumptions, "unseen_rows"))),
        data_digest=digest(first.data_digest, X),
        model_digest=digest(first.model_digest, theirs),
        model=describe(model),
        version=__version__,
        date=date.today().isoformat(),
    )
    return withdraw_if_breached(passed, [*checks, *run_checks(case, [copied_rows])])


def _certified_model(certified: Any) -> tuple[Any, Certificate]:
    """Find the model that a certificate is about, and that certificate."""
    if hasattr(certified, "fit"):
        check_is_fitted(certified)
    nesting = unwrap(certified, certified=True)
    if not isinstance(certificate := nesting.certificate, Certificate):
        raise ValueError(
            f"certified must be a fitted model that has a certificate_; got {certified!r}."
        )
    return nesting.as_model(), certificate
