"""The base of the kernel classifiers that are certified through a Gaussian posterior."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from .._certifiers._gaussian import GaussianCertifier
from .._core._contract import Path
from .._core._records import Evidence, Fitted, SearchTraits
from .._core._sample import Sample, draw_seed, stream
from .._core._scores import winners
from .._core._task import Task
from ._classifier import KernelClassifier
from ._fitted import GaussianFit
from ._kernels._threads import own_cores
from ._path import PenaltyPath, Recipe
from ._posteriors._problems import Problems
from ._space import refuse_large_primal, width_costs

SET_ASIDE = 0.1  # of the rows, for earlier steps, where the prior itself needs none
# With the prior at the origin, these only change how the posterior is found.
_TRAINING_ONLY = frozenset(
    {"C", "class_weight", "solver", "n_components", "tol", "max_iter", "cache_size", "verbose"}
)
_POSTERIOR_ONLY = frozenset({"posterior_C", "eta"})


class GaussianClassifier(KernelClassifier):
    """A kernel classifier with the posterior N(μw/‖w‖, I). A subclass writes `_recipe`."""

    @abstractmethod
    def _recipe(self) -> Recipe:
        """Say how the prior and the posterior are trained."""

    def predict_gibbs(self, X: Any, random_state: Any = None) -> NDArray:
        """Run the randomised classifier that ``gibbs_bound`` is about.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The rows to classify. Each gets its own draw from the posterior.
        random_state : int, RandomState or None, default=None
            Seeds the draws.

        Returns
        -------
        ndarray of shape (n_samples,)
            Labels.
        """
        X, fitted = self._read_query(X), self._restore()
        weights = fitted.model.weights
        noise_scale = np.sqrt(weights.kernel.diagonal(X, None))[:, None]
        scores = fitted.gibbs_scale * weights.scores(X)
        scores += noise_scale * stream(draw_seed(random_state), "gibbs").normal(size=scores.shape)
        return self.classes_[winners(scores)]

    def _search_traits(self) -> SearchTraits:
        learnt, given = self._recipe().ladder is not None, self.prior_fraction
        return replace(
            super()._search_traits(),
            prior_share=(given or 0.5) if learnt else 0.0,
            share_with_steps=given or SET_ASIDE,
            free_parameters=(_POSTERIOR_ONLY if learnt else _TRAINING_ONLY) & vars(self).keys(),
            # One batch, and so one prior, must serve all the values of a free parameter.
            path_parameters=_POSTERIOR_ONLY | {"C"},
        )

    def _check_sample(self, sample: Sample) -> None:
        super()._check_sample(sample)
        if self._space_settings().solver == "cvxpy":
            refuse_large_primal(self._programme_rows(sample))

    def _programme_rows(self, sample: Sample) -> int:
        if self._recipe().posterior.uses_all_rows:
            return len(sample.rows)
        return max(len(sample.prior), len(sample.bound))

    def _train(self, sample: Sample, task: Task) -> Fitted:
        with own_cores():
            ((_, result),) = self._path([self], sample, [task]).results()
        return result.fitted

    def _train_path(
        self, candidates: Sequence[Self], sample: Sample, tasks: Sequence[Task]
    ) -> Path:
        with own_cores():
            yield from self._path(candidates, sample, tasks).results()

    def _path(
        self, candidates: Sequence[Self], sample: Sample, tasks: Sequence[Task]
    ) -> PenaltyPath:
        vectors = 1 if len(sample.classes) == 2 else len(sample.classes)
        single_fit = len(candidates) == tasks[0].search.n_priors == 1
        size = self._programme_rows(sample) * vectors if single_fit else None
        problems = Problems(sample, self._space_settings().for_sample(sample, size))
        return PenaltyPath(problems, [c._recipe() for c in candidates], tasks, self._assumptions())

    def _restore(self) -> GaussianFit:
        return GaussianFit.stored_in(self)

    def _evidence(self, fitted: GaussianFit, sample: Sample) -> Evidence:
        certifier = GaussianCertifier(fitted.geometry(sample), fitted.ladder)
        return Evidence(certifier, self._assumptions(), width_costs(fitted.model.width_cost))

    def _assumptions(self) -> tuple[str, ...]:
        users_own = callable(self.kernel) or self._named("precomputed")
        return ("known_classes", "valid_kernel") if users_own else ("known_classes",)
