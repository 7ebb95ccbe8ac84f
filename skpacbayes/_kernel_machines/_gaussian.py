"""The base of the kernel classifiers that are certified through a Gaussian posterior."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, Self, cast

import numpy as np
from numpy.typing import NDArray

from .._certifiers._gaussian import GaussianCertifier
from .._core._contract import Path
from .._core._memory import has_seen
from .._core._records import Fitted, PathPolicy, Proof, Result, SearchTraits
from .._core._sample import SET_ASIDE, Sample, draw_seed, stream
from .._core._scores import winners
from .._core._task import Task
from ..risks._base import Detail
from ._classifier import KernelClassifier
from ._fitted import GaussianFit
from ._kernels._functions import UNIT_NORM
from ._kernels._threads import own_cores
from ._ladders import hold_out_mixture
from ._path import PenaltyPath, Recipe
from ._posteriors._problems import Problems
from ._prior_model import GivenModel
from ._screening import ROUGH_ROWS
from ._space import Sizes, SpaceSettings, count_vectors, refuse_large_primal, width_costs

# With the prior at the origin, these only change how the posterior is found.
_TRAINING_ONLY = frozenset(
    {"C", "class_weight", "solver", "n_components", "tol", "max_iter", "cache_size", "verbose"}
)
# A small C has a small norm, and so the least bound, but underfits. This grid does not offer it.
ACCURATE_PENALTIES = [1.0, 2.0, 5.0, 10.0, 100.0]
FINE_FACTORS = [1 / 3, 0.5, 1.0, 2.0, 3.0]
_POSTERIOR_ONLY = frozenset({"posterior_C", "eta"})


class GaussianClassifier(KernelClassifier):
    """A kernel classifier with the posterior N(μw/‖w‖, I). A subclass writes `_recipe`."""

    prior_model: Any = None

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
        weights, X = fitted.model.weights, fitted.model.features(X)
        noise_scale = np.sqrt(weights.kernel.diagonal(X, None))[:, None]
        scores = fitted.gibbs_scale * weights.scores(X)
        scores += noise_scale * stream(draw_seed(random_state), "gibbs").normal(size=scores.shape)
        return self.classes_[winners(scores)]

    def _check_parameters(self) -> None:
        super()._check_parameters()
        if (given := self._given_model()) is None:
            return
        kernels = ["rbf", given.fit.weights.kernel.function, getattr(given.source, "kernel", None)]
        if self.kernel not in kernels or (self.sigma, self.sigma_factor) != ("scale", 1):
            raise ValueError(
                "With prior_model, the kernel and its width are that model's; leave kernel, sigma "
                "and sigma_factor out."
            )

    def _given_model(self) -> GivenModel | None:
        if self.prior_model is None:
            return None
        return GivenModel.of(self.prior_model, float(self.intercept_scaling) ** 2)

    def _search_traits(self) -> SearchTraits:
        if self.prior_model is not None:
            return replace(
                super()._search_traits(),
                prior_share=0.0,
                share_with_steps=self.prior_fraction or SET_ASIDE,
                detail=Detail.COSTS,
                free_parameters=(_POSTERIOR_ONLY | _TRAINING_ONLY) & vars(self).keys(),
                path_parameters=_POSTERIOR_ONLY | {"C"},
                prepare_key=None,
            )
        recipe, given = self._recipe(), self.prior_fraction
        learnt = recipe.ladder is not None
        free = (_POSTERIOR_ONLY if learnt else _TRAINING_ONLY) & vars(self).keys()
        if self._named("learned"):  # the map is part of the prior, and its rows may be weighted
            free -= {"class_weight"}
        return replace(
            super()._search_traits(),
            prior_share=(given or 0.5) if learnt or self._named("learned") else 0.0,
            share_with_steps=given or SET_ASIDE,
            detail=Detail.COSTS,
            free_parameters=free,
            # One batch, and so one prior, must serve all the values of a free parameter.
            path_parameters=_POSTERIOR_ONLY | {"C"},
            weighs=recipe.ladder is hold_out_mixture,
            rough_rows=ROUGH_ROWS,
        )

    def _grid(self, penalties: list[float], factors: list[float]) -> dict[str, list[float]]:
        return super()._grid(penalties, factors) if self.prior_model is None else {"C": penalties}

    def _with_accurate_grid(self, traits: SearchTraits) -> SearchTraits:
        """Start at C = 1 where ‖φ(x)‖ = 1, which gives C the same meaning on all data."""
        if not self._named(*UNIT_NORM, "learned"):
            return traits
        return replace(traits, default_grid=self._grid(ACCURATE_PENALTIES, FINE_FACTORS))

    def _check_sample(self, sample: Sample) -> None:
        super()._check_sample(sample)
        if self.solver == "cvxpy":
            refuse_large_primal(self._programme_rows(sample), len(sample.classes))

    def _programme_rows(self, sample: Sample) -> int:
        if self._recipe().posterior.uses_all_rows:
            return len(sample.rows)
        return max(len(sample.prior), len(sample.bound))

    def _train(self, sample: Sample, task: Task) -> GaussianFit:
        ((_, result),) = self._train_path([self], sample, [task], PathPolicy())
        return cast(GaussianFit, cast(Result, result).fitted)

    def _train_path(
        self, candidates: Sequence[Self], sample: Sample, tasks: Sequence[Task], policy: PathPolicy
    ) -> Path:
        single_fit, sizes = len(candidates) == tasks[0].search.n_priors == 1, None
        if single_fit:
            vectors = count_vectors(len(sample.classes))
            # The prior's solver may not depend on the bound rows, whose number varies with groups.
            like_prior = len(sample.prior) * (2 if self._recipe().posterior.uses_all_rows else 1)
            sizes = Sizes(vectors * self._programme_rows(sample), vectors * like_prior)
        settings, mapped = self._in_feature_space(sample)
        given = self._given_model()
        recipes = [candidate._recipe() for candidate in candidates]
        with own_cores():
            problems = Problems(mapped, settings.for_sample(mapped, sizes))
            # A search among several has estimated their risks already.
            if single_fit and len(sample.prior) and self._search_traits().weighs:
                (task,) = tasks
                (expected,) = self._screen([self], sample.prior_only(), task)
                tasks = [replace(task, search=task.search._replace(expected_risk=expected))]
            prior = None if given is None else given.prior(mapped)
            evidence = self._evidence_on(sample)
            yield from PenaltyPath(problems, recipes, tasks, policy, evidence, prior).results()

    def _in_feature_space(self, sample: Sample) -> tuple[SpaceSettings, Sample]:
        if (given := self._given_model()) is None:
            return super()._in_feature_space(sample)
        given.check(self, sample.classes)
        settings = self._space_settings(len(sample.classes))
        settings = replace(settings, kernel=given.fit.weights.kernel, fixed_width=True)
        sample = replace(sample, prepared=given.fit.feature_map)
        return settings, sample.with_features(given.fit.features(sample.rows.X))

    def _refit(self, sample: Sample, task: Task, certified: Any) -> Fitted:
        if self.prior_model is None:
            return super()._refit(sample, task, certified)
        return self._train(sample, task).model  # an SVM of our rows alone would forget the model

    def _restore(self) -> GaussianFit:
        return GaussianFit.stored_in(self)

    def _evidence(self, fitted: GaussianFit, sample: Sample) -> Proof:
        return self._evidence_on(sample)(fitted.certifier(sample), fitted.model.width_cost)

    def _evidence_on(self, sample: Sample) -> Callable[[GaussianCertifier, float], Proof]:
        """Settle the assumptions once, for all the certifiers of a path."""
        given = self._given_model()
        kernel = self.kernel if given is None else given.fit.weights.kernel.function
        users_own = callable(kernel) or self._named("precomputed")
        assumptions = ("known_classes",) + ("valid_kernel",) * users_own
        assumptions += ("unseen_rows",) * (given is not None)
        breaches = ("unseen_rows",) * (given is not None and has_seen(given.source, sample.bound.X))
        return lambda certifier, cost: Proof(certifier, assumptions, width_costs(cost), breaches)
