"""The η-prior SVM, which learns how much of the prior SVM to take."""

from typing import Any, ClassVar

from .._core._parameters import POSITIVE, one_of
from .._kernel_machines._docs import documented
from .._kernel_machines._gaussian import GaussianMachine
from .._kernel_machines._mixin import KernelMixin
from .._kernel_machines._posteriors import SVMNearPrior, step_penalty
from .._kernel_machines._priors import Stretched, mixture
from ..base import CertifiedClassifier


@documented
class EtaPriorSVC(KernelMixin, CertifiedClassifier):
    """The η-prior SVM: the SVM of the prior rows at a free scale, plus a penalised correction.

    With w_r the SVM of the prior rows, it minimises
    ½‖v‖² + C′ Σ max(0, 1 − y (v + η w_r)·φ(x)) over v and η, on the bound rows.

    Parameters
    ----------
    C : float, default=1.0
        The penalty of the SVM that learns the prior.
        With K classes and any kernel but the linear one, it is multiplied by K/2.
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
        The penalty that was used and the η that was learnt; 0 and 1 if the prior was kept.

    Examples
    --------
    >>> from skpacbayes import EtaPriorSVC
    >>> from skpacbayes.datasets import make_waveform
    >>> X, y = make_waveform(2000, binary=True, random_state=0)
    >>> model = EtaPriorSVC(random_state=0).fit(X, y)
    >>> model.certificate_.risk_bound < 0.2
    True
    """

    _rules: ClassVar = {
        **KernelMixin._rules,
        "posterior_C": one_of("auto", "tied") | POSITIVE,
        "prior": one_of("stretched", "mixture"),
        "tau": one_of("auto") | POSITIVE,
    }
    _bound_favours_small_C: ClassVar = True

    def __init__(
        self,
        *,
        C: float = 1.0,
        posterior_C: float | str = "auto",
        prior: str = "stretched",
        tau: float | str = "auto",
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
        self.prior = prior
        self.tau = tau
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
        stretched = Stretched(None if self.tau == "auto" else float(self.tau))
        C = step_penalty(self.posterior_C, self.C)
        return GaussianMachine(
            kernel=self._kernel(),
            prior=self._prior(mixture if self.prior == "mixture" else stretched),
            posterior=SVMNearPrior(C=C, eta=1.0, free_eta=True, class_weight=self.class_weight),
        )
