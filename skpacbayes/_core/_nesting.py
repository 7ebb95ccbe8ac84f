"""Find the model that answers, inside any pipelines, searches and frozen wrappers."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline

Steps = list[tuple[str, Any]]

PIPELINES = ("sklearn.Pipeline", "imblearn.Pipeline", "skpacbayes.Pipeline")
_GRIDS = ("param_distributions", "param_grid", "search_spaces")


class Nesting(NamedTuple):
    """A model and those inside it, from the outside in. Each answers by asking the next."""

    layers: list[Any]

    @property
    def final(self) -> Any:
        """The innermost model."""
        return self.layers[-1]

    @property
    def stages(self) -> list[Steps]:
        """The steps that a row passes on its way there, a list for each pipeline that has any."""
        return [steps for layer in self.layers if (steps := leading_steps(layer))]

    @property
    def prefix(self) -> str:
        """What the name of a fit parameter must start with to get there."""
        pipelines = (layer for layer in self.layers if isinstance(layer, Pipeline))
        return "".join(f"{pipeline.steps[-1][0]}__" for pipeline in pipelines)

    @property
    def is_refitted(self) -> bool:
        """Whether a selector on the way answers by another model than the one that it certified."""
        states = (getattr(layer, "__dict__", {}) for layer in self.layers)
        selectors = (state for state in states if "certified_estimator_" in state)
        return any(own["certified_estimator_"] is not own["best_estimator_"] for own in selectors)

    @property
    def has_steps_before_frozen(self) -> bool:
        """Whether rows pass steps on their way to a frozen model, which was trained elsewhere."""
        frozen = [i for i, layer in enumerate(self.layers) if isinstance(layer, FrozenEstimator)]
        return bool(frozen and Nesting(self.layers[: frozen[-1]]).stages)

    @property
    def certificate(self) -> Any:
        """The certificate on the innermost model's answers, or None.

        Our pipeline and our selector know of more that can void it, so the outermost one is asked.
        """
        if self.has_steps_before_frozen:
            return None
        holders = [own for own in self.layers if hasattr(type(own), "_current_certificate")]
        if holders:
            held = holders[0]._current_certificate()
        else:
            held = getattr(self.final, "certificate_", None)
        if held is None or not hasattr(self.final, "_unless_replaced"):
            return held
        return self.final._unless_replaced(held, self)

    def as_model(self) -> Any:
        """Join the steps and the innermost model, without what was between them."""
        steps = [step for stage in self.stages for step in working_steps(stage)]
        named = [(f"step{i}", step) for i, step in enumerate(steps)]
        return Pipeline([*named, ("certified", self.final)]) if steps else self.final


def unwrap(model: Any, *, certified: bool = False) -> Nesting:
    """Go inwards as ``predict`` does. A search that is not fitted yet leads to its estimator.

    With `certified`, a selector that has refitted its winner leads to the one that it certified.
    """
    layers = [model]
    while True:
        state = getattr(model, "__dict__", ())
        if isinstance(model, FrozenEstimator):
            model = model.estimator
        elif isinstance(model, Pipeline):
            model = last_step(model)
        elif certified and "certified_estimator_" in state:
            model = model.certified_estimator_
        elif "best_estimator_" in state:
            model = model.best_estimator_
        elif is_search(model):
            model = model.estimator
        else:
            return Nesting(layers)
        layers.append(model)


def exact_type(model: Any) -> str:
    """Name an object's own class with its package, as in "sklearn.PCA", without importing it."""
    kind = type(model)
    return f"{kind.__module__.partition('.')[0]}.{kind.__name__}"


def is_search(model: Any) -> bool:
    """Recognise a cross-validated search, of any library."""
    settings = getattr(model, "__dict__", {})
    return "estimator" in settings and "cv" in settings and any(name in settings for name in _GRIDS)


def grid_of(search: Any) -> Any:
    """Give the grid, or the distributions, of a search."""
    return next(vars(search)[name] for name in _GRIDS if name in vars(search))


def last_step(model: Any) -> Any:
    """Give a pipeline's last step, or any other model itself."""
    return model.steps[-1][1] if isinstance(model, Pipeline) else model


def leading_steps(model: Any) -> Steps:
    """Give the steps before a pipeline's last, if there are any that do something."""
    steps = list(model.steps[:-1]) if isinstance(model, Pipeline) else []
    return steps if any(not isinstance(step, str | None) for _, step in steps) else []


def flattened(steps: Iterable[Any]) -> list[Any]:
    """Put a nested pipeline's steps in its place, and leave out those that stand for no step."""
    found: list[Any] = []
    for step in steps:
        if exact_type(step) in PIPELINES:
            found += flattened(inner for _, inner in step.steps)
        elif not isinstance(step, str | None):
            found.append(step)
    return found


def is_sampler(step: Any) -> bool:
    """Say whether a step changes the rows in training, and does nothing to later ones."""
    return hasattr(step, "fit_resample")


def working_steps(steps: Steps) -> list[Any]:
    """Leave out the steps that do nothing to a row that is to be classified."""
    return [step for _, step in steps if not (isinstance(step, str | None) or is_sampler(step))]
