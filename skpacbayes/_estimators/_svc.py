"""The SVM on all the rows."""

from typing import Any, ClassVar

from .._core._parameters import FRACTION, one_of
from .._kernel_machines._docs import documented
from .._kernel_machines._gaussian import GaussianMachine
from .._kernel_machines._mixin import KernelMixin
from .._kernel_machines._posteriors import AllRowsSVM
from .._kernel_machines._priors import mixture
from ..base import CertifiedClassifier


@documented
class PACBayesSVC(KernelMixin, CertifiedClassifier):
    """The offset-free SVM, trained on all the rows, with a PAC-Bayes certificate.

    It minimises ½‖w‖² + C Σ max(0, 1 − y w·φ(x)). Several classes get a vector each.

    Parameters
    ----------
    C : float, default=1.0
        The penalty of the SVM, and of the SVM that learns the prior.
        With K classes and any kernel but the linear one, it is multiplied by K/2.
    prior : {"origin", "learned"}, default="origin"
        A standard Gaussian, or a mixture along the SVM of the prior rows.
    prior_fraction : float, optional
        The share of prior rows. By default it is 0.5 for a learnt prior or kernel. The origin
        needs none, unless the selector has pipeline steps to fit; then it is 0.1.
    <prior_model>
    <kernel>
    <components>
    <risk>
    <solver>

    Attributes
    ----------
    <attributes>
    <solved>

    Examples
    --------
    >>> from skpacbayes import PACBayesSVC
    >>> from skpacbayes.datasets import make_waveform
    >>> X, y = make_waveform(2000, binary=True, random_state=0)
    >>> model = PACBayesSVC(prior="learned", random_state=0).fit(X, y)
    >>> model.certificate_.risk_bound < 0.4
    True
    """

    _rules: ClassVar = {
        **KernelMixin._rules,
        "prior": one_of("origin", "learned"),
        "prior_fraction": one_of(None) | FRACTION,
    }
    _bound_favours_small_C: ClassVar = True

    def __init__(
        self,
        *,
        C: float = 1.0,
        prior: str = "origin",
        prior_fraction: float | None = None,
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
        self.prior = prior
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
        centred = self.prior == "learned" or self.prior_model is not None
        return GaussianMachine(
            kernel=self._kernel(),
            prior=self._prior(mixture if centred else None),
            posterior=AllRowsSVM(self.C, self.class_weight),
        )
