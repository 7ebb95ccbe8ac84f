"""Pick-to-learn around the SVM."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from .._certifiers._margins import leads
from .._core._base import Trial
from .._core._parameters import COUNT, POSITIVE, one_of
from .._core._sample import Rows, Sample, stream
from .._core._task import Bound, Bounds, Scope, Task
from .._kernel_machines._classifier import KernelClassifier
from .._kernel_machines._docs import documented
from .._kernel_machines._kernels._threads import own_cores
from .._kernel_machines._picking import Learner, pick_to_learn
from .._kernel_machines._screening import screen_svms
from .._kernel_machines._space import iterations, unsolved
from ..bounds import pick_to_learn_bound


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
    pick_weight : float, default=0.5
        Multiplies the penalty of picked rows. They are the hardest rows, and often mislabelled,
        so at full weight they pull the boundary over easy ones, which must then be picked too.
    max_picks : int, optional
        Stop training after this many picks. Rows that are still wrong count against the
        certificate, but are never trained on.
    prior_fraction : float, default=0.5
        The share of prior rows.
    <kernel>
    <risk>
    <solver>

    Attributes
    ----------
    <attributes>
    <solved>
    picks_ : ndarray of shape (n_picks,)
        Positions in X of the bound rows that were trained on, in the order of picking.
    """

    _rules: ClassVar = {
        **KernelClassifier._rules,
        "pick_weight": POSITIVE,
        "max_picks": one_of(None) | COUNT,
    }
    _path_parameters: ClassVar = frozenset({"C"})
    _covers_groups: ClassVar = False
    _method = "pick_to_learn"

    def __init__(
        self,
        *,
        C: float = 1.0,
        pick_weight: float = 0.5,
        max_picks: int | None = None,
        prior_fraction: float = 0.5,
        kernel: Any = "rbf",
        sigma: float | str = "scale",
        sigma_factor: float = 1.0,
        degree: int = 3,
        coef0: float = 1.0,
        fit_intercept: bool | str = "auto",
        intercept_scaling: float = 1.0,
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

    def _assumptions(self) -> tuple[str, ...]:
        return ()  # the classes come from the rows trained on, and any kernel will do

    def _intercept_is_free(self) -> bool:
        return True

    def _screens(self) -> bool:
        return True

    def _screen(
        self, candidates: Sequence[Self], prior: Rows, classes: NDArray, seed: int
    ) -> list[float | Exception]:
        return screen_svms(candidates, prior, classes, seed)

    def _trials(self, candidates: Sequence[Self], sample: Sample, n_priors: int) -> list[Trial]:
        with own_cores():
            trials = super()._trials(candidates, sample, n_priors)
        return [
            replace(trial, warning=candidate.__dict__.pop("_warning_", None))
            for candidate, trial in zip(candidates, trials, strict=True)
        ]

    def _train(self, sample: Sample) -> None:
        space = self._space_of(sample)
        learner = Learner(space, sample.classes, self.C, self.class_weight, self.pick_weight)
        keys = stream(sample.seed, "ties").random(len(sample.rows))
        model, self.picks_ = pick_to_learn(
            learner, sample.rows, sample.prior_mask, keys, self.max_picks
        )
        self._store(space, model.for_all_classes(len(sample.classes)))
        solutions = [] if model.solution is None else [model.solution]
        self.solver_, self.n_iter_ = space.solver, iterations(solutions)
        self._warning_ = unsolved(solutions)

    def _bounds(self, sample: Sample, task: Task) -> Bounds:
        bound = sample.bound
        picked = np.isin(bound.index, self.picks_)
        if not np.isin(self.support_, np.union1d(sample.prior.index, self.picks_)).all():
            raise ValueError("The model rests on bound rows that were not picked.")
        wrong = ~(leads(self._weights().scores(bound.X), bound.y).min(axis=1) > 0)

        def certify(scope: Scope) -> Bound:
            n_picked, k = picked[scope.rows].sum(), (picked | wrong)[scope.rows].sum()
            epsilon = pick_to_learn_bound(k, scope.n, scope.delta)
            return Bound(epsilon, {"counted": k, "picked": n_picked})

        return task.certify(certify)

    def _model_state(self, sample: Sample) -> Sequence[Any]:
        return [*super()._model_state(sample), self.picks_]
