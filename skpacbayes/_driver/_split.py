"""Cut the data into prior rows and bound rows. Only this file knows whether they are streamed."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.utils.validation import check_consistent_length

from .._certificate import Certificate
from .._core._arguments import make_sample
from .._core._certification import describe, issue_certificate
from .._core._containers import (
    computed_together,
    indexable_rows,
    is_outside_memory,
    refuse_misaligned,
    take,
)
from .._core._fingerprint import digest
from .._core._method import Calibrated
from .._core._nesting import leading_steps, unwrap
from .._core._parameters import set_attributes
from .._core._sample import Sample, draw_seed, settled
from .._leaks import Case
from .._selection._pairwise import takes_kernel
from .._streaming._blocks import Blocks
from .._streaming._draw import Draw
from ..risks._base import needs_scores
from ..risks._names import risks_of
from ._candidate import Candidate, Winner

BY_ROW = ("sample_weight", "groups", "subgroups", "prior_mask")


class Data(NamedTuple):
    """The arguments of ``fit``."""

    X: Any
    y: Any
    sample_weight: Any = None
    groups: Any = None
    subgroups: Any = None
    prior_mask: Any = None
    fit_params: Mapping[str, Any] | None = None
    # The certificate of a stored model, if these are its rows and `prior_mask` for a verification.
    recorded: Certificate | None = None
    drawn: Any = None  # marks the rows that such a model trained on, if it was streamed

    def addressed(self, candidates: Sequence[Candidate]) -> "Data":
        """Drop the last step's name from its parameters, and check that somebody takes each."""
        model = candidates[0].model
        prefix = unwrap(model).prefix
        params = {key.removeprefix(prefix): v for key, v in (self.fit_params or {}).items()}
        named = {key: params.pop(key) for key in BY_ROW if key in params}
        steps = tuple(f"{name}__" for name, _ in leading_steps(model))
        left = sorted(key for key in params if not key.startswith(steps))
        if left and not all(candidate.method.takes_fit_params for candidate in candidates):
            raise TypeError(
                f"fit got unexpected arguments {left}. Only a step, or a wrapped model as in "
                "HoldoutClassifier, takes further ones; weights go in sample_weight."
            )
        return self._replace(fit_params=params, **named)

    def only(self, mask: NDArray) -> "Data":
        """Keep the marked rows."""
        given = {name: getattr(self, name) for name in ("X", "y", *BY_ROW)}
        given = {name: indexable_rows(v) for name, v in given.items() if v is not None}
        check_consistent_length(*given.values())
        return self._replace(**{name: take(v, np.flatnonzero(mask)) for name, v in given.items()})


@dataclass(eq=False)
class Split:
    """Rows in memory."""

    sample: Sample
    random_state: Any

    def allow_for_copies(self, winner: Winner, case: Case) -> Winner:
        """Take as copies all the rows that the trained model reads alike, as behind an id."""
        task, method, sample = winner.task, winner.candidate.method, winner.sample
        if sample.rows.groups is not None or case.hashes is self.sample.hashes:
            return winner
        task = task.with_copies(self.sample.originals_by(case.hashes))
        if not isinstance(method, Calibrated) or task is winner.task or task.recorded is not None:
            return replace(winner, task=task)
        fitted = method.calibrate(winner.fitted, sample, task)
        set_attributes(winner.estimator, fitted.attributes())
        return replace(winner, task=task, fitted=fitted, proof=method.proof(fitted, sample))

    def certify(self, winner: Winner, period: tuple[str, str] | None = None) -> Certificate:
        """Bound the winner's risks on the bound rows."""
        sample, seed = winner.sample, self.random_state
        assumptions = winner.proof.assumptions
        if sample.mask_given:
            assumptions += ("blind_mask", "no_derived_rows")
        return issue_certificate(
            winner.proof.bounds(winner.task),
            model=describe(winner.model),
            data_digest=sample.digest,
            model_digest=digest(*winner.fitted.arrays(sample)),
            assumptions=assumptions,
            X=self.sample.rows.X,
            period=period,
            everyone=sample.outcomes(sample.rows).take(np.arange(sample.n_given)),
            seed=int(seed) if isinstance(seed, Integral) else None,
        )

    def attributes(self) -> dict[str, Any]:
        """Give the fitted attributes by which the split and the rows are known again."""
        return {"prior_mask_": self.sample.prior_mask_of_input, "_rows_": self.sample.sketch}


@dataclass(eq=False)
class StreamedSplit(Split):
    """A blind draw of the rows in memory, to train on. All the others are its hold-out."""

    draw: Draw
    recorded: Certificate | None  # the one that is being verified

    def certify(self, winner: Winner, period: tuple[str, str] | None = None) -> Certificate:
        """Certify on the drawn rows, for the Gibbs bound, and then stream over the others."""
        inner = super().certify(winner)
        certificate, self.sketch = self.draw.certificate(
            winner.model, winner.estimator, inner, winner.outer_count, self.recorded
        )
        self.record = {
            "certificate": inner.__getstate__(),
            "prior_mask": self.sample.prior_mask,
            "with_steps": bool(leading_steps(winner.model)),
        }
        return certificate

    def attributes(self) -> dict[str, Any]:
        """Give the drawn rows as the prior rows, and keep what verifying the draw takes."""
        return {"prior_mask_": self.draw.mask, "_rows_": self.sketch, "_drawn_": self.record}


def split_rows(data: Data, candidates: Sequence[Candidate]) -> Split:
    """Make the one split that all the candidates share."""
    refuse_misaligned(data.X, data.y, groups=data.groups, subgroups=data.subgroups)
    # A verification draws nothing, so it leaves NumPy's global stream alone.
    random_state = settled(candidates[0].estimator.random_state) if data.recorded is None else 0
    if (draw := _draw(data, candidates, random_state)) is None:
        by_row = {name: getattr(data, name) for name in ("X", "y", *BY_ROW)}
        data = data._replace(**dict(zip(by_row, computed_together(*by_row.values()), strict=True)))
        return Split(split_in_memory(data, candidates, random_state), random_state)
    X, y, weight = draw.rows
    drawn = data._replace(X=X, y=y, sample_weight=weight, subgroups=None)
    sample = split_in_memory(drawn, candidates, random_state)
    return StreamedSplit(sample, random_state, draw, data.recorded)


def split_in_memory(data: Data, candidates: Sequence[Candidate], random_state: Any) -> Sample:
    """Check the arguments of ``fit``, and split them blindly."""
    first, data = candidates[0], data._replace(X=indexable_rows(data.X))
    try:
        return _sample(data, candidates, random_state)
    except (TypeError, ValueError):
        if len(candidates) == 1 and not leading_steps(first.model) and data.recorded is None:
            first.estimator._read(data.X, reset=True)  # if X is at fault, it has better words
        raise


def _sample(data: Data, candidates: Sequence[Candidate], random_state: Any) -> Sample:
    first, X = candidates[0], data.X
    masks = (candidate.method.counted_rows(X, data.y) for candidate in candidates)
    if (counted := next((mask for mask in masks if mask is not None), None)) is not None:
        data = data.only(counted)
        X = data.X
    sample = make_sample(
        X,
        first.estimator._read_targets(data.y),
        data.sample_weight,
        data.groups,
        data.prior_mask,
        subgroups=data.subgroups,
        fit_params=data.fit_params,
        prior_fraction=shared_prior_fraction(candidates),
        seed=draw_seed(random_state),
    )
    return replace(sample, counted=counted)


def shared_prior_fraction(candidates: Sequence[Candidate]) -> float:
    """Give the one share of prior rows: that which was asked for, or else the greatest default."""
    asked = {getattr(c.estimator, "prior_fraction", None) for c in candidates if c.prior_share}
    shares = sorted(share for share in asked if share)
    if len(shares) > 1:
        raise ValueError(
            "All estimators in a search share one split, so must have the same prior_fraction; "
            f"got {shares}."
        )
    return shares[0] if shares else max(candidate.prior_share for candidate in candidates)


def _draw(data: Data, candidates: Sequence[Candidate], random_state: Any) -> Draw | None:
    """Draw the rows to train on, if X is not in memory and every candidate can do with some."""
    if data.drawn is not None:
        return Draw.of(Blocks(data.X, data.y, data.subgroups), data.drawn)
    if not is_outside_memory(data.X) or data.groups is not None or data.prior_mask is not None:
        return None
    if needs_scores(risks_of(candidates[0].estimator).values()):  # blocks do not add up
        return None
    # A precomputed kernel's columns are rows too, so a draw of its rows is no sample.
    if any(takes_kernel(step) for c in candidates for _, step in leading_steps(c.model)):
        return None
    methods = [candidate.method for candidate in candidates]
    return Draw.for_fit(methods, random_state, data.X, data.y, data.subgroups, data.sample_weight)
