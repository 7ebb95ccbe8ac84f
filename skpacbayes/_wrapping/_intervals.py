"""Train a regressor and its errors' scale on the prior rows, and cut intervals on the others."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import ceil, inf
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from .._certificate import CertificateWarning
from .._certifiers._held_out import HeldOutCertifier, HeldOutProof
from .._certifiers._interval import IntervalCertifier, cuts_to_cover, intervals_around, least_cut
from .._core._method import (
    Calibrated,
    Fitted,
    Method,
    Path,
    PathPolicy,
    Proof,
    Searchable,
    TrainedCandidate,
)
from .._core._sample import Sample
from .._core._scope import Scope
from .._core._task import Task
from .._strategies import ChooseOne, Strategy
from ..bounds import rows_needed
from ..risks._regression import Coverage
from ._answers import for_digest
from ._error_scale import ErrorScale, estimate_width, learn_scale, out_of_fold
from ._hold_out import train_clone, with_frozen_note
from ._thresholding import _complement
from ._trained import TrainedModel


@dataclass(frozen=True, eq=False)
class TrainedRegressor(Fitted):
    """A trained model. Its interval is the prediction, give or take `cut` times the `scale`."""

    trained: TrainedModel
    scale: ErrorScale | None = None  # None where there are no intervals
    cut: float = inf
    rows_needed: int | None = None  # in all, if there were too few for a finite cut
    shortage: str | None = None  # says so
    tested: tuple[NDArray, NDArray | None] | None = None  # what `test` gave in training; not stored

    def attributes(self) -> dict[str, Any]:
        """Name the model and the rule."""
        rule = {
            "scale": None if self.scale is None else self.scale.record(),
            "cut": self.cut,
            "rows_needed": self.rows_needed,
            "shortage": self.shortage,
        }
        return {**self.trained.attributes(), "_interval_": rule}

    @classmethod
    def stored_in(cls, wrapper: Any) -> "TrainedRegressor":
        """Read a wrapper's attributes."""
        rule = dict(wrapper._interval_)
        if rule["scale"] is not None:
            rule["scale"] = ErrorScale.from_record(rule["scale"])
        return cls(TrainedModel.stored_in(wrapper), **rule)

    def arrays(self, sample: Sample) -> Sequence[Any]:
        """Give the answers, since another library's weights have no stable form."""
        return [for_digest(own) for own in self.on_bound_rows(sample) if own is not None]

    def warnings(self) -> Sequence[Warning]:
        """Pass on what training noticed."""
        shortage = [] if self.shortage is None else [CertificateWarning(self.shortage)]
        return [*self.trained.notes, *shortage]

    def intervals(self, X: Any, predicted: NDArray) -> NDArray:
        """Give the interval around each of the rows' predictions."""
        assert self.scale is not None
        return intervals_around(predicted, self.scale(X, predicted), self.cut)

    def test(self, sample: Sample) -> tuple[NDArray, NDArray | None]:
        """Give the bound rows' predictions, and their scales if there are intervals."""
        if self.tested is not None:
            return self.tested
        predicted = self.trained.numbers(sample.bound)
        return predicted, None if self.scale is None else self.scale(sample.bound.X, predicted)

    def on_bound_rows(self, sample: Sample) -> tuple[NDArray, NDArray | None]:
        """Give the bound rows' predictions, and their intervals if there are any."""
        predicted, scales = self.test(sample)
        return predicted, None if scales is None else intervals_around(predicted, scales, self.cut)


@dataclass(frozen=True, eq=False)
class Regressing(Method, Calibrated, Searchable):
    """The fields are parameters of `HoldoutRegressor`."""

    estimator: Any
    coverage: float | None
    prior_fraction: float

    takes_fit_params = True

    def prior_share(self, *, with_steps: bool) -> float:
        """Give the same with steps or without."""
        return self.prior_fraction

    def check(self, sample: Sample) -> None:
        """Refuse intervals for groups."""
        if self.coverage is not None and sample.rows.groups is not None:
            raise ValueError(
                "Intervals are not proved for groups: their cut needs independent rows. Keep one "
                "row of each group, drawn at random. Or set coverage=None, to certify only risk."
            )

    @property
    def strategy(self) -> Strategy:
        """Cross-validation predicts a hold-out's bound well, so a search need pay nothing."""
        return ChooseOne()

    def estimate(self, path: Sequence[Self], prior: Sample, task: Task) -> list[float]:
        """Cross-validate each wrapped model, for the first risk or else for the mean width."""
        if isinstance(task.first, Coverage):
            assert self.coverage is not None
            return [estimate_width(method.estimator, prior, self.coverage) for method in path]
        answers = (out_of_fold(method.estimator, prior) for method in path)
        return [task.with_answers(own).estimate(task.first) for own in answers]

    def train_path(
        self, path: Sequence[Self], sample: Sample, tasks: Sequence[Task], policy: PathPolicy
    ) -> Path:
        """Rank by the width where every bound is the same target. Each has paid for the choice."""
        for position, result in super().train_path(path, sample, tasks, policy):
            if isinstance(result, TrainedCandidate) and isinstance(tasks[0].first, Coverage):
                low, high = np.transpose(result.proof.certifier.scores)  # type: ignore[arg-type]
                result = replace(result, score=float(np.mean(high - low)))
            yield position, result

    def train(self, sample: Sample, task: Task) -> TrainedRegressor:
        """Fix the model and the scale on the prior rows, and then the cut on the bound rows."""
        trained = with_frozen_note(train_clone(self.estimator, sample))
        fitted = TrainedRegressor(trained)
        if self.coverage is not None:
            scale = learn_scale(self.estimator, trained.model, sample.prior_only(), self.coverage)
            fitted = replace(fitted, scale=scale)
        return self.calibrate(replace(fitted, tested=fitted.test(sample)), sample, task)

    def calibrate(self, fitted: TrainedRegressor, sample: Sample, task: Task) -> TrainedRegressor:
        """Meet the target in every scope. The greatest of their cuts serves all."""
        predicted, scales = fitted.test(sample)
        if scales is None:
            return fitted
        scores = cuts_to_cover(sample.bound.y, predicted, scales)
        scopes = [
            (k, scope)
            for (_, k), parts in task.claims()
            for part in parts
            for scope in part.versions
            if isinstance(scope.risk, Coverage)
        ]
        cuts = [least_cut(scores, scope, self._limit) for _, scope in scopes]
        short = [pair for pair, cut in zip(scopes, cuts, strict=True) if cut == inf]
        # A subgroup that only the prior rows hold has no claim, but the user has asked for one.
        absent = set(range(len(sample.subgroup_names))) - {k for k, _ in scopes}
        short += [(k, replace(scopes[-1][1], n=0)) for k in sorted(absent)]
        uncut = replace(fitted, cut=inf, rows_needed=None, shortage=None)
        return self._too_few(uncut, short, sample) if short else replace(uncut, cut=max(cuts))

    def _too_few(
        self, fitted: TrainedRegressor, short: Sequence[tuple[int | None, Scope]], sample: Sample
    ) -> TrainedRegressor:
        """Leave the cut infinite, and say how many rows the neediest of these scopes takes."""

        def growth(scope: Scope) -> float:
            return rows_needed(self._limit, scope.delta) / max(scope.n, 1)

        k, scope = max(short, key=lambda pair: growth(pair[1]))
        prior_share = sample.prior_mask[: sample.n_given].mean()
        bound_share = 1 - (prior_share if sample.mask_given else self.prior_fraction)
        total = ceil(round(growth(scope) * len(sample.bound) / bound_share, 6))
        rows = "bound rows" if scope.originals is None else "bound rows that are no copies"
        where = "" if k is None else f" in the subgroup {sample.subgroup_names[k]!r}"
        shortage = (
            f"Too few rows, so the intervals are infinite. A coverage of {self.coverage} takes "
            f"{rows_needed(self._limit, scope.delta)} {rows}{where}, and there are {scope.n}. "
            f"It would take about {total:,} rows in all"
            f"{'' if k is None else ', unless you merge that subgroup with another'}."
        )
        return replace(fitted, rows_needed=total, shortage=shortage)

    @property
    def _limit(self) -> float:
        """The greatest share of misses that the coverage allows."""
        assert self.coverage is not None
        return _complement(float(self.coverage))

    def refit(self, sample: Sample, task: Task, certified: Fitted) -> TrainedRegressor:
        """Train the model alone, since no rows are left to cut its intervals."""
        return TrainedRegressor(train_clone(self.estimator, sample))

    def proof(self, fitted: TrainedRegressor, sample: Sample) -> Proof:
        """Put the predictions and the intervals to the test of the bound rows."""
        predicted, intervals = fitted.on_bound_rows(sample)
        assumptions = fitted.trained.assumptions
        if self.coverage is None:
            return HeldOutProof(HeldOutCertifier(predicted), assumptions)
        certifier = IntervalCertifier(
            predicted, intervals, limit=self._limit, rows_needed=fitted.rows_needed
        )
        return Proof(certifier, assumptions)

    def restore(self, estimator: Any) -> TrainedRegressor:
        """Read ``estimator_``, the scale and the cut."""
        return TrainedRegressor.stored_in(estimator)
