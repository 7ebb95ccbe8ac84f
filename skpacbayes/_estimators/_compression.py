"""Pick-to-learn around the SVM."""

from typing import Any, ClassVar

from .._core._parameters import COUNT_FROM_ZERO, FRACTION, POSITIVE, one_of
from .._kernel_machines._compression import PickToLearn
from .._kernel_machines._docs import documented
from .._kernel_machines._mixin import KernelMixin
from ..base import CertifiedClassifier


@documented
class CompressionSVC(KernelMixin, CertifiedClassifier):
    """An SVM that adds the bound rows that it gets wrong, certified by how few those are.

    It trains on the prior rows, then repeatedly picks the worst misclassified bound rows and
    trains again. The certificate is Campi and Garatti's bound for sample compression. It needs
    independent rows, so `groups` are refused. In the selector, the grid is searched by
    cross-validation inside the prior rows, which costs the certificate nothing. No norm enters
    the bound, so ``fit_intercept="auto"`` gives every built-in kernel an intercept.

    Parameters
    ----------
    C : float, default=1.0
        The penalty of the SVM.
        With K classes and any kernel but the linear one, it is multiplied by K/2.
    pick_weight : float, default=0.5
        Multiplies the penalty of picked rows. They are the hardest rows, and often mislabelled,
        so at full weight they pull the boundary over easy ones, which must then be picked too.
    max_picks : int, optional
        Stop training after this many picks. Rows that are still wrong count against the
        certificate, but are never trained on. 0 is the hold-out of the same SVM, with the exact
        binomial tail; it takes `groups` and any risk.
    prior_fraction : float, optional
        The share of prior rows. By default it is 0.5, and 0.6 for the learnt kernel, which has
        more to learn from them.
    <kernel>
    <risk>
    <solver>

    Attributes
    ----------
    <attributes>
    <solved>
    picks_ : ndarray of shape (n_picks,)
        Positions in X of the bound rows that were trained on, in the order of picking.

    Examples
    --------
    >>> from skpacbayes import CompressionSVC
    >>> from skpacbayes.datasets import make_waveform
    >>> X, y = make_waveform(2000, binary=True, random_state=0)
    >>> model = CompressionSVC(random_state=0).fit(X, y)
    >>> model.certificate_.risk_bound < 0.15
    True
    """

    _rules: ClassVar = {
        **KernelMixin._rules,
        "pick_weight": POSITIVE,
        "prior_fraction": one_of(None) | FRACTION,
        "max_picks": one_of(None) | COUNT_FROM_ZERO,
    }
    _has_posterior: ClassVar = False

    def __init__(
        self,
        *,
        C: float = 1.0,
        pick_weight: float = 0.5,
        max_picks: int | None = None,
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
        class_weight: Any = None,
        solver: str = "auto",
        tol: float = 1e-3,
        max_iter: int = 1000,
        cache_size: float = 512,
        verbose: bool = False,
        random_state: Any = None,
    ) -> None:
        self.C = C
        self.pick_weight = pick_weight
        self.max_picks = max_picks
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
        self.class_weight = class_weight
        self.solver = solver
        self.tol = tol
        self.max_iter = max_iter
        self.cache_size = cache_size
        self.verbose = verbose
        self.random_state = random_state

    def _method(self) -> PickToLearn:
        return PickToLearn(
            kernel=self._kernel(intercept=self._is_built_in),
            prior=self._prior(None),
            pick_weight=self.pick_weight,
            max_picks=self.max_picks,
        )
