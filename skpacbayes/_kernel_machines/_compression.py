"""Pick-to-learn around the SVM, certified by how few bound rows it has picked."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._certifiers._compression import CompressionCertifier
from .._certifiers._held_out import HeldOutCertifier
from .._core._records import Proof
from .._core._sample import Sample, stream
from .._core._scope import Certifier
from .._core._scores import by_class, leads, winners
from .._core._task import Task
from .._strategies import ChooseOne, Strategy
from ..risks._base import Detail
from ._fitted import CompressionFit, KernelFit, Training
from ._folds import expected_error
from ._kernels._threads import own_cores
from ._method import KernelMethod
from ._picking import Learner, pick_to_learn
from ._space import refuse_large_primal, width_costs


@dataclass(frozen=True, eq=False, kw_only=True)
class PickToLearn(KernelMethod):
    """With ``max_picks=0`` it sees no bound row, and is a hold-out."""

    pick_weight: float
    max_picks: int | None

    def prior_share(self, *, with_steps: bool) -> float:
        """Give more to a learnt kernel, which has more to learn from them."""
        return self.prior.share or (0.6 if self.kernel.is_named("learned") else 0.5)

    @property
    def detail(self) -> Detail:
        """The compression bound knows only whether a row is wrong."""
        return Detail.SCORES if self.max_picks == 0 else Detail.ERRORS

    @property
    def strategy(self) -> Strategy:
        """The count of picks follows the cross-validated error, so a search need pay nothing."""
        return ChooseOne()

    def check(self, sample: Sample) -> None:
        """Refuse groups unless it is a hold-out, and a hold-out with nothing to train on."""
        if sample.rows.groups is not None and self.max_picks != 0:
            raise ValueError(
                "CompressionSVC cannot take groups: its proof needs independent rows. "
                "Use PriorSVC, ProbitClassifier or HoldoutClassifier."
            )
        if self.max_picks == 0 and not sample.prior_mask.any():
            raise ValueError(
                "With max_picks=0 only the prior rows are trained on, and there are none: it needs "
                "two groups or more, and a prior_mask must mark some rows."
            )
        if self.kernel.solver == "cvxpy":
            refuse_large_primal(len(sample.rows), len(sample.classes))

    def train(self, sample: Sample, task: Task) -> CompressionFit:
        """Run the loop, and estimate from the prior rows how many picks it takes."""
        C, class_weight = self.prior.C, self.prior.class_weight
        settings, sample = self.in_feature_space(sample)
        rows, prior, classes, seed = sample.rows, sample.prior, sample.classes, sample.seed
        keys, expected = stream(seed, "ties").random(len(rows)), None
        with own_cores():
            space = settings.for_sample(sample)
            learner = Learner(space, classes, C, class_weight, self.pick_weight)
            svm, picks = pick_to_learn(learner, rows, sample.prior_mask, keys, self.max_picks)
            if self.max_picks != 0 and len(prior):
                expected = expected_error(space, prior, classes, class_weight, C, seed)
        model = KernelFit(
            weights=svm.for_all_classes(len(classes)),
            width_cost=space.width_cost,
            feature_map=sample.prepared,
            training=Training.of(space.solver, [] if svm.solution is None else [svm.solution]),
        )
        return CompressionFit(model, picks, self.max_picks == 0, expected)

    def restore(self, estimator: Any) -> CompressionFit:
        """Read the weights and the picks."""
        return CompressionFit.stored_in(estimator)

    def proof(self, fitted: CompressionFit, sample: Sample) -> Proof:
        """Count the bound rows that were picked or are still wrong."""
        bound, model = sample.bound, fitted.model
        if not np.isin(model.weights.index, np.union1d(sample.prior.index, fitted.picks)).all():
            raise ValueError("The model rests on bound rows that were not picked.")
        scores, picked = (
            model.weights.class_scores(model.features(bound.X)),
            np.isin(bound.index, fitted.picks),
        )
        certifier: Certifier
        if fitted.held_out and not picked.any():
            k = len(sample.classes)
            table = by_class(scores, range(k), k)
            certifier = HeldOutCertifier(sample.classes[winners(scores)], table)
        else:
            wrong = ~(leads(scores, bound.y).min(axis=1) > 0)
            certifier = CompressionCertifier(picked, wrong, fitted.expected_risk)
        # The classes come from the rows trained on and any kernel will do, so nothing is assumed.
        return Proof(certifier, costs=width_costs(model.width_cost))
