"""The fit and the search that all kernel classifiers with a Gaussian posterior share."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from .._certifiers._gaussian import GaussianCertifier
from .._certifiers._ladder import RUNGS, Ladder
from .._core._base import Trial
from .._core._sample import Rows, Sample, draw_seed, stream
from .._core._task import Bounds, Task
from ._classifier import KernelClassifier
from ._kernels._threads import own_cores
from ._kernels._weights import Weights, side_by_side
from ._posterior import Posterior, Workbench, Yardstick
from ._priors import Prior, is_slow, learn_priors
from ._solvers._problem import Solution
from ._space import Space, iterations, unsolved

SET_ASIDE = 0.1  # of the rows, for earlier steps, where the prior itself needs none


@dataclass(frozen=True, eq=False)
class Start:
    """A prior, its ladder, and its scores on the bound rows."""

    prior: Prior
    ladder: Ladder
    scores: NDArray


class GaussianClassifier(KernelClassifier):
    """A kernel classifier that is certified through the posterior N(μw/‖w‖, I)."""

    _path_parameters: ClassVar = frozenset({"C"})
    _method: Any = "pac_bayes_kl"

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
        X = self._read_query(X)
        weights = self._weights()
        noise_scale = np.sqrt(weights.kernel.diagonal(X, None))[:, None]
        scores = self._gibbs_scale_ * weights.scores(X)
        scores += noise_scale * stream(draw_seed(random_state), "gibbs").normal(size=scores.shape)
        return self._labels(scores[:, 0] if scores.shape[1] == 1 else scores)

    # What a subclass writes or refines.

    def _learns_prior(self) -> bool:
        return True

    def _ladder(
        self, prior: Prior, space: Space, rows: Rows, classes: NDArray, seed: int
    ) -> Ladder:
        """Set the ladder along a learnt prior, from the prior `rows` alone."""
        return Ladder.mixture(RUNGS / prior.typical_margin)

    def _origin_ladder(self) -> Ladder:
        return Ladder()

    def _posterior(self, bench: Workbench, start: Start) -> Posterior:
        """Train the posterior. It may use every row."""
        raise NotImplementedError

    def _may_keep_prior(self) -> bool:
        """Say whether the prior itself is among the posteriors that this estimator would try."""
        return False

    def _programme_rows(self, sample: Sample) -> int:
        return max(len(sample.prior), len(sample.bound))

    # The shared fit.

    def _prior_share(self, *, needed: bool) -> float:
        if not (needed or self._learns_prior()):
            return 0.0
        if self.prior_fraction is not None:
            return self.prior_fraction
        return 0.5 if self._learns_prior() else SET_ASIDE

    def _trials(self, candidates: Sequence[Self], sample: Sample, n_priors: int) -> list[Trial]:
        trials: dict[int, Trial] = {}
        with own_cores():
            try:
                self._walk(candidates, sample, n_priors, trials)
                rest = Trial("pruned")
            except Exception as error:
                rest = Trial.failed(error)
        return [trials.get(i, rest) for i in range(len(candidates))]

    def _walk(
        self, candidates: Sequence[Self], sample: Sample, n_priors: int, trials: dict[int, Trial]
    ) -> None:
        """Fill `trials` along rising C, and stop where solves turn slow and no longer help."""
        size = self._programme_rows(sample)
        vectors = 1 if len(sample.classes) == 2 else len(sample.classes)
        space = self._space_of(sample, size * vectors if len(candidates) == n_priors == 1 else None)
        for candidate in candidates:
            candidate._width_cost_ = space.width_cost
        bench = Workbench(sample, space, candidates[0]._task(sample, n_priors))
        penalties = [getattr(candidate, "C", 1.0) for candidate in candidates]
        unrefined: dict[int, Start] = {}
        best = np.inf
        for C, prior, scores in self._priors(bench, sorted(set(penalties))):
            slow, reached = is_slow(prior.solution), np.inf
            for i in (i for i, penalty in enumerate(penalties) if penalty == C):
                candidate = candidates[i]
                ladder = candidate._origin_ladder()
                if prior.weights is not None:
                    ladder = candidate._ladder(
                        prior, space, sample.prior, sample.classes, sample.seed
                    )
                start = Start(prior, ladder, scores)
                if (
                    len(candidates) > 1
                    and prior.weights is not None
                    and candidate._may_keep_prior()
                ):
                    posterior, unrefined[i] = Posterior(1.0, chosen=candidate._unmoved()), start
                else:
                    posterior = candidate._posterior(bench, start)
                trials[i] = candidate._trial(bench, start, posterior, n_priors)
                slow |= is_slow(posterior.solution)
                reached = min(reached, trials[i].score("gibbs_bound"))
            if slow and reached > best:
                break
            best = min(best, reached)
        if unrefined:  # only the batch's best prior earns a search for its posterior
            i = min(unrefined, key=lambda i: trials[i].score("gibbs_bound"))
            posterior = candidates[i]._posterior(bench, unrefined[i])
            if posterior.step is not None:
                trials[i] = candidates[i]._trial(bench, unrefined[i], posterior, n_priors)

    def _unmoved(self) -> dict[str, Any]:
        """Give the fitted attributes of a posterior that is the prior itself."""
        return {}

    def _priors(
        self, bench: Workbench, penalties: list[float]
    ) -> Iterator[tuple[float, Prior, NDArray]]:
        """Yield each penalty with its prior, and that prior's scores on the bound rows."""
        sample = bench.sample
        nothing = np.zeros((len(sample.bound), 1))
        if not (self._learns_prior() and len(sample.prior)):
            yield from ((C, Prior(), nothing) for C in penalties)
            return
        remaining = iter(penalties)
        for run in learn_priors(
            bench.space, sample.prior, sample.classes, self.class_weight, penalties
        ):
            parts = [prior.weights for prior in run if prior.weights is not None]
            columns: Iterator[NDArray] = iter(())
            if parts:
                columns = iter(np.hsplit(side_by_side(parts).scores(sample.bound.X), len(parts)))
            for prior in run:
                yield next(remaining), prior, nothing if prior.weights is None else next(columns)

    def _trial(self, bench: Workbench, start: Start, posterior: Posterior, n_priors: int) -> Trial:
        certifier = GaussianCertifier(
            bench.measure(start.prior, start.scores, posterior), start.ladder
        )
        bounds = certifier.certify(bench.task, per_class=False)
        solutions = [s for s in (start.prior.solution, posterior.solution) if s is not None]
        # No reference to the bench: its kernel cache must be free to go.
        keep = partial(
            self._keep, bench.sample, bench.space, start, posterior, certifier, solutions, n_priors
        )
        return Trial("ok", bounds.risk_bound, bounds.gibbs_bound, keep, warning=unsolved(solutions))

    def _keep(
        self,
        sample: Sample,
        space: Space,
        start: Start,
        posterior: Posterior,
        certifier: GaussianCertifier,
        solutions: list[Solution],
        n_priors: int,
    ) -> None:
        prior = start.prior
        self._adopt(sample, n_priors)
        self._store(space, posterior.weights(prior))
        self.__dict__.update(posterior.chosen)
        if solutions:
            self.solver_, self.n_iter_ = space.solver, iterations(solutions)
        self._ladder_ = dict(vars(start.ladder))
        self._prior_ = None
        if prior.weights is not None:
            stored = ("index", "dual", "intercept", "primal")
            self._prior_ = {"eta": posterior.eta, **{k: getattr(prior.weights, k) for k in stored}}
        bounds = certifier.certify(self._task(sample, n_priors))
        gibbs = next(t for name, t in bounds.terms.items() if name.startswith("gibbs") and t["n"])
        self._gibbs_scale_ = gibbs["mu"] / gibbs["norm"] if gibbs["norm"] else 0.0
        self.certificate_ = self._certificate(sample, n_priors, bounds)

    def _bounds(self, sample: Sample, task: Task) -> Bounds:
        return self._certifier(sample).certify(task)

    def _certifier(self, sample: Sample) -> GaussianCertifier:
        """Measure the stored weights on the training sample again."""
        weights, X = self._weights(), sample.rows.X
        yardstick = Yardstick(sample, weights.kernel)
        prior, posterior = Prior(), Posterior(0.0, weights)
        scores = np.zeros((len(sample.bound), 1))
        if self._prior_ is not None:
            stored = dict(self._prior_)
            eta, index = stored.pop("eta"), stored["index"]
            if not sample.prior_mask[index].all():
                raise ValueError("The prior rests on bound rows.")
            vectors = X[index, : weights.vectors.shape[1]]
            centre = Weights(weights.kernel, vectors=vectors, **stored)
            norm = float(np.sqrt(centre.inner(centre, X, sample.rows.index).sum()))
            prior = Prior(centre, norm, centre.extent(yardstick.all_norms[index]))
            posterior = Posterior(eta, weights.plus(-eta, centre))
            scores = centre.scores(sample.bound.X)
        geometry = yardstick.measure(prior, scores, posterior)
        return GaussianCertifier(geometry, Ladder(**self._ladder_))

    def _model_state(self, sample: Sample) -> Sequence[Any]:
        parts = [self._ladder_, self._prior_ or {}]
        stored = [part[key] for part in parts for key in sorted(part)]
        return [*super()._model_state(sample), self._gibbs_scale_, *stored]
