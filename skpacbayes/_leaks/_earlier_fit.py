"""A step, or a meta-estimator, that has learnt from all the rows before the estimator got them."""

from .._callers._learning import has_learnt, sklearn_names
from .._callers._stack import Call
from ._case import CLEAR, Case, Finding


def earlier_fit(case: Case) -> Finding | None:
    """Name the first such step."""
    for call in case.callers.calls:
        steps = (s for s in call.finished_steps if not hasattr(s, "fit_resample"))
        learnt = [step for step in steps if step is not case.callers.scaler and has_learnt(step)]
        for step in learnt or [call.caller] * _learns_features(call):
            name = type(getattr(step, "transformer", step)).__name__  # skrub wraps its steps
            return Finding(f"an earlier step, {name}, was fitted on the rows that test the model")
    return CLEAR if any(call.finished_steps for call in case.callers.calls) else None


def _learns_features(call: Call) -> bool:
    names, last = sklearn_names(call.caller), vars(call.caller).get("final_estimator_")
    return "RFE" in names or ("StackingClassifier" in names and last is call.callee)
