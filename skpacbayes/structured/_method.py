"""Train a structured predictor's prior and posterior, and choose the weights of ``predict``."""

from dataclasses import dataclass
from math import ceil
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._core._method import Method
from .._core._records import Proof
from .._core._sample import FOLDS, Sample, SampleRows, stream
from .._core._scope import unit_shares
from .._core._task import Task
from ._descent import Descent
from ._examples import Examples
from ._fitted import StructuredFit
from ._posterior import N_CHOICES, PRIOR_SCALES, PosteriorSearch
from ._prior import learn_decoder


@dataclass(frozen=True, eq=False)
class ProbitDecoder(Method):
    """It reads its settings from a `StructuredProbit`."""

    estimator: Any
    kind: type[Examples]  # holds the rows of its problem

    def prior_share(self, *, with_steps: bool) -> float:
        """A prior at the origin needs no rows."""
        learnt = self.estimator.prior == "learned"
        return self.estimator.prior_fraction if learnt or with_steps else 0.0

    def check(self, sample: Sample) -> None:
        """Refuse to learn a prior from no rows."""
        if self.estimator.prior == "learned" and not sample.prior_mask.any():
            raise ValueError('There are no prior rows to learn a prior from. Use prior="origin".')

    def train(self, sample: Sample, task: Task) -> StructuredFit:
        """Start from a decoder of the prior rows, or else draw one from the posterior."""
        learned, seed = self.estimator.prior == "learned", sample.seed
        labels = self.kind.labels_in(
            self.estimator.problem, (sample.prior if learned else sample.rows).y
        )
        search = PosteriorSearch(
            self._descent(sample.bound, labels, stream(seed, "posterior")),
            task.scopes("gibbs_bound", task.first)[0],
            None if self.estimator.lam == "auto" else float(self.estimator.lam),
        )
        if learned:
            descent = self._descent(sample.prior, labels, stream(seed, "prior"))
            coef = learn_decoder(descent, sample.prior.folds(FOLDS, seed) == 0)
            prior, mean = search.from_decoder(coef)
        else:
            mean = search.from_origin()
            prior = np.zeros(len(mean))
            coef = search.best_draw(prior, mean, stream(seed, "single_draw"))
        return StructuredFit(
            coef=coef,
            prior=prior,
            mean=mean.copy(),  # it may be the prior's
            labels=labels,
            n_priors=len(PRIOR_SCALES) if learned else 1,
            n_choices=0 if learned else N_CHOICES,
            n_passes=ceil(self.estimator.n_draws / len(sample.bound)),
            sampling_seed=int(stream(seed, "sampling").integers(2**62)),
        )

    def _descent(
        self, rows: SampleRows, labels: NDArray | None, rng: np.random.Generator
    ) -> Descent:
        share, n = unit_shares(len(rows), rows.groups)
        share = share * rows.weight
        return Descent(
            self.kind(self.estimator.problem, rows.X, rows.y, labels),
            share / (share.sum() or 1.0),
            n,
            int(self.estimator.hinge_epochs),
            int(self.estimator.epochs),
            rng,
            bool(self.estimator.verbose),
        )

    def restore(self, estimator: Any) -> StructuredFit:
        """Read the three weight vectors."""
        return StructuredFit.stored_in(estimator)

    def proof(self, fitted: StructuredFit, sample: Sample) -> Proof:
        """Decode the bound rows, with the kept weights and with fresh draws."""
        bound = self.kind(self.estimator.problem, sample.bound.X, sample.bound.y, fitted.labels)
        # Without prior rows, a chain's labels are read off rows that the bound counts.
        guessed = fitted.n_choices and fitted.labels is not None
        known = (
            ("known_classes",)
            if guessed and getattr(self.estimator.problem, "labels", 0) is None
            else ()
        )
        certifier = fitted.certifier(bound, verbose=bool(self.estimator.verbose))
        return Proof(certifier, ("blind_problem", *known))
