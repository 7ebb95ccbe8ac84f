"""Breiman's synthetic problems."""

from numbers import Integral
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import check_random_state

Sample: TypeAlias = tuple[NDArray[np.float64], NDArray[np.int64]]
Seed: TypeAlias = int | np.random.RandomState | None


def _check_size(n_samples: object) -> None:
    if isinstance(n_samples, bool) or not isinstance(n_samples, Integral) or int(n_samples) < 1:
        raise ValueError(f"n_samples must be a positive integer; got {n_samples!r}.")


def make_ringnorm(n_samples: int = 7400, *, random_state: Seed = None) -> Sample:
    """Draw Breiman's ringnorm problem: a narrow Gaussian inside a wide one.

    A fair coin picks class 0, N(0, 4I), or class 1, N(a, I), in 20 dimensions, with every
    coordinate of a equal to 2/√20. The best possible error is 1.24%.

    Parameters
    ----------
    n_samples : int, default=7400
        Number of rows. They are independent, so the class counts vary.
    random_state : int, RandomState instance or None, default=None
        Seed of the draw.

    Returns
    -------
    X : ndarray of shape (n_samples, 20)
        Features.
    y : ndarray of shape (n_samples,)
        Labels, 0 or 1.
    """
    _check_size(n_samples)
    rng = check_random_state(random_state)
    y = rng.randint(2, size=n_samples, dtype=np.int64)
    noise = rng.standard_normal((n_samples, 20))
    return np.where(y[:, None] == 1, noise + 2 / np.sqrt(20), 2 * noise), y


def make_waveform(
    n_samples: int = 5000, *, binary: bool = False, random_state: Seed = None
) -> Sample:
    """Draw Breiman's waveform problem: noisy mixtures of two out of three triangles.

    The triangles are max(6 − |i − c|, 0) for i = 0, …, 20, with c = 6, 14 and 10. The equally
    likely classes 0, 1 and 2 mix the pairs (0, 1), (0, 2) and (1, 2) with weights u and 1 − u,
    for a uniform u, and add N(0, 1) to each feature.

    Parameters
    ----------
    n_samples : int, default=5000
        Number of rows. They are independent, so the class counts vary.
    binary : bool, default=False
        Label class 1 as 1 and the other two as 0. The features stay the same.
    random_state : int, RandomState instance or None, default=None
        Seed of the draw.

    Returns
    -------
    X : ndarray of shape (n_samples, 21)
        Features.
    y : ndarray of shape (n_samples,)
        Labels: 0, 1 or 2, or with `binary` 0 or 1.
    """
    _check_size(n_samples)
    rng = check_random_state(random_state)
    triangles = np.maximum(6 - np.abs(np.arange(21) - np.array([[6], [14], [10]])), 0)
    y = rng.randint(3, size=n_samples, dtype=np.int64)
    first, second = np.array([[0, 1], [0, 2], [1, 2]])[y].T
    u = rng.uniform(size=(n_samples, 1))
    X = u * triangles[first] + (1 - u) * triangles[second] + rng.standard_normal((n_samples, 21))
    return X, binary_waveform_labels(y) if binary else y


def binary_waveform_labels(y: NDArray[np.int64]) -> NDArray[np.int64]:
    """Set class 1 against the rest."""
    return (y == 1).astype(np.int64)
