"""The prior SVM, which is regularised towards the SVM of the prior rows."""

from typing import Any, ClassVar, NamedTuple

import numpy as np

from .._core._parameters import NON_NEGATIVE, POSITIVE, one_of
from .._kernel_machines._docs import documented
from .._kernel_machines._gaussian import GaussianClassifier, Start
from .._kernel_machines._posterior import Posterior, Workbench
from .._kernel_machines._solvers._problem import Hinge, Solution
from .._kernel_machines._space import targets

# Typical margins of η w_r to try, in units of the hinge's margin.
_STRETCHES = (8.0, 4.0, 2.0, 1.0)
# Penalties to try, for rows of unit norm.
_STEP_PENALTIES = (0.03, 0.1, 0.3, 1.0, 3.0, 10.0)
_NEAR = 1.02


class _Step(NamedTuple):
    bound: float
    C: float
    eta: float
    solution: Solution | None


class SteppingClassifier(GaussianClassifier):
    """A classifier whose posterior is the prior plus a step, trained on the bound rows."""

    _rules: ClassVar = {
        **GaussianClassifier._rules,
        "posterior_C": one_of("auto", "tied") | POSITIVE,
    }
    # One batch, and so one prior, must serve all the values of a parameter that is not paid for.
    _path_parameters: ClassVar = frozenset({"C", "posterior_C", "eta"})

    posterior_C: Any

    def _posterior_only(self) -> frozenset[str]:
        return frozenset({"posterior_C", "eta"})

    def _may_keep_prior(self) -> bool:
        return self.posterior_C == "auto"

    def _unmoved(self) -> dict[str, Any]:
        return {"posterior_C_": 0.0, "eta_": 1.0}

    def _starting_etas(self, bench: Workbench, start: Start) -> list[float]:
        raise NotImplementedError

    def _step(
        self, bench: Workbench, start: Start, hinge: Hinge, eta: float
    ) -> tuple[float, Solution]:
        raise NotImplementedError

    def _posterior(self, bench: Workbench, start: Start) -> Posterior:
        """Try steps, and keep the one of least Gibbs bound. The choice is free."""
        best = _Step(np.inf, 0.0, 1.0, None)
        if self._may_keep_prior() and start.prior.weights is not None:
            unmoved = bench.preview(start.prior, start.scores, start.ladder, 1.0, None)
            best = best._replace(bound=bench.estimate(unmoved)[0])
        for eta in self._starting_etas(bench, start):
            step = self._best_step(bench, start, eta)
            if step.bound > _NEAR * best.bound:
                break  # a smaller η leans less on the prior still
            best = step if step.bound < best.bound else best
        chosen = {"posterior_C_": best.C, "eta_": best.eta}
        if best.solution is None:
            return Posterior(1.0, chosen=chosen)
        weights = bench.on_bound_rows.weights(best.solution.beta)
        return Posterior(best.eta, weights, best.solution, chosen)

    def _best_step(self, bench: Workbench, start: Start, eta: float) -> _Step:
        """Raise the penalty for as long as the estimated bound falls."""
        bound, classes = bench.sample.bound, bench.sample.classes
        y = targets(bound.y, len(classes))
        weight = bound.training_weight(self.class_weight, classes)
        if self.posterior_C == "auto":
            unit = float(np.mean(bench.row_norms**2)) or 1.0
            penalties, bench.last = [C / unit for C in _STEP_PENALTIES], None
        else:
            penalties = [float(self.C if self.posterior_C == "tied" else self.posterior_C)]
        best = _Step(np.inf, 0.0, eta, None)
        for C in penalties:
            eta, bench.last = self._step(bench, start, Hinge(y, C * weight), eta)
            preview = bench.preview(start.prior, start.scores, start.ladder, eta, bench.last)
            step = _Step(bench.estimate(preview)[0], C, eta, bench.last)
            if step.bound >= best.bound:
                break
            best = step
        return best


@documented
class PriorSVC(SteppingClassifier):
    """The prior SVM: an SVM on the bound rows that is drawn towards the SVM of the prior rows.

    With w_r the SVM of the prior rows, it minimises ½‖w − η w_r‖² + C′ Σ max(0, 1 − y w·φ(x))
    over the bound rows. The prior is a mixture of Gaussians along w_r.
    ``PriorSVC(posterior_C="tied", eta=1)`` is the textbook form with one C.

    Parameters
    ----------
    C : float, default=1.0
        The penalty of the SVM that learns the prior.
    posterior_C : {"auto", "tied"} or float, default="auto"
        The penalty C′. ``"auto"`` chooses it by the bound, which costs nothing, and may keep
        the prior itself. ``"tied"`` takes `C`.
    eta : "auto" or float, default="auto"
        The factor η. ``"auto"`` chooses it by the bound, which costs nothing.
    prior_fraction : float, default=0.5
        The share of prior rows.
    <kernel>
    <components>
    <risk>
    <solver>

    Attributes
    ----------
    <attributes>
    <solved>
    posterior_C_, eta_ : float
        The values that were used; 0 and 1 if the prior itself was kept.
    """

    _rules: ClassVar = {**SteppingClassifier._rules, "eta": one_of("auto") | NON_NEGATIVE}

    def __init__(
        self,
        *,
        C: float = 1.0,
        posterior_C: float | str = "auto",
        eta: float | str = "auto",
        prior_fraction: float = 0.5,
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
        self.posterior_C = posterior_C
        self.eta = eta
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

    def _may_keep_prior(self) -> bool:
        return super()._may_keep_prior() and self.eta != 0

    def _starting_etas(self, bench: Workbench, start: Start) -> list[float]:
        if self.eta != "auto":
            return [float(self.eta)]
        typical = start.prior.typical_margin * start.prior.norm * float(bench.row_norms.mean())
        return [stretch / typical for stretch in _STRETCHES] if typical else [1.0]

    def _step(
        self, bench: Workbench, start: Start, hinge: Hinge, eta: float
    ) -> tuple[float, Solution]:
        shifted = Hinge(hinge.y, hinge.cost, eta * start.scores.T)
        return eta, bench.on_bound_rows.solve(shifted, bench.last)
