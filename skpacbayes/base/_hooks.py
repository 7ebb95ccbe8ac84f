"""The `Method` of an estimator that writes ``train_prior``, and maybe the other two hooks."""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._certifiers._held_out import HeldOutCertifier, HeldOutProof
from .._core._method import Fitted, Method, Proof
from .._core._sample import SET_ASIDE, Sample, SampleRows, codes_of, stream
from .._core._scope import Bound, Certifier, Scope
from .._core._task import Task
from .._wrapping._answers import for_digest
from .._wrapping._inspection import refuse_mixing
from ..bounds import binomial_tail_bound
from ..risks._base import Detail
from ..risks._targets import Outcomes, TargetKind
from ._records import Evidence, Rows


@dataclass(frozen=True, eq=False)
class Trained(Fitted):
    """What the hooks returned."""

    prior: Any
    model: Any
    seed: int  # of the streams, since verification must draw what `evidence` drew

    def attributes(self) -> dict[str, Any]:
        """Store the objects as they are; their author answers for their pickles."""
        return {"prior_": self.prior, "model_": self.model, "_seed_": self.seed}

    def arrays(self, sample: Sample) -> Sequence[Any]:
        """Give the answers, since another author's weights have no stable form."""
        return [for_digest(self.answers(sample.bound))]

    def answers(self, rows: SampleRows) -> NDArray:
        """Predict a copy of some rows, since the model may work in place."""
        answers = np.asarray(self.model.predict(deepcopy(rows.X)))
        if answers.shape != rows.y.shape:
            raise ValueError(
                f"The model answers with shape {answers.shape}, but y has {rows.y.shape}."
            )
        return answers


@dataclass(frozen=True, eq=False)
class Hooks(Method):
    """Hand each hook a copy of the rows that it may see."""

    estimator: Any
    trains_on_bound_rows: bool  # else it is a hold-out

    def prior_share(self, *, with_steps: bool) -> float:
        """Give the estimator's own, which may be 0."""
        return self.estimator.prior_fraction or SET_ASIDE * with_steps

    @property
    def detail(self) -> Detail:
        """A model that has seen the bound rows is known only by a loss for each."""
        return Detail.COSTS if self.trains_on_bound_rows else Detail.PREDICTIONS

    def train(self, sample: Sample, task: Task) -> Trained:
        """Call ``train_prior``, and then ``train``."""
        seed, kind = sample.seed, sample.kind
        model = prior = self.estimator.train_prior(_handed(sample.prior, kind, seed, "train_prior"))
        if self.trains_on_bound_rows:  # on a copy, or training in place would move the prior along
            rows = _handed(sample.bound, kind, seed, "train")
            model = self.estimator.train(deepcopy(prior), rows)
        if not hasattr(model, "predict"):
            raise TypeError(f"The model needs a method predict; got {model!r}.")
        refuse_mixing(model, sample.bound.X)
        return Trained(prior, model, seed)

    def proof(self, fitted: Trained, sample: Sample) -> Proof:
        """Call ``evidence``, or for a hold-out take the model's answers."""
        bound, kind = sample.bound, sample.kind
        assumed = ("known_classes",) if len(kind.classes) else ()
        answers = fitted.answers(bound)
        if not self.trains_on_bound_rows:
            return HeldOutProof(HeldOutCertifier(answers), assumed)
        rows = _handed(bound, kind, fitted.seed, "evidence")
        evidence = self.estimator.evidence(fitted.prior, fitted.model, rows)
        certifier = OwnCertifier(evidence, Outcomes(bound.y, kind, answers).wrong)
        return Proof(certifier, (*assumed, "valid_proof"))

    def restore(self, estimator: Any) -> Trained:
        """Read ``prior_`` and ``model_``."""
        return Trained(estimator.prior_, estimator.model_, estimator._seed_)


def _handed(rows: SampleRows, kind: TargetKind, seed: int, method: str) -> Rows:
    """Copy rows out, so that nothing that is done to them can change the bound."""
    y, classes = kind.decode(rows.y), kind.attributes.get("classes_")
    # Numbered afresh: among all the rows, the numbers would tell of the other groups.
    groups = None if rows.groups is None else codes_of(rows.groups)
    X, y, weight, classes = deepcopy((rows.X, y, rows.weight, classes))
    return Rows(
        X=X, y=y, weight=weight, groups=groups, classes=classes, random=stream(seed, method)
    )


# Apply a third party's inequality, after checking what can be checked of it.


_ROUNDING = 1e-9
_SOLVER_SLACK = 1e-3  # of a bound that is found by a search
_OUR_TERMS = {"bound", "n", "empirical_loss", "gibbs_factor"}


class OwnCertifier(Certifier):
    """Bound a scope by an `Evidence`. `wrong` marks the bound rows on which ``predict`` errs."""

    def __init__(self, evidence: Evidence, wrong: NDArray) -> None:
        if not isinstance(evidence, Evidence):
            raise TypeError(f"evidence must return an Evidence; got {evidence!r}.")
        losses, factor = np.asarray(evidence.losses, float), evidence.gibbs_factor
        inside = (losses >= -_ROUNDING) & (losses <= 1 + _ROUNDING)
        if losses.shape != wrong.shape or not inside.all():
            raise ValueError(f"losses must be one number in [0, 1] for each of {len(wrong)} rows.")
        if factor is not None and not 1 <= factor < np.inf:
            raise ValueError(f"gibbs_factor must be at least 1; got {factor!r}.")
        if (losses[wrong] * (factor or 1) < 1 - _ROUNDING).any():
            raise ValueError(
                f"predict errs on a row whose loss is below {1 / (factor or 1):g}, so a bound on "
                "these losses is none on predict. Check losses and gibbs_factor."
            )
        if taken := _OUR_TERMS & evidence.terms.keys():
            raise ValueError(f"The certificate has terms of its own named {sorted(taken)}.")
        _check_floor(evidence, len(wrong))
        self.evidence, self.losses, self.wrong = evidence, losses.clip(0, 1), wrong
        self.randomised = factor is not None

    def method(self, scope: Scope) -> str:
        """Say that the inequality is not the library's."""
        return "own_inequality"

    def bound(self, scope: Scope) -> Bound:
        """Bound the mean loss of ``predict``."""
        (own,), factor = self.gibbs_bounds([scope]), self.evidence.gibbs_factor
        terms = {**own.terms, **({"gibbs_factor": factor} if factor else {})}
        return Bound(min(own.value * (factor or 1), 1.0), scope.mean(self.wrong), terms)

    def gibbs_bounds(self, scopes: Sequence[Scope]) -> list[Bound]:
        """Bound the mean of the given losses."""
        evidence, found = self.evidence, []
        for scope in scopes:
            if not (scope.zero_one or evidence.any_loss):
                raise ValueError(
                    "Groups and costs need an inequality for any loss in [0, 1]. If this one is, "
                    "say so with Evidence(..., any_loss=True)."
                )
            q = scope.mean(self.losses)
            value = _apply(evidence, q, scope.n, scope.delta)
            found.append(Bound(value, q, {**evidence.terms, "empirical_loss": q}))
        return found


def _apply(evidence: Evidence, q: float, n: int, delta: float) -> float:
    value = float(evidence.inequality(q, n, delta))
    if not value >= 0:
        raise ValueError(f"inequality({q}, {n}, {delta}) gave {value}.")
    return min(value, 1.0)


def _check_floor(evidence: Evidence, n_rows: int) -> None:
    """Refuse an inequality that ignores its n or δ, which a plain fit would never show."""
    for n, delta in ((2, 1e-4), (n_rows, 1e-100)):
        value, floor = _apply(evidence, 0.0, n, delta), binomial_tail_bound(0, n, delta)
        if value < floor - _SOLVER_SLACK:
            raise ValueError(
                f"inequality(0, {n}, {delta}) gave {value:.4g}, but even one fixed classifier "
                f"needs {floor:.4g}. Use the arguments n and delta, and never len(rows.y) or "
                "self.delta: groups, classes, subgroups and searches change them."
            )
