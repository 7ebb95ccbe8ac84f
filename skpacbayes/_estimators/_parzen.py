"""The Parzen window: the difference of the class means in feature space."""

from typing import Any, ClassVar

from .._core._parameters import FRACTION, one_of
from .._kernel_machines._docs import documented
from .._kernel_machines._gaussian import GaussianMachine
from .._kernel_machines._mixin import KernelMixin
from .._kernel_machines._posteriors import ClassMeans
from ..base import CertifiedClassifier


@documented
class ParzenClassifier(KernelMixin, CertifiedClassifier):
    """Predict the class whose mean in feature space is nearest, with a PAC-Bayes certificate.

    Nothing is optimised. For two classes, w is the difference of the means and the threshold
    lies halfway between them. The threshold is a weight on the constant feature, so here
    ``fit_intercept="auto"`` is always on; False puts the threshold at zero.

    Parameters
    ----------
    prior_fraction : float, optional
        The share of rows to set aside if the selector has pipeline steps to fit; 0.1 by default.
        A learnt kernel takes 0.5.
    <kernel>
    <risk>
    random_state : int, RandomState or None, default=None
        Seeds that split.

    Attributes
    ----------
    <attributes>

    Examples
    --------
    >>> from skpacbayes import ParzenClassifier
    >>> from skpacbayes.datasets import make_waveform
    >>> X, y = make_waveform(2000, binary=True, random_state=0)
    >>> model = ParzenClassifier(random_state=0).fit(X, y)
    >>> model.certificate_.risk_bound < 0.7
    True
    """

    _rules: ClassVar = {**KernelMixin._rules, "prior_fraction": one_of(None) | FRACTION}

    def __init__(
        self,
        *,
        prior_fraction: float | None = None,
        kernel: Any = "rbf",
        sigma: float | str = "scale",
        sigma_factor: float = 1.0,
        gamma: float | str | None = None,
        degree: int = 3,
        coef0: float = 1.0,
        fit_intercept: bool | str = "auto",
        intercept_scaling: float = 1.0,
        risk: Any = "error",
        delta: float = 0.05,
        random_state: Any = None,
    ) -> None:
        self.prior_fraction = prior_fraction
        self.kernel = kernel
        self.sigma = sigma
        self.sigma_factor = sigma_factor
        self.gamma = gamma
        self.degree = degree
        self.coef0 = coef0
        self.fit_intercept = fit_intercept
        self.intercept_scaling = intercept_scaling
        self.risk = risk
        self.delta = delta
        self.random_state = random_state

    def _method(self) -> GaussianMachine:
        kernel = self._kernel(intercept=True)
        return GaussianMachine(kernel=kernel, prior=self._prior(None), posterior=ClassMeans())
