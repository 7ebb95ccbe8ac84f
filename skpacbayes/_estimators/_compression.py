"""Pick-to-learn around the SVM."""

from dataclasses import replace
from numbers import Integral
from typing import Any, ClassVar

import numpy as np

from .._certifiers._compression import CompressionCertifier
from .._certifiers._held_out import HeldOutCertifier
from .._core._parameters import FRACTION, POSITIVE, number, one_of
from .._core._records import Proof, SearchTraits
from .._core._sample import Sample, stream
from .._core._scope import Certifier
from .._core._scores import leads, winners
from .._core._task import Task
from .._kernel_machines._classifier import BUILT_IN, KernelClassifier
from .._kernel_machines._docs import documented
from .._kernel_machines._fitted import CompressionFit, KernelFit, Training
from .._kernel_machines._folds import expected_error
from .._kernel_machines._kernels._threads import own_cores
from .._kernel_machines._picking import Learner, pick_to_learn
from .._kernel_machines._space import refuse_large_primal, width_costs
from ..risks._base import Detail


@documented
class CompressionSVC(KernelClassifier):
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
        **KernelClassifier._rules,
        "pick_weight": POSITIVE,
        "prior_fraction": one_of(None) | FRACTION,
        "max_picks": one_of(None) | number("an integer of at least 0", lambda v: v >= 0, Integral),
    }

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

    def _auto_intercept(self, n_classes: int) -> bool:
        return self._named(*BUILT_IN)

    def _search_traits(self) -> SearchTraits:
        held_out = self.max_picks == 0
        return replace(
            super()._search_traits(),
            prior_share=self.prior_fraction or (0.6 if self._named("learned") else 0.5),
            detail=Detail.PREDICTIONS if held_out else Detail.ERRORS,
            covers_groups=held_out,
            screens=True,
        )

    def _check_sample(self, sample: Sample) -> None:
        super()._check_sample(sample)
        if self.max_picks == 0 and not sample.prior_mask.any():
            raise ValueError(
                "With max_picks=0 only the prior rows are trained on, and there are none: it needs "
                "two groups or more, and a prior_mask must mark some rows."
            )
        if self.solver == "cvxpy":
            refuse_large_primal(len(sample.rows), len(sample.classes))

    def _train(self, sample: Sample, task: Task) -> CompressionFit:
        settings, sample = self._in_feature_space(sample)
        rows, prior, classes, seed = sample.rows, sample.prior, sample.classes, sample.seed
        keys, expected = stream(seed, "ties").random(len(rows)), None
        with own_cores():
            space = settings.for_sample(sample)
            learner = Learner(space, classes, self.C, self.class_weight, self.pick_weight)
            svm, picks = pick_to_learn(learner, rows, sample.prior_mask, keys, self.max_picks)
            if self.max_picks != 0 and len(prior):
                expected = expected_error(space, prior, classes, self.class_weight, self.C, seed)
        model = KernelFit(
            weights=svm.for_all_classes(len(classes)),
            width_cost=space.width_cost,
            feature_map=sample.prepared,
            training=Training.of(space.solver, [] if svm.solution is None else [svm.solution]),
        )
        return CompressionFit(model, picks, self.max_picks == 0, expected)

    def _restore(self) -> CompressionFit:
        return CompressionFit.stored_in(self)

    def _evidence(self, fitted: CompressionFit, sample: Sample) -> Proof:
        bound, model = sample.bound, fitted.model
        if not np.isin(model.weights.index, np.union1d(sample.prior.index, fitted.picks)).all():
            raise ValueError("The model rests on bound rows that were not picked.")
        scores, picked = (
            model.weights.class_scores(model.features(bound.X)),
            np.isin(bound.index, fitted.picks),
        )
        certifier: Certifier
        if fitted.held_out and not picked.any():
            certifier = HeldOutCertifier(sample.classes[winners(scores)])
        else:
            wrong = ~(leads(scores, bound.y).min(axis=1) > 0)
            certifier = CompressionCertifier(picked, wrong, fitted.expected_risk)
        # The classes come from the rows trained on and any kernel will do, so nothing is assumed.
        return Proof(certifier, costs=width_costs(model.width_cost))
