"""The classifier that minimises the probit bound itself."""

from collections.abc import Sequence
from dataclasses import replace
from math import log
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from .._certifiers._gaussian import catoni_tangent
from .._certifiers._ladder import Ladder
from .._core._parameters import FRACTION, POSITIVE, one_of
from .._core._sample import Rows
from .._core._task import empirical_risk
from .._kernel_machines._docs import documented
from .._kernel_machines._gaussian import GaussianClassifier, Start
from .._kernel_machines._posterior import Posterior, Workbench
from .._kernel_machines._priors import Prior, held_out_margins
from .._kernel_machines._screening import screen_svms
from .._kernel_machines._solvers._probit import ProbitLoss, minimise_probit
from .._kernel_machines._solvers._problem import Hinge, Solution
from .._kernel_machines._space import Space, targets
from ..bounds import log_xi
from ._svc import TRAINING_ONLY

_RUNGS = np.array([2.0, 8.0, 32.0, 4096.0])


@documented
class ProbitClassifier(GaussianClassifier):
    """Minimise the PAC-Bayes bound on the probit loss directly, starting from the SVM.

    A learnt prior cross-validates inside the prior rows, and takes from that all that a bound
    would otherwise pay for: Catoni's c and, in the selector, the choice from the grid. Its
    intercept comes free too, so ``fit_intercept="auto"`` gives it one with every built-in kernel.

    Parameters
    ----------
    C : float, default=1.0
        The penalty of the SVM that learns the prior, or that the descent starts from.
    prior : {"learned", "origin"}, default="learned"
        Gaussians along the SVM of the prior rows, or a standard Gaussian.
    lam : "auto" or float, default="auto"
        A number λ minimises mean Φ(−s) + λ KL/n, and certifies by Catoni's bound with c = 1/λ.
        ``"auto"`` minimises the certificate: the kl bound for the origin, and for a learnt
        prior Catoni's bound with the c at which the prior rows expect it to be least.
    prior_fraction : float, optional
        The share of prior rows. By default it is 0.5 for a learnt prior. The origin needs none,
        unless the selector has pipeline steps to fit; then the default is 0.1.
    <kernel>
    <components>
    <risk>
    <solver>

    Attributes
    ----------
    <attributes>
    <solved>
    """

    _rules: ClassVar = {
        **GaussianClassifier._rules,
        "prior": one_of("learned", "origin"),
        "lam": one_of("auto") | POSITIVE,
        "prior_fraction": one_of(None) | FRACTION,
    }

    def __init__(
        self,
        *,
        C: float = 1.0,
        prior: str = "learned",
        lam: float | str = "auto",
        prior_fraction: float | None = None,
        kernel: Any = "rbf",
        sigma: float | str = "scale",
        sigma_factor: float = 1.0,
        degree: int = 3,
        coef0: float = 1.0,
        fit_intercept: bool | str = "auto",
        intercept_scaling: float = 1.0,
        n_components: int | None = None,
        risk: str = "error",
        delta: float = 0.05,
        class_weight: Any = None,
        solver: str = "auto",
        tol: float = 1e-3,
        max_iter: int = 1000,
        cache_size: float = 512,
        verbose: bool = False,
        random_state: Any = None,
    ) -> None:
        self.C = C
        self.prior = prior
        self.lam = lam
        self.prior_fraction = prior_fraction
        self.kernel = kernel
        self.sigma = sigma
        self.sigma_factor = sigma_factor
        self.degree = degree
        self.coef0 = coef0
        self.fit_intercept = fit_intercept
        self.intercept_scaling = intercept_scaling
        self.n_components = n_components
        self.risk = risk
        self.delta = delta
        self.class_weight = class_weight
        self.solver = solver
        self.tol = tol
        self.max_iter = max_iter
        self.cache_size = cache_size
        self.verbose = verbose
        self.random_state = random_state

    @property
    def _method(self) -> str:
        ladder = self._ladder_
        expected = not np.isnan(ladder["expected_risk"]) and self.risk == "error"
        return "pac_bayes_catoni" if expected or self.lam != "auto" else "pac_bayes_kl"

    def _learns_prior(self) -> bool:
        return self.prior == "learned"

    def _intercept_is_free(self) -> bool:
        return self._learns_prior()

    def _posterior_only(self) -> frozenset[str]:
        return frozenset() if self._learns_prior() else TRAINING_ONLY

    def _screens(self) -> bool:
        return self._learns_prior()

    def _screen(
        self, candidates: Sequence[Self], prior: Rows, classes: NDArray, seed: int
    ) -> list[float | Exception]:
        return screen_svms(candidates, prior, classes, seed)

    def _origin_ladder(self) -> Ladder:
        return Ladder() if self.lam == "auto" else Ladder(catoni_c=1 / float(self.lam))

    def _ladder(
        self, prior: Prior, space: Space, rows: Rows, classes: NDArray, seed: int
    ) -> Ladder:
        ladder = Ladder.mixture(_RUNGS / prior.typical_margin, top=0.85)
        if self.lam != "auto":
            return replace(ladder, catoni_c=1 / float(self.lam))
        ((margins, _),) = held_out_margins(space, rows, classes, self.class_weight, [self.C], seed)
        expected = empirical_risk(margins <= 0, rows.y, rows.groups, "error")
        return replace(ladder, expected_risk=expected)

    def _posterior(self, bench: Workbench, start: Start) -> Posterior:
        bound, classes = bench.sample.bound, bench.sample.classes
        prior, problem = start.prior, bench.on_bound_rows
        y, weight = (
            targets(bound.y, len(classes)),
            bound.training_weight(self.class_weight, classes),
        )
        scopes = [scope for scope in bench.task.scopes("gibbs_bound") if scope.n]
        share = np.zeros(len(bound))
        for scope in scopes:
            share[scope.rows] = scope.share
        # The balanced risk already weighs the classes; class weights would do so twice.
        share *= bound.weight if self.risk == "balanced" else weight
        loss = ProbitLoss(bound.y, bench.row_norms, share / (share.sum() or 1.0))
        if prior.weights is None:
            svm = bench.last = problem.solve(Hinge(y, self.C * weight), bench.last)
            preview = bench.preview(prior, start.scores, start.ladder, 0.0, svm)
            scale = bench.estimate(preview)[1] / (preview.geometry.norm or 1.0)
            first = replace(svm, beta=scale * svm.beta, scores=scale * svm.scores)
            etas = [0.0]
        else:
            first = Solution(np.zeros(y.shape), np.zeros(y.shape))
            preview = bench.preview(prior, start.scores, start.ladder, 1.0, None)
            etas = list(start.ladder.eta / prior.norm)

        n = sum(scope.n for scope in scopes)
        fixed_c = preview.catoni_c(scopes[0])

        def pressure(q: float, kl: float) -> float:
            """Weigh the loss against the KL as the certificate does at this point."""
            if fixed_c is not None:
                return n * fixed_c
            return n * catoni_tangent(q, (kl + log_xi(n) - log(scopes[0].delta)) / n)

        with problem.progress("Probit bound") as count:
            steps = [
                (eta, minimise_probit(problem, loss, eta * start.scores.T, first, pressure, count))
                for eta in etas
            ]
        eta, step = min(
            steps,
            key=lambda s: bench.estimate(bench.preview(prior, start.scores, start.ladder, *s))[0],
        )
        return Posterior(float(eta), problem.weights(step.beta), step)
