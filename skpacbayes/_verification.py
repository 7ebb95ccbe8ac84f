"""Check a stored certificate against its model and its data."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from math import isclose
from typing import Any, NamedTuple

from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from ._certificate import DESCRIPTIVE, Certificate
from ._core._arguments import make_sample
from ._core._containers import indexable_rows
from ._core._contract import CertifiedEstimator
from ._core._fingerprint import digest
from ._core._install import stored_payment, task_of
from ._core._issue import issue_certificate
from ._core._records import Evidence
from ._core._sample import Sample
from ._core._task import Task
from ._selection._plan import final_step, leading_steps
from ._selection._selector import PACBayesModelSelector
from ._selection._steps import transform


class Audit(NamedTuple):
    """A certificate that has been recomputed, and what it was recomputed from."""

    certificate: Certificate
    estimator: CertifiedEstimator
    sample: Sample
    task: Task
    evidence: Evidence


def verify_certificate(model: Any, X: Any, y: Any, *, groups: Any = None) -> bool:
    """Recompute a model's certificate from its weights and its training data, without training.

    It notices changed data, weights and terms. It cannot see how the data was collected or
    what else was tried, so the certificate's assumptions remain for the auditor to check.
    The model inside a `HoldoutClassifier` is known only by its answers on the bound rows.

    Parameters
    ----------
    model : fitted estimator, selector or Pipeline
        The holder of the certificate.
    X, y : array-like
        What ``fit`` was given, in the same order. X must again be dense, or again be sparse.
    groups : array-like, optional
        The groups, if ``fit`` was given any.

    Returns
    -------
    bool
        True. Every failure raises, so that it cannot be overlooked.

    Raises
    ------
    ValueError
        If anything differs. The message names it.
    """
    audit(model, X, y, groups)
    return True


def audit(model: Any, X: Any, y: Any, groups: Any) -> Audit:
    """Do the work of `verify_certificate`."""
    check_is_fitted(model)
    stages, final, holders = _unwrap(model)
    stored = holders[0].certificate_
    if any(holder.certificate_ != stored for holder in holders[1:]):
        raise _refusal("the selector and its best estimator hold different certificates")
    if (stored.unit == "groups") != (groups is not None):
        raise _refusal(f"it is by {stored.unit}, so pass groups exactly if fit had them")
    mask = final.prior_mask_
    if len(y) != len(mask):
        raise _refusal(f"the data has {len(y)} rows, and the model was fitted on {len(mask)}")
    X = indexable_rows(X)
    try:
        targets = final._read_targets(y)
        sample = make_sample(X, targets, None, groups, mask, prior_fraction=0, seed=0, warn=False)
    except ValueError as error:
        raise _refusal(f"fit would not have taken this data ({error})") from error
    for steps in stages:
        X, rows = transform(steps, X), sample.rows
        if sample.digest != stored.data_digest:  # in an ordinary Pipeline, fit saw only this X
            sample = replace(sample, digest=digest(X, rows.y, mask, rows.groups))
    if sample.digest != stored.data_digest:
        raise _refusal("the data or its split has changed")
    if sample.classes is not None and list(sample.classes) != list(final.classes_):
        raise _refusal("the labels have changed")
    sample = replace(sample, mask_given="blind_mask" in stored.assumptions)
    sample = sample.with_features(final._read(X, reset=False))
    fitted = final._restore()
    arrays = fitted.arrays(sample)
    if digest(*arrays) != stored.model_digest:
        raise _refusal("the model's weights have changed")
    if not fitted.rests_on(sample):
        raise _refusal("the pipeline's steps have changed")
    task = task_of(final, sample, stored_payment(final))
    try:
        evidence = final._evidence(fitted, sample)
        replay = replace(task, recorded=stored.terms)
        fresh = issue_certificate(final, arrays, evidence, sample, replay)
    except (KeyError, IndexError, ValueError) as error:
        raise _refusal(f"its terms are incomplete or out of range ({error})") from error
    claimed = {k: v for k, v in stored.to_dict().items() if k not in DESCRIPTIVE}
    for difference in _differences(claimed, fresh.to_dict(), "certificate"):
        raise _refusal(difference)
    return Audit(stored, final, sample, task, evidence)


def _unwrap(model: Any) -> tuple[list[Pipeline], CertifiedEstimator, list[Any]]:
    """Find the steps that X passes, the certified estimator, and all that hold its certificate."""
    stages, holders = [], []
    while isinstance(model, Pipeline | PACBayesModelSelector):
        if isinstance(model, PACBayesModelSelector):
            holders.append(model)
            model = model.best_estimator_
            continue
        if (steps := leading_steps(model)) is not None:
            stages.append(steps)
        model = model[-1]
    final = final_step(model)[1]
    return stages, final, [*holders, final]


def _refusal(cause: str) -> ValueError:
    return ValueError(f"The certificate does not verify: {cause}.")


def _differences(stored: Any, fresh: Any, path: str) -> Iterator[str]:
    """Check what a certificate holds, allowing for another machine's rounding.

    An earlier release may have recorded less than today's: fewer terms, and no estimates.
    """
    if stored is None and path.endswith(".estimate"):
        return
    if isinstance(fresh, Mapping) and isinstance(stored, Mapping) and stored.keys() <= fresh.keys():
        for key in stored:
            yield from _differences(stored[key], fresh[key], f"{path}.{key}")
    elif isinstance(fresh, list) and isinstance(stored, list) and len(stored) == len(fresh):
        for i, pair in enumerate(zip(stored, fresh, strict=True)):
            yield from _differences(*pair, f"{path}[{i}]")
    elif stored != fresh:
        numbers = isinstance(stored, float) and isinstance(fresh, float)
        slack = 1e-6 if path.endswith(".kl") else 1e-12
        if not (numbers and isclose(stored, fresh, rel_tol=1e-6, abs_tol=slack)):
            yield f"{path} is {stored!r}, but recomputes as {fresh!r}"
