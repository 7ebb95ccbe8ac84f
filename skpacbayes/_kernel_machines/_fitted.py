"""A trained kernel model, in the form in which it is stored and from which it is certified.

`KernelFit` is what predicts. `CompressionFit` and `GaussianFit` add what their proofs need. A
Gaussian proof rests on `BoundRows`, which measures the weights exactly, be they fresh or stored.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from math import ceil, sqrt
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.exceptions import ConvergenceWarning

from .._certifiers._gaussian import ROUNDING, UNDERFLOW, GaussianCertifier, Geometry, Ladder
from .._core._fingerprint import digest
from .._core._method import Fitted
from .._core._sample import Sample
from ._kernels._functions import WITH_WIDTH, Kernel
from ._kernels._weights import Weights, dense, kept_rows
from ._learned import FeatureMap
from ._priors import Prior, given_prior
from ._solvers._problem import Solution
from ._space import NOT_PSD

# The keys of the stored records; the prior's are in the order of the model's digest.
_KERNEL_KEYS = ("function", "degree", "coef0", "bias")
_PRIOR_KEYS = ("dual", "eta", "index", "intercept", "primal")


@dataclass(frozen=True)
class Training:
    """How the solves behind a model went."""

    solver: str
    n_iter: int
    converged: bool

    @classmethod
    def of(cls, solver: str, solutions: Sequence[Solution]) -> "Training":
        """Sum up some solves."""
        n_iter = max([1, *(ceil(solution.epochs) for solution in solutions)])
        return cls(solver, n_iter, all(solution.converged for solution in solutions))


@dataclass(frozen=True, eq=False, kw_only=True)
class KernelFit(Fitted):
    """Weight vectors in a feature space."""

    weights: Weights
    width_cost: float = 0.0
    feature_map: FeatureMap | None = None  # which rows pass before they meet the kernel
    training: Training | None = None
    chosen: Mapping[str, Any] = field(default_factory=dict)  # further public attributes

    def attributes(self) -> dict[str, Any]:
        """Write the model as plain arrays. ``predict`` runs from these attributes alone."""
        w, learnt = self.weights, self.feature_map
        attributes = {
            "sigma_": w.kernel.sigma if w.kernel.function in WITH_WIDTH else None,
            "_kernel_": {key: getattr(w.kernel, key) for key in _KERNEL_KEYS},
            "_width_cost_": self.width_cost,
            "_feature_map_": None if learnt is None else learnt.to_record(),
            "support_": w.index,
            "support_vectors_": w.vectors,
            "dual_coef_": w.dual.T,
            "intercept_": w.intercept,
        }
        if learnt is not None and learnt.importances is not None:
            attributes["feature_importances_"] = learnt.importances
        if w.primal is not None:
            attributes["coef_"] = w.dense_primal.T
        if self.training is not None:
            attributes |= {"solver_": self.training.solver, "n_iter_": self.training.n_iter}
        return {**attributes, **self.chosen}

    @classmethod
    def stored_in(cls, model: Any) -> "KernelFit":
        """Read an estimator's attributes."""
        settings = {key: model._kernel_[key] for key in _KERNEL_KEYS}
        kernel = Kernel(sigma=1.0 if model.sigma_ is None else model.sigma_, **settings)
        stored = vars(model)  # in the kernel's units; see `InGivenUnits`
        weights = Weights(
            kernel,
            index=model.support_,
            vectors=stored["support_vectors_"],
            dual=model.dual_coef_.T,
            intercept=stored["intercept_"],
            primal=stored["coef_"].T if kernel.function == "linear" else None,
        )
        record = model._feature_map_
        learnt = None if record is None else FeatureMap.from_record(record)
        return KernelFit(weights=weights, width_cost=model._width_cost_, feature_map=learnt)

    def features(self, X: Any) -> Any:
        """Give rows as the kernel meets them."""
        return X if self.feature_map is None else self.feature_map(X)

    def arrays(self, sample: Sample) -> Sequence[Any]:
        """List what determines the predictions."""
        w = self.weights
        settings = [w.kernel.sigma, w.kernel.degree, w.kernel.coef0, w.kernel.bias]
        learnt = {} if self.feature_map is None else self.feature_map.to_record()
        own = w.index, w.vectors, w.dual, w.intercept, w.dense_primal
        return [settings, *own, *learnt.values()]

    def rests_on(self, sample: Sample) -> bool:
        """Compare the support vectors with the rows at their positions."""
        # Positions past the sample's end are those of a given prior's vectors.
        own = np.flatnonzero(self.weights.index < len(sample.rows))
        kept = self.weights.vectors[own]
        if 0 in kept.shape:
            return True
        rows = self.features(sample.rows.X[self.weights.index[own]])
        if kept.dtype == object:
            return digest(rows) == digest(kept)
        # A pipeline's steps may round differently on another machine.
        return bool(abs(rows - kept).max() <= 1e-5 * abs(kept).max())

    def warnings(self) -> Sequence[Warning]:
        """Warn if a solver stopped early."""
        if self.training is None or self.training.converged:
            return ()
        message = (
            "The solver stopped before it converged. The certificate holds for the weights that "
            "it returned. For better weights raise max_iter, lower C, or scale the features."
        )
        return (ConvergenceWarning(message),)


@dataclass(frozen=True, eq=False)
class CertifiedKernelFit(Fitted):
    """A kernel model, with whatever else its proof needs."""

    model: KernelFit

    def rests_on(self, sample: Sample) -> bool:
        """Compare the support vectors with the rows at their positions."""
        return self.model.rests_on(sample)

    def warnings(self) -> Sequence[Warning]:
        """Warn if a solver stopped early."""
        return self.model.warnings()

    def svm_coefficients(self) -> tuple[NDArray, NDArray]:
        """Give the positions and the dual coefficients from which an SVM's solver could start."""
        return self.model.weights.index, self.model.weights.dual


@dataclass(frozen=True, eq=False)
class CompressionFit(CertifiedKernelFit):
    """A kernel model, and the bound rows that it trained on."""

    picks: NDArray
    held_out: bool  # whether no pick was allowed, so that the model has seen no bound row
    expected_risk: float | None  # from the prior rows; it tunes the bound

    def attributes(self) -> dict[str, Any]:
        """Write the model as plain arrays."""
        record = {"held_out": self.held_out, "expected_risk": self.expected_risk}
        return {**self.model.attributes(), "picks_": self.picks, "_picking_": record}

    @classmethod
    def stored_in(cls, model: Any) -> "CompressionFit":
        """Read an estimator's attributes."""
        record, fit = model._picking_, KernelFit.stored_in(model)
        return cls(fit, model.picks_, record["held_out"], record["expected_risk"])

    def arrays(self, sample: Sample) -> Sequence[Any]:
        """List what determines the predictions and the count."""
        return [*self.model.arrays(sample), self.picks]


@dataclass(frozen=True, eq=False)
class Posterior:
    """The weights w = η w_r + v. Keeping the two apart saves the KL from cancelling."""

    eta: float
    step: Weights | None = None  # v; without it, η is 1
    solution: Solution | None = None
    chosen: dict[str, Any] = field(default_factory=dict)  # fitted attributes to expose
    warm_start: Solution | None = None  # for the next candidate on the path

    def weights(self, prior: Prior) -> Weights:
        """Add the two parts up."""
        if prior.weights is None or not self.eta:
            assert self.step is not None
            return self.step
        if self.step is None:
            return prior.weights
        return self.step.plus(self.eta, prior.weights)


class BoundRows:
    """Exact margins and norms, in float64, from the weights that the model keeps."""

    def __init__(self, sample: Sample, kernel: Kernel) -> None:
        self.sample = sample
        squares = kernel.diagonal(sample.rows.X, sample.rows.index)
        if (squares < 0).any():
            raise ValueError(f"{NOT_PSD}: k(x, x) is negative for some row.")
        self.all_norms = np.sqrt(np.where(squares > UNDERFLOW, squares, 0))
        self.row_norms = self.all_norms[sample.bound.index]

    def measure(self, prior: Prior, prior_scores: NDArray, posterior: Posterior) -> Geometry:
        """Measure w, given w_r's scores on the bound rows."""
        bound, step = self.sample.bound, posterior.step
        scores: NDArray | float = 0.0
        square = cross = extent = 0.0
        if step is not None:
            scores = step.scores(bound.X)
            square = self._inner(step, step, scores)
            extent = step.extent(self.all_norms[step.index])
            if square < -1e-5 * extent**2:
                raise ValueError(f"{NOT_PSD}: the weights have a negative squared norm.")
            if prior.weights is not None:
                cross = self._inner(step, prior.weights, prior_scores)
        return self.geometry(prior, prior_scores, posterior.eta, scores, square, cross, extent)

    def geometry(
        self,
        prior: Prior,
        prior_scores: NDArray,
        eta: float,
        scores: NDArray | float,
        square: float,
        cross: float,
        extent: float = 0.0,
    ) -> Geometry:
        """Describe η w_r + v, from v's scores, ‖v‖², v·w_r and v's extent."""
        share = cross / prior.norm**2 if prior.norm else 0.0  # of w_r in v
        rounding = ROUNDING * (extent + abs(share) * prior.extent) ** 2
        if np.ndim(scores):  # there is a step, whose squared norm may have underflowed
            rounding += UNDERFLOW
        across = sqrt(abs(square - share * cross) + rounding)
        return Geometry.of(
            eta * prior_scores + scores,
            self.sample.bound.y,
            self.row_norms,
            (eta + share) * prior.norm,
            across,
            extent + abs(eta) * prior.extent,
        )

    def _inner(self, one: Weights, other: Weights, other_scores: Any) -> float:
        rows = self.sample.rows
        known = np.full((len(rows), other_scores.shape[1]), np.nan)
        known[self.sample.bound.index] = other_scores
        return float(one.inner(other, rows.X, rows.index, known).sum())


@dataclass(frozen=True, eq=False)
class GaussianFit(CertifiedKernelFit):
    """A kernel model, with the prior and the posterior around it."""

    ladder: Ladder
    prior: Mapping[str, Any] | None  # w_r without any rows of ours, and its factor η in the weights
    gibbs_scale: float  # takes the weights to the posterior's mean
    measured: GaussianCertifier | None = None  # on the training sample; never stored

    @staticmethod
    def prior_record(prior: Prior, posterior: Posterior) -> dict[str, Any] | None:
        """Write a prior as it is stored."""
        if (w := prior.weights) is None:
            return None
        parts = w.dual, posterior.eta, w.index, w.intercept, w.primal
        record = dict(zip(_PRIOR_KEYS, parts, strict=True))
        if prior.given:
            record["vectors"] = w.vectors
        return record

    @cached_property
    def _stored_prior(self) -> dict[str, Any] | None:
        if self.prior is None:
            return None
        primal, weights = self.prior["primal"], self.model.weights
        shared = primal is weights.primal  # a posterior without a step
        return {**self.prior, "primal": weights.dense_primal if shared else dense(primal)}

    def attributes(self) -> dict[str, Any]:
        """Write the model as plain arrays."""
        return {
            **self.model.attributes(),
            "_ladder_": self.ladder.to_record(),
            "_prior_": self._stored_prior,
            "_gibbs_scale_": self.gibbs_scale,
        }

    @classmethod
    def stored_in(cls, model: Any) -> "GaussianFit":
        """Read an estimator's attributes."""
        ladder = Ladder.from_record(model._ladder_)
        return cls(KernelFit.stored_in(model), ladder, model._prior_, model._gibbs_scale_)

    def arrays(self, sample: Sample) -> Sequence[Any]:
        """List what determines the predictions, the prior and the posterior."""
        stored = self._stored_prior or {}
        prior = [stored[key] for key in (*_PRIOR_KEYS, "vectors") if key in stored]
        ladder = self.ladder.to_record().values()
        return [*self.model.arrays(sample), self.gibbs_scale, *ladder, *prior]

    def svm_coefficients(self) -> tuple[NDArray, NDArray]:
        """Give the prior's, if the weights are mostly a multiple of it."""
        if self.prior is None or not self.prior["eta"]:
            return super().svm_coefficients()
        return self.prior["index"], self.prior["dual"]

    def certifier(self, sample: Sample) -> GaussianCertifier:
        """Measure the weights on the training sample, unless training has just done so."""
        return self.measured or GaussianCertifier(self._geometry(sample), self.ladder)

    def _geometry(self, sample: Sample) -> Geometry:
        sample = sample.with_features(self.model.features(sample.rows.X))
        weights, X = self.model.weights, sample.rows.X
        rows = BoundRows(sample, weights.kernel)
        if self.prior is None:
            return rows.measure(Prior(), np.zeros((len(sample.bound), 1)), Posterior(0.0, weights))
        dual, eta, index, intercept, primal = (self.prior[key] for key in _PRIOR_KEYS)
        given = "vectors" in self.prior
        if not (given or sample.prior_mask[index].all()):
            raise ValueError("The prior rests on bound rows.")
        vectors = self.prior["vectors"] if given else kept_rows(weights.kernel, X, index)
        centre = Weights(weights.kernel, index, vectors, dual, intercept, primal)
        if given:
            prior = given_prior(centre)
        else:
            norm = float(np.sqrt(centre.inner(centre, X, sample.rows.index).sum()))
            prior = Prior(centre, norm, centre.extent(rows.all_norms[index]))
        posterior = Posterior(eta, weights.plus(-eta, centre))
        return rows.measure(prior, centre.scores(sample.bound.X), posterior)
