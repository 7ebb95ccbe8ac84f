"""The classifier that minimises the probit bound itself."""

from functools import partial
from typing import Any, ClassVar

from .._certifiers._gaussian import Ladder
from .._core._parameters import FRACTION, POSITIVE, one_of
from .._kernel_machines._docs import documented
from .._kernel_machines._gaussian import GaussianMachine
from .._kernel_machines._mixin import KernelMixin
from .._kernel_machines._posteriors import ProbitDescent
from .._kernel_machines._priors import CatoniMixture
from .._strategies import ChooseOne
from ..base import CertifiedClassifier


@documented
class ProbitClassifier(KernelMixin, CertifiedClassifier):
    """Minimise the PAC-Bayes bound on the probit loss directly, starting from the SVM.

    A learnt prior cross-validates inside the prior rows, and takes from that all that a bound
    would otherwise pay for: Catoni's c and, in the selector, the choice from the grid. Its
    intercept comes free too, so ``fit_intercept="auto"`` gives it one with every built-in kernel.

    Parameters
    ----------
    C : float, default=1.0
        The penalty of the SVM that learns the prior, or that the descent starts from.
        With K classes and any kernel but the linear one, it is multiplied by K/2.
    prior : {"learned", "origin"}, default="learned"
        Gaussians along the SVM of the prior rows, or a standard Gaussian.
    lam : "auto" or float, default="auto"
        A number λ minimises mean Φ(−s) + λ KL/n, and certifies by Catoni's bound with c = 1/λ.
        ``"auto"`` minimises the certificate: the kl bound for the origin, and for a learnt
        prior Catoni's bound with the c at which the prior rows expect it to be least.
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
    >>> from skpacbayes import ProbitClassifier
    >>> from skpacbayes.datasets import make_waveform
    >>> X, y = make_waveform(2000, binary=True, random_state=0)
    >>> model = ProbitClassifier(random_state=0).fit(X, y)
    >>> model.certificate_.risk_bound < 0.15
    True
    """

    _rules: ClassVar = {
        **KernelMixin._rules,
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
        self.lam = lam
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
        c = None if self.lam == "auto" else 1 / float(self.lam)
        centred = self.prior == "learned" or self.prior_model is not None
        return GaussianMachine(
            kernel=self._kernel(intercept=self.prior == "learned" and self._is_built_in),
            prior=self._prior(
                CatoniMixture(c, self.C, self.class_weight) if centred else None,
                origin=Ladder if c is None else partial(Ladder, catoni_c=c),
            ),
            posterior=ProbitDescent(self.C, self.class_weight),
            strategy_if_learnt=ChooseOne(),
        )
