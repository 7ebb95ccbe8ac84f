"""The prior SVM, which is regularised towards the SVM of the prior rows."""

from typing import Any, ClassVar

from .._core._parameters import NON_NEGATIVE, POSITIVE, one_of
from .._kernel_machines._docs import documented
from .._kernel_machines._gaussian import GaussianMachine
from .._kernel_machines._mixin import KernelMixin
from .._kernel_machines._posteriors import SVMNearPrior, step_penalty
from .._kernel_machines._priors import hold_out_mixture
from .._kernel_machines._screening import ROUGH_ROWS
from .._strategies import LearntWeights
from ..base import CertifiedClassifier


@documented
class PriorSVC(KernelMixin, CertifiedClassifier):
    """The prior SVM: an SVM on the bound rows that is drawn towards the SVM of the prior rows.

    With w_r the SVM of the prior rows, it minimises ½‖w − η w_r‖² + C′ Σ max(0, 1 − y w·φ(x))
    over the bound rows. The prior is a mixture of Gaussians along w_r.
    ``PriorSVC(posterior_C="tied", eta=1)`` is the textbook form with one C.
    ``fit_intercept="auto"`` gives every built-in kernel an intercept, as ``SVC`` has one.

    Parameters
    ----------
    C : float, default=3.0
        The penalty of the SVM that learns the prior, which has only half of the rows.
        With K classes and any kernel but the linear one, it is multiplied by K/2.
    posterior_C : {"auto", "tied"} or float, default="auto"
        The penalty C′. ``"auto"`` chooses it by the bound, which costs nothing, and may keep
        the prior itself. ``"tied"`` takes `C`.
    eta : "auto" or float, default="auto"
        The factor η. ``"auto"`` chooses it by the bound, which costs nothing. With both at
        ``"auto"``, a prior that has few support vectors is kept without trying a step.
    prior_fraction : float, default=0.5
        The share of prior rows.
    <prior_model>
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

    Examples
    --------
    >>> from skpacbayes import PriorSVC
    >>> from skpacbayes.datasets import make_waveform
    >>> X, y = make_waveform(2000, binary=True, random_state=0)
    >>> model = PriorSVC(random_state=0).fit(X, y)
    >>> model.certificate_.risk_bound < 0.17
    True
    """

    _rules: ClassVar = {
        **KernelMixin._rules,
        "posterior_C": one_of("auto", "tied") | POSITIVE,
        "eta": one_of("auto") | NON_NEGATIVE,
    }

    def __init__(
        self,
        *,
        C: float = 3.0,
        posterior_C: float | str = "auto",
        eta: float | str = "auto",
        prior_fraction: float = 0.5,
        prior_model: Any = None,
        kernel: Any = "rbf",
        sigma: float | str = "scale",
        sigma_factor: float = 1.0,
        gamma: float | str | None = None,
        degree: int = 3,
        coef0: float = 1.0,
        fit_intercept: bool | str = "auto",
        intercept_scaling: float = 1.0,
        n_components: int | None = None,
        risk: Any = "error",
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
        self.prior_model = prior_model
        self.kernel = kernel
        self.sigma = sigma
        self.sigma_factor = sigma_factor
        self.gamma = gamma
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

    def _method(self) -> GaussianMachine:
        return GaussianMachine(
            kernel=self._kernel(intercept=self._is_built_in),
            prior=self._prior(hold_out_mixture, rough=True),
            posterior=SVMNearPrior(
                C=step_penalty(self.posterior_C, self.C),
                eta=None if self.eta == "auto" else float(self.eta),
                class_weight=self.class_weight,
            ),
            strategy_if_learnt=LearntWeights(ROUGH_ROWS),
        )
