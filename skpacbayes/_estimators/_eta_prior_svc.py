"""The η-prior SVM, which learns how much of the prior SVM to take."""

from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from .._certifiers._ladder import Ladder
from .._core._parameters import POSITIVE, one_of
from .._core._sample import Rows
from .._kernel_machines._docs import documented
from .._kernel_machines._gaussian import Start
from .._kernel_machines._posterior import Workbench
from .._kernel_machines._priors import Prior
from .._kernel_machines._solvers._problem import Hinge, Solution
from .._kernel_machines._space import Space
from ._prior_svc import SteppingClassifier

# A stretched prior covers a range of scales by itself, so a few typical margins are enough.
_STRETCHED_RUNGS = np.array([2.0, 16.0, 256.0])


@documented
class EtaPriorSVC(SteppingClassifier):
    """The η-prior SVM: the SVM of the prior rows at a free scale, plus a penalised correction.

    With w_r the SVM of the prior rows, it minimises
    ½‖v‖² + C′ Σ max(0, 1 − y (v + η w_r)·φ(x)) over v and η, on the bound rows.

    Parameters
    ----------
    C : float, default=1.0
        The penalty of the SVM that learns the prior.
    posterior_C : {"auto", "tied"} or float, default="auto"
        The penalty C′. ``"auto"`` chooses it by the bound, which costs nothing, and may keep
        the prior itself. ``"tied"`` takes `C`.
    prior : {"stretched", "mixture"}, default="stretched"
        A Gaussian that is stretched along w_r, or a mixture of round ones along it.
    tau : "auto" or float, default="auto"
        The stretched prior's mean and standard deviation along the unit vector of w_r.
        ``"auto"`` mixes three values that are set from the prior rows.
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
        The penalty that was used and the η that was learnt; 0 and 1 if the prior was kept.
    """

    _rules: ClassVar = {
        **SteppingClassifier._rules,
        "prior": one_of("stretched", "mixture"),
        "tau": one_of("auto") | POSITIVE,
    }

    def __init__(
        self,
        *,
        C: float = 1.0,
        posterior_C: float | str = "auto",
        prior: str = "stretched",
        tau: float | str = "auto",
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
        self.prior = prior
        self.tau = tau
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

    def _ladder(
        self, prior: Prior, space: Space, rows: Rows, classes: NDArray, seed: int
    ) -> Ladder:
        if self.prior == "mixture":
            return super()._ladder(prior, space, rows, classes, seed)
        if self.tau == "auto":
            return Ladder.stretched(_STRETCHED_RUNGS / prior.typical_margin)
        return Ladder.stretched(np.array([float(self.tau)]))

    def _starting_etas(self, bench: Workbench, start: Start) -> list[float]:
        return [1.0]

    def _step(
        self, bench: Workbench, start: Start, hinge: Hinge, eta: float
    ) -> tuple[float, Solution]:
        if start.prior.weights is None:
            return 0.0, bench.on_bound_rows.solve(hinge, bench.last)
        return bench.on_bound_rows.solve_with_free_scale(hinge, start.scores.T, bench.last, eta)
