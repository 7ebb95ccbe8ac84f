"""What a third party's estimator is handed, and what it hands back."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray


@dataclass(frozen=True, eq=False, kw_only=True)
class Rows:
    """The prior rows or the bound rows. They are copies, so you may change them.

    Attributes
    ----------
    X : array-like of shape (n_rows, ...)
        Their features.
    y : ndarray of shape (n_rows, ...)
        Their targets, as ``fit`` was given them.
    weight : ndarray of shape (n_rows,)
        Their sample weights, which may steer training; ones by default.
    groups : ndarray of int, shape (n_rows,), or None
        Their groups, if ``fit`` was given any.
    classes : ndarray or None
        For a classifier, all the labels in sorted order, even those that these rows lack.
    random : numpy.random.Generator
        The source of all your randomness. It follows from ``random_state``, and each method gets
        an independent one.
    """

    X: Any
    y: NDArray
    weight: NDArray
    groups: NDArray | None
    classes: NDArray | None
    random: np.random.Generator


@dataclass(frozen=True, eq=False)
class Evidence:
    """What a model that has trained on the bound rows proves on them.

    Parameters
    ----------
    losses : array-like of shape (n_rows,)
        A loss in [0, 1] for each bound row. Unless there is a `gibbs_factor`, it must be 1
        wherever ``predict`` errs.
    inequality : callable
        ``inequality(q, n, delta)`` bounds the expected loss from above, given its mean `q` over
        `n` independent rows. With probability 1 − `delta` it must hold for all the models that
        ``train`` could return, at once, as PAC-Bayes and Occam bounds do. It is also applied
        within each class and subgroup, and with a share of δ.
    gibbs_factor : float, optional
        Says that `losses` are a randomised classifier's chances of error, and that wherever
        ``predict`` errs that chance is at least 1 / `gibbs_factor`. It is 2 for a majority vote.
        The certificate then has a ``gibbs_bound``, and its ``risk_bound`` is this times as much.
    any_loss : bool, default=False
        Says that `inequality` holds for any loss in [0, 1], as the kl bound does and the binomial
        tail does not. Groups and cost matrices need that.
    terms : mapping of str to float, optional
        Figures for the certificate to record, such as the KL divergence.
    """

    losses: ArrayLike
    inequality: Callable[[float, int, float], float]
    gibbs_factor: float | None = field(default=None, kw_only=True)
    any_loss: bool = field(default=False, kw_only=True)
    terms: Mapping[str, float] = field(default_factory=dict, kw_only=True)
