"""The scikit-learn estimator for structured prediction."""

from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import Tags
from sklearn.utils.validation import check_consistent_length

from .._core._arguments import Targets
from .._core._parameters import COUNT, COUNT_FROM_ZERO, POSITIVE, SHARED_RULES, Rule, one_of
from .._core._sample import draw_seed, stream
from ..base import CertifiedEstimator
from ._chain import Chain, ChainExamples
from ._examples import Examples
from ._method import ProbitDecoder
from ._multilabel import Multilabel, MultilabelExamples
from ._own import OwnExamples
from ._problem import Problem
from ._risk import ProblemLoss

# By exact type: a subclass may have changed the methods that these stand in for.
_QUICK: dict[type, type[Examples]] = {Chain: ChainExamples, Multilabel: MultilabelExamples}


class StructuredProbit(CertifiedEstimator):
    """Predict structures, such as sequences of labels, with a bound on any loss in [0, 1].

    Training starts from the structured hinge, and minimises the probit loss: the mean loss when
    standard normal noise is added to the weights. ``certificate_.risk_bound`` is about `predict`,
    and ``certificate_.gibbs_bound`` about `predict_gibbs`. A whole structure is one row.

    Parameters
    ----------
    problem : Problem
        `Chain`, `Multilabel`, or your own. It sets the forms of X and y, and the loss.
    prior : {"learned", "origin"}, default="learned"
        With "learned", `predict` is trained on the prior rows and certified on the others, and
        the posterior starts from it. With "origin" the prior is N(0, I), every row is a bound
        row, and `predict` is one draw from the posterior; that is far looser and less accurate.
    lam : "auto" or float, default="auto"
        The posterior minimises the mean probit loss + `lam` · KL/n. "auto" follows the value that
        makes the certificate least. A learnt prior chooses its own penalty in its own rows.
    prior_fraction : float, default=0.5
        Share of the rows that learn the prior. The origin takes none, unless the selector has
        pipeline steps to fit.
    hinge_epochs : int, default=10
        Passes over the rows for each descent on the hinge.
    epochs : int, default=40
        Passes over the rows for each descent on the probit loss. With 0, the hinge's solution is
        only scaled.
    n_draws : int, default=100_000
        Draws of the weights, one per row, that estimate the Gibbs loss. It is rounded up to whole
        passes over the bound rows. More draws tighten only ``gibbs_bound``.
    delta : float, default=0.05
        Probability that a bound is false, the sampling of weights included.
    verbose : bool, default=False
        Show progress bars.
    random_state : int, RandomState or None, default=None
        Seeds the split, training and the draws.

    Attributes
    ----------
    certificate_ : Certificate
        The bounds and the terms behind them.
    coef_ : ndarray of shape (n_weights,)
        The weights that `predict` decodes with, in the order of the problem's features.
    prior_mean_, posterior_mean_ : ndarray of shape (n_weights,)
        The means of the two Gaussians. Both have unit variances.
    labels_ : ndarray or None
        The labels that a `Chain` can answer.
    prior_mask_ : ndarray of shape (n_samples,)
        The prior rows.
    n_features_in_ : int
        The number of features, for `Chain` and `Multilabel`.

    Examples
    --------
    >>> import numpy as np
    >>> from skpacbayes.structured import Multilabel, StructuredProbit
    >>> X = np.random.default_rng(0).normal(size=(1000, 5))
    >>> model = StructuredProbit(Multilabel(), random_state=0).fit(X, X[:, :3] > 0)
    >>> model.certificate_.risk_bound < 0.05
    True
    """

    _rules: ClassVar = {
        **SHARED_RULES,
        "problem": Rule(
            "Chain(), Multilabel(), or an object with the methods features, decode and loss",
            lambda value: isinstance(value, Problem) and not isinstance(value, type),
        ),
        "prior": one_of("learned", "origin"),
        "lam": one_of("auto") | POSITIVE,
        "hinge_epochs": COUNT,
        "epochs": COUNT_FROM_ZERO,
        "n_draws": COUNT,
    }

    def __init__(
        self,
        problem: Problem,
        *,
        prior: str = "learned",
        lam: float | str = "auto",
        prior_fraction: float = 0.5,
        hinge_epochs: int = 10,
        epochs: int = 40,
        n_draws: int = 100_000,
        delta: float = 0.05,
        verbose: bool = False,
        random_state: Any = None,
    ) -> None:
        self.problem = problem
        self.prior = prior
        self.lam = lam
        self.prior_fraction = prior_fraction
        self.hinge_epochs = hinge_epochs
        self.epochs = epochs
        self.n_draws = n_draws
        self.delta = delta
        self.verbose = verbose
        self.random_state = random_state

    @property
    def risk(self) -> ProblemLoss:  # type: ignore[override]
        """The problem's loss, which is what the certificate bounds."""
        return ProblemLoss.of(self.problem, self._kind)

    def predict(self, X: Any) -> Any:
        """Decode with ``coef_``. This is the predictor that ``risk_bound`` is about.

        Parameters
        ----------
        X : list or array-like
            Inputs, in the form that ``fit`` was given.

        Returns
        -------
        list or ndarray
            An output for each input: a 0-1 matrix for `Multilabel`, else a list.
        """
        examples = self._query(X)
        return _as_given(examples.answers(examples.decode(self.coef_)))

    def predict_gibbs(self, X: Any, random_state: Any = None) -> Any:
        """Decode each input with fresh weights. This is what ``gibbs_bound`` is about.

        Parameters
        ----------
        X : list or array-like
            Inputs, in the form that ``fit`` was given.
        random_state : int, RandomState or None, default=None
            Seeds the draws.

        Returns
        -------
        list or ndarray
            As from `predict`.
        """
        examples, rng = self._query(X), stream(draw_seed(random_state), "predict_gibbs")
        return _as_given(examples.answers(examples.decode_noisy(self.posterior_mean_, rng)))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Give one minus the mean loss of `predict`, so that higher is better.

        Parameters
        ----------
        X, y : list or array-like
            Inputs and their true outputs.
        sample_weight : array-like of shape (n_samples,), optional
            The weight of each structure.

        Returns
        -------
        float
            A number in [0, 1].
        """
        examples = self._query(X, self._read_targets(y).y)
        losses = examples.losses(examples.decode(self.coef_))
        return 1 - float(np.average(losses, weights=sample_weight))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.input_tags.sparse = tags.input_tags.two_d_array = self._kind is MultilabelExamples
        return tags

    @property
    def _kind(self) -> type[Examples]:
        return _QUICK.get(type(self.problem), OwnExamples)

    def _query(self, X: Any, y: NDArray | None = None) -> Examples:
        X = self._read_query(X)
        check_consistent_length(X, y)
        return self._kind(self.problem, X, y, self.labels_)

    def _read(self, X: Any, *, reset: bool) -> Any:
        return self._kind.read_inputs(self, X, reset=reset)

    def _read_targets(self, y: Any) -> Targets:
        return Targets(self._kind.read_outputs(y))

    def _method(self) -> ProbitDecoder:
        return ProbitDecoder(self, self._kind)


def _as_given(answers: NDArray) -> Any:
    return list(answers) if answers.dtype == object else answers
