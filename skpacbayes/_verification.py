"""Check a stored certificate against its model and its data."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from math import isclose
from typing import Any

from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from ._callers import Callers
from ._certificate import DESCRIPTIVE, Certificate, amended
from ._certify import Request, certify_answers, certify_model
from ._core._arguments import make_sample
from ._core._containers import count_rows, indexable_rows, is_lazy
from ._core._fingerprint import digest
from ._core._nesting import Steps, leading_steps, unwrap, working_steps
from ._core._sample import Sample
from ._core._task import Payment, Task
from ._driver._candidate import Candidate, Winner
from ._driver._run import CertifiedFit, run
from ._driver._split import Data
from ._driver._steps import transform
from ._reporting._codes import breach_notice
from ._streaming._blocks import Blocks
from .base import CertifiedEstimator
from .risks import Risk
from .risks._base import from_record
from .risks._names import named_risks

_REFUSAL = "The certificate does not verify: "


def verify_certificate(
    model: Any,
    X: Any,
    y: Any,
    *,
    groups: Any = None,
    subgroups: Any = None,
    certificate: Certificate | None = None,
    risk: Any = None,
    baseline: Any = None,
    time: Any = None,
    y_score: Any = None,
) -> bool:
    """Recompute a certificate from its model and its data, without training.

    It notices changed data, weights and terms. It cannot see how the data was collected or
    what else was tried, so the certificate's assumptions remain for the auditor to check.
    Another library's model is known only by its answers on the bound rows.

    Parameters
    ----------
    model : fitted estimator, selector or Pipeline
        The holder of the certificate, or the model that `certify` was given. For a certificate
        from `certify_predictions`, pass its ``y_pred`` here, and None as X.
    X, y : array-like
        What ``fit`` or `certify` was given, in the same order. X must again be dense, or again
        be sparse. A Dask array or frame must have the same partitions.
    groups, subgroups : array-like, optional
        Likewise, if there were any.
    certificate : Certificate, optional
        The one that `certify` returned, or a copy of the model's own that you kept elsewhere.
    risk : optional
        What `certify` was given. It is needed only for a `Loss`, whose function is not stored.
    baseline, time, y_score : optional
        What `certify` or `certify_predictions` was given, if anything.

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
        risks = _stored_risks(certificate) if risk is None else named_risks(risk)
        request = Request(risks, certificate.delta, groups, subgroups, baseline, time, certificate)
        _recertify(certificate, model, X, y, y_score, request)
        return True
    held = _opened(model)[2]
    _refuse_breached(held)
    recompute(model, X, y, groups, subgroups)
    if certificate is not None and certificate != held:
        raise _refusal("the model holds another certificate than the one that was given")
    return True


def _stored_risks(stored: Certificate) -> dict[str, Risk]:
    return {name: from_record(claim.risk) for name, claim in vars(stored)["claims"].items()}


def _recertify(
    stored: Certificate, model: Any, X: Any, y: Any, y_score: Any, request: Request
) -> None:
    _refuse_breached(stored)
    _check_arguments(stored, request.groups, request.subgroups)
    made_with = {"baseline": stored.baseline is not None, "time": stored.method == "period"}
    for name, expected in made_with.items():
        _check_given(name, getattr(request, name), expected=expected)
    from_answers = "given_answers" in stored.assumptions
    if from_answers and X is not None:
        raise _refusal(
            "it was made from answers alone, so call verify_certificate(y_pred, None, y_true, "
            "certificate=certificate)"
        )
    try:
        if from_answers:
            fresh = certify_answers(y, model, y_score, request)
        else:
            fresh = certify_model(model, X, y, request)
    except KeyError as error:
        raise _refusal(f"the data or the risks have changed, as it has no terms {error}") from error
    _refuse_breached(fresh)
    if fresh.data_digest != stored.data_digest:
        raise _refusal(
            "the data or its partitions have changed" if is_lazy(X) else "the data has changed"
        )
    if fresh.model_digest != stored.model_digest:
        raise _refusal("the model's answers have changed")
    _compare(stored, fresh)


def recompute(model: Any, X: Any, y: Any, groups: Any, subgroups: Any) -> CertifiedFit:
    """Run the driver with the stored model in the place of training, and compare the results.

    A certificate with breaches is recomputed as it stands, with trivial bounds.
    """
    stages, final, stored = _opened(model)
    _check_arguments(stored, groups, subgroups)
    data, inner = Data(X, y, None, groups, subgroups, final.prior_mask_, recorded=stored), stored
    if (drawn := getattr(final, "_drawn_", None)) is not None:
        inner = Certificate.from_dict(drawn["certificate"])
        data = data._replace(prior_mask=drawn["prior_mask"], drawn=final.prior_mask_)
    data, steps = _as_fit_met_it(data, stages, final, stored)
    fitted_model = Pipeline([*steps, ("certified", final)]) if steps else final
    replay = Replay([Candidate(fitted_model)], inner, stored.n_priors if drawn else 1)
    try:
        certified = run(replay, data, Callers())
    except (KeyError, IndexError) as error:
        raise _refusal(f"its terms are incomplete or out of range ({error})") from error
    except ValueError as error:
        if str(error).startswith(_REFUSAL):
            raise
        raise _refusal(f"the data or the terms are not such as fit takes ({error})") from error
    fresh = certified.certificate
    if stored.breaches:
        fresh = amended(fresh, breaches=stored.breaches)
    else:
        _refuse_breached(fresh)
    if fresh.data_digest != stored.data_digest:
        raise _refusal("the data or its partitions have changed")
    _compare(stored, fresh)
    return certified._replace(certificate=stored)


@dataclass(frozen=True, eq=False)
class Replay:
    """Give the driver a stored model, with the payment and the choices that it has recorded."""

    candidates: Sequence[Candidate]
    stored: Certificate  # of a streamed fit, that on the drawn rows
    outer_count: int

    def run(self, sample: Sample) -> Winner:
        """Check that the data and the weights are those of the certificate, and measure again."""
        (candidate,), stored = self.candidates, self.stored
        final, method = candidate.estimator, candidate.method
        if sample.digest != stored.data_digest:
            raise _refusal("the data or its split has changed")
        if list(sample.classes) != list(getattr(final, "classes_", ())):
            raise _refusal("the labels have changed")
        X = final._read_query(transform(leading_steps(candidate.model), sample.rows.X))
        sample = replace(sample, mask_given="blind_mask" in stored.assumptions).with_features(X)
        if (resampled := final._resampled_) is not None:
            sample = sample.with_stored_prior(resampled["X"], resampled["y"])
        fitted = method.restore(final)
        if digest(*fitted.arrays(sample)) != stored.model_digest:
            raise _refusal("the model's weights have changed")
        if not fitted.rests_on(sample):
            raise _refusal("the pipeline's steps have changed")
        payment = Payment(final._search_["n_priors"], final._search_["cost"])
        task, proof = Task.of(final, sample, payment, stored), method.proof(fitted, sample)
        return Winner(candidate, candidate.model, fitted, proof, sample, task, self.outer_count)


def _as_fit_met_it(
    data: Data, stages: list[Steps], final: Any, stored: Certificate
) -> tuple[Data, Steps]:
    """Run the steps of plain pipelines, which came before ``fit``. Give the steps that are left."""
    X, n = data.X, len(final.prior_mask_)
    if data.drawn is not None:
        while len(stages) > final._drawn_["with_steps"]:
            for step in working_steps(stages.pop(0)):  # X is still not in memory after them
                X = step.transform(X)
        rows = sum(Blocks(X, data.y, data.subgroups).sizes)
    else:
        X, rows = indexable_rows(X), count_rows(data.y)
    if rows != n:
        raise _refusal(f"the data has {rows} rows, and the model was fitted on {n}")
    # A selector's winner is a plain pipeline too, so only the digest tells where fit began.
    while (
        stages and data.drawn is None and _digest(data._replace(X=X), final) != stored.data_digest
    ):
        X = transform(stages.pop(0), X)
    steps = [step for stage in stages for step in working_steps(stage)]
    return data._replace(X=X), [(f"step{i}", step) for i, step in enumerate(steps)]


def _digest(data: Data, final: Any) -> str:
    try:
        if (counted := final._method().counted_rows(data.X, data.y)) is not None:
            data = data.only(counted)
        targets = final._read_targets(data.y)
        arguments = data.X, targets, None, data.groups, data.prior_mask
        return make_sample(*arguments, subgroups=data.subgroups).digest
    except ValueError as error:
        raise _refusal(f"fit would not have taken this data ({error})") from error


def _refuse_breached(certificate: Certificate) -> None:
    if certificate.breaches:
        raise ValueError(f"{_REFUSAL}{breach_notice(certificate.breaches, certificate.checks)}")


def _check_arguments(stored: Certificate, groups: Any, subgroups: Any) -> None:
    _check_given("groups", groups, expected=stored.unit == "groups")
    claims = vars(stored)["claims"].values()
    _check_given("subgroups", subgroups, expected=any(claim.subgroups for claim in claims))


def _check_given(name: str, value: Any, *, expected: bool) -> None:
    if expected and value is None:
        raise _refusal(f"pass {name}, the same as it was made with")
    if not expected and value is not None:
        raise _refusal(f"it was made without {name}, so do not pass {name}")


def _compare(stored: Certificate, fresh: Certificate) -> None:
    claimed = {k: v for k, v in stored.__getstate__().items() if k not in DESCRIPTIVE}
    for difference in _differences(claimed, fresh.__getstate__(), "certificate"):
        raise _refusal(difference)


def _opened(model: Any) -> tuple[list[Steps], Any, Certificate]:
    """Find each pipeline's steps that X passes, the certified estimator, and the certificate."""
    if not hasattr(model, "fit"):
        raise ValueError("This model holds no certificate. Pass the one from certify too.")
    check_is_fitted(model)
    nesting = unwrap(model)
    if not isinstance(nesting.final, CertifiedEstimator):
        raise ValueError(
            f"{type(nesting.final).__name__} is no estimator of skpacbayes, so it holds no "
            "certificate. For one from certify, pass certificate= too."
        )
    if nesting.has_steps_before_frozen:
        raise _refusal("a frozen model's is not about the steps before it; verify that model alone")
    if nesting.is_refitted or nesting.certificate is None:
        raise _refusal("a refitted model has none; verify the certified_estimator_")
    return nesting.stages, nesting.final, nesting.certificate


def _refusal(cause: str) -> ValueError:
    return ValueError(f"{_REFUSAL}{cause}.")


def _differences(stored: Any, fresh: Any, path: str) -> Iterator[str]:
    """Check what a certificate holds, allowing for another machine's rounding.

    An earlier release may have recorded less than today's: fewer terms and details, and None for
    a claim's estimate or method, or for the table of answers.
    """
    if stored is None and path.endswith((".estimate", ".method", ".confusion")):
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
