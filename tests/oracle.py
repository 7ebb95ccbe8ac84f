"""A fitted model's posterior, rebuilt with NumPy and SciPy. Only a learnt map is taken as it is."""

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import ndtr

_NODES, _MASS = np.polynomial.hermite_e.hermegauss(48)


def gram(model, X, Z):
    if model._kernel_["function"] == "exponential":
        return np.exp(-cdist(X, Z) / model.sigma_)
    return np.exp(-cdist(X, Z, "sqeuclidean") / (2 * model.sigma_**2))


def bias(model):
    return model.intercept_scaling**2 if model.intercept_.any() else 0.0


def inner(one, other):
    """Give the inner product of two models' weights, the constant feature included."""
    K = gram(one, one.support_vectors_, other.support_vectors_)
    constant = one.intercept_ @ other.intercept_ / bias(one) if bias(one) else 0.0
    return np.sum(one.dual_coef_ @ K * other.dual_coef_) + constant


def shifted_losses(model, X, y, mu, theta):
    """Give each row's chance that a draw from N(μw/‖w‖, I) has a margin of at most θ."""
    X = model._method().restore(model).model.features(X)
    scores = gram(model, X, model.support_vectors_) @ model.dual_coef_.T + model.intercept_
    f = mu * scores / np.sqrt(inner(model, model) * (1 + bias(model)))
    if f.shape[1] == 1:
        return ndtr(theta - np.where(y == 1, 1, -1) * f[:, 0])
    own = np.arange(f.shape[1]) == y[:, None]
    gaps = f[own][:, None] - f[~own].reshape(len(y), -1) - np.sqrt(2) * theta
    return 1 - ndtr(gaps[..., None] + _NODES).prod(axis=1) @ _MASS / _MASS.sum()


def gibbs_losses(model, X, y):
    terms = model.certificate_.terms
    mu = next(row["mu"] for name, row in terms.items() if name.startswith("gibbs_bound"))
    return shifted_losses(model, X, y, mu, 0.0)
