"""Docstring entries that the kernel estimators share."""

from textwrap import indent
from typing import TypeVar

_DOCS = {
    "kernel": """\
kernel : str or callable, default="rbf"
    ``"rbf"`` is exp(−‖x − z‖²/2σ²), ``"exponential"`` exp(−‖x − z‖/σ), ``"laplacian"``
    exp(−‖x − z‖₁/σ), and ``"poly"`` (x·z/2σ² + coef0)^degree; or ``"linear"``, or
    ``"precomputed"``. ``"learned"`` takes the features' scale, a metric, and the choice of
    ``"rbf"`` or ``"exponential"`` from the prior rows, so raw numbers need no scaler. A callable
    maps two arrays of rows, which may be texts or other objects, to their kernel matrix.
sigma : "scale" or float, default="scale"
    The width σ. ``"scale"`` is the root of the summed feature variances
    of the prior rows (for ``"laplacian"``, the sum of their standard deviations). Without prior
    rows it is rounded to a fixed ladder, and the certificate pays for the rung.
sigma_factor : float, default=1.0
    Multiplies `sigma`.
gamma : float, "scale" or "auto", optional
    The width as ``SVC`` takes it, in place of `sigma` and `sigma_factor`. ``"scale"`` is measured
    on the prior rows. For ``"laplacian"`` and ``"exponential"`` it is 1/σ.
degree : int, default=3
    The degree of ``"poly"``.
coef0 : float, default=1.0
    The constant of ``"poly"``, at least 0. If it is positive and `sigma` is ``"scale"``, dense
    rows whose mean lies more than twice their spread from the origin are centred first.
fit_intercept : "auto" or bool, default="auto"
    Whether to add a constant feature. ``"auto"`` does so for ``"linear"``, ``"poly"`` and
    ``"learned"``.
intercept_scaling : float, default=1.0
    The constant feature's value b. The intercept counts in every norm.""",
    "prior_model": """\
prior_model : FrozenEstimator, optional
    A model that was trained on other data, as the prior's mean. No row is then set aside, and the
    kernel and its width are the model's. It may be a kernel estimator of skpacbayes, a linear
    classifier, or a two-class ``SVC``. The certificate is false if it has seen these rows.""",
    "risk": """\
risk : "error", "balanced", a risk or a dict of them, default="error"
    What to certify: the error rate, the mean of the classes' error rates, or see
    `skpacbayes.risks`. A search minimises the first.
delta : float, default=0.05
    The probability with which the certificate may be false.""",
    "solver": """\
class_weight : dict or "balanced", optional
    Multiplies the cost of each class's rows. It steers training only.
solver : {"auto", "cvxpy", "dual"}, default="auto"
    ``"auto"`` is ``"dual"``, the fast solver. ``"cvxpy"`` solves the same problem in its
    primal form, as the papers write it, one block of rows at a time. Where badly scaled features
    stall cvxpy, the dual solver's answer replaces its own.
tol : float, default=1e-3
    The relative duality gap at which either solver stops. Below 1e-4 the dual solver works in
    float64.
max_iter : int, default=1000
    The most steps per training row, or -1 for no limit. Reaching it warns, and the certificate
    still holds.
cache_size : float, default=512
    Megabytes for the dual solver's kernel rows.
verbose : bool, default=False
    Show the progress of the solver.
random_state : int, RandomState or None, default=None
    Seeds the split. Fix it beforehand: trying several seeds voids the certificate.""",
    "components": """\
n_components : int, optional
    Keep the weights in the span of this many random landmark rows, which makes the cost linear
    in the rows. The certificate stays exact. The linear kernel has no use for it.""",
    "attributes": """\
certificate_ : Certificate
    The guaranteed error rate.
classes_ : ndarray of shape (n_classes,)
    The labels.
prior_mask_ : ndarray of bool, shape (n_samples,)
    True for the prior rows.
sigma_ : float or None
    The width that was used, if the kernel has one. Behind the scaler of a plain pipeline, it and
    `dual_coef_` refer to the rows as that scaler would give them if fitted on the prior rows.
support_ : ndarray of shape (n_support,)
    Positions in X of the support vectors. Those past its end are a sampler's or `prior_model`'s.
support_vectors_ : {ndarray, sparse array} of shape (n_support, n_features)
    Those rows; after the map of a learnt kernel, and without columns for a precomputed one.
dual_coef_ : ndarray of shape (1, n_support) or (n_classes, n_support)
    Their signed coefficients.
coef_ : ndarray of shape (1, n_features) or (n_classes, n_features)
    The weights, for the linear kernel only: ``decision_function`` is ``X @ coef_.T + intercept_``.
intercept_ : ndarray of shape (1,) or (n_classes,)
    The constant in the scores.
feature_importances_ : ndarray of shape (n_features,)
    Each feature's share of the metric, for the learnt kernel only. It sums to 1.
n_features_in_ : int
    The number of features.
feature_names_in_ : ndarray of str
    Their names, if X had any.""",
    "solved": """\
solver_ : {"cvxpy", "dual"}
    The solver that ran.
n_iter_ : int
    Its iterations in the longest solve, in the unit of `max_iter`.""",
}

_Class = TypeVar("_Class", bound=type)


def documented(cls: _Class) -> _Class:
    """Fill a class docstring's ``<name>`` lines with the entries that estimators share."""
    lines = []
    for line in (cls.__doc__ or "").splitlines():
        shared = _DOCS.get(line.strip()[1:-1]) if line.endswith(">") else None
        lines.append(line if shared is None else indent(shared, line[: line.index("<")]))
    cls.__doc__ = "\n".join(lines)
    return cls
