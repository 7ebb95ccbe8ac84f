"""The scikit-learn estimator for probabilistic networks."""

from collections.abc import Callable, Sequence
from typing import Any, ClassVar

import numpy as np
import torch
from numpy.typing import NDArray
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from .._core._parameters import (
    BOOLEAN,
    CALLABLE,
    COUNT,
    COUNT_FROM_ZERO,
    FRACTION,
    NON_NEGATIVE,
    POSITIVE,
    SHARED_RULES,
    Rule,
    number,
    one_of,
)
from .._core._sample import draw_seed, stream
from .._core._scores import winners
from ..base import CertifiedClassifier
from ._fitted import NetworkFit, on_cpu
from ._method import GaussianNetwork, read_device
from ._scoring import fixed_scores
from ._training import OBJECTIVES, Objective

# What the network's parameters may be.


RULES = {
    **SHARED_RULES,
    "module": one_of(None)
    | Rule("an instance of torch.nn.Module", lambda v: isinstance(v, torch.nn.Module)),
    "hidden_layer_sizes": Rule(
        "a sequence of positive integers",
        lambda v: isinstance(v, tuple | list | np.ndarray) and all(map(COUNT.accepts, v)),
    ),
    "dropout": number("a number of at least 0 and below 1", lambda v: 0 <= v < 1),
    "objective": one_of(*OBJECTIVES) | CALLABLE,
    "prior": one_of("learned", "random"),
    "prior_std": one_of("auto") | POSITIVE,
    "prior_epochs": COUNT_FROM_ZERO,
    "prior_learning_rate": POSITIVE,
    "augment": one_of(None) | CALLABLE,
    "epochs": COUNT_FROM_ZERO,
    "learning_rate": POSITIVE,
    "batch_size": COUNT,
    "p_min": one_of("auto") | FRACTION,
    "kl_weight": NON_NEGATIVE,
    "n_draws": COUNT,
    "mixed_precision": BOOLEAN,
}


class PACBayesNetClassifier(CertifiedClassifier):
    """A neural network with Gaussian weights, trained by minimising a PAC-Bayes bound.

    ``predict`` uses one fixed draw of the weights, and ``certificate_.risk_bound`` is about
    that network. ``certificate_.gibbs_bound`` is about `predict_gibbs`, which draws fresh
    weights for every row.

    Parameters
    ----------
    module : torch.nn.Module, optional
        Your network, from a float32 batch of rows to one logit per class. It is copied. Its
        weights are where the prior starts, so they must not have been fitted on the bound rows.
        Linear and convolutional layers get Gaussian weights; all else is frozen after the prior.
        The default is a dense ReLU network.
    hidden_layer_sizes : sequence of int, default=(600, 600)
        Widths of the default network.
    dropout : float, default=0.1
        Dropout rate of the default network while the prior is learnt.
    objective : {"quad", "lambda", "classic", "bbb"} or callable, default="quad"
        What the posterior minimises, with q the bounded cross-entropy: `quadratic_bound`,
        `lambda_bound` (λ is trained too), `mcallester_bound`, or q + `kl_weight` · KL/n. Your own
        is ``objective(q, kl, n, delta)``, from two scalar tensors and two numbers to a scalar
        tensor. It steers training only, so the certificate holds whatever it is.
    prior : {"learned", "random"}, default="learned"
        Whether the prior's mean is trained on the prior rows, or is the initial network.
    prior_fraction : float, default=0.5
        Share of the rows that learn the prior. A random prior takes none.
    prior_std : float or "auto", default="auto"
        Standard deviation of each weight under the prior. "auto" is 1/√fan-in for a random
        prior and a tenth of that for a learnt one.
    prior_epochs : int, default=50
        Passes over the prior rows.
    prior_learning_rate : float, default=0.002
        Peak step size of AdamW for the prior.
    augment : callable, optional
        Maps a batch tensor of prior rows to a randomly changed one. Bound rows never reach it.
        Draw from torch's global generator, which `random_state` seeds.
    epochs : int, default=10
        Passes over the bound rows that train the posterior. A random prior needs more.
    learning_rate : float, default=0.01
        Peak step size of Adam for the posterior, in units of the prior's standard deviation.
    batch_size : int, default=128
        Most rows in a training batch.
    p_min : float or "auto", default="auto"
        Floor on the true class's probability, which bounds the cross-entropy. "auto" is a tenth
        of 1/n_classes. A far lower floor makes the loss small beside the error rate, and the KL
        then holds the posterior too close to the prior.
    kl_weight : float, default=0.1
        Weight of the KL under ``objective="bbb"``.
    n_draws : int, default=100_000
        Draws of the weights, one per row, that estimate the Gibbs error. It is rounded up to
        whole passes over the bound rows. More draws tighten only ``gibbs_bound``.
    class_weight : dict or "balanced", optional
        Weights of the classes in training.
    risk : "error", "balanced", a risk or a dict of them, default="error"
        What to certify: the error rate, the mean of the classes' error rates, or see
        `skpacbayes.risks`. A search minimises the first.
    delta : float, default=0.05
        Probability that a bound is false, the sampling of weights included.
    device : str, default="cpu"
        Where torch trains and predicts, such as "cuda". It may be changed after ``fit``.
    mixed_precision : bool, default=False
        Train in bfloat16, which is faster on hardware that has it. Certifying never does.
    verbose : bool, default=False
        Show progress bars.
    random_state : int, RandomState or None, default=None
        Seeds the split, the default network, training and the draws.

    Attributes
    ----------
    certificate_ : Certificate
        The bounds and the terms behind them.
    classes_ : ndarray of shape (n_classes,)
        The labels, in the order of the network's outputs.
    prior_mask_ : ndarray of shape (n_samples,)
        The prior rows.
    weights_, prior_weights_ : dict of ndarray
        The ``state_dict`` of the network that ``predict`` uses, and of the prior's mean.
    prior_std_ : dict of float
        The prior's standard deviation for each Gaussian parameter.
    posterior_mean_, posterior_std_ : dict of ndarray
        The posterior of each Gaussian parameter.
    gaussian_layers_ : list of str
        The layers that have Gaussian weights.
    prior_loss_curve_, loss_curve_ : list of float
        Each epoch's mean cross-entropy for the prior, and mean objective for the posterior.
    n_features_in_ : int
        The length of the second axis of X.
    feature_names_in_ : ndarray of str
        The column names, if X had them.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> from skpacbayes.nn import PACBayesNetClassifier
    >>> X, y = load_digits(return_X_y=True)
    >>> net = PACBayesNetClassifier(hidden_layer_sizes=(100,), random_state=0).fit(X / 16, y)
    >>> net.certificate_.risk_bound < 0.15
    True
    """

    _rules: ClassVar = RULES

    def __init__(
        self,
        module: torch.nn.Module | None = None,
        *,
        hidden_layer_sizes: Sequence[int] = (600, 600),
        dropout: float = 0.1,
        objective: Objective = "quad",
        prior: str = "learned",
        prior_fraction: float = 0.5,
        prior_std: float | str = "auto",
        prior_epochs: int = 50,
        prior_learning_rate: float = 0.002,
        augment: Callable[[torch.Tensor], torch.Tensor] | None = None,
        epochs: int = 10,
        learning_rate: float = 0.01,
        batch_size: int = 128,
        p_min: float | str = "auto",
        kl_weight: float = 0.1,
        n_draws: int = 100_000,
        class_weight: Any = None,
        risk: Any = "error",
        delta: float = 0.05,
        device: str = "cpu",
        mixed_precision: bool = False,
        verbose: bool = False,
        random_state: Any = None,
    ) -> None:
        self.module = module
        self.hidden_layer_sizes = hidden_layer_sizes
        self.dropout = dropout
        self.objective = objective
        self.prior = prior
        self.prior_fraction = prior_fraction
        self.prior_std = prior_std
        self.prior_epochs = prior_epochs
        self.prior_learning_rate = prior_learning_rate
        self.augment = augment
        self.epochs = epochs
        self.learning_rate = learning_rate
        self.batch_size = batch_size
        self.p_min = p_min
        self.kl_weight = kl_weight
        self.n_draws = n_draws
        self.class_weight = class_weight
        self.risk = risk
        self.delta = delta
        self.device = device
        self.mixed_precision = mixed_precision
        self.verbose = verbose
        self.random_state = random_state

    def predict(self, X: Any) -> NDArray:
        """Classify rows with the one drawn network. This is what ``risk_bound`` is about.

        Parameters
        ----------
        X : array-like of shape (n_samples, ...)
            Rows of the shape that ``fit`` saw.

        Returns
        -------
        ndarray of shape (n_samples,)
            Labels. A tie goes to the first of the tied ``classes_``.
        """
        scores = self.decision_function(X)
        return self.classes_[winners(scores)]

    def decision_function(self, X: Any) -> NDArray:
        """Score rows with the one drawn network.

        Parameters
        ----------
        X : array-like of shape (n_samples, ...)
            Rows of the shape that ``fit`` saw.

        Returns
        -------
        ndarray of shape (n_samples, n_classes), or (n_samples,) for two classes
            The logits; for two classes, the second minus the first.
        """
        X = self._read_query(X)
        scores = fixed_scores(self.to_module(), X)
        return scores[:, 1] - scores[:, 0] if len(self.classes_) == 2 else scores

    def predict_gibbs(self, X: Any, random_state: Any = None) -> NDArray:
        """Classify each row with fresh weights. This is what ``gibbs_bound`` is about.

        Parameters
        ----------
        X : array-like of shape (n_samples, ...)
            Rows of the shape that ``fit`` saw.
        random_state : int, RandomState or None, default=None
            Seeds the draws.

        Returns
        -------
        ndarray of shape (n_samples,)
            Labels.
        """
        X = self._read_query(X)
        generator = stream(draw_seed(random_state), "predict_gibbs")
        batches = NetworkFit.stored_in(self).gibbs_scores(X, generator, read_device(self.device))
        return self.classes_[winners(np.concatenate([scores for _, scores in batches]))]

    def to_module(self, weights: str = "draw") -> torch.nn.Module:
        """Export an ordinary torch module, in evaluation mode on `device`.

        Parameters
        ----------
        weights : {"draw", "prior"}, default="draw"
            The certified network that ``predict`` uses, or the prior's mean.

        Returns
        -------
        torch.nn.Module
            A new copy: float64 for the default network, float32 for your own.
        """
        check_is_fitted(self)
        if weights not in ("draw", "prior"):
            raise ValueError(f"weights must be 'draw' or 'prior'; got {weights!r}.")
        return NetworkFit.stored_in(self).network(
            read_device(self.device), prior=weights == "prior"
        )

    def __getstate__(self) -> dict[str, Any]:
        # A module's CUDA tensors would keep the pickle from loading without a GPU.
        return {name: on_cpu(value) for name, value in super().__getstate__().items()}

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        return tags

    def _method(self) -> GaussianNetwork:
        read_device(self.device)
        if self.prior == "random" and self.augment is not None:
            raise ValueError('augment acts on the prior rows only, so it needs prior="learned".')
        return GaussianNetwork(self)

    def _read(self, X: Any, *, reset: bool) -> NDArray:
        X = validate_data(self, X, reset=reset, dtype=[np.float64, np.float32], allow_nd=True)
        if reset:
            self._row_shape_ = X.shape[1:]
        elif X.shape[1:] != self._row_shape_:
            raise ValueError(f"X has rows of shape {X.shape[1:]}, but fit saw {self._row_shape_}.")
        return X
