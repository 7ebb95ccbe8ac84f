"""Check a stored certificate against its model and its data."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from math import isclose
from typing import Any, NamedTuple

from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from ._certificate import DESCRIPTIVE, Certificate, warn_if_void
from ._certify import certify
from ._core._arguments import data_digest, make_sample
from ._core._attributes import stored_payment, stored_resampling, task_of
from ._core._certification import issue_certificate
from ._core._containers import count_rows, indexable_rows, is_lazy
from ._core._contract import CertifiedEstimator
from ._core._fingerprint import digest
from ._core._records import Proof
from ._core._sample import Sample
from ._core._task import Task
from ._reporting._codes import breach_notice
from ._selection._selector import PACBayesModelSelector
from ._selection._steps import Steps, leading_steps, transform, working_steps
from ._streaming._blocks import Blocks
from ._streaming._draw import Draw
from .risks._base import from_record


class Audit(NamedTuple):
    """A certificate that has been recomputed, and what it was recomputed from."""

    certificate: Certificate
    estimator: CertifiedEstimator
    sample: Sample
    task: Task
    evidence: Proof


def verify_certificate(
    model: Any,
    X: Any,
    y: Any,
    *,
    groups: Any = None,
    subgroups: Any = None,
    certificate: Certificate | None = None,
    risk: Any = None,
) -> bool:
    """Recompute a certificate from its model and its data, without training.

    It notices changed data, weights and terms. It cannot see how the data was collected or
    what else was tried, so the certificate's assumptions remain for the auditor to check.
    Another library's model is known only by its answers on the bound rows.

    Parameters
    ----------
    model : fitted estimator, selector or Pipeline
        The holder of the certificate, or the model that `certify` was given.
    X, y : array-like
        What ``fit`` or `certify` was given, in the same order. X must again be dense, or again
        be sparse. A Dask array or frame must have the same partitions.
    groups, subgroups : array-like, optional
        Likewise, if there were any.
    certificate : Certificate, optional
        The one that `certify` returned, or a copy of the model's own that you kept elsewhere.
    risk : optional
        What `certify` was given. It is needed only for a `Loss`, whose function is not stored.

    Returns
    -------
    bool
        True. Every failure raises, so that it cannot be overlooked.

    Raises
    ------
    ValueError
        If anything differs, or the certificate has ``breaches``. The message names the cause.
    """
    if certificate is not None and not isinstance(certificate, Certificate):
        raise ValueError("certificate must be a Certificate; see Certificate.from_dict.")
    if certificate is not None and certificate.method == "transfer":
        raise ValueError(
            "A transferred certificate rests on two models. Verify the certified one, call "
            "transfer_certificate again, and compare the two results by ==."
        )
    if certificate is not None and "fixed_model" in certificate.assumptions:
        _recertify(certificate, model, X, y, groups, subgroups, risk)
        return True
    _, final, stored = _opened(model)
    if hasattr(final, "_drawn_"):
        held = _restream(stored, model, X, y, groups, subgroups)
    else:
        held = audit(model, X, y, groups, subgroups).certificate
    if certificate is not None and certificate != held:
        raise _refusal("the model holds another certificate than the one that was given")
    return True


def _recertify(
    stored: Certificate, model: Any, X: Any, y: Any, groups: Any, subgroups: Any, risk: Any
) -> None:
    _check_arguments(stored, groups, subgroups)
    if risk is None:
        risk = {name: from_record(claim.risk) for name, claim in stored.claims.items()}
    fresh = certify(model, X, y, risk=risk, delta=stored.delta, groups=groups, subgroups=subgroups)
    _check_arguments(fresh, groups, subgroups)
    if fresh.data_digest != stored.data_digest:
        raise _refusal(
            "the data or its partitions have changed" if is_lazy(X) else "the data has changed"
        )
    if fresh.model_digest != stored.model_digest:
        raise _refusal("the model's answers have changed")
    _compare(stored, fresh)


def _restream(
    stored: Certificate, model: Any, X: Any, y: Any, groups: Any, subgroups: Any
) -> Certificate:
    """Verify a fit that trained on a draw of the rows, and streamed over the others."""
    final = _opened(model)[1]
    _check_arguments(stored, groups, subgroups)
    # In an ordinary Pipeline, fit met the rows after these steps, and still not in memory.
    while isinstance(model, Pipeline) and not (model[-1] is final and final._drawn_["with_steps"]):
        for step in working_steps(leading_steps(model)):
            X = step.transform(X)
        model = model[-1]
    stages = _opened(model)[0]
    blocks = Blocks(X, y, subgroups)
    if (n := sum(blocks.sizes)) != len(final.prior_mask_):
        raise _refusal(f"the data has {n} rows, and the fit had {len(final.prior_mask_)}")
    draw, inner = (
        Draw.of(blocks, final.prior_mask_),
        Certificate.from_dict(final._drawn_["certificate"]),
    )
    _replay(stages, final, inner, final._drawn_["prior_mask"], *draw.rows[:2], None, None)
    fresh = draw.certificate(getattr(model, "certified_estimator_", model), final, inner)[0]
    if fresh.data_digest != stored.data_digest:
        raise _refusal("the data or its partitions have changed")
    _compare(stored, fresh)
    return stored


def _check_arguments(stored: Certificate, groups: Any, subgroups: Any) -> None:
    if stored.breaches:
        raise ValueError(f"The certificate does not verify: {breach_notice(stored.breaches)}")
    if (stored.unit == "groups") != (groups is not None):
        raise _refusal(f"it is by {stored.unit}, so pass groups exactly if it was made with them")
    if any(claim.subgroups for claim in stored.claims.values()) != (subgroups is not None):
        raise _refusal("pass subgroups exactly if it was made with them")


def _compare(stored: Certificate, fresh: Certificate) -> None:
    claimed = {k: v for k, v in stored.to_dict().items() if k not in DESCRIPTIVE}
    for difference in _differences(claimed, fresh.to_dict(), "certificate"):
        raise _refusal(difference)


def audit(model: Any, X: Any, y: Any, groups: Any, subgroups: Any, *, strict: bool = True) -> Audit:
    """Verify the certificate that a model holds. Unless `strict`, a breach only warns."""
    stages, final, stored = _opened(model)
    if hasattr(final, "_drawn_"):
        raise ValueError(
            "This model was certified on rows that are not in memory, so there are no margins or "
            "terms to show."
        )
    if not strict:
        warn_if_void(stored)
        stored = Certificate.from_dict(stored.__getstate__() | {"breaches": []})
    return _replay(stages, final, stored, final.prior_mask_, X, y, groups, subgroups)


def _opened(model: Any) -> tuple[list[Steps], Any, Certificate]:
    """Find the steps that X passes, the certified estimator, and the certificate."""
    if not hasattr(model, "fit"):
        raise ValueError("This model holds no certificate. Pass the one from certify too.")
    check_is_fitted(model)
    stages, final, holders = _unwrap(model)
    try:
        return stages, final, holders[0].certificate_
    except AttributeError as error:
        raise _refusal("a refitted model has none; verify the certified_estimator_") from error


def _replay(
    stages: list[Steps],
    final: Any,
    stored: Certificate,
    mask: Any,
    X: Any,
    y: Any,
    groups: Any,
    subgroups: Any,
) -> Audit:
    _check_arguments(stored, groups, subgroups)
    if (n := count_rows(y)) != len(mask):
        raise _refusal(f"the data has {n} rows, and the model was fitted on {len(mask)}")
    X = indexable_rows(X)
    try:
        targets = final._read_targets(y)
        sample = make_sample(X, targets, None, groups, mask, subgroups=subgroups, warn=False)
    except ValueError as error:
        raise _refusal(f"fit would not have taken this data ({error})") from error
    for steps in stages:
        X, rows = transform(steps, X), sample.rows
        if sample.digest != stored.data_digest:  # in an ordinary Pipeline, fit saw only this X
            sample = replace(
                sample, digest=data_digest(X, rows.y, mask, rows.groups, rows.subgroups)
            )
    if sample.digest != stored.data_digest:
        raise _refusal("the data or its split has changed")
    if sample.classes is not None and list(sample.classes) != list(final.classes_):
        raise _refusal("the labels have changed")
    sample = replace(sample, mask_given="blind_mask" in stored.assumptions)
    sample = sample.with_features(final._read(X, reset=False))
    if (resampled := stored_resampling(final)) is not None:
        sample = sample.with_resampled_prior(*resampled)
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
    _compare(stored, fresh)
    return Audit(stored, final, sample, task, evidence)


def _unwrap(model: Any) -> tuple[list[Steps], CertifiedEstimator, list[Any]]:
    """Find the steps that X passes, the certified estimator, and all that hold its certificate."""
    stages, holders = [], []
    while isinstance(model, Pipeline | PACBayesModelSelector):
        if isinstance(model, PACBayesModelSelector):
            holders.append(model)
            model = model.best_estimator_
            continue
        if steps := leading_steps(model):
            stages.append(steps)
        model = model[-1]
    if not isinstance(model, CertifiedEstimator):
        raise ValueError(
            f"{type(model).__name__} is no estimator of skpacbayes, so it holds no certificate. "
            "For one from certify, pass certificate= too."
        )
    return stages, model, [*holders, model]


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
