"""The SVM on all the rows."""

from typing import Any, ClassVar

from .._core._parameters import FRACTION, one_of
from .._core._sample import Sample
from .._kernel_machines._docs import documented
from .._kernel_machines._gaussian import GaussianClassifier, Start
from .._kernel_machines._posterior import Posterior, Workbench
from .._kernel_machines._solvers._problem import Hinge
from .._kernel_machines._space import targets

# With the prior at the origin, these only change how the posterior is found.
TRAINING_ONLY = frozenset(
    {"C", "class_weight", "solver", "n_components", "tol", "max_iter", "cache_size", "verbose"}
)


@documented
class PACBayesSVC(GaussianClassifier):
    """The offset-free SVM, trained on all the rows, with a PAC-Bayes certificate.

    It minimises ½‖w‖² + C Σ max(0, 1 − y w·φ(x)). Several classes get a vector each.

    Parameters
    ----------
    C : float, default=1.0
        The penalty of the SVM, and of the SVM that learns the prior.
    prior : {"origin", "learned"}, default="origin"
        A standard Gaussian, or a mixture along the SVM of the prior rows.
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
        "prior": one_of("origin", "learned"),
        "prior_fraction": one_of(None) | FRACTION,
    }

    def __init__(
        self,
        *,
        C: float = 1.0,
        prior: str = "origin",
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

    def _learns_prior(self) -> bool:
        return self.prior == "learned"

    def _posterior_only(self) -> frozenset[str]:
        return frozenset() if self._learns_prior() else TRAINING_ONLY

    def _programme_rows(self, sample: Sample) -> int:
        return len(sample.rows)

    def _posterior(self, bench: Workbench, start: Start) -> Posterior:
        rows, classes = bench.sample.rows, bench.sample.classes
        cost = self.C * rows.training_weight(self.class_weight, classes)
        problem = bench.on_all_rows
        bench.last = problem.solve(Hinge(targets(rows.y, len(classes)), cost), bench.last)
        return Posterior(0.0, problem.weights(bench.last.beta), bench.last)
