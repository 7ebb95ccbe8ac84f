"""A pipeline whose steps are fitted on the prior rows alone, so that its certificate is true.

It is scikit-learn's in every other way. Swapping the import mends a pipeline that leaks.
"""

from functools import wraps
from typing import Any, Self

from numpy.typing import NDArray
from sklearn import get_config
from sklearn import pipeline as plain
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.preprocessing import TargetEncoder
from sklearn.utils.metadata_routing import process_routing
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from ._certificate import Certificate
from ._core._nesting import is_sampler, is_search, last_step, leading_steps, unwrap
from ._core._parameters import fresh_fit
from ._core._sample import settled
from ._core._watch import as_changed, watch_nesting
from ._driver._candidate import Candidate
from ._driver._run import fit, warn_of
from ._driver._search import SearchOptions
from ._driver._split import BY_ROW, Data, split_in_memory
from ._driver._steps import fit_leading_steps, transform
from ._selection._grid import final_step, listed
from ._selection._selector import NO_CERTIFICATE_AFTER_REFIT, PACBayesModelSelector
from .base import CertifiedEstimator
from .base._estimator import refuse_own_answers

__all__ = ["Pipeline", "make_pipeline"]


def _prepares_rows(step: Any) -> bool:
    return is_sampler(step) or hasattr(step, "transform")


def _skipping_samplers(name: str) -> Any:
    """Make a method that runs scikit-learn's own on the steps that are no samplers."""

    def without_samplers(pipeline: plain.Pipeline) -> plain.Pipeline:
        return plain.Pipeline(
            [(n, "passthrough" if is_sampler(s) else s) for n, s in pipeline.steps]
        )

    @wraps(getattr(plain.Pipeline, name), assigned=("__name__", "__doc__"))
    def method(self: plain.Pipeline, *args: Any, **kwargs: Any) -> Any:
        return getattr(without_samplers(self), name)(*args, **kwargs)

    return available_if(lambda self: hasattr(without_samplers(self), name))(method)


class Pipeline(plain.Pipeline):
    """scikit-learn's ``Pipeline``, with its steps fitted on the prior rows alone.

    The last step is a certified estimator, or a search over one. The others may learn anything,
    and may be samplers, which resample the prior rows only. With any other last step this is
    scikit-learn's pipeline, and has no certificate.

    Parameters
    ----------
    steps : list of (str, estimator) tuples
        The steps. Those before the last are replaced by fitted clones, since each pipeline that
        shared one would fit it on other rows.
    transform_input : list of str, optional
        As in scikit-learn. Before a certified estimator, ``fit`` refuses what it names.
    memory : str or joblib.Memory, optional
        Caches the fitted steps.
    verbose : bool, default=False
        As in scikit-learn, but silent before a certified estimator.

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> from sklearn.decomposition import PCA
    >>> from sklearn.preprocessing import StandardScaler
    >>> from skpacbayes import PriorSVC
    >>> from skpacbayes.pipeline import Pipeline
    >>> steps = [("scale", StandardScaler()), ("pca", PCA(5)), ("svm", PriorSVC(random_state=0))]
    >>> Pipeline(steps).fit(*load_breast_cancer(return_X_y=True)).certificate_.risk_bound < 0.15
    True
    """

    steps: list[tuple[str, Any]]

    def fit(self, X: Any, y: Any = None, **params: Any) -> Self:
        """Fit the steps on the prior rows, and then train and certify the last one.

        Parameters
        ----------
        X : array-like of shape (n_samples, ...)
            Independent rows, in any form that the first step takes.
        y : array-like of shape (n_samples,)
            The targets.
        **params : dict
            ``groups``, ``subgroups``, ``prior_mask`` and ``sample_weight`` go to the last step.
            Any other is named ``step__parameter``. With metadata routing on, all are routed. One
            with a value for each row is cut to the rows that its step is fitted on.

        Returns
        -------
        self
            The fitted pipeline.
        """
        self._unshare_steps()
        if not self._fits_on_prior_rows:
            return super().fit(X, y, **params)
        last = last_step(self)
        with fresh_fit(last), fresh_fit(self):
            self._check_settings()
            data = Data(X, y, fit_params=self._by_step(params))
            if isinstance(last, CertifiedEstimator):
                last._check_parameters()
                candidates = [Candidate(self)]
                certified, _ = fit(self, candidates, data.addressed(candidates), SearchOptions())
                self.steps = certified.winner.model.steps
                warn_of(certified.winner.fitted.warnings(), stacklevel=2)
            else:
                self._fit_before_search(data)
            self._certificate_ = unwrap(last, certified=True).certificate
            watch_nesting(self)
        return self

    @available_if(lambda self: hasattr(plain.Pipeline(self.steps), "fit_transform"))
    def fit_transform(self, X: Any, y: Any = None, **params: Any) -> Any:
        """Fit a pipeline that ends in a transformer, such as a slice, on all the rows."""
        self._unshare_steps()
        return super().fit_transform(X, y, **params)

    @property
    def certificate_(self) -> Certificate:
        """The guarantee on ``predict``."""
        check_is_fitted(self)
        if unwrap(self).is_refitted:
            raise AttributeError(NO_CERTIFICATE_AFTER_REFIT)
        if (certificate := unwrap(self).certificate) is None:
            raise AttributeError(
                "The last step is frozen or has no certificate_, so this has none."
            )
        return certificate

    def _current_certificate(self) -> Any:
        held = unwrap(last_step(self), certified=True).certificate
        own = vars(self).get("_certificate_")  # a slice has none
        return held if held is None or own is None or held == own else as_changed(held)

    def __setstate__(self, stored: dict[str, Any]) -> None:
        super().__setstate__(stored)
        if "_certificate_" in stored:
            watch_nesting(self)

    @available_if(lambda self: hasattr(last_step(self), "predict_interval"))
    def predict_interval(self, X: Any) -> NDArray:
        """Transform the rows, and give the last step's guaranteed intervals.

        Parameters
        ----------
        X : array-like of shape (n_samples, ...)
            The rows, in the form that the first step takes.

        Returns
        -------
        ndarray of shape (n_samples, 2)
            The lower and the upper ends.
        """
        check_is_fitted(self)
        return last_step(self).predict_interval(transform(leading_steps(self), X))

    predict = _skipping_samplers("predict")
    predict_proba = _skipping_samplers("predict_proba")
    decision_function = _skipping_samplers("decision_function")
    score = _skipping_samplers("score")
    transform = _skipping_samplers("transform")
    get_feature_names_out = _skipping_samplers("get_feature_names_out")

    @property
    def _fits_on_prior_rows(self) -> bool:
        """Whether it ends in a certified estimator."""
        if not (isinstance(self.steps, list | tuple) and self.steps):
            return False
        layers = unwrap(self).layers
        if any(isinstance(layer, FrozenEstimator) for layer in layers):
            return False
        return any(isinstance(own, CertifiedEstimator | PACBayesModelSelector) for own in layers)

    def _unshare_steps(self) -> None:
        """Clone the transformers. Fitting a shared one would change another certified model."""
        if isinstance(self.steps, list | tuple):  # else it is for scikit-learn to refuse
            self.steps = [
                (name, clone(step, safe=False) if _prepares_rows(step) else step)
                for name, step in self.steps
            ]

    def _check_settings(self) -> None:
        refuse_own_answers(self)
        last = last_step(self)
        inner = getattr(last, "estimator", None) if is_search(last) else last
        if not isinstance(last, PACBayesModelSelector) and not isinstance(
            inner, CertifiedEstimator
        ):
            raise ValueError(
                "The last step holds another pipeline or search. List all the steps in one "
                "pipeline, and put any search around that."
            )
        if len(dict(self.steps)) < len(self.steps):
            raise ValueError(f"The steps' names must differ; got {[n for n, _ in self.steps]}.")
        for name, step in self.steps[:-1]:
            if not (step in ("passthrough", None) or _prepares_rows(step)):
                raise TypeError(f"The step {name!r} is neither a transformer nor a sampler.")

    def _by_step(self, params: dict[str, Any]) -> dict[str, Any]:
        """Name routed parameters as ``step__parameter``, as they are without routing."""
        if inputs := [k for k in params if k.split("__")[-1] in (self.transform_input or ())]:
            raise ValueError(
                f"transform_input cannot be used before a certified estimator; got {inputs}."
            )
        if not get_config()["enable_metadata_routing"]:
            return params
        routed = process_routing(self, "fit", **params)
        named: dict[str, Any] = {}
        for name, _ in self.steps if params else ():
            for method in ("fit", "fit_transform"):
                own = routed.get(name, {}).get(method, {})
                named |= {f"{name}__{key}": value for key, value in own.items()}
        return named

    def _fit_before_search(self, data: Data) -> None:
        """Split as the searched estimator would, fit the steps, and hand the search that split."""
        if any(is_sampler(step) for _, step in self.steps):
            raise ValueError("A sampler cannot stand before a search. Search over the pipeline.")
        parts = plain.Pipeline(self.steps[:-1]).get_params().values()
        if any(isinstance(part, TargetEncoder) for part in parts):
            raise ValueError(
                "A TargetEncoder cannot stand before a search, which would train on features that "
                "hold the rows' own labels. Search over the pipeline."
            )
        name, search = self.steps[-1]
        searched = final_step(listed(search.estimator)[0])[1]
        searched._check_parameters()
        candidates = [Candidate(plain.Pipeline([*self.steps[:-1], (name, searched)]))]
        data = data.addressed(candidates)
        seed = settled(searched.random_state)
        sample = split_in_memory(data, candidates, seed)
        steps = fit_leading_steps(self, sample).steps or self.steps[:-1]
        by_row = {key: getattr(data, key) for key in BY_ROW if getattr(data, key) is not None}
        leading = tuple(f"{step}__" for step, _ in steps)
        others = {k: v for k, v in (data.fit_params or {}).items() if not k.startswith(leading)}
        params = {**others, **by_row, "prior_mask": sample.prior_mask}
        unseeded = [final_step(model)[1] for model in listed(search.estimator)]
        unseeded = [own for own in unseeded if own.random_state is None]
        try:  # the certificate must name the seed of this split
            for estimator in unseeded:
                estimator.random_state = seed
            search.fit(transform(steps, sample.rows.X), data.y, **params)
        finally:
            for estimator in unseeded:
                estimator.random_state = None
        self.steps = [*steps, (name, search)]


def make_pipeline(
    *steps: Any, memory: Any = None, transform_input: Any = None, verbose: bool = False
) -> Pipeline:
    """Build a `Pipeline`, with each step named after its class, as scikit-learn does.

    Parameters
    ----------
    *steps : estimators
        Transformers or samplers, and last a certified estimator.
    memory, transform_input, verbose
        As for `Pipeline`.

    Returns
    -------
    Pipeline
        Not yet fitted.
    """
    named = plain.make_pipeline(*steps).steps
    return Pipeline(named, transform_input=transform_input, memory=memory, verbose=verbose)
