"""PAC-Bayes for a kernel machine: the posterior N(μw/‖w‖, I), against a ladder of priors."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from math import isnan
from typing import Any, Self, cast

from .._certifiers._gaussian import GaussianCertifier, gibbs_scale
from .._core._method import Calibrated, Fitted, Path, PathPolicy, Proof, TrainedCandidate
from .._core._sample import SET_ASIDE, Sample
from .._core._task import Task
from .._strategies import EvenWeights, Strategy
from ..risks._base import Detail
from ._fitted import GaussianFit
from ._kernels._threads import own_cores
from ._method import KernelMethod
from ._path import PenaltyPath
from ._posteriors import PosteriorRule, Problems
from ._space import width_costs

_POSTERIOR_ONLY = frozenset({"posterior_C", "eta"})
# With a prior that no row has trained, these too only change how the posterior is found.
_TRAINING_ONLY = frozenset(
    {"C", "class_weight", "solver", "n_components", "tol", "max_iter", "cache_size", "verbose"}
)


@dataclass(frozen=True, eq=False, kw_only=True)
class GaussianMachine(KernelMethod, Calibrated):
    """A kernel, a prior and a posterior, which `GaussianCertifier` bounds."""

    posterior: PosteriorRule
    strategy_if_learnt: Strategy = field(default_factory=EvenWeights)

    def prior_share(self, *, with_steps: bool) -> float:
        """Give half where those rows train a prior or a kernel, and else only what steps need."""
        if self.prior.is_learnt or self._learns_kernel:
            return self.prior.share or 0.5
        return (self.prior.share or SET_ASIDE) if with_steps else 0.0

    @property
    def detail(self) -> Detail:
        """The posterior has seen the bound rows, so a loss may not depend on which error it is."""
        return Detail.COSTS

    @property
    def strategy(self) -> Strategy:
        """Only a learnt prior can be judged on the prior rows."""
        return self.strategy_if_learnt if self.prior.is_learnt else EvenWeights()

    @property
    def free_parameters(self) -> frozenset[str]:
        """The posterior's. A learnt kernel is part of the prior, and class weights may shape it."""
        if self.prior.is_learnt:
            return _POSTERIOR_ONLY
        free = _POSTERIOR_ONLY | _TRAINING_ONLY
        return free - {"class_weight"} if self._learns_kernel else free

    @property
    def _learns_kernel(self) -> bool:
        return self.kernel.is_named("learned") and self.prior.model is None

    def check(self, sample: Sample) -> None:
        """Refuse a given model of other classes."""
        if self.prior.model is not None:
            self.prior.model.check("classes_", sample.classes)

    def train(self, sample: Sample, task: Task) -> GaussianFit:
        """Walk a path of length one."""
        ((_, result),) = self.train_path([self], sample, [task], PathPolicy())
        return cast(GaussianFit, cast(TrainedCandidate, result).fitted)

    def train_path(
        self, path: Sequence[Self], sample: Sample, tasks: Sequence[Task], policy: PathPolicy
    ) -> Path:
        """Settle the feature space once, and train along rising C."""
        settings, mapped = self.in_feature_space(sample)
        with own_cores():
            problems = Problems(mapped, settings.for_sample(mapped))
            priors = [method.prior for method in path]
            posteriors = [method.posterior for method in path]
            tasks = self._with_estimates(path, sample, tasks)
            walk = PenaltyPath(problems, priors, posteriors, tasks, self._proof)
            yield from walk.results(prune=policy.prune)

    def proof(self, fitted: GaussianFit, sample: Sample) -> Proof:
        """Measure the margins and the KL exactly, from the weights that the model keeps."""
        return self._proof(fitted.certifier(sample), fitted.model.width_cost)

    def calibrate(self, fitted: GaussianFit, sample: Sample, task: Task) -> GaussianFit:
        """Scale the Gibbs classifier to the length that its bound chooses."""
        terms = self.proof(fitted, sample).bounds(task, complete=False).terms
        return replace(fitted, gibbs_scale=gibbs_scale(terms))

    def restore(self, estimator: Any) -> GaussianFit:
        """Read the weights, the prior and the ladder."""
        return GaussianFit.stored_in(estimator)

    def refit(self, sample: Sample, task: Task, certified: Any) -> Fitted:
        """Solve the plain SVM, unless that would forget a given model or is another classifier."""
        if self.prior.model is None and self.posterior.is_svm:
            return super().refit(sample, task, certified)
        return self.train(sample, task).model

    def _with_estimates(
        self, path: Sequence[Self], sample: Sample, tasks: Sequence[Task]
    ) -> Sequence[Task]:
        """Add the rough risks that tune the ladder, unless the search's strategy already has."""
        wanted = self.prior.rough and self.prior.is_learnt and len(sample.prior)
        if not (wanted and isnan(tasks[0].expected_risk)):
            return tasks
        risks = self.estimate(path, sample.prior_only(), tasks[0], prune=False)
        return [replace(task, expected_risk=r) for task, r in zip(tasks, risks, strict=True)]

    def _proof(self, certifier: GaussianCertifier, width_cost: float) -> Proof:
        given = self.prior.model
        function = (self.kernel if given is None else given.fit.weights).kernel.function
        assumptions = ["known_classes"]
        if callable(function) or self.kernel.is_named("precomputed"):
            assumptions.append("valid_kernel")
        if given is not None:
            assumptions.append("unseen_rows")
        return Proof(certifier, tuple(assumptions), width_costs(width_cost))
