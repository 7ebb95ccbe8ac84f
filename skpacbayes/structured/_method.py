"""The method of structured prediction, and the model that it trains."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import ceil
from typing import Any

import numpy as np
from numpy.typing import NDArray
from tqdm.auto import trange

from .._certifiers._held_out import HeldOutCertifier
from .._certifiers._sampled import DrawCertifier, GibbsCertifier
from .._core._method import Fitted, Method, Proof
from .._core._sample import FOLDS, Sample, SampleRows, stream
from .._core._scope import Certifier, unit_shares
from .._core._task import Task
from ._examples import Examples
from ._training import (
    N_CHOICES,
    PRIOR_SCALES,
    Descent,
    PosteriorSearch,
    divergence,
    learn_decoder,
    log_density_ratio,
)

# A trained structured predictor, and the attributes in which it is stored.


# Each field, and the attribute that stores it.
_STORED = {
    "coef": "coef_",
    "prior": "prior_mean_",
    "mean": "posterior_mean_",
    "labels": "labels_",
    "n_priors": "_n_scales_",
    "n_choices": "_n_choices_",
    "n_passes": "_n_passes_",
    "sampling_seed": "_sampling_seed_",
}


@dataclass(frozen=True, eq=False, kw_only=True)
class StructuredFit(Fitted):
    """The weights of ``predict``, and the means of the prior and of the posterior."""

    coef: NDArray
    prior: NDArray
    mean: NDArray
    labels: NDArray | None
    n_priors: int  # among which `prior` was chosen
    n_choices: int  # draws among which `coef` was chosen; 0 if it has seen the prior rows alone
    n_passes: int
    sampling_seed: int

    def attributes(self) -> dict[str, Any]:
        """Write the model as plain arrays."""
        return {attribute: getattr(self, name) for name, attribute in _STORED.items()}

    @classmethod
    def stored_in(cls, model: Any) -> "StructuredFit":
        """Read an estimator's attributes."""
        return cls(**{name: getattr(model, attribute) for name, attribute in _STORED.items()})

    def arrays(self, sample: Sample) -> Sequence[Any]:
        """List the three vectors, and the labels."""
        return [self.coef, self.prior, self.mean, self.labels]

    def certifier(self, bound: Examples, *, verbose: bool) -> GibbsCertifier:
        """Measure ``predict`` and the posterior on the bound rows."""
        outputs = bound.decode(self.coef)
        fixed: Certifier = HeldOutCertifier(bound.answers(outputs))
        if self.n_choices:
            ratio = log_density_ratio(self.coef, self.mean, self.prior)
            fixed = DrawCertifier(bound.losses(outputs), ratio, self.n_choices)
        rng = np.random.default_rng(self.sampling_seed)
        passes = trange(self.n_passes, desc="bound", unit="pass", disable=not verbose, leave=False)
        losses = np.array([bound.losses(bound.decode_noisy(self.mean, rng)) for _ in passes])
        return GibbsCertifier(fixed, losses, divergence(self.mean, self.prior), self.n_priors)


# Train a structured predictor's prior and posterior, and choose the weights of ``predict``.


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
